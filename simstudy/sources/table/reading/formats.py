"""From a file, in any format that we read, to a sheet of raw cells."""

import base64
import bz2
import gzip
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from os.path import isfile
from pathlib import Path
from typing import IO, Any
from xml.etree.ElementTree import iterparse

import pandas as pd

from simstudy.core.errors import InputError
from simstudy.core.text import decode
from simstudy.sources.table.reading.delimited import Delimited
from simstudy.sources.table.reading.header import Row, header_of_text, header_of_workbook
from simstudy.sources.table.reading.levels import as_text, value_key
from simstudy.sources.table.reading.sheet import UNCOMPUTED, Sheet, find_sheet, sheet_of

MAX_BYTES = 500 * 10**6
_READSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_IN_R = 'In R, save the data frame with write.csv(table, "table.csv", row.names = FALSE).'
_IN_A_SPREADSHEET = "Open it, and save it as xlsx or CSV."
_UNREAD_FORMATS = {
    ".rds": f"an RDS file of R. {_IN_R}",
    **dict.fromkeys((".rdata", ".rda"), f"an RData file of R. {_IN_R}"),
    ".xls": f"an xls workbook, in the format of Excel 97 to 2003. {_IN_A_SPREADSHEET}",
    ".xlsb": f"a binary xlsb workbook. {_IN_A_SPREADSHEET}",
    ".ods": f"an OpenDocument spreadsheet (ods). {_IN_A_SPREADSHEET}",
}
_XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
_SEPARATORS = "\t;|, "  # one that cells may hold comes after those that they seldom do
_NO_SEPARATOR = "\x1f"
# Display formats of dates beyond those that pyreadstat and pandas list, in Stata, SPSS and SAS.
_DATE_FORMAT = re.compile(r"%-?t?d.*|MOYR|QYR|WKYR|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX)")
_DATETIME_FORMAT = re.compile(r"%-?t[cC].*|NLDATM[A-Z]*|EURDFDT|DT[A-Z]+")


def read_sheet(path: Path, outcome: Sequence[str], encoding: str | None) -> Sheet:
    """A file's cells. `outcome` may name some columns, by which the header is then known."""
    if not isfile(path):
        raise InputError(
            f"there is no table {str(path)!r}. The built-in ones are gbsg2, veteran and wisconsin."
        )
    _check_size(path, path.stat().st_size)
    suffix = path.suffix.lower()
    try:
        _check_format(path)
        if suffix in _READSTAT:
            return _read_labelled(path, encoding)
        if suffix == ".parquet":
            return _read_parquet(path)
        if suffix in (".xlsx", ".xlsm"):
            return _read_workbook(path, outcome)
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


def _check_format(path: Path) -> None:
    with path.open("rb") as file:
        suffix = ".xls" if file.read(4) == _XLS_SIGNATURE else path.suffix.lower()
    if suffix == ".xls" and path.suffix.lower() == ".xlsx":
        raise InputError(f"cannot read {path}: it has a password, or is {_UNREAD_FORMATS[suffix]}")
    if suffix in _UNREAD_FORMATS:
        raise InputError(f"cannot read {path}: it is {_UNREAD_FORMATS[suffix]}")


def _read_labelled(path: Path, encoding: str | None) -> Sheet:
    """A Stata, SPSS or SAS file, with its codes as they are and their labels beside them."""
    import pyreadstat
    from pandas.io.sas.sas_constants import sas_date_formats, sas_datetime_formats

    read = getattr(pyreadstat, _READSTAT[path.suffix.lower()])
    declared = read(str(path), encoding=encoding, metadataonly=True)[1].original_variable_types
    is_sas = path.suffix.lower() in (".sas7bdat", ".xpt")

    def formats(pattern: re.Pattern[str], of_sas: Sequence[str]) -> list[str]:
        listed = of_sas if is_sas else ()
        stems = {each: each.rstrip("0123456789.") for each in declared.values() if each}
        return [each for each, stem in stems.items() if pattern.fullmatch(stem) or stem in listed]

    of_seconds = formats(_DATETIME_FORMAT, sas_datetime_formats)
    of_days = [each for each in formats(_DATE_FORMAT, sas_date_formats) if each not in of_seconds]
    try:
        frame, about = read(
            str(path),
            encoding=encoding,
            extra_date_formats=of_days,
            extra_datetime_formats=of_seconds,
        )
    except OverflowError:
        raise InputError(
            f"cannot read {path}: a column with a date's format holds numbers that cannot be read "
            "as dates, such as 20240131, or seconds under DTDATE. Change that column's format."
        ) from None
    types = about.readstat_variable_types
    single = [name for name in frame.select_dtypes(float) if types[name] == "float"]
    frame = frame.astype(dict.fromkeys(single, "float32"))
    labels = dict(about.variable_value_labels)
    codes = {}
    for name in [name for name, own in labels.items() if _names_other_codes(own)]:
        own = labels.pop(name)
        frame[name] = _by_label(frame[name], own)
        taken = set(map(value_key, own.values()))
        codes[name] = {own[code]: code for code in own if value_key(code) not in taken}
    return replace(sheet_of(frame, labels), codes=codes)


def _names_other_codes(labels: dict[Any, str]) -> bool:
    """Whether one code's label is another code, as when Stata labels 1 and 2 as "0" and "1"."""
    codes = set(map(value_key, labels))
    return any(value_key(label) in codes - {value_key(code)} for code, label in labels.items())


def _by_label(column: pd.Series, labels: dict[Any, str]) -> pd.Categorical:
    """The labels alone, so that a stated value has one meaning."""
    texts = {code: labels.get(code) or as_text(code) for code in sorted(column.dropna().unique())}
    return pd.Categorical(column.map(texts), list(dict.fromkeys(texts.values())))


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


def _read_workbook(path: Path, outcome: Sequence[str]) -> Sheet:
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(each.file_size for each in archive.infolist()), allowance=2)
    book = _Workbook(path)
    sheet = find_sheet(book.sheets(), outcome, header_of_workbook)
    return replace(sheet, counts_from_1904=book.counts_from_1904)


class _Workbook:
    """An xlsx file's cells as a person sees them. openpyxl says where each sheet's XML lies."""

    def __init__(self, path: Path) -> None:
        from openpyxl.reader.excel import ExcelReader

        reader = ExcelReader(path, read_only=True)
        with reader.archive:
            reader.read_manifest()
            reader.read_workbook()
            self._parts = {sheet.name: link.target for sheet, link in reader.parser.find_sheets()}
        self.path = path
        self.counts_from_1904 = reader.wb.epoch.year == 1904  # its serial days, as on old Macs

    def sheets(self) -> Iterator[Iterator[Row]]:
        """Each sheet's rows. A merged cell gives its value to every cell that it covers."""
        with (
            zipfile.ZipFile(self.path) as archive,
            pd.ExcelFile(self.path, engine="openpyxl") as book,
        ):
            for name in book.sheet_names:
                cells = book.parse(name, header=None, dtype=object, na_filter=False)
                with archive.open(self._parts[name]) as part:
                    yield iter(_as_shown(cells, part))


def _as_shown(cells: pd.DataFrame, part: IO[bytes]) -> list[Row]:
    """The rows with their merges and uncomputed formulas, which pandas reads as empty cells."""
    from openpyxl.utils import coordinate_to_tuple, range_boundaries

    formulas, merges = [], []
    for _, element in iterparse(part):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            merges.append(range_boundaries(element.attrib["ref"]))
        elif tag == "row":
            for cell in element.iterfind("{*}c[@r]/{*}f/.."):
                if not cell.findtext("{*}v") and cell.get("t") != "str":
                    formulas.append(coordinate_to_tuple(cell.attrib["r"]))
            element.clear()
    height, width = map(max, zip(cells.shape, *formulas, (0, 0), strict=True))
    grid = cells.reindex(range(height), columns=range(width), fill_value="").to_numpy(object, True)
    for row, column in formulas:
        grid[row - 1, column - 1] = UNCOMPUTED
    for left, top, right, bottom in merges:
        covered = grid[top - 1 : bottom, left - 1 : right]
        if covered.size and (left == right or (grid[top - 1] != "").sum() > 1):  # else a title
            covered[:] = covered[0, 0]
    return grid.tolist()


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
            f"cannot read {path}: {error}. State --encoding, such as cp1251 or big5, or save it "
            "as UTF-8."
        ) from None
    if not (text.isascii() and len(text) == len(content) and b"\r" not in content):
        content = text.encode()
    splits = (Delimited(content, each) for each in f"{_SEPARATORS}{_NO_SEPARATOR}")
    if encoding or text.isascii() or used.lower().startswith("utf"):
        return find_sheet(splits, outcome, header_of_text)
    try:
        return replace(find_sheet(splits, outcome, header_of_text), encoding=used)
    except InputError as error:
        raise InputError(f"{error}\n{encoding_hint(used)}") from None
