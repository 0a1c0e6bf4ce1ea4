"""Cut follow-up into a few periods, in which expected events and pairs are simple sums."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.outcomes import Predictions, Survival
from simstudy.outcomes.simulated import PeriodChances
from simstudy.outcomes.timed import Periods

# The share of the observed events that has happened by each period's end. The periods are shortest
# at the start, where those at highest risk fail, and at the end, where few are still followed.
_LEVELS = np.minimum((1 - np.cos(np.linspace(0, np.pi, 25)[1:])) / 2, 0.9995)
_HIGHEST_HAZARD = 1e100  # cumulative: it keeps the differences finite


def cut_into_periods(time: NDArray, chance: NDArray, breaks: Iterable[float]) -> Periods:
    """Periods from event times and their chances of being observed. Each break ends one too."""
    order = np.argsort(time)
    time = np.append(0, time[order])
    happened = np.append(0, np.cumsum(chance[order] + 1e-300))
    happened /= happened[-1]
    ends = np.interp(_LEVELS, happened, time)
    ends = np.union1d(ends, [each for each in breaks if 0 < each < ends[-1]])
    by_edge = np.interp(np.append(0, ends), time, happened)
    return Periods(ends, np.interp((by_edge[:-1] + by_edge[1:]) / 2, happened, time))


def chances_in(periods: Periods, cumulative: NDArray, followed: NDArray | float) -> PeriodChances:
    """Each patient's chances, from their cumulative hazard at the ends and G at the middles.

    `cumulative` is patients by periods, and `followed` broadcasts to periods by patients.
    """
    by_edge = np.zeros((len(periods.ends) + 1, len(cumulative)))
    np.minimum(cumulative.T, _HIGHEST_HAZARD, out=by_edge[1:])
    hazard = np.maximum(by_edge[1:] - by_edge[:-1], 1e-100)
    event = np.exp(-by_edge[:-1]) * -np.expm1(-hazard) * followed
    return PeriodChances(periods, event, event / hazard)


class Opponents(NamedTuple):
    """Expected event and at-risk weights in each period, against which a patient is ranked."""

    events: NDArray
    at_risk: NDArray

    @staticmethod
    def of(population: PeriodChances, followed: NDArray) -> "Opponents":
        """`followed` is the mean G in each period, as the patient too must be still followed."""
        return Opponents(
            followed * population.event.mean(axis=1), followed * population.at_risk.mean(axis=1)
        )

    def log_odds_of_failing_first(self, uncensored: PeriodChances) -> NDArray:
        """For each patient, against a random other: the log of an average hazard ratio."""
        first = (uncensored.event * self.at_risk[:, None]).sum(axis=0)
        second = (uncensored.at_risk * self.events[:, None]).sum(axis=0)
        return np.log(np.maximum(first, 1e-300)) - np.log(np.maximum(second, 1e-300))


Curves = Callable[[NDArray], NDArray]  # some patients' true probabilities, as rows by times


class Ranking(NamedTuple):
    """From true curves alone, the patients' hazard ratios as the C-index averages them."""

    outcome: Any
    periods: Periods
    opponents: Opponents

    @classmethod
    def of(cls, response: Any, curves: Curves) -> "Ranking":
        """From the outcomes and the curves of many patients."""
        periods = response.periods
        chances = _uncensored(response.outcome, periods, curves(periods.ends))
        followed = Survival(response.time, ~response.is_censored).uncensored.at(periods.middles)
        return cls(response.outcome, periods, Opponents.of(chances, followed**2))

    def predictions(self, curves: Curves, times: NDArray) -> Predictions:
        ends = self.periods.ends
        asked, position = np.unique(np.append(ends, times), return_inverse=True)
        by_ends, wanted = np.split(curves(asked)[:, position], [len(ends)], axis=1)
        chances = _uncensored(self.outcome, self.periods, by_ends)
        risk = self.opponents.log_odds_of_failing_first(chances)
        return Predictions(risk, np.ascontiguousarray(wanted) if len(times) else None)


def _uncensored(outcome: Any, periods: Periods, by_ends: NDArray) -> PeriodChances:
    event_free = np.maximum(outcome.event_free_probability(by_ends), 1e-300)
    return chances_in(periods, -np.log(event_free), 1.0)


# Cumulative incidences, from two cause-specific cumulative hazards. Tables are times by rows.


class Departures(NamedTuple):
    """What happens to each patient in each interval between some times, the first of them 0."""

    event: NDArray  # the chance of the event of interest in it
    competing: NDArray
    event_free: NDArray  # at its end


def departures(of_event: NDArray, of_competing: NDArray) -> Departures:
    """Those who leave in an interval are shared out as its two hazards are.

    That is exact where the ratio of the hazards is constant within each interval.
    """
    of_event = np.minimum(of_event, _HIGHEST_HAZARD)
    of_either = of_event + np.minimum(of_competing, _HIGHEST_HAZARD)
    event_free = np.exp(-of_either)
    hazard = np.maximum(np.diff(of_either, axis=0), 1e-300)
    leaving = event_free[:-1] * -np.expm1(-hazard)
    event = leaving * np.clip(np.diff(of_event, axis=0) / hazard, 0, 1)
    return Departures(event, leaving - event, event_free[1:])


def halved(edges: NDArray) -> NDArray:
    """The edges, with the middle of each interval."""
    return np.interp(np.arange(2 * len(edges) - 1) / 2, np.arange(len(edges)), edges)


def extrapolated_events(of_event: NDArray, of_competing: NDArray) -> NDArray:
    """Each whole interval's chance of the event, from hazards at `halved` times (Richardson)."""
    whole = departures(of_event[::2], of_competing[::2])
    halves = departures(of_event, of_competing).event
    event = (4 * (halves[::2] + halves[1::2]) - whole.event) / 3
    return np.clip(event, 0, whole.event + whole.competing)
