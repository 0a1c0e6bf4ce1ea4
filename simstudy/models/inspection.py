"""What a fitted survival forest has learnt, and how well: out of bag, and by partial dependence."""

from collections.abc import Iterable, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from simstudy.core.errors import InputError, suggest
from simstudy.data.columns import Columns
from simstudy.metrics import harrell_c
from simstudy.metrics.accuracy import brier_curve
from simstudy.models.trees.forest import RandomSurvivalForest
from simstudy.outcomes import NO_TIMES, Predictions

_BLOCK = 10  # trees, as in randomForestSRC
_BACKGROUND = 200  # rows over which partial dependence is averaged


def oob_predictions(forest: RandomSurvivalForest, times: ArrayLike = ()) -> Predictions:
    """For each training row, from the trees that did not see it; NaN if all did."""
    times = np.atleast_1d(np.asarray(times, dtype=float))
    sums, counts = np.zeros((1 + len(times), len(forest.time_))), np.zeros(len(forest.time_))
    for tree, rows in forest.trees():
        sums[:, rows] += forest.sum_trees(tree, forest.codes_[:, rows], times)
        counts[rows] += 1
    means = sums / np.where(counts > 0, counts, np.nan)
    return Predictions(means[0], means[1:].T)


def oob_error(forest: RandomSurvivalForest) -> float:
    """One minus Harrell's C, out of bag."""
    return _error(forest, oob_predictions(forest).risk)


def error_by_trees(forest: RandomSurvivalForest, points: int = 30) -> pd.Series:
    """The out-of-bag error of the first so many trees."""
    wanted, errors = set(np.geomspace(1, forest.n_estimators, points).round()), {}
    sums, counts = np.zeros((2, len(forest.time_)))
    for number, (tree, rows) in enumerate(forest.trees(), 1):
        sums[rows] += forest.sum_trees(tree, forest.codes_[:, rows], NO_TIMES)[0]
        counts[rows] += 1
        if number in wanted:
            errors[number] = _error(forest, sums / np.where(counts > 0, counts, np.nan))
    return pd.Series(errors, name="error").rename_axis("trees")


def oob_brier(forest: RandomSurvivalForest, times: ArrayLike) -> NDArray:
    """The Brier score at each time, out of bag."""
    risk, survival = oob_predictions(forest, times)[:2]
    seen = ~np.isnan(risk)
    return brier_curve(
        forest.time_[seen], forest.event_[seen], np.asarray(survival)[seen], np.atleast_1d(times)
    )


def oob_crps(forest: RandomSurvivalForest, until: float | None = None) -> float:
    """The mean out-of-bag Brier score from 0 to a time, by default that of the last event."""
    times = np.linspace(0, until or forest.time_[forest.event_].max(), 101)
    return float(np.trapezoid(oob_brier(forest, times), times) / times[-1])


def permutation_importance(forest: RandomSurvivalForest, seed: int = 0) -> pd.Series:
    """The rise in out-of-bag error when a covariate is shuffled, over blocks of ten trees."""
    generator, trees, rises = np.random.default_rng(seed), forest.trees(), []
    features, size = forest.codes_.shape
    while block := list(islice(trees, _BLOCK)):
        sums, counts = np.zeros((1 + features, size)), np.zeros(size)
        for tree, rows in block:
            codes, used = (
                forest.codes_[:, rows],
                np.unique(tree.nodes["feature"][slice(*tree.starts)]),
            )
            sums[:, rows] += (intact := forest.sum_trees(tree, codes, NO_TIMES)[0])
            for chunk in np.array_split(
                used := used[used >= 0], 1 + len(used) * codes.size // 2**22
            ):
                shuffled = np.repeat(codes[:, None], len(chunk), axis=1)
                shuffled[chunk, np.arange(len(chunk))] = generator.permuted(codes[chunk], axis=1)
                if shuffled.size:
                    risks = forest.sum_trees(tree, shuffled.reshape(features, -1), NO_TIMES)[0]
                    sums[1 + chunk[:, None], rows] += risks.reshape(len(chunk), -1) - intact
            counts[rows] += 1
        errors = np.array(
            [_error(forest, each / np.where(counts > 0, counts, np.nan)) for each in sums]
        )
        rises.append(errors[1:] - errors[0])
    return pd.Series(
        np.nanmean(rises, axis=0), forest.columns_.names, name="importance"
    ).sort_values(ascending=False)


def nested_errors(
    forest: RandomSurvivalForest, X: Any, y: Any, order: Iterable[str] | None = None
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
    forest: RandomSurvivalForest,
    name: str,
    times: ArrayLike = (),
    points: int = 20,
    values: ArrayLike | None = None,
) -> pd.DataFrame:
    """Mean risk, and mean survival at each time, if everyone had each value of a covariate.

    A factor takes all its levels. A number takes `values`, or else up to `points` of its quantiles.
    """
    feature, times = _position(forest.columns_, name), np.atleast_1d(np.asarray(times, dtype=float))
    factor = forest.columns_.factors.get(name)
    grid = _grid(forest, feature, points) if factor or values is None else np.array(values, float)
    risk, survival = _with_values(forest, {feature: grid}, times, _BACKGROUND)
    labels = factor.levels[grid.astype(int)] if factor else grid
    return pd.DataFrame(
        np.column_stack([risk.mean(axis=1), survival.mean(axis=1)]),
        pd.Index(labels, name=name),
        ["risk", *times],
    )


def interaction_strength(
    forest: RandomSurvivalForest, names: Sequence[str] | None = None
) -> pd.Series:
    """For each pair, the RMS of their joint effect on log risk, less their separate effects."""
    strengths = {}
    for pair in combinations(forest.columns_.names if names is None else names, 2):
        features = [_position(forest.columns_, name) for name in pair]
        grids = [_grid(forest, feature, 5) for feature in features]
        crossed = [each.ravel() for each in np.meshgrid(*grids, indexing="ij")]
        risk = _with_values(forest, dict(zip(features, crossed, strict=True)), NO_TIMES, 40)[0]
        joint = np.log(np.maximum(risk, 1e-12)).mean(axis=1).reshape(len(grids[0]), -1)
        left = joint - joint.mean(axis=0) - joint.mean(axis=1, keepdims=True) + joint.mean()
        strengths[pair] = np.sqrt((left**2).mean())
    return pd.Series(strengths, name="strength", dtype=float).sort_values(ascending=False)


def _error(forest: RandomSurvivalForest, risk: NDArray) -> float:
    seen = ~np.isnan(risk)
    return 1 - harrell_c(forest.time_[seen], forest.event_[seen], risk[seen])


def _position(columns: Columns, name: str) -> int:
    if name not in columns.names:
        raise InputError(f"unknown covariate {name!r}. {suggest(name, columns.names)}")
    return columns.names.index(name)


def _grid(forest: RandomSurvivalForest, feature: int, points: int) -> NDArray:
    """All of a covariate's values if they are few, and otherwise evenly spaced quantiles."""
    distinct = forest.distinct_[feature]
    if len(distinct) <= points or forest.columns_.names[feature] in forest.columns_.factors:
        return distinct
    shares = (np.arange(points) + 0.5) / points
    return distinct[np.unique(np.quantile(forest.codes_[feature], shares, method="nearest"))]


def _with_values(
    forest: RandomSurvivalForest, settings: dict[int, NDArray], times: NDArray, rows: int
) -> tuple[NDArray, NDArray]:
    """Predictions for some training rows, under each setting: settings by rows, and by times."""
    size, count = len(forest.time_), len(next(iter(settings.values())))
    chosen = np.random.default_rng(0).permutation(size)[:rows]
    codes = np.tile(forest.codes_[:, chosen], count)
    for feature, values in settings.items():
        codes[feature] = np.repeat(forest.encode(feature, values), len(chosen))
    risk, survival = forest.predict_codes(codes, times)[:2]
    return risk.reshape(count, -1), np.reshape(
        np.asarray(survival), (count, len(chosen), len(times))
    )
