"""Squared error of predicted survival, weighted for censoring."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.errors import InputError
from simstudy.outcomes.follow_up import FollowUp


def brier(time: ArrayLike, event: ArrayLike, survival: ArrayLike, horizon: float) -> float:
    """The mean squared difference between predicted survival and being event-free at the horizon.

    >>> brier([1, 2, 2, 2], [1, 1, 0, 0], [0.5] * 4, horizon=2)
    0.25
    """
    return _brier(FollowUp(time, event), survival, horizon)


def brier_curve(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, times: ArrayLike
) -> np.ndarray:
    """The Brier score at each of `times`. `survival` is rows by times."""
    seen, columns = FollowUp(time, event), np.asarray(survival).T
    pairs = zip(columns, np.asarray(times), strict=True)
    return np.array([_brier(seen, column, horizon) for column, horizon in pairs])


def integrated_brier(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, times: ArrayLike
) -> float:
    """The mean Brier score from the first of `times` to the last, by the trapezoid rule."""
    times = np.asarray(times, dtype=float)
    if len(times) < 2 or (np.diff(times) <= 0).any():
        raise InputError("times must rise, and there must be two or more")
    return float(np.trapezoid(brier_curve(time, event, survival, times), times) / np.ptp(times))


def _brier(seen: FollowUp, survival: ArrayLike, horizon: float) -> float:
    survival = seen.probabilities(survival)
    if seen.ends_before(horizon):
        return np.nan
    failed, survived = seen.at_horizon(horizon)
    return float(np.mean(failed * survival**2 + survived * (1 - survival) ** 2))
