"""One variable of the results, ready for an analysis, and the direction in which it is better."""

from typing import Literal

import numpy as np
import xarray as xr

from simstudy.analysis.results import ideal_of, is_resampled, label_of, models, study_of
from simstudy.core.errors import InputError, suggest

Better = Literal["higher", "lower"] | float | None

_IDEALS = {"higher": np.inf, "lower": -np.inf}
_PREDICTIVE_VALUES = ("ppv", "npv", "ppv_at_prevalence", "npv_at_prevalence")


def measure(results: xr.Dataset, name: str, better: Better = None) -> xr.DataArray:
    """A variable's values. Its attribute `ideal` is there only if it is known, or is stated."""
    if name not in results.data_vars:
        raise InputError(f"the results have no {name!r}. {suggest(name, map(str, results))}")
    values = results[name]
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} is not a number")
    if "replicate" not in values.dims:
        raise InputError(f"{name} does not vary over replicates, so there is nothing to analyse")
    ideal = ideal_of(results, name) if better is None else _stated_ideal(better)
    values = values.astype(float, copy=False).copy(deep=False)
    if name in _PREDICTIVE_VALUES and is_resampled(results):
        values = values.copy(data=_linearised_share(*_calls(results, name)).values)
    values.attrs = {"long_name": label_of(results, name)}
    return values if ideal is None else values.assign_attrs(ideal=ideal)


def merit(values: xr.DataArray) -> xr.DataArray:
    """What `measure` gave, turned so that more is better."""
    if "ideal" not in values.attrs:
        raise InputError(
            f"it is not known which values of {values.name} are better. Pass "
            'better="higher", better="lower", or its ideal value, such as better=1.'
        )
    ideal = values.attrs["ideal"]
    turned = values * np.sign(ideal) if np.isinf(ideal) else -abs(values - ideal)
    return turned.assign_attrs(ideal=np.inf)


def require_models(values: xr.DataArray, *names: str) -> None:
    """Refuse a variable that does not tell models apart, or a model that it lacks."""
    if "model" not in values.dims:
        raise InputError(f"{values.name} has no dimension model, so it cannot compare models")
    known = models(values)
    for name in names:
        if name not in known:
            raise InputError(f"unknown model {name!r}. {suggest(name, known)}")


def _stated_ideal(better: object) -> float:
    if isinstance(better, str) and better in _IDEALS:
        return _IDEALS[better]
    if isinstance(better, int | float) and not isinstance(better, bool) and not np.isnan(better):
        return float(better)
    raise InputError(f'better: should be "higher", "lower" or the ideal value, but is {better!r}')


def _calls(results: xr.Dataset, name: str) -> tuple[xr.DataArray, xr.DataArray]:
    """The right and the wrong calls that a predictive value is made of."""
    if name in ("ppv", "npv"):
        side = "positives" if name == "ppv" else "negatives"
        return results[f"true_{side}"], results[f"false_{side}"]
    prevalence = study_of(results)["evaluate"]["prevalence"]
    sensitivity = results["sensitivity"]
    specificity = results["specificity"]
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
