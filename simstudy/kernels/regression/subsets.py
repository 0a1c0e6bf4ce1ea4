"""A likelihood for several subsets of the same rows, each at its own coefficients."""

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.regression.cox import RiskSets
from simstudy.kernels.regression.newton import Likelihood
from simstudy.kernels.regression.risk_sets import EventTable, event_table

_ROWS_AT_ONCE = 2**15  # in all: enough to spread Python's cost, and few enough for the cache


class SubsetFits(NamedTuple):
    """Each array has a row for each subset. Values and residuals are scaled up to all the rows."""

    values: NDArray
    residuals: NDArray  # which are zero outside the subset
    held_out: float  # what the rows outside each subset add to its log likelihood, in all


class Subsets(Protocol):
    """The log likelihoods of some subsets of the rows."""

    likelihood: Likelihood  # of all the rows
    count: int

    def at(self, risks: NDArray) -> SubsetFits:
        """At linear predictors, which it may overwrite: subsets by sorted rows."""


class Subset(NamedTuple):
    rows: NDArray  # their positions in the data as given
    likelihood: Likelihood  # of these rows alone


class SubsetsOneByOne:
    """The log likelihoods of some subsets, for a likelihood of any outcome."""

    def __init__(self, likelihood: Likelihood, subsets: list[Subset]) -> None:
        self.likelihood = likelihood
        self.count = len(subsets)
        place = np.argsort(likelihood.order)
        self._subsets = [(place[rows[own.order]], own) for rows, own in subsets]

    def at(self, risks: NDArray) -> SubsetFits:
        values = np.empty(self.count)
        residuals = np.zeros(risks.shape)
        held_out = 0.0
        for number, (places, own) in enumerate(self._subsets):
            fit = own.evaluate(risks[number, places])
            share = len(places) / risks.shape[1]
            values[number] = fit.value / share
            residuals[number, places] = fit.residuals / share
            held_out += self.likelihood.evaluate(risks[number]).value - fit.value
        held_out = held_out if np.isfinite(held_out) else -np.inf
        return SubsetFits(values, residuals, held_out)


class _Stack(NamedTuple):
    """Some subsets laid end to end, as strata whose case weights are 0 and 1."""

    members: NDArray
    table: EventTable

    @classmethod
    def of(cls, risk_sets: RiskSets, members: NDArray) -> "_Stack":
        count, rows = members.shape
        time = np.tile(risk_sets.time, count)
        event = np.tile(risk_sets.event, count)
        weights = members.ravel()
        first_row = rows * np.arange(count + 1)
        entry = None if risk_sets.entry is None else np.tile(risk_sets.entry, count)
        table = event_table(time, weights * event, event, first_row, risk_sets.efron, entry)
        return cls(weights, table)

    def totals(self, ratios: NDArray) -> NDArray:
        """Of the hazard ratios, which are subsets by rows, over each risk set."""
        return self.table.sum_at_risk(self.members, ratios.reshape(1, -1))[0]

    def sum_of_logs(self, totals: NDArray) -> NDArray:
        """By subset."""
        return np.add.reduceat(np.log(totals), self.table.first_event[:-1])

    def hazards(self, totals: NDArray) -> NDArray:
        """The cumulative baseline hazard that each member meets."""
        return self.table.sum_while_at_risk(self.members, 1 / totals)


class CoxSubsets:
    """The log partial likelihoods of some subsets, computed together.

    Parameters
    ----------
    risk_sets : RiskSets
        With no strata or weights.
    members : ndarray
        Subsets by rows in the order of `risk_sets`, as 0.0 and 1.0. Each holds an event.
    """

    def __init__(self, risk_sets: RiskSets, members: NDArray) -> None:
        self.likelihood: Likelihood = risk_sets
        self.count = len(members)
        self._shares = members.mean(axis=1)
        self._observed = members * risk_sets.observed
        self._held_out = risk_sets.observed - self._observed

        count, rows = members.shape
        size = max(each for each in range(1, count + 1) if _stackable(each, count, rows))
        self._whole = _Stack.of(risk_sets, np.ones((size, rows)))
        self._stacks = [_Stack.of(risk_sets, each) for each in members.reshape(-1, size, rows)]

    def at(self, risks: NDArray) -> SubsetFits:
        work = risks  # then hazard ratios, then expected events, and then residuals
        work -= work.max()
        values, held_out = np.vecdot(work, self._observed), np.vdot(work, self._held_out)
        own = []
        with np.errstate(all="ignore"):  # a step that overflows is refused by the solver
            for stack, part in zip(self._stacks, work.reshape(len(self._stacks), -1), strict=True):
                np.exp(part, out=part)
                totals = stack.totals(part)
                own.append(stack.sum_of_logs(totals))
                held_out -= np.log(self._whole.totals(part)).sum()
                part *= stack.hazards(totals)
            logs = np.concatenate(own)
            held_out += logs.sum()
            np.subtract(self._observed, work, out=work)
            work *= 1 / self._shares[:, None]
        held_out = float(held_out) if np.isfinite(held_out) else -np.inf
        return SubsetFits((values - logs) / self._shares, work, held_out)


def _stackable(size: int, count: int, rows: int) -> bool:
    return size == 1 or (count % size == 0 and size * rows <= _ROWS_AT_ONCE)
