"""Cox's partial likelihood under an elastic-net penalty, by proximal Newton steps.

The objective is glmnet's: -log likelihood / n + penalty * (l1 * |b|₁ + (1 - l1) * |b|₂² / 2).
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel
from simstudy.kernels.regression.cox import RiskSets
from simstudy.kernels.regression.newton import MAX_ITERATIONS, derivatives

_CONVERGED = 1e-4  # a step this small leaves an error of about its square
_SWEEPS = 2_000


def path(
    design: NDArray, risk_sets: RiskSets, penalties: Iterable[float], l1_ratio: float
) -> Iterator[tuple[NDArray, bool]]:
    """For each penalty in turn, the coefficients, and whether they converged."""
    columns = design[risk_sets.order]
    beta = np.zeros(columns.shape[1])
    for penalty in penalties:
        weight = penalty * len(columns)
        beta, converged = _solve(
            columns, risk_sets, beta, weight * l1_ratio, weight * (1 - l1_ratio)
        )
        yield beta, converged


def _solve(
    columns: NDArray, risk_sets: RiskSets, beta: NDArray, lasso: float, ridge: float
) -> tuple[NDArray, bool]:
    def cost(beta: NDArray) -> float:
        return lasso * np.abs(beta).sum() + ridge * (beta @ beta) / 2

    at = risk_sets.evaluate(columns @ beta)
    for _ in range(MAX_ITERATIONS):
        active = (beta != 0) | (np.abs((risk_sets.event - at.expected) @ columns) > lasso)
        working = np.ascontiguousarray(columns[:, active])
        score, information = derivatives(
            working, risk_sets.event, risk_sets.evaluate(columns @ beta, working)
        )
        target = beta[active]
        _descend(information, score, target, lasso, ridge)
        change = np.zeros(len(beta))
        change[active] = target - beta[active]
        if np.abs(change).max(initial=0) < _CONVERGED:
            return beta + change, True
        for _ in range(30):
            trial = risk_sets.evaluate(columns @ (beta + change))
            if np.inf > trial.value - cost(beta + change) >= at.value - cost(beta):
                beta, at = beta + change, trial
                break
            change /= 2
        else:
            break
    return beta, False


@kernel
def _descend(
    information: NDArray, score: NDArray, beta: NDArray, lasso: float, ridge: float
) -> None:
    """Maximise the penalised quadratic one coordinate at a time, updating `score` and `beta`."""
    for _ in range(_SWEEPS):
        largest = 0.0
        for term in range(len(beta)):
            row = information[term]
            pull, curvature = score[term] + row[term] * beta[term], row[term] + ridge
            shrunk = np.sign(pull) * max(abs(pull) - lasso, 0)
            change = (shrunk / curvature if curvature > 0 else 0.0) - beta[term]
            if change:
                beta[term] += change
                largest = max(largest, abs(change))
                for other in range(len(score)):
                    score[other] -= change * row[other]
        if largest < 1e-7:
            return
