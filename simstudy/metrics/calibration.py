"""Whether predicted survival at a horizon is the survival that patients go on to have."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.core.errors import undefined
from simstudy.kernels.ranks.calibration import kaplan_meier_by_group, quantile_groups
from simstudy.kernels.regression import cox, newton
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.splines import natural_basis
from simstudy.metrics.rates import Z_95
from simstudy.outcomes.follow_up import FollowUp

DECILES = 10


class Deciles(NamedTuple):
    """By decile, from the lowest predictions. Equal predictions can leave a decile empty: NaN."""

    predicted: NDArray
    observed: NDArray
    lower: NDArray  # of the observed value's 95% interval
    upper: NDArray
    mean_absolute_error: float  # with deciles weighted by their size

    def bare(self) -> "Deciles":
        """Without the intervals, which need independent rows."""
        return self._replace(lower=self.lower * np.nan, upper=self.upper * np.nan)

    def shared_out(self, decile: NDArray, group: NDArray) -> "Deciles":
        """Where rows of several deciles were taken as one group, give each the group's values."""
        source = np.arange(DECILES)
        source[decile] = group
        predicted, observed, lower, upper = np.array(self[:4])[:, source]
        return Deciles(predicted, observed, lower, upper, self.mean_absolute_error)


class CalibrationErrors(NamedTuple):
    """The mean, median and 90th percentile of the distance from a smooth calibration curve."""

    ici: float
    e50: float
    e90: float


def decile_calibration(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, horizon: float
) -> Deciles:
    """Mean predicted survival against Kaplan-Meier, with Greenwood's interval on the log scale."""
    seen = FollowUp(time, event)
    survival = seen.probabilities(survival)
    return deciles(seen, survival, horizon, decile_of(survival))


def deciles(seen: FollowUp, survival: NDArray, horizon: float, group: NDArray) -> Deciles:
    """`decile_calibration`, for outcomes that several models share, given each row's decile."""
    horizon = seen.aligned(horizon)
    groups = kaplan_meier_by_group(
        seen.time, seen.event, seen.order, survival, group, horizon, DECILES
    )
    size = np.where(groups.size > 0, groups.size, np.nan)
    predicted = groups.predicted / size
    observed = groups.survival * (np.nan if seen.ends_before(horizon) else size / size)
    spread = np.exp(Z_95 * np.sqrt(np.where(observed > 0, groups.greenwood, np.nan)))
    error = (size * np.abs(predicted - observed))[groups.size > 0].sum() / len(survival)
    return Deciles(predicted, observed, observed / spread, np.minimum(observed * spread, 1), error)


def decile_of(ranking: NDArray) -> NDArray:
    return quantile_groups(np.ascontiguousarray(ranking), DECILES)


def deciles_of_values(values: NDArray, predicted: NDArray, group: NDArray) -> Deciles:
    """Against the mean of one value for each row, with a normal interval."""
    size = np.bincount(group, minlength=DECILES)
    filled, freedom = (np.where(each > 0, each, np.nan) for each in (size, size - 1))
    expected, observed = (
        np.bincount(group, each, DECILES) / filled for each in (predicted, values)
    )
    squares = np.bincount(group, (values - observed[group]) ** 2, DECILES)
    margin = Z_95 * np.sqrt(squares / freedom / filled)
    error = np.nansum(size * abs(expected - observed)) / len(values)
    lower, upper = np.clip([observed - margin, observed + margin], 0, 1)
    return Deciles(expected, observed, lower, upper, error)


def observed_to_expected(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, horizon: float
) -> float:
    """Kaplan-Meier's risk by the horizon over the mean predicted risk."""
    seen = FollowUp(time, event)
    expected = 1 - seen.probabilities(survival).mean()
    if seen.ends_before(horizon):
        return np.nan
    if expected == 0:
        return undefined("the model expects no events by the horizon")
    return float((1 - seen.kaplan_meier.at(horizon)) / expected)


def calibration_slope(time: ArrayLike, event: ArrayLike, survival: ArrayLike) -> float:
    """Cox's coefficient of log(-log survival): below 1 if the predictions are too extreme."""
    seen = FollowUp(time, event)
    if not seen.event.any():
        return undefined("there are no events to calibrate against")
    log_hazard = _log_cumulative_hazard(seen.probabilities(survival))
    fit = newton.fit(log_hazard[:, None], cox.RiskSets(seen.time, seen.event))
    if fit.redundant[0] or fit.infinite[0]:
        return undefined("the predictions have no finite calibration slope")
    return float(fit.coefficients[0])


def calibration_errors(
    time: ArrayLike, event: ArrayLike, survival: ArrayLike, horizon: float
) -> CalibrationErrors:
    """ICI, E50 and E90 (Austin, Harrell and van Klaveren 2020), with follow-up cut at the horizon.

    The smooth curve is a Cox model on a natural spline of log(-log survival), with knots at its
    10th, 50th and 90th percentiles; or on that alone, where those are not distinct.
    """
    seen = FollowUp(time, event)
    survival = seen.probabilities(survival)
    early = seen.event & (seen.time <= seen.aligned(horizon))
    if seen.ends_before(horizon) or not early.any():
        return CalibrationErrors(*[undefined("there is no calibration curve at the horizon")] * 3)
    log_hazard = _log_cumulative_hazard(survival)
    knots = np.quantile(log_hazard, [0.1, 0.5, 0.9])
    basis = natural_basis(log_hazard, knots).T if np.diff(knots).all() else log_hazard[:, None]
    risk_sets = cox.RiskSets(seen.time, early)
    risk = basis @ newton.fit(basis, risk_sets).coefficients
    distance = np.abs(CoxBaseline(risk_sets, risk).survival(risk, [horizon])[:, 0] - survival)
    return CalibrationErrors(float(distance.mean()), *map(float, np.quantile(distance, [0.5, 0.9])))


def _log_cumulative_hazard(survival: NDArray) -> NDArray:
    return np.log(-np.log(inside_unit_interval(survival)))


def inside_unit_interval(probability: NDArray) -> NDArray:
    """A prediction of exactly 0 or 1 moves to the nearest of the others."""
    inside = probability[(probability > 0) & (probability < 1)]
    if len(inside) < 2 or inside.min() == inside.max():
        inside = np.array([1e-4, 1 - 1e-4])
    return np.clip(probability, inside.min(), inside.max())
