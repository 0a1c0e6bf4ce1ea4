"""Figures of a mean and its interval across a sweep. `summary` has a `model` dimension."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from simstudy.analysis.results import is_geometric, is_numeric, models
from simstudy.core import wording
from simstudy.plots.canvas import GREY, Drawing, Styles, facets, figure, legend, panels, wrap

_INTERVALS = "95% intervals"
_MOST_ROWS = 30


@figure
def against(
    summary: xr.Dataset,
    field: str | None,
    label: str,
    styles: Styles,
    reference: float | None = None,
) -> tuple[Drawing, str]:
    """Curves over a numeric field, or else points in rows. Other dimensions become panels."""
    chosen, omitted = facets(
        summary, [dim for dim in summary["mean"].dims if dim not in (field, "model")]
    )
    titles = [wording.place(levels) for levels in chosen]
    as_curves = field is not None and is_numeric(summary, field)
    if as_curves:
        drawing, grid = panels(titles, wording.axis_label(str(field)), label)
    else:
        rows = summary.sizes[field or "model"]
        height = 0.6 + rows * (0.3 + 0.07 * summary.sizes["model"] * bool(field))
        drawing, grid = panels(titles, label, "", height, columns=min(len(titles), 3))
    for axes, levels in zip(grid, chosen, strict=True):
        handles = (_curves if as_curves else _points)(axes, summary.sel(levels), field, styles)
        if reference is not None:
            (axes.axhline if as_curves else axes.axvline)(reference, color="black", linewidth=0.8)
    if field:
        legend(drawing, handles)
    return drawing, f"{label}: means with {_INTERVALS}.{omitted}"


def _curves(axes: Axes, summary: xr.Dataset, field: Any, styles: Styles) -> dict[str, Any]:
    summary, handles = summary.sortby(field), {}
    x = summary[field].values
    for name in models(summary):
        each, style = summary.sel(model=name), styles[name]
        axes.fill_between(
            x, each["lower"], each["upper"], color=style["color"], alpha=0.18, linewidth=0
        )
        (handles[name],) = axes.plot(
            x, each["mean"], markevery=1 if len(x) < 15 else len(x) // 6, **style
        )
    level_axis(axes, x)
    return handles


def level_axis(axes: Axes, levels: Any) -> None:
    """A log scale where the levels call for one, marked at the levels themselves."""
    if is_geometric(levels):
        axes.set_xscale("log")
        narrow = axes.get_subplotspec().get_geometry()[1] > 2
        ticks = levels[:: -(-len(levels) // (5 if narrow else 8))]
        axes.set_xticks(
            ticks, [wording.rounded(each) if each < 100 else f"{each:,.0f}" for each in ticks]
        )
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.locator_params(axis="x", nbins=6, integer=levels.dtype.kind == "i")


def _points(axes: Axes, summary: xr.Dataset, field: Any, styles: Styles) -> dict[str, Any]:
    names, handles = models(summary), {}
    labels = [wording.level(each) for each in summary[field or "model"].values]
    for position, name in enumerate(names):
        each = summary.sel(model=name)
        shift = 0.7 * ((position + 0.5) / len(names) - 0.5)
        y = np.arange(len(labels)) + shift if field else position
        axes.hlines(y, each["lower"], each["upper"], color=styles[name]["color"])
        (handles[name],) = axes.plot(each["mean"], y, **styles[name] | {"linestyle": ""})
    axes.set_yticks(range(len(labels)), [wrap(label, 36) for label in labels])
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.locator_params(axis="x", nbins=5)
    return handles


def fits_in_rows(results: xr.Dataset, field: str) -> bool:
    return is_numeric(results, field) or results.sizes[field] <= _MOST_ROWS


@figure
def nested_loop(
    summary: xr.Dataset,
    fields: Sequence[str],
    label: str,
    styles: Styles,
    reference: float | None = None,
) -> tuple[Drawing, str]:
    """Every cell along one axis, above a staircase for each field (Rücker and Schwarzer 2014)."""
    chosen, omitted = facets(
        summary, [dim for dim in summary["mean"].dims if dim not in (*fields, "model")], 3
    )
    titles = [wording.place(levels) for levels in chosen]
    ratios = [1.0] * len(chosen) + [0.13 * len(fields)]
    drawing, grid = panels(
        [*titles, ""],
        "Cells of the sweep",
        label,
        3.6 * np.mean(ratios),
        columns=1,
        sharey=False,
        height_ratios=ratios,
    )
    shape, handles = [summary.sizes[field] for field in fields], {}
    edges = np.arange(np.prod(shape) + 1)
    for axes, levels in zip(grid, chosen, strict=False):
        for name in models(summary):
            each = summary.sel(levels).sel(model=name).transpose(*fields)
            mean, lower, upper = (
                np.append(each[key], np.nan) for key in ("mean", "lower", "upper")
            )
            axes.fill_between(
                edges,
                *(np.append(end[:-1], end[-2]) for end in (lower, upper)),
                step="post",
                color=styles[name]["color"],
                alpha=0.18,
                linewidth=0,
            )
            (handles[name],) = axes.step(
                edges, np.append(mean[:-1], mean[-2]), where="post", **styles[name] | {"marker": ""}
            )
        if reference is not None:
            axes.axhline(reference, color="black", linewidth=0.8)
    for row, (field, index) in enumerate(zip(fields, np.indices(shape), strict=True)):
        grid[-1].stairs(0.4 * index.ravel() / index.max() - row, edges, baseline=None, color=GREY)
        levels_text = ", ".join(map(wording.level, summary[field].values))
        grid[-1].text(0, 0.5 - row, wrap(f"{field}: {levels_text}", 130).split("\n")[0], fontsize=8)
    grid[-1].set_ylim(0.9 - len(fields), 0.9)
    grid[-1].set_axis_off()
    legend(drawing, handles)
    return (
        drawing,
        f"{label} in every cell, with {_INTERVALS}. The grey steps give each field's "
        f"level.{omitted}",
    )
