"""scikit-learn's classifiers, and a user's that are written like them."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from simstudy.models.adapters.adapter import Adapter
from simstudy.models.interface import BinaryModel
from simstudy.outcomes import Predictions


class ClassifierAdapter(BinaryModel, Adapter):
    """Its risk is its probability, or its decision function where it has one, which ties less."""

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        event = self._learn_outcome(y)
        rows = self._learn(X)
        self.model_.fit(rows, event.astype(int))
        return self

    def predictions(self, X: Any, times: ArrayLike = ()) -> Predictions:
        rows = self._rows(X)
        probability = None
        if hasattr(self.model_, "predict_proba"):
            probability = np.asarray(self.model_.predict_proba(rows.copy()), dtype=float)[:, -1]
        risk = probability
        if hasattr(self.model_, "decision_function"):
            risk = self.model_.decision_function(rows)
        return Predictions(np.asarray(risk, dtype=float), probability)
