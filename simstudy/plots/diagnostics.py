"""Figures of calibration, of effect estimates, and of individual predictions."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.special import ndtr

from simstudy.analysis.results import is_resampled, models
from simstudy.analysis.summaries import describe
from simstudy.core import wording
from simstudy.metrics.rates import Z_95
from simstudy.plots.canvas import GREY, Drawing, Styles, facets, figure, legend, panels

_MOST_INTERVALS = 400


@figure
def calibration_plot(results: xr.Dataset, styles: Styles) -> tuple[Drawing, str]:
    """One panel for each model; or with many cells, one for each cell."""
    parts = ("predicted", "observed", "lower", "upper")
    means = xr.Dataset({part: results[f"calibration_{part}"].mean("replicate") for part in parts})
    filled = results["calibration_predicted"].count("replicate")
    means = means.where(filled >= filled.max("decile") / 3)  # ties leave some mostly empty
    bars = "the mean 95% interval of one test set"
    if is_resampled(results) and results.sizes["replicate"] > 1:
        means.update(describe(results["calibration_observed"])[["lower", "upper"]].clip(0, 1))
        bars = "the 95% interval of that mean"
    dims = [dim for dim in means["observed"].dims if dim not in ("model", "decile")]
    by_model = means["observed"].size <= 120 or not dims
    chosen, omitted = facets(means, [*dims, "model"] if by_model else dims)
    labels = (results[f"calibration_{part}"].attrs["long_name"] for part in parts[:2])
    columns = means.sizes["model"] if by_model and 1 < means.sizes["model"] <= 4 else None
    drawing, grid = panels([wording.place(levels) for levels in chosen], *labels, columns=columns)
    handles = {}
    for axes, levels in zip(grid, chosen, strict=True):
        for name in [levels["model"]] if by_model else models(means):
            each = means.sel(levels | {"model": name}).dropna("decile", subset=["predicted"])
            axes.vlines(
                each["predicted"],
                each["lower"],
                each["upper"],
                color=styles[name]["color"],
                linewidth=0.8,
            )
            (handles[name],) = axes.plot(
                each["predicted"], each["observed"], **styles[name], linewidth=1, markersize=3.5
            )
    _diagonals(grid)
    if not by_model:
        legend(drawing, handles)
    joined = ""
    if is_resampled(results) and (results["calibration_predicted"].diff("decile") == 0).any():
        joined = (
            " Deciles of under five patients were joined to their neighbours, which draws the "
            "points together. Larger test sets, as with the bootstrap, spread them out."
        )
    return drawing, (
        f"Calibration by decile of the prediction, averaged over replicates. A bar is {bars}. A "
        f"calibrated model lies on the diagonal.{joined}{omitted}"
    )


def _diagonals(grid: list[Axes]) -> None:
    limits = (*grid[0].get_xlim(), *grid[0].get_ylim())
    ends = max(min(limits), -0.02), min(max(limits), 1.02)
    for axes in grid:
        axes.plot(ends, ends, color="black", linewidth=0.6, zorder=1)
        axes.set(xlim=ends, ylim=ends)
        axes.locator_params(nbins=5)


@figure
def zip_plot(results: xr.Dataset, styles: Styles) -> tuple[Drawing, str]:
    """Each replicate's interval, ranked by how far it lies from the truth."""
    z = abs(results["estimate"] - results["true_effect"]) / results["std_error"]
    data = results[["estimate", "std_error", "true_effect"]].assign(z=z)
    chosen, omitted = facets(data, [dim for dim in z.dims if dim != "replicate"])
    chosen = [levels for levels in chosen if z.sel(levels).notnull().any()] or chosen[:1]
    titles = [wording.place(levels) for levels in chosen]
    drawing, grid = panels(
        titles, "95% confidence interval", "Centile of distance from the truth", sharex=False
    )
    for axes, levels in zip(grid, chosen, strict=True):
        each = data.sel(levels).dropna("replicate", subset=["z"]).sortby("z")
        total = each.sizes["replicate"]
        shown = np.unique(
            np.linspace(0, total - 1, min(total, _MOST_INTERVALS)).round().astype(int)
        )
        estimate, se, distance = (
            each[name].values[shown] for name in ("estimate", "std_error", "z")
        )
        colours = [styles[levels["model"]]["color"] if gap <= Z_95 else "black" for gap in distance]
        axes.hlines(
            100 * (shown + 1) / max(total, 1),
            estimate - Z_95 * se,
            estimate + Z_95 * se,
            colors=colours,
            linewidth=0.7,
        )
        axes.axvline(float(each["true_effect"]), color=GREY, linewidth=1.2)
        axes.axhline(100 * (2 * ndtr(Z_95) - 1), color=GREY, linestyle="--", linewidth=1)
    legend(drawing, {"misses the truth": Line2D([], [], color="black")})
    return drawing, (
        "Zip plot. The vertical line is the true effect. With correct coverage, the intervals "
        f"that miss it begin at the dashed line. A panel draws up to {_MOST_INTERVALS} evenly "
        f"ranked intervals.{omitted}"
    )


@figure
def instability_plot(results: xr.Dataset, styles: Styles, names: list[str]) -> tuple[Drawing, str]:
    """Each patient's spread of predictions against their truth, in one cell."""
    predicted = results["panel_predicted"].sel(model=names)
    where = {
        dim: predicted[dim].values[-1]
        for dim in predicted.dims
        if dim not in ("model", "replicate", "patient")
    }
    predicted, truth = (
        predicted.sel(where),
        results["panel_true"].sel(
            {dim: each for dim, each in where.items() if dim in results["panel_true"].dims}
        ),
    )
    drawing, grid = panels(names, "True probability", "Predicted probability")
    for axes, name in zip(grid, names, strict=True):
        each = predicted.sel(model=name).dropna("replicate", how="all")
        if each.sizes["replicate"]:
            axes.vlines(
                truth,
                *each.quantile([0.025, 0.975], "replicate").values,
                color=styles[name]["color"],
                alpha=0.3,
                linewidth=0.8,
            )
            axes.plot(truth, describe(each)["mean"], ".", color=styles[name]["color"], markersize=3)
    _diagonals(grid)
    return drawing, (
        f"Predictions for {truth.size} fixed patients{' at ' * bool(where)}{wording.place(where)}: "
        "the mean, and the middle 95% of replicates."
    )
