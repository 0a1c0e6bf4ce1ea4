"""Maximise Cox's partial likelihood by Newton's method (docs/methods.md, "Cox regression").

Rows are sorted by falling time and the columns are standardised. One compiled pass over the risk
sets leaves the information matrix as two BLAS products.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel

MAX_ITERATIONS = 50
_CONVERGED = 1e-9  # twice the rise in log likelihood that the next step promises
_SETTLED = 1e-7  # a step too small to change the likelihood or the standard errors
_STILL_MOVING = 1e-4  # a step this large, once the likelihood is flat, is heading for infinity
_REDUNDANT = 1e-10  # the share of a column's information that earlier columns leave


class CoxFit(NamedTuple):
    """A fitted model. A redundant column has a coefficient of 0 and a standard error of NaN."""

    coefficients: NDArray
    standard_errors: NDArray
    log_likelihood: float
    redundant: NDArray[np.bool_]
    infinite: NDArray[np.bool_]
    converged: bool


class RiskSets:
    """The outcomes in order of falling time, and the rule for tied events."""

    def __init__(self, time: NDArray, event: NDArray, efron: bool = True) -> None:
        self.order = np.argsort(-time)
        self.time, self.event = time[self.order].astype(float), event[self.order].astype(bool)
        self.efron = efron

    def evaluate(self, risk: NDArray, design: NDArray | None = None) -> "Likelihood":
        """The likelihood at sorted rows' linear predictors, with its parts for `design`."""
        design = np.empty((len(risk), 0)) if design is None else design
        reference = risk.max()
        weight = np.exp(risk - reference)
        hazard, unexposed = np.zeros((2, len(risk)))
        means = np.empty((np.count_nonzero(self.event), design.shape[1]))
        totals = np.empty(len(means))
        sums = np.zeros((2, design.shape[1]))
        _sweep(
            self.time,
            self.event,
            self.efron,
            weight,
            design,
            sums,
            totals,
            means,
            hazard,
            unexposed,
        )
        with np.errstate(all="ignore"):
            value = np.sum(risk[self.event] - reference - np.log(totals))
            baseline = np.cumsum(hazard[::-1])[::-1]
            return Likelihood(value, weight * (baseline - unexposed), means, baseline, reference)


class Likelihood(NamedTuple):
    """The partial likelihood at one point, and what its derivatives are made of."""

    value: float
    expected: NDArray  # events expected of each row
    means: NDArray  # for each event, the weighted mean of the columns over its risk set
    baseline: NDArray  # cumulative hazard at each row's time, for a risk of `reference`
    reference: float


def fit(design: NDArray, risk_sets: RiskSets) -> CoxFit:
    """Fit the columns of `design`, whose rows are in their original order."""
    columns, scale = _standardise(design[risk_sets.order])
    likelihood = risk_sets.evaluate(np.zeros(len(columns)), columns)
    score, information = derivatives(columns, risk_sets.event, likelihood)
    kept = _independent(information, len(likelihood.means))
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
        ascent = _ascend(columns, risk_sets, beta, change, likelihood.value)
        if ascent is None:
            break
        beta, likelihood = ascent
        score, information = derivatives(columns, risk_sets.event, likelihood)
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
    return CoxFit(coefficients, errors, float(likelihood.value), ~kept, infinite, bool(converged))


def _standardise(design: NDArray) -> tuple[NDArray, NDArray]:
    """In place, where it can be."""
    centred = np.ascontiguousarray(design, float)
    centred -= centred[0].copy()  # a constant column becomes exactly zero
    centred -= centred.mean(axis=0)
    scale = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    scale[scale == 0] = 1
    centred /= scale
    return centred, scale


def derivatives(columns: NDArray, event: NDArray, at: Likelihood) -> tuple[NDArray, NDArray]:
    """The score and the information matrix."""
    weighted = columns * np.sqrt(np.abs(at.expected))[:, None]
    return (event - at.expected) @ columns, weighted.T @ weighted - at.means.T @ at.means


def _ascend(
    columns: NDArray, risk_sets: RiskSets, beta: NDArray, change: NDArray, floor: float
) -> tuple[NDArray, Likelihood] | None:
    """Take the step, halving it until the likelihood does not fall by more than rounding."""
    for _ in range(30):
        trial = risk_sets.evaluate(columns @ (beta + change), columns)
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


@kernel
def _sweep(
    time: NDArray,
    event: NDArray,
    efron: bool,
    weight: NDArray,
    design: NDArray,
    sums: NDArray,
    totals: NDArray,
    means: NDArray,
    hazard: NDArray,
    unexposed: NDArray,
) -> None:
    """Fill each event's risk-set `totals` and `means`, and each time's `hazard`, on its last row.

    By Efron's rule the k-th of d tied events finds k/d of them gone from the risk set. `unexposed`
    is the part of their own time's hazard that they therefore miss.
    """
    surviving, dying = sums[0], sums[1]
    surviving_weight = dying_weight = 0.0
    start = deaths = done = 0
    for row in range(len(time)):
        group, values, size = (dying if event[row] else surviving), design[row], weight[row]
        for column in range(len(group)):
            group[column] += size * values[column]
        dying_weight += size if event[row] else 0.0
        surviving_weight += 0.0 if event[row] else size
        deaths += event[row]
        if row + 1 < len(time) and time[row + 1] == time[row]:
            continue
        if deaths:
            missed = 0.0
            for gone in range(deaths):
                remaining = 1 - gone / deaths if efron else 1.0
                totals[done] = surviving_weight + remaining * dying_weight
                increment, mean = 1 / totals[done], means[done]
                for column in range(len(mean)):
                    mean[column] = (surviving[column] + remaining * dying[column]) * increment
                hazard[row] += increment
                missed += (1 - remaining) * increment
                done += 1
            for tied in range(start, row + 1):
                unexposed[tied] = missed if event[tied] else 0.0
            for column in range(len(dying)):
                surviving[column] += dying[column]
                dying[column] = 0
            surviving_weight, dying_weight = surviving_weight + dying_weight, 0.0
        start, deaths = row + 1, 0
