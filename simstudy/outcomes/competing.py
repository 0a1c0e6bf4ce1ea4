"""A time to the first of two events (docs/methods.md, "Competing risks")."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.ranks.concordance import PairCounts, count_pairs_in_time
from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.regression.newton import Likelihood
from simstudy.outcomes.arrays import require_rows
from simstudy.outcomes.events import CaseControl, GroupShares, concordant_share
from simstudy.outcomes.response import Words
from simstudy.outcomes.survival import PartOfCohort, Survival
from simstudy.outcomes.timed import Periods, TimedResponse

CAUSES = (1, 2)  # the event of interest, and the one that competes with it


def competing_outcome(time: ArrayLike, event: ArrayLike, entry: ArrayLike | None = None) -> NDArray:
    """The `y` that the `fit` of a model of competing risks takes.

    Parameters
    ----------
    time : array-like of shape (n,)
        Each patient's follow-up.
    event : array-like of shape (n,)
        How it ended: 0 if censored, 1 in the event of interest, and 2 in a competing event.
    entry : array-like of shape (n,), optional
        As for `survival_outcome`.

    Returns
    -------
    structured array
        With the fields `time`, `cause` (0, 1 or 2) and `event` (whether the cause is 1), and any
        `entry`.

    Examples
    --------
    >>> competing_outcome([2.5, 4, 6], [1, 2, 0])["event"]
    array([ True, False, False])
    """
    return Competing(time, event, entry=entry).array


class Competing(TimedResponse):
    """Times and causes. A model predicts cause 1's cumulative incidence by each horizon.

    Whoever has had the competing event is a control from then on. Censoring is the same whichever
    event it hides, so its weights are those of `either`, the time to either event.
    """

    name = "competing"
    words = Words(
        concordance="C-index",
        ratio="cause-specific hazard ratio",
        prediction="cumulative incidence",
        event="the event of interest means that",
        scarce="event of interest",
        estimator="Aalen-Johansen",
        risk="cumulative incidence",
        hazard="cause-specific hazard",
        counted="event of interest",
    )

    def __init__(
        self,
        time: ArrayLike,
        cause: ArrayLike,
        cluster: NDArray | None = None,
        censoring_terms: NDArray | None = None,
        *,
        entry: ArrayLike | None = None,
    ) -> None:
        cause = np.asarray(cause)
        self.either = Survival(time, cause != 0, cluster, censoring_terms, entry=entry)
        require_rows(np.isin(cause, (0, *CAUSES)), cause, "an event must be 0, 1 or 2")
        super().__init__(self.either.rows)
        self.rank = self.either.rank
        self.time = self.either.time
        self.entry = self.either.entry
        self.cause = cause.astype(np.int8)
        self.event = cause == 1
        self.cluster = cluster

    def columns(self) -> dict[str, NDArray]:
        return {"time": self.time, "event": self.cause.astype(int)}

    @property
    def array(self) -> NDArray:
        return self._structured(event=self.event, time=self.time, cause=self.cause)

    @classmethod
    def _columns_in(cls, y: Any) -> tuple[ArrayLike, ...]:
        names = getattr(getattr(y, "dtype", None), "names", None) or ()
        if not {"time", "cause"} <= set(names):
            raise InputError(
                "y must be a structured array of a time and a cause. "
                "Build one with simstudy.competing_outcome(time, event)."
            )
        return y["time"], y["cause"]

    def part(self, rows: NDArray) -> "PartOfCompetingCohort":
        return PartOfCompetingCohort(self, rows)

    def censored_by(self, terms: NDArray) -> "Competing":
        return self.replace(censoring_terms=terms)

    def cause_specific(self, cause: int) -> Survival:
        """The survival outcome of one cause, in which the other counts as censoring."""
        return Survival(self.time, self.cause == cause, self.cluster, entry=self.entry)

    # Follow-up and imputation

    @property
    def is_censored(self) -> NDArray[np.bool_]:
        return self.either.is_censored

    @property
    def is_early_leaver(self) -> NDArray[np.bool_]:
        return self.either.is_early_leaver

    @property
    def extrapolation_limit(self) -> float:
        return self.either.extrapolation_limit

    def imputation_likelihoods(self) -> list[Likelihood]:
        return [self.cause_specific(cause).likelihood() for cause in CAUSES]

    # The sample's curves

    @cached_property
    def aalen_johansen(self) -> StepCurve:
        """Cause 1's cumulative incidence."""
        return self.incidence_of(1)

    @property
    def curve(self) -> StepCurve:
        return self.aalen_johansen

    def incidence_of(self, cause: int) -> StepCurve:
        """The sum of S(t-) d / n, for d events of this cause and Kaplan-Meier's S of either."""
        times, at_risk, _, _ = self.either.life_table
        events = np.bincount(self._place, self.cause == cause, len(times))
        steps = self.either.kaplan_meier.values[:-1] * events / at_risk
        return StepCurve(times, np.append(0, np.cumsum(steps).clip(max=1)))

    @cached_property
    def _place(self) -> NDArray:
        """Of each row's time, among the distinct times."""
        return np.searchsorted(self.either.life_table[0], self.time)

    def influence(self, horizon: float) -> NDArray:
        """The derivative of Aalen-Johansen's estimate by each row's weight."""
        times, at_risk, either_events, _ = self.either.life_table
        is_passed = times <= self.either.aligned(horizon)
        incidence = self.aalen_johansen.values
        to_come = self.aalen_johansen.at(horizon) - incidence[1:]
        # An event of interest raises the step at its time. Either event lowers all later steps.
        gain = is_passed * self.either.kaplan_meier.values[:-1] / at_risk
        loss = is_passed * to_come / np.maximum(at_risk - either_events, 1)
        expected = (is_passed * np.diff(incidence) - loss * either_events) / at_risk
        own = self.event * gain[self._place] - self.either.event * loss[self._place]
        return own - np.cumsum(expected)[self._place]

    def pseudo_values(self, horizon: float) -> NDArray:
        """For each row, a stand-in for having the event by the horizon."""
        return self.aalen_johansen.at(horizon) + self.rows * self.influence(horizon)

    def incidence_by_group(self, horizon: float, group: NDArray, count: int) -> GroupShares:
        """By Aalen-Johansen, unless censoring depends on the covariates."""
        if self.either.censoring.by_covariates:
            return super().incidence_by_group(horizon, group, count)
        share, variance = np.full((2, count), np.nan)
        for number in np.unique(group):
            rows = group == number
            members = self[rows]
            share[number] = members.aalen_johansen.at(horizon)
            variance[number] = np.sum(members.influence(horizon) ** 2)
        return GroupShares(share, variance)

    # Censoring weights

    def influence_through_weights(self, horizon: Any, direct: NDArray) -> NDArray:
        return self.either.influence_through_weights(horizon, direct)

    @property
    def max_horizon(self) -> float:
        return self.either.max_horizon

    def supports(self, horizon: float) -> bool:
        return self.either.supports(horizon)

    def _status(self, times: NDArray) -> CaseControl:
        ended, event_free = self.either.at_times(times)
        case = ended * self.event[:, None]
        return CaseControl(case, event_free + (ended - case))

    # Concordance

    @cached_property
    def _never_leaving(self) -> Survival:
        """With those who have had the competing event kept at risk to the end (Wolbers 2009)."""
        self.require_whole_follow_up()
        time = np.where(self.cause == 2, self.time.max(initial=0), self.time)
        follow_up = Survival(time, self.event)
        follow_up.rank = self.rank
        return follow_up

    def concordance(self, risk: NDArray) -> float:
        return self._never_leaving.concordance(risk)

    def pairs_of_each_row(self, risk: NDArray) -> tuple[NDArray, NDArray]:
        return self._never_leaving.pairs_of_each_row(risk)

    @property
    def periods(self) -> Periods:
        return self._never_leaving.periods

    def concordance_by_period(self, risks: NDArray, breaks: NDArray) -> float:
        return self._never_leaving.concordance_by_period(risks, breaks)

    def concordance_until(self, risk: NDArray, horizon: float) -> float:
        """Wolbers and others' (2014). If G differs by patient, each has the horizon's weight."""
        case, control = self.at_horizon(min(horizon, self.time.max(initial=0)))
        if self.either.censoring.by_covariates:
            pairs = self._never_leaving.count_pairs(risk, case, case + control)
        else:
            still_followed = self.either.count_pairs(risk, case**2)
            pairs = PairCounts.total([still_followed, self._pairs_with_the_departed(risk, case)])
        return concordant_share(pairs, case)

    def _pairs_with_the_departed(self, risk: NDArray, case: NDArray) -> PairCounts:
        """Each case, with those who had the competing event strictly before."""
        has_competed = self.cause == 2
        time = np.where(has_competed, np.nextafter(self.time, np.inf), self.time)
        rising = np.argsort(time)
        control = self.either.event_weights * has_competed
        return count_pairs_in_time(
            -time[rising], self.rank(risk)[rising], case[rising], control[rising]
        )


class PartOfCompetingCohort(Competing):
    """Some of a cohort's rows, such as a fold, which take their censoring weights from all."""

    either: PartOfCohort

    def __init__(self, cohort: Competing, rows: NDArray) -> None:
        either = cohort.either.part(rows)
        super().__init__(either.time, cohort.cause[rows], either.cluster)
        self.either = either
        self._cohort = cohort
        self._rows = rows

    def part(self, rows: NDArray) -> "PartOfCompetingCohort":
        return PartOfCompetingCohort(self._cohort, self._rows[rows])

    def incidence_by_group(self, horizon: float, group: NDArray, count: int) -> GroupShares:
        """Aalen-Johansen, or a ratio of weights, is biased in a group of a few. A mean is not."""
        if self.either.follows_many(horizon):
            return super().incidence_by_group(horizon, group, count)
        if self.either.censoring.by_covariates:
            has_event = self.at_horizon(horizon).case
        else:
            has_event = self._cohort.pseudo_values(horizon)[self._rows]
        return CaseControl.of(has_event).by_group(group, count)
