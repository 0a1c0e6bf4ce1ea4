"""A time to an event, which may be censored on the right."""

from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.ranks.calibration import kaplan_meier_by_group
from simstudy.kernels.ranks.concordance import PairCounts, count_pairs_in_time
from simstudy.kernels.ranks.placements import pairs_of_each_row
from simstudy.kernels.ranks.steps import StepCurve, yet_to_enter
from simstudy.kernels.ranks.ties import aligned
from simstudy.kernels.ranks.turnbull import turnbull
from simstudy.kernels.regression.cox import is_ever_at_risk
from simstudy.kernels.regression.newton import Likelihood
from simstudy.outcomes.arrays import check_starts, require_rows
from simstudy.outcomes.censoring_weights import CensoringSurvival, CoxCensoringSurvival
from simstudy.outcomes.events import CaseControl, EventObservations, GroupShares, concordant_share
from simstudy.outcomes.response import NO_TIMES, Words
from simstudy.outcomes.timed import Periods, TimedResponse

_MOST_PERIODS = 40
_FEW_FOLLOWED = 100  # rows that censoring would spare until the horizon
_LONGEST_EXTRAPOLATION = 1.1  # times the last time
_NEXT_TO_NOBODY = 0.05  # a share that is free of any event


def survival_outcome(time: ArrayLike, event: ArrayLike, entry: ArrayLike | None = None) -> NDArray:
    """Right-censored outcomes, as the `y` that a model's `fit` takes.

    Parameters
    ----------
    time : array_like
        Each patient's follow-up: finite, and not negative.
    event : array_like
        1 or True if it ended with the event, and 0 or False if it was censored.
    entry : array_like, optional
        The time after which each row is at risk: for delayed entry, or for start-stop rows.

    Returns
    -------
    ndarray
        scikit-survival's structured array, with the fields `event` and `time`, and any `entry`.

    Examples
    --------
    >>> survival_outcome([2.5, 4], [1, 0])["event"]
    array([ True, False])
    """
    return Survival(time, event, entry=entry).array


def interval_outcome(left: ArrayLike, right: ArrayLike, entry: ArrayLike | None = None) -> NDArray:
    """Outcomes that are known only to lie between two times, as the `y` that a `fit` takes.

    Parameters
    ----------
    left : array_like
        The last time at which each patient was free of the event; 0 or NaN if there is none.
    right : array_like
        The first time at which they had had it; NaN or infinite if they never had. If the two are
        equal, that is the event's exact time.
    entry : array_like, optional
        As for `survival_outcome`.

    Returns
    -------
    ndarray
        A structured array, with the fields `event`, `time` and `left`, and any `entry`.

    Examples
    --------
    >>> interval_outcome([0, 3, 6], [3, 6, np.inf])["time"]
    array([3., 6., 6.])
    """
    return Survival.between(left, right, entry=entry).array


class Survival(TimedResponse):
    """Times and events. A model predicts the probability of being event-free at each horizon.

    An event comes before a censoring at the same time. `censoring_terms` are the columns, if any,
    on which censoring depends.
    """

    name = "survival"
    further_fields = ("entry", "left")
    words = Words(
        concordance="C-index",
        ratio="hazard ratio",
        prediction="survival",
        event="an event means that",
        scarce="event",
    )

    def __init__(
        self,
        time: ArrayLike,
        event: ArrayLike,
        cluster: NDArray | None = None,
        censoring_terms: NDArray | None = None,
        *,
        entry: ArrayLike | None = None,
        left: ArrayLike | None = None,
    ) -> None:
        self.time, self.event, self.entry, self.left = check_starts(time, event, entry, left)
        self.cluster = cluster
        self._censoring_terms = censoring_terms
        super().__init__(len(self.time))

    @classmethod
    def between(cls, left: ArrayLike, right: ArrayLike, **further: Any) -> "Survival":
        """From the two ends of each row's interval, as `interval_outcome` takes them."""
        left, right = np.asarray(left, dtype=float), np.asarray(right, dtype=float)
        left, event = np.where(np.isnan(left), 0, left), right < np.inf
        require_rows(left >= 0, left, "an interval cannot start before time 0")
        return cls(np.where(event, right, left), event, left=left, **further)

    def columns(self) -> dict[str, NDArray]:
        return {"time": self.time, "event": self.event.astype(int)}

    @property
    def array(self) -> NDArray:
        """scikit-survival's structured array."""
        return self._structured(event=self.event, time=self.time)

    @classmethod
    def _columns_in(cls, y: Any) -> tuple[ArrayLike, ...]:
        """The times and the events, whatever the fields' names and order."""
        names = getattr(getattr(y, "dtype", None), "names", None) or ()
        names = (*names[:2], *(name for name in names[2:] if name not in cls.further_fields))
        flags = [name for name in names if y.dtype[name].kind == "b"]
        if len(names) != 2 or len(flags) != 1:
            raise InputError(
                "y must be a structured array of a boolean event and a time. "
                "Build one with simstudy.survival_outcome(time, event)."
            )
        return y[names[1 - names.index(flags[0])]], y[flags[0]]

    def part(self, rows: NDArray) -> "PartOfCohort":
        return PartOfCohort(self, rows)

    def censored_by(self, terms: NDArray) -> "Survival":
        return self.replace(censoring_terms=terms)

    # What a model predicts

    @staticmethod
    def as_risk(probability: NDArray) -> NDArray:
        return 1 - probability

    @staticmethod
    def event_free_probability(probability: NDArray) -> NDArray:
        return probability

    @staticmethod
    def as_ranking(probability: NDArray) -> NDArray:
        return -probability

    @staticmethod
    def as_predicted(status: CaseControl) -> CaseControl:
        return status.swapped()

    @staticmethod
    def by_group(
        observed: EventObservations, horizon: float, group: NDArray, count: int
    ) -> GroupShares:
        return observed.survival_by_group(horizon, group, count)

    # Follow-up and imputation

    @property
    def is_censored(self) -> NDArray[np.bool_]:
        return ~self.event

    @property
    def is_early_leaver(self) -> NDArray[np.bool_]:
        if not self.event.any():
            return self.event
        return ~is_ever_at_risk(self.time, self.event, self.entry)

    @property
    def extrapolation_limit(self) -> float:
        """A little past the last time; or for ever, if next to nobody would be left by then."""
        last = float(self.time.max())
        if np.exp(-self.nelson_aalen.at(last)) < _NEXT_TO_NOBODY:
            return np.inf
        return last * _LONGEST_EXTRAPOLATION

    def imputation_likelihoods(self) -> list[Likelihood]:
        return [self.at_midpoints().likelihood()]

    # The sample's curves

    @cached_property
    def order(self) -> NDArray:
        """The rows by rising time, and events first."""
        # A float that is not negative sorts as its bits do, and leaves one of them spare.
        return np.argsort(self.time.view(np.uint64) << np.uint64(1) | ~self.event)

    @cached_property
    def _sorted_time(self) -> NDArray:
        return self.time[self.order]

    @cached_property
    def life_table(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """The distinct times, and at each the numbers at risk, of events and of censorings."""
        first = np.flatnonzero(np.diff(self._sorted_time, prepend=-np.inf))
        leaving = np.diff(first, append=self.rows)
        events = np.add.reduceat(self.event[self.order].astype(float), first)
        times, at_risk = self._sorted_time[first], self.rows - first
        if self.entry is not None:
            at_risk = np.maximum(at_risk - yet_to_enter(self.entry, times), 1)
        return times, at_risk, events, leaving - events

    @cached_property
    def unobserved(self) -> tuple[NDArray, NDArray]:
        """The starts and the ends of the spells in which nobody is at risk, though some will be.

        The first of them may be from time 0 to the first entry.
        """
        if self.entry is None:
            return NO_TIMES, NO_TIMES
        next_entry = np.minimum.accumulate(self.entry[self.order][::-1])[::-1]
        last_exit = np.append(0, self._sorted_time[:-1])
        is_empty = next_entry > last_exit
        return last_exit[is_empty], next_entry[is_empty]

    @cached_property
    def kaplan_meier(self) -> StepCurve:
        times, at_risk, events, _ = self.life_table
        return StepCurve(times, np.append(1, np.cumprod(1 - events / at_risk)))

    @cached_property
    def curve(self) -> StepCurve:
        if self.left is None or not self.recording.has_intervals:
            return self.kaplan_meier
        return turnbull(self.left, self.time, self.event)

    @cached_property
    def nelson_aalen(self) -> StepCurve:
        times, at_risk, events, _ = self.life_table
        return StepCurve(times, np.append(0, np.cumsum(events / at_risk)))

    @cached_property
    def uncensored(self) -> StepCurve:
        """The reverse Kaplan-Meier curve: the probability of being still uncensored."""
        times, at_risk, events, censored = self.life_table
        staying = 1 - censored / np.maximum(at_risk - events, 1)
        return StepCurve(times, np.append(1, np.cumprod(staying)))

    def aligned(self, horizon: float) -> float:
        """The horizon, or the observed time that it equals up to rounding."""
        return float(aligned(horizon, self._sorted_time))

    def pseudo_values(self, horizon: float) -> NDArray:
        """For each row, a stand-in for surviving to the horizon. Their mean is Kaplan-Meier's.

        These are the infinitesimal jackknife's. Without censoring, they are 0 or 1.

        >>> Survival([1, 2, 3, 4], [1, 0, 1, 0]).pseudo_values(3).round(4).tolist()
        [0.0, 0.5, -0.25, 1.25]
        """
        times, at_risk, events, _ = self.life_table
        step = (times <= self.aligned(horizon)) / np.maximum(at_risk - events, 1)
        own = np.searchsorted(times, self.time)
        influence = np.cumsum(step * events / at_risk)[own] - self.event * step[own]
        return self.kaplan_meier.at(horizon) * (1 + self.rows * influence)

    # Censoring weights

    @cached_property
    def censoring(self) -> CensoringSurvival:
        self.require_whole_follow_up()
        overall = CensoringSurvival.of(self.uncensored, self.rows)
        if self._censoring_terms is None:
            return overall
        return CoxCensoringSurvival.fit(overall, self.last_free, ~self.event, self._censoring_terms)

    @cached_property
    def last_free(self) -> NDArray:
        """The last moment at which each row is known to be free of the event."""
        return np.where(self.event, np.nextafter(self.time, -np.inf), self.time)

    @cached_property
    def event_weights(self) -> NDArray:
        """1 / G(t-) for an event, and 0 for a censored row."""
        in_order = self.censoring.among(self.order).before_own(self._sorted_time)  # for speed
        weights = np.empty(self.rows)
        weights[self.order] = 1 / in_order
        return self.event * weights

    def influence_through_weights(self, horizon: Any, direct: NDArray) -> NDArray:
        follow_up = self.time, self.event, self.last_free, self.order
        return self.censoring.influence(*follow_up, aligned(horizon, self._sorted_time), direct)

    @property
    def max_horizon(self) -> float:
        return self.censoring.max_horizon

    def _shortfall(self, horizon: float) -> str:
        if self.censoring.by_covariates:
            return f"too few patients of some kinds are followed to time {horizon:g}"
        return super()._shortfall(horizon)

    def _status(self, times: NDArray) -> CaseControl:
        outlasts = self.last_free[:, None] >= aligned(times, self._sorted_time)
        weight = 1 / np.maximum(self.censoring.before(times), 1e-300)
        return CaseControl(self.event_weights[:, None] * ~outlasts, outlasts * weight)

    def survival_by_group(self, horizon: float, group: NDArray, count: int) -> GroupShares:
        """By Kaplan-Meier, unless censoring depends on the covariates."""
        if self.censoring.by_covariates:
            return super().survival_by_group(horizon, group, count)
        gone = self.order[: np.searchsorted(self._sorted_time, self.aligned(horizon), "right")]
        size = np.bincount(group, minlength=count)
        survival, greenwood = kaplan_meier_by_group(self.event[gone], group[gone], size)
        survival[size == 0] = np.nan
        return GroupShares(survival, np.where(survival > 0, greenwood, np.nan), on_log_scale=True)

    # Concordance

    def concordance(self, risk: NDArray) -> float:
        return concordant_share(self.count_pairs(risk, self.event), self.event)

    @cached_property
    def periods(self) -> Periods:
        """With few distinct event times, each is a period."""
        times = np.sort(self.time[self.event]) if self.event.any() else np.zeros(1)
        ends = np.unique(times)
        if len(ends) > _MOST_PERIODS:
            levels = np.arange(1, _MOST_PERIODS + 1) / _MOST_PERIODS
            ends = np.unique(np.quantile(times, levels, method="inverted_cdf"))
        passed = np.append(0, np.searchsorted(times, ends, "right"))
        return Periods(ends, times[(passed[:-1] + passed[1:]) // 2])

    def concordance_by_period(self, risks: NDArray, breaks: NDArray) -> float:
        periods = pairwise([-np.inf, *breaks, np.inf])
        pairs = PairCounts.total(
            self.count_pairs(risk, self.event & (self.time > start) & (self.time <= stop))
            for risk, (start, stop) in zip(risks, periods, strict=True)
        )
        return concordant_share(pairs, self.event)

    def concordance_until(self, risk: NDArray, horizon: float) -> float:
        """Where the two of a pair differ in G, each brings their weight at the horizon."""
        case, control = self.at_horizon(min(horizon, self.time.max(initial=0)))
        if self.censoring.by_covariates:
            return concordant_share(self.count_pairs(risk, case, case + control), case)
        return concordant_share(self.count_pairs(risk, case**2), case)

    def pairs_of_each_row(self, risk: NDArray) -> tuple[NDArray, NDArray]:
        self.require_whole_follow_up()
        order = self.order
        pairs = np.empty((2, self.rows))
        pairs[:, order] = pairs_of_each_row(
            self._sorted_time, self.rank(risk)[order], self.event[order]
        )
        return pairs[0], pairs[1]

    def count_pairs(
        self, risk: NDArray, case: NDArray, control: NDArray | None = None
    ) -> PairCounts:
        self.require_whole_follow_up()
        falling = self.order[::-1]
        return count_pairs_in_time(
            self._sorted_time[::-1].copy(),
            self.rank(risk)[falling],
            case[falling].astype(float, copy=False),
            np.ones(self.rows) if control is None else control[falling],
        )


class PartOfCohort(Survival):
    """Some of a cohort's rows, such as a fold, which take their censoring weights from all."""

    def __init__(self, cohort: Survival, rows: NDArray) -> None:
        cluster = None if cohort.cluster is None else cohort.cluster[rows]
        cohort.require_whole_follow_up()
        super().__init__(cohort.time[rows], cohort.event[rows], cluster)
        self._cohort = cohort
        self._rows = rows

    @cached_property
    def censoring(self) -> CensoringSurvival:
        return self._cohort.censoring.among(self._rows)

    @cached_property
    def event_weights(self) -> NDArray:
        return self._cohort.event_weights[self._rows]

    def influence_through_weights(self, horizon: Any, direct: NDArray) -> NDArray:
        in_cohort = np.apply_along_axis(self._summed_by_row, -1, direct)
        return self._cohort.influence_through_weights(horizon, in_cohort)

    def _summed_by_row(self, values: NDArray) -> NDArray:
        return np.bincount(self._rows, values, self._cohort.rows)

    def part(self, rows: NDArray) -> "PartOfCohort":
        return PartOfCohort(self._cohort, self._rows[rows])

    def follows_many(self, horizon: float) -> bool:
        return bool(self.rows * self.censoring.curve.just_before(horizon) >= _FEW_FOLLOWED)

    def survival_by_group(self, horizon: float, group: NDArray, count: int) -> GroupShares:
        """Kaplan-Meier, or a ratio of weights, is biased in a group of a few. A mean is not."""
        if self.follows_many(horizon):
            return super().survival_by_group(horizon, group, count)
        if self.censoring.by_covariates:
            outlasts = 1 - self.at_horizon(horizon).case
        else:
            outlasts = self._cohort.pseudo_values(horizon)[self._rows]
        return CaseControl.of(outlasts).by_group(group, count)
