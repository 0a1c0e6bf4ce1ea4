"""Where each record belongs in the results, and which of them the store holds."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simstudy.metrics.measure import Variable
from simstudy.runner.store.parts import Store
from simstudy.runner.store.records import Records, Status


@dataclass(frozen=True)
class Layout:
    """Where each record goes in the results."""

    frame: xr.Dataset  # the coordinates, the attributes, and what is known of each cell
    swept: list[str]
    variables: list[Variable]
    keys: list[list[str]]  # cells by models
    labels: dict[str, Any]  # further coordinates, along all the replicates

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

    @cached_property
    def cell_of_row(self) -> NDArray:
        return np.nonzero(self.owns)[0]

    def to_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("swept", "variables", "keys", "labels")} | {
            "frame": self.frame.to_dict()
        }

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Layout":
        variables = [
            Variable(name, label, tuple(dims), ideal)
            for name, label, dims, ideal in stored["variables"]
        ]
        return cls(
            xr.Dataset.from_dict(stored["frame"]),
            stored["swept"],
            variables,
            stored["keys"],
            stored["labels"],
        )


class Tally:
    """The status and cost of every record that a study asks for: keys by replicates."""

    def __init__(self, layout: Layout, replicates: range, wanted: NDArray | None = None) -> None:
        self.layout, self.replicates = layout, replicates
        self.status = np.full((len(layout.row_of), len(replicates)), Status.MISSING, np.int8)
        self.seconds = np.full(self.status.shape, np.nan)
        self.wanted = np.ones(self.status.shape, bool) if wanted is None else wanted
        self._parts: set[Path] = set()

    def read(self, store: Store) -> "Tally":
        """Take in the parts that are new since the last call."""
        for records in store.read(self._parts):
            self.add(records)
        return self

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
        return self.wanted & (self.status >= Status.LOST)

    @property
    def finished(self) -> NDArray[np.bool_]:
        return self.wanted & (self.status < Status.LOST)

    def costs(self) -> NDArray:
        """Each key's mean seconds, or its model's where it has no record yet; NaN if none has."""
        timed = self.status < Status.MISSING
        spent, done = np.where(timed, self.seconds, 0).sum(axis=1), timed.sum(axis=1)
        model = np.nonzero(self.layout.owns)[1]
        with np.errstate(invalid="ignore"):
            by_model = (np.bincount(model, spent) / np.bincount(model, done))[model]
            by_model = np.where(np.isnan(by_model), spent.sum() / done.sum(), by_model)
            return np.where(done > 0, spent / done, by_model)
