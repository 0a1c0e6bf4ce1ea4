"""A scenario with a time to an event: its baseline hazard, changing effects and censoring."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import PlainValidator

from simstudy.core import wording
from simstudy.core.errors import refuse, within
from simstudy.core.spec import Positive, Probability, Spec
from simstudy.outcomes import Outcome, Recording, Survival
from simstudy.sources.description import Design, share_text
from simstudy.sources.facts import Caveat, SourceFacts
from simstudy.sources.scenario import formula
from simstudy.sources.scenario import pilot as pilots
from simstudy.sources.scenario.baselines import (
    BASELINES,
    TIME,
    Baseline,
    Exponential,
    describe_baseline,
    shape_of,
)
from simstudy.sources.scenario.censoring import (
    ENTERS_AT,
    Censoring,
    CensoringLaw,
    Lost,
    Strata,
    describe_censoring,
)
from simstudy.sources.scenario.changing import Switch, Trajectory
from simstudy.sources.scenario.changing_hazards import (
    MAX_SWITCHES,
    SwitchingHazard,
    TrajectoryHazard,
)
from simstudy.sources.scenario.covariates import Covariates, reference_sample
from simstudy.sources.scenario.formula import Formula, names_in
from simstudy.sources.scenario.hazards import ChangingHazard, Hazard
from simstudy.sources.scenario.in_numbers import hazard_ratios, median_on_control
from simstudy.sources.scenario.law import OutOfReach, meet
from simstudy.sources.scenario.marginals import Marginal
from simstudy.sources.scenario.outcomes.events import EventScenario
from simstudy.sources.scenario.outcomes.recording import (
    check_recording,
    describe_entry,
    read_entry_time,
)
from simstudy.sources.scenario.outcomes.survival_law import SurvivalLaw
from simstudy.sources.scenario.risk import Risk
from simstudy.sources.scenario.signal import describe_intercept

if TYPE_CHECKING:
    from simstudy.sources.table.cohort import Cohort

_FEWEST_ENTERING = 0.01
CROSSING_HAZARDS = Caveat(
    text="Where effects change with time, no one ranking is right at all times. For Harrell's and "
    "Uno's C, the true model ranks by its average hazard ratio.",
    prominent=False,
)
GAP_BY_PERIOD = Caveat(
    text="In the gap to the true model's C-index, every model, and the true one, ranks by its "
    "hazard in each period.",
    about="c_index_gap",
    prominent=False,
)
HIDDEN_EVENTS = Caveat(
    text="Censoring depends on the covariates. Every measure at a horizon uses the test patients' "
    "event times as they were before censoring.",
    about="horizon",
    prominent=False,
)


class EventRisk(Spec):
    """The share of patients who have the event by a time, were none censored."""

    risk: Probability
    by: Positive


class SurvivalScenario(EventScenario):
    """The risk is a log hazard ratio, or for some baselines minus a log time ratio."""

    outcome_type: ClassVar[Outcome] = Survival
    intercept_targets = ("event_risk",)
    fates: ClassVar[dict[str, str]] = {"true_cured": "were cured", "true_censored": "were censored"}

    baseline: Annotated[Baseline, PlainValidator(BASELINES.parse)] = Exponential()
    event_risk: EventRisk | None = None
    time_varying: Formula | None = None
    cure: Formula | None = None  # the log odds of never having the event
    entry: Annotated[Marginal, PlainValidator(read_entry_time)] | None = None
    censoring: Censoring = Censoring()

    @classmethod
    def needed_fields(cls) -> Collection[str]:
        return ["baseline", "censoring", "entry", "event_risk", *super().needed_fields()]

    @property
    def max_horizon(self) -> float:
        return min(each._max_horizon for each in self.populations)

    @property
    def max_test_horizon(self) -> float:
        return self.populations[-1]._max_horizon

    @property
    def _max_horizon(self) -> float:
        return self.censoring.max_horizon + self.latest_entry - (self.landmark or 0)

    @cached_property
    def drawn(self) -> Covariates:
        return self.joint.with_further(ENTERS_AT, self.entry) if self.entry else self.joint

    @cached_property
    def latest_entry(self) -> float:
        """That of many patients. The very few who would enter later enter then."""
        if self.entry is None:
            return 0.0
        patients, _ = reference_sample(self.drawn.bearing_on([ENTERS_AT]), 16)
        return max(float(patients[ENTERS_AT].max()), 0.0)

    @property
    def longest(self) -> float:
        """The latest time to which any patient can be followed."""
        return self.filled.censoring.longest + self.latest_entry

    @property
    def recording_from_start(self) -> Recording:
        own = self.filled
        has_changes = any(not each.hidden for each in own.joint.changing.values())
        return Recording(own.latest_entry > 0, has_changes, own.censoring.visits is not None)

    @property
    def stated_horizon(self) -> float | None:
        return self.event_risk.by if self.event_risk else None

    @property
    def law_depends_on_size(self) -> bool:
        return bool(self.censoring.stop_at_events)

    @property
    def has_changing_effects(self) -> bool:
        return bool(self.time_varying or names_in([self.cure], self.named) or self._changing_risks)

    @property
    def _changing_risks(self) -> dict[str, Marginal]:
        """The covariates that change with time, and on which the hazard depends."""
        if not self.joint.changing:
            return {}
        used = names_in([self.linear_part, self.nonlinear, self.time_varying], self.named)
        return {name: each for name, each in self.joint.changing.items() if name in used}

    def horizon_matters(self, measure: str) -> bool:
        """Under proportional hazards, one calibration slope serves every horizon."""
        is_proportional = not (
            self.time_varying or self.cure or self.baseline.accelerated or self.test
        )
        is_proportional &= not (self.landmark or self.filled.joint.changing)
        return not (is_proportional and measure == "calibration_slope")

    def check_outcome(self) -> None:
        with within("censoring"):
            self.censoring.check(self.named, self.indicators)
        if self.entry or self.joint.changing or self.censoring.visits:
            check_recording(self)
        with within("baseline"):
            self.baseline.check(self.censoring.longest + self.latest_entry)
        formula.check(self.cure, self.named, "cure")
        if self.time_varying:
            self._check_time_varying()
        if self.censoring.stop_at_events and self.events:
            raise refuse("events", "with censoring.stop_at_events, give the size as n_train")

    def require_fixed(self, stated: Formula | None, field: str) -> None:
        """Refuse an expression that would see only the first value of a covariate that changes."""
        if later := names_in([stated], ()) & self.joint.changing.keys():
            raise refuse(field, f"cannot depend on {min(later)}, which changes with time")

    def _check_time_varying(self) -> None:
        if TIME in self.marginals:
            raise refuse("covariates", f"{TIME!r} is time in time_varying. Choose another name.")
        formula.check(self.time_varying, {**self.named, TIME: None}, "time_varying")
        longest = self.longest
        if np.isinf(longest) and not self.filled.censoring.stop_at_events:
            raise refuse("censoring.follow_up", "is required with time_varying, or stop_at_events")
        if self.event_risk and self.event_risk.by > longest:
            raise refuse("event_risk.by", "should lie within follow-up, given time_varying")

    def check_plan(self) -> None:
        if self.censoring.stop_at_events:
            raise refuse(
                "scenario.censoring.stop_at_events",
                "cannot be used in a plan, which finds the events",
            )

    def caveats(self) -> Iterator[Caveat]:
        yield from super().caveats()
        if self.time_varying or self.cure or self._changing_risks:
            yield CROSSING_HAZARDS
            yield GAP_BY_PERIOD
        depends = self.censoring.depends_on_covariates or (self.entry and self.entry.parents)
        if depends and self.test_sampling != "expected" and not self.landmark:
            yield HIDDEN_EVENTS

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
        if strict and law.entering_share < _FEWEST_ENTERING:
            raise refuse("entry", "comes after the event for over 99 patients in 100")
        if strict and law.has_cure and not law.censoring.ends_for_all:
            raise refuse(
                "censoring.follow_up", "is required, as some patients never have the event"
            )
        return law

    def _stated_law(self, risk: Risk) -> SurvivalLaw:
        scheme = self.censoring
        used = risk.names(self.named)
        used |= names_in([self.time_varying, self.cure, scheme.dropout_risk], self.named)
        if isinstance(scheme.follow_up, Strata):
            used.add(scheme.follow_up.by)
        if self.entry:
            used.add(ENTERS_AT)
        censoring = replace(CensoringLaw.as_stated(scheme), latest_entry=self.latest_entry)
        return SurvivalLaw(self.drawn.bearing_on(used), self._hazard(risk), censoring)

    def _hazard(self, risk: Risk) -> Hazard:
        changing = self._changing_risks.items()
        switches = {name: each for name, each in changing if isinstance(each, Switch)}
        trajectories = {name: each for name, each in changing if isinstance(each, Trajectory)}
        fields = self.baseline, risk, self.time_varying, self.censoring.longest + self.latest_entry
        if len(switches) > MAX_SWITCHES:
            raise refuse("covariates", f"the hazard may depend on at most {MAX_SWITCHES} switches")
        if switches:
            return SwitchingHazard(*fields, trajectories, switches)
        if trajectories:
            return TrajectoryHazard(*fields, trajectories)
        if self.time_varying:
            return ChangingHazard(*fields, cure=self.cure)
        return Hazard(self.baseline, risk, cure=self.cure)

    def outcome_in_numbers(
        self, law: Any, facts: SourceFacts, treatment: str | None
    ) -> dict[str, str | None]:
        return {
            "effects": hazard_ratios(law.hazard, law.covariates, facts),
            "control": median_on_control(law, treatment, facts) if treatment else None,
        }

    @staticmethod
    def fields_like(cohort: "Cohort[Any]", risk: NDArray) -> dict[str, Any]:
        return {
            "baseline": pilots.fit_baseline(cohort.response, risk),
            "censoring": pilots.fit_censoring(cohort.response),
        }

    @staticmethod
    def nonlinear_terms(cohort: "Cohort[Any]", completed: pd.DataFrame) -> list[str]:
        return pilots.guided_terms(cohort, completed)

    @classmethod
    def describe_targets(cls, design: Design, fields: dict[str, Any]) -> dict[str, str]:
        clauses = {}
        if isinstance(stated := fields.get("event_risk"), dict) and {"risk", "by"} <= {*stated}:
            risk = f"{share_text(stated['risk'])} by {design.time(stated['by'])}"
            clauses["event_risk"] = f"the {design.facts.words.risk} of the event was {risk}"
        lost = scheme.get("lost") if isinstance(scheme := fields.get("censoring"), dict) else None
        if isinstance(lost, dict):
            clauses["censoring.lost"] = Lost.describe(design, lost)
        return clauses

    @classmethod
    def describe_outcome(cls, design: Design) -> Iterator[str]:
        yield from cls.describe_hazards(design)
        yield from describe_entry(design)
        yield from describe_censoring(design)

    @classmethod
    def describe_hazards(cls, design: Design) -> Iterator[str]:
        """A stated risk replaces the baseline's scale, unless the intercept is given beside it."""
        with_scale = "event_risk" not in design.fields or bool(design.solved("true_intercept"))
        if target := cls.describe_targets(design, design.fields).get("event_risk", ""):
            del design.fields["event_risk"]
        change = design.take("time_varying")
        if cure := design.take("cure"):
            yield f"The log odds of being cured, and so never having the event, were {cure}."
        in_numbers = design.facts.in_numbers
        if "effects" in in_numbers:
            with_scale = with_scale and "control" not in in_numbers
            shape = shape_of(design.fields.pop("baseline"), design if with_scale else None)
            yield f"Event times had {shape}."
        elif baseline := design.fields.pop("baseline", None):
            note = "" if change else f" (proportional {design.facts.words.hazard}s)"
            times = "The others' event times" if cure else "Event times"
            yield f"{times} had {describe_baseline(design, baseline, with_scale, note)}."
        if control := in_numbers.get("control"):
            yield f"{wording.capitalised(control)}."
        if change and "effects" not in in_numbers:
            yield f"At time t, the log hazard also had the term {change}."
        yield from describe_intercept(design, target)


def with_event_risk(law: SurvivalLaw, target: EventRisk | None) -> SurvivalLaw:
    """The law with a stated risk, met by the intercept of the log hazard."""
    if target is None:
        return law

    def shifted(shift: float) -> SurvivalLaw:
        return replace(law, hazard=replace(law.hazard, risk=law.hazard.risk.shifted(shift)))

    def risk_by(shift: float) -> float:
        return shifted(shift).risk_by(target.by)

    return shifted(meet("event_risk.risk", risk_by, target.risk, (-100, 100), 1e-6))


def with_censored_fraction(law: SurvivalLaw, target: float | None) -> SurvivalLaw:
    """The law with a stated share censored, met by the pace of dropout, which keeps its shape."""
    if target is None:
        return law
    cases = law.endings()

    def censored(log_pace: float) -> float:
        return 1 - law.recorded_share(cases, replace(law.censoring, pace=np.exp(log_pace)))

    if abs(censored(-np.inf) - target) < 1e-4:
        return replace(law, censoring=replace(law.censoring, pace=0.0))
    pace = np.exp(meet("censoring.fraction", censored, target, (-100, 100), 1e-6))
    return replace(law, censoring=replace(law.censoring, pace=float(pace)))


def with_stopping_rule(law: SurvivalLaw, target: int | None, patients: int) -> SurvivalLaw:
    """The law that stops when so many patients are expected to have had so many events."""
    if target is None:
        return law
    cases = law.cases()

    def events(log_cutoff: float) -> float:
        return patients * cases.observed(replace(law.censoring, cutoff=np.exp(log_cutoff))).mean()

    if target <= patients and events(50) < target:
        return law  # follow-up is expected to end first
    cutoff = np.exp(meet("censoring.stop_at_events", events, target, (-50, 50), 1e-6))
    return replace(law, censoring=replace(law.censoring, cutoff=float(cutoff)))
