"""A [scenario] that names a generator. docs/your-study.md describes each field."""

import inspect
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from simstudy.core import wording
from simstudy.core.errors import refuse, suggest, within
from simstudy.core.expression import Expression
from simstudy.core.fingerprint import fingerprint
from simstudy.core.spec import Label, find
from simstudy.core.usercode import UserCode
from simstudy.metrics.estimands import Estimand, Standardised
from simstudy.outcomes import Outcome, Recording, Survival, outcome_named
from simstudy.outcomes.sample import Schema
from simstudy.sources.description import Design, settings
from simstudy.sources.facts import SourceFacts
from simstudy.sources.generator.draws import Draws, Trial, trial_of
from simstudy.sources.generator.frames import HIDDEN
from simstudy.sources.generator.source import Generated, GeneratedWithTruth
from simstudy.sources.landmark import Landmarked
from simstudy.sources.simulator import (
    HIDDEN_COVARIATES,
    METHOD,
    WEIGHTS,
    Simulator,
    describe_landmark,
)

if TYPE_CHECKING:
    import xarray as xr

Function = Annotated[UserCode, PlainValidator(UserCode.function)]
_FUNCTIONS = ("generator", "per_replicate", "true_survival", "true_prediction")
_MOST_ARMS = 5  # values of a number that is taken for a code
_FROM_ENTRY = "Horizons count from each test patient's entry, given no event by then."


class Generator(Simulator):
    """A user's function `draw(n, rng, **parameters)`, and what they state of its truth."""

    section = "scenario"
    lack_of_oracle = "the oracle of a generator needs true_survival, or true_prediction"
    exclusive_fields = (("true_survival", "true_prediction"),)

    generator: Function
    per_replicate: Function | None = None
    true_survival: Function | None = None
    true_prediction: Function | None = None  # for the other outcomes
    parameters: dict[str, Any] = Field(default_factory=dict)
    outcome: str | None = None  # by default, that whose columns the generator returns
    time_unit: Label | None = None

    @classmethod
    def refuse_unknown_keys(cls, keys: Iterable[str]) -> None:
        for key in keys:
            hint = suggest(key, cls.known_keys())
            raise refuse(key, f"does not go with a generator, which draws all the data. {hint}")

    @model_validator(mode="after")
    def _check(self) -> Self:
        if taken := self.parameters.keys() & {"n", "rng", "test", "X", "times"}:
            raise refuse(f"parameters.{min(taken)}", "is an argument of ours. Choose another name.")
        if self.true_survival and self.outcome_type is not Survival:
            problem = f"is not for a {self.outcome_type.name} outcome. Give true_prediction."
            raise refuse("true_survival", problem)
        for field in ("n_train", "n_test"):
            self.check_rows(field, getattr(self, field) or 0)
        if self.landmark or self.true_prediction:
            self.check_landmark()
            is_conditional = self.landmark or self._trial.tested.response.recording.has_entry
            if is_conditional and self.true_prediction:
                raise refuse(
                    "true_prediction",
                    "gives the incidence from time 0, which does not tell that from a landmark or "
                    "from a late entry. Leave it out.",
                )
            if self.true_survival and self.recording_from_start.has_changes:
                raise refuse(
                    "true_survival",
                    "gives survival from the first values, which does not tell that from the "
                    "values at a landmark. Leave it out.",
                )
        return self

    def check_cells(self, cells: Sequence[Self], estimands: Mapping[str, Estimand]) -> None:
        """A misspelt parameter would give a sweep whose cells are all alike."""
        truths = [each.truth for each in estimands.values()]
        used = {name for each in find(truths, Expression) for name in each.names}
        for cell in cells:
            cell._check_arms(estimands)
            functions = find([*(getattr(cell, field) for field in _FUNCTIONS), truths], UserCode)
            taken = {name for each in functions for name in each.taken_from(cell.parameters)}
            if unused := cell.parameters.keys() - taken - used:
                hint = suggest(min(unused), inspect.signature(cell.generator.target).parameters)
                raise refuse(f"parameters.{min(unused)}", f"no function takes it. {hint}")

    def _check_arms(self, estimands: Mapping[str, Estimand]) -> None:
        """Arms that are coded 1 and 2 would be compared with an arm 0, which nobody is in."""
        numbers = self._trial.sample.X.select_dtypes("number")
        for name, each in estimands.items():
            if isinstance(each, Standardised) and each.of in numbers:
                codes = sorted(numbers[each.of].dropna().unique())
                for value in (x for x, _ in each.arms if x not in codes):
                    if 1 < len(codes) <= _MOST_ARMS:
                        raise refuse(
                            "generator",
                            f"codes {each.of} as {wording.listed(map(wording.level, codes))}, and "
                            f"the estimand {name} sets it to {value:g}. Code two arms as 0 and 1, "
                            "or any number as text.",
                        )

    @cached_property
    def _draws(self) -> Draws:
        return Draws(self.generator, self.per_replicate, self.parameters)

    @cached_property
    def _trial(self) -> Trial:
        with within("outcome"):
            stated = None if self.outcome is None else outcome_named(self.outcome)
        return trial_of(self._draws, self.n_train, stated)

    @property
    def outcome_type(self) -> Outcome:
        return self._trial.sample.outcome

    @cached_property
    def columns(self) -> Schema:
        return {x: levels for x, levels in self._trial.schema.items() if not x.startswith(HIDDEN)}

    @cached_property
    def indicators(self) -> Collection[str]:
        numbers = self._trial.sample.X.select_dtypes("number")
        return [name for name, values in numbers.items() if values.dropna().isin([0, 1]).all()]

    @cached_property
    def continuous_covariates(self) -> Collection[str]:
        X = self._trial.sample.X
        return [name for name, values in X.items() if values.nunique() > 0.9 * len(X)]

    @property
    def has_true_predictions(self) -> bool:
        return bool(self.true_survival or self.true_prediction)

    @property
    def has_true_estimands(self) -> bool:
        return True

    def truth_varies(self, estimand: Estimand) -> bool:
        if not self.per_replicate or isinstance(estimand.truth, float):
            return False
        drawn = self._trial.drawn
        if isinstance(estimand.truth, Expression):
            return not drawn.keys().isdisjoint(estimand.truth.names)
        if estimand.truth is None:
            return self.has_true_predictions and type(estimand) is not Estimand
        return bool(estimand.truth.taken_from(drawn))

    @property
    def recording_from_start(self) -> Recording:
        return self._trial.sample.response.recording

    @property
    def can_be_scored(self) -> bool:
        return not self._trial.tested.response.recording.has_intervals

    def prepare(self) -> Any:
        """Test patients who may enter late, or have several rows, are scored as a table's."""
        source = self._from_start()
        has_periods = self.can_be_scored and self._trial.tested.response.further_columns()
        return Landmarked.of(source, self.landmark) if self.landmark or has_periods else source

    def _from_start(self) -> Generated:
        if self.n_train is None:
            raise refuse("n_train", "is required. To search for a size, use `simstudy plan`.")
        fields = self.outcome_type, self.n_train, self.n_test, self._draws, self._trial.schema
        if truth := self.true_survival or self.true_prediction:
            field = "true_survival" if self.true_survival else "true_prediction"
            return GeneratedWithTruth.of(Generated(*fields), truth, field, self._trial)
        return Generated(*fields)

    # What the results keep

    def __plain__(self, fields: dict[str, Any]) -> dict[str, Any]:
        names = {x: repr(fields[x]) for x in _FUNCTIONS if fields.get(x) and not fields[x].version}
        return fields | names

    def __fingerprint__(self) -> str:
        return fingerprint({name: each for name, each in self if name != "time_unit"})

    def facts(self, cells: Sequence[Self], replicates: int) -> SourceFacts:
        """The first paragraph of the generator's docstring is its author's description of it."""
        own = (inspect.getdoc(self.generator.target) or "").partition("\n\n")[0]
        is_shared = all(cell.generator == self.generator for cell in cells)
        has_hidden = len(self.columns) < len(self._trial.schema)
        is_weighted = self.outcome_type.prediction_dims
        from_entry = self._trial.tested.response.recording.has_entry and not self.landmark
        return self.declare(
            method=" ".join([METHOD, *[WEIGHTS] * bool(is_weighted), *[_FROM_ENTRY] * from_entry]),
            time_unit=self.time_unit,
            unknown_effect="either is not one constant or cannot be computed",
            description=[" ".join(own.split()).rstrip(".") + "."] if own and is_shared else [],
            caveats=[HIDDEN_COVARIATES] if has_hidden and self.has_true_predictions else [],
        )

    @classmethod
    def described(
        cls, facts: SourceFacts, study: Mapping[str, Any], results: "xr.Dataset | None"
    ) -> SourceFacts:
        design = Design(facts, study, results)
        sentences = [f"The data were drawn by the function {design.take('generator')}."]
        sentences += facts.description
        if isinstance(parameters := design.fields.get("parameters"), dict) and parameters:
            values = (f"{name} was {settings(value)}" for name, value in parameters.items())
            sentences.append(f"Of its parameters, {wording.listed(values)}.")
        if drawn := design.take("per_replicate"):
            sentences.append(f"Further parameters were drawn for each replicate by {drawn}.")
        if truth := design.take("true_survival") or design.take("true_prediction"):
            sentences.append(f"The true model was given by {truth}.")
        sentences += describe_landmark(design)
        sizes = "" if design.is_brief else design.sizes(f"{design.take('n_train')} patients")
        return facts.model_copy(update={"description": sentences, "sample_sizes": sizes})
