"""The model that draws one column from the others."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator

from simstudy.models.imputation.matching import Matching

ROUNDS = 5  # through the columns, if several have gaps


class ColumnModel(BaseEstimator):
    """A regressor for scikit-learn's `IterativeImputer`, whose predictions are random donors'.

    Parameters
    ----------
    generator : Generator
    required : int, default 0
        So many of the last columns are always among the predictors.
    """

    def __init__(self, generator: np.random.Generator, required: int = 0) -> None:
        self.generator = generator
        self.required = required

    def __sklearn_clone__(self) -> "ColumnModel":
        """The imputer clones it for each column and round, which must not repeat their draws."""
        return ColumnModel(self.generator.spawn(1)[0], self.required)

    def fit(self, X: NDArray, y: NDArray) -> Self:
        """To columns of a `Coding`, in which only a factor is negative."""
        self.is_factor_ = X[0] < 0
        self.levels_ = [np.unique(column) for column in X.T[self.is_factor_]]
        self.y_ = y
        targets = 1.0 * (y[:, None] == np.unique(y)) if y[0] < 0 else y[:, None]
        self.matching_ = Matching(self._design(X), targets, self.generator, self.required)
        return self

    def predict(self, X: NDArray, alike: bool = False) -> NDArray:
        """With `alike`, no row's value depends on the other rows."""
        return self.y_[self.matching_.choose(self._design(X), self.generator, alike)]

    def _design(self, X: NDArray) -> NDArray:
        factors = zip(X.T[self.is_factor_], self.levels_, strict=True)
        indicators = [column[:, None] == levels for column, levels in factors]
        return np.hstack([*indicators, X[:, ~self.is_factor_]], dtype=float)
