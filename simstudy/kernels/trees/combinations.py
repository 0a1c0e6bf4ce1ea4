"""A node's linear combination of covariates (docs/methods.md, "Oblique splits").

Its weights are one Newton step from zero, on the events that the criterion observes and expects.
Under squared error that is least squares, and so for two classes it is Fisher's discriminant. The
step is found by conjugate gradients, each of whose rounds takes time in proportion to the values.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.lanes import BLOCK, Lanes
from simstudy.kernels.trees.nodes import TERM, Covariates, term_values

_SOLVED = 1e-8  # the share of the squared gradient that may be left


def all_terms(covariates: Covariates) -> NDArray:
    """A term for each number, and for each level of a factor. Two levels need only one."""
    levels = covariates.sizes * covariates.is_factor
    counts = np.where(levels > 2, levels, 1)
    terms = np.zeros(counts.sum(), TERM)
    terms["feature"] = np.repeat(np.arange(len(counts)), counts)
    terms["level"] = np.repeat(levels - counts.cumsum(), counts) + np.arange(len(terms))
    return terms


class Regression(NamedTuple):
    """Work space, by position in a node and by term. Beyond the node's rows it holds zeros."""

    weights: NDArray[np.float32]
    residuals: NDArray[np.float32]
    fitted: NDArray[np.float32]
    values: NDArray[np.float32]  # by term and position, and centred
    variances: NDArray[np.float64]
    gradient: NDArray[np.float64]
    direction: NDArray[np.float64]
    curvature: NDArray[np.float64]  # the information times the direction
    solution: NDArray[np.float64]

    @classmethod
    def of(cls, terms: int, rows: int) -> "Regression":
        weights, residuals, fitted = lanes.padded((3, rows), np.float32)
        values = lanes.padded((terms, rows), np.float32)
        return cls(weights, residuals, fitted, values, *np.empty((5, terms)))


@step
def start_node(work: Regression, criterion: Any, rows: NDArray) -> float:
    """Fill in the residuals, and weights that add up to 1. Returns the expected events."""
    all_observed = all_expected = 0.0
    for position in range(len(rows)):
        observed, expected = criterion.observed_and_expected(rows, position)
        work.residuals[position], work.weights[position] = observed, expected
        all_observed += observed
        all_expected += expected
    for start in range(0, len(rows), BLOCK):
        present = lanes.first_bits(len(rows) - start)
        weights = lanes.where(present, lanes.load(work.weights, start, BLOCK) / all_expected, 0)
        observed = lanes.where(present, lanes.load(work.residuals, start, BLOCK), 0)
        lanes.store(work.weights, start, weights)
        lanes.store(work.residuals, start, observed - weights * all_observed)
    return all_expected


@step
def add_term(work: Regression, place: int, term: Any, codes: NDArray, rows: NDArray) -> bool:
    """Put a term in its place. False if it does not vary among the rows that have any weight."""
    values, mean = work.values[index(place)], _zeros()
    first = lanes.element(term_values(term, codes, rows, 0), 0)
    for start in range(0, len(rows), BLOCK):
        block = term_values(term, codes, rows, start) - first
        lanes.store(values, start, block)
        mean += block * lanes.load(work.weights, start, BLOCK)
    centre, variance, score = _total(mean), _zeros(), _zeros()
    for start in range(0, len(rows), BLOCK):
        block = lanes.load(values, start, BLOCK) - centre
        lanes.store(values, start, block)
        variance += block * block * lanes.load(work.weights, start, BLOCK)
        score += block * lanes.load(work.residuals, start, BLOCK)
    work.variances[place], work.gradient[place] = _total(variance), _total(score)
    return work.variances[place] > _SOLVED * centre * centre


@step
def solve(work: Regression, terms: NDArray, size: int, ridge: float, rounds: int) -> bool:
    """Give the terms their weights, whose sizes add up to 1. False if all would be zero.

    The `ridge` is a share of each term's information that is added to it.
    """
    left = 0.0
    for place in range(len(terms)):
        work.solution[place] = 0
        work.direction[place] = work.gradient[place] / work.variances[place]
        left += work.direction[place] * work.gradient[place]
    at_first = left
    for _ in range(rounds):
        if not left > _SOLVED * at_first:
            break
        length, before, left = left / _bend(work, len(terms), size, ridge), left, 0.0
        for place in range(len(terms)):
            work.solution[place] += length * work.direction[place]
            work.gradient[place] -= length * work.curvature[place]
            left += work.gradient[place] ** 2 / work.variances[place]
        for place in range(len(terms)):
            work.direction[place] *= left / before
            work.direction[place] += work.gradient[place] / work.variances[place]
    total = 0.0
    for place in range(len(terms)):
        total += abs(work.solution[place])
    for place in range(len(terms)):
        terms[place].weight = work.solution[place] / total
    return 0 < total < np.inf


@step
def _bend(work: Regression, terms: int, size: int, ridge: float) -> float:
    """Fill in the curvature, and return its product with the direction."""
    for start in range(0, size, BLOCK):
        fitted = _zeros()
        for place in range(terms):
            fitted += lanes.load(work.values[place], start, BLOCK) * work.direction[place]
        lanes.store(work.fitted, start, fitted * lanes.load(work.weights, start, BLOCK))
    product = 0.0
    for place in range(terms):
        values, sums = work.values[place], _zeros()
        for start in range(0, size, BLOCK):
            sums += lanes.load(values, start, BLOCK) * lanes.load(work.fitted, start, BLOCK)
        penalty = ridge * work.variances[place] * work.direction[place]
        work.curvature[place] = _total(sums) + penalty
        product += work.curvature[place] * work.direction[place]
    return product


@step
def _zeros() -> Lanes:
    return lanes.repeat(np.float32(0), BLOCK)


@step
def _total(sums: Lanes) -> float:
    return np.float64(lanes.element(lanes.sums_to_end(sums), 0))
