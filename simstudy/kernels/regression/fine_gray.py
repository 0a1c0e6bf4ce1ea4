"""Fine and Gray's weighted partial likelihood and its robust variance, in linear time.

Whoever has had the competing event at T stays in the risk set of a later time t, with the weight
G(t-) / G(T-), for the chance G of being uncensored. That is one factor for the row and another for
the event, so their part of any risk set's sum is a running sum too.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.regression import newton
from simstudy.kernels.regression.cox import Hazards, RiskSets
from simstudy.kernels.regression.risk_sets import EventTable


def _from_here_on(values: NDArray) -> NDArray:
    """Sums along the last axis from each position to the end, and then a zero."""
    return _before_here(values[..., ::-1])[..., ::-1]


def _before_here(values: NDArray) -> NDArray:
    """A zero, and then sums along the last axis up to each position."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums


class _SubdistributionTable:
    """An `EventTable` whose risk sets also hold the rows with an earlier competing event."""

    def __init__(self, table: EventTable, event: NDArray, departed: NDArray, uncensored: NDArray):
        self._table = table
        self.weight = table.weight
        self.first_event = table.first_event
        self.departed = departed  # the positions of the rows with the competing event
        self.of_rows = 1 / uncensored[departed]
        self.of_events = uncensored[event]
        self._first_departed = np.searchsorted(departed, table.with_ties)  # in each event's set
        self._later_events = np.searchsorted(table.with_ties, departed, "right")

    def sum_at_risk(self, weights: NDArray, values: NDArray) -> NDArray:
        own = values.take(self.departed, axis=1) * (weights[self.departed] * self.of_rows)
        lingering = _from_here_on(own).take(self._first_departed, axis=1) * self.of_events
        return self._table.sum_at_risk(weights, values) + lingering

    def sum_while_at_risk(self, weights: NDArray, values: NDArray) -> NDArray:
        sums = self._table.sum_while_at_risk(weights, values)
        later = _before_here(values * self.of_events)[self._later_events]
        sums[self.departed] += weights[self.departed] * self.of_rows * later
        return sums


class SubdistributionRiskSets(RiskSets):
    """Those of cmprsk's `crr`: Breslow's rule, and a G in which tied events are still at risk."""

    table: Any

    def __init__(self, time: NDArray, cause: NDArray) -> None:
        super().__init__(time, cause == 1, efron=False)
        cause = cause[self.order]
        is_new = np.diff(self.time, prepend=np.inf) != 0
        self._place = is_new.cumsum() - 1  # of each row among the distinct times, which fall
        self._is_censored = cause == 0
        self._at_risk = np.bincount(self._place).cumsum()
        self._censored = np.bincount(self._place, self._is_censored)
        staying = 1 - self._censored / self._at_risk
        uncensored = np.append(np.cumprod(staying[:0:-1])[::-1], 1)[self._place]
        departed = np.flatnonzero(cause == 2)
        self.table = _SubdistributionTable(self.table, self.event, departed, uncensored)

    def standard_errors(self, design: NDArray, risk: NDArray) -> NDArray:
        """Of the sandwich, which allows for G's being estimated. Rows are in their first order."""
        terms = design.T.take(self.order, axis=1)
        _, scale = newton.standardise(terms)
        at = self.evaluate(risk[self.order], terms)
        hazards = self.hazards(risk[self.order])
        means = self.means(hazards, terms)

        scores = terms * at.residuals
        scores[:, self.event] -= means
        for score, mean in zip(scores, means, strict=True):
            score += self.expected(hazards, mean)
        scores += self._through_censoring(hazards, terms, means)
        influence = np.linalg.pinv(newton.information(terms, at), hermitian=True) @ scores
        return np.sqrt(np.vecdot(influence, influence)) / scale

    def _through_censoring(self, hazards: Hazards, terms: NDArray, means: NDArray) -> NDArray:
        """Fine and Gray's psi: each row's effect on the score by way of G. Terms by rows."""
        table = self.table
        times = np.arange(len(self._at_risk))
        first_earlier = np.searchsorted(self._place[table.departed], times, "right")
        not_earlier = np.searchsorted(self._place[self.event], times, "right")
        of_rows = hazards.ratios[table.departed] * table.of_rows
        of_events = self.increments(hazards) * table.of_events

        def across(by_row: NDArray, by_event: NDArray) -> NDArray:
            """For each time, the sum over competing events before it and events from it on."""
            before = _from_here_on(by_row).take(first_earlier, axis=-1)
            return before * _before_here(by_event).take(not_earlier, axis=-1)

        own = terms.take(table.departed, axis=1)
        effect = across(of_rows * own, of_events) - across(of_rows, of_events * means)
        effect /= self._at_risk
        expected = _from_here_on(effect * (self._censored / self._at_risk))
        observed = effect.take(self._place, axis=1) * self._is_censored
        return observed - expected.take(self._place, axis=1)
