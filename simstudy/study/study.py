"""A study: a scenario, a sweep, models, what to evaluate, and a seed."""

from collections.abc import Mapping
from functools import cached_property
from math import prod
from typing import Annotated, Any, NamedTuple, Self

from pydantic import Field, PlainValidator, ValidationInfo, field_validator, model_validator

from simstudy.cohort.resampling import Resampling
from simstudy.core.errors import InputError, refuse, suggest, within
from simstudy.core.spec import Label, Spec, Whole, changed
from simstudy.metrics.binary_measures import FALSE_POSITIVE_RATES
from simstudy.metrics.calibration import DECILES
from simstudy.metrics.measure import Measure, Variable
from simstudy.models.spec import ModelSpec
from simstudy.scenario.censoring import Censoring
from simstudy.scenario.scenario import Scenario
from simstudy.scenario.simulation import PANEL_SIZE, check_horizons
from simstudy.study.evaluate import Evaluate
from simstudy.study.outcomes import OUTCOMES, Outcome
from simstudy.study.plan import Plan
from simstudy.study.questions import Published, Replicates, Until
from simstudy.study.sweep import Settings, Sweep, describe

MAX_RESULTS = 10**9  # numbers in the Dataset, which is held in memory
OF_THE_DATA = (Variable("train_rows", "Training rows"), Variable("train_events", "Training events"))
_RESERVED = {
    "status",
    "reason",
    "seconds",
    "train_rows",
    "train_events",
    "true_effect",
    "panel_true",
}


class Cell(NamedTuple):
    """One point of the sweep."""

    settings: Settings
    source: Any  # a Scenario or a Resampling
    models: dict[str, ModelSpec]

    @property
    def context(self) -> str:
        return f" (in the cell {describe(self.settings)})" if self.settings else ""


class Study(Spec):
    """Everything that decides a study's numbers. A TOML file holds the same fields.

    >>> study = Study(
    ...     Scenario(n_train=300, covariates=2, linear="x1"),
    ...     models={"cox": {"kind": "cox"}},
    ...     sweep={"signal": [0.5, 1.0]},
    ... )
    >>> [cell.source.signal for cell in study.cells]
    [0.5, 1.0]
    """

    title: Label = "Simulation study"
    seed: Annotated[Whole, Field(ge=0, lt=10**100)] = 1
    replicates: Replicates = 20
    scenario: Scenario | None = None
    data: Resampling | None = None
    sweep: Annotated[Sweep, PlainValidator(Sweep.read)] = Sweep({})
    models: Annotated[dict[Label, Any], Field(min_length=1, max_length=100)] = Field(
        default=None, validate_default=True
    )
    evaluate: Evaluate = Evaluate()
    until: Until | None = None
    published: Published | None = None
    plan: Plan | None = None

    rivals = (("replicates", "until"), ("scenario", "data"))

    def __init__(self, /, *first: Any, **fields: Any) -> None:
        """The scenario, and then the models, may be given without their names."""
        super().__init__(
            **dict(zip(("scenario", "models")[: len(first)], first, strict=True)), **fields
        )

    @field_validator("models", mode="wrap")
    @classmethod
    def _read_models(cls, models: Any, check: Any, info: ValidationInfo) -> dict[str, ModelSpec]:
        """The outcome decides what a kind means, so a faulty source leaves the models unread."""
        if not (source := info.data.get("scenario") or info.data.get("data")):
            return {}
        outcome = OUTCOMES[source.outcome_kind]
        if models is None:
            models = outcome.default_models | (
                {"oracle": "oracle"} if info.data["scenario"] else {}
            )
        return _read(outcome, check(models))

    @property
    def source(self) -> Scenario | Resampling:
        if not (source := self.scenario or self.data):
            raise refuse("scenario", "is required; or else data, to resample a table")
        return source

    @property
    def outcome(self) -> Outcome:
        return OUTCOMES[self.source.outcome_kind]

    @model_validator(mode="before")
    @classmethod
    def _borrow_from_sweep(cls, fields: Any) -> Any:
        """A swept field that [scenario] lacks starts from the first cell's value."""
        if "sweep" not in fields or not isinstance(fields.get("scenario"), Mapping):
            return fields
        with within("sweep"):
            cells = list((sweep := Sweep.read(fields["sweep"])).cells())
        scenario = fields["scenario"]
        for path in ("covariates", "baseline", "censoring", "event_risk", "outcome"):
            for swept in (each for each in cells[0] if each.split(".")[0] == path):
                if all(swept in cell for cell in cells):
                    scenario = _with_default(scenario, swept.split("."), cells[0][swept])
        return {**fields, "scenario": scenario, "sweep": sweep}

    @cached_property
    def cells(self) -> list[Cell]:
        with within("sweep"):
            targets = {path: self._locate(path) for path in self.sweep.paths}
            if len(set(targets.values())) < len(targets):
                raise InputError("names one field twice, under different paths")
            for path, (part, name, *setting) in targets.items():
                if part == "models" and setting and setting[0] in (self.models[name].tune or ()):
                    raise refuse(
                        path, "is also tuned, which would override it. Do one or the other."
                    )
        cells, base = [], {"scenario": self.source, "models": self.models}
        for settings in self.sweep.cells():
            with within("", Cell(settings, self.source, self.models).context):
                parts = changed(base, {targets[path]: value for path, value in settings.items()})
                if parts["scenario"].outcome_kind != self.outcome.name:
                    raise refuse("sweep", "cannot change the kind of outcome")
                with within("models"):
                    cells.append(
                        Cell(settings, parts["scenario"], _read(self.outcome, parts["models"]))
                    )
        return cells

    def _locate(self, path: str) -> tuple[str, ...]:
        """The full path of a swept field. "scenario." and "models." may be left out."""
        parts = tuple(path.split("."))
        if parts[0] not in ("scenario", "models"):
            is_model = parts[0] in self.models and parts[0] not in Scenario.model_fields
            parts = ("models" if is_model else "scenario", *parts)
        if self.data and parts[0] != "models":
            raise refuse(path, "with data, only the settings of models can be swept")
        known = self.models if parts[0] == "models" else Scenario.model_fields
        if len(parts) < 2 or parts[1] not in known:
            hint = suggest(parts[:2][-1], [*Scenario.model_fields, *self.models])
            raise refuse(path, f"is not a field of the scenario or a model's setting. {hint}")
        return parts

    @cached_property
    def measures(self) -> dict[str, Measure]:
        with within("evaluate"):
            return self.evaluate.chosen(self.outcome.measures, has_truth=not self.data)

    @cached_property
    def variables(self) -> list[Variable]:
        """What each record holds."""
        return [variable for measure in self.measures.values() for variable in measure.variables]

    @cached_property
    def coordinates(self) -> dict[str, list[Any]]:
        """The labels of every dimension of the results but `replicate`."""
        inner: dict[str, Any] = {
            "horizon": self.evaluate.horizons,
            "decile": range(1, DECILES + 1),
            "effect": self.evaluate.effects,
            "patient": range(1, PANEL_SIZE + 1),
            "time": self.evaluate.asked().times,
            "false_positive_rate": FALSE_POSITIVE_RATES.tolist(),
        }
        used = {dim: list(inner[dim]) for variable in self.variables for dim in variable.dims}
        return {**self.sweep.coordinates, "model": list(self.models), **used}

    @property
    def checkpoints(self) -> list[int]:
        """The numbers of replicates at which the run may stop."""
        return (
            self.until.checkpoints()
            if self.until
            else [self.data.splits if self.data else self.replicates]
        )

    def account(self) -> dict[str, Any]:
        """What was read from a table, and those fields fitted to a pilot that the cells use."""
        account = self.source.account()
        if self.scenario and (pilot := self.scenario.pilot):
            sources = (cell.source for cell in self.cells if cell.source.pilot)
            used = [
                each.account()["fitted"] for each in sources if each.pilot.signal == pilot.signal
            ]
            account["fitted"] = {
                name: value if all(each.get(name) == value for each in used) else "varies by cell"
                for name, value in account["fitted"].items()
                if not used or any(name in each for each in used)
            }
        return account

    def __plain__(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {
            name: each for name, each in fields.items() if not (self.data and name == "replicates")
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_data()
        self._check_results()
        for cell in self.cells:
            with within("", cell.context):
                check_horizons(
                    [*self.evaluate.horizons, self.evaluate.curve_until or 0], cell.source.reach
                )
                with within("evaluate"):
                    self.evaluate.check(cell.source.columns)
                for name, model in cell.models.items():
                    with within(f"models.{name}"):
                        model.check(cell.source.columns)
        if (reference := self.evaluate.delong) and reference not in self.models:
            raise refuse(
                "evaluate.delong", f"unknown model {reference!r}. {suggest(reference, self.models)}"
            )
        if self.evaluate.near_best and len({"n_train", "events"} & set(self.sweep.grid)) != 1:
            raise refuse("evaluate.near_best", "needs a sweep over n_train or events")
        swept = list(self.sweep.coordinates)
        dims = {each.name: [*swept, "model", *each.dims] for each in self.variables}
        dims |= {each.name: swept for each in OF_THE_DATA}
        if self.plan:
            with within("plan"):
                self.plan.check(self.evaluate, self.outcome.measures)
        if self.until:
            with within("until"):
                self.until.check(dims, self.coordinates)
        for number, figure in enumerate(self.published.figures if self.published else (), 1):
            with within(f"published.figures.{number}"):
                figure.check(dims, self.coordinates)
        return self

    def _check_data(self) -> None:
        if not isinstance(self.source, Resampling):
            return
        for field in ("replicates", "until", "plan"):
            if self.stated().get(field):
                raise refuse(field, "does not go with data, whose folds and repeats set the splits")
        for name, model in self.models.items():
            if model.kind == "oracle":
                raise refuse(f"models.{name}", "real data have no oracle")
        if self.source.resampling == "loo" and not isinstance(
            self.evaluate.threshold, float | None
        ):
            raise refuse("evaluate.threshold", "with loo, give the threshold as a number")
        if self.source.resampling == "loo" and self.evaluate.delong:
            raise refuse("evaluate.delong", "needs one fit of each model, so use holdout")

    def _check_results(self) -> None:
        names = [
            *_RESERVED,
            "replicate",
            "horizon",
            "decile",
            "effect",
            "patient",
            "model",
            "time",
            "repeat",
            "fold",
            "overlap",
        ]
        names += [*self.sweep.paths, "cell", *(variable.name for variable in self.variables)]
        if clash := next((name for name in names if names.count(name) > 1), None):
            raise refuse("evaluate", f"two parts of the results would be named {clash!r}")
        width = sum(
            prod(len(self.coordinates[dim]) for dim in each.dims) for each in self.variables
        )
        cells = prod(map(len, self.sweep.coordinates.values()))
        if (size := cells * len(self.models) * self.checkpoints[-1] * (width + 3)) > MAX_RESULTS:
            raise refuse(
                "replicates",
                f"the results would hold {size:,} numbers, and the limit is {MAX_RESULTS:,}. "
                "Use fewer replicates, cells or horizons.",
            )


def _read(outcome: Outcome, models: Mapping[str, Any]) -> dict[str, ModelSpec]:
    specs = {}
    for name, model in models.items():
        with within(name):
            specs[name] = outcome.read_model(model)
    return specs


def _with_default(table: Any, path: list[str], value: Any) -> Any:
    """A raw table with a value at a path, unless it has one there or its rival beside it."""
    if not isinstance(table, Mapping) or (len(path) == 1 and path[0] in table):
        return table
    if len(path) > 1:
        return {**table, path[0]: _with_default(table.get(path[0], {}), path[1:], value)}
    return table if path[0] in Censoring.displaced_by(table) else {**table, path[0]: value}
