"""How a cohort's covariates were read, so that other tables can be read in the same way."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.wording import listed
from simstudy.sources.table.reading.contents import Contents, withheld
from simstudy.sources.table.reading.levels import are_flags, flag_value
from simstudy.sources.table.reading.numbers import is_zero_or_one, read_numbers
from simstudy.sources.table.reading.spelling import DASHES, convert_each, is_unknown

_MISSING = -1
_FOREIGN = -2


class CodedColumn(NamedTuple):
    """A column of another table, in the cohort's own terms."""

    values: pd.Series
    unread: pd.Series  # the filled cells that mean nothing in those terms
    ambiguous: NDArray  # the numbers that depend on an unknown decimal mark


@dataclass(frozen=True)
class NumberCoding:
    is_indicator: bool  # whether the cohort has only 0 and 1
    marks: frozenset[str]  # the decimal marks that it showed
    unit: str = ""  # that its cells were written with
    takes_limits: bool = False  # whether a cell such as <0.5 counts as its limit

    @property
    def expected(self) -> str:
        """What a cell should have been, to end a sentence about it."""
        number = f"a number with the unit {self.unit!r}" if self.unit else "a number"
        return f"where the development table has {'0 or 1' if self.is_indicator else number}."

    def read(self, contents: Contents, name: str) -> CodedColumn:
        entries = contents.known(name)
        quantities = contents.quantities(name)
        takes_limits = self.takes_limits or contents.takes_limits(name)
        amounts = quantities.amounts_in(["", self.unit], takes_limits)
        values, ambiguous = read_numbers(amounts, contents.decimal_marks(name))
        if ambiguous.any() and len(self.marks) == 1:
            values, ambiguous = read_numbers(amounts, set(self.marks))
        is_valid = np.isfinite(values)
        if self.is_indicator:
            labels = contents.labels(name)
            if are_flags(list(labels.values())):
                entries = convert_each(entries, lambda cell: labels.get(cell, cell))
            if are_flags(list(entries.dropna().unique())) or not is_valid.any():
                values = convert_each(entries, flag_value).astype(float)
            is_valid = values.isin([0, 1])
        return CodedColumn(values.where(is_valid), entries.notna() & ~is_valid, ambiguous)


@dataclass(frozen=True)
class FactorCoding:
    """Values are held as digests, since some are those of a few patients."""

    levels: tuple[str, ...]
    by_text: Mapping[str, int]  # each level's position; a rare one's is that of its pool
    by_code: Mapping[str, int] = field(default_factory=dict)  # if the file labelled its codes
    by_flag: Mapping[int | None, int] = field(default_factory=dict)  # if the levels say yes or no
    # For levels such as 1.1 and 1.10, which are one number: the position of each spelling.
    by_spelling: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def learn(cls, contents: Contents, column: pd.Series) -> Self:
        """`column` is the factor that was made of the table's column of that name."""
        name = str(column.name)
        levels = tuple(column.cat.categories)
        pairs = pd.DataFrame(
            {"cell": contents[name], "text": contents.levels(name), "position": column.cat.codes}
        )
        pairs = pairs.drop_duplicates().dropna()
        positions = pairs["position"].astype(int).tolist()
        by_text = dict(zip(map(withheld, pairs["text"]), positions, strict=True))
        by_text |= {withheld(level): position for position, level in enumerate(levels)}
        by_code = dict(zip(map(withheld, pairs["cell"]), positions, strict=True))
        flags = {flag_value(level): position for position, level in enumerate(levels)}
        is_flag = are_flags(levels) and len(flags) == len(levels)
        written = dict(zip(pairs["text"], positions, strict=True))
        shared = {withheld(text) for text, at in written.items() if by_text[withheld(text)] != at}
        by_spelling = {_spelt(x): at for x, at in written.items() if withheld(x) in shared}
        by_text |= dict.fromkeys(shared, _FOREIGN)
        return cls(levels, by_text, by_code, flags if is_flag else {}, by_spelling)

    @property
    def expected(self) -> str:
        return f"a level that the development table lacks. It has {listed(self.levels)}."

    def read(self, contents: Contents, name: str) -> CodedColumn:
        """A file's own labels come before its codes, which may be in another order."""
        labels = contents.labels(name)
        entries = contents.written(name)
        if "-" in self.levels:  # a test's result, though no row here has a + to show it
            is_dash = contents.sheet.entries[name].astype(str).str.strip().isin(DASHES)
            entries = entries.astype(object).mask(is_dash, "-")

        def position(cell: Any) -> int:
            text = labels.get(cell, cell)
            if self.by_spelling and isinstance(text, str) and _spelt(text) in self.by_spelling:
                return self.by_spelling[_spelt(text)]
            if (key := withheld(text)) in self.by_text:
                return self.by_text[key]
            if key in self.by_code:
                return self.by_code[key]
            if flag_value(text) in self.by_flag:
                return self.by_flag[flag_value(text)]
            is_any_level_unknown = any(map(is_unknown, self.levels))
            return _MISSING if is_unknown(str(text)) and not is_any_level_unknown else _FOREIGN

        codes = convert_each(entries, position).astype(float).fillna(_MISSING).astype(int)
        factor = pd.Categorical.from_codes(codes.clip(lower=_MISSING), list(self.levels))
        values = pd.Series(factor, entries.index, name=name)
        return CodedColumn(values, codes == _FOREIGN, np.zeros(len(entries), bool))


def _spelt(cell: Any) -> str:
    """A digest of a cell as it is written, and not of the number that it may be."""
    return withheld(f"as {cell}")


Coding = NumberCoding | FactorCoding


def learn_coding(contents: Contents, column: pd.Series) -> Coding:
    """The coding of a covariate, from the table that it was read from."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return FactorCoding.learn(contents, column)
    name = str(column.name)
    return NumberCoding(
        is_zero_or_one(column),
        frozenset(contents.decimal_marks(name)),
        "" if contents.is_numeric(name) else contents.quantities(name).unit,
        contents.takes_limits(name),
    )
