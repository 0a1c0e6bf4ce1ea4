"""What measures need of a sample's times to an event, whether they are drawn or expected."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError, undefined
from simstudy.kernels.ranks.ranking import Ranker
from simstudy.kernels.ranks.ties import ROUNDING
from simstudy.outcomes.status import CaseControl, GroupShares

if TYPE_CHECKING:
    from simstudy.outcomes.follow_up import FollowUp

_MOST_KEPT = 2**22  # weights, over rows and times, that are kept for other measures and models


class Periods(NamedTuple):
    ends: NDArray  # the first period starts at 0
    middles: NDArray  # by which half of each period's events have happened


class TimedObservations(ABC):
    """A sample's outcomes over time. Every model and measure shares what it has computed."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self.rank = Ranker()
        self._statuses: dict[bytes, CaseControl] = {}

    @abstractmethod
    def concordance(self, risk: NDArray) -> float:
        """Harrell's C."""

    @abstractmethod
    def concordance_by_period(self, risks: NDArray, breaks: NDArray) -> float:
        """Harrell's C of a ranking that changes at the `breaks`. `risks` is periods by rows."""

    @property
    @abstractmethod
    def periods(self) -> Periods:
        """Short periods of follow-up, each with a small share of the observed events."""

    @abstractmethod
    def concordance_until(self, risk: NDArray, horizon: float) -> float:
        """Uno's C: that of the events up to the horizon, had nobody been censored."""

    @abstractmethod
    def _status(self, times: NDArray) -> CaseControl:
        """Rows by times."""

    @property
    def weighted_by(self) -> "FollowUp | None":
        """If the censoring weights are estimated from just these rows, their follow-up."""
        return None

    @property
    def paired_as(self) -> "FollowUp | None":
        """The drawn follow-up whose Harrell's C is `concordance`, if there is one."""
        return None

    @property
    def reach(self) -> float:
        """The latest horizon that the outcomes support."""
        return np.inf

    def supports(self, horizon: float) -> bool:
        """Whether enough is known of the horizon to score at it. If not, a `Note` says so."""
        if not horizon >= 0:
            raise InputError(f"a horizon cannot be {horizon}")
        if horizon <= self.reach * (1 + ROUNDING):
            return True
        undefined(self._shortfall(horizon))
        return False

    def _shortfall(self, horizon: float) -> str:
        return f"too few patients are followed to time {horizon:g}"

    def at_times(self, times: NDArray) -> CaseControl:
        """The weights of cases and controls, as rows by times."""
        key = times.tobytes()
        if key in self._statuses:
            return self._statuses[key]
        status = self._status(times)
        kept = sum(each.case.size for each in self._statuses.values())
        if kept + status.case.size <= _MOST_KEPT:
            self._statuses[key] = status
        return status

    def at_horizon(self, horizon: float) -> CaseControl:
        """The weights of the events by the horizon, and of those who outlast it."""
        case, control = self.at_times(np.array([horizon], dtype=float))
        return CaseControl(case.ravel(), control.ravel())

    def survival_by_group(self, horizon: float, group: NDArray, count: int) -> GroupShares:
        """The share of each group that outlasts the horizon."""
        return self.at_horizon(horizon).swapped().by_group(group, count)

    def incidence_by_group(self, horizon: float, group: NDArray, count: int) -> GroupShares:
        """The share of each group that has the event by the horizon."""
        return self.at_horizon(horizon).by_group(group, count)
