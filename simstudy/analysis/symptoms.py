"""Signs in the results that a study does not measure what its author meant it to."""

from typing import Literal, NamedTuple

import numpy as np
import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis.summaries import describe, summarise

_FAR_BELOW_CHANCE = 0.45
_RELATIVE_CHANGE = 0.05
_CHANGES = {"true_c_index": 0.025, "true_censored": 0.05, "true_prevalence": 0.05}  # that matter


class Backwards(NamedTuple):
    model: str
    what: Literal["ranking", "probabilities"]


def backwards(results: xr.Dataset) -> list[Backwards]:
    """The user's own models that order patients clearly worse than chance, in most cells.

    A model can rank rightly and still give one minus its probabilities.
    """
    ranking = _mostly_below(summarise(results, "c_index"), _FAR_BELOW_CHANCE, 0.5)
    probabilities = xr.zeros_like(ranking)
    if "auc" in results:
        probabilities |= _mostly_below(summarise(results, "auc"), _FAR_BELOW_CHANCE, 0.5)
    if "calibration_slope" in results:
        probabilities |= _mostly_below(summarise(results, "calibration_slope"), -0.1, 0)
    if "calibration_observed" in results:
        probabilities |= _mostly_below(describe(_calibration_trend(results)), -0.3, 0)
    found = []
    for model in about.of_kind(results, "custom"):
        if ranking.sel(model=model):
            found.append(Backwards(model, "ranking"))
        elif probabilities.sel(model=model):
            found.append(Backwards(model, "probabilities"))
    return found


def _mostly_below(summary: xr.Dataset, mean: float, limit: float) -> xr.DataArray:
    is_below = (summary["mean"] < mean) & ~(summary["upper"] >= limit)
    others = [dim for dim in is_below.dims if dim != "model"]
    return is_below.sum(others) > (summary["n"] > 0).sum(others) / 2


def _calibration_trend(results: xr.Dataset) -> xr.DataArray:
    """The correlation of the observed with the predicted, over each fit's deciles."""
    pair = results["calibration_predicted"], results["calibration_observed"]
    predicted, observed = (each - each.sum("decile") / each.count("decile") for each in pair)
    spread = ((predicted**2).sum("decile") * (observed**2).sum("decile")) ** 0.5
    return (predicted * observed).sum("decile") / spread.where(spread > 1e-12)


class Movement(NamedTuple):
    """A true value that changes along a swept field."""

    variable: str
    field: str
    first: float  # its extremes in the order of the levels, in the row of cells where it moves most
    last: float


def side_effects(results: xr.Dataset) -> list[Movement]:
    """The true values that a sweep moves, besides those that it sets.

    With `oracle_c` held fixed, a longer follow-up needs stronger effects, for example.
    """
    ratios = [str(name) for name in results if str(name).startswith("true_ratio_")]
    movements: list[Movement] = []
    for field in about.varied(results):
        if field == "cell":  # a listed scenario may set anything
            continue
        strength = _first_movement(results, [*ratios, "true_signal"], field)
        others = (_first_movement(results, [name], field) for name in _CHANGES)
        movements += filter(None, [strength, *others])
    return movements


def _first_movement(results: xr.Dataset, names: list[str], field: str) -> Movement | None:
    if field.removeprefix("scenario.") in ("linear", "nonlinear", "nonlinearity"):
        names = [name for name in names if not name.startswith("true_ratio_")]  # as was asked
    for name in names:
        if name not in results or results[name].isnull().any():
            continue
        rows = results[name].transpose(..., field).values.reshape(-1, results.sizes[field])
        if about.is_numeric(results, field) and np.allclose(rows, results[field], atol=2e-3):
            continue  # it is the swept field itself
        row = rows[np.ptp(rows, axis=1).argmax()]
        if np.ptp(row) > _CHANGES.get(name, _RELATIVE_CHANGE * np.abs(row).max()):
            first, last = row[sorted([row.argmin(), row.argmax()])]
            return Movement(name, field, float(first), float(last))
    return None
