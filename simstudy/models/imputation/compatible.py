"""The outcome's regressions, by which imputed values agree with the model that will be fitted.

This is Bartlett and others' (2015) substantive-model-compatible imputation: a candidate value is as
likely as it would make its patient's outcome. See docs/methods.md, "Missing values".
"""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.regression import ascent, newton
from simstudy.kernels.regression.ascent import Point
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.cox import RiskSets
from simstudy.models.periods import period_of
from simstudy.outcomes import Response, Survival
from simstudy.outcomes.censoring_weights import predictors_of_censoring

_KNOTS = 30  # of the baseline hazard from which times are drawn within intervals
_LEAST_RISE = 1e-9  # of it between two knots, so that it can be inverted
_FEWEST_EVENTS = 2  # for a regression
_COLLINEAR = 1e-6  # a combination of standardised terms with a smaller SD is left out
_IMPOSSIBLE = -1e300  # the log likelihood of a value for which a term is not finite

Terms = Callable[[NDArray], NDArray]  # from covariates by rows, to rows by terms


class SubstantiveModel(NamedTuple):
    """What an imputation must know of the model that will be fitted to it."""

    terms: Terms
    strata: NDArray | None = None  # each row's, from 0, if each has its own baseline hazard
    period_ends: NDArray | None = None  # if effects change with time

    def likelihoods(self, response: Response) -> list[newton.Likelihood]:
        """One for each cause and period."""
        likelihoods: list[newton.Likelihood] = []
        for each in response.imputation_likelihoods():
            is_plain = self.strata is None and self.period_ends is None
            likelihoods += (
                self._split(each) if isinstance(each, RiskSets) and not is_plain else [each]
            )
        return [each for each in likelihoods if np.count_nonzero(each.event) >= _FEWEST_EVENTS]

    def _split(self, risk_sets: RiskSets) -> list[RiskSets]:
        place = np.argsort(risk_sets.order)
        time, event = risk_sets.time[place], risk_sets.event[place]
        period = period_of(np.zeros(1) if self.period_ends is None else self.period_ends, time)
        entry = None if risk_sets.entry is None else risk_sets.entry[place]
        return [
            RiskSets(time, event & (period == number), strata=self.strata, entry=entry)
            for number in np.unique(period[event])
        ]


class OutcomeModel:
    """The likelihood of every row's outcome, under coefficients that are drawn again and again.

    Parameters
    ----------
    model : SubstantiveModel
    response : Response
    values : ndarray
        A first completed table, as covariates by rows.
    """

    def __init__(self, model: SubstantiveModel, response: Response, values: NDArray) -> None:
        self.model, self.terms = model, model.terms
        self.intervals = response if response.recording.has_intervals else None
        design = self._design(values)
        likelihoods = model.likelihoods(response)
        self.of_event = len(likelihoods)  # the regressions, before any of censoring
        self.exact: Any = self.intervals and cast(Any, response).at_midpoints()
        censoring = response.censoring_likelihood()
        if censoring and design.size and len(predictors_of_censoring(design, censoring)):
            likelihoods.append(censoring)  # the time of leaving then tells of the covariates too
        self.centre, self.whitening = _whitening(design)
        count = len(self.whitening)
        self.regressions = [_Regression(each, response, count) for each in likelihoods if count]

    def draw(self, values: NDArray, generator: np.random.Generator) -> None:
        """Draw the coefficients from their posterior, given a completed table."""
        if self.regressions:
            white = self.whitening @ (self._design(values) - self.centre).T
            if self.intervals and self.of_event:
                self._draw_times(self.intervals, white, generator)
            drawn = [regression.draw(white, generator) for regression in self.regressions]
            self.coefficients = np.array(drawn) @ self.whitening

    def _draw_times(self, intervals: Any, terms: NDArray, generator: np.random.Generator) -> None:
        """Events that lie in intervals get exact times, as one more thing that is missing."""
        first = self.regressions[0]
        self.exact = _within_intervals(intervals, self.exact, first.drawn @ terms, generator)
        likelihoods = self.model.likelihoods(self.exact)
        for regression, likelihood in zip(
            self.regressions[: self.of_event], likelihoods, strict=False
        ):
            regression.take(likelihood)

    def log_likelihood(self, values: NDArray, rows: NDArray) -> NDArray:
        """Rows by candidates, up to a constant for each row. `values` has each row's in turn."""
        total = np.zeros((len(rows), values.shape[1] // len(rows)))
        if not self.regressions:
            return total
        with np.errstate(all="ignore"):
            risks = self.coefficients @ self.terms(values).T
            risks -= (self.coefficients @ self.centre)[:, None]
            for regression, risk in zip(self.regressions, risks, strict=True):
                total += regression.log_likelihood(rows, risk.reshape(total.shape))
        return np.where(np.isfinite(total), total, _IMPOSSIBLE)

    def _design(self, values: NDArray) -> NDArray:
        design = self.terms(values)
        return design if np.isfinite(design).all() else np.where(np.isfinite(design), design, 0)


def _within_intervals(
    intervals: Survival, exact: Survival, risk: NDArray, generator: np.random.Generator
) -> Survival:
    """New exact times, under the baseline hazard of the last ones, made linear between knots."""
    assert intervals.left is not None
    ends = np.append(intervals.left, intervals.time)
    knots = np.union1d(0, np.quantile(ends, np.linspace(0, 1, _KNOTS), method="nearest"))
    baseline = CoxBaseline(exact.likelihood(), risk).cumulative_hazard(np.zeros(1), knots)[0]
    baseline += _LEAST_RISE * np.arange(len(knots))
    low, high = (np.interp(each, knots, baseline) for each in (intervals.left, intervals.time))
    ratio = np.exp(risk)
    further = -np.log1p(generator.random(len(risk)) * np.expm1((low - high) * ratio)) / ratio
    time = np.interp(low + further, baseline, knots).clip(intervals.left, intervals.time)
    return intervals.replace(time=np.where(time > intervals.left, time, intervals.time), left=None)


def _whitening(design: NDArray) -> tuple[NDArray, NDArray]:
    """The terms' means, and their uncorrelated combinations of unit variance, as rows."""
    terms = np.array(design.T, float)
    centre, scale = newton.standardise(terms)
    axes, sizes, _ = np.linalg.svd(terms / np.sqrt(len(design)), full_matrices=False)
    spanned = sizes > _COLLINEAR
    return centre, (axes[:, spanned] / sizes[spanned]).T / scale


class _Regression:
    """One likelihood, with a normal prior on the coefficients of uncorrelated terms.

    The prior's variance is drawn too. So it barely shrinks a model that the data can bear, and it
    keeps one with too many terms from imputing its own noise.
    """

    def __init__(self, likelihood: newton.Likelihood, response: Response, terms: int) -> None:
        self.take(likelihood)
        self.outcome = response.outcome
        self.mode = self.drawn = np.zeros(terms)
        self.precision = float(terms)
        self.dispersion = 1.0

    def take(self, likelihood: newton.Likelihood) -> None:
        self.likelihood = likelihood
        self.place = np.argsort(likelihood.order)  # of each row, in the likelihood's order
        self.event = likelihood.event[self.place]

    def draw(self, terms: NDArray, generator: np.random.Generator) -> NDArray:
        """Coefficients from the normal approximation to their posterior."""
        terms = terms.take(self.likelihood.order, axis=1)
        ridge = self.precision * self.dispersion

        def posterior(coefficients: NDArray, with_information: bool) -> Point:
            at = newton.point_at(self.likelihood, terms, coefficients, True)
            value = at.value - ridge * (coefficients @ coefficients) / 2
            information = at.information + ridge * np.eye(len(terms))
            return Point(coefficients, value, at.score - ridge * coefficients, information)

        self.mode, information = ascent.near_maximum(posterior, self.mode)
        precisions, axes = np.linalg.eigh(information)
        spread = np.sqrt(self.dispersion / precisions.clip(min=ridge))
        self.drawn = drawn = self.mode + axes @ (spread * generator.standard_normal(len(terms)))

        risk = drawn @ terms
        residuals = self.likelihood.evaluate(risk).residuals
        self.risk = risk[self.place]
        self.expected = self.event - residuals[self.place]
        self.dispersion = self.outcome.draw_dispersion(residuals, generator)
        self.precision = generator.chisquare(len(drawn) + 1) / (drawn @ drawn + 1)
        return drawn

    def log_likelihood(self, rows: NDArray, risk: NDArray) -> NDArray:
        """Of these rows' outcomes at each of their linear predictors, against the last draw's."""
        change = risk - self.risk[rows, None]
        event, expected = self.event[rows, None], self.expected[rows, None]
        return self.outcome.log_likelihood_change(event, expected, change) / self.dispersion
