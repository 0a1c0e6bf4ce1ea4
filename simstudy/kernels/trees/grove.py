"""How trees are stored, and how rows are divided among their nodes.

A covariate is an int32 code: the rank of a number, or one bit for each level of a factor. A split
is a mask and a cut, and a row goes left when ``code & mask < cut``. A leaf keeps only its own
event times, so that memory never grows with rows times event times.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, step

LEAF = -1
# Children follow their parent, and the right follows the left. A leaf's feature is LEAF, and its
# event times are jumps[first:last], from the latest.
NODE = np.dtype([(name, np.int32) for name in ("feature", "mask", "cut", "left", "first", "last")])
JUMP = np.dtype([(name, np.int32) for name in ("time", "deaths", "at_risk")])


class Grove(NamedTuple):
    """Some trees, end to end. Tree t is nodes[starts[t]:starts[t + 1]], numbered from its root."""

    starts: NDArray[np.int32]
    nodes: NDArray
    jumps: NDArray


class Walk(NamedTuple):
    """Work space for dividing rows among the nodes of a tree, depth first."""

    rows: NDArray[np.int32]
    spare: NDArray[np.int32]
    pending: NDArray[np.int32]  # a stack of (node, start, stop): the node holds rows[start:stop]


def empty_walk(rows: int) -> Walk:
    return Walk(
        np.empty(rows, np.int32), np.empty(rows, np.int32), np.empty((rows + 2, 3), np.int32)
    )


@step
def push(walk: Walk, depth: int, node: int, start: int, stop: int) -> int:
    """Put a node on the stack unless it is empty, and return the new depth."""
    walk.pending[depth, 0], walk.pending[depth, 1], walk.pending[depth, 2] = node, start, stop
    return depth + (stop > start)


@step
def pending(walk: Walk, depth: int) -> tuple[int, int, int]:
    return walk.pending[depth, 0], walk.pending[depth, 1], walk.pending[depth, 2]


@step
def descend(walk: Walk, depth: int, node: Any, codes: NDArray, start: int, stop: int) -> int:
    """Partition a node's rows, keeping their order, and put its children on the stack."""
    rows, column, mask, cut = walk.rows[start:stop], codes[node.feature], node.mask, node.cut
    left = 0
    for position in range(len(rows)):
        row = rows[position]
        rows[index(left)] = walk.spare[index(position - left)] = row
        left += (column[index(row)] & mask) < cut
    right = rows[left:]
    for position in range(len(right)):
        right[position] = walk.spare[position]
    depth = push(walk, depth, node.left + 1, start + left, stop)
    return push(walk, depth, node.left, start, start + left)
