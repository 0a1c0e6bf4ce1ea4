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

_LEAST_SPAN = 0.2  # of follow-up. Weeks, beside a follow-up in days, would reach a seventh of it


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


def as_written(table: Table, time: pd.Series, cause: pd.Series) -> pd.DataFrame:
    """Each row's `patient`, `entry`, `time` and `cause`, by patient and then in order of time."""
    fields = {"patient": read_patient_ids(table), "entry": read_entry(table)}
    rows = pd.DataFrame(fields | {"time": time, "cause": cause}).dropna(subset=list(fields))
    return rows.sort_values(["patient", "entry", "time"], kind="stable")


def are_visits(rows: pd.DataFrame) -> bool:
    """Whether most patients with several rows have just one time of exit, however often written."""
    times = rows.groupby("patient")["time"].agg(["size", "nunique"])
    return bool((times["nunique"][(times["size"] > 1) & (times["nunique"] > 0)] == 1).mean() > 0.5)


def periods_of(rows: pd.DataFrame) -> pd.DataFrame:
    """Start-stop rows, from those that were written. Some may still lack their outcome."""
    return _between_visits(rows) if are_visits(rows) else _abutting(rows)


def _between_visits(visits: pd.DataFrame) -> pd.DataFrame:
    """Each visit lasts until the next. The patient's outcome may be written in any of them."""
    visits = visits.assign(**visits.groupby("patient")[["time", "cause"]].transform("max"))
    visits = visits[(visits["entry"] < visits["time"]) | ~visits["patient"].duplicated()]
    following = visits.groupby("patient")["entry"].shift(-1)
    return visits.assign(
        time=following.fillna(visits["time"]), cause=visits["cause"] * following.isna()
    )


def _abutting(periods: pd.DataFrame) -> pd.DataFrame:
    """Rows such as days 0 to 192 and 193 to 365 have no gap. Only the last needs a status."""
    by_patient = periods.groupby("patient")
    gaps = periods["entry"] - by_patient["time"].shift()
    counts_both_ends = (gaps.dropna() == 1).mean() > 0.5 and not (gaps == 0).any()
    goes_on = periods["patient"].duplicated(keep="last")
    has_status = by_patient["cause"].transform("count") > 0
    return periods.assign(
        entry=periods["entry"] - ((gaps == 1) & counts_both_ends),
        cause=periods["cause"].mask(periods["cause"].isna() & goes_on & has_status, 0),
    )


def spans_follow_up(entry: pd.Series, time: pd.Series) -> bool:
    """Whether times of visits reach far enough to be on the clock of follow-up."""
    return bool(entry.quantile(0.95) > _LEAST_SPAN * time.quantile(0.95))


def follow_an_event(periods: pd.DataFrame) -> pd.Series:
    ended = periods["cause"] > 0
    return ended.groupby(periods["patient"]).cumsum() > ended


def usable(periods: pd.DataFrame) -> pd.DataFrame:
    """Those that have some time at risk after time 0, up to each patient's first event."""
    periods = periods.dropna()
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
