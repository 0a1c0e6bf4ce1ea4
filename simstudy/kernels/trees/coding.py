"""Turn covariates into the codes that trees split: ranks, bins, scores or levels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from simstudy.kernels.compile import kernel, step
from simstudy.kernels.ranks.places import find_places
from simstudy.kernels.trees.nodes import UNIT, Covariates


class Coding(NamedTuple):
    """A value's code is the number of its covariate's edges that lie below it."""

    edges: NDArray  # each covariate's in turn: training values, up to the largest
    first: NDArray[np.intp]  # where each one's begin, and then where the last one's end
    is_factor: NDArray[np.bool_]
    scores: NDArray  # of the edges, or empty. If there are any, a number's code is its score

    @classmethod
    def learn(cls, values: NDArray, levels: list[int], max_bins: int | None = None) -> "Coding":
        """From covariates by rows, and the number of levels of each: 0 unless it is a factor."""
        rows, counts = values.shape[1], np.array(levels, np.intp)
        most = min(max_bins or rows, rows)
        edges, first = np.empty(len(values) * most + counts.sum()), np.zeros(len(values) + 1, int)
        ordered = np.ascontiguousarray(np.sort(values, axis=1), float)
        _fill_edges(ordered, counts, most, edges, first, np.empty(rows, np.intp))
        return cls(edges[: first[-1]].copy(), first, counts > 0, np.empty(0))

    def own(self, feature: int) -> slice:
        """Where a covariate's edges and scores are."""
        return slice(self.first[feature], self.first[feature + 1])

    def edges_of(self, feature: int) -> NDArray:
        return self.edges[self.own(feature)]

    def scored(self, values: NDArray, by_rank: bool) -> "Coding":
        """With codes that can be combined: in SDs from the mean, or else as normal scores."""
        owner = np.repeat(np.arange(len(values)), np.diff(self.first))
        if by_rank:
            places = self.encode(values).codes + self.first[:-1, None]
            counts, rows = np.bincount(places.ravel(), minlength=len(owner)), values.shape[1]
            scores = ndtri((counts.cumsum() - owner * rows - counts / 2) / rows)
        else:
            sd = values.std(axis=1)
            scores = (self.edges - values.mean(axis=1)[owner]) / np.where(sd, sd, 1)[owner]
        return self._replace(scores=UNIT * scores)

    def line(self, feature: int) -> tuple[float, float]:
        """The slope of a number's scores, if they are not by rank, and their value at zero."""
        edges, scores = self.edges_of(feature), self.scores[self.own(feature)]
        slope = (scores[-1] - scores[0]) / (edges[-1] - edges[0])
        return slope, scores[0] - slope * edges[0]

    def encode(self, values: NDArray) -> Covariates:
        return Covariates(
            self._codes(values, 0), np.diff(self.first).astype(np.int32), self.is_factor
        )

    def encode_one(self, feature: int, column: NDArray) -> NDArray[np.int32]:
        return self._codes(np.reshape(column, (1, -1)), feature).reshape(np.shape(column))

    def _codes(self, values: NDArray, start: int) -> NDArray[np.int32]:
        """Of the covariates from this one on."""
        codes = np.zeros(values.shape, np.int32)
        own = self.first[start:], self.is_factor[start:]
        _encode(self.edges, self.scores, *own, np.require(values, float, ["C", "W"]), codes)
        return codes


@kernel
def _fill_edges(
    ordered: NDArray, levels: NDArray, most: int, edges: NDArray, first: NDArray, ends: NDArray
) -> None:
    """Every distinct value; or if those are too many, the tops of bins of about equal size."""
    for feature in range(len(ordered)):
        column, own = ordered[feature], edges[first[feature] :]
        count = levels[feature]
        for level in range(count):
            own[level] = level
        if not count:
            for row in range(1, len(column) + 1):
                ends[count] = row
                count += row == len(column) or column[row] > column[row - 1]
            if count > most:
                count = _join_into_bins(ends[:count], most)
            for place in range(count):
                own[place] = column[ends[place] - 1]
        first[feature + 1] = first[feature] + count


@step
def _join_into_bins(ends: NDArray, most: int) -> int:
    """Keep at the front those `ends` of runs of equal values that end a bin, and count them.

    A common value counts as no more than one bin's rows, so that it leaves the others their bins.
    """
    total, heaviest = _weigh(ends, ends[-1])
    cap = heaviest
    while heaviest > max(1.5 * total / most, 1):
        cap = max(total // most, 1)
        total, heaviest = _weigh(ends, cap)
    count = start = running = filled = 0
    for end in ends:
        running += min(end - start, cap)
        start = end
        if running * most // total > filled:
            ends[count], filled = end, running * most // total
            count += 1
    return count


@step
def _weigh(ends: NDArray, cap: int) -> tuple[int, int]:
    """The sum and the largest of the runs' lengths, each cut to a `cap`."""
    start = total = heaviest = 0
    for end in ends:
        total += min(end - start, cap)
        heaviest = max(heaviest, min(end - start, cap))
        start = end
    return total, heaviest


@kernel
def _encode(
    edges: NDArray,
    scores: NDArray,
    first: NDArray,
    is_factor: NDArray,
    values: NDArray,
    codes: NDArray,
) -> None:
    for feature in range(len(values)):
        own = slice(first[feature], first[feature + 1])
        find_places(edges[own], values[feature], codes[feature])
        if len(scores) and not is_factor[feature]:
            _interpolate(edges[own], scores[own], values[feature], codes[feature])


@step
def _interpolate(edges: NDArray, scores: NDArray, values: NDArray, codes: NDArray) -> None:
    """Turn each value's place into a score between those of the edges on either side of it."""
    for row in range(len(values)):
        above = codes[row]
        score = scores[above]
        if above and values[row] < edges[above]:
            slope = (score - scores[above - 1]) / (edges[above] - edges[above - 1])
            score = scores[above - 1] + slope * (values[row] - edges[above - 1])
        codes[row] = np.rint(score)
