"""Where the ranking of models flips (docs/methods.md, "Crossover")."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline
from scipy.special import ndtr, stdtrit

from simstudy.analysis import results as about
from simstudy.analysis import variables
from simstudy.analysis.summaries import describe, difference
from simstudy.analysis.variables import Better
from simstudy.core.errors import InputError, suggest

RESAMPLES = 2_000


class _Flip(NamedTuple):
    verdict: str
    ahead: str = ""
    flips: int = 0
    value: float = np.nan
    lower: float = np.nan
    upper: float = np.nan
    left: float = np.nan
    right: float = np.nan


def crossover(
    results: xr.Dataset,
    model: str,
    versus: str,
    field: str,
    measure: str = "c_index",
    *,
    better: Better = None,
) -> xr.Dataset:
    """The value of a swept field at which one model overtakes the other.

    There is one answer for each combination of the other dimensions.

    Returns
    -------
    verdict
        "flips" if each model is clearly ahead at some level; "unclear" if the means change order
        but that much is not shown; "no flip" if they keep their order; "no data".
    ahead
        The model ahead after the flip, or throughout if there is none; "" if no lead is clear.
    value, lower, upper
        The first flip, by interpolation, and its 95% interval from resampling whole replicates,
        stretched for the error of interpolation. An infinite limit lies outside the swept range.
    left, right
        The levels between which the value is interpolated.
    flips
        How often a clear lead passes from one model to the other.
    """
    if about.is_resampled(results):
        raise InputError("splits of one table overlap, so they give no interval for a crossover")
    fields = [dim for dim in about.varied(results) if about.is_numeric(results, dim)]
    if field not in fields:
        raise InputError(f"{field!r} is not a swept number. {suggest(field, fields)}")
    for name in (model, versus):
        if name not in about.models(results):
            raise InputError(f"unknown model {name!r}. {suggest(name, about.models(results))}")
    lead = difference(variables.merit(variables.measure(results, measure, better)), model, versus)
    lead = lead.sortby(field).transpose(..., field, "replicate")
    summary, levels = describe(lead), lead[field].values.astype(float)
    clear = np.sign(summary["mean"].values) * (summary["lower"] * summary["upper"] > 0).values
    flips = [
        _find(levels, lead.values[position], clear[position], {1: model, -1: versus})
        for position in np.ndindex(lead.shape[:-2])
    ]
    columns = zip(_Flip._fields, zip(*flips, strict=True), strict=True)
    return xr.Dataset(
        {name: (lead.dims[:-2], np.reshape(values, lead.shape[:-2])) for name, values in columns},
        {dim: lead[dim].values for dim in lead.dims[:-2]},
    )


def _find(levels: NDArray, lead: NDArray, clear: NDArray, names: dict[int, str]) -> _Flip:
    """`lead` is levels by replicates. `clear` is the mean's sign where its interval excludes 0."""
    scored = np.isfinite(lead).any(axis=1)
    if scored.sum() < 2:
        return _Flip("no data")
    geometric = about.is_geometric(levels)
    x, lead, clear = (np.log(levels) if geometric else levels)[scored], lead[scored], clear[scored]
    mean, leads = np.nanmean(lead, axis=1), np.flatnonzero(np.nan_to_num(clear))
    if not ((mean > 0).any() and (mean < 0).any()):
        return _Flip("no flip", names[int(clear[leads[0]])] if len(leads) else "")

    changes = np.flatnonzero(np.diff(clear[leads]))
    if len(changes):
        after = int(clear[leads[changes[0] + 1]])
        span = slice(0, leads[changes[1]] + 1 if len(changes) > 1 else None)  # up to the next flip
    else:
        first = np.sign(mean[np.flatnonzero(mean)[0]])
        overtaken = np.flatnonzero(mean * first < 0)[0]
        back = np.flatnonzero(mean[overtaken:] * first > 0)
        after, span = -int(first), slice(0, overtaken + back[0] if len(back) else None)
    x, lead = x[span], after * lead[span]
    mean = after * mean[span]
    value = _zero(x, mean[None])[0]
    right = np.clip(np.searchsorted(x, value), 1, len(x) - 1)
    (lower, upper), bend = _interval(x, lead), _bend(x, mean, value)
    places = np.array([value, lower + min(bend, 0), upper + max(bend, 0)])
    if geometric:
        places = np.where(np.isfinite(places), np.exp(places), places)
    verdict = "flips" if len(changes) else "unclear"
    return _Flip(
        verdict, names[after], len(changes), *places, *levels[scored][right - 1 : right + 1]
    )


def _zero(x: NDArray, curves: NDArray) -> NDArray:
    """Where each curve, taken as straight between levels, rises through zero; ±inf if outside.

    A noisy curve may cross several times. The crossing chosen is the one that leaves the most of
    the curve below zero before it, and above zero after it.
    """
    totals = np.cumsum(np.column_stack([np.zeros(len(curves)), np.nan_to_num(curves)]), axis=1)
    first_above = totals.argmin(axis=1)
    right, rows = np.clip(first_above, 1, len(x) - 1), np.arange(len(curves))
    below, above = np.nan_to_num(curves[rows, right - 1]), np.nan_to_num(curves[rows, right])
    with np.errstate(all="ignore"):
        inside = x[right - 1] + (x[right] - x[right - 1]) * below / (below - above)
    return np.select([first_above == 0, first_above == len(x)], [-np.inf, np.inf], inside)


def _bend(x: NDArray, mean: NDArray, value: float) -> float:
    """How far the flip moves if the curve is smooth between the levels, and not straight."""
    fine = np.union1d(x, np.linspace(x[0], x[-1], 2_000))
    smooth = _zero(fine, CubicSpline(x, mean)(fine)[None])[0]
    return float(smooth - value) if np.isfinite([smooth, value]).all() else 0.0


def _interval(x: NDArray, lead: NDArray) -> Any:
    """Percentiles of the flip over resampled replicates, widened as t is beside the normal."""
    lead = lead[:, np.isfinite(lead).any(axis=0)]
    count, generator = lead.shape[1], np.random.default_rng(0)
    if count < 5:
        return -np.inf, np.inf
    values, scored, flips = np.nan_to_num(lead).T, 1.0 * np.isfinite(lead).T, []
    for _ in range(RESAMPLES // 100):
        weights = generator.multinomial(count, np.full(count, 1 / count), size=100)
        flips.append(_zero(x, (weights @ values) / np.maximum(weights @ scored, 1)))
    tail = ndtr(np.sqrt(count / (count - 1)) * stdtrit(count - 1, 0.025))
    return np.sort(np.concatenate(flips))[[int(tail * RESAMPLES), -1 - int(tail * RESAMPLES)]]


def plateau(
    results: xr.Dataset,
    field: str,
    margin: float = 0.01,
    measure: str = "c_index",
    *,
    better: Better = None,
) -> xr.Dataset:
    """The size from which each model's mean is within a margin of its own `best`.

    Its best is its mean at the largest size. That is a plateau only if the model has `levelled`:
    if it is already within the margin at the size before. `value`, `lower` and `upper` are as for
    `crossover`.
    """
    merit = (
        variables.merit(variables.measure(results, measure, better))
        .sortby(field)
        .transpose(..., field, "replicate")
    )
    lead, levels = (
        merit - merit.isel({field: -1}, drop=True) + margin,
        merit[field].values.astype(float),
    )
    x, rows = np.log(levels), []
    for position in np.ndindex(lead.shape[:-2]):
        scored = np.isfinite(curve := lead.values[position]).any(axis=1)
        places = np.full(3, np.nan)
        if scored.sum() > 1:
            places = np.array(
                [
                    _zero(x[scored], np.nanmean(curve[scored], axis=1)[None])[0],
                    *_interval(x[scored], curve[scored]),
                ]
            )
        rows.append(np.where(np.isfinite(places), np.exp(places), places))
    dims, table = lead.dims[:-2], np.reshape(rows, (*lead.shape[:-2], 3))
    found = xr.Dataset(
        {
            name: (dims, table[..., column])
            for column, name in enumerate(("value", "lower", "upper"))
        },
        {dim: lead[dim].values for dim in dims},
    )
    best = results[measure].sortby(field).isel({field: -1}, drop=True).mean("replicate")
    return found.assign(best=best, levelled=found["value"] <= levels[max(len(levels) - 2, 0)])


def winners(
    results: xr.Dataset,
    measure: str = "c_index",
    among: list[str] | None = None,
    *,
    better: Better = None,
) -> xr.Dataset:
    """The best of the fitted models in each cell.

    `winner` has the best mean, and is "" where no model was scored. `tied` is true unless its
    paired 95% interval against every other scored model excludes zero. `merit` is each model's
    mean, turned so that more is better.
    """
    names = among or about.contenders(results)
    merit = variables.merit(variables.measure(results, measure, better)).sel(model=names)
    mean = describe(merit)["mean"]
    ranked = mean.fillna(-np.inf)
    best, scored = ranked.argmax("model"), mean.notnull()
    winner = mean["model"].isel(model=best).drop_vars("model")
    beaten = describe(merit.isel(model=best).drop_vars("model") - merit)["lower"] > 0
    return xr.Dataset(
        {
            "winner": winner.where(scored.any("model"), ""),
            "tied": (scored & ~beaten & (mean["model"] != winner)).any("model"),
            "merit": mean,
        }
    )
