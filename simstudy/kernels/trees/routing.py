"""Send rows down trees, and add up what their leaves predict."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, kernel, step
from simstudy.kernels.trees.grove import LEAF, Grove, Walk, descend, empty_walk, pending, push

_SMALL_TREE = 500  # nodes: up to here, testing every split on all rows beats following the paths
_SHORT = np.iinfo(np.int16).max


class _Router(NamedTuple):
    """Work space for finding each row's leaf. The short arrays serve small trees."""

    leaf: NDArray[np.int32]
    walk: Walk
    short_codes: NDArray[np.int16]  # empty if the codes do not fit
    short_leaf: NDArray[np.int16]
    leftmost: NDArray[np.int16]  # of each node, the leaf that it leads to by going left


def _router(codes: NDArray) -> _Router:
    rows = codes.shape[1]
    fitting = codes if codes.max() < _SHORT else codes[:0]
    short = _aligned(len(fitting) + 1, rows)
    short[1:, :rows] = fitting
    leftmost = np.empty(_SMALL_TREE, np.int16)
    return _Router(np.empty(rows, np.int32), empty_walk(rows), short[1:], short[0], leftmost)


def _aligned(count: int, rows: int) -> NDArray[np.int16]:
    """Padded columns that start on cache lines, so that no vector straddles two."""
    length = -(-rows // 128) * 128
    room = np.zeros(count * length + 32, np.int16)
    return room[-room.ctypes.data % 64 // 2 :][: count * length].reshape(count, length)


def sum_predictions(
    grove: Grove, codes: NDArray, risk_weights: NDArray, passed: NDArray
) -> NDArray:
    """Sum over the trees the rows' risks, and then their Kaplan-Meier survival at each asked time.

    Risk is the sum of a leaf's hazard increments, each times `risk_weights` at its time. `passed`
    rises, and holds for each asked time the number of distinct training times at or before it.
    """
    sums = np.zeros((1 + len(passed), codes.shape[1]))
    by_node = np.empty((len(sums), np.diff(grove.starts).max()))
    _sum_predictions(grove, codes, _router(codes), risk_weights, passed, by_node, sums)
    return sums


@kernel
def _sum_predictions(
    grove: Grove,
    codes: NDArray,
    router: _Router,
    risk_weights: NDArray,
    passed: NDArray,
    by_node: NDArray,
    sums: NDArray,
) -> None:
    for tree in range(len(grove.starts) - 1):
        nodes = grove.nodes[grove.starts[tree] : grove.starts[tree + 1]]
        if len(nodes) <= _SMALL_TREE and len(router.short_codes):
            _route_by_sweeps(nodes, router)
        else:
            _route_by_partition(nodes, codes, router)
        for number in range(len(nodes)):
            jumps = grove.jumps[nodes[number].first : nodes[number].last]
            _summarise_leaf(jumps, risk_weights, passed, by_node[:, number])
        for quantity in range(len(sums)):
            totals, values = sums[quantity], by_node[quantity]
            for row in range(len(totals)):
                totals[row] += values[index(router.leaf[row])]


@step
def _route_by_partition(nodes: NDArray, codes: NDArray, router: _Router) -> None:
    walk = router.walk
    for row in range(len(walk.rows)):
        walk.rows[row] = row
    depth = push(walk, 0, 0, 0, len(walk.rows))
    while depth:
        depth -= 1
        number, start, stop = pending(walk, depth)
        if nodes[number].feature == LEAF:
            for row in walk.rows[start:stop]:
                router.leaf[index(row)] = number
        else:
            depth = descend(walk, depth, nodes[number], codes, start, stop)


@step
def _route_by_sweeps(nodes: NDArray, router: _Router) -> None:
    """Start all rows in the leftmost leaf. From the root down, each split moves some right."""
    leftmost, leaf = router.leftmost, router.short_leaf
    for number in range(len(nodes) - 1, -1, -1):
        leftmost[number] = number if nodes[number].feature == LEAF else leftmost[nodes[number].left]
    for row in range(len(leaf)):
        leaf[row] = leftmost[0]
    for node in nodes:
        if node.feature != LEAF:
            column, here, there = (
                router.short_codes[node.feature],
                leftmost[node.left],
                leftmost[node.left + 1],
            )
            mask, cut = np.int16(node.mask), np.int16(min(node.cut, _SHORT))
            for row in range(len(leaf)):
                moves = (leaf[row] == here) & (np.int16(column[row] & mask) >= cut)
                leaf[row] += np.int16(there - here) * moves
    for row in range(len(router.leaf)):
        router.leaf[row] = leaf[row]


@step
def _summarise_leaf(jumps: NDArray, risk_weights: NDArray, passed: NDArray, leaf: NDArray) -> None:
    risk = 0.0
    for jump in jumps:
        risk += jump.deaths / jump.at_risk * risk_weights[index(jump.time)]
    leaf[0] = risk
    for asked in range(len(passed)):
        survival = 1.0
        for jump in jumps:
            survival *= 1 - (jump.time < passed[asked]) * jump.deaths / jump.at_risk
        leaf[index(asked + 1)] = survival
