"""Means and paired differences over replicates (docs/methods.md, "Monte Carlo error")."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import stdtrit

from simstudy.analysis.patients import over_patients, paired_over_patients
from simstudy.analysis.results import STATUSES, models, oracles, overlap
from simstudy.analysis.variables import Better, measure, merit, require_models
from simstudy.core.errors import InputError
from simstudy.metrics.rates import wilson


def describe(values: xr.DataArray) -> xr.Dataset:
    """The count, mean, SD, Monte Carlo SE and 95% t interval of the values that are not NaN."""
    table = values.transpose(..., "replicate").values
    count, mean = _count_and_mean(table)
    freedom = np.where(count > 1, count - 1, np.nan)
    with np.errstate(invalid="ignore"):  # an infinite value has no spread
        sd = np.sqrt(np.nansum((table - mean[..., None]) ** 2, axis=-1) / freedom)
        mcse = sd / np.sqrt(_effective(count, values))
        margin = mcse * stdtrit(freedom, 0.975)
    return _labelled(
        values, n=count, mean=mean, sd=sd, mcse=mcse, lower=mean - margin, upper=mean + margin
    )


def describe_rate(hits: xr.DataArray) -> xr.Dataset:
    """The count, mean, Monte Carlo SE and 95% Wilson interval of indicators that are not NaN."""
    count, rate = _count_and_mean(hits.transpose(..., "replicate").values)
    trials = _effective(count, hits)
    mcse = np.sqrt(rate * (1 - rate) / trials)
    lower, upper = wilson(rate, trials)
    return _labelled(hits, n=count, mean=rate, mcse=mcse, lower=lower, upper=upper)


def _count_and_mean(table: NDArray) -> tuple[NDArray, NDArray]:
    count = np.count_nonzero(~np.isnan(table), axis=-1)
    return count, np.nansum(table, axis=-1) / np.where(count > 0, count, np.nan)


def _effective(count: NDArray, values: xr.DataArray) -> NDArray:
    """How many independent replicates so many are worth. Splits of one table overlap."""
    return np.where(count > 0, count, np.nan) / (1 + count * overlap(values))


def _labelled(values: xr.DataArray, **columns: NDArray) -> xr.Dataset:
    """Statistics over the replicates, with the other dimensions and coordinates of `values`."""
    dims = [dim for dim in values.dims if dim != "replicate"]
    by_replicate = [name for name, each in values.coords.items() if "replicate" in each.dims]
    variables = {name: (dims, column) for name, column in columns.items()}
    return xr.Dataset(variables, values.drop_vars(by_replicate).coords)


def summarise(results: xr.Dataset, name: str = "c_index") -> xr.Dataset:
    """The mean of a variable over the scored replicates, with its Monte Carlo standard error.

    For B replicates the standard error is s / √B, and the interval is Student's. Splits of one
    table overlap, and theirs is larger: see "Splits of a table" in docs/methods.md. In a
    validation, the standard error and the interval are over the patients, or over the centres.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.
    name : str, default "c_index"
        Any numeric variable with a dimension `replicate`, including one that you added.

    Returns
    -------
    xarray.Dataset
        `n` replicates were scored. `mean`, `sd` and `mcse` are over those, and `lower` and `upper`
        are the mean's 95% limits.

    Examples
    --------
    >>> results = xr.Dataset({"c_index": ("replicate", [0.70, 0.72, 0.74])})
    >>> summarise(results)[["mean", "mcse"]].to_dataarray().values.round(4)
    array([0.72  , 0.0115])
    """
    return _with(describe(measure(results, name)), over_patients(results, name))


def _with(summary: xr.Dataset, columns: dict[str, xr.DataArray]) -> xr.Dataset:
    dims = summary["mean"].dims
    return summary.assign({name: each.transpose(*dims).variable for name, each in columns.items()})


def difference(values: xr.DataArray, model: str, minus: str) -> xr.DataArray:
    """One model's values less another's on the same data; NaN unless both were scored."""
    require_models(values, model, minus)
    return values.sel(model=model, drop=True) - values.sel(model=minus, drop=True)


def wins(lead: xr.DataArray) -> xr.DataArray:
    """1 where a lead is positive, 0 where it is negative, and a half for a tie."""
    return (lead.pipe(np.sign) + 1) / 2


def contrast(results: xr.Dataset, model: str, versus: str, name: str = "c_index") -> xr.Dataset:
    """What `contrasts` gives, for one pair."""
    values = measure(results, name)
    found = _paired(difference(values, model, versus), difference(merit(values), model, versus))
    columns = paired_over_patients(results, name)
    pair = {"model": model, "versus": versus}
    return _with(found, {key: each.sel(pair, drop=True) for key, each in columns.items()})


def contrasts(results: xr.Dataset, name: str = "c_index", *, better: Better = None) -> xr.Dataset:
    """The paired difference and the win rate of every pair of models.

    A pair is compared on the same data, in the replicates where both were scored.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.
    name : str, default "c_index"
        Any numeric variable with the dimensions `model` and `replicate`.
    better : {"higher", "lower"} or float, optional
        Which values win: the higher, the lower, or those nearer to this number. A study's own
        measures know it. It is required for any other variable.

    Returns
    -------
    xarray.Dataset
        Along `model` and `versus`. The variables of `summarise` describe `model` less `versus`.
        `win_rate` is the share of replicates in which `model` is the better, with a tie as a half.
        `win_mcse` is its standard error, and `win_lower` and `win_upper` are Wilson's 95% limits.

    Examples
    --------
    >>> errors = [[0.20, 0.22, 0.21, 0.19], [0.21, 0.24, 0.20, 0.21]]
    >>> results = xr.Dataset({"error": (("model", "replicate"), errors)}, {"model": ["a", "b"]})
    >>> pair = contrasts(results, "error", better="lower").sel(model="a", versus="b")
    >>> round(pair["mean"].item(), 3), pair["win_rate"].item()
    (-0.01, 0.75)
    """
    values = measure(results, name, better)
    require_models(values)
    merits = merit(values)
    names = models(values)
    columns = [  # a rival at a time, so that memory does not grow with the square of the models
        _paired(*(each - each.sel(model=versus, drop=True) for each in (values, merits)))
        for versus in names
    ]
    table = xr.concat(columns, "versus", coords="minimal", compat="override", join="override")
    table = table.assign_coords(versus=names).transpose("model", "versus", ...)
    return _with(table, paired_over_patients(results, name))


def _paired(differences: xr.DataArray, lead: xr.DataArray) -> xr.Dataset:
    rate = describe_rate(wins(lead))
    return describe(differences).assign(
        win_rate=rate["mean"].variable,
        win_mcse=rate["mcse"].variable,
        win_lower=rate["lower"].variable,
        win_upper=rate["upper"].variable,
    )


def oracle_gap(results: xr.Dataset, name: str = "c_index") -> xr.Dataset:
    """The oracle's value less each model's, on the same test data.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that has an oracle among its models, or that measures `c_index_gap`.
    name : str, default "c_index"
        Any numeric variable with the dimensions `model` and `replicate`.

    Returns
    -------
    xarray.Dataset
        The variables of `summarise`, for the paired difference.

    Examples
    --------
    >>> import simstudy
    >>> scenario = {"n_train": 100, "n_test": 500, "covariates": 5, "linear": "x1"}
    >>> study = simstudy.Study(scenario, {"cox": "cox", "oracle": "oracle"}, replicates=10)
    >>> gap = oracle_gap(simstudy.run(study, jobs=1, progress=False))
    >>> bool(gap["lower"].sel(model="cox") > 0)
    True
    """
    if name == "c_index" and "c_index_gap" in results:
        return summarise(results, "c_index_gap")
    if not oracles(results):
        raise InputError('the study has no oracle. Add oracle = { kind = "oracle" } to its models.')
    values = measure(results, name)
    require_models(values)
    return describe(-values + values.sel(model=oracles(results)[0], drop=True))


def status_counts(results: xr.Dataset) -> xr.Dataset:
    """The number of replicates with each status, zeros included.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.

    Returns
    -------
    xarray.Dataset
        `ok`, `warning`, `failed`, `lost` and `missing`, by cell and model.

    Examples
    --------
    >>> results = xr.Dataset({"status": ("replicate", ["ok", "failed", "ok"])})
    >>> status_counts(results)["ok"].item()
    2
    """
    counts = xr.Dataset({name: (results["status"] == name).sum("replicate") for name in STATUSES})
    return counts.assign(missing=counts["missing"] + results.attrs.get("omitted_replicates", 0))
