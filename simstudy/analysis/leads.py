"""Which model leads, and whether clearly (docs/methods.md, "Clear leads")."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from simstudy.analysis import results as about
from simstudy.analysis import variables
from simstudy.analysis.significance import ALPHA, holm, p_values
from simstudy.analysis.summaries import describe, difference
from simstudy.analysis.variables import Better
from simstudy.core.errors import InputError
from simstudy.metrics.rates import Z_95


def winners(
    results: xr.Dataset,
    measure: str = "c_index",
    among: Sequence[str] | None = None,
    *,
    better: Better = None,
) -> xr.Dataset:
    """The best model in each cell, and whether it is clearly the best.

    A winner is clear if it leads every other model in a paired t test, with Holm's adjustment for
    the number of cells. So if the models are equal, at most 5% of maps have any clear winner.

    Parameters
    ----------
    results : xarray.Dataset
        From `run` or `compare`, or opened from results.nc.
    measure : str, default "c_index"
        Any numeric variable with the dimensions `model` and `replicate`.
    among : list of str, optional
        The models in the contest. By default, all but the oracle.
    better : {"higher", "lower"} or float, optional
        Which values win: the higher, the lower, or those nearer to this number. A study's own
        measures know it. It is required for any other variable.

    Returns
    -------
    xarray.Dataset
        `winner` has the best mean, and is "" where no model was scored. `p_value` is that of its
        least certain lead, adjusted, and `tied` is true unless that is below 0.05. `merit` is each
        model's mean, turned so that more is better.

    Examples
    --------
    >>> errors = [[0.20, 0.22, 0.21, 0.19], [0.21, 0.24, 0.20, 0.21]]
    >>> results = xr.Dataset({"error": (("model", "replicate"), errors)}, {"model": ["a", "b"]})
    >>> best = winners(results, "error", better="lower")
    >>> best["winner"].item(), best["tied"].item()
    ('a', True)
    """
    values = variables.measure(results, measure, better)
    variables.require_models(values, *among or ())
    merit = variables.merit(values).sel(model=list(among or about.contenders(results)))
    if not merit.sizes["model"]:
        raise InputError("the results have no fitted model")
    mean = describe(merit)["mean"]
    scored = mean.notnull()
    best = mean.fillna(-np.inf).argmax("model")
    winner = mean["model"].isel(model=best).drop_vars("model")
    lead = describe(merit.isel(model=best, drop=True) - merit)
    rivals = scored & (mean["model"] != winner)
    # Where fits failed, the best mean can trail on the replicates that two models share.
    by_rival = p_values(lead).where(lead["mean"] > 0, 1)
    weakest = by_rival.where(rivals, 0).max("model")
    p_value = weakest.copy(data=holm(weakest.values.ravel()).reshape(weakest.shape))
    return xr.Dataset(
        {
            "winner": winner.where(scored.any("model"), ""),
            "tied": p_value >= ALPHA,
            "p_value": p_value.where(rivals.any("model")),
            "merit": mean,
        }
    )


def ranking(results: xr.Dataset, measure: str, among: list[str]) -> list[str]:
    """The best model first, by its mean over all the cells. Equal models keep their order."""
    merit = variables.merit(variables.measure(results, measure)).sel(model=among)
    by_cell = describe(merit)["mean"]
    overall = by_cell.mean([dim for dim in by_cell.dims if dim != "model"]).values
    return [among[position] for position in np.argsort(-overall, kind="stable")]


def lead_over(results: xr.Dataset, measure: str, model: str, rival: str) -> xr.Dataset:
    """How much better a model is than its rival on the same data, as `describe` gives it."""
    merit = variables.merit(variables.measure(results, measure))
    return describe(difference(merit, model, rival))


def delong_lead(results: xr.Dataset, model: str) -> tuple[float, float, float]:
    """In one test set: a model's AUC less the reference's, and DeLong's 95% limits of that."""
    own = results.sel(model=model)
    lead = float(own["delong_difference"].mean())
    margin = Z_95 * float(own["delong_se"].mean())
    return lead, lead - margin, lead + margin
