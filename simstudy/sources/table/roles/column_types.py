"""Whether a column is a number, a factor, or a label that only tells things apart."""

import re

import numpy as np
import pandas as pd

from simstudy.sources.table.reading.levels import are_english_flags, flag_value, read_levels
from simstudy.sources.table.reading.spelling import convert_each
from simstudy.sources.table.roles import names
from simstudy.sources.table.roles.stated import Table

MAX_LEVELS = 31  # text with more values is more likely notes or names than a factor


def typed_column(table: Table, name: str) -> pd.Series:
    """A factor, or numbers with NaN for any cell that is none."""
    contents = table.contents
    column = contents[name]
    if name in table.factors or (names.is_place(name) and is_label(table, name)):
        return contents.levels(name)
    if contents.is_numeric(name) and not contents.labels(name):
        values = contents.numbers(name).values
        if not np.isinf(values.to_numpy()).any():
            return values
    if contents.is_wordy(name) and not table.is_vouched_for(name):  # so its levels go unused
        return column
    distinct = column.dropna().unique()
    if labels := contents.labels(name):
        known = contents.known(name).dropna().unique()
        labelled = sum(code in labels for code in known)
        if labelled == len(known) or labelled > max(2, 0.6 * len(known)):
            return contents.levels(name)
    elif len(distinct) <= 8 and are_english_flags(list(distinct)):
        flags = convert_each(column, flag_value).astype(float)
        in_words = any(str(cell)[0].isalpha() for cell in distinct)
        return read_levels(flags.map({0: "no", 1: "yes"})) if in_words else flags
    has_no_digit = len(distinct) <= MAX_LEVELS and not re.search(r"\d", "".join(map(str, distinct)))
    if has_no_digit and len(distinct) and column.dtype.kind == "O" and not labels:
        return contents.levels(name)
    if len(distinct) <= MAX_LEVELS and contents.quantities(name).may_be_codes:
        return contents.levels(name)
    values = contents.numbers(name).values
    texts = column[~np.isfinite(values)].nunique() if not labels else 0
    unread = contents.known(name)[~np.isfinite(values)].nunique()
    mostly_text = unread > 0 and (values.nunique() <= 6 or unread > values.nunique())
    mostly_text = mostly_text and not _is_a_measurement(table, name, values)
    if contents.is_categorical(name) or mostly_text or (texts and values.isna().all()):
        return contents.levels(name)
    return values.where(np.isfinite(values))


def _is_a_measurement(table: Table, name: str, values: pd.Series) -> bool:
    """Whether a column of many unread cells is still of numbers, in several units or notations."""
    contents = table.contents
    is_graded = contents[name].nunique() > MAX_LEVELS or (values % 1 > 0).any()
    has_many = values.nunique() > 6 and values.count() > contents.known(name).count() / 5
    is_numeric = (is_graded and has_many) or contents.quantities(name).are_measurements
    return is_numeric and not is_label(table, name)


def is_label(table: Table, name: str) -> bool:
    """Whether a column only tells things apart. One of fractions is a measure, as NO can be."""
    if not (names.is_counter(name) or names.is_label(name)):
        return False
    codes = table.contents.codes(name)
    if not names.is_label(name) and codes.max() + 1 <= np.count_nonzero(codes >= 0) / 4:
        return False
    return (
        table.contents.is_wordy(name)
        or not (table.contents.numbers(name).values % 1 > 0).mean() > 0.5
    )
