"""The random survival forest (docs/methods.md, "The forest")."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.ranks.ties import aligned
from simstudy.kernels.trees import cuts, growth, routing
from simstudy.kernels.trees.grove import LEAF, Grove
from simstudy.models.base import SurvivalEstimator
from simstudy.outcomes import Predictions

_RISK_TIMES = 150
_MAX_ROWS = 2**24  # that single precision counts exactly
# Trees are grown a grove at a time, which bounds their spare room and gives threads their work.
# A grove's trees share work space, which is slow to fetch for many rows, so it has at least ten.
_ROWS_PER_GROVE, _TREES_PER_GROVE = 2**19, (10, 150)


class RandomSurvivalForest(SurvivalEstimator):
    """A forest of log-rank trees that behaves as R's randomForestSRC.

    Each tree grows on 63.2% of the rows, drawn without replacement. Risk is the mean Nelson-Aalen
    hazard, summed over 150 event times; survival is the mean of the leaves' Kaplan-Meier curves.

    Parameters
    ----------
    n_estimators : int
        The number of trees: R's `ntree`.
    min_samples_split : int
        The rows that a node needs to split: twice R's `nodesize`.
    min_samples_leaf : int
        The rows that each side of a split needs.
    max_features : int, optional
        The covariates drawn at each node: R's `mtry`. By default, the root of their number,
        rounded up.
    n_cuts : int or "all"
        The cuts drawn for each of them: R's `nsplit`.
    bootstrap : bool
        Grow each tree on n rows drawn with replacement.
    n_jobs : int
        Threads. The results do not depend on them.
    random_state : int, optional

    `simstudy.models.inspection` has its out-of-bag errors, importances and partial dependence.
    """

    def __init__(
        self,
        n_estimators: int = 300,
        min_samples_split: int = 30,
        min_samples_leaf: int = 1,
        max_features: int | None = None,
        n_cuts: int | str = 10,
        bootstrap: bool = False,
        n_jobs: int = 1,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.n_cuts = n_cuts
        self.bootstrap = bootstrap
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None:
        self.rules_, self.time_, self.event_ = self._rules(*values.shape), time, event
        self.times_, self.distinct_ = np.unique(time), list(self._map(np.unique, values))
        self.codes_ = self._encode(values)
        training = growth.Training.of(self.codes_, self._kinds(len(time)), time, event)
        training = training._replace(tied=training.tied or bool(self.bootstrap))
        generator = np.random.default_rng(self.random_state)
        size = int(np.clip(_ROWS_PER_GROVE // len(time), *_TREES_PER_GROVE))
        self.seeds_, self.order_ = (
            generator.integers(2**63, size=self.n_estimators, dtype=np.uint64),
            training.order,
        )
        batches = np.split(self.seeds_, range(size, self.n_estimators, size))
        self.groves_ = list(
            self._map(lambda seeds: growth.grow(training, self.rules_, seeds), batches)
        )
        self.risk_weights_ = _risk_weights(self.times_, np.unique(time[event]))

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        return self.predict_codes(self._encode(values), times)

    def predict_codes(self, codes: NDArray, times: NDArray) -> Predictions:
        sums = sum(self._map(lambda grove: self.sum_trees(grove, codes, times), self.groves_))
        means = np.asarray(sums) / len(self.seeds_)
        return Predictions(means[0], means[1:].T)

    def sum_trees(self, grove: Grove, codes: NDArray, times: NDArray) -> NDArray:
        """Over some trees, the sum of the rows' risks, and then of their survival at each time."""
        order = np.argsort(times)
        passed = np.searchsorted(self.times_, aligned(times[order], self.times_), side="right")
        sums = routing.sum_predictions(
            grove, np.ascontiguousarray(codes), self.risk_weights_, passed
        )
        return sums[np.append(0, 1 + np.argsort(order))] if len(times) > 1 else sums

    def trees(self) -> Iterator[tuple[Grove, NDArray]]:
        """Each tree, with the training rows that it did not see."""
        alone = (
            grove._replace(starts=grove.starts[at : at + 2])
            for grove in self.groves_
            for at in range(len(grove.starts) - 1)
        )
        for tree, seed in zip(alone, self.seeds_, strict=True):
            yield tree, self.order_[growth.out_of_bag(seed, self.rules_, len(self.order_))]

    @property
    def n_leaves_(self) -> float:
        """The mean number of leaves of a tree."""
        return sum(
            np.count_nonzero(grove.nodes["feature"] == LEAF) for grove in self.groves_
        ) / len(self.seeds_)

    def _map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        if self.n_jobs == 1:
            return map(function, items)
        return Parallel(self.n_jobs, "threading", return_as="generator", batch_size=1)(
            map(delayed(function), items)
        )

    def _rules(self, features: int, rows: int) -> growth.Rules:
        for name in ("n_estimators", "min_samples_leaf", *["n_cuts"] * (self.n_cuts != "all")):
            self._require_whole(name, 1)
        self._require_whole("min_samples_split", 2)
        self._require_whole("max_features", 1, optional=True)
        if rows > _MAX_ROWS:
            raise InputError(f"the forest takes at most {_MAX_ROWS:,} rows")
        drawn = min(self.max_features or math.ceil(math.sqrt(features)), features)
        n_cuts = 0 if self.n_cuts == "all" else min(int(self.n_cuts), rows)
        size = rows if self.bootstrap else round(0.632 * rows)
        return growth.Rules(
            size,
            int(self.min_samples_split),
            int(self.min_samples_leaf),
            int(drawn),
            n_cuts,
            bool(self.bootstrap),
        )

    def _kinds(self, rows: int) -> NDArray[np.int8]:
        untied = np.array([len(each) == rows and not self.bootstrap for each in self.distinct_])
        factor = [name in self.columns_.factors for name in self.columns_.names]
        return np.select([factor, untied], [cuts.FACTOR, cuts.UNTIED], cuts.TIED).astype(np.int8)

    def _encode(self, values: NDArray) -> NDArray[np.int32]:
        return np.array(list(self._map(lambda each: self.encode(*each), enumerate(values))))

    def encode(self, feature: int, column: NDArray) -> NDArray[np.int32]:
        """A number becomes its rank among the training values, and a level becomes one bit."""
        name, distinct = self.columns_.names[feature], self.distinct_[feature]
        if name not in self.columns_.factors:
            order, codes = np.argsort(column), np.empty(len(column), np.int32)
            codes[order] = np.searchsorted(distinct, column[order])  # sorted keys are found faster
            return codes
        if len(distinct) > cuts.MAX_LEVELS:
            raise InputError(
                f"{name} has {len(distinct)} levels, and the forest takes at most "
                f"{cuts.MAX_LEVELS}. Merge some, or leave it out."
            )
        return 1 << column.astype(np.int32)


def _risk_weights(times: NDArray, event_times: NDArray) -> NDArray:
    """For each time, how many of 150 evenly ranked event times lie at or after it."""
    ranks = np.unique(np.round(np.linspace(0, len(event_times) - 1, _RISK_TIMES))).astype(int)
    return (len(ranks) - np.searchsorted(event_times[ranks], times)).astype(float)
