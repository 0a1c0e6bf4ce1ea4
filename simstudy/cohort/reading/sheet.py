"""A table's raw cells, and how to find them below a title and above the footnotes."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import pandas as pd

from simstudy.cohort.reading.missing import is_missing
from simstudy.cohort.reading.spelling import clean_text, spelling
from simstudy.core.errors import InputError, suggest

MAX_COLUMNS = 1_000
UNNAMED = "Unnamed: "
LINE = "line"  # the name of an index that counts the lines of a file
_SEARCHED_ROWS = 50
_MOST_HEADER_ROWS = 6
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")

Row = list[Any]


@dataclass(frozen=True)
class Sheet:
    """A table as its file holds it. The index counts from 1."""

    entries: pd.DataFrame
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)  # by column, of its codes
    encoding: str | None = None  # of a text file, if it is not Unicode
    extra_headers: int = 0  # rows below the header that describe the columns


def sheet_of(frame: pd.DataFrame, labels: dict[str, dict[Any, str]] | None = None) -> Sheet:
    """The sheet of a table that knows its own header."""
    entries = frame.reset_index(drop=not any(frame.index.names))
    entries.index = pd.RangeIndex(1, len(entries) + 1)
    entries.columns = pd.Index(_column_names(entries.columns))
    for name, column in entries.items():
        if _is_arrow_dictionary(column):
            entries[name] = column.astype(object).astype("category")
        elif column.dtype.kind == "O" and not all(isinstance(cell, Hashable) for cell in column):
            entries[name] = column.map(str, na_action="ignore")  # such as lists
    return Sheet(entries, labels or {})


def _is_arrow_dictionary(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.ArrowDtype) and column.dtype.name.startswith("dictionary")


def split_names(stated: str, exists: Callable[[str], bool]) -> list[str]:
    """`A,B` stands for two things, unless one that `exists` has that very spelling."""
    if exists(stated):
        return [stated]
    return [part.strip() for part in stated.split(",") if part.strip()] or [stated]


def find_sheet(candidates: Iterable[Iterator[Row]], outcome: Sequence[str]) -> Sheet:
    """The cells below the first row that names the outcome's columns.

    The candidates are a workbook's sheets, or one text split at each possible separator.
    """
    best_match, best_names, absent = (0, 0), list[str](), list[str]()
    for rows in candidates:
        for line, row in enumerate(islice(rows, _SEARCHED_ROWS), 1):
            names = [str(cell).strip() for cell in row]
            wanted, lacking = _look_up(outcome, names)
            if not lacking and len(names) > len(wanted):
                return _below_header(names, line, rows)
            likely = [name for name in names if _may_be_a_name(name)]
            match = (len(wanted) - len(lacking), len(likely))
            if match > best_match:
                best_match, best_names, absent = match, likely, lacking
    if not best_names:
        raise InputError("the table is empty, or has no row of column names")
    if not absent:
        raise InputError("the table has no column besides the outcome")
    raise InputError(f"the table has no column {absent[0]!r}. {suggest(absent[0], best_names)}")


def _look_up(outcome: Sequence[str], names: list[str]) -> tuple[list[str], list[str]]:
    """The outcome's columns, and those of them that a row lacks."""
    spellings = set(map(spelling, names))

    def exists(name: str) -> bool:
        return spelling(name) in spellings

    wanted = [name for stated in outcome for name in split_names(stated, exists)]
    return wanted, [name for name in wanted if not exists(name)]


def _may_be_a_name(text: str) -> bool:
    return text[:1].isalpha() and not {",", ";", "\t"} & set(text)


def _below_header(header: list[str], header_line: int, rows: Iterator[Row]) -> Sheet:
    spelt = list(map(spelling, header))

    def repeats_header(row: Row) -> bool:
        return spelling(row[-1]) == spelt[-1] and list(map(spelling, row)) == spelt

    body = {
        line: row
        for line, row in enumerate(rows, header_line + 1)
        if _filled(row) and not repeats_header(row)
    }
    if _has_row_names(header, body.values()):
        header = ["", *header]
    width = len(header)
    while body and _is_footnote(body[next(reversed(body))], width):
        body.popitem()
    for line, row in body.items():
        if _filled(row[width:]):
            raise InputError(
                f"line {line} has {len(row)} cells, and the header has {width}. "
                "Put quotes around any cell that holds the separator."
            )
    padded = [row[:width] + [""] * (width - len(row)) for row in body.values()]
    entries = pd.DataFrame(padded, pd.Index(body, name=LINE), _column_names(header), dtype=object)
    extra = _count_extra_headers(entries)
    return Sheet(entries.iloc[extra:], extra_headers=extra)


def _filled(row: Row) -> bool:
    return any(str(cell).strip() for cell in row)


def _has_row_names(header: list[str], rows: Iterable[Row]) -> bool:
    """R's write.table gives its row names no heading."""
    first = list(islice(rows, 5))
    return bool(first) and all(len(row) == len(header) + 1 and row[-1] != "" for row in first)


def _is_footnote(row: Row, width: int) -> bool:
    """A line of one cell, or one that starts with "Total" or the like."""
    filled = [cell for cell in row if str(cell).strip()]
    return (len(filled) == 1 and width > 2) or spelling(filled[0]).rstrip(":") in _TOTALS


def _count_extra_headers(entries: pd.DataFrame) -> int:
    """Registries put second names, units or codes for the columns in the first rows."""
    patients = entries.iloc[_MOST_HEADER_ROWS:]
    if len(patients) < 5:
        return 0
    count = 0
    while count < _MOST_HEADER_ROWS and _describes_columns(entries.iloc[count], patients):
        count += 1
    return count


def _describes_columns(row: pd.Series, patients: pd.DataFrame) -> bool:
    """Whether a row is a comment, or holds only words that no patient has."""
    if _is_comment(row.iloc[0]) and not any(map(_is_comment, patients.iloc[:5, 0])):
        return True
    filled = {name: cell for name, cell in row.items() if not is_missing(str(cell))}
    for name, cell in filled.items():
        if not isinstance(cell, str) or re.fullmatch(r"[-+\s]*[\d.,\s]+", cell):
            return False
        if spelling(cell) in map(spelling, patients[name].unique()):
            return False
    return bool(filled)


def _is_comment(cell: Any) -> bool:
    """A spreadsheet's #N/A is none."""
    return str(cell).startswith("#") and not is_missing(cell)


def _column_names(header: Iterable[Any]) -> list[str]:
    names = [
        clean_text(str(name))[:200] or f"{UNNAMED}{position}"
        for position, name in enumerate(header)
    ]
    if len(names) > MAX_COLUMNS:
        raise InputError(f"the table has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}")
    seen: dict[str, str] = {}
    for name in names:
        if (first := seen.get(spelling(name))) is not None:
            alike = "" if first == name else f" and {name!r}, which count as one name"
            raise InputError(f"two columns are named {first!r}{alike}. Rename one.")
        seen[spelling(name)] = name
    return names
