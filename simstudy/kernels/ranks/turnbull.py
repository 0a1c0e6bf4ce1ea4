"""Turnbull's estimate of survival, from events that are known only to lie in intervals.

All its fall lies in the innermost intervals, which run from some row's left end to the next right
end. The log likelihood is concave in the cumulative hazard's rises over those: a row adds
log(1 - exp(-the rises within its interval)), less the rises that it outlasted.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize

from simstudy.kernels.ranks.steps import StepCurve

_SMALLEST_RISE = 1e-10  # keeps a trial step from giving some row a likelihood of zero


class TurnbullCurve(StepCurve):
    """The data do not say how it falls within an innermost interval. Here it falls evenly."""

    def at(self, time: ArrayLike) -> NDArray:
        return np.interp(np.asarray(time, dtype=float), self.times, self.values[1:])


def turnbull(left: NDArray, time: NDArray, event: NDArray) -> TurnbullCurve:
    """An event lies after `left` and by `time`; or at that time, if the two are equal."""
    left = np.where(event & (left == time), np.nextafter(time, -np.inf), left)
    lefts, rights = np.unique(left), np.unique(time[event])
    latest_left = np.searchsorted(lefts, rights) - 1
    is_innermost = np.diff(latest_left, prepend=-1) > 0
    starts, stops = lefts[latest_left[is_innermost]], rights[is_innermost]

    first, after = (np.searchsorted(stops, each, "right") for each in (left, time))
    rises = _maximise(first[event], after[event], _at_least(first, len(stops)))

    survival = np.exp(-np.append(0, rises.cumsum()))
    times = np.append(np.column_stack([starts, stops]), time.max())
    values = np.append(np.column_stack([survival[:-1], survival[1:]]), survival[-1])
    return TurnbullCurve(times, np.append(1, values))


def _at_least(counts: NDArray, size: int) -> NDArray:
    """For each of so many intervals, how many of the counts include it."""
    return len(counts) - np.bincount(counts, minlength=size + 1).cumsum()[:size]


def _maximise(first: NDArray, after: NDArray, outlasting: NDArray) -> NDArray:
    """The rises. Each event spans some intervals. One that nobody outlasts is certain death."""
    size = len(outlasting)
    is_open = outlasting[after - 1] > 0
    first, after = first[is_open], after[is_open]
    unit = 1 / np.maximum(outlasting, 1)  # in which a rise is about its number of events

    def objective(events: NDArray) -> tuple[float, NDArray]:
        rises = events * unit
        cumulative = np.append(0, rises.cumsum())
        within = np.maximum(cumulative[after] - cumulative[first], _SMALLEST_RISE * unit.min())
        odds = np.exp(-within) / -np.expm1(-within)
        pull = np.bincount(first, odds, size + 1) - np.bincount(after, odds, size + 1)
        value = rises @ outlasting - np.log(-np.expm1(-within)).sum()
        return value, (outlasting - pull.cumsum()[:size]) * unit

    shares = 1 / (after - first)
    spread = np.bincount(first, shares, size + 1) - np.bincount(after, shares, size + 1)
    fit = minimize(
        objective,
        spread.cumsum()[:size].clip(min=0),
        jac=True,
        method="L-BFGS-B",
        bounds=[(_SMALLEST_RISE, None)] * size,
        options={"ftol": 0, "gtol": 1e-9, "maxiter": 10**5, "maxfun": 10**6, "maxls": 100},
    )
    return np.where(outlasting > 0, fit.x * unit, np.inf)
