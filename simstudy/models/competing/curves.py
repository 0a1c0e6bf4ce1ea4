"""Cause 1's cumulative incidence from survival curves alone, and one risk score from that curve."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.ranks.steps import StepCurve
from simstudy.models.interface import Model
from simstudy.models.linear.strata import ranking_times
from simstudy.models.periods import period_ends
from simstudy.outcomes import Competing

_INTERVALS = 100  # with equal numbers of competing events
_FOR_SMOOTH_CURVES = 32  # further intervals of equal length, and of equal events of interest
_BEYOND_FOLLOW_UP = 1.05 ** np.arange(1, 200)  # where intervals end, in multiples of the last time
_CHUNK = 20_000  # rows whose curves are held at once
_TINY = 1e-300


class CurveIntegral:
    """The integral of S2(u-) dF1(u), where F1 is one less cause 1's curve and S2 is the other's.

    S2 is taken as constant within short intervals, which are shorter for curves that are `smooth`.
    """

    def __init__(self, response: Competing, smooth: bool) -> None:
        time, cause = response.time, response.cause
        edges = [np.zeros(1), period_ends(time[cause == 2], _INTERVALS)]
        if smooth:
            edges.append(period_ends(time[cause == 1], _FOR_SMOOTH_CURVES))
            edges.append(np.linspace(0, time.max(), _FOR_SMOOTH_CURVES + 1))
            edges.append(time.max() * _BEYOND_FOLLOW_UP)
        self.edges = np.unique(np.concatenate(edges))
        self.middles = np.append((self.edges[:-1] + self.edges[1:]) / 2, self.edges[-1])
        self.for_ties = np.ones(len(self.edges))
        if not smooth:
            self.for_ties = _allowance_for_ties(response).at(self.middles)

    def incidence(self, first: Model, second: Model, X: Any, times: NDArray) -> NDArray:
        """Rows by times."""
        chunks = (X[start : start + _CHUNK] for start in range(0, max(len(X), 1), _CHUNK))
        return np.vstack([self._integrate(first, second, rows, times) for rows in chunks])

    def _integrate(self, first: Model, second: Model, X: Any, times: NDArray) -> NDArray:
        count = max(int(np.searchsorted(self.edges, times.max())), 1)
        own = _survival(first, X, np.append(self.edges[:count], times))
        other = _survival(second, X, self.middles[:count]) * self.for_ties[:count]
        at_edges, at_times = np.split(own, [count], axis=1)
        shares = np.column_stack([np.ones(len(other)), other])  # the first interval is time 0 alone
        return share_of_fall(at_edges, at_times, shares, np.searchsorted(self.edges, times))


def share_of_fall(
    at_edges: NDArray, at_times: NDArray, shares: NDArray, interval: NDArray
) -> NDArray:
    """How far curves have fallen by some times, if only a share of each interval's fall counts.

    Parameters
    ----------
    at_edges, at_times : ndarray
        Rows by the times that divide the intervals, and by the asked times.
    shares : ndarray
        Rows by intervals.
    interval : ndarray
        That of each asked time, counted from 0.
    """
    at_starts = np.column_stack([np.ones(len(shares)), at_edges])
    before = np.zeros_like(at_starts)
    np.cumsum(shares[:, :-1] * (at_starts[:, :-1] - at_edges), axis=1, out=before[:, 1:])
    within = shares[:, interval] * (at_starts[:, interval] - at_times)
    return (before[:, interval] + within).clip(0, 1)


def _survival(model: Model, X: Any, times: NDArray) -> NDArray:
    survival = model.predictions(X, times).probability
    if survival is None:
        raise InputError(
            "the model ranks patients but has no survival curves, which the cumulative incidence "
            'needs. If it gives a log hazard ratio, add baseline = "breslow".'
        )
    return survival


def _allowance_for_ties(response: Competing) -> StepCurve:
    """Kaplan-Meier's curve for either event, over the product of those for each.

    Two curves' product lets a patient have both events at once. Without ties, this is 1.
    """
    either = response.either.kaplan_meier
    first, second = (response.cause_specific(cause).kaplan_meier for cause in (1, 2))
    product = first.values * second.values
    ratio = np.divide(either.values, product, out=np.ones(len(product)), where=product > 0)
    return StepCurve(either.times, ratio)


class IncidenceRanking:
    """The log of a patient's average subdistribution hazard ratio, against the training patients.

    Curves can cross, so it matters how time is weighted. Here each period counts by the chance that
    a pair is compared in it, as in the C-index, which makes this the oracle's ranking too. The mean
    of the curve would give too little weight to late events: whoever has had the competing event is
    still there to be compared with them.

    Attributes
    ----------
    times : ndarray
        The ends of the periods. By default they hold equal numbers of events of interest.
    """

    def __init__(self, response: Competing, times: NDArray | None = None) -> None:
        time = response.time
        self.times = np.unique(ranking_times(response) if times is None else times)

        event_times = np.sort(time[response.event & (time <= self.times[-1])])
        if response.late_entry is None:
            gone = np.searchsorted(np.sort(time[response.cause != 2]), event_times)
            compared = (1 - gone / len(time)) * response.either.uncensored.just_before(event_times)
        else:  # the training rows then say nothing of how new patients will be followed
            compared = 1 - response.aalen_johansen.just_before(event_times)
        period = np.searchsorted(self.times, event_times)
        counts = np.bincount(period, minlength=len(self.times))
        self._weights = np.bincount(period, compared, len(self.times)) / np.maximum(counts, 1)

        events, at_risk = _by_period(response.aalen_johansen.at(self.times)[None])
        self._overall_hazard = events / np.maximum(at_risk, _TINY)

    def risk(self, incidence: NDArray) -> NDArray:
        """From rows by `times`. Equal curves must tie, so this uses no matrix product."""
        events, at_risk = _by_period(incidence)
        own = (events * self._weights).sum(axis=1)
        expected = (at_risk * (self._weights * self._overall_hazard)).sum(axis=1)
        return np.log(np.maximum(own, _TINY)) - np.log(np.maximum(expected, _TINY))


def _by_period(incidence: NDArray) -> tuple[NDArray, NDArray]:
    """The chance of the event in each period, and that of not having had it by the middle."""
    events = np.diff(incidence, axis=1, prepend=0)
    return events, 1 - incidence + events / 2
