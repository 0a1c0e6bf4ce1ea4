"""The rows that have an outcome: what happened in each, whose it is, and in which centre."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.outcomes import Response
from simstudy.sources.table.reading.levels import as_text
from simstudy.sources.table.reading.spelling import convert_each, spelling
from simstudy.sources.table.roles.stated import Table
from simstudy.sources.table.roles.status import Status

SMALLER = "(smaller centres)"


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's `Response`, and its parts as the checks take them: under the table's own index."""

    known: pd.Series  # which of the table's rows have an outcome
    response: Response
    status: Status | None = None  # if the outcome has one
    time: pd.Series | None = None  # likewise; as written, before near ties are merged
    in_order: NDArray | None = None  # of rows with an entry: by patient, and then by time
    # If these are the rows of a landmark or of entry: that moment, and all the rows.
    origin: pd.Series | float = 0.0
    recorded: "Rows | None" = None

    def values_of(self, column: pd.Series) -> pd.Series:
        """A column in these rows. A patient's empty cell takes any value of an earlier row."""
        if self.recorded:
            return self.recorded.values_of(column)[self.index]
        values = column if len(self.index) == len(column) else column[self.known]
        if self.in_order is None or self.response.cluster is None:
            return values
        patients = self.response.cluster[self.in_order]
        return values.iloc[self.in_order].groupby(patients).ffill()[self.index]

    @property
    def has_event(self) -> bool:
        """Whether this kind of outcome has an event. If not, no row has one."""
        return self.response.events is not None

    @cached_property
    def index(self) -> pd.Index:
        return self.known.index[self.known]

    @cached_property
    def cause(self) -> pd.Series:
        """1 for the event of interest, 2 for a competing one, and otherwise 0."""
        return pd.Series(self.response.columns().get("event", 0), self.index)

    @cached_property
    def event(self) -> pd.Series:
        """Who had an event of any kind."""
        return self.cause > 0

    @cached_property
    def outcome(self) -> pd.Series:
        """A number for each distinct outcome, in order of time or size."""
        parts = [self.event] if self.has_event else list(self.response.columns().values())
        return self.event.groupby(parts if self.time is None else [self.time, *parts]).ngroup()


def read_patient_ids(table: Table, rows: Rows | None = None) -> pd.Series:
    """Whose each of the rows is, counted from 0. By default, each of the table's rows."""
    contents = table.contents
    labels = contents.written(table.patient) if table.patient else pd.Series(np.nan, contents.index)
    labels = labels if rows is None else labels[rows.known]
    return pd.Series(codes_of(labels), labels.index)


def codes_of(column: pd.Series) -> NDArray:
    """Each row's value, counted from 0. Every empty cell is a value of its own."""
    if column.dtype.kind == "O":
        column = convert_each(column, lambda cell: spelling(as_text(cell)))
    return missing_apart(pd.factorize(column)[0])


def missing_apart(codes: NDArray) -> NDArray:
    """The codes counted from 0, with one of its own for each missing cell, which had -1."""
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def read_centres(table: Table, rows: Rows, patient_ids: pd.Series) -> pd.Categorical | None:
    """Centres of under five patients are joined. If even together they are so few, they have none.

    That is for privacy, and depends on no outcome.
    """
    if table.centre is None:
        return None
    centre = table.contents.levels(table.centre)[rows.known]
    if table.centre == table.group:
        patient_ids = pd.Series(range(len(patient_ids)), patient_ids.index)

    def is_large(members: pd.Series) -> bool:
        return patient_ids[members].nunique() >= FEWEST_PATIENTS

    large = [level for level in centre.cat.categories if is_large(centre == level)]
    is_small = ~centre.isin(large)
    if is_large(is_small) and SMALLER not in large:
        return pd.Categorical(centre.cat.set_categories([*large, SMALLER]).fillna(SMALLER))
    return pd.Categorical(centre.cat.set_categories(large))
