"""A likelihood under an elastic-net penalty, for all folds of the rows at once.

The objective is glmnet's: -log likelihood / n + penalty * (l1 * |b|₁ + (1 - l1) * |b|₂² / 2).

Each step maximises a penalised quadratic by coordinate descent. Its slope is each fold's own exact
score, so each fold reaches its own maximum. Its curvature only has to be near, so the folds share
the information matrix of all rows, and keep it from one penalty to the next until it is stale.

Steps move only the working terms: those that are in some fit, or may soon be. The others' scores
are computed once the steps have settled, to see whether any must join them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from simstudy.kernels.compile import index, kernel, step
from simstudy.kernels.regression import newton
from simstudy.kernels.regression.ascent import MAX_HALVINGS, ROUNDING
from simstudy.kernels.regression.subsets import SubsetFits, Subsets

_MOST_STEPS = 200
_MOST_SWEEPS = 2_000
_SWEEP_TOLERANCE = 1e-3  # as a share of the steps' own
# The information is stale once some row's linear predictor has changed by this much. Folds differ
# from all rows anyway. For a single fit it stays so near that no step overshoots.
_STALE_FOR_FOLDS = 0.7
_STALE_FOR_ONE = 0.2
_SUFFICIENT = 0.2  # a good step raises the objective by about half of its size
_PROMISING = 0.7  # a score of this share of the lasso's threshold may soon pass it
_NEARLY = 0.9  # and one of this share, within the next step
_ENOUGH = 1e-4  # of a step's first sweep. The quadratic itself is no more exact
_FEW = 64  # terms that are promising, and cost little to take along


class _Point(NamedTuple):
    """Each array has a row for each subset. Coefficients and scores are of the working terms."""

    coefficients: NDArray
    fits: SubsetFits
    scores: NDArray


class Path:
    """Fits to some subsets of the rows, which follow a falling penalty together.

    Parameters
    ----------
    terms : ndarray
        Standardised, and by rows in the likelihood's order.
    subsets : Subsets
    l1_ratio : float
    start : ndarray, optional
        Coefficients near those of the first penalty.
    """

    def __init__(
        self, terms: NDArray, subsets: Subsets, l1_ratio: float, start: NDArray | None = None
    ) -> None:
        self._all_terms = terms
        self._subsets = subsets
        self._l1_ratio = l1_ratio
        self._stale_beyond = _STALE_FOR_FOLDS if subsets.count > 1 else _STALE_FOR_ONE
        start = np.zeros(len(terms)) if start is None else start
        self._working = np.flatnonzero(start)
        self._terms = terms[self._working]
        self._anchor: NDArray | None = None  # the linear predictors that `_information` is at
        self._point = self._at(np.tile(start[self._working], (subsets.count, 1)))
        self._found = self._point.coefficients
        self._pull: NDArray | None = None

    @property
    def coefficients(self) -> NDArray:
        """Subsets by terms."""
        coefficients = np.zeros((self._subsets.count, len(self._all_terms)))
        coefficients[:, self._working] = self._found
        return coefficients

    def solve(self, penalty: float, tolerance: float) -> bool:
        """Move `coefficients` to this penalty's, and say whether they converged.

        They have once every next step, squared and in standard errors, is below `tolerance`.
        """
        lasso = penalty * self._terms.shape[1] * self._l1_ratio
        ridge = penalty * self._terms.shape[1] * (1 - self._l1_ratio)
        self._admit(lasso)
        for _ in range(_MOST_STEPS):
            change, sizes = self._next_step(lasso, ridge, tolerance)
            if sizes.max() >= tolerance:
                if not self._ascend(change, sizes, lasso, ridge):
                    break
            elif not self._admit(lasso):
                self._found = self._point.coefficients + change
                return True
        self._found = self._point.coefficients
        return False

    def held_out_likelihood(self) -> float:
        """Verweij and van Houwelingen's (1993): what the other rows add to each subset's own."""
        return self._point.fits.held_out

    def _at(self, coefficients: NDArray) -> _Point:
        fits = self._subsets.at(coefficients @ self._terms)
        return _Point(coefficients, fits, fits.residuals @ self._terms.T)

    def _admit(self, lasso: float) -> bool:
        """If a score passes the lasso's threshold outside the working terms, choose those anew."""
        if len(self._working) == len(self._all_terms):
            return False
        if self._pull is None:  # on each term, in the subset where it is most
            self._pull = np.abs(self._point.fits.residuals @ self._all_terms.T).max(axis=0)
        in_use = self._working[self._point.coefficients.any(axis=0)]
        pull = self._pull.copy()
        if not (np.delete(pull, self._working) > lasso).any():
            return False
        pull[in_use] = np.inf
        needed, promising = (int(np.count_nonzero(pull > x * lasso)) for x in (1, _PROMISING))
        count = min(needed + max(needed // 4, _FEW), promising)
        self._work_on(np.sort(np.argpartition(-pull, count - 1)[:count]))
        return True

    def _work_on(self, working: NDArray) -> None:
        coefficients = np.zeros((self._subsets.count, len(working)))
        _, old, new = np.intersect1d(self._working, working, True, return_indices=True)
        coefficients[:, new] = self._point.coefficients[:, old]
        self._working, self._terms, self._anchor = working, self._all_terms[working], None
        scores = self._point.fits.residuals @ self._terms.T
        self._point = self._point._replace(coefficients=coefficients, scores=scores)

    def _next_step(self, lasso: float, ridge: float, tolerance: float) -> tuple[NDArray, NDArray]:
        """The change to each quadratic's maximum, and its size: squared, and in standard errors."""
        before, _, scores = self._point
        risk = before.mean(axis=0) @ self._terms
        if self._anchor is None or np.abs(risk - self._anchor).max() > self._stale_beyond:
            at = self._subsets.likelihood.evaluate(risk, self._terms)
            self._information, self._anchor = newton.information(self._terms, at), risk
            self._factored: tuple[float, Any] = np.nan, None
        if lasso or not ridge:
            return _descend(self._information, scores, before, lasso, ridge, tolerance)
        if self._factored[0] != ridge:
            curvature = self._information + ridge * np.eye(len(self._terms))
            self._factored = ridge, cho_factor(curvature.T, overwrite_a=True, check_finite=False)
        slopes = scores - ridge * before
        change = cho_solve(self._factored[1], slopes.T, check_finite=False).T
        return change, np.vecdot(change, slopes)

    def _ascend(self, change: NDArray, sizes: NDArray, lasso: float, ridge: float) -> bool:
        """Take the steps, halving each until its objective rises enough."""

        def objective(point: _Point) -> NDArray:
            absolute = np.abs(point.coefficients)
            return point.fits.values - np.vecdot(absolute, lasso + ridge / 2 * absolute)

        floor = objective(self._point)
        floor -= ROUNDING * np.abs(floor)
        for _ in range(MAX_HALVINGS):
            trial = self._at(self._point.coefficients + change)
            risen = objective(trial) >= floor + _SUFFICIENT * sizes
            risen &= np.isfinite(trial.scores).all(axis=1)
            if risen.all():
                self._point, self._pull = trial, None
                return True
            change[~risen] /= 2
            sizes[~risen] /= 2
        return False


def _descend(
    information: NDArray,
    scores: NDArray,
    coefficients: NDArray,
    lasso: float,
    ridge: float,
    tolerance: float,
) -> tuple[NDArray, NDArray]:
    """`Path._next_step`, in which a subset moves only the terms that it has or that pull enough."""
    moves = (coefficients != 0) | (np.abs(scores) > _NEARLY * lasso)
    most = int(moves.sum(axis=1).max())
    change, sizes = np.zeros(scores.shape), np.zeros(len(scores))
    work = _Quadratic(np.empty(most, np.intp), np.empty((most, most)), *np.empty((2, most)))
    penalty = lasso, ridge, _SWEEP_TOLERANCE * tolerance
    _descend_each(information, scores, coefficients, moves, penalty, work, change, sizes)
    return change, sizes


class _Quadratic(NamedTuple):
    """That of one subset, in the terms that move."""

    terms: NDArray
    information: NDArray
    score: NDArray
    coefficients: NDArray


@kernel
def _descend_each(
    information: NDArray,
    scores: NDArray,
    coefficients: NDArray,
    moves: NDArray,
    penalty: tuple[float, float, float],
    own: _Quadratic,
    change: NDArray,
    sizes: NDArray,
) -> None:
    for subset in range(len(scores)):
        count = 0
        for term in range(moves.shape[1]):
            if moves[subset, term]:
                own.terms[count], own.score[count] = term, scores[subset, term]
                own.coefficients[count] = coefficients[subset, term]
                count += 1
        for place in range(count):
            whole, row = information[own.terms[place]], own.information[place]
            for other in range(count):
                row[other] = whole[index(own.terms[other])]
        _sweep(own, count, *penalty)
        for place in range(count):
            term = own.terms[place]
            moved = change[subset, term] = own.coefficients[place] - coefficients[subset, term]
            sizes[subset] += moved * (scores[subset, term] - own.score[place] + penalty[1] * moved)


@step
def _sweep(own: _Quadratic, count: int, lasso: float, ridge: float, tolerance: float) -> None:
    """Maximise a penalised quadratic one coordinate at a time, until hardly any moves."""
    score, beta = own.score, own.coefficients
    for sweep in range(_MOST_SWEEPS):
        largest = 0.0
        for term in range(count):
            row = own.information[term]
            pull = score[term] + row[term] * beta[term]
            curvature = row[term] + ridge
            shrunk = pull - min(max(pull, -lasso), lasso)
            change = (shrunk / curvature if curvature > 0 else 0.0) - beta[term]
            if change:
                beta[term] += change
                largest = max(largest, curvature * change**2)
                for other in range(count):
                    score[other] -= change * row[other]
        if not sweep:
            tolerance = max(tolerance, _ENOUGH * largest)
        if largest < tolerance:
            break
