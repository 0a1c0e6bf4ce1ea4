"""A sample's observed outcomes under competing risks (docs/methods.md, "Competing risks")."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.ranks.concordance import PairCounts, count_pairs_in_time
from simstudy.kernels.ranks.steps import StepCurve
from simstudy.outcomes.follow_up import FollowUp
from simstudy.outcomes.status import CaseControl, GroupShares, concordant_share
from simstudy.outcomes.timed import Periods, TimedObservations

CAUSES = (1, 2)  # the event of interest, and the one that competes with it


class CompetingFollowUp(TimedObservations):
    """Times and causes. Whoever has had the competing event is a control from then on.

    Censoring is the same whichever event it hides, so its weights are those of `either`, the
    follow-up to the first event of either cause.
    """

    def __init__(self, either: FollowUp, cause: NDArray) -> None:
        super().__init__(either.rows)
        self.rank = either.rank
        self.either = either
        self.time = either.time
        self.cause = cause
        self.event = cause == 1

    @staticmethod
    def of(
        time: NDArray, cause: NDArray, censored_by: NDArray | None = None
    ) -> "CompetingFollowUp":
        return CompetingFollowUp(FollowUp(time, cause > 0, censored_by), cause)

    def among(self, rows: NDArray) -> "PartOfCompetingCohort":
        return PartOfCompetingCohort(self, rows)

    # The sample's curves

    @cached_property
    def aalen_johansen(self) -> StepCurve:
        """Cause 1's cumulative incidence."""
        return self.incidence_of(1)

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
            seen = CompetingFollowUp.of(self.time[rows], self.cause[rows])
            share[number] = seen.aalen_johansen.at(horizon)
            variance[number] = np.sum(seen.influence(horizon) ** 2)
        return GroupShares(share, variance)

    # Censoring weights

    @property
    def weighted_by(self) -> FollowUp | None:
        return self.either.weighted_by

    @property
    def paired_as(self) -> FollowUp:
        return self._never_leaving

    @property
    def reach(self) -> float:
        return self.either.reach

    def supports(self, horizon: float) -> bool:
        return self.either.supports(horizon)

    def _status(self, times: NDArray) -> CaseControl:
        ended, event_free = self.either.at_times(times)
        case = ended * self.event[:, None]
        return CaseControl(case, event_free + (ended - case))

    # Concordance

    @cached_property
    def _never_leaving(self) -> FollowUp:
        """With those who have had the competing event kept at risk to the end (Wolbers 2009)."""
        time = np.where(self.cause == 2, self.time.max(initial=0), self.time)
        follow_up = FollowUp(time, self.event)
        follow_up.rank = self.rank
        return follow_up

    def concordance(self, risk: NDArray) -> float:
        return self._never_leaving.concordance(risk)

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


class PartOfCompetingCohort(CompetingFollowUp):
    """Some of a cohort's rows, such as a fold, which take their censoring weights from all."""

    def __init__(self, cohort: CompetingFollowUp, rows: NDArray) -> None:
        self._part = cohort.either.among(rows)
        super().__init__(self._part, cohort.cause[rows])
        self._cohort = cohort
        self._rows = rows

    def incidence_by_group(self, horizon: float, group: NDArray, count: int) -> GroupShares:
        """Aalen-Johansen, or a ratio of weights, is biased in a group of a few. A mean is not."""
        if self._part.follows_many(horizon):
            return super().incidence_by_group(horizon, group, count)
        if self.either.censoring.by_covariates:
            has_event = self.at_horizon(horizon).case
        else:
            has_event = self._cohort.pseudo_values(horizon)[self._rows]
        return CaseControl.of(has_event).by_group(group, count)
