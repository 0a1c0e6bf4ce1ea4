"""The methods of a model that only prepares the rows for another."""

from abc import abstractmethod
from collections.abc import Callable, Iterable
from typing import Any

from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from simstudy.models.interface import Effects, Model
from simstudy.outcomes import Predictions, Response


def delegate_has(method: str) -> Callable[["Delegating"], bool]:
    return lambda model: hasattr(model._delegate(), method)


class Delegating(Model):
    """It has whichever of these methods the model inside it has."""

    @abstractmethod
    def _delegate(self) -> Any:
        """The model inside."""

    def _ask(self, method: str, X: Any, *arguments: Any) -> Any:
        """What a method of that model says of these rows."""
        return getattr(self._delegate(), method)(X, *arguments)

    @property
    def has_standard_errors(self) -> bool:
        """Whether the model inside gives any."""
        return self._delegate().has_standard_errors

    @property
    def risk_is_log_hazard_ratio(self) -> bool:
        """Whether that of the model inside is."""
        return self._delegate().risk_is_log_hazard_ratio

    def pool_over(self, tables: Iterable[Any], response: Response) -> bool:
        """Having been fitted to one completed table, pool the model inside over these others."""
        return self._delegate().pool_over(tables, response)

    def forget_rows(self) -> None:
        """Do now whatever was put off until needed, and let go of the rows that it needed."""
        self._delegate().forget_rows()

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self._delegate())

    @property
    def classes_(self) -> NDArray:
        """Of a classifier: the negative class, and then the positive."""
        return self._delegate().classes_

    @property
    def unique_times_(self) -> NDArray:
        """Of a survival model: the times at which whole curves are given."""
        return self._delegate().unique_times_

    @property
    def extrapolates(self) -> bool:
        """Of a survival model: whether its curves go on after the last training time."""
        return self._delegate().extrapolates

    def follow_up_ends(self, X: Any) -> NDArray | float:
        """The time after which the training data say nothing of a curve: one for all, or by row."""
        return self._ask("follow_up_ends", X)

    def predictions(self, X: Any, times: ArrayLike = ()) -> Predictions:
        """Each row's risk, and its probabilities if the model gives any, in one pass."""
        return self._ask("predictions", X, times)

    def event_free(self, X: Any, times: NDArray) -> Predictions:
        """Under competing risks, the probability of having had neither event."""
        return self._ask("event_free", X, times)

    def variance_of_sum(self, X: Any, times: NDArray, weights: NDArray) -> float:
        """That of a sum of its predictions, with weights by row and time; NaN if it is unknown."""
        return self._ask("variance_of_sum", X, times, weights)

    def covariates_used(self) -> set[str] | None:
        """Those on which its predictions depend; None if it cannot say."""
        return self._delegate().covariates_used()

    def effects(self) -> Effects:
        """The log hazard or odds ratio of each covariate that has a single one, and its SE."""
        return self._delegate().effects()

    def predict(self, X: Any) -> NDArray:
        """For survival each row's risk, and for a binary outcome its class."""
        return self._ask("predict", X)

    def score(self, X: Any, y: Any) -> float:
        """For survival Harrell's C, and for a binary outcome the accuracy."""
        return self._ask("score", X, y)

    @available_if(delegate_has("predict_proba"))
    def predict_proba(self, X: Any) -> NDArray:
        """The probability of each class: rows by two."""
        return self._ask("predict_proba", X)

    @available_if(delegate_has("predict_survival"))
    def predict_survival(self, X: Any, times: ArrayLike) -> NDArray:
        """The probability of no event by each time: rows by times."""
        return self._ask("predict_survival", X, times)

    @available_if(delegate_has("predict_cumulative_incidence"))
    def predict_cumulative_incidence(self, X: Any, times: ArrayLike) -> NDArray:
        """Under competing risks, the risk of the event of interest by each time: rows by times."""
        return self._ask("predict_cumulative_incidence", X, times)

    @available_if(delegate_has("predict_survival_function"))
    def predict_survival_function(self, X: Any, return_array: bool = False) -> NDArray:
        """Each row's whole curve, as scikit-survival gives it."""
        return self._ask("predict_survival_function", X, return_array)

    @available_if(delegate_has("predict_cumulative_hazard_function"))
    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> NDArray:
        """Each row's whole cumulative hazard, as scikit-survival gives it."""
        return self._ask("predict_cumulative_hazard_function", X, return_array)
