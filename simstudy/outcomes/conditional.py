"""Predictions for patients who are free of any event at their entry (docs/methods.md, "Entry")."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from simstudy.outcomes.response import NO_TIMES, Predictions
from simstudy.outcomes.sample import ENTRY

_RANKING_SHARES = [0.1, 0.3, 0.5, 0.7, 0.9]  # of the events
_MOST_TIMES = 250  # at which curves are computed by default. Between so many, they are interpolated
_MOST_CELLS = 2**23  # rows times those, at once
_TINY = 1e-300


class Conditioning(NamedTuple):
    """What turns a model's curves on the clock of its training rows into curves from entry."""

    outcome: Any
    ranking_times: NDArray  # since entry. Patients are ranked by their mean risk at these
    steps: NDArray | None  # zero and the event times, between which a step curve is flat
    most_times: int = _MOST_TIMES

    @classmethod
    def of(cls, response: Any) -> Self:
        """From the training rows, as they were recorded."""
        first = np.flatnonzero(~response.continues)[np.cumsum(~response.continues) - 1]
        waits = response.time - (0 if response.entry is None else response.entry[first])
        ranking_times = np.quantile(waits[response.event], _RANKING_SHARES)
        steps = np.union1d(0, response.time[~response.is_censored])
        return cls(response.outcome, ranking_times, steps if response.left is None else None)

    def predictions(self, model: Any, X: pd.DataFrame, times: ArrayLike = ()) -> Predictions:
        """By some times after each row's `ENTRY`. The risk is a log cumulative hazard."""
        entry, X = X[ENTRY].to_numpy(), X.drop(columns=ENTRY)
        asked = entry[:, None] + np.concatenate([[0], self.ranking_times, np.ravel(times)])
        if self.steps is not None and not model.extrapolates:
            asked = self.steps[np.searchsorted(self.steps, asked * (1 + 1e-12), "right") - 1]
        if (curves := given_first_time(model, X, asked, self.outcome, self.most_times)) is None:
            return model.predictions(X, NO_TIMES)
        ranked, wanted = np.split(curves, [len(self.ranking_times)], axis=1)
        event_free = self.outcome.event_free_probability(ranked).mean(axis=1)
        risk = np.log(np.maximum(-np.log(np.maximum(event_free, _TINY)), _TINY))
        return Predictions(risk, np.ascontiguousarray(wanted))


def given_first_time(
    model: Any, X: pd.DataFrame, asked: NDArray, outcome: Any, most_times: int = _MOST_TIMES
) -> NDArray | None:
    """Each row's curve at its later `asked` times, given no event by the first of them.

    Under competing risks, the model also has `event_free`.
    """
    if (curves := at_own_times(model.predictions, X, asked, most_times)) is None:
        return None
    at_first, later = curves[:, :1], curves[:, 1:]
    if outcome.name == "survival":
        return np.minimum(later / np.maximum(at_first, _TINY), 1)
    event_free: Any = at_own_times(model.event_free, X, asked[:, :1], most_times)
    return ((later - at_first) / np.maximum(event_free, _TINY)).clip(0, 1)


def at_own_times(
    predict: Any, X: pd.DataFrame, asked: NDArray, most_times: int = _MOST_TIMES
) -> NDArray | None:
    """Each row's curve at that row's `asked` times; or None, from a model that has no curves."""
    if (asked == asked[0]).all():
        return predict(X, asked[0]).probability
    grid = np.unique(asked)
    if len(grid) > most_times:
        grid = grid[np.linspace(0, len(grid) - 1, most_times).round().astype(int)]
    place = np.interp(asked, grid, np.arange(len(grid)))
    below = place.astype(int)
    values = np.empty(asked.shape)
    for rows in np.array_split(np.arange(len(X)), len(X) * len(grid) // _MOST_CELLS + 1):
        if (curves := predict(X.iloc[rows], grid).probability) is None:
            return None
        low, high = (
            np.take_along_axis(curves, each.clip(max=len(grid) - 1), axis=1)
            for each in (below[rows], below[rows] + 1)
        )
        values[rows] = low + (place - below)[rows] * (high - low)
    return values
