"""Survival curves for a model that gives only a log hazard ratio."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.cox import RiskSets
from simstudy.models.adapters.adapter import Adapter
from simstudy.models.interface import SurvivalModel, check_times
from simstudy.outcomes import NO_TIMES, Predictions
from simstudy.outcomes.arrays import require_rows


class BreslowAdapter(SurvivalModel, Adapter):
    """S(t | x) = exp(-H0(t) exp(risk)), with Breslow's H0 from the training rows' own risks.

    Tied events follow Efron's rule. Held-out risks would serve worse: see docs/methods.md,
    "A Breslow baseline".

    Parameters
    ----------
    model : survival model
        With the interface of our own. Its risk must be a log hazard ratio.
    """

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        time, event = self._learn_outcome(y)
        rows = self._learn(X)
        self.model_.fit(rows, y, groups)
        self.baseline_ = CoxBaseline(RiskSets(time, event), self._risk(X))
        return self

    def predictions(self, X: Any, times: ArrayLike = ()) -> Predictions:
        risk = self._risk(X)
        return Predictions(risk, self.baseline_.survival(risk, check_times(times)))

    def _risk(self, X: Any) -> NDArray:
        rows = self._rows(X)
        risk = self.model_.predictions(rows, NO_TIMES).risk
        require_rows(np.isfinite(risk), risk, "a log hazard ratio must be finite")
        return risk
