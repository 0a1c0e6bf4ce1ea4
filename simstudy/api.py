"""The jobs, from a study to its results and report. The command line only parses and prints."""

import json
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from simstudy.cohort.resampling import Resampling
from simstudy.cohort.tables import TableSpec
from simstudy.core.errors import InputError, suggest
from simstudy.exploration import explore as exploration
from simstudy.exploration.explore import Exploration
from simstudy.kernels.warm import warm_up
from simstudy.planning import planner
from simstudy.planning.result import PlanResult
from simstudy.report.cohort.document import explore_report
from simstudy.report.document import Document
from simstudy.report.plan.document import plan_report
from simstudy.report.study.document import overview, study_report
from simstudy.runner import replays, shards
from simstudy.runner.backends.base import Backend
from simstudy.runner.backends.local import Local
from simstudy.runner.backends.slurm.backend import Slurm
from simstudy.runner.progress import Progress
from simstudy.runner.runner import Runner
from simstudy.runner.shards import Shard
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.names import PLAN
from simstudy.runner.store.overview import Overview
from simstudy.runner.store.reading import StoredRun
from simstudy.runner.work import source_of
from simstudy.study.comparison import comparison
from simstudy.study.evaluate import Evaluate
from simstudy.study.files import bundled_studies, load_study
from simstudy.study.seeds import Seeds
from simstudy.study.study import Study

REPRODUCTION = ("nonlinearity", "events", "calibration")
Place = str | PathLike[str]


class Published(NamedTuple):
    document: Document
    folder: Path  # under earlier/, if another study took the folder while this one ran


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
            publish(runner.directory, runner.stored(), results)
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
            publish(runner.directory, runner.stored(), result.to_dataset())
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
    if out is not None:
        RunDirectory(Path(out)).check_for_exploration()
    cohort = TableSpec(table=table, **reading).cohort  # type: ignore[arg-type]
    warm_up(Progress().compiling)
    found = exploration.explore(cohort, seed, tree)
    if out is not None:
        publish_exploration(Path(out), found)
    return found


def publish_exploration(folder: Path, found: Exploration) -> Published:
    document = explore_report(found)
    place = RunDirectory(folder).publish_exploration(uuid.uuid4().hex, document.files())
    return Published(document, place)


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
    Overview(folder, REPRODUCTION).check()
    return {folder / name: prepared(bundled_studies()[name], replicates) for name in REPRODUCTION}


def compute(
    studies: dict[Path, Study], backend: Backend, shard: Shard | None = None
) -> dict[Path, StoredRun]:
    """Fill the studies' stores: in whole, or with a shard, or by jobs that are left to run."""
    for folder, study in studies.items():
        RunDirectory(folder).check(variable.name for variable in study.variables)
    runs = {}
    for folder, study in studies.items():
        runner = Runner(RunDirectory(folder), backend, Progress())
        if backend.waits and not shard:
            runner.finish(study)
        else:
            runner.start(study, shard)
        runs[folder] = runner.stored()
    for folder, stored in runs.items():
        if (place := RunDirectory(folder).place_of(stored.manifest).path) != folder:
            Progress().say(f"Another study has taken {folder}, so this one is kept in {place}.")
    return runs


def runs_in(folder: Path) -> list[RunDirectory]:
    """The folder's own run, or else those of the reproduction in it."""
    own = RunDirectory(folder)
    return [own] if own.exists else Overview(folder, REPRODUCTION).runs or [own]


def merge(folders: Sequence[Path], out: Path) -> Published:
    """Join shards that were written to several folders, and report on them."""
    groups: dict[Path, list[RunDirectory]] = {}
    for folder in folders:
        for source in runs_in(folder):
            groups.setdefault(out / source.path.relative_to(folder), []).append(source)
    if out not in groups:
        Overview(out, REPRODUCTION).check()
    elif len(groups) > 1:
        raise InputError("a reproduction cannot be merged with a single study.")
    for target, sources in groups.items():
        shards.shared_manifest(sources, RunDirectory(target))
    for target, sources in groups.items():
        shards.merge(sources, RunDirectory(target))
    return report(out)


def report(folder: Path) -> Published:
    """Assemble results.nc and the report from what is stored."""
    directories = runs_in(folder)
    runs = {directory.path: directory.stored() for directory in directories}
    if folder not in runs:
        Overview(folder, REPRODUCTION).check()
    for directory in directories:
        directory.check_outputs()
    return report_on(runs, folder)


def report_on(runs: dict[Path, StoredRun], folder: Path) -> Published:
    """Publish the folder's own run; or each of the runs in it, and their overview."""
    if folder in runs:
        return publish(RunDirectory(folder), runs[folder], runs[folder].results())
    reports = {}
    for path, stored in runs.items():
        results = stored.results()
        document, place = publish(RunDirectory(path), stored, results)
        reports[place.relative_to(folder).as_posix()] = results, document
    if taken := [name for name in reports if name not in REPRODUCTION]:
        raise InputError(f"another study has taken {folder}. This one is in {', '.join(taken)}.")
    lead = "The published Cox-versus-forest experiments, run again."
    document = overview("Cox regression or a random survival forest?", lead, reports)
    Overview(folder, REPRODUCTION).publish(document.files())
    return Published(document, folder)


def publish(directory: RunDirectory, stored: StoredRun, results: xr.Dataset) -> Published:
    """Write results.nc and the report."""
    if stored.manifest.is_plan:
        result = PlanResult.from_dataset(results)
        document = plan_report(result)
        files = document.files() | {PLAN: json.dumps(result.summary, indent=2).encode()}
    else:
        document = study_report(results)
        files = document.files()
    return Published(document, directory.publish(stored.manifest, results, files))


@contextmanager
def _runner(out: Place | None, backend: Backend, progress: Progress) -> Iterator[Runner]:
    if out is None and isinstance(backend, Slurm):
        raise InputError("a run on Slurm needs `out`, a folder that the compute nodes can see")
    if out is not None:
        yield Runner(RunDirectory(Path(out)), backend, progress)
        return
    with TemporaryDirectory() as scratch:
        yield Runner(RunDirectory(Path(scratch)), backend, progress)
