"""The law of observed survival outcomes: draws from it, and its expected values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, rel_entr

from simstudy.kernels.ranks.concordance import concordance
from simstudy.models.design import MainEffect
from simstudy.outcomes import NO_TIMES, Competing, Predictions, Response, Survival
from simstudy.outcomes.simulated import CompletedFollowUp, ExpectedFollowUp, PeriodChances
from simstudy.outcomes.timed import Periods
from simstudy.sources.periods import Opponents, chances_in, cut_into_periods
from simstudy.sources.scenario.censoring import ENTERS_AT, Censoring, CensoringLaw
from simstudy.sources.scenario.covariates import Covariates, CovariateValues, reference_sample
from simstudy.sources.scenario.formula import count_of, names_in
from simstudy.sources.scenario.hazards import ChangingHazard, Hazard
from simstudy.sources.scenario.law import Drawn, Stream
from simstudy.sources.scenario.outcomes.events import EventLaw
from simstudy.sources.scenario.risk import Risk, true_effect
from simstudy.sources.source import TrueValue

_ROUGH_ROWS = 13  # as a power of two: reference patients for what need not be exact


class Cases(NamedTuple):
    """The reference patients, each made to have the event within follow-up.

    Weighting them by the chance of that keeps expected values accurate when events are rare.
    """

    patients: CovariateValues
    time: NDArray
    chance: NDArray

    def observed(self, censoring: CensoringLaw) -> NDArray:
        """The chance that each has its event, and that it is observed."""
        return self.chance * censoring.chance_followed(self.patients, self.time)


class Followed(NamedTuple):
    """Each patient's outcome as it is seen, and what censoring may have hidden."""

    time: NDArray
    status: NDArray
    enrolled: NDArray | None  # which patients, if the study may stop before all are
    failure: NDArray
    cause: NDArray
    censored_at: NDArray


@dataclass(frozen=True)
class SurvivalLaw(EventLaw):
    """The law of the observed outcome, given the covariates."""

    covariates: Covariates  # those that bear on it
    hazard: Hazard
    censoring: CensoringLaw
    outcome: ClassVar[type[Survival | Competing]] = Survival
    measure_label = Survival.words.concordance

    @property
    def solved_risk(self) -> Risk:
        return self.hazard.risk

    def predictions(self, patients: CovariateValues, times: NDArray) -> Predictions:
        """The risk; or where hazards cross, the hazard ratio as Harrell's C averages it."""
        if self._hazards_cross:
            ends = self.periods.ends
            by_all = self.hazard.cumulative(patients, np.append(ends, times))  # in one slow pass
            uncensored = chances_in(self.periods, by_all[:, : len(ends)], 1.0)
            risk = self._opponents.log_odds_of_failing_first(uncensored)
            cumulative = by_all[:, len(ends) :]
        else:
            risk = self.hazard.risk(patients)
            cumulative = self.hazard.baseline.hazard_by(np.asarray(times), risk[:, None])
        return Predictions(risk, np.exp(-cumulative) if len(times) else None)

    def survival(self, patients: CovariateValues, times: NDArray) -> NDArray:
        """Patients by times."""
        return np.exp(-self.hazard.cumulative(patients, times))

    def probabilities(self, patients: CovariateValues, times: NDArray) -> NDArray:
        return self.survival(patients, times)

    @property
    def steps(self) -> tuple[float, ...]:
        return (*self.hazard.steps, *getattr(self.hazard.baseline, "breaks", ()))

    def ranking_until(self, patients: CovariateValues, horizon: float) -> NDArray:
        law = self._followed_until(horizon) if self._hazards_cross else self
        return law.predictions(patients, NO_TIMES).risk

    def draw(self, patients: CovariateValues, stream: Stream, training: bool) -> Drawn:
        drawn = self.follow(patients, stream, training, samples=1)
        if training and self.censoring.latest_entry:
            entry: Any = self.censoring.entry_of(patients)
            enters = drawn.failure > entry
            response = self.outcome(drawn.time[enters], drawn.status[enters], entry=entry[enters])
            return Drawn(response, enters, censored_at=drawn.censored_at[enters])

        rows = slice(None) if drawn.enrolled is None else drawn.enrolled
        response = self.outcome(drawn.time[rows], drawn.status[rows])
        if training or not self.censoring_depends_on_covariates:
            return Drawn(response, drawn.enrolled, censored_at=drawn.censored_at)
        event_time = np.where(drawn.cause == 1, drawn.failure, np.inf)[rows]
        return Drawn(response, drawn.enrolled, CompletedFollowUp(response, event_time))

    def follow(
        self, patients: CovariateValues, stream: Stream, training: bool, samples: int
    ) -> Followed:
        """What becomes of patients who are so many samples, end to end."""
        scheme = self.censoring.scheme
        failure, cause = self._first_event(patients, stream)
        rows = len(failure)
        accrued = np.zeros(rows)  # the date of each patient's enrolment
        if scheme.accrual:
            accrued = scheme.accrual * stream("entry").random(rows)
        dropout = 1.0
        if self.censoring.pace:
            dropout = stream("dropout").standard_exponential(rows)
        censored_at = self.censoring.planned(patients, accrued, dropout)
        status = cause * ((failure <= censored_at) & (failure < np.inf))
        time = np.minimum(failure, censored_at)

        enrolled = None
        if scheme.stop_at_events and not (training and self.censoring.latest_entry):
            date = accrued + time
            cutoff: Any = self.censoring.cutoff
            if training:
                by_sample = (each.reshape(samples, -1) for each in (date, status == 1))
                cutoff = np.repeat(self._dates_of_analysis(*by_sample), rows // samples)
            enrolled, in_time = accrued <= cutoff, date <= cutoff
            time, status = np.where(in_time, time, cutoff - accrued), status * in_time
        return Followed(time, status, enrolled, failure, cause, censored_at)

    def _dates_of_analysis(self, date: NDArray, is_event: NDArray) -> NDArray:
        """When each sample has its events; or if no more would ever come, its last."""
        scheme, of_events = self.censoring.scheme, np.where(is_event, date, np.inf)
        cutoff = np.full(len(date), np.inf)
        if (wanted := int(scheme.stop_at_events or 0)) <= date.shape[1]:
            cutoff = np.partition(of_events, wanted - 1)[:, wanted - 1]
        for sample in np.flatnonzero(np.isinf(cutoff)):
            if np.isinf(date[sample].max()):
                cutoff[sample] = date[sample, is_event[sample]].max(initial=scheme.accrual)
        return cutoff

    @property
    def censoring_depends_on_covariates(self) -> bool:
        entry = self.covariates.by_name.get(ENTERS_AT)
        return self.censoring.scheme.depends_on_covariates or bool(entry and entry.parents)

    def as_seen(self, drawn: Drawn, stream: Stream) -> Response:
        if (visits := self.censoring.scheme.visits) is None:
            return drawn.response
        assert isinstance(drawn.response, Survival)
        assert drawn.censored_at is not None
        return visits.seen(drawn.response, drawn.censored_at, stream("visits"))

    def given(self, switches: Mapping[str, NDArray]) -> Self:
        return replace(self, hazard=self.hazard.given(switches))

    def event_free(self, patients: CovariateValues, times: NDArray) -> NDArray:
        """The probability of no event of any kind: patients by times."""
        return self.survival(patients, times)

    def _first_event(self, patients: CovariateValues, stream: Stream) -> tuple[NDArray, NDArray]:
        """Each patient's time, were none censored, and its cause: 1 for the event of interest."""
        rows = count_of(patients)
        time = self.hazard.time_to(patients, stream("event").standard_exponential(rows))
        return time, np.ones(rows, dtype=np.int8)

    # Expected outcomes

    def prepare(self, expected: bool) -> None:
        if expected:
            _ = self.periods
        if self._hazards_cross:
            _ = self._opponents

    def expect(self, patients: CovariateValues) -> ExpectedFollowUp:
        rows = count_of(patients)
        return ExpectedFollowUp(
            rows, partial(self.survival, patients), partial(self.chances, patients)
        )

    def chances(self, patients: CovariateValues, until: float | None = None) -> PeriodChances:
        """Under this censoring; or given `until`, with everyone followed to that time."""
        law = self if until is None else self._followed_until(until)
        ends, middles = law.periods
        followed = law.censoring.chance_followed(patients, middles[:, None])
        return chances_in(law.periods, law.hazard.cumulative(patients, ends), followed)

    @cached_property
    def periods(self) -> Periods:
        cases = self._cases_among(*self._rough_reference())
        breaks = [*self.hazard.steps, *self.censoring.scheme.closings]
        return cut_into_periods(cases.time, cases.observed(self.censoring), breaks)

    @property
    def ranking_periods(self) -> NDArray:
        return self.periods.ends if self._hazards_cross else NO_TIMES

    @property
    def _hazards_cross(self) -> bool:
        return self.hazard.may_cross

    @cached_property
    def _opponents(self) -> Opponents:
        patients, _ = self._rough_reference()
        followed = [self.uncensored_share(time) for time in self.periods.middles]
        return Opponents.of(self.chances(patients), np.array(followed))

    def _followed_until(self, time: float) -> Self:
        if time not in self._complete_laws:
            complete = CensoringLaw.as_stated(Censoring(follow_up=float(time)))
            self._complete_laws[time] = replace(self, censoring=complete)
        return self._complete_laws[time]

    @cached_property
    def _complete_laws(self) -> dict[float, Self]:
        return {}

    # What is true of the population

    def uncensored_share(self, time: float) -> float:
        patients, _ = self._rough_reference()
        return float(np.mean(self.censoring.chance_followed(patients, np.array(time))))

    @property
    def max_horizon(self) -> float:
        censoring = self.censoring
        return min(censoring.scheme.max_horizon, censoring.cutoff) + censoring.latest_entry

    def true_effect(self, column: MainEffect) -> float:
        hazard = self.hazard
        covariates = self.covariates.midway(self.censoring.longest)
        slope = true_effect(hazard.risk, covariates, column)
        if hazard.baseline.accelerated and slope != 0:
            return np.nan
        name = column.covariate
        if hazard.cure is not None:  # the ratio among all at risk then changes with time
            of_cure = true_effect(hazard.cure_log_odds, self.covariates, column)
            uncured = replace(self, hazard=replace(hazard, cure=None))
            return 0.0 if of_cure == 0 == uncured.true_effect(column) else np.nan
        if isinstance(hazard, ChangingHazard) and name in names_in([hazard.change], [name]):
            if name in getattr(hazard, "trajectories", ()):
                return np.nan
            return true_effect(hazard.log_ratios, covariates, column)
        return slope

    def implied(self) -> dict[str, float]:
        solved = {each.label: each.value for each in self.censoring.constants().values()}
        return super().implied() | {"Censored": self.censored_share} | solved

    def true_values(self) -> dict[str, TrueValue]:
        censored = {"true_censored": TrueValue("Share of patients censored", self.censored_share)}
        if self.hazard.cure is not None:
            share = expit(self.hazard.cure_log_odds(self.reference()[0])).mean()
            censored["true_cured"] = TrueValue("Share of patients cured", float(share))
        if self.censoring.latest_entry:
            label = "Share of patients whose event comes before their entry"
            censored["true_truncated"] = TrueValue(label, 1 - self.entering_share)
        return self.censoring.constants() | censored | super().true_values()

    def reference(self) -> tuple[CovariateValues, NDArray]:
        return reference_sample(
            self.covariates, 15 if isinstance(self.hazard, ChangingHazard) else 16, 4
        )

    def _rough_reference(self) -> tuple[CovariateValues, NDArray]:
        return reference_sample(self.covariates, _ROUGH_ROWS, 1)

    def cases(self) -> Cases:
        return self._cases_among(*self.reference())

    def endings(self) -> Cases:
        """`cases`, for any event that ends follow-up."""
        return self.cases()

    def risk_by(self, time: float) -> float:
        """The share of patients who have the event by a time, were none censored."""
        return 1 - self.survival(self.reference()[0], np.array([time])).mean()

    @property
    def has_cure(self) -> bool:
        """Whether some patients never have any event."""
        return self.hazard.has_cure

    @property
    def censored_share(self) -> float:
        return 1 - self.event_share

    def _cases_among(self, patients: CovariateValues, uniform: NDArray) -> Cases:
        longest = np.array([min(self.censoring.longest, 1e300)])
        chance = -np.expm1(-self.hazard.cumulative(patients, longest)[:, 0])
        time = self.hazard.time_to(patients, -np.log1p(-chance * uniform[0]))
        return Cases(patients, np.minimum(time, longest), chance)

    def typical_time(self) -> float:
        return min(float(self.event_quantiles(np.array([0.5]))[0]), self.max_horizon)

    def event_quantiles(self, shares: NDArray) -> NDArray:
        cases = self.cases()
        observed = cases.observed(self.censoring)
        return np.quantile(cases.time, shares, weights=observed, method="inverted_cdf")

    @cached_property
    def event_share(self) -> float:
        return self.recorded_share(self.cases(), self.censoring)

    def recorded_share(self, cases: Cases, censoring: CensoringLaw) -> float:
        """The share of the training patients in whom these events are seen."""
        recorded = cases.chance * censoring.chance_recorded(cases.patients, cases.time)
        return float(recorded.mean()) / self.entering_share

    @cached_property
    def entering_share(self) -> float:
        if not self.censoring.latest_entry:
            return 1.0
        patients, time, chance = self.endings()
        return 1 - float(np.mean(chance * (time <= self.censoring.entry_of(patients))))

    @cached_property
    def cox_snell_r2(self) -> float | None:
        """In each period: who has the events, against who would if all at risk were alike."""
        if self.censoring.latest_entry or self.censoring.scheme.visits or self.covariates.changing:
            return None
        chances = self.chances(self._rough_reference()[0])
        events = chances.event.sum(axis=1, keepdims=True)
        at_risk = chances.at_risk.sum(axis=1, keepdims=True).clip(1e-300)
        gain = rel_entr(chances.event, chances.at_risk * events / at_risk).sum(axis=0)
        return float(-np.expm1(-2 * gain.mean()))

    @cached_property
    def oracle_c(self) -> float:
        """Harrell's C of the true ranking, under this censoring."""
        cases = self.cases()
        patients, uniform = self.reference()
        accrued = self.censoring.scheme.accrual * uniform[1]
        censored_at = np.minimum(
            self.censoring.planned(patients, accrued, -np.log(uniform[2])),
            self.censoring.cutoff - accrued,
        )
        followed = self._last_at_risk(patients, uniform[3:], censored_at)
        risk = self.predictions(patients, NO_TIMES).risk
        none = np.zeros(len(followed))
        return concordance(
            time=np.append(cases.time, followed),
            risk=np.append(risk, risk),
            case=np.append(cases.observed(self.censoring), none),
            control=np.append(none, none + 1),
        )

    def _last_at_risk(
        self, patients: CovariateValues, uniform: NDArray, censored_at: NDArray
    ) -> NDArray:
        """Until when each patient can be compared with one who has the event."""
        return np.minimum(self.hazard.time_to(patients, -np.log(uniform[0])), censored_at)
