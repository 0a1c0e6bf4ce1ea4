"""The count and the sum of amounts at lower positions, in a few vector operations for each amount.

This is a tree with sixteen branches. At each level, an entry has the sum of its earlier siblings.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.lanes import BLOCK, Lanes

_BITS = 4  # of a position, that each level takes


class RunningSums(NamedTuple):
    """The levels below the highest lie end to end, from the lowest."""

    counts: NDArray[np.float32]
    totals: NDArray[np.float64]

    @classmethod
    def empty(cls, size: int) -> "RunningSums":
        room = size + size // 8 + 8 * BLOCK
        return cls(lanes.padded(room, np.float32), lanes.padded(room, np.float64))


Top = tuple[Lanes, Lanes]  # the highest level's counts and totals


@step
def clear(sums: RunningSums, size: int) -> Top:
    """Start again. Every amount changes the highest level, so the caller keeps it in registers."""
    start, last = 0, size - 1
    while last >= BLOCK:
        start += (last | (BLOCK - 1)) + 1
        last >>= _BITS
    for entry in range(start):
        sums.counts[entry] = 0
        sums.totals[entry] = 0
    return lanes.repeat(np.float32(0), BLOCK), lanes.repeat(0.0, BLOCK)


@step
def add(
    sums: RunningSums, top: Top, size: int, position: int, amount: float
) -> tuple[np.float32, float, Top]:
    """Add an amount at a position. Returns the count and the sum below it, and the new top."""
    count, total = np.float32(0), 0.0
    start, last, place = 0, size - 1, integer(position)
    while last >= BLOCK:
        count += sums.counts[index(start + place)]
        total += sums.totals[index(start + place)]
        first = start + (place & -BLOCK)
        counts = lanes.load(sums.counts, first, BLOCK)
        totals = lanes.load(sums.totals, first, BLOCK)
        counts, totals = _add_to_later(counts, totals, place, amount)
        lanes.store(sums.counts, first, counts)
        lanes.store(sums.totals, first, totals)
        start += (last | (BLOCK - 1)) + 1
        last, place = last >> _BITS, place >> _BITS
    counts, totals = top
    count += lanes.element(counts, place)
    total += lanes.element(totals, place)
    return count, total, _add_to_later(counts, totals, place, amount)


@step
def _add_to_later(counts: Lanes, totals: Lanes, place: int, amount: float) -> tuple[Lanes, Lanes]:
    later = -2 << (place & (BLOCK - 1))
    return lanes.add_where(later, counts, 1), lanes.add_where(later, totals, amount)
