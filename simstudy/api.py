"""The jobs, from a study to its results and report. The command line only parses and prints."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import xarray as xr

from simstudy.cohort.resampling import Resampling
from simstudy.cohort.tables import TableSpec
from simstudy.core.errors import InputError, suggest
from simstudy.core.files import write_text
from simstudy.exploration import explore as exploration
from simstudy.exploration.explore import Exploration
from simstudy.kernels.warm import warm_up
from simstudy.planning import planner
from simstudy.planning.result import PlanResult
from simstudy.report.document import Document
from simstudy.report.explore_report import explore_report
from simstudy.report.plan_report import plan_report
from simstudy.report.study_report import overview, study_report
from simstudy.runner import replays
from simstudy.runner.backends.base import Backend
from simstudy.runner.backends.local import Local
from simstudy.runner.backends.slurm.backend import Slurm
from simstudy.runner.progress import Progress
from simstudy.runner.runner import Runner
from simstudy.runner.shards import Shard
from simstudy.runner.store.directory import RESULTS, RunDirectory
from simstudy.runner.work import source_of
from simstudy.study.comparison import comparison
from simstudy.study.evaluate import Evaluate
from simstudy.study.files import bundled_studies, load_study
from simstudy.study.seeds import Seeds
from simstudy.study.study import Study

REPRODUCTION = ("nonlinearity", "events", "calibration")
Place = str | PathLike[str]


def run(
    study: Study | Place,
    out: Place | None = None,
    *,
    replicates: int | None = None,
    jobs: int | None = None,
    on: Backend | None = None,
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
    on
        `Slurm(...)` or `Dask(...)`, in place of this machine.
    """
    with _runner(out, on or Local(jobs), Progress(progress)) as runner:
        results = runner.run(prepared(study, replicates))
    if out is not None:
        publish(Path(out), results)
    return results


def plan(
    study: Study | Place,
    out: Place | None = None,
    *,
    n: int | None = None,
    jobs: int | None = None,
    on: Backend | None = None,
    progress: bool = True,
) -> PlanResult:
    """Find the size that each model needs; or with `n`, what each gives with so many patients.

    The other parameters are those of `run`.
    """
    with _runner(out, on or Local(jobs), Progress(progress, terse=True)) as runner:
        result = planner.plan(prepared(study), runner, n)
    if out is not None:
        publish(Path(out), result.to_dataset())
    return result


def compare(
    table: pd.DataFrame | Place,
    out: Place | None = None,
    *,
    jobs: int | None = None,
    on: Backend | None = None,
    progress: bool = True,
    **options: Any,
) -> xr.Dataset:
    """Compare models on a table, by resampling it.

    `options` are the fields of a study's [data] and [evaluate], and `models`, `screen` and `seed`.
    """
    return run(comparison_of(table, **options), out, jobs=jobs, on=on, progress=progress)


def comparison_of(table: pd.DataFrame | Place, **options: Any) -> Study:
    """The study that `compare` runs."""
    known = [*Resampling.model_fields, *Evaluate.model_fields, "models", "screen", "seed"]
    if unknown := options.keys() - set(known):
        raise InputError(f"unknown option {min(unknown)!r}. {suggest(min(unknown), known)}")
    reading = {name: options.pop(name) for name in Resampling.model_fields if name in options}
    return comparison(Resampling(table=table, **reading), **options)  # type: ignore[arg-type]


def explore(
    table: pd.DataFrame | Place,
    out: Place | None = None,
    *,
    tree: str | None = None,
    seed: int = 1,
    **reading: Any,
) -> Exploration:
    """Describe a table, and fit a regression, a tree and a forest to all of it."""
    cohort = TableSpec(table=table, **reading).cohort  # type: ignore[arg-type]
    warm_up(Progress().compiling)
    found = exploration.explore(cohort, seed, tree)
    if out is not None:
        publish_exploration(Path(out), found)
    return found


def publish_exploration(folder: Path, found: Exploration) -> Document:
    document = explore_report(found)
    RunDirectory(folder).claim(".explored")
    document.write(folder)
    return document


def draw(
    study: Study | Place, *, replicate: int = 1, cell: int = 1, test: bool = False
) -> pd.DataFrame:
    """The very data that a run trains on, or tests on. Replicates and cells count from 1."""
    study = prepared(study)
    if not 1 <= cell <= len(study.cells):
        raise InputError(f"cell: should be from 1 to {len(study.cells):,}, but is {cell}")
    data = source_of(study.cells[cell - 1]).draw(replicate, Seeds(study.seed))
    return (data.test if test else data.train).table()


def replay(folder: Place, model: str, *, replicate: int = 1, cell: int = 1) -> replays.Replay:
    """One fit of a stored run: its `data`, and `fit()` to run it again in this process."""
    return replays.replay(RunDirectory(Path(folder)), model, replicate, cell)


def prepared(study: Study | Place, replicates: int | None = None) -> Study:
    study = study if isinstance(study, Study) else load_study(study)
    return study if replicates is None else study.replace(replicates=replicates)


def reproduction(folder: Path, replicates: int | None) -> dict[Path, Study]:
    """The three published experiments, each with a folder of its own."""
    if RunDirectory(folder).exists:
        raise InputError(f"{folder} holds another study's run. Choose another folder.")
    if not any(each.exists for each in runs_in(folder)):
        RunDirectory(folder).check_free()
    return {folder / name: prepared(bundled_studies()[name], replicates) for name in REPRODUCTION}


def compute(studies: dict[Path, Study], backend: Backend, shard: Shard | None = None) -> bool:
    """Fill the studies' stores, and say whether a report is due."""
    whole = backend.waits and not shard
    for folder, study in studies.items():
        runner = Runner(RunDirectory(folder), backend, Progress())
        runner.finish(study) if whole else runner.start(study, shard)
    return whole


def runs_in(folder: Path) -> list[RunDirectory]:
    """The folder's own run, or else those of the reproduction in it."""
    own, inner = RunDirectory(folder), [RunDirectory(folder / name) for name in REPRODUCTION]
    return [own] if own.exists else [each for each in inner if each.exists] or [own]


def report(folder: Path) -> Document:
    """Assemble results.nc and the report from what is stored."""
    reports = {}
    for directory in runs_in(folder):
        results = _stored_results(directory)
        document = publish(directory.path, results)
        if directory.path == folder:
            return document
        reports[directory.path.name] = results, document
    lead = "The published Cox-versus-forest experiments, run again."
    document = overview("Cox regression or a random survival forest?", lead, reports)
    document.write(folder)
    return document


def publish(folder: Path, results: xr.Dataset) -> Document:
    """Write results.nc and the report."""
    RunDirectory(folder).save(results)
    if "plan" in results.attrs:
        result = PlanResult.from_dataset(results)
        write_text(folder / "plan.json", json.dumps(result.summary, indent=2))
        document = plan_report(result)
    else:
        document = study_report(results)
    document.write(folder)
    return document


def _stored_results(directory: RunDirectory) -> xr.Dataset:
    if directory.manifest().spans is None:
        return directory.results()
    if not (directory.path / RESULTS).exists():
        raise InputError(
            f"the plan in {directory.path} is unfinished. Run `simstudy plan` again to resume it."
        )
    return xr.load_dataset(directory.path / RESULTS)


@contextmanager
def _runner(out: Place | None, backend: Backend, progress: Progress) -> Iterator[Runner]:
    if out is None and isinstance(backend, Slurm):
        raise InputError("a run on Slurm needs `out`, a folder that the compute nodes can see")
    if out is not None:
        yield Runner(RunDirectory(Path(out)), backend, progress)
        return
    with TemporaryDirectory() as scratch:
        yield Runner(RunDirectory(Path(scratch)), backend, progress)
