"""Tidy frames, with every digit, for the CSV files."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis.summaries import contrast, oracle_gap, status_counts, summarise


def tidy(data: xr.Dataset, **labels: Any) -> pd.DataFrame:
    """One row for each combination of the dimensions, which come first."""
    data = data.reset_coords(drop=True)
    dims = list(dict.fromkeys(dim for values in data.values() for dim in values.dims))
    if dims:
        frame = data.to_dataframe(dim_order=dims).reset_index()
    else:
        frame = pd.DataFrame([{name: values.item() for name, values in data.items()}])
    return pd.concat([pd.DataFrame(labels, index=frame.index), frame], axis=1)


def joined(frames: Sequence[pd.DataFrame], results: xr.Dataset) -> pd.DataFrame:
    """One frame, with the dimensions of any of them before the values."""
    frame = pd.concat(frames, ignore_index=True)
    first = ["measure", "field", *about.swept(results), "model", "versus", *results.dims]
    frame = frame[list(dict.fromkeys([*(name for name in first if name in frame), *frame.columns]))]
    return frame.astype(
        {dim: "Int64" for dim in results.dims if dim in frame and results[dim].dtype.kind == "i"}
    )


def pairs(results: xr.Dataset, names: Sequence[str] | None = None) -> list[tuple[str, str]]:
    """Each later model against each earlier one."""
    return [
        (later, earlier) for earlier, later in combinations(names or about.contenders(results), 2)
    ]


def summary_frame(results: xr.Dataset) -> pd.DataFrame:
    counts = status_counts(results)
    summaries = {name: summarise(results, name) for name in about.summarised(results)}
    if about.oracles(results):
        summaries["c_index_gap"] = oracle_gap(results)
    frames = [
        tidy(each.merge(counts, compat="override") if "model" in each.dims else each, measure=name)
        for name, each in summaries.items()
    ]
    return joined(frames, results).astype(dict.fromkeys(about.STATUSES, "Int64"))


def contrast_frame(results: xr.Dataset) -> pd.DataFrame:
    frames = [
        tidy(contrast(results, model, versus, name), measure=name, model=model, versus=versus)
        for name in about.scalar_measures(results)
        for model, versus in pairs(results, about.models(results))
    ]
    return joined(frames, results)


def reason_frame(results: xr.Dataset) -> pd.DataFrame:
    """Each distinct reason of each model: how often it arose, and where first."""
    reason = results["reason"]
    where = np.nonzero(reason.values != "")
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
