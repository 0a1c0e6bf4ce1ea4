"""Cox's proportional hazards model."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.data.design import Interactions
from simstudy.kernels.regression import cox
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.models.base import SurvivalEstimator
from simstudy.models.linear.regression import Regression
from simstudy.models.linear.strata import Stratification, ranking_times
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
    strata : list of names, optional
        Give each combination of these covariates' values its own baseline hazard, and them no
        coefficient. `predict` then gives each patient's predicted risk of the event, averaged over
        follow-up, as linear predictors cannot be compared across strata.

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
        strata: list[str] | None = None,
    ) -> None:
        self.ties = ties
        self.spline_df = spline_df
        self.interactions = interactions
        self.splines = splines
        self.strata = strata

    def _fit(self, values: NDArray, time: NDArray, event: NDArray) -> None:
        self._require_choice("ties", ("efron", "breslow"))
        columns = self.columns_
        strata = None
        self.stratification_ = None
        names = [self.strata] if isinstance(self.strata, str) else self.strata
        if names:
            self.stratification_ = Stratification(names, columns, values)
            columns = self.stratification_.others
            strata, values = self.stratification_.split(values)
            self.ranking_times_ = ranking_times(time, event, strata)
        risk_sets = cox.RiskSets(time, event, self.ties == "efron", strata)
        risk = self._regress(self._learn_design(columns, values), risk_sets)
        self.baseline_ = CoxBaseline(risk_sets, risk)

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        if self.stratification_ is None:
            risk = self.design_.linear_predictor(values, self.coef_)
            return Predictions(risk, self.baseline_.survival(risk, times))
        strata, values = self.stratification_.split(values)
        linear = self.design_.linear_predictor(values, self.coef_)
        hazards = self.baseline_.cumulative_hazard(linear, self.ranking_times_, strata)
        mean_risk = 0.0 - np.expm1(-hazards).mean(axis=1)
        return Predictions(mean_risk, self.baseline_.survival(linear, times, strata))

    def baseline_cumulative_hazard(self, times: ArrayLike) -> NDArray:
        """The cumulative hazard of a patient whose linear predictor is zero.

        Parameters
        ----------
        times : list of float

        Returns
        -------
        ndarray of shape (times,), or with strata (strata, times)
            The strata are in the order of their sorted values or levels.
        """
        strata = np.arange(len(self.baseline_.curves))
        hazards = self.baseline_.cumulative_hazard(np.zeros(1), np.atleast_1d(times), strata)
        return hazards[0] if self.stratification_ is None else hazards
