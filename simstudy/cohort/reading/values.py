"""From raw cells to numbers, levels, dates and events. What is ambiguous is refused."""

import re
from collections.abc import Callable, Iterable, Sequence
from datetime import date
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohort.reading.sheets import clean_text, spelling
from simstudy.core.errors import InputError, abridge

_MISSING = {
    "",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "nat",
    "null",
    "<na>",
    "#n/a",
    "missing",
    ".",
    "--",
    "?",
}
_DASHES = {"-", "–", "—", "−"}
_FLAGS = dict.fromkeys(("true", "yes", "y", "t"), 1) | dict.fromkeys(("false", "no", "n", "f"), 0)
_ORNAMENTS = re.compile(r"[\s'’%$€£¥]|^=\"|\"$")
_NUMBER = {
    ".": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})?(\.\d*)?([eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d*)?([eE][-+]?\d+)?"),
}
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)\b")
_DATE = re.compile(
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?!\d)"  # 2024-01-31
    r"|\d{1,2}(st|nd|rd|th)?[-. ]*[a-z]{3,9}[-., ]*\d{2,4}\b"  # 31 Jan 2024
    r"|[a-z]{3,9}\.? \d{1,2}(st|nd|rd|th)?,? \d{4}",  # January 31, 2024
    re.I,
)


def refuse_cell(column: pd.Series, bad: Any, problem: str) -> InputError:
    """An error about the first of the bad cells."""
    position = int(np.argmax(bad))
    line = f" (line {column.index[position]} of the file)" * (column.index.name == "line")
    return InputError(
        f"{column.name}: row {position + 1}{line} has "
        f"{abridge(column.astype(object).iloc[position])}{problem}"
    )


def tidy(column: pd.Series) -> pd.Series:
    """Text without stray spaces, and every spelling of a missing value as NaN.

    A dash is one such spelling, except in a column of test results such as -, + and ++.
    """
    if column.dtype.kind != "O":
        return column
    signs = any(isinstance(cell, str) and set(cell.strip()) == {"+"} for cell in column.unique())

    def clean(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        text = clean_text(cell)
        if text in _DASHES:
            return "-" if signs else np.nan
        return np.nan if text.casefold() in _MISSING else text

    return _each(column, clean)


def _each(column: pd.Series, convert: Callable[[Any], Any]) -> pd.Series:
    codes, distinct = pd.factorize(column.astype(object))
    converted = np.array([*map(convert, distinct), np.nan], dtype=object)
    return pd.Series(converted[codes], column.index, name=column.name)


def _number(cell: Any, mark: str) -> float:
    if not isinstance(cell, str):
        return (
            float(cell)
            if isinstance(cell, Real | np.bool_) or type(cell).__name__ == "Decimal"
            else np.nan
        )
    text = _ORNAMENTS.sub("", cell).replace("−", "-")
    if not (_NUMBER[mark].fullmatch(text) and re.match(r"[-+]?[.,]?\d", text)):
        return np.nan
    return float(text.replace("," if mark == "." else ".", "").replace(mark, "."))


def _marks(column: pd.Series) -> set[str]:
    """The decimal marks under which alone some cell is a number."""
    texts = (
        [cell for cell in column.dropna().unique() if isinstance(cell, str)]
        if column.dtype.kind == "O"
        else []
    )
    readable = (
        [mark for mark in ".," if not np.isnan(_number(text, mark))]
        for text in texts
        if "." in text or "," in text
    )
    return {marks[0] for marks in readable if len(marks) == 1}


def decimal_marks(columns: Iterable[pd.Series]) -> set[str]:
    return set().union(*map(_marks, columns))


def numbers(column: pd.Series, stated: str | None, in_file: set[str]) -> pd.Series:
    """NaN where a cell is no number. The column decides the decimal mark, or else the file."""
    if column.dtype.kind != "O":
        return (
            column.astype(float) if column.dtype.kind in "biuf" else pd.Series(np.nan, column.index)
        )
    by_point, by_comma = (_each(column, partial(_number, mark=mark)).astype(float) for mark in ".,")
    marks = {stated} if stated else _marks(column) or in_file
    if len(marks) == 1:
        return by_comma if marks == {","} else by_point
    two_ways = (by_point != by_comma) & by_point.notna() & by_comma.notna()
    if two_ways.any() and (marks or column[two_ways].str.contains(",").any()):
        raise refuse_cell(
            column,
            two_ways,
            ', which can be read in two ways. State the decimal mark: --decimal "." or ",".',
        )
    return by_point.fillna(by_comma)


def flags(column: pd.Series) -> pd.Series | None:
    """0 and 1, yes and no, or true and false, as numbers; None if it holds anything else."""
    words = set(map(spelling, column.dropna().unique()))
    if words & {"y", "n"} and words & {"t", "f"}:  # these initials stand for something else
        return None
    read = _each(column, _key)
    return read.astype(float) if read[column.notna()].isin([0, 1]).all() else None


def _key(cell: Any) -> Any:
    """What the spellings of one value have in common."""
    number = _number(str(cell).replace(",", "."), ".")
    return _FLAGS.get(spelling(cell), spelling(cell)) if np.isnan(number) else number


def levels(column: pd.Series, order: Sequence[Any] = ()) -> pd.Series:
    """A factor. Spellings that differ in case are one level, under the commonest of them."""
    digits = 7 if column.dtype == np.float32 and (column % 1 > 0).any() else 17
    text = _each(
        column, lambda cell: _label(cell, digits) if isinstance(cell, float) else str(cell)
    )
    counts = text.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    names = {spelling(name): name for name in counts.index[::-1]}
    stated = [*map(spelling, order), "-"]
    ranked = sorted(
        names, key=lambda key: (stated.index(key) if key in stated else len(stated), _natural(key))
    )
    merged = _each(text, lambda name: names[spelling(name)])
    return merged.astype(pd.CategoricalDtype([names[key] for key in ranked]))


def _label(number: float, digits: int) -> str:
    return np.format_float_positional(number, digits, fractional=False, trim="-")


def _natural(text: str) -> list[Any]:
    return [
        int(part[:18]) if position % 2 else part
        for position, part in enumerate(re.split(r"(\d+)", text))
    ]


def looks_like_dates(column: pd.Series) -> bool:
    some = column.dropna().iloc[:200]
    dates = sum(
        isinstance(cell, date) or bool(isinstance(cell, str) and _DATE.match(cell)) for cell in some
    )
    return column.dtype.kind in "mM" or dates > len(some) / 2


def days_between(start: pd.Series, end: pd.Series, order: str | None) -> pd.Series:
    """`order` is "day_first" or "month_first". It is needed if no day in the columns exceeds 12."""
    both = pd.concat([start, end]).dropna()
    fields = [
        (int(match[1]), int(match[2]))
        for cell in both.unique()
        if isinstance(cell, str) and (match := _DAY_AND_MONTH.match(cell))
    ]
    orders = {"day_first" for first, _ in fields if first > 12} | {
        "month_first" for _, second in fields if second > 12
    }
    if fields and (len(orders | {order} - {None}) != 1):
        problem = (
            "mix day-first and month-first dates, or contradict --dates"
            if orders
            else "could be read day first or month first. State --dates day_first or --dates "
            "month_first"
        )
        raise InputError(f"{start.name} and {end.name} {problem}.")
    first, last = (_dates(each, "day_first" in orders | {order}) for each in (start, end))
    return ((last - first).dt.total_seconds() / 86_400).rename(f"{end.name} minus {start.name}")


def _dates(column: pd.Series, day_first: bool) -> pd.Series:
    def read(cell: Any) -> Any:
        if isinstance(cell, Real) or re.fullmatch(r"\d{5}(\.\d+)?|\d{8}", str(cell)):
            number = float(cell)
            if number > 10**7:
                return pd.to_datetime(str(int(number)), format="%Y%m%d", errors="coerce")
            return (
                pd.Timestamp("1899-12-30") + pd.Timedelta(days=number)
                if 3_000 < number < 80_000
                else pd.NaT
            )  # a spreadsheet's count
        if isinstance(cell, str) and not _DATE.match(cell):
            return pd.NaT
        moment = pd.to_datetime(
            cell,
            dayfirst=day_first and bool(_DAY_AND_MONTH.match(str(cell))),
            errors="coerce",
            utc=True,
        )
        return moment.tz_localize(None)

    dates = pd.to_datetime(_each(column, read))
    if (unread := dates.isna() & column.notna()).any():
        raise refuse_cell(column, unread, ", which is not a date. Write it as 2024-01-31.")
    return dates


def events(column: pd.Series, stated: Sequence[Any], option: str) -> tuple[pd.Series, str]:
    """1 for the event and 0 for anything else, and a description of which is which."""
    seen = levels(column).cat.categories.tolist()
    listing = ", ".join(seen[:8]) + ", ..." * (len(seen) > 8)
    if not stated:
        if re.search(r"censored|censor$|^cnsr$|alive|surviv|benign", spelling(column.name)):
            raise InputError(
                f"by its name, {column.name} may mark those without the event. It holds "
                f"{listing}. Say which is the event with {option}."
            )
        if (read := flags(column)) is None:
            odd = column.notna() & ~_each(column, _key).isin([0, 1])
            raise refuse_cell(
                column,
                odd,
                f". The column holds {listing}, and not 0/1, true/false or yes/no. Say which is "
                f"the event with {option}.",
            )
        return read, " or ".join(levels(column[read == 1]).cat.categories)

    for value in stated:
        if _key(value) not in map(_key, seen):
            raise InputError(f"{column.name} never holds {abridge(value)}. It holds {listing}.")
    wanted = set(map(_key, stated))
    chosen, others = (
        [each for each in seen if (_key(each) in wanted) == side] for side in (True, False)
    )
    return _each(column, lambda cell: _key(cell) in wanted).astype(
        float
    ), f"{' or '.join(chosen)}, and not {' or '.join(others[:8]) or 'missing'}"
