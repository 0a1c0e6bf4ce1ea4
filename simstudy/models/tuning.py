"""Choose a model's settings by cross-validation within the training data."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from simstudy.core.errors import InputError

Folds = list[tuple[NDArray, NDArray]]


def inner_folds(event: NDArray, folds: int, seed: int | None) -> Folds:
    """Kept and held-out rows, with the events spread evenly; fewer folds if events are fewer."""
    folds = min(folds, int(np.count_nonzero(event)))
    if folds < 2:
        raise InputError("cross-validation needs at least two events")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return list(StratifiedKFold(folds, shuffle=True, random_state=seed).split(event, event))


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
