"""The part of a scenario that says who the patients are, and how many of them are drawn."""

from functools import cached_property
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, PlainValidator

from simstudy.core.errors import refuse, within
from simstudy.core.spec import Label, Number, Whole
from simstudy.data.sample import Schema
from simstudy.data.source import SourceSpec
from simstudy.outcomes import Outcome
from simstudy.scenario.covariates import Covariates, read_correlation
from simstudy.scenario.marginals import MARGINALS, MAX_COVARIATES, Bernoulli, Marginal, numbered
from simstudy.scenario.pilot.pilot import Pilot
from simstudy.scenario.simulation import Sampling

MAX_ROWS = 10_000_000
MAX_VALUES = 200_000_000  # rows times covariates
Rows = Annotated[Whole, Field(ge=2, le=MAX_ROWS)]


class Population(SourceSpec):
    """The sizes of the samples and the covariates. `Scenario` adds the outcome's law."""

    outcome_type: ClassVar[Outcome]  # each outcome has a subclass, with its own further fields

    n_train: Rows | None = None
    events: Annotated[Number, Field(ge=1, le=MAX_ROWS)] | None = None
    n_test: Rows = 4000
    test_sampling: Sampling = "random"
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

    @cached_property
    def joint(self) -> Covariates:
        if self.pilot:
            return self.pilot.covariates_law()
        names = tuple(self.covariates)
        correlation = 0.0 if self.correlation is None else read_correlation(self.correlation, names)
        return Covariates(names, tuple(self.covariates.values()), correlation)

    @cached_property
    def marginals(self) -> dict[str, Marginal]:
        if self.pilot:
            return dict(zip(self.joint.names, self.joint.marginals, strict=True))
        return self.covariates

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
    def indicators(self) -> set[str]:
        return {name for name, each in self.marginals.items() if isinstance(each, Bernoulli)}

    def check_population(self) -> None:
        if not self.marginals:
            raise refuse("covariates", "is required: a number, or a table of distributions")
        if self.pilot and self.pilot.cohort.outcome != self.outcome_type:
            raise refuse(
                "pilot",
                f"has a {self.pilot.cohort.outcome} outcome, and the scenario's is "
                f"{self.outcome_type}",
            )
        if taken := self.marginals.keys() & {"time", *self.outcome_type.fields, *self.noise_names}:
            raise refuse("covariates", f"the name {min(taken)!r} is taken. Choose another.")
        with within("correlation"):
            self.joint.check()
        for field in ("n_train", "n_test"):
            self.check_rows(field, getattr(self, field) or 0)

    def check_rows(self, field: str, rows: float) -> None:
        most = min(MAX_ROWS, MAX_VALUES // len(self.columns))
        if rows > most:
            raise refuse(
                field,
                f"needs {rows:,.0f} rows, and with {len(self.columns):,} covariates the limit is "
                f"{most:,}",
            )
