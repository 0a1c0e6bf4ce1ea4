"""Cox's partial likelihood."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.regression.newton import Evaluation
from simstudy.kernels.regression.risk_sets import EventTable


class Hazards(NamedTuple):
    """Hazards relative to that of a patient whose linear predictor is `reference`."""

    reference: float
    ratios: NDArray  # of each sorted row, times its case weight
    totals: NDArray  # of the ratios, over each event's risk set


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
    """

    def __init__(
        self,
        time: NDArray,
        event: NDArray,
        efron: bool = True,
        strata: NDArray | None = None,
        weights: NDArray | None = None,
        n_strata: int = 0,
    ) -> None:
        time = np.ascontiguousarray(time, float)
        event = np.asarray(event, bool)
        self.order = _latest_first(time, event)
        first_row = np.array([0, len(time)])
        if strata is not None:
            self.order = self.order[np.argsort(strata[self.order], kind="stable")]
            first_row = np.append(0, np.cumsum(np.bincount(strata, minlength=n_strata)))
        self.time = time[self.order]
        self.event = event[self.order]
        self.efron = efron
        self.weights = np.ones(len(time)) if weights is None else weights[self.order].astype(float)
        self.observed = self.weights * self.event
        self.table = EventTable.of(self.time, self.observed, self.event, first_row, efron)

    def hazards(self, risk: NDArray) -> Hazards:
        """At these linear predictors."""
        reference = risk.max()
        ratios = np.exp(risk - reference)
        totals = self.table.sum_at_risk(self.weights, ratios[None])[0]
        return Hazards(reference, ratios * self.weights, totals)

    def increments(self, hazards: Hazards) -> NDArray:
        """What each event adds to the cumulative hazard of the reference patient."""
        return self.table.weight / hazards.totals

    def expected(self, hazards: Hazards, factor: NDArray | float = 1.0) -> NDArray:
        """The events expected of each row, with each event's increment times a factor."""
        return self.table.sum_while_at_risk(hazards.ratios, self.increments(hazards) * factor)

    def means(self, hazards: Hazards, terms: NDArray, factor: NDArray | float = 1.0) -> NDArray:
        """Terms by events: the mean over each risk set, weighted by hazard, times a factor."""
        means = self.table.sum_at_risk(hazards.ratios, np.ascontiguousarray(terms))
        means *= factor / hazards.totals
        return means

    def evaluate(self, risk: NDArray, terms: NDArray | None = None) -> Evaluation:
        """The log partial likelihood. Its information matrix needs `terms` too."""
        hazards = self.hazards(risk)
        weight = self.table.weight
        with np.errstate(all="ignore"):  # a step that overflows is refused by the solver
            value = self.observed @ (risk - hazards.reference) - weight @ np.log(hazards.totals)
            expected = self.expected(hazards)
            means = None if terms is None else self.means(hazards, terms, np.sqrt(weight))
        return Evaluation(value, self.observed - expected, expected, means)


def _latest_first(time: NDArray, event: NDArray) -> NDArray:
    """By falling time, and at one time the censored first."""
    order = np.argsort(-time)
    ordered = time[order]
    is_new = ordered[1:] != ordered[:-1]
    if is_new.all():
        return order
    rank = np.append(0, is_new.cumsum())
    return order[np.argsort(2 * rank + event[order])]
