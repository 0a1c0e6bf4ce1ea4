"""What all models of trees share: their covariates' codes, their limits, and their seeds."""

import math
from numbers import Integral, Real

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.trees.coding import Coding
from simstudy.kernels.trees.growth import NO_LIMIT, Limits
from simstudy.kernels.trees.nodes import Covariates
from simstudy.models.base import TabularEstimator

MaxFeatures = int | float | str | None
_MAX_ROWS = 2**24  # that single precision counts exactly


class TreeModel(TabularEstimator):
    min_samples_split: int
    min_samples_leaf: int | None
    max_depth: int | None = None

    def _limits(self, default_leaf: int | None = None) -> Limits:
        self._require_whole("min_samples_split", 2)
        self._require_whole("min_samples_leaf", 1, optional=default_leaf is not None)
        self._require_whole("max_depth", 1, optional=True)
        leaf = self.min_samples_leaf or default_leaf or 1
        limits = (self.min_samples_split, leaf, self.max_depth or NO_LIMIT)
        return Limits(*(min(int(each), NO_LIMIT) for each in limits))

    def _learn_codes(self, values: NDArray, max_bins: int | None = None) -> Covariates:
        if values.shape[1] > _MAX_ROWS:
            raise InputError(f"a model of trees takes at most {_MAX_ROWS:,} rows")
        factors = self.columns_.factors
        levels = [
            len(factors[name].levels) if name in factors else 0 for name in self.columns_.names
        ]
        self.coding_ = Coding.learn(values, levels, max_bins)
        return self.coding_.encode(values)


def tree_seeds(random_state: int | None, count: int) -> NDArray[np.uint64]:
    """One for each tree, so that no tree depends on the thread that grows it."""
    return np.random.default_rng(random_state).integers(2**63, size=count, dtype=np.uint64)


def features_per_node(max_features: MaxFeatures, features: int, default: int) -> int:
    """From a count, a share, or scikit-learn's "sqrt" and "log2"."""
    if max_features is None:
        return default
    if max_features == "sqrt":
        return math.isqrt(features)
    if max_features == "log2":
        return max(int(math.log2(features)), 1)
    if isinstance(max_features, Integral) and int(max_features) >= 1:
        return min(int(max_features), features)
    if isinstance(max_features, Real) and 0 < float(max_features) <= 1:
        return max(int(float(max_features) * features), 1)
    raise InputError(
        'max_features must be a whole number of at least 1, a share, "sqrt" or "log2", '
        f"not {max_features!r}"
    )
