"""The figures of `explore`."""

from typing import Any

import numpy as np
import pandas as pd

from simstudy.core import wording
from simstudy.metrics.rates import Z_95
from simstudy.plots.canvas import Drawing, figure, legend, panels, wrap

_FOREST, _REGRESSION = "#D55E00", "#0072B2"
_MOST_ROWS = 30


@figure
def residual_plot(binned: dict[str, pd.DataFrame], label: str) -> tuple[Drawing, str]:
    drawing, grid = panels(list(binned), "Value of the covariate", label, 2.3, sharex=False)
    for axes, bins in zip(grid, binned.values(), strict=True):
        axes.errorbar(
            bins["x"], bins["mean"], Z_95 * bins["se"], marker="o", color=_REGRESSION, linewidth=1
        )
        axes.axhline(0, color="black", linewidth=0.8)
        axes.locator_params(axis="x", nbins=4)
    return (
        drawing,
        "Mean residuals in bins of each covariate, with 95% intervals. A curve suggests that its "
        "effect is not linear.",
    )


@figure
def ranked_bars(values: pd.Series, label: str, caption: str) -> tuple[Drawing, str]:
    shown = values.iloc[:_MOST_ROWS]
    drawing, (axes,) = panels([""], label, "", 0.3 + 0.24 * len(shown))
    axes.barh(range(len(shown)), shown.to_numpy(), color=_FOREST)
    axes.set_yticks(range(len(shown)), [wrap(str(name), 45) for name in shown.index])
    axes.invert_yaxis()
    axes.axvline(0, color="black", linewidth=0.8)
    return drawing, caption


@figure
def error_plot(by_trees: pd.Series, nested: pd.Series) -> tuple[Drawing, str]:
    drawing, (first, second) = panels(
        ["By the number of trees", "As covariates are added"],
        "",
        "Out-of-bag error, 1 - C",
        sharex=False,
    )
    first.plot(by_trees.index, by_trees.to_numpy(), color=_FOREST)
    first.set_xlabel("Trees")
    second.plot(range(len(nested)), nested.to_numpy(), color=_FOREST, marker="o")
    second.set_xticks(
        range(len(nested)), [wrap(str(name), 22) for name in nested.index], rotation=45, ha="right"
    )
    return (
        drawing,
        "Covariates are added in order of importance. That order came from the same data, so the "
        "first errors are optimistic.",
    )


@figure
def dependence_plot(
    curves: dict[str, pd.DataFrame], columns: list[Any], label: str
) -> tuple[Drawing, str]:
    drawing, grid = panels(list(curves), "Value of the covariate", label, 2.3, sharex=False)
    handles = {}
    for axes, curve in zip(grid, curves.values(), strict=True):
        discrete = curve.index.dtype.kind == "O" or len(curve) <= 2
        x = np.arange(len(curve)) if discrete else curve.index
        for column, line, marker in zip(columns, ("-", "--", ":"), "os^", strict=False):
            style = {
                "marker": marker,
                "linestyle": "" if discrete else line,
                "markersize": 5 if discrete else 2.5,
            }
            (handles[f"time {wording.level(column)}"],) = axes.plot(
                x, curve[column], color=_FOREST, **style
            )
        if discrete:
            names = [wrap(wording.level(each), 12) for each in curve.index]
            axes.set_xticks(x, names, rotation=90 * (sum(map(len, names)) > 30))
            axes.set_xlim(-0.5, len(x) - 0.5)
        else:
            axes.locator_params(axis="x", nbins=4)
    if len(columns) > 1:
        legend(drawing, handles)
    return (
        drawing,
        f"Partial dependence: the forest's mean {wording.mid_sentence(label)} if every patient "
        "had each value.",
    )


@figure
def correlation_plot(matrix: pd.DataFrame) -> tuple[Drawing, str]:
    matrix = matrix.iloc[:40, :40]
    drawing, (axes,) = panels([""], "", "", min(1.8 + 0.3 * len(matrix), 6))
    image = axes.imshow(matrix.to_numpy(), cmap="RdBu_r", vmin=-1, vmax=1)
    names, size = [wrap(name, 30) for name in matrix], 9 if len(matrix) < 20 else 7
    axes.set_xticks(range(len(names)), names, rotation=90, fontsize=size)
    axes.set_yticks(range(len(names)), names, fontsize=size)
    axes.grid(visible=False)
    drawing.colorbar(image, label="Spearman correlation", shrink=0.8)
    return drawing, "Spearman correlations of the numeric covariates."
