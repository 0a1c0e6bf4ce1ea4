"""How well predictions rank patients. A higher risk should mean an earlier event."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.errors import InputError
from simstudy.outcomes.arrays import check_curves, check_risks
from simstudy.outcomes.follow_up import FollowUp


def harrell_c(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
    """Harrell's C-index: the share of comparable pairs that the risks put in the right order.

    A pair is comparable if one has the event while the other is still followed, or is censored at
    that very time. Exactly equal risks count half.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5.

    Examples
    --------
    >>> harrell_c([1, 1, 1, 2], [1, 1, 0, 0], [3, 1, 2, 1])
    0.625
    """
    seen = FollowUp(time, event)
    return seen.concordance(check_risks(risk, seen.rows))


def uno_c(time: ArrayLike, event: ArrayLike, risk: ArrayLike, tau: float | None = None) -> float:
    """Uno's C-index, which does not depend on how much censoring there is.

    It is Harrell's, with each event weighted by 1 / G(t-)², where G is the Kaplan-Meier estimate of
    staying uncensored.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.
    tau : float, optional
        Only events up to and including this time count. By default all do.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5.

    Examples
    --------
    >>> round(uno_c([1, 1, 2, 3], [1, 0, 1, 0], [4, 3, 1, 2]), 6)
    0.571429
    """
    seen = FollowUp(time, event)
    risk = check_risks(risk, seen.rows)
    if tau is None:
        return seen.concordance_until(risk, np.inf)
    return seen.concordance_until(risk, tau) if seen.supports(tau) else np.nan


def antolini_c(time: ArrayLike, event: ArrayLike, survival: ArrayLike, times: ArrayLike) -> float:
    """Antolini's time-dependent C-index, for survival curves that may cross.

    It is Harrell's, with each pair ranked by its predicted survival at the time of its first event.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    survival : array-like of shape (n, len(times))
        The predicted probability of being event-free at each time.
    times : array-like
        Rising times. An event takes the latest that is not after it, or else the first. So the
        distinct event times give the exact index.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5. Equal predictions count half.

    Examples
    --------
    >>> antolini_c([1, 2, 3], [1, 1, 0], [[0.5, 0.4], [0.9, 0.1], [0.8, 0.7]], times=[1, 2])
    1.0
    """
    seen = FollowUp(time, event)
    times = np.asarray(times, dtype=float)
    if times.ndim != 1 or not len(times) or not (np.diff(times) > 0).all():
        raise InputError("times must rise, and there must be one or more")
    survival = check_curves(survival, seen.rows, len(times))
    starts = np.array([seen.aligned(each) for each in times[1:]])
    return seen.concordance_by_period(-survival.T, np.nextafter(starts, -np.inf))


def auc(time: ArrayLike, event: ArrayLike, risk: ArrayLike, horizon: float) -> float:
    """The cumulative/dynamic AUC at a horizon, weighted for censoring.

    It is the chance that a patient with an event by the horizon outranks one who outlasts it.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.
    horizon : float
        The time at which the predictions are judged.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5.

    Examples
    --------
    >>> auc([1, 2, 2, 2], [1, 1, 0, 0], [4, 2, 3, 1], horizon=2)
    0.75
    """
    seen = FollowUp(time, event)
    risk = check_risks(risk, seen.rows)
    if not seen.supports(horizon):
        return np.nan
    return seen.at_horizon(horizon).concordance(seen.rank(risk))
