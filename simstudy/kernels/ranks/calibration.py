"""Group rows by their predictions, and take each group's Kaplan-Meier estimate at one time."""

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel
from simstudy.kernels.ranks.ranking import Ranker


def quantile_groups(predicted: NDArray, count: int, ranker: Ranker | None = None) -> NDArray:
    """Each row's group, from 0. Equal predictions all go where their mean rank falls."""
    rank = (ranker or Ranker())(predicted)
    tied = np.bincount(rank)
    twice_mean_rank = 2 * np.cumsum(tied) - tied + 1
    return ((count * twice_mean_rank - 1) // (2 * len(rank)))[rank]


def kaplan_meier_by_group(event: NDArray, group: NDArray, size: NDArray) -> tuple[NDArray, NDArray]:
    """Each group's survival, and Greenwood's variance of its logarithm.

    The rows are those that leave by the time asked for, in order of rising time, with events before
    censorings at the same time. `size` counts all of each group's rows.
    """
    survival = np.ones(len(size))
    greenwood = np.zeros(len(size))
    _multiply_out(event, group, size.astype(float), survival, greenwood)
    return survival, greenwood


@kernel
def _multiply_out(
    event: NDArray, group: NDArray, at_risk: NDArray, survival: NDArray, greenwood: NDArray
) -> None:
    """Tied events may be taken one by one, since both the product and the sum telescope."""
    for row in range(len(event)):
        number = group[row]
        if event[row]:
            survival[number] *= 1 - 1 / at_risk[number]
            greenwood[number] += 1 / (at_risk[number] * (at_risk[number] - 1))
        at_risk[number] -= 1
