"""From a Cox model's linear predictor to survival."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.regression.cox import RiskSets


class CoxBaseline:
    """The baseline hazard of each stratum, under the risk sets' rule for ties.

    `risk` is the linear predictor of the training rows, in their original order.
    """

    def __init__(self, risk_sets: RiskSets, risk: NDArray) -> None:
        hazards = risk_sets.hazards(risk[risk_sets.order])
        times = risk_sets.time[risk_sets.observed > 0]
        increments = risk_sets.increments(hazards)
        self.reference = hazards.reference
        self.curves = [
            StepCurve(times[first:last][::-1], np.append(0, increments[first:last][::-1].cumsum()))
            for first, last in pairwise(risk_sets.table.first_event)
        ]

    def cumulative_hazard(
        self, risk: NDArray, times: ArrayLike, strata: NDArray | int = 0
    ) -> NDArray:
        """Rows by times."""
        with np.errstate(divide="ignore", over="ignore"):
            log_baselines = np.log([curve.at(times) for curve in self.curves])
            return np.exp((risk - self.reference)[:, None] + log_baselines[strata])

    def survival(self, risk: NDArray, times: ArrayLike, strata: NDArray | int = 0) -> NDArray:
        """Rows by times."""
        return np.exp(-self.cumulative_hazard(risk, times, strata))


class CoxHazards(NamedTuple):
    """Some patients' hazards, which are proportional within each period of follow-up."""

    baseline: CoxBaseline  # with a curve for each period of each stratum
    risk: NDArray  # linear predictors: periods by rows
    strata: NDArray  # the same shape: which curve each multiplies

    @classmethod
    def proportional(cls, baseline: CoxBaseline, risk: NDArray) -> "CoxHazards":
        """With one period and one stratum."""
        return cls(baseline, risk[None], np.zeros((1, len(risk)), int))

    def cumulative(self, times: NDArray) -> NDArray:
        """Rows by times."""
        total = self.baseline.cumulative_hazard(self.risk[0], times, self.strata[0])
        for risk, strata in zip(self.risk[1:], self.strata[1:], strict=True):
            total += self.baseline.cumulative_hazard(risk, times, strata)
        return total
