"""Weighted log-rank statistics, and the tail of the largest of several normal statistics."""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy  # which imports its slow `stats` on first use
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtri

from simstudy.kernels.compile import kernel

_NEGLIGIBLE = 1e-10  # an eigenvalue of a correlation matrix
_ON_A_SPHERE = 2048  # directions


class Scores(NamedTuple):
    """By stratum and weight, the first group's observed less expected events; and covariances."""

    score: NDArray
    covariance: NDArray


class Groups(NamedTuple):
    """Rows by stratum, and then by falling time."""

    time: NDArray
    event: NDArray[np.bool_]
    group: NDArray  # 1 or 0; or NaN for a row that is left out
    first_row: NDArray  # of each stratum, and then the number of rows
    waiting: NDArray  # by group and row, those yet to enter at its time; or with no rows, none


def logrank_scores(groups: Groups, rho: NDArray, gamma: NDArray) -> Scores:
    """With Fleming and Harrington's weights S(t-)^rho (1 - S(t-))^gamma, for a stratum's curve S.

    Ties have the hypergeometric variance. A row with a negative time is left out.
    """
    shape = len(groups.first_row) - 1, len(rho)
    scores = Scores(np.zeros(shape), np.zeros((*shape, len(rho))))
    _add_scores(groups, rho, gamma, np.ones(len(rho)), scores)
    return scores


@kernel
def _add_scores(
    groups: Groups, rho: NDArray, gamma: NDArray, weights: NDArray, scores: Scores
) -> None:
    for stratum in range(len(groups.first_row) - 1):
        start, row = groups.first_row[stratum], groups.first_row[stratum + 1]
        staying = in_group = 0.0
        for each in range(start, row):
            if groups.time[each] >= 0 and groups.group[each] >= 0:
                staying, in_group = staying + 1, in_group + groups.group[each]
        survival = 1.0
        while row > start:  # over the sets of tied rows, from the earliest
            at_risk, share, time = staying, in_group, groups.time[row - 1]
            if groups.waiting.shape[1]:
                at_risk -= groups.waiting[0, row - 1] + groups.waiting[1, row - 1]
                share -= groups.waiting[1, row - 1]
            events = of_group = 0.0
            while row > start and groups.time[row - 1] == time:
                row -= 1
                if time >= 0 and groups.group[row] >= 0:
                    staying, in_group = staying - 1, in_group - groups.group[row]
                    events += groups.event[row]
                    of_group += groups.event[row] * groups.group[row]
            at_risk = max(at_risk, 1)
            share /= at_risk
            variance = events * share * (1 - share) * (at_risk - events) / max(at_risk - 1, 1)
            for place in range(len(weights)):
                if rho[place] or gamma[place]:
                    weights[place] = survival ** rho[place] * (1 - survival) ** gamma[place]
                scores.score[stratum, place] += weights[place] * (of_group - events * share)
                for other in range(place + 1):
                    added = scores.covariance[stratum, place, other]
                    added += weights[place] * weights[other] * variance
                    scores.covariance[stratum, place, other] = added
                    scores.covariance[stratum, other, place] = added
            survival *= 1 - events / at_risk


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
