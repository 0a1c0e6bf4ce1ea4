"""Binomial regression on a few columns, in which each row has a weight for either outcome."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

_MOST_STEPS = 60
_SETTLED = 1e-5  # a Newton step after which the error is about its square
_LOG_HAZARDS = (-700.0, 100.0)  # beyond which the arithmetic would fail


class Contributions(NamedTuple):
    """The log likelihood, and for each row its first and minus its second derivative."""

    value: float
    score: NDArray
    curvature: NDArray


class Link(ABC):
    """The scale on which a risk is linear in the columns."""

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


def fit(columns: NDArray, case: NDArray, control: NDArray, link: Link, start: NDArray) -> NDArray:
    """The coefficients of `columns`, which are terms by rows, by Newton's method from `start`."""
    coefficients = start
    at = link.contributions(coefficients @ columns, case, control)
    for _ in range(_MOST_STEPS):
        information = (columns * at.curvature) @ columns.T
        change = np.linalg.lstsq(information, columns @ at.score)[0]
        change /= max(1, np.abs(change).max() / (5 + np.abs(coefficients).max()))
        while np.abs(change).max() > _SETTLED:
            trial = link.contributions((coefficients + change) @ columns, case, control)
            if trial.value >= at.value:
                break
            change /= 2
        else:
            return coefficients + change
        coefficients = coefficients + change
        at = trial
    return coefficients
