"""What a Dataset of results says about itself."""

import json
from typing import Any

import numpy as np
import xarray as xr

from simstudy.analysis.facts import facts_in
from simstudy.core.errors import InputError, suggest
from simstudy.data.facts import SourceFacts

STATUSES = ("ok", "warning", "failed", "lost", "missing")


def study_of(results: xr.Dataset) -> dict[str, Any]:
    """The study, as plain tables."""
    return json.loads(results.attrs["study"])


def swept(results: xr.Dataset) -> list[str]:
    return [str(dim) for dim in results["status"].dims if dim not in ("model", "replicate")]


def varied(results: xr.Dataset) -> list[str]:
    """The swept fields that have more than one level."""
    return [dim for dim in swept(results) if results.sizes[dim] > 1]


def sizes(results: xr.Dataset) -> list[str]:
    return [dim for dim in swept(results) if dim in ("n_train", "events")]


def facts_of(results: xr.Dataset) -> SourceFacts:
    """What the source of the data declared."""
    return facts_in(results.attrs)


def overlap(results: xr.Dataset | xr.DataArray) -> float:
    """The source's ratio of test to training rows, if its replicates share rows; or else 0."""
    return float(results.coords.get("overlap", 0))


def is_resampled(results: xr.Dataset) -> bool:
    return overlap(results) > 0


def error_name(results: xr.Dataset) -> str:
    if results.sizes.get("replicate") == 1:
        return "no SE from one " + ("split" if is_resampled(results) else "replicate")
    return "SE, allowing for overlap" if is_resampled(results) else "Monte Carlo SE"


def models(results: xr.Dataset) -> list[str]:
    return [str(name) for name in np.atleast_1d(results["model"].values)]


def of_kind(results: xr.Dataset, kind: str) -> list[str]:
    """Those that still have the name that the study gave them."""
    specs = study_of(results)["models"] if "study" in results.attrs else {}
    return [name for name in models(results) if specs.get(name, {}).get("kind") == kind]


def oracles(results: xr.Dataset) -> list[str]:
    """By the variable `is_oracle`, which follows a model that is renamed or joined to others."""
    stated = of_kind(results, "oracle")
    if "is_oracle" not in results:  # format 1, or results cut down to some variables
        return stated
    marks = results["is_oracle"]
    marks = np.atleast_1d(marks.max([dim for dim in marks.dims if dim != "model"]))
    return [
        name
        for name, mark in zip(models(results), marks, strict=True)
        if mark == 1 or (np.isnan(mark) and name in stated)
    ]


def contenders(results: xr.Dataset) -> list[str]:
    """The models that are fitted."""
    known = oracles(results)
    return [name for name in models(results) if name not in known]


def summarised(results: xr.Dataset) -> list[str]:
    """The variables whose mean over replicates is worth having."""
    others = ["status", "reason", "seconds", "panel_predicted"]
    others += ["calibration_error"] * is_resampled(results)  # the deciles of a fold are tiny
    return [
        str(name)
        for name, each in results.items()
        if "replicate" in each.dims and name not in others
    ]


def scalar_measures(results: xr.Dataset) -> list[str]:
    """The variables on which one model can be better than another."""
    return [name for name in summarised(results) if "ideal" in results[name].attrs]


def is_numeric(results: xr.Dataset, field: str) -> bool:
    return results[field].dtype.kind in "iuf"


def is_geometric(levels: Any) -> bool:
    """Whether levels are spaced more evenly on a log scale, as sizes usually are."""
    levels = np.sort(np.asarray(levels, dtype=float))
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < 4 * levels[0]:
        return False
    plain, logged = np.diff(levels), np.diff(np.log(levels))
    return bool(logged.std() / logged.mean() < plain.std() / plain.mean())


def measure(results: xr.Dataset, name: str) -> xr.DataArray:
    if name not in results:
        raise InputError(f"the results have no {name!r}. {suggest(name, map(str, results))}")
    if name.removesuffix("_at_prevalence") in ("ppv", "npv") and is_resampled(results):
        return results[name].copy(data=_linearised_share(*_calls(results, name)).values)
    return results[name]


def _calls(results: xr.Dataset, name: str) -> tuple[xr.DataArray, xr.DataArray]:
    """The right and the wrong calls that a predictive value is made of."""
    if name in ("ppv", "npv"):
        side = "positives" if name == "ppv" else "negatives"
        return results[f"true_{side}"], results[f"false_{side}"]
    prevalence = study_of(results)["evaluate"]["prevalence"]
    sensitivity, specificity = results["sensitivity"], results["specificity"]
    if name == "ppv_at_prevalence":
        return prevalence * sensitivity, (1 - prevalence) * (1 - specificity)
    return (1 - prevalence) * specificity, prevalence * (1 - sensitivity)


def _linearised_share(right: xr.DataArray, wrong: xr.DataArray) -> xr.DataArray:
    """Each split's share of right calls, on the tangent at the means over the splits.

    A fold makes so few calls that the splits' own shares have a biased mean. These have the pooled
    share as their mean, and the delta method's spread.
    """
    called = right + wrong
    mean_called = called.mean("replicate")
    share = right.where(called.notnull()).mean("replicate") / mean_called
    return (right - share * called) / mean_called + share


def merit(values: xr.DataArray) -> xr.DataArray:
    """The measure, turned so that more is better."""
    ideal = values.attrs.get("ideal", np.inf)
    return values * np.sign(ideal) if np.isinf(ideal) else -abs(values - ideal)
