"""What a study says of any model: its kind, the covariates it sees, and how it is tuned."""

from collections.abc import Collection
from dataclasses import dataclass
from math import prod
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, PlainValidator, model_validator

from simstudy.core.errors import InputError, refuse, suggest, within
from simstudy.core.expression import Expression
from simstudy.core.fingerprint import fingerprint
from simstudy.core.spec import Number, Positive, Several, Spec, Whole, require_distinct
from simstudy.data.columns import Columns
from simstudy.data.design import Design
from simstudy.data.outcomes import time_and_event
from simstudy.data.sample import Predictions, Replicate, Schema
from simstudy.metrics import harrell_c
from simstudy.models.base import NO_TIMES, Effects
from simstudy.models.tuning import best_settings, grid_points, inner_folds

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

    def levels(self, schema: Schema, binary: Collection[str]) -> list[int]:
        """Of each column that it sees; 0 for a continuous one."""
        return [
            2 if name in binary else len(each or ()) for name, each in self.sees(schema).items()
        ]

    def fit(self, replicate: Replicate, seed: int) -> Any:
        """Fit to a replicate's training data."""
        return self._fit(replicate.train.X, replicate.train.y, seed)

    def _fit(self, X: pd.DataFrame, y: NDArray, seed: int) -> "Fitted":
        if self.tune:
            return self.replace(tune=None, **self._tune(X, y, seed))._fit(X, y, seed)
        X, indicators = self.select(X), None
        if not self.reads_factors() and (columns := Columns.learn(X)).factors:
            indicators = Design.learn(columns, columns.values(X))
        estimator = self.estimator(seed)
        estimator.fit(_indicate(X, indicators), y)
        return Fitted(self, indicators, estimator)

    def _tune(self, X: pd.DataFrame, y: NDArray, seed: int) -> dict[str, Any]:
        def score(settings: dict[str, Any], kept: NDArray, held_out: NDArray) -> float:
            model = self.replace(tune=None, **settings)._fit(X.iloc[kept], y[kept], seed)
            risk = model.predictions(X.iloc[held_out], NO_TIMES).risk
            return harrell_c(*time_and_event(y[held_out]), risk)

        return best_settings(
            self.tune or {}, inner_folds(time_and_event(y)[1], self.folds, seed), score
        )

    def select(self, X: pd.DataFrame) -> pd.DataFrame:
        """The model's covariates or terms."""
        if self.terms:
            columns = {_name(t): X[t.names[0]] if _bare(t) else t(X) for t in self.terms}
            return pd.DataFrame(columns, index=X.index)
        return X[list(self.covariates)] if self.covariates else X


@dataclass(frozen=True)
class Fitted:
    """A fitted estimator, with the steps that lead from a study's covariates to its columns."""

    spec: ModelSpec
    indicators: Design | None
    estimator: Any

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        return self.estimator.predictions(_indicate(self.spec.select(X), self.indicators), times)

    def effects(self) -> Effects:
        """The estimator's effects, but for covariates that also enter through another term."""
        entangled = {name for t in self.spec.terms or () if not _bare(t) for name in t.names}
        estimated = self.estimator.effects().items()
        return {name: each for name, each in estimated if name.partition("[")[0] not in entangled}


def _bare(term: Expression) -> bool:
    return len(term.names) == 1 and term.text.strip().strip("`") == term.names[0]


def _name(term: Expression) -> str:
    return term.names[0] if _bare(term) else term.text


def _indicate(X: pd.DataFrame, indicators: Design | None) -> pd.DataFrame:
    if indicators is None:
        return X
    return pd.DataFrame(indicators.terms(indicators.columns.values(X)), X.index, dtype=np.float64)
