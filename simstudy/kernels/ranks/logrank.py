"""Weighted log-rank statistics, and the tail of the largest of several normal statistics."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy  # which imports its slow `stats` on first use
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtri

from simstudy.kernels.ranks.steps import yet_to_enter

_NEGLIGIBLE = 1e-10  # an eigenvalue of a correlation matrix
_ON_A_SPHERE = 2048  # directions


class Scores(NamedTuple):
    """For each weight, the first group's observed less expected events; and their covariance."""

    score: NDArray
    covariance: NDArray


def logrank_scores(
    time: NDArray,
    event: NDArray,
    in_group: NDArray,
    rho: NDArray,
    gamma: NDArray,
    entry: NDArray | None = None,
) -> Scores:
    """With Fleming and Harrington's weights S(t-)^rho (1 - S(t-))^gamma, for the pooled curve S.

    The rows are one stratum's, in order of rising time. Ties have the hypergeometric variance.
    """
    first = np.flatnonzero(np.diff(time, prepend=-np.inf))
    at_risk = len(time) - first
    in_group_at_risk = np.cumsum(in_group[::-1])[::-1][first]
    if entry is not None:
        at_risk = np.maximum(at_risk - yet_to_enter(entry, time[first]), 1)
        in_group_at_risk = in_group_at_risk - yet_to_enter(entry[in_group], time[first])
    share = in_group_at_risk / at_risk
    events = np.add.reduceat(event.astype(float), first)
    in_group_events = np.add.reduceat((event & in_group).astype(float), first)
    survival = np.append(1, np.cumprod(1 - events / at_risk)[:-1])
    weights = survival ** rho[:, None] * (1 - survival) ** gamma[:, None]
    variance = events * share * (1 - share) * (at_risk - events) / np.maximum(at_risk - 1, 1)
    return Scores(weights @ (in_group_events - events * share), weights * variance @ weights.T)


def tail_of_maximum(threshold: float, correlation: NDArray, absolute: bool) -> float:
    """The chance that any of some standard normals, or of their sizes, exceeds a threshold.

    They are a length times a direction's projections. The length is chi-distributed, so only the
    directions need a quadrature. That is deterministic, and takes a singular correlation matrix.
    """
    sizes, axes = np.linalg.eigh(correlation)
    rank = int(np.count_nonzero(sizes > _NEGLIGIBLE))
    directions = _directions(max(rank, 3))
    projections = (axes * np.sqrt(np.abs(sizes)))[:, ::-1][:, :rank] @ directions[:rank]
    largest = (np.abs(projections) if absolute else projections).max(axis=0)
    can_cross = largest > 0 if threshold > 0 else largest < 0
    crossing = chdtrc(len(directions), (threshold / largest[can_cross]) ** 2).sum() / len(largest)
    return float(crossing if threshold > 0 else 1 - crossing)


@cache
def _directions(dimensions: int) -> NDArray:
    """Dimensions by evenly spread unit vectors: Fibonacci's lattice, or else Sobol's points."""
    if dimensions > 3:
        points = ndtri(scipy.stats.qmc.Sobol(dimensions, rng=0).random_base2(15).T)
        return points / np.linalg.norm(points, axis=0)
    number = np.arange(_ON_A_SPHERE)
    height = 1 - (2 * number + 1) / _ON_A_SPHERE
    angle, radius = np.pi * (3 - np.sqrt(5)) * number, np.sqrt(1 - height**2)
    return np.array([height, radius * np.cos(angle), radius * np.sin(angle)])
