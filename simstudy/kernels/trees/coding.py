"""Turn covariates into the codes that trees split: ranks, bins or levels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.ranks.places import places_among
from simstudy.kernels.trees.nodes import Covariates


class Coding(NamedTuple):
    """A value's code is the number of its covariate's edges that lie below it."""

    edges: list[NDArray]  # training values, up to the largest
    is_factor: NDArray[np.bool_]

    @classmethod
    def learn(cls, values: NDArray, levels: list[int], max_bins: int | None = None) -> "Coding":
        """From covariates by rows, and the number of levels of each: 0 unless it is a factor."""
        edges = [
            np.arange(float(count)) if count else _edges(np.sort(column), max_bins)
            for column, count in zip(values, levels, strict=True)
        ]
        return cls(edges, np.array(levels) > 0)

    def encode(self, values: NDArray) -> Covariates:
        codes = np.array([self.encode_one(*each) for each in enumerate(values)])
        return Covariates(codes, np.array(list(map(len, self.edges)), np.int32), self.is_factor)

    def encode_one(self, feature: int, column: NDArray) -> NDArray[np.int32]:
        return places_among(self.edges[feature], column)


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
