"""Where a criterion is first met, from a local fit of studies of nearby sizes.

A share is fitted by logistic regression on a power of the size, and a mean by least squares. The
interval is Fieller's: the sizes at which the fit does not differ clearly from the goal.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from simstudy.metrics.rates import Z_95
from simstudy.planning.aim import Criterion

# The power of the size in which a share's log odds, or a mean, is straightest.
_FOR_A_SHARE, _FOR_A_MEAN = 0.5, -0.75
_STEADYING = 0.01  # a ridge that keeps the logistic fit finite when every study passes


class Crossing(NamedTuple):
    """On the log scale of size. Infinite where the fit does not rise through the goal."""

    at: float
    lower: float
    upper: float
    steepness: float  # the rise in log odds, or its like for a mean, for each unit
    error: float  # the SE of the fitted share at the crossing, or its like


def crossing(log_size: NDArray, criteria: list[Criterion]) -> Crossing:
    """Of the criterion that is met last."""
    return max((_crossing(log_size, each) for each in criteria), key=lambda each: each.at)


def _crossing(log_size: NDArray, criterion: Criterion) -> Crossing:
    power = _FOR_A_SHARE if criterion.is_share else _FOR_A_MEAN
    straightened = np.expm1(power * (log_size - log_size.mean())) / power
    centre, scale = straightened.mean(), straightened.std() or 1.0
    design = np.column_stack([np.ones(len(log_size)), (straightened - centre) / scale])
    (level, slope), covariance = (_logistic if criterion.is_share else _linear)(design, criterion)
    if slope <= 0:
        return Crossing(-np.inf if level >= 0 else np.inf, -np.inf, np.inf, 0.0, np.inf)
    x = -level / slope
    spread = Z_95**2 * covariance
    a, half_b, c = slope**2 - spread[1, 1], level * slope - spread[0, 1], level**2 - spread[0, 0]
    reach = np.sqrt(max(half_b**2 - a * c, 0))
    ends = (-half_b + np.array([-reach, reach])) / a if a > 0 else np.array([-np.inf, np.inf])
    if a <= 0 and abs(x) > 3 and level > 0:  # met throughout, with a slope that is only noise
        x = -np.inf
    odds_to_share = criterion.goal * (1 - criterion.goal) if criterion.is_share else 0.16
    error = odds_to_share * np.sqrt([1, x] @ covariance @ [1, x]) if np.isfinite(x) else np.inf
    with np.errstate(divide="ignore"):
        at, lower, upper = (
            log_size.mean()
            + np.log1p(np.maximum(power * (centre + scale * np.append(x, ends)), -1)) / power
        )
    return Crossing(at, lower, upper, slope / scale, error)


def _logistic(design: NDArray, criterion: Criterion) -> tuple[NDArray, NDArray]:
    beta = np.zeros(2)
    for _ in range(50):
        share = expit(logit(criterion.goal) + design @ beta)
        covariance = np.linalg.inv(
            (design.T * share * (1 - share)) @ design + _STEADYING * np.eye(2)
        )
        change = covariance @ (design.T @ (criterion.values - share) - _STEADYING * beta)
        beta += change / max(1, np.abs(change).max())
        if np.abs(change).max() < 1e-8:
            break
    return beta, covariance


def _linear(design: NDArray, criterion: Criterion) -> tuple[NDArray, NDArray]:
    """With a robust covariance, and in units that make its steepness like that of log odds."""
    inverse = np.linalg.pinv(design.T @ design)
    beta = inverse @ design.T @ (criterion.values - criterion.goal)
    residuals = criterion.values - criterion.goal - design @ beta
    unit = 0.4 * residuals.std() or 1.0
    return beta / unit, inverse @ (design.T * (residuals / unit) ** 2) @ design @ inverse
