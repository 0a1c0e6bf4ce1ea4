"""Which columns are labels, and which of them says whose each row is."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.cohort.reading import values as cells
from simstudy.core.errors import InputError

_PERSON = re.compile(
    r"(.* )?((patient|pat|pt|u?subj|subject|participant|person|nhs|case|record) ?"
    r"(id|no|nr|num|number|code)|mrn)|patient|subject|participant|person|id|pid|uuid"
)
_NAME = re.compile(r"((patient|subject|participant|full) ?)?name")
_PLACE = re.compile(r"(.* )?(site|cent(re|er)|hospital|clinic|ward|region|country|trial) ?id")
_LABEL = re.compile(r"(.* )?(ids?|identifier|uuid|pid|studyid)( .*)?|hospital ?(no|number)")
_COUNTER = re.compile(r"(record|case|row|obs|index|nr|no|#) ?(no|nr|num|number)?")


def _named(pattern: re.Pattern[str], column: pd.Series) -> bool:
    """A column of fractions is a measurement, as NO is for nitric oxide."""
    words = re.sub(r"(?<=[a-z])(?=I[Dd]$)|[^\w#]+|_+", " ", str(column.name)).strip().lower()
    if not pattern.fullmatch(words):
        return False
    return not (pd.to_numeric(column, errors="coerce") % 1 > 0).mean() > 0.5


def _is_person(column: pd.Series) -> bool:
    return (_named(_PERSON, column) or _named(_NAME, column)) and column.nunique() > 5


def is_label(column: pd.Series) -> bool:
    """Whether its values, even if they are numbers, only tell things apart."""
    counts_rows = _named(_COUNTER, column) and column.nunique() > column.count() / 4
    return counts_rows or _is_person(column) or _named(_PLACE, column) or _named(_LABEL, column)


def is_identifier(column: pd.Series) -> bool:
    """A label of patients, rows or the like, and not of a few groups."""
    many = column.nunique() > min(12, column.count() / 2) and not _named(_PLACE, column)
    return _is_person(column) or (many and is_label(column))


def patient_codes(column: pd.Series) -> NDArray | None:
    """Each row's patient, counted from 0; None if no patient has two rows."""
    codes = pd.factorize(cells.levels(column))[0]
    codes = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
    return codes if codes.max() + 1 < len(codes) else None


def patient_column(
    table: pd.DataFrame, y: NDArray, excluded: Collection[str], chosen: Collection[str]
) -> str | None:
    """The column that shows some patients to have several rows. Splitting those would leak.

    One that only may be the patient is refused, unless the user has excluded or chosen it.
    """
    identifiers = [column for _, column in table.items() if is_identifier(column)]
    people = [each for each in identifiers if _named(_PERSON, each)] or [
        each for each in identifiers if _named(_NAME, each)
    ]
    repeated = [each for each in people or identifiers if patient_codes(each) is not None]
    if people and repeated:
        return str(min(repeated, key=pd.Series.nunique).name)

    outcome = pd.DataFrame(y, table.index).groupby(list(y.dtype.names or ())[::-1]).ngroup()
    likely = [name for name in table if _repeats_with_the_outcome(table[name], outcome)]
    for name in (each for each in likely if each in excluded):
        return name
    doubts = dict.fromkeys(likely, "has values that repeat, each time with the same outcome")
    doubts |= {each.name: "looks like an identifier, and its values repeat" for each in repeated}
    for name in (each for each in doubts if each not in {*excluded, *chosen}):
        raise InputError(
            f"{name} {doubts[name]}. If some patients have several rows, name the patient's "
            f"column in --group. If not, name {name} in --exclude or --covariates."
        )
    return None


def _repeats_with_the_outcome(column: pd.Series, outcome: pd.Series) -> bool:
    """As a patient's label does, whatever its name. A strong predictor would show a trend."""
    shared = column.notna() & column.duplicated(keep=False)
    if shared.mean() < 0.2 or cells.looks_like_dates(column):
        return False
    ends = outcome[shared].groupby(pd.factorize(column[shared])[0]).agg(["first", "last"])
    by_chance = len(ends) * (1 - (outcome.value_counts(normalize=True) ** 2).sum())
    if by_chance < 10 or (ends["first"] != ends["last"]).sum() > by_chance / 20:
        return False
    values = cells.numbers(column, ".", set())
    return not (values.nunique() > 1 and abs(values.corr(outcome, method="spearman")) > 0.5)
