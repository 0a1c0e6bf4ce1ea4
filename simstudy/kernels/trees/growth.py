"""The one loop that grows a tree.

A **search** proposes a node's splits, and keeps the best. It is a NamedTuple with three methods:

- ``start_tree(criterion, covariates, rows, seed)``
- ``find_split(criterion, covariates, visit)``, which fills in ``visit.node`` if it can be split
- ``follow_split(criterion, covariates, visit, middle)``, once the node's rows have been divided

One that combines covariates also says how many terms a node needs, in ``most_terms``.

A **criterion** scores splits. It is a NamedTuple with the methods that its searches call.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import generic_kernel, index, step
from simstudy.kernels.trees.nodes import LEAF, Covariates, Trees
from simstudy.kernels.trees.partition import Partition, pending, push, split_rows

NO_LIMIT = 2**31 - 1  # on depth
_NOT_RIGHT = -1  # on the stack, in place of the parent of a right child


class Limits(NamedTuple):
    """Where a tree stops."""

    min_samples_split: int
    min_samples_leaf: int
    max_depth: int = NO_LIMIT

    def most_nodes(self, rows: int) -> int:
        leaves = min(max(rows // self.min_samples_leaf, 1), 2 ** min(self.max_depth, 31))
        return 2 * leaves - 1


class Visit(NamedTuple):
    """The node that a search is at."""

    node: Any
    subset: NDArray[np.uint32]
    terms: NDArray
    number: int
    rows: NDArray[np.int32]  # in rising order
    depth: int
    height: int  # its place on the stack. Its right child takes that, and its left the next
    limits: Limits


class Grower:
    """Grows trees of one kind, in work space that it keeps. It serves one thread."""

    def __init__(self, search: Any, criterion: Any, covariates: Covariates, limits: Limits) -> None:
        self.search = search
        self.criterion = criterion
        self.covariates = covariates
        self.limits = limits
        self.partition = Partition.empty(covariates.codes.shape[1])

    def grow(self, samples: NDArray[np.int32], seeds: NDArray[np.uint64]) -> Trees:
        """A tree from each sample of rows and seed. The samples become the trees' `rows`."""
        count, size = samples.shape
        nodes, terms = self.limits.most_nodes(size), getattr(self.search, "most_terms", 0)
        trees = Trees.empty(count, nodes, self.covariates, samples, terms)
        _grow_trees(
            self.search, self.criterion, self.covariates, self.limits, seeds, self.partition, trees
        )
        return trees.trimmed()


@generic_kernel
def _grow_trees(
    search: Any,
    criterion: Any,
    covariates: Covariates,
    limits: Limits,
    seeds: NDArray,
    partition: Partition,
    trees: Trees,
) -> None:
    for tree in range(len(seeds)):
        sample = trees.rows[tree]
        for position in range(len(sample)):
            partition.rows[position] = sample[position]
        search.start_tree(criterion, covariates, partition.rows[: len(sample)], seeds[tree])
        grow_tree(search, criterion, covariates, limits, partition, len(sample), trees, tree)
        for position in range(len(sample)):
            sample[position] = partition.rows[position]


@step
def grow_tree(
    search: Any,
    criterion: Any,
    covariates: Covariates,
    limits: Limits,
    partition: Partition,
    size: int,
    trees: Trees,
    tree: int,
) -> None:
    """Grow the next of `trees` on the partition's first `size` rows."""
    first = trees.first_node[tree]
    nodes, subsets = trees.nodes[first:], trees.subsets[first:]
    count = leaves = 0
    height = push(partition, 0, _NOT_RIGHT, 0, size, 0)
    while height:
        height -= 1
        parent, start, stop, depth = pending(partition, height)
        if parent != _NOT_RIGHT:
            nodes[index(parent)].right = count
        node, subset = nodes[index(count)], subsets[index(count)]
        node.feature, node.cut, node.right = LEAF, 0, 0
        node.leaf, node.start, node.stop = leaves, start, stop
        terms, rows = trees.terms[index(first + count)], partition.rows[start:stop]
        visit = Visit(node, subset, terms, count, rows, depth, height, limits)
        if may_split(limits, stop - start, depth):
            search.find_split(criterion, covariates, visit)
        if node.feature == LEAF:
            leaves += 1
        else:
            middle = split_rows(partition, start, stop, trees, first + count, covariates.codes)
            search.follow_split(criterion, covariates, visit, middle - start)
            height = push(partition, height, count, middle, stop, depth + 1)
            height = push(partition, height, _NOT_RIGHT, start, middle, depth + 1)
        count += 1
    trees.first_node[tree + 1] = first + count
    trees.first_leaf[tree + 1] = trees.first_leaf[tree] + leaves


@step
def may_split(limits: Limits, size: int, depth: int) -> bool:
    least = max(limits.min_samples_split, 2 * limits.min_samples_leaf)
    return size >= least and depth < limits.max_depth
