"""A step function of time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.kernels.ranks.ties import aligned


class StepCurve(NamedTuple):
    """A function of time that takes `values[0]` first, and `values[k]` from `times[k - 1]` on."""

    times: NDArray
    values: NDArray

    def at(self, time: ArrayLike) -> NDArray:
        return self.values[np.searchsorted(self.times, aligned(time, self.times), side="right")]

    def just_before(self, time: ArrayLike) -> NDArray:
        return self.values[np.searchsorted(self.times, aligned(time, self.times), side="left")]


def yet_to_enter(entry: NDArray, times: NDArray) -> NDArray:
    """How many rows are not yet at risk at each time. A row is from just after its entry."""
    late = np.sort(entry[entry > 0])
    return len(late) - np.searchsorted(late, times)
