"""Figures of a measure's mean, across scenarios or along a curve."""

import re
from dataclasses import replace

import xarray as xr

from simstudy import analysis
from simstudy.plots.canvas import Figure, Target
from simstudy.plots.curves import against
from simstudy.plots.styles import looks_of, reference_look, styled
from simstudy.tables import estimates

_NULL = "\tnull"  # which is no model's name


@styled
def measure(
    results: xr.Dataset, name: str = "c_index", *, x: str | None = None, ax: Target = None
) -> Figure:
    """Each model's mean of a measure, with its 95% interval.

    A swept number gives curves, and anything else gives points in rows. Further dimensions become
    panels, of which up to twelve are drawn.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.
    name : str, default "c_index"
        Any variable with a dimension `replicate`; or "bias", "empirical_se", "model_se", "mse",
        "coverage" or "power" of an effect; or "instability".
    x : str, optional
        The dimension along the axis. By default, the first swept field.
    ax : matplotlib Axes, optional
        Draw here, in place of a new figure. For several panels, give an Axes for each.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> figure = plots.measure(examples.sweep(), "brier")
    >>> figure.axes[0].get_ylabel()
    'Brier score at 3 years'
    """
    return against(estimates.estimate(results, name), x, ax)


@styled
def differences(
    results: xr.Dataset,
    name: str = "c_index",
    *,
    versus: str | None = None,
    x: str | None = None,
    ax: Target = None,
) -> Figure:
    """Each fitted model's paired difference from one of them, with its 95% interval.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.
    name : str, default "c_index"
        Any variable with the dimensions `model` and `replicate`.
    versus : str, optional
        The model that the others are compared with. By default, the first.
    x : str, optional
        The dimension along the axis. By default, the first swept field.
    ax : matplotlib Axes, optional
        Draw here, in place of a new figure. For several panels, give an Axes for each.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> plots.differences(examples.sweep(), versus="cox").axes[0].get_ylabel()
    'C-index, minus that of Cox'
    """
    return against(estimates.difference(results, name, versus), x, ax)


@styled
def roc(results: xr.Dataset, *, ax: Target = None) -> Figure:
    """Each model's mean ROC curve, with a 95% band.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that has the measure `roc`.
    ax : matplotlib Axes, optional
        Draw here, in place of a new figure. For several panels, give an Axes for each.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> plots.roc(examples.comparison()).axes[0].get_xlabel()
    'False positive rate'
    """
    estimates.require(results, "roc", 'the measure "roc"')
    found = replace(estimates.estimate(results, "roc"), label="Sensitivity")
    return against(found, "false_positive_rate", ax)


@styled
def prediction_error(results: xr.Dataset, *, ax: Target = None) -> Figure:
    """Each model's Brier score over time, beside that of a model with no covariates.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that has the measure `prediction_error`.
    ax : matplotlib Axes, optional
        Draw here, in place of a new figure. For several panels, give an Axes for each.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> plots.prediction_error(examples.sweep().sel(nonlinearity=0)).axes[0].get_xlabel()
    'Time (years)'
    """
    results = estimates.whole(results)
    estimates.require(results, "prediction_error", 'the measure "prediction_error"')
    summary = analysis.summarise(results, "prediction_error")
    null = analysis.summarise(results, "null_prediction_error").max("model")
    both = xr.concat([summary, null.expand_dims(model=[_NULL])], "model", coords="minimal")
    found = estimates.labelled(results, both.transpose(*summary["mean"].dims), "Brier score")
    named = re.search(r"(\S+) curve$", results["null_prediction_error"].attrs.get("long_name", ""))
    label = f"{named[1]} (no covariates)" if named else "No covariates"
    null_look = reference_look(label)._replace(marker="", dashes=(0, (2, 2)))
    return against(found, "time", ax, looks_of(found.names, found.references) | {_NULL: null_look})
