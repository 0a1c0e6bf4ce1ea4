"""From a Cox model's linear predictor to survival."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.regression import cox


class CoxBaseline:
    """The baseline hazard that goes with a linear predictor, under the risk sets' rule for ties."""

    def __init__(self, risk_sets: cox.RiskSets, risk: NDArray) -> None:
        at = risk_sets.hazards(risk[risk_sets.order])
        event = risk_sets.event
        self.reference = at.reference
        self.curve = StepCurve(
            risk_sets.time[event][::-1], np.append(0, at.baseline()[event][::-1])
        )

    def cumulative_hazard(self, risk: NDArray, times: ArrayLike) -> NDArray:
        """Rows by times."""
        with np.errstate(divide="ignore", over="ignore"):
            return np.exp((risk - self.reference)[:, None] + np.log(self.curve.at(times)))

    def survival(self, risk: NDArray, times: ArrayLike) -> NDArray:
        return np.exp(-self.cumulative_hazard(risk, times))
