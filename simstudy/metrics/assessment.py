"""One fitted model facing one replicate's test data: all that a measure may look at."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.data.outcomes import time_and_event
from simstudy.data.sample import Once, Predictions, Replicate, Truth
from simstudy.metrics.follow_up import FollowUp


class Unavailable(Exception):
    """The model does not give what a measure needs. The measure is then NaN, with this reason."""


class Assessment:
    """What a measure is handed.

    Attributes
    ----------
    model : the fitted model
    X, time, event : the test data
    horizons : the times that the study evaluates
    risk : one prediction for each row; higher is worse
    survival, true_survival : rows by horizons
    """

    def __init__(
        self, model: Any, replicate: Replicate, horizons: NDArray, effects: tuple[str, ...] = ()
    ) -> None:
        self.model, self.replicate = model, replicate
        self.horizons, self.effects = horizons, effects
        self.once = Once()
        self.X = replicate.test.X
        self.predicted = self.predict(self.X, horizons)
        self.risk = self.predicted.risk

    def predict(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        """The model's predictions, refused unless they are usable."""
        risk, survival = self.model.predictions(X, times)
        if risk.shape != (len(X),) or not np.isfinite(risk).all():
            raise ValueError("the model did not give one finite risk for each row")
        if survival is None or not len(times):
            return Predictions(risk, survival)
        if survival.shape != (len(X), len(times)) or not 0 <= survival.min() <= survival.max() <= 1:
            raise ValueError("the model did not give a probability for each row and time")
        return Predictions(risk, survival)

    def survival_of(self, X: pd.DataFrame, times: NDArray) -> NDArray:
        """Predicted survival of other rows, or at other times."""
        return _survival(self.predict(X, times))

    @cached_property
    def survival(self) -> NDArray:
        return _survival(self.predicted)

    @cached_property
    def by_horizon(self) -> list[tuple[NDArray, float]]:
        """Predicted survival, and its horizon."""
        return list(zip(np.ascontiguousarray(self.survival.T), self.horizons, strict=True))

    @cached_property
    def follow_up(self) -> FollowUp:
        y = self.replicate.test.y
        return self.replicate.once("follow-up", lambda: FollowUp(*time_and_event(y)))

    @property
    def time(self) -> NDArray:
        return self.follow_up.time

    @property
    def event(self) -> NDArray:
        return self.follow_up.event

    @property
    def truth(self) -> Truth:
        if self.replicate.truth is None:
            raise Unavailable("real data have no known truth")
        return self.replicate.truth

    @property
    def oracle(self) -> Predictions:
        return self.replicate.once("oracle", lambda: self.truth.predictions(self.X, self.horizons))

    @property
    def true_survival(self) -> NDArray:
        return _survival(self.oracle)


def _survival(predictions: Predictions) -> NDArray:
    if predictions.survival is None:
        raise Unavailable("the model ranks patients but predicts no probability")
    return predictions.survival
