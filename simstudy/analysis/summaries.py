"""Means and paired differences over replicates (docs/methods.md, "Monte Carlo error")."""

import numpy as np
import xarray as xr
from scipy.special import stdtrit

from simstudy.analysis.results import STATUSES, measure, merit, models, oracles, overlap
from simstudy.core.errors import InputError
from simstudy.metrics.rates import wilson


def _worth(count: xr.DataArray) -> xr.DataArray:
    """How many independent replicates so many are worth. Splits of one table overlap."""
    return count / (1 + count * overlap(count))


def describe(values: xr.DataArray) -> xr.Dataset:
    """The count, mean, SD, Monte Carlo SE and 95% t interval of the values that are not NaN."""
    count = values.count("replicate")
    mean = values.sum("replicate") / count.where(count > 0)
    freedom = (count - 1).where(count > 1)
    sd = np.sqrt(((values - mean) ** 2).sum("replicate") / freedom)
    mcse = sd / np.sqrt(_worth(count))
    margin = mcse * stdtrit(freedom, 0.975)
    columns = {"n": count, "mean": mean, "sd": sd, "mcse": mcse}
    return xr.Dataset(columns | {"lower": mean - margin, "upper": mean + margin}).drop_attrs()


def describe_rate(hits: xr.DataArray) -> xr.Dataset:
    """The count, mean, Monte Carlo SE and 95% Wilson interval of indicators that are not NaN."""
    count = hits.count("replicate")
    trials = count.where(count > 0)
    rate = hits.sum("replicate") / trials
    mcse = np.sqrt(rate * (1 - rate) / _worth(trials))
    limits = dict(zip(("lower", "upper"), wilson(rate, _worth(trials)), strict=True))
    return xr.Dataset({"n": count, "mean": rate, "mcse": mcse} | limits).drop_attrs()


def summarise(results: xr.Dataset, name: str = "c_index") -> xr.Dataset:
    """`n`, `mean`, `sd`, `mcse`, `lower` and `upper` of a measure, over the scored replicates."""
    return describe(measure(results, name))


def difference(values: xr.DataArray, model: str, minus: str) -> xr.DataArray:
    """One model's values less another's on the same data; NaN unless both were scored."""
    return values.sel(model=model, drop=True) - values.sel(model=minus, drop=True)


def wins(values: xr.DataArray, model: str, versus: str) -> xr.DataArray:
    """1 where the first model is the better, 0 where the second is, and a half for a tie."""
    return (difference(merit(values), model, versus).pipe(np.sign) + 1) / 2


def contrast(results: xr.Dataset, model: str, versus: str, name: str = "c_index") -> xr.Dataset:
    """The paired difference, as `summarise` gives it, and the share of replicates won."""
    values = measure(results, name)
    rate = describe_rate(wins(values, model, versus))
    return describe(difference(values, model, versus)).assign(
        win_rate=rate["mean"],
        win_mcse=rate["mcse"],
        win_lower=rate["lower"],
        win_upper=rate["upper"],
    )


def contrasts(results: xr.Dataset, name: str = "c_index") -> xr.Dataset:
    """`contrast` for every pair, along `model` and `versus`."""
    names = models(results)
    rows = [
        xr.concat([contrast(results, model, versus, name) for versus in names], "versus")
        for model in names
    ]
    return xr.concat(rows, "model").assign_coords(model=names, versus=names)


def oracle_gap(results: xr.Dataset, name: str = "c_index") -> xr.Dataset:
    """`summarise` for the oracle's value less each model's, on the same test data."""
    if name == "c_index" and "c_index_gap" in results:
        return summarise(results, "c_index_gap")
    if not oracles(results):
        raise InputError('the study has no oracle. Add oracle = { kind = "oracle" } to its models.')
    values = measure(results, name)
    return describe(-values + values.sel(model=oracles(results)[0], drop=True))


def status_counts(results: xr.Dataset) -> xr.Dataset:
    """The number of replicates with each status, zeros included."""
    counts = xr.Dataset({name: (results["status"] == name).sum("replicate") for name in STATUSES})
    return counts.assign(missing=counts["missing"] + results.attrs.get("omitted_replicates", 0))
