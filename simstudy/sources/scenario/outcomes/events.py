"""What the scenarios of outcomes with an event share: a share of events, and a concordance."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from simstudy.core import wording
from simstudy.core.spec import Number
from simstudy.models.design import MainEffect
from simstudy.outcomes import Outcome
from simstudy.sources.description import Design
from simstudy.sources.scenario.censoring import ENTERS_AT
from simstudy.sources.scenario.law import Law, meet
from simstudy.sources.scenario.risk import Risk
from simstudy.sources.scenario.scenario import Scenario
from simstudy.sources.simulator import MAX_ROWS
from simstudy.sources.source import TrueValue

_SIGNALS = (1e-6, 10.0)  # the range in which one is sought
_REPORTED_EFFECTS = 4
_LARGEST_LOG_RATIO = 700  # whose exponential is finite


class EventScenario(Scenario):
    """Its size may be stated in events, and its strength as the true model's concordance."""

    strength_fields = ("signal", "oracle_c")

    events: Annotated[Number, Field(ge=1, le=MAX_ROWS)] | None = None
    oracle_c: Annotated[Number, Field(ge=0.5, lt=1)] | None = None

    @classmethod
    def own_fields(cls) -> list[str]:
        return [name for name in cls.model_fields if name not in EventScenario.model_fields]

    def training_size(self, event_share: float | None) -> int | None:
        if self.events is None:
            return self.n_train
        return round(self.events / max(event_share or 0, 1e-300))

    @property
    def has_risk_beyond_signal(self) -> bool:
        """Whether patients can be ranked even if the signal is zero."""
        return self.has_changing_effects

    def target_signal(self, standard: Risk) -> float | None:
        def concordance(signal: float) -> float:
            return self.law(standard.scaled(signal), strict=False).true_performance

        if self.oracle_c is None:
            return self.signal
        if self.oracle_c == 0.5 and not self.has_risk_beyond_signal:
            return 0.0
        return meet("oracle_c", concordance, self.oracle_c, _SIGNALS, 1e-4)

    @classmethod
    def describe_strength(cls, design: Design) -> Iterator[str]:
        yield from super().describe_strength(design)
        if concordance := design.take("oracle_c"):
            noun = wording.with_article(design.facts.words.concordance)
            yield f"the true model had {noun} of {concordance}"

    @classmethod
    def describe_training_size(cls, design: Design) -> str:
        if events := design.take("events"):
            return f"enough patients to expect {events} events"
        return super().describe_training_size(design)

    def __plain__(self, fields: dict[str, Any]) -> dict[str, Any]:
        """With the size first, whether it is in patients or in events."""
        return {"events": None} | super().__plain__(fields)


class EventLaw(Law):
    """The law of an outcome with an event. Its effects are logs of ratios."""

    outcome: ClassVar[Outcome]
    has_expected_outcomes = True

    @property
    @abstractmethod
    def event_share(self) -> float: ...

    @property
    @abstractmethod
    def oracle_c(self) -> float:
        """The concordance of the true ranking."""

    @property
    def true_performance(self) -> float:
        return self.oracle_c

    def implied(self) -> dict[str, float]:
        return {"Oracle C": self.oracle_c}

    def effect_values(self) -> dict[str, TrueValue]:
        return self._first_ratios

    @cached_property
    def _first_ratios(self) -> dict[str, TrueValue]:
        """The true ratio of each of the first few covariates, if it is one constant."""
        ratios = {}
        pairs = zip(self.covariates.names, self.covariates.marginals, strict=True)
        for number, (name, marginal) in enumerate(islice(pairs, _REPORTED_EFFECTS), 1):
            levels = marginal.categories()
            column = MainEffect(name, levels[-1] if levels else None)
            if name != ENTERS_AT and abs(effect := self.true_effect(column)) < _LARGEST_LOG_RATIO:
                label = f"True {self.outcome.words.ratio} of {column.name}"
                ratios[f"true_ratio_{number}"] = TrueValue(label, float(np.exp(effect)))
        return ratios
