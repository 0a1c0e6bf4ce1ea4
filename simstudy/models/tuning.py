"""Choose a model's settings by cross-validation within the training data."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.data.folds import assign_folds
from simstudy.data.sample import PATIENT

Folds = list[tuple[NDArray, NDArray]]


def patients_of(X: Any) -> NDArray | None:
    """Whose each row is, if some patients have several, as in a bootstrap sample."""
    marked = getattr(getattr(X, "index", None), "name", None) == PATIENT
    return X.index.to_numpy() if marked and not X.index.is_unique else None


def inner_folds(
    event: NDArray, folds: int, seed: int | None, patients: NDArray | None = None
) -> Folds:
    """Kept and held-out rows, with the events spread evenly; fewer folds if events are fewer."""
    if (folds := min(folds, int(np.count_nonzero(event)))) < 2:
        raise InputError("cross-validation needs at least two events")
    fold = assign_folds(event, folds, np.random.default_rng(seed), patients)
    return [
        (np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in np.unique(fold)
    ]


def grid_points(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def best_settings(
    grid: Mapping[str, Sequence[Any]],
    folds: Folds,
    score: Callable[[dict[str, Any], NDArray, NDArray], float],
) -> dict[str, Any]:
    """The point with the highest mean score, the first on a tie. One that fails is passed over."""
    means: list[Any] = []
    failure = None
    for settings in (points := grid_points(grid)):
        try:
            with warnings.catch_warnings(action="ignore"):
                means.append(np.nanmean([score(settings, *fold) for fold in folds]))
        except (ValueError, ArithmeticError) as error:
            means.append(np.nan)
            failure = error
    if np.isnan(means).all():
        raise failure or InputError("no point of the tuning grid could be scored")
    return points[int(np.nanargmax(means))]
