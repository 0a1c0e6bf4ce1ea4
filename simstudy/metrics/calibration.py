"""Whether predicted survival at a horizon is the survival that patients go on to have."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy.kernels.ranks.calibration import quantile_groups
from simstudy.kernels.regression.binomial import LOG_CUMULATIVE_HAZARD
from simstudy.metrics import weighted
from simstudy.metrics.deciles import DECILES, Deciles, deciles_at_horizon
from simstudy.metrics.reading import read_follow_up
from simstudy.metrics.weighted import CalibrationErrors
from simstudy.outcomes.arrays import check_probabilities


def decile_calibration(
    time: ArrayLike,
    event: ArrayLike,
    survival: ArrayLike,
    horizon: float,
    *,
    competing: ArrayLike | None = None,
) -> Deciles:
    """Calibration by decile: mean predicted survival against Kaplan-Meier.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    survival : array-like of shape (n,)
        The predicted probability of being event-free at the horizon. With `competing`, give the
        predicted cumulative incidence in its place.
    horizon : float
        The time at which the predictions are judged.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    Deciles
        With Greenwood's interval on the log scale. With `competing` they are of the cumulative
        incidence, by Aalen-Johansen, with Wilson's interval for its variance.

    Examples
    --------
    >>> found = decile_calibration([1, 2, 3, 4], [1, 1, 1, 0], [0.2, 0.2, 0.8, 0.8], horizon=3)
    >>> found.observed[~np.isnan(found.observed)].tolist()
    [0.0, 0.5]
    """
    outcome, seen = read_follow_up(time, event, competing)
    survival = check_probabilities(survival, seen.rows)
    return deciles_at_horizon(outcome, seen, survival, horizon, quantile_groups(survival, DECILES))


def observed_to_expected(
    time: ArrayLike,
    event: ArrayLike,
    survival: ArrayLike,
    horizon: float,
    *,
    competing: ArrayLike | None = None,
) -> float:
    """The O/E ratio: Kaplan-Meier's risk by the horizon over the mean predicted risk.

    With `competing`, the observed risk is Aalen-Johansen's.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    survival : array-like of shape (n,)
        The predicted probability of being event-free at the horizon. With `competing`, give the
        predicted cumulative incidence in its place.
    horizon : float
        The time at which the predictions are judged.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    float
        Above 1 if the model predicts too few events.

    Examples
    --------
    >>> observed_to_expected([1, 2, 3, 4], [1, 1, 1, 0], [0.75] * 4, horizon=2)
    2.0
    """
    outcome, seen = read_follow_up(time, event, competing)
    risk = outcome.as_risk(check_probabilities(survival, seen.rows))
    if not seen.supports(horizon):
        return np.nan
    return weighted.observed_to_expected(seen.at_horizon(horizon), risk)


def calibration_slope(
    time: ArrayLike,
    event: ArrayLike,
    survival: ArrayLike,
    horizon: float,
    *,
    competing: ArrayLike | None = None,
) -> float:
    """The calibration slope at a horizon.

    It is b in log(-log S) = a + b log(-log `survival`), fitted to who had the event by the horizon
    by a binomial regression with censoring weights. It does not assume proportional hazards.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    survival : array-like of shape (n,)
        The predicted probability of being event-free at the horizon. With `competing`, give the
        predicted cumulative incidence in its place.
    horizon : float
        The time at which the predictions are judged.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    float
        Below 1 if the predictions are too extreme, and above 1 if they are too timid.

    Examples
    --------
    Half of one group survive, and a quarter of the other, just as predicted.

    >>> time = [1, 1, 9, 9, 1, 1, 1, 9]
    >>> round(calibration_slope(time, [1] * 8, [0.5] * 4 + [0.25] * 4, horizon=5), 6)
    1.0
    """
    outcome, seen = read_follow_up(time, event, competing)
    risk = outcome.as_risk(check_probabilities(survival, seen.rows))
    if not seen.supports(horizon):
        return np.nan
    return weighted.calibration_slope(seen.at_horizon(horizon), risk, LOG_CUMULATIVE_HAZARD)


def calibration_errors(
    time: ArrayLike,
    event: ArrayLike,
    survival: ArrayLike,
    horizon: float,
    *,
    competing: ArrayLike | None = None,
) -> CalibrationErrors:
    """The integrated calibration index (ICI), E50 and E90 at a horizon.

    The calibration curve is the regression of `calibration_slope`, on a natural spline with knots
    at the predictions' 10th, 50th and 90th percentiles; or on a line, if those are not distinct.

    Parameters
    ----------
    time, event : array-like of shape (n,)
        Each patient's follow-up, and whether it ended in the event.
    survival : array-like of shape (n,)
        The predicted probability of being event-free at the horizon. With `competing`, give the
        predicted cumulative incidence in its place.
    horizon : float
        The time at which the predictions are judged.
    competing : int or list of int, optional
        The values of `event` that are competing events, such as 2.

    Returns
    -------
    CalibrationErrors
        The mean, median and 90th percentile of the predictions' distance from the curve.

    Examples
    --------
    >>> round(calibration_errors([1, 2, 3, 4], [1, 1, 1, 0], [0.6] * 4, horizon=2).ici, 6)
    0.1
    """
    outcome, seen = read_follow_up(time, event, competing)
    risk = outcome.as_risk(check_probabilities(survival, seen.rows))
    if not seen.supports(horizon):
        return CalibrationErrors(np.nan, np.nan, np.nan)
    return weighted.calibration_errors(seen.at_horizon(horizon), risk, LOG_CUMULATIVE_HAZARD)
