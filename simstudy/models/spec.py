"""What a study says of any model: its kind, the covariates it sees, and how it is tuned."""

from collections.abc import Collection
from math import prod
from typing import Annotated, Any, ClassVar, Self

import pandas as pd
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, PlainValidator, model_validator

from simstudy.core.errors import InputError, refuse, suggest, within
from simstudy.core.expression import Expression
from simstudy.core.fingerprint import fingerprint
from simstudy.core.spec import Number, Positive, Several, Spec, Whole, require_distinct
from simstudy.data.columns import Columns
from simstudy.data.design import Design
from simstudy.data.outcomes import order_of_events
from simstudy.data.sample import Replicate, Sample, Schema
from simstudy.metrics import harrell_c
from simstudy.models.base import NO_TIMES
from simstudy.models.fitted import Fitted, Pooled
from simstudy.models.screening import Screen
from simstudy.models.tuning import Folds, best_settings, grid_points, inner_folds, patients_of

MAX_GRID_POINTS = 1_000


def _term(value: Any) -> Expression:
    if not isinstance(value, str | Expression):
        raise InputError('should be an expression in quotes, such as "x1*x2"')
    return Expression(value) if isinstance(value, str) else value


Term = Annotated[Expression, PlainValidator(_term)]
Names = Annotated[Several[str], Field(min_length=1), AfterValidator(require_distinct)]


class ModelSpec(Spec):
    """A model of a study. A kind of model is a subclass that adds its settings and `estimator`."""

    kind: str
    covariates: Names | None = None
    terms: (
        Annotated[Several[Term], Field(min_length=1), AfterValidator(require_distinct)] | None
    ) = None
    screen: Screen | None = None
    tune: dict[str, Annotated[Several[Any], Field(min_length=1)]] | None = None
    folds: Annotated[Whole, Field(ge=2, le=100)] = 5
    time_limit: Annotated[Positive, Field(le=1e7)] | None = None  # seconds for one replicate
    memory_limit: Annotated[Number, Field(ge=0.5, le=1e5)] | None = None  # gigabytes

    rivals = (("covariates", "terms"),)
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions affect this model's numbers

    def estimator(self, seed: int) -> Any:
        """An unfitted model with `fit`, `predictions` and `effects`."""
        raise NotImplementedError

    def parameters(self, schema: Schema, binary: Collection[str] = ()) -> int | None:
        """How many coefficients it estimates, if that does not grow with the data."""
        return None

    @property
    def isolated(self) -> bool:
        """Whether it runs in a child process, so that it can be stopped or crash alone."""
        return bool(self.time_limit or self.memory_limit)

    def __fingerprint__(self) -> str:
        return fingerprint(
            [
                type(self),
                {name: each for name, each in self if name not in ("time_limit", "memory_limit")},
            ]
        )

    def reads_factors(self) -> bool:
        """Whether the estimator takes categorical columns. If not, it is given indicators."""
        return True

    def settings(self) -> dict[str, Any]:
        """The fields that belong to this kind alone."""
        return {name: value for name, value in self if name not in ModelSpec.model_fields}

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        if prod(map(len, (self.tune or {}).values())) > MAX_GRID_POINTS:
            raise refuse("tune", f"a grid may have at most {MAX_GRID_POINTS:,} points")
        if fixed := {"kind", "tune", "folds", "model"} & set(self.tune or ()):
            raise refuse(f"tune.{min(fixed)}", "is not a setting that can be tuned")
        with within("tune"):
            for point in grid_points(self.tune) if self.tune else ():
                self.replace(tune=None, **point)
        return self

    def check(self, schema: Schema) -> None:
        """Refuse what cannot work on these covariates."""
        for name in self.covariates or ():
            if name not in schema:
                raise refuse("covariates", f"unknown covariate {name!r}. {suggest(name, schema)}")
        with within("terms"):
            for term in self.terms or ():
                if not (_bare(term) and term.names[0] in schema):
                    term.check(schema)
        with within("tune"):
            for point in grid_points(self.tune) if self.tune else ():
                self.replace(tune=None, **point).check(schema)

    def sees(self, schema: Schema) -> Schema:
        """The columns that the estimator is given, before any indicators are made."""
        if self.terms:
            return {
                _name(term): schema[term.names[0]] if _bare(term) else None for term in self.terms
            }
        return {name: schema[name] for name in self.covariates or schema}

    def levels(self, schema: Schema, binary: Collection[str]) -> dict[str, int]:
        """Of each column that it sees; 0 for a continuous one."""
        return {
            name: 2 if name in binary else len(each or ())
            for name, each in self.sees(schema).items()
        }

    def fit(self, replicate: Replicate, seed: int) -> Any:
        """Fit to a replicate's training data."""
        if replicate.parts:
            return Pooled(
                (self.fit_sample(train, seed), train.X, rows, X)
                for train, rows, X in replicate.parts()
            )
        return self.fit_sample(replicate.train, seed)

    def fit_sample(self, train: Sample, seed: int) -> Fitted:
        if self.tune:
            return self.replace(tune=None, **self._tune(train, seed)).fit_sample(train, seed)
        X, y, kept, indicators = self.select(train.X), train.y, None, None
        if self.screen:
            kept, rows = self.screen.learn(X)
            X, y = X[kept].iloc[rows], y[rows]
        if not self.reads_factors() and (columns := Columns.learn(X)).factors:
            indicators = Design.learn(columns, columns.values(X))
        fitted = Fitted(self, kept, indicators, self.estimator(seed), seed)
        fitted.estimator.fit(fitted.indicate(X), y)
        return fitted

    def inner_folds(self, train: Sample, seed: int) -> Folds:
        return inner_folds(train.y["event"], self.folds, seed, patients_of(train.X))

    def _tune(self, train: Sample, seed: int) -> dict[str, Any]:
        def score(settings: dict[str, Any], kept: NDArray, held_out: NDArray) -> float:
            model = self.replace(tune=None, **settings).fit_sample(train.among(kept), seed)
            risk = model.predictions(train.X.iloc[held_out], NO_TIMES).risk
            return harrell_c(*order_of_events(train.y[held_out]), risk)

        return best_settings(self.tune or {}, self.inner_folds(train, seed), score)

    def entangled(self) -> set[str]:
        """The covariates that enter through a term other than themselves."""
        return {name for term in self.terms or () if not _bare(term) for name in term.names}

    def select(self, X: pd.DataFrame) -> pd.DataFrame:
        """The model's covariates or terms."""
        if self.terms:
            columns = {_name(t): X[t.names[0]] if _bare(t) else t(X) for t in self.terms}
            return pd.DataFrame(columns, index=X.index)
        return X[list(self.covariates)] if self.covariates else X


def _bare(term: Expression) -> bool:
    return len(term.names) == 1 and term.text.strip().strip("`") == term.names[0]


def _name(term: Expression) -> str:
    return term.names[0] if _bare(term) else term.text
