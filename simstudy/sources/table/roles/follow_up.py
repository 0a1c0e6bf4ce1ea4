"""Each row's follow-up time: from a number, or from the days between two dates."""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError
from simstudy.sources.table.reading.dates import holds_day_counts, looks_like_dates, possible_orders
from simstudy.sources.table.roles.stated import Table


def read_follow_up(table: Table) -> pd.Series:
    """NaN where the time is missing or impossible. Of several columns, the first filled counts."""
    if table.time:
        return first_filled(time.mask(is_impossible(time)) for _, time in durations(table))
    time = days_between(table, dict(dates(table)))
    return time.mask(time < 0)


def describe_follow_up(table: Table) -> str:
    if table.interval:
        return "the interval from {} to {}".format(*table.interval)
    start, end, time = (" or else ".join(each) for each in (table.start, table.end, table.time))
    return time or f"{end} minus {start}, in days"


def first_filled(columns: Iterable[pd.Series]) -> pd.Series:
    return reduce(pd.Series.fillna, columns)


def is_impossible(time: pd.Series) -> pd.Series:
    return (time < 0) | np.isinf(time)


def durations(table: Table) -> Iterator[tuple[str, pd.Series]]:
    """Each column of --time, as numbers."""
    contents = table.contents
    units = {contents.quantities(name).unit: name for name in table.time}
    units.pop("", None)
    if len(units) > 1:
        each = ", and ".join(f"{name} in {unit!r}" for unit, name in units.items())
        raise InputError(f"the time is written in two units: {each}. Convert one of them.")
    for name in table.time:
        if contents[name].dtype.kind == "m":
            yield name, contents[name] / pd.Timedelta(days=1)
        elif looks_like_dates(contents[name]):
            raise InputError(f"{name} holds dates. Give two date columns, as --start and --end.")
        else:
            yield name, contents.numbers(name).values


def dates(table: Table) -> Iterator[tuple[str, pd.Series]]:
    """Each column of --start and --end, in days."""
    contents = table.contents
    day_first = is_day_first(table)
    for name in (*table.start, *table.end):
        column = contents.known(name)
        days = contents.days(name, day_first)
        is_number = days.isna() & contents.numbers(name).values.notna()
        if is_number.sum() > column.count() / 2:
            raise InputError(
                f"{name} holds numbers, and --start and --end take dates. If they count days, the "
                "file does not say from when, so give the column a date's format. For start-stop "
                "rows or delayed entry, name the two columns in --entry and --time."
            )
        if contents.sheet.counts_from_1904 and holds_day_counts(column):
            raise InputError(
                f"{name} holds numbers, in a workbook that counts days from 1904 where others "
                "count from 1900. Give the column a date's format."
            )
        yield name, days


def days_between(table: Table, days: Mapping[str, pd.Series]) -> pd.Series:
    """The end less the start, given the `dates`."""
    start, end = (first_filled(days[name] for name in side) for side in (table.start, table.end))
    return end - start


def on_the_clock(table: Table, name: str) -> pd.Series:
    """Any column, read as the outcome's times or dates are."""
    if table.time:
        return table.contents.numbers(name).values
    return table.contents.days(name, is_day_first(table))


def days_since_start(table: Table, dated: list[str]) -> dict[str, pd.Series]:
    """Other columns of dates on the clock of follow-up, if that has a date for its start."""
    if not table.start:
        return {}
    start = first_filled(on_the_clock(table, name) for name in table.start)
    return {name: (on_the_clock(table, name) - start).rename(name) for name in dated}


def is_day_first(table: Table) -> bool:
    """Whether the outcome's dates put the day before the month."""
    columns = {name: table.contents.known(name) for name in (*table.start, *table.end)}
    orders = possible_orders(columns.values())
    if orders is None:
        return False
    if table.options.dates:
        orders &= {table.options.dates}
    if len(orders) == 1:
        return orders == {"day_first"}
    if not orders:
        raise InputError(
            f"{' and '.join(columns)} mix day-first and month-first dates, or contradict --dates."
        )
    raise InputError(
        f"{' and '.join(columns)} could be read day first or month first. State --dates "
        "day_first or --dates month_first."
    )
