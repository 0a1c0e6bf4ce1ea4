"""Cox's partial likelihood."""

from functools import reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.ranks.places import places_among
from simstudy.kernels.regression.newton import Evaluation
from simstudy.kernels.regression.risk_sets import event_table

_SMALLEST_TOTAL = 1e-100  # of a risk set's hazard ratios, for its sums to keep all their digits
_SMALLEST_SHARE = 1e-8  # the same, as a share of all the ratios, if late entrants' are taken off
_MOST_SCALES = 20


class Scale(NamedTuple):
    """Hazards relative to a reference patient's, for the risk sets that are not far below it."""

    ratios: NDArray  # of each sorted row, times its case weight
    inverse_totals: NDArray  # of the ratios over each event's risk set; 0 if another scale has it


class Hazards(NamedTuple):
    """The rows' hazards, and their total over each event's risk set.

    One scale serves nearly every fit. But the reference is the highest risk, and if that is
    extreme, the totals of the risk sets without that patient would underflow. Those get another.
    """

    scales: list[Scale]
    log_totals: NDArray  # on the scale of the linear predictor


class RiskSets:
    """Survival outcomes, sorted so that risk sets are nested. Its methods take rows in `order`.

    Parameters
    ----------
    time, event : ndarray
    efron : bool
        Efron's rule for tied events, or else Breslow's.
    strata : ndarray, optional
        Each row's stratum, numbered from 0.
    weights : ndarray, optional
        Case weights, as in R's `coxph`. A weight of 0 leaves a row out.
    n_strata : int, default 0
        How many there are, if the last may have no rows.
    entry : ndarray, optional
        A row is at risk only after this time, unless that is 0.
    """

    def __init__(
        self,
        time: NDArray,
        event: NDArray,
        efron: bool = True,
        strata: NDArray | None = None,
        weights: NDArray | None = None,
        n_strata: int = 0,
        entry: NDArray | None = None,
    ) -> None:
        time = np.ascontiguousarray(time, float)
        event = np.asarray(event, bool)
        self.order = _latest_first(time, event)
        first_row = np.array([0, len(time)])
        if strata is not None:
            self.order = self.order[np.argsort(strata[self.order], kind="stable")]
            first_row = np.append(0, np.cumsum(np.bincount(strata, minlength=n_strata)))
        entry, weights = (None if each is None else each[self.order] for each in (entry, weights))
        self._tabulate(time[self.order], event[self.order], first_row, efron, weights, entry)

    @classmethod
    def of_sorted(cls, time: NDArray, event: NDArray, first_row: NDArray, efron: bool) -> Self:
        """Of rows that are in order already, with each stratum's from its `first_row`."""
        risk_sets = cls.__new__(cls)
        risk_sets._tabulate(time, event, first_row, efron, None, None)
        return risk_sets

    def _tabulate(
        self,
        time: NDArray,
        event: NDArray,
        first_row: NDArray,
        efron: bool,
        weights: NDArray | None,
        entry: NDArray | None,
    ) -> None:
        self.time, self.event, self.efron, self.entry = time, event, efron, entry
        self.weights = np.ones(len(time)) if weights is None else weights.astype(float)
        self.observed = self.weights * event
        self.table = event_table(time, self.observed, event, first_row, efron, entry)

    def hazards(self, risk: NDArray) -> Hazards:
        """At these linear predictors. A total that no scale can hold has a log of NaN."""
        reference = risk.max()
        ratios = np.exp(risk - reference)
        totals = self.table.sum_at_risk(self.weights, ratios[None])[0]
        if totals.min(initial=np.inf) > self._smallest_total(ratios):
            return Hazards([Scale(ratios * self.weights, 1 / totals)], np.log(totals) + reference)
        return self._on_several_scales(risk)

    def _smallest_total(self, ratios: NDArray) -> float:
        return _SMALLEST_TOTAL if self.entry is None else _SMALLEST_SHARE * (self.weights @ ratios)

    def _on_several_scales(self, risk: NDArray) -> Hazards:
        """Each reference is the highest risk in the risk sets that have no scale yet."""
        scales: list[Scale] = []
        log_totals = np.full(len(self.table.weight), np.nan)
        while (waiting := np.isnan(log_totals)).any() and len(scales) < _MOST_SCALES:
            at_risk = self.table.sum_while_at_risk(self.weights, waiting.astype(float))
            at_risk = at_risk > _SMALLEST_SHARE * self.weights
            reference = risk[at_risk].max()
            ratios = np.exp(np.where(at_risk, risk - reference, -np.inf))
            totals = self.table.sum_at_risk(self.weights, ratios[None])[0]
            held = waiting & (totals > self._smallest_total(ratios))
            log_totals[held] = np.log(totals[held]) + reference
            scales.append(Scale(ratios * self.weights, held / np.where(held, totals, 1)))
        return Hazards(scales, log_totals)

    def log_increments(self, hazards: Hazards) -> NDArray:
        """The log of what each event adds to the cumulative hazard at a linear predictor of 0."""
        return np.log(self.table.weight) - hazards.log_totals

    def expected(self, hazards: Hazards, factor: NDArray | float = 1.0) -> NDArray:
        """The events expected of each row, with each event's increment times a factor."""
        weight = self.table.weight * factor
        parts = (
            self.table.sum_while_at_risk(ratios, inverse_totals * weight)
            for ratios, inverse_totals in hazards.scales
        )
        return reduce(np.add, parts)

    def means(self, hazards: Hazards, terms: NDArray, factor: NDArray | float = 1.0) -> NDArray:
        """Terms by events: the mean over each risk set, weighted by hazard, times a factor."""

        def means_on(scale: Scale) -> NDArray:
            sums = self.table.sum_at_risk(scale.ratios, np.ascontiguousarray(terms))
            sums *= factor * scale.inverse_totals
            return sums

        return reduce(np.add, map(means_on, hazards.scales))

    def evaluate(self, risk: NDArray, terms: NDArray | None = None) -> Evaluation:
        """The log partial likelihood. Its information matrix needs `terms` too."""
        weight = self.table.weight
        with np.errstate(all="ignore"):  # a step that overflows is refused by the solver
            hazards = self.hazards(risk)
            value = self.observed @ risk - weight @ hazards.log_totals
            expected = self.expected(hazards)
            means = None if terms is None else self.means(hazards, terms, np.sqrt(weight))
        return Evaluation(value, self.observed - expected, expected, means)

    def score_residuals(self, risk: NDArray, terms: NDArray) -> NDArray:
        """Terms by rows: each row's part of the score, as R's `residuals(type = "score")`."""
        hazards = self.hazards(risk)
        means = self.means(hazards, terms)
        scores = terms * (self.observed - self.expected(hazards))
        for score, mean in zip(scores, means, strict=True):
            score += self.expected(hazards, mean)
        events = np.flatnonzero(self.observed)
        is_first = np.diff(self.time[events], prepend=np.inf) != 0  # of some tied events
        is_first[self.table.first_event[self.table.first_event < len(events)]] = True
        tie = is_first.cumsum() - 1
        shared = np.add.reduceat(means, np.flatnonzero(is_first), axis=1) / np.bincount(tie)
        scores[:, events] -= shared.take(tie, axis=1) * self.observed[events]
        return scores


def is_ever_at_risk(
    time: NDArray, event: NDArray, entry: NDArray | None = None
) -> NDArray[np.bool_]:
    """Who is in some event's risk set. The partial likelihood does not depend on the others."""
    if entry is None:
        return time >= time[event].min()
    times = np.append(np.sort(time[event]), np.inf)
    return time >= times[places_among(times, np.nextafter(entry, np.inf)) * (entry > 0)]


def _latest_first(time: NDArray, event: NDArray) -> NDArray:
    """By falling time, and at one time the censored first."""
    order = np.argsort(-time)
    ordered = time[order]
    is_new = ordered[1:] != ordered[:-1]
    if is_new.all():
        return order
    rank = np.append(0, is_new.cumsum())
    return order[np.argsort(2 * rank + event[order])]
