"""The log-rank statistic with delayed entry, in Peto's form (docs/methods.md, "Entry").

It is the sum over both sides of (O - E)² / E. A node's own Nelson-Aalen estimate would need its
rows in order of entry as well as of exit. So events are expected by the cohort's estimate, times
the node's own factor in each of 16 periods. With no more event times than that, the two agree.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, method, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.candidates import WIDTH, Candidates, sends_left
from simstudy.kernels.trees.lanes import BLOCK, Lanes

_NO_EVENTS = 1e-6  # expected on a side, which is added to keep rounding from deciding a gain
# A row's follow-up, on a clock that runs with the cohort's hazard and counts the periods.
_ROW = np.dtype(
    [
        ("entry", np.float32),
        ("exit", np.float32),
        ("event", np.int16),  # 0 or 1
        ("first", np.uint8),  # the period of its entry
        ("last", np.uint8),
        ("event_bit", np.int32),  # that of its event's period
    ],
    align=True,
)


def rows_on_clock(rank: NDArray, entered: NDArray, event: NDArray, hazard: NDArray) -> NDArray:
    """From each row's rank of time, the lowest at which it is at risk, and H before each rank."""
    event_ranks = rank[event]
    ends = np.unique(event_ranks)
    if len(ends) > BLOCK:
        shares = np.arange(1, BLOCK + 1) / BLOCK
        ends = np.unique(np.quantile(event_ranks, shares, method="inverted_cdf"))
    clock = np.interp(hazard, np.append(0, hazard[ends + 1]), np.arange(len(ends) + 1))
    rows = np.empty(len(rank), _ROW)
    rows["entry"], rows["exit"], rows["event"] = clock[entered], clock[rank + 1], event
    rows["first"], rows["last"] = rows["entry"], rows["exit"]
    rows["event_bit"] = event << np.searchsorted(ends, rank)
    return rows


class DelayedLogRank(NamedTuple):
    """The outcomes, and work space."""

    outcomes: NDArray  # from `rows_on_clock`
    starts: NDArray[np.float32]  # of the periods: 0, 1, 2, ...
    slopes: NDArray[np.float32]  # by period: the node's cumulative hazard is a line in the clock
    origins: NDArray[np.float32]
    expected: NDArray[np.float32]  # by position
    residual: NDArray[np.float32]

    @classmethod
    def of(cls, outcomes: NDArray) -> "DelayedLogRank":
        starts, slopes, origins = lanes.padded((3, BLOCK), np.float32)
        starts[:] = np.arange(len(starts))
        return cls(outcomes, starts, slopes, origins, *lanes.padded((2, len(outcomes)), np.float32))

    @method
    def score_node(self, rows: NDArray) -> bool:
        has_events = _fit_hazard(self, rows)
        for position in range(len(rows)):
            row = self.outcomes[index(rows[position])]
            by_entry = self.origins[index(row.first)] + self.slopes[index(row.first)] * row.entry
            by_exit = self.origins[index(row.last)] + self.slopes[index(row.last)] * row.exit
            self.expected[position] = by_exit - by_entry
            self.residual[position] = np.float32(row.event) - (by_exit - by_entry)
        return has_events

    @method
    def sweep_candidates(self, rows: NDArray, candidates: Candidates) -> tuple[Lanes, Lanes]:
        left = excess = expected = lanes.repeat(np.float32(0), WIDTH)
        total = np.float32(0)
        for position in range(len(rows)):
            sent = sends_left(candidates, index(rows[position]))
            left = lanes.add_where(sent, left, np.float32(1))
            excess = lanes.add_where(sent, excess, self.residual[position])
            expected = lanes.add_where(sent, expected, self.expected[position])
            total += self.expected[position]
        return left, _chi_squared(excess, expected, lanes.repeat(total, WIDTH))

    @method
    def scan_cuts(self, positions: NDArray, gains: NDArray) -> None:
        excess = expected = total = 0.0
        for cut in range(len(positions)):
            total += self.expected[index(positions[cut])]
        for cut in range(len(positions)):
            excess += self.residual[index(positions[cut])]
            expected += self.expected[index(positions[cut])]
            gains[cut] = _chi_squared(excess, expected, total) if 0 < expected < total else 0.0

    @method
    def observed_and_expected(self, rows: NDArray, position: int) -> tuple[float, float]:
        return np.float64(self.outcomes[rows[position]].event), np.float64(self.expected[position])

    @method
    def fill_residuals(self, rows: NDArray, residuals: NDArray, variances: NDArray) -> None:
        for position in range(len(rows)):
            residuals[position] = self.residual[position]
            variances[position] = self.expected[position]


@step
def _fit_hazard(scores: DelayedLogRank, rows: NDArray) -> bool:
    """Each period is a lane, with its events over its time at risk. True if there is an event."""
    starts, stops = lanes.load(scores.starts, 0, BLOCK), lanes.load(scores.starts, 1, BLOCK)
    events = exposure = lanes.repeat(np.float32(0), BLOCK)
    for position in range(len(rows)):
        row = scores.outcomes[index(rows[position])]
        until = lanes.where(stops < row.exit, stops, row.exit)
        spent = until - lanes.where(starts > row.entry, starts, row.entry)
        exposure += lanes.where(spent > 0, spent, 0)
        events = lanes.add_where(integer(row.event_bit), events, np.float32(1))
    slopes = lanes.where(exposure > 0, events / exposure, 0)
    lanes.store(scores.slopes, 0, slopes)
    # The cumulative hazard is taken as zero at the end, since only its differences count.
    lanes.store(scores.origins, 0, (lanes.sums_to_end(slopes) + slopes * starts) * -1)
    return (events > 0) != 0


@step
def _chi_squared(excess: Lanes, expected: Lanes, total: Lanes) -> Lanes:
    """For numbers or for lanes."""
    return excess * excess * total / ((expected + _NO_EVENTS) * (total - expected + _NO_EVENTS))
