"""The law of observed survival outcomes: draws from it, and its expected values."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.data.design import MainEffect
from simstudy.data.source import TrueValue
from simstudy.kernels.ranks.concordance import concordance
from simstudy.outcomes import Predictions
from simstudy.outcomes.arrays import survival_outcome
from simstudy.scenario.censoring import CensoringLaw
from simstudy.scenario.covariates import Covariates, CovariateValues, reference_sample
from simstudy.scenario.formula import names_in
from simstudy.scenario.hazards import ChangingHazard, Hazard
from simstudy.scenario.law import Drawn, Law, Stream
from simstudy.scenario.risk import true_effect


class Cases(NamedTuple):
    """The reference patients, each made to have the event within follow-up.

    Weighting them by the chance of that keeps expected values accurate when events are rare.
    """

    patients: CovariateValues
    time: NDArray
    chance: NDArray

    def observed(self, censoring: CensoringLaw) -> NDArray:
        """The chance that each has its event, and that it is seen."""
        return self.chance * censoring.chance_followed(self.patients, self.time)


@dataclass(frozen=True)
class SurvivalLaw(Law):
    """The law of the observed outcome, given the covariates."""

    covariates: Covariates  # those that bear on it
    hazard: Hazard
    censoring: CensoringLaw

    def predictions(self, patients: CovariateValues, times: NDArray) -> Predictions:
        survival = np.exp(-self.hazard.cumulative(patients, times)) if len(times) else None
        return Predictions(self.hazard.ranking(patients), survival)

    def draw(self, patients: CovariateValues, stream: Stream, training: bool) -> Drawn:
        scheme = self.censoring.scheme
        rows = len(next(iter(patients.values())))
        failure = self.hazard.time_to(patients, stream("event").standard_exponential(rows))
        entry = scheme.accrual * stream("entry").random(rows) if scheme.accrual else np.zeros(rows)
        dropout = (
            stream("dropout").standard_exponential(rows) if self.censoring.dropout_rate else 1.0
        )
        censored_at = self.censoring.planned(patients, entry, dropout)
        event = (failure <= censored_at) & (failure < np.inf)
        time = np.minimum(failure, censored_at)
        if not scheme.stop_at_events:
            return Drawn(survival_outcome(time, event))
        dates = np.append(np.sort((entry + time)[event]), np.inf)
        cutoff = (
            dates[min(scheme.stop_at_events, len(dates)) - 1] if training else self.censoring.cutoff
        )
        enrolled, in_time = entry <= cutoff, entry + time <= cutoff
        time = np.where(in_time, time, cutoff - entry)
        return Drawn(survival_outcome(time[enrolled], (event & in_time)[enrolled]), enrolled)

    @property
    def reach(self) -> float:
        return min(self.censoring.scheme.reach, self.censoring.cutoff)

    def true_effect(self, column: MainEffect) -> float:
        hazard, name = self.hazard, column[0]
        changes = isinstance(hazard, ChangingHazard) and name in names_in([hazard.change], [name])
        slope = true_effect(hazard.risk, self.covariates, column)
        return np.nan if changes or (hazard.baseline.accelerated and slope != 0) else slope

    def implied(self) -> dict[str, float]:
        return {"Censored": 1 - self.event_share, "Dropout rate": self.censoring.dropout_rate}

    def true_values(self) -> dict[str, TrueValue]:
        return {
            "true_dropout_rate": TrueValue("Dropout rate", self.censoring.dropout_rate),
            "true_censored": TrueValue("Share of patients censored", 1 - self.event_share),
        } | self.hazard.risk.true_values()

    def reference(self) -> tuple[CovariateValues, NDArray]:
        return reference_sample(
            self.covariates, 15 if isinstance(self.hazard, ChangingHazard) else 16, 4
        )

    def cases(self) -> Cases:
        patients, uniform = self.reference()
        longest = np.array([min(self.censoring.scheme.longest, 1e300)])
        chance = -np.expm1(-self.hazard.cumulative(patients, longest)[:, 0])
        time = self.hazard.time_to(patients, -np.log1p(-chance * uniform[0]))
        return Cases(patients, np.minimum(time, longest), chance)

    def typical_time(self) -> float:
        """The time by which half of the observed events have happened."""
        cases = self.cases()
        median = np.quantile(
            cases.time, 0.5, weights=cases.observed(self.censoring), method="inverted_cdf"
        )
        return min(float(median), self.reach)

    @cached_property
    def event_share(self) -> float:
        """The probability that a patient's event is observed."""
        return float(self.cases().observed(self.censoring).mean())

    @cached_property
    def oracle_c(self) -> float:
        """Harrell's C of the true ranking, under this censoring."""
        cases, (patients, uniform) = self.cases(), self.reference()
        entry = self.censoring.scheme.accrual * uniform[1]
        censored_at = np.minimum(
            self.censoring.planned(patients, entry, -np.log(uniform[2])),
            self.censoring.cutoff - entry,
        )
        followed = np.minimum(self.hazard.time_to(patients, -np.log(uniform[3])), censored_at)
        risk, none = self.hazard.ranking(patients), np.zeros(len(followed))
        return concordance(
            time=np.append(cases.time, followed),
            risk=np.append(risk, risk),
            case=np.append(cases.observed(self.censoring), none),
            control=np.append(none, none + 1),
        )
