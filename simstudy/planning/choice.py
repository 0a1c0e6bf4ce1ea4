"""Choose among models at a given size, and among cells for the size that a model needs."""

import math

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.analysis.summaries import describe
from simstudy.planning.aim import Aim
from simstudy.planning.sizing import SHARED
from simstudy.planning.summary import CellSummary, SampleSize


def best_model(sizes: dict[str, SampleSize], fits: pd.DataFrame, aim: Aim) -> str | None:
    """The best C-index at the given size, of the models that reach the aim.

    If none does, it is of those that do not clearly meet the targets less often than another.
    """
    given = {name: size.given for name, size in sizes.items() if size.given}
    if not given:
        return None
    eligible = [name for name, each in given.items() if each.reaches_aim]
    if not eligible:
        n = next(iter(given.values())).n
        eligible = _surest(fits[(fits["n_train"] == n) & (fits["replicate"] >= SHARED)], aim)
    return max(eligible, key=lambda name: given[name].c_index or 0)


def _surest(fits: pd.DataFrame, aim: Aim) -> list[str]:
    holds = [bound.holds(fits[f"target_{number}"]) for number, bound in enumerate(aim.bounds, 1)]
    fits = fits.assign(met=np.all(holds, axis=0).astype(float))
    met = fits.pivot(index="replicate", columns="model", values="met")[fits["model"].unique()]
    lead = met.rsub(met[met.mean().idxmax()], axis=0)
    is_behind = describe(xr.DataArray(lead))["lower"] > 0
    return list(met.columns[~is_behind.values])


def most_demanding(cells: list[CellSummary], model: str) -> SampleSize:
    """The model's size in the cell that asks most of it, with any sensitivity analyses beside."""

    def among(sensitivity: str | None) -> SampleSize:
        alike = [cell for cell in cells if cell.sensitivity == sensitivity]
        cell = max(alike or cells, key=lambda each: demand(each.models[model]))
        size = cell.models[model]
        return size.with_fields(cell=cell.cell) if len(cells) > 1 else size

    tried = {cell.sensitivity for cell in cells}
    size = among(None)
    if limits := {end: among(end) for end in ("lower", "upper") if end in tried}:
        size = size.with_fields(signal_limits=limits)
    if "selected" in tried:
        size = size.with_fields(selected_terms=among("selected"))
    return size


def demand(size: SampleSize) -> tuple[bool, float]:
    """It is larger, the more that a cell asks of a model."""
    if size.given and size.status is None:
        return not size.given.reaches_aim, -(size.given.assurance or 0)
    return size.status == "unreachable", size.n or math.inf
