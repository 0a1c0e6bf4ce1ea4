"""Ridge, lasso and elastic-net Cox regression."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from simstudy.core.errors import InputError
from simstudy.data.design import Design, linear_predictor
from simstudy.data.folds import cross_validate
from simstudy.kernels.regression import elastic_net
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.cox import RiskSets
from simstudy.models.base import SurvivalEstimator
from simstudy.outcomes import Predictions

_PATH_LENGTH = 50
_CLEARLY_WORSE = 10  # a fall in cross-validated log likelihood that ends the search


class PenalisedCox(SurvivalEstimator):
    """Cox regression with glmnet's penalty on standardised terms, and Efron's rule for ties.

    Parameters
    ----------
    l1_ratio : float
        The lasso's share of the penalty: 0 is ridge, and 1 is the lasso.
    penalty : float, optional
        glmnet's lambda. By default it maximises the cross-validated partial likelihood.
    spline_df, interactions, splines
        As for `Cox`. A spline is a straight line plus curves orthogonal to it, and a product is
        of centred covariates, so that shrinkage does not depend on their origin.
    folds : int
    random_state : int, optional

    Attributes
    ----------
    terms_, coef_ : the terms, and their coefficients
    penalty_ : float
    """

    def __init__(
        self,
        l1_ratio: float = 1.0,
        penalty: float | None = None,
        spline_df: int | None = None,
        interactions: Any = False,
        splines: Any = None,
        folds: int = 10,
        random_state: int | None = None,
    ) -> None:
        self.l1_ratio = l1_ratio
        self.penalty = penalty
        self.spline_df = spline_df
        self.interactions = interactions
        self.splines = splines
        self.folds = folds
        self.random_state = random_state

    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None:
        if not 0 <= self.l1_ratio <= 1:
            raise InputError(f"l1_ratio must lie between 0 and 1, not {self.l1_ratio!r}")
        numeric = np.array([name not in self.columns_.factors for name in self.columns_.names])
        self.origin_ = np.where(numeric, values.mean(axis=1), 0)[:, None]
        centred = values - self.origin_
        self.design_ = Design.learn(
            self.columns_, centred, self.spline_df, self.interactions, self.splines
        )
        self.terms_, matrix = self.design_.matrix(centred)
        basis = self._standardising_basis(matrix, centred)
        standard = (matrix - matrix.mean(axis=0)) @ basis
        if self.l1_ratio == 0 and standard.shape[1] > len(standard):  # ridge is blind to rotation
            rotation = np.linalg.svd(standard, full_matrices=False).Vh.T
            standard, basis = standard @ rotation, basis @ rotation
        risk_sets = RiskSets(time, event)
        self.penalty_, beta = self._solve(standard, time, event, risk_sets)
        self.coef_ = basis @ beta
        self.baseline_ = CoxBaseline(risk_sets, matrix @ self.coef_)

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        terms = self.design_.terms(values - self.origin_)
        risk = linear_predictor(terms, self.coef_, values.shape[1])
        return Predictions(risk, self.baseline_.survival(risk, times))

    def _standardising_basis(self, matrix: NDArray, values: NDArray) -> NDArray:
        """Terms by the combinations of them that are penalised, each of unit variance."""
        centred, basis = matrix - matrix.mean(axis=0), np.eye(matrix.shape[1])
        for name, knots in self.design_.knots.items():
            first = self.terms_.index(f"ns({name})1")
            block = slice(first, first + len(knots) - 1)
            x = values[self.columns_.names.index(name)]
            basis[block, block] = _line_then_curves(centred[:, block], x - x.mean())
        scale = (centred @ basis).std(axis=0)
        varies = scale > 1e-9 * (np.abs(matrix).max(axis=0) @ np.abs(basis))
        return basis[:, varies] / scale[varies]

    def _solve(
        self, X: NDArray, time: NDArray, event: NDArray, risk_sets: RiskSets
    ) -> tuple[float, NDArray]:
        residuals = risk_sets.event - risk_sets.evaluate(np.zeros(len(X))).expected
        slope = np.abs(residuals @ X[risk_sets.order]).max(initial=0) / len(X)
        if slope == 0:
            return np.inf, np.zeros(X.shape[1])
        largest = slope / max(self.l1_ratio, 0.01)  # for a lasso, the least that leaves no term
        penalties = np.geomspace(largest, slope / 1000, _PATH_LENGTH)
        if self.penalty is None:
            penalties = penalties[: 1 + self._cross_validate(X, time, event, risk_sets, penalties)]
        else:
            penalties = np.append(penalties[penalties > self.penalty], self.penalty)
        *_, (beta, converged) = elastic_net.path(X, risk_sets, penalties, self.l1_ratio)
        if not converged:
            warnings.warn("the fit did not converge", ConvergenceWarning, stacklevel=4)
        return float(penalties[-1]), beta

    def _cross_validate(
        self, X: NDArray, time: NDArray, event: NDArray, everyone: RiskSets, penalties: NDArray
    ) -> int:
        """The best penalty's position, by Verweij and van Houwelingen's (1993) likelihood."""

        def gains(kept: NDArray, held_out: NDArray) -> Iterator[float]:
            fold = RiskSets(time[kept], event[kept])
            for beta, _ in elastic_net.path(X[kept], fold, penalties, self.l1_ratio):
                risk = X @ beta
                yield (
                    everyone.evaluate(risk[everyone.order]).value
                    - fold.evaluate(risk[kept][fold.order]).value
                )

        totals: list[float] = []
        folds = self._folds(event, self.folds, self.random_state)
        for by_fold in zip(*cross_validate(folds, gains), strict=True):
            totals.append(sum(by_fold) if np.isfinite(by_fold).all() else -np.inf)
            if totals[-1] < max(totals) - _CLEARLY_WORSE:
                break
        return int(np.argmax(totals))


def _line_then_curves(spline: NDArray, x: NDArray) -> NDArray:
    """Combinations of a centred spline basis: x itself, then the rest from smooth to wiggly."""
    powers = np.vander(x / np.abs(x).max(), spline.shape[1] + 1, increasing=True)[:, 1:]
    combinations = np.linalg.lstsq(spline, powers - powers.mean(axis=0), rcond=1e-10)[0]
    triangle = np.linalg.qr(spline @ combinations, mode="r")
    return combinations @ np.linalg.pinv(triangle, rcond=1e-8)
