"""The count and the sum of amounts at lower positions, in a few vector operations for each amount.

This is a tree with sixteen branches. At each level, an entry has the sum of its earlier siblings.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.lanes import BLOCK

_BITS = 4  # of a position, that each level takes


class RunningSums(NamedTuple):
    """The levels lie end to end, from the lowest."""

    counts: NDArray[np.float32]
    totals: NDArray[np.float64]

    @classmethod
    def empty(cls, size: int) -> "RunningSums":
        room = size + size // 8 + 8 * BLOCK
        return cls(lanes.padded(room, np.float32), lanes.padded(room, np.float64))


@step
def clear(sums: RunningSums, size: int) -> None:
    """Start again, with at least two positions."""
    start, last = 0, size - 1
    while last:
        start += (last | (BLOCK - 1)) + 1
        last >>= _BITS
    for entry in range(start):
        sums.counts[entry] = 0
        sums.totals[entry] = 0


@step
def add(sums: RunningSums, size: int, position: int, amount: float) -> tuple[np.float32, float]:
    """Add an amount at a position, and return the count and the sum over all lower positions."""
    count, total = np.float32(0), 0.0
    start, last, place = 0, size - 1, integer(position)
    while last:
        count += sums.counts[index(start + place)]
        total += sums.totals[index(start + place)]
        first, later = start + (place & -BLOCK), -2 << (place & (BLOCK - 1))
        counts, totals = (
            lanes.load(sums.counts, first, BLOCK),
            lanes.load(sums.totals, first, BLOCK),
        )
        lanes.store(sums.counts, first, lanes.add_where(later, counts, 1))
        lanes.store(sums.totals, first, lanes.add_where(later, totals, amount))
        start += (last | (BLOCK - 1)) + 1
        last, place = last >> _BITS, place >> _BITS
    return count, total
