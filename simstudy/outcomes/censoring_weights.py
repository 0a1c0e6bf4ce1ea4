"""G, each patient's probability of being still uncensored, as a cohort's own data estimate it."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.regression import newton
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.cox import RiskSets
from simstudy.kernels.regression.splines import natural_basis

# A horizon lacks support if censoring spares fewer patients than this, and a smaller share.
FEWEST_SPARED = 10
SMALLEST_SHARE = 0.1
_MOST_LOST = 0.05  # the share of patients who may be of a kind that is never followed so long
_MOST_PERIODS = 8
_PER_PERIOD = 30  # censored patients for each term
_FEWEST_TO_FIT = 5  # likewise
_FEWEST_TO_BEND = 100  # censored patients in a period


@dataclass(frozen=True)
class Uncensored:
    """Reverse Kaplan-Meier, for censoring that is independent of the covariates."""

    curve: StepCurve
    rows: int  # of the cohort that it was estimated from
    reach: float  # the latest horizon that it supports
    by_covariates: ClassVar[bool] = False

    @staticmethod
    def of(curve: StepCurve, rows: int) -> "Uncensored":
        least = min(SMALLEST_SHARE, FEWEST_SPARED / max(rows, 1))
        too_few = curve.times[curve.values[1:] < least]
        return Uncensored(curve, rows, too_few.min(initial=np.inf if rows else -np.inf))

    def before(self, times: NDArray) -> NDArray:
        """G(t-), in a shape that broadcasts to rows by times."""
        return self.curve.just_before(times)

    def before_own(self, time: NDArray) -> NDArray:
        """G(t-) for each row, at its own observed time."""
        return _before_observed(self.curve, time)

    def among(self, rows: NDArray) -> "Uncensored":
        return self

    def periods(self) -> Iterator[tuple[NDArray, NDArray | float]]:
        """Each period's times of censoring, and the rows' hazard ratios in it."""
        yield self.curve.times[np.diff(self.curve.values) < 0], 1.0


@dataclass(frozen=True)
class UncensoredByCovariates(Uncensored):
    """A Cox model of being censored, with coefficients of its own in each of a few periods.

    Dropout and the close of a study seldom depend on the covariates alike, and they happen at
    different times. No weight may pass √n times Kaplan-Meier's (Ionides 2008).
    """

    baselines: tuple[StepCurve, ...]  # each period's cumulative hazard
    ratios: NDArray  # rows by periods
    by_covariates = True

    @staticmethod
    def fit(
        overall: Uncensored, time: NDArray, censored: NDArray, terms: NDArray
    ) -> "UncensoredByCovariates":
        """`time` puts each event just before the censorings that tie with it."""
        baselines, ratios = zip(*_fit_periods(time, censored, terms), strict=True)
        model = UncensoredByCovariates(
            overall.curve, overall.rows, overall.reach, baselines, np.column_stack(ratios)
        )
        times = overall.curve.times[overall.curve.times <= overall.reach]
        first = bisect_left(times, True, key=model._loses_some_kind)
        return model if first == len(times) else replace(model, reach=times[first - 1])

    def before(self, times: NDArray) -> NDArray:
        return np.maximum(self._as_fitted(times), super().before(times) / np.sqrt(self.rows))

    def before_own(self, time: NDArray) -> NDArray:
        hazards = np.column_stack([_before_observed(each, time) for each in self.baselines])
        fitted = np.exp(-(self.ratios * hazards).sum(axis=1))
        return np.maximum(fitted, super().before_own(time) / np.sqrt(self.rows))

    def among(self, rows: NDArray) -> "UncensoredByCovariates":
        return replace(self, ratios=self.ratios[rows])

    def periods(self) -> Iterator[tuple[NDArray, NDArray | float]]:
        return zip((each.times for each in self.baselines), self.ratios.T, strict=True)

    def _as_fitted(self, times: NDArray) -> NDArray:
        return np.exp(-self.ratios @ np.array([each.just_before(times) for each in self.baselines]))

    def _loses_some_kind(self, time: float) -> bool:
        """Whether so many patients are all but sure to be censored that no weight makes up."""
        times = np.array([time])
        return bool(np.mean(self._as_fitted(times) < self.before(times)) > _MOST_LOST)


def _before_observed(curve: StepCurve, time: NDArray) -> NDArray:
    return curve.values[np.searchsorted(curve.times, time)]


def _fit_periods(
    time: NDArray, censored: NDArray, terms: NDArray
) -> Iterator[tuple[StepCurve, NDArray]]:
    """Each period's baseline and hazard ratios. One with few censored takes the overall ratios."""
    censored = censored & (time < time.max())  # nobody's weight depends on the last time
    overall = newton.fit(terms, RiskSets(time, censored)).coefficients
    for start, stop in pairwise(_edges(time[censored], terms.shape[1])):
        at_risk = time > start
        leaves = (censored & (time <= stop))[at_risk]
        if not leaves.any():
            continue
        risk_sets = RiskSets(time[at_risk], leaves)
        coefficients = overall
        if leaves.sum() >= _FEWEST_TO_FIT * terms.shape[1]:
            coefficients = newton.fit(terms[at_risk], risk_sets).coefficients
        risk = terms @ coefficients
        if leaves.sum() >= _FEWEST_TO_BEND:
            risk = _bent(risk, at_risk, risk_sets)
        risk = np.clip(risk - np.median(risk), -100, 100)
        baseline = CoxBaseline(risk_sets, risk[at_risk])
        yield baseline.curves[0], np.exp(risk - baseline.reference)


def _bent(risk: NDArray, at_risk: NDArray, risk_sets: RiskSets) -> NDArray:
    """A spline of the log hazard ratio. Dropout and closing add up, so their log is curved."""
    knots = np.quantile(risk[at_risk], [0.1, 0.5, 0.9])
    if np.diff(knots).min() < 1e-6:
        return risk
    basis = natural_basis(risk, knots).T
    return basis @ newton.fit(basis[at_risk], risk_sets).coefficients


def _edges(times: NDArray, terms: int) -> NDArray:
    """Periods with equal numbers censored. A time at which a study closes is a period alone."""
    periods = int(np.clip(len(times) // (_PER_PERIOD * terms), 1, _MOST_PERIODS))
    distinct, counts = np.unique(times, return_counts=True)
    closings = distinct[counts >= max(len(times) / _MOST_PERIODS, _FEWEST_TO_FIT * terms)]
    even = np.quantile(times, np.arange(1, periods + 1) / periods, method="inverted_cdf")
    return np.unique([-np.inf, *even, *closings, *np.nextafter(closings, -np.inf)])
