"""Royston and Parmar's flexible parametric model, on the scale of the hazard."""

import warnings
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from simstudy.core.errors import InputError, Note
from simstudy.core.spec import Whole
from simstudy.core.threads import one_thread
from simstudy.kernels.regression import parametric, royston_parmar
from simstudy.kernels.regression.splines import Splines
from simstudy.metrics.estimate import Effect
from simstudy.models.base import with_parameters
from simstudy.models.design import Interactions
from simstudy.models.linear.parametric import ParametricCurves, ParametricCurvesKind, positive_times
from simstudy.outcomes import Survival

_LOG_TIMES = (-700, 700)  # which stand for zero and infinity


@with_parameters
class RoystonParmar(ParametricCurves):
    """Royston and Parmar's regression by maximum likelihood, as flexsurv's `flexsurvspline`.

    log H(t | x) = s(log t) + x'b, where s is a natural cubic spline whose knots are evenly spaced
    quantiles of the log event times. Past the last event it is Weibull's model, and so
    extrapolates. Times of zero and coarse times are treated as by `WeibullRegression`.

    Parameters
    ----------
    df : int, default 3
        The degrees of freedom of s, which is flexsurv's `k` plus one. 1 gives Weibull's model.
    spline_df, interactions, splines, exact_times
        As for `WeibullRegression`.

    Attributes
    ----------
    coef_, standard_errors_ : ndarray
        Log hazard ratios.
    knots_ : ndarray
        In log time, with the two boundaries.
    terms_, dropped_, infinite_, sound_, log_likelihood_
        As for `Cox`.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> y = survival_outcome([1, 2, 3, 2, 4, 6], [1, 1, 1, 1, 1, 0])
    >>> model = RoystonParmar(df=2).fit([[0], [0], [0], [1], [1], [1]], y)
    >>> model.terms_, len(model.knots_), bool(model.coef_[0] < 0)
    (['x1'], 3, True)
    """

    _distribution = parametric.EXTREME_VALUE

    df: int = 3
    spline_df: int | None = None
    interactions: Interactions = False
    splines: list[str] | None = None
    exact_times: bool = False

    def _fit(self, values: NDArray, response: Survival) -> None:
        self._require_whole("df", 1)
        matrix = self._learn_design(self.columns_, values)
        follow_up = positive_times(response, self.exact_times)
        self.knots_ = self._knots(np.log(follow_up.time[response.event]))
        self._basis = Splines.basis(self.knots_)
        with one_thread():
            fit = royston_parmar.fit(matrix, follow_up, self._basis)
        self.intercept_, self._spline = fit.constant, fit.spline
        self._covariance = fit.covariance if response.is_independent else None
        self._record(fit.hazard_ratios)
        self._report(Effect(self.coef_, self.standard_errors_), fit.influence, response)

    def _knots(self, log_times: NDArray) -> NDArray:
        """There are no more knots than distinct event times."""
        distinct = len(np.unique(log_times))
        if distinct < 2:
            raise InputError("a spline in time needs events at two different times")
        knots = np.unique(np.quantile(log_times, np.linspace(0, 1, min(self.df + 1, distinct))))
        if len(knots) <= self.df:
            message = "there are too few distinct event times for all the spline's knots"
            warnings.warn(message, Note, stacklevel=4)
        return knots

    def _pool(self, fits: Sequence[Any]) -> None:
        super()._pool(fits)
        self._spline = np.mean([fit._spline for fit in fits], axis=0)

    def _risk(self, values: NDArray) -> NDArray:
        return self.design_.linear_predictor(values, self.coef_)

    def _time_terms(self, log_times: NDArray) -> NDArray:
        return self._basis.at(log_times.clip(*_LOG_TIMES))

    def _baseline(self, log_times: NDArray) -> NDArray:
        at_times = self.intercept_ + self._spline @ self._time_terms(log_times)
        return np.where(np.isfinite(log_times), at_times, log_times)


class RoystonParmarKind(ParametricCurvesKind):
    kind: Literal["royston_parmar"] = "royston_parmar"
    df: Annotated[Whole, Field(ge=1, le=20)] = 3

    estimators: ClassVar = {Survival: RoystonParmar}
    noun = "Royston-Parmar regression"
