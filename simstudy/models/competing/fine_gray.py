"""Fine and Gray's proportional subdistribution hazards model."""

import numpy as np
from numpy.typing import NDArray

from simstudy.core.threads import one_thread
from simstudy.data.design import Interactions
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.fine_gray import SubdistributionRiskSets
from simstudy.models.competing.base import CompetingEstimator
from simstudy.models.competing.coarse_times import note_coarse_times
from simstudy.models.linear.regression import Regression
from simstudy.outcomes import Predictions


class FineGray(Regression, CompetingEstimator):
    """Fine and Gray's regression of cause 1's cumulative incidence, as cmprsk's `crr`.

    The incidence is F(t | x) = 1 - exp(-H0(t) exp(x'b)), and `predict` gives x'b. Censoring must
    not depend on the covariates. See docs/methods.md, "Models of competing risks".

    Parameters
    ----------
    spline_df : int, optional
        Replace each numeric covariate by a natural spline that spans R's `ns(x, df)`.
    interactions : bool, or list of pairs of names, default False
        Add the product of every pair of covariates, or of these.
    splines : list of names, optional
        Give only these covariates a spline.

    Attributes
    ----------
    coef_, standard_errors_ : ndarray
        Log subdistribution hazard ratios, which are not cause-specific ones. The errors are robust,
        and allow for the censoring weights' being estimated.
    terms_, dropped_, infinite_, log_likelihood_, sound_
        As for `Cox`.

    Examples
    --------
    >>> from simstudy import competing_outcome
    >>> y = competing_outcome([1, 2, 3], [2, 1, 1])
    >>> FineGray().fit([[1], [1], [0]], y).coef_.round(4)  # half the log of a half
    array([-0.3466])
    """

    def __init__(
        self,
        spline_df: int | None = None,
        interactions: Interactions = False,
        splines: list[str] | None = None,
    ) -> None:
        self.spline_df = spline_df
        self.interactions = interactions
        self.splines = splines

    def _fit(self, values: NDArray, time: NDArray, cause: NDArray) -> None:
        risk_sets = SubdistributionRiskSets(time, cause)
        matrix = self._learn_design(self.columns_, values)
        risk = self._regress(matrix, risk_sets)
        kept = ~np.isnan(self.standard_errors_)
        if kept.any():
            with one_thread():
                self.standard_errors_[kept] = risk_sets.standard_errors(matrix.T[kept].T, risk)
        self.baseline_ = CoxBaseline(risk_sets, risk)
        note_coarse_times(time, cause, "Fine-Gray regression understates the incidence")

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        risk = self.design_.linear_predictor(values, self.coef_)
        return Predictions(risk, 0.0 - np.expm1(-self.baseline_.cumulative_hazard(risk, times)))
