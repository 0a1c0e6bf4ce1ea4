"""Weibull, log-normal and log-logistic regression: accelerated failure time models."""

import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError, Note, refuse
from simstudy.core.spec import NonNegative
from simstudy.core.threads import one_thread
from simstudy.kernels.regression import many, parametric
from simstudy.kernels.regression.parametric import FollowUp
from simstudy.metrics.assessment import Unavailable
from simstudy.metrics.blocks import BlockFitter
from simstudy.metrics.estimate import Effect
from simstudy.models.base import with_parameters
from simstudy.models.design import Interactions
from simstudy.models.equations.equation import LinkName
from simstudy.models.interface import Effects, SurvivalModel
from simstudy.models.kind import Change
from simstudy.models.linear.regression import Regression, RegressionKind
from simstudy.outcomes import Predictions, Survival
from simstudy.outcomes.coarse_times import event_intervals
from simstudy.outcomes.sample import Schema
from simstudy.outcomes.samples import Replicates

_ONLY_IN_LIFELINES = ("alpha", "l1_ratio", "fit_intercept", "model_ancillary")
_FAR_Z = 100  # beyond which no distribution has any density
_MANY_AT_ZERO = 0.05  # of the events
_AT_ONCE = 1e-6  # the share of the first interval for which a patient censored at zero is followed


class ParametricCurves(SurvivalModel, Regression):
    """S(t | x) is that of a standard Z, at a sum of a constant, x's terms and terms of log t."""

    is_parametric = takes_entry = takes_intervals = True
    _uses_early_leavers = True  # their time at risk is in the likelihood
    _covariance: Callable[[], NDArray] | None  # of that sum's coefficients, if it can be trusted

    @property
    @abstractmethod
    def _distribution(self) -> parametric.Distribution: ...

    @abstractmethod
    def _risk(self, values: NDArray) -> NDArray:
        """The covariates' part of the sum."""

    @abstractmethod
    def _baseline(self, log_times: NDArray) -> NDArray:
        """The rest of it."""

    def _time_terms(self, log_times: NDArray) -> NDArray:
        return log_times[None]

    def _pool(self, fits: Sequence[Any]) -> None:
        super()._pool(fits)
        self._covariance = None

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        risk = self._risk(values)
        with np.errstate(divide="ignore", over="ignore"):
            z = risk[:, None] + self._baseline(np.log(times))
            return Predictions(risk, self._distribution.survival(z))

    def variance_of_sum(self, X: Any, times: NDArray, weights: NDArray) -> float:
        """That of a weighted sum of its predictions, by the delta method."""
        if self._covariance is None:
            return np.nan
        values, log_times = self._values(X), np.log(times)
        z = np.minimum(self._risk(values)[:, None] + self._baseline(log_times), _FAR_Z)
        density = self._distribution.hazard(z.ravel())[0] * self._distribution.survival(z.ravel())
        slopes = density.reshape(z.shape) * weights
        of_terms = slopes.sum(axis=1) @ self.design_.matrix(values)[1]
        of_time = self._time_terms(log_times) @ slopes.sum(axis=0)
        gradient = np.concatenate([[slopes.sum()], of_terms, of_time])
        return float(gradient @ self._covariance() @ gradient)


@with_parameters
class ParametricRegression(ParametricCurves):
    """log T = intercept + x'b + scale * Z. A subclass names the distribution of Z."""

    link: ClassVar[LinkName]  # how its equation moves the baseline survival

    spline_df: int | None = None
    interactions: Interactions = False
    splines: list[str] | None = None
    penalizer: float = 0.0
    exact_times: bool = False

    def effects(self) -> Effects:
        """None, since the hazards are not proportional."""
        return {}

    def _fit(self, values: NDArray, response: Survival) -> None:
        if not 0 <= self.penalizer < np.inf:
            raise InputError(f"penalizer must be zero or more, not {self.penalizer!r}")
        matrix = self._learn_design(self.columns_, values)
        follow_up = positive_times(response, self.exact_times)
        with one_thread():
            fit = self._maximise(matrix, follow_up)
        self.intercept_ = fit.intercept
        self.scale_ = fit.scale
        self._covariance = fit.covariance if response.is_independent else None
        self._record(fit.time_ratios)
        effect = Effect(fit.standardised.coefficients, fit.standardised.standard_errors)
        self._report(effect, fit.influence, response)

    def _pool(self, fits: Sequence[Any]) -> None:
        """The means are of the parameters over the scale, which for Weibull are its effects."""
        super()._pool(fits)
        self.scale_ = float(1 / np.mean([1 / fit.scale_ for fit in fits]))
        self.coef_ = self.scale_ * np.mean([fit.coef_ / fit.scale_ for fit in fits], axis=0)
        self.intercept_ = self.scale_ * float(
            np.mean([fit.intercept_ / fit.scale_ for fit in fits])
        )

    def _maximise(self, matrix: NDArray, follow_up: FollowUp) -> parametric.ParametricFit:
        return parametric.fit(matrix, follow_up, self._distribution, self.penalizer)

    def _risk(self, values: NDArray) -> NDArray:
        return self.design_.linear_predictor(values, -self.coef_ / self.scale_)

    def _baseline(self, log_times: NDArray) -> NDArray:
        return (log_times - self.intercept_) / self.scale_


class WeibullRegression(ParametricRegression):
    """Weibull regression by maximum likelihood, as R's `survreg`.

    log T = intercept + x'b + scale * Z, where Z has the extreme value distribution. The hazards
    are proportional, so `predict` gives -x'b / scale, and `effects` gives log hazard ratios.
    A time of zero counts as half the shortest other time. If times are coarse, such as whole
    years, each event counts as lying between the previous event time and its own.

    Parameters
    ----------
    spline_df : int, optional
        Replace each numeric covariate by a natural spline that spans R's `ns(x, df)`.
    interactions : bool, or list of pairs of names, default False
        Add the product of every pair of covariates, or of these.
    splines : list of names, optional
        Give only these covariates a spline.
    penalizer : float, default 0
        A ridge penalty, as in lifelines. Half of it, times the sum of squares of log(scale) and the
        coefficients of the standardised terms, is taken off the mean log likelihood.
    exact_times : bool, default False
        Take even coarse times as exact, as `survreg` does. That understates the early risk.

    Attributes
    ----------
    coef_, standard_errors_ : ndarray
        Log time ratios: a positive one lengthens survival.
    intercept_, scale_ : float
        Weibull's shape is 1 / `scale_`.
    log_likelihood_ : float
        Without the penalty.
    terms_, dropped_, infinite_, sound_
        As for `Cox`.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> y = survival_outcome([1, 2, 3, 2, 4, 6], [1, 1, 0, 1, 1, 0])
    >>> model = WeibullRegression().fit([[0], [0], [0], [1], [1], [1]], y)
    >>> np.exp(model.coef_).round(3)  # the second group lives twice as long
    array([2.])
    """

    _distribution = parametric.EXTREME_VALUE
    link = "hazard"

    def effects(self) -> Effects:
        """Each finite log hazard ratio and its SE, but for covariates that are in a product."""
        return Regression.effects(self)


class LogNormalRegression(ParametricRegression):
    """Log-normal regression by maximum likelihood, as R's `survreg(dist = "lognormal")`.

    log T = intercept + x'b + scale * Z, where Z is standard normal. `predict` gives -x'b / scale.

    Parameters
    ----------
    spline_df, interactions, splines, penalizer, exact_times
        These and the attributes are as for `WeibullRegression`.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> y = survival_outcome([1, 4, 3, 12], [1, 1, 1, 1])
    >>> LogNormalRegression().fit([[0], [0], [1], [1]], y).predict_survival([[1]], [6]).round(3)
    array([[0.5]])
    """

    _distribution = parametric.NORMAL
    link = "probit"


class LogLogisticRegression(ParametricRegression):
    """Log-logistic regression by maximum likelihood, as R's `survreg(dist = "loglogistic")`.

    log T = intercept + x'b + scale * Z, where Z is standard logistic. `predict` gives
    -x'b / scale, which is the log odds ratio of an event by any time.

    Parameters
    ----------
    spline_df, interactions, splines, penalizer, exact_times
        These and the attributes are as for `WeibullRegression`.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> y = survival_outcome([1, 4, 3, 12], [1, 1, 1, 1])
    >>> LogLogisticRegression().fit([[0], [0], [1], [1]], y).predict_survival([[1]], [6]).round(3)
    array([[0.5]])
    """

    _distribution = parametric.LOGISTIC
    link = "odds"


def positive_times(response: Survival, exact: bool = False) -> FollowUp:
    """Outcomes for a model of log time. Coarse times become intervals, unless any are stated."""
    time, event, entry = response.time, response.event, response.late_entry
    intervals = None if exact or response.left is not None else event_intervals(time, event)
    if response.recording.has_intervals:
        time = np.where(event, time, np.maximum(time, _AT_ONCE * time[time > 0].min()))
        left = np.where(event & (time > 0), response.left, np.inf)  # type: ignore[arg-type]
        time = above_zero(time)
        return FollowUp(time, event, np.minimum(left, time), entry)
    if intervals is None:
        return FollowUp(above_zero(time), event, entry=entry)
    message = "times are coarse, so each event counts as an interval"
    if np.mean(time[event] == 0) > _MANY_AT_ZERO:
        message += "; many are at zero, so if times were rounded down, add one step to them all"
    warnings.warn(message, Note, stacklevel=4)
    stop = np.maximum(intervals.stop, _AT_ONCE * intervals.stop[event].min())
    left = np.maximum(intervals.start, 0 if entry is None else entry)
    return FollowUp(stop, event, np.where(event, left, stop), entry)


def above_zero(time: NDArray) -> NDArray:
    """A model of log time has no likelihood at zero (docs/methods.md, "Times")."""
    if time.all():
        return time
    if not time.any():
        raise InputError("every training time is zero")
    warnings.warn("a time of zero counts as half the shortest other time", Note, stacklevel=5)
    return np.where(time > 0, time, time[time > 0].min() / 2)


class ParametricCurvesKind(RegressionKind):
    exact_times: bool = False

    extrapolates = True
    sensitive_to: ClassVar = {
        Change.EARLY_LEAVER: "a parametric likelihood counts all time at risk, before any event too"
    }


class ParametricKind(ParametricCurvesKind):
    penalizer: NonNegative = 0.0

    counterpart: ClassVar[str] = ""  # the import path of the same model, if lifelines has it

    @classmethod
    def refuse_unknown_keys(cls, keys: Iterable[str]) -> None:
        keys = list(keys)
        for key in keys:
            if cls.counterpart and key in _ONLY_IN_LIFELINES:
                raise refuse(key, f'is a setting of lifelines. Use kind = "{cls.counterpart}"')
        super().refuse_unknown_keys(keys)

    def block_fitter(self, schema: Schema) -> BlockFitter | None:
        estimator = self.estimators[Survival]

        def solve(columns: list[NDArray], data: Replicates) -> many.Fits:
            if not data.is_smooth:  # so each sample must be searched for coarse times
                raise Unavailable
            train = data.train
            outcomes = train.time, train.event, estimator._distribution
            fits = many.fit_parametric(columns, train.order, *outcomes)
            tied = np.count_nonzero((np.diff(train.time) == 0) & train.event[:, :-1], axis=1)
            fits.coefficients[tied > train.events / 4] = np.nan  # whose times may be coarse
            return fits

        if self.penalizer:
            return None
        return self._in_blocks(schema, solve, has_effects=estimator.link == "hazard")


class WeibullKind(ParametricKind):
    kind: Literal["weibull"] = "weibull"

    estimators: ClassVar = {Survival: WeibullRegression}
    noun = "Weibull regression"
    counterpart = "lifelines:WeibullAFTFitter"


class LogNormalKind(ParametricKind):
    kind: Literal["lognormal"] = "lognormal"

    estimators: ClassVar = {Survival: LogNormalRegression}
    noun = "log-normal regression"
    counterpart = "lifelines:LogNormalAFTFitter"


class LogLogisticKind(ParametricKind):
    kind: Literal["loglogistic"] = "loglogistic"

    estimators: ClassVar = {Survival: LogLogisticRegression}
    noun = "log-logistic regression"
    counterpart = "lifelines:LogLogisticAFTFitter"
