"""Sums over the risk sets of Cox's model, with strata, case weights and Efron's rule for ties.

Rows are sorted by stratum, then by falling time, and at one time the censored come first. So the
risk set of an event is the first so many rows of its stratum, and its sum is a running sum. By
Efron's rule the k-th of d tied events finds k/d of them gone, and so its sum lies between the
running sums before and after the tied events.

With delayed entry, the rows that have yet to enter are taken off. Sorted by falling entry, they too
are the first so many of their stratum.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, kernel, step


class EventTable(NamedTuple):
    """Where each event's risk set lies among the sorted rows. An event of no weight is left out."""

    first_row: NDArray  # of each stratum, and then the number of rows
    first_event: NDArray  # of each stratum, and then the number of events
    without_ties: NDArray  # rows of the stratum before the events at this time
    with_ties: NDArray  # rows of the stratum up to the last of them
    present: NDArray  # the share of those events that is in this one's risk set
    weight: NDArray  # their mean case weight

    @classmethod
    def of(
        cls, time: NDArray, observed: NDArray, event: NDArray, first_row: NDArray, efron: bool
    ) -> Self:
        """From sorted rows. `observed` is the case weight of an event, and 0 for other rows."""
        count = np.count_nonzero(observed)
        table = cls(
            first_row,
            first_event=np.zeros_like(first_row),
            without_ties=np.empty(count, np.uint32),
            with_ties=np.empty(count, np.uint32),
            present=np.empty(count),
            weight=np.empty(count),
        )
        _tabulate(time, observed, event, efron, table)
        return table

    def sum_at_risk(self, weights: NDArray, values: NDArray) -> NDArray:
        """For each variable and event, the sum of weight times value over the event's risk set.

        `values` is variables by rows.
        """
        sums = np.empty((len(values), len(self.weight)))
        _sum_at_risk(self, weights, values, np.empty(len(weights) + 1), sums)
        return sums

    def sum_while_at_risk(self, weights: NDArray, values: NDArray) -> NDArray:
        """For each row, its weight times the sum of the events' values while it is at risk."""
        sums = np.empty(len(weights))
        _sum_while_at_risk(self, weights, values, np.empty(len(weights) + 1), sums)
        return sums


class DelayedTable:
    """An `EventTable` whose risk sets hold a row only at the events after its entry."""

    def __init__(self, table: EventTable, time: NDArray, entry: NDArray, observed: NDArray) -> None:
        self._table = table
        self.first_row = table.first_row
        self.first_event = table.first_event
        self.weight = table.weight

        stratum = np.repeat(np.arange(len(table.first_row) - 1), np.diff(table.first_row))
        events, late = np.flatnonzero(observed), np.flatnonzero(entry > 0)
        keys = -time[events], -entry[late]
        if len(table.first_row) > 2:  # complex numbers sort by their real part first
            keys = stratum[events] + 1j * keys[0], stratum[late] + 1j * keys[1]
        order = np.argsort(keys[1])
        late, first_missed = late[order], np.searchsorted(keys[0], keys[1][order])
        misses_some = first_missed < table.first_event[stratum[late] + 1]
        self._late, first_missed = late[misses_some], first_missed[misses_some]
        passed = np.append(0, np.bincount(first_missed, minlength=len(events)).cumsum())
        first_late = passed[table.first_event]
        waiting = (passed[1:] - first_late[stratum[events]]).astype(np.uint32)
        self._waiting = EventTable(
            first_late, table.first_event, waiting, waiting, np.ones(len(events)), table.weight
        )

    def sum_at_risk(self, weights: NDArray, values: NDArray) -> NDArray:
        sums = self._table.sum_at_risk(weights, values)
        sums -= self._waiting.sum_at_risk(weights[self._late], values.take(self._late, axis=1))
        return sums

    def sum_while_at_risk(self, weights: NDArray, values: NDArray) -> NDArray:
        sums = self._table.sum_while_at_risk(weights, values)
        sums[self._late] -= self._waiting.sum_while_at_risk(weights[self._late], values)
        return sums


def event_table(
    time: NDArray,
    observed: NDArray,
    event: NDArray,
    first_row: NDArray,
    efron: bool,
    entry: NDArray | None,
) -> Any:
    """An `EventTable` of sorted rows; or if they have entry times, a `DelayedTable`."""
    table = EventTable.of(time, observed, event, first_row, efron)
    return table if entry is None else DelayedTable(table, time, entry, observed)


@kernel
def _tabulate(
    time: NDArray, observed: NDArray, event: NDArray, efron: bool, table: EventTable
) -> None:
    done = 0
    for stratum in range(len(table.first_row) - 1):
        start = table.first_row[stratum]
        stop = table.first_row[stratum + 1]
        row = start
        while row < stop:
            if not event[row]:
                row += 1
                continue
            first = row
            tied = 0
            weight = 0.0
            while row < stop and time[row] == time[first]:
                tied += observed[row] > 0
                weight += observed[row]
                row += 1
            for gone in range(tied):
                table.without_ties[done] = first - start
                table.with_ties[done] = row - start
                table.present[done] = 1 - gone / tied if efron else 1.0
                table.weight[done] = weight / tied
                done += 1
        table.first_event[stratum + 1] = done


@step
def _span(firsts: NDArray, stratum: int) -> tuple[int, int]:
    return index(firsts[stratum]), index(firsts[stratum + 1])


@kernel
def _sum_at_risk(
    table: EventTable, weights: NDArray, values: NDArray, running: NDArray, sums: NDArray
) -> None:
    for variable in range(len(values)):
        for stratum in range(len(table.first_row) - 1):
            start, stop = _span(table.first_row, stratum)
            total = 0.0
            for row in range(start, stop):
                running[row - start] = total
                total += weights[row] * values[variable, row]
            running[stop - start] = total

            first, last = _span(table.first_event, stratum)
            for event in range(first, last):
                present = table.present[event]
                least = running[table.without_ties[event]]
                most = running[table.with_ties[event]]
                sums[variable, event] = (1 - present) * least + present * most


@kernel
def _sum_while_at_risk(
    table: EventTable, weights: NDArray, values: NDArray, shared: NDArray, sums: NDArray
) -> None:
    """`shared[k]` collects what falls on each of the first k rows of a stratum."""
    for stratum in range(len(table.first_row) - 1):
        start, stop = _span(table.first_row, stratum)
        for count in range(stop - start + index(1)):
            shared[count] = 0.0

        first, last = _span(table.first_event, stratum)
        for event in range(first, last):
            present = table.present[event]
            shared[table.without_ties[event]] += (1 - present) * values[event]
            shared[table.with_ties[event]] += present * values[event]

        total = 0.0
        for passed in range(stop - start):
            row = stop - passed - index(1)
            total += shared[stop - start - passed]
            sums[row] = weights[row] * total
