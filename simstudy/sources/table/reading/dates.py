"""Dates, as counts of days. An order of day and month that the cells leave open is not guessed."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from dateutil.parser import parse

from simstudy.sources.table.reading.spelling import convert_each

_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b")
_EAST_ASIAN = re.compile(r"(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
_SAS_DATETIME = re.compile(r"^(\d\d?[a-z]{3}\d{2,4}):", re.IGNORECASE)  # 31JAN2024:08:30:00
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?!\d)"  # 2024-01-31
    rf"|{_EAST_ASIAN.pattern}"
    r"|\d{1,2}(st|nd|rd|th)?[-. ]*[a-z]{3,9}[-., ]*\d{2,4}\b"  # 31 Jan 2024
    r"|[a-z]{3,9}\.? \d{1,2}(st|nd|rd|th)?,? \d{4}",  # January 31, 2024
    re.IGNORECASE,
)
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)  # a spreadsheet's
# A spreadsheet's 1982 is 2042 to SAS and Stata, and 2052 to R. A lower count could be any one's.
_SURELY_SERIAL = 30_000


def looks_like_dates(column: pd.Series) -> bool:
    if column.dtype.kind != "O":
        return column.dtype.kind in "mM"
    some = column.dropna().iloc[:200]
    return sum(map(is_date, some)) > len(some) / 2


def is_date(cell: Any) -> bool:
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
    """Each date as a spreadsheet counts it, in days; NaN where a cell is no date.

    Numbers are dates if they read as 20240131, or can only be a spreadsheet's serial numbers.
    """
    counts = convert_each(column, _day_count).astype(float)
    days = convert_each(column, lambda cell: _days(cell, day_first)).astype(float)
    are_serials = counts.notna().any() and counts.dropna().median() >= _SURELY_SERIAL
    return days.fillna(counts) if are_serials else days


def holds_day_counts(column: pd.Series) -> bool:
    return bool(convert_each(column, _day_count).notna().any())


def days_of(year: int, month: int, day: int) -> float:
    return _days(date(year, month, day), day_first=False)


def _day_count(cell: Any) -> float:
    if isinstance(cell, str) and re.fullmatch(r"\d{5}([.,]\d+)?", cell):
        cell = float(cell.replace(",", "."))
    return float(cell) if isinstance(cell, Real) and 3_000 < float(cell) < 80_000 else np.nan


def _days(cell: Any, day_first: bool) -> float:
    text = unicodedata.normalize("NFKC", str(cell))
    if re.fullmatch(r"[1-9]\d{7}(\.0)?", text):
        text = f"{text[:4]}-{text[4:6]}-{text[6:8]}"
    elif not is_date(cell):
        return np.nan
    text = _SAS_DATETIME.sub(r"\1 ", _EAST_ASIAN.sub(r"\1-\2-\3 ", text))
    with suppress(ValueError, OverflowError):
        moment = parse(text, dayfirst=day_first and bool(_DAY_AND_MONTH.match(text)))
        moment = moment.replace(tzinfo=moment.tzinfo or UTC)
        if f"{moment.year:04}" not in text:
            moment = _latest_past(moment)
        return (moment - _DAY_ZERO) / timedelta(days=1)
    return np.nan


def _latest_past(moment: datetime) -> datetime:
    """A date with a year of two digits, in the last century that keeps it out of the future."""
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    moment = moment.replace(year=tomorrow.year - (tomorrow.year - moment.year) % 100)
    return moment if moment <= tomorrow else moment.replace(year=moment.year - 100)
