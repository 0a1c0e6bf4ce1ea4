"""The observed outcomes of a sample, with the curves that measures need of them."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.core.errors import InputError, undefined
from simstudy.kernels.ranks.concordance import concordance
from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.ranks.ties import aligned
from simstudy.outcomes.arrays import check_survival, require_rows


class FollowUp:
    """Times and events. An event comes before a censoring at the same time."""

    def __init__(self, time: ArrayLike, event: ArrayLike) -> None:
        self.time, self.event = check_survival(time, event)

    @cached_property
    def order(self) -> NDArray:
        """The rows by rising time."""
        order = np.argsort(self.time)
        tied = not np.diff(self.time[order]).all()
        return order[np.argsort(self._tie_breaker(order))] if tied else order

    def _tie_breaker(self, order: NDArray) -> NDArray:
        ordered = self.time[order]
        return 2 * np.cumsum(np.append(0, ordered[1:] > ordered[:-1])) - self.event[order]

    @cached_property
    def life_table(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """The distinct times, and at each the numbers at risk, of events and of censorings."""
        times, rank, leaving = np.unique(self.time, return_inverse=True, return_counts=True)
        events = np.bincount(rank, self.event, len(times))
        return times, np.cumsum(leaving[::-1])[::-1], events, leaving - events

    @cached_property
    def kaplan_meier(self) -> StepCurve:
        times, at_risk, events, _ = self.life_table
        return StepCurve(times, np.append(1, np.cumprod(1 - events / at_risk)))

    @cached_property
    def nelson_aalen(self) -> StepCurve:
        times, at_risk, events, _ = self.life_table
        return StepCurve(times, np.append(0, np.cumsum(events / at_risk)))

    @cached_property
    def uncensored(self) -> StepCurve:
        """G, the probability of being still uncensored."""
        times, at_risk, events, censored = self.life_table
        return StepCurve(
            times, np.append(1, np.cumprod(1 - censored / np.maximum(at_risk - events, 1)))
        )

    @cached_property
    def event_weights(self) -> NDArray:
        """1 / G(t-) for an event, and 0 for a censored row."""
        times, uncensored = self.uncensored
        return self.event / uncensored[np.searchsorted(times, self.time)]

    @cached_property
    def _sorted_times(self) -> NDArray:
        return np.sort(self.time)

    def aligned(self, horizon: float) -> float:
        """The horizon, or the observed time that it equals up to rounding."""
        return float(aligned(horizon, self._sorted_times))

    def at_horizon(self, horizon: float) -> tuple[NDArray, NDArray]:
        """Censoring weights of the events by the horizon, and of those known to outlast it."""
        horizon = self.aligned(horizon)
        survivor = (self.time > horizon) | ((self.time == horizon) & ~self.event)
        weight = 1 / self.uncensored.just_before(horizon) if survivor.any() else 0.0
        return self.event_weights * (self.time <= horizon), survivor * weight

    def pseudo_values(self, horizon: float) -> NDArray:
        """For each row, a stand-in for surviving to the horizon. Their mean is Kaplan-Meier's.

        These are the infinitesimal jackknife's. Without censoring, they are 0 or 1.

        >>> FollowUp([1, 2, 3, 4], [1, 0, 1, 0]).pseudo_values(3).round(4).tolist()
        [0.0, 0.5, -0.25, 1.25]
        """
        times, at_risk, events, _ = self.life_table
        step = (times <= self.aligned(horizon)) / np.maximum(at_risk - events, 1)
        own = np.searchsorted(times, self.time)
        influence = np.cumsum(step * events / at_risk)[own] - self.event * step[own]
        return self.kaplan_meier.at(horizon) * (1 + len(self.time) * influence)

    def ends_before(self, horizon: float) -> bool:
        """Whether censoring leaves survival at the horizon unknown. If so, warn of it."""
        if not horizon >= 0:
            raise InputError(f"a horizon cannot be {horizon}")
        horizon = self.aligned(horizon)
        last = self.order[-1:]
        short = not len(last) or bool(self.time[last[0]] < horizon and not self.event[last[0]])
        if short:
            undefined(f"no test patient is followed to time {horizon:g}")
        return short

    def concordance(self, risk: NDArray) -> float:
        """Harrell's C."""
        return weighted_concordance(self.time, risk, self.event, np.ones(len(risk)), self.order)

    def risks(self, risk: ArrayLike) -> NDArray:
        """One prediction for each row, checked."""
        risk = np.ascontiguousarray(risk, dtype=float)
        if risk.shape != self.time.shape:
            raise InputError(
                f"there are {len(self.time)} rows, but predictions of shape {risk.shape}"
            )
        require_rows(~np.isnan(risk), risk, "a prediction must be a number")
        return risk

    def probabilities(self, survival: ArrayLike) -> NDArray:
        """One probability for each row, checked. A single column or number will do."""
        survival = np.asarray(survival, dtype=float)
        if survival.shape in ((), (len(self.time), 1)):
            survival = np.broadcast_to(survival.ravel(), self.time.shape).copy()
        survival = self.risks(survival)
        require_rows((survival >= 0) & (survival <= 1), survival, "a probability lies in [0, 1]")
        return survival


def weighted_concordance(
    time: NDArray, risk: NDArray, case: NDArray, control: NDArray, order: NDArray | None = None
) -> float:
    """The share of weighted pairs that are in the right order, or NaN with its reason."""
    value = concordance(time, risk, case, control, order)
    if np.isnan(value):
        return undefined("no pair is comparable" if case.any() else "there are no events to rank")
    return float(value)
