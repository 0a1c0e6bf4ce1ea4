"""A study's model: impute, select, screen, encode, tune, fit."""

from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from simstudy.metrics.estimate import Effect
from simstudy.models.base import TabularEstimator
from simstudy.models.columns import Coded, Columns, as_frame
from simstudy.models.imputation.rubin import pool_effect, pool_effects
from simstudy.models.interface import Analysis, Effects, Model, require_fitted
from simstudy.models.pipeline.delegation import Delegating
from simstudy.models.pipeline.multiple import MultipleImputer
from simstudy.models.pipeline.selection import Selector
from simstudy.outcomes import NO_TIMES, Predictions, Response
from simstudy.outcomes.conditional import Conditioning
from simstudy.outcomes.folds import Folds, cross_validate
from simstudy.outcomes.pooling import pool
from simstudy.outcomes.sample import ENTRY, Sample


class ModelPipeline(Delegating, Pipeline):
    """The object that a study fits and scores, and that you can keep and call on new rows.

    It is a scikit-learn pipeline with those of the steps `impute`, `select`, `screen`, `encode`
    and `fit` that the model needs. A step `tune` holds those that its grid varies. Unlike
    scikit-learn's own pipeline, it lets a step remove training rows, by listing those to keep in
    `rows_`, and it lets `impute` pool fits and average predictions over several imputations.

    Parameters
    ----------
    steps : list of (str, estimator)
        Transformers, and then a model.

    Examples
    --------
    >>> import pandas as pd
    >>> from simstudy import survival_outcome
    >>> from simstudy.models import Cox
    >>> X = pd.DataFrame({"dose": [1, 0, 0], "age": [50, 60, 70]})
    >>> model = ModelPipeline([("select", Selector(["dose"])), ("fit", Cox())])
    >>> model = model.fit(X, survival_outcome([1, 1, 2], [1, 1, 1]))
    >>> model.predict(pd.DataFrame({"dose": [1]})).round(3)
    array([0.896])
    """

    # A study sets these two, from the rows as they were recorded.
    conditioning: Conditioning | None = None  # for new rows that hold their time of entry
    rows_of: Callable[[Sample], Sample] | None = None  # gives those that it was fitted to

    def fit(self, X: Any, y: Any, groups: NDArray | None = None) -> Self:
        """Fit each step in turn.

        `groups` says whose each row is, so that inner folds keep a patient's rows together.
        """
        X = as_frame(X)
        if isinstance(y, Response):
            y, groups = y.read(y, groups), None
        else:
            y, groups = np.asarray(y), None if groups is None else np.asarray(groups)
        self._names = X.columns
        if imputer := self._multiple_imputer:
            imputer.fit_model(ModelPipeline(self.steps[1:]), X, y, groups)
            return self
        for _, step in self.steps[:-1]:
            X = step.fit(X, y).transform(X)
            if hasattr(step, "rows_"):
                X = X.iloc[step.rows_]
                y = y[step.rows_]
                groups = None if groups is None else groups[step.rows_]
        self._delegate().fit(X, y, y.cluster if isinstance(y, Response) else groups)
        return self

    def fit_sample(self, train: Sample, columns: Columns | None = None) -> Self:
        """Fit to a sample. If its `columns` are known, a lone estimator need not learn them."""
        X, (_, first) = train.X, self.steps[0]
        is_known = columns is not None and tuple(X.columns.tolist()) == columns.names
        if not (columns and is_known and isinstance(first, TabularEstimator)):
            return self.fit(X, train.response)
        self._names = X.columns
        first.fit(Coded(columns, columns.values(X)), train.response)
        return self

    def training_rows(self, given: int) -> NDArray:
        """The positions of the rows that the last step was fitted to, among so many."""
        last = self.steps[-1][1]
        rows = np.arange(given)
        for _, step in self.steps[:-1]:
            rows = rows[getattr(step, "rows_", slice(None))]
        if isinstance(inner := getattr(last, "best_estimator_", None), ModelPipeline):
            return rows[inner.training_rows(len(rows))]
        return rows

    def effects(self) -> Effects:
        """The model's effects, but for covariates that also enter through another term."""
        effects = super().effects()
        if (imputer := self._multiple_imputer) and imputer.further_fits_:
            effects = pool_effects([effects, *(fit.effects() for fit in imputer.further_fits_)])
        selectors = (step for _, step in self.steps if isinstance(step, Selector))
        entangled = {name for selector in selectors for name in selector.entangled()}
        return {
            term: effect
            for term, effect in effects.items()
            if term.partition("[")[0] not in entangled
        }

    def covariates_used(self) -> set[str] | None:
        """Those behind the columns that the last step uses; None if it cannot say."""
        if (used := super().covariates_used()) is None:
            return None
        own = used.intersection(self._names)
        terms = (x for _, step in self.steps if isinstance(step, Selector) for x in step.terms)
        behind = {x.text: x.names for x in terms if not isinstance(x, str)}
        return own.union(*(behind.get(name, [name.partition("[")[0]]) for name in used - own))

    def analysed(self, analysis: Analysis, train: Sample) -> Effect | None:
        """After multiple imputation, each completed table's is pooled by Rubin's rules.

        One table alone gives no standard error.
        """
        imputer = self._multiple_imputer
        if self.rows_of:
            train = self.rows_of(train)
        if not (imputer and imputer.imputations_):
            kept = self.training_rows(len(train))
            return analysis(self, train if len(kept) == len(train) else train.among(kept))
        rest, found = ModelPipeline(self.steps[1:]), []
        for table in imputer.completed_tables():
            completed = replace(train, X=table)
            effect = rest.settled().fit_sample(completed).analysed(analysis, completed)
            if effect is None:
                return None
            found.append(effect)
        return pool_effect(found if len(found) > 1 else [found[0]._replace(std_error=np.nan)])

    def follow_up_ends(self, X: Any) -> NDArray | float:
        """The time after which the training data say nothing of a curve: one for all, or by row.

        A row whose stratum is missing has the earliest of its draws' strata. Rows that count from
        their entry have none, since only the latest of them could pass it.
        """
        X = self._rows(X)
        return np.inf if ENTRY in X.columns else self._follow_up_ends(X)

    def pool_over(self, tables: Iterable[Any], response: Response) -> bool:
        """Having been fitted to one completed table, pool the last step over these others."""
        rows = np.arange(response.rows)
        for _, step in self.steps[:-1]:
            rows = rows[getattr(step, "rows_", slice(None))]
        prepared = (self._transformed(X) for X in tables)
        if len(rows) < response.rows:
            prepared, response = (X.iloc[rows] for X in prepared), response[rows]
        return super().pool_over(prepared, response)

    def forget_rows(self) -> None:
        """Do now whatever was put off until needed, and let go of the rows that it needed."""
        super().forget_rows()
        if imputer := self._multiple_imputer:
            imputer.forget_rows()

    def settled(self) -> "ModelPipeline":
        """An unfitted copy, with the settings that tuning chose and no more tuning."""
        *preparation, (name, last) = self.steps
        tail = last.settled_steps() if hasattr(last, "settled_steps") else [(name, last)]
        return clone(ModelPipeline([*preparation, *tail]))

    def held_out_predictions(self, train: Sample, folds: Folds) -> Predictions:
        """For each training row, from a fit to the other folds with the same settings."""
        settled = self.settled()

        def predict(kept: NDArray, held_out: NDArray) -> Predictions:
            model = clone(settled).fit_sample(train.among(kept))
            return model.predictions(train.X.iloc[held_out], NO_TIMES)

        return pool(folds, list(cross_validate(folds, predict)))

    def _delegate(self) -> Any:
        return self.steps[-1][1]

    @property
    def _multiple_imputer(self) -> MultipleImputer | None:
        first = self.steps[0][1]
        return first if isinstance(first, MultipleImputer) else None

    def _rows(self, X: Any) -> pd.DataFrame:
        """New rows, as the first step takes them."""
        require_fitted(self, "_names")
        return as_frame(X, self._names)

    def _transformed(self, X: pd.DataFrame) -> Any:
        for _, step in self.steps[:-1]:
            X = step.transform(X)
        return X

    def _ask(self, method: str, X: Any, *arguments: Any) -> Any:
        X, imputer = self._rows(X), self._multiple_imputer
        if self.conditioning is None and ENTRY in X.columns:  # as for a published equation
            X = X.drop(columns=ENTRY)
        ask = self.conditioning.predictions if self.conditioning and ENTRY in X.columns else None
        if imputer and (imputer.further_fits_ or imputer.is_incomplete(X).any()):
            rest = ModelPipeline(self.steps[1:])
            rest._names = self._names
            model = self._speaking_for(partial(imputer.averaged, rest, ask))
        elif ask:
            plain = ModelPipeline(self.steps)
            plain._names = self._names
            model = self._speaking_for(partial(ask, plain))
        else:
            return super()._ask(method, self._transformed(X), *arguments)
        return getattr(model, method)(X, *arguments)

    def _speaking_for(self, predictions: Callable[..., Predictions]) -> Any:
        """A model derives every method from `predictions`, so with other ones it speaks for all."""
        model = self._delegate()
        while isinstance(model, Delegating):
            model = model._delegate()
        speaker = copy(model)
        speaker.predictions = predictions
        speaker.follow_up_ends = self._follow_up_ends
        speaker.variance_of_sum = partial(Model.variance_of_sum, speaker)  # Rubin's is not known
        return speaker

    def _follow_up_ends(self, X: pd.DataFrame) -> NDArray | float:
        if ENTRY in X.columns:
            return self._follow_up_ends(X.drop(columns=ENTRY)) - X[ENTRY].to_numpy()
        ends = self._delegate().follow_up_ends(self._transformed(X))
        imputer = self._multiple_imputer
        if np.ndim(ends) and imputer and (rows := imputer.is_incomplete(X)).any():
            of_draws = self._delegate().follow_up_ends(self._transformed(imputer.draws(X[rows])))
            ends[rows] = of_draws.reshape(-1, rows.sum()).min(axis=0)
        return ends
