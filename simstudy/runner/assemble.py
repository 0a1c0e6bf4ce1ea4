"""From stored records to an xarray Dataset. This needs no study object, and so no user's code."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simstudy.metrics.measure import Variable
from simstudy.runner.records import Records, Status
from simstudy.study.study import OF_THE_DATA

_STATUS_NAMES = np.array([status.name.lower() for status in Status], dtype=object)


@dataclass(frozen=True)
class Layout:
    """Where each record goes in the results."""

    frame: xr.Dataset  # the coordinates, the attributes, and what is known of each cell
    swept: list[str]
    variables: list[Variable]
    keys: list[list[str]]  # cells by models

    @cached_property
    def row_of(self) -> dict[str, int]:
        """Each distinct key's row, in tables of keys by replicates."""
        distinct = dict.fromkeys(key for cell in self.keys for key in cell)
        return {key: row for row, key in enumerate(distinct)}

    @cached_property
    def rows(self) -> NDArray:
        """Cells by models."""
        return np.array([[self.row_of[key] for key in cell] for cell in self.keys])

    @cached_property
    def owns(self) -> NDArray[np.bool_]:
        """Cells by models: whether this is the first place that has its key."""
        first = np.unique(self.rows, return_index=True)[1]
        return np.isin(np.arange(self.rows.size), first).reshape(self.rows.shape)

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("swept", "variables", "keys")} | {
            "frame": self.frame.to_dict()
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Layout":
        variables = [
            Variable(name, label, tuple(dims), ideal)
            for name, label, dims, ideal in stored["variables"]
        ]
        return cls(
            xr.Dataset.from_dict(stored["frame"]), stored["swept"], variables, stored["keys"]
        )


class Tally:
    """The status and cost of every record that a study asks for: keys by replicates."""

    def __init__(self, layout: Layout, replicates: range) -> None:
        self.layout, self.replicates = layout, replicates
        self.status = np.full((len(layout.row_of), len(replicates)), Status.MISSING, np.int8)
        self.seconds = np.full(self.status.shape, np.nan)

    def add(self, records: Records) -> tuple[NDArray, tuple[NDArray, NDArray]]:
        """Take in the records that belong here; return which they are, and their places."""
        row = np.array([self.layout.row_of.get(key, -1) for key in records.keys.tolist()])[
            records.key
        ]
        column = records.replicate - self.replicates.start
        ours = np.flatnonzero((row >= 0) & (column >= 0) & (column < len(self.replicates)))
        np.minimum.at(self.status, (row[ours], column[ours]), records.status[ours])
        ours = ours[records.status[ours] == self.status[row[ours], column[ours]]]
        self.seconds[row[ours], column[ours]] = records.seconds[ours]
        return ours, (row[ours], column[ours])

    @property
    def unfinished(self) -> NDArray[np.bool_]:
        return self.status >= Status.LOST


def assemble(layout: Layout, replicates: range, parts: Iterable[Records]) -> xr.Dataset:
    frame, tally = layout.frame, Tally(layout, replicates)
    shapes = {
        each: [frame.sizes[dim] for dim in each.dims] for each in (*OF_THE_DATA, *layout.variables)
    }
    tables = {
        each: np.full((*tally.status.shape, prod(shape)), np.nan) for each, shape in shapes.items()
    }
    reasons = np.full(tally.status.shape, "", dtype=object)
    for records in parts:
        chosen, places = tally.add(records)
        if len(chosen):
            reasons[places] = records.reasons.astype(object)[records.reason[chosen]]
            values, start = records.values[chosen], 0
            for table in tables.values():
                table[places] = values[:, start : (start := start + table.shape[-1])]

    dims = (*layout.swept, "model", "replicate")
    outer = [frame.sizes[dim] for dim in dims[:-1]] + [len(replicates)]

    def spread(table: NDArray, inner: Iterable[int] = ()) -> NDArray:
        """From distinct keys to cells and models, without a copy where those are the same."""
        return (table if layout.owns.all() else table[layout.rows]).reshape(*outer, *inner)

    results = frame.assign_coords(replicate=np.array(replicates))
    for variable, shape in shapes.items():
        values = spread(tables.pop(variable), shape)
        about = {"long_name": variable.label} | (
            {} if variable.ideal is None else {"ideal": variable.ideal}
        )
        if variable in OF_THE_DATA:
            results[variable.name] = (
                (*layout.swept, "replicate"),
                np.fmax.reduce(values, axis=-2),
                about,
            )
        else:
            results[variable.name] = ((*dims, *variable.dims), values, about)
    results["status"] = (dims, _STATUS_NAMES[spread(tally.status)])
    results["reason"] = (dims, spread(reasons))
    results["seconds"] = (dims, spread(tally.seconds), {"long_name": "Time to fit and score"})
    return results
