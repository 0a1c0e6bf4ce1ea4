"""A study's model: impute, select, screen, encode, tune, fit."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from simstudy.data.columns import as_frame
from simstudy.data.folds import Folds, cross_validate
from simstudy.data.pooling import pool
from simstudy.data.sample import Sample
from simstudy.models.interface import Effects, require_fitted
from simstudy.models.pipeline.delegation import Delegating
from simstudy.models.pipeline.screening import Screener
from simstudy.models.pipeline.selection import Selector
from simstudy.outcomes import NO_TIMES, Predictions


class ModelPipeline(Delegating, Pipeline):
    """The object that a study fits and scores, and that you can keep and call on new rows.

    It is a scikit-learn pipeline with those of the steps `impute`, `select`, `screen`, `encode`
    and `fit` that the model needs. If it is tuned, a step `tune` holds all but the first. Unlike
    scikit-learn's own pipeline, it lets `screen` remove training rows.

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

    def fit(self, X: Any, y: Any, groups: NDArray | None = None) -> Self:
        """Fit each step in turn.

        `groups` says whose each row is, so that inner folds keep a patient's rows together.
        """
        X = as_frame(X)
        y = np.asarray(y)
        groups = None if groups is None else np.asarray(groups)
        self._names = X.columns
        for _, step in self.steps[:-1]:
            X = step.fit(X, y).transform(X)
            if isinstance(step, Screener):
                X = X.iloc[step.rows_]
                y = y[step.rows_]
                groups = None if groups is None else groups[step.rows_]
        self._delegate().fit(X, y, groups)
        return self

    def effects(self) -> Effects:
        """The model's effects, but for covariates that also enter through another term."""
        selectors = (step for _, step in self.steps if isinstance(step, Selector))
        entangled = {name for selector in selectors for name in selector.entangled()}
        effects = super().effects().items()
        return {term: each for term, each in effects if term.partition("[")[0] not in entangled}

    def held_out_predictions(self, train: Sample, folds: Folds) -> Predictions:
        """For each training row, from a fit to the other folds.

        The filled values and the settings that tuning chose stay as they are.
        """
        X = self["impute"].transform(train.X) if "impute" in self.named_steps else train.X
        filled = replace(train, X=X)
        if "tune" in self.named_steps:
            return self["tune"].best_estimator_.held_out_predictions(filled, folds)

        def predict(kept: NDArray, held_out: NDArray) -> Predictions:
            rest = filled.among(kept)
            model = clone(self).fit(rest.X, rest.y, rest.patients)
            return model.predictions(X.iloc[held_out], NO_TIMES)

        return pool(folds, list(cross_validate(folds, predict)))

    def _delegate(self) -> Any:
        return self.steps[-1][1]

    def _prepare(self, X: Any) -> Any:
        require_fitted(self, "_names")
        X = as_frame(X, self._names)
        for _, step in self.steps[:-1]:
            X = step.transform(X)
        return X
