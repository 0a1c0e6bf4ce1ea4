"""Follow-up cut into periods, in each of which a patient has a hazard of their own."""

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.ranks.steps import StepCurve
from simstudy.outcomes import Predictions


def period_ends(event_times: NDArray, count: int) -> NDArray:
    """The last time of each period. They have about equal numbers of events; ties make fewer."""
    shares = np.arange(1, count + 1) / count
    return np.unique(np.quantile(event_times, shares, method="inverted_cdf"))


def period_of(ends: NDArray, times: NDArray) -> NDArray:
    """Counted from 0. The last period runs on beyond its end."""
    return np.searchsorted(ends[:-1], times)


class PeriodBaseline:
    """A cumulative hazard, whose steps a patient multiplies by their ratio for the step's period.

    Parameters
    ----------
    ends : ndarray
        The last time of each period.
    times, steps : ndarray
        The distinct event times, and the rise of the cumulative hazard at each.
    """

    def __init__(self, ends: NDArray, times: NDArray, steps: NDArray) -> None:
        self.ends = ends
        by_period = np.zeros((len(times) + 1, len(ends)))
        by_period[np.arange(1, len(times) + 1), period_of(ends, times)] = steps
        self.curve = StepCurve(times, by_period.cumsum(axis=0))

    def accrued(self, times: NDArray) -> NDArray:
        """The part of the cumulative hazard that lies in each period: times by periods."""
        return self.curve.at(times)

    def survival(self, ratios: NDArray, times: NDArray) -> NDArray:
        """From positive hazard ratios, rows by periods, to rows by times."""
        hazard = np.zeros((len(ratios), len(times)))
        for ratio, accrued in zip(ratios.T, self.accrued(times).T, strict=True):
            hazard += ratio[:, None] * accrued
        return np.exp(-hazard)

    def predictions(self, ratios: NDArray, times: NDArray) -> Predictions:
        """Curves may cross, so the risk is minus the mean survival at the periods' ends."""
        risk = -self.survival(ratios, self.ends).mean(axis=1)
        return Predictions(risk, self.survival(ratios, times))
