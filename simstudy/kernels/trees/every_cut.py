"""The log-rank statistic of every cut of one covariate, in O(n log n).

Rows join the left side in order of the covariate. With A and B the sums of weight × Y and of weight
from a row's time back to zero, row i changes the variance by A(i) - B(i) - 2 × the sum over left
rows j of B at the earlier of their times. Two Fenwick trees give that sum.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel, step
from simstudy.kernels.ranks import fenwick
from simstudy.kernels.trees.logrank import Scores, empty_scores, rows_before_events, score_rows

_POSITION = 2**32 - 1


class Scan(NamedTuple):
    """Work space, by row of a node."""

    keys: NDArray[np.int64]  # a code in the high half, and a position in the low
    sums: NDArray  # A, B, and the Fenwick trees of the left rows' count and B
    chi_squared: NDArray  # with so many rows, less one, on the left; -1 where that is no cut


def empty_scan(rows: int) -> Scan:
    return Scan(np.empty(rows, np.int64), np.empty((4, rows + 1)), np.empty(rows))


def log_rank_by_cut(x: NDArray, time: NDArray, event: NDArray) -> NDArray:
    """Element k puts the k + 1 lowest values of `x` on the left. It is -1 between equal values."""
    order, scan = np.lexsort((event, -time)), empty_scan(len(x))
    codes, ranks = (
        np.unique(each, return_inverse=True)[1][order].astype(np.int32) for each in (x, time)
    )
    rows = np.arange(len(x), dtype=np.int32)
    _scan_all_rows(codes, ranks, event[order].astype(np.int8), rows, empty_scores(len(x)), scan)
    return scan.chi_squared


@kernel
def _scan_all_rows(
    column: NDArray, time: NDArray, event: NDArray, rows: NDArray, scores: Scores, scan: Scan
) -> None:
    quiet = rows_before_events(event, rows)
    fill_quiet_rows(scores, quiet, score_rows(time, event, True, rows, quiet, scores))
    best_cut(column, rows, scores, 1, scan)


@step
def fill_quiet_rows(scores: Scores, quiet: int, residual: float) -> None:
    for position in range(quiet):
        scores.residual[position], scores.weight[position] = residual, 0


@step
def best_cut(column: NDArray, rows: NDArray, scores: Scores, least: int, scan: Scan) -> int:
    """Fill `scan.chi_squared`, and return the best cut with `least` rows on each side, or 0."""
    size, keys = len(rows), scan.keys[: len(rows)]
    a, b, counts, totals = (
        scan.sums[0],
        scan.sums[1],
        scan.sums[2, : size + 1],
        scan.sums[3, : size + 1],
    )
    a[size] = b[size] = counts[size] = totals[size] = 0
    for position in range(size - 1, -1, -1):
        weight = np.float64(scores.weight[position])
        a[position], b[position] = (
            a[position + 1] + weight * (position + 1),
            b[position + 1] + weight,
        )
        keys[position] = (np.int64(column[rows[position]]) << 32) + position
        counts[position] = totals[position] = 0
    _sort(keys)

    excess_events = variance = all_left = largest = 0.0
    best = 0
    for left in range(size):
        code, at = keys[left] >> 32, keys[left] & _POSITION
        shared = b[at] * fenwick.sum_below(counts, at) + all_left - fenwick.sum_below(totals, at)
        variance += a[at] - b[at] - 2 * shared
        excess_events += scores.residual[at]
        all_left += b[at]
        fenwick.add(counts, at, 1.0)
        fenwick.add(totals, at, b[at])
        is_cut = left + 1 < size and keys[left + 1] >> 32 != code and variance > 1e-9
        scan.chi_squared[left] = statistic = excess_events**2 / variance if is_cut else -1.0
        if statistic > largest and least <= left + 1 <= size - least:
            best, largest = code + 1, statistic
    return best


@step
def _sort(keys: NDArray) -> None:
    """Heapsort, which needs no memory."""
    for start in range(len(keys) // 2 - 1, -1, -1):
        _sift(keys, start, len(keys))
    for end in range(len(keys) - 1, 0, -1):
        keys[0], keys[end] = keys[end], keys[0]
        _sift(keys, 0, end)


@step
def _sift(keys: NDArray, parent: int, end: int) -> None:
    while 2 * parent + 1 < end:
        child = 2 * parent + 1
        child += child + 1 < end and keys[child + 1] > keys[child]
        if keys[parent] >= keys[child]:
            return
        keys[parent], keys[child] = keys[child], keys[parent]
        parent = child
