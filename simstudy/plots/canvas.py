"""What all figures share: style, each model's colour, a grid of panels, and saving."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, wraps
from itertools import cycle
from typing import Any, ParamSpec

import matplotlib as mpl
import numpy as np
import xarray as xr
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure as Drawing

from simstudy.analysis.results import contenders, oracles

MAX_PANELS = 12
GREY = "#777777"
# Okabe and Ito's colours, then Tol's. Markers differ too, for print in black and white.
_COLOURS = (
    "#0072B2",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#332288",
    "#882255",
    "#999933",
    "#000000",
)
_MARKERS = "os^DvP<X>*"
_USUAL = {
    "cox": 0,
    "logistic": 0,
    "spline_cox": 1,
    "spline_logistic": 1,
    "rsf": 2,
    "forest": 2,
    "kaplan_meier": 9,
}
_OTHER_SCRIPTS = (
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Yu Gothic",
    "Microsoft YaHei",
    "Arial Unicode MS",
)

Styles = dict[str, dict[str, Any]]
P = ParamSpec("P")


@dataclass(frozen=True)
class Figure:
    name: str
    caption: str
    svg: bytes
    png: bytes


def model_styles(results: xr.Dataset) -> Styles:
    return styles_of(contenders(results), oracles(results))


def styles_of(names: list[str], references: Sequence[str] = ()) -> Styles:
    """Each model's colour, marker and line. The usual models look the same in every study."""
    pinned = {name: slot for slot, name in {_USUAL[n]: n for n in names if n in _USUAL}.items()}
    order = np.roll(np.arange(len(_COLOURS)), -3 if pinned else 0)  # the usual colours come last
    free = cycle(slot for slot in order if slot not in pinned.values())
    styles = {}
    for position, name in enumerate(names):
        slot = pinned[name] if name in pinned else next(free)
        line = "-" if position < len(_COLOURS) - 3 or name in pinned else ":"
        styles[name] = {"color": _COLOURS[slot], "marker": _MARKERS[slot], "linestyle": line}
    return styles | {name: {"color": GREY, "marker": ".", "linestyle": "--"} for name in references}


@cache
def _style() -> dict[Any, Any]:
    installed = set(font_manager.get_font_names())
    return {
        "font.family": [
            "DejaVu Sans",
            *(name for name in _OTHER_SCRIPTS if name in installed),
            "sans-serif",
        ],
        "font.size": 9.5,
        "axes.titlesize": 9.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "figure.constrained_layout.w_pad": 0.09,
        "figure.constrained_layout.wspace": 0.05,
        "figure.labelsize": 10,
        "grid.color": "#ececec",
        "legend.frameon": False,
        "lines.linewidth": 1.5,
        "lines.markersize": 4.5,
        "svg.fonttype": "none",
        "svg.hashsalt": "simstudy",
        "text.parse_math": False,  # a user's dollar signs are text
        "text.usetex": False,
    }


def figure(draw: Callable[P, tuple[Drawing, str]]) -> Callable[..., Figure]:
    """Turn a function that returns a drawing and its caption into one that takes a name first."""

    @wraps(draw)
    def render(name: str, *args: P.args, **kwargs: P.kwargs) -> Figure:
        with mpl.rc_context(_style()), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG holds the text itself
            drawing, caption = draw(*args, **kwargs)
            if engine := drawing.get_layout_engine():
                engine.execute(drawing)
                drawing.set_layout_engine(None)  # once is enough for both formats
            svg, png = io.BytesIO(), io.BytesIO()
            drawing.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
            drawing.savefig(png, format="png", dpi=150, metadata={"Software": None})
        return Figure(name, caption, svg.getvalue(), png.getvalue())

    return render


def panels(
    titles: Sequence[str], xlabel: str, ylabel: str, height: float | None = None, **options: Any
) -> tuple[Drawing, list[Axes]]:
    """A grid with one panel for each title. Axes are shared unless `options` say otherwise."""
    columns = options.pop("columns", None) or {1: 1, 2: 2, 3: 3, 5: 3, 6: 3, 9: 3}.get(
        len(titles), 4
    )
    rows = -(-len(titles) // columns)
    width = 7.0 if len(titles) == 1 else 9.4
    height = height or (3.6 if len(titles) == 1 else min(3.0, 0.95 * width / columns))
    drawing = Drawing((width, rows * height + 0.8), layout="constrained")
    FigureCanvasAgg(drawing)
    grid = drawing.subplots(
        rows, columns, squeeze=False, **{"sharex": True, "sharey": True} | options
    ).ravel()
    for spare in range(len(titles), len(grid)):
        grid[spare].remove()
        grid[spare - columns].tick_params(labelbottom=True)
    for axes, title in zip(grid, titles, strict=False):
        axes.set_title(wrap(title, 100 // columns))
    if len(titles) == 1:
        grid[0].set(xlabel=wrap(xlabel, 90), ylabel=wrap(ylabel, 45))
    else:
        drawing.supxlabel(wrap(xlabel, 120))
        drawing.supylabel(wrap(ylabel, int(13 * rows * height)))
    return drawing, list(grid[: len(titles)])


def legend(drawing: Drawing, handles: dict[str, Any]) -> None:
    labels = [wrap(label, 40) for label in handles]
    longest = max(len(line) for label in labels for line in label.split("\n"))
    columns = max(1, min(len(labels), int(drawing.get_figwidth() * 12 / (longest + 8))))
    drawing.legend(list(handles.values()), labels, loc="outside upper center", ncols=columns)


def wrap(text: str, width: int) -> str:
    return textwrap.fill(text, max(width, 12), max_lines=3, placeholder="…")


def facets(data: xr.Dataset, dims: Sequence[Any], most: int = MAX_PANELS) -> tuple[list[dict], str]:
    """Evenly chosen combinations of the dimensions' levels, and a sentence if some are left out."""
    shape = [data.sizes[dim] for dim in dims]
    total = int(np.prod(shape))
    positions = np.unique(np.linspace(0, total - 1, min(total, most)).round().astype(int))
    chosen = [
        {
            dim: data[dim].values[index]
            for dim, index in zip(dims, np.unravel_index(each, shape), strict=True)
        }
        for each in positions
    ]
    return chosen, f" The panels are {len(chosen)} of {total:,}." * (total > len(chosen))
