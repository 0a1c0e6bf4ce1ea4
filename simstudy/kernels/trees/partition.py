"""Divide rows among the nodes of a tree, depth first and in place."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.lanes import BLOCK
from simstudy.kernels.trees.nodes import COMBINATION, SUBSET, Trees, combine, has_level


class Partition(NamedTuple):
    """Work space. Whole blocks are read, so even the padding of `rows` holds valid rows."""

    rows: NDArray[np.int32]  # each node has a stretch of these
    spare: NDArray[np.int32]
    side: NDArray[np.int32]  # by row: its code under a split on a factor or a combination
    pending: NDArray[np.int32]  # a stack of the nodes that are still to be visited

    @classmethod
    def empty(cls, rows: int) -> "Partition":
        listed, spare, side = lanes.padded((3, rows), np.int32)
        return cls(listed, spare, side, np.empty((rows + 2, 4), np.int32))


@step
def push(partition: Partition, height: int, node: int, start: int, stop: int, depth: int) -> int:
    """Put a node on the stack unless it has no rows, and return the stack's new height."""
    entry = partition.pending[index(height)]
    entry[0], entry[1], entry[2], entry[3] = node, start, stop, depth
    return height + (stop > start)


@step
def pending(partition: Partition, height: int) -> tuple[int, int, int, int]:
    entry = partition.pending[index(height)]
    return integer(entry[0]), integer(entry[1]), integer(entry[2]), integer(entry[3])


@step
def split_rows(
    partition: Partition, start: int, stop: int, trees: Trees, number: int, codes: NDArray
) -> int:
    """Put the rows that a node sends left before the others, and return where those begin."""
    node, subset = trees.nodes[index(number)], trees.subsets[index(number)]
    column, cut = codes[index(max(node.feature, 0))], integer(node.cut)
    if node.feature == COMBINATION:
        combine(trees.terms[index(number)], codes, partition.rows[start:stop], partition.side)
        column = partition.side
    elif cut == SUBSET:
        for position in range(start, stop):
            row = index(partition.rows[index(position)])
            partition.side[row] = 1 - has_level(subset, column[row])
        column, cut = partition.side, 1
    return lower_first(partition.rows, start, stop, column, cut, partition.spare)


@step
def lower_first(
    rows: NDArray, start: int, stop: int, column: NDArray, cut: int, spare: NDArray
) -> int:
    """A stable partition by ``column[row] < cut``. Returns where the other rows begin."""
    beyond = lanes.load(rows, stop, BLOCK)
    middle, others = start, 0
    for position in range(start, stop, BLOCK):
        block = lanes.load(rows, position, BLOCK)
        present = lanes.first_bits(stop - position)
        lower = lanes.gather(column, rows, position) < cut
        middle = lanes.store_selected(rows, middle, block, present & lower)
        others = lanes.store_selected(spare, others, block, present & ~lower)
    for position in range(0, others, BLOCK):
        lanes.store(rows, middle + position, lanes.load(spare, position, BLOCK))
    lanes.store(rows, stop, beyond)
    return middle
