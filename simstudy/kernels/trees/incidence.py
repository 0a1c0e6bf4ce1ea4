"""What leaves predict under competing risks: Aalen-Johansen's cumulative incidence of cause 1."""

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, kernel, step
from simstudy.kernels.trees.leaves import empty_table
from simstudy.kernels.trees.nodes import LEAF, Trees

# What leaves' curves need of a training row, in one record so that it takes one read from memory.
INCIDENCE_ROW = np.dtype(
    [
        ("first_asked", np.int32),  # how many of the asked times come before its own
        ("ended", np.float32),  # in either event
        ("event", np.float32),  # in that of interest
        ("weight", np.float32),  # in the risk, of a unit of incidence at its event; else 0
    ]
)


def incidence_values(trees: Trees, rows: NDArray, asked: int) -> NDArray:
    """A table of each leaf's risk, and then of its cumulative incidence at some rising times.

    A leaf's rows come by falling time, and at one time the censored first. Taking tied events one
    at a time then gives Aalen-Johansen's estimate. Risk is the weighted sum of its steps.
    """
    values = empty_table(trees.n_leaves + 1, 1 + asked)
    _fill_incidence(trees, rows, np.zeros(asked + 1), values)
    return values


@kernel
def _fill_incidence(trees: Trees, rows: NDArray, curve: NDArray, values: NDArray) -> None:
    for tree in range(len(trees.rows)):
        for node in trees.nodes[trees.first_node[tree] : trees.first_node[tree + 1]]:
            if node.feature != LEAF:
                continue
            members = trees.rows[tree][node.start : node.stop]
            leaf = values[index(trees.first_leaf[tree] + node.leaf)]
            leaf[0] = _follow_up(members, rows, curve)
            incidence = 0.0
            for asked in range(len(curve) - 1):
                incidence = leaf[index(asked + 1)] = max(incidence, curve[asked])
                curve[asked] = 0


@step
def _follow_up(members: NDArray, rows: NDArray, curve: NDArray) -> float:
    """Return a leaf's risk, and raise `curve` at the asked times that follow a rise."""
    risk, incidence, event_free = 0.0, 0.0, 1.0
    for position in range(len(members) - 1, -1, -1):
        row, share = rows[index(members[index(position)])], 1 / (position + 1)
        risk += row.weight * share * event_free
        incidence += row.event * share * event_free
        event_free *= 1 - row.ended * share
        curve[index(row.first_asked)] = min(incidence, 1.0)
    return risk
