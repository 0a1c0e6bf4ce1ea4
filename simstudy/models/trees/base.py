"""What all models of trees share: their codes and limits; and for many, their seeds and sum."""

import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from itertools import pairwise
from numbers import Integral, Real
from typing import Annotated, Any, ClassVar, TypeVar

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import NDArray
from pydantic import Field, PlainValidator

from simstudy.core.errors import InputError, refuse
from simstudy.core.spec import Whole
from simstudy.kernels.trees.coding import Coding
from simstudy.kernels.trees.growth import NO_LIMIT, Limits
from simstudy.kernels.trees.leaves import add_values, empty_table
from simstudy.kernels.trees.nodes import Covariates, Trees
from simstudy.kernels.trees.routing import Router, find_leaves
from simstudy.models.base import TabularEstimator
from simstudy.models.kind import Kind
from simstudy.outcomes import Response
from simstudy.outcomes.sample import Schema

MaxFeatures = int | float | str | None
Depth = Annotated[Whole, Field(ge=1, le=1_000)]
_MAX_ROWS = 2**24  # that single precision counts exactly
T = TypeVar("T")
U = TypeVar("U")
_ROWS_AT_ONCE = 2**16  # which bounds the table of trees by rows


class TreeModel(TabularEstimator):
    """A model of one tree or of many."""

    min_samples_split: int
    min_samples_leaf: int | None
    max_depth: int | None = None
    batches_: list[Trees]  # of a model of many
    _rows_each = 1.0

    def _training_rows(self, X: Any, response: Response) -> tuple[NDArray, Response]:
        values, response = super()._training_rows(X, response)
        self._rows_each = response.rows / response.patients
        return values, response

    def covariates_used(self) -> set[str]:
        """Those that some node splits on."""
        return {self.columns_.names[feature] for feature in self._features()}

    def _features(self) -> Iterable[int]:
        return np.concatenate([trees.features() for trees in self.batches_]).tolist()

    def _limits(self, default_leaf: int | None = None) -> Limits:
        """The sizes count patients, who may each have several start-stop rows."""
        self._require_whole("min_samples_split", 2)
        self._require_whole("min_samples_leaf", 1, optional=default_leaf is not None)
        self._require_whole("max_depth", 1, optional=True)
        leaf = self.min_samples_leaf or default_leaf or 1
        sizes = (each * self._rows_each for each in (self.min_samples_split, leaf))
        limits = (*sizes, self.max_depth or NO_LIMIT)
        return Limits(*(min(int(each), NO_LIMIT) for each in limits))

    def _learn_codes(self, values: NDArray, max_bins: int | None = None) -> Covariates:
        if values.shape[1] > _MAX_ROWS:
            raise InputError(f"a model of trees takes at most {_MAX_ROWS:,} rows")
        factors = self.columns_.factors
        levels = [
            len(factors[name].levels) if name in factors else 0 for name in self.columns_.names
        ]
        self.coding_ = self._scored(Coding.learn(values, levels, max_bins), values)
        return self.coding_.encode(values)

    def _scored(self, coding: Coding, values: NDArray) -> Coding:
        """A model that combines covariates needs more than their order."""
        return coding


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


def share_out(function: Callable[[list[T]], U], items: list[T], n_jobs: int) -> list[U]:
    """Call a function in each thread, on its own stretch of the items."""
    threads = min(effective_n_jobs(n_jobs), len(items))
    if threads == 1:
        return [function(items)]
    ends = [len(items) * thread // threads for thread in range(threads + 1)]
    shares = [items[start:stop] for start, stop in pairwise(ends)]
    return Parallel(threads, "threading", batch_size=1)(map(delayed(function), shares))


def sum_over_trees(
    batches: Sequence[Trees],
    leaf_values: Callable[[Trees], NDArray],
    columns: int,
    covariates: Covariates,
    n_jobs: int = 1,
) -> NDArray:
    """Rows by columns. Threads share out the rows, so the order of each sum never changes."""
    rows = covariates.codes.shape[1]
    sums = empty_table(rows, columns)
    size = min(-(-rows // effective_n_jobs(n_jobs)), _ROWS_AT_ONCE)
    parts = [slice(start, start + size) for start in range(0, rows, size)]

    def add_parts(own: list[slice]) -> None:
        codes = [np.ascontiguousarray(covariates.codes[:, part]) for part in own]
        routers = [Router.of(covariates._replace(codes=each)) for each in codes]
        for trees in batches:
            values = leaf_values(trees)
            for part, router in zip(own, routers, strict=True):
                add_values(find_leaves(trees, router), values, sums[part])

    share_out(add_parts, parts, n_jobs)
    return sums[:, :columns]


def _features(value: Any) -> int | float | str:
    if isinstance(value, str) and value in ("sqrt", "log2"):
        return value
    if isinstance(value, float) and 0 < value <= 1:
        return value
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and value >= 1 and value % 1 == 0:
        return int(value)
    raise InputError('should be a whole number of at least 1, a share, "sqrt" or "log2"')


class EnsembleKind(Kind):
    """A kind of model of many trees, whose usual settings have scikit-learn's names."""

    max_features: Annotated[int | float | str, PlainValidator(_features)] | None = None

    memorises = True
    counterpart: ClassVar[str]  # the import path of a class that has the rare settings too

    @classmethod
    def refuse_unknown_keys(cls, keys: Iterable[str]) -> None:
        keys = list(keys)
        for key in keys:
            if key not in cls.known_keys() and key in cls._settings_of_counterpart():
                raise refuse(
                    key,
                    f"is not a setting of our {cls.kind_name()}. "
                    f'For a model that has it, use kind = "{cls.counterpart}"',
                )
        super().refuse_unknown_keys(keys)

    @classmethod
    def _settings_of_counterpart(cls) -> Iterable[str]:
        module, name = cls.counterpart.split(":")
        return inspect.signature(getattr(import_module(module), name)).parameters

    def check(self, schema: Schema) -> None:
        super().check(schema)
        count = len(self.sees(schema))
        if isinstance(self.max_features, int) and self.max_features > count:
            raise refuse("max_features", f"should be at most {count}, the number of covariates")
