"""Random forests whose leaves hold curves (docs/methods.md, "The forest")."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.ranks.ties import aligned
from simstudy.kernels.trees.criteria.logrank import RankedTimes
from simstudy.kernels.trees.delayed_leaves import DelayedLeafSurvival, LeafRiskSets
from simstudy.kernels.trees.leaves import SURVIVAL_ROW, LeafSurvival, curve_values
from simstudy.kernels.trees.nodes import Covariates, Trees
from simstudy.models.base import with_parameters
from simstudy.models.facts import ModelFacts
from simstudy.models.interface import SurvivalModel
from simstudy.models.settings import Grid, Size, SplitSize
from simstudy.models.trees.forest import SEARCH_TREES, Forest, ForestKind, feature_counts
from simstudy.models.trees.rules import SPLIT_RULES, SortedFollowUp, SplitRule
from simstudy.outcomes import Predictions, Survival
from simstudy.outcomes.sample import Schema
from simstudy.outcomes.timed import TimedResponse

_RISK_TIMES = 150
_TIMES_AT_ONCE = 127  # which bounds the table of the leaves' curves
_MANY_ROWS = 1_000  # which are best served by larger nodes


class TimedForest(Forest):
    """A forest whose leaves hold a risk and a curve. `simstudy.models.inspection` takes any."""

    _uses_early_leavers = True  # each training row has an out-of-bag prediction

    @abstractmethod
    def leaf_values(self, times: NDArray) -> Callable[[Trees], NDArray]:
        """What gives each leaf's risk, and then its curve at these rising times."""

    def _grow_in_order(
        self, values: NDArray, response: TimedResponse, order: NDArray, ranked: RankedTimes
    ) -> None:
        """Grow the trees on rows in an order of falling time, which each leaf's rows then keep."""
        self.response_: Any = response
        self.times_ = np.unique(response.time)
        self.order_ = order
        self.outcomes_ = ranked
        self.covariates_ = self._learn_codes(values).among(order)
        self._grow(self.covariates_, self._limits())

    def _as_sampled(self, outcomes: RankedTimes) -> RankedTimes:
        return outcomes.with_repeats() if self.bootstrap else outcomes

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        return self.predict_coded(self.coding_.encode(values), times)

    def predict_coded(self, covariates: Covariates, times: NDArray) -> Predictions:
        """Predictions for covariates that `coding_` has encoded."""
        return self.average_leaves(partial(self._mean, covariates=covariates), times)

    @property
    def validates_itself(self) -> bool:
        """Out of bag, if it has trees enough for each row."""
        return self.n_estimators >= SEARCH_TREES

    def inner_predictions(self, times: NDArray) -> Predictions:
        """For each training row, from the trees that did not see it; NaN if all did."""

        def mean(leaf_values: Callable[[Trees], NDArray], columns: int) -> NDArray:
            means = self._mean_out_of_bag(leaf_values, columns, self.covariates_)
            return means[np.argsort(self.order_)]

        return self.average_leaves(mean, times)

    def average_leaves(
        self, mean: Callable[[Callable[[Trees], NDArray], int], NDArray], times: NDArray
    ) -> Predictions:
        """Predictions, from a way to average some columns of the leaves' values for some rows."""
        order = np.argsort(times)
        rising = aligned(times[order], self.times_)
        curves = []
        for start in range(0, max(len(times), 1), _TIMES_AT_ONCE):
            asked = rising[start : start + _TIMES_AT_ONCE]
            means = mean(self.leaf_values(asked), 1 + len(asked))
            curves.append(means[:, 1:])
        joined = np.hstack(curves) if len(curves) > 1 else curves[0]
        return Predictions(means[:, 0].copy(), joined.take(np.argsort(order), axis=1))


@with_parameters
class RandomSurvivalForest(SurvivalModel, TimedForest):
    """Random survival forest of log-rank trees, which behaves as R's randomForestSRC.

    Risk is the mean Nelson-Aalen hazard, summed over 150 event times. Survival is the mean of the
    leaves' Kaplan-Meier curves, each of which goes on with the cohort's hazard after its last time.
    See docs/methods.md, "The forest". `simstudy.models.inspection` has its out-of-bag errors,
    importances and partial dependence.

    Parameters
    ----------
    n_estimators : int, default 300
        The number of trees: randomForestSRC's `ntree`.
    min_samples_split : int, default 30
        The rows that a node needs to split: twice randomForestSRC's `nodesize`.
    min_samples_leaf : int, default 1
        The rows that each side of a split needs.
    max_features : int, float, "sqrt" or "log2", optional
        The covariates drawn at each node (`mtry`), as a count or a share. By default, the root of
        their number, rounded up.
    n_cuts : int or "all", default 10
        The cuts drawn for each of those covariates: randomForestSRC's `nsplit`. With 1, the
        trees are extremely randomised.
    bootstrap : bool, default False
        Grow each tree on n rows drawn with replacement, and not on 63.2% drawn without.
    n_jobs : int, default 1
        Threads. The results do not depend on them.
    random_state : int, optional
        The seed of the samples and the cuts.
    max_depth : int, optional
        The most splits from the root to a leaf. By default there is no limit.
    split : {"logrank", "logrank_score", "residual", "impurity"}, default "logrank"
        The rule, as for `SurvivalTree`. The last needs `n_cuts="all"`.

    Attributes
    ----------
    n_leaves_ : float
        The mean number of leaves of a tree.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> y = survival_outcome(10 - 9 * x[:, 0], np.ones(200))
    >>> forest = RandomSurvivalForest(50, random_state=0).fit(x, y)
    >>> forest.predict_survival([[0.1], [0.9]], times=[5]).round(1).tolist()
    [[1.0], [0.0]]
    """

    split: str = "logrank"

    @property
    def takes_entry(self) -> bool:  # type: ignore[override]
        """Every rule but "impurity" does."""
        return self.split != "impurity"

    def _fit(self, values: NDArray, response: Survival) -> None:
        self._require_choice("split", SPLIT_RULES)
        check_split(self.split, self._scans_cuts)
        self._grow_in_order(values, *SortedFollowUp.of(response))
        self.risk_weights_ = _risk_weights(self.times_, np.unique(response.time[response.event]))

    def _criterion(self) -> Any:
        if self.split == "logrank":
            return self._sorted_rows().log_rank(self._scans_cuts)
        return SPLIT_RULES[self.split](self._sorted_rows())

    def _sorted_rows(self) -> SortedFollowUp:
        return SortedFollowUp(self.response_, self.order_, self._as_sampled(self.outcomes_))

    def leaf_values(self, times: NDArray) -> Callable[[Trees], NDArray]:
        """What gives each leaf's risk, and then its survival at these rising times."""
        if self.response_.late_entry is not None:
            return self._delayed_leaf_values(times)
        rows = np.empty(len(self.order_), SURVIVAL_ROW)
        rank = rows["rank"] = self.outcomes_.rank
        event = rows["event"] = self.response_.event[self.order_]
        rows["first_asked"] = np.searchsorted(times, self.times_)[rank]
        rows["weight"] = event * self.risk_weights_[rank]
        cohort = self.response_.kaplan_meier
        estimate = LeafSurvival(rows, cohort.values[1:], cohort.at(times))
        return partial(curve_values, estimate=estimate, asked=len(times))

    def _delayed_leaf_values(self, times: NDArray) -> Callable[[Trees], NDArray]:
        rows, hazard = self._sorted_rows().delayed_rows(), self.response_.nelson_aalen
        of_cohort = (
            self.risk_weights_,
            np.append(np.searchsorted(times, self.times_), len(times)),
            np.append(0, np.cumsum(self.risk_weights_ * np.diff(hazard.values))),
            np.exp(-hazard.values),
            np.exp(-hazard.at(times)),
        )
        return lambda trees: curve_values(  # each thread needs its own work space
            trees, DelayedLeafSurvival(LeafRiskSets.of(rows), *of_cohort), len(times)
        )


def check_split(split: str, scans_cuts: bool) -> None:
    """Refuse a rule that cannot score random cuts."""
    if split == "impurity" and not scans_cuts:
        raise InputError(
            'split = "impurity" tries every cut of one covariate, so it needs n_cuts = "all", '
            "in a forest that is not oblique"
        )


def _risk_weights(times: NDArray, event_times: NDArray) -> NDArray:
    """For each time, how many of 150 evenly ranked event times lie at or after it."""
    ranks = np.unique(np.round(np.linspace(0, len(event_times) - 1, _RISK_TIMES))).astype(int)
    return (len(ranks) - np.searchsorted(event_times[ranks], times)).astype(float)


class TimedForestKind(ForestKind):
    min_samples_split: SplitSize = 30
    min_samples_leaf: Size = 1

    def facts(self, name: str) -> ModelFacts:
        counts = self.stated_grid().get("n_estimators", [self.n_estimators])
        is_out_of_bag = self.may_tune_within_fits and min(counts) >= SEARCH_TREES
        is_out_of_bag &= getattr(self, "competing", None) != "censor"  # which wraps the forest
        return super().facts(name).model_copy(update={"tunes_out_of_bag": is_out_of_bag})

    def auto_grid(self, rows: int, covariates: int) -> Grid:
        usual = self.min_samples_split
        sizes = (max(usual // 3, 2), usual, 3 * usual, 9 * usual)
        return {
            "min_samples_split": sizes[:3] if rows < _MANY_ROWS else sizes[1:],
            "max_features": feature_counts(covariates),
        }


class SurvivalForestKind(TimedForestKind):
    split: SplitRule = "logrank"

    estimators: ClassVar = {Survival: RandomSurvivalForest}
    counterpart = "sksurv.ensemble:RandomSurvivalForest"

    def check(self, schema: Schema) -> None:
        super().check(schema)
        if not self.stated_grid():  # else each candidate has been checked
            check_split(self.split, self.estimators[Survival](n_cuts=self.n_cuts)._scans_cuts)
