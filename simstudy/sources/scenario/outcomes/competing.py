"""A scenario in which another event, such as death from other causes, can come first."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import pandas as pd
from numpy.typing import NDArray
from pydantic import PlainValidator

from simstudy.core import wording
from simstudy.core.errors import refuse, within
from simstudy.core.spec import Spec
from simstudy.outcomes import Competing
from simstudy.sources.description import Design, as_text, spelt_out
from simstudy.sources.facts import Caveat, SourceFacts
from simstudy.sources.scenario import formula
from simstudy.sources.scenario import pilot as pilots
from simstudy.sources.scenario.baselines import (
    BASELINES,
    Baseline,
    Exponential,
    describe_baseline,
    shape_of,
)
from simstudy.sources.scenario.formula import Formula
from simstudy.sources.scenario.hazards import Hazard
from simstudy.sources.scenario.in_numbers import hazard_ratios
from simstudy.sources.scenario.outcomes.competing_law import CompetingLaw
from simstudy.sources.scenario.outcomes.survival import SurvivalScenario
from simstudy.sources.scenario.risk import Risk

if TYPE_CHECKING:
    from simstudy.sources.table.cohort import Cohort

CONTROLS = Caveat(
    text="Every measure is of the absolute risk, or cumulative incidence, of the event of "
    "interest. Whoever has had the competing event is a control from then on.",
    prominent=False,
)

ONE_HAZARD = Caveat(
    text="Where a formula's size is given, it is for a Cox model of the event of interest's "
    "cause-specific hazard. It takes no account of error in a model of the competing event, on "
    "which the absolute risk also rests.",
    about="formulas",  # which only a plan has
    prominent=False,
)


class CompetingEvent(Spec):
    """The other event's cause-specific hazard. Its risk is the sum of the parts, as written."""

    linear: Formula | None = None
    nonlinear: Formula | None = None
    baseline: Annotated[Baseline, PlainValidator(BASELINES.parse)] = Exponential()

    @property
    def hazard(self) -> Hazard:
        return Hazard(self.baseline, Risk(self.linear, self.nonlinear))


class CompetingScenario(SurvivalScenario):
    """The fields of survival describe the cause-specific hazard of the event of interest."""

    outcome_type = Competing
    selected_by = "competing"
    fates: ClassVar = {"true_competing": "had the competing event"} | SurvivalScenario.fates

    competing: CompetingEvent = CompetingEvent()

    @classmethod
    def needed_fields(cls) -> Collection[str]:
        return ["competing", *super().needed_fields()]

    def horizon_matters(self, measure: str) -> bool:
        return True

    def check_outcome(self) -> None:
        super().check_outcome()
        with within("competing.baseline"):
            self.competing.baseline.check(self.longest)
        with within("competing"):
            for field in ("linear", "nonlinear"):
                formula.check(getattr(self.competing, field), self.named, field)
                self.require_fixed(getattr(self.competing, field), field)
        if self.censoring.visits:
            raise refuse("censoring.visits", "does not go with competing risks")

    @property
    def has_risk_beyond_signal(self) -> bool:
        """Whoever is likelier to have the competing event is less likely to have the other."""
        has_risk = bool(self.competing.linear or self.competing.nonlinear)
        return has_risk or super().has_risk_beyond_signal

    def caveats(self) -> Iterator[Caveat]:
        yield CONTROLS
        yield ONE_HAZARD
        yield from super().caveats()

    def outcome_in_numbers(
        self, law: CompetingLaw, facts: SourceFacts, treatment: str | None
    ) -> dict[str, str | None]:
        by = self.stated_horizon or float(f"{law.typical_time():.2g}")
        risk = law.competing_risk_by(by)
        when = spelt_out(facts.time(by), facts.time_unit)
        return super().outcome_in_numbers(law, facts, treatment) | {
            "competing": hazard_ratios(law.competing, law.covariates, facts),
            "competing_risk": f"its {facts.words.risk} was {risk:.0%} by {when}",
        }

    @staticmethod
    def fields_like(cohort: "Cohort[Any]", risk: NDArray) -> dict[str, Any]:
        return pilots.competing_fields(cohort, risk)

    @staticmethod
    def nonlinear_terms(cohort: "Cohort[Any]", completed: pd.DataFrame) -> list[str]:
        alone = replace(cohort, response=cohort.response.cause_specific(1))
        return SurvivalScenario.nonlinear_terms(alone, completed)

    def _stated_law(self, risk: Risk) -> CompetingLaw:
        alone = super()._stated_law(risk)
        competing = self.competing.hazard
        used = {*alone.covariates.names, *competing.risk.names(self.named)}
        return CompetingLaw(self.drawn.bearing_on(used), alone.hazard, alone.censoring, competing)

    @classmethod
    def describe_hazards(cls, design: Design) -> Iterator[str]:
        yield from super().describe_hazards(design)
        yield "That hazard was the cause-specific one of the event of interest."
        if not isinstance(other := design.fields.pop("competing", "as in the pilot"), dict):
            yield f"The competing event was {other}."
            return
        baseline, in_numbers = other.get("baseline", "exponential"), design.facts.in_numbers
        if ratios := in_numbers.get("competing"):
            yield f"A competing event had {shape_of(baseline)}, for which {ratios}."
        else:
            parts = (as_text(other[part]) for part in ("linear", "nonlinear") if other.get(part))
            yield f"A competing event had its own risk score, which was {' + '.join(parts) or 0}."
            yield f"Its times had {describe_baseline(design, baseline)}."
        if risk := in_numbers.get("competing_risk"):
            yield f"{wording.capitalised(risk)}."
        yield "Each patient had whichever event came first."
