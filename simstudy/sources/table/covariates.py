"""A table's covariates: the columns that pass their checks, or those of the first table."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.core.stages import counted
from simstudy.sources.facts import Remark
from simstudy.sources.table.checks import cells, second_table
from simstudy.sources.table.checks.covariates import shared_names, unfit
from simstudy.sources.table.checks.endpoints import Endpoints, after_baseline, copies_the_status
from simstudy.sources.table.checks.layouts import varying_columns
from simstudy.sources.table.checks.review import Review
from simstudy.sources.table.coding import CodedColumn, Coding, NumberCoding, learn_coding
from simstudy.sources.table.cohort import Cohort, pool_rare_levels
from simstudy.sources.table.reading.dates import looks_like_dates
from simstudy.sources.table.reading.sheet import UNNAMED
from simstudy.sources.table.roles.column_types import typed_column
from simstudy.sources.table.roles.follow_up import days_since_start
from simstudy.sources.table.roles.rows import Rows, read_patient_ids
from simstudy.sources.table.roles.stated import Table


@dataclass
class Selection:
    """What became of each column besides the outcome."""

    covariates: dict[str, pd.Series] = field(default_factory=dict)
    coding: dict[str, Coding] = field(default_factory=dict)
    left_out: list[Remark] = field(default_factory=list)
    pooled: list[str] = field(default_factory=list)  # factors that had rare levels
    competing: str | None = None  # the status of another event, which censors this one


def select_covariates(
    review: Review, rows: Rows, baseline: Rows, patient_ids: pd.Series, weight: NDArray
) -> Selection:
    """The columns that pass their checks, in some `rows`.

    Those of the `baseline` must not tell of the future. A patient's have a `weight` of 1 in all.
    """
    table = review.table
    named = {*table.chosen, *table.kept, *table.excluded}
    examined = [name for name in table.other_columns if name in named or not table.chosen]
    dated = [name for name in examined if looks_like_dates(table.contents[name])]
    typed = {
        x: typed_column(table, x)
        for x in counted(examined, "Reading the columns")
        if x != table.patient and x not in dated
    }
    timed = typed | days_since_start(table, dated)
    columns = {name: baseline.values_of(each) for name, each in timed.items()}
    recorded, measured_again = baseline.recorded, []
    if recorded and table.entry and table.patient:
        measured_again = varying_columns(table, recorded, read_patient_ids(table, recorded))
    endpoints = after_baseline(table, baseline, weight, columns, measured_again)
    for name in typed if rows is not baseline else ():
        if found := copies_the_status(
            typed[name][rows.known], rows.event, np.ones(len(rows.event))
        ):
            endpoints.evidence.setdefault(name, found)

    selection = Selection(competing=endpoints.competing_status)
    for name in counted(_candidates(table), "Checking the columns' cells"):
        reason = _other_role(table, name, dated)
        if reason is None:
            column = _checked(review, rows, typed[name], endpoints)
            reason = review.left_out.get(name) or _admit(selection, column, patient_ids)
        if reason:
            selection.left_out.append(Remark(name, review.left_out.get(name, reason)))
    if not table.chosen and any(doubt.column in endpoints.evidence for doubt in review.doubts):
        review.offer_covariates(list(selection.covariates), endpoints.competing)
    review.run(shared_names, selection.covariates)
    for name, column in selection.covariates.items():
        selection.coding[name] = learn_coding(review.table.contents, column)
    return selection


def _candidates(table: Table) -> list[str]:
    """The columns that a summary accounts for: those that are named, or else all the others."""
    contents = table.contents
    listed = dict.fromkeys([*table.chosen, *table.kept] if table.chosen else contents.columns)
    return [
        name
        for name in listed
        if name not in table.outcome_columns
        and not (name.startswith(UNNAMED) and contents[name].isna().all())
    ]


def _other_role(table: Table, name: str, dated: list[str]) -> str | None:
    """Why a column is left out before any check."""
    if name == table.patient:
        return "it is an identifier, whose rows stay together"
    if name == table.centre:
        return "it is the centre"
    if table.is_left_out(name):
        return "as asked"
    return "it holds dates" if name in dated else None


def _checked(review: Review, rows: Rows, column: pd.Series, endpoints: Endpoints) -> pd.Series:
    """A column's values in the rows that have an outcome, under the safe reading of its cells."""
    name = str(column.name)
    review.run(unfit, rows.values_of(column), endpoints)
    if column.dtype.kind == "f" and name not in review.left_out:
        if review.run(cells.limits, name, rows):
            column = typed_column(review.table, name)
        if review.run(cells.of_a_covariate, name, column, rows):
            column = column.mask(review.table.contents[name].isna())
    return rows.values_of(column)


def _admit(selection: Selection, column: pd.Series, patient_ids: pd.Series) -> str | None:
    """Add a covariate to the selection with its rare levels pooled, or say why not."""
    name = str(column.name)
    if column.dtype.kind == "O":
        levels = set(column.dropna().unique())
        column = pool_rare_levels(column, patient_ids.to_numpy())
        if levels != set(column.cat.categories):
            selection.pooled.append(name)
        if column.nunique() < min(len(levels), 2):
            return f"it has under two levels of {FEWEST_PATIENTS} patients or more"
    selection.covariates[name] = column
    return None


def match_covariates(review: Review, rows: Rows, first: Cohort) -> Selection:
    """The first table's covariates in a second table, under its names and in its levels."""
    selection = Selection(coding=first.coding)
    for name, coding in first.coding.items():
        if not review.table.contents.has(name):
            review.run(second_table.absent_covariate, name)
            selection.covariates[name] = pd.Series(np.nan, rows.index)
            continue
        (own,) = review.table.contents.find([name])
        if isinstance(coding, NumberCoding) and not coding.is_indicator:
            review.run(cells.limits, own, rows)
        values, *doubtful = coding.read(review.table.contents, own)
        column = CodedColumn(
            rows.values_of(values), *(each[rows.known.to_numpy()] for each in doubtful)
        )
        review.run(second_table.other_coding, first, name, column)
        selection.covariates[name] = column.values
    return selection
