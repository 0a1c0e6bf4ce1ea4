"""Tables of how estimators and tests performed."""

from typing import Any

import pandas as pd

from simstudy.analysis.estimators import EFFECT_STATISTICS, estimated_effects, name_of_rejections
from simstudy.analysis.frames import tidy
from simstudy.analysis.results import Results, ResultsLike
from simstudy.analysis.variables import dims_besides
from simstudy.core import wording
from simstudy.core.errors import InputError, require_known
from simstudy.tables.docstrings import documented
from simstudy.tables.names import Names
from simstudy.tables.performance import with_errors
from simstudy.tables.table import PaperTable, finished, supported_decimals, unused

USUAL = ("bias", "empirical_se", "model_se", "mse", "coverage", "power")
_ALL_OR_NONE = " A share of 0 or 1 has its 95% interval instead."


@documented
def effects(results: ResultsLike, statistics: tuple[str, ...] = USUAL) -> PaperTable:
    """The performance of estimates, after Morris, White and Crowther (2019).

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that has `estimands`, or lists `effects`.
    statistics : list of str, optional
        By default "bias", "empirical_se", "model_se", "mse", "coverage" and "power". The others
        are "relative_bias", "relative_precision", "relative_error" and "bias_eliminated_coverage".

    Returns
    -------
    PaperTable
        The truth and the mean estimate, and each statistic with its Monte Carlo error in brackets.
        Where there is no effect, the power is headed "Type I error".

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.effects(examples.trial())["Truth"].tolist()
    [-0.5, -0.5]
    """
    results = Results.whole(results)
    performance = estimated_effects(results)
    frame = tidy(performance).dropna(subset="estimate")
    columns = Names.of(results).key_columns(frame, performance["n"].dims)
    columns |= {"Truth": frame["true_effect"], "Mean": frame["estimate"]}
    for name in statistics:
        require_known("statistic", name, EFFECT_STATISTICS, "statistics")
        if name != "power":
            columns[EFFECT_STATISTICS[name].label] = _cells(frame, name)
            continue
        for heading, rows in {"Type I error": frame["is_null"], "Power": ~frame["is_null"]}.items():
            if (rows & frame[name].notna()).any():
                columns[heading] = _cells(frame.assign(power=frame[name].where(rows)), name)
    columns["Replicates"] = frame["n"]
    are_ratios = results.has_events and all(x.is_coefficient for x in results.estimands.values())
    what = "Estimates of effects on the log scale" if are_ratios else "Estimates"
    rates = [f"{name}_mcse" for name in statistics if EFFECT_STATISTICS[name].is_rate]
    note = _ALL_OR_NONE if (frame[rates] == 0).any(axis=None) else ""
    decimals = dict.fromkeys(["Truth", "Mean"], supported_decimals(frame["estimate_mcse"]))
    return finished(columns, f"{what} ({results.uncertainty.error}).{note}", decimals)


@documented
def power(results: ResultsLike) -> PaperTable:
    """The type I error and the power of each method's test, with a column for each method.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that has `estimands`, or lists `effects`.

    Returns
    -------
    PaperTable
        The share of replicates in which the p-value was at most the study's `alpha`.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.power(examples.trial())["Rate"].tolist()
    ['Power', 'Power']
    """
    results = Results.whole(results)
    performance, names = estimated_effects(results), Names.of(results)
    frame = tidy(performance).dropna(subset="power")
    if frame.empty:
        raise InputError("no model of these results tests an effect")
    frame["cell text"] = _cells(frame, "power")
    dims = [dim for dim in dims_besides(performance["n"], "model") if results.sizes[dim] > 1]
    frame["row number"] = frame.groupby([*dims, "is_null"], sort=False).ngroup()
    rows = frame.drop_duplicates("row number")
    columns: dict[str, Any] = names.key_columns(rows, dims)
    columns[unused("Rate", columns)] = rows["is_null"].map({True: "Type I error", False: "Power"})
    for model, own in frame.groupby("model", sort=False):
        cells = rows["row number"].map(own.set_index("row number")["cell text"])
        columns[unused(names.title(model), columns)] = cells.fillna(wording.NONE)
    what = name_of_rejections(frame).replace("Rejection rate", "Type I error and power")
    note = _ALL_OR_NONE if (frame["power_mcse"] == 0).any() else ""
    level = results.study.evaluate.level
    return finished(columns, f"{what} at {level} ({results.uncertainty.error}).{note}")


def _cells(frame: pd.DataFrame, name: str) -> list[str]:
    cells = with_errors(frame[name], frame[f"{name}_mcse"])
    for at, row in enumerate(frame.to_dict("records")):
        if EFFECT_STATISTICS[name].is_rate and row[name] in (0, 1):
            decimals = supported_decimals([row[f"{name}_upper"] - row[f"{name}_lower"]])
            limits = wording.interval(row[f"{name}_lower"], row[f"{name}_upper"], decimals)
            cells[at] = f"{row[name]:.0f} ({limits})"
    return cells
