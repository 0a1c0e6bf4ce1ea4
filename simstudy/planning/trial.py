"""Formulas for a two-arm trial. `allocation` is the ratio of the arms' sizes."""

import math
from statistics import NormalDist

from simstudy.core.errors import InputError

_NORMAL = NormalDist()


def schoenfeld_events(
    hazard_ratio: float, power: float = 0.8, alpha: float = 0.05, allocation: float = 1.0
) -> int:
    """The events that a two-sided test needs (Schoenfeld 1983).

    >>> schoenfeld_events(0.7)
    247
    """
    if (
        hazard_ratio <= 0
        or hazard_ratio == 1
        or allocation <= 0
        or not (0 < power < 1 and 0 < alpha < 1)
    ):
        raise InputError(
            "give a positive hazard ratio other than 1, and a power and alpha in (0, 1)"
        )
    z = _NORMAL.inv_cdf(1 - alpha / 2) + _NORMAL.inv_cdf(power)
    return math.ceil(z**2 * variance(1, allocation) / math.log(hazard_ratio) ** 2)


def probability_of_success(
    threshold: float,
    prior_ratio: float,
    prior_events: float,
    events: float,
    allocation: float = 1.0,
) -> float:
    """The chance that the estimated hazard ratio falls below `threshold`, under a normal prior.

    >>> round(probability_of_success(0.8, 0.75, 133, events=299, allocation=246 / 440), 2)
    0.62
    """
    if min(threshold, prior_ratio, prior_events, events, allocation) <= 0:
        raise InputError("hazard ratios, events and the allocation must all be positive")
    spread = math.sqrt(variance(prior_events, 1) + variance(events, allocation))
    return _NORMAL.cdf(math.log(threshold / prior_ratio) / spread)


def significant_ratio(events: float, alpha: float, allocation: float) -> float:
    """The estimate below which a benefit is significant."""
    return math.exp(_NORMAL.inv_cdf(alpha / 2) * math.sqrt(variance(events, allocation)))


def variance(events: float, allocation: float) -> float:
    """Of an estimated log hazard ratio."""
    return (allocation + 1) ** 2 / (allocation * events)
