"""Doubts about times of entry, start-stop rows and intervals."""

import numpy as np
import pandas as pd

from simstudy.core.wording import count
from simstudy.sources.table.checks import cells
from simstudy.sources.table.checks.findings import Doubt, Findings, WrongLayout
from simstudy.sources.table.reading.dates import looks_like_dates
from simstudy.sources.table.roles.periods import (
    are_visits,
    as_written,
    follow_an_event,
    periods_of,
    read_end,
    read_entry,
    read_interval,
    spans_follow_up,
)
from simstudy.sources.table.roles.stated import Table

_MOST_LOST = 0.02  # of the events, which may come after a gap without a doubt


def _first(table: Table, name: str, rows: pd.Series) -> str:
    """The first of some cells, and their number."""
    where = rows.reindex(table.contents.index, fill_value=False)
    others = f", as in {count(int(where.sum()), 'row')}" if where.sum() > 1 else ""
    return table.contents.first_cell(name, where) + others


def bad_entries(table: Table, time: pd.Series) -> Findings:
    """Cells of --entry that are no times, are empty, or do not come before the exit."""
    name, entry = str(table.entry), read_entry(table)
    if looks_like_dates(table.contents[name]) != bool(table.start):
        kind = "dates, as --start and --end do" if table.start else "numbers, as the time does"
        yield WrongLayout(name, f"--entry should hold {kind}.")
    if not table.start:
        yield from cells.of_an_outcome(table, name, entry, "entry")
    elif (unread := entry.isna() & time.notna() & table.contents.known(name).notna()).any():
        yield Doubt(name, f"{_first(table, name, unread)}, which is not a date.")
    if (entry > time).any() and not table.patient:
        yield _exit_before_entry(table, entry > time)
    if name in table.kept:
        return
    if (is_empty := table.contents.known(name).isna() & time.notna()).any():
        yield Doubt(
            name,
            f"it is empty in {count(int(is_empty.sum()), 'row')}. Write when each came under "
            f"observation, or to leave those rows out, name {name} in --keep.",
        )
    if (entry < 0).any() and not table.start:
        yield Doubt(
            name,
            f"{_first(table, name, entry < 0)}, which is before time 0. To count those rows from "
            f"time 0, name {name} in --keep.",
        )


def _exit_before_entry(table: Table, rows: pd.Series) -> Doubt:
    name, clock = str(table.entry), (table.time or table.end or table.interval)[0]
    return Doubt(
        name,
        f"{_first(table, name, rows)}, so that the exit in {clock} comes before the entry. Both "
        "must count from one origin, as the ages at entry and at exit do.",
    )


def bad_periods(table: Table, time: pd.Series, cause: pd.Series) -> Findings:
    """Rows of no length, rows of one patient that overlap, and rows that follow an event."""
    name, written = str(table.entry), as_written(table, time, cause)
    if are_visits(written):
        yield from _bad_visits(table, written)
    periods = periods_of(written)
    yield from _lost_rows(table, periods)
    periods = periods.dropna()
    entry, time = periods["entry"], periods["time"]
    if (entry > time).any() and table.patient:
        yield _exit_before_entry(table, entry > time)
    at_once = (entry == time) & (entry > 0) & (periods["cause"] > 0)
    if at_once.any() and name not in table.kept:
        yield Doubt(
            name,
            f"{_first(table, name, at_once)}, which is the time of that row's event. A patient is "
            "at risk only after entry, so add part of a day to those exits. To leave the rows "
            f"out, as R does, name {name} in --keep.",
        )
    latest = time.groupby(periods["patient"]).cummax().groupby(periods["patient"]).shift()
    if (overlaps := (entry < latest * (1 - 1e-12)) & (entry < time)).any():
        yield Doubt(
            name,
            f"{_first(table, name, overlaps)}, which is before another row of the same "
            f"{table.patient} stops. A patient's start-stop rows must not overlap, and --group "
            "must be the patient.",
        )
    elif (later := follow_an_event(periods)).any() and table.status not in table.kept:
        yield Doubt(
            table.status,
            f"a patient's follow-up goes on after an event, in {count(int(later.sum()), 'row')}. "
            f"Recurrent events are not supported. With {table.status} in --keep, those rows are "
            "left out, and the outcome is the time to the first event.",
            {"keep": (table.status,)},
        )


def _bad_visits(table: Table, visits: pd.DataFrame) -> Findings:
    """A patient's rows must agree on the outcome, and each have a time of its own."""
    name, patient = str(table.entry), visits["patient"]
    outcomes = {
        (table.time or table.end)[0]: visits["time"],
        table.status: visits["cause"].where(visits["cause"] > 0),
    }
    for column, values in outcomes.items():
        if (
            differs := values.notna() & (values != values.groupby(patient).transform("first"))
        ).any():
            yield Doubt(
                column,
                f"{_first(table, column, differs)}, unlike another row of that {table.patient}. "
                "These rows are visits, so each should have the patient's final outcome, or none.",
            )
    if (is_repeated := visits.duplicated(["patient", "entry"])).any():
        yield Doubt(
            name,
            f"{_first(table, name, is_repeated)}, and so has another row of that {table.patient}. "
            "A patient has one row at a time, and --group must be the patient.",
        )
    later = visits["entry"][patient.duplicated()]
    if name not in table.kept and not spans_follow_up(later, visits["time"]):
        yield Doubt(
            name,
            "it covers only the very start of follow-up, as would a visit's number or a time in "
            "another unit. Later values would then count as known too early. Give the time of each "
            f"visit in the unit of follow-up, or if {name} is that, name it in --keep.",
        )


def _lost_rows(table: Table, periods: pd.DataFrame) -> Findings:
    """A row with no outcome is left out, and a patient is scored only until a gap."""
    name, patient = str(table.entry), periods["patient"]
    if name in table.kept:
        return
    is_whole = periods.notna().all(axis=1)
    if (lacks := ~is_whole & is_whole.groupby(patient).transform("any")).any():
        yield Doubt(
            name,
            f"{_first(table, name, lacks)}, with no stop or no status, unlike other rows of that "
            f"{table.patient}. Fill them in, or to leave those rows out, name {name} in --keep.",
        )
        return
    after_gap = periods["entry"] > periods["time"].groupby(patient).shift() * (1 + 1e-12)
    is_event = periods["cause"] > 0
    is_lost = is_event & after_gap.groupby(patient).cummax() & ~follow_an_event(periods)
    if is_lost.sum() > _MOST_LOST * is_event.sum():
        yield Doubt(
            name,
            f"{_first(table, name, after_gap)}, which is later than that {table.patient}'s last "
            f"row stops. A patient is scored only until such a gap, which loses "
            f"{count(int(is_lost.sum()), 'event')}. Start each row where the last stops, or if "
            f"the gaps are real, name {name} in --keep.",
        )


def bad_intervals(table: Table) -> Findings:
    for name in table.interval:
        if looks_like_dates(table.contents[name]):
            yield WrongLayout(name, "--interval takes times since the origin, and not dates.")
        yield from cells.of_an_outcome(table, name, read_end(table, name), "time")
    (left, right), name = read_interval(table), table.interval[0]
    if (impossible := (left < 0) | np.isinf(left)).any():
        place = _first(table, name, impossible)
        yield Doubt(name, f"{place}, and a time must be finite and not negative.")
    elif (left > right).any():
        place = _first(table, name, left > right)
        yield Doubt(name, f"{place}, which is after the interval's end in {table.interval[1]}.")
