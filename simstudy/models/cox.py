"""Cox's proportional hazards model."""

import warnings
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning

from simstudy.core.errors import InputError, Note
from simstudy.data.design import Design, linear_predictor
from simstudy.data.sample import Predictions
from simstudy.kernels import cox
from simstudy.metrics.baseline import CoxBaseline
from simstudy.models.base import Effects, SurvivalEstimator


class Cox(SurvivalEstimator):
    """Cox regression by maximum partial likelihood, as R's `coxph`.

    Parameters
    ----------
    ties : {"efron", "breslow"}
        The rule for tied event times, in the likelihood and in the baseline hazard.
    spline_df : int, optional
        Replace each numeric covariate by a natural spline that spans R's `ns(x, df)`.
    interactions : bool
        Add the product of each pair of covariates.

    Attributes
    ----------
    terms_ : list of str
        The names of the coefficients.
    coef_, standard_errors_ : ndarray
        A term that adds nothing to those before it has 0 and NaN.
    dropped_ : list of str
        The names of such terms.
    log_likelihood_ : float

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> Cox().fit([[1], [0], [0]], survival_outcome([1, 1, 2], [1, 1, 1])).coef_.round(6)
    array([0.89588])
    """

    def __init__(
        self, ties: str = "efron", spline_df: int | None = None, interactions: bool = False
    ) -> None:
        self.ties = ties
        self.spline_df = spline_df
        self.interactions = interactions

    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None:
        if self.ties not in ("efron", "breslow"):
            raise InputError(f"ties must be 'efron' or 'breslow', not {self.ties!r}")
        self._require_whole("spline_df", 1, optional=True)
        self.design_ = Design.learn(self.columns_, values, self.spline_df, self.interactions)
        self.terms_, matrix = self.design_.matrix(values)
        risk_sets = cox.RiskSets(time, event, efron=self.ties == "efron")
        fit = cox.fit(matrix, risk_sets)
        self.coef_, self.standard_errors_ = fit.coefficients, fit.standard_errors
        self.log_likelihood_ = fit.log_likelihood
        self.baseline_ = CoxBaseline(risk_sets, matrix @ self.coef_)
        self.dropped_ = report_fit(
            self.design_, self.terms_, fit.redundant, fit.infinite, fit.converged
        )

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        risk = linear_predictor(self.design_.terms(values), self.coef_, values.shape[1])
        return Predictions(risk, self.baseline_.survival(risk, times))

    def baseline_cumulative_hazard(self, times: ArrayLike) -> NDArray:
        """The cumulative hazard of a patient whose linear predictor is zero."""
        return self.baseline_.cumulative_hazard(np.zeros(1), np.atleast_1d(times))[0]

    def effects(self) -> Effects:
        return single_effects(self.design_, self.terms_, self.coef_, self.standard_errors_)


def single_effects(
    design: Design, terms: list[str], estimates: NDArray, errors: NDArray
) -> Effects:
    """The estimated terms by name; none if interactions make every effect depend on the others."""
    if design.interactions and len(design.columns.names) > 1:
        return {}
    rows = zip(terms, estimates, errors, strict=True)
    return {term: (estimate, error) for term, estimate, error in rows if np.isfinite(error)}


def report_fit(
    design: Design, terms: list[str], redundant: NDArray, infinite: NDArray, converged: bool
) -> list[str]:
    """Warn of what is amiss in a regression, and return the names of the dropped terms."""
    dropped = [f"ns({name})" for name in design.too_coarse] + list(compress(terms, redundant))
    if dropped:
        warnings.warn(f"dropped as redundant: {_some(dropped)}", Note, stacklevel=4)
    if infinite.any():
        message = f"the coefficient may be infinite: {_some(list(compress(terms, infinite)))}"
        warnings.warn(message, ConvergenceWarning, stacklevel=4)
    elif not converged:
        warnings.warn("the fit did not converge", ConvergenceWarning, stacklevel=4)
    return dropped


def _some(names: list[str]) -> str:
    return ", ".join(names[:6]) + (f" and {len(names) - 6} more" if len(names) > 6 else "")
