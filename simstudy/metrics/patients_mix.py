"""The patients over whom a standardised estimand is averaged, and their weights."""

from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.outcomes import Survival
from simstudy.outcomes.conditional import at_own_times
from simstudy.outcomes.sample import Sample

_ENTRY_TIMES = 30  # that stand for all the entries, in a variance
RAREST_ENTRY = 0.01  # a chance of surviving until entry, which bounds a patient's weight


class WeightedRisks(NamedTuple):
    """A sum of predicted risks."""

    X: pd.DataFrame
    times: NDArray  # rising
    weights: NDArray  # by row and time

    def plus(self, X: pd.DataFrame, times: NDArray, weights: NDArray) -> Self:
        """And of further rows, each at about its own time."""
        grid = np.unique(np.quantile(times[times > 0], np.linspace(0, 1, _ENTRY_TIMES)))
        all_times = np.union1d(self.times, grid)
        table = np.zeros((len(self.X) + len(X), len(all_times)))
        table[: len(self.X), np.searchsorted(all_times, self.times)] = self.weights
        nearest = np.interp(times, all_times, np.arange(len(all_times))).round().astype(int)
        table[np.arange(len(self.X), len(table)), nearest] = weights * (times > 0)
        return type(self)(pd.concat([self.X, X], ignore_index=True), all_times, table)


def patients_mix(model: Any, train: Sample[Any]) -> tuple[pd.DataFrame, NDArray, NDArray | None]:
    """Rows, their shares of the population, and any chances of surviving until their entry.

    Those who entered stand for those who did not.
    """
    if not any(train.response.recording):
        return *distinct_rows(train.X), None
    entering = None
    if train.response.recording.has_entry:
        predict = model.predictions if train.outcome is Survival else model.event_free
        entering = at_own_times(predict, train.X, train.response.entry[:, None])
    if entering is None:
        return train.X, np.full(len(train), 1 / len(train)), None
    entering = entering[:, 0].clip(min=RAREST_ENTRY)
    return train.X, 1 / entering / np.sum(1 / entering), entering


def distinct_rows(X: pd.DataFrame) -> tuple[pd.DataFrame, NDArray]:
    """The distinct rows, and the share of the patients who have each."""
    keys = pd.util.hash_pandas_object(X, index=False) if X.shape[1] else np.zeros(len(X))
    _, first, counts = np.unique(keys, return_index=True, return_counts=True)
    return X.iloc[first], counts / len(X)
