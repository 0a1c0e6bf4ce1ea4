"""Columns known only after baseline: a second endpoint, or what happened during follow-up."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import hypergeom, poisson

from simstudy.cohort.roles import names
from simstudy.cohort.roles.inquiry import Inquiry
from simstudy.cohort.roles.patients import Rows

_DAYS_IN = (1, 7, 30, 30.4375, 365, 365.25)
_OTHER_UNITS = sorted({1 / 12, 12, *_DAYS_IN[1:], *(1 / days for days in _DAYS_IN[1:])})
_BY_CHANCE = 1e-6  # for a pattern in a column whose name says nothing
_BY_CHANCE_IF_NAMED = 1e-3


class Endpoints(NamedTuple):
    evidence: dict[str, str]  # by column
    competing: str | None  # the status of another event, with which follow-up is censored


def after_baseline(inquiry: Inquiry, rows: Rows, columns: dict[str, pd.Series]) -> Endpoints:
    """`columns` are numbers or factors, and include those that the user leaves out."""
    evidence: dict[str, str] = {}
    competing = None
    if rows.time is not None:
        times = {name: _as_a_time(column, rows.time) for name, column in columns.items()}
        evidence = {name: found for name, found in times.items() if found}
        for time in list(evidence):
            for name, found in _companions(inquiry, rows, time, columns).items():
                evidence.setdefault(name, found)
                if _censors(columns[name], columns[time], rows):
                    competing = name
        for name, column in columns.items():
            if name in evidence:
                continue
            if _needs_survival(column.notna(), rows) and not _is_filled_first(column, rows):
                evidence[name] = (
                    "it is empty for the earliest events and filled for many later ones, as if it "
                    "were recorded during follow-up"
                )
            elif _needs_survival(column, rows):
                evidence[name] = (
                    "one of its values has no early events and many later ones, as if a patient "
                    "had to survive for a while to get it"
                )
    for name in columns:
        if name not in evidence and names.is_after_baseline(name):
            evidence[name] = "by its name, it is an outcome or is measured during follow-up"
    return Endpoints(evidence, competing)


def _as_a_time(column: pd.Series, time: pd.Series) -> str | None:
    """The evidence, if a column is a time on the same clock as follow-up."""
    if column.dtype.kind != "f" or column.nunique() < 5 or (column < 0).mean() > 0.05:
        return None
    known = column.notna()
    values = column[known].to_numpy()
    times = time[known].to_numpy()
    is_named = names.is_duration(str(column.name))
    level = _BY_CHANCE_IF_NAMED if is_named else _BY_CHANCE
    if equal := _equal_beyond_chance(values, times, 1e-9 * times.max(), level):
        return f"it equals the follow-up time in {equal:,} rows, as a second endpoint's time does"
    for unit in _OTHER_UNITS if is_named else ():
        rounding = (_last_digit(values) * unit + _last_digit(times)) / 2
        if equal := _equal_beyond_chance(values * unit, times, rounding, _BY_CHANCE):
            return f"in another unit, it equals the follow-up time in {equal:,} rows"
    if is_named and known.mean() < 0.9:  # as the time of something that not all patients have
        level = 0.05
    for sign, side in ((1, "after"), (-1, "before")):
        if _is_bounded(sign * values, sign * times, level):
            return f"it is a time that never comes {side} the end of follow-up"
    return None


def _last_digit(values: NDArray) -> float:
    """The unit that some numbers were rounded to."""
    for unit in (1, 0.1, 0.01):
        if np.allclose(values / unit, np.round(values / unit), rtol=0, atol=1e-6):
            return unit
    return 0.001


def _equal_beyond_chance(values: NDArray, times: NDArray, margin: float, level: float) -> int:
    """How many rows have the two equal, if that is a tenth and far more than other pairs have."""
    equal = int(np.count_nonzero(abs(values - times) <= margin))
    if equal < len(times) / 10:
        return 0
    ordered = np.sort(times)
    near = np.searchsorted(ordered, values + margin, "right")
    near -= np.searchsorted(ordered, values - margin)
    expected = near.sum() / len(times)
    return equal if equal > 2 * expected and poisson.sf(equal - 1, expected) < level else 0


def _is_bounded(values: NDArray, times: NDArray, level: float) -> bool:
    """Whether hardly any value passes its own row's time, though many pass other rows'."""
    passing = np.count_nonzero(values > times)
    expected = np.searchsorted(np.sort(times), values).sum() / len(times)
    return passing <= expected / 50 and poisson.cdf(passing, expected) < level


def _companions(
    inquiry: Inquiry, rows: Rows, time: str, columns: dict[str, pd.Series]
) -> dict[str, str]:
    """The columns that belong to a second time: its status, and what was recorded with it."""
    assert rows.time is not None
    second = columns[time]
    flags = [name for name, column in columns.items() if 2 <= column.nunique() <= 4]
    same_time = pd.Series(np.isclose(second, rows.time), second.index)
    found = {}
    for name, column in columns.items():
        if name == time:
            continue
        if _goes_with(column.notna(), second.notna()):
            found[name] = f"it is filled only where {time} is, and {time} is not of baseline"
        elif name in flags and (
            names.shared_stem(name, time)
            or names.is_after_baseline(name)
            or _goes_with(column, second.notna())
            or _goes_with(column, same_time)
        ):
            found[name] = f"it seems to be the status that goes with {time}"
    if not found.keys() & set(flags) and second.notna().all() and same_time.mean() > 0.1:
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
            if hardly and hypergeom.cdf(among, len(holds), holds.sum(), size) < _BY_CHANCE:
                return True
    return False


def _neighbour(inquiry: Inquiry, time: str) -> set[str]:
    """The column beside a second time, on the side where the status is beside the first."""
    order = list(inquiry.contents.columns)
    own_time = (inquiry.time or inquiry.end)[0]
    step = 1 if order.index(inquiry.status) > order.index(own_time) else -1
    position = order.index(time) + step
    return {order[position]} if 0 <= position < len(order) else set()


def _censors(status: pd.Series, second: pd.Series, rows: Rows) -> bool:
    """Whether another endpoint's event ends the follow-up of many censored rows."""
    assert rows.time is not None
    if status.dtype.kind != "f" or not status.dropna().isin([0, 1]).all():
        return False
    ended = (status == 1) & np.isclose(second, rows.time) & ~rows.event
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
    return hypergeom.pmf(0, watched.sum(), holders, early) < _BY_CHANCE
