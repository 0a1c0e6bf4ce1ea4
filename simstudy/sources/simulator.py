"""Sources that invent patients, and so can draw at any size. Only they can be planned.

Each method with a default is an offer that a source need not make. A plan does without it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from simstudy.core.errors import refuse
from simstudy.core.spec import Positive, Whole, excluded_by
from simstudy.outcomes import Outcome, Recording
from simstudy.sources.description import Design
from simstudy.sources.facts import EXCLUSIVE_IN_CENSORING, Caveat, SourceFacts
from simstudy.sources.source import Source, SourceSpec, TruePredictions, TrueValue

MAX_ROWS = 10_000_000
MAX_VALUES = 200_000_000  # rows times covariates
Rows = Annotated[Whole, Field(ge=2, le=MAX_ROWS)]
SignalFactor = Annotated[Positive, Field(le=10)]
Sampling = Literal["random", "quasi", "expected"]
Changes = dict[str, Any]  # from the dotted paths of fields to their new values

METHOD = (
    "Each replicate drew a training set and an independent test set. Every model was fitted, and "
    "tuned if at all, on the training set alone, and was scored on the test set. Scenarios shared "
    "their random numbers."
)
WEIGHTS = (
    "Where a score test showed that a test set's censoring depended on the covariates, its "
    "censoring weights came from a Cox model."
)
HIDDEN_COVARIATES = Caveat(
    text="The true model knows the hidden covariates too, so no fitted model can reach it.",
    about="c_index",
    prominent=False,
)
METHOD_WITHOUT_TEST = (
    "Each replicate drew one data set, to which every method was applied. Scenarios shared their "
    "random numbers."
)


def fixed_streams(replicate: int, role: str) -> np.random.Generator:
    """For patients who describe a population, and so owe nothing to a study's seed."""
    return np.random.default_rng([replicate, *role.encode()])


def describe_landmark(design: Design) -> Iterator[str]:
    if landmark := design.fields.pop("landmark", None):
        yield (
            f"Each model was fitted and scored among those still at risk at "
            f"{design.time(landmark)}, with the values known by then. Horizons count from then, "
            "but the design's other figures are of all patients, from time 0."
        )


class Population:
    """What is known of the patients whom a source draws. None is unknown, or does not apply."""

    @property
    def true_performance(self) -> float | None:
        """The true model's value of the outcome's primary measure."""
        return None

    @property
    def event_share(self) -> float | None:
        """The probability that a patient's event is observed."""
        return None

    @property
    def cox_snell_r2(self) -> float | None:
        """1 - exp(-L), for one patient's expected likelihood ratio statistic of the truth."""
        return None

    def true_risks(self) -> NDArray | None:
        """Many patients' true probabilities of a binary outcome."""
        return None

    def typical_time(self) -> float | None:
        """The time by which half of the observed events have happened."""
        return None


@dataclass(frozen=True)
class Simulated(Source):
    """A source that is ready to draw fresh training and test patients for each replicate."""

    outcome: Outcome
    n_train: int
    n_test: int

    @property
    def rows(self) -> int:
        return self.n_train + self.n_test

    def shrunk(self, factor: float) -> Self:
        n_train, n_test = (
            max(round(factor * rows), min(rows, 200)) for rows in (self.n_train, self.n_test)
        )
        return replace(self, n_train=n_train, n_test=n_test)

    def without_test_data(self) -> Self:
        return replace(self, n_test=0)

    def population(self, test: bool = False) -> Population:
        """The population of the training patients, or of the test patients."""
        return Population()

    @property
    def has_expected_outcomes(self) -> bool:
        """Whether test patients can be scored against their true chances, and not a draw."""
        return False

    def implied(self) -> dict[str, float]:
        implied: dict[str, float] = {"Rows": self.n_train}
        if (share := self.population().event_share) is not None:
            implied["Events"] = round(self.n_train * share)
        return implied

    def true_values(self, horizons: NDArray, panel: bool) -> dict[str, TrueValue]:
        values = {}
        if panel and isinstance(self, TruePredictions):
            risk, probability = self.predictions(self.panel(), horizons)
            truth = np.asarray(risk if probability is None else probability)
            dims = (*self.outcome.prediction_dims, "patient")
            values["panel_true"] = TrueValue("The truth for the panel", truth.T, dims)
        return values


class Simulator(SourceSpec):
    """The section of a study file for such a source. A sweep or a plan may set any field."""

    draws_at_any_size = True

    n_train: Rows | None = None
    n_test: Rows = 4000
    landmark: Positive | None = None  # which `landmarks` sets, in [evaluate]

    def prepare(self) -> Simulated:
        raise NotImplementedError

    @property
    def recording_from_start(self) -> Recording:
        return Recording()

    @property
    def recording(self) -> Recording:
        return Recording() if self.landmark else self.recording_from_start

    def check_landmark(self) -> None:
        if self.landmark and not self.outcome_type.prediction_dims:
            raise refuse("landmark", f"does not apply to a {self.outcome_type.name} outcome")
        if self.landmark and self.recording_from_start.has_intervals:
            raise refuse("landmark", "needs exact times, to know who is at risk then")

    @classmethod
    def needed_fields(cls) -> Collection[str]:
        """The fields without which the rest of the section may not be valid."""
        return [name for name, field in cls.model_fields.items() if field.is_required()]

    @classmethod
    def with_swept(cls, fields: Mapping[str, Any], swept: Mapping[str, Any]) -> Mapping[str, Any]:
        """A needed field that is only swept starts from the first cell's value."""
        for path, value in swept.items():
            parts = path.split(".")
            if parts[0] in cls.needed_fields():
                fields = _with_default(fields, parts, value)
        return fields

    @property
    def most_rows(self) -> int:
        """For which a sample's values keep within the limit."""
        return MAX_VALUES // max(len(self.columns), 1)

    def check_rows(self, field: str, rows: float) -> None:
        most = min(MAX_ROWS, self.most_rows)
        if rows > most:
            raise refuse(
                field,
                f"needs {rows:,.0f} rows, and with {len(self.columns):,} covariates the limit is "
                f"{most:,}",
            )

    # What a plan asks

    def check_plan(self) -> None:
        """Refuse a plan that cannot be made for this source."""

    def training_size(self, event_share: float | None) -> int | None:
        """The number of training patients that it states, if it does."""
        return self.n_train

    def with_sampling(self, sampling: Sampling) -> Self:
        """The same source, whose test patients are drawn in this way if it has a choice."""
        return self

    def scaled_signal(self, factor: float, swept: Collection[str], test: bool) -> Changes:
        """The changes that multiply every effect.

        There are none if the `swept` fields vary the signal already, or if the training (or the
        `test`) population has no effect to multiply.
        """
        return {}

    def variants(self, cell: Self, swept: Collection[str]) -> list[Changes]:
        """The changes that give a cell's main analysis, and then each sensitivity analysis."""
        return [{}]

    @property
    def stated_horizon(self) -> float | None:
        """The time by which it states the risk of an event, if it does."""
        return None

    def horizon_matters(self, measure: str) -> bool:
        """Whether the size that a model needs for this measure depends much on its horizon."""
        return True

    @property
    def has_pilot(self) -> bool:
        """Whether its law is fitted to real patients' outcomes."""
        return False

    @property
    def has_hidden_covariates(self) -> bool:
        return False

    def indicator_share(self, covariate: str) -> float | None:
        """The share of patients in whom a covariate is 1, if it is 0 in all the others."""
        return None

    def allocation(self, covariate: str) -> tuple[int, ...] | None:
        """If a covariate is allocated in an exact ratio: each arm's patients in the least trial."""
        return None

    def in_numbers(self, facts: SourceFacts, treatment: str | None) -> dict[str, str]:
        """Words that a protocol can have in place of formulas, by the part that they describe."""
        return {}

    def assumed(self) -> dict[str, Any]:
        """The fields that plan.json repeats for each cell, as a study file would hold them."""
        return {}


def _with_default(table: Any, path: list[str], value: Any) -> Any:
    """A raw table with a value at a path, unless it has one there or a field that excludes it."""
    name, *below = path
    if not isinstance(table, Mapping):
        return table
    if below:
        return {**table, name: _with_default(table.get(name, {}), below, value)}
    stated = {field for field, each in table.items() if each is not None}
    if name in table or name in excluded_by(stated, EXCLUSIVE_IN_CENSORING):
        return table
    return {**table, name: value}
