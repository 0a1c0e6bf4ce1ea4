"""The samples of many replicates in one set of arrays, so that they share the cost of Python."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.ranks.ties import may_have_near_ties, merge_near_ties
from simstudy.outcomes.arrays import require_times

NEVER_ENROLLED = -1.0  # the time of a patient who is no part of a sample, and so in no risk set


@dataclass(frozen=True)
class Samples:
    """Right-censored samples with no missing values. `time` and `event` are samples by rows.

    Each sample's rows are by falling time, and at one time the censored come first.

    >>> samples = Samples.of({"x": np.arange(4.0)}, np.array([[1.0, 2], [4, 3]]), np.eye(2) > 0)
    >>> samples.time.tolist(), samples.sorted(samples.patients["x"]).tolist()
    ([[2.0, 1.0], [4.0, 3.0]], [[1.0, 0.0], [2.0, 3.0]])
    """

    patients: Mapping[str, Any]  # each covariate as it was drawn, with the samples end to end
    order: NDArray  # samples by rows: each one's place among those
    time: NDArray
    event: NDArray[np.bool_]
    sizes: NDArray  # the patients who were enrolled

    @classmethod
    def of(
        cls,
        patients: Mapping[str, Any],
        time: NDArray,
        event: NDArray,
        enrolled: NDArray | None = None,
    ) -> Self:
        """From samples by rows, in the order of the `patients`."""
        count, rows = time.shape
        sizes = np.full(count, rows) if enrolled is None else enrolled.sum(axis=1)
        require_times(time.ravel() if enrolled is None else time[enrolled])
        if enrolled is not None:
            time, event = np.where(enrolled, time, NEVER_ENROLLED), event & enrolled
        order = _latest_first(time, event) + rows * np.arange(count)[:, None]
        time, event = time.take(order), event.take(order)
        for sample in np.flatnonzero(may_have_near_ties(time)):
            own = sample, slice(sizes[sample])
            time[own] = merge_near_ties(time[own])
            anew = _latest_first(time[own], event[own])
            order[own], event[own] = order[own][anew], event[own][anew]
        return cls(patients, order, time, event, sizes)

    def __len__(self) -> int:
        return len(self.time)

    def sorted(self, column: NDArray) -> NDArray:
        """One value for each of the `patients`, as samples by rows."""
        return column.take(self.order)

    @property
    def first_row(self) -> NDArray:
        """Of each sample when they are laid end to end, and then the number of rows."""
        return self.time.shape[1] * np.arange(len(self) + 1)

    @property
    def events(self) -> NDArray:
        return np.count_nonzero(self.event, axis=1)


def _latest_first(time: NDArray, event: NDArray) -> NDArray:
    """A time sorts as its bits do. An event is the next float below, which would be a near tie."""
    return np.argsort(event - time.view(np.int64), axis=-1)


class Replicates(NamedTuple):
    """A block's data. If no prediction is scored, `test` is `train`."""

    train: Samples
    test: Samples
    true_risk: Callable[[], NDArray] | None  # of the test `patients`
    is_smooth: bool = True  # whether the training hazard is, so that times cannot lie in clusters
