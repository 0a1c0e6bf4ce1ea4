"""The log-rank statistic of many candidate splits of one node, in one sweep over its rows.

Rows come in order of falling time, so the rows so far are those at risk. The formulas are in
docs/methods.md, "The forest".
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels import lanes
from simstudy.kernels.compile import index, step

TOGETHER = 3  # blocks in one sweep: their sums are independent, so the processor overlaps them
_STRETCH = 64  # rows summed in single precision, before the subtotal is added in double


class Scores(NamedTuple):
    """What the sweep needs of each row of a node, by its position there."""

    deaths: NDArray[np.int32]  # events at this time on the last of its tied rows, otherwise 0
    residual: NDArray[np.float32]  # event - H(time), with H the node's Nelson-Aalen estimate
    weight: NDArray[np.float32]  # d(Y-d) / (Y²(Y-1)), for d deaths among Y at risk
    reciprocals: NDArray  # 1 / Y and 1 / (Y²(Y-1)), which spare two divisions


class Candidates(NamedTuple):
    """Candidate splits, in blocks of one covariate and up to sixteen cuts. A cut of 0 is empty."""

    feature: NDArray[np.int32]  # of each block; the rest are of each lane
    mask: NDArray[np.int32]
    cut: NDArray[np.int32]
    left_rows: NDArray[np.float32]
    chi_squared: NDArray[np.float32]  # NaN or infinite where the variance is zero


def empty_scores(rows: int) -> Scores:
    at_risk = np.arange(1.0, rows + 1)
    reciprocals = 1 / np.column_stack([at_risk, at_risk**2 * np.maximum(at_risk - 1, 1)])
    return Scores(
        np.empty(rows, np.int32),
        np.empty(rows, np.float32),
        np.empty(rows, np.float32),
        reciprocals,
    )


def empty_candidates(blocks: int) -> Candidates:
    shape = (2, (blocks + TOGETHER) * lanes.WIDTH)
    (masks, cuts), (left, statistic) = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    return Candidates(np.zeros(blocks + TOGETHER, np.int32), masks, cuts, left, statistic)


@step
def count_deaths(time: NDArray, event: NDArray, rows: NDArray, scores: Scores) -> int:
    """Fill `scores.deaths`, and return the number of events in the node."""
    total = counted = 0
    last = len(rows) - 1
    following = time[rows[0]]
    for position in range(last):
        now, following = following, time[index(rows[position + 1])]
        total += event[index(rows[position])]
        complete = total if now != following else counted
        scores.deaths[position] = complete - counted
        counted = complete
    total += event[rows[last]]
    scores.deaths[last] = total - counted
    return total


@step
def score_rows(event: NDArray, rows: NDArray, scores: Scores) -> None:
    """Fill the residuals and weights from the deaths."""
    cumulative_hazard = 0.0
    for earlier in range(len(rows)):
        position = index(len(rows) - 1 - earlier)
        deaths, per_row = scores.deaths[position], scores.reciprocals[position]
        cumulative_hazard += deaths * per_row[0]
        scores.residual[position] = event[index(rows[position])] - cumulative_hazard
        scores.weight[position] = deaths * (len(rows) - earlier - deaths) * per_row[1]


@step
def score_candidates(
    codes: NDArray, rows: NDArray, scores: Scores, candidates: Candidates, blocks: int
) -> None:
    """Fill `left_rows` and `chi_squared` for the first `blocks` blocks."""
    for block in range(0, blocks, TOGETHER):
        splits_a = _splits(candidates, block)
        splits_b = _splits(candidates, block + 1)
        splits_c = _splits(candidates, block + 2)
        zero = lanes.repeat(0)
        total_a = total_b = total_c = (zero, lanes.widen(zero), lanes.widen(zero))
        at_risk = zero
        for start in range(0, len(rows), _STRETCH):
            sums_a, sums_b, sums_c = _restart(total_a), _restart(total_b), _restart(total_c)
            for position in range(start, min(start + _STRETCH, len(rows))):
                at, at_risk = index(position), at_risk + lanes.repeat(1)
                row = (index(rows[at]), scores.residual[at], scores.weight[at], at_risk)
                sums_a = _add_row(codes, sums_a, splits_a, row)
                sums_b = _add_row(codes, sums_b, splits_b, row)
                sums_c = _add_row(codes, sums_c, splits_c, row)
            total_a = _carry(total_a, sums_a)
            total_b = _carry(total_b, sums_b)
            total_c = _carry(total_c, sums_c)
        _finish(candidates, block, total_a)
        _finish(candidates, block + 1, total_b)
        _finish(candidates, block + 2, total_c)


@step
def _splits(candidates: Candidates, block: int) -> Any:
    masks, cuts = lanes.load(candidates.mask, block), lanes.load(candidates.cut, block)
    return candidates.feature[block], masks, cuts


@step
def _add_row(codes: NDArray, sums: Any, splits: Any, scored_row: Any) -> Any:
    left, excess_events, variance = sums
    feature, masks, cuts = splits
    row, residual, weight, at_risk = scored_row
    code = lanes.repeat_integer(codes[index(feature), row])
    left = lanes.left_or_right(code, masks, cuts, left + lanes.repeat(1), left)
    excess_events = lanes.left_or_right(
        code, masks, cuts, excess_events + lanes.repeat(residual), excess_events
    )
    return left, excess_events, variance + lanes.repeat(weight) * left * (at_risk - left)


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
