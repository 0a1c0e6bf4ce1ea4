"""How trees, and the covariates that they split, are stored."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.lanes import BLOCK, Lanes

LEAF = -1  # the feature of a node that is not split
COMBINATION = -2  # that of a node which cuts the sum of its terms
SUBSET = 0  # the cut of a split on a factor
NODE = np.dtype(
    [
        ("feature", np.int32),
        ("cut", np.int32),  # a row goes left if its code is below this
        ("right", np.int32),  # the number of the right child. The left one is the next node
        ("leaf", np.int32),  # the number of its leftmost leaf, among the leaves of its tree
        ("start", np.int32),  # its training rows are those of its tree, from start to stop
        ("stop", np.int32),
    ]
)
NUMBER = -1  # the level of a term that is no indicator
UNIT = 2**16  # in codes that can be combined: one SD of a number, or the value of an indicator
TERM = np.dtype([("feature", np.int32), ("level", np.int32), ("weight", np.float32)])


class Covariates(NamedTuple):
    """Covariates as codes: the rank, bin or score of a number, or the level of a factor."""

    codes: NDArray[np.int32]  # covariates by rows
    sizes: NDArray[np.int32]  # the number of training values, bins or levels of each
    is_factor: NDArray[np.bool_]

    def among(self, rows: NDArray) -> "Covariates":
        return self._replace(codes=self.codes.take(rows, axis=1))

    @property
    def most_levels(self) -> int:
        return int((self.sizes * self.is_factor).max())


class Trees(NamedTuple):
    """Some trees, end to end. Each numbers its nodes depth first, from its root."""

    first_node: NDArray[np.int32]  # of each tree, and then the number of all nodes
    first_leaf: NDArray[np.int32]  # the same for leaves
    nodes: NDArray
    subsets: NDArray[np.uint32]  # by node, a bit for each level of a factor that goes left
    terms: NDArray  # by node, those of its combination. The spare ones have no weight
    rows: NDArray[np.int32]  # by tree, the rows that it grew on. Each leaf's keep their order
    steps: NDArray[np.float64]  # by leaf, in boosted trees, which keep no rows

    @classmethod
    def empty(
        cls, count: int, nodes: int, covariates: Covariates, rows: NDArray, terms: int = 0
    ) -> "Trees":
        """With room for so many trees, of so many nodes each, with so many terms each."""
        words = -(-covariates.most_levels // 32)
        return cls(
            np.zeros(count + 1, np.int32),
            np.zeros(count + 1, np.int32),
            np.empty(count * nodes, NODE),
            np.empty((count * nodes, words), np.uint32),
            np.empty((count * nodes, terms), TERM),
            rows,
            np.empty(0),
        )

    def trimmed(self) -> "Trees":
        """With the spare room handed back."""
        used = self.first_node[-1]
        self.nodes.resize(used, refcheck=False)
        for table in (self.subsets, self.terms):
            table.resize((used, table.shape[1]), refcheck=False)
        return self

    @property
    def n_trees(self) -> int:
        return len(self.first_node) - 1

    @property
    def n_leaves(self) -> int:
        return int(self.first_leaf[-1])

    def features(self) -> NDArray:
        """Those that some node splits on."""
        own, terms = self.nodes["feature"], self.terms[self.nodes["feature"] == COMBINATION]
        return np.union1d(own[own >= 0], terms["feature"][terms["weight"] != 0])

    def left_levels(self, node: int) -> NDArray:
        return np.flatnonzero(self.subsets[node][:, None] >> np.arange(32) & 1)


@step
def has_level(subset: NDArray, level: int) -> int:
    return (integer(subset[index(level >> 5)]) >> (level & 31)) & 1


@step
def put_level(subset: NDArray, level: int, goes_left: bool) -> None:
    word, bit = index(level >> 5), 1 << (level & 31)
    subset[word] = (integer(subset[word]) & ~bit) | (bit if goes_left else 0)


@step
def put_all_levels(subset: NDArray, go_left: bool) -> None:
    for word in range(len(subset)):
        subset[word] = 0xFFFFFFFF if go_left else 0


@step
def term_values(term: Any, codes: NDArray, rows: NDArray, start: int) -> Lanes:
    """For a block of the rows."""
    block = lanes.gather(codes[index(term.feature)], rows, start)
    if term.level == NUMBER:
        return lanes.floats(block)
    is_level = (block >= term.level) & (block <= term.level)
    return lanes.where(is_level, lanes.repeat(np.float32(UNIT), BLOCK), 0)


@step
def combine(terms: NDArray, codes: NDArray, rows: NDArray, sums: NDArray) -> None:
    """Give each of the rows its weighted sum of the terms, as a code."""
    for start in range(0, len(rows), BLOCK):
        block = lanes.repeat(np.float32(0), BLOCK)
        for place in range(len(terms)):
            term = terms[place]
            if term.weight != 0:
                block += term_values(term, codes, rows, start) * term.weight
        for lane in range(min(BLOCK, len(rows) - start)):
            sums[index(rows[index(start + lane)])] = lanes.element(block, lane)
