"""A scenario: what a study file's [scenario] says. docs/study-file.md describes each field."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainValidator, model_validator

from simstudy.core.errors import refuse, within
from simstudy.core.expression import Expression, quote
from simstudy.core.fingerprint import fingerprint
from simstudy.core.spec import (
    Label,
    NonNegative,
    Number,
    Positive,
    Probability,
    Share,
    Spec,
    Whole,
    plain,
)
from simstudy.data.sample import Schema
from simstudy.scenario import formula
from simstudy.scenario.baselines import BASELINES, Baseline, Exponential
from simstudy.scenario.censoring import Censoring
from simstudy.scenario.covariates import Covariates, read_correlation
from simstudy.scenario.formula import Formula
from simstudy.scenario.hazards import TIME
from simstudy.scenario.marginals import MARGINALS, MAX_COVARIATES, Bernoulli, Marginal, numbered
from simstudy.scenario.pilot import Pilot, UsedPilot

MAX_ROWS = 10_000_000
MAX_VALUES = 200_000_000  # rows times covariates
Rows = Annotated[Whole, Field(ge=2, le=MAX_ROWS)]
_ONLY_FOR = {
    "survival": {"baseline", "censoring", "event_risk", "time_varying"},
    "binary": {"prevalence"},
}


class EventRisk(Spec):
    """The share of patients who have the event by a time, were none censored."""

    risk: Probability
    by: Positive


class Scenario(Spec):
    """A data-generating process.

    >>> scenario = Scenario(n_train=500, covariates=3, linear="0.5*x1", censoring={"follow_up": 5})
    >>> list(scenario.columns)
    ['x1', 'x2', 'x3']
    """

    n_train: Rows | None = None
    events: Annotated[Number, Field(ge=1, le=MAX_ROWS)] | None = None
    n_test: Rows = 4000
    test_sampling: Literal["random", "quasi"] = "random"
    outcome: Literal["survival", "binary"] | None = None
    pilot: Pilot | None = None
    covariates: Annotated[
        dict[Label, Annotated[Marginal, PlainValidator(MARGINALS.parse)]],
        Field(max_length=MAX_COVARIATES),
        BeforeValidator(numbered),
    ] = Field(default_factory=dict)
    correlation: Annotated[
        Any, BeforeValidator(lambda x: x.tolist() if hasattr(x, "tolist") else x)
    ] = None
    noise: Annotated[Whole, Field(ge=0, le=100_000)] = 0
    linear: Formula | None = None
    nonlinear: Formula | None = None
    nonlinearity: Share | None = None
    signal: Annotated[NonNegative, Field(le=20)] | None = None
    oracle_c: Annotated[Number, Field(ge=0.5, lt=1)] | None = None
    baseline: Annotated[Baseline, PlainValidator(BASELINES.parse)] = Exponential()
    event_risk: EventRisk | None = None
    time_varying: Formula | None = None
    censoring: Censoring = Censoring()
    prevalence: Annotated[Number, Field(ge=1e-5, le=1 - 1e-5)] | None = None

    rivals = (
        ("n_train", "events"),
        ("signal", "oracle_c"),
        ("pilot", "covariates"),
        ("pilot", "correlation"),
    )

    @property
    def outcome_kind(self) -> str:
        return self.outcome or (self.pilot.outcome_kind if self.pilot else "survival")

    @cached_property
    def filled(self) -> "Scenario":
        """With whatever its pilot supplies."""
        if self.pilot is None or isinstance(self.pilot, UsedPilot):
            return self
        with within("pilot"):
            return self.replace(**self.pilot.fill(self.stated(), self.displaced_by(self.stated())))

    @property
    def reach(self) -> float:
        return self.filled.censoring.reach

    def account(self) -> dict[str, Any]:
        if not self.pilot:
            return {}
        fitted = {
            name: each
            for name, each in plain(self.filled).items()
            if name in self.filled.model_fields_set - self.model_fields_set
        }
        return {"cohort": self.pilot.cohort.account.model_dump(), "fitted": fitted}

    @cached_property
    def joint(self) -> Covariates:
        if self.pilot:
            return self.pilot.covariates_law()
        names = tuple(self.covariates)
        correlation = 0.0 if self.correlation is None else read_correlation(self.correlation, names)
        return Covariates(names, tuple(self.covariates.values()), correlation)

    @cached_property
    def marginals(self) -> dict[str, Marginal]:
        return (
            dict(zip(self.joint.names, self.joint.marginals, strict=True))
            if self.pilot
            else self.covariates
        )

    @cached_property
    def noise_names(self) -> list[str]:
        return [f"noise{number}" for number in range(1, self.noise + 1)]

    @cached_property
    def named(self) -> Schema:
        """The covariates that formulas may use."""
        return {name: marginal.categories() for name, marginal in self.marginals.items()}

    @cached_property
    def columns(self) -> Schema:
        """The covariates that models see."""
        return {**self.named, **dict.fromkeys(self.noise_names)}

    @cached_property
    def binary(self) -> set[str]:
        return {name for name, each in self.marginals.items() if isinstance(each, Bernoulli)}

    @cached_property
    def linear_part(self) -> Formula | None:
        """With a strength but no formula, every named covariate matters equally."""
        strength = self.signal is not None or self.oracle_c is not None
        if self.linear or not strength or (self.nonlinear and self.nonlinearity is None):
            return self.linear
        terms = [marginal.standard_term(quote(name)) for name, marginal in self.marginals.items()]
        return Expression(
            "+".join(f"({'+'.join(terms[at : at + 40])})" for at in range(0, len(terms), 40))
        )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.marginals:
            raise refuse("covariates", "is required: a number, or a table of distributions")
        self._check_outcome()
        if taken := self.marginals.keys() & {"time", "event", *self.noise_names}:
            raise refuse("covariates", f"the name {min(taken)!r} is taken. Choose another.")
        with within("correlation"):
            self.joint.check()
        for field in ("linear", "nonlinear"):
            formula.check(getattr(self, field), self.named, field)
        with within("censoring"):
            self.censoring.check(self.named, self.binary)
        if self.time_varying:
            self._check_time_varying()
        for field in ("n_train", "n_test"):
            self.check_rows(field, getattr(self, field) or 0)
        if self.censoring.stop_at_events and self.events:
            raise refuse("events", "with censoring.stop_at_events, give the size as n_train")
        return self

    def _check_outcome(self) -> None:
        if self.pilot and self.pilot.outcome_kind != self.outcome_kind:
            raise refuse(
                "pilot",
                f"has a {self.pilot.outcome_kind} outcome, and the scenario's is {self.outcome}",
            )
        for kind, fields in _ONLY_FOR.items():
            if kind != self.outcome_kind and (stated := self.model_fields_set & fields):
                raise refuse(
                    min(stated), f'is for outcome = "{kind}", and this one is {self.outcome_kind}'
                )

    def __fingerprint__(self) -> str:
        """A default that is stated differs from one that is left to a pilot."""
        stated = self.model_fields_set & _ONLY_FOR["survival"] if self.pilot else ()
        return fingerprint([dict(self), sorted(stated)])

    def __plain__(self, fields: dict[str, Any]) -> dict[str, Any]:
        """Without the defaults that do not apply, or that the pilot replaces."""
        unused = _ONLY_FOR["survival"] if self.pilot or self.outcome_kind != "survival" else set()
        return {
            name: each
            for name, each in fields.items()
            if name not in unused - self.model_fields_set
        }

    def _check_time_varying(self) -> None:
        if TIME in self.marginals:
            raise refuse("covariates", f"{TIME!r} is time in time_varying. Choose another name.")
        formula.check(self.time_varying, {**self.named, TIME: None}, "time_varying")
        if np.isinf(self.filled.censoring.longest):
            raise refuse("censoring.follow_up", "is required with time_varying")
        if self.event_risk and self.event_risk.by > self.filled.censoring.longest:
            raise refuse("event_risk.by", "should lie within follow-up, given time_varying")

    def check_rows(self, field: str, rows: float) -> None:
        most = min(MAX_ROWS, MAX_VALUES // len(self.columns))
        if rows > most:
            raise refuse(
                field,
                f"needs {rows:,.0f} rows, and with {len(self.columns):,} covariates the limit is "
                f"{most:,}",
            )
