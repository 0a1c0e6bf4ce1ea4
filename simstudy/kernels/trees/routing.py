"""Find the leaf that each row falls in.

The answer is a table of trees by rows, whose leaves are numbered through all of the trees.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, kernel, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.draws import shuffle_step, skip
from simstudy.kernels.trees.nodes import COMBINATION, LEAF, SUBSET, Covariates, Trees
from simstudy.kernels.trees.partition import Partition, pending, push, split_rows

_SMALL_TREE = 700  # nodes: up to here, testing every split on all rows beats following the paths
_SHORT = np.iinfo(np.int16).max
_SHORT_LEVELS = 15  # that have a bit each in a positive int16
_UNROLLED = 128  # rows that the compiler's widest loop over int16 takes at a time


class Router(NamedTuple):
    """Some rows, with work space. The short arrays serve small trees."""

    codes: NDArray[np.int32]
    partition: Partition
    short_codes: NDArray[np.int16]  # a level is one bit. Empty if the codes do not fit
    short_leaves: NDArray[np.int16]

    @classmethod
    def of(cls, covariates: Covariates) -> "Router":
        codes, is_factor = covariates.codes, covariates.is_factor
        features, rows = codes.shape
        fits = covariates.sizes.max() < _SHORT and covariates.most_levels <= _SHORT_LEVELS
        shape = (features + 1 if fits else 1, -(-rows // _UNROLLED) * _UNROLLED)
        short = lanes.aligned_zeros(shape, np.int16)
        if fits:
            short[1:, :rows] = codes
            short[1:][is_factor] = 1 << short[1:][is_factor]
        return cls(codes, Partition.empty(rows), short[1:], short[0])


def find_leaves(trees: Trees, router: Router) -> NDArray[np.int32]:
    leaves = np.empty((trees.n_trees, router.codes.shape[1]), np.int32)
    _find_leaves(trees, router, leaves)
    return leaves


def find_out_of_bag_leaves(trees: Trees, codes: NDArray) -> NDArray[np.int32]:
    """For the training rows. One that a tree grew on gets the number after the last leaf's."""
    rows = codes.shape[1]
    leaves = np.full((trees.n_trees, rows), trees.n_leaves, np.int32)
    _find_out_of_bag(trees, codes, Partition.empty(rows), leaves)
    return leaves


def leaves_after_shuffling(
    trees: Trees, codes: NDArray, out_of_bag_leaves: NDArray, feature: int, seed: int
) -> NDArray[np.int32]:
    """The same, once a covariate is shuffled among each tree's out-of-bag rows.

    `codes` is changed while this runs, and put back.
    """
    leaves, intact = out_of_bag_leaves.copy(), codes[feature].copy()
    generator, partition = np.array([seed], np.uint64), Partition.empty(len(intact))
    _find_after_shuffling(trees, codes, feature, intact, generator, partition, leaves)
    codes[feature] = intact
    return leaves


@kernel
def _find_leaves(trees: Trees, router: Router, leaves: NDArray) -> None:
    for tree in range(len(leaves)):
        size = trees.first_node[tree + 1] - trees.first_node[tree]
        if size <= _SMALL_TREE and len(router.short_codes) and not trees.terms.shape[1]:
            _test_every_split(trees, tree, router, leaves[tree])
        else:
            rows = leaves.shape[1]
            for row in range(rows):
                router.partition.rows[row] = row
            _follow_paths(trees, tree, router.codes, router.partition, rows, leaves[tree])


@kernel
def _find_out_of_bag(trees: Trees, codes: NDArray, partition: Partition, leaves: NDArray) -> None:
    for tree in range(len(leaves)):
        count = _list_out_of_bag(trees.rows[tree], partition, leaves.shape[1])
        _follow_paths(trees, tree, codes, partition, count, leaves[tree])


@kernel
def _find_after_shuffling(
    trees: Trees,
    codes: NDArray,
    feature: int,
    intact: NDArray,
    generator: NDArray,
    partition: Partition,
    leaves: NDArray,
) -> None:
    column = codes[feature]
    for tree in range(len(leaves)):
        if not _splits_on(trees, tree, feature):  # as most do not, among many covariates
            skip(generator, _count_below(leaves[tree], trees.first_leaf[len(leaves)]))
            continue
        rows = partition.rows[: _list_out_of_bag(trees.rows[tree], partition, len(column))]
        donors = partition.side[: len(rows)]
        for position in range(len(rows)):
            donors[position] = intact[index(rows[position])]
        for position in range(len(rows)):
            shuffle_step(generator, donors, position)
            column[index(rows[position])] = donors[position]
        _follow_paths(trees, tree, codes, partition, len(rows), leaves[tree])


@step
def _splits_on(trees: Trees, tree: int, feature: int) -> bool:
    found = False
    for number in range(trees.first_node[tree], trees.first_node[tree + 1]):
        own = trees.nodes[index(number)].feature
        found |= own == feature
        for place in range(trees.terms.shape[1] if own == COMBINATION else 0):
            found |= trees.terms[index(number), place].feature == feature
    return found


@step
def _count_below(values: NDArray, limit: int) -> int:
    count = 0
    for position in range(len(values)):
        count += values[position] < limit
    return count


@step
def _list_out_of_bag(in_bag: NDArray, partition: Partition, size: int) -> int:
    """Put the other rows first in the partition, and return how many they are."""
    left_out = partition.side[:size]
    for row in range(size):
        left_out[row] = 1
    for position in range(len(in_bag)):
        left_out[index(in_bag[position])] = 0
    count = 0
    for row in range(size):
        partition.rows[index(count)] = row
        count += left_out[row]
    return count


@step
def _follow_paths(
    trees: Trees, tree: int, codes: NDArray, partition: Partition, size: int, leaves: NDArray
) -> None:
    """For the partition's first `size` rows."""
    root = integer(trees.first_node[tree])
    height = push(partition, 0, root, 0, size, 0)
    while height:
        height -= 1
        number, start, stop, depth = pending(partition, height)
        node = trees.nodes[index(number)]
        if node.feature == LEAF:
            leaf = trees.first_leaf[tree] + node.leaf
            for position in range(start, stop):
                leaves[index(partition.rows[index(position)])] = leaf
        else:
            middle = split_rows(partition, start, stop, trees, number, codes)
            height = push(partition, height, root + node.right, middle, stop, depth + 1)
            height = push(partition, height, number + 1, start, middle, depth + 1)


@step
def _test_every_split(trees: Trees, tree: int, router: Router, leaves: NDArray) -> None:
    """Start all rows in the leftmost leaf. From the root down, each split moves some right."""
    root, leaf = trees.first_node[tree], router.short_leaves
    for row in range(len(leaf)):
        leaf[row] = 0
    for number in range(root, trees.first_node[tree + 1]):
        node = trees.nodes[number]
        if node.feature == LEAF:
            continue
        here, there = np.int16(node.leaf), np.int16(trees.nodes[root + node.right].leaf)
        column, mask, cut = router.short_codes[node.feature], np.int16(-1), np.int16(node.cut)
        if cut == SUBSET:
            mask, cut = np.int16(~trees.subsets[number, 0]), np.int16(1)
        for row in range(len(leaf)):
            moves = (leaf[row] == here) & (np.int16(column[row] & mask) >= cut)
            leaf[row] += np.int16(there - here) * moves
    first = trees.first_leaf[tree]
    for row in range(len(leaves)):
        leaves[row] = first + leaf[row]
