"""What every adapter shares."""

import copy
import inspect
from typing import Any

import pandas as pd
from sklearn.base import clone

from simstudy.metrics.estimate import Effect
from simstudy.models.adapters.boosters import accepted_names, confine
from simstudy.models.base import Estimator, with_parameters
from simstudy.models.columns import as_frame, take_columns
from simstudy.models.interface import Effects, require_fitted
from simstudy.outcomes import Response
from simstudy.outcomes.timed import TimedResponse


@with_parameters
class Adapter(Estimator):
    """Another library's model, or a user's. A subclass fits and predicts from a DataFrame.

    Parameters
    ----------
    model : object
        It is left as it is.

    Attributes
    ----------
    model_ : object
        A fitted copy.
    """

    model: Any

    @property
    def has_standard_errors(self) -> bool:
        """Whether the model has `effects`."""
        return hasattr(self.model, "effects")

    def effects(self) -> Effects:
        """The model's own, if it has that method."""
        own = self.model_.effects() if hasattr(self.model_, "effects") else {}
        return {term: Effect(*effect) for term, effect in own.items()}

    def _training_rows(self, X: Any, response: Response) -> tuple[pd.DataFrame, Response]:
        """Make the copy that is to be fitted, and give its rows."""
        X = as_frame(X)
        self.names_ = list(X.columns)
        self.model_ = fresh(self.model)
        confine(self.model_)
        self._given_names = accepted_names(self.model_, self.names_)
        return self._values(X), response

    def _values(self, X: Any) -> pd.DataFrame:
        """The training columns in their order, copied since a model may work in place."""
        require_fitted(self, "model_")
        rows = take_columns(as_frame(X, self.names_), self.names_).copy()
        rows.columns = self._given_names
        return rows


def has_entry_argument(model: Any) -> bool:
    """Whether a model's `fit` takes `entry`, by which it says that it allows for delayed entry."""
    return "entry" in inspect.signature(model.fit).parameters


def fit_with_any_entry(model: Any, rows: pd.DataFrame, response: TimedResponse) -> None:
    """Its `y` has only the usual fields."""
    if not response.further_columns():
        model.fit(rows, response.array)
        return
    y = response.replace(**dict.fromkeys(response.further_fields)).array
    model.fit(rows, y, **({} if response.late_entry is None else {"entry": response.entry}))


def fresh(model: Any, seed: int | None = None) -> Any:
    """An unfitted copy, with `seed` in each `random_state` that the user left open."""
    if not hasattr(model, "get_params"):
        model = copy.deepcopy(model)
        if getattr(model, "random_state", 0) is None:
            model.random_state = seed
        return model
    model = clone(model)
    if seed is None:
        return model
    unset = [name for name, value in model.get_params().items() if value is None]
    return model.set_params(**{name: seed for name in unset if name.endswith("random_state")})
