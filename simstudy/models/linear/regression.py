"""What Cox and logistic regression share: their terms, their fit, and what they say of it."""

import warnings
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from simstudy.core.errors import Note
from simstudy.data.design import Design
from simstudy.kernels.regression import newton
from simstudy.models.base import Effects, TabularEstimator


class Regression(TabularEstimator):
    spline_df: int | None
    interactions: Any
    splines: Any

    def _regress(self, values: NDArray, outcomes: newton.Likelihood) -> NDArray:
        """Fit, warn of what is amiss, and return the training rows' linear predictors."""
        self._require_whole("spline_df", 1, optional=True)
        self.design_ = Design.learn(
            self.columns_, values, self.spline_df, self.interactions, self.splines
        )
        self.terms_, matrix = self.design_.matrix(values)
        fit = newton.fit(matrix, outcomes)
        self.coef_, self.standard_errors_ = fit.coefficients, fit.standard_errors
        self.log_likelihood_, self.sound_ = (
            fit.log_likelihood,
            fit.converged and not fit.infinite.any(),
        )
        self.dropped_ = [f"ns({name})" for name in self.design_.too_coarse] + list(
            compress(self.terms_, fit.redundant)
        )
        if self.dropped_:
            warnings.warn(f"dropped as redundant: {_some(self.dropped_)}", Note, stacklevel=4)
        self.infinite_ = list(compress(self.terms_, fit.infinite))
        if self.infinite_:
            message = (
                f"the coefficient may be infinite, as with separation: {_some(self.infinite_)}"
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        elif not fit.converged:
            warnings.warn("the fit did not converge", ConvergenceWarning, stacklevel=4)
        return matrix @ self.coef_

    def effects(self) -> Effects:
        """The finite estimates by name, but for those of covariates that are in a product."""
        entangled = {name for pair in self.design_.pairs for name in pair}
        rows = zip(self.terms_, self.coef_, self.standard_errors_, strict=True)
        return {
            term: (estimate, error)
            for term, estimate, error in rows
            if np.isfinite(error)
            and term not in self.infinite_
            and not {term, term.partition("[")[0]} & entangled
        }


def _some(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
