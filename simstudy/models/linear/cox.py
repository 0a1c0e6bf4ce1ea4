"""Cox's proportional hazards model."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.data.design import Interactions
from simstudy.kernels.regression import cox
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.models.base import SurvivalEstimator
from simstudy.models.linear.regression import Regression
from simstudy.outcomes import Predictions


class Cox(Regression, SurvivalEstimator):
    """Cox regression by maximum partial likelihood, as R's `coxph`.

    The hazard is h(t | x) = h0(t) exp(x'b). See docs/methods.md, "Cox regression".

    Parameters
    ----------
    ties : {"efron", "breslow"}, default "efron"
        The rule for tied event times, in the likelihood and in the baseline hazard.
    spline_df : int, optional
        Replace each numeric covariate by a natural spline that spans R's `ns(x, df)`.
    interactions : bool, or list of pairs of names, default False
        Add the product of every pair of covariates, or of these.
    splines : list of names, optional
        Give only these covariates a spline.

    Attributes
    ----------
    terms_ : list of str
        The names of the coefficients.
    coef_, standard_errors_ : ndarray
        Log hazard ratios. A term that adds nothing to those before it has 0 and NaN.
    dropped_, infinite_ : list of str
        The names of such terms, and of those whose coefficient has no finite estimate.
    log_likelihood_ : float
        The log partial likelihood at the estimate.
    sound_ : bool
        Whether the fit converged to finite coefficients.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> Cox().fit([[1], [0], [0]], survival_outcome([1, 1, 2], [1, 1, 1])).coef_.round(6)
    array([0.89588])
    """

    def __init__(
        self,
        ties: str = "efron",
        spline_df: int | None = None,
        interactions: Interactions = False,
        splines: list[str] | None = None,
    ) -> None:
        self.ties = ties
        self.spline_df = spline_df
        self.interactions = interactions
        self.splines = splines

    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None:
        self._require_choice("ties", ("efron", "breslow"))
        risk_sets = cox.RiskSets(time, event, efron=self.ties == "efron")
        self.baseline_ = CoxBaseline(risk_sets, self._regress(values, risk_sets))

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        risk = self._linear_predictor(values)
        return Predictions(risk, self.baseline_.survival(risk, times))

    def baseline_cumulative_hazard(self, times: ArrayLike) -> NDArray:
        """The cumulative hazard of a patient whose linear predictor is zero.

        Parameters
        ----------
        times : list of float

        Returns
        -------
        ndarray of shape (times,)
        """
        return self.baseline_.cumulative_hazard(np.zeros(1), np.atleast_1d(times))[0]
