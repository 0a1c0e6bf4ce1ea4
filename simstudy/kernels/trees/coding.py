"""Turn covariates into the codes that trees split: ranks, bins, scores or levels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from simstudy.kernels.ranks.places import places_among
from simstudy.kernels.trees.nodes import UNIT, Covariates


class Coding(NamedTuple):
    """A value's code is the number of its covariate's edges that lie below it."""

    edges: list[NDArray]  # training values, up to the largest
    is_factor: NDArray[np.bool_]
    scores: list[NDArray] | None = None  # of the edges. If so, a number's code is its score

    @classmethod
    def learn(cls, values: NDArray, levels: list[int], max_bins: int | None = None) -> "Coding":
        """From covariates by rows, and the number of levels of each: 0 unless it is a factor."""
        edges = [
            np.arange(float(count)) if count else _edges(np.sort(column), max_bins)
            for column, count in zip(values, levels, strict=True)
        ]
        return cls(edges, np.array(levels) > 0)

    def scored(self, values: NDArray, by_rank: bool) -> "Coding":
        """With codes that can be combined: in SDs from the mean, or else as normal scores."""
        scores = []
        for edges, column in zip(self.edges, values, strict=True):
            if by_rank:
                counts = np.bincount(places_among(edges, column), minlength=len(edges))
                score = ndtri((counts.cumsum() - counts / 2) / len(column))
            else:
                score = (edges - column.mean()) / (column.std() or 1)
            scores.append(UNIT * score)
        return self._replace(scores=scores)

    def line(self, feature: int) -> tuple[float, float]:
        """The slope of a number's scores, if they are not by rank, and their value at zero."""
        assert self.scores
        edges, scores = self.edges[feature], self.scores[feature]
        slope = (scores[-1] - scores[0]) / (edges[-1] - edges[0])
        return slope, scores[0] - slope * edges[0]

    def encode(self, values: NDArray) -> Covariates:
        codes = np.array([self.encode_one(*each) for each in enumerate(values)])
        return Covariates(codes, np.array(list(map(len, self.edges)), np.int32), self.is_factor)

    def encode_one(self, feature: int, column: NDArray) -> NDArray[np.int32]:
        if self.scores is None or self.is_factor[feature]:
            return places_among(self.edges[feature], column)
        return np.interp(column, self.edges[feature], self.scores[feature]).round().astype(np.int32)


def _edges(ordered: NDArray, max_bins: int | None) -> NDArray:
    """Every distinct value; or if those are too many, the tops of bins of about equal size."""
    ends = np.append(np.flatnonzero(ordered[1:] > ordered[:-1]) + 1, len(ordered))
    if max_bins is None or len(ends) <= max_bins:
        return ordered[ends - 1]
    # A common value counts as no more than one bin's rows, so that it leaves the others their bins.
    counts = np.diff(ends, prepend=0)
    weights = counts
    while weights.max() > max(1.5 * weights.sum() / max_bins, 1):
        weights = np.minimum(counts, max(weights.sum() // max_bins, 1))
    running = np.cumsum(weights)
    tops = np.searchsorted(running * max_bins, running[-1] * np.arange(1, max_bins + 1))
    return ordered[ends[np.unique(tops)] - 1]
