"""Columns known only after baseline: a second endpoint, or what happened during follow-up."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import poisson

from simstudy.core.stages import counted
from simstudy.sources.table.checks.absences import BESIDE_FOLLOW_UP, Exits
from simstudy.sources.table.checks.cells import placeholder_codes
from simstudy.sources.table.reading.numbers import distinct_count, distinct_numbers
from simstudy.sources.table.roles import names
from simstudy.sources.table.roles.rows import Rows
from simstudy.sources.table.roles.stated import Table

BY_CHANCE = 1e-6  # for a pattern in a column whose name says nothing
_BY_CHANCE_IF_NAMED = 1e-3
_DAYS_IN = (7, 30, 30.4375, 365, 365.25)
_OTHER_UNITS = sorted({1 / 12, 12, *_DAYS_IN, *(1 / days for days in _DAYS_IN)})
_ALL_PAIRED = 1_000  # columns
_NEARBY = 100
_SAMPLED_EVENTS = 100
_NEAR_EXACT = 0.99  # a rank correlation
_MOST_CODES = 10  # of missing values, below zero
_FEWEST_RANKS = 10  # fewer values may fall in one order by chance
_BY_NAME = "by its name, it is an outcome or is measured during follow-up"


class SecondTime(NamedTuple):
    evidence: str
    values: pd.Series
    same: pd.Series  # the rows in which it is the follow-up time
    sooner: pd.Series  # those in which follow-up goes on after it


class Endpoints(NamedTuple):
    evidence: dict[str, str]  # by column
    competing: tuple[str, ...]  # the time and status of another event, which censors this one

    @property
    def competing_status(self) -> str | None:
        return self.competing[1] if self.competing else None


def after_baseline(
    table: Table,
    rows: Rows,
    weight: NDArray,
    columns: dict[str, pd.Series],
    dated: Collection[str] = (),
) -> Endpoints:
    """The evidence against each of some columns. A patient's rows have a `weight` of 1 in all.

    `columns` include dates and excluded columns, as a second time gives its status away. The
    `dated` ones were measured again and again, so the table says when each value was known.
    """
    used = {name: column for name, column in columns.items() if not table.is_left_out(name)}
    if not rows.has_event:
        return Endpoints(_of_a_number(used, rows), ())
    evidence: dict[str, str] = {}
    competing: tuple[str, ...] = ()
    if rows.time is not None:
        readings = {
            name: _as_a_later_time(column, rows)
            for name, column in counted(columns.items(), "Looking for other times")
        }
        times = {name: time for name, time in readings.items() if time}
        evidence = _ends_of_follow_up(columns, rows.time.to_numpy(), rows.event.to_numpy())
        evidence |= {name: time.evidence for name, time in times.items()}
        others = {name: column for name, column in columns.items() if name not in times}
        for time, second in times.items():
            for name in _companions(table, time, times, weight, others):
                evidence.setdefault(name, f"it seems to be the status or a detail of {time}")
                if _ends_follow_up(columns[name], second, rows):
                    competing = (time, name)
    follow_up = None if rows.time is None else rows.time.to_numpy()
    exits = Exits(follow_up, rows.cause.to_numpy(), weight, len(table.other_columns))
    for name, column in counted(used.items(), "Looking for columns from follow-up"):
        if name in evidence:
            continue
        absence = None if name in dated else exits.absence(column)
        if found := absence or copies_the_status(column, rows.event, weight):
            evidence[name] = found
        elif names.is_after_baseline(name):
            evidence[name] = _BY_NAME
    for name, column in used.items() if evidence else ():
        if name not in evidence and (found := exits.absence(column, BESIDE_FOLLOW_UP)):
            evidence[name] = found
    return Endpoints(evidence, competing)


def _of_a_number(columns: dict[str, pd.Series], rows: Rows) -> dict[str, str]:
    """The evidence against each column, where the outcome is a number.

    A copy of it in another unit, or on another scale, puts the rows in its order.
    """
    evidence = dict.fromkeys(filter(names.is_after_baseline, columns), _BY_NAME)
    for name, column in columns.items():
        outcome = rows.outcome[column.notna()]
        if column.dtype.kind == "f" and min(column.nunique(), outcome.nunique()) >= _FEWEST_RANKS:
            correlation = column.dropna().rank().corr(outcome.rank())
            if abs(correlation) > _NEAR_EXACT:
                evidence[name] = (
                    f"its rank correlation with the outcome is {correlation:.3f}, so it seems to "
                    "be computed from it"
                )
    return evidence


def copies_the_status(column: pd.Series, event: pd.Series, weight: NDArray) -> str | None:
    """The evidence that a column gives the status away, though no one mark of it is enough."""
    filled = pd.notna(column.array)
    happened = event.to_numpy()[filled]
    if not 3 <= happened.sum() <= len(happened) - 3:  # so few may lie at one end by chance
        return None
    if distinct_count(column) <= weight[filled].sum() / 3:
        codes = pd.factorize(column.values)[0][filled]
        rows, events = np.bincount(codes), np.bincount(codes, happened)
        guess = events > rows / 2
        others = rows - events
        if events[guess].sum() / events.sum() + others[~guess].sum() / others.sum() > 1.96:
            return "its value tells whether the event happened"
    if column.dtype.kind == "f":
        values = column.to_numpy()[filled]
        ones, rest = values.compress(happened), values.compress(~happened)
        if ones.min() > rest.max() or ones.max() < rest.min():
            return "one cut of it separates the events from the rest"
    return None


def _companions(
    table: Table,
    time: str,
    times: dict[str, SecondTime],
    weight: NDArray,
    columns: dict[str, pd.Series],
) -> list[str]:
    """The columns that belong to a second time, by the test of absences with it as the outcome."""
    second = times[time]
    outcomes = [(None, second.values > 0), (None, second.same)]
    is_endpoint = second.values.notna().all() and 0.1 < second.same.mean() < 1  # and no mere copy
    if is_endpoint:
        outcomes.append((second.values.to_numpy(), second.values.notna()))
    tests = [
        Exits(clock, np.asarray(event, int), weight, len(table.other_columns))
        for clock, event in outcomes
    ]
    flags = {name for name, column in columns.items() if 2 <= distinct_count(column, 4) <= 4}
    found = [
        name
        for name, column in columns.items()
        if (name in flags and (names.shared_stem(name, time) or names.is_after_baseline(name)))
        or any(x.absence(column, BESIDE_FOLLOW_UP) for x in (tests if name in flags else tests[:1]))
    ]
    own = set(found) & flags - {_beside(table, other) for other in times if other != time}
    if is_endpoint and not own and _beside(table, time) in flags:
        found.append(_beside(table, time))
    return found


def _beside(table: Table, time: str) -> str:
    """The column next to a second time, on the side where the status is of the first."""
    order = ["", *table.contents.columns, ""]
    own_time = (table.time or table.end)[0]
    step = 1 if order.index(table.status) > order.index(own_time) else -1
    return order[order.index(time) + step]


def _ends_follow_up(status: pd.Series, second: SecondTime, rows: Rows) -> bool:
    """Whether a second endpoint splits the censored rows, and follow-up hardly ever outlasts it."""
    counts = status[~rows.event].value_counts()
    if status.nunique() != 2 or (counts > 0).sum() != 2:
        return False
    ended = ((status == counts[counts > 0].idxmin()) & second.same & ~rows.event).sum()
    outlasted = (second.sooner & (second.values > 0)).sum()
    return ended >= max(5, rows.event.sum() / 20, 10 * outlasted)


# Columns that run on the clock of follow-up: a second time, or the age or date at its end


def _as_a_later_time(column: pd.Series, rows: Rows) -> SecondTime | None:
    """`_as_a_time`, counted from the rows' entry or landmark, or else from the table's time 0."""
    found = _as_a_time(column, rows.time)
    if found or rows.time is None or not rows.recorded or column.dtype.kind != "f":
        return found
    is_later = (column > rows.origin).sum() > column.count() / 10
    return _as_a_time(column, rows.time + rows.origin) if is_later else None


def _as_a_time(column: pd.Series, time: pd.Series) -> SecondTime | None:
    """The evidence, if a column is a time on the same clock as follow-up, in any usual unit."""
    if column.dtype.kind != "f" or distinct_count(column, 4) < 5:
        return None
    # The time of something that never happened may be coded as -1 or 9999.
    cells = column.to_numpy()
    negative = distinct_numbers(cells.compress(cells < 0))
    if len(negative) > 0.05 * len(cells) + _MOST_CODES:
        return None
    if codes := [*placeholder_codes(cells), *(negative if len(negative) == 1 else ())]:
        cells = np.where(np.isin(cells, codes), np.nan, cells)
    if (codes and len(distinct_numbers(cells)) < 5) or np.count_nonzero(cells < 0) > 0.05 * len(
        cells
    ):
        return None
    known = ~np.isnan(cells)
    values = cells[known]
    times = time.to_numpy()[known]
    is_named = names.is_duration(str(column.name))
    level = _BY_CHANCE_IF_NAMED if is_named else BY_CHANCE

    def found(evidence: str, unit: float, margin: float) -> SecondTime:
        second = pd.Series(cells, column.index, name=column.name)
        difference = second * unit - time
        return SecondTime(evidence, second, difference.abs() <= margin, difference < -margin)

    exact = 1e-9 * times.max()
    if equal := _equal_beyond_chance(values, times, exact, level):
        text = f"it equals the follow-up time in {equal:,} rows, as a second endpoint's time does"
        return found(text, 1, exact)
    own_digit = _last_digit(values)
    time_digit = _last_digit(times)
    excess = 2 if is_named else 5  # after rounding, a strong predictor doubles the matches
    for unit in _OTHER_UNITS:
        margin = (own_digit * unit + time_digit) / 2
        if equal := _equal_beyond_chance(values * unit, times, margin, BY_CHANCE, excess):
            text = f"in another unit, it equals the follow-up time in {equal:,} rows"
            return found(text, unit, margin)
    if is_named and known.mean() < 0.9:  # as the time of something that not all patients have
        level = 0.05
    for sign, side in ((1, "after"), (-1, "before")):
        if _is_bounded(sign * values, sign * times, level):
            return found(f"it is a time that never comes {side} the end of follow-up", 1, exact)
    return None


def _last_digit(values: NDArray) -> float:
    """The unit that some numbers were rounded to."""
    for unit in (1, 0.1, 0.01):
        if abs(values / unit - np.round(values / unit)).max() <= 1e-6:
            return unit
    return 0.001


def _equal_beyond_chance(
    values: NDArray, times: NDArray, margin: float, level: float, excess: float = 2
) -> int:
    """How many rows have the two equal, if that is a tenth and far more than other pairs have."""
    equal = int(np.count_nonzero(abs(values - times) <= margin))
    if equal < len(times) / 10:
        return 0
    ordered, values = np.sort(times), np.sort(values)
    near = np.searchsorted(ordered, values + margin, "right")
    near -= np.searchsorted(ordered, values - margin)
    expected = near.sum() / len(times)
    return equal if equal > excess * expected and poisson.sf(equal - 1, expected) < level else 0


def _is_bounded(values: NDArray, times: NDArray, level: float) -> bool:
    """Whether hardly any value passes its own row's time, though many pass other rows'."""
    passing = np.count_nonzero(values > times)
    if passing > len(times) / 50:
        return False
    expected = np.searchsorted(np.sort(times), np.sort(values)).sum() / len(times)
    return passing <= expected / 50 and poisson.cdf(passing, expected) < level


def _ends_of_follow_up(
    columns: dict[str, pd.Series], time: NDArray, event: NDArray
) -> dict[str, str]:
    """The columns that lie a follow-up beyond another, as a last age does beyond the first.

    Only events count, since the year of entry alone can set the censored times.
    """
    sample = np.flatnonzero(event)[:: max(1, event.sum() // _SAMPLED_EVENTS)]
    numbers = {name: x.to_numpy()[sample] for name, x in columns.items() if x.dtype.kind == "f"}
    graded = [name for name, x in numbers.items() if len(distinct_numbers(x)) >= 4]
    values = np.reshape([numbers[name] for name in graded], (len(graded), len(sample))).T
    times = time[sample]
    alone = abs(_correlations(values, times))
    evidence = {}
    for position, name in enumerate(counted(graded, "Looking for ends of follow-up")):
        others = _partners(position, len(alone))
        differences = values[:, [position]] - values[:, others]
        is_earlier = (differences < 0).mean(axis=0) < 0.02
        if not is_earlier.any():
            continue
        earlier, together = others[is_earlier], _correlations(differences[:, is_earlier], times)
        starts = earlier[together > np.maximum(alone[earlier], max(alone[position], 0.85))]
        if len(starts):
            evidence[name] = (
                f"less {graded[starts[0]]}, it tracks the follow-up time, as an age or a "
                "date at the end of follow-up does"
            )
    return evidence


def _partners(position: int, count: int) -> NDArray:
    """Every column; or in a wide table, the first and the nearest, where a start would be."""
    if count <= _ALL_PAIRED:
        return np.arange(count)
    near = np.arange(max(position - _NEARBY, _NEARBY), min(position + _NEARBY, count))
    return np.append(np.arange(_NEARBY), near)


def _correlations(columns: NDArray, times: NDArray) -> NDArray:
    """Each column's correlation with the times in its filled rows; 0 if under 20, or constant."""
    filled = ~np.isnan(columns)
    counts = filled.sum(axis=0)

    def centred(values: NDArray) -> NDArray:
        means = np.where(filled, values, 0).sum(axis=0) / counts.clip(1)
        return np.where(filled, values - means, 0)

    x = centred(columns)
    y = centred(times[:, None])
    scale = np.sqrt((x * x).sum(axis=0) * (y * y).sum(axis=0))
    return (x * y).sum(axis=0) / np.where((counts >= 20) & (scale > 0), scale, np.inf)
