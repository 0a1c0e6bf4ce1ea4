"""Cause 1's cumulative incidence from two causes' hazards, by the product limit.

At each event time, a patient who has had neither event has cause 1 with the chance of its hazard's
step, and cause 2 with that of its own. If the two add to more than 1, they are scaled down to it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, kernel, step
from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.ranks.ties import aligned
from simstudy.kernels.regression.baseline import CoxHazards

_BLOCK = 512  # rows that go through all the times together, in the processor's cache
_LARGEST = 1e150  # of a ratio or a step, so that their product is finite


class _Steps(NamedTuple):
    """One cause's hazard, for the patients of one stratum."""

    ratios: NDArray  # periods by rows
    baseline: NDArray  # its step at each event time of either cause
    period: NDArray  # of each of those times


def product_limit(first: CoxHazards, second: CoxHazards, times: NDArray) -> NDArray:
    """Rows by times. The two causes have the same strata."""
    order = np.argsort(times)
    incidence = np.empty((len(times), first.risk.shape[1]))
    for stratum in np.unique(first.strata[0]):
        rows = np.flatnonzero(first.strata[0] == stratum)
        curves = [*_curves(first, rows), *_curves(second, rows)]
        event_times = np.unique(np.concatenate([curve.times for curve in curves]))
        passed = np.searchsorted(event_times, aligned(times[order], event_times), "right")
        steps = [_steps(hazards, rows, event_times) for hazards in (first, second)]
        own = np.empty((len(times), len(rows)))
        _accumulate(*steps, passed, np.empty(_BLOCK), np.empty(_BLOCK), own)
        incidence[np.ix_(order, rows)] = own
    return incidence.T


def _curves(hazards: CoxHazards, rows: NDArray) -> list[StepCurve]:
    """The baseline of each period."""
    return [hazards.baseline.curves[each] for each in hazards.strata[:, rows[0]]]


def _steps(hazards: CoxHazards, rows: NDArray, event_times: NDArray) -> _Steps:
    cumulative = np.array([curve.at(event_times) for curve in _curves(hazards, rows)])
    by_period = np.diff(cumulative.clip(max=_LARGEST), prepend=0)
    log_ratios = hazards.risk.take(rows, axis=1) - hazards.baseline.reference
    ratios = np.exp(log_ratios.clip(max=np.log(_LARGEST)))
    return _Steps(ratios, by_period.sum(axis=0), by_period.argmax(axis=0))


@kernel
def _accumulate(
    first: _Steps,
    second: _Steps,
    passed: NDArray,
    event_free: NDArray,
    incidence: NDArray,
    asked: NDArray,
) -> None:
    """Fill `asked`, times by rows. So many event times have `passed` by each of its times."""
    for start in range(0, asked.shape[1], _BLOCK):
        size = min(_BLOCK, asked.shape[1] - start)
        for row in range(size):
            event_free[row] = 1.0
            incidence[row] = 0.0
        done = 0
        for column in range(len(passed)):
            for time in range(done, passed[column]):
                _take_step(first, second, time, start, event_free[:size], incidence)
            done = passed[column]
            for row in range(size):
                asked[column, index(start + row)] = min(incidence[row], 1.0)


@step
def _take_step(
    first: _Steps, second: _Steps, time: int, start: int, event_free: NDArray, incidence: NDArray
) -> None:
    own_step, other_step = first.baseline[time], second.baseline[time]
    own_ratios = first.ratios[first.period[time]][start:]
    other_ratios = second.ratios[second.period[time]][start:]
    if own_step == 0:  # as most times have one cause alone, these two spare the division
        for row in range(len(event_free)):
            event_free[row] *= max(1 - other_ratios[row] * other_step, 0.0)
    elif other_step == 0:
        for row in range(len(event_free)):
            own = min(own_ratios[row] * own_step, 1.0)
            incidence[row] += event_free[row] * own
            event_free[row] *= 1 - own
    else:
        for row in range(len(event_free)):
            own = own_ratios[row] * own_step
            either = own + other_ratios[row] * other_step
            incidence[row] += event_free[row] * own / max(either, 1.0)
            event_free[row] *= max(1 - either, 0.0)
