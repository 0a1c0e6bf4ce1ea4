"""A table's columns, found by name, and cleaned and typed when they are first used."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from simstudy.core.errors import InputError, abridge, suggest
from simstudy.core.fingerprint import digest
from simstudy.sources.table.reading.dates import read_days
from simstudy.sources.table.reading.levels import as_text, read_levels, value_key
from simstudy.sources.table.reading.numbers import (
    Numbers,
    Quantities,
    decimal_marks,
    marks_shown,
    plain_numbers,
    read_numbers,
    split_quantities,
)
from simstudy.sources.table.reading.sheet import LINE, UNCOMPUTED, Sheet, split_names
from simstudy.sources.table.reading.spelling import (
    clean_text,
    convert_each,
    is_missing,
    is_unknown,
    spelling,
    tidy,
    without_unknown,
)

_WITHHELD = "withheld-"
_ARROW_TEXT = pd.ArrowDtype(pa.string())
_MANY_TEXTS = 1_000
_FIRST_CELLS = 50  # of a column, which may show its own decimal mark


class Contents:
    """The columns of a sheet, with every usual spelling of a missing value as NaN.

    No method changes what a column holds. Those that would, return a copy.
    """

    def __init__(self, sheet: Sheet, decimal: str | None) -> None:
        if sheet.index.empty or not sheet.entries:
            raise InputError("the table has no rows below its header")
        self.sheet = sheet
        self.decimal = decimal
        self.index = sheet.index
        self.columns = list(sheet.headings)
        self._unused: frozenset[str] = frozenset()
        self._whole_index = self.index
        self._by_spelling: dict[str, list[str]] = {}
        for name, heading in sheet.headings.items():
            self._by_spelling.setdefault(spelling(heading), []).append(name)
        self._at_limit: frozenset[str] = frozenset()
        self._cleaned: dict[str, pd.Series] = {}
        self._codes: dict[str, NDArray] = {}
        self._known: dict[str, pd.Series] = {}
        self._quantities: dict[str, Quantities] = {}
        self._numbers: dict[str, Numbers] = {}
        self._days: dict[str, dict[bool, pd.Series]] = {}

    def __getitem__(self, name: str) -> pd.Series:
        """A column. Text that holds only bare numbers is given as numbers."""
        if name not in self._cleaned:
            numbers = self._plain_numbers(name)
            is_plain = numbers is not None
            self._cleaned[name] = (
                pd.Series(numbers, self.index, name=name) if is_plain else self._tidied(name)
            )
        return self._cleaned[name]

    def written(self, name: str) -> pd.Series:
        """A column in its own spelling, in which the labels 1.1 and 1.10 differ."""
        column = self[name]
        is_converted = self.is_numeric(name) and _is_text(self.sheet.entries[name])
        return self._tidied(name).mask(column.isna()) if is_converted else column

    def is_numeric(self, name: str) -> bool:
        """Whether each cell is a number or missing, and so has no unit, limit or second reading."""
        return self[name].dtype.kind in "iuf"

    def is_wordy(self, name: str) -> bool:
        """Whether a column has very many different texts, and no number among the first of them."""
        if self[name].dtype != object or self.codes(name).max() < _MANY_TEXTS:
            return False
        first = split_quantities(self[name].dropna().iloc[:_MANY_TEXTS])
        return bool(read_numbers(first.amounts, set()).values.isna().all())

    def _plain_numbers(self, name: str) -> NDArray | None:
        cells = self.sheet.entries[name]
        if not _is_text(cells) or name in self.sheet.labels:
            return None
        if not self.decimal and "," in self._marks_of_file:  # so 1.234 and 1,234 are in doubt
            own = decimal_marks(cells.iloc[:_FIRST_CELLS])
            return plain_numbers(cells, own.pop() if len(own) == 1 else None)
        return plain_numbers(cells, self.decimal or ".")

    def _tidied(self, name: str) -> pd.Series:
        if (cells := self.sheet.entries[name]).dtype == _ARROW_TEXT:  # which finds repeats quickly
            codes, distinct = pd.factorize(cells)
            tidied = tidy(pd.Series([*np.asarray(distinct, object), np.nan], dtype=object))
            column = pd.Series(tidied.to_numpy()[codes], self.index, object, name)
        else:
            column = tidy(self._raw(name))
        labels = self.sheet.labels.get(name, {})
        blank = [code for code, label in labels.items() if label and is_missing(label)]
        return column.mask(column.isin(blank)) if blank else column

    def _raw(self, name: str) -> pd.Series:
        column = self.sheet.entries[name]
        if _is_arrow_dictionary(column):
            return column.astype(object).astype("category")
        if column.dtype.kind == "O" and _holds_collections(column):
            return column.map(str, na_action="ignore")
        return column

    def codes(self, name: str) -> NDArray:
        """A number for each different value, and -1 for a missing one."""
        if name not in self._codes:
            self._codes[name] = pd.factorize(self[name].values)[0].astype(np.int32)
        return self._codes[name]

    def rough_codes(self, name: str) -> NDArray:
        """A number for each different cell, and -1 for a missing one, at the cost of no cleaning.

        Spellings of one value may get different numbers. It serves to search unused columns.
        """
        if name in self._cleaned:
            return self.codes(name)
        codes, cells = pd.factorize(self._raw(name).values)
        is_blank = [
            isinstance(cell, str) and not cell[-1:].isdigit() and is_missing(cell)
            for cell in cells.tolist()
        ]
        return np.where(np.array([*is_blank, True])[codes], -1, codes)

    def has(self, name: str) -> bool:
        return spelling(name) in self._by_spelling

    def named(self, stated: Iterable[str]) -> list[str]:
        """Every column of the names that a user states, whatever the case and spacing."""
        names = [name for each in stated for name in split_names(each, self.has)]
        for name in names:
            if not self.has(name):
                hint = suggest(name, self.sheet.headings.values())
                raise InputError(f"the table has no column {name!r}. {hint}")
        return list(dict.fromkeys(x for name in names for x in self._by_spelling[spelling(name)]))

    def find(self, stated: Iterable[str]) -> list[str]:
        """The columns that a user names in order to use them. One that cannot be is refused."""
        found = self.named(stated)
        for name in found:
            if clash := self.name_clash(name):
                raise InputError(clash)
            self.require_computed(name)
        return found

    def namesakes(self, name: str) -> list[str]:
        """The other columns that have this one's heading."""
        return [x for x in self._by_spelling[spelling(self.sheet.headings[name])] if x != name]

    def name_clash(self, name: str) -> str | None:
        """Why a column cannot be used under its name, if another has it too."""
        if not (others := self.namesakes(name)):
            return None
        own, other = (self.sheet.headings[each] for each in (name, others[0]))
        alike = "" if own == other else f" and {other!r}, which count as one name"
        return f"two columns are named {own!r}{alike}. To use one, rename it."

    def require_computed(self, name: str) -> None:
        cells = self.sheet.entries[name]
        if (
            self.index.name == LINE
            and cells.dtype == object
            and (formulas := cells == UNCOMPUTED).any()
        ):
            raise InputError(
                f"{name}: line {formulas.idxmax()} has a formula whose value the workbook does not "
                "store, as when a program wrote it. Open it in a spreadsheet, and save it again."
            )

    def among(self, rows: pd.Series) -> Self:
        """A copy with only these rows. Messages still count rows as the whole table does."""
        part = self._copy(stale=self.columns)
        part.index = self.index[rows]
        entries = {name: column[rows] for name, column in self.sheet.entries.items()}
        part.sheet = replace(self.sheet, index=part.index, entries=entries)
        part._cleaned = {name: column[rows] for name, column in self._cleaned.items()}
        return part

    def with_unused(self, names: Iterable[str]) -> Self:
        """A copy in which some columns, which the user leaves out, decide nothing."""
        changed = self._copy(stale=())
        changed._unused = frozenset(names)
        vars(changed).pop("_marks_of_file", None)
        return changed

    def with_missing(self, name: str, cells: pd.Series) -> Self:
        """A copy in which some cells of a column are missing."""
        if not cells.any():
            return self
        changed = self._copy(stale=[name])
        changed._cleaned[name] = self[name].mask(cells)
        return changed

    def with_limits(self, name: str) -> Self:
        """A copy in which a column's cell such as <0.5 counts as its limit."""
        changed = self._copy(stale=[name])
        changed._at_limit |= {name}
        return changed

    def takes_limits(self, name: str) -> bool:
        return name in self._at_limit

    def _copy(self, stale: Sequence[str]) -> Self:
        """A copy that must derive the `stale` columns' numbers and dates again."""
        new = copy(self)
        new._cleaned = dict(self._cleaned)
        for cache in ("_codes", "_known", "_quantities", "_numbers", "_days"):
            derived = dict(getattr(self, cache))
            for name in stale:
                derived.pop(name, None)
            setattr(new, cache, derived)
        return new

    def holds(self, name: str, stated: Any) -> pd.Series:
        """Which cells have a value that the user states, by its code, its label or its digest."""
        key = value_key(stated)
        labels = self.labels(name) or self.sheet.codes.get(name, {})

        def is_stated(cell: Any) -> bool:
            spellings = [cell, labels[cell]] if cell in labels else [cell]
            if str(stated).startswith(_WITHHELD):
                return stated in map(withheld, spellings)
            return key in map(value_key, spellings)

        if self[name].dtype.kind in "iuf" and not labels and not isinstance(key, str):
            return (self[name] == key).fillna(False).astype(bool)
        return convert_each(self[name], is_stated).eq(True)

    def labels(self, name: str) -> dict[Any, str]:
        """The labels of a column's codes, in the order of the codes."""
        labels = self.sheet.labels.get(name, {})
        codes = sorted(labels, key=lambda code: (isinstance(code, str), code))
        return {code: clean_text(labels[code]) for code in codes if labels[code].strip()}

    def order(self, name: str) -> Sequence[Any]:
        """The order of a column's levels, if the file states one."""
        column = self.sheet.entries[name]
        column = self._raw(name) if _is_arrow_dictionary(column) else column
        return list(getattr(column.dtype, "categories", ()))

    def is_categorical(self, name: str) -> bool:
        """Whether the table itself declares that a column holds categories."""
        return len(self.order(name)) > 0

    def levels(self, name: str) -> pd.Series:
        """A column as a factor. Codes go by their labels, and keep their own order."""
        labels = self.labels(name)
        if not labels:
            return read_levels(self.written(name), self.order(name))
        uses = Counter(map(spelling, labels.values()))

        def label(code: Any) -> str:
            if code not in labels:
                return as_text(code)
            shared = uses[spelling(labels[code])] > 1
            return f"{labels[code]} ({as_text(code)})" if shared else labels[code]

        order = [label(code) for code in sorted(self[name].dropna().unique())]
        return read_levels(convert_each(self[name], label), order)

    def known(self, name: str) -> pd.Series:
        """A column without the cells that say "unknown" or the like, or are labelled so."""
        if name not in self._known:
            unknown = [code for code, label in self.labels(name).items() if is_unknown(label)]
            column = without_unknown(self[name])
            self._known[name] = column.mask(column.isin(unknown)) if unknown else column
        return self._known[name]

    def quantities(self, name: str) -> Quantities:
        """A column's cells, parted into a number, its unit and the sign of a limit."""
        if name not in self._quantities:
            self._quantities[name] = split_quantities(self.known(name))
        return self._quantities[name]

    def numbers(self, name: str) -> Numbers:
        """A column as numbers, in its commonest unit. A cell in another unit is no number."""
        if self.is_numeric(name):
            return read_numbers(self.known(name), set())
        if name not in self._numbers:
            quantities = self.quantities(name)
            amounts = quantities.amounts_in([quantities.unit], self.takes_limits(name))
            self._numbers[name] = read_numbers(amounts, self.decimal_marks(name))
        return self._numbers[name]

    def days(self, name: str, day_first: bool) -> pd.Series:
        """A column's dates as counts of days, with NaN where a cell is no date."""
        by_order = self._days.setdefault(name, {})
        if day_first not in by_order:
            by_order[day_first] = read_days(self.known(name), day_first)
        return by_order[day_first]

    def decimal_marks(self, name: str) -> set[str]:
        """A column decides its own decimal mark if it can, or else the others in use do."""
        if self.decimal:
            return {self.decimal}
        texts = () if self.is_numeric(name) else self.quantities(name).amounts.unique()
        return decimal_marks(texts) or self._marks_of_file

    @cached_property
    def _marks_of_file(self) -> set[str]:
        used = [x for name, x in self.sheet.entries.items() if name not in self._unused]
        return marks_shown([column for column in used if column.dtype.kind in "OU"])

    def first_cell(self, name: str, where: pd.Series | NDArray) -> str:
        """The place and content of the first of some cells, for a message."""
        position = int(np.argmax(where))
        place = f"row {self._whole_index.get_loc(self.index[position]) + 1}"
        if self.index.name == LINE:
            place += f" (line {self.index[position]} of the file)"
        return f"{place} has {abridge(self.written(name).astype(object).iloc[position])}"


def _is_text(column: pd.Series) -> bool:
    return column.dtype == _ARROW_TEXT or column.dtype == object


def _is_arrow_dictionary(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.ArrowDtype) and column.dtype.name.startswith("dictionary")


def _holds_collections(column: pd.Series) -> bool:
    """Whether some cells are lists or the like, which cannot be compared as values."""
    types = set(map(type, column.tolist()))
    return any(each is tuple or not issubclass(each, Hashable) for each in types)


def withheld(value: Any) -> str:
    """A digest that stands for a value which too few patients have for a file to name it."""
    if str(value).startswith(_WITHHELD):
        return value
    return _WITHHELD + digest(str(value_key(value)))[:12]
