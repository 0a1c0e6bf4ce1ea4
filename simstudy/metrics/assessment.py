"""One fitted model facing one replicate's test data: all that a measure may look at."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.data.outcomes import time_and_event
from simstudy.data.sample import Once, Predictions, Predictor, Replicate, Truth
from simstudy.metrics.follow_up import FollowUp


class Unavailable(Exception):
    """The model does not give what a measure needs. The measure is then NaN, with this reason."""


class Asked(NamedTuple):
    """The settings of a study's measures."""

    horizons: NDArray
    effects: tuple[str, ...] = ()
    times: tuple[float, ...] = ()  # of a prediction-error curve
    threshold: Any = 0.5
    prevalence: Any = None


class Assessment:
    """What a measure is handed.

    Attributes
    ----------
    model : the fitted model
    X, event : the test data; for survival, also `time`
    horizons : the times that the study evaluates
    risk : one prediction for each row; higher is worse
    survival, true_survival : rows by horizons
    probability, true_probability : for a binary outcome, that of the positive class
    """

    def __init__(
        self,
        model: Any,
        replicate: Replicate,
        asked: Asked,
        reference: Callable[[], Predictor] | None = None,
    ) -> None:
        if replicate.truth is None and replicate.test.X.index.nunique() < FEWEST_PATIENTS:
            raise InputError("the split tests under five patients, whose scores would be their own")
        self.model, self.replicate, self.asked, self._reference = model, replicate, asked, reference
        self.X, self.horizons, self.once = replicate.test.X, asked.horizons, Once()
        self.predicted = self.predict(self.X, self.horizons)
        self.risk = self.predicted.risk

    def predict(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        """The model's predictions, refused unless they are usable."""
        predicted = self.model.predictions(X, times)
        if predicted.risk.shape != (len(X),) or not np.isfinite(predicted.risk).all():
            raise ValueError("the model did not give one finite risk for each row")
        for values, shape in (
            (predicted.survival, (len(X), len(times))),
            (predicted.probability, (len(X),)),
        ):
            if values is not None and (
                values.shape != shape
                or (values.size and not 0 <= values.min() <= values.max() <= 1)
            ):
                raise ValueError("the model did not give a probability for each row and time")
        return predicted

    def survival_of(self, X: pd.DataFrame, times: NDArray) -> NDArray:
        """Predicted survival of other rows, or at other times."""
        return chances(self.predict(X, times))

    def ranking(self, risk: NDArray) -> NDArray:
        """What orders patients with these predicted risks.

        Leaving a patient out moves that fit's baseline against them, so pooled fits rank by their
        percentiles.
        """
        return self.risk if self.replicate.parts else risk

    def training_probability(self) -> NDArray:
        """For each training row, from a fit that left it out."""
        return chances(self.model.cross_predictions(self.replicate.train))

    @property
    def independent(self) -> bool:
        """Whether each test row is another patient's. A table's index is the patient."""
        return self.X.index.is_unique

    @property
    def survival(self) -> NDArray:
        return chances(self.predicted)

    probability = survival

    @cached_property
    def by_horizon(self) -> list[tuple[NDArray, float]]:
        """Predicted survival, and its horizon."""
        return list(zip(np.ascontiguousarray(self.survival.T), self.horizons, strict=True))

    @property
    def follow_up(self) -> FollowUp:
        return self.replicate.once(
            "follow-up", lambda: FollowUp(*time_and_event(self.replicate.test.y))
        )

    @property
    def time(self) -> NDArray:
        return self.follow_up.time

    @property
    def event(self) -> NDArray:
        return self.replicate.test.y["event"]

    @property
    def reference_risk(self) -> NDArray:
        """The predictions of the model that the study compares the others with."""
        if (fit := self._reference) is None:
            raise Unavailable("the study names no reference model")
        return self.replicate.once(
            "reference", lambda: fit().predictions(self.X, self.horizons).risk
        )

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
        return chances(self.oracle)

    true_probability = true_survival


def chances(predictions: Predictions) -> NDArray:
    """The probabilities among some predictions, whichever the outcome."""
    values = predictions.probability if predictions.survival is None else predictions.survival
    if values is None:
        raise Unavailable("the model ranks patients but predicts no probability")
    return values
