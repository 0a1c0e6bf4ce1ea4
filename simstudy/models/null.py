"""The model that ignores the covariates."""

import numpy as np
from numpy.typing import NDArray

from simstudy.models.base import SurvivalEstimator
from simstudy.outcomes import Predictions
from simstudy.outcomes.follow_up import FollowUp


class KaplanMeier(SurvivalEstimator):
    """Give every patient the training data's Kaplan-Meier curve, and the same risk."""

    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None:
        self.curve_ = FollowUp(time, event).kaplan_meier

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        rows = values.shape[1]
        return Predictions(np.zeros(rows), np.zeros((rows, 1)) + self.curve_.at(times))
