"""What a study says of any model: its kind, the covariates it sees, and how it is tuned."""

from dataclasses import dataclass
from math import prod
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import AfterValidator, Field, PlainValidator, model_validator

from simstudy.core.errors import InputError, refuse, suggest, within
from simstudy.core.expression import Expression
from simstudy.core.spec import Several, Spec, Whole, require_distinct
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

    rivals = (("covariates", "terms"),)
    libraries: ClassVar[tuple[str, ...]] = ()  # whose versions affect this model's numbers

    def estimator(self, seed: int) -> Any:
        """An unfitted model with `fit`, `predictions` and `effects`."""
        raise NotImplementedError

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
        with within("tune"):
            for point in grid_points(self.tune) if self.tune else ():
                self.replace(**point | {"tune": None})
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
