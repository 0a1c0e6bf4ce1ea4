"""Times to an event as only a simulation can know them: expected, or seen through censoring."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.ranks.concordance import PairCounts, count_all_pairs
from simstudy.outcomes import Survival
from simstudy.outcomes.events import CaseControl, concordant_share
from simstudy.outcomes.timed import Periods, TimedObservations


class PeriodChances(NamedTuple):
    """What each patient may expect of each period of follow-up. Tables are periods by rows."""

    periods: Periods
    event: NDArray  # the chance of an observed event in it
    at_risk: NDArray  # the mean chance of being at risk during it


class ExpectedFollowUp(TimedObservations):
    """Each patient's chances in place of their outcome (docs/methods.md, "Expected outcomes").

    `survival` gives the true survival at some times, as rows by times. `chances` gives the tables
    of the study's own follow-up if it is handed None, or else of complete follow-up to a time.
    """

    def __init__(
        self,
        rows: int,
        survival: Callable[[NDArray], NDArray],
        chances: Callable[[float | None], PeriodChances],
    ) -> None:
        super().__init__(rows)
        self._survival = survival
        self._chances = chances
        self._until: dict[float, PeriodChances] = {}

    @cached_property
    def _as_followed(self) -> PeriodChances:
        return self._chances(None)

    def concordance(self, risk: NDArray) -> float:
        return _concordance(self.rank(risk), self._as_followed)

    @property
    def periods(self) -> Periods:
        return self._as_followed.periods

    def concordance_by_period(self, risks: NDArray, breaks: NDArray) -> float:
        table = self._as_followed
        asked = np.searchsorted(breaks, table.periods.middles)
        ranks = (self.rank(risks[period]) for period in asked)
        pairs = PairCounts.total(map(count_all_pairs, ranks, table.event, table.at_risk))
        return concordant_share(pairs, table.event)

    def concordance_until(self, risk: NDArray, horizon: float) -> float:
        if horizon not in self._until:
            self._until[horizon] = self._chances(horizon)
        return _concordance(self.rank(risk), self._until[horizon])

    def _status(self, times: NDArray) -> CaseControl:
        return CaseControl.of(self._survival(times)).swapped()


def _concordance(rank: NDArray, table: PeriodChances) -> float:
    return concordant_share(count_all_pairs(rank, table.event, table.at_risk), table.event)


class CompletedFollowUp(TimedObservations):
    """Drawn outcomes, with the event times that censoring hid.

    Those times are what censoring weights stand in for. Where dropout depends on the covariates,
    even the true weights can have an infinite variance, so measures at a horizon use the times
    themselves. Harrell's C is by definition that of the censored outcomes.
    """

    def __init__(self, observed: TimedObservations, event_time: NDArray) -> None:
        super().__init__(observed.rows)
        self.rank = observed.rank
        self._observed = observed
        self._event_time = event_time  # infinite if there is never an event
        self._until: dict[float, Survival] = {}

    def concordance(self, risk: NDArray) -> float:
        return self._observed.concordance(risk)

    @property
    def periods(self) -> Periods:
        return self._observed.periods

    def concordance_by_period(self, risks: NDArray, breaks: NDArray) -> float:
        return self._observed.concordance_by_period(risks, breaks)

    def concordance_until(self, risk: NDArray, horizon: float) -> float:
        if horizon not in self._until:
            time = self._event_time
            self._until[horizon] = Survival(np.minimum(time, horizon), time <= horizon)
        return self._until[horizon].concordance(risk)

    def _status(self, times: NDArray) -> CaseControl:
        return CaseControl.of(self._event_time[:, None] <= times)
