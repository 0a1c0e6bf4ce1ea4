"""What a source of data hands to the models and the measures."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.privacy import redacted
from simstudy.data.outcomes import has_times

Streams = Callable[[int, str], np.random.Generator]  # by replicate and role, such as "train/event"
PATIENT = "patient"  # the name of an index that tells which rows are of one patient
Schema = Mapping[str, Collection[str] | None]  # each covariate's levels, or None for a number


class Predictions(NamedTuple):
    """A model's view of some patients."""

    risk: NDArray  # higher is worse
    survival: NDArray | None = None  # rows by times
    probability: NDArray | None = None  # of a binary outcome; a model that only ranks has neither


class Predictor(Protocol):
    """A fitted model, or the truth."""

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions: ...


class Truth(Predictor, Protocol):
    """What only a simulation knows."""

    @property
    def has_real_rows(self) -> bool:
        """Whether its patients' covariates are rows of a user's table."""

    def panel(self) -> pd.DataFrame:
        """The covariates of a few patients, who are the same in every replicate."""


class Sample(NamedTuple):
    """Patients' covariates and outcomes."""

    X: pd.DataFrame
    y: NDArray
    events: int

    def table(self) -> pd.DataFrame:
        times = {"time": self.y["time"]} if has_times(self.y) else {}
        return self.X.reset_index(drop=True).assign(**times, event=self.y["event"].astype(int))

    @classmethod
    def of(cls, X: pd.DataFrame, y: NDArray) -> "Sample":
        return cls(X, y, int(np.count_nonzero(y["event"])))

    def among(self, rows: NDArray) -> "Sample":
        return Sample.of(self.X.iloc[rows], self.y[rows])


class Once(dict[str, Any]):
    """Values by name, each computed for the first that asks."""

    def __call__(self, name: str, compute: Callable[[], Any]) -> Any:
        if name not in self:
            self[name] = compute()
        return self[name]


@dataclass(frozen=True)
class Replicate:
    """One draw of the data, which every model sees."""

    train: Sample
    test: Sample
    truth: Truth | None = None
    # If set, each test row is predicted by a fit of its own, and the predictions are pooled.
    parts: Callable[[], Iterator[tuple[Sample, NDArray, pd.DataFrame]]] | None = None
    once: Once = field(default_factory=Once, repr=False, compare=False)  # shared by the models

    @property
    def is_split(self) -> bool:
        """Whether the test rows are a part of a user's table, and so may be very few."""
        return self.truth is None and self.parts is None

    def storable(self, message: str) -> str:
        """The message of a model or a measure, which must not quote a real patient's row."""
        if self.truth and not self.truth.has_real_rows:
            return message
        hidden = redacted(message, self.train.X)
        return message if hidden == message else f"{hidden} (replay shows what # hides)"


class Fact(NamedTuple):
    """Something true of a whole cell, which the results keep beside the replicates' numbers."""

    label: str
    value: Any
    dims: tuple[str, ...] = ()


class Source(Protocol):
    """Where one cell's data come from."""

    @property
    def rows(self) -> int:
        """Of the training and test data together."""

    def draw(self, replicate: int, streams: Streams) -> Replicate: ...

    def shrunk(self, factor: float) -> "Source":
        """The same with fewer rows, to time a trial on."""

    def implied(self) -> dict[str, float]:
        """What the user may want to know before a run, by its heading."""

    def coordinates(self, replicates: range) -> dict[str, Any]:
        """Further labels of the replicates, as xarray takes them."""

    def facts(self, horizons: NDArray, effects: tuple[str, ...], panel: bool) -> dict[str, Fact]:
        """By the name of their variable. Refuse a horizon that the data cannot reach."""
