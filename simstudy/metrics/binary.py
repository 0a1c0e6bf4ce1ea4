"""How well a diagnostic model ranks: its ROC curve, and what follows from that."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr

from simstudy.core.errors import undefined
from simstudy.kernels.ranks.placements import placement
from simstudy.outcomes.arrays import check_events, check_risks
from simstudy.outcomes.binary import Classes


def roc_auc(event: ArrayLike, risk: ArrayLike) -> float:
    """The area under the ROC curve: the chance that a positive outranks a negative.

    Parameters
    ----------
    event : array-like of shape (n,)
        True, or 1, for the positive class.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.

    Returns
    -------
    float
        From 0 to 1, where chance is 0.5. Equal risks count half.

    Examples
    --------
    >>> roc_auc([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    0.75
    """
    event = check_events(event)
    return Classes(event).concordance(check_risks(risk, len(event)))


def roc_curve(event: ArrayLike, risk: ArrayLike) -> tuple[NDArray, NDArray, NDArray]:
    """The receiver operating characteristic (ROC) curve.

    Parameters
    ----------
    event : array-like of shape (n,)
        True, or 1, for the positive class.
    risk : array-like of shape (n,)
        Predictions on any scale; higher is worse.

    Returns
    -------
    false_positive_rate, true_positive_rate, threshold : ndarray
        From the highest threshold, which is infinite. A risk at or above one is positive.

    Examples
    --------
    >>> [each.tolist() for each in roc_curve([0, 1, 1], [0.2, 0.2, 0.7])]
    [[0.0, 0.0, 1.0], [0.0, 0.5, 1.0], [inf, 0.7, 0.2]]
    """
    event = check_events(event)
    return roc_points(Classes(event), check_risks(risk, len(event)))


def roc_points(seen: Classes, risk: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """`roc_curve`, for outcomes that several models share, drawn or expected."""
    rank = seen.rank(risk)
    thresholds = np.full(rank.max(initial=-1) + 2, np.inf)
    thresholds[rank] = risk

    def rate(weight: NDArray) -> NDArray:
        called = np.append(0, np.cumsum(np.bincount(rank, weight)[::-1]))
        return called / (called[-1] or np.nan)

    return rate(seen.status.control), rate(seen.status.case), thresholds[::-1]


def choose_threshold(
    event: ArrayLike, probability: ArrayLike, sensitivity: float | None = None
) -> float:
    """The threshold of Youden's index, or the highest that reaches a sensitivity.

    Parameters
    ----------
    event : array-like of shape (n,)
        True, or 1, for the positive class.
    probability : array-like of shape (n,)
        The predicted probability of the positive class.
    sensitivity : float, optional
        The least that is wanted. By default, sensitivity plus specificity is made greatest.

    Returns
    -------
    float
        Midway between the lowest probability that is called positive and the next below it.

    Examples
    --------
    >>> choose_threshold([0, 0, 1, 1], [0.125, 0.25, 0.75, 0.875])
    0.5
    """
    false, true, thresholds = roc_curve(event, probability)
    if sensitivity:
        best = np.argmax(true >= sensitivity - 1e-12)
    else:
        best = 1 + np.argmax((true - false)[1:])
    return float(thresholds[best : best + 2].mean())


class DeLong(NamedTuple):
    difference: float
    standard_error: float
    p_value: float


def delong(
    event: ArrayLike, risk: ArrayLike, other: ArrayLike, patients: ArrayLike | None = None
) -> DeLong:
    """DeLong's paired test of two AUCs on the same rows (DeLong and others 1988).

    Parameters
    ----------
    event : array-like of shape (n,)
        True, or 1, for the positive class.
    risk, other : array-like of shape (n,)
        The two models' predictions; higher is worse.
    patients : array-like of shape (n,), optional
        Whose each row is, if some have several. The variance is then of each patient's sums.

    Returns
    -------
    difference, standard_error, p_value : float
        The AUC of `risk` less that of `other`, and the two-sided test. A difference that has no
        variance has a p-value of 0, or of 1 if it is zero.

    Examples
    --------
    >>> delong([0, 0, 1, 1], [1, 2, 3, 4], [1, 1, 1, 1])
    DeLong(difference=0.5, standard_error=0.0, p_value=0.0)
    """
    event = check_events(event)
    risk, other = (check_risks(each, len(event)) for each in (risk, other))
    return compare_aucs(Classes(event), risk, other, patients)


def compare_aucs(
    seen: Classes, risk: NDArray, other: NDArray, patients: ArrayLike | None = None
) -> DeLong:
    """`delong`, for outcomes that several models share, drawn or expected."""
    case, control = seen.status
    owner = np.arange(len(case))
    if patients is not None:
        owner = np.unique(patients, return_inverse=True)[1]
    cases, controls = (np.count_nonzero(np.bincount(owner, each)) for each in (case, control))
    if min(cases, controls) < 2:
        return DeLong(undefined("DeLong's test needs two patients of each class"), np.nan, np.nan)

    rank, other_rank = seen.rank(risk), seen.rank(other)
    as_case = placement(rank, control) - placement(other_rank, control)
    as_control = placement(other_rank, case) - placement(rank, case)
    difference = float(case @ as_case / case.sum())
    ill = np.bincount(owner, case * (as_case - difference)) / case.sum()
    well = np.bincount(owner, control * (as_control - difference)) / control.sum()
    variance = (
        ill @ ill * cases / (cases - 1)
        + well @ well * controls / (controls - 1)
        + 2 * ill @ well * len(ill) / (len(ill) - 1)
    )
    error = float(np.sqrt(max(variance, 0)))
    if error == 0:
        return DeLong(difference, error, float(difference == 0))
    return DeLong(difference, error, float(2 * ndtr(-abs(difference) / error)))
