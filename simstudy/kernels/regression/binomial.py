"""Binomial regression on a few terms, in which each row has a weight for either outcome."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, xlogy

from simstudy.kernels.regression import ascent, newton
from simstudy.kernels.regression.ascent import Point

_LOG_HAZARDS = (-700.0, 100.0)  # beyond which the arithmetic would fail


class Contributions(NamedTuple):
    """The log likelihood, and for each row its first and minus its second derivative."""

    value: float
    score: NDArray
    curvature: NDArray


class Link(ABC):
    """The scale on which a risk is linear in the terms."""

    @abstractmethod
    def linear(self, risk: NDArray) -> NDArray: ...

    @abstractmethod
    def risk(self, linear: NDArray) -> NDArray: ...

    @abstractmethod
    def contributions(self, linear: NDArray, case: NDArray, control: NDArray) -> Contributions: ...


class LogOdds(Link):
    def linear(self, risk: NDArray) -> NDArray:
        return logit(risk)

    def risk(self, linear: NDArray) -> NDArray:
        return expit(linear)

    def contributions(self, linear: NDArray, case: NDArray, control: NDArray) -> Contributions:
        weight = case + control
        log_one_plus_odds = np.maximum(linear, 0) + np.log1p(np.exp(-np.abs(linear)))
        risk = np.exp(linear - log_one_plus_odds)
        value = case @ linear - weight @ log_one_plus_odds
        return Contributions(value, case - weight * risk, weight * risk * (1 - risk))


class LogCumulativeHazard(Link):
    """The complementary log-log link."""

    def linear(self, risk: NDArray) -> NDArray:
        return np.log(-np.log1p(-risk))

    def risk(self, linear: NDArray) -> NDArray:
        return -np.expm1(-np.exp(np.clip(linear, *_LOG_HAZARDS)))

    def contributions(self, linear: NDArray, case: NDArray, control: NDArray) -> Contributions:
        hazard = np.exp(np.clip(linear, *_LOG_HAZARDS))
        risk = -np.expm1(-hazard)
        rise = hazard * (1 - risk) / risk  # the derivative of log risk
        from_cases = case * rise
        from_controls = control * hazard
        value = case @ np.log(risk) - from_controls.sum()
        curvature = from_cases * (rise + hazard - 1) + from_controls
        return Contributions(value, from_cases - from_controls, curvature)


LOG_ODDS = LogOdds()
LOG_CUMULATIVE_HAZARD = LogCumulativeHazard()


def fit(terms: NDArray, case: NDArray, control: NDArray, link: Link, guess: NDArray) -> NDArray:
    """The coefficients of `terms`: a constant, and then standardised terms, each by rows.

    A good `guess` saves steps. One that is worse than no effects is not used.
    """
    cases = case.sum()
    controls = control.sum()
    share = cases / (cases + controls)
    of_no_effects = xlogy(cases, share) + xlogy(controls, 1 - share)
    scarce = math.ceil(min(cases, controls))

    objective = partial(_point, terms, case, control, link)
    start = objective(guess)
    if start.value > of_no_effects and newton.independent(start.information, scarce).all():
        return ascent.maximise(objective, start).parameters

    coefficients = np.zeros(len(terms))
    coefficients[0] = link.linear(share)
    start = objective(coefficients)
    kept = newton.independent(start.information, scarce)
    objective = partial(_point, terms[kept], case, control, link)
    coefficients[kept] = ascent.maximise(objective, newton.restricted(start, kept)).parameters
    return coefficients


def _point(
    terms: NDArray,
    case: NDArray,
    control: NDArray,
    link: Link,
    coefficients: NDArray,
    with_information: bool = True,
) -> Point:
    """With so few terms, the information costs little, and is always given."""
    at = link.contributions(coefficients @ terms, case, control)
    return Point(coefficients, at.value, terms @ at.score, (terms * at.curvature) @ terms.T)
