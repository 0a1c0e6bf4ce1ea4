"""Boosting's criterion: the fall in a loss that one Newton step in each leaf would bring.

With unit weights and no penalty, it is the fall in squared error. Its sums add up over bins.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.lanes import Lanes

RESIDUAL, WEIGHT, COUNT = 0, 1, 2  # the loss's negative gradient, its curvature, and 1
TERMS = 4  # those three, padded to a vector
_LONGEST_STEP = 4.0  # in log odds or log hazard
_NO_WEIGHT = 1e-12


class NewtonStep(NamedTuple):
    terms: NDArray[np.float64]  # rows by TERMS. They are all 0 for a row that a tree leaves out
    penalty: float  # on the square of a leaf's value

    @classmethod
    def of(cls, rows: int, penalty: float) -> "NewtonStep":
        return cls(lanes.aligned_zeros((rows, TERMS), np.float64), max(penalty, _NO_WEIGHT))


@step
def terms_of(table: NDArray, number: int) -> Lanes:
    return lanes.load(table, number * TERMS, TERMS)


@step
def fall_in_loss(criterion: NewtonStep, sums: Lanes) -> float:
    residual = lanes.element(sums, RESIDUAL)
    return residual * residual / (abs(lanes.element(sums, WEIGHT)) + criterion.penalty)


@step
def leaf_step(criterion: NewtonStep, rows: NDArray) -> float:
    sums = lanes.repeat(0.0, TERMS)
    for position in range(len(rows)):
        sums += terms_of(criterion.terms, rows[position])
    newton = lanes.element(sums, RESIDUAL) / (lanes.element(sums, WEIGHT) + criterion.penalty)
    return min(max(newton, -_LONGEST_STEP), _LONGEST_STEP)
