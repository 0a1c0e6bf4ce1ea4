"""The page that a plot draws on: a grid of panels at a journal's width, or the user's own axes."""

import io
import textwrap
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias
from unicodedata import east_asian_width

import numpy as np
import xarray as xr
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from simstudy.core import wording
from simstudy.core.errors import InputError
from simstudy.plots.styles import EMBEDDED_FONTS, FONT_SIZE, house_style
from simstudy.tables.names import Names

ONE_COLUMN = 3.5  # inches, or 89 mm
WIDE_COLUMN = 5.5
TWO_COLUMNS = 7.2
MAX_PANELS = 12
LINE_HEIGHT = 1.3 * FONT_SIZE / 72
_CHARACTER = 0.6 * FONT_SIZE / 72  # the width of an average one
_DOTS_PER_INCH = 200
_LEGEND_KEY = 0.55  # inches for an entry's line and spacing
_COLUMNS = {1: 1, 2: 2, 3: 3, 5: 3, 6: 3, 9: 3}

Target: TypeAlias = Axes | Sequence[Axes] | None


class PaperFigure(Figure):
    """It has a caption, and a notebook shows it though pyplot does not know it."""

    caption = ""

    def __init__(self, width: float, height: float, layout: str | None = "constrained") -> None:
        super().__init__((width, height), dpi=_DOTS_PER_INCH, layout=layout)
        FigureCanvasAgg(self)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """With fonts that a journal accepts, whatever the settings are by now."""
        with rc_context(EMBEDDED_FONTS):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        with house_style():
            self.savefig(image, format="png", dpi=130)
        return image.getvalue()


class Canvas:
    """One panel for each title. Axes are shared unless `options` say otherwise.

    `height` is that of a panel, and `margin` the room that labels need on the left, in inches.
    `legend` lists the labels that the legend will have.
    """

    figure: Figure
    panels: list[Axes]
    _shared_ylabel: Text | None = None

    def __init__(
        self,
        ax: Target,
        titles: Sequence[str],
        xlabel: str,
        ylabel: str,
        *,
        legend: Sequence[str] = (),
        height: float | None = None,
        width: float | None = None,
        margin: float = 0.6,
        columns: int | None = None,
        **options: Any,
    ) -> None:
        self.is_ours = ax is None
        self.columns = columns = columns or _COLUMNS.get(len(titles), 4)
        if ax is None:
            width = width or _width(columns, legend, margin)
            panel_width = (width - margin) / columns
            titles = [wrap(title, panel_width - 0.1) for title in titles]
            height = height or min(0.85 * panel_width, 2.9)
            self._make_grid(titles, columns, width, height, options)
            self._label(xlabel, ylabel, width - margin, height * -(-len(titles) // columns))
        else:
            self.panels = _users_axes(ax, len(titles))
            self.figure = self.panels[0].figure.figure  # the root, if that is a subfigure
            for axes in self.panels:
                axes.set(xlabel=xlabel, ylabel=ylabel)
        for axes, title in zip(self.panels, titles, strict=True):
            if title:
                axes.set_title(title)

    def _make_grid(
        self, titles: list[str], columns: int, width: float, height: float, options: dict[str, Any]
    ) -> None:
        rows = -(-len(titles) // columns)
        heading = LINE_HEIGHT * max(map(line_count, titles)) if any(titles) else 0
        self.figure = PaperFigure(width, rows * (height + heading) + 0.45)
        options = {"sharex": True, "sharey": True} | options
        grid = self.figure.subplots(rows, columns, squeeze=False, **options).ravel()
        for spare in range(len(titles), len(grid)):
            grid[spare].remove()
            grid[spare - columns].tick_params(labelbottom=True)
        self.panels = list(grid[: len(titles)])
        for axes in self.panels:
            dress(axes)

    def _label(self, xlabel: str, ylabel: str, width: float, height: float) -> None:
        xlabel = wrap(xlabel, width)
        ylabel = wrap(ylabel, height - 0.1)
        self.grow(LINE_HEIGHT * (line_count(xlabel) - 1))
        if len(self.panels) == 1:
            self.panels[0].set(xlabel=xlabel, ylabel=ylabel)
            return
        if xlabel:
            self.figure.supxlabel(xlabel)
        if ylabel:
            self._shared_ylabel = self.figure.supylabel(ylabel, multialignment="center")

    def grow(self, inches: float) -> None:
        if self.is_ours:
            self.figure.set_figheight(self.figure.get_figheight() + inches)

    def panel_width(self, margin: float = 0.6) -> float:
        """Roughly, in inches, before the layout is known."""
        if not self.is_ours:
            return self.panels[0].get_position().width * self.figure.get_figwidth()
        return (self.figure.get_figwidth() - margin) / self.columns - 0.1

    def legend(self, handles: Mapping[str, Any]) -> None:
        """Above our own panels, or within the user's first."""
        if not handles:
            return
        keys = list(handles.values())
        if not self.is_ours:
            labels = [wrap(label, self.panel_width() - _LEGEND_KEY) for label in handles]
            self.panels[0].legend(keys, labels, frameon=False, fontsize="small", handlelength=3)
            return
        labels, columns, height = _legend_layout(list(handles), self.figure.get_figwidth())
        self.grow(height)
        if self._shared_ylabel:  # beside the panels, and not the legend
            self._shared_ylabel.set_y(0.5 - (height - 0.3) / 2 / self.figure.get_figheight())
        self.figure.legend(
            keys, labels, loc="outside upper center", ncols=columns, handlelength=3, columnspacing=1
        )

    def done(self, *caption: str) -> Figure:
        if self.is_ours:
            self.figure.caption = " ".join(filter(None, caption))
        return self.figure


def dress(axes: Axes) -> None:
    """Ticks are made when they are drawn, which may be under other settings, so state them."""
    axes.tick_params(labelsize=FONT_SIZE - 0.5, width=0.6, length=2.5)
    axes.grid(color="#ececec", linewidth=0.6)


def _users_axes(ax: Target, panels: int) -> list[Axes]:
    given = list(np.ravel(np.asarray(ax, dtype=object)))
    if not all(isinstance(each, Axes) for each in given):
        raise InputError("ax: should be a matplotlib Axes, or one for each panel")
    if len(given) != panels:
        raise InputError(
            f"this figure has {wording.count(panels, 'panel')}, and ax gives {len(given)}. Pass an "
            "Axes for each, or cut the results down to one panel with sel()."
        )
    return given


def _width(columns: int, legend: Sequence[str], margin: float) -> float:
    """The narrowest of a journal's widths that leaves the panels room."""
    if columns > 1:
        return TWO_COLUMNS
    if margin < 1.3 and _legend_layout(legend, ONE_COLUMN)[2] < 0.95:
        return ONE_COLUMN
    return WIDE_COLUMN if _legend_layout(legend, WIDE_COLUMN)[2] < 1.5 else TWO_COLUMNS


def _legend_layout(labels: Sequence[str], width: float) -> tuple[list[str], int, float]:
    """The wrapped labels, the most columns that fit, and the height that they take."""
    wrapped = [wrap(label, 2.8 if width < TWO_COLUMNS else 3.1) for label in labels]
    widths = np.array([text_width(label) + _LEGEND_KEY for label in wrapped])
    heights = np.array([LINE_HEIGHT * line_count(label) + 0.04 for label in wrapped])
    if not wrapped:
        return [], 1, 0
    fitting = (
        columns
        for columns in range(1, len(labels) + 1)
        if sum(map(max, np.array_split(widths, columns))) < width - 0.1
    )
    rows = -(-len(labels) // max(fitting, default=1))
    columns = -(-len(labels) // rows)
    return wrapped, columns, max(map(sum, np.array_split(heights, columns))) + 0.1


def text_width(text: str) -> float:
    """Of its longest line, in inches."""
    font = FontProperties(size=FONT_SIZE)
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in text.split("\n")) / 72


def line_count(text: str) -> int:
    return text.count("\n") + 1


def wrap(text: str, inches: float) -> str:
    """Broken into lines of about this width."""
    wide = sum(east_asian_width(each) in "WF" or each.isupper() for each in text)
    character = _CHARACTER * (0.9 + 0.8 * wide / max(len(text), 1))
    return textwrap.fill(text, max(int(inches / character), 8), break_on_hyphens=False)


class Facet(NamedTuple):
    """One panel's share of the data."""

    title: str
    position: dict[Hashable, int]  # for `isel`


class Facets(NamedTuple):
    shown: list[Facet]
    note: str  # for the caption, if some are left out

    @property
    def titles(self) -> list[str]:
        return [each.title for each in self.shown]

    def by_model(self, data: xr.Dataset | xr.DataArray, names: Names) -> "Facets":
        """Each panel, split into one for each model."""
        shown = [
            Facet(", ".join(filter(None, [names.title(model), title])), index | {"model": at})
            for title, index in self.shown
            for at, model in enumerate(data["model"].values)
        ]
        return Facets(shown, self.note)


def facets(
    data: xr.Dataset | xr.DataArray, dims: Sequence[Hashable], names: Names, most: int = MAX_PANELS
) -> Facets:
    """The combinations of these dimensions' levels; or if they are many, some evenly chosen."""
    shape = [data.sizes[dim] for dim in dims]
    total = int(np.prod(shape))
    shown = []
    for position in np.linspace(0, total - 1, min(total, max(most, 1))).round().astype(int):
        index = dict(zip(dims, map(int, np.unravel_index(position, shape)), strict=True))
        levels = {dim: data[dim].values[at] for dim, at in index.items() if data.sizes[dim] > 1}
        shown.append(Facet(names.place(levels), index))
    note = f"Of {total:,} combinations, {len(shown)} are shown." if total > len(shown) else ""
    return Facets(shown, note)
