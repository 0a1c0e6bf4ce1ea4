"""Numbers with either decimal mark, with a unit as in 62 years, or as a limit such as <0.5.

A number that can be read in two ways is never guessed.
"""

import re
import unicodedata
from collections.abc import Collection
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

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
_MOST_UNITS = 5
_MOST_CODES = 6  # so few amounts with various endings are categories, as the stages 1a and 2b are


class Numbers(NamedTuple):
    values: pd.Series  # NaN where a cell is no number
    ambiguous: pd.Series  # where the decimal mark decides the value, and is not known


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


def decimal_marks(column: pd.Series) -> set[str]:
    """The decimal marks under which alone some cell is a number."""
    if column.dtype.kind != "O":
        return set()
    marks: set[str] = set()
    for cell in column.dropna().unique():
        if not isinstance(cell, str) or ("." in marks and _PLAIN.fullmatch(cell)):
            continue
        if "." in cell or "," in cell:
            readable = [mark for mark in ".," if not np.isnan(read_number(cell, mark))]
            if len(readable) == 1:
                marks.add(readable[0])
    return marks


def is_zero_or_one(numbers: pd.Series) -> bool:
    """Whether all that are filled are one of those."""
    values = numbers.to_numpy()
    return bool(((values == 0) | (values == 1) | pd.isna(values)).all())


def _bounded(column: pd.Series) -> pd.Series:
    values = column.astype(float)
    is_huge = np.abs(values.to_numpy()) > _LARGEST
    return values.mask(is_huge, values * np.inf) if is_huge.any() else values


def read_numbers(column: pd.Series, marks: set[str]) -> Numbers:
    """`marks` are the decimal marks that the user stated, or that the table is known to use."""
    nowhere = pd.Series(False, column.index)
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
    return Numbers(by_point.fillna(by_comma), nowhere if only_points else differ)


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
