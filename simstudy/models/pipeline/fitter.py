"""Fit one model of a study to many samples, with whatever they share built once."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from simstudy.core.errors import InputError, Note
from simstudy.models.columns import Columns
from simstudy.models.pipeline.imputation import CompleteCases, Imputer
from simstudy.models.pipeline.multiple import MultipleImputer
from simstudy.models.pipeline.pipeline import ModelPipeline
from simstudy.models.pipeline.recording import Reading
from simstudy.models.pipeline.tuning import Tuner
from simstudy.outcomes import Outcome
from simstudy.outcomes.conditional import Conditioning
from simstudy.outcomes.sample import ENTRY, Sample, Schema

Step = Callable[[int], Any]  # from a seed to an unfitted step of a pipeline


@dataclass(frozen=True)
class Recipe:
    """The steps of a pipeline that follow imputation, by name."""

    steps: dict[str, Step]

    def build(self, seed: int) -> list[tuple[str, Any]]:
        return [(name, step(seed)) for name, step in self.steps.items()]

    @classmethod
    def tuned(
        cls,
        candidates: list["Recipe"],
        stand_ins: list["Recipe"],
        shares_preparation: bool,
        outcome: Outcome,
        folds: int,
        scoring: str | None,
        within_fits: bool,
    ) -> "Recipe":
        """A choice among candidates. Any preparation that they share is done once, before it."""
        shared = list(candidates[0].steps.items())[:-1] if shares_preparation else []

        def pipelines(recipes: list[Recipe], seed: int) -> list[ModelPipeline]:
            return [ModelPipeline(each.build(seed)[len(shared) :]) for each in recipes]

        def tuner(seed: int) -> Tuner:
            own, cheaper = pipelines(candidates, seed), pipelines(stand_ins, seed)
            return Tuner(own, outcome, folds, scoring, cheaper, seed, within_fits)

        return cls({**dict(shared), "tune": tuner})


@dataclass(frozen=True)
class Fitter:
    """A function from a sample and a seed to a fitted pipeline. No call affects a later one."""

    recipe: Recipe | Callable[[int, int], Recipe]  # or one for each number of rows and of columns
    schema: Schema | None  # of every sample, if that is known
    impute: str | None
    columns: list[str] | None  # those that the model reads; None for all
    keeps_early_leavers: bool
    screens: bool
    is_null: bool  # whether it ignores the covariates, so that their gaps do not matter
    check: Callable[[ModelPipeline, Sample], None]
    cluster: str | None = None  # the column of each row's cluster
    reading: Reading | None = None  # none for a published model, which learns no clock

    def __call__(self, train: Sample, seed: int) -> ModelPipeline:
        rows = self.rows_of(train)
        model = self.pipeline(rows, seed).fit_sample(rows, self._numeric_columns)
        model.rows_of = self.rows_of
        recorded = train.history.rows.response if train.history else train.response
        if self.reading and recorded.further_columns():
            model.conditioning = Conditioning.of(recorded)
        self.check(model, rows)
        return model

    def rows_of(self, train: Sample) -> Sample:
        """Those that the pipeline is given."""
        if self.reading:
            train = self.reading.rows_of(train, self.columns)
        elif train.history:
            train = replace(train, X=train.X.drop(columns=ENTRY, errors="ignore"))
        if self.cluster:
            train = _clustered(train, self.cluster)
            if self.columns is None:
                train = replace(train, X=train.X.drop(columns=self.cluster))
        if (train.may_have_missing or self.screens) and not self.keeps_early_leavers:
            # Those who join no risk set must inform no imputation or screen.
            return train.among(np.flatnonzero(~train.response.is_early_leaver))
        return train

    def pipeline(self, train: Sample, seed: int) -> ModelPipeline:
        """The unfitted model for rows like these, with only the steps that it needs."""
        recipe = self.recipe if isinstance(self.recipe, Recipe) else self.recipe(*train.X.shape)
        steps = recipe.build(seed)
        if not (train.may_have_missing or self.impute):
            return ModelPipeline(steps)
        imputer = Imputer()
        if self.impute == "complete_case" or self._cannot_impute(train):
            imputer = CompleteCases(self.columns)
        elif self.impute != "median" and not self.is_null:
            imputer = MultipleImputer(train.outcome, self.columns, self.impute == "multiple", seed)
        return ModelPipeline([("impute", imputer), *steps])

    def _cannot_impute(self, train: Sample) -> bool:
        """Imputing row by row would overlook what a patient's other rows tell, and bias effects."""
        if self.impute == "median" or not train.response.recording.has_changes:
            return False
        if not train.X[self.columns or train.X.columns].isna().any(axis=None):
            return False
        reason = "multiple imputation cannot follow covariates that change"
        if self.impute:
            raise InputError(f"{reason}. Give a landmark, or use complete cases.")
        warnings.warn(f"rows with missing values are left out, since {reason}", Note, stacklevel=2)
        return True

    @cached_property
    def _numeric_columns(self) -> Columns | None:
        """The columns of every sample, if all are numbers. A factor's levels vary by sample."""
        if self.schema is None or any(levels is not None for levels in self.schema.values()):
            return None
        return Columns(tuple(self.schema), factors={}, named=True)


def _clustered(train: Sample, column: str) -> Sample:
    if train.X[column].isna().any():
        raise InputError(f"every row needs its cluster, and some values of {column} are missing")
    return replace(train, response=train.response.clustered(train.X[column].factorize()[0]))
