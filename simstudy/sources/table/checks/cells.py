"""Doubts about single cells: text among numbers, limits, and placeholders such as 999."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.wording import count
from simstudy.sources.table.checks.findings import Doubt, DoubtfulCells, DoubtfulColumn, Findings
from simstudy.sources.table.reading.dates import days_of
from simstudy.sources.table.reading.numbers import distinct_numbers
from simstudy.sources.table.roles.rows import Rows
from simstudy.sources.table.roles.stated import Table

_YEAR = 365.25
_HIGH_CODES = (99, 999, 9999, 99999, 999999, 99.9, 999.9, 888, 8888)
_BESIDE = {99: (77, 88, *range(95, 99)), 999: (777, *range(988, 999)), 9999: (7777, 9997, 9998)}
_LOW_CODES = (-9, -99, -999, -9999, -88, -888)
_CODES = np.sort([*_HIGH_CODES, *_LOW_CODES, -1, 9])
_DAY_ZEROS = [  # of spreadsheets, of SAS and Stata, and of Unix; and favourites of clerks
    days_of(*day)
    for day in (
        *((1899, 12, 30), (1899, 12, 31), (1900, 1, 1), (1904, 1, 1), (1960, 1, 1), (1970, 1, 1)),
        *((1901, 1, 1), (1911, 11, 11), (1999, 9, 9), (2099, 12, 31), (2100, 1, 1)),
    )
]


def ambiguous_numbers(table: Table, name: str) -> Findings:
    """Numbers that depend on an unknown decimal mark."""
    if (ambiguous := table.contents.numbers(name).ambiguous).any():
        yield Doubt(
            name,
            f"{table.contents.first_cell(name, ambiguous)}, which can be read in two ways. "
            'State the decimal mark: --decimal "." or ",".',
        )


def limits(table: Table, name: str, rows: Rows) -> Findings:
    """Cells such as <0.5, whose safe reading takes the limit as the value."""
    contents = table.contents
    if contents.is_numeric(name):
        return
    is_limit = contents.quantities(name).is_limit & rows.known
    if is_limit.any() and not contents.takes_limits(name):
        yield Doubt(
            name,
            f"{contents.first_cell(name, is_limit)} among numbers, which is a limit and no exact "
            f"value, as in {count(is_limit.sum(), 'row')}. --at-limit uses the limit as the value. "
            "For another value, such as half the limit, write it in the table.",
            {"at_limit": (contents.sheet.headings[name],)},
        )


def of_a_covariate(table: Table, name: str, values: pd.Series, rows: Rows) -> Findings:
    """The cells of a numeric covariate that are no numbers, or are placeholders."""
    contents = table.contents
    yield from ambiguous_numbers(table, name)
    numbers, has_outcome = values.to_numpy(), rows.known.to_numpy()
    is_unread = np.isnan(numbers) & pd.notna(contents.known(name).array) & has_outcome
    if is_unread.any():
        unread = pd.Series(is_unread, values.index)
        entries = contents[name][unread].astype(str)
        evidence = f"{contents.first_cell(name, unread)} among numbers."
        quantities = contents.quantities(name)
        if (other := quantities.in_other_units([quantities.unit]) & unread).any():
            usual = contents.first_cell(name, quantities.units == quantities.unit)
            evidence = f"{contents.first_cell(name, other)} and {usual}, so its units are mixed."
            advice = "Write them all in one unit, or if they are categories, use --factors."
            yield DoubtfulColumn(name, f"{evidence} {advice}")
        elif entries.str.contains(r"\d").any() or entries.nunique() > 5:
            advice = "Mend it, or name it in --missing, or name the column in --factors."
            yield DoubtfulColumn(name, f"{evidence} {advice}")
        else:
            yield DoubtfulCells(name, unread, f"{evidence} It may stand for a missing value.")
    if codes := placeholder_codes(numbers[has_outcome]):
        yield from far_from_the_rest(table, name, values.isin(codes) & rows.known)


def of_an_outcome(table: Table, name: str, values: pd.Series, noun: str) -> Findings:
    """The cells of an outcome's number, such as the "time", that are none or are placeholders."""
    contents = table.contents
    yield from ambiguous_numbers(table, name)
    if (unread := values.isna() & contents.known(name).notna()).any():
        unit = contents.quantities(name).unit
        number = f"a number with the others' unit, {unit!r}" if unit else "a number"
        yield Doubt(
            name,
            f"{contents.first_cell(name, unread)}, which is not {number}. Mend it, or if it means "
            f"that the {noun} is unknown, name it in --missing.",
        )
    yield from far_from_the_rest(table, name, placeholder_numbers(values))


def far_from_the_rest(table: Table, name: str, placeholders: pd.Series) -> Findings:
    """The finding about a column's placeholders, unless the user keeps it as it is."""
    if name not in table.kept and placeholders.any():
        cells = placeholders.reindex(table.contents.index, fill_value=False)
        yield DoubtfulCells(
            name,
            cells,
            f"{table.contents.first_cell(name, cells)}, which lies far from the rest, and may "
            f"stand for a missing value. If it is real, name {name} in --keep.",
        )


def placeholder_numbers(values: pd.Series) -> pd.Series:
    """Where a column has a usual code for a missing value, far from all its other values."""
    return values.isin(placeholder_codes(values.to_numpy(float)))


def placeholder_codes(values: NDArray) -> list[float]:
    """The usual codes for a missing value that lie far from all the other values."""
    distinct = distinct_numbers(values)
    is_code = _CODES[np.searchsorted(_CODES[:-1], distinct)] == distinct
    if not is_code.any():
        return []
    found: list[float] = []
    for code in distinct[is_code]:
        rest = distinct[~is_code | ((distinct > 0) & (distinct < code))]
        if len(rest) >= 2 and _stands_apart(code, rest):
            found.append(code)
    for code, neighbours in _BESIDE.items():  # as registries code "not done" and "refused"
        if code in distinct:
            in_family = (distinct[:, None] == [code, *neighbours]).any(axis=1)
            rest = distinct[~in_family & (distinct[:, None] != found).all(axis=1)]
            if len(rest) >= 2 and _stands_apart(distinct[in_family][0], rest):
                found += list(distinct[in_family])
    return found


def _stands_apart(code: float, rest: np.ndarray) -> bool:
    lowest, highest = rest[0], rest[-1]
    if code == -1:
        return lowest >= 0 and len(rest) > 5 and (rest % 1 > 0).any() | (lowest > 5)
    if code == 9:  # beside the codes of a few categories
        return len(rest) <= 4 and (set(rest) <= {0, 1, 2} or set(rest) <= {1, 2, 3, 4})
    if code < 0:
        return lowest >= 0 or lowest - code > 2 * (highest - lowest)
    return code - highest > 2 * (highest - lowest)


def zeros_or_nines(dates: pd.Series) -> pd.Series:
    """Where a cell is no date, but 0000-00-00 or 99/99/9999."""
    return dates.astype(str).str.fullmatch(r"0+([-/.]0+){2}|99+([-/.]99+){2}", na=False)


def placeholder_dates(days: pd.Series, others: pd.Series) -> pd.Series:
    """Where a date lies decades from the rest, or is a program's day zero and years from them.

    `others` are the table's other dates of follow-up, which help to show where the rest lie.
    """
    distinct = np.unique(days.dropna())
    usual = np.unique(pd.concat([days, others]).dropna())
    usual = usual[~np.isin(usual, _DAY_ZEROS)]
    if len(usual) < 5:
        return pd.Series(False, days.index)
    lower, upper = np.quantile(usual, [0.25, 0.75], method="nearest")
    fence = 3 * (upper - lower) + 20 * _YEAR
    outlying = (distinct < lower - fence) | (distinct > upper + fence)
    inside = usual[(usual >= lower - fence) & (usual <= upper + fence)]
    apart = (distinct < inside[0] - 2 * _YEAR) | (distinct > inside[-1] + 2 * _YEAR)
    return days.isin(distinct[outlying | (apart & np.isin(distinct, _DAY_ZEROS))])
