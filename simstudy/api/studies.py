"""Run a study, plan its size, check it, draw its data, or look into one fit of its run."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import xarray as xr

from simstudy.api.arguments import checked
from simstudy.api.jobs import Place, ProgressReporter, compute, finishes, folder_for, prepared
from simstudy.api.publishing import (
    REPRODUCTION,
    Finished,
    publish,
    report_on,
    show_findings_in_notebooks,
)
from simstudy.core.errors import InputError
from simstudy.runner import replays
from simstudy.runner.backends.local import Local
from simstudy.runner.forecast import Check
from simstudy.runner.runner import Backend, Runner
from simstudy.runner.shards import Shard
from simstudy.runner.store.directory import Overview, RunDirectory
from simstudy.runner.work import source_of
from simstudy.study.files import bundled_studies
from simstudy.study.seeds import Seeds
from simstudy.study.study import Study

if TYPE_CHECKING:
    from simstudy.planning.result import PlanResult


@checked
def run(
    study: Study | Place,
    out: Place | None = None,
    *,
    replicates: int | None = None,
    jobs: int | None = None,
    on: Backend | None = None,
    shard: str | None = None,
    progress: bool | ProgressReporter = True,
) -> xr.Dataset:
    """Run a simulation study.

    Parameters
    ----------
    study : Study, str or path
        A study, the path of a study file, or the name of a bundled one.
    out : str or path, optional
        A folder for the store, results.nc and the report. A run there resumes, and computes only
        what is new. Without one, nothing is kept.
    replicates : int, optional
        In place of the study's own number, or of its stopping rule.
    jobs : int, optional
        The number of processes; by default one for each core. The numbers do not depend on it.
    on : Slurm or Dask, optional
        Where to run, in place of this machine.
    shard : str, optional
        Such as "2/8": compute only the second of eight parts, into `out`.
    progress : bool, default True
        Whether to show progress on standard error.

    Returns
    -------
    xarray.Dataset
        Each measure, by swept field, model and replicate. A shard or a detached run has no results
        yet, so its Dataset holds only the coordinates and the true values.

    Examples
    --------
    >>> import simstudy
    >>> scenario = simstudy.Scenario(n_train=200, n_test=500, covariates=2, linear="x1")
    >>> study = simstudy.Study(scenario, {"cox": "cox", "oracle": "oracle"}, replicates=3)
    >>> simstudy.run(study, jobs=1, progress=False)["c_index"].sizes
    Frozen({'model': 2, 'replicate': 3})
    """
    backend, part, reporter = on or Local(jobs), Shard.read(shard), ProgressReporter.of(progress)
    if part and out is None:
        raise InputError("a shard needs `out`, the folder that keeps it")
    with folder_for(out, backend) as folder:
        (stored,) = compute({folder: prepared(study, replicates)}, backend, part, reporter).values()
        if not finishes(backend, part):
            return stored.manifest.layout.frame
        with reporter.listening():
            results = stored.results()
            if out is not None:
                (published,) = publish([Finished(folder, stored, results)], backend.processes)
                reporter.finished(published, [stored])
    show_findings_in_notebooks()
    return results


@checked
def reproduce(
    out: Place,
    *,
    replicates: int | None = None,
    jobs: int | None = None,
    on: Backend | None = None,
    shard: str | None = None,
    progress: bool | ProgressReporter = True,
) -> None:
    """Run the three published experiments, each in a folder under `out`, and write an overview.

    The other parameters are those of `run`.
    """
    backend, part, reporter = on or Local(jobs), Shard.read(shard), ProgressReporter.of(progress)
    runs = compute(reproduction(Path(out), replicates), backend, part, reporter)
    if finishes(backend, part):
        reporter.finished(report_on(runs, Path(out), backend.processes), runs.values())


def reproduction(folder: Path, replicates: int | None) -> dict[Path, Study]:
    """The three published experiments, each with a folder of its own."""
    Overview(folder, REPRODUCTION).check()
    return {folder / name: prepared(bundled_studies()[name], replicates) for name in REPRODUCTION}


@checked
def check(study: Study | Place, progress: bool | ProgressReporter = True) -> Check:
    """Validate a study, and find what its cells imply and what it will cost."""
    from simstudy.kernels.waiting import around_compiling
    from simstudy.planning.preparation import evaluating_targets

    study = prepared(study)
    if study.plan:
        return Check.of(evaluating_targets(study), timed=False)
    with around_compiling(ProgressReporter.of(progress).progress().compiling):
        return Check.of(study, timed=True)


@checked
def draw(
    study: Study | Place, *, replicate: int = 1, cell: int = 1, test: bool = False
) -> pd.DataFrame:
    """The very data that a run trains on, or tests on.

    Parameters
    ----------
    study : Study, str or path
        As for `run`.
    replicate, cell : int, default 1
        Which data. Both count from 1, and cells are in the order that `simstudy check` lists.
    test : bool, default False
        Give the test data, in place of the training data.

    Returns
    -------
    pandas.DataFrame
        The covariates, and then the outcome.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study(simstudy.Scenario(n_train=200, covariates=2, linear="x1"))
    >>> list(simstudy.draw(study))
    ['x1', 'x2', 'time', 'event']
    """
    study = prepared(study)
    if not 1 <= cell <= len(study.cells):
        raise InputError(f"cell: should be from 1 to {len(study.cells):,}, but is {cell}")
    data = source_of(study.cells[cell - 1]).draw(replicate, Seeds(study.seed))
    return (data.test if test else data.train).table()


@checked
def replay(folder: Place, model: str, *, replicate: int = 1, cell: int = 1) -> replays.Replay:
    """Make one fit of a stored run ready to run again, in this process.

    Parameters
    ----------
    folder : str or path
        The run's folder.
    model : str
        The model's name in the study.
    replicate, cell : int, default 1
        Which fit. Both count from 1.

    Returns
    -------
    Replay
        Its `data` are what the model saw. `fit()` fits it again, and raises whatever it raised.
        The `model` of what that returns is the fitted pipeline.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study(simstudy.Scenario(n_train=200, covariates=2), {"cox": "cox"})
    >>> _ = simstudy.run(study, "results/small", replicates=2, jobs=1, progress=False)
    >>> simstudy.replay("results/small", "cox", replicate=2).fit().model["fit"].terms_
    ['x1', 'x2']
    """
    return replays.replay(RunDirectory(Path(folder)), model, replicate, cell)


@checked
def plan(
    study: Study | Place,
    out: Place | None = None,
    *,
    n: int | None = None,
    jobs: int | None = None,
    on: Backend | None = None,
    progress: bool | ProgressReporter = True,
) -> "PlanResult":
    """Find by simulation the sample size that each model needs.

    Parameters
    ----------
    study : Study, str or path
        A study with a `plan`, the path of its file, or the name of a bundled one.
    out : str or path, optional
        A folder for the store, plan.json and the report. A plan there resumes.
    n : int, optional
        Do not search, but say what so many patients give.
    jobs, on, progress
        As for `run`.

    Returns
    -------
    PlanResult
        Its `models` hold each model's size, and its `fits` every simulated study.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study(
    ...     simstudy.Scenario(covariates=2, linear="x1"),
    ...     {"cox": "cox"},
    ...     plan={"targets": {"c_index_gap": {"at_most": 0.02}}},
    ... )
    >>> result = simstudy.plan(study, n=100, jobs=1, progress=False)
    >>> result.models["cox"]["given"]["reaches_aim"]
    True
    """
    from simstudy.planning import planner

    backend = on or Local(jobs)
    reporter = ProgressReporter.of(progress)
    study = prepared(study)
    with folder_for(out, backend) as folder:
        runner = Runner(RunDirectory(folder), backend, reporter.progress(terse=True))
        with closing(backend):
            result = planner.plan(study, runner, n)
        if out is not None:
            finished = Finished(folder, runner.stored(), result.to_dataset())
            (published,) = publish([finished], backend.processes)
            reporter.finished(published)
    return result
