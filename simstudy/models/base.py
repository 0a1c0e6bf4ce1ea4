"""The one base of all estimators: `fit` reads a response, and `predictions` gives all results."""

from abc import abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator

from simstudy.core.errors import InputError, suggest
from simstudy.kernels.regression.baseline import CoxHazards
from simstudy.models.columns import Coded
from simstudy.models.interface import Model, SurvivalModel, check_times, require_fitted
from simstudy.outcomes import Outcome, Predictions, Recording, Response
from simstudy.outcomes.folds import Folds, stratified_folds

T = TypeVar("T")
AnyResponse = TypeVar("AnyResponse", bound=Response)


@dataclass_transform(eq_default=False)
def with_parameters(estimator: type[T]) -> type[T]:
    """Give a class scikit-learn's constructor, which only stores each annotated parameter."""
    return dataclass(eq=False, repr=False)(estimator)


class Estimator(Model, BaseEstimator):
    """A model of any outcome. A subclass writes `_fit` and `_predict`.

    A mixin of `interface.py` names the `outcome`, and adds that outcome's public methods.
    """

    outcome: ClassVar[Outcome]

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, covariates)
            Text and categorical columns are factors.
        y : array of shape (rows,)
            From `simstudy.survival_outcome`, `interval_outcome` or `competing_outcome`. For a
            binary outcome, 0 or 1, or false or true.
        groups : array of shape (rows,), optional
            Whose each row is, so that inner folds keep a patient's rows together.
        """
        response = self.outcome.read(y, groups)
        if any(recording := response.recording):
            require_suited(self, recording, type(self).__name__)
        self._learn_outcome(response, y)
        self._fit(*self._training_rows(X, response))
        return self

    def predictions(self, X: Any, times: ArrayLike = ()) -> Predictions:
        """Each row's risk, and its probabilities if the model gives any, in one pass."""
        return self._predict(self._values(X), check_times(times))

    @abstractmethod
    def _fit(self, values: Any, response: Any) -> None: ...

    @abstractmethod
    def _predict(self, values: Any, times: NDArray) -> Predictions: ...

    def _training_rows(self, X: Any, response: Response) -> tuple[Any, Response]:
        """Learn how to read the covariates, and return what `_fit` takes."""
        return X, response

    def _values(self, X: Any) -> Any:
        """New covariates, as `_predict` takes them."""
        return X


def require_suited(model: Model, recording: Recording, name: str) -> None:
    """Refuse follow-up that a model would misread."""
    if recording.has_intervals and not model.takes_intervals:
        raise InputError(
            f"{name} needs exact times, and these events are known only to lie in intervals. Among "
            'the settings of that model, state interval = "midpoint" or "right".'
        )
    if recording.has_intervals and recording.has_entry and not model.is_parametric:
        raise InputError(
            f"{name} cannot take both intervals and delayed entry, since Turnbull's estimate is "
            'then far too low. Use a parametric model, or give it interval = "midpoint".'
        )
    if recording.has_changes and not model.takes_entry:
        raise InputError(
            f"{name} takes no start-stop rows. In a study, give landmarks; or to fit it to the "
            'first values, give it changes = "ignore".'
        )
    if recording.has_entry and not model.takes_entry:
        raise InputError(
            f"{name} takes no delayed entry. To show the bias of ignoring that in a study, give it "
            'entry = "ignore".'
        )


class TabularEstimator(Estimator):
    """An estimator that is given plain numbers: covariates by rows, with factors as levels."""

    _uses_early_leavers = False  # those who leave before the first event, and so join no risk set

    def _training_rows(self, X: Any, response: Response) -> tuple[NDArray, Response]:
        self.columns_, values = X if isinstance(X, Coded) else Coded.of(X)
        if values.shape[1] != response.rows:
            raise InputError(f"X has {values.shape[1]} rows, but y has {response.rows}")
        if response.events == 0:
            raise InputError("the training data have no events")
        self.n_features_in_ = len(values)
        if self.columns_.named:
            self.feature_names_in_ = np.array(self.columns_.names, dtype=object)
        if self._uses_early_leavers:
            return values, response
        return without_early_leavers(values, response)

    def _values(self, X: Any) -> NDArray:
        require_fitted(self, "columns_")
        return self.columns_.values(X)

    def covariates_used(self) -> set[str]:
        """Those on which its predictions depend."""
        return set(self.columns_.names)

    def _require_whole(self, name: str, least: int, optional: bool = False) -> None:
        value = getattr(self, name)
        whole = isinstance(value, int | np.integer) and value >= least
        if not (whole or (optional and value is None)):
            raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")

    def _require_choice(self, name: str, choices: Collection[str]) -> None:
        if (value := getattr(self, name)) not in choices:
            raise InputError(f"{name} cannot be {value!r}. {suggest(value, choices)}")


class HazardEstimator(SurvivalModel, TabularEstimator):
    """A model whose hazard is a ratio times a baseline's steps. A subclass writes `_hazards`."""

    takes_entry = True

    @abstractmethod
    def _hazards(self, values: NDArray) -> CoxHazards: ...

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        hazards = self._hazards(values)
        return Predictions(self._risk(hazards), np.exp(-hazards.cumulative(times)))

    def _risk(self, hazards: CoxHazards) -> NDArray:
        return hazards.risk[0]

    def hazards(self, X: Any) -> CoxHazards:
        """Each row's log hazard ratio, with the baseline that it multiplies."""
        return self._hazards(self._values(X))


def without_early_leavers(values: NDArray, response: AnyResponse) -> tuple[NDArray, AnyResponse]:
    """The rows that join some risk set. The others must not set a model's knots, bins or scales."""
    if not (leaves := response.is_early_leaver).any():
        return values, response
    return values.compress(~leaves, axis=1), response[~leaves]


def inner_folds(response: Response, count: int, seed: int | None) -> Folds:
    """Folds that keep clusters whole. They are fewer than `count` if one would lack an event."""
    count = min(count, response.effective_events)
    return stratified_folds(response.fold_strata, count, seed, response.cluster)
