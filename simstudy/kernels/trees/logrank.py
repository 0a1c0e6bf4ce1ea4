"""The log-rank statistic of many candidate splits of one node, in one sweep over its rows.

Rows come in order of falling time, with events last among ties, so the rows so far are those at
risk. The formulas are in docs/methods.md, "The forest".
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.lanes import WIDTH

_STRETCH = 64  # rows summed in single precision, before the subtotal is added in double


class Scores(NamedTuple):
    """What the sweep needs of each row of a node, by its position there."""

    deaths: NDArray[np.int32]  # events at this time on the last of its tied rows, otherwise 0
    residual: NDArray[np.float32]  # event - H(time), with H the node's Nelson-Aalen estimate
    weight: NDArray[np.float32]  # d(Y-d) / (Y²(Y-1)), for d deaths among Y at risk
    # Two entries for each position, for no death and for one. They spare the divisions.
    hazards: NDArray[np.float64]  # d / Y
    weights: NDArray[np.float32]


class Candidates(NamedTuple):
    """Candidate splits, one to a lane. A block of sixteen lanes draws on at most two covariates."""

    features: NDArray[np.int32]  # by block: its first covariate, its second, and where that starts
    mask: NDArray[np.int32]
    cut: NDArray[np.int32]  # 0 in an empty lane
    left_rows: NDArray[np.float32]
    chi_squared: NDArray[np.float32]  # NaN or infinite where the variance is zero
    lane_numbers: NDArray[np.int32]


def empty_scores(rows: int) -> Scores:
    at_risk, deaths = np.arange(1.0, rows + 1)[:, None], np.arange(2)
    weights = np.float32(deaths * (at_risk > 1) / at_risk**2)
    residual, weight = np.empty((2, rows), np.float32)
    return Scores(
        np.empty(rows, np.int32), residual, weight, (deaths / at_risk).ravel(), weights.ravel()
    )


def empty_candidates(blocks: int) -> Candidates:
    shape = (2, (blocks + 1) * WIDTH)
    (masks, cuts), (left, statistic) = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    features, numbers = np.zeros((blocks + 1, 3), np.int32), np.arange(WIDTH, dtype=np.int32)
    return Candidates(features, masks, cuts, left, statistic, numbers)


@step
def rows_before_events(event: NDArray, rows: NDArray) -> int:
    """How many rows outlast the node's last event. They all have one residual, and no weight."""
    quiet = 0
    while quiet < len(rows) and not event[index(rows[index(quiet)])]:
        quiet += 1
    return quiet


@step
def count_deaths(time: NDArray, event: NDArray, rows: NDArray, quiet: int, scores: Scores) -> None:
    """Fill `scores.deaths` after the quiet rows."""
    total = counted = 0
    for position in range(quiet, len(rows)):
        row, following = (
            index(rows[index(position)]),
            index(rows[index(min(position + 1, len(rows) - 1))]),
        )
        total += event[row]
        complete = (
            total if (time[row] != time[following]) | (position + 1 == len(rows)) else counted
        )
        scores.deaths[index(position)] = complete - counted
        counted = complete


@step
def score_rows(
    time: NDArray, event: NDArray, tied: bool, rows: NDArray, quiet: int, scores: Scores
) -> float:
    """Fill the residuals and weights after the quiet rows, and return the residual of those."""
    if tied:
        count_deaths(time, event, rows, quiet, scores)
    cumulative_hazard = 0.0
    for earlier in range(len(rows) - quiet):
        position = index(len(rows) - 1 - earlier)
        died = event[index(rows[position])]
        if tied:
            deaths, at_risk = scores.deaths[position], len(rows) - earlier
            hazard = deaths * scores.hazards[position + position + index(1)]
            weight = hazard * (at_risk - deaths) / (at_risk * max(at_risk - 1, 1))
            scores.weight[position] = weight
        else:
            entry = position + position + index(died)
            hazard = scores.hazards[entry]
            scores.weight[position] = scores.weights[entry]
        cumulative_hazard += hazard
        scores.residual[position] = died - cumulative_hazard
    return -cumulative_hazard


@step
def score_candidates(
    codes: NDArray,
    rows: NDArray,
    quiet: int,
    quiet_residual: float,
    scores: Scores,
    candidates: Candidates,
    blocks: int,
) -> None:
    """Fill `left_rows` and `chi_squared`, two blocks at a time, as their sums overlap in time."""
    for block in range(0, blocks, 2):
        one, other = _splits(candidates, block), _splits(candidates, block + 1)
        left_one = left_other = lanes.repeat(0)
        for row in rows[:quiet]:
            left_one = _add_if_left(left_one, 1, codes, index(row), one)
            left_other = _add_if_left(left_other, 1, codes, index(row), other)
        total_one, total_other = (
            _begin(left_one, quiet_residual),
            _begin(left_other, quiet_residual),
        )
        at_risk = lanes.repeat(quiet)
        for start in range(quiet, len(rows), _STRETCH):
            sums_one, sums_other = _restart(total_one), _restart(total_other)
            for position in range(start, min(start + _STRETCH, len(rows))):
                at, at_risk = index(position), at_risk + lanes.repeat(1)
                scored = (index(rows[at]), scores.residual[at], scores.weight[at], at_risk)
                sums_one = _add_row(sums_one, codes, scored, one)
                sums_other = _add_row(sums_other, codes, scored, other)
            total_one, total_other = _carry(total_one, sums_one), _carry(total_other, sums_other)
        _finish(candidates, block, total_one)
        _finish(candidates, block + 1, total_other)


@step
def _splits(candidates: Candidates, block: int) -> Any:
    features = candidates.features[block]
    division = (
        lanes.load(candidates.lane_numbers, 0),
        lanes.repeat_integer(-1),
        lanes.repeat_integer(features[2]),
    )
    masks, cuts = lanes.load(candidates.mask, block), lanes.load(candidates.cut, block)
    return index(features[0]), index(features[1]), division, masks, cuts


@step
def _add_if_left(total: Any, amount: float, codes: NDArray, row: int, splits: Any) -> Any:
    first, second, (numbers, every_bit, boundary), masks, cuts = splits
    of_first, of_second = (
        lanes.repeat_integer(codes[first, row]),
        lanes.repeat_integer(codes[second, row]),
    )
    code = lanes.left_or_right(numbers, every_bit, boundary, of_first, of_second)
    return lanes.left_or_right(code, masks, cuts, total + lanes.repeat(amount), total)


@step
def _add_row(sums: Any, codes: NDArray, scored: Any, splits: Any) -> Any:
    left, excess_events, variance = sums
    row, residual, weight, at_risk = scored
    left = _add_if_left(left, 1, codes, row, splits)
    excess_events = _add_if_left(excess_events, residual, codes, row, splits)
    return left, excess_events, variance + lanes.repeat(weight) * left * (at_risk - left)


@step
def _begin(left: Any, residual: float) -> Any:
    return left, lanes.widen(left * lanes.repeat(residual)), lanes.widen(lanes.repeat(0))


@step
def _restart(total: Any) -> Any:
    return total[0], lanes.repeat(0), lanes.repeat(0)


@step
def _carry(total: Any, sums: Any) -> Any:
    return sums[0], total[1] + lanes.widen(sums[1]), total[2] + lanes.widen(sums[2])


@step
def _finish(candidates: Candidates, block: int, total: Any) -> None:
    left, excess_events, variance = total[0], lanes.narrow(total[1]), lanes.narrow(total[2])
    lanes.store(candidates.left_rows, block, left)
    lanes.store(candidates.chi_squared, block, excess_events * excess_events / variance)
