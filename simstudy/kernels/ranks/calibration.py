"""Group rows by their predictions, and take each group's Kaplan-Meier estimate at one time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel


class Groups(NamedTuple):
    """By group, from the lowest predictions. An empty group has a size of 0."""

    size: NDArray
    predicted: NDArray  # the sum of the predictions
    survival: NDArray
    greenwood: NDArray  # the variance of log survival


def quantile_groups(predicted: NDArray, count: int) -> NDArray[np.int64]:
    """Each row's group, from 0. Equal predictions all go where their mean rank falls."""
    group = np.empty(len(predicted), np.int64)
    _assign(predicted, np.argsort(predicted), count, group)
    return group


def kaplan_meier_by_group(
    time: NDArray,
    event: NDArray,
    order: NDArray,
    predicted: NDArray,
    group: NDArray,
    horizon: float,
    count: int,
) -> Groups:
    """`order` sorts the rows by rising time, with events before censorings at the same time."""
    table = np.zeros((5, count))
    _tally(time, event, order, predicted, group, float(horizon), table)
    return Groups(*table[:4])


@kernel
def _assign(predicted: NDArray, order: NDArray, count: int, group: NDArray) -> None:
    start = 0
    for stop in range(1, len(order) + 1):
        if stop == len(order) or predicted[order[stop]] != predicted[order[start]]:
            number = (count * (start + 1 + stop) - 1) // (2 * len(order))
            for position in range(start, stop):
                group[order[position]] = number
            start = stop


@kernel
def _tally(
    time: NDArray,
    event: NDArray,
    order: NDArray,
    predicted: NDArray,
    group: NDArray,
    horizon: float,
    table: NDArray,
) -> None:
    """Tied events may be taken one by one, since both the product and the sum telescope."""
    size, total, survival, greenwood, at_risk = table[0], table[1], table[2], table[3], table[4]
    for row in range(len(group)):
        size[group[row]] += 1
        total[group[row]] += predicted[row]
    for number in range(len(size)):
        survival[number], at_risk[number] = 1, size[number]
    for row in order:
        if time[row] > horizon:
            break
        number = group[row]
        if event[row]:
            survival[number] *= 1 - 1 / at_risk[number]
            greenwood[number] += 1 / (at_risk[number] * (at_risk[number] - 1))
        at_risk[number] -= 1
