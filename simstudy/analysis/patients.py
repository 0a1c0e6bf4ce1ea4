"""Summaries of a validation, whose uncertainty is over patients and not over replicates."""

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from simstudy.analysis.results import has_intervals, ideal_of, is_validation, models
from simstudy.metrics.estimate import LOG, LOGIT, PLAIN, Scale
from simstudy.metrics.rates import Z_95

_SCALES = {"observed_expected": LOG} | dict.fromkeys(("c_index", "auc", "uno_c", "brier"), LOGIT)
_DOUBT = 0.5  # the share of its optimism that a corrected value's SE takes in
_SHARES = (
    *("c_index", "auc", "uno_c", "antolini_c", "brier", "integrated_brier", "ici", "e50", "e90"),
    *("smooth_risk", "accuracy", "balanced_accuracy", "sensitivity", "specificity"),
    *("ppv", "npv", "ppv_at_prevalence", "npv_at_prevalence"),
)
_RANGES = dict.fromkeys(_SHARES, (0.0, 1.0)) | {
    "ipa": (-np.inf, 1.0),
    "net_benefit": (-np.inf, 1.0),
    "kappa": (-1.0, 1.0),
    "observed_expected": (0.0, np.inf),
}


def over_patients(results: xr.Dataset, name: str) -> dict[str, xr.DataArray]:
    """The columns of a summary that a validation replaces. `mcse` becomes the SE over patients.

    Curves over centres are left as plain means, since a point of one may have no variance.
    Bootstrap samples give no interval of their own, since more of them would narrow it at will.
    """
    if not has_intervals(results, name):
        if not is_validation(results) or _has_centres(results):
            return {}
        return dict.fromkeys(("mcse", "lower", "upper"), np.nan * results[name].mean("replicate"))
    if _has_centres(results):
        if ideal_of(results, name) is None:
            return {}
        pooled = random_effects(results[name], results[f"{name}_se"], _SCALES.get(name, PLAIN))
        return _in_range(pooled, pooled["mean"], name)
    parts = {"mcse": "se", "lower": "ci_lower", "upper": "ci_upper"}
    is_scored = results[name].notnull()
    stored = {
        column: results[f"{name}_{part}"].where(is_scored).mean("replicate")
        for column, part in parts.items()
    }
    if f"{name}_apparent" not in results:
        return stored
    mean = results[name].mean("replicate")
    added = _error_of_correction(results[f"{name}_apparent"] - results[name], stored["mcse"])
    widened = {
        "mcse": _together(stored["mcse"], added),
        "lower": mean - _together(mean - stored["lower"], Z_95 * added),
        "upper": mean + _together(stored["upper"] - mean, Z_95 * added),
    }
    return _in_range(widened, mean, name)


def _in_range(
    columns: dict[str, xr.DataArray], mean: xr.DataArray, name: str
) -> dict[str, xr.DataArray]:
    """Limits end where the measure does, or at the estimate if a correction took it further."""
    least, most = _RANGES.get(name, (-np.inf, np.inf))
    return {
        column: values.clip(mean.clip(max=least), mean.clip(min=most))
        if column.endswith(("lower", "upper"))
        else values
        for column, values in columns.items()
    }


def _error_of_correction(optimism: xr.DataArray, apparent_error: xr.DataArray) -> xr.DataArray:
    """What an apparent value's SE lacks (docs/methods.md, "Optimism")."""
    scatter = optimism.var("replicate") - apparent_error**2
    return scatter.clip(min=(_DOUBT * optimism.mean("replicate")) ** 2) ** 0.5


def _together(one: xr.DataArray, other: xr.DataArray) -> xr.DataArray:
    return (one**2 + other**2) ** 0.5


def paired_over_patients(results: xr.Dataset, name: str) -> dict[str, xr.DataArray]:
    """The same for each `model` less each `versus`."""
    if not has_intervals(results, name):
        return {}
    values = results[name]
    differences = values - values.rename(model="versus")
    stored = results[f"{name}_paired_se"].reindex(rival=models(results)).rename(rival="versus")
    errors = stored.fillna(stored.rename(model="versus", versus="model")).where(
        differences.notnull()
    )
    if _has_centres(results):
        return {} if ideal_of(results, name) is None else random_effects(differences, errors)
    mean = differences.mean("replicate")
    error = errors.mean("replicate")
    if f"{name}_apparent" in results:
        optimism = results[f"{name}_apparent"] - values
        added = _error_of_correction(optimism - optimism.rename(model="versus"), error)
        error = _together(error, added)
    no_rate = dict.fromkeys(("win_rate", "win_mcse", "win_lower", "win_upper"), np.nan * mean)
    return {"mcse": error, "lower": mean - Z_95 * error, "upper": mean + Z_95 * error} | no_rate


def _has_centres(results: xr.Dataset) -> bool:
    return "centre" in results.coords and results.sizes.get("replicate", 1) > 1


def random_effects(
    values: xr.DataArray, errors: xr.DataArray, scale: Scale = PLAIN
) -> dict[str, xr.DataArray]:
    """A meta-analysis along `replicate` (docs/methods.md, "Leaving out centres").

    `new_lower` and `new_upper` are the 95% prediction interval for the truth in a new centre.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        y = xr.apply_ufunc(scale.forward, values)
        variance = (errors * xr.apply_ufunc(scale.derivative, values)) ** 2
        variance = variance.where(np.isfinite(y) & (variance > 0))
        count = variance.count("replicate")

        def pooled(weight: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray]:
            total = weight.sum("replicate", min_count=2)
            mean = (weight * y).sum("replicate") / total
            return mean, total, (weight * (y - mean) ** 2).sum("replicate")

        _, total, scatter = pooled(1 / variance)
        between = (scatter - (count - 1)) / (total - (variance**-2).sum("replicate") / total)
        between = between.clip(min=0)
        mean, total, scatter = pooled(1 / (variance + between))
        error = np.sqrt((scatter / (count - 1)).clip(min=1) / total)
        margin = stdtrit(count - 1, 0.975) * error
        error_of_between = np.sqrt(2 / ((variance + between) ** -2).sum("replicate"))
        spread = np.sqrt(between + error_of_between + error**2)
        reach = stdtrit((count - 1).where(count > 2), 0.975) * spread
        centre = scale.back(mean)
        return {
            "n": count,
            "mean": centre,
            "mcse": error / xr.apply_ufunc(scale.derivative, centre),
            "lower": scale.back(mean - margin),
            "upper": scale.back(mean + margin),
            "new_lower": scale.back(mean - reach),
            "new_upper": scale.back(mean + reach),
        }
