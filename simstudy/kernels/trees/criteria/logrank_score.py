"""Hothorn and Lausen's log-rank score: the log-rank sum, over its variance under permutation.

Within a node that orders splits as does the squared error of the node's own martingale residuals.
"""

from typing import NamedTuple

from numpy.typing import NDArray

from simstudy.kernels.compile import method
from simstudy.kernels.trees.candidates import Candidates
from simstudy.kernels.trees.criteria.delayed_logrank import DelayedLogRank
from simstudy.kernels.trees.criteria.logrank import LogRank
from simstudy.kernels.trees.criteria.squared_error import SquaredError
from simstudy.kernels.trees.lanes import Lanes


class LogRankScore(NamedTuple):
    scores: LogRank | DelayedLogRank
    spread: SquaredError  # which reads the residuals where `scores` writes them

    @classmethod
    def of(cls, scores: LogRank | DelayedLogRank) -> "LogRankScore":
        return cls(scores, SquaredError(scores.residual, scores.residual))

    @method
    def score_node(self, rows: NDArray) -> bool:
        return self.scores.score_node(rows)

    @method
    def sweep_candidates(self, rows: NDArray, candidates: Candidates) -> tuple[Lanes, Lanes]:
        return self.spread.sweep_candidates(rows, candidates)

    @method
    def scan_cuts(self, positions: NDArray, gains: NDArray) -> None:
        self.spread.scan_cuts(positions, gains)

    @method
    def observed_and_expected(self, rows: NDArray, position: int) -> tuple[float, float]:
        return self.spread.observed_and_expected(rows, position)
