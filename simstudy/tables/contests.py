"""Tables that set models against each other."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from simstudy import analysis
from simstudy.analysis import results as about
from simstudy.analysis.summaries import describe
from simstudy.analysis.variables import Better, measure, merit, require_models
from simstudy.core import wording
from simstudy.core.errors import InputError
from simstudy.tables import estimates, frames
from simstudy.tables.frames import key_columns, tidy
from simstudy.tables.names import Names
from simstudy.tables.performance import LOWER, UPPER, long_table
from simstudy.tables.table import PaperTable, finished, supported_decimals


def differences(
    results: xr.Dataset, name: str = "c_index", *, versus: str | None = None, better: Better = None
) -> PaperTable:
    """Paired differences between the fitted models, and how often each wins.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.
    name : str, default "c_index"
        Any variable with the dimensions `model` and `replicate`.
    versus : str, optional
        The model that the others are compared with. By default every pair is compared.
    better : {"higher", "lower"} or float, optional
        Which values win. Without it, a variable that you derived has no win rate.

    Returns
    -------
    PaperTable
        The mean difference, its standard error and 95% limits, its SD, the share of replicates won
        with a tie as a half, and the replicates in which both models were scored.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> table = tables.differences(examples.sweep(), versus="cox")
    >>> table["Win rate"].tolist()[-1]
    1.0
    """
    results = estimates.whole(results)
    require_models(measure(results, name), *([versus] if versus else []))
    has_direction = better is not None or about.ideal_of(results, name) is not None
    paired = analysis.contrasts(results, name, better=better if has_direction else "higher")
    found = estimates.labelled(results, paired, f"Difference in {_noun(results, name)}")
    others = [dim for dim in found.dims if dim != "versus"]
    if "versus" not in found.dims:
        raise InputError("a difference needs two models, and these results have one")
    frame = tidy(found.summary.transpose(*others, "versus", "model"))
    fitted = about.contenders(results)
    if versus:
        frame = frame[(frame["versus"] == versus) & frame["model"].isin(set(fitted) - {versus})]
    else:
        frame = frames.later_pairs(frame, fitted if len(fitted) > 1 else about.models(results))
    rates = {"Win rate": frame["win_rate"]} if has_direction else {}
    return long_table(found, frame, [*others, "model", "versus"], "Difference", **rates)


def _noun(results: xr.Dataset, name: str) -> str:
    label = about.label_of(results, name)
    return label if label == name else wording.mid_sentence(label)


def standings(
    results: xr.Dataset, name: str, among: list[str] | None = None, better: Better = None
) -> xr.Dataset:
    """In each cell: the verdict of `analysis.winners`, the runner-up, and the lead over it."""
    verdict = analysis.winners(results, name, among, better=better)
    models = np.array(about.models(verdict), dtype=object)
    means = verdict["merit"].transpose(..., "model")
    order = np.argsort(-means.fillna(-np.inf).values, axis=-1, kind="stable")
    places = [
        xr.DataArray(order[..., min(rank, len(models) - 1)], dims=means.dims[:-1])
        for rank in (0, 1)
    ]
    values = measure(results, name, better).sel(model=models).drop_vars("model")
    first, second = (values.isel(model=each) for each in places)
    lead = describe(merit(first) - merit(second))
    columns = {
        key: each.variable for key, each in estimates.in_range(describe(first), name).items()
    }
    columns |= {f"lead_{key}": each.variable for key, each in lead.items()}
    runner_up = (means.dims[:-1], models[places[1].values])
    return verdict[["winner", "tied"]].assign(columns).assign(runner_up=runner_up)


def winners(
    results: xr.Dataset,
    name: str = "c_index",
    *,
    among: list[str] | None = None,
    better: Better = None,
) -> PaperTable:
    """The best fitted model in each scenario, and its lead over the next.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.
    name : str, default "c_index"
        Any variable with the dimensions `model` and `replicate`.
    among : list of str, optional
        The models that compete. By default, all but the true model.
    better : {"higher", "lower"} or float, optional
        Which values win. It is required for a variable that you derived.

    Returns
    -------
    PaperTable
        The best model and its mean, the runner-up, the paired lead with its 95% limits, and
        whether `analysis.winners` calls that lead clear.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.winners(examples.sweep())["Best model"].tolist()[-1]
    'Spline Cox'
    """
    results = estimates.whole(results)
    names = Names.of(results)
    found = standings(results, name, among, better)
    frame = tidy(found).query("winner != ''")
    has_rival = (frame["lead_n"] > 0) & (frame["winner"] != frame["runner_up"])
    leads = {"Lead": "lead_mean", LOWER: "lead_lower", UPPER: "lead_upper"}
    columns = key_columns(frame, found["winner"].dims, names) | {
        "Best model": frame["winner"].map(names.title),
        "Mean": frame["mean"],
        "Runner-up": frame["runner_up"].map(names.title).where(has_rival),
        **{heading: frame[key].where(has_rival) for heading, key in leads.items()},
        "Clear": frame["tied"].map({True: "no", False: "yes"}).where(has_rival),
    }
    decimals = dict.fromkeys(leads, supported_decimals(frame["lead_mcse"]))
    decimals["Mean"] = supported_decimals(frame["mcse"])
    return finished(columns, f"The best model by {_noun(results, name)}.", decimals)


def crossovers(
    results: xr.Dataset, name: str = "c_index", *, field: str | None = None, better: Better = None
) -> PaperTable:
    """Where one model overtakes another along a swept number, by `analysis.crossover`.

    Of more than five models, each is compared with the first alone.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that sweeps a number.
    name : str, default "c_index"
        Any variable with the dimensions `model` and `replicate`.
    field : str, optional
        The swept number. By default, the first.
    better : {"higher", "lower"} or float, optional
        Which values win. It is required for a variable that you derived.

    Returns
    -------
    PaperTable
        For each pair: the verdict, the place of the flip and its interval, and who leads after it.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.crossovers(examples.sweep())["Verdict"].tolist()
    ['flips']
    """
    results = estimates.whole(results)
    return crossover_table(results, frames.crossover_frame(results, name, better), field)


def crossover_table(results: xr.Dataset, flips: pd.DataFrame, field: str | None) -> PaperTable:
    fields = list(dict.fromkeys(flips.get("field", ())))
    if not fields or field not in (None, *fields):
        raise InputError("a crossover needs two fitted models, and a simulated sweep of a number")
    field = field or fields[0]
    names = Names.of(results)
    frame = flips[flips["field"] == field]
    dims = [dim for dim in results.dims if dim in frame and dim != field]
    rows = frame.to_dict("records")
    columns = key_columns(frame, [*dims, "versus"], names) | {
        "Verdict": frame["verdict"],
        f"{names.heading(field)} at the flip": [_supported(row) for row in rows],
        "95% interval": [place_interval(row) for row in rows],
        "Ahead, after any flip": [names.title(each) if each else None for each in frame["ahead"]],
    }
    return finished(columns, f"Flips of the ranking as {names.field(field).noun} grows.")


def _supported(row: Mapping[Any, Any], key: str = "value") -> float:
    """A place on the swept axis, to the digits that the width of its interval supports."""
    if not np.isfinite(row[key]):
        return np.nan
    width = row["upper"] - row["lower"] if np.isfinite([row["lower"], row["upper"]]).all() else 0
    if width <= 0 or row[key] == 0 or np.isnan(row["value"]):
        return float(f"{row[key]:.3g}")
    error = min(width / 4, abs(row[key]) / 3)
    return float(round(row[key], -int(np.floor(np.log10(error)))))


def place_value(row: Mapping[Any, Any]) -> str:
    return wording.level(_supported(row))


def place_interval(row: Mapping[Any, Any]) -> str:
    """The interval of a flip or a plateau, whose ends may lie outside the swept range."""
    outside = {
        -np.inf: f"below {wording.level(row['from'])}",
        np.inf: f"above {wording.level(row['to'])}",
    }
    if np.isnan(row["lower"]):
        return wording.NONE
    ends = (
        outside.get(row[end]) or wording.level(_supported(row, end)) for end in ("lower", "upper")
    )
    return " to ".join(dict.fromkeys(ends))


def plateaus(results: xr.Dataset, margin: float | None = None) -> PaperTable:
    """The size from which each model's C-index is near its own best, by `analysis.plateau`.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that sweeps `n_train` or `events`.
    margin : float, optional
        How near. By default, the study's `near_best`.

    Returns
    -------
    PaperTable
        Each model's best mean, the size and its interval, and whether the model has levelled off.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.plateaus(examples.trial(), margin=0.01)["Model"].tolist()
    ['Cox']
    """
    results = estimates.whole(results)
    frame = frames.plateau_frame(results, margin)
    if not len(frame):
        raise InputError("a plateau needs a margin, and a sweep of either n_train or events")
    names = Names.of(results)
    first = frame.iloc[0]
    columns = key_columns(frame, [dim for dim in results.dims if dim in frame], names) | {
        "Best mean": frame["best"],
        f"{names.heading(first['field'])} needed": [
            _supported(row) for row in frame.to_dict("records")
        ],
        "95% interval": [place_interval(row) for row in frame.to_dict("records")],
        "Levelled off": frame["levelled"].map({True: "yes", False: "no"}),
    }
    caption = f"The size from which each model is within {first['margin']:g} of its own best."
    return finished(columns, caption, {"Best mean": 3})
