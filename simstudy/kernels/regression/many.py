"""One regression for each of many samples, by Newton steps that they all take together.

No step is halved, and no term is dropped. A sample that needs such care does not settle, and is
left to `newton.fit`. One that does settle is at the maximum, since the likelihood is concave.

`terms` are terms by samples by rows. No sample's numbers depend on the others.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import dot, index, kernel, step
from simstudy.kernels.regression.ascent import SETTLED
from simstudy.kernels.regression.cholesky import invert_root
from simstudy.kernels.regression.cox import RiskSets
from simstudy.kernels.regression.parametric import Distribution, starting_point

MOST_TERMS = 32  # beyond which BLAS gives one sample's information sooner
_MOST_STEPS = 10
_LEAST_PIVOT = 1e-6  # of the information, for each row. A term with less is nearly redundant
_LONGEST_STEP = 10
_MOVING, _SETTLED, _LEFT = range(3)


class Fits(NamedTuple):
    """Samples by terms. A sample that did not settle has NaN."""

    coefficients: NDArray
    standard_errors: NDArray


class _Derivatives(NamedTuple):
    """The score is X residuals, and the information X diag(variance) X' - MM'."""

    residuals: NDArray  # samples by rows
    variance: NDArray
    means: NDArray  # M, with the samples' columns end to end
    first_mean: NDArray
    log_weight: NDArray  # by sample: the likelihood also has this times the last parameter's log


def fit_cox(columns: list[NDArray], order: NDArray, risk_sets: RiskSets) -> Fits:
    """Each sample is a stratum of the `risk_sets`, with the `columns` in this `order`."""
    terms, scale = _standardised(columns, order)
    end_to_end, none = terms.reshape(len(terms), -1), np.zeros(len(order))

    def derivatives(risk: NDArray) -> _Derivatives:
        risk -= risk.max(axis=1, keepdims=True)  # so that every sample has the same reference
        at = risk_sets.evaluate(risk.ravel(), end_to_end)
        assert at.means is not None
        by_sample = at.residuals.reshape(risk.shape), at.variance.reshape(risk.shape)
        return _Derivatives(*by_sample, at.means, risk_sets.table.first_event, none)

    fits = _maximise(terms, np.zeros(scale.shape), derivatives)
    return Fits(fits.coefficients / scale, fits.standard_errors / scale)


def fit_parametric(
    columns: list[NDArray], order: NDArray, time: NDArray, event: NDArray, law: Distribution
) -> Fits:
    """The g of `parametric.fit`. `time` and `event` are samples by rows, in this `order`."""
    log_time = np.empty(order.size)
    log_time[order] = np.log(time)
    terms, scale = _standardised([log_time, *columns, log_time], order)
    terms[0] = 1
    events = event.sum(axis=1, dtype=float)
    no_means = np.empty((len(terms), 0)), np.zeros(len(order) + 1, int)

    def derivatives(z: NDArray) -> _Derivatives:
        _, slope, curvature = law.contributions(z.ravel(), event.ravel())
        return _Derivatives(slope.reshape(z.shape), curvature.reshape(z.shape), *no_means, events)

    start = np.zeros(scale.shape)
    start[:, 0], start[:, -1] = starting_point(terms[-1], events)
    return Fits(*((each / scale)[:, 1:-1] for each in _maximise(terms, start, derivatives)))


def linear_predictors(terms: NDArray, coefficients: NDArray) -> NDArray:
    """Samples by rows, from coefficients that are samples by terms."""
    risk = np.zeros(terms.shape[1:])
    _add_terms(terms, np.ascontiguousarray(coefficients), risk)
    return risk


def _standardised(columns: list[NDArray], order: NDArray) -> tuple[NDArray, NDArray]:
    """The terms; and as samples by terms, their SDs."""
    terms, scale = np.empty((len(columns), *order.shape)), np.empty((len(columns), len(order)))
    ones = np.ones(order.shape[1])
    for column, term, spread in zip(columns, terms, scale, strict=True):
        _standardise(np.require(column, float, ["C", "W"]), order, ones, term, spread)
    return terms, scale.T


def _maximise(terms: NDArray, start: NDArray, at: Callable[[NDArray], _Derivatives]) -> Fits:
    fits = Fits(start, np.empty(start.shape))
    state = np.full(len(start), _MOVING)
    work = np.empty(terms.shape[2]), np.empty((len(terms) + 2, len(terms)))
    for _ in range(_MOST_STEPS):
        _take_steps(terms, at(linear_predictors(terms, fits.coefficients)), fits, state, *work)
        if not (state == _MOVING).any():
            break
    return Fits(*(np.where(state[:, None] == _SETTLED, each, np.nan) for each in fits))


@kernel
def _standardise(
    column: NDArray, order: NDArray, ones: NDArray, term: NDArray, spread: NDArray
) -> None:
    """A constant becomes zero."""
    rows = len(ones)
    for sample in range(len(order)):
        own, first = term[sample], column[order[sample, 0]]
        for row in range(rows):
            own[row] = column[index(order[sample, row])] - first
        mean = dot(own, ones) / rows
        for row in range(rows):
            own[row] -= mean
        spread[sample] = math.sqrt(dot(own, own) / rows)
        factor = 1 / spread[sample] if spread[sample] > 0 else 0.0
        for row in range(rows):
            own[row] *= factor


@kernel
def _add_terms(terms: NDArray, coefficients: NDArray, risk: NDArray) -> None:
    for sample in range(len(risk)):
        own = risk[sample]
        for term in range(len(terms)):
            values, coefficient = terms[term, sample], coefficients[sample, term]
            for row in range(len(own)):
                own[row] += coefficient * values[row]


@kernel
def _take_steps(
    terms: NDArray, at: _Derivatives, fits: Fits, state: NDArray, weighted: NDArray, work: NDArray
) -> None:
    """One step for each sample that is still moving. One that is left goes back to no effects."""
    count = len(terms)
    information, score, change = work[:count], work[count], work[count + 1]
    for sample in range(len(state)):
        if state[sample] != _MOVING:
            continue
        parameters = fits.coefficients[sample]
        _differentiate(terms, at, sample, weighted, score, information)
        weight = at.log_weight[sample]
        if weight > 0:
            score[-1] += weight / parameters[-1] if parameters[-1] > 0 else np.nan
            information[-1, -1] += weight / parameters[-1] ** 2
        is_sound = invert_root(information, _LEAST_PIVOT * len(weighted))
        largest = _step(information, score, change, parameters, fits.standard_errors[sample])
        if not (is_sound and largest < _LONGEST_STEP):
            state[sample] = _LEFT
            parameters[:] = 0
        elif largest < SETTLED:
            state[sample] = _SETTLED


@step
def _differentiate(
    terms: NDArray,
    at: _Derivatives,
    sample: int,
    weighted: NDArray,
    score: NDArray,
    information: NDArray,
) -> None:
    """Fill the score, and the lower triangle of the information."""
    first, last = at.first_mean[sample], at.first_mean[sample + 1]
    variance = at.variance[sample]
    for term in range(len(terms)):
        values, means = terms[term, sample], at.means[term][first:last]
        score[term] = dot(values, at.residuals[sample])
        for row in range(len(values)):
            weighted[row] = values[row] * variance[row]
        for other in range(term + 1):
            products = dot(weighted, terms[other, sample])
            information[term, other] = products - dot(means, at.means[other][first:last])


@step
def _step(
    root: NDArray, score: NDArray, whitened: NDArray, parameters: NDArray, errors: NDArray
) -> float:
    """Add root' root score to the parameters, and fill their errors. Give the longest move."""
    for row in range(len(root)):
        whitened[row] = dot(root[row][: row + 1], score)
    moved = 0.0
    for term in range(len(root)):
        change = variance = 0.0
        for row in range(term, len(root)):
            change += root[row, term] * whitened[row]
            variance += root[row, term] ** 2
        parameters[term] += change
        errors[term] = math.sqrt(variance)
        moved = np.inf if math.isnan(change) else max(moved, abs(change))
    return moved
