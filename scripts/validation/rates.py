"""Print how often intervals covered, and how often verdicts were false, as a table."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

# By the row's name: 1 or 0 for each simulated study, or the share of hits among its intervals.
Hits = dict[str, ArrayLike]


def covers(lower: ArrayLike, upper: ArrayLike, truth: ArrayLike) -> ArrayLike:
    return (lower <= truth) & (truth <= upper)


def print_rates(by_design: Mapping[str, Hits]) -> None:
    """Percentages, with Monte Carlo SEs in brackets."""
    print("| | " + " | ".join(by_design) + " |")
    print("|---|" + "--:|" * len(by_design))
    for row in dict.fromkeys(row for hits in by_design.values() for row in hits):
        cells = (_rate(hits[row]) if row in hits else "–" for hits in by_design.values())
        print(f"| {row} | " + " | ".join(cells) + " |")


def _rate(hits: ArrayLike) -> str:
    """Intervals of one study are not independent, so the study is the unit."""
    hits = np.asarray(hits, dtype=float)
    by_study = 100 * hits.reshape(len(hits), -1).mean(axis=1)
    return f"{by_study.mean():.1f} ({by_study.std(ddof=1) / np.sqrt(len(by_study)):.1f})"
