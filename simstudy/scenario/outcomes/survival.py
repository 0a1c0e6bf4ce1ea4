"""A scenario with a time to an event: its baseline hazard, changing effects and censoring."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainValidator

from simstudy.cohort.censoring import DEPENDENT_CENSORING
from simstudy.cohort.cohort import Cohort
from simstudy.core.errors import refuse, within
from simstudy.data.facts import Caveat
from simstudy.outcomes import SURVIVAL
from simstudy.outcomes.follow_up import FollowUp
from simstudy.scenario import formula
from simstudy.scenario.baselines import BASELINES, Baseline, Exponential
from simstudy.scenario.censoring import Censoring, CensoringLaw, Strata
from simstudy.scenario.formula import Formula, names_in
from simstudy.scenario.hazards import TIME, ChangingHazard, Hazard
from simstudy.scenario.outcomes.survival_law import SurvivalLaw
from simstudy.scenario.outcomes.survival_targets import (
    EventRisk,
    with_censored_fraction,
    with_event_risk,
    with_stopping_rule,
)
from simstudy.scenario.pilot.terms import guided_terms
from simstudy.scenario.pilot.times import fit_baseline, fit_censoring, matching_baseline
from simstudy.scenario.risk import Risk
from simstudy.scenario.scenario import SCENARIOS, Scenario
from simstudy.scenario.targets import OutOfReach

CHANGING_RANKING = Caveat(
    text="Where effects change with time, no one ranking is right at all times. For the C-index "
    "the oracle ranks by true mean survival up to the end of follow-up, so it is a reference and "
    "not a bound. For the AUC it ranks by true survival at the horizon.",
    prominent=False,
)
INFORMATIVE_CENSORING = Caveat(
    text=f"{DEPENDENT_CENSORING.text} Errors against the truth are not.", about="horizon"
)
CHANGING_SLOPE = Caveat(
    text="The calibration slope assumes proportional hazards, which this scenario breaks. Even "
    "the true model's slope is not 1, so judge calibration by the deciles or risk_error.",
    about="calibration_slope",
)
_NEED_INDEPENDENT_CENSORING = {"uno_c", "auc", "brier", "integrated_brier", "observed_expected"}


@SCENARIOS.register
class SurvivalScenario(Scenario):
    """The risk is a log hazard ratio, or for some baselines minus a log time ratio."""

    outcome_type = SURVIVAL

    baseline: Annotated[Baseline, PlainValidator(BASELINES.parse)] = Exponential()
    event_risk: EventRisk | None = None
    time_varying: Formula | None = None
    censoring: Censoring = Censoring()

    @property
    def reach(self) -> float:
        return self.filled.censoring.reach

    @property
    def stated_horizon(self) -> float | None:
        return self.event_risk.by if self.event_risk else None

    @property
    def law_depends_on_size(self) -> bool:
        return bool(self.censoring.stop_at_events)

    @property
    def has_risk_beyond_signal(self) -> bool:
        return bool(self.time_varying)

    def check_outcome(self) -> None:
        with within("censoring"):
            self.censoring.check(self.named, self.indicators)
        if self.time_varying:
            self._check_time_varying()
        if self.censoring.stop_at_events and self.events:
            raise refuse("events", "with censoring.stop_at_events, give the size as n_train")

    def _check_time_varying(self) -> None:
        if TIME in self.marginals:
            raise refuse("covariates", f"{TIME!r} is time in time_varying. Choose another name.")
        formula.check(self.time_varying, {**self.named, TIME: None}, "time_varying")
        longest = self.filled.censoring.longest
        if np.isinf(longest):
            raise refuse("censoring.follow_up", "is required with time_varying")
        if self.event_risk and self.event_risk.by > longest:
            raise refuse("event_risk.by", "should lie within follow-up, given time_varying")

    def check_plan(self, targets: Collection[str]) -> None:
        if self.censoring.stop_at_events:
            raise refuse(
                "scenario.censoring.stop_at_events",
                "cannot be used in a plan, which finds the events",
            )
        biased = _NEED_INDEPENDENT_CENSORING & set(targets)
        if biased and self.censoring.dropout_risk:
            raise refuse(
                f"plan.targets.{min(biased)}",
                "is biased when dropout depends on the covariates, so that even the truth may "
                "miss it. Use risk_error, or remove censoring.dropout_risk.",
            )
        if "calibration_slope" in targets and not self._has_proportional_hazards:
            raise refuse(
                "plan.targets.calibration_slope",
                "assumes proportional hazards, so here even the truth may miss it. Use risk_error.",
            )

    @property
    def _has_proportional_hazards(self) -> bool:
        return not (self.time_varying or self.baseline.accelerated)

    def caveats(self) -> Iterator[Caveat]:
        if self.time_varying:
            yield CHANGING_RANKING
        if self.censoring.dropout_risk or isinstance(self.censoring.follow_up, Strata):
            yield INFORMATIVE_CENSORING
        if not self._has_proportional_hazards:
            yield CHANGING_SLOPE

    def law(self, risk: Risk, strict: bool = True) -> SurvivalLaw:
        scheme = self.censoring
        law = self._stated_law(risk)
        for adjust in (
            partial(with_event_risk, target=self.event_risk),
            partial(with_censored_fraction, target=scheme.fraction),
            partial(with_stopping_rule, target=scheme.stop_at_events, patients=self.n_train or 0),
        ):
            try:
                law = adjust(law)
            except OutOfReach:
                if strict:
                    raise
        has_cure = np.isfinite(self.baseline.hazard_by(np.array(np.inf), np.zeros(1))[0])
        if strict and has_cure and np.isinf(scheme.longest) and not law.censoring.dropout_rate:
            raise refuse(
                "censoring.follow_up", "is required, as some patients never have the event"
            )
        return law

    def _stated_law(self, risk: Risk) -> SurvivalLaw:
        scheme = self.censoring
        formulas = [self.linear_part, self.nonlinear, self.time_varying, scheme.dropout_risk]
        used = names_in(formulas, self.named)
        if isinstance(scheme.follow_up, Strata):
            used.add(scheme.follow_up.by)
        hazard = Hazard(self.baseline, risk)
        if self.time_varying:
            hazard = ChangingHazard(self.baseline, risk, self.time_varying, scheme.longest)
        censoring = CensoringLaw(scheme, scheme.dropout_rate or 0.0)
        return SurvivalLaw(self.joint.bearing_on(used), hazard, censoring)

    @staticmethod
    def fields_like(cohort: Cohort, risk: NDArray, risk_is_fitted: bool) -> dict[str, Any]:
        seen = FollowUp(cohort.y["time"], cohort.y["event"])
        baseline = fit_baseline if risk_is_fitted else matching_baseline
        return {"baseline": baseline(seen, risk), "censoring": fit_censoring(seen)}

    @staticmethod
    def nonlinear_terms(cohort: Cohort) -> list[str]:
        return guided_terms(cohort)
