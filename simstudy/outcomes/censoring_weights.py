"""G, each patient's probability of being still uncensored, as a cohort's own data estimate it."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.regression import newton
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.cox import RiskSets
from simstudy.kernels.regression.splines import natural_basis

CensoringWeights = Literal["auto", "kaplan_meier", "cox"]

# A horizon lacks support if censoring spares fewer patients than this, and a smaller share.
FEWEST_SPARED = 10
SMALLEST_SHARE = 0.1
_MOST_LOST = 0.05  # the share of patients who may be of a kind that is never followed so long
_MOST_PERIODS = 8
_PER_PERIOD = 30  # censored patients for each term
_FEWEST_TO_FIT = 5  # likewise
_FEWEST_TO_BEND = 100  # censored patients in a period
_ALPHA = 0.01  # of the test that censoring depends on the covariates
_FEWEST_TO_TEST = 10  # censored for each term: with fewer, it would alarm falsely


@dataclass(frozen=True)
class CensoringSurvival:
    """Reverse Kaplan-Meier, for censoring that is independent of the covariates."""

    curve: StepCurve
    rows: int  # of the cohort that it was estimated from
    max_horizon: float  # the latest horizon that it supports
    by_covariates: ClassVar[bool] = False

    @staticmethod
    def of(curve: StepCurve, rows: int) -> "CensoringSurvival":
        least = min(SMALLEST_SHARE, FEWEST_SPARED / max(rows, 1))
        too_few = curve.times[curve.values[1:] < least]
        return CensoringSurvival(curve, rows, too_few.min(initial=np.inf if rows else -np.inf))

    def before(self, times: NDArray) -> NDArray:
        """G(t-), in a shape that broadcasts to rows by times."""
        return self.curve.just_before(times)

    def before_own(self, time: NDArray) -> NDArray:
        """G(t-) for each row, at its own observed time."""
        return _before_observed(self.curve, time)

    def among(self, rows: NDArray) -> "CensoringSurvival":
        return self

    def periods(self) -> Iterator[tuple[NDArray, NDArray | float]]:
        """Each period's times of censoring, and the rows' hazard ratios in it."""
        yield self.curve.times[np.diff(self.curve.values) < 0], 1.0

    def influence(
        self,
        time: NDArray,
        event: NDArray,
        last_free: NDArray,
        order: NDArray,
        horizon: float | NDArray,
        direct: NDArray,
    ) -> NDArray:
        """How each row sways a statistic through G, given its `direct` influence on the last axis.

        A censored patient raises the weights of all who stay longer, and everyone at risk lowers
        them. For Kaplan-Meier's G this is the exact derivative. For a Cox model's it takes the
        coefficients as known, which errs towards a larger variance. `order` sorts the times.
        There may be a horizon for each row of `direct`.
        """
        sorted_time = time[order]
        correction = np.zeros(direct.shape)
        for times, ratio in self.periods():
            times = times[times < np.max(horizon)]
            if not len(times):
                continue
            ratios = np.broadcast_to(ratio, len(time))
            gone = np.searchsorted(sorted_time, times, "right")
            staying = _sums_from(ratios[order], gone)
            passed = np.searchsorted(times, last_free, "right")
            leaves = ~event & (times[passed - 1] == time)
            at_risk = staying + np.bincount(passed[leaves] - 1, ratios[leaves], len(times))
            hazard = np.bincount(passed[leaves] - 1, minlength=len(times)) / at_risk

            jump = _sums_from((direct * ratios)[..., order], gone) / np.maximum(staying, 1e-300)
            jump *= times < np.expand_dims(horizon, -1)
            expected = np.insert(np.cumsum(jump * hazard, axis=-1), 0, 0, axis=-1)
            correction += leaves * jump[..., passed - 1] - ratios * expected[..., passed]
        return correction


@dataclass(frozen=True)
class CoxCensoringSurvival(CensoringSurvival):
    """A Cox model of being censored, with coefficients of its own in each of a few periods.

    Dropout and the close of a study seldom depend on the covariates alike, and they happen at
    different times. No weight may pass √n times Kaplan-Meier's (Ionides 2008).
    """

    baselines: tuple[StepCurve, ...]  # each period's cumulative hazard
    ratios: NDArray  # rows by periods
    by_covariates = True

    @staticmethod
    def fit(
        overall: CensoringSurvival, time: NDArray, censored: NDArray, terms: NDArray
    ) -> "CoxCensoringSurvival":
        """`time` puts each event just before the censorings that tie with it."""
        baselines, ratios = zip(*_fit_periods(time, censored, terms), strict=True)
        model = CoxCensoringSurvival(
            overall.curve, overall.rows, overall.max_horizon, baselines, np.column_stack(ratios)
        )
        times = overall.curve.times[overall.curve.times <= overall.max_horizon]
        first = bisect_left(times, True, key=model._loses_some_kind)
        return model if first == len(times) else replace(model, max_horizon=times[first - 1])

    def before(self, times: NDArray) -> NDArray:
        return np.maximum(self._as_fitted(times), super().before(times) / np.sqrt(self.rows))

    def before_own(self, time: NDArray) -> NDArray:
        fitted = np.exp(-self._hazard_before_own(time))
        return np.maximum(fitted, super().before_own(time) / np.sqrt(self.rows))

    def among(self, rows: NDArray) -> "CoxCensoringSurvival":
        return replace(self, ratios=self.ratios[rows])

    def staying(self, since: NDArray, times: NDArray) -> NDArray:
        """G(t-) / G(s-) for each row's own time s, or 1 if that is later: rows by times."""
        hazards = self.ratios @ np.array([each.just_before(times) for each in self.baselines])
        return np.exp(np.minimum(self._hazard_before_own(since)[:, None] - hazards, 0))

    def _hazard_before_own(self, time: NDArray) -> NDArray:
        hazards = np.column_stack([_before_observed(each, time) for each in self.baselines])
        return (self.ratios * hazards).sum(axis=1)

    def periods(self) -> Iterator[tuple[NDArray, NDArray | float]]:
        return zip((each.times for each in self.baselines), self.ratios.T, strict=True)

    def _as_fitted(self, times: NDArray) -> NDArray:
        return np.exp(-self.ratios @ np.array([each.just_before(times) for each in self.baselines]))

    def _loses_some_kind(self, time: float) -> bool:
        """Whether so many patients are all but sure to be censored that no weight makes up."""
        times = np.array([time])
        return bool(np.mean(self._as_fitted(times) < self.before(times)) > _MOST_LOST)


def predictors_of_censoring(
    terms: NDArray, likelihood: newton.Likelihood, is_stated: bool = False
) -> NDArray:
    """The positions of the terms on which censoring depends; none, if there is no sign of it.

    The sign is the score test of a regression for being censored, whose likelihood is given. If
    there are too many terms for that, each is tested alone, against Bonferroni's bound. If the
    dependence `is_stated`, it needs no sign, and as many terms are taken as can be fitted.
    """
    positions = np.arange(terms.shape[1])
    most = np.count_nonzero(likelihood.event) // _FEWEST_TO_TEST
    if is_stated and likelihood.event.any():
        most = np.maximum(np.count_nonzero(likelihood.event) // _FEWEST_TO_FIT, 1)
    if most == 0:
        return positions[:0]
    if len(positions) <= most:
        return positions if is_stated or p_value(terms, likelihood) < _ALPHA else positions[:0]
    alone = np.array([p_value(term[:, None], likelihood) for term in terms.T])
    strongest = np.argsort(alone)[:most]
    if is_stated:
        return strongest
    bound = _ALPHA / len(alone)
    passing = strongest[alone[strongest] < bound]
    return passing[
        np.less([_by_likelihood_ratio(terms[:, [x]], likelihood) for x in passing], bound)
    ]


def _by_likelihood_ratio(term: NDArray, likelihood: newton.Likelihood) -> float:
    """A p-value. Far in its tail, the score test's is too small for a skewed or a rare term."""
    gain = newton.fit(term, likelihood).log_likelihood
    gain -= likelihood.evaluate(np.zeros(len(term))).value
    return float(chdtrc(1, max(2 * gain, 0)))


def p_value(terms: NDArray, likelihood: newton.Likelihood) -> float:
    """Of the score test that none of the terms has an effect."""
    statistic, df = newton.score_test(terms, likelihood)
    return float(chdtrc(df, statistic)) if df else 1.0


def _sums_from(values: NDArray, starts: NDArray) -> NDArray:
    """Along the last axis, the sum from each start to the end."""
    from_the_end = np.insert(np.cumsum(values[..., ::-1], axis=-1), 0, 0, axis=-1)
    return from_the_end[..., values.shape[-1] - starts]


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
        (baseline,) = CoxBaseline(risk_sets, risk[at_risk]).log_curves
        yield StepCurve(baseline.times, np.exp(baseline.values)), np.exp(risk)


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
