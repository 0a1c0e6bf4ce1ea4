"""Each row's entry or interval; and from a patient's several rows, their follow-up as a whole."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.errors import refuse, within
from simstudy.outcomes.history import rows_at, since
from simstudy.sources.table.roles.follow_up import days_since_start
from simstudy.sources.table.roles.rows import Rows, read_patient_ids
from simstudy.sources.table.roles.stated import Table


def read_entry(table: Table) -> pd.Series:
    """On the clock of follow-up. If that runs between dates, the entry is a date too."""
    assert table.entry
    if table.start:
        return days_since_start(table, [table.entry])[table.entry]
    return table.contents.numbers(table.entry).values


def read_end(table: Table, name: str) -> pd.Series:
    """One end of the intervals, where R writes an open one as Inf."""
    cells = table.contents[name].astype(str).str.strip().str.lower()
    is_open = cells.isin(["inf", "+inf", "infinity", "∞"])
    return table.contents.numbers(name).values.mask(is_open, np.inf)


def read_interval(table: Table) -> tuple[pd.Series, pd.Series]:
    """The two ends. A left that is not known is 0, and a right is infinite."""
    left, right = (read_end(table, name) for name in table.interval)
    is_empty = left.isna() & right.isna()
    return left.fillna(0).mask(is_empty), right.fillna(np.inf).mask(is_empty)


def periods_of(table: Table, time: pd.Series, cause: pd.Series) -> pd.DataFrame:
    """Each row's `patient`, `entry`, `time` and `cause`, by patient and then in order of time.

    If each patient's rows all repeat one outcome, they are visits, and each lasts until the next.
    """
    fields = {"patient": read_patient_ids(table), "entry": read_entry(table)}
    periods = pd.DataFrame(fields | {"time": time, "cause": cause}).dropna()
    periods = periods.sort_values(["patient", "entry", "time"], kind="stable")
    if are_visits(periods):
        periods = periods[(periods["entry"] < periods["time"]) | ~periods["patient"].duplicated()]
        following = periods.groupby("patient")["entry"].shift(-1)
        periods = periods.assign(
            time=following.fillna(periods["time"]), cause=periods["cause"] * following.isna()
        )
    return periods


def are_visits(periods: pd.DataFrame) -> bool:
    outcomes = periods.drop_duplicates(["patient", "time", "cause"])
    has_several = len(outcomes) < len(periods)
    has_own_times = not periods.duplicated(["patient", "entry"]).any()
    return has_several and has_own_times and outcomes["patient"].is_unique


def follow_an_event(periods: pd.DataFrame) -> pd.Series:
    ended = periods["cause"] > 0
    return ended.groupby(periods["patient"]).cumsum() > ended


def usable(periods: pd.DataFrame) -> pd.DataFrame:
    """Those that have some time at risk after time 0, up to each patient's first event."""
    entry, time = periods["entry"], periods["time"]
    has_length = (entry < time) & (time > 0) | (entry == 0) & (time == 0) & (periods["cause"] > 0)
    kept = periods[has_length & ~follow_an_event(periods)]
    return kept.assign(entry=kept["entry"].clip(lower=0))


def at_origin(table: Table, recorded: Rows) -> Rows:
    """One row for each patient, at the landmark or else at entry, with follow-up from then."""
    landmark = table.options.landmark
    if not (landmark or table.entry):
        return recorded
    response: Any = recorded.response
    order = np.arange(response.rows) if recorded.in_order is None else recorded.in_order
    response = response[order]
    if landmark:
        with within("landmark"):
            chosen = rows_at(response, landmark)
    else:
        chosen = np.flatnonzero(~response.continues)
    chosen = chosen[np.argsort(order[chosen])]
    origin = landmark or response.entry[chosen]
    own = since(response, chosen, origin).clustered(None)
    if not own.events:
        raise refuse("landmark", f"nobody who is at risk at {landmark:g} has the event later")
    index = recorded.index[order[chosen]]
    known = pd.Series(recorded.known.index.isin(index), recorded.known.index)
    time = None if recorded.time is None else pd.Series(own.time, index)
    return replace(
        recorded,
        known=known,
        response=own,
        time=time,
        origin=pd.Series(origin, index),
        in_order=None,
        recorded=recorded,
    )
