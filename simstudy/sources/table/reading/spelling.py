"""What different spellings of a name or value have in common, and those of a missing value."""

import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

_INVISIBLE = re.compile(r"[\x00-\x1f\x7f\u200b\ufeff]")
DASHES = ("-", "–", "—", "−")
_MISSING = re.compile(
    r"|na|n/a|n\.a|nan|nat|null|<na>|missing|'?--|\?|#(n/a|nv|name\?|[\w¡/]+!)"
    r"|not (available|reported|recorded)"
    r"|\[(not [a-z ]+|unknown|discrepancy|completed|pending|missing|redacted|n/?a)\]"
)
_UNKNOWN = re.compile(
    r"unknown|unk|nk|nd|n\.d|n/d|refused|don['’]?t know|no answer|inconnue?|unbekannt|desconocido"
    r"|not (known|applicable|done|assessed|evaluated|measured|stated)|不明"
)


def clean_text(text: str) -> str:
    """The text without stray spaces or control characters."""
    return " ".join(_INVISIBLE.sub(" ", unicodedata.normalize("NFC", text)).split())


def spelling(name: Any) -> str:
    """A name or level, whatever its case, spacing and width of letters."""
    text = unicodedata.normalize("NFKC", str(name)).replace("_", " ")
    return clean_text(text).casefold().removesuffix(".")


@lru_cache(maxsize=2**17, typed=True)
def words(name: Any) -> str:
    """A name's words, in lower case and without accents.

    >>> words("PatientID"), words("PFS_months"), words("Décédé")
    ('patient id', 'pfs months', 'decede')
    """
    letters = unicodedata.normalize("NFKD", str(name))
    bare = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[^\w#]+|_+", " ", bare).strip().casefold()


def convert_each(column: pd.Series, convert: Callable[[Any], Any]) -> pd.Series:
    """Apply a function to each filled cell, once for each distinct value."""
    codes, distinct = pd.factorize(column.astype(object))
    converted = np.array([*map(convert, distinct), np.nan], dtype=object)
    return pd.Series(converted[codes], column.index, name=column.name)


def is_missing(text: str) -> bool:
    """Whether a text marks a missing value, in any column."""
    return not _ends_in_a_digit(text) and bool(_MISSING.fullmatch(spelling(text)))


def is_unknown(text: str) -> bool:
    """Whether a text marks a missing number or status. In a factor it may be a level."""
    if _ends_in_a_digit(text):
        return False
    return is_missing(text) or bool(_UNKNOWN.fullmatch(spelling(text)))


def _ends_in_a_digit(text: str) -> bool:
    """Most cells do, and no such spelling does."""
    return text[-1:].isdigit()


def tidy(column: pd.Series) -> pd.Series:
    """Text without stray spaces, and every spelling of a missing value as NaN.

    A dash is one such spelling, except in a column of test results such as -, + and ++.
    """
    if column.dtype == np.float32:  # so that 5.1 stays 5.1, and does not become 5.0999999
        return column.astype(str).astype(float)
    if column.dtype.kind != "O":
        return column
    texts = (cell for cell in column.unique() if isinstance(cell, str) and "+" in cell)
    holds_signs = any(set(text.strip()) == {"+"} for text in texts)

    def clean(cell: Any) -> Any:
        if not isinstance(cell, str) or (cell.isascii() and cell.isalnum() and cell[-1].isdigit()):
            return cell
        text = clean_text(cell)
        if text in DASHES:
            return "-" if holds_signs else np.nan
        return np.nan if is_missing(text) else text

    return convert_each(column, clean)


def without_unknown(column: pd.Series) -> pd.Series:
    """A column of numbers or dates, with "unknown" and the like as NaN."""
    if column.dtype.kind != "O":
        return column
    return convert_each(column, lambda cell: np.nan if is_unknown(str(cell)) else cell)
