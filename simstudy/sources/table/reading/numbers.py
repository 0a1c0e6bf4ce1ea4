"""Numbers with either decimal mark, with a unit as in 62 years, or as a limit such as <0.5.

A number that can be read in two ways is never guessed.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simstudy.sources.table.reading.spelling import convert_each

_LARGEST = 1e100  # a larger value counts as infinite, since sums of its powers would overflow
_ORNAMENTS = re.compile(r"[\s'’%$€£¥]|^=\"|\"$")
_PLAIN = re.compile(r"-?\d+(\.\d+)?")
_NUMBER = {
    ".": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})?(\.\d*)?([eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d*)?([eE][-+]?\d+)?"),
}
_QUANTITY = re.compile(
    r"(?P<limit>[<>]=?|=[<>]|[≤≥≦≧])? ?(?P<currency>[$€£¥])? ?"
    r"(?P<amount>[-+−]?(?!0\d)[.,]?\d(?:[\d.,'’ ]*\d)?(?:[eE][-+]?\d+)?+) ?"
    r"(?P<unit>(?:[^\W\d_]|[%‰°$€£¥×]|/(?!\d)).{0,19})?"
)
_USUAL_BLANKS = pa.array(["", "NA", "NaN", "N/A", "#N/A", "NULL", ".", "-"])
_NULL = pa.scalar(None, pa.string())
_EITHER_WAY = r"^-?[1-9]\d{0,2}[.,]\d{3}$"
_FIRST_CELLS = 20
_LARGEST_EXACT = 2**53  # of whole numbers. Two longer labels may be one float
_MOST_UNITS = 5
_MOST_CODES = 6  # so few amounts with various endings are categories, as the stages 1a and 2b are


class Numbers(NamedTuple):
    values: pd.Series  # NaN where a cell is no number
    ambiguous: NDArray  # where the decimal mark decides the value, and is not known


def read_number(cell: Any, mark: str = ".") -> float:
    """A cell's value under a decimal mark, or NaN if it is no number."""
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, Real | np.bool_ | Decimal) else np.nan
    if mark == "." and _PLAIN.fullmatch(cell):
        return float(cell)
    text = _ORNAMENTS.sub("", unicodedata.normalize("NFKC", cell)).replace("−", "-")
    if not (_NUMBER[mark].fullmatch(text) and re.match(r"[-+]?[.,]?\d", text)):
        return np.nan
    thousands = "," if mark == "." else "."
    return float(text.replace(thousands, "").replace(mark, "."))


def plain_numbers(text: pd.Series, mark: str | None) -> NDArray | None:
    """What `read_number` makes of each cell, all at once; or None, unless all are bare or blank.

    Without a `mark`, they must be whole.

    >>> plain_numbers(pd.Series(["1,5", "NA", "2"]), ","), plain_numbers(pd.Series(["1 kg"]), ".")
    (array([1.5, nan, 2. ]), None)
    """
    try:
        cells = pa.array(text.array, pa.string(), from_pandas=True)
        if mark != ".":
            if pc.any(pc.match_substring(cells, ".")).as_py():
                return None
            cells = pc.replace_substring(cells, ",", ".") if mark else cells
        cells = pc.if_else(pc.is_in(cells, _USUAL_BLANKS), _NULL, cells)
        cells[:_FIRST_CELLS].cast(pa.float64())  # words fail slowly, so a few are tried first
        values = cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except (pa.ArrowException, UnicodeError):
        return None
    are_exact = np.count_nonzero(abs(values) < _LARGEST_EXACT) + cells.null_count == len(values)
    return values if are_exact else None


def decimal_marks(cells: Iterable[Any]) -> set[str]:
    """The decimal marks under which alone some cell is a number."""
    marks: set[str] = set()
    for cell in cells:
        if not isinstance(cell, str) or ("." in marks and _PLAIN.fullmatch(cell)):
            continue
        if "." in cell or "," in cell:
            readable = [mark for mark in ".," if not np.isnan(read_number(cell, mark))]
            if len(readable) == 1:
                marks.add(readable[0])
    return marks


def marks_shown(columns: Iterable[pd.Series]) -> set[str]:
    """The `decimal_marks` of some columns. Only cells with a mark not yet seen are read."""
    marks: set[str] = set()
    for column in columns:
        is_arrow = isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind == "U"
        texts = column.array if is_arrow else [x for x in column.unique() if isinstance(x, str)]
        cells = pa.array(texts, None if is_arrow else pa.string())
        for mark in sorted({".", ","} - marks):
            if len(marked := cells.filter(pc.match_substring(cells, mark))):
                marked = marked.filter(pc.invert(pc.match_substring_regex(marked, _EITHER_WAY)))
                marks |= decimal_marks(marked[:_FIRST_CELLS].to_pylist())
                marks |= set() if mark in marks else decimal_marks(marked.unique().to_pylist())
    return marks


def distinct_count(column: pd.Series, enough: float = np.inf) -> int:
    """How many different values the filled cells have; or if over `enough`, any count above it."""
    if column.dtype != np.float64:
        return column.nunique()
    values = column.to_numpy()
    if len(values) > 10 * enough and (count := len(distinct_numbers(values[:1_000]))) > enough:
        return count
    return len(distinct_numbers(values))


def distinct_numbers(values: NDArray) -> NDArray:
    """In order, and without NaN."""
    ordered = np.sort(values)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def is_zero_or_one(numbers: pd.Series | pd.DataFrame) -> Any:
    """Whether all that are filled are one of those; or of a table, in each column."""
    values = numbers.to_numpy(float)
    return ((values == 0) | (values == 1) | np.isnan(values)).all(axis=0).tolist()


def _bounded(column: pd.Series) -> pd.Series:
    values = column if column.dtype == np.float64 else column.astype(float)
    is_huge = np.abs(values.to_numpy()) > _LARGEST
    return values.mask(is_huge, values * np.inf) if is_huge.any() else values


def read_numbers(column: pd.Series, marks: set[str]) -> Numbers:
    """`marks` are the decimal marks that the user stated, or that the table is known to use."""
    nowhere = np.zeros(len(column), bool)
    if column.dtype.kind in "biuf":
        return Numbers(_bounded(column), nowhere)
    if column.dtype.kind != "O":
        return Numbers(pd.Series(np.nan, column.index, name=column.name), nowhere)

    def under(mark: str) -> pd.Series:
        return _bounded(convert_each(column, partial(read_number, mark=mark)))

    if len(marks) == 1:
        return Numbers(under(*marks), nowhere)
    by_point = under(".")
    by_comma = under(",")
    differ = (by_point != by_comma) & by_point.notna() & by_comma.notna()
    only_points = not marks and not column[differ].astype(str).str.contains(",").any()
    return Numbers(by_point.fillna(by_comma), nowhere if only_points else differ.to_numpy())


class Quantities(NamedTuple):
    """The parts of a column's cells."""

    amounts: pd.Series  # each cell without its unit and sign; or whole, if it is no quantity
    units: pd.Series  # "" for a bare number; NaN for zero, which suits any unit, and for words
    is_limit: pd.Series

    @property
    def unit(self) -> str:
        """The commonest unit."""
        return str(self.units.mode().iloc[0]) if self.units.notna().any() else ""

    @property
    def are_measurements(self) -> bool:
        """Whether the cells are many different amounts in a few units, and so no categories."""
        is_quantity = self.units.notna()
        return bool(
            is_quantity.sum() > 0.8 * self.amounts.count()
            and self.amounts[is_quantity].nunique() > _MOST_CODES
            and self.units.nunique() <= _MOST_UNITS
            and not self._are_bands()
        )

    @property
    def may_be_codes(self) -> bool:
        """Whether most cells end in letters, as 1a and 17p do, and are no measurements."""
        units = self.units.dropna()
        is_graded = self.are_measurements and (units.nunique() == 1 or max(map(len, units)) > 1)
        lettered = sum(any(map(str.isalpha, unit)) for unit in units)
        return lettered > len(units) / 2 and not is_graded

    def _are_bands(self) -> bool:
        """Whether hardly any cell is an exact amount, as among <10, <20 and <30."""
        return bool(self.is_limit.sum() > 0.95 * self.units.count())

    def in_other_units(self, units: Collection[str]) -> pd.Series:
        return self.units.notna() & ~self.units.isin(units)

    def amounts_in(self, units: Collection[str], takes_limits: bool) -> pd.Series:
        """The amounts, with NaN for those in other units, and for limits unless they count."""
        unread = self.in_other_units(units) | (self.is_limit & (not takes_limits))
        return self.amounts.mask(unread) if unread.any() else self.amounts


def split_quantities(column: pd.Series) -> Quantities:
    """Part each cell into its amount, its unit and whether it is a limit.

    >>> parts = split_quantities(pd.Series(["62 years", "1 Year", ">90 years", "old"]))
    >>> parts.amounts.tolist(), parts.unit, parts.is_limit.tolist()
    (['62', '1', '90', 'old'], 'year', [False, False, True, False])
    """
    if column.dtype.kind != "O":
        nothing = pd.Series(np.nan, column.index, dtype=object)
        return Quantities(column, nothing, pd.Series(False, column.index))
    codes, distinct = pd.factorize(column.astype(object))
    parts = np.array([*map(_split, distinct), (np.nan, np.nan, False)], dtype=object)[codes]
    amounts, units, is_limit = (pd.Series(x, column.index, object, column.name) for x in parts.T)
    return Quantities(amounts, units, is_limit.astype(bool))


def _split(cell: Any) -> tuple[Any, Any, bool]:
    if not isinstance(cell, str):
        return cell, "" if cell else np.nan, False
    if cell.lstrip("-").replace(".", "", 1).isdecimal():  # as most cells are
        return cell, "" if cell.strip("-0.") else np.nan, False
    match = _QUANTITY.fullmatch(unicodedata.normalize("NFKC", cell))
    if not match:
        return cell, np.nan, False
    unit = (match["currency"] or "") + (match["unit"] or "")
    if not unit and not match["amount"].strip("0.,"):
        return match["amount"], np.nan, bool(match["limit"])
    singular = re.sub(r"(?<=\w\w)s$", "", unit.casefold().replace(" ", "").removesuffix("."))
    return match["amount"], singular, bool(match["limit"])
