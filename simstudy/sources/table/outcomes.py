"""The one place where a table's `Response` comes from: a reader for each way to state it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError
from simstudy.outcomes import Binary, Competing, Continuous, Survival
from simstudy.sources.table.checks import cells, follow_up, periods
from simstudy.sources.table.checks.review import Review
from simstudy.sources.table.checks.status import empty_cells, unclear_values
from simstudy.sources.table.options import TableOptions
from simstudy.sources.table.roles.follow_up import describe_follow_up, read_follow_up
from simstudy.sources.table.roles.periods import (
    as_written,
    periods_of,
    read_entry,
    read_interval,
    usable,
)
from simstudy.sources.table.roles.rows import Rows
from simstudy.sources.table.roles.stated import Table
from simstudy.sources.table.roles.status import Status, read_status


class OutcomeReader(NamedTuple):
    read: Callable[[Table], Rows]
    check: Callable[[Review], object]  # runs the checks of the outcome's own columns


def reader_of(options: TableOptions) -> OutcomeReader:
    if options.event:
        return OutcomeReader(_read_times, _check_times)
    if options.interval:
        return OutcomeReader(_read_intervals, _check_intervals)
    if options.continuous:
        return OutcomeReader(_read_values, _check_values)
    if options.outcome:
        return OutcomeReader(_read_classes, _check_classes)
    return OutcomeReader(_read_no_outcome, lambda review: None)


def _read_no_outcome(table: Table) -> Rows:
    """In a table of covariates alone, nobody has an event."""
    everyone = pd.Series(True, table.contents.index)
    return Rows(everyone, Binary(~everyone))


def _read_classes(table: Table) -> Rows:
    status = read_status(table)
    known = status.cause.notna()
    is_positive = status.cause[known] == 1
    if not is_positive.any():
        raise InputError(f"{table.status}: the table has no events")
    if is_positive.all():
        raise InputError(f"{table.status}: the table has only one class")
    return Rows(known, Binary(is_positive), status)


def _check_classes(review: Review) -> None:
    review.run(unclear_values, read_status(review.table))


def _numbers(table: Table) -> pd.Series:
    table.contents.require_computed(table.status)
    values = table.contents.numbers(table.status).values
    return values.where(np.isfinite(values))


def _read_values(table: Table) -> Rows:
    values = _numbers(table)
    if values.nunique() <= 2:
        raise InputError(
            f"{table.status}: a continuous outcome needs more than two different numbers. For a "
            "binary one, leave out --continuous."
        )
    return Rows(values.notna(), Continuous(values.dropna()))


def _check_values(review: Review) -> None:
    review.run(cells.of_an_outcome, review.table.status, _numbers(review.table), "outcome")


def _read_times(table: Table) -> Rows:
    time = read_follow_up(table)
    status = read_status(table)
    known = status.cause.notna() & time.notna()
    cause = status.cause[known].astype(int)
    if time.isna().all():
        raise InputError(f"no row has both a status and a time in {describe_follow_up(table)}")
    if not (cause == 1).any():
        raise InputError(f"{table.status}: the table has no events")
    kind = Competing if status.competing else Survival
    if table.entry:
        written = as_written(table, time, status.cause)
        return _read_periods(table, kind, usable(periods_of(written)), status)
    return Rows(known, kind(time[known], cause), status, time[known])


def _read_periods(table: Table, kind: Any, in_order: pd.DataFrame, status: Status) -> Rows:
    if not (in_order["cause"] == 1).any():
        raise InputError(f"{table.status}: the table has no event after an entry")
    known = pd.Series(table.contents.index.isin(in_order.index), table.contents.index)
    own = in_order.loc[known.index[known]]
    columns = own["time"], own["cause"].astype(int), own["patient"].to_numpy()
    response = kind(*columns, entry=own["entry"])
    return Rows(known, response, status, own["time"], own.index.get_indexer(in_order.index))


def _read_intervals(table: Table) -> Rows:
    left, right = read_interval(table)
    known = left.notna()
    further = {}
    if table.entry:
        entry = read_entry(table).clip(lower=0)
        known &= entry < right.where(right < np.inf, left)
        further["entry"] = entry[known]
    if not (right[known] < np.inf).any():
        raise InputError(f"{table.status}: the table has no events")
    return Rows(known, Survival.between(left[known], right[known], **further))


def _check_intervals(review: Review) -> None:
    review.run(periods.bad_intervals)
    if review.table.entry:
        left, right = read_interval(review.table)
        review.run(periods.bad_entries, right.where(right < np.inf, left))
    review.stop_if_unanswered()


def _check_times(review: Review) -> None:
    """A safe reading may change the times, and the new ones are then checked too."""
    time = _checked_follow_up(review)
    status = read_status(review.table)
    review.run(unclear_values, status, time)
    review.run(empty_cells, status, time)
    if review.table.entry:
        review.run(periods.bad_entries, time)
    if (review.table.time or review.table.end)[0] in review.table.kept:
        return
    if review.run(follow_up.filling_zeros, time, status.event):
        time = _checked_follow_up(review)
    if review.run(follow_up.later_death, status.event):
        time = _checked_follow_up(review)
    if review.run(follow_up.missing_by_status, time, status.event):
        time = _checked_follow_up(review)
        if review.run(follow_up.filling_zeros, time, status.event):
            _checked_follow_up(review)


def _checked_follow_up(review: Review) -> pd.Series:
    if review.table.time:
        review.run(follow_up.bad_times)
    else:
        review.run(follow_up.filler_dates)
        review.run(follow_up.bad_dates)
        review.run(follow_up.ends_before_starts)
    return read_follow_up(review.table)
