"""What the outcomes with a time to an event share, whether those are drawn or expected."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError, undefined
from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.ranks.ties import ROUNDING
from simstudy.kernels.regression.binomial import LOG_CUMULATIVE_HAZARD
from simstudy.kernels.regression.cox import RiskSets
from simstudy.outcomes.events import CaseControl, EventObservations, EventResponse
from simstudy.outcomes.response import Recording

_LARGEST_LOG_RATIO = 100.0  # so that no hazard ratio overflows
_MOST_KEPT = 2**22  # weights, over rows and times, that are kept for other measures and models


class Periods(NamedTuple):
    ends: NDArray  # the first period starts at 0
    middles: NDArray  # by which half of each period's events have happened


class TimedObservations(EventObservations):
    """A sample's outcomes over time. Every model and measure shares what it has computed."""

    link = LOG_CUMULATIVE_HAZARD

    def __init__(self, rows: int) -> None:
        super().__init__(rows)
        self._statuses: dict[bytes, CaseControl] = {}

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
    def max_horizon(self) -> float:
        """The latest horizon that the outcomes support."""
        return np.inf

    def supports(self, horizon: float) -> bool:
        if not horizon >= 0:
            raise InputError(f"a horizon cannot be {horizon}")
        if horizon <= self.max_horizon * (1 + ROUNDING):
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
        case, control = self.at_times(np.array([horizon], dtype=float))
        return CaseControl(case.ravel(), control.ravel())


class TimedResponse(TimedObservations, EventResponse):
    """Each row's follow-up, and whether it ended in the event of interest.

    Attributes
    ----------
    entry : ndarray or None
        A row is at risk only after this time, unless that is 0. A patient's start-stop rows follow
        each other in one cluster.
    left : ndarray or None
        An event lies after this time and by its own, unless the two are equal.
    """

    fields = ("time", "event")
    further_fields: ClassVar[tuple[str, ...]] = ("entry",)
    prediction_dims = ("horizon",)
    proper_scores = ("integrated_brier", "log_loss")

    time: NDArray
    entry: NDArray | None
    left: NDArray | None = None

    def further_columns(self) -> dict[str, NDArray]:
        columns = {"entry": self.entry, "left": self.left}
        return {name: column for name, column in columns.items() if column is not None}

    def written(self) -> dict[str, NDArray]:
        """A censored row's `right` is missing."""
        entry = {} if self.entry is None else {"entry": self.entry}
        if self.left is None:
            return entry | self.columns()
        return entry | {"left": self.left, "right": np.where(self.event, self.time, np.nan)}

    def _structured(self, **fields: NDArray) -> NDArray:
        columns = fields | self.further_columns()
        y = np.empty(self.rows, [(name, column.dtype) for name, column in columns.items()])
        for name, column in columns.items():
            y[name] = column
        return y

    # Entry, start-stop rows and intervals

    @property
    def any_event(self) -> Any:
        """The time to an event of any kind, as a `Survival`."""
        return getattr(self, "either", self)

    @property
    def late_entry(self) -> NDArray | None:
        """`entry`, or None if every row is at risk from the start."""
        return self.entry if self.entry is not None and self.entry.any() else None

    @cached_property
    def continues(self) -> NDArray[np.bool_]:
        """Which rows carry on the follow-up of the row before them."""
        continues = np.zeros(self.rows, bool)
        if self.entry is not None and self.cluster is not None:
            follows = (self.entry[1:] >= self.time[:-1]) & (self.entry[1:] > 0)
            is_same = self.cluster[1:] == self.cluster[:-1]
            continues[1:] = is_same & follows & self.is_censored[:-1]
        return continues

    @property
    def patients(self) -> int:
        return self.rows if self.entry is None else int(np.count_nonzero(~self.continues))

    @cached_property
    def is_independent(self) -> bool:
        """The start-stop rows of a patient count as independent, as they do in a likelihood."""
        if self.entry is None or self.cluster is None or self.cluster_count == self.patients:
            return self.cluster_count == self.patients
        return self.cluster_count == self[np.lexsort([self.time, self.cluster])].patients

    @property
    def recording(self) -> Recording:
        if self.entry is None and self.left is None:
            return Recording()
        return Recording(
            has_entry=self.entry is not None and bool(self.entry[~self.continues].any()),
            has_changes=bool(self.continues.any()),
            has_intervals=self.left is not None and bool((self.left < self.time).any()),
        )

    def at_midpoints(self) -> Self:
        """With each event at the middle of its interval, as if that time were exact."""
        if self.left is None:
            return self
        middle = (self.left + self.time) / 2
        return self.replace(time=middle, left=middle)

    def require_whole_follow_up(self) -> None:
        """Refuse to score predictions against these outcomes as they stand."""
        if any(self.recording):
            raise InputError(
                "a measure needs exact times that count from the moment of prediction, and these "
                "have delayed entry or intervals"
            )

    @property
    @abstractmethod
    def curve(self) -> StepCurve:
        """The nonparametric estimate of what models predict."""

    def likelihood(self, efron: bool = True) -> RiskSets:
        """The risk sets of the event of interest, which give Cox's partial likelihood."""
        return RiskSets(self.time, self.event, efron, entry=self.late_entry)

    @staticmethod
    def log_likelihood_change(event: NDArray, expected: NDArray, change: NDArray) -> NDArray:
        return event * change - expected * np.expm1(np.minimum(change, _LARGEST_LOG_RATIO))

    def censoring_likelihood(self) -> RiskSets:
        """Whoever is still followed at the last time is censored then, whatever they are like."""
        leaves = self.is_censored & (self.time < self.time.max())
        leaves[:-1] &= ~self.continues[1:]
        return RiskSets(self.time, leaves, entry=self.late_entry)

    @property
    def follow_up_limit(self) -> float:
        return float(min(self.time.max(), self.max_horizon)) * (1 + ROUNDING)

    @property
    def tuning_times(self) -> NDArray:
        """Each decile of the event times."""
        return np.quantile(self.time[self.event], np.arange(1, 10) / 10)
