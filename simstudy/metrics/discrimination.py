"""How well predictions rank patients. A higher risk should mean an earlier event."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy.core.errors import InputError
from simstudy.kernels.ranks.ties import aligned
from simstudy.metrics.reading import read_follow_up
from simstudy.outcomes.arrays import check_curves, check_risks


def harrell_c(
    time: ArrayLike, event: ArrayLike, risk: ArrayLike, *, competing: ArrayLike | None = None
) -> float:
    """Harrell's C-index: the share of comparable pairs that the risks put in the right order.

    A pair is comparable if one has the event while the other is still followed, or is censored at
    that very time. Exactly equal risks count half. With `competing`, whoever has had a competing
    event stays comparable for good, which makes it Wolbers's C.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5.

    Examples
    --------
    >>> harrell_c([1, 1, 1, 2], [1, 1, 0, 0], [3, 1, 2, 1])
    0.625
    """
    _, seen = read_follow_up(time, event, competing)
    return seen.concordance(check_risks(risk, seen.rows))


def uno_c(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    tau: float | None = None,
    *,
    competing: ArrayLike | None = None,
) -> float:
    """Uno's C-index, which does not depend on how much censoring there is.

    It is Harrell's, with each event weighted by 1 / G(t-)², where G is the Kaplan-Meier estimate of
    staying uncensored. With `competing`, it is Wolbers and others' weighted C.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.
    tau : float, optional
        Only events up to and including this time count. By default all do.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5.

    Examples
    --------
    >>> round(uno_c([1, 1, 2, 3], [1, 0, 1, 0], [4, 3, 1, 2]), 6)
    0.571429
    """
    _, seen = read_follow_up(time, event, competing)
    risk = check_risks(risk, seen.rows)
    if tau is None:
        return seen.concordance_until(risk, np.inf)
    return seen.concordance_until(risk, tau) if seen.supports(tau) else np.nan


def antolini_c(
    time: ArrayLike,
    event: ArrayLike,
    survival: ArrayLike,
    times: ArrayLike,
    *,
    competing: ArrayLike | None = None,
) -> float:
    """Antolini's time-dependent C-index, for survival curves that may cross.

    It is Harrell's, with each pair ranked by its predicted survival at the time of its first event.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    survival : array-like of shape (n, len(times))
        The predicted probability of being event-free at each time. With `competing`, give the
        predicted cumulative incidence in its place.
    times : array-like
        Rising times. An event takes the latest that is not after it, or else the first. So the
        distinct event times give the exact index.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5. Equal predictions count half.

    Examples
    --------
    >>> antolini_c([1, 2, 3], [1, 1, 0], [[0.5, 0.4], [0.9, 0.1], [0.8, 0.7]], times=[1, 2])
    1.0
    """
    outcome, seen = read_follow_up(time, event, competing)
    times = np.asarray(times, dtype=float)
    if times.ndim != 1 or not len(times) or not (np.diff(times) > 0).all():
        raise InputError("times must rise, and there must be one or more")
    survival = check_curves(survival, seen.rows, len(times))
    starts = aligned(times[1:], np.sort(seen.time))
    return seen.concordance_by_period(outcome.as_ranking(survival.T), np.nextafter(starts, -np.inf))


def auc(
    time: ArrayLike,
    event: ArrayLike,
    risk: ArrayLike,
    horizon: float,
    *,
    competing: ArrayLike | None = None,
) -> float:
    """The cumulative/dynamic AUC at a horizon, weighted for censoring.

    It is the chance that a patient with an event by the horizon outranks one who outlasts it. With
    `competing`, whoever has had a competing event by then is a control too.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.
    horizon : float
        The time at which the predictions are judged.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5.

    Examples
    --------
    >>> auc([1, 2, 2, 2], [1, 1, 0, 0], [4, 2, 3, 1], horizon=2)
    0.75
    """
    _, seen = read_follow_up(time, event, competing)
    risk = check_risks(risk, seen.rows)
    if not seen.supports(horizon):
        return np.nan
    return seen.at_horizon(horizon).concordance(seen.rank(risk))
