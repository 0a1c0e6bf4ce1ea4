"""Draw a tree, with a curve or a bar under each leaf."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg

from simstudy.models.trees.structure import Node
from simstudy.plots.canvas import GREY, Drawing, figure, wrap

MOST_LEAVES = 12
_COLOUR = "#0072B2"


@figure
def tree_plot(tree: Any, curves: list[pd.Series] | None = None) -> tuple[Drawing, str]:
    """A large tree is drawn down to the depth at which it has at most twelve ends.

    A survival tree has `curves`, one for each node in the order of `walk`.
    """
    nodes = list(tree.root_.walk())
    depth = max(
        each
        for each in range(1 + max(level for _, level in nodes))
        if len(_ends(nodes, each)) <= MOST_LEAVES
    )
    ends = _ends(nodes, depth)
    drawing = Drawing((max(3.5, min(1.45 * len(ends) + 0.8, 13)), 0.95 * depth + 2.7))
    FigureCanvasAgg(drawing)
    width, height = drawing.get_size_inches()
    left, span, base = 0.7 / width, 1 - 0.8 / width, 2.35 / height
    top = drawing.add_axes((left, base, span, 1 - base), xlim=(0, len(ends)), ylim=(depth, -0.4))
    top.set_axis_off()
    _branch(top, tree, tree.root_, 0, ends, depth)
    curve_of = {id(node): curve for (node, _), curve in zip(nodes, curves or (), strict=False)}
    for position, end in enumerate(ends):
        axes = drawing.add_axes(
            (
                left + span * (position + 0.1) / len(ends),
                0.55 / height,
                0.8 * span / len(ends),
                1.3 / height,
            ),
            ylim=(0, 1.02),
        )
        axes.set_title(
            f"{end.rows:,} rows\n{end.events:,} events" + "+" * bool(end.children), fontsize=8.5
        )
        axes.tick_params(labelsize=8, labelleft=not position)
        if curves:
            _survival(axes, curve_of[id(end)], latest=curves[0].index[-1])
        else:
            _share(axes, end)
        if not position:
            axes.set_ylabel("Survival" if curves else "Share with the event")
    caption = "The tree. The left branch is yes."
    if any(end.children for end in ends):
        caption += " A + marks a node that is split further, as the rules show."
    if curves:
        caption += (
            " A curve joins Kaplan-Meier estimates that are at least five events apart, and ends "
            "while five patients are still at risk."
        )
    return drawing, caption


def _ends(nodes: list[tuple[Node, int]], depth: int) -> list[Node]:
    return [
        node for node, level in nodes if level == depth or (level < depth and not node.children)
    ]


def _branch(axes: Axes, tree: Any, node: Node, level: int, ends: list[Node], depth: int) -> float:
    """Draw a node and all below it, and return its place across the page."""
    for position, end in enumerate(ends):
        if end is node:
            axes.plot([position + 0.5] * 2, [level, depth], color=GREY, linewidth=1)
            return position + 0.5
    left, right = (_branch(axes, tree, child, level + 1, ends, depth) for child in node.children)
    axes.plot(
        [left, left, right, right], [level + 1, level, level, level + 1], color=GREY, linewidth=1
    )
    assert node.split
    text = wrap(node.split.describe(tree.columns_), 16) + f"\np = {node.split.p_value:.2g}" * bool(
        np.isfinite(node.split.p_value)
    )
    box = {"boxstyle": "round", "facecolor": "white", "edgecolor": GREY}
    axes.text((left + right) / 2, level, text, ha="center", va="center", fontsize=8, bbox=box)
    return (left + right) / 2


def _survival(axes: Axes, curve: pd.Series, latest: float) -> None:
    axes.plot(curve.index, curve.to_numpy(), color=_COLOUR, linewidth=1.2)
    axes.set(xlim=(0, latest or 1), xlabel="Time")
    axes.locator_params(axis="x", nbins=2)


def _share(axes: Axes, node: Node) -> None:
    axes.bar(0, node.events / node.rows, color=_COLOUR)
    axes.set(xticks=[], xlim=(-1, 1), xlabel=f"{node.events / node.rows:.0%}")
