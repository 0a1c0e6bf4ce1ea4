"""From follow-up as it was recorded, to one row for each patient (docs/methods.md, "Landmarks").

A patient's start-stop rows lie together, in order of time.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.ranks.ties import aligned
from simstudy.outcomes.sample import ENTRY, History, Sample


def last_rows(continues: NDArray[np.bool_]) -> NDArray:
    """For each row, the last of those that carry it on."""
    return np.append(np.flatnonzero(~continues)[1:] - 1, len(continues) - 1)[
        np.cumsum(~continues) - 1
    ]


def _is_unbroken(response: Any) -> NDArray[np.bool_]:
    """Which rows start just where the patient's last row stopped."""
    return response.continues & (_entries(response) == np.roll(response.time, 1))


def _entries(response: Any) -> NDArray:
    return np.zeros(response.rows) if response.entry is None else response.entry


def _spanning(sample: Sample[Any], first: NDArray, last: NDArray, values: NDArray) -> Sample:
    """A row from the entry of each `first` to the end of its `last`, with some rows' `values`."""
    response = sample.response[last].replace(entry=_entries(sample.response)[first])
    return replace(sample.among(values), response=response)


def joined(sample: Sample[Any], columns: Collection[str] | None = None) -> Sample:
    """A row that changes none of some columns, or of all, joins the last. So no cut matters."""
    repeats = _is_unbroken(sample.response)
    for name, column in sample.X.items() if repeats.any() else ():
        if columns is None or name in columns:
            codes = pd.factorize(column)[0]
            repeats &= codes == np.roll(codes, 1)
    if not repeats.any():
        return sample
    first = np.flatnonzero(~repeats)
    return _spanning(sample, first, last_rows(repeats)[first], first)


def with_fixed_values(sample: Sample[Any], of_last_row: bool) -> Sample:
    """One row for each patient, with the values of their first row or else of their last."""
    first = np.flatnonzero(~sample.response.continues)
    last = last_rows(sample.response.continues)[first]
    return _spanning(sample, first, last, last if of_last_row else first)


def since(response: Any, rows: NDArray, origin: NDArray | float) -> Any:
    """The follow-up of these rows' patients from a moment in each, until any gap between rows."""
    ends = response.at_midpoints()[last_rows(_is_unbroken(response))[rows]]
    none = dict.fromkeys(response.further_fields)
    return ends.replace(time=ends.time - origin, **none)


def rows_at(response: Any, landmark: float) -> NDArray:
    """Those that are in force just after a landmark."""
    entry = _entries(response)
    landmark = float(aligned(landmark, np.union1d(response.time, entry)))
    rows = np.flatnonzero((entry <= landmark) & (response.time > landmark))
    if not len(rows):
        raise InputError(f"nobody is at risk at the landmark, {landmark:g}")
    return rows


def at_landmark(sample: Sample[Any], landmark: float) -> Sample:
    """Those still at risk, with the values known by then, and with times that count from then."""
    rows = rows_at(sample.response, landmark)
    return replace(sample.among(rows), response=since(sample.response, rows, landmark))


def from_entry(sample: Sample[Any]) -> Sample[Any]:
    """Each patient's first values, with times that count from their entry. It keeps its history."""
    response = sample.response
    if not response.further_columns():
        return sample
    first = np.flatnonzero(~response.continues)
    entry = _entries(response)[first]
    own = sample.among(first)

    def with_entry(X: pd.DataFrame) -> pd.DataFrame:
        return X.assign(**{ENTRY: entry}) if entry.any() else X

    return replace(
        own,
        X=with_entry(own.X),
        response=since(response, first, entry),
        complete_X=None if own.complete_X is None else with_entry(own.complete_X),
        history=History(sample, np.append(first, len(sample))),
    )


def row_by_row(sample: Sample[Any]) -> Sample:
    """`from_entry`, with each start-stop row as a patient of its own."""
    if not sample.response.further_columns():
        return sample
    return from_entry(replace(sample, response=sample.response.clustered(None)))
