"""The fifth step: choose among candidates by cross-validation within the training data."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from simstudy.core.errors import InputError
from simstudy.data.folds import Folds, cross_validate, stratified_folds
from simstudy.data.sample import Sample
from simstudy.models.pipeline.delegation import Delegating
from simstudy.outcomes import NO_TIMES, Outcome

T = TypeVar("T")


class Tuner(Delegating, BaseEstimator):
    """Fit the candidate with the best mean concordance over inner folds.

    Parameters
    ----------
    candidates : list of ModelPipeline
        One for each point of a grid. Any of their steps may differ.
    outcome : Outcome
        It says what concordance is.
    folds : int, default 5
        The number of inner folds.
    random_state : int, optional
        Fixes the folds.

    Attributes
    ----------
    best_estimator_ : ModelPipeline
        The best candidate, fitted to all the rows.
    """

    def __init__(
        self,
        candidates: Sequence[Any],
        outcome: Outcome,
        folds: int = 5,
        random_state: int | None = None,
    ) -> None:
        self.candidates = candidates
        self.outcome = outcome
        self.folds = folds
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: NDArray, groups: NDArray | None = None) -> Self:
        sample = Sample(X, self.outcome.read(y), self.outcome, groups)

        def concordance(candidate: Any, kept: NDArray, held_out: NDArray) -> float:
            train = sample.among(kept)
            test = sample.among(held_out)
            model = clone(candidate).fit(train.X, train.y, train.patients)
            return test.observed.concordance(model.predictions(test.X, NO_TIMES).risk)

        folds = stratified_folds(sample.y["event"], self.folds, self.random_state, groups)
        best = best_candidate(self.candidates, folds, concordance)
        self.best_estimator_ = clone(best).fit(X, y, groups)
        return self

    def _delegate(self) -> Any:
        return getattr(self, "best_estimator_", self.candidates[0])


def grid_points(grid: Mapping[str, Sequence[T]]) -> list[dict[str, T]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def best_candidate(
    candidates: Sequence[T], folds: Folds, score: Callable[[T, NDArray, NDArray], float]
) -> T:
    """The one with the highest mean score, the first on a tie. One that fails is passed over."""
    means = np.full(len(candidates), np.nan)
    failure = None
    for position, candidate in enumerate(candidates):
        try:
            with warnings.catch_warnings(action="ignore"):
                means[position] = np.nanmean(list(cross_validate(folds, partial(score, candidate))))
        except (ValueError, ArithmeticError) as error:
            failure = error
    if np.isnan(means).all():
        raise failure or InputError("no point of the tuning grid could be scored")
    return candidates[int(np.nanargmax(means))]
