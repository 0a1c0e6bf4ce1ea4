"""Tables of what a study ran: its models, its true values and its fits."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from simstudy import analysis
from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.tables import estimates
from simstudy.tables.frames import key_columns, reason_frame, tidy
from simstudy.tables.names import Names
from simstudy.tables.table import PaperTable, finished, unused

STATUS_HEADINGS = {
    "ok": "Succeeded",
    "warning": "Suspect",
    "failed": "Failed",
    "lost": "Lost",
    "missing": "Not run",
}
_UNSHOWN = ("kind", "label", "time_limit", "memory_limit")


def models(results: Any) -> PaperTable:
    """Each model's label, its name in the results, its kind and its hyperparameters.

    Parameters
    ----------
    results : xarray.Dataset or PlanResult
        From `run`, `compare` or `plan`, or opened from results.nc.

    Returns
    -------
    PaperTable
        The settings are those of the study, before any sweep replaces them.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.models(examples.sweep())["Name"].tolist()
    ['cox', 'spline_cox', 'oracle']
    """
    specs = about.study_of(results)["models"]
    names = Names.stated_in(results.attrs)
    columns = {
        "Model": [names.title(name) for name in specs],
        "Name": list(specs),
        "Kind": [spec["kind"] for spec in specs.values()],
        "Settings": [settings(model_settings(spec)) or None for spec in specs.values()],
    }
    return finished(columns, "The models, with their names in the study and in the data files.")


def model_settings(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Those that bear on the fit. The folds do only if something is chosen by them."""
    chooses_penalty = "l1_ratio" in spec and "penalty" not in spec
    uses_folds = chooses_penalty or spec.keys() & {"tune", "prune", "kernel"}
    tuned = spec["tune"] if isinstance(spec.get("tune"), Mapping) else ()
    hidden = {*_UNSHOWN, *tuned, *([] if uses_folds else ["folds"])}
    return {name: value for name, value in spec.items() if name not in hidden}


def settings(value: Any) -> str:
    """Nested tables and lists, on one line."""
    if isinstance(value, list):
        return "[" + ", ".join(map(settings, value)) + "]"
    if not isinstance(value, dict):
        return wording.level(value).replace(",", "") if not isinstance(value, str) else value
    parts = [
        f"{key} = ({settings(each)})" if isinstance(each, dict) else f"{key} = {settings(each)}"
        for key, each in value.items()
        if key != "kind"
    ]
    if "kind" not in value:
        return ", ".join(parts)
    return f"{value['kind']} ({', '.join(parts)})" if parts else str(value["kind"])


def true_values_of(results: xr.Dataset) -> xr.Dataset:
    """The variables that hold one true number for each cell."""
    swept = set(about.swept(results))
    chosen = [
        name
        for name, values in results.items()
        if str(name).startswith("true_") and set(values.dims) <= swept
    ]
    return results[chosen]


def truth(results: xr.Dataset) -> PaperTable:
    """What is true of each scenario, including the values that were solved for.

    Parameters
    ----------
    results : xarray.Dataset
        Of a simulation study.

    Returns
    -------
    PaperTable
        A row for each scenario, with its mean training size and the true values to four
        significant digits.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.truth(examples.trial())["True hazard ratio of treated"].tolist()
    [0.6065, 0.6065]
    """
    results = estimates.whole(results)
    values = true_values_of(results)
    sizes = {"Mean training rows": "train_rows", "Mean training events": "train_events"}
    means = results[list(sizes.values())].mean("replicate")
    frame = tidy(means.assign(values.data_vars))
    columns = key_columns(frame, about.varied(results), Names.of(results))
    columns |= {heading: frame[name] for heading, name in sizes.items()}
    for name, each in values.items():
        rounded = [float(f"{value:.4g}") + 0.0 for value in frame[name].round(8)]
        columns[unused(each.attrs["long_name"], columns)] = rounded
    return finished(columns, "The truth in each scenario.", dict.fromkeys(sizes, 0))


def statuses(results: xr.Dataset) -> PaperTable:
    """How many of each model's fits succeeded, were suspect, failed, were lost or were not run.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.

    Returns
    -------
    PaperTable
        A row for each model. A suspect fit is scored, and those to its right are not.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> tables.statuses(examples.sweep())["Failed"].tolist()
    [0, 0, 0]
    """
    results = estimates.whole(results)
    frame = tidy(analysis.status_counts(results).sum(about.swept(results)))
    columns = key_columns(frame, ["model"], Names.of(results))
    columns |= {heading: frame[status] for status, heading in STATUS_HEADINGS.items()}
    return finished(columns, "Fits by status.")


def reasons(results: xr.Dataset) -> PaperTable:
    """Why fits failed or are suspect, and the notes on those that succeeded.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.

    Returns
    -------
    PaperTable
        Each distinct reason of each model, the commonest first, and where it first arose.

    Examples
    --------
    >>> from simstudy import examples, tables
    >>> len(tables.reasons(examples.trial()))
    0
    """
    results = estimates.whole(results)
    names = Names.of(results)
    frame = reason_frame(results)
    places = frame[[*about.varied(results), "replicate"]].to_dict("records")
    columns = key_columns(frame, ["model"], names) | {
        "Status": frame["status"].map(STATUS_HEADINGS),
        "Fits": frame["count"],
        "Reason": frame["reason"],
        "First at": [names.place(each) for each in places],
    }
    return finished(columns, "Reasons and notes.")
