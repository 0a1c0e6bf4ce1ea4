"""A study: a source of data, a sweep, models, what to evaluate, and a seed."""

from collections.abc import Mapping
from functools import cached_property
from math import prod
from typing import Annotated, Any, Self, cast

from pydantic import (
    Field,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from simstudy.core.errors import refuse, require_known, within
from simstudy.core.spec import Label, Spec, Whole, plain
from simstudy.core.wording import Summarised, Summary, count
from simstudy.metrics.assessment import MeasureSettings
from simstudy.metrics.estimands import (
    Coefficient,
    Estimand,
    Standardised,
    read_estimand,
    terms_in,
    with_effects,
)
from simstudy.metrics.measure import AXES, COMPARATOR, Measure, Measures, measures_of
from simstudy.metrics.rounds import parts_of
from simstudy.metrics.truth import REPLICATES_TRUTH
from simstudy.metrics.variable import OF_THE_DATA, Variable
from simstudy.models.catalogue import defaults_of, suited_defaults
from simstudy.models.facts import facts_of_models
from simstudy.outcomes import Outcome
from simstudy.sources.facts import EstimandFacts, SourceFacts
from simstudy.sources.scenario import Scenario
from simstudy.sources.simulator import METHOD_WITHOUT_TEST
from simstudy.sources.source import SOURCES, SourceSpec, check_horizons
from simstudy.sources.table.resampling import Resampling
from simstudy.study.cells import Cell, Models, cells_of, read_models
from simstudy.study.evaluate import Evaluate
from simstudy.study.landmarks import with_landmarks
from simstudy.study.plan import Plan
from simstudy.study.quantities import Published, Replicates, Until
from simstudy.study.sweep import Sweep

MAX_RESULTS = 10**9  # numbers in the Dataset, which is held in memory
_NOTHING_TO_ESTIMATE = (
    "only estimates or tests, so it needs a scenario, with [estimands] or effects in [evaluate]"
)
_NO_EXACT_TIMES = (
    "gives intervals, against which no prediction can be scored. Give it the argument test, and "
    "return time and event when that is true; or ask only for estimands."
)
_OWN_LANDMARK = (
    'of one model is only for estimating, with measures = ["effects"]. To predict from a landmark, '
    "give every model the same, as landmarks in [evaluate]."
)
_RESERVED = (  # names in the results, besides those of the measures' axes
    *("status", "reason", "seconds", "train_rows", "train_events", "panel_true"),
    *("is_oracle", "is_subdistribution", "is_marginal", "is_mediated", COMPARATOR),
    *("cell", "model", "replicate", "repeat", "fold", "round", "round_size", "overlap"),
)


class Study(Summarised, Spec):
    """Everything that decides a study's numbers. A TOML file holds the same fields.

    Parameters
    ----------
    scenario : Scenario or dict
        The data-generating process, or its `generator`. It may be given first, without its name.
    models : dict, optional
        From each model's name to its kind, a table of its settings, or a model of your own. It may
        be given second, without its name. By default: Cox, spline Cox, a forest and the oracle;
        or for the plan of a validation, the oracle alone.
    data : dict, optional
        In place of a scenario, a table and how to resample it.
    sweep : dict or list of dict, optional
        From fields to their levels, or a list of cells.
    estimands : dict, optional
        From a name to what the models estimate or test, with its kind or its truth.
    evaluate : dict, optional
        The horizons and the measures.
    replicates : int, default 20
        The number of data sets in each cell.
    until : dict, optional
        In place of `replicates`, the Monte Carlo error at which to stop.
    plan : dict, optional
        The targets of a sample-size plan.
    published : dict, optional
        Figures to set beside the results.
    seed : int, default 1
        It fixes every number.
    title : str, optional
        The report's heading.

    Examples
    --------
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
    source: SourceSpec  # given under the name of its section
    sweep: Annotated[Sweep, PlainValidator(Sweep.read)] = Sweep({})
    models: Annotated[dict[Label, Any], Field(min_length=1, max_length=100)] = Field(
        default=None, validate_default=True
    )
    estimands: Annotated[
        dict[Label, Annotated[Estimand, PlainValidator(read_estimand)]], Field(max_length=1000)
    ] = Field(default_factory=dict)
    evaluate: Evaluate = Evaluate()
    until: Until | None = None
    published: Published | None = None
    plan: Plan | None = None

    exclusive_fields = (("replicates", "until"),)

    def __init__(self, /, *first: Any, **fields: Any) -> None:
        unnamed = dict(zip(("scenario", "models")[: len(first)], first, strict=True))
        fields = dict(**unnamed, **fields)
        if fields.get("models") is None and Plan.is_of_validation(fields.get("plan")):
            fields["models"] = {"oracle": "oracle"}
        if fields.get("plan") is not None:
            fields.setdefault("title", "Sample-size plan")
        fields = self._with_source(with_landmarks(fields))
        super().__init__(**fields | {"source": fields["source"].for_every_cell()})

    @classmethod
    def known_keys(cls) -> list[str]:
        return [*SOURCES, *(name for name in cls.model_fields if name != "source")]

    @classmethod
    def _with_source(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """The fields, with whichever section states a source read as `source`."""
        carried = fields.pop("source") if isinstance(fields.get("source"), SourceSpec) else None
        cls.refuse_unknown_keys(fields)
        sections = {name: fields.pop(name, None) for name in SOURCES}
        stated = [name for name, table in sections.items() if table is not None]
        if len(stated) > 1:
            raise refuse(stated[1], f"give either {stated[0]} or {stated[1]}, not both")
        if not stated and carried is None:
            raise refuse("scenario", "is required; or else data, to resample a table")
        if not stated:
            return fields | {"source": carried}
        kind = SOURCES[stated[0]]
        table = sections[stated[0]]
        if "sweep" in fields and isinstance(table, Mapping):
            with within("sweep"):
                fields["sweep"] = Sweep.read(fields["sweep"])
            table = kind.with_swept(table, fields["sweep"].always_set())
        with within(kind.section):
            return fields | {"source": kind.read(table)}

    @field_validator("models", mode="wrap")
    @classmethod
    def _read_models(cls, models: Any, check: Any, info: ValidationInfo) -> Models:
        source = info.data["source"]
        if models is None:
            models = suited_defaults(source, defaults_of(source.outcome_type).models)
            if source.has_true_predictions:
                models = models | {"oracle": "oracle"}
        return read_models(source.outcome_type, check(models))

    @field_validator("until", "published")
    @classmethod
    def _name_measures(cls, stated: Until | Published | None, info: ValidationInfo) -> Any:
        if stated is None or "models" not in info.data:
            return stated
        predicts = any(model.predicts for model in info.data["models"].values())
        primary = info.data["source"].outcome_type.words.primary_measure
        return stated.or_measure(primary if predicts else "estimate")

    @property
    def scenario(self) -> Scenario | None:
        return cast(Scenario, self.source) if self.source.section == Scenario.section else None

    @property
    def data(self) -> Resampling | None:
        return self.source if isinstance(self.source, Resampling) else None

    @property
    def outcome(self) -> Outcome:
        return self.source.outcome_type

    @property
    def known_measures(self) -> Measures:
        """All that its outcome has, whether or not the study computes them."""
        return measures_of(self.outcome)

    @cached_property
    def cells(self) -> list[Cell]:
        return cells_of(self.sweep, Cell({}, self.source, self.models))

    @cached_property
    def all_estimands(self) -> dict[str, Estimand]:
        """Those of `estimands`, after the coefficients that `evaluate.effects` is short for."""
        return with_effects(self.estimands, self.evaluate.effects, self.source.columns)

    @cached_property
    def evaluation(self) -> Evaluate:
        """`evaluate`, with every estimand among its effects."""
        if not self.estimands:
            return self.evaluate
        return self.evaluate.replace(effects=list(self.all_estimands))

    @property
    def settings(self) -> MeasureSettings:
        return self.evaluate.settings()._replace(estimands=self.all_estimands)

    @cached_property
    def measures(self) -> dict[str, Measure]:
        source = self.source
        can_predict = source.can_be_scored and any(x.predicts for x in self.models.values())
        with within("evaluate"):
            measures = self.evaluation.chosen(
                self.outcome, source.has_true_predictions, source.validation, can_predict
            )
        estimands = self.all_estimands.values()
        if any(cell.source.truth_varies(each) for cell in self.cells for each in estimands):
            measures["true_effect"] = REPLICATES_TRUTH
        return measures

    @property
    def scores_predictions(self) -> bool:
        """If not, it draws no test data."""
        return any(each.needs_predictions for each in self.measures.values())

    @cached_property
    def variables(self) -> list[Variable]:
        """What each record holds: the measures' own variables, and the parts of any intervals."""
        variables = [each for measure in self.measures.values() for each in measure.variables]
        if design := self.source.design:
            stated = self.evaluate.censoring_weights
            chose_cox = stated == "auto" and self.source.weights_used(stated) == "cox"
            with within("evaluate"):
                for name, measure in self.measures.items():
                    variables += parts_of(name, measure, design, chose_cox)
        return variables

    @property
    def of_the_data(self) -> tuple[Variable, ...]:
        """What each record holds of its training data: the rows, and any events."""
        return OF_THE_DATA if self.outcome.words.counted else OF_THE_DATA[:1]

    @cached_property
    def coordinates(self) -> dict[str, list[Any]]:
        """The labels of every dimension of the results but `replicate`."""
        settings = self.settings
        dims = (dim for variable in self.variables for dim in variable.dims)
        inner = {
            dim: list(self.models if dim == COMPARATOR else AXES[dim].labels(settings))
            for dim in dims
        }
        return {**self.sweep.coordinates, "model": list(self.models), **inner}

    @property
    def checkpoints(self) -> list[int]:
        """The numbers of replicates at which the run may stop."""
        if self.until:
            return self.until.checkpoints()
        return [self.source.replicates or self.replicates]

    def facts(self) -> SourceFacts:
        """What the source declares, for this sweep."""
        facts = self.source.facts([cell.source for cell in self.cells], self.checkpoints[-1])
        weights = self.source.weights_used(self.evaluate.censoring_weights)
        if not self.scores_predictions:
            facts = facts.model_copy(update={"method": METHOD_WITHOUT_TEST, "caveats": []})
        return facts.model_copy(
            update={
                "censoring_weights": weights,
                "has_test_data": self.scores_predictions,
                "estimands": self._estimand_facts(facts),
            }
        )

    def _estimand_facts(self, facts: SourceFacts) -> dict[str, EstimandFacts]:
        return {
            name: EstimandFacts(
                phrase=each.label or each.phrase(name, facts.words, facts.time),
                benefit=each.benefit,
                has_null=each.has_null,
                term=each.of if isinstance(each, Coefficient) else None,
                is_stated=each.truth is not None,
            )
            for name, each in self.all_estimands.items()
        }

    def _summarise(self) -> Summary:
        source = (
            f"[{self.source.section}], with a {self.outcome.name} outcome and "
            f"{count(len(self.source.columns), 'covariate')}"
        )
        if not self.plan:
            bound = "up to " if self.until else ""
            source += f", in {bound}{count(self.checkpoints[-1], 'replicate')}"
        labels = (each.label.title for each in facts_of_models(self.models).values())
        lines = [f"Data: {source}", f"Models: {', '.join(labels)}"]
        if self.sweep.coordinates:
            lines.append(f"Sweep: {self.sweep.in_brief()}")
        if self.plan:
            lines.append(f"Targets: {', '.join(self.plan.targets)}")
        else:
            lines.append(f"Measures: {', '.join(self.measures)}")
        return Summary(self.title, [*lines, f"Seed: {self.seed}"])

    @model_serializer
    def _as_in_a_file(self) -> dict[str, Any]:
        """So that `model_dump` gives the tables of a study file."""
        return plain(self)

    def __plain__(self, fields: dict[str, Any]) -> dict[str, Any]:
        if self.source.replicates or (self.plan and "replicates" not in self.stated()):
            fields.pop("replicates", None)
        if not self.estimands:
            del fields["estimands"]
        keys = {"source": self.source.section}
        return {keys.get(name, name): value for name, value in fields.items()}

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._check_against_source()
        self._check_estimands()
        self._check_results()
        for cell in self.cells:
            with within("", cell.context):
                self._check_cell(cell)
        with within(self.source.section):
            self.source.check_cells([cell.source for cell in self.cells], self.estimands)
        if self.evaluate.delong:
            require_known("model", self.evaluate.delong, self.models, "evaluate.delong")
        if self.evaluate.near_best and len({"n_train", "events"} & set(self.sweep.grid)) != 1:
            raise refuse("evaluate.near_best", "needs a sweep over n_train or events")
        if self.plan:
            with within("plan"):
                self.plan.check(self.evaluation, self.known_measures)
        self._check_quantities()
        return self

    def refuse_what_a_plan_ignores(self) -> None:
        """These fields serve a run of the same study, so they are refused only when planning."""
        assert self.plan
        for field in ("replicates", "until"):
            if self.stated().get(field):
                raise refuse(field, "a plan chooses the number of replicates itself. Remove it.")
        if self.published:
            raise refuse("published", "a plan is not set beside published figures. Remove it.")
        unused = [
            f"custom.{name}" for name in self.evaluate.custom if name not in self.plan.targets
        ]
        for field in ("measures", "curve_until", "near_best", "delong"):
            if getattr(self.evaluate, field):
                unused.append(field)
        if unused:
            raise refuse(
                f"evaluate.{unused[0]}", "a plan measures only what its targets name. Remove it."
            )

    def _check_against_source(self) -> None:
        source = self.source
        for field in ("replicates", "until", "plan"):
            if source.replicates and self.stated().get(field):
                raise refuse(field, f"does not go with {source.section}, {source.fixed_by}")
        for name, model in self.models.items():
            if not (model.is_fitted or source.has_true_predictions):
                raise refuse(f"models.{name}", source.lack_of_oracle)
            if model.learns and source.trains_on_test:
                raise refuse(f"models.{name}", "would be scored on the rows that it was fitted to")
        if source.validation and "landmark" in self.sweep.paths:
            raise refuse("evaluate.landmarks", "a validation takes only one landmark at a time")
        if source.validation and self.sweep.paths:
            raise refuse("sweep", "does not go with a validation. List each setting as a model.")
        if source.has_one_fit:
            return
        if not isinstance(self.evaluate.threshold, float | None):
            raise refuse("evaluate.threshold", "with loo, give the threshold as a number")
        if self.evaluate.delong:
            raise refuse("evaluate.delong", "needs one fit of each model, so use holdout")

    def _check_estimands(self) -> None:
        if self.all_estimands and not self.source.has_true_estimands:
            field = "estimands" if self.estimands else "evaluate.measures"
            raise refuse(field, "effects needs the truth, which only a scenario knows")
        if not self.source.can_be_scored and not (
            self.all_estimands and not self.evaluate.horizon_labels
        ):
            raise refuse("scenario.generator", _NO_EXACT_TIMES)
        for name, model in self.models.items():
            if not (model.predicts or self.all_estimands or self.plan):
                raise refuse(f"models.{name}", _NOTHING_TO_ESTIMATE)

    def _check_cell(self, cell: Cell) -> None:
        source = cell.source
        extrapolates = any(model.extrapolates for model in cell.models.values())
        latest = source.max_test_horizon if extrapolates else source.max_horizon
        check_horizons([*self.evaluate.horizons, self.evaluate.curve_until or 0], latest)
        for name, estimand in self.all_estimands.items():
            if name not in self.estimands:
                terms = terms_in(source.columns)
                require_known("covariate or level", name, terms, "evaluate.effects")
            with within(f"estimands.{name}"):
                estimand.check(self.outcome, source.columns)
                has_landmark = any(each.landmark for each in (source, *cell.models.values()))
                if has_landmark and isinstance(estimand, Standardised):
                    raise refuse("at", "counts from time 0, and so does not go with a landmark")
        for name, model in cell.models.items():
            with within(f"models.{name}"):
                model.check(source.columns)
                if model.landmark and (source.landmark or self.scores_predictions):
                    raise refuse("landmark", _OWN_LANDMARK)
                model.check_strata(source.continuous_covariates)
                model.check_times(self.evaluate.settings().horizons)
                if self.all_estimands:
                    model.check_estimands(self.all_estimands, source.columns, source.indicators)

    def _check_quantities(self) -> None:
        swept = list(self.sweep.coordinates)
        dims = {each.name: [*swept, "model", *each.dims] for each in self.variables}
        dims |= {each.name: swept for each in self.of_the_data}
        if self.until:
            with within("until"):
                self.until.check(dims, self.coordinates)
        for number, figure in enumerate(self.published.figures if self.published else (), 1):
            with within(f"published.figures.{number}"):
                figure.check(dims, self.coordinates)

    def _check_results(self) -> None:
        variables = (variable.name for variable in self.variables)
        names = [*_RESERVED, *AXES, *self.sweep.paths, *variables]
        if self.measures.get("true_effect") is not REPLICATES_TRUTH:
            names.append("true_effect")
        if clash := next((name for name in names if names.count(name) > 1), None):
            raise refuse("evaluate", f"two parts of the results would be named {clash!r}")
        sizes = {dim: len(labels) for dim, labels in self.coordinates.items()}
        width = sum(prod(sizes[dim] for dim in each.dims) for each in self.variables)
        cells = prod(sizes[dim] for dim in self.sweep.coordinates)
        if (size := cells * len(self.models) * self.checkpoints[-1] * (width + 3)) > MAX_RESULTS:
            raise refuse(
                "replicates",
                f"the results would hold {size:,} numbers, and the limit is {MAX_RESULTS:,}. "
                "Use fewer replicates, cells or horizons.",
            )
