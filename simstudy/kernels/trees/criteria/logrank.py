"""The log-rank statistic (docs/methods.md, "The forest").

Rows come in order of falling time, with events last among ties. A stable partition keeps every
node so, and the rows up to any position are then those at risk.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, method, step
from simstudy.kernels.trees import lanes, running_sums
from simstudy.kernels.trees.candidates import WIDTH, Candidates, sends_left
from simstudy.kernels.trees.lanes import BLOCK, Lanes
from simstudy.kernels.trees.running_sums import RunningSums

_STRETCH = 64  # rows summed in single precision, before the subtotal is added in double
_NO_VARIANCE = 1e-9
_TIED_EVENT = 2


class RankedTimes(NamedTuple):
    """Survival outcomes in order of falling time, with events last among ties."""

    rank: NDArray[np.int32]  # among the distinct times
    status: NDArray[np.int32]  # 0 if censored, 1 for an event, and 2 if another may share its time

    @classmethod
    def of(cls, rank: NDArray, event: NDArray) -> "RankedTimes":
        status = event * np.minimum(np.bincount(rank, event), _TIED_EVENT)[rank]
        return cls(rank.astype(np.int32), status.astype(np.int32))

    def with_repeats(self) -> "RankedTimes":
        """For samples in which a row can come twice."""
        return self._replace(status=np.int32(_TIED_EVENT) * (self.status > 0))


def rank_times(time: NDArray, event: NDArray) -> tuple[NDArray, NDArray, RankedTimes]:
    """The order that the rows must take, the distinct times, and the outcomes in that order."""
    times, rank = np.unique(time, return_inverse=True)
    order = np.argsort((event - 2 * rank) * len(rank) + np.arange(len(rank)))
    return order, times, RankedTimes.of(rank[order], event[order])


class LogRank(NamedTuple):
    """The outcomes, and work space by position in a node."""

    outcomes: RankedTimes
    at_risk: NDArray[np.float32]  # 1, 2, 3, ...
    deaths: NDArray[np.float32]  # events at this time on the last of its rows, otherwise 0
    residual: NDArray[np.float32]  # event - H(time), with H the node's Nelson-Aalen estimate
    weight: NDArray[np.float32]  # d(Y-d) / (Y²(Y-1)), for d deaths among Y at risk
    outlasting: NDArray[np.int64]  # one number: so many first rows outlast every event

    @classmethod
    def of(cls, outcomes: RankedTimes) -> "LogRank":
        at_risk, deaths, residual, weight = lanes.padded((4, len(outcomes.rank)), np.float32)
        at_risk[:] = np.arange(1, len(at_risk) + 1)
        return cls(outcomes, at_risk, deaths, residual, weight, np.zeros(1, np.int64))

    @method
    def score_node(self, rows: NDArray) -> bool:
        return score_rows(self, rows)

    @method
    def sweep_candidates(self, rows: NDArray, candidates: Candidates) -> tuple[Lanes, Lanes]:
        left, excess, variance = self.sweep_sums(rows, candidates)
        return left, excess * excess / variance

    @method
    def sweep_sums(self, rows: NDArray, candidates: Candidates) -> tuple[Lanes, Lanes, Lanes]:
        """The rows on the left, their observed less expected events, and its variance."""
        zeros = lanes.repeat(np.float32(0), WIDTH)
        left, outlasting = zeros, self.outlasting[0]
        for position in range(outlasting):  # they have one residual, and no weight
            left = lanes.add_where(
                sends_left(candidates, index(rows[position])), left, np.float32(1)
            )
        all_excess, all_variance = lanes.widen(left) * self.residual[0], lanes.widen(zeros)
        for start in range(outlasting, len(rows), _STRETCH):
            excess = variance = zeros
            for position in range(start, min(start + _STRETCH, len(rows))):
                at = index(position)
                sent = sends_left(candidates, index(rows[at]))
                left = lanes.add_where(sent, left, np.float32(1))
                excess = lanes.add_where(sent, excess, self.residual[at])
                right = lanes.repeat(self.at_risk[at], WIDTH) - left
                variance = lanes.multiply_add(left * self.weight[at], right, variance)
            all_excess += lanes.widen(excess)
            all_variance += lanes.widen(variance)
        return left, lanes.narrow(all_excess), lanes.narrow(all_variance)

    @method
    def observed_and_expected(self, rows: NDArray, position: int) -> tuple[float, float]:
        event = np.float64(self.outcomes.status[index(rows[position])] > 0)
        return event, event - self.residual[position]


class LogRankScan(NamedTuple):
    """The same statistic for every cut of a covariate, in O(n log n).

    Rows join the left side one by one. Let A and B be the sums of weight × Y and of weight, from a
    row's time back to zero. Row i adds to the variance A(i) - B(i), less twice the sum over the
    left rows of B at the earlier of the two times.
    """

    scores: LogRank
    alone: NDArray[np.float64]  # A - B: the variance if this row were alone on the left
    shared: NDArray[np.float64]  # B
    stage: NDArray[np.int32]  # the number of event times up to its own. They alone decide B
    on_left: RunningSums  # of B, by stage
    variances: NDArray[np.float64]  # by cut

    @classmethod
    def of(cls, outcomes: RankedTimes) -> "LogRankScan":
        rows = len(outcomes.rank)
        alone, shared, variances = np.empty((3, rows))
        stage, on_left = np.empty(rows, np.int32), RunningSums.empty(rows + 2)
        return cls(LogRank.of(outcomes), alone, shared, stage, on_left, variances)

    @method
    def score_node(self, rows: NDArray) -> bool:
        has_events = score_rows(self.scores, rows)
        alone, shared, stage = 0.0, 0.0, 0
        for position in range(len(rows) - 1, -1, -1):
            at = index(position)
            alone += np.float64(self.scores.weight[at]) * position
            shared += self.scores.weight[at]
            stage += self.scores.weight[at] > 0
            self.alone[at], self.shared[at], self.stage[at] = alone, shared, stage
        return has_events

    @method
    def scan_cuts(self, positions: NDArray, gains: NDArray) -> None:
        self.scan_sums(positions, gains)
        standardise(gains, self.variances, len(positions))

    @method
    def scan_sums(self, positions: NDArray, excesses: NDArray) -> None:
        """Fill in each cut's observed less expected events, and its `variances`."""
        stages = self.stage[0] + 1
        top = running_sums.clear(self.on_left, stages)
        excess = variance = 0.0
        for cut in range(len(positions)):
            at = index(positions[cut])
            shared = self.shared[at]
            earlier, their_shared, top = running_sums.add(
                self.on_left, top, stages, self.stage[at], shared
            )
            variance += self.alone[at] - 2 * (their_shared + shared * (cut - np.float64(earlier)))
            excess += self.scores.residual[at]
            excesses[cut], self.variances[cut] = excess, variance

    @method
    def observed_and_expected(self, rows: NDArray, position: int) -> tuple[float, float]:
        return self.scores.observed_and_expected(rows, position)

    @method
    def fill_residuals(self, rows: NDArray, residuals: NDArray, variances: NDArray) -> None:
        """A row's variance is its expected events, less the part that tied events take away."""
        variance = 0.0
        for position in range(len(rows) - 1, -1, -1):
            variance += np.float64(self.scores.weight[position]) * (position + 1)
            residuals[position] = self.scores.residual[position]
            variances[position] = variance


@step
def standardise(excesses: NDArray, variances: NDArray, count: int) -> None:
    """Replace each excess by its square over its variance."""
    for cut in range(count):
        variance = variances[cut]
        excesses[cut] *= excesses[cut] / (variance if variance > _NO_VARIANCE else np.inf)


@step
def score_rows(scores: LogRank, rows: NDArray) -> bool:
    """Fill in the residuals and weights, from the earliest time on. True if there is an event."""
    _count_deaths(scores, rows)
    so_far = 0.0
    for start in range((len(rows) - 1) & -BLOCK, -1, -BLOCK):
        at_risk = lanes.load(scores.at_risk, start, BLOCK)
        deaths = lanes.load(scores.deaths, start, BLOCK)
        hazard = deaths / at_risk
        weight = hazard * (at_risk - deaths) / (at_risk * (at_risk - 1))
        lanes.store(scores.weight, start, lanes.where(at_risk > 1, weight, 0))
        in_block = lanes.sums_to_end(hazard)
        event = lanes.load(scores.residual, start, BLOCK)
        lanes.store(scores.residual, start, event - (in_block + so_far))
        so_far += lanes.element(in_block, 0)
    return so_far > 0


@step
def _count_deaths(scores: LogRank, rows: NDArray) -> None:
    """Fill `deaths`, and start each residual at its event. Only tied events are met one by one."""
    rank, deaths = scores.outcomes.rank, scores.deaths
    count, previous, outlasting = 0, -1, len(rows)
    for start in range(0, len(rows), BLOCK):
        present = lanes.first_bits(len(rows) - start)
        status = lanes.gather(scores.outcomes.status, rows, start)
        events = present & (status > 0)
        outlasting = min(outlasting, start + lanes.first_lane(events) if events else outlasting)
        event = lanes.where(events, lanes.repeat(np.float32(1), BLOCK), 0)
        lanes.store(scores.residual, start, event)
        lanes.store(deaths, start, event)
        tied = present & (status >= _TIED_EVENT)
        while tied:
            position = start + lanes.first_lane(tied)
            time = rank[index(rows[index(position)])]
            follows = integer(time == previous)
            count, previous = (count & -follows) + 1, time
            deaths[index(position - follows)] = 0
            deaths[index(position)] = count
            tied &= tied - 1
    scores.outlasting[0] = outlasting & -8  # a round number spares the sweep a remainder
