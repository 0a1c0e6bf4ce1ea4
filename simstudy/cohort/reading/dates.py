"""Dates, as counts of days. An order of day and month that the cells leave open is not guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from dateutil.parser import parse

from simstudy.cohort.reading.spelling import convert_each

_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b")
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?!\d)"  # 2024-01-31
    r"|\d{1,2}(st|nd|rd|th)?[-. ]*[a-z]{3,9}[-., ]*\d{2,4}\b"  # 31 Jan 2024
    r"|[a-z]{3,9}\.? \d{1,2}(st|nd|rd|th)?,? \d{4}",  # January 31, 2024
    re.IGNORECASE,
)
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)  # a spreadsheet's


def looks_like_dates(column: pd.Series) -> bool:
    some = column.dropna().iloc[:200]
    return column.dtype.kind in "mM" or sum(map(_is_date, some)) > len(some) / 2


def _is_date(cell: Any) -> bool:
    return isinstance(cell, date) or bool(isinstance(cell, str) and _DATE.match(cell))


def possible_orders(columns: Iterable[pd.Series]) -> set[str] | None:
    """Which of "day_first" and "month_first" fit every cell; None if no cell depends on it."""
    entries = (cell for column in columns for cell in column.dropna().unique())
    matches = [_DAY_AND_MONTH.match(cell) for cell in entries if isinstance(cell, str)]
    fields = [(int(match[1]), int(match[2])) for match in matches if match]
    if not fields:
        return None
    largest_first, largest_second = np.max(fields, axis=0)
    fits = {"day_first": largest_second <= 12, "month_first": largest_first <= 12}
    return {order for order, fit in fits.items() if fit}


def read_days(column: pd.Series, day_first: bool) -> pd.Series:
    """Each date as a spreadsheet counts it, in days; NaN where a cell is no date."""
    return convert_each(column, lambda cell: _days(cell, day_first)).astype(float)


def days_of(year: int, month: int, day: int) -> float:
    return _days(date(year, month, day), day_first=False)


def _days(cell: Any, day_first: bool) -> float:
    text = str(cell)
    if isinstance(cell, Real) or re.fullmatch(r"\d{5}(\.\d+)?|\d{8}", text):
        number = float(cell)
        if 3_000 < number < 80_000:
            return number
        if not 10**7 <= number < 10**8:
            return np.nan
        text = f"{number:.0f}"  # as 20240131
    elif not _is_date(cell):
        return np.nan
    with suppress(ValueError, OverflowError):
        moment = parse(text, dayfirst=day_first and bool(_DAY_AND_MONTH.match(text)))
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _DAY_ZERO) / timedelta(days=1)
    return np.nan
