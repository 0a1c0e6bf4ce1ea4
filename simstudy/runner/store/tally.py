"""Which of a study's records the store holds, and what they cost."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.runner.store.layout import Layout
from simstudy.runner.store.parts import Store
from simstudy.runner.store.records import Records, Status


class Placed(NamedTuple):
    """Those records of a part that count, and where each goes in a table of keys by replicates."""

    chosen: NDArray
    row: NDArray
    column: NDArray


class Tally:
    """The status of records, as keys by replicates. The replicates are in ascending order."""

    def __init__(
        self, layout: Layout, replicates: Sequence[int], wanted: NDArray | None = None
    ) -> None:
        self.layout = layout
        self.replicates = replicates
        keys = len(layout.row_of)
        self.status = np.full((keys, len(replicates)), Status.MISSING, np.int8)
        self.wanted = np.ones(self.status.shape, bool) if wanted is None else wanted
        self._numbers = np.fromiter(replicates, int)
        self._seconds = np.zeros(keys)
        self._timed = np.zeros(keys)
        self._parts: set[Path] = set()

    def read(self, store: Store) -> "Tally":
        """Take in the parts that are new since the last call."""
        for records in store.read(self._parts):
            self.add(records)
        return self

    def add(self, records: Records) -> Placed:
        """Take in the records that belong here, but for those that a better one outranks."""
        row = self.layout.rows_of(records)
        column = np.searchsorted(self._numbers, records.replicate).clip(max=len(self._numbers) - 1)
        ours = np.flatnonzero((row >= 0) & (self._numbers[column] == records.replicate))
        np.minimum.at(self.status, (row[ours], column[ours]), records.status[ours])
        ours = ours[records.status[ours] == self.status[row[ours], column[ours]]]
        np.add.at(self._seconds, row[ours], records.seconds[ours])
        np.add.at(self._timed, row[ours], 1)
        return Placed(ours, row[ours], column[ours])

    @property
    def unfinished(self) -> NDArray[np.bool_]:
        return self.wanted & (self.status >= Status.LOST)

    @property
    def finished(self) -> NDArray[np.bool_]:
        return self.wanted & (self.status < Status.LOST)

    def counts(self, asked: NDArray) -> NDArray:
        """Keys by statuses. Of the records `asked` of a key, all that are not here are missing."""
        stored = [each for each in Status if each != Status.MISSING]
        counts = [(self.wanted & (self.status == each)).sum(axis=1) for each in stored]
        return np.column_stack([*counts, asked - np.sum(counts, axis=0)])

    def costs(self) -> NDArray:
        """Each key's mean seconds, or its model's where it has no record yet; NaN if none has."""
        spent = self._seconds
        done = self._timed
        model = np.nonzero(self.layout.owns)[1]
        with np.errstate(invalid="ignore"):
            by_model = (np.bincount(model, spent) / np.bincount(model, done))[model]
            by_model = np.where(np.isnan(by_model), spent.sum() / done.sum(), by_model)
            return np.where(done > 0, spent / done, by_model)
