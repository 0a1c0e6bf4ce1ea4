"""What a study says of any model: its kind, the covariates it sees, and how it is tuned."""

import inspect
import pkgutil
from collections.abc import Callable, Collection, Mapping
from enum import Enum
from functools import cache, partial
from importlib import import_module
from math import prod
from typing import Annotated, Any, ClassVar, Literal, Self

from numpy.typing import NDArray
from pydantic import Field, model_validator

from simstudy.core.errors import InputError, refuse, require_known, suggest, within
from simstudy.core.expression import Expression
from simstudy.core.fingerprint import fingerprint
from simstudy.core.spec import Label, Number, Positive, Spec
from simstudy.metrics.blocks import BlockFitter
from simstudy.metrics.estimands import Estimand
from simstudy.models.base import require_suited
from simstudy.models.facts import ModelFacts, ModelLabel
from simstudy.models.pipeline.fitter import Fitter, Recipe, Step
from simstudy.models.pipeline.pipeline import ModelPipeline
from simstudy.models.pipeline.recording import Reading
from simstudy.models.pipeline.screening import Screener
from simstudy.models.pipeline.selection import IndicatorEncoder, Selector, is_bare, term_name
from simstudy.models.pipeline.tuning import CONCORDANCE, grid_points
from simstudy.models.settings import FoldCount, Grid, Names, Screen, Terms, Tuning
from simstudy.outcomes import Outcome, Predictions, Recording
from simstudy.outcomes.folds import stratified_folds
from simstudy.outcomes.sample import Sample, Schema

MAX_GRID_POINTS = 1_000
_UNTUNABLE = {"kind", "label", "tune", "tune_by", "folds", "impute", "model", *Reading._fields}
_PREPARATION = {"covariates", "terms", "screen", "strata", "indicators"}  # shape the early steps
_KINDS: list[type["Kind"]] = []


class Change(Enum):
    """A way to write the same training data otherwise, which should leave a fit as it was."""

    ROW_ORDER = "the order of the rows"
    COLUMN_ORDER = "the order of the columns"
    COVARIATE_ORIGIN = "the origin of a covariate"
    COVARIATE_UNIT = "the unit of a covariate"
    TIME_UNIT = "the unit of time"
    LEVEL_NAMES = "the names of a factor's levels"
    EARLY_LEAVER = "a patient who is censored before the first event"


_ANY_SIZE = 1_000  # which sets a default grid's values, and not which settings it has


class Kind(Spec):
    """A model of a study. Each kind of model is a subclass, whose further fields are its settings.

    A subclass that states a `kind` or its `estimators` registers itself. Its settings are passed
    to the estimator by name.
    """

    kind: str
    label: Label | None = None  # what figures, tables and sentences call it
    covariates: Names | None = None
    terms: Terms | None = None
    screen: Screen | None = None
    impute: Literal["multiple", "median", "complete_case"] | None = None
    entry: Literal["ignore"] | None = None  # these four are its `reading` of follow-up
    interval: Literal["midpoint", "right"] | None = None
    changes: Literal["ignore", "backdate"] | None = None
    landmark: Positive | None = None
    tune: Tuning = None
    tune_by: str | None = None  # the score
    folds: FoldCount = 5
    time_limit: Annotated[Positive, Field(le=1e7)] | None = None  # seconds for one replicate
    memory_limit: Annotated[Number, Field(ge=0.5, le=1e5)] | None = None  # gigabytes

    exclusive_fields = (("covariates", "terms"),)
    estimators: ClassVar[dict[Outcome, Any]] = {}  # a class for each outcome that it takes
    noun: ClassVar[str]  # what it is, within a sentence: "the random forest"
    nicknames: ClassVar[tuple[str, ...]] = ()  # words of a model's name that only say what it is

    predicts: ClassVar[bool] = True  # false for a method that only estimates or tests
    needs_covariates: ClassVar[bool] = True
    extrapolates: ClassVar[bool] = False  # true if it predicts past its training follow-up
    is_fitted: ClassVar[bool] = True  # false for the truth itself
    learns: ClassVar[bool] = True  # false for a published model, which training rows do not change
    is_null: ClassVar[bool] = False  # true if it ignores the covariates
    memorises: ClassVar[bool] = False  # true if it can reproduce its training rows' outcomes
    is_subdistribution: ClassVar[bool] = False  # true if its effects are not of the stated hazard
    # The changes that its predictions cannot be free of, each with the reason.
    sensitive_to: ClassVar[Mapping[Change, str]] = {}

    @classmethod
    def __pydantic_init_subclass__(cls, **options: Any) -> None:
        is_new = "kind" in inspect.get_annotations(cls) or "estimators" in vars(cls)
        if is_new and not cls.model_fields["kind"].is_required():
            _KINDS.append(cls)

    @classmethod
    def kind_name(cls) -> str:
        """What a study file calls it."""
        return cls.model_fields["kind"].default

    @classmethod
    def takes(cls, outcome: Outcome) -> bool:
        return outcome in cls.estimators

    def settings(self) -> dict[str, Any]:
        """The fields that belong to this kind alone."""
        common = Kind.model_fields
        return {name: value for name, value in self if name not in common}

    def builder(self, outcome: Outcome) -> Step:
        """A function from a seed to an unfitted estimator, with `fit`, `predictions` and `effects`.

        An estimator with the parameters `folds` or `random_state` is given them too.
        """
        estimator = self.estimators[outcome]
        taken = _parameters_of(estimator)
        folds = {"folds": self.folds} if "folds" in taken else {}
        build = partial(estimator, **self.settings(), **folds)
        return lambda seed: build(random_state=seed) if "random_state" in taken else build()

    # How it is described

    def facts(self, name: str) -> ModelFacts:
        """Its label under this name, and its capabilities.

        A stock name, such as rsf, gives way to what the model is. A name of the user's stays.
        """
        words = name.split("_")
        label = ModelLabel.verbatim(self.label or name)
        if not self.label and _stock_words(self.is_fitted).issuperset(words):
            label = ModelLabel.from_phrase(self.phrase(words) + self.reading.in_words())
        return ModelFacts(
            kind=self.kind,
            noun=self.noun,
            label=label,
            predicts=self.predicts,
            is_oracle=not self.is_fitted,
            is_null=self.ignores_covariates,
            is_published=not self.learns,
            memorises=self.memorises,
            auto_tuned=list(self._with_auto_grid(_ANY_SIZE, _ANY_SIZE).stated_grid())
            if self.tune == "auto"
            else [],
            is_subdistribution=self.is_subdistribution,
        )

    def phrase(self, words: list[str]) -> str:
        """What it is with these settings, within a sentence. `words` are those of its name."""
        return self.noun

    # What it needs of a study

    @property
    def ignores_covariates(self) -> bool:
        return self.is_null and not self.strata_columns()

    @property
    def imputation(self) -> str | None:
        """How it treats gaps; None for the usual multiple imputation."""
        return self.impute

    @property
    def reading(self) -> Reading:
        return Reading(self.entry, self.interval, self.changes, self.landmark)

    def suited_to(self, outcome: Outcome, recording: Recording) -> "Kind":
        """The model for follow-up that is so recorded. It is refused if it would misread that."""
        if not outcome.prediction_dims and any(self.reading):
            field = next(name for name in Reading._fields if getattr(self, name))
            raise refuse(field, f"does not apply to a {outcome.name} outcome")
        left = self.reading.leaves(recording)
        if self.landmark and recording.has_intervals:
            raise refuse("landmark", "needs exact times, to know who is at risk then")
        if any(left) and self.learns and self.is_fitted:
            for each in self._candidates() or [self]:
                require_suited(each._reader_of_follow_up(outcome), left, self.facts("").noun)
        return self

    def _reader_of_follow_up(self, outcome: Outcome) -> Any:
        """Whatever has `takes_entry` and `takes_intervals`."""
        return self.builder(outcome)(0)

    def check_estimands(
        self, estimands: Mapping[str, Estimand], schema: Schema, indicators: Collection[str]
    ) -> None:
        """Refuse a study in which it would have nothing to estimate or test."""

    def given(self, term: str, schema: Schema) -> Collection[str]:
        """The covariates on which its inference about a term is conditional, with the term's."""
        return {*(self.columns_used() or schema), *self.strata_columns()}

    def ignoring(self, identifiers: Collection[str], schema: Schema) -> Self:
        """Without the columns that only name a cluster, unless its settings ask for them."""
        chooses = self._chosen() or {"covariates", "terms"} & self.stated_grid().keys()
        takes_all = self.predicts and self.learns and self.is_fitted and not self.is_null
        if chooses or not (identifiers and takes_all):
            return self
        if not (covariates := [name for name in schema if name not in identifiers]):
            raise InputError(f"{self.kind} needs a covariate besides the cluster")
        return self.replace(covariates=covariates)

    def parameters(self, schema: Schema, indicators: Collection[str] = ()) -> int | None:
        """How many coefficients it estimates, if that does not grow with the data."""
        return None

    def auto_grid(self, rows: int, covariates: int) -> Grid:
        """What `tune = "auto"` tries on data of this size. A stated setting is left out of it."""
        return {}

    @property
    def may_tune_within_fits(self) -> bool:
        """Whether no setting asks for folds around the whole model."""
        has_usual_folds = self.folds == Kind.model_fields["folds"].default
        varies_only_fit = not _PREPARATION & self.stated_grid().keys()
        return (
            bool(self.tune) and has_usual_folds and varies_only_fit and self.tune_by != CONCORDANCE
        )

    def stand_in(self) -> Self:
        """A cheaper model that orders the points of a grid as this one would."""
        return self

    def _at_most(self, setting: str, limit: int) -> Self:
        """A copy with a setting capped, unless that is tuned."""
        if setting in self.stated_grid():
            return self
        return self.replace(**{setting: min(getattr(self, setting), limit)})

    def strata_columns(self) -> list[str]:
        """The covariates that the estimator must be given whole, and never as indicators."""
        return []

    def cluster_column(self) -> str | None:
        """The column that says which rows are not independent. It is no covariate."""
        return None

    @property
    def isolated(self) -> bool:
        """Whether it runs in a child process, so that it can be stopped or crash alone."""
        return bool(self.time_limit or self.memory_limit)

    def __fingerprint__(self) -> str:
        inert = ("label", "time_limit", "memory_limit")  # they change no number
        return fingerprint([type(self), {name: each for name, each in self if name not in inert}])

    def reads_factors(self) -> bool:
        """Whether the estimator takes categorical columns. If not, it is given indicators."""
        return True

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        if prod(map(len, self.stated_grid().values())) > MAX_GRID_POINTS:
            raise refuse("tune", f"a grid may have at most {MAX_GRID_POINTS:,} points")
        fixed = _UNTUNABLE & self.stated_grid().keys()
        if fixed:
            raise refuse(f"tune.{min(fixed)}", "is not a setting that can be tuned")
        if both := self.stated_grid().keys() & self.stated().keys():
            raise refuse(min(both), "is both stated and tuned. Leave it out of one of the two.")
        if self.tune_by and not self.tune:
            raise refuse("tune_by", "names the score of tuning, so it needs tune too")
        with within("tune"):
            self._candidates()
        return self

    def check(self, schema: Schema) -> None:
        """Refuse what cannot work on these covariates."""
        if self.needs_covariates and not schema:
            raise InputError(f"{self.kind} needs a covariate, and these data have none")
        if (cluster := self.cluster_column()) is not None:
            require_known("column", cluster, schema, "cluster")
        for name in self.covariates or ():
            if name not in schema:
                raise refuse("covariates", f"unknown covariate {name!r}. {suggest(name, schema)}")
        with within("terms"):
            for term in self.terms or ():
                if not (is_bare(term) and term.names[0] in schema):
                    term.check(schema)
        known = {*schema, *map(term_name, self.terms or ())}
        for name in self.strata_columns():
            if name not in known:
                raise refuse("strata", f"unknown covariate {name!r}. {suggest(name, known)}")
        with within("tune"):
            for candidate in self._candidates():
                candidate.check(schema)

    def check_strata(self, continuous: Collection[str]) -> None:
        """Refuse strata that would leave patients with nobody to be compared with."""
        for candidate in self._candidates() or [self]:
            for name in candidate.strata_columns():
                if name in continuous:
                    raise refuse(
                        "strata",
                        f"{name} is continuous, so patients would be alone in their strata. "
                        "Group its values, or use it as a covariate.",
                    )

    def stated_times(self) -> list[float]:
        """The only times at which it predicts; or none, if it is not so bound."""
        return []

    def check_times(self, horizons: NDArray) -> None:
        """Refuse horizons at which it cannot predict."""

    def sees(self, schema: Schema) -> Schema:
        """The columns that the estimator is given, before any indicators are made."""
        return {
            term_name(term): schema[term_name(term)]
            if isinstance(term, str) or is_bare(term)
            else None
            for term in self._chosen() or schema
        }

    def _chosen(self) -> list[str | Expression]:
        """The stated terms or covariates, with any strata that they lack. Empty stands for all."""
        stated: list[str | Expression] = [*(self.terms or self.covariates or ())]
        if not stated:
            return []
        names = {term_name(term) for term in stated}
        return stated + [name for name in self.strata_columns() if name not in names]

    def levels(self, schema: Schema, indicators: Collection[str]) -> dict[str, int]:
        """Of each column that it sees; 0 for a continuous one."""
        return {
            name: 2 if name in indicators else len(each or ())
            for name, each in self.sees(schema).items()
        }

    # How it is fitted

    def prepare(self, outcome: Outcome, schema: Schema | None = None) -> Fitter:
        """A function `fit(train, seed)` for many samples, with what they share built once."""
        recipe: Recipe | Callable[[int, int], Recipe]
        if self.tune == "auto":
            recipe = cache(lambda *shape: self._with_auto_grid(*shape)._recipe(outcome))
        else:
            recipe = self._recipe(outcome)
        return Fitter(
            recipe,
            schema,
            self.imputation,
            self.strata_columns() if self.is_null and not self._chosen() else self.columns_used(),
            keeps_early_leavers=Change.EARLY_LEAVER in self.sensitive_to,
            screens=self.screen is not None,
            is_null=self.ignores_covariates,
            check=self.check_fit,
            cluster=self.cluster_column(),
            reading=self.reading if self.learns else None,
        )

    def block_fitter(self, schema: Schema) -> BlockFitter | None:
        """What fits it to a whole block of samples at once, if these settings allow that."""
        return None

    @property
    def takes_rows_as_drawn(self) -> bool:
        """Whether it needs no step before its fit but a choice of covariates."""
        return not (self.terms or self.screen or self.impute or self.tune or any(self.reading))

    def fit_sample(self, train: Sample, seed: int) -> ModelPipeline:
        """The model, fitted to one sample."""
        recording = (train.history.rows if train.history else train).response.recording
        return self.suited_to(train.outcome, recording).prepare(train.outcome)(train, seed)

    def check_fit(self, model: ModelPipeline, train: Sample) -> None:
        """Warn of what is amiss with a fit to these rows."""

    def held_out_predictions(self, model: Any, train: Sample, seed: int) -> Predictions:
        """For each row that `model` was fitted to, from a fit to the other inner folds."""
        folds = stratified_folds(
            train.response.fold_strata, self.folds, seed, train.response.cluster
        )
        return model.held_out_predictions(train, folds)

    def _recipe(self, outcome: Outcome) -> Recipe:
        """The steps after imputation. The candidates of a grid share any that it does not vary."""
        if not self.tune:
            return Recipe({**self._preparation(), "fit": self.builder(outcome)})
        candidates, stand_ins = (
            [each._recipe(outcome) for each in kind._candidates()]
            for kind in (self, self.stand_in())
        )
        shares = not _PREPARATION & self.stated_grid().keys()
        scoring = self.folds, self.tune_by, self.may_tune_within_fits
        return Recipe.tuned(candidates, stand_ins, shares, outcome, *scoring)

    def _preparation(self) -> dict[str, Step]:
        steps: dict[str, Step] = {}
        strata = self.strata_columns()
        if chosen := self._chosen():
            steps["select"] = lambda seed: Selector(chosen)
        if screen := dict(self.screen or {}):
            steps["screen"] = lambda seed: Screener(**screen, intact=strata)
        if not self.reads_factors():
            steps["encode"] = lambda seed: IndicatorEncoder(strata)
        return steps

    def columns_used(self) -> list[str] | None:
        """The covariates that it or any of its candidates reads; None for all."""
        used: set[str] = set()
        for each in self._candidates() or [self]:
            if not each._chosen():
                return None
            for term in each._chosen():
                used.update([term] if isinstance(term, str) else term.names)
        return sorted(used)

    def _with_auto_grid(self, rows: int, columns: int) -> Self:
        grid = self.auto_grid(rows, len(self.terms or self.covariates or ()) or columns)
        unstated = {name: values for name, values in grid.items() if name not in self.stated()}
        return self.replace(tune=unstated) if unstated else self._untuned()

    def stated_grid(self) -> Grid:
        """The settings that `tune` lists, with their values."""
        return self.tune if isinstance(self.tune, dict) else {}

    def _candidates(self) -> list[Self]:
        """The model at each point of its tuning grid."""
        points = grid_points(self.stated_grid()) if self.stated_grid() else []
        return [self._untuned(**point) for point in points]

    def _untuned(self, **settings: Any) -> Self:
        return self.replace(tune=None, tune_by=None, **settings)


def registered_kinds() -> list[type[Kind]]:
    """Every kind of model. Those of this package are found by importing all its modules."""
    _import_all_models()
    return _KINDS


@cache
def _import_all_models() -> None:
    package = import_module(__package__)
    for module in pkgutil.walk_packages(package.__path__, f"{__package__}."):
        import_module(module.name)


def _stock_words(is_fitted: bool) -> set[str]:
    """Those of the fitted kinds, or else of the oracle. So oracle_cox is a name of the user's."""
    described = [x for x in registered_kinds() if hasattr(x, "noun") and x.is_fitted == is_fitted]
    return {word for kind in described for word in (*kind.kind_name().split("_"), *kind.nicknames)}


@cache
def _parameters_of(estimator: type) -> Collection[str]:
    return inspect.signature(estimator).parameters.keys()
