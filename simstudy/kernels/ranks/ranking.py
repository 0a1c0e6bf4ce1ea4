"""Turn predictions into ranks, and sort them no more often than is needed."""

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel, step


class Ranker:
    """Gives each value's place among the distinct values, from 0 for the lowest.

    A model's risks and its probabilities at each horizon are usually in one order, or its reverse.
    So the last order is tried before the values are sorted afresh. The ranks are the same either
    way.

    >>> Ranker()(np.array([0.7, 0.2, 0.7, 0.9])).tolist()
    [1, 0, 1, 2]
    """

    def __init__(self) -> None:
        self._order = np.empty(0, np.int64)

    def __call__(self, values: NDArray) -> NDArray[np.int64]:
        values = np.require(values, float, ["C", "W"])
        rank = np.empty(len(values), np.int64)
        last = self._order
        if len(last) == len(values) and (
            _rank_along(values, last, rank) or _rank_along(values, last[::-1].copy(), rank)
        ):
            return rank
        order = np.argsort(values)
        _rank_along(values, order, rank)
        self._order = order
        return rank


@kernel
def _rank_along(values: NDArray, order: NDArray, rank: NDArray) -> bool:
    return rank_along(values, order, rank)


@step
def rank_along(values: NDArray, order: NDArray, rank: NDArray) -> bool:
    """Fill `rank`. Give up, and return false, as soon as `order` proves not to sort the values."""
    current = 0
    for position in range(len(order)):
        value = values[order[position]]
        previous = values[order[max(position - 1, 0)]]
        if value < previous:
            return False
        current += value != previous
        rank[order[position]] = current
    return True
