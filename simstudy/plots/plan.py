"""A plan's figures: performance against size, and the answer against the assumptions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from simstudy.analysis.summaries import describe_rate
from simstudy.core import wording
from simstudy.planning.result import PlanResult
from simstudy.plots.canvas import MAX_PANELS, Drawing, Styles, figure, legend, panels, wrap

_POOL = 0.2  # sizes this close on the log scale share a point
_FEWEST = 20  # replicates for a point
_PATIENTS = "Patients"


def _points(plan: PlanResult, cell: int, model: str) -> Iterator[tuple[float, pd.DataFrame]]:
    fits = plan.fits[(plan.fits["cell"] == cell) & (plan.fits["model"] == model)]
    anchor = plan.summary["cells"][cell - 1]["models"][model].get("n") or 1
    for _, group in fits.groupby(np.round(np.log(fits["n_train"] / anchor) / _POOL)):
        if len(group) >= _FEWEST:
            yield float(np.exp(np.log(group["n_train"]).mean())), group


def _by_cell(plan: PlanResult, label: str) -> tuple[Drawing, Iterator[tuple[int, Axes]]]:
    drawing, grid = panels(
        [cell["cell"] for cell in plan.summary["cells"][:MAX_PANELS]], _PATIENTS, label
    )
    return drawing, enumerate(grid, 1)


def _size_axis(axis: Any, wide: bool) -> None:
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if wide else (1,)))
    axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axis.set_minor_formatter(NullFormatter())


def _log_sizes(axes: Axes, plan: PlanResult) -> None:
    axes.set_xscale("log")
    _size_axis(axes.xaxis, wide=len(plan.summary["cells"]) == 1)


@figure
def share_plot(
    plan: PlanResult, styles: Styles, label: str, met: pd.Series, goal: float | None
) -> tuple[Drawing, str]:
    """`met` says of each fit whether it counts."""
    drawing, grid = _by_cell(plan, label)
    handles = {}
    for cell, axes in grid:
        for name, answer in plan.summary["cells"][cell - 1]["models"].items():
            points = dict(_points(plan, cell, name))
            rates = [
                describe_rate(xr.DataArray(1.0 * met[group.index].values, dims="replicate"))
                for group in points.values()
            ]
            sizes = list(points)
            mean, lower, upper = (
                [float(each[key]) for each in rates] for key in ("mean", "lower", "upper")
            )
            axes.fill_between(
                sizes, lower, upper, color=styles[name]["color"], alpha=0.18, linewidth=0
            )
            (handles[name],) = axes.plot(sizes, mean, **styles[name])
            if answer.get("n"):
                axes.axvline(answer["n"], color=styles[name]["color"], linewidth=1, linestyle=":")
        if goal:
            axes.axhline(goal, color="black", linewidth=0.8)
        axes.set_ylim(-0.03, 1.03)
        _log_sizes(axes, plan)
    legend(drawing, handles)
    return (
        drawing,
        f"{label}, with 95% intervals. A dotted line marks each answer. Nearby sizes are pooled.",
    )


@figure
def learning_curve(
    plan: PlanResult, styles: Styles, column: str, target: dict[str, Any]
) -> tuple[Drawing, str]:
    label = target["label"] + (f" at time {target['horizon']:g}" if "horizon" in target else "")
    drawing, grid = _by_cell(plan, label)
    handles = {}
    for cell, axes in grid:
        for name in plan.models:
            points = [
                (size, *group[column].quantile([0.1, 0.5, 0.9]))
                for size, group in _points(plan, cell, name)
            ]
            sizes, lower, middle, upper = np.reshape(points, (-1, 4)).T
            axes.fill_between(
                sizes, lower, upper, color=styles[name]["color"], alpha=0.18, linewidth=0
            )
            (handles[name],) = axes.plot(sizes, middle, **styles[name])
        for end in target.keys() & {"at_least", "at_most"}:
            axes.axhline(target[end], color="black", linewidth=0.8)
        _log_sizes(axes, plan)
    legend(drawing, handles)
    bounds = " Black lines are the target." * ("measure" in target)
    return drawing, f"{label}: the median and the middle 80% of simulated studies.{bounds}"


@figure
def sensitivity_plot(plan: PlanResult, styles: Styles) -> tuple[Drawing, str]:
    cells = plan.summary["cells"][:30]
    drawing, (axes,) = panels(
        [""], "Patients needed", "", 0.8 + len(cells) * (0.2 + 0.13 * len(plan.models))
    )
    handles = {}
    for position, name in enumerate(plan.models):
        style = styles[name] | {"linestyle": ""}
        (handles[name],) = axes.plot([], [], **style)
        for row, cell in enumerate(cells):
            answer, y = (
                cell["models"][name],
                row + 0.7 * ((position + 0.5) / len(plan.models) - 0.5),
            )
            if answer["n"]:
                lower, upper = answer["interval"]
                axes.hlines(y, lower or answer["n"], upper or answer["limit"], color=style["color"])
                axes.plot(answer["n"], y, **style)
            else:
                note = wording.PLAN_STATUS[answer["status"]]
                axes.text(
                    1.01,
                    y,
                    note,
                    color=style["color"],
                    fontsize=8,
                    va="center",
                    transform=axes.get_yaxis_transform(),
                )
    axes.set_xscale("log")
    _size_axis(axes.xaxis, wide=True)
    axes.set_yticks(range(len(cells)), [wrap(cell["cell"], 36) for cell in cells])
    axes.set_ylim(len(cells) - 0.5, -0.5)
    legend(drawing, handles)
    return (
        drawing,
        "How the answer moves with the assumptions. Bars are 95% intervals of simulation error.",
    )
