"""Count concordant pairs in O(n log n), with a Fenwick tree over the ranks of the risks."""

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel, step
from simstudy.kernels.ranks import fenwick


def concordance(
    time: NDArray, risk: NDArray, case: NDArray, control: NDArray, order: NDArray | None = None
) -> float:
    """The weighted share of pairs in which the earlier row has the higher risk; NaN if none.

    A pair is a row with a positive `case` weight, and a row that outlasts it or leaves at the same
    time without being a case. It weighs the first's `case` times the second's `control`, and
    counts half if the risks are exactly equal. `order` sorts the times, if that is known.
    """
    order = (np.argsort(time) if order is None else order)[::-1]
    time, risk, case, control = (
        np.asarray(each, float)[order] for each in (time, risk, case, control)
    )
    rank, (tree, at_rank) = np.empty(len(risk), np.int64), np.zeros((2, len(risk) + 1))
    _rank(risk, np.argsort(risk), rank)
    concordant, comparable = _count_pairs(time, rank, case, control, tree, at_rank)
    return concordant / comparable if comparable else np.nan


@kernel
def _rank(values: NDArray, order: NDArray, rank: NDArray) -> None:
    """Among the distinct values."""
    current = 0
    for position in range(len(order)):
        current += values[order[position]] != values[order[max(position - 1, 0)]]
        rank[order[position]] = current


@kernel
def _count_pairs(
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
                concordant += case[row] * (
                    fenwick.sum_below(tree, rank[row]) + at_rank[rank[row]] / 2
                )
                comparable += case[row] * entered
        for row in range(start, stop):
            if case[row] > 0:
                entered += _enter(tree, at_rank, rank[row], control[row])
        start = stop
    return concordant, comparable


@step
def _enter(tree: NDArray, at_rank: NDArray, rank: int, weight: float) -> float:
    at_rank[rank] += weight
    fenwick.add(tree, rank, weight)
    return weight
