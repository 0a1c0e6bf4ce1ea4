"""Maximise a concave log likelihood by Newton's method, and notice where it has no maximum."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from simstudy.kernels.regression import cholesky

MAX_ITERATIONS = 50
MAX_HALVINGS = 30
ROUNDING = 1e-12  # the share of a log likelihood by which a good step may seem to lower it
_CONVERGED = 1e-9  # twice the rise in log likelihood that the next step promises
_NEAR = 0.5  # the same, from where one more step is near enough for a posterior draw
SETTLED = 1e-7  # a step too small to change the likelihood or the standard errors
_STILL_MOVING = 1e-4  # a step this large, once the likelihood is flat, is heading for infinity
_WIDE = 16  # parameters, from which an information matrix costs several scores
_SLOW = 1 / 3  # a secant step leaves this share of the promised rise. Under separation it is 1/2.


class Point(NamedTuple):
    """The log likelihood at some parameters, and its derivatives."""

    parameters: NDArray
    value: float
    score: NDArray
    information: NDArray  # empty, unless it was asked for


Objective = Callable[[NDArray, bool], Point]  # of the parameters, and whether to give information
NO_INFORMATION = np.empty((0, 0))


class Maximum(NamedTuple):
    parameters: NDArray
    value: float
    variance: NDArray  # the inverse of the information matrix
    infinite: NDArray[np.bool_]  # the parameters that were still moving at the end
    converged: bool


def maximise(objective: Objective, start: Point) -> Maximum:
    """Climb from a point whose information is positive definite. Parameters are of order 1."""
    point = start
    if (variance := _inverse(point.information)) is None:
        variance = np.linalg.inv(point.information)
    converged = False
    for _ in range(MAX_ITERATIONS):
        change = variance @ point.score
        if np.abs(change).max(initial=0) < SETTLED:
            point = point._replace(parameters=point.parameters + change)
            converged = True
            break
        converged = change @ point.score < _CONVERGED
        if converged or len(change) < _WIDE:
            higher = _ascend(objective, point, change, with_information=True)
        else:
            higher = _secant_steps(objective, point, variance)
        if higher is None:
            break
        point = higher
        inverse = _inverse(point.information)
        if inverse is None:
            converged = False
            break
        variance = inverse
        if converged:
            break
    moving = np.abs(variance @ point.score) > _STILL_MOVING * np.abs(point.parameters).clip(min=1)
    return Maximum(point.parameters, float(point.value), variance, moving, bool(converged))


def near_maximum(objective: Objective, parameters: NDArray) -> tuple[NDArray, NDArray]:
    """A strictly concave objective's maximum, within a fraction of an SE, and the information.

    From a start that is near, as in a sampler, this costs one or two evaluations.
    """
    point = objective(parameters, True)
    for _ in range(MAX_ITERATIONS):
        change = np.linalg.solve(point.information, point.score)
        if change @ point.score < _NEAR:
            return point.parameters + change, point.information
        if (higher := _ascend(objective, point, change, with_information=True)) is None:
            break
        point = higher
    return point.parameters, point.information


def _inverse(information: NDArray, least: float = 0.0) -> NDArray | None:
    """None, unless each column adds more than `least` to the information of those before it."""
    if len(information) <= cholesky.MOST_ROWS:
        inverse = np.array(information, float, order="C")
        return inverse if cholesky.invert(inverse, float(least)) else None
    factor, failed = lapack.dpotrf(information)
    if failed or not (factor.diagonal() ** 2 > least).all():
        return None
    upper = lapack.dpotri(factor, overwrite_c=True)[0]
    return upper + np.triu(upper, 1).T


def _ascend(
    objective: Objective, point: Point, change: NDArray, with_information: bool
) -> Point | None:
    """Take the step, halving it until the likelihood does not fall by more than rounding."""
    floor = point.value - ROUNDING * abs(point.value)
    for _ in range(MAX_HALVINGS):
        trial = objective(point.parameters + change, with_information)
        if floor <= trial.value < np.inf and np.isfinite(trial.score).all():
            return trial
        change = change / 2
    return None


def _secant_steps(objective: Objective, start: Point, variance: NDArray) -> Point | None:
    """A Newton step, and then BFGS steps, which need only the score, for as long as they pay."""
    point = start
    change = variance @ point.score
    for _ in range(MAX_ITERATIONS):
        promised = change @ point.score
        higher = _ascend(objective, point, change, with_information=False)
        if higher is None:
            break
        moved = higher.parameters - point.parameters
        variance = _updated(variance, moved, point.score - higher.score)
        point = higher
        change = variance @ point.score
        if change @ point.score > _SLOW * promised or np.abs(change).max() < SETTLED / 4:
            break
    return None if point is start else objective(point.parameters, True)


def _updated(variance: NDArray, moved: NDArray, fall_in_score: NDArray) -> NDArray:
    """The BFGS update of an inverse information matrix."""
    curvature = moved @ fall_in_score
    if not curvature > 0:
        return variance
    implied = variance @ fall_in_score
    direction = (1 + fall_in_score @ implied / curvature) / 2 * moved - implied
    half = np.multiply.outer(moved / curvature, direction)
    return variance + half + half.T


def is_positive_definite(matrix: NDArray, least: float = 0.0) -> bool:
    """Whether each column adds more than `least` to the information of those before it."""
    if len(matrix) <= cholesky.MOST_ROWS:
        return _inverse(matrix, least) is not None
    factor, failed = lapack.dpotrf(matrix)
    return not failed and bool((factor.diagonal() ** 2 > least).all())
