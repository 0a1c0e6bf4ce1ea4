"""A run directory: the latest study, the store, and the outputs made from them."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from simstudy.cohort.reading.table import Table
from simstudy.core.errors import InputError
from simstudy.core.files import DeferredErrors, replacing, write_text
from simstudy.core.fingerprint import digest
from simstudy.core.spec import find
from simstudy.core.usercode import UserCode
from simstudy.runner.store.assemble import assemble
from simstudy.runner.store.layout import Layout, Tally
from simstudy.runner.store.parts import FORMAT, Store, check_format
from simstudy.runner.store.records import Status
from simstudy.runner.work import Work
from simstudy.study.study import Study

MANIFEST, RESULTS = "study.json", "results.nc"
OUTPUTS = (RESULTS, "plan.json", "report.html", "report.md", "figures", "tables")


class Manifest(NamedTuple):
    """What a directory was last asked for."""

    identity: str  # of the study and of all that decides its numbers
    layout: Layout
    replicates: range
    home: Path | None = None  # where the study's import paths start
    sharded: bool = False
    spans: list[tuple[int, int, int]] | None = (
        None  # a plan's round: (row, start, stop) of replicates
    )

    @classmethod
    def of(cls, study: Study, work: Work, replicates: int) -> "Manifest":
        identity = digest(json.dumps([work.layout.keys, work.layout.frame.attrs["study"]]))
        home = next((Path(code.folder) for code in find(study, UserCode)), None)
        home = home or next((table.home for table in find(study, Table)), None)
        return cls(identity, work.layout, range(1, replicates + 1), home)

    def tally(self) -> Tally:
        """An empty tally of the records asked for."""
        if self.spans is None:
            return Tally(self.layout, self.replicates)
        wanted = np.zeros((len(self.layout.row_of), self.replicates.stop), bool)
        for row, start, stop in self.spans:
            wanted[row, start:stop] = True
        return Tally(self.layout, self.replicates, wanted[:, self.replicates.start :])


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = Store(path / "parts")
        self.scratch = path / "slurm"  # job scripts and logs

    @property
    def exists(self) -> bool:
        return (self.path / MANIFEST).is_file()

    def manifest(self) -> Manifest:
        stored = self._stored()
        layout, replicates = Layout.from_json(stored["layout"]), range(*stored["replicates"])
        home = stored["home"] and Path(stored["home"])
        return Manifest(
            stored["identity"], layout, replicates, home, stored["sharded"], stored["spans"]
        )

    def adopt(self, manifest: Manifest) -> None:
        """Make this the latest study. The outputs of a different one move to `earlier/`."""
        if not self.exists:
            if not any(self.store.folder.glob("*.npz")):
                self.check_free()
        elif self._stored()["identity"] != manifest.identity:
            before = self.manifest()
            if (
                manifest.sharded
                and before.sharded
                and before.tally().read(self.store).unfinished.any()
            ):
                raise InputError(
                    f"{self.path} holds unfinished shards of a different study, or of another "
                    "version. Finish those, or choose another folder."
                )
            self._set_aside()
        stored = manifest._asdict() | {
            "format": FORMAT,
            "layout": manifest.layout.to_json(),
            "replicates": [manifest.replicates.start, manifest.replicates.stop],
            "home": manifest.home and str(manifest.home),
        }
        write_text(self.path / MANIFEST, json.dumps(stored))

    def claim(self, mark: str) -> None:
        """Take the folder for outputs that need no store. The file `mark` shows it as theirs."""
        if self.exists:
            raise InputError(f"{self.path} holds a run. Choose another folder.")
        if not (self.path / mark).exists():
            self.check_free()
        self._set_aside()
        write_text(self.path / mark, "")

    def check_free(self) -> None:
        """Refuse a folder in which a first run would overwrite something."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file. Name a folder for the results.")
        if taken := [name for name in OUTPUTS if (self.path / name).exists()]:
            raise InputError(
                f"{self.path} holds {taken[0]}, which this run would overwrite. Choose another "
                "folder."
            )

    def results(self) -> xr.Dataset:
        """The latest study's results, as far as they are computed."""
        manifest = self.manifest()
        return assemble(manifest.layout, manifest.replicates, self.store.read())

    def require_complete(self) -> None:
        """Raise if some fits never came back. A lost one has a record, and is a result."""
        tally = self.manifest().tally().read(self.store)
        if missing := np.count_nonzero(tally.wanted & (tally.status == Status.MISSING)):
            raise ChildProcessError(
                f"{missing:,} fits did not come back. `simstudy status {self.path}` says more"
            )

    def save(self, results: xr.Dataset) -> None:
        with replacing(self.path / RESULTS) as file:  # given an open file, HDF5 takes no lock
            results.to_netcdf(guarded := DeferredErrors(file), engine="h5netcdf")
            guarded.check()

    def _stored(self) -> dict[str, Any]:
        path = self.path / MANIFEST
        if not self.exists:
            raise InputError(f"{self.path} is not a run directory: it has no {MANIFEST}")
        try:
            stored = json.loads(path.read_bytes())
            check_format(stored["format"], path)
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError):
            raise InputError(
                f"{path} is damaged or is not from simstudy. Move it away and run the study "
                "again, which reuses every stored record."
            ) from None
        return stored

    def _set_aside(self) -> None:
        outputs = [self.path / name for name in OUTPUTS if (self.path / name).exists()]
        if outputs:
            folder = self.path / "earlier" / datetime.now(UTC).strftime("%Y-%m-%dT%H%M%S.%f")
            folder.mkdir(parents=True, exist_ok=True)
            if self.exists:
                write_text(folder / MANIFEST, (self.path / MANIFEST).read_text())
            for path in outputs:
                with suppress(FileNotFoundError):
                    path.rename(folder / path.name)
