"""What a forest of survival or competing risks has learnt: out of bag, and in partial effects."""

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from simstudy.core.errors import InputError, suggest
from simstudy.kernels.trees.routing import find_out_of_bag_leaves, leaves_after_shuffling
from simstudy.metrics.accuracy import brier_over_time
from simstudy.models.columns import Columns
from simstudy.models.interface import check_times
from simstudy.models.trees.forest import BLOCK_OF_TREES
from simstudy.models.trees.survival_forest import TimedForest
from simstudy.outcomes import NO_TIMES, Predictions

_BACKGROUND = 200  # rows over which partial dependence is averaged
_PAIRS_AT_ONCE = 32  # in one prediction, which has to work out every leaf's risk
Settings = dict[int, NDArray]  # some covariates' positions, and their value in each setting


def oob_predictions(forest: TimedForest, times: ArrayLike = ()) -> Predictions:
    """For each training row, from the trees that did not see it; NaN if all did."""
    return forest.inner_predictions(check_times(times))


def oob_error(forest: TimedForest) -> float:
    """One minus the C-index, out of bag: Harrell's, or under competing risks Wolbers's."""
    return _error(forest, oob_predictions(forest).risk)


def error_by_trees(forest: TimedForest, points: int = 30) -> pd.Series:
    """The out-of-bag error of the first so many trees."""
    wanted = set(np.geomspace(1, forest.n_estimators, points).round())
    risks_of = forest.leaf_values(NO_TIMES)
    sums, counts = np.zeros((2, len(forest.response_)))
    errors, number = {}, 0
    for trees in forest.batches_:
        risks = risks_of(trees)[:, 0]
        for leaves in find_out_of_bag_leaves(trees, forest.covariates_.codes):
            sums += risks[leaves]
            counts += leaves < trees.n_leaves
            number += 1
            if number in wanted:
                errors[number] = _error(forest, _means(sums, counts), forest.order_)
    return pd.Series(errors, name="error").rename_axis("trees")


def oob_brier(forest: TimedForest, times: ArrayLike) -> NDArray:
    """The Brier score at each time, out of bag."""
    risk, curves = oob_predictions(forest, times)
    rows = ~np.isnan(risk)
    response = forest.response_[rows]
    return brier_over_time(response, np.asarray(curves)[rows], check_times(times), response)


def oob_crps(forest: TimedForest, until: float | None = None) -> float:
    """The mean out-of-bag Brier score from 0 to a time, by default that of the last event."""
    times = np.linspace(0, until or forest.response_.time[forest.response_.event].max(), 101)
    return float(np.trapezoid(oob_brier(forest, times), times) / times[-1])


def permutation_importance(forest: TimedForest, seed: int = 0) -> pd.Series:
    """The rise in out-of-bag error when a covariate is shuffled, over blocks of ten trees."""
    generator = np.random.default_rng(seed)
    codes = forest.covariates_.codes.copy()
    risks_of = forest.leaf_values(NO_TIMES)
    rises = []
    for trees in forest.batches_:
        risks = risks_of(trees)[:, 0].copy()
        leaves = find_out_of_bag_leaves(trees, codes)
        out_of_bag = leaves < trees.n_leaves
        starts = range(0, len(leaves), BLOCK_OF_TREES)
        blocks = [_BlockOfTrees(forest, start, out_of_bag) for start in starts]
        intact = np.array([block.error(risks, leaves) for block in blocks])
        rise = np.zeros((len(intact), len(codes)))
        for feature in trees.features():
            shuffle = int(generator.integers(2**63))
            moved = leaves_after_shuffling(trees, codes, leaves, int(feature), shuffle)
            rise[:, feature] = np.array([block.error(risks, moved) for block in blocks]) - intact
        rises.append(rise)
    importance = np.nanmean(np.concatenate(rises), axis=0)
    by_name = pd.Series(importance, forest.columns_.names, name="importance")
    return by_name.sort_values(ascending=False)


class _BlockOfTrees:
    """The rows that some trees did not see, sorted once for all the shuffles."""

    def __init__(self, forest: TimedForest, start: int, out_of_bag: NDArray) -> None:
        self.trees = slice(start, start + BLOCK_OF_TREES)
        counts = out_of_bag[self.trees].sum(axis=0)
        self.rows = np.flatnonzero(counts)
        self.counts = counts[self.rows]
        self.response = forest.response_[forest.order_[self.rows]]

    def error(self, risks: NDArray, leaves: NDArray) -> float:
        """`risks` are by leaf, and the last is the zero of rows that are in the bag."""
        sums = risks.take(leaves[self.trees]).sum(axis=0)
        return 1 - self.response.concordance(sums[self.rows] / self.counts)


def nested_errors(
    forest: TimedForest, X: Any, y: Any, order: Iterable[str] | None = None
) -> pd.Series:
    """The out-of-bag error as covariates are added in order, by default that of their importance.

    The order came from the same data, so the first errors are optimistic.
    """
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, columns=forest.columns_.names)
    names = list(permutation_importance(forest).index if order is None else order)
    errors = {
        name: oob_error(clone(forest).fit(frame[names[: count + 1]], y))
        for count, name in enumerate(names)
    }
    return pd.Series(errors, name="error")


def partial_dependence(
    forest: TimedForest,
    name: str,
    times: ArrayLike = (),
    points: int = 20,
    values: ArrayLike | None = None,
) -> pd.DataFrame:
    """Mean risk, and mean survival or incidence at each time, at each value of a covariate.

    A factor takes all its levels. A number takes `values`, or else up to `points` of its quantiles.
    """
    feature, times = _position(forest.columns_, name), np.atleast_1d(np.asarray(times, dtype=float))
    factor = forest.columns_.factors.get(name)
    grid = _grid(forest, feature, points) if factor or values is None else np.array(values, float)
    risk, survival = _with_values(forest, [{feature: grid}], times, _BACKGROUND)
    labels = factor.levels[grid.astype(int)] if factor else grid
    return pd.DataFrame(
        np.column_stack([risk.mean(axis=1), survival.mean(axis=1)]),
        pd.Index(labels, name=name),
        ["risk", *times],
    )


def interaction_strength(forest: TimedForest, names: Sequence[str] | None = None) -> pd.Series:
    """For each pair, the RMS of their joint effect on log risk, less their separate effects."""
    names = forest.columns_.names if names is None else names
    features = {name: _position(forest.columns_, name) for name in names}
    grids = {name: _grid(forest, feature, 5) for name, feature in features.items()}

    def crossed(pair: tuple[str, str]) -> Settings:
        values = np.meshgrid(*(grids[name] for name in pair), indexing="ij")
        return {features[name]: each.ravel() for name, each in zip(pair, values, strict=True)}

    pairs = list(combinations(names, 2))
    strengths = {}
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = pairs[start : start + _PAIRS_AT_ONCE]
        risk = _with_values(forest, [crossed(pair) for pair in some], NO_TIMES, 40)[0]
        log_risk = np.log(np.maximum(risk, 1e-12)).mean(axis=1)
        ends = np.cumsum([len(grids[first]) * len(grids[second]) for first, second in some])
        for pair, own in zip(some, np.split(log_risk, ends[:-1]), strict=True):
            joint = own.reshape(len(grids[pair[0]]), -1)
            left = joint - joint.mean(axis=0) - joint.mean(axis=1, keepdims=True) + joint.mean()
            strengths[pair] = np.sqrt((left**2).mean())
    return pd.Series(strengths, name="strength", dtype=float).sort_values(ascending=False)


def _means(sums: NDArray, counts: NDArray) -> NDArray:
    return sums / np.where(counts > 0, counts, np.nan)


def _error(forest: TimedForest, risk: NDArray, rows: NDArray | None = None) -> float:
    """`risk` is of these training rows, or of all in their own order. NaN is left out."""
    known = ~np.isnan(risk)
    chosen = known if rows is None else rows[known]
    return 1 - forest.response_[chosen].concordance(risk[known])


def _position(columns: Columns, name: str) -> int:
    if name not in columns.names:
        raise InputError(f"unknown covariate {name!r}. {suggest(name, columns.names)}")
    return columns.names.index(name)


def _grid(forest: TimedForest, feature: int, points: int) -> NDArray:
    """All of a covariate's values if they are few, and otherwise evenly spaced quantiles."""
    distinct = forest.coding_.edges_of(feature)
    if len(distinct) <= points or forest.columns_.names[feature] in forest.columns_.factors:
        return distinct
    shares = (np.arange(points) + 0.5) / points
    codes = np.unique(np.quantile(forest.covariates_.codes[feature], shares, method="nearest"))
    return distinct[np.searchsorted(forest.coding_.encode_one(feature, distinct), codes)]


def _with_values(
    forest: TimedForest, groups: list[Settings], times: NDArray, rows: int
) -> tuple[NDArray, NDArray]:
    """Predictions for some training rows, under each setting: settings by rows, and by times."""
    size = len(forest.response_)
    counts = [len(next(iter(settings.values()))) for settings in groups]
    count = sum(counts)
    chosen = np.argsort(forest.order_)[np.random.default_rng(0).permutation(size)[:rows]]
    covariates = forest.covariates_.among(np.tile(chosen, count))
    edges = len(chosen) * np.cumsum([0, *counts])
    for settings, (start, stop) in zip(groups, pairwise(edges), strict=True):
        for feature, values in settings.items():
            codes = forest.coding_.encode_one(feature, values)
            covariates.codes[feature, start:stop] = np.repeat(codes, len(chosen))
    risk, survival = forest.predict_coded(covariates, times)
    shape = (count, len(chosen))
    return risk.reshape(shape), np.reshape(np.asarray(survival), (*shape, len(times)))
