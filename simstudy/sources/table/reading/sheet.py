"""A table's raw cells, and how to find them below a title and above the footnotes."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

import pandas as pd

from simstudy.core.errors import InputError, suggest
from simstudy.sources.table.reading.delimited import Delimited
from simstudy.sources.table.reading.header import (
    MOST_HEADER_ROWS,
    SAMPLED_ROWS,
    SEARCHED_ROWS,
    Header,
    Row,
    is_a_patients,
    is_filled,
    lacks_row_names,
)
from simstudy.sources.table.reading.spelling import clean_text, is_missing, spelling

UNNAMED = "Unnamed: "
LINE = "line"  # the name of an index that counts the lines of a file
UNCOMPUTED = "#UNCOMPUTED!"  # a formula with no stored value; it is missing, as any error is
_LONGEST_CELL = 10_000  # that may be a name, and not a line under a wrong separator
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_NO_HEADER = (
    "the table is empty, or has no header: no row at its top is unlike the rows below it. Put a "
    "row of column names first, in words that are no values of those columns."
)


@dataclass(frozen=True)
class Sheet:
    """A table as its file holds it. The index counts from 1."""

    index: pd.Index
    entries: dict[str, pd.Series]  # a repeated name has its column's number added
    headings: dict[str, str]  # each column's name as the file writes it
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)  # by column, of its codes
    encoding: str | None = None  # of a text file, if it is not Unicode
    extra_headers: int = 0  # rows below the header that describe the columns
    counts_from_1904: bool = False  # whether a workbook's serial days do
    codes: dict[str, dict[str, Any]] = field(default_factory=dict)  # of cells that hold labels


def sheet_of(frame: pd.DataFrame, labels: dict[str, dict[Any, str]] | None = None) -> Sheet:
    """The sheet of a table that knows its own header. A named index is a column, unless one is."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    entries = frame.reset_index(levels) if levels else frame
    entries = entries.set_axis(pd.RangeIndex(1, len(entries) + 1))
    columns = [column for _, column in entries.items()]
    return Sheet(entries.index, *_with_names(columns, entries.columns), labels or {})


def split_names(stated: str, exists: Callable[[str], bool]) -> list[str]:
    """`A,B` stands for two things, unless one that `exists` has that very spelling."""
    if exists(stated):
        return [stated]
    return [part.strip() for part in stated.split(",") if part.strip()] or [stated]


def find_sheet(
    candidates: Iterable[Iterator[Row]],
    outcome: Sequence[str],
    find_header: Callable[[list[list[Row]]], Header | None],
) -> Sheet:
    """The cells below the first row that names the outcome's columns, or else below the header.

    The candidates are a workbook's sheets, or one text split at each possible separator.
    `find_header` takes the first rows of each. A refusal quotes no row but a header.
    """
    tops: list[list[Row]] = []
    rests: list[Iterator[Row]] = []
    for rows in candidates:
        top = list(islice(rows, SEARCHED_ROWS))
        if line := _line_of_names(top, outcome, others=1):
            return _below_header(top, line, rows)
        tops.append(top)
        rests.append(rows)
    for top, rows in zip(tops[::-1], rests[::-1], strict=True):
        if line := _line_of_names(top, outcome, others=0):
            return _below_header(top, line, rows)
    for top, rows in zip(tops, rests, strict=True):
        top += islice(rows, SAMPLED_ROWS)
    header = find_header(tops)
    if header is None:
        raise InputError(_NO_HEADER + (f" No row names {outcome[0]!r}." if outcome else ""))
    top, line = tops[header.candidate], header.position + 1
    if not outcome:
        return _below_header(top, line, rests[header.candidate])
    names = [name for cell in top[line - 1] if (name := str(cell).strip())]
    absent, *_ = _look_up(outcome, names)[1] or outcome
    raise InputError(f"the table has no column {absent!r}. {suggest(absent, names)}")


def _line_of_names(top: list[Row], outcome: Sequence[str], others: int) -> int | None:
    """The first line that names the outcome's columns, and has at least so many other cells."""
    for line, row in enumerate(top if outcome else (), 1):
        wanted, lacking = _look_up(outcome, row)
        fits = not lacking and len(row) >= len(wanted) + others
        if fits and not is_a_patients(row, top[line:], wanted):
            return line
    return None


def _look_up(outcome: Sequence[str], names: Row) -> tuple[list[str], list[str]]:
    """The outcome's columns, and those of them that a row lacks."""
    spellings = {spelling(name) for name in names if len(str(name)) <= _LONGEST_CELL}

    def exists(name: str) -> bool:
        return spelling(name) in spellings

    wanted = [name for stated in outcome for name in split_names(stated, exists)]
    return wanted, [name for name in wanted if not exists(name)]


def _below_header(top: list[Row], line: int, rest: Iterator[Row]) -> Sheet:
    """The patients' rows. The header is this `line` of the `top` rows, which the `rest` follow."""
    header = top[line - 1]
    at_once = rest.columns_below(header, line) if isinstance(rest, Delimited) else None
    if at_once and not _is_footnote([column[-1].as_py() for column in at_once], len(header)):
        index = pd.RangeIndex(line + 1, line + 1 + len(at_once[0]), name=LINE)
        columns = [pd.Series(pd.arrays.ArrowExtensionArray(each), index) for each in at_once]
    else:
        header, columns = _row_by_row(header, line, chain(top[line:], rest))
    entries, headings = _with_names(columns, header)
    if extra := _count_extra_headers(list(entries.values())):
        entries = {name: column.iloc[extra:] for name, column in entries.items()}
    return Sheet(columns[0].index[extra:], entries, headings, extra_headers=extra)


def _row_by_row(header: Row, header_line: int, rows: Iterator[Row]) -> tuple[Row, list[pd.Series]]:
    """The header and its columns, without empty rows, repeats of the header and footnotes."""
    spelt = list(map(spelling, header))

    def repeats_header(row: Row) -> bool:
        return spelling(row[-1]) == spelt[-1] and list(map(spelling, row)) == spelt

    body = {
        line: row
        for line, row in enumerate(rows, header_line + 1)
        if is_filled(row) and not repeats_header(row)
    }
    if lacks_row_names(header, list(body.values())):
        header = ["", *header]
    width = len(header)
    while body and _is_footnote(body[next(reversed(body))], width):
        body.popitem()
    for line, row in body.items():
        if is_filled(row[width:]):
            raise InputError(
                f"line {line} has {len(row)} cells, and the header has {width}. "
                "Put quotes around any cell that holds the separator."
            )
    padded = [row[:width] + [""] * (width - len(row)) for row in body.values()]
    cells = pd.DataFrame(padded, pd.Index(body, name=LINE), range(width), dtype=object)
    return header, [column for _, column in cells.items()]


def _is_footnote(row: Row, width: int) -> bool:
    """A line of one cell, or one that starts with "Total" or the like."""
    filled = [cell for cell in row if str(cell).strip()]
    return (len(filled) == 1 and width > 2) or spelling(filled[0]).rstrip(":") in _TOTALS


def _count_extra_headers(columns: list[pd.Series]) -> int:
    """Registries put second names, units or codes for the columns in the first rows."""
    if len(columns[0]) < MOST_HEADER_ROWS + 5:
        return 0
    count = 0
    while count < MOST_HEADER_ROWS and _describes_columns(count, columns):
        count += 1
    return count


def _describes_columns(row: int, columns: list[pd.Series]) -> bool:
    """Whether a row is a comment, or holds only words that no patient has."""
    first = columns[0]
    if _is_comment(first.iloc[row]) and not any(
        map(_is_comment, first.iloc[MOST_HEADER_ROWS:][:5])
    ):
        return True
    filled = []
    for column in columns:
        if not is_missing(str(cell := column.iloc[row])):
            if not isinstance(cell, str) or re.fullmatch(r"[-+\s]*[\d.,\s]+", cell):
                return False
            filled.append((spelling(cell), column.iloc[MOST_HEADER_ROWS:]))
    return bool(filled) and not any(word in map(spelling, below.unique()) for word, below in filled)


def _is_comment(cell: Any) -> bool:
    """A spreadsheet's #N/A is none."""
    return str(cell).startswith("#") and not is_missing(cell)


def _with_names(
    columns: list[pd.Series], header: Iterable[Any]
) -> tuple[dict[str, pd.Series], dict[str, str]]:
    """The cells under names that differ, and the heading of each.

    A column that repeats an earlier one's name is dropped if it adds nothing to that one.
    """
    first_position: dict[str, int] = {}
    headings: dict[str, str] = {}
    entries = {}
    for position, (cell, column) in enumerate(zip(header, columns, strict=True)):
        name = heading = clean_text(str(cell))[:200] or f"{UNNAMED}{position}"
        first = first_position.setdefault(spelling(heading), position)
        if first != position:
            if column.equals(columns[first]) or not is_filled(column.dropna()):
                continue
            name = f"{heading} (column {position + 1})"
        headings[name] = heading
        entries[name] = column
        column.name = name
    return entries, headings
