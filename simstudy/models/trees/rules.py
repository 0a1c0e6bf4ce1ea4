"""A response as the trees of survival take it, and their split rules, alone or in a forest."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.trees.criteria.delayed_logrank import DelayedLogRank, rows_on_clock
from simstudy.kernels.trees.criteria.impurity import Impurity
from simstudy.kernels.trees.criteria.logrank import LogRank, LogRankScan, RankedTimes, rank_times
from simstudy.kernels.trees.criteria.logrank_score import LogRankScore
from simstudy.kernels.trees.criteria.squared_error import SquaredError
from simstudy.kernels.trees.delayed_leaves import DELAYED_ROW
from simstudy.outcomes import Survival

SplitRule = Literal["logrank", "logrank_score", "impurity", "residual"]


class SortedFollowUp(NamedTuple):
    """A response's rows in order of falling time, with events last among ties."""

    response: Survival
    order: NDArray  # where each row is in the response
    ranked: RankedTimes

    @classmethod
    def of(cls, response: Survival) -> "SortedFollowUp":
        order, _, ranked = rank_times(response.time, response.event)
        return cls(response, order, ranked)

    @property
    def time(self) -> NDArray:
        return self.response.time[self.order]

    @property
    def event(self) -> NDArray:
        return self.response.event[self.order]

    @property
    def expected(self) -> NDArray:
        """Each row's expected events, by the Nelson-Aalen estimate of all the rows."""
        hazard = self.response.nelson_aalen
        return hazard.at(self.time) - hazard.values[self._entered]

    @property
    def at_risk(self) -> NDArray:
        """For how long each row is."""
        entry = self.response.entry
        return self.time if entry is None else self.time - entry[self.order]

    @property
    def _entered(self) -> Any:
        """How many of the distinct times each row misses."""
        if (entry := self.response.late_entry) is None:
            return 0
        passed = np.searchsorted(self.response.life_table[0], entry, "right")
        return (passed * (entry > 0))[self.order]

    def delayed_rows(self) -> NDArray:
        rows = np.empty(len(self.order), DELAYED_ROW)
        rows["rank"], rows["entered"], rows["event"] = self.ranked.rank, self._entered, self.event
        return rows

    def log_rank(self, every_cut: bool = True) -> Any:
        """The criterion, with work space of its own."""
        if self.response.late_entry is not None:
            hazard = self.response.nelson_aalen.values
            rows = rows_on_clock(self.ranked.rank, self._entered, self.event, hazard)
            return DelayedLogRank.of(rows)
        return (LogRankScan if every_cut else LogRank).of(self.ranked)


# Each gives a criterion that can score every cut. No node works out the residuals afresh.
SPLIT_RULES: dict[str, Callable[[SortedFollowUp], Any]] = {
    "logrank": SortedFollowUp.log_rank,
    "logrank_score": lambda rows: LogRankScore.of(rows.log_rank(every_cut=False)),
    "impurity": lambda rows: Impurity.of(rows.time, np.minimum(rows.ranked.status, 1)),
    "residual": lambda rows: SquaredError.of(rows.event - rows.expected),
}
