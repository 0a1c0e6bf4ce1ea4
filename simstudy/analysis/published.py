"""Set a study's published figures beside its own results."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

from simstudy.analysis.precision import values_of
from simstudy.analysis.results import ideal_of, overlap, study_of
from simstudy.analysis.summaries import describe, describe_rate, difference, wins
from simstudy.analysis.truth import effect_performance
from simstudy.analysis.variables import Better, measure, merit
from simstudy.study.quantities import Published, PublishedFigure

LEVEL = 0.99  # for each figure, so that a table of some dozens is not expected to flag several


def compare_published(results: xr.Dataset) -> pd.DataFrame:
    """One row for each figure and each cell that it applies to.

    `se` is the Monte Carlo SE of the difference: ours and theirs together, with theirs taken from
    our spread and their number of replicates. `agrees` allows for the figure's rounding.
    """
    stated = study_of(results).get("published")
    if not stated:
        return pd.DataFrame()
    published = Published(**stated)
    rows = (
        _rows(results, each, each.replicates or published.replicates) for each in published.figures
    )
    return pd.DataFrame([row for group in rows for row in group])


def _rows(results: xr.Dataset, figure: PublishedFigure, theirs: int) -> Iterator[dict[str, Any]]:
    ours = _ours(results, figure)
    for position in np.ndindex(ours["mean"].shape):
        here = ours.isel(dict(zip(ours["mean"].dims, position, strict=True)))
        value, mcse, count = (float(here[name]) for name in ("mean", "mcse", "n"))
        nearest = float(np.clip(value, min(figure.value), max(figure.value)))
        se = mcse * np.sqrt(1 + count / theirs) if not overlap(ours) else mcse * np.sqrt(2)
        if figure.statistic in ("win_rate", "coverage") and count:
            pooled = (value * count + nearest * theirs) / (count + theirs)
            se = np.sqrt(pooled * (1 - pooled) * (1 / count + 1 / theirs))
        margin = stdtrit(count - 1, (1 + LEVEL) / 2) * se + _rounding(figure.value)
        levels = {str(dim): here[dim].item() for dim in ours["mean"].dims}
        yield {
            "measure": figure.measure,
            "statistic": figure.statistic,
            "model": levels.pop("model", figure.model),
            "minus": figure.minus,
            "at": figure.at | levels,
            "published": figure.value,
            "their_replicates": theirs,
            "ours": value,
            "mcse": mcse,
            "difference": value - nearest,
            "se": se,
            "agrees": bool(abs(value - nearest) <= margin) if np.isfinite(margin) else None,
        }


def _ours(results: xr.Dataset, figure: PublishedFigure) -> xr.Dataset:
    if figure.statistic == "win_rate":
        better: Better = "higher" if ideal_of(results, figure.measure) is None else None
        merits = merit(measure(results, figure.measure, better)).sel(figure.at)
        return describe_rate(wins(difference(merits, str(figure.model), str(figure.minus))))
    if figure.statistic in ("mean", "sd"):
        summary = describe(values_of(results, figure))
        freedom = (summary["n"] - 1).where(summary["n"] > 1)
        spread = summary.assign(mean=summary["sd"], mcse=summary["sd"] / np.sqrt(2 * freedom))
        return summary if figure.statistic == "mean" else spread
    table = effect_performance(results).sel(
        figure.at | ({"model": figure.model} if figure.model else {})
    )
    return xr.Dataset(
        {
            "n": table["n"],
            "mean": table[figure.statistic],
            "mcse": table[f"{figure.statistic}_mcse"],
        }
    )


def _rounding(values: tuple[float, ...]) -> float:
    """Half the last printed digit. A file drops trailing zeros, so at least three are assumed."""
    decimals = max(3, *(len(np.format_float_positional(each).partition(".")[2]) for each in values))
    return 0.5 * 10**-decimals
