"""Measures of a diagnostic model. `event` is true for the positive class."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, chdtrc, logit, ndtr
from scipy.stats import rankdata

from simstudy.core.errors import undefined
from simstudy.kernels.regression import newton
from simstudy.kernels.regression.logistic import LogisticLikelihood
from simstudy.metrics.calibration import (
    DECILES,
    Deciles,
    deciles_of_values,
    inside_unit_interval,
)
from simstudy.metrics.rates import wilson
from simstudy.outcomes.arrays import check_events
from simstudy.outcomes.binary import Classes


def roc_auc(event: ArrayLike, risk: ArrayLike) -> float:
    """The chance that a positive outranks a negative, with ties as a half."""
    return Classes(event).concordance(risk)


def roc_curve(event: ArrayLike, risk: ArrayLike) -> tuple[NDArray, NDArray, NDArray]:
    """False and true positive rates, and their thresholds: a risk at or above one is positive."""
    thresholds, rank = np.unique(-np.asarray(risk, dtype=float), return_inverse=True)
    counts = (
        np.append(0, np.cumsum(np.bincount(rank, each)))
        for each in (~check_events(event), check_events(event))
    )
    false, true = (each / each[-1] if each[-1] else each * np.nan for each in counts)
    return false, true, np.append(np.inf, -thresholds)


def choose_threshold(
    event: ArrayLike, probability: ArrayLike, sensitivity: float | None = None
) -> float:
    """The highest threshold that reaches a sensitivity; or without one, that of Youden's index."""
    false, true, thresholds = roc_curve(event, probability)
    best = (
        np.argmax(true >= sensitivity - 1e-12) if sensitivity else 1 + np.argmax((true - false)[1:])
    )
    return float(thresholds[best : best + 2].mean())


class DeLong(NamedTuple):
    difference: float
    standard_error: float
    p_value: float


def delong(
    event: ArrayLike, risk: ArrayLike, other: ArrayLike, patients: ArrayLike | None = None
) -> DeLong:
    """The paired test of two AUCs on the same rows (DeLong and others 1988).

    If `patients` says that some have several rows, the variance is of each patient's sums.
    """
    event, risks = check_events(event), np.array([risk, other], dtype=float)
    patients = np.arange(len(event)) if patients is None else patients
    owner = np.unique(patients, return_inverse=True)[1]
    counts = [len(np.unique(owner[side])) for side in (event, ~event)]
    if min(counts) < 2:
        return DeLong(*[undefined("DeLong's test needs two patients of each class")] * 3)
    ranks, total = rankdata(risks, axis=1), owner.max() + 1
    # Each row's placement: the share of the other class that lies below.
    positives, negatives = (
        np.subtract(*(ranks[:, side] - rankdata(risks[:, side], axis=1))) / (~side).sum()
        for side in (event, ~event)
    )
    ill, well = (
        np.bincount(owner[side], each - each.mean(), total) / side.sum()
        for side, each in ((event, positives), (~event, -negatives))
    )
    terms = (ill @ ill, well @ well, 2 * ill @ well)
    variance = sum(each * n / (n - 1) for each, n in zip(terms, (*counts, total), strict=True))
    difference, error = positives.mean(), np.sqrt(max(variance, 0))
    return DeLong(difference, error, 2 * ndtr(-abs(difference) / error) if error else 1.0)


class Confusion(NamedTuple):
    """A confusion matrix, and what follows from it. A ratio of zero to zero is NaN.

    >>> round(Confusion(100, 11, 3, 54).kappa, 4)
    0.8203
    """

    true_negatives: float
    false_negatives: float
    false_positives: float
    true_positives: float

    @classmethod
    def of(cls, event: ArrayLike, called: ArrayLike) -> "Confusion":
        return cls(
            *np.bincount(check_events(event) + 2 * check_events(called), minlength=4).tolist()
        )

    @property
    def accuracy(self) -> float:
        return _share(
            self.true_negatives + self.true_positives, self.false_negatives + self.false_positives
        )

    @property
    def accuracy_interval(self) -> tuple[float, float]:
        """Clopper and Pearson's exact 95% interval."""
        right, wrong = (
            self.true_negatives + self.true_positives,
            self.false_negatives + self.false_positives,
        )
        return (
            betaincinv(right, wrong + 1, 0.025) if right else 0.0,
            betaincinv(right + 1, wrong, 0.975) if wrong else 1.0,
        )

    @property
    def sensitivity(self) -> float:
        return _share(self.true_positives, self.false_negatives)

    @property
    def specificity(self) -> float:
        return _share(self.true_negatives, self.false_positives)

    @property
    def balanced_accuracy(self) -> float:
        return (self.sensitivity + self.specificity) / 2

    @property
    def ppv(self) -> float:
        return _share(self.true_positives, self.false_positives)

    @property
    def npv(self) -> float:
        return _share(self.true_negatives, self.false_negatives)

    def at_prevalence(self, prevalence: float) -> "Confusion":
        """The shares that the same test would give in another population."""
        well = 1 - prevalence
        return Confusion(
            well * self.specificity,
            prevalence * (1 - self.sensitivity),
            well * (1 - self.specificity),
            prevalence * self.sensitivity,
        )

    @property
    def kappa(self) -> float:
        ill, called = (
            (self.true_positives + each) / sum(self)
            for each in (self.false_negatives, self.false_positives)
        )
        return _share(self.accuracy - ill * called - (1 - ill) * (1 - called), 1 - self.accuracy)

    @property
    def mcnemar_p(self) -> float:
        """Whether the two kinds of error are equally common, with R's continuity correction."""
        errors, gap = (
            self.false_negatives + self.false_positives,
            abs(self.false_negatives - self.false_positives),
        )
        return float(chdtrc(1, max(gap - 1, 0) ** 2 / errors)) if errors else np.nan


def _share(part: float, rest: float) -> float:
    return part / (part + rest) if part + rest else np.nan


def binary_deciles(event: NDArray, probability: NDArray, group: NDArray) -> Deciles:
    """Mean predicted probability against the observed share, with Wilson's interval."""
    found, size = (
        deciles_of_values(event, probability, group),
        np.bincount(group, minlength=DECILES),
    )
    lower, upper = wilson(found.observed, np.where(size > 0, size, np.nan))
    return found._replace(lower=lower, upper=upper)


def binary_slope(event: NDArray, probability: NDArray) -> float:
    """The logistic coefficient of the predicted log odds: below 1 if they are too extreme."""
    if event.all() or not event.any():
        return undefined("there is only one class to calibrate against")
    fit = newton.fit(logit(inside_unit_interval(probability))[:, None], LogisticLikelihood(event))
    if fit.redundant[0] or fit.infinite[0]:
        return undefined("the predictions have no finite calibration slope")
    return float(fit.coefficients[0])
