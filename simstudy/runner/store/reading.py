"""Read a stored run, finished or not, at a cost that follows what is stored. Nothing is changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.runner.store import netcdf
from simstudy.runner.store.assemble import assemble, take_apart
from simstudy.runner.store.manifest import Manifest
from simstudy.runner.store.parts import Store
from simstudy.runner.store.records import Records, Status
from simstudy.runner.store.tally import Tally

_OVERHEAD = 8  # a fit's status, reason and seconds take the room of about so many numbers
_SMALL = 500_000  # numbers, up to which results keep a place for every replicate
_LARGE = 100_000_000
_MANY_FITS = 10_000_000
_THIN = 0.05  # the share of the places that are filled


@dataclass(frozen=True)
class StoredRun:
    manifest: Manifest
    store: Store
    saved: Path | None = None  # the run's results.nc, if it is as we wrote it

    @cached_property
    def tally(self) -> Tally:
        """Of the parts. In a large run, it spans only the replicates that they hold."""
        if self.manifest.asked().sum() <= _MANY_FITS:
            return self.manifest.tally().read(self.store)
        held = self._replicates_in(self.store.read())
        return self.manifest.tally(held.tolist()).read(self.store)

    @cached_property
    def counts(self) -> NDArray:
        """Of the parts: keys by statuses."""
        return self.tally.counts(self.manifest.asked())

    @property
    def unfinished(self) -> NDArray:
        """For each key, the number of records that a run would compute."""
        return self.counts[:, Status.LOST :].sum(axis=1)

    def require_complete(self) -> None:
        """Raise if some fits never came back. A lost one has a record, and is a result."""
        if missing := self.counts[:, Status.MISSING].sum():
            raise ChildProcessError(
                f"{missing:,} fits did not come back. `simstudy status {self.store.folder.parent}` "
                "says more"
            )

    def records(self) -> Iterator[Records]:
        """Those of the parts, and any that only results.nc still holds. The later one counts."""
        if self.saved and self.unfinished.any():
            with netcdf.opened(self.saved) as saved:
                yield from take_apart(self.manifest.layout, saved)
        yield from self.store.read()

    def results(self) -> xr.Dataset:
        """As far as they are computed. A large and mostly empty run omits its empty replicates."""
        if not self.manifest.kind.is_whole:
            return self._saved_results()
        layout = self.manifest.layout
        asked = self.manifest.replicates
        if self._numbers(len(asked)) <= _SMALL or not self.unfinished.any():
            return assemble(layout, asked, self.records())
        held = self._replicates_in(self.records()).tolist()
        if 2 * len(held) >= len(asked):
            self._refuse_if_thin(len(asked))
            return assemble(layout, asked, self.records())
        self._refuse_if_thin(len(held))
        return assemble(layout, held, self.records()).assign_attrs(
            omitted_replicates=len(asked) - len(held)
        )

    def _saved_results(self) -> xr.Dataset:
        name = self.manifest.kind.name
        if not self.saved:
            raise InputError(
                f"the {name} is unfinished, or its results.nc is gone. Run `simstudy {name}` again "
                "to resume it."
            )
        with netcdf.opened(self.saved) as saved:
            return saved.load()

    def _replicates_in(self, parts: Iterator[Records]) -> NDArray:
        """Those that have any record; or else the first, since a table needs a column."""
        asked = self.manifest.replicates
        held = np.zeros(asked.stop, bool)
        for records in parts:
            numbers = records.replicate[self.manifest.layout.rows_of(records) >= 0]
            held[numbers[(numbers >= asked.start) & (numbers < asked.stop)]] = True
        return np.flatnonzero(held) if held.any() else np.array([asked.start])

    def _numbers(self, replicates: int) -> int:
        layout = self.manifest.layout
        return layout.rows.size * replicates * (layout.width + _OVERHEAD)

    def _refuse_if_thin(self, replicates: int) -> None:
        if self._numbers(replicates) <= _LARGE:
            return
        layout = self.manifest.layout
        stored = sum(np.count_nonzero(layout.rows_of(each) >= 0) for each in self.records())
        if stored < _THIN * len(layout.row_of) * replicates:
            raise InputError(
                f"the {stored:,} stored fits are spread so thinly that their results would hold "
                f"{self._numbers(replicates):,} numbers, nearly all missing. Run or merge more "
                "shards first. `simstudy status` counts what is there."
            )
