"""The random survival forest (docs/methods.md, "The forest")."""

import math

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.data.sample import Predictions
from simstudy.kernels import cuts, growth, routing
from simstudy.kernels.grove import LEAF
from simstudy.models.base import SurvivalEstimator

_RISK_TIMES = 150
_ROWS_PER_GROVE = 2**19  # trees are grown a grove at a time, which bounds the spare room they need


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
    n_cuts : int
        The cuts drawn for each of them: R's `nsplit`.
    random_state : int, optional
    """

    def __init__(
        self,
        n_estimators: int = 300,
        min_samples_split: int = 30,
        min_samples_leaf: int = 1,
        max_features: int | None = None,
        n_cuts: int = 10,
        random_state: int | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.n_cuts = n_cuts
        self.random_state = random_state

    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None:
        rules = self._rules(*values.shape)
        self.times_, self.distinct_ = np.unique(time), [np.unique(column) for column in values]
        training = growth.Training.of(self._encode(values), self._kinds(len(time)), time, event)
        seeds = np.random.default_rng(self.random_state).integers(
            2**63, size=self.n_estimators, dtype=np.uint64
        )
        size = max(1, _ROWS_PER_GROVE // len(time))
        starts = range(0, len(seeds), size)
        self.groves_ = [
            growth.grow(training, rules, seeds[start : start + size]) for start in starts
        ]
        self.risk_weights_ = _risk_weights(self.times_, np.unique(time[event]))

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        codes = self._encode(values)
        rising, restore = np.unique(times, return_inverse=True)
        passed = np.searchsorted(self.times_, rising, side="right")
        sums = sum(
            routing.sum_predictions(grove, codes, self.risk_weights_, passed)
            for grove in self.groves_
        )
        means = np.asarray(sums) / sum(len(grove.starts) - 1 for grove in self.groves_)
        return Predictions(means[0], means[1 + restore].T)

    @property
    def n_leaves_(self) -> float:
        """The mean number of leaves of a tree."""
        leaves = sum(np.count_nonzero(grove.nodes["feature"] == LEAF) for grove in self.groves_)
        return leaves / sum(len(grove.starts) - 1 for grove in self.groves_)

    def _rules(self, features: int, rows: int) -> growth.Rules:
        for name in ("n_estimators", "min_samples_leaf", "n_cuts"):
            self._require_whole(name, 1)
        self._require_whole("min_samples_split", 2)
        self._require_whole("max_features", 1, optional=True)
        drawn = min(self.max_features or math.ceil(math.sqrt(features)), features)
        settings = (self.min_samples_split, self.min_samples_leaf, drawn, min(self.n_cuts, rows))
        return growth.Rules(round(0.632 * rows), *map(int, settings))

    def _kinds(self, rows: int) -> NDArray[np.int8]:
        kinds = [
            cuts.FACTOR
            if name in self.columns_.factors
            else cuts.TIED
            if len(each) < rows
            else cuts.UNTIED
            for name, each in zip(self.columns_.names, self.distinct_, strict=True)
        ]
        return np.array(kinds, dtype=np.int8)

    def _encode(self, values: NDArray) -> NDArray[np.int32]:
        """A number becomes its rank among the training values, and a level becomes one bit."""
        codes = np.empty(values.shape, dtype=np.int32)
        for row, (name, distinct) in enumerate(
            zip(self.columns_.names, self.distinct_, strict=True)
        ):
            if name not in self.columns_.factors:
                order = np.argsort(values[row])  # sorted keys are found several times faster
                codes[row, order] = np.searchsorted(distinct, values[row, order])
            elif len(distinct) <= cuts.MAX_LEVELS:
                codes[row] = 1 << values[row].astype(np.int32)
            else:
                raise InputError(
                    f"{name} has {len(distinct)} levels, and the forest takes at most "
                    f"{cuts.MAX_LEVELS}. Merge some, or leave it out."
                )
        return codes


def _risk_weights(times: NDArray, event_times: NDArray) -> NDArray:
    """For each time, how many of 150 evenly ranked event times lie at or after it."""
    ranks = np.unique(np.round(np.linspace(0, len(event_times) - 1, _RISK_TIMES))).astype(int)
    return (len(ranks) - np.searchsorted(event_times[ranks], times)).astype(float)
