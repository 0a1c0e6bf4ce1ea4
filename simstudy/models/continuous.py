"""The models of a continuous outcome. Each is a general model, fitted to the standardised y."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from simstudy.core.errors import InputError
from simstudy.core.expression import Expression
from simstudy.kernels.regression.gaussian import GaussianLikelihood
from simstudy.kernels.regression.newton import Likelihood
from simstudy.kernels.trees.losses import SquaredResiduals
from simstudy.metrics.estimate import Effect
from simstudy.models.adapters.adapter import Adapter
from simstudy.models.adapters.choice import is_classifier
from simstudy.models.adapters.library import CustomKind
from simstudy.models.base import Estimator, with_parameters
from simstudy.models.defaults import (
    DEFAULTS,
    FLEXIBLE,
    FOR_WIDE,
    Defaults,
    Levels,
    Models,
    is_wide,
    penalised_splines,
)
from simstudy.models.design import Interactions
from simstudy.models.equations.published import EquationKind, linear_predictor
from simstudy.models.interface import Model
from simstudy.models.linear.penalised import PenalisedKind, PenalisedRegression
from simstudy.models.linear.regression import Influence, Regression, RegressionKind
from simstudy.models.settings import Grid, Size, SplitSize
from simstudy.models.trees.boosting import Boosting, BoostingKind
from simstudy.models.trees.forest import ForestKind, MeanForest, feature_counts
from simstudy.models.trees.oblique import CUTS, Oblique, ObliqueKind
from simstudy.models.trees.single import MeanTree, TreeKind
from simstudy.models.trees.structure import Node
from simstudy.outcomes import Continuous, Outcome, Predictions

_LEAF = 5  # the least size of a forest's leaf, as Breiman has it for regression


class ContinuousModel(RegressorMixin, Model):
    """scikit-learn's contract for a regressor. `score` is R²."""

    outcome: ClassVar[Outcome] = Continuous
    formula = "Mean of the outcome = LP"  # of a regression

    def _learn_outcome(self, response: Continuous, y: Any) -> None:
        if not response.sd:
            raise InputError("the outcome is the same in every training row")
        self._mean_of_y, self._sd_of_y = response.mean, response.sd

    def _in_units(self, standardised: Any) -> Any:
        return self._mean_of_y + self._sd_of_y * standardised

    def predict(self, X: Any) -> NDArray:
        """Each row's mean outcome."""
        return self.predictions(X).risk


@with_parameters
class Linear(ContinuousModel, Regression):
    """Linear regression by least squares, as R's `lm`.

    Parameters
    ----------
    spline_df, interactions, splines
        As for `Logistic`.

    Attributes
    ----------
    intercept_ : float
        The mean where every term is zero.
    coef_, standard_errors_ : ndarray
        In the outcome's units. These and the other attributes are as for `Cox`.
    residual_sd_ : float
        With the residual degrees of freedom, `df_`, as the divisor.

    Examples
    --------
    >>> model = Linear().fit([[0], [0], [1], [1]], [1, 3, 6, 8])
    >>> model.coef_.round(4), model.standard_errors_.round(4)
    (array([5.]), array([1.4142]))
    """

    spline_df: int | None = None
    interactions: Interactions = False
    splines: list[str] | None = None

    def _fit(self, values: NDArray, response: Continuous) -> None:
        matrix = self._learn_design(self.columns_, values)
        self._regress(matrix, response.standardised.likelihood(), response)

    def _with_errors(self, influence: Influence, risk: NDArray, response: Continuous) -> Effect:
        """Return to the outcome's units, from a fit to the standardised outcome."""
        residuals = response.y - response.sd * risk
        self.intercept_ = float(residuals.mean())
        self.df_ = response.rows - 1 - int(np.isfinite(self.standard_errors_).sum())
        variance = residuals.var()
        self.residual_sd_ = np.sqrt(variance * response.rows / self.df_) if self.df_ else np.nan
        self.coef_ = self.coef_ * response.sd
        self.standard_errors_ = self.standard_errors_ * self.residual_sd_
        with np.errstate(divide="ignore"):
            self.log_likelihood_ = -response.rows / 2 * (np.log(2 * np.pi * variance) + 1)
        return Effect(self.coef_, self.standard_errors_, self.df_)

    def _report(self, effect: Effect, influence: Influence, response: Any) -> None:
        super()._report(effect, partial(_scaled, influence, response.sd), response)

    def _pool(self, fits: Sequence[Any]) -> None:
        super()._pool(fits)
        self.residual_sd_ = np.sqrt(np.mean([fit.residual_sd_**2 for fit in fits]))

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        return Predictions(self.intercept_ + self.design_.linear_predictor(values, self.coef_))


def _scaled(influence: Influence, unit: float) -> NDArray:
    return influence() * unit


class PenalisedLinear(ContinuousModel, PenalisedRegression):
    """Ridge, lasso or elastic-net linear regression, as glmnet's Gaussian family.

    The terms and the outcome are standardised, and `penalty` is in the outcome's units.

    Parameters
    ----------
    l1_ratio, penalty, spline_df, interactions, splines, folds, random_state
        As for `PenalisedCox`. By default the penalty minimises the cross-validated squared error.

    Examples
    --------
    >>> X = [[0, 1], [1, 0], [2, 1], [3, 0], [4, 1], [5, 0]]
    >>> PenalisedLinear(penalty=0.5).fit(X, [1, 2, 5, 6, 8, 11]).coef_ != 0
    array([ True, False])
    """

    def _solve(
        self, terms: NDArray, likelihood: Likelihood, response: Any
    ) -> tuple[float, NDArray]:
        unitless, standardised = copy(self), response.standardised
        unitless.penalty = self.penalty and self.penalty / response.sd
        penalty, coefficients = PenalisedRegression._solve(
            unitless, terms, standardised.likelihood(), standardised
        )
        return penalty * response.sd, coefficients * response.sd

    def _learn_baseline(self, likelihood: GaussianLikelihood, risk: NDArray) -> None:
        self.intercept_ = float(np.mean(likelihood.y - risk))

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        return Predictions(self.intercept_ + self._linear_predictor(values))


class RegressionTree(ContinuousModel, MeanTree):
    """Regression tree, split and pruned by squared error, as rpart's "anova" method.

    Parameters
    ----------
    min_samples_split, min_samples_leaf, max_depth, prune, folds, random_state
        As for `ClassificationTree`.

    Examples
    --------
    >>> x = np.arange(100)[:, None]
    >>> print(RegressionTree(random_state=0).fit(x, 120 + 10 * (x[:, 0] >= 60)).describe())
    100 rows, mean 124  x1 < 59.5
      60 rows, mean 120
      40 rows, mean 130
    """

    def _target(self, response: Continuous) -> NDArray:
        return response.standardised.y

    def _contents(self, node: Node) -> str:
        return f"{node.rows} rows, mean {self._in_units(node.value):z.6g}"

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        return Predictions(self._in_units(self._leaf_means(values)))


@with_parameters
class RegressionForest(ContinuousModel, MeanForest):
    """Random forest of regression trees: the mean over trees of the mean outcome in a leaf.

    Parameters
    ----------
    min_samples_leaf : int, default 5
        The rows that each side of a split needs.
    n_estimators, min_samples_split, max_features, n_cuts, bootstrap
        As for `ClassificationForest`.
    n_jobs, random_state, max_depth
        As for `ClassificationForest`.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> forest = RegressionForest(50, random_state=0).fit(x, 10 * x[:, 0])
    >>> forest.predict([[0.2], [0.8]]).round().tolist()
    [2.0, 8.0]
    """

    min_samples_split: int = 2
    min_samples_leaf: int = _LEAF

    def _target(self, response: Continuous) -> NDArray:
        return response.standardised.y

    def _default_leaf(self, rows: int) -> int:
        return _LEAF

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        return Predictions(self._in_units(self._mean_of_leaves(values)))


@with_parameters
class ObliqueRegressionForest(RegressionForest, Oblique):
    """A regression forest whose splits are on linear combinations of the covariates.

    Parameters
    ----------
    n_cuts : int or "all", default 3
        The cuts drawn for a node's combination.
    n_estimators, min_samples_split, min_samples_leaf, max_features, bootstrap
        As for `RegressionForest`.
    n_jobs, random_state, max_depth
        As for `RegressionForest`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> forest = ObliqueRegressionForest(50, random_state=0).fit(X, X.sum(axis=1))
    >>> forest.predict([[1, -1], [1, 1]]).round().astype(int).tolist()
    [0, 2]
    """

    n_cuts: int | str = CUTS


class BoostedLinear(ContinuousModel, Boosting):
    """Gradient-boosted trees on the squared error.

    Parameters
    ----------
    n_estimators, learning_rate, max_depth, min_samples_split, min_samples_leaf, subsample
        As for `BoostedCox`.
    max_features, max_bins, l2_regularization, random_state, folds
        As for `BoostedCox`.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> model = BoostedLinear().fit(x, 10 * x[:, 0])
    >>> model.predict([[0.2], [0.8]]).round().tolist()
    [2.0, 8.0]
    """

    def _fit(self, values: NDArray, response: Continuous) -> None:
        self._boost(
            SquaredResiduals(response.standardised.y), self._learn_bins(values), response, 0
        )

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        return Predictions(self._in_units(self._sum_of_trees(values)))


@with_parameters
class LinearEquation(ContinuousModel, Estimator):
    """A published equation for the mean, with its intercept."""

    linear: Expression

    def _fit(self, X: Any, response: Continuous) -> None:
        """There is nothing to learn."""

    def _predict(self, X: Any, times: NDArray) -> Predictions:
        return Predictions(linear_predictor(self.linear, X))


class RegressorAdapter(ContinuousModel, Adapter):
    """A regressor of scikit-learn's, or a user's that is written like one."""

    def _fit(self, rows: pd.DataFrame, response: Continuous) -> None:
        self.model_.fit(rows, response.array)

    def _predict(self, rows: pd.DataFrame, times: NDArray) -> Predictions:
        return Predictions(np.asarray(self.model_.predict(rows), dtype=float).ravel())


# The kinds


class LinearKind(RegressionKind):
    kind: Literal["linear"] = "linear"

    estimators: ClassVar = {Continuous: Linear}
    noun = "linear regression"

    def phrase(self, words: list[str]) -> str:
        return "spline regression" if self.spline_df else self.with_splines(self.noun)


class RegressionTreeKind(TreeKind):
    estimators: ClassVar = {Continuous: RegressionTree}


class RegressionForestKind(ForestKind):
    min_samples_split: SplitSize = 2
    min_samples_leaf: Size = _LEAF

    estimators: ClassVar = {Continuous: RegressionForest}
    counterpart = "sklearn.ensemble:RandomForestRegressor"

    def auto_grid(self, rows: int, covariates: int) -> Grid:
        return {"min_samples_leaf": (2, _LEAF, 20), "max_features": feature_counts(covariates)}


class ObliqueRegressionKind(ObliqueKind, RegressionForestKind):  # type: ignore[misc]
    estimators: ClassVar = {Continuous: ObliqueRegressionForest}


class BoostedLinearKind(BoostingKind):
    estimators: ClassVar = {Continuous: BoostedLinear}
    counterpart = "sklearn.ensemble:GradientBoostingRegressor"


class LinearEquationKind(EquationKind):
    estimators: ClassVar = {Continuous: LinearEquation}


class CustomRegressorKind(CustomKind):
    estimators: ClassVar = {Continuous: RegressorAdapter}

    @staticmethod
    def complaint(candidate: Any) -> str:
        if is_classifier(candidate):
            return "is a classifier, and this outcome is continuous"
        has_methods = hasattr(candidate, "fit") and hasattr(candidate, "predict")
        return "" if has_methods else "is not a regressor: it needs fit and predict"


def _table_models(X: pd.DataFrame, levels: Levels) -> Models:
    if is_wide(X, levels):
        return FOR_WIDE | {"forest": "forest"}
    splines = penalised_splines(X, levels)
    return {"linear": "linear", "spline": splines, "forest": "forest", "oblique": "oblique_forest"}


PenalisedKind.estimators[Continuous] = PenalisedLinear
DEFAULTS[Continuous] = Defaults(
    "model of a continuous outcome",
    {"linear": "linear", "spline": {"kind": "linear", **FLEXIBLE}, "forest": "forest"},
    _table_models,
)
