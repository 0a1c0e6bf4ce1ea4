"""The map of the winner over two swept fields."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from simstudy.analysis.results import is_numeric, models
from simstudy.core import wording
from simstudy.plots.canvas import Drawing, Styles, facets, figure, legend, panels, wrap

_SHADE = 0.55


@figure
def winner_map(
    contests: dict[str, xr.Dataset], x: str, y: str, label: str, styles: Styles
) -> tuple[Drawing, str]:
    """`contests` holds results of `winners`, by title. Further dimensions become panels."""
    first = next(iter(contests.values()))
    chosen, omitted = facets(first, [dim for dim in first["winner"].dims if dim not in (x, y)])
    shown = [
        (", ".join(filter(None, [title, wording.place(levels)])), contest.sel(levels))
        for title, contest in contests.items()
        for levels in chosen
    ]
    columns = 2 if len(shown) == 4 else min(len(shown), 3)
    drawing, grid = panels(
        [title for title, _ in shown], wording.axis_label(x), wording.axis_label(y), columns=columns
    )
    numeric = [field for field in (x, y) if is_numeric(first, field)]
    for axes, (_, contest) in zip(grid, shown, strict=True):
        _draw(axes, contest.sortby(numeric).transpose(..., y, x), styles, smooth=len(numeric) == 2)
    names = dict.fromkeys(name for contest in contests.values() for name in models(contest))
    handles: dict[str, Any] = {
        name: Patch(color=styles[name]["color"], alpha=_SHADE, linewidth=0) for name in names
    }
    handles["tied"] = Line2D([], [], color="black", marker="o", fillstyle="none", linestyle="")
    legend(drawing, handles)
    return drawing, (
        f"The model with the best mean {wording.mid_sentence(label)}. A ring marks a tie: the 95% "
        "interval of the paired difference from a rival includes zero. Lines are the "
        f"boundaries.{omitted}"
    )


def _draw(axes: Axes, contest: xr.Dataset, styles: Styles, smooth: bool) -> None:
    winner, (y, x) = contest["winner"].values, contest["winner"].dims
    colours = [
        [to_rgba(styles[name]["color"], _SHADE) if name else to_rgba("none") for name in row]
        for row in winner
    ]
    axes.pcolormesh(
        np.arange(winner.shape[1]),
        np.arange(winner.shape[0]),
        np.array(colours),
        edgecolors="white",
        linewidth=0.4,
    )
    axes.plot(
        *np.nonzero(contest["tied"].values)[::-1],
        "ko",
        fillstyle="none",
        markersize=min(6, 90 / max(winner.shape)),
    )
    if smooth:
        _boundaries(axes, contest["merit"].values)
    else:
        rows, columns = np.nonzero(winner[:, 1:] != winner[:, :-1])
        axes.vlines(columns + 0.5, rows - 0.5, rows + 0.5, color="black")
        rows, columns = np.nonzero(winner[1:] != winner[:-1])
        axes.hlines(rows + 0.5, columns - 0.5, columns + 0.5, color="black")
    axes.set_xticks(*_ticks(contest[x].values, 14))
    axes.set_yticks(*_ticks(contest[y].values, 24))
    axes.tick_params(labelsize=8.5)
    if sum(len(text.get_text()) + 1 for text in axes.get_xticklabels()) > 34:
        axes.tick_params(axis="x", labelrotation=90)
    axes.grid(visible=False)


def _boundaries(axes: Axes, merit: NDArray) -> None:
    """Where the lead changes hands, with each model's mean interpolated between the cells."""
    y, x = (np.linspace(-0.5, size - 0.5, 200) for size in merit.shape[1:])
    points = np.meshgrid(y, x, indexing="ij")
    fine = np.array([map_coordinates(each, points, order=1, mode="nearest") for each in merit])
    for model, mean in enumerate(fine):
        margin = mean - np.fmax.reduce(np.delete(fine, model, axis=0))
        if (margin > 0).any() and (margin < 0).any():
            axes.contour(x, y, margin, levels=[0], colors="black", linewidths=1.2)


def _ticks(levels: Sequence[Any] | Any, width: int) -> tuple[range, list[str]]:
    positions = range(0, len(levels), -(-len(levels) // 10))
    return positions, [wrap(wording.level(levels[position]), width) for position in positions]
