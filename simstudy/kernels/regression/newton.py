"""Maximise a regression's likelihood by Newton's method, on standardised columns.

For Cox and logistic regression alike, the information matrix is two BLAS products.
"""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

MAX_ITERATIONS = 50
_CONVERGED = 1e-9  # twice the rise in log likelihood that the next step promises
_SETTLED = 1e-7  # a step too small to change the likelihood or the standard errors
_STILL_MOVING = 1e-4  # a step this large, once the likelihood is flat, is heading for infinity
_REDUNDANT = 1e-10  # the share of a column's information that earlier columns leave


class Fit(NamedTuple):
    """A fitted model. A redundant column has a coefficient of 0 and a standard error of NaN."""

    coefficients: NDArray
    standard_errors: NDArray
    log_likelihood: float
    redundant: NDArray[np.bool_]
    infinite: NDArray[np.bool_]
    converged: bool


class Evaluation(NamedTuple):
    """The likelihood at one point. The information is X' diag(variance) X - means' means."""

    value: float
    expected: NDArray  # events expected of each row
    variance: NDArray
    means: NDArray


class Likelihood(Protocol):
    """That of some outcomes. `event`, and the rows that `evaluate` takes, are in `order`."""

    order: NDArray
    event: NDArray

    def evaluate(self, risk: NDArray, design: NDArray | None = None) -> Evaluation: ...


def fit(design: NDArray, outcomes: Likelihood) -> Fit:
    """Fit the columns of `design`, whose rows are in their original order."""
    columns, scale = _standardise(design[outcomes.order])
    likelihood, score, information, kept = _at_zero(columns, outcomes)
    if not kept.all():
        columns = np.ascontiguousarray(columns[:, kept])
        score, information = score[kept], information[np.ix_(kept, kept)]

    beta, converged = np.zeros(len(score)), False
    variance = np.linalg.inv(information)
    for _ in range(MAX_ITERATIONS):
        change = variance @ score
        converged = change @ score < _CONVERGED
        if np.abs(change).max(initial=0) < _SETTLED:
            beta, converged = beta + change, True
            break
        ascent = _ascend(columns, outcomes, beta, change, likelihood.value)
        if ascent is None:
            break
        beta, likelihood = ascent
        score, information = derivatives(columns, outcomes.event, likelihood)
        if not _positive_definite(information):
            converged = False
            break
        variance = np.linalg.inv(information)
        if converged:
            break

    coefficients, errors = np.zeros(len(kept)), np.full(len(kept), np.nan)
    coefficients[kept] = beta / scale[kept]
    errors[kept] = np.sqrt(np.abs(np.diag(variance))) / scale[kept]
    infinite = np.zeros(len(kept), dtype=bool)
    infinite[kept] = np.abs(variance @ score) > _STILL_MOVING * np.maximum(np.abs(beta), 1)
    return Fit(coefficients, errors, float(likelihood.value), ~kept, infinite, bool(converged))


def score_test(design: NDArray, outcomes: Likelihood) -> tuple[float, int]:
    """The chi-squared statistic that no column has an effect, and its degrees of freedom."""
    _, score, information, kept = _at_zero(_standardise(design[outcomes.order])[0], outcomes)
    step = np.linalg.solve(information[np.ix_(kept, kept)], score[kept])
    return float(score[kept] @ step), int(kept.sum())


def _at_zero(
    columns: NDArray, outcomes: Likelihood
) -> tuple[Evaluation, NDArray, NDArray, NDArray]:
    """With no effects: the likelihood, the score, the information, and the independent columns."""
    likelihood = outcomes.evaluate(np.zeros(len(columns)), columns)
    score, information = derivatives(columns, outcomes.event, likelihood)
    return likelihood, score, information, _independent(information, int(outcomes.event.sum()))


def _standardise(design: NDArray) -> tuple[NDArray, NDArray]:
    """In place, where it can be."""
    centred = np.ascontiguousarray(design, float)
    centred -= centred[0].copy()  # a constant column becomes exactly zero
    centred -= centred.mean(axis=0)
    scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    scale[scale == 0] = 1
    centred /= scale
    return centred, scale


def derivatives(columns: NDArray, event: NDArray, at: Evaluation) -> tuple[NDArray, NDArray]:
    """The score and the information matrix."""
    weighted = columns * np.sqrt(np.abs(at.variance))[:, None]
    return (event - at.expected) @ columns, weighted.T @ weighted - at.means.T @ at.means


def _ascend(
    columns: NDArray, outcomes: Likelihood, beta: NDArray, change: NDArray, floor: float
) -> tuple[NDArray, Evaluation] | None:
    """Take the step, halving it until the likelihood does not fall by more than rounding."""
    for _ in range(30):
        trial = outcomes.evaluate(columns @ (beta + change), columns)
        if trial.value >= floor - 1e-12 * abs(floor) and np.isfinite(trial.expected).all():
            return beta + change, trial
        change = change / 2
    return None


def _positive_definite(matrix: NDArray) -> bool:
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix)).all())
    except np.linalg.LinAlgError:
        return False


def _independent(information: NDArray, events: int) -> NDArray[np.bool_]:
    """Which columns add information to those before them: Cholesky's method, skipping the rest."""
    factor, kept = np.zeros_like(information), np.zeros(len(information), dtype=bool)
    for column in range(len(information)):
        rest = information[column:, column] - factor[column:, :column] @ factor[column, :column]
        if rest[0] > _REDUNDANT * events:
            factor[column:, column], kept[column] = rest / np.sqrt(rest[0]), True
    return kept
