"""Count weighted pairs of a case and a control, and those in which the case ranks higher.

A pair weighs the first row's `case` times the second's `control`. Equal ranks count half.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, kernel, step
from simstudy.kernels.ranks.ranking import Ranker, rank_along


class PairCounts(NamedTuple):
    concordant: float
    comparable: float

    @classmethod
    def total(cls, parts: Iterable["PairCounts"]) -> "PairCounts":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def share(self) -> float:
        return self.concordant / self.comparable if self.comparable else np.nan


def count_all_pairs(rank: NDArray, case: NDArray, control: NDArray) -> PairCounts:
    """Every case is compared with every control, in O(n). Ranks lie below the number of rows.

    The weights may be periods by rows, and pairs are then made within each period.
    """
    return PairCounts(*_count_all(rank, *np.atleast_2d(case, control), np.empty(len(rank))))


def count_pairs_in_time(
    time: NDArray, rank: NDArray, case: NDArray, control: NDArray
) -> PairCounts:
    """A case is compared with the rows that outlast it, or leave with it without being a case.

    The rows are in order of falling time. A Fenwick tree over the ranks makes it O(n log n).
    """
    tree, at_rank = np.zeros((2, rank.max(initial=0) + 2))
    return PairCounts(*_count_in_time(time, rank, case, control, tree, at_rank))


def concordance(time: NDArray, risk: NDArray, case: NDArray, control: NDArray) -> float:
    """The concordant share of `count_pairs_in_time`, for rows in any order; NaN if no pair."""
    order = np.argsort(time)[::-1]
    time, risk, case, control = (
        np.asarray(each, float)[order] for each in (time, risk, case, control)
    )
    return count_pairs_in_time(time, Ranker()(risk), case, control).share


def concordances(time: NDArray, event: NDArray, risk: NDArray) -> NDArray:
    """Harrell's C of each sample, from samples by rows in order of falling time.

    It is NaN without a comparable pair, or if a risk is not finite.
    """
    rows, shares = time.shape[1], np.empty(len(time))
    work = np.empty(rows, np.int64), np.ones(rows), np.empty(rows + 1), np.empty(rows + 1)
    _share_of_each(time, event.astype(float), risk, risk.argsort(axis=1), shares, *work)
    return np.where(np.isfinite(risk).all(axis=1), shares, np.nan)


@kernel
def _share_of_each(
    time: NDArray,
    case: NDArray,
    risk: NDArray,
    by_risk: NDArray,
    shares: NDArray,
    rank: NDArray,
    control: NDArray,
    tree: NDArray,
    at_rank: NDArray,
) -> None:
    for sample in range(len(time)):
        rank_along(risk[sample], by_risk[sample], rank)
        tree[:] = at_rank[:] = 0
        pairs = _pairs_in_time(time[sample], rank, case[sample], control, tree, at_rank)
        shares[sample] = pairs[0] / pairs[1]


@kernel
def _count_all(
    rank: NDArray, case: NDArray, control: NDArray, beaten: NDArray
) -> tuple[float, float]:
    """`beaten` becomes the weight of the controls that a case of each rank outranks."""
    concordant = comparable = 0.0
    for period in range(len(case)):
        beaten[:] = 0
        for row in range(len(rank)):
            beaten[index(rank[row])] += control[period, row]
        controls = 0.0
        for place in range(len(beaten)):
            tied = beaten[place]
            beaten[place] = controls + tied / 2
            controls += tied
        for row in range(len(rank)):
            concordant += case[period, row] * beaten[index(rank[row])]
            comparable += case[period, row] * controls
    return concordant, comparable


@kernel
def _count_in_time(
    time: NDArray, rank: NDArray, case: NDArray, control: NDArray, tree: NDArray, at_rank: NDArray
) -> tuple[float, float]:
    return _pairs_in_time(time, rank, case, control, tree, at_rank)


@step
def _pairs_in_time(
    time: NDArray, rank: NDArray, case: NDArray, control: NDArray, tree: NDArray, at_rank: NDArray
) -> tuple[float, float]:
    concordant = comparable = entered = 0.0
    start = 0
    while start < len(time):  # over groups of tied times, from the latest
        stop = start + 1
        while stop < len(time) and time[stop] == time[start]:
            stop += 1
        for row in range(start, stop):
            if case[row] == 0:
                entered += _enter(tree, at_rank, rank[row], control[row])
        for row in range(start, stop):
            if case[row] > 0:
                beaten = sum_below(tree, rank[row]) + at_rank[rank[row]] / 2
                concordant += case[row] * beaten
                comparable += case[row] * entered
        for row in range(start, stop):
            if case[row] > 0:
                entered += _enter(tree, at_rank, rank[row], control[row])
        start = stop
    return concordant, comparable


@step
def _enter(tree: NDArray, at_rank: NDArray, rank: int, weight: float) -> float:
    at_rank[rank] += weight
    add_at(tree, rank, weight)
    return weight


@step
def add_at(tree: NDArray, position: int, amount: float) -> None:
    """Add to a Fenwick tree: n + 1 running sums, which take O(log n) to change or to read."""
    position += 1
    while position < len(tree):
        tree[index(position)] += amount
        position += position & -position


@step
def sum_below(tree: NDArray, position: int) -> float:
    """The total of a Fenwick tree's positions before this one."""
    total = 0.0
    while position:
        total += tree[index(position)]
        position &= position - 1
    return total
