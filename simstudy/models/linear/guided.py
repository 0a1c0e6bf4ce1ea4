"""Cox regression with the curves and products that a forest suggests."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from simstudy.models import inspection
from simstudy.models.base import Effects, SurvivalEstimator
from simstudy.models.linear.cox import Cox
from simstudy.models.trees.forest import RandomSurvivalForest
from simstudy.outcomes import Predictions
from simstudy.outcomes.arrays import survival_outcome

_LEADING = 8  # covariates, by importance, whose curves and products are looked at
_PAIRS = 6  # the strongest, that are tested
_SPLINE_DF = 3


class Suggestion(NamedTuple):
    """A curve in one covariate, or the product of two."""

    covariates: tuple[str, ...]
    chi_squared: float  # the likelihood ratio when it was added
    df: int
    p_value: float  # adjusted for every term that could have been suggested


def with_terms(suggestions: list[Suggestion]) -> dict[str, Any]:
    """The settings of `Cox` that add them."""
    curves = [each.covariates[0] for each in suggestions if len(each.covariates) == 1]
    pairs = [each.covariates for each in suggestions if len(each.covariates) == 2]
    return ({"spline_df": _SPLINE_DF, "splines": curves} if curves else {}) | (
        {"interactions": pairs} if pairs else {}
    )


class GuidedCox(SurvivalEstimator):
    """Let a forest nominate curves and products, and add those that Cox's likelihood confirms.

    The forest has seen the data, so each test is adjusted by Bonferroni's rule for all curves and
    pairs, and not only the nominated ones. Intervals of the final model ignore this selection, and
    so are optimistic.

    Parameters
    ----------
    alpha : float
        About the chance of adding any term to a truly linear model.
    max_terms : int
    n_estimators, random_state
        Of the forest.

    Attributes
    ----------
    suggestions_ : list of Suggestion
    forest_, cox_ : the fitted models
    importance_, strength_ : the forest's importances and interaction strengths
    """

    def __init__(
        self,
        alpha: float = 0.05,
        max_terms: int = 6,
        n_estimators: int = 200,
        random_state: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.max_terms = max_terms
        self.n_estimators = n_estimators
        self.random_state = random_state

    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None:
        X, y = self.columns_.frame(values), survival_outcome(time, event)
        self.forest_ = RandomSurvivalForest(self.n_estimators, random_state=self.random_state).fit(
            X, y
        )
        with warnings.catch_warnings(action="ignore"):
            self.importance_ = inspection.permutation_importance(self.forest_)
            leading = [name for name in X if name in self.importance_.index[:_LEADING]]
            self.strength_ = inspection.interaction_strength(self.forest_, leading)
            curvable = [
                name
                for name in X
                if name not in self.columns_.factors and X[name].nunique() > _SPLINE_DF + 1
            ]
            nominated = [(name,) for name in leading if name in curvable] + list(
                self.strength_.index[:_PAIRS]
            )
            self.suggestions_ = self._select(
                X, y, nominated, len(curvable) + len(values) * (len(values) - 1) // 2
            )
        self.cox_ = Cox(**with_terms(self.suggestions_)).fit(X, y)

    def _select(
        self, X: pd.DataFrame, y: NDArray, nominated: list[tuple[str, ...]], possible: int
    ) -> list[Suggestion]:
        chosen, current = list[Suggestion](), Cox().fit(X, y)
        while nominated and len(chosen) < self.max_terms:
            trials = []
            for term in nominated:
                larger = Cox(**with_terms([*chosen, Suggestion(term, 0, 0, 0)])).fit(X, y)
                gain = 2 * (larger.log_likelihood_ - current.log_likelihood_)
                df = int(
                    np.isfinite(larger.standard_errors_).sum()
                    - np.isfinite(current.standard_errors_).sum()
                )
                p_value = (
                    min(possible * chdtrc(df, max(gain, 0)), 1)
                    if df > 0 and larger.sound_ >= current.sound_
                    else 1
                )
                trials.append((Suggestion(term, gain, df, p_value), larger))
            best, current = min(trials, key=lambda each: (each[0].p_value, -each[0].chi_squared))
            if best.p_value >= self.alpha:
                break
            chosen.append(best)
            nominated = [term for term in nominated if term != best.covariates]
        return chosen

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        return self.cox_.predictions(self.columns_.frame(values), times)

    def effects(self) -> Effects:
        return self.cox_.effects()
