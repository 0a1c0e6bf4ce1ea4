"""Accelerated failure time models: log T = intercept + x'b + scale * Z, for a standard Z.

They are fitted as Z = constant + x'g + a log T, where the log likelihood is concave. So the
parameters are the constant, g = -b / scale, and a = 1 / scale, and log T is one more term. It is
concave too for events that are known only to lie in an interval, but not with delayed entry.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr

from simstudy.kernels.regression import ascent, newton
from simstudy.kernels.regression.ascent import NO_INFORMATION, Point

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_ONE = np.ones((1, 1))
_FARTHEST = 3  # the largest Z at the start, lest one long time hold all the information


class Contributions(NamedTuple):
    """The log likelihood of Z, and for each row its first and minus its second derivative."""

    value: float
    slope: NDArray
    curvature: NDArray


class Distribution(NamedTuple):
    """That of Z."""

    contributions: Callable[[NDArray, NDArray], Contributions]  # of each row's Z and event
    cumulative_hazard: Callable[[NDArray], NDArray]

    def survival(self, z: NDArray) -> NDArray:
        return np.exp(-self.cumulative_hazard(z))

    def hazard(self, z: NDArray) -> tuple[NDArray, NDArray]:
        """The hazard and its derivative, which are those of a censored row's contribution."""
        censored = self.contributions(z, np.zeros(len(z), bool))
        return -censored.slope, censored.curvature


def _extreme_value(z: NDArray, event: NDArray) -> Contributions:
    hazard = np.exp(z)
    return Contributions(event @ z - hazard.sum(), event - hazard, hazard)


def _logistic(z: NDArray, event: NDArray) -> Contributions:
    minus_log_survival = np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))
    power = 1.0 + event  # the density is exp(z) times survival squared
    rise = power * np.exp(z - minus_log_survival)
    value = event @ z - power @ minus_log_survival
    return Contributions(value, event - rise, rise * np.exp(-minus_log_survival))


def _normal(z: NDArray, event: NDArray) -> Contributions:
    log_density = -(z**2) / 2 - _LOG_ROOT_TWO_PI
    censored = np.flatnonzero(~event)
    log_survival = log_ndtr(-z[censored])
    hazard = np.exp(log_density[censored] - log_survival)
    slope = -z
    slope[censored] = -hazard
    curvature = np.ones(len(z))
    curvature[censored] = hazard * (hazard - z[censored])
    return Contributions(event @ log_density + log_survival.sum(), slope, curvature)


EXTREME_VALUE = Distribution(_extreme_value, np.exp)
LOGISTIC = Distribution(_logistic, lambda z: np.logaddexp(0, z))
NORMAL = Distribution(_normal, lambda z: -log_ndtr(-z))


class ParametricFit(NamedTuple):
    time_ratios: newton.Fit  # of b, with the log likelihood of the times
    standardised: newton.Fit  # of g, which are log hazard ratios in a Weibull model
    intercept: float
    scale: float
    influence: Callable[[], NDArray]  # of each row on g: its independent terms by rows
    covariance: Callable[[], NDArray]  # of the constant, g and a


def influence(likelihood: Any, top: ascent.Maximum, slopes: slice, spread: NDArray) -> NDArray:
    """Slopes by rows: how far each row moves each, in the units of terms with this `spread`."""
    return top.variance[slopes] @ likelihood.score_residuals(top.parameters) / spread[:, None]


def covariance(variance: NDArray, centre: NDArray, spread: NDArray, kept: NDArray) -> NDArray:
    """From that of a constant and of the kept, standardised terms, to that of all as they were."""
    change = np.diag(np.append(1, 1 / spread))
    change[0, 1:] = -centre / spread
    return change[:, kept] @ variance @ change[:, kept].T


class _Ridge(NamedTuple):
    """lifelines' penalty, on log(scale) and on the b of terms whose sample SD is 1."""

    weight: float
    rows: int
    log_time_sd: float  # the unit of the standardised log times

    def at(self, parameters: NDArray) -> Point:
        """Minus the penalty, as a log likelihood."""
        a = parameters[-1]
        b, jacobian = _time_ratios(parameters)
        b_weight = self.weight * self.log_time_sd**2 * self.rows / max(self.rows - 1, 1)
        log_scale = np.log(self.log_time_sd / a)
        value = -(b_weight * (b @ b) + self.weight * log_scale**2) / 2
        score = -b_weight * (b @ jacobian)
        information = b_weight * (jacobian.T @ jacobian)
        information[-1] += score / a  # from the curvature of b itself
        information[:, -1] += score / a
        score[-1] += self.weight * log_scale / a
        information[-1, -1] += self.weight * (1 + log_scale) / a**2
        return Point(parameters, value, score, information)

    def added_to(self, point: Point) -> Point:
        penalty = self.at(point.parameters)
        information = point.information
        if information.size:
            information = _positive(information + penalty.information)
        value = point.value + penalty.value
        return Point(point.parameters, value, point.score + penalty.score, information)


def _positive(information: NDArray) -> NDArray:
    """Where an objective is not concave, this keeps the next step uphill."""
    if not np.isfinite(information).all() or ascent.is_positive_definite(information):
        return information
    sizes, axes = np.linalg.eigh(information)
    return (axes * np.abs(sizes)) @ axes.T


class FollowUp(NamedTuple):
    """Outcomes, as a model of log time takes them. Every `time` is above zero."""

    time: NDArray
    event: NDArray
    left: NDArray | None = None  # an event lies after this and by its time, unless they are equal
    entry: NDArray | None = None

    @property
    def is_interval(self) -> NDArray[np.bool_]:
        return self.event & (False if self.left is None else self.left < self.time)

    @property
    def is_exact(self) -> NDArray[np.bool_]:
        """Whose event has a known time."""
        return self.event if self.left is None else self.event & ~self.is_interval


class ExactTimes(NamedTuple):
    """The likelihood of events at known times, and of censored rows."""

    terms: NDArray  # the constant, the covariates' terms and then those of log time, by rows
    event: NDArray
    distribution: Distribution
    rises: NDArray = _ONE  # the derivatives of the last terms: by events, or for all

    def at(self, parameters: NDArray, with_information: bool) -> Point:
        of_time = slice(-len(self.rises), None)
        rise = parameters[of_time] @ self.rises
        events = np.count_nonzero(self.event) / max(len(rise), 1)  # for each column of `rises`
        shares = self.rises / rise
        rows = self.distribution.contributions(parameters @ self.terms, self.event)
        score = self.terms @ rows.slope
        score[of_time] += events * shares.sum(axis=1)
        information = NO_INFORMATION
        if with_information:
            information = newton.weighted_products(self.terms, rows.curvature)
            information[of_time, of_time] += events * shares @ shares.T
        return Point(parameters, rows.value + events * np.log(rise).sum(), score, information)

    def score_residuals(self, parameters: NDArray) -> NDArray:
        """Parameters by rows: each row's part of the score."""
        of_time = slice(-len(self.rises), None)
        slope = self.distribution.contributions(parameters @ self.terms, self.event).slope
        scores = self.terms * slope
        scores[of_time, self.event] += self.rises / (parameters[of_time] @ self.rises)
        return scores


class Intervals(NamedTuple):
    """The likelihood of events within intervals: log(S(start) - S(stop))."""

    start: NDArray  # the terms at each interval's start
    stop: NDArray
    has_start: NDArray  # false for an interval from zero
    distribution: Distribution

    def at(self, parameters: NDArray, with_information: bool) -> Point:
        value, scores, information = self._evaluate(parameters, with_information)
        return Point(parameters, value, scores.sum(axis=1), information)

    def score_residuals(self, parameters: NDArray) -> NDArray:
        """Parameters by rows: each row's part of the score."""
        return self._evaluate(parameters, with_information=False)[1]

    def _evaluate(
        self, parameters: NDArray, with_information: bool
    ) -> tuple[float, NDArray, NDArray]:
        start, stop, has_start, distribution = self
        z_start, z_stop = parameters @ start, parameters @ stop
        before = np.where(has_start, distribution.cumulative_hazard(z_start), 0)
        within = distribution.cumulative_hazard(z_stop) - before
        value = np.sum(np.log(-np.expm1(-within)) - before)

        odds = 1 / np.expm1(within)  # of outlasting the interval, having entered it
        start_hazard, start_rise = np.where(has_start, distribution.hazard(z_start), 0)
        stop_hazard, stop_rise = np.where(odds > 0, distribution.hazard(z_stop), 0)
        scores = stop * (stop_hazard * odds) - start * (start_hazard * (1 + odds))
        information = NO_INFORMATION
        if with_information:
            change = stop * stop_hazard - start * start_hazard  # the derivative of `within`
            information = (
                newton.weighted_products(change, odds * (1 + odds))
                + newton.weighted_products(start, start_rise * (1 + odds))
                - newton.weighted_products(stop, stop_rise * odds)
            )
        return value, scores, information


class _Part(NamedTuple):
    rows: NDArray[np.bool_]
    likelihood: ExactTimes | Intervals
    sign: int = 1


class _Sum(NamedTuple):
    """The likelihood of rows of several sorts. Surviving until entry is taken off it."""

    parts: list[_Part]

    def at(self, parameters: NDArray, with_information: bool) -> Point:
        value, score, information = 0.0, np.zeros(len(parameters)), np.zeros((1, 1))
        for _, likelihood, sign in self.parts:
            point = likelihood.at(parameters, with_information)
            value, score = value + sign * point.value, score + sign * point.score
            information = information + sign * point.information
        if with_information and self.parts[-1].sign < 0:
            information = _positive(information)
        return Point(parameters, value, score, information)

    def score_residuals(self, parameters: NDArray) -> NDArray:
        scores = np.zeros((len(parameters), len(self.parts[0].rows)))
        with np.errstate(all="ignore"):
            for rows, likelihood, sign in self.parts:
                scores[:, rows] += sign * likelihood.score_residuals(parameters)
        return scores


class TimeTerms(NamedTuple):
    """The last terms of a model, which are standardised functions of log time."""

    at: Callable[[NDArray], NDArray]  # terms by times
    rises: Callable[[NDArray], NDArray]  # their derivatives, by times or for all


def likelihood_of(
    terms: NDArray, follow_up: FollowUp, distribution: Distribution, of_time: TimeTerms
) -> ExactTimes | _Sum:
    """`terms` are at each row's own time. The last is its end of follow-up, or of its interval."""
    time, _, left, entry = follow_up
    rises = of_time.rises(np.log(time[follow_up.is_exact]))
    if left is None and entry is None:
        return ExactTimes(terms, follow_up.event, distribution, rises)

    def terms_at(times: NDArray, rows: NDArray) -> NDArray:
        moved = terms.compress(rows, axis=1)
        moved[-len(rises) :] = of_time.at(np.log(np.where(times > 0, times, time)[rows]))
        return moved

    within = follow_up.is_interval
    exact = terms.compress(~within, axis=1), follow_up.event[~within], distribution, rises
    parts = [_Part(~within, ExactTimes(*exact))]
    if left is not None:
        ends = terms_at(left, within), terms.compress(within, axis=1)
        parts.append(_Part(within, Intervals(*ends, left[within] > 0, distribution)))
    if entry is not None:
        late = entry > 0
        survivors = terms_at(entry, late), ~late[late], distribution, rises[:, :0]
        parts.append(_Part(late, ExactTimes(*survivors), sign=-1))
    return _Sum(parts)


def start_of(
    likelihood: Callable[[NDArray, FollowUp], Any],
    terms: NDArray,
    follow_up: FollowUp,
    initial: NDArray,
    of_time: int,
) -> tuple[Any, Point, NDArray]:
    """The likelihood of the terms that add anything, its first point, and which terms those are.

    The last `of_time` are always kept. Entry is left out of that test, which needs concavity.
    """
    with np.errstate(all="ignore"):
        whole = likelihood(terms, follow_up._replace(entry=None))
        start = whole.at(initial, True)
        tested = len(terms) - of_time
        kept = np.ones(len(terms), bool)
        events = int(np.count_nonzero(follow_up.event))
        kept[:tested] = newton.independent(start.information[:tested, :tested], events)
        if follow_up.entry is not None or not kept.all():
            whole = likelihood(terms[kept], follow_up)
            start = whole.at(initial[kept], True)
    return whole, start, kept


def starting_point(log_time: NDArray, events: Any) -> tuple[Any, Any]:
    """The constant and a, from standardised log times along the last axis."""
    a = _FARTHEST / np.maximum(log_time.max(axis=-1), _FARTHEST)
    return np.log(events / np.exp(a[..., None] * log_time).sum(axis=-1)), a


def fit(
    design: NDArray, follow_up: FollowUp, distribution: Distribution, penalty: float = 0
) -> ParametricFit:
    """Maximise the likelihood. `design` is rows by terms.

    A `penalty` is lifelines' `penalizer`, which applies to the mean log likelihood.
    """
    rows = len(follow_up.time)
    events = int(np.count_nonzero(follow_up.event))
    log_time = np.log(follow_up.time)
    terms = np.empty((design.shape[1] + 2, rows))
    terms[0] = 1
    terms[1:-1] = design.T
    terms[-1] = log_time
    centre, spread = newton.standardise(terms[1:])
    ridge = _Ridge(penalty * rows, rows, spread[-1]) if penalty else None
    of_time = TimeTerms(lambda logs: (logs[None] - centre[-1]) / spread[-1], lambda logs: _ONE)
    exact = follow_up.is_exact
    log_jacobian = -exact.sum() * np.log(spread[-1]) - exact @ log_time  # from Z's density to T's

    def objective(parameters: NDArray, with_information: bool) -> Point:
        with np.errstate(all="ignore"):  # a step that overflows, or makes a negative, is refused
            point = likelihood.at(parameters, with_information)
            return ridge.added_to(point) if ridge else point

    initial = np.zeros(len(terms))
    initial[0], initial[-1] = starting_point(terms[-1], events)
    build = partial(likelihood_of, distribution=distribution, of_time=of_time)
    likelihood, start, kept = start_of(build, terms, follow_up, initial, of_time=1)
    top = ascent.maximise(objective, objective(start.parameters, True) if ridge else start)

    b, jacobian = _time_ratios(top.parameters)
    value = top.value + log_jacobian
    if ridge:
        value -= ridge.at(top.parameters).value
    converged = top.converged and not top.infinite[-1]

    def in_units(estimates: NDArray, variances: NDArray, units: NDArray) -> newton.Fit:
        errors = np.sqrt(np.abs(variances))
        none = np.zeros(len(errors), bool)
        standard = newton.Fit(estimates, errors, value, none, top.infinite[1:-1], converged)
        return standard.in_units(units, kept[1:-1])

    b_variances = np.vecdot(jacobian @ top.variance, jacobian)
    time_ratios = in_units(b, b_variances, spread[:-1] / spread[-1])
    standardised = in_units(top.parameters[1:-1], top.variance.diagonal()[1:-1], spread[:-1])
    scale = spread[-1] / top.parameters[-1]
    intercept = centre[-1] - scale * top.parameters[0] - centre[:-1] @ time_ratios.coefficients
    moves = partial(influence, likelihood, top, slice(1, -1), spread[:-1][kept[1:-1]])
    joint = partial(covariance, top.variance, centre, spread, kept)
    return ParametricFit(time_ratios, standardised, float(intercept), float(scale), moves, joint)


def _time_ratios(parameters: NDArray) -> tuple[NDArray, NDArray]:
    """b = -g / a, and its derivatives by the parameters."""
    a = parameters[-1]
    b = -parameters[1:-1] / a
    jacobian = -np.eye(len(b), len(parameters), 1) / a
    jacobian[:, -1] = -b / a
    return b, jacobian
