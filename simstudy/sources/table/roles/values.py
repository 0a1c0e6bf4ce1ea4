"""The values of a status, and what their words and codes suggest."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from simstudy.core.errors import InputError
from simstudy.core.wording import count
from simstudy.sources.table.reading.contents import withheld
from simstudy.sources.table.reading.levels import as_text, flag_value, value_key
from simstudy.sources.table.reading.spelling import convert_each, words
from simstudy.sources.table.roles.stated import Table

_MOST_VALUES = 50
_DEATH = (
    r"dead|died|death|deceased|decedee?|mort[eoa]?|verstorben|gestorben|tot|fallecid[oa]|muert[oa]"
    r"|exitus|obito|overleden|死亡"
)
_EVENT = rf"{_DEATH}|event|failed|failure|malignant|positive"
_NO_EVENT = (
    r"alive|living|survived|censor(ed)?|no event|event free|none|benign|negative|withdrawn?"
    r"|lost( to (follow ?up|fu))?|ltfu|vivante?|lebend|lebt|viv[oa]|生存|打ち切り"
)
# These only shape the reading that a doubt offers.
_LIKE_AN_EVENT = rf"\b({_EVENT}|dod|doc|dwd|relaps\w*|recur\w*|progress\w*)\b"
_LIKE_NO_EVENT = rf"^({_NO_EVENT}|no|not|non|ned|awd|withdrew|emigrated|moved)\b|free$"
_UNDECIDED = (
    r"indeterminate|equivocal|inconclusive|uncertain|unclear|pending|not evaluable|(not |un)sure"
    r"|((vital )?status|outcome) (unknown|not known|missing)|unknown ((vital )?status|outcome)"
    r"|no (data|information)|blank s"
)


class Value(NamedTuple):
    """One value of the status."""

    code: str
    label: str  # the same as the code, unless the file labels it
    rows: pd.Series

    @property
    def meaning(self) -> bool | None:
        """Whether its words say that it is the event; None if they leave any doubt."""
        text = words(self.label)
        if re.fullmatch(_EVENT, text):
            return True
        return False if re.fullmatch(_NO_EVENT, text) else None

    @property
    def likely_meaning(self) -> bool | None:
        """Whether a phrase such as "died of disease" or "no relapse" suggests the event."""
        text = words(self.label)
        if re.search(_LIKE_NO_EVENT, text):
            return False
        return True if re.search(_LIKE_AN_EVENT, text) else None

    @property
    def is_zero(self) -> bool:
        """Whether it is a 0 or a "no", by its label or else its code, and says no more."""
        if (flag := flag_value(self.label)) is not None:
            return flag == 0
        return flag_value(self.code) == 0 and self.likely_meaning is None

    @property
    def mentions_death(self) -> bool:
        """Whether its label speaks of a death, as "alive or dead of another cause" does."""
        return bool(re.search(rf"(?<!no )(?<!not )\b({_DEATH})\b", words(self.label)))

    @property
    def is_plainly_censored(self) -> bool:
        if self.likely_meaning is None:
            return flag_value(self.code) == 0
        return not self.likely_meaning and not self.mentions_death

    @property
    def number(self) -> float | None:
        key = value_key(self.code)
        return None if isinstance(key, str) else key

    @property
    def spellings(self) -> list[str]:
        """Digests of its label, of its code, and of the flag that it may be."""
        flag = flag_value(self.code)
        return [withheld(each) for each in (self.label, self.code, flag) if each is not None]

    def is_among(self, values: Sequence["Value"]) -> bool:
        return any(self is other for other in values)


def read_values(table: Table) -> list[Value]:
    """The status's distinct values. Codes come first, by their size."""
    column = table.contents.written(table.status)
    labels = table.contents.labels(table.status)
    keys = convert_each(column, value_key)
    if keys.nunique() > _MOST_VALUES:
        hint = ". If it is a measurement, add --continuous." if table.options.outcome else ""
        raise InputError(
            f"{table.status} has {keys.nunique():,} values, so it is not a status{hint}"
        )
    if keys.isna().all():
        raise InputError(f"{table.status} is empty")
    values = []
    for key in sorted(keys.dropna().unique(), key=lambda key: (isinstance(key, str), key)):
        rows = keys == key
        cell = column[rows].iloc[0]
        code = as_text(cell)
        label = labels.get(cell, code)
        if match := re.fullmatch(r"(\d+) ?[:=] ?(\D.*)", code):  # as in 1:DECEASED
            code, label = match.groups()
        values.append(Value(code, label, rows))
    return values


def likely_unknown(values: Sequence[Value]) -> list[Value]:
    """The values, beside two others, that may mean unknown: "equivocal", -1, 9, or a mean."""
    numbers = {value.number for value in values}
    first_gap = next(code for code in range(6, 7 + len(values)) if code not in numbers)

    def is_unknown(value: Value) -> bool:
        if value.number is None or value.label != value.code:
            return bool(re.fullmatch(_UNDECIDED, words(value.label)))
        is_usual = re.fullmatch(r"7+|8+|9+[78]?", value.code)
        is_no_count = value.number < 0 or value.number % 1 > 0
        return is_no_count or bool(is_usual and value.number > first_gap)

    unknown = list(filter(is_unknown, values))
    return unknown if len(values) - len(unknown) >= 2 else []


def counts_of(values: Sequence[Value]) -> str:
    def counted(value: Value) -> str:
        name = value.code if value.code == value.label else f"{value.code} = {value.label}"
        return f"{name} ({count(value.rows.sum(), 'row')})"

    listed = ", ".join(map(counted, values[:8])) or "nothing"
    return listed + (", ..." if len(values) > 8 else "")


def codes_in(values: Sequence[Value]) -> tuple[str, ...]:
    return tuple(value.code for value in values)
