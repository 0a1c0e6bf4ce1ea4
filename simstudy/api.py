"""The jobs, from a study to its results and report. The command line only parses and prints."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import xarray as xr

from simstudy.core.errors import InputError
from simstudy.report.document import Document
from simstudy.report.study_report import overview, study_report
from simstudy.runner.backend import Backend
from simstudy.runner.directory import RunDirectory
from simstudy.runner.local import Local
from simstudy.runner.progress import Progress
from simstudy.runner.runner import Runner
from simstudy.runner.work import source_of
from simstudy.study.files import bundled_studies, load_study
from simstudy.study.seeds import Seeds
from simstudy.study.study import Study

REPRODUCTION = ("nonlinearity", "events", "calibration")


def run(
    study: Study | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    replicates: int | None = None,
    jobs: int | None = None,
    progress: bool = True,
) -> xr.Dataset:
    """Run a study and return its results.

    Parameters
    ----------
    study
        A `Study`, the path of a study file, or the name of a bundled one.
    out
        A folder for the store, results.nc and the report. A run there resumes, and computes only
        what is new. Without one, nothing is kept.
    replicates
        In place of the study's own number, or of its stopping rule.
    jobs
        The number of processes; by default one for each core. The numbers do not depend on it.
    """
    study = prepared(study, replicates)
    with _folder(out) as folder:
        results = Runner(RunDirectory(folder), Local(jobs), Progress(progress)).run(study)
    if out is not None:
        publish(folder, results)
    return results


def draw(
    study: Study | str | PathLike[str], *, replicate: int = 1, cell: int = 1, test: bool = False
) -> pd.DataFrame:
    """The very data that a run trains on, or tests on. Replicates and cells count from 1."""
    study = prepared(study)
    if not 1 <= cell <= len(study.cells):
        raise InputError(f"cell: should be from 1 to {len(study.cells):,}, but is {cell}")
    data = source_of(study.cells[cell - 1]).draw(replicate, Seeds(study.seed))
    X, y, _ = data.test if test else data.train
    return X.assign(time=y["time"], event=y["event"].astype(int))


def prepared(study: Study | str | PathLike[str], replicates: int | None = None) -> Study:
    study = study if isinstance(study, Study) else load_study(study)
    return study if replicates is None else study.replace(replicates=replicates)


def publish(folder: Path, results: xr.Dataset) -> Document:
    """Write results.nc and the report."""
    RunDirectory(folder).save(results)
    document = study_report(results)
    document.write(folder)
    return document


def reproduce(folder: Path, replicates: int | None, backend: Backend, progress: Progress) -> None:
    """Run the three published experiments, each in a folder of its own."""
    studies = {name: prepared(bundled_studies()[name], replicates) for name in REPRODUCTION}
    if RunDirectory(folder).exists:
        raise InputError(f"{folder} holds another study's run. Choose another folder.")
    if not any(each.exists for each in runs_in(folder)):
        RunDirectory(folder).check_free()
    for name, study in studies.items():
        Runner(RunDirectory(folder / name), backend, progress).run(study)


def runs_in(folder: Path) -> list[RunDirectory]:
    """The folder's own run, or else those of the reproduction in it."""
    inner = [RunDirectory(folder / name) for name in REPRODUCTION]
    own = RunDirectory(folder)
    return [own] if own.exists else [each for each in inner if each.exists] or [own]


def report(folder: Path) -> Document:
    """Assemble results.nc and the report from what is stored."""
    reports = {}
    for directory in runs_in(folder):
        results = directory.results()
        reports[directory.path.name] = results, publish(directory.path, results)
        if directory.path == folder:
            return reports[folder.name][1]
    lead = "The published Cox-versus-forest experiments, run again."
    document = overview("Cox regression or a random survival forest?", lead, reports)
    document.write(folder)
    return document


@contextmanager
def _folder(out: str | PathLike[str] | None) -> Iterator[Path]:
    if out is not None:
        yield Path(out)
        return
    with TemporaryDirectory() as scratch:
        yield Path(scratch)
