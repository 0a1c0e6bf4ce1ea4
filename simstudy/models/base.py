"""What the package's own estimators share."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from simstudy.core.errors import InputError, suggest
from simstudy.data.columns import Columns
from simstudy.data.folds import Folds, stratified_folds
from simstudy.metrics import harrell_c
from simstudy.outcomes import NO_TIMES, Predictions
from simstudy.outcomes.arrays import time_and_event

Effects = dict[str, tuple[float, float]]  # from a covariate to its estimate and standard error


class TabularEstimator(BaseEstimator, ABC):
    """A subclass fits and predicts from plain numbers: covariates by rows, factors as levels."""

    def effects(self) -> Effects:
        """The log hazard or odds ratio of each covariate that has a single one."""
        return {}

    def _learn(self, X: Any, rows: int, groups: ArrayLike | None) -> NDArray:
        self.columns_ = Columns.learn(X)
        self._patients = None if groups is None else np.asarray(groups)
        values = self.columns_.values(X)
        if values.shape[1] != rows:
            raise InputError(f"X has {values.shape[1]} rows, but y has {rows}")
        self.n_features_in_ = len(values)
        if self.columns_.named:
            self.feature_names_in_ = np.array(self.columns_.names, dtype=object)
        return values

    def _values(self, X: Any) -> NDArray:
        if not hasattr(self, "columns_"):
            raise NotFittedError(f"call fit before using this {type(self).__name__}")
        return self.columns_.values(X)

    def _folds(self, event: NDArray, folds: int, seed: int | None, both: bool = False) -> Folds:
        return stratified_folds(
            event, min(folds, int((~event).sum())) if both else folds, seed, self._patients
        )

    def _require_whole(self, name: str, least: int, optional: bool = False) -> None:
        value = getattr(self, name)
        whole = isinstance(value, int | np.integer) and value >= least
        if not (whole or (optional and value is None)):
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")

    def _require_choice(self, name: str, choices: Collection[str]) -> None:
        if (value := getattr(self, name)) not in choices:
            raise InputError(f"{name} cannot be {value!r}. {suggest(value, choices)}")


class SurvivalEstimator(TabularEstimator):
    @abstractmethod
    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None: ...

    @abstractmethod
    def _predict(self, values: NDArray, times: NDArray) -> Predictions: ...

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """Fit to covariates `X` and a structured array `y` of events and times."""
        time, event = time_and_event(y)
        values = self._learn(X, len(time), groups)
        if not event.any():
            raise InputError("the training data have no events")
        self._fit(values, time, event)
        return self

    def predictions(self, X: Any, times: ArrayLike) -> Predictions:
        """Risk and survival together, in one pass."""
        times = np.atleast_1d(np.asarray(times, dtype=float))
        if times.ndim != 1 or not (times >= 0).all():
            raise InputError("times must be a list of numbers that are not negative")
        return self._predict(self._values(X), times)

    def predict(self, X: Any) -> NDArray:
        """Each row's risk: higher is worse."""
        return self.predictions(X, NO_TIMES).risk

    def predict_survival(self, X: Any, times: ArrayLike) -> NDArray:
        """The probability of no event by each time: rows by times."""
        return np.asarray(self.predictions(X, times).probability)

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C."""
        return harrell_c(*time_and_event(y), self.predict(X))
