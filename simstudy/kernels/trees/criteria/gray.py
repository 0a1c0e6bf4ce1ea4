"""Gray's log-rank statistic for competing risks, as randomForestSRC has it.

For one cause, it is the usual statistic with whoever has the other cause kept at risk to the end.
Rows come by falling time, with the censored first among ties, so it moves those rows to the front.
The composite of both causes is (U1 + U2)² / (V1 + V2), for their sums U and variances V.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, method, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.candidates import Candidates
from simstudy.kernels.trees.criteria.logrank import LogRank, LogRankScan, standardise
from simstudy.kernels.trees.lanes import Lanes


class _Cause(NamedTuple):
    scores: Any  # its `LogRank`, or `LogRankScan`
    stays: NDArray[np.bool_]  # by row: whether it has the other cause
    rows: NDArray[np.int32]  # the node's, with those first
    place: NDArray[np.int32]  # among them, of each position in the node
    positions: NDArray[np.int32]  # of the rows that are being scanned
    excesses: NDArray[np.float64]  # by cut

    @classmethod
    def of(cls, scores: LogRank | LogRankScan, stays: NDArray) -> "_Cause":
        rows, place, positions = lanes.padded((3, len(stays)), np.int32)
        return cls(scores, stays, rows, place, positions, np.empty(len(stays)))


class Gray(NamedTuple):
    first: _Cause
    second: _Cause
    composite: bool  # or else the first cause alone counts

    @classmethod
    def of(
        cls,
        first: LogRank | LogRankScan,
        second: LogRank | LogRankScan,
        cause: NDArray,
        composite: bool,
    ) -> "Gray":
        """From the usual statistic of each cause."""
        return cls(_Cause.of(first, cause == 2), _Cause.of(second, cause == 1), composite)

    @method
    def score_node(self, rows: NDArray) -> bool:
        """Without an event of the first cause, no split could change its incidence."""
        if not _score(self.first, rows):
            return False
        if self.composite:
            _score(self.second, rows)
        return True

    @method
    def sweep_candidates(self, rows: NDArray, candidates: Candidates) -> tuple[Lanes, Lanes]:
        left, excess, variance = _sweep(self.first, len(rows), candidates)
        if self.composite:
            _, more_excess, more_variance = _sweep(self.second, len(rows), candidates)
            excess += more_excess
            variance += more_variance
        return left, excess * excess / variance

    @method
    def scan_cuts(self, positions: NDArray, gains: NDArray) -> None:
        variances = self.first.scores.variances
        _scan(self.first, positions, gains)
        if self.composite:
            _scan(self.second, positions, self.second.excesses)
            for cut in range(len(positions)):
                gains[cut] += self.second.excesses[cut]
                variances[cut] += self.second.scores.variances[cut]
        standardise(gains, variances, len(positions))

    @method
    def observed_and_expected(self, rows: NDArray, position: int) -> tuple[float, float]:
        first = self.first
        return first.scores.observed_and_expected(first.rows, first.place[position])


@step
def _score(cause: _Cause, rows: NDArray) -> bool:
    staying = 0
    for position in range(len(rows)):
        staying += cause.stays[index(rows[position])]
    front, back = 0, staying
    for position in range(len(rows)):
        stays = cause.stays[index(rows[position])]
        place = front if stays else back
        cause.rows[index(place)] = rows[position]
        cause.place[position] = place
        front += stays
        back += not stays
    return cause.scores.score_node(cause.rows[: len(rows)])


@step
def _sweep(cause: _Cause, size: int, candidates: Candidates) -> tuple[Lanes, Lanes, Lanes]:
    return cause.scores.sweep_sums(cause.rows[:size], candidates)


@step
def _scan(cause: _Cause, positions: NDArray, excesses: NDArray) -> None:
    for cut in range(len(positions)):
        cause.positions[cut] = cause.place[index(positions[cut])]
    cause.scores.scan_sums(cause.positions[: len(positions)], excesses)
