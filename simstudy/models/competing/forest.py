"""A random forest for competing risks (docs/methods.md, "Models of competing risks")."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.trees.incidence import INCIDENCE_ROW, incidence_values, merge_runs
from simstudy.kernels.trees.nodes import Trees
from simstudy.models.competing.base import CompetingEstimator
from simstudy.models.linear.strata import ranking_times
from simstudy.models.trees.base import MaxFeatures
from simstudy.models.trees.forest import TimedForest
from simstudy.outcomes import COMPETING
from simstudy.outcomes.competing import competing_outcome


class CompetingRisksForest(TimedForest, CompetingEstimator):
    """Random forest for cause 1's cumulative incidence, as randomForestSRC's with `cause = 1`.

    The incidence is the mean of the leaves' Aalen-Johansen curves. Risk is its mean over 20
    quantiles of the times of the events of interest. `simstudy.models.inspection` has its
    out-of-bag errors, importances and partial dependence.

    Parameters
    ----------
    n_estimators, min_samples_split, min_samples_leaf, max_features, n_cuts
        As for `RandomSurvivalForest`.
    bootstrap, n_jobs, random_state, max_depth
        As for `RandomSurvivalForest`.
    split : {"gray", "logrank"}, default "gray"
        With "gray", whoever has the competing event stays at risk in the log-rank statistic, so
        that splits follow the incidence. With "logrank", they follow the cause-specific hazard.

    Attributes
    ----------
    n_leaves_ : float
        The mean number of leaves of a tree.

    Examples
    --------
    >>> x = np.linspace(0, 1, 200)[:, None]
    >>> y = competing_outcome(np.arange(200) % 5 + 1, np.where(x[:, 0] > 0.5, 1, 2))
    >>> forest = CompetingRisksForest(50, random_state=0).fit(x, y)
    >>> forest.predict_cumulative_incidence([[0.1], [0.9]], times=[5]).round(1).tolist()
    [[0.0], [1.0]]
    """

    outcome = COMPETING

    def __init__(
        self,
        n_estimators: int = 300,
        min_samples_split: int = 30,
        min_samples_leaf: int = 1,
        max_features: MaxFeatures = None,
        n_cuts: int | str = 10,
        bootstrap: bool = False,
        n_jobs: int = 1,
        random_state: int | None = None,
        max_depth: int | None = None,
        split: str = "gray",
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.n_cuts = n_cuts
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.max_depth = max_depth
        self.split = split

    def _fit(self, values: NDArray, time: NDArray, cause: NDArray) -> None:
        self._require_choice("split", ("gray", "logrank"))
        rank = np.unique(time, return_inverse=True)[1]
        leaving = 2 * rank + (cause == 0)  # at one time, the censored leave last
        kept_at_risk = (cause == 2) & (self.split == "gray")
        split_time = np.where(kept_at_risk, leaving + leaving.max() + 1, leaving)
        self._grow_in_order(values, competing_outcome(time, cause), split_time)
        self.ranking_times_ = ranking_times(time, cause == 1)
        if kept_at_risk.any():
            place = -leaving[self.order_].astype(np.int32)
            for trees in self.batches_:
                merge_runs(trees, int(kept_at_risk.sum()), place)

    def leaf_values(self, times: NDArray) -> Callable[[Trees], NDArray]:
        """What gives each leaf's risk, and then its incidence at these rising times."""
        y = self.y_[self.order_]
        passed = np.searchsorted(self.ranking_times_, y["time"]) / len(self.ranking_times_)
        rows = np.empty(len(y), INCIDENCE_ROW)
        rows["first_asked"] = np.searchsorted(times, y["time"])
        rows["ended"] = y["cause"] > 0
        rows["event"] = y["event"]
        rows["weight"] = y["event"] * (1 - passed)
        return partial(incidence_values, rows=rows, asked=len(times))
