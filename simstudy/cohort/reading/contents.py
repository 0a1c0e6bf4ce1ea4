"""A table's tidy columns, found by name and read as numbers or levels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from simstudy.cohort.reading.levels import as_text, read_levels, value_key
from simstudy.cohort.reading.missing import is_missing, is_unknown, tidy, without_unknown
from simstudy.cohort.reading.numbers import Numbers, decimal_marks, read_numbers
from simstudy.cohort.reading.sheet import LINE, Sheet, split_names
from simstudy.cohort.reading.spelling import clean_text, convert_each, spelling
from simstudy.core.errors import InputError, abridge, suggest
from simstudy.core.fingerprint import digest

_WITHHELD = "withheld-"


class Contents:
    """The columns of a sheet, with every usual spelling of a missing value as NaN."""

    def __init__(self, sheet: Sheet, decimal: str | None) -> None:
        if sheet.entries.empty:
            raise InputError("the table has no rows below its header")
        self.sheet = sheet
        self.decimal = decimal
        self.index = sheet.entries.index
        self.columns = {str(name): tidy(column) for name, column in sheet.entries.items()}
        self._by_spelling = {spelling(name): name for name in self.columns}
        self._known: dict[str, pd.Series] = {}
        self._numbers: dict[str, Numbers] = {}
        for name, labels in sheet.labels.items():
            codes = [code for code, label in labels.items() if label and is_missing(label)]
            self.blank(name, self[name].isin(codes))

    def __getitem__(self, name: str) -> pd.Series:
        return self.columns[name]

    def has(self, name: str) -> bool:
        return spelling(name) in self._by_spelling

    def find(self, stated: Iterable[str]) -> list[str]:
        """The columns that a user names, whatever the case and spacing."""
        names = [name for each in stated for name in split_names(each, self.has)]
        for name in names:
            if not self.has(name):
                raise InputError(f"the table has no column {name!r}. {suggest(name, self.columns)}")
        return list(dict.fromkeys(self._by_spelling[spelling(name)] for name in names))

    def blank(self, name: str, where: pd.Series) -> None:
        """Make some cells of a column missing."""
        if where.any():
            self.columns[name] = self[name].mask(where)
            self._known.pop(name, None)
            self._numbers.pop(name, None)

    def holds(self, name: str, stated: Any) -> pd.Series:
        """Which cells have a value that the user states, by its code, its label or its digest."""
        key = value_key(stated)
        labels = self.labels(name)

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
        return list(getattr(self.sheet.entries[name].dtype, "categories", ()))

    def is_categorical(self, name: str) -> bool:
        """Whether the table itself declares that a column holds categories."""
        return len(self.order(name)) > 0

    def levels(self, name: str) -> pd.Series:
        """A column as a factor. Codes go by their labels, and keep their own order."""
        labels = self.labels(name)
        if not labels:
            return read_levels(self[name], self.order(name))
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

    def numbers(self, name: str) -> Numbers:
        """A column as numbers. It decides its own decimal mark if it can, or else the file does."""
        if name not in self._numbers:
            self._numbers[name] = read_numbers(self.known(name), self.decimal_marks(name))
        return self._numbers[name]

    def decimal_marks(self, name: str) -> set[str]:
        marks = {self.decimal} if self.decimal else self._marks[name]
        return marks or set().union(*self._marks.values())

    @cached_property
    def _marks(self) -> dict[str, set[str]]:
        return {name: decimal_marks(column) for name, column in self.columns.items()}

    def first_cell(self, name: str, where: pd.Series) -> str:
        """The place and content of the first of some cells, for a message."""
        position = int(np.argmax(where))
        place = f"row {position + 1}"
        if self.index.name == LINE:
            place += f" (line {self.index[position]} of the file)"
        return f"{place} has {abridge(self[name].astype(object).iloc[position])}"


def withheld(value: Any) -> str:
    """A digest that stands for a value which too few patients have for a file to name it."""
    if str(value).startswith(_WITHHELD):
        return value
    return _WITHHELD + digest(str(value_key(value)))[:12]
