"""The parts of a cohort and of a tree that `explore` may show (docs/cohorts.md, "Privacy")."""

from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.core.privacy import (
    DIGITS,
    FEWEST_PATIENTS,
    is_rare,
    publishable,
    singles_out,
)
from simstudy.outcomes.timed import TimedResponse
from simstudy.sources.table.cohort import Cohort

_GRID_POINTS = 20
_CURVE_TIMES = 200


def describable(cohort: Cohort) -> Cohort:
    """Without the covariates that would set a few patients apart."""
    X = cohort.X[[name for name, column in cohort.X.items() if _is_describable(column)]]
    if X.empty:
        raise InputError(f"no covariate varies among {FEWEST_PATIENTS} or more patients")
    return replace(cohort, X=X)


def _is_describable(column: pd.Series) -> bool:
    codes = pd.factorize(column.values)[0]
    return codes.max() > 0 and not singles_out(codes[codes >= 0])


def dependence_grid(column: pd.Series) -> list[Any]:
    """A covariate's values if they are few and all common, and otherwise quantiles too."""
    patients = column.value_counts().sort_index()
    common = patients.index[patients >= FEWEST_PATIENTS].tolist()
    is_coarse = len(patients) <= _GRID_POINTS
    if column.dtype.kind == "O" or (is_coarse and len(common) == len(patients)):
        return common
    points = min(_GRID_POINTS, len(column) // FEWEST_PATIENTS)
    quantiles = np.quantile(column, (np.arange(points) + 0.5) / points, method="nearest")
    grid = {publishable(each, column) for each in quantiles}
    return sorted(grid.union(common) if is_coarse else grid)


def round_cuts(tree: Any, X: pd.DataFrame) -> None:
    """Round down each cut that is a patient's own value, so that it divides the same rows."""
    values = tree.columns_.values(X)
    for node, rows in tree.root_.visit(values):
        if node.split and is_rare(node.split.cut, values[node.split.feature]):
            x = values[node.split.feature, rows]
            below = x[x < node.split.cut].max()
            node.split = node.split._replace(cut=_rounded_above(node.split.cut, below))


def _rounded_above(cut: float, below: float) -> float:
    for decimals in count(DIGITS - 1 - int(np.floor(np.log10(abs(cut) or 1)))):
        nearest = round(cut, decimals)
        rounded = nearest if nearest <= cut else round(nearest - 10.0**-decimals, decimals)
        if rounded > below:
            break
    return rounded


def node_curves(tree: Any, X: pd.DataFrame, y: TimedResponse) -> list[pd.Series]:
    """The outcome's curve in each node of a survival tree, in the order of `walk`."""
    times = np.linspace(0, publishable(y.time.max(), y.time), _CURVE_TIMES + 1)
    nodes = tree.root_.visit(tree.columns_.values(X))
    return [coarse_curve(y[rows], times) for _, rows in nodes]


def coarse_curve(response: TimedResponse, times: NDArray) -> pd.Series:
    """The estimate at times that are five events apart, for as long as five patients remain."""
    times = times[times <= np.sort(response.time)[-FEWEST_PATIENTS]]
    events = np.searchsorted(np.sort(response.time[response.event]), times, side="right")
    shown = []
    counted = 0
    for time, so_far in zip(times[:-1], events[:-1], strict=True):
        if min(so_far - counted, events[-1] - so_far) >= FEWEST_PATIENTS:
            shown.append(time)
            counted = so_far
    shown.append(times[-1])
    curve = response.curve
    return pd.Series(
        [curve.values[0], *curve.at(shown)], [0, *shown], name=response.words.prediction
    )
