"""What the leaves of a survival forest predict, when rows enter late.

A leaf's rows come in order of falling time, with events last among ties. Its distinct event times
are its stages, and they fall too. So each row is at risk from one stage until another.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, method, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.lanes import BLOCK

# What is needed of a training row, in one record so that it takes one read from memory.
DELAYED_ROW = np.dtype(
    [
        ("rank", np.int32),  # of its time, among the distinct times
        ("entered", np.int32),  # the lowest rank at which it is at risk
        ("event", np.int32),
    ],
    align=True,
)


class LeafRiskSets(NamedTuple):
    """The training rows' outcomes, and work space."""

    outcomes: NDArray  # of DELAYED_ROW
    ranks: NDArray[np.int32]  # by stage
    deaths: NDArray[np.int32]
    at_risk: NDArray[np.int32]
    first: NDArray[np.int32]  # by position: the row's first stage
    after: NDArray[np.int32]  # and that after its last

    @classmethod
    def of(cls, outcomes: NDArray) -> "LeafRiskSets":
        return cls(outcomes, *lanes.padded((5, len(outcomes)), np.int32))


@step
def _count_risk_sets(sets: LeafRiskSets, rows: NDArray) -> int:
    """Fill the work space for these rows, and return the number of stages."""
    stages, previous, deaths = 0, -1, 0
    for position in range(len(rows)):
        row = sets.outcomes[index(rows[position])]
        is_new = integer(row.event) & (row.rank != previous)
        stages += is_new
        previous = row.rank if row.event else previous
        deaths = (deaths & (is_new - 1)) + row.event
        last = index(max(stages - 1, 0))
        sets.ranks[last], sets.deaths[last] = previous, deaths
        sets.first[position], sets.after[position] = stages - row.event, row.entered
        sets.at_risk[position] = 0
    lanes.store(sets.ranks, stages, lanes.repeat(np.int32(-1), BLOCK))
    for position in range(len(rows)):
        after = sets.after[position] = _stages_from(sets.ranks, stages, sets.after[position])
        sets.at_risk[index(sets.first[position])] += 1
        sets.at_risk[index(after)] -= 1
    for stage in range(1, stages):
        sets.at_risk[stage] += sets.at_risk[stage - 1]
    return stages


@step
def _stages_from(ranks: NDArray, stages: int, rank: int) -> int:
    """How many have at least this rank. Bisection finds the block, whose lanes are then counted."""
    start, length = 0, stages
    while length >= BLOCK:
        half = length >> 1
        start += half & -integer(ranks[index(start + half)] >= rank)
        length -= half
    return start + lanes.first_lane(lanes.load(ranks, start, BLOCK) < rank)


class DelayedLeafSurvival(NamedTuple):
    """As `LeafSurvival`. Whenever none of a leaf's rows is at risk, it has the cohort's hazard.

    The cohort's sums are over the distinct times below each rank.
    """

    sets: LeafRiskSets
    weights: NDArray  # by rank: in the risk, of a unit of hazard
    first_asked: NDArray  # by rank: how many of the asked times come before it; and then all
    cohort_risk: NDArray
    cohort_survival: NDArray  # exp(-H), which is never zero
    cohort_when_asked: NDArray
    at_start: float = 1.0

    @method
    def later_of(self, one: float, other: float) -> float:
        return min(one, other)

    @method
    def trace_curve(self, members: NDArray, curve: NDArray) -> float:
        """Return a leaf's risk, and lower `curve` at the asked times that follow a fall."""
        sets = self.sets
        stage = _count_risk_sets(sets, members) - 1
        earliest = len(self.weights)
        for position in range(len(members)):  # of the entries of those who leave no sooner
            earliest = min(earliest, integer(sets.outcomes[index(members[position])].entered))
            sets.after[position] = earliest
        risk, survival, passed = 0.0, 1.0, 0
        for position in range(len(members) - 1, -1, -1):
            entered = integer(sets.after[position])
            if entered > passed:
                risk += self.cohort_risk[entered] - self.cohort_risk[passed]
                survival = _as_the_cohort(self, passed, entered, survival, curve)
            rank = integer(sets.outcomes[index(members[position])].rank)
            if stage >= 0 and sets.ranks[stage] == rank:
                hazard = sets.deaths[stage] / sets.at_risk[stage]
                risk += self.weights[rank] * hazard
                survival *= 1 - hazard
                curve[index(self.first_asked[rank])] = survival
                stage -= 1
            passed = rank + 1
        _as_the_cohort(self, passed, len(self.weights), survival, curve)
        return risk + self.cohort_risk[-1] - self.cohort_risk[passed]


@step
def _as_the_cohort(
    leaf: DelayedLeafSurvival, start: int, stop: int, survival: float, curve: NDArray
) -> float:
    """Carry a curve over the ranks from `start` until `stop`, and return where it ends."""
    share = survival / leaf.cohort_survival[start]
    for asked in range(leaf.first_asked[start], leaf.first_asked[stop]):
        curve[index(asked)] = share * leaf.cohort_when_asked[index(asked)]
    curve[index(leaf.first_asked[stop])] = share * leaf.cohort_survival[stop]
    return share * leaf.cohort_survival[stop]
