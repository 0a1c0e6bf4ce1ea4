"""Tidy frames with every digit and the study's own names: what the CSV files hold."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simstudy import analysis
from simstudy.analysis import results as about
from simstudy.tables.names import Names
from simstudy.tables.table import unused

_MOST_FLIP_CURVES = 200
_MOST_PAIRED = 5  # beyond so many models, a slow analysis pairs each with the first alone


def tidy(data: xr.Dataset, **labels: Any) -> pd.DataFrame:
    """One row for each combination of the dimensions, which come first."""
    dims = list(dict.fromkeys(dim for values in data.values() for dim in values.dims))
    sizes = {dim: data.sizes[dim] for dim in dims}
    positions: Any = np.indices(list(sizes.values())).reshape(len(dims), -1) if dims else []
    columns: dict[Any, Any] = {
        dim: data[dim].values[at] for dim, at in zip(dims, positions, strict=True)
    }
    for name, values in data.data_vars.items():
        columns[name] = values.variable.set_dims(sizes).values.ravel()
    return pd.DataFrame({**labels, **columns})


def key_columns(frame: pd.DataFrame, dims: Sequence[Hashable], names: Names) -> dict[str, Any]:
    """The columns that say which row is which, under their headings. The model comes last."""
    columns: dict[str, Any] = {}
    for dim in sorted(dims, key=lambda dim: {"model": 1, "versus": 2}.get(str(dim), 0)):
        levels = frame[dim].map(names.title) if dim in ("model", "versus") else frame[dim]
        columns[unused(names.heading(dim), columns)] = levels
    return columns


def joined(frames: Sequence[pd.DataFrame], results: xr.Dataset) -> pd.DataFrame:
    """One frame, with the dimensions of any of them before the values."""
    frame = pd.concat(frames, ignore_index=True)
    first = ["measure", "field", *about.swept(results), "model", "versus", *results.dims]
    frame = frame[list(dict.fromkeys([*(name for name in first if name in frame), *frame.columns]))]
    return frame.astype(
        {dim: "Int64" for dim in results.dims if dim in frame and results[dim].dtype.kind == "i"}
    )


def pairs(models: Sequence[str]) -> list[tuple[str, str]]:
    """Each later model with each earlier one; or if they are many, with the first."""
    if len(models) > _MOST_PAIRED:
        return [(later, models[0]) for later in models[1:]]
    return [(later, earlier) for earlier, later in combinations(models, 2)]


def summary_frame(results: xr.Dataset) -> pd.DataFrame:
    counts = analysis.status_counts(results)
    summaries = {name: analysis.summarise(results, name) for name in about.summarised(results)}
    if about.oracles(results):
        summaries["c_index_gap"] = analysis.oracle_gap(results)
    statuses = {name: each.variable for name, each in counts.items()}
    frames = [
        tidy(each.assign(statuses) if "model" in each.dims else each, measure=name)
        for name, each in summaries.items()
    ]
    return joined(frames, results).astype(dict.fromkeys(about.STATUSES, "Int64"))


def contrast_frame(results: xr.Dataset) -> pd.DataFrame:
    """Each later model against each earlier one, on every measure."""
    frames = [
        later_pairs(tidy(analysis.contrasts(results, name), measure=name), about.models(results))
        for name in about.scalar_measures(results)
    ]
    return joined(frames, results)


def later_pairs(frame: pd.DataFrame, models: Sequence[str]) -> pd.DataFrame:
    """The rows whose `model` comes after their `versus`, of these models."""
    position = {model: at for at, model in enumerate(models)}
    return frame[frame["model"].map(position) > frame["versus"].map(position)]


def crossover_frame(results: xr.Dataset, name: str = "c_index", better: Any = None) -> pd.DataFrame:
    """The flip of each pair along each swept number, unless there are too many."""
    frames = []
    fields = [] if about.is_resampled(results) else about.varied(results)
    cells = int(np.prod([results.sizes[field] for field in fields]))
    for field in fields:
        if not about.is_numeric(results, field):
            continue
        if cells // results.sizes[field] > _MOST_FLIP_CURVES:
            continue
        reach = {"from": results[field].values.min(), "to": results[field].values.max()}
        for model, versus in pairs(about.contenders(results)):
            flips = analysis.crossover(results, model, versus, field, name, better=better)
            labels = {"measure": name, "field": field, "model": model, "versus": versus}
            frames.append(tidy(flips, **labels, **reach))
    return joined(frames, results) if frames else pd.DataFrame()


def plateau_frame(results: xr.Dataset, margin: float | None = None) -> pd.DataFrame:
    """The size at which each model comes near its own best, if a margin is given or stated."""
    if margin is None and "study" in results.attrs:
        margin = about.study_of(results)["evaluate"].get("near_best")
    if not margin or len(about.sizes(results)) != 1:
        return pd.DataFrame()
    (size,) = about.sizes(results)
    found = analysis.plateau(results.sel(model=about.contenders(results)), size, margin)
    reach = {"from": results[size].values.min(), "to": results[size].values.max()}
    return tidy(found, field=size, margin=margin, **reach)


def reason_frame(results: xr.Dataset) -> pd.DataFrame:
    """Each distinct reason of each model: how often it arose, and where first."""
    reason = results["reason"]
    where = np.nonzero((reason.values != "") & reason.notnull().values)
    columns = {
        dim: results[dim].values[index] for dim, index in zip(reason.dims, where, strict=True)
    }
    frame = pd.DataFrame(
        columns | {"status": results["status"].values[where], "reason": reason.values[where]}
    )
    groups = frame.groupby(["model", "status", "reason"], sort=False)
    return (
        groups.first()
        .assign(count=groups.size())
        .reset_index()
        .sort_values("count", ascending=False, kind="stable")
    )
