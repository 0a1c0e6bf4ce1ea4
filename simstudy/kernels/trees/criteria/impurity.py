"""The fall in Zhang's (1995) impurity: the spread of the times, plus the entropy of the status."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, method, step


class Impurity(NamedTuple):
    time: NDArray[np.float64]  # by row
    event: NDArray[np.int32]
    x_log_x: NDArray[np.float64]  # of 0, 1, 2, ...
    rows: NDArray[np.int32]  # of the node

    @classmethod
    def of(cls, time: NDArray, event: NDArray) -> "Impurity":
        counts = np.arange(len(time) + 1.0)
        x_log_x = counts * np.log(np.maximum(counts, 1))
        return cls(time, event.astype(np.int32), x_log_x, np.empty(len(time), np.int32))

    @method
    def score_node(self, rows: NDArray) -> bool:
        events = 0
        for position in range(len(rows)):
            self.rows[position] = rows[position]
            events += self.event[index(rows[position])]
        return events > 0

    @method
    def scan_cuts(self, positions: NDArray, gains: NDArray) -> None:
        sums = (0, 0, 0.0, 0.0)
        for cut in range(len(positions) - 1, -1, -1):
            gains[cut] = -_weighted_impurity(self, sums)
            sums = _with_row(self, sums, positions[cut])
        whole = _weighted_impurity(self, sums)
        sums = (0, 0, 0.0, 0.0)
        for cut in range(len(positions)):
            sums = _with_row(self, sums, positions[cut])
            gains[cut] += whole - _weighted_impurity(self, sums)

    @method
    def observed_and_expected(self, rows: NDArray, position: int) -> tuple[float, float]:
        return np.float64(self.event[rows[position]]), self.time[rows[position]]


_Sums = tuple[int, int, float, float]  # of rows, events, times and squared times


@step
def _with_row(criterion: Impurity, sums: _Sums, position: int) -> _Sums:
    size, events, total, squares = sums
    row = index(criterion.rows[index(position)])
    time = criterion.time[row]
    return size + 1, events + criterion.event[row], total + time, squares + time * time


@step
def _weighted_impurity(criterion: Impurity, sums: _Sums) -> float:
    size, events, total, squares = sums
    x_log_x = criterion.x_log_x
    entropy = x_log_x[index(size)] - x_log_x[index(events)] - x_log_x[index(size - events)]
    return size - total * total / max(squares, 1e-300) + entropy
