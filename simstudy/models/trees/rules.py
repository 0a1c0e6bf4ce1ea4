"""How a survival tree chooses a split (docs/methods.md, "Single trees").

A rule gives the gain of every cut of one covariate: element k puts its k + 1 lowest values left.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc, entr, kolmogorov

from simstudy.kernels.trees.every_cut import log_rank_by_cut
from simstudy.models.trees.structure import Split


class Patients(NamedTuple):
    time: NDArray
    event: NDArray
    expected: NDArray  # events, by the whole cohort's Nelson-Aalen estimate

    def among(self, rows: NDArray) -> "Patients":
        return Patients(*(each[rows] for each in self))


Rule = Callable[[NDArray, Patients], NDArray]


def log_rank(x: NDArray, patients: Patients) -> NDArray:
    return log_rank_by_cut(x, patients.time, patients.event)[:-1]


def residual(x: NDArray, patients: Patients) -> NDArray:
    """The fall in the sum of squared martingale residuals (Therneau and others 1990)."""
    size, total = _sides(x, np.ones(len(x)), patients.event - patients.expected)
    return (total**2 / size).sum(axis=0) - total.sum(axis=0) ** 2 / len(x)


def impurity(x: NDArray, patients: Patients) -> NDArray:
    """The fall in Zhang's (1995) impurity: the spread of the times, plus the entropy of status."""

    def weighed(size: NDArray, total: NDArray, squares: NDArray, events: NDArray) -> NDArray:
        spread = 1 - total**2 / size / np.maximum(squares, 1e-300)
        return size * (spread + entr(events / size) + entr(1 - events / size))

    sums = _sides(x, np.ones(len(x)), patients.time, patients.time**2, 1.0 * patients.event)
    return weighed(*sums.sum(axis=1)) - weighed(*sums).sum(axis=0)


RULES: dict[str, Rule] = {"logrank": log_rank, "impurity": impurity, "residual": residual}


def _sides(x: NDArray, *columns: NDArray) -> NDArray:
    """Each column's sum on the left and on the right of every cut: columns by sides by cuts."""
    running = np.cumsum(np.array(columns)[:, np.argsort(x)], axis=1)
    return np.stack([running[:, :-1], running[:, -1:] - running[:, :-1]], axis=1)


def best_split(
    feature: int, x: NDArray, order: NDArray | None, patients: Patients, rule: Rule, least: int
) -> tuple[float, Split] | None:
    """The gain and the split, the lowest on a tie. A factor's levels are cut in the given order."""
    x = x if order is None else np.argsort(order)[x.astype(int)]
    ordered, left = np.sort(x), np.arange(1, len(x))
    allowed = (ordered[1:] > ordered[:-1]) & (left >= least) & (left <= len(x) - least)
    gains = np.where(allowed, rule(x, patients), -1)
    if not allowed.any() or gains.max() <= 0:
        return None
    cut = ordered[1 + np.argmax(gains >= gains.max() * (1 - 1e-7))]
    if order is None:
        return gains.max(), Split(feature, float(cut))
    return gains.max(), Split(feature, levels=tuple(sorted(order[np.unique(x[x < cut])].tolist())))


def instability_p_value(x: NDArray, categorical: bool, patients: Patients) -> float:
    """The score test that one exponential rate serves all values of x (Kundu and Ghosh 2021)."""
    events = patients.event.sum()
    scores = patients.event - patients.time * events / patients.time.sum()
    group = np.unique(x, return_inverse=True)[1]
    sums = np.bincount(group, scores)
    if categorical or len(sums) == 2:
        return float(chdtrc(len(sums) - 1, len(x) / events * (sums**2 / np.bincount(group)).sum()))
    return float(kolmogorov(np.abs(np.cumsum(sums)).max() / np.sqrt(events)))
