"""Factors, and columns that only say yes or no."""

import re
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd

from simstudy.sources.table.reading.numbers import read_number
from simstudy.sources.table.reading.spelling import spelling

_YES = ("true", "yes", "y", "t")
_NO = ("false", "no", "n", "f")
_TRANSLATED = {
    **dict.fromkeys(("ja", "oui", "si", "sí", "sì", "sim", "wahr", "vrai", "verdadero"), 1),
    **dict.fromkeys(("nein", "nee", "nej", "non", "não", "falsch", "faux", "falso"), 0),
}


def as_text(cell: Any) -> str:
    """A cell as a user would type it."""
    if isinstance(cell, float):
        return np.format_float_positional(cell, trim="-")
    if isinstance(cell, datetime) and cell.time() == time.min:
        return cell.date().isoformat()
    return str(cell)


def value_key(cell: Any) -> float | str:
    """What the spellings of one value have in common: 1, 1.0 and "1,0" are one number."""
    text = as_text(cell)
    number = read_number(text.replace(",", "."))
    return spelling(text) if np.isnan(number) else number


def flag_value(cell: Any) -> int | None:
    """1 or 0 for a cell that says yes or no in any spelling, and otherwise None."""
    key = value_key(cell)
    if key == 1 or key in _YES:
        return 1
    return 0 if key == 0 or key in _NO else _TRANSLATED.get(str(key))


def are_flags(entries: Sequence[Any]) -> bool:
    """Whether all say yes or no. Y or N beside T or F are initials of something else."""
    initials = set(map(spelling, entries))
    if initials & {"y", "n"} and initials & {"t", "f"}:
        return False
    return all(flag_value(cell) is not None for cell in entries)


def are_english_flags(entries: Sequence[Any]) -> bool:
    """Only these become the levels no and yes. Other languages keep their own words."""
    return are_flags(entries) and not _TRANSLATED.keys() & set(map(spelling, entries))


def read_levels(column: pd.Series, order: Sequence[Any] = ()) -> pd.Series:
    """A factor. Spellings that differ in case are one level, under the commonest of them.

    Levels follow `order`, and then the alphabet, with numbers by their size.
    """
    codes, cells = pd.factorize(column)
    texts = list(map(as_text, np.asarray(cells, object)))
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes + 1)[1:], strict=True):
        counts[text] += count
    key_of = {text: spelling(text) for text in counts}
    rarest_first = sorted(sorted(counts, reverse=True), key=counts.__getitem__)
    name_of = {key_of[text]: text for text in rarest_first}
    first = dict.fromkeys([*(spelling(as_text(level)) for level in order), "-"])
    keys = [key for key in first if key in name_of]
    keys += sorted(name_of.keys() - first.keys(), key=_natural_order)
    place = {key: position for position, key in enumerate(keys)}
    merged = np.array([*(place[key_of[text]] for text in texts), -1])[codes]
    factor = pd.Categorical.from_codes(merged, [name_of[key] for key in keys])
    return pd.Series(factor, column.index, name=column.name)


def _natural_order(text: str) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", text)
    return [int(part[:18]) if position % 2 else part for position, part in enumerate(parts)], text
