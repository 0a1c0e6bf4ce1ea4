"""Figures of calibration, and of individual predictions."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from simstudy.analysis import results as about
from simstudy.analysis.summaries import describe
from simstudy.core import wording
from simstudy.plots.canvas import MAX_PANELS, Canvas, Figure, Target, facets
from simstudy.plots.styles import Look, model_looks, styled
from simstudy.tables import estimates
from simstudy.tables.names import Names

_PARTS = ("predicted", "observed", "lower", "upper")
_JOINED = (
    "Deciles of under five patients were joined to their neighbours, which draws the points "
    "together. Larger test sets, as with the bootstrap, spread them out."
)


@styled
def calibration(results: xr.Dataset, *, overlay: bool | None = None, ax: Target = None) -> Figure:
    """A calibration plot: observed against predicted, by decile of the prediction.

    Each point is a mean over the replicates. A calibrated model lies on the diagonal.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that has the measure `calibration`.
    overlay : bool, optional
        Whether the models share a panel. By default they do if there are several scenarios or
        horizons, or if `ax` is a single Axes.
    ax : matplotlib Axes, optional
        Draw here, in place of a new figure. For several panels, give an Axes for each.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> plots.calibration(examples.sweep().sel(nonlinearity=0.6)).axes[0].get_title()
    'Cox'
    """
    results = estimates.whole(results)
    estimates.require(results, "calibration_observed", 'the measure "calibration"')
    means, bars = _mean_deciles(results)
    names = Names.of(results)
    looks = model_looks(results)
    dims = [dim for dim in means["observed"].dims if dim not in ("model", "decile")]
    if overlay is None:
        overlay = isinstance(ax, Axes) or any(means.sizes[dim] > 1 for dim in dims)
    models = about.models(means)
    panels = facets(means, dims, names, MAX_PANELS if overlay else MAX_PANELS // len(models))
    if not overlay:
        panels = panels.by_model(means, names)
    xlabel, ylabel = (
        estimates.qualified(results[f"calibration_{part}"].attrs["long_name"], means, names)
        for part in _PARTS[:2]
    )
    legend = [looks[model].label for model in models] if overlay else []
    canvas = Canvas(ax, panels.titles, xlabel, ylabel, legend=legend)
    handles = {}
    for axes, panel in zip(canvas.panels, panels.shown, strict=True):
        part = means.isel(panel.position)
        table = np.reshape([part[name].values for name in _PARTS], (4, -1, means.sizes["decile"]))
        for at, model in enumerate(about.models(part)):
            handles[looks[model].label] = _deciles(axes, table[:, at], looks[model])
    _diagonals(canvas.panels)
    if overlay:
        canvas.legend(handles)
    is_joined = (results["calibration_predicted"].diff("decile") == 0).any()
    return canvas.done(
        f"Calibration by decile of the prediction, averaged over replicates. A bar is {bars}.",
        "A calibrated model lies on the diagonal.",
        _JOINED if about.is_resampled(results) and is_joined else "",
        panels.note,
    )


def _mean_deciles(results: xr.Dataset) -> tuple[xr.Dataset, str]:
    """And what their bars are."""
    means = xr.Dataset({part: results[f"calibration_{part}"].mean("replicate") for part in _PARTS})
    filled = results["calibration_predicted"].count("replicate")
    means = means.where(filled >= filled.max("decile") / 3)  # ties leave some mostly empty
    bars = "the mean 95% interval of one test set"
    has_own_bars = means["lower"].notnull().any()
    if (about.is_resampled(results) or not has_own_bars) and results.sizes["replicate"] > 1:
        means.update(describe(results["calibration_observed"])[["lower", "upper"]].clip(0, 1))
        bars = "the 95% interval of that mean"
    return means.transpose(..., "model", "decile"), bars


def _deciles(axes: Axes, table: np.ndarray, look: Look) -> object:
    predicted, observed, lower, upper = table[:, np.isfinite(table[0])]
    axes.vlines(predicted, lower, upper, color=look.colour, linewidth=0.6)
    return axes.plot(predicted, observed, **look.line(linewidth=0.9, size=3.2))[0]


def _diagonals(panels: list[Axes]) -> None:
    limits = [end for axes in panels for end in (*axes.get_xlim(), *axes.get_ylim())]
    ends = max(min(limits), -0.02), min(max(limits), 1.02)
    for axes in panels:
        axes.plot(ends, ends, color="black", linewidth=0.5, zorder=1)
        axes.set(xlim=ends, ylim=ends)
        axes.locator_params(nbins=4)


@styled
def instability(results: xr.Dataset, *, ax: Target = None) -> Figure:
    """A prediction instability plot (Riley and Collins 2023), against the known truth.

    For each patient of a fixed panel, it draws the mean prediction and the middle 95% of the
    replicates. It shows the last scenario and horizon, so choose another with `sel`.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that has the measure `instability`.
    ax : matplotlib Axes, optional
        Draw here, in place of a new figure. For several panels, give an Axes for each.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> [axes.get_title() for axes in plots.instability(examples.sweep()).axes]
    ['Cox', 'Spline Cox']
    """
    results = estimates.whole(results)
    estimates.require(results, "panel_predicted", 'the measure "instability"')
    names = Names.of(results)
    looks = model_looks(results)
    models = about.contenders(results) or about.models(results)
    data = results[["panel_predicted", "panel_true"]]
    last = {dim: -1 for dim in data.dims if dim not in ("model", "replicate", "patient")}
    where = names.where({dim: data[dim].values[-1] for dim in last})
    data = data.isel(last)
    titles = [looks[model].label for model in models]
    canvas = Canvas(ax, titles, "True probability", "Predicted probability")
    for axes, model in zip(canvas.panels, models, strict=True):
        own = data.sel(model=model)
        truth = own["panel_true"].values
        predicted = own["panel_predicted"].transpose("replicate", "patient").values
        predicted = predicted[np.isfinite(predicted).all(axis=1)]
        if len(predicted):
            colour = looks[model].colour
            limits = np.quantile(predicted, [0.025, 0.975], axis=0)
            axes.vlines(truth, *limits, color=colour, alpha=0.3, linewidth=0.6)
            axes.plot(truth, predicted.mean(axis=0), ".", color=colour, markersize=2)
    _diagonals(canvas.panels)
    patients = wording.count(data.sizes["patient"], "fixed patient")
    return canvas.done(
        "Predictions for", patients, where, "with their mean and the middle 95% of replicates."
    )
