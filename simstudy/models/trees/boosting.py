"""Gradient boosting over any outcome's loss (docs/methods.md, "Boosting")."""

import math
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import expit, logit

from simstudy.core.errors import InputError
from simstudy.core.spec import Number, Whole
from simstudy.kernels.regression.baseline import CoxBaseline, CoxHazards
from simstudy.kernels.trees.boosting import Schedule, boost
from simstudy.kernels.trees.criteria.newton_step import NewtonStep
from simstudy.kernels.trees.leaves import stored_values
from simstudy.kernels.trees.losses import CoxLoss, LogLoss
from simstudy.kernels.trees.nodes import Covariates
from simstudy.kernels.trees.searches.histograms import Histograms
from simstudy.models.base import HazardEstimator, with_parameters
from simstudy.models.interface import BinaryModel
from simstudy.models.settings import (
    Fraction,
    Grid,
    Size,
    SplitSize,
    TreeCount,
)
from simstudy.models.trees.base import (
    Depth,
    EnsembleKind,
    MaxFeatures,
    TreeModel,
    features_per_node,
    sum_over_trees,
    tree_seeds,
)
from simstudy.outcomes import Binary, Predictions, Survival

_TREES_PER_BATCH = 100  # which bounds their spare room, and the table of trees by rows


@with_parameters
class Boosting(TreeModel):
    """Boosted trees. A subclass passes its loss to `_boost`, and predicts from `_sum_of_trees`.

    A loss is like those of `kernels/trees/losses.py`, and is given exp(score) for each row. No step
    is longer than 4, so the scores should be of order 1.
    """

    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int = 3
    min_samples_split: int = 2
    min_samples_leaf: int = 10
    subsample: float = 1.0
    max_features: MaxFeatures = None
    max_bins: int = 32
    l2_regularization: float = 1.0
    random_state: int | None = None

    def _learn_bins(self, values: NDArray) -> Covariates:
        self._require_whole("max_bins", 2)
        return self._learn_codes(values, int(self.max_bins))

    def _check_settings(self) -> None:
        self._require_whole("n_estimators", 1)
        self._require_whole("max_depth", 1)
        for name in ("learning_rate", "subsample"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 < float(value) <= 1):
                raise InputError(f"{name} must be above 0 and at most 1, not {value!r}")
        penalty: Any = self.l2_regularization
        if not (isinstance(penalty, Real) and 0 <= float(penalty) < math.inf):
            raise InputError(f"l2_regularization must be a number of at least 0, not {penalty!r}")

    def _boost(self, loss: Any, covariates: Covariates, start: float) -> NDArray:
        """Grow the trees from a score of `start`, and return the training rows' final scores."""
        self._check_settings()
        features, rows = covariates.codes.shape
        limits = self._limits()
        per_node = features_per_node(self.max_features, features, default=features)
        search = Histograms.of(covariates, per_node, min(limits.max_depth, rows))
        criterion = NewtonStep.of(rows, float(self.l2_regularization))
        sample_size = max(int(self.subsample * rows), 1)
        ratios = np.full(rows, math.exp(start))
        seeds = tree_seeds(self.random_state, self.n_estimators)
        self.batches_ = []
        for batch in np.split(seeds, range(_TREES_PER_BATCH, len(seeds), _TREES_PER_BATCH)):
            schedule = Schedule(batch, float(self.learning_rate), sample_size)
            trees = boost(loss, search, criterion, covariates, limits, schedule, ratios)
            self.batches_.append(trees)
        return np.log(ratios)

    def _sum_of_trees(self, values: NDArray) -> NDArray:
        covariates = self.coding_.encode(values)
        return sum_over_trees(self.batches_, stored_values, 1, covariates)[:, 0].copy()


class BoostedCox(Boosting, HazardEstimator):
    """Gradient-boosted trees on Cox's partial likelihood, with a baseline hazard as `Cox` has.

    Risk is the log hazard ratio, which is the sum of the trees. See docs/methods.md, "Boosting".

    Parameters
    ----------
    n_estimators : int, default 100
        The number of trees.
    learning_rate : float, default 0.1
        The share of each tree's Newton step that is taken.
    max_depth : int, default 3
        The most splits from the root to a leaf.
    min_samples_split : int, default 2
        The rows that a node needs to split.
    min_samples_leaf : int, default 10
        The rows that each side of a split needs.
    subsample : float, default 1
        The share of the rows that each tree is fitted to.
    max_features : int, float, "sqrt" or "log2", optional
        The covariates drawn at each node, as a count or a share. By default, all.
    max_bins : int, default 32
        The most bins of a number. Each level of a factor has its own.
    l2_regularization : float, default 1
        The penalty on a leaf's value: XGBoost's `lambda`.
    random_state : int, optional
        The seed of `subsample` and `max_features`.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> y = survival_outcome(10 - 9 * x[:, 0], np.ones(200))
    >>> BoostedCox().fit(x, y).predict_survival([[0.1], [0.9]], times=[5]).round(1).tolist()
    [[1.0], [0.0]]
    """

    def _fit(self, values: NDArray, response: Survival) -> None:
        order = np.argsort(-response.time, kind="stable")
        entry = None if response.entry is None else response.entry[order]
        loss = CoxLoss.of(response.time[order], response.event[order], entry)
        risk = np.empty(response.rows)
        risk[order] = self._boost(loss, self._learn_bins(values).among(order), start=0)
        self.baseline_ = CoxBaseline(response.likelihood(), risk)

    def _hazards(self, values: NDArray) -> CoxHazards:
        return CoxHazards.proportional(self.baseline_, self._sum_of_trees(values))


class BoostedLogistic(BinaryModel, Boosting):
    """Gradient-boosted trees on the log loss.

    Risk is the log odds: those of the training rows, plus the sum of the trees. See
    docs/methods.md, "Boosting".

    Parameters
    ----------
    n_estimators, learning_rate, max_depth, min_samples_split, min_samples_leaf, subsample
        As for `BoostedCox`.
    max_features, max_bins, l2_regularization, random_state
        As for `BoostedCox`.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> model = BoostedLogistic().fit(x, x[:, 0] > 0.5)
    >>> model.predict_proba([[0.1], [0.9]])[:, 1].round(1).tolist()
    [0.0, 1.0]
    """

    def _fit(self, values: NDArray, response: Binary) -> None:
        event = response.event.astype(float)
        self.intercept_ = float(logit(event.mean()))
        self._boost(LogLoss(event), self._learn_bins(values), self.intercept_)

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        log_odds = self.intercept_ + self._sum_of_trees(values)
        return Predictions(log_odds, expit(log_odds))


class BoostingKind(EnsembleKind):
    kind: Literal["boosting"] = "boosting"
    n_estimators: TreeCount = 100
    learning_rate: Fraction = 0.1
    max_depth: Depth = 3
    min_samples_split: SplitSize = 2
    min_samples_leaf: Size = 10
    subsample: Fraction = 1.0
    max_bins: Annotated[Whole, Field(ge=2, le=4_096)] = 32
    l2_regularization: Annotated[Number, Field(ge=0)] = 1.0

    noun = "gradient boosting"

    def auto_grid(self, rows: int, covariates: int) -> Grid:
        return {"n_estimators": (30, 100, 300), "max_depth": (1, 2, 3, 5)}


class BoostedCoxKind(BoostingKind):
    estimators: ClassVar = {Survival: BoostedCox}
    counterpart = "sksurv.ensemble:GradientBoostingSurvivalAnalysis"


class BoostedLogisticKind(BoostingKind):
    estimators: ClassVar = {Binary: BoostedLogistic}
    counterpart = "sklearn.ensemble:GradientBoostingClassifier"
