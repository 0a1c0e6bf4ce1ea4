"""What leaves predict, and the sum of that over trees.

A table of values has a row for each leaf, and then a row of zeros. Its width is padded.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import generic_kernel, index, kernel, method
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.delayed_leaves import DelayedLeafSurvival
from simstudy.kernels.trees.incidence import LeafIncidence
from simstudy.kernels.trees.nodes import LEAF, Trees

_WIDTH = 8  # values that are added at a time
_GROUP = 10  # trees whose values stay in the processor's cache together


def empty_table(rows: int, columns: int) -> NDArray:
    return lanes.aligned_zeros((rows, -(-columns // _WIDTH) * _WIDTH), np.float64)


@kernel
def add_values(leaves: NDArray, values: NDArray, sums: NDArray) -> None:
    """Add to each row's sums the values of its leaves, tree after tree."""
    width = values.shape[1]
    for first in range(0, len(leaves), _GROUP):
        group = leaves[first : first + _GROUP]
        for column in range(0, width, _WIDTH):
            for row in range(len(sums)):
                total = lanes.load(sums, row * width + column, _WIDTH)
                for tree in range(len(group)):
                    total += lanes.load(values, group[tree, row] * width + column, _WIDTH)
                lanes.store(sums, row * width + column, total)


def stored_values(trees: Trees) -> NDArray:
    """A table of the steps that boosting gave the leaves."""
    values = empty_table(trees.n_leaves + 1, 1)
    values[:-1, 0] = trees.steps
    return values


def mean_values(trees: Trees, response: NDArray) -> NDArray:
    """A table of each leaf's mean response."""
    values = empty_table(trees.n_leaves + 1, 1)
    _fill_means(trees, response, values)
    return values


@kernel
def _fill_means(trees: Trees, response: NDArray, values: NDArray) -> None:
    for tree in range(len(trees.rows)):
        for node in trees.nodes[trees.first_node[tree] : trees.first_node[tree + 1]]:
            if node.feature == LEAF:
                total = 0.0
                for row in trees.rows[tree][node.start : node.stop]:
                    total += response[index(row)]
                values[trees.first_leaf[tree] + node.leaf, 0] = total / (node.stop - node.start)


# What leaves' curves need of a training row, in one record so that it takes one read from memory.
SURVIVAL_ROW = np.dtype(
    [
        ("rank", np.int32),  # of its time
        ("first_asked", np.int32),  # how many of the asked times come before its own
        ("event", np.float32),
        ("weight", np.float32),  # in the risk, of a unit of hazard at its event; else 0
    ]
)


class LeafSurvival(NamedTuple):
    """Kaplan-Meier's survival. Risk is the weighted sum of the Nelson-Aalen increments.

    After a leaf's last time its own patients say nothing, so its survival falls as the cohort's.
    """

    rows: NDArray  # of SURVIVAL_ROW
    cohort_by_rank: NDArray  # the survival of all training rows
    cohort_when_asked: NDArray
    at_start: float = 1.0

    @method
    def later_of(self, one: float, other: float) -> float:
        return min(one, other)

    @method
    def trace_curve(self, members: NDArray, curve: NDArray) -> float:
        """Return a leaf's risk, and lower `curve` at the asked times that follow a fall."""
        risk, survival = 0.0, 1.0
        previous, increment = np.int32(-1), 0.0
        for position in range(len(members) - 1, -1, -1):
            row, share = self.rows[index(members[index(position)])], 1 / (position + 1)
            increment = increment if row.rank == previous else share  # ties have one risk set
            previous = row.rank
            risk += row.weight * increment
            survival *= 1 - row.event * share
            curve[index(row.first_asked)] = survival
        last = self.rows[index(members[0])]
        if survival > 0:
            share = survival / self.cohort_by_rank[index(last.rank)]
            for asked in range(last.first_asked, len(self.cohort_when_asked)):
                curve[index(asked)] = share * self.cohort_when_asked[index(asked)]
        return risk


LeafEstimate = LeafSurvival | DelayedLeafSurvival | LeafIncidence


def curve_values(trees: Trees, estimate: LeafEstimate, asked: int) -> NDArray:
    """A table of each leaf's risk, and then of its curve at some rising times."""
    values = empty_table(trees.n_leaves + 1, 1 + asked)
    _fill_curves(trees, estimate, np.full(asked + 1, estimate.at_start), values)
    return values


@generic_kernel
def _fill_curves(trees: Trees, estimate: LeafEstimate, curve: NDArray, values: NDArray) -> None:
    for tree in range(len(trees.rows)):
        for node in trees.nodes[trees.first_node[tree] : trees.first_node[tree + 1]]:
            if node.feature != LEAF:
                continue
            members = trees.rows[tree][node.start : node.stop]
            leaf = values[index(trees.first_leaf[tree] + node.leaf)]
            leaf[0] = estimate.trace_curve(members, curve)
            reached = estimate.at_start
            for asked in range(len(curve) - 1):
                reached = leaf[index(asked + 1)] = estimate.later_of(reached, curve[asked])
                curve[asked] = estimate.at_start
