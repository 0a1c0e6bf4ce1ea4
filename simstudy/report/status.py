"""Short accounts for the terminal: of a study before it runs, and of a run under way."""

import shlex
import shutil
from collections.abc import Iterator

import numpy as np

from simstudy.analysis.results import STATUSES
from simstudy.core import wording
from simstudy.planning.planner import evaluating_targets
from simstudy.report.document import Block, Table
from simstudy.runner.backends.slurm.jobs import live_tasks, unfinished_logs
from simstudy.runner.forecast import forecast
from simstudy.runner.progress import duration
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.reading import StoredRun
from simstudy.runner.store.records import Status
from simstudy.runner.work import Work
from simstudy.study.study import Study

_MOST_CELLS = 60


def check_blocks(study: Study, cores: int) -> Iterator[Block]:
    """What each cell implies, and what the run will cost."""
    if study.plan:
        yield from _check_plan(study)
        return
    work = Work.of(study)
    yield from _implied(study, work)
    cost, replicates = forecast(work), study.checkpoints[-1]
    seconds = cost.core_seconds * replicates
    yield (
        f"\nEstimated time: {duration(seconds)} on one core, or {duration(seconds / cores)} on "
        f"{wording.count(cores, 'core')}, and some seconds to start and to write the report."
    )
    yield from (f"In a trial replicate, {problem}" for problem in cost.problems)


def _check_plan(study: Study) -> Iterator[Block]:
    probe = evaluating_targets(study)
    yield from _implied(probe, Work.of(probe))
    yield (
        "\nRows and events are for illustration. The plan fits each model about 2,500 times in "
        "each cell."
    )


def _implied(study: Study, work: Work) -> Iterator[Block]:
    swept, replicates = study.sweep.coordinates, wording.count(study.checkpoints[-1], "replicate")
    length = "a plan" if study.plan else f"up to {replicates}" if study.until else replicates
    yield (
        f"{study.title}\nThe study is valid: {wording.count(len(study.cells), 'cell')}, "
        f"{wording.count(len(study.models), 'model')} ({', '.join(study.models)}) and "
        f"{length}. "
        f"Measures: {', '.join(study.measures)}."
    )
    implied = [source.implied() for source in work.sources[:_MOST_CELLS]]
    places = zip(np.ndindex(*map(len, swept.values())), implied, strict=False)
    rows = [
        [wording.level(labels[index]) for labels, index in zip(swept.values(), place, strict=True)]
        + [wording.number(value, 0 if isinstance(value, int) else 3) for value in each.values()]
        for place, each in places
    ]
    yield Table(
        "Expected values", [*swept, *implied[0]], rows, omitted=len(work.sources) - len(rows)
    )


def status_blocks(directory: RunDirectory) -> Iterator[Block]:
    run = directory.stored()
    layout = run.manifest.layout
    by_model = run.counts[layout.rows].sum(axis=0)
    rows = [
        [str(name), *(f"{count:,}" for count in each)]
        for name, each in zip(layout.frame["model"].values, by_model, strict=True)
    ]
    yield Table(f"{layout.frame.attrs['title']} ({directory.path})", ["model", *STATUSES], rows)
    if not run.manifest.is_plan and (command := _replay_command(directory, run)):
        yield f"To see a failure again: {command}"
    if not run.unfinished.any():
        if run.manifest.is_plan and not run.saved:
            yield "This round of the plan is stored, and more are to come."
        else:
            yield f"Finished: all {by_model.sum():,} fits are stored."
        return
    yield (
        f"Unfinished: {run.unfinished[layout.rows].sum():,} of {by_model.sum():,} fits are still "
        "to do."
    )
    if run.saved:
        yield "`simstudy report` also keeps whatever results.nc holds of them."
    if np.isfinite(seconds := float(run.tally.costs() @ run.unfinished)):
        scope = " in this round of the plan" if run.manifest.is_plan else ""
        yield f"Time left{scope}: about {duration(seconds)} on one core."
    if directory.scratch.is_dir():
        yield from _slurm_blocks(directory, seconds)


def _replay_command(directory: RunDirectory, run: StoredRun) -> str | None:
    """For the first fit that failed or was lost, if any."""
    layout = run.manifest.layout
    troubled = (run.counts[:, Status.FAILED] + run.counts[:, Status.LOST])[layout.rows]
    if not troubled.any():
        return None
    cell, model = np.argwhere(troubled)[0]
    status = run.tally.status[layout.rows[cell, model]]
    replicate = run.tally.replicates[int(np.isin(status, [Status.FAILED, Status.LOST]).argmax())]
    name = layout.frame["model"].values[model]
    options = ["--model", name, "--cell", cell + 1, "--replicate", replicate]
    return shlex.join(["simstudy", "replay", str(directory.path), *map(str, options)])


def _slurm_blocks(directory: RunDirectory, seconds: float) -> Iterator[Block]:
    tasks = live_tasks(directory) if shutil.which("squeue") else []
    if cpus := sum(task.cpus for task in tasks if task.running):
        yield (
            f"{cpus:,} CPUs are at work"
            + f", which leaves about {duration(seconds / cpus)}" * bool(np.isfinite(seconds))
            + "."
        )
    yield (
        f"Slurm has {wording.count(len(tasks), 'task')} queued or running."
        if tasks
        else "Slurm has no task of this run. Run the study again to resume it."
    )
    running = {task.name for task in tasks}
    failed = [
        log
        for log in unfinished_logs(directory.scratch)
        if log.name.removesuffix("_0_log.out") not in running
    ]
    yield from (f"Log of a task that did not finish: {log}" for log in failed[:5])
