"""The methods of a model that only prepares the rows for another."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from numpy.typing import ArrayLike, NDArray
from sklearn.utils.metaestimators import available_if

from simstudy.models.base import Effects
from simstudy.outcomes import Predictions


def _delegate_has(method: str) -> Callable[["Delegating"], bool]:
    return lambda model: hasattr(model._delegate(), method)


class Delegating(ABC):
    """It has whichever of these methods the model inside it has."""

    @abstractmethod
    def _delegate(self) -> Any:
        """The model inside."""

    def _prepare(self, X: Any) -> Any:
        """The rows as that model takes them."""
        return X

    def predictions(self, X: Any, times: ArrayLike = ()) -> Predictions:
        """Each row's risk, and its probabilities if the model gives any, in one pass."""
        return self._delegate().predictions(self._prepare(X), times)

    def effects(self) -> Effects:
        """The log hazard or odds ratio of each covariate that has a single one, and its SE."""
        return self._delegate().effects()

    def predict(self, X: Any) -> NDArray:
        """For survival each row's risk, and for a binary outcome its class."""
        return self._delegate().predict(self._prepare(X))

    @available_if(_delegate_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray:
        """The probability of each class: rows by two."""
        return self._delegate().predict_proba(self._prepare(X))

    @available_if(_delegate_has("predict_survival"))
    def predict_survival(self, X: Any, times: ArrayLike) -> NDArray:
        """The probability of no event by each time: rows by times."""
        return self._delegate().predict_survival(self._prepare(X), times)

    @available_if(_delegate_has("predict_survival_function"))
    def predict_survival_function(self, X: Any, return_array: bool = False) -> NDArray:
        """Each row's whole curve, as scikit-survival gives it."""
        return self._delegate().predict_survival_function(self._prepare(X), return_array)

    @available_if(_delegate_has("predict_cumulative_hazard_function"))
    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> NDArray:
        """Each row's whole cumulative hazard, as scikit-survival gives it."""
        return self._delegate().predict_cumulative_hazard_function(self._prepare(X), return_array)
