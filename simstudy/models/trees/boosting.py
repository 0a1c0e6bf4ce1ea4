"""Gradient boosting over any outcome's loss (docs/methods.md, "Boosting")."""

import math
from collections.abc import Callable
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import expit, logit

from simstudy.core.errors import InputError
from simstudy.core.spec import Number, Whole
from simstudy.kernels.regression.baseline import CoxBaseline, CoxHazards
from simstudy.kernels.trees.boosting import Progress, Schedule, boost
from simstudy.kernels.trees.criteria.newton_step import NewtonStep
from simstudy.kernels.trees.leaves import stored_values
from simstudy.kernels.trees.losses import CoxLoss, LogLoss
from simstudy.kernels.trees.nodes import Covariates, Trees
from simstudy.kernels.trees.searches.histograms import Histograms
from simstudy.models.base import HazardEstimator, inner_folds, with_parameters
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
from simstudy.outcomes import Binary, Predictions, Response, Survival

_TREES_PER_BATCH = 100  # which bounds their spare room, and the table of trees by rows
_MOST_TREES = 1_000  # if cross-validation chooses their number
_FEWEST_DRAWN = 4  # covariates at a node, by default, so that a few can still interact
_PATIENCE = 40  # further trees without a gain, after which it stops
_ENOUGH_EVENTS = 1_000  # held out, beyond which it needs no further folds


@with_parameters
class Boosting(TreeModel):
    """Boosted trees. A subclass passes its loss to `_boost`, and predicts from `_sum_of_trees`.

    A loss is like those of `kernels/trees/losses.py`, and is given exp(score) for each row. No step
    is longer than 4, so the scores should be of order 1.
    """

    n_estimators: int | None = None
    learning_rate: float = 0.05
    max_depth: int = 3
    min_samples_split: int = 2
    min_samples_leaf: int = 5
    subsample: float = 0.5
    max_features: MaxFeatures = None
    max_bins: int = 32
    l2_regularization: float = 10.0
    random_state: int | None = 0
    folds: int = 5

    def _learn_bins(self, values: NDArray) -> Covariates:
        self._require_whole("max_bins", 2)
        return self._learn_codes(values, int(self.max_bins))

    def _check_settings(self) -> None:
        self._require_whole("n_estimators", 1, optional=True)
        self._require_whole("folds", 2)
        self._require_whole("max_depth", 1)
        for name in ("learning_rate", "subsample"):
            value = getattr(self, name)
            if not (isinstance(value, Real) and 0 < float(value) <= 1):
                raise InputError(f"{name} must be above 0 and at most 1, not {value!r}")
        penalty: Any = self.l2_regularization
        if not (isinstance(penalty, Real) and 0 <= float(penalty) < math.inf):
            raise InputError(f"l2_regularization must be a number of at least 0, not {penalty!r}")

    def _boost(
        self,
        loss: Any,
        covariates: Covariates,
        response: Response,
        start: float,
        order: Any = slice(None),
    ) -> NDArray:
        """Grow the trees from a score of `start`, and return the training rows' final scores.

        The loss and the covariates take the response's rows in some `order`.
        """
        self._check_settings()
        features, rows = covariates.codes.shape
        limits = self._limits()
        usual = max(math.ceil(features / 2), min(features, _FEWEST_DRAWN))
        per_node = features_per_node(self.max_features, features, default=usual)
        search = Histograms.of(covariates, per_node, min(limits.max_depth, rows))
        criterion = NewtonStep.of(rows, float(self.l2_regularization))
        sample_size = max(int(self.subsample * rows), 1)

        def grow(seeds: NDArray, progress: Progress) -> tuple[Trees, NDArray]:
            schedule = Schedule(seeds, float(self.learning_rate), sample_size)
            return boost(loss, search, criterion, covariates, limits, schedule, progress)

        seeds = tree_seeds(self.random_state, self.n_estimators or _MOST_TREES)
        if self.n_estimators is None:
            place = np.argsort(np.arange(rows)[order])
            folds = inner_folds(response, self.folds, self.random_state)
            enough = folds[: math.ceil(_ENOUGH_EVENTS * len(folds) / response.effective_events)]
            trials = [Progress.of(rows, start, place[fold.held_out]) for fold in enough]
            count, scores = _best_count(grow, seeds, trials)
            seeds, self._inner_scores = seeds[:count], scores[place]
        self.n_estimators_, progress = len(seeds), Progress.of(rows, start)
        self.batches_ = [grow(batch, progress)[0] for batch in _in_batches(seeds, _TREES_PER_BATCH)]
        return np.log(progress.ratios)

    def _sum_of_trees(self, values: NDArray) -> NDArray:
        covariates = self.coding_.encode(values)
        return sum_over_trees(self.batches_, stored_values, 1, covariates)[:, 0].copy()


def _in_batches(seeds: NDArray, size: int) -> list[NDArray]:
    return np.split(seeds, range(size, len(seeds), size))


def _best_count(
    grow: Callable[..., Any], seeds: NDArray, trials: list[Progress]
) -> tuple[int, NDArray]:
    """The trees that best predict the held-out rows, and those rows' scores at about so many.

    The trials stop once more trees have long failed.
    """
    gains, by_batch, size = np.empty(0), [], _PATIENCE // 2
    for batch in _in_batches(seeds, size):
        gains = np.append(gains, sum(grow(batch, trial)[1] for trial in trials))
        by_batch.append(ratios := np.full(len(trials[0].ratios), np.nan))
        for trial in trials:
            ratios[trial.held_out] = trial.ratios[trial.held_out]
        best = int(gains.cumsum().argmax()) + 1
        if len(gains) - best >= _PATIENCE:
            break
    return best, np.log(by_batch[max(round(best / size), 1) - 1])


class BoostedCox(Boosting, HazardEstimator):
    """Gradient-boosted trees on Cox's partial likelihood, with a baseline hazard as `Cox` has.

    Risk is the log hazard ratio, which is the sum of the trees. See docs/methods.md, "Boosting".

    Parameters
    ----------
    n_estimators : int, optional
        The number of trees. By default, cross-validation chooses it, up to 1,000.
    learning_rate : float, default 0.05
        The share of each tree's Newton step that is taken.
    max_depth : int, default 3
        The most splits from the root to a leaf.
    min_samples_split : int, default 2
        The rows that a node needs to split.
    min_samples_leaf : int, default 5
        The rows that each side of a split needs.
    subsample : float, default 0.5
        The share of the rows that each tree is fitted to.
    max_features : int, float, "sqrt" or "log2", optional
        The covariates drawn at a node, as a count or a share. By default half, but at least 4.
    max_bins : int, default 32
        The most bins of a number. Each level of a factor has its own.
    l2_regularization : float, default 10
        The penalty on a leaf's value: XGBoost's `lambda`.
    random_state : int or None, default 0
        The seed of `subsample`, `max_features` and the folds.
    folds : int, default 5
        Of that cross-validation.

    Attributes
    ----------
    n_estimators_ : int
        The number of trees that it has.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> y = survival_outcome(10 - 9 * x[:, 0], np.ones(200))
    >>> model = BoostedCox().fit(x, y)
    >>> model.predict_survival([[0.1], [0.9]], times=[5]).round(1).tolist()
    [[1.0], [0.0]]
    """

    def _fit(self, values: NDArray, response: Survival) -> None:
        order = np.argsort(-response.time, kind="stable")
        entry = None if response.entry is None else response.entry[order]
        loss = CoxLoss.of(response.time[order], response.event[order], entry)
        risk = np.empty(response.rows)
        risk[order] = self._boost(loss, self._learn_bins(values).among(order), response, 0, order)
        self.baseline_ = CoxBaseline(response.likelihood(), risk)

    @property
    def validates_itself(self) -> bool:
        """In the folds that choose its number of trees."""
        return self.n_estimators is None

    def inner_predictions(self, times: NDArray) -> Predictions:
        """For each training row, from the fold that held it out; or NaN."""
        scores = np.full(len(self._is_fitted_to), np.nan)
        scores[self._is_fitted_to] = self._inner_scores
        return Predictions(scores, self.baseline_.survival(scores, times))

    def _learn_outcome(self, response: Survival, y: Any) -> None:
        super()._learn_outcome(response, y)
        self._is_fitted_to = ~response.is_early_leaver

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
    max_features, max_bins, l2_regularization, random_state, folds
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
        self._boost(LogLoss(event), self._learn_bins(values), response, self.intercept_)

    @property
    def validates_itself(self) -> bool:
        """In the folds that choose its number of trees."""
        return self.n_estimators is None

    def inner_predictions(self, times: NDArray) -> Predictions:
        """For each training row, from the fold that held it out; or NaN."""
        return Predictions(self._inner_scores, expit(self._inner_scores))

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        log_odds = self.intercept_ + self._sum_of_trees(values)
        return Predictions(log_odds, expit(log_odds))


class BoostingKind(EnsembleKind):
    kind: Literal["boosting"] = "boosting"
    n_estimators: TreeCount | None = None
    learning_rate: Fraction = 0.05
    max_depth: Depth = 3
    min_samples_split: SplitSize = 2
    min_samples_leaf: Size = 5
    subsample: Fraction = 0.5
    max_bins: Annotated[Whole, Field(ge=2, le=4_096)] = 32
    l2_regularization: Annotated[Number, Field(ge=0)] = 10.0

    noun = "gradient boosting"

    def auto_grid(self, rows: int, covariates: int) -> Grid:
        return {"max_depth": (1, 2, 3, 5)}


class BoostedCoxKind(BoostingKind):
    estimators: ClassVar = {Survival: BoostedCox}
    counterpart = "sksurv.ensemble:GradientBoostingSurvivalAnalysis"


class BoostedLogisticKind(BoostingKind):
    estimators: ClassVar = {Binary: BoostedLogistic}
    counterpart = "sklearn.ensemble:GradientBoostingClassifier"
