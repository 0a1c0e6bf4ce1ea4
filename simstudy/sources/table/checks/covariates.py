"""Whether a column can serve as a covariate."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from simstudy.sources.table.checks.endpoints import Endpoints
from simstudy.sources.table.checks.findings import (
    AfterBaseline,
    Doubt,
    DoubtfulColumn,
    Findings,
    Useless,
)
from simstudy.sources.table.reading.numbers import distinct_count
from simstudy.sources.table.reading.sheet import UNNAMED
from simstudy.sources.table.roles import names
from simstudy.sources.table.roles.column_types import MAX_LEVELS, is_label
from simstudy.sources.table.roles.stated import Table

_FORM_STATUSES = ("Complete", "Incomplete", "Unverified")  # REDCap names each one "Complete?"


def form_statuses(table: Table) -> Findings:
    contents = table.contents
    for name in table.used_columns:
        if contents.namesakes(name) and contents[name].dropna().isin(_FORM_STATUSES).all():
            yield Useless(name, "it is the status of a REDCap form")


def shared_names(table: Table, covariates: Iterable[str]) -> Findings:
    """A covariate needs a name of its own. Leaving a name out leaves out all its columns."""
    contents = table.contents
    asked: set[str] = set()
    for name in covariates:
        if name not in asked and (clash := contents.name_clash(name)):
            asked.update(contents.namesakes(name))
            heading = contents.sheet.headings[name]
            yield Doubt(heading, clash, {"exclude": (heading,)})


def unfit(table: Table, column: pd.Series, endpoints: Endpoints) -> Findings:
    """A column that says nothing, is known only after baseline, or may be an identifier."""
    name = str(column.name)
    is_vouched_for = table.is_vouched_for(name)
    if useless := _why_useless(table, column):
        if not is_vouched_for and _may_be_a_measurement(table, column):
            yield DoubtfulColumn(
                name,
                f"the table declares its {column.nunique():,} different numbers to be categories, "
                "which are too many for a factor. If it is a measurement, save it as numbers. If "
                "each is a level, name it in --keep.",
            )
        yield Useless(name, useless)
        if not is_vouched_for:
            return
    if name in endpoints.evidence:
        advice = "If it is known at baseline, name it in --keep."
        if name == endpoints.competing_status:
            advice += (
                " Its event ends the follow-up of many censored rows. If that event competes, one "
                "minus survival overstates the risk: give it a value of its own in "
                f"{table.status}, and name that value in --competing."
            )
        yield AfterBaseline(name, endpoints.evidence[name], advice)
    elif not is_vouched_for and name not in table.factors and _is_doubtful_label(table, name):
        yield DoubtfulColumn(
            name,
            f"it is named like an identifier, and has {column.nunique():,} values. If it is a "
            "covariate, name it in --keep, and also in --factors if its values are categories.",
        )
    elif not is_vouched_for and _is_serial(column):
        yield DoubtfulColumn(
            name,
            "its whole numbers all differ, and look like serial numbers. If it is a covariate, "
            "name it in --keep.",
        )


def _why_useless(table: Table, column: pd.Series) -> str | None:
    """Why a column is no covariate, where that is beyond doubt."""
    name = str(column.name)
    filled = np.count_nonzero(pd.notna(column.array))
    distinct = distinct_count(column)
    if name.startswith(UNNAMED):
        return "it has no name"
    if not filled:
        anywhere = table.contents.known(name).notna().any()
        return "it is empty in every row that has an outcome" if anywhere else "it is empty"
    if distinct == filled > 5 and name not in table.factors and is_label(table, name):
        return "it is an identifier"
    if distinct < 2:
        return "it has one value"
    if column.dtype.kind == "O" and distinct > min(MAX_LEVELS, max(filled / 2, 3)):
        if distinct > filled / 4:
            return "it is an identifier, or free text"
        return f"it has {distinct} levels, and a factor may have {MAX_LEVELS}"
    if distinct == filled and _is_serial(column) and column.max() - column.min() == filled - 1:
        return "it counts the rows"
    return None


def _may_be_a_measurement(table: Table, column: pd.Series) -> bool:
    """Whether only its declared type keeps a useless column from being a number."""
    name = str(column.name)
    contents = table.contents
    if not contents.is_categorical(name) or name in table.factors or is_label(table, name):
        return False
    return column.nunique() > 1 and contents.numbers(name).values.nunique() > column.nunique() / 2


def _is_serial(column: pd.Series) -> bool:
    """Whether whole numbers all differ, and are dense, in order, or all of one great length.

    Round numbers, like platelet counts, are not serial for their length.
    """
    if column.dtype.kind != "f":
        return False
    values = column.to_numpy()
    values = values[~np.isnan(values)]
    if len(values) < 10 or (values != values.round()).any() or names.is_amount(str(column.name)):
        return False
    if distinct_count(column) < len(values):
        return False
    digits = np.floor(np.log10(values.clip(min=1)))
    long = digits.min() == digits.max() >= 5 and (values % 10 != 0).any()
    return bool(long or np.ptp(values) < 1.2 * len(values) or (np.diff(values) > 0).all())


def _is_doubtful_label(table: Table, name: str) -> bool:
    """Whether a label is no plain factor, as a centre's is, or one with a few values in text."""
    if not is_label(table, name) or names.is_place(name):
        return False
    is_text = table.contents.numbers(name).values.isna().all()
    distinct = table.contents[name].nunique()
    return distinct > 12 if is_text and not names.is_person(name) else distinct > 2
