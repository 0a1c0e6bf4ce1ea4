"""Decision curves."""

from dataclasses import replace

import xarray as xr

from simstudy.plots.canvas import Figure, Target
from simstudy.plots.curves import against
from simstudy.plots.styles import looks_of, reference_look, styled
from simstudy.tables.decisions import TREAT_ALL, with_treat_all

_TREAT_NONE = "\tnone"
_DEPTH = 0.15  # of the axis below zero, as a share of the highest net benefit


@styled
def decision_curve(results: xr.Dataset, *, ax: Target = None) -> Figure:
    """Each model's net benefit against the risk threshold, beside treating all and treating none.

    The axis stops a little below zero, since treating all falls without bound.

    Parameters
    ----------
    results : xarray.Dataset
        Of a study that has the measure `net_benefit`.
    ax : matplotlib Axes, optional
        Draw here, in place of a new figure. For several panels, give an Axes for each.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> plots.decision_curve(examples.sweep().sel(nonlinearity=0)).axes[0].get_xlabel()
    'Risk threshold'
    """
    found = with_treat_all(results)
    nobody = xr.zeros_like(found.summary.sel(model=[TREAT_ALL])).assign_coords(model=[_TREAT_NONE])
    found = replace(found, summary=xr.concat([found.summary, nobody], "model"))
    looks = looks_of(found.names, found.references) | {
        TREAT_ALL: reference_look("Treat all")._replace(marker="", dashes=(0, (4, 2))),
        _TREAT_NONE: reference_look("Treat none")._replace(marker="", dashes=(0, (1, 2))),
    }
    if "risk_threshold" not in found.dims:
        return against(found, None, ax, looks)
    highest = max(found.summary["mean"].max().item(), 1e-3)
    return against(found, "risk_threshold", ax, looks, (-_DEPTH * highest, 1.08 * highest))
