"""Models of a binary outcome that need more than scikit-learn's own estimator."""

from typing import Any

from numpy.typing import NDArray
from scipy.special import expit

from simstudy.data.design import linear_predictor
from simstudy.kernels.regression.logistic import LogisticLikelihood
from simstudy.models.base import Classifier
from simstudy.models.linear.regression import Regression
from simstudy.outcomes import Predictions


class Logistic(Regression, Classifier):
    """Logistic regression with no penalty. Separation is flagged as an infinite coefficient.

    The parameters and attributes are those of `Cox`, with `intercept_`.
    """

    def __init__(
        self, spline_df: int | None = None, interactions: Any = False, splines: Any = None
    ) -> None:
        self.spline_df = spline_df
        self.interactions = interactions
        self.splines = splines

    def _fit(self, values: NDArray, event: NDArray) -> None:
        outcomes = LogisticLikelihood(event)
        self.intercept_ = outcomes.intercept(self._regress(values, outcomes))

    def _predict(self, values: NDArray) -> Predictions:
        log_odds = self.intercept_ + linear_predictor(
            self.design_.terms(values), self.coef_, values.shape[1]
        )
        return Predictions(log_odds, probability=expit(log_odds))
