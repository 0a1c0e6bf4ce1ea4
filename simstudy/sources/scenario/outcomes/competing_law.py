"""The law of two competing events, each with its own cause-specific hazard."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from simstudy.outcomes import NO_TIMES, Competing, Predictions
from simstudy.outcomes.simulated import ExpectedFollowUp, PeriodChances
from simstudy.outcomes.timed import Periods
from simstudy.sources.periods import (
    Opponents,
    chances_in,
    departures,
    extrapolated_events,
    halved,
)
from simstudy.sources.scenario.baselines import Exponential, Piecewise
from simstudy.sources.scenario.covariates import CovariateValues, reference_sample
from simstudy.sources.scenario.formula import count_of
from simstudy.sources.scenario.hazards import Hazard
from simstudy.sources.scenario.law import Stream
from simstudy.sources.scenario.outcomes.survival_law import Cases, SurvivalLaw
from simstudy.sources.source import TrueValue

# The shares of all events, of either cause, at whose times the integral is cut.
_LEVELS = np.union1d(np.geomspace(1e-6, 1e-2, 9), (1 - np.cos(np.linspace(0, np.pi, 25))) / 2)
_EVEN_CUTS = 9  # besides, for those whose events come later than nearly all
_JOINED_PERIODS = 3  # the ranking needs only a few
_BLOCK = 2**18  # hazards, over rows and times, that are made at once


@dataclass(frozen=True)
class CompetingLaw(SurvivalLaw):
    """`hazard` is that of the event of interest.

    A patient is drawn a time from each hazard, and has the earlier. Any law with these
    cause-specific hazards gives the same data, so nothing rests on the times being independent.
    """

    competing: Hazard
    outcome = Competing
    measure_label = Competing.words.concordance

    def predictions(self, patients: CovariateValues, times: NDArray) -> Predictions:
        """The risk is the log odds of having the event before a random other patient."""
        periods, followed, opponents = self._ranking_basis
        chances = self._chances_in(patients, periods, followed)
        incidence = self.incidence(patients, np.asarray(times)) if len(times) else None
        return Predictions(opponents.log_odds_of_failing_first(chances), incidence)

    def probabilities(self, patients: CovariateValues, times: NDArray) -> NDArray:
        return self.incidence(patients, times)

    def event_free(self, patients: CovariateValues, times: NDArray) -> NDArray:
        return self.survival(patients, times) * np.exp(-self.competing.cumulative(patients, times))

    def ranking_until(self, patients: CovariateValues, horizon: float) -> NDArray:
        return self._followed_until(horizon).predictions(patients, NO_TIMES).risk

    def incidence(self, patients: CovariateValues, times: NDArray) -> NDArray:
        """The true cumulative incidence of the event of interest: patients by times."""
        cuts = self._steps
        if not self._is_piecewise_constant:
            cuts = np.concatenate([cuts, self._cuts, np.linspace(0, times.max(), _EVEN_CUTS)])
        edges = np.unique([0, *times, *cuts.clip(0, times.max())])
        asked = np.searchsorted(edges, times)

        def of_block(block: CovariateValues) -> NDArray:
            if self._is_piecewise_constant:
                events = departures(*self._hazards(block, edges)).event
            else:
                events = extrapolated_events(*self._hazards(block, halved(edges)))
            by_edge = np.zeros((len(edges), events.shape[1]))
            np.cumsum(events, axis=0, out=by_edge[1:])
            return by_edge[asked].T

        rows = count_of(patients)
        height = max(_BLOCK // len(edges), 1)
        blocks = (
            {name: column[start : start + height] for name, column in patients.items()}
            for start in range(0, max(rows, 1), height)
        )
        return np.concatenate([of_block(each) for each in blocks]).clip(max=1)

    def _hazards(self, patients: CovariateValues, times: NDArray) -> tuple[NDArray, NDArray]:
        """Each cause's cumulative hazard: times by patients."""
        return (
            np.ascontiguousarray(self.hazard.cumulative(patients, times).T),
            np.ascontiguousarray(self.competing.cumulative(patients, times).T),
        )

    @property
    def _is_piecewise_constant(self) -> bool:
        baselines = (self.hazard.baseline, self.competing.baseline)
        are_constant = all(isinstance(each, Exponential | Piecewise) for each in baselines)
        return are_constant and not self._hazards_cross

    @property
    def _steps(self) -> NDArray:
        """The times at which either hazard may jump."""
        baselines = (self.hazard.baseline, self.competing.baseline)
        breaks = [time for each in baselines if isinstance(each, Piecewise) for time in each.breaks]
        return np.array([*self.hazard.steps, *breaks], dtype=float)

    @cached_property
    def _cuts(self) -> NDArray:
        """Times between which few patients have either event."""
        patients, uniform = reference_sample(self.covariates, 12, 2)
        time = np.minimum(*self._latent_times(patients, -np.log(uniform)))
        in_follow_up = time[time < self.censoring.longest]
        return np.quantile(in_follow_up, _LEVELS) if len(in_follow_up) else NO_TIMES

    def _latent_times(
        self, patients: CovariateValues, exponential: NDArray
    ) -> tuple[NDArray, NDArray]:
        """When each cause would strike, from two standard exponentials for each patient."""
        return (
            self.hazard.time_to(patients, exponential[0]),
            self.competing.time_to(patients, exponential[1]),
        )

    def _first_event(self, patients: CovariateValues, stream: Stream) -> tuple[NDArray, NDArray]:
        rows = count_of(patients)
        draws = [stream(role).standard_exponential(rows) for role in ("event", "competing")]
        event, competing = self._latent_times(patients, np.array(draws))
        return np.minimum(event, competing), np.where(event <= competing, 1, 2)

    # Expected outcomes

    def prepare(self, expected: bool) -> None:
        _ = self._ranking_basis
        if not self._is_piecewise_constant:
            _ = self._cuts

    def expect(self, patients: CovariateValues) -> ExpectedFollowUp:
        def event_free(times: NDArray) -> NDArray:
            return 1 - self.incidence(patients, times)

        rows = count_of(patients)
        return ExpectedFollowUp(rows, event_free, partial(self.chances, patients))

    def chances(self, patients: CovariateValues, until: float | None = None) -> PeriodChances:
        """Whoever is seen to have the competing event stays at risk, as in Wolbers's C."""
        law = self if until is None else self._followed_until(until)
        moments = _moments(law.periods)
        followed = law.censoring.chance_followed(patients, moments[:, None])
        return self._chances_in(patients, law.periods, followed)

    def _chances_in(
        self, patients: CovariateValues, periods: Periods, followed: NDArray
    ) -> PeriodChances:
        """Each period is cut at its middle. `followed` is G at the periods' `_moments`."""
        event, competing, event_free = departures(*self._hazards(patients, _edges(periods)))
        within_halves = followed[::2]
        event = event * within_halves
        departed = np.cumsum(competing * within_halves, axis=0)
        at_risk = event_free[::2] * followed[1::4] + departed[::2]
        return PeriodChances(periods, event[::2] + event[1::2], at_risk)

    @cached_property
    def _ranking_basis(self) -> tuple[Periods, NDArray, Opponents]:
        """A few periods, the mean G within them, and the population's weights in them."""
        patients, _ = self._rough_reference()
        ends = self.periods.ends[::-_JOINED_PERIODS][::-1]
        middles = self.periods.middles[::-1][1::_JOINED_PERIODS][::-1]
        periods = Periods(ends, np.append(ends[: len(ends) - len(middles)] / 2, middles))
        followed = self.censoring.chance_followed(patients, _moments(periods)[:, None])
        population = self._chances_in(patients, periods, followed)
        opponents = Opponents.of(population, np.ones(len(ends)))
        return periods, followed.mean(axis=1, keepdims=True), opponents

    # What is true of the population

    def reference(self) -> tuple[CovariateValues, NDArray]:
        return reference_sample(self.covariates, 15, 5)

    def _cases_among(self, patients: CovariateValues, uniform: NDArray) -> Cases:
        """An event happens only if the competing one has not."""
        _, time, chance = super()._cases_among(patients, uniform)
        hazard = self.competing.baseline.hazard_by(time, self.competing.risk(patients))
        return Cases(patients, time, chance * np.exp(-hazard))

    def risk_by(self, time: float) -> float:
        return float(self._followed_until(time).cases().chance.mean())

    def competing_risk_by(self, time: float) -> float:
        patients, uniform = self.reference()
        event, competing = self._latent_times(patients, -np.log(uniform[3:]))
        return float(np.mean((competing < event) & (competing <= time)))

    def endings(self) -> Cases:
        patients, uniform = self.reference()
        time = np.minimum(*self._latent_times(patients, -np.log(uniform[3:])))
        return Cases(patients, np.minimum(time, 1e300), np.isfinite(time).astype(float))

    def _last_at_risk(
        self, patients: CovariateValues, uniform: NDArray, censored_at: NDArray
    ) -> NDArray:
        event, competing = self._latent_times(patients, -np.log(uniform))
        followed = np.minimum(event, censored_at)
        return np.where(competing < followed, np.inf, followed)

    @cached_property
    def cox_snell_r2(self) -> float | None:
        """The R² of the cause-specific hazard, in whose likelihood the competing event censors."""
        return _CauseSpecificLaw(self.covariates, self.hazard, self.censoring, self).cox_snell_r2

    @property
    def has_cure(self) -> bool:
        return super().has_cure and self.competing.baseline.has_cure

    @cached_property
    def competing_share(self) -> float:
        """The probability that a patient's competing event is observed."""
        patients, uniform = self.reference()
        event, competing = self._latent_times(patients, -np.log(uniform[3:]))
        cases = Cases(patients, np.minimum(competing, 1e300), (competing < event).astype(float))
        return self.recorded_share(cases, self.censoring)

    @property
    def censored_share(self) -> float:
        return max(1 - self.recorded_share(self.endings(), self.censoring), 0)

    def implied(self) -> dict[str, float]:
        return {"Oracle C": self.oracle_c, "Competing": self.competing_share} | super().implied()

    def true_values(self) -> dict[str, TrueValue]:
        share = TrueValue("Share of patients with the competing event", self.competing_share)
        return super().true_values() | {"true_competing": share}


@dataclass(frozen=True)
class _CauseSpecificLaw(SurvivalLaw):
    """The risk sets of the event of interest, which a patient leaves at the competing event."""

    whole: CompetingLaw

    def chances(self, patients: CovariateValues, until: float | None = None) -> PeriodChances:
        periods = self.whole.periods
        followed = self.censoring.chance_followed(patients, periods.middles[:, None])
        event_free = np.exp(-self.whole.competing.cumulative(patients, periods.middles)).T
        cumulative = self.hazard.cumulative(patients, periods.ends)
        return chances_in(periods, cumulative, followed * event_free)


def _edges(periods: Periods) -> NDArray:
    """Zero, and then each period's middle and end."""
    return np.append(0, np.column_stack([periods.middles, periods.ends]))


def _moments(periods: Periods) -> NDArray:
    """For each half of each period, its centre and its end."""
    return halved(_edges(periods))[1:]
