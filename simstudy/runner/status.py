"""How far a stored run has come, and what Slurm has of it."""

import shutil
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from simstudy.runner.backends.slurm.jobs import live_tasks, unfinished_logs
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.reading import StoredRun
from simstudy.runner.store.records import Status

_TROUBLED = [Status.FAILED, Status.LOST]


class Failure(NamedTuple):
    """A fit that failed or was lost, as `replay` names it."""

    model: str
    cell: int
    replicate: int


class QueueStatus(NamedTuple):
    tasks: int  # queued or running
    busy_cpus: int
    failed_logs: list[Path]

    @classmethod
    def of(cls, directory: RunDirectory) -> Self:
        tasks = live_tasks(directory) if shutil.which("squeue") else []
        live = {f"{task.name}_0_log.out" for task in tasks}
        return cls(
            tasks=len(tasks),
            busy_cpus=sum(task.cpus for task in tasks if task.running),
            failed_logs=[log for log in unfinished_logs(directory.scratch) if log.name not in live],
        )


class RunStatus(NamedTuple):
    folder: Path
    title: str
    counts: dict[str, list[int]]  # for each model, its fits of each `Status`
    unfinished: int
    seconds_left: float  # on one core; NaN until a fit of each model has been timed
    is_round: bool  # whether all this is of one round, after which the run decides on more
    has_results: bool  # whether results.nc is there
    first_failure: Failure | None
    queue: QueueStatus | None  # if the run is unfinished, and was ever on Slurm

    @classmethod
    def of(cls, directory: RunDirectory) -> Self:
        run = directory.stored()
        layout = run.manifest.layout
        by_model = run.counts[layout.rows].sum(axis=0).tolist()
        unfinished = int(run.unfinished[layout.rows].sum())
        on_slurm = unfinished and directory.scratch.is_dir()
        return cls(
            folder=directory.path,
            title=layout.frame.attrs["title"],
            counts=dict(zip(layout.frame["model"].values.tolist(), by_model, strict=True)),
            unfinished=unfinished,
            seconds_left=float(run.tally.costs() @ run.unfinished) if unfinished else 0.0,
            is_round=not run.manifest.kind.is_whole,
            has_results=run.saved is not None,
            first_failure=_first_failure(run) if run.manifest.kind.is_whole else None,
            queue=QueueStatus.of(directory) if on_slurm else None,
        )

    @property
    def total(self) -> int:
        return sum(map(sum, self.counts.values()))


def _first_failure(run: StoredRun) -> Failure | None:
    layout = run.manifest.layout
    troubled = run.counts[:, _TROUBLED].sum(axis=1)[layout.rows]
    if not troubled.any():
        return None
    cell, model = np.argwhere(troubled)[0].tolist()
    status = run.tally.status[layout.rows[cell, model]]
    replicate = run.tally.replicates[int(np.isin(status, _TROUBLED).argmax())]
    return Failure(str(layout.frame["model"].values[model]), cell + 1, replicate)
