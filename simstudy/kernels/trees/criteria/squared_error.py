"""The fall in squared error. For a response of 0 and 1, that is Gini's rule."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, method, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.candidates import WIDTH, Candidates, sends_left
from simstudy.kernels.trees.lanes import BLOCK, Lanes


class SquaredError(NamedTuple):
    response: NDArray[np.float32]  # by row
    in_node: NDArray[np.float32]  # the same by position in a node

    @classmethod
    def of(cls, response: NDArray) -> "SquaredError":
        return cls(response.astype(np.float32), lanes.padded(len(response), np.float32))

    @method
    def score_node(self, rows: NDArray) -> bool:
        first, varies = self.response[rows[0]], 0
        for start in range(0, len(rows), BLOCK):
            response = lanes.gather(self.response, rows, start)
            lanes.store(self.in_node, start, response)
            present = lanes.first_bits(len(rows) - start)
            varies |= present & ((response < first) | (response > first))
        return varies != 0

    @method
    def sweep_candidates(self, rows: NDArray, candidates: Candidates) -> tuple[Lanes, Lanes]:
        left = left_sum = lanes.repeat(np.float32(0), WIDTH)
        total = np.float32(0)
        for position in range(len(rows)):
            sent = sends_left(candidates, index(rows[position]))
            left = lanes.add_where(sent, left, np.float32(1))
            left_sum = lanes.add_where(sent, left_sum, self.in_node[position])
            total += self.in_node[position]
        size = lanes.repeat(np.float32(len(rows)), WIDTH)
        return left, _fall(left, left_sum, size, total)

    @method
    def scan_cuts(self, positions: NDArray, gains: NDArray) -> None:
        total = 0.0
        for cut in range(len(positions)):
            total += self.in_node[index(positions[cut])]
            gains[cut] = total
        for cut in range(len(positions)):
            gains[cut] = _fall(cut + 1.0, gains[cut], np.float64(len(positions)), total)

    @method
    def observed_and_expected(self, rows: NDArray, position: int) -> tuple[float, float]:
        return np.float64(self.in_node[position]), 1.0


@step
def _fall(left: Lanes, left_sum: Lanes, size: Lanes, total: float) -> Lanes:
    """For numbers or for lanes."""
    excess = left_sum * size - left * total
    return excess * excess / (left * (size - left) * size)
