"""Columns known only after baseline: a second endpoint, or what happened during follow-up."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom

from simstudy.cohort.reading.numbers import is_zero_or_one
from simstudy.cohort.roles import names
from simstudy.cohort.roles.clocks import BY_CHANCE, SecondTime, as_a_time, ends_of_follow_up
from simstudy.cohort.roles.inquiry import Inquiry
from simstudy.cohort.roles.patients import Rows
from simstudy.cohort.roles.placeholders import placeholder_numbers

_NO_CENSORING_BY_CHANCE = 1e-3  # in the whole table
_NO_EVENT_BY_CHANCE = 1e-9  # since a real predictor can leave a small group without events


class Endpoints(NamedTuple):
    evidence: dict[str, str]  # by column
    competing: str | None  # the status of another event, with which follow-up is censored


def after_baseline(
    inquiry: Inquiry, rows: Rows, columns: dict[str, pd.Series], dates: dict[str, pd.Series]
) -> Endpoints:
    """`columns` are numbers or factors, and include those that the user leaves out.

    `dates` are no covariates, but one that falls during follow-up gives its status away.
    """
    evidence: dict[str, str] = {}
    competing = None
    if rows.time is not None:
        everything = {name: _without_fillers(x) for name, x in columns.items()} | dates
        times = {name: as_a_time(column, rows.time) for name, column in everything.items()}
        second_times = {name: time for name, time in times.items() if time}
        evidence = {name: time.evidence for name, time in second_times.items()}
        for time, second in second_times.items():
            for name, found in _companions(inquiry, everything[time], second, columns).items():
                evidence.setdefault(name, found)
                if _censors(columns[name], second, rows):
                    competing = name
        evidence = ends_of_follow_up(columns, rows.time[rows.event]) | evidence
        for name, column in columns.items():
            if name not in evidence and (trace := _trace(column, rows, len(columns))):
                evidence[name] = trace
    for name in columns:
        if name not in evidence and names.is_after_baseline(name):
            evidence[name] = "by its name, it is an outcome or is measured during follow-up"
    return Endpoints(evidence, competing)


def _without_fillers(column: pd.Series) -> pd.Series:
    """The time of something that never happened may be coded as -1 or 9999."""
    if column.dtype.kind != "f":
        return column
    negative = column < 0
    return column.mask(placeholder_numbers(column) | (negative & (column[negative].nunique() == 1)))


def _trace(column: pd.Series, rows: Rows, searched: int) -> str | None:
    """The mark that follow-up leaves on a flag, or on where a column is filled."""
    filled = column.notna()
    if _needs_survival(filled, rows) and not _is_filled_first(column, rows):
        return (
            "it is empty for the earliest events and filled for many later ones, as if it were "
            "recorded during follow-up"
        )
    level = _NO_CENSORING_BY_CHANCE / searched
    if _chance_of_sparing(filled, ~rows.event, rows) < level:
        return "it is filled only for events, as a cause of death is"
    if column.nunique() != 2:
        return None
    if _needs_survival(column, rows):
        return (
            "one of its values has no early events and many later ones, as if a patient had to "
            "survive for a while to get it"
        )
    for holders in (column == value for value in column.dropna().unique()):
        if _chance_of_sparing(holders, ~rows.event, rows) < level:
            return "no censored row has one of its values, as if it marked one kind of the event"
        if _chance_of_sparing(holders, rows.event, rows) < _NO_EVENT_BY_CHANCE:
            return "every event has the same value of it, as if it were a wider endpoint's status"
    return None


def _chance_of_sparing(group: pd.Series, ended: pd.Series, rows: Rows) -> float:
    """The chance that no row of a group ends in some way, if it is like the others at risk.

    Only rows followed beyond an ending count as at risk of it, so that tied times add nothing.
    """
    assert rows.time is not None
    if (group & ended).any():
        return 1.0
    endings = rows.time[ended].to_numpy()

    def beyond(times: pd.Series) -> NDArray:
        return len(times) - np.searchsorted(np.sort(times), endings, "right")

    at_risk = len(rows.time) - np.searchsorted(np.sort(rows.time), endings)
    return float(np.prod(1 - beyond(rows.time[group]) / at_risk))


def _companions(
    inquiry: Inquiry, second: pd.Series, reading: SecondTime, columns: dict[str, pd.Series]
) -> dict[str, str]:
    """The columns that belong to a second time: its status, and what was recorded with it."""
    time = str(second.name)
    flags = [name for name, column in columns.items() if 2 <= column.nunique() <= 4]
    happened = second > 0
    found = {}
    for name, column in columns.items():
        if name == time:
            continue
        if _goes_with(column.notna(), second.notna()):
            found[name] = f"it is filled only where {time} is, and {time} is not of baseline"
        elif name in flags and (
            names.shared_stem(name, time)
            or names.is_after_baseline(name)
            or _goes_with(column, happened)
            or _goes_with(column, reading.same)
        ):
            found[name] = f"it seems to be the status that goes with {time}"
    is_endpoint = second.notna().all() and 0.1 < reading.same.mean() < 1  # and not a mere copy
    if is_endpoint and not found.keys() & set(flags):
        for name in _neighbour(inquiry, time) & set(flags):
            found[name] = f"it stands beside {time}, and may be the status that goes with it"
    return found


def _goes_with(column: pd.Series, condition: pd.Series) -> bool:
    """Whether a condition that is not rare holds for hardly any row with one common value."""
    for holds in (condition, ~condition):
        if holds.sum() < 10 or (~holds).sum() < 5:
            continue
        by_value = holds.groupby(column, observed=True).agg(["sum", "size"])
        for among, size in by_value.itertuples(index=False):
            hardly = among <= holds.mean() * size / 10 and size >= (~holds).sum() / 2
            if hardly and hypergeom.cdf(among, len(holds), holds.sum(), size) < BY_CHANCE:
                return True
    return False


def _neighbour(inquiry: Inquiry, time: str) -> set[str]:
    """The column beside a second time, on the side where the status is beside the first."""
    order = list(inquiry.contents.columns)
    own_time = (inquiry.time or inquiry.end)[0]
    step = 1 if order.index(inquiry.status) > order.index(own_time) else -1
    position = order.index(time) + step
    return {order[position]} if 0 <= position < len(order) else set()


def _censors(status: pd.Series, second: SecondTime, rows: Rows) -> bool:
    """Whether another endpoint's event ends the follow-up of many censored rows."""
    if status.dtype.kind != "f" or not is_zero_or_one(status):
        return False
    ended = (status == 1) & second.same & ~rows.event
    return ended.sum() >= max(5, rows.event.sum() / 20)


def _is_filled_first(column: pd.Series, rows: Rows) -> bool:
    assert rows.time is not None
    return bool(column.notna()[rows.time[rows.event].idxmin()])


def _needs_survival(column: pd.Series, rows: Rows) -> bool:
    """Whether a value is absent from the first events, though common among the next as many."""
    assert rows.time is not None
    if column.nunique() != 2:
        return False
    known = rows.event & column.notna()
    times = rows.time[known]
    onset = times.groupby(column[known], observed=True).min()
    if len(onset) < 2:
        return False
    early = int((times < onset.max()).sum())
    if early < 10:
        return False
    watched = times <= times.nsmallest(2 * early).max()
    holders = (column[known][watched] == onset.idxmax()).sum()
    return hypergeom.pmf(0, watched.sum(), holders, early) < BY_CHANCE
