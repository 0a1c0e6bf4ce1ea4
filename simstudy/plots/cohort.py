"""The figures of `explore`."""

from collections.abc import Mapping, Sequence
from itertools import count

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from simstudy.analysis.significance import normal_limits
from simstudy.core import wording
from simstudy.core.errors import InputError, suggest
from simstudy.exploration.result import Exploration
from simstudy.exploration.verdicts import Verdicts
from simstudy.plots.canvas import (
    LINE_HEIGHT,
    ONE_COLUMN,
    TWO_COLUMNS,
    WIDE_COLUMN,
    Canvas,
    Figure,
    Target,
    line_count,
    text_width,
    wrap,
)
from simstudy.plots.curves import reference_line, row_canvas
from simstudy.plots.styles import BLUE, FONT_SIZE, GREY, RED, styled
from simstudy.tables.names import Names

_MOST_BARS = 30
_MOST_PAIRS = 8
_MOST_CORRELATED = 40
_PANEL_HEIGHT = 1.5
_LINES = (("o", "-"), ("s", "--"), ("^", ":"))
_VALUE = "Value of the covariate"


def _chosen(
    curves: Mapping[str, pd.DataFrame], covariates: Sequence[str] | None
) -> dict[str, pd.DataFrame]:
    names = [covariates] if isinstance(covariates, str) else covariates or list(curves)
    for name in names:
        if name not in curves:
            raise InputError(f"there is no curve for {name!r}. {suggest(name, curves)}")
    if not names:
        raise InputError("no covariate has such a curve")
    return {name: curves[name] for name in names}


def _covariate_canvas(ax: Target, names: list[str], ylabel: str, legend: list[str]) -> Canvas:
    height = _PANEL_HEIGHT if len(names) > 2 else None
    return Canvas(ax, names, _VALUE, ylabel, legend=legend, height=height, sharex=False)


@styled
def residuals(
    found: Exploration, covariates: Sequence[str] | None = None, *, ax: Target = None
) -> Figure:
    """The regression's mean residual in bins of each continuous covariate.

    Parameters
    ----------
    covariates : list of str, optional
        By default, the continuous ones among the nine most important.

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> plots.residuals(examples.exploration(), ["Karnofsky_score"]).axes[0].get_ylabel()
    'Martingale residual'
    """
    binned = _chosen(found.residuals, covariates)
    canvas = _covariate_canvas(ax, list(binned), found.labels.residual, [])
    for axes, bins in zip(canvas.panels, binned.values(), strict=True):
        axes.vlines(bins["x"], *normal_limits(bins["mean"], bins["se"]), BLUE, linewidth=0.7)
        axes.plot(bins["x"], bins["mean"], "o-", color=BLUE, linewidth=0.9, markersize=3)
        reference_line(axes.axhline, 0)
        axes.locator_params(nbins=3)
    return canvas.done(
        "Mean residuals in bins of each covariate, with 95% intervals.",
        "A curve suggests that its effect is not linear.",
    )


def _bars(values: pd.Series, is_clear: Sequence[bool], label: str, ax: Target) -> Canvas:
    canvas = row_canvas(ax, [""], list(map(str, values.index)), label, row_height=0.19)
    colours = [RED if each else GREY for each in is_clear]
    canvas.panels[0].barh(range(len(values)), values.to_numpy(), color=colours)
    reference_line(canvas.panels[0].axvline, 0)
    return canvas


@styled
def importance(found: Exploration, *, ax: Target = None) -> Figure:
    """The forest's permutation importance of each covariate, for up to thirty.

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> plots.importance(examples.exploration()).axes[0].get_yticklabels()[0].get_text()
    'Karnofsky_score'
    """
    leading = found.importance.iloc[:_MOST_BARS]
    verdicts = Verdicts.of(found)
    named = set(verdicts.related).union(*verdicts.added)
    canvas = _bars(leading, [name in named for name in leading.index], found.labels.importance, ax)
    return canvas.done(
        "Permutation importance. Correlated covariates share theirs, so each can look small.",
        "A bar is coloured if a test relates its covariate to the outcome, alone or in a suggested "
        f"term. A grey bar may be chance. {found.selection_note}".strip(),
    )


@styled
def interactions(found: Exploration, *, ax: Target = None) -> Figure:
    """The eight pairs of covariates whose joint effect in the forest is least additive.

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> len(plots.interactions(examples.exploration()).axes)
    1
    """
    if found.interactions is None or not len(found.interactions):
        raise InputError("this exploration measured no interactions")
    strongest = found.interactions.iloc[:_MOST_PAIRS]
    added = [set(term) for term in Verdicts.of(found).added]
    is_clear = [set(pair) in added for pair in strongest.index]
    strongest = strongest.set_axis([" by ".join(pair) for pair in strongest.index])
    canvas = _bars(strongest, is_clear, "RMS departure from additivity, in log risk", ax)
    return canvas.done(
        "The strongest pairs. A forest shows some of this even without interaction.",
        "A bar is coloured if a test suggests adding its product. A grey bar may be chance.",
    )


@styled
def forest_errors(found: Exploration, *, ax: Target = None) -> Figure:
    """The forest's cross-validated error as trees are added, and as covariates are.

    Parameters
    ----------
    ax : list of two matplotlib Axes, optional
        Draw here, in place of a new figure.

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> plots.forest_errors(examples.exploration()).axes[0].get_xlabel()
    'Trees'
    """
    by_trees = found.error_by_trees
    nested = found.nested_errors
    if by_trees is None or nested is None:
        raise InputError("this exploration has no curves of the forest's error")
    titles = ["As trees are added", "As covariates are added"]
    label = f"Held-out 1 - {found.words.concordance}"
    canvas = Canvas(ax, titles, "", label, height=2.2, sharex=False)
    first, second = canvas.panels
    first.plot(by_trees.index, by_trees.to_numpy(), "o-", color=RED, markersize=3)
    first.set_xlabel("Trees")
    second.plot(range(len(nested)), nested.to_numpy(), "o-", color=RED, markersize=3)
    canvas.grow(_name_ticks(canvas, second, list(map(str, nested.index))))
    return canvas.done(
        "Covariates are added in order of importance. That order came from the same data, so the "
        "first errors are optimistic."
    )


def _name_ticks(canvas: Canvas, axes: Axes, names: list[str]) -> float:
    """Upright if they fit, and otherwise turned. It returns the height that turning them takes."""
    axes.set_xlim(-0.5, len(names) - 0.5)
    if (max(map(text_width, names)) + 0.05) * len(names) < canvas.panel_width():
        axes.set_xticks(range(len(names)), names)
        return 0
    lines = max(int(canvas.panel_width() / len(names) / LINE_HEIGHT - 0.5), 1)
    labels = [_in_lines(name, lines) for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=90)
    return max(map(text_width, labels))


def _in_lines(name: str, most: int) -> str:
    """As narrow as so many lines allow."""
    wrapped = (wrap(name, inches) for inches in count(1.3, 0.2))
    return next(each for each in wrapped if line_count(each) <= most)


@styled
def dependence(
    found: Exploration,
    covariates: Sequence[str] | None = None,
    *,
    survival: bool = False,
    ax: Target = None,
) -> Figure:
    """Partial dependence: the forest's mean prediction if every patient had each value.

    Parameters
    ----------
    covariates : list of str, optional
        By default, the nine most important.
    survival : bool, default False
        Whether to draw the survival at the quartiles of follow-up, in place of the risk. Under
        competing risks, that draws the cumulative incidence.

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> len(plots.dependence(examples.exploration(), ["Celltype"], survival=True).axes[0].lines)
    3
    """
    curves = _chosen(found.dependence, covariates)
    names = Names({}, found.data.time_unit)
    times = [column for column in next(iter(curves.values())) if column != "risk"]
    if survival and not times:
        raise InputError("this outcome has no survival")
    columns = {f"At {names.time(time)}": time for time in times} if survival else {"": "risk"}
    label = wording.capitalised(found.words.prediction) if survival else found.labels.risk
    canvas = _covariate_canvas(ax, list(curves), label, list(columns) if survival else [])
    handles = {}
    turned: dict[int, float] = {}  # by row, the room that its labels need
    for position, (axes, curve) in enumerate(zip(canvas.panels, curves.values(), strict=True)):
        is_discrete = curve.index.dtype.kind == "O" or len(curve) <= 2
        x = np.arange(len(curve)) if is_discrete else curve.index
        for (title, column), (marker, line) in zip(columns.items(), _LINES, strict=False):
            style = {"marker": marker, "linestyle": "" if is_discrete else line, "color": RED}
            size = 4 if is_discrete else 2
            (drawn,) = axes.plot(x, curve[column], markersize=size, **style)
            if title not in handles or not is_discrete:  # a curve's key shows its dashes too
                handles[title] = drawn
        axes.locator_params(nbins=3)
        if is_discrete:
            room = _name_ticks(canvas, axes, [wording.level(each) for each in curve.index])
            row = position // canvas.columns
            turned[row] = max(turned.get(row, 0), room)
    canvas.grow(sum(turned.values()))
    if survival:
        canvas.legend(handles)
    return canvas.done(
        f"Partial dependence: the forest's mean {wording.mid_sentence(label)} if every patient "
        "had each value. Its bends are not tested, and may be chance."
    )


@styled
def correlations(found: Exploration, *, ax: Target = None) -> Figure:
    """Spearman's correlations of the numeric covariates, for up to forty.

    Examples
    --------
    >>> from simstudy import examples, plots
    >>> plots.correlations(examples.exploration()).caption
    'Spearman correlations of the numeric covariates.'
    """
    matrix = found.correlations.iloc[:_MOST_CORRELATED, :_MOST_CORRELATED]
    if len(matrix) < 2:
        raise InputError("correlations need two numeric covariates")
    is_large = len(matrix) > 12
    labels = [str(name) if is_large else wrap(str(name), 1.5) for name in matrix]
    margin = min(max(map(text_width, labels)), 3) + 0.2
    needed = margin + 0.8 + len(matrix) * (0.13 if is_large else 0.33)
    width = next((each for each in (ONE_COLUMN, WIDE_COLUMN) if each >= needed), TWO_COLUMNS)
    canvas = Canvas(ax, [""], "", "", width=width, height=width - 1.2)
    (axes,) = canvas.panels
    edges = np.arange(len(matrix) + 1) - 0.5
    mesh = axes.pcolormesh(edges, edges, matrix.to_numpy(), cmap="RdBu_r", vmin=-1, vmax=1)
    size = FONT_SIZE - (2 if is_large else 0.5)
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize=size)
    axes.set_yticks(range(len(labels)), labels, fontsize=size)
    axes.set_ylim(edges[-1], edges[0])
    axes.grid(visible=False)
    for (row, column), value in [] if is_large else np.ndenumerate(matrix.to_numpy()):
        colour = "white" if abs(value) > 0.6 else "black"
        text = wording.number(value, 2)
        axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=size - 1)
    canvas.figure.colorbar(mesh, ax=axes, label="Spearman correlation", shrink=0.8)
    return canvas.done("Spearman correlations of the numeric covariates.")
