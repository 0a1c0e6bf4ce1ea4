"""From a file, in any format that we read, to a sheet of raw cells."""

import base64
import bz2
import csv
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from os.path import isfile
from pathlib import Path
from typing import IO, Any

import pandas as pd

from simstudy.cohort.reading.sheet import Row, Sheet, find_sheet, sheet_of
from simstudy.core.errors import InputError
from simstudy.core.text import decode

MAX_BYTES = 500 * 10**6
_READSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def read_sheet(path: Path, outcome: Sequence[str], encoding: str | None) -> Sheet:
    """`outcome` names some columns, by which the header is known."""
    if not isfile(path):
        raise InputError(
            f"there is no table {str(path)!r}. The built-in ones are gbsg2, veteran and wisconsin."
        )
    _check_size(path, path.stat().st_size)
    suffix = path.suffix.lower()
    try:
        if suffix in _READSTAT:
            return _read_labelled(path, encoding)
        if suffix == ".parquet":
            return _read_parquet(path)
        if suffix in (".xlsx", ".xlsm"):
            return find_sheet(_worksheets(path), outcome)
        return _read_text(path, outcome, encoding)
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"cannot read {path}: {error}. Save it again as CSV or xlsx.") from None


def encoding_hint(encoding: str) -> str:
    return f"The file was read as {encoding}. If its letters look wrong, state --encoding."


def _check_size(path: Path, size: int, allowance: int = 1) -> None:
    limit = allowance * MAX_BYTES
    if size > limit:
        raise InputError(f"{path} holds more than the limit of {limit // 10**6:,} MB")


def _read_labelled(path: Path, encoding: str | None) -> Sheet:
    """A Stata, SPSS or SAS file, with its codes as they are and their labels beside them."""
    import pyreadstat

    read = getattr(pyreadstat, _READSTAT[path.suffix.lower()])
    frame, about = read(str(path), encoding=encoding)
    single = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    return sheet_of(frame.astype(dict.fromkeys(single, "float32")), about.variable_value_labels)


def _read_parquet(path: Path) -> Sheet:
    """Arrow restores a dictionary column only if it is text, so the writer's schema is asked."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    frame = pd.read_parquet(path)
    if stored := (pq.read_metadata(path).metadata or {}).get(b"ARROW:schema"):
        for field in pa.ipc.read_schema(pa.py_buffer(base64.b64decode(stored))):
            if pa.types.is_dictionary(field.type) and field.name in frame:
                frame[field.name] = frame[field.name].astype("category")
    return sheet_of(frame)


def _worksheets(path: Path) -> Iterator[Iterator[Row]]:
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(each.file_size for each in archive.infolist()), allowance=2)
    with pd.ExcelFile(path) as book:
        for name in book.sheet_names:
            entries = book.parse(name, header=None, dtype=object, na_filter=False)
            yield iter(entries.to_numpy().tolist())


def _only_member(path: Path, mode: str) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        files = [each for each in archive.infolist() if not each.is_dir()]
        files = [each for each in files if not each.filename.startswith("__MACOSX/")]
        if len(files) != 1:
            raise InputError(f"{path} holds {len(files)} files. Unpack it, and name the table.")
        return archive.open(files[0])


_OPENERS: dict[str, Callable[[Path, str], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _only_member,
}


def _read_text(path: Path, outcome: Sequence[str], encoding: str | None) -> Sheet:
    with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
        content = file.read(MAX_BYTES + 1)
    _check_size(path, len(content))
    try:
        text, used = decode(content, encoding)
    except InputError as error:
        raise InputError(
            f"cannot read {path}: {error}. State --encoding, such as cp932 or gbk, or save it "
            "as UTF-8."
        ) from None
    splits = (
        csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for separator in ",;\t| "
    )
    if encoding or text.isascii() or used.lower().startswith("utf"):
        return find_sheet(splits, outcome)
    try:
        return replace(find_sheet(splits, outcome), encoding=used)
    except InputError as error:
        raise InputError(f"{error}\n{encoding_hint(used)}") from None
