"""Exponential regression: each patient's hazard is constant over time."""

from functools import partial
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import exprel

from simstudy.kernels.regression import ascent, newton
from simstudy.kernels.regression.ascent import Point
from simstudy.kernels.regression.parametric import FollowUp, ParametricFit, covariance, influence
from simstudy.models.linear.parametric import ParametricKind, WeibullRegression
from simstudy.outcomes import Survival
from simstudy.outcomes.sample import Schema


class _Likelihood(NamedTuple):
    """The log likelihood of log hazards that are linear in the terms, less a ridge penalty.

    A row with the hazard h adds -h * `at_risk`. Its event adds log(h), or if that is known only to
    lie in an interval of some width, log(1 - exp(-h * width)).
    """

    terms: NDArray  # the constant and the standardised terms, by rows
    event: NDArray
    at_risk: NDArray  # the time for which each row is known to have been free of the event
    width: NDArray  # of each event's interval; 0 for an exact time, and for the censored
    penalty: float  # on half the square of each coefficient but the constant

    def at(self, parameters: NDArray, with_information: bool = True) -> Point:
        shrinkage = np.append(0, np.full(len(parameters) - 1, self.penalty))
        with np.errstate(all="ignore"):  # a step that overflows is refused by the solver
            log_hazard = parameters @ self.terms
            expected = np.exp(log_hazard) * self.at_risk
            within = np.exp(log_hazard) * self.width
            of_event = np.where(self.width > 0, np.log(-np.expm1(-within)), log_hazard)
            slope = self.event / exprel(within)  # of `of_event`: 1 for an exact time
            curvature = expected + slope * (within + slope - 1)
            return Point(
                parameters,
                of_event[self.event].sum() - expected.sum() - shrinkage @ parameters**2 / 2,
                self.terms @ (slope - expected) - shrinkage * parameters,
                newton.weighted_products(self.terms, curvature) + np.diag(shrinkage),
            )

    def score_residuals(self, parameters: NDArray) -> NDArray:
        """Parameters by rows: each row's part of the score."""
        hazard = np.exp(parameters @ self.terms)
        return self.terms * (self.event / exprel(hazard * self.width) - hazard * self.at_risk)


class ExponentialRegression(WeibullRegression):
    """Exponential regression by maximum likelihood, as R's `survreg(dist = "exponential")`.

    It is Weibull regression with a scale of 1, so the hazard is exp(-intercept - x'b).

    Parameters
    ----------
    spline_df, interactions, splines, penalizer, exact_times
        These and the attributes are as for `WeibullRegression`.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> y = survival_outcome([1, 2, 3, 2, 4, 6], [1, 1, 0, 1, 0, 0])
    >>> model = ExponentialRegression().fit([[0], [0], [0], [1], [1], [1]], y)
    >>> np.exp(-model.coef_).round(3)  # one event in 12 years, against two in 6
    array([0.25])
    """

    def _maximise(self, matrix: NDArray, follow_up: FollowUp) -> ParametricFit:
        time, event, left, entry = follow_up
        rows, events = len(time), int(event.sum())
        terms = np.vstack([np.ones(rows), matrix.T])
        centre, spread = newton.standardise(terms[1:])
        width = np.zeros(rows) if left is None else time - left
        followed = time if entry is None else time - entry
        penalty = self.penalizer * rows * rows / max(rows - 1, 1)  # on terms whose sample SD is 1
        likelihood = _Likelihood(terms, event, followed - width, width, penalty)

        start = likelihood.at(np.append(np.log(events / followed.sum()), np.zeros(len(centre))))
        kept = newton.independent(start.information, events)
        likelihood = likelihood._replace(terms=terms[kept])
        top = ascent.maximise(likelihood.at, newton.restricted(start, kept))

        constant, slopes = top.parameters[0], top.parameters[1:]
        hazard_ratios = newton.Fit(
            coefficients=slopes,
            standard_errors=np.sqrt(np.abs(top.variance.diagonal()[1:])),
            log_likelihood=top.value + penalty * (slopes @ slopes) / 2,
            redundant=np.zeros(len(slopes), bool),
            infinite=top.infinite[1:],
            converged=top.converged,
        ).in_units(spread, kept[1:])
        time_ratios = hazard_ratios._replace(coefficients=0.0 - hazard_ratios.coefficients)
        intercept = centre @ hazard_ratios.coefficients - constant
        moves = partial(influence, likelihood, top, slice(1, None), spread[kept[1:]])
        with_time = np.append(centre, 0), np.append(spread, 1), np.append(kept, False)
        joint = partial(covariance, top.variance, *with_time)
        return ParametricFit(time_ratios, hazard_ratios, float(intercept), 1.0, moves, joint)


class ExponentialKind(ParametricKind):
    kind: Literal["exponential"] = "exponential"

    estimators: ClassVar = {Survival: ExponentialRegression}
    noun = "exponential regression"

    def block_fitter(self, schema: Schema) -> None:
        """None, since a block's fits estimate the scale."""
