"""A run directory: the latest study, the store, and the outputs made from them."""

import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from simstudy.core.errors import InputError
from simstudy.core.files import replacing, write_text
from simstudy.runner.assemble import Layout, assemble
from simstudy.runner.store import FORMAT, Store, check_format

MANIFEST, RESULTS = "study.json", "results.nc"
OUTPUTS = (RESULTS, "report.html", "report.md", "figures", "tables")


class Manifest(NamedTuple):
    layout: Layout
    replicates: int


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.store = Store(path / "parts")

    @property
    def exists(self) -> bool:
        return (self.path / MANIFEST).is_file()

    def manifest(self) -> Manifest:
        stored = self._stored()
        return Manifest(Layout.from_json(stored["layout"]), stored["replicates"])

    def adopt(self, layout: Layout, replicates: int) -> None:
        """Make this the latest study. The outputs of a different one move to `earlier/`."""
        stored = {"format": FORMAT, "replicates": replicates, "layout": layout.to_json()}
        if self.exists:
            before, now = self._stored()["layout"], stored["layout"]
            if _identity(before) != _identity(now):
                self._set_aside()
        elif not any(self.store.folder.glob("*.npz")):
            self.check_free()
        write_text(self.path / MANIFEST, json.dumps(stored))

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
        layout, replicates = self.manifest()
        return assemble(layout, range(1, replicates + 1), self.store.read())

    def save(self, results: xr.Dataset) -> None:
        with replacing(self.path / RESULTS) as file:  # given an open file, HDF5 takes no lock
            results.to_netcdf(file, engine="h5netcdf")  # type: ignore[call-overload]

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
            write_text(folder / MANIFEST, (self.path / MANIFEST).read_text())
            for path in outputs:
                with suppress(FileNotFoundError):
                    path.rename(folder / path.name)


def _identity(layout: Any) -> tuple[Any, ...]:
    return layout["keys"], layout["frame"]["attrs"]["study"]
