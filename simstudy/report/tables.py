"""The tables that the report makes of tidy frames."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from simstudy.analysis import results as about
from simstudy.core import wording
from simstudy.report.document import MAX_TABLE_ROWS, Table
from simstudy.tables.frames import tidy

Row = dict[str, Any]


def table(
    caption: str,
    frame: pd.DataFrame,
    keys: Sequence[str],
    columns: Mapping[str, Callable[[Row], str]],
    folded: bool = False,
) -> Table:
    """The `keys` as they are, and then a column made from each row by each function."""
    records = frame.head(MAX_TABLE_ROWS).to_dict("records")
    rows = [
        [*(wording.level(row[key]) for key in keys), *(cell(row) for cell in columns.values())]
        for row in records
    ]
    return Table(caption, [*keys, *columns], rows, folded, len(frame) - len(rows))


def reasons(frame: pd.DataFrame, columns: Mapping[str, Callable[[Row], str]]) -> Table:
    keys = ["model", "status", "count", "reason"]
    return table("Reasons and notes", frame, keys, columns, folded=len(frame) > 12)


def by_model(caption: str, summary: xr.Dataset, folded: bool = False) -> Table:
    """Means and their Monte Carlo errors, with a column for each model."""
    keys = [str(dim) for dim in summary["mean"].dims if dim != "model"]
    names = about.models(summary)
    frames = [tidy(summary.sel(model=name)) for name in names]
    cells = [map(wording.with_error, each["mean"], each["mcse"]) for each in frames]
    levels = [map(wording.level, frames[0][key]) for key in keys]
    rows = list(zip(*levels, *cells, strict=True))
    return Table(
        caption, [*keys, *names], rows[:MAX_TABLE_ROWS], folded, len(rows[MAX_TABLE_ROWS:])
    )


def status_cell(row: Row) -> str:
    return " / ".join(str(row[name]) for name in about.STATUSES)
