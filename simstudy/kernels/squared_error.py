"""The weighted squared error of many columns of probabilities, in one pass."""

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel


def mean_squared_error(ones: NDArray, zeros: NDArray, probability: NDArray) -> NDArray:
    """For each column. All are rows by columns: the weights of outcomes 1 and 0, and P(1)."""
    totals = np.zeros(probability.shape[1])
    _add_up(*(np.require(each, float, ["C", "W"]) for each in (ones, zeros, probability)), totals)
    return totals / len(probability)


@kernel
def _add_up(ones: NDArray, zeros: NDArray, probability: NDArray, totals: NDArray) -> None:
    for row in range(len(probability)):
        for column in range(len(totals)):
            chance = probability[row, column]
            totals[column] += ones[row, column] * (1 - chance) ** 2 + zeros[row, column] * chance**2
