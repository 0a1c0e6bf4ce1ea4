"""From a user's file to a table of raw cells. The header is the row that names the outcome."""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from os.path import isfile
from pathlib import Path
from typing import Any

import pandas as pd

from simstudy.core.errors import InputError, suggest
from simstudy.core.text import read_text

MAX_BYTES = 500 * 10**6
MAX_COLUMNS = 1_000
_SEARCHED_ROWS = 50
_READERS = {
    ".parquet": pd.read_parquet,
    ".dta": pd.read_stata,
    ".sav": pd.read_spss,
    ".zsav": pd.read_spss,
}
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f\u200b\ufeff]")
Rows = list[list[Any]]


def spelling(name: Any) -> str:
    """What two spellings of one name or level have in common."""
    return clean_text(str(name).replace("_", " ")).casefold().removesuffix(".")


def clean_text(text: str) -> str:
    """Without stray spaces, control characters, or more than one way of writing a letter."""
    return " ".join(_INVISIBLE.sub(" ", unicodedata.normalize("NFKC", text)).split())


def read_cells(path: Path, wanted: Sequence[str]) -> pd.DataFrame:
    """The index counts the lines of a text file or sheet, and otherwise the rows."""
    if not isfile(path):
        raise InputError(
            f"there is no table {str(path)!r}. The built-in ones are gbsg2, veteran and wisconsin."
        )
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
    try:
        if reader := _READERS.get(path.suffix.lower()):
            return as_cells(reader(path))
        sheets = _sheets(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _parses(path)
        return _below_header(sheets, wanted)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"cannot read {path}: {error}. Save it again as CSV or xlsx.") from None


def as_cells(frame: pd.DataFrame) -> pd.DataFrame:
    cells = frame.reset_index(drop=not any(frame.index.names))
    cells.index = pd.RangeIndex(1, len(cells) + 1)
    return _named(cells, list(cells.columns))


def _sheets(path: Path) -> Iterator[Iterator[list[Any]]]:
    with zipfile.ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > 2 * MAX_BYTES:
            raise InputError(f"{path} unpacks to more than {2 * MAX_BYTES // 10**6:,} MB")
    with pd.ExcelFile(path) as book:
        for name in book.sheet_names:
            yield iter(
                book.parse(name, header=None, dtype=object, na_filter=False).to_numpy().tolist()
            )


def _parses(path: Path) -> Iterator[Iterator[list[Any]]]:
    text = read_text(path, MAX_BYTES)
    for separator in ",;\t| ":
        yield csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _below_header(candidates: Iterator[Iterator[list[Any]]], wanted: Sequence[str]) -> pd.DataFrame:
    needed, likeliest = set(map(spelling, wanted)), (0, 0, list[str]())
    for rows in candidates:
        for line, row in enumerate(islice(rows, _SEARCHED_ROWS), 1):
            names = [str(cell).strip() for cell in row]
            if needed <= set(map(spelling, names)) and len(names) > len(needed):
                return _body(names, list(rows), line)
            words = [
                name for name in names if name[:1].isalpha() and not {",", ";", "\t"} & set(name)
            ]
            likeliest = max(
                likeliest,
                (len(needed & set(map(spelling, names))), len(words), words),
                key=lambda each: each[:2],
            )
    absent = [name for name in wanted if spelling(name) not in map(spelling, likeliest[2])]
    if not likeliest[2]:
        raise InputError("the table is empty, or has no row of column names")
    if not absent:
        raise InputError("the table has no column besides the outcome")
    raise InputError(f"the table has no column {absent[0]!r}. {suggest(absent[0], likeliest[2])}")


def _body(header: list[str], rows: Rows, header_line: int) -> pd.DataFrame:
    repeated = list(map(spelling, header))
    numbered = {
        line: row
        for line, row in enumerate(rows, header_line + 1)
        if any(str(cell).strip() for cell in row)
        and (spelling(row[-1]) != repeated[-1] or list(map(spelling, row)) != repeated)
    }
    if numbered and all(
        len(row) == len(header) + 1 and row[-1] != "" for row in islice(numbered.values(), 5)
    ):
        header = ["", *header]  # R's write.table leaves out the heading of its row names
    for line, row in numbered.items():
        if any(str(cell).strip() for cell in row[len(header) :]):
            raise InputError(
                f"line {line} has {len(row)} cells, and the header has {len(header)}. "
                "Put quotes around any cell that holds the separator."
            )
    body = [row[: len(header)] + [""] * (len(header) - len(row)) for row in numbered.values()]
    return _named(
        pd.DataFrame(body, pd.Index(numbered, name="line"), range(len(header)), object), header
    )


def _named(cells: pd.DataFrame, header: list[Any]) -> pd.DataFrame:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"the table has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}")
    names = [
        " ".join(_INVISIBLE.sub(" ", str(name)).split())[:200] or f"Unnamed: {position}"
        for position, name in enumerate(header)
    ]
    spellings = list(map(spelling, names))
    if twice := next((name for name in names if spellings.count(spelling(name)) > 1), None):
        raise InputError(f"two columns are named {twice!r}. Rename one.")
    return cells.set_axis(names, axis=1)
