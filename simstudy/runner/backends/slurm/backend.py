"""Run as Slurm job arrays, through submitit. Progress is judged by the store alone."""

import math
import shlex
import sys
import uuid
from pathlib import Path
from time import monotonic, sleep
from typing import Any

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError, needs_extra
from simstudy.core.files import replacing, write_text
from simstudy.core.fingerprint import digest
from simstudy.runner.backends.base import Attempt, Backend
from simstudy.runner.backends.slurm import queue
from simstudy.runner.backends.slurm.jobs import live_tasks, raise_if_refused
from simstudy.runner.backends.slurm.profile import Profile, seconds_in
from simstudy.runner.backends.slurm.task import Assignment, run_task
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.layout import Layout
from simstudy.runner.store.tally import Tally

_TASK_SECONDS = 600  # long enough to be worth queueing for, and short enough to spread the work
_UNMEASURED_TASKS = 100
_PILOT_CELLS = 20


class Slurm(Backend):
    """`profile` is the path of a profile file, and `options` are any of its fields.

    With `detach`, a run returns once its jobs are submitted, and they requeue themselves.
    """

    def __init__(self, profile: Any = None, *, detach: bool = False, **options: Any) -> None:
        self.profile = Profile.load(profile and Path(profile), **options)
        self.detach = detach
        self._pace: dict[Path, float] = {}  # seconds for a fit, so a plan needs only one pilot
        needs_extra("submitit", "slurm")
        queue.require("srun")

    @property
    def attempts(self) -> int:
        return 1 if self.detach else 1 + self.profile.retries

    @property
    def waits(self) -> bool:
        return not self.detach

    def execute(self, attempt: Attempt) -> None:
        _, tally, directory, bar = attempt
        if jobs := sorted({task.job for task in live_tasks(directory, _tag(tally))}):
            bar.progress.say(f"Job {', '.join(jobs)} is still at work on this study.")
            if self.detach:
                return
            self._wait(jobs, attempt)
        measured = tally.finished.any() or directory.path in self._pace
        if self.waits and self.profile.array_size is None and not measured:
            self._run(_pilot(tally), attempt, "A pilot, to measure the cost")
        if tally.unfinished.any():
            self._run(tally.unfinished, attempt, "The work")
        if tally.finished.any():
            self._pace[directory.path] = float(tally.costs().max())

    def script(self, directory: RunDirectory) -> str:
        """The job script, as submitit would write it."""
        executor = self._executor(directory.scratch / "JOB")
        executor.parameters["map_count"] = self.profile.array_size or 1
        note = "# The array's size will follow from the measured cost.\n" * (
            not self.profile.array_size
        )
        return executor._make_submission_file_text(executor._submitit_command_str, "") + note

    def _run(self, wanted: NDArray, attempt: Attempt, what: str) -> None:
        work, tally, directory, bar = attempt
        cost = np.nan_to_num(tally.costs(), nan=self._pace.get(directory.path, np.nan))
        owner = self._deal(wanted, tally.layout, cost)
        folder = directory.scratch.resolve() / f"{_tag(tally)}-{uuid.uuid4().hex[:6]}"
        assignment = Assignment(
            work,
            tally.replicates,
            owner,
            tally.status,
            directory.path.resolve(),
            self.profile,
            self.detach,
        )
        with replacing(folder / "assignment.pickle") as file:
            _ByReference(file).dump(assignment)
        job = self._submit(folder, tasks := int(owner.max()) + 1, work.procedure.versions)
        bar.progress.say(f"{what}: job {job}, of {tasks} task(s), with logs in {folder}")
        if self.waits:
            self._wait([job], attempt)
            if (tally.unfinished & wanted).any():
                raise_if_refused(folder)

    def _deal(self, wanted: NDArray, layout: Layout, cost: NDArray) -> NDArray:
        """Each record's task. Replicates of a cell are dealt out like cards, the dearest first."""
        seconds = np.zeros((len(layout.rows), wanted.shape[1]))
        np.add.at(
            seconds, layout.cell_of_row, wanted * np.nan_to_num(cost, nan=1)[:, None].clip(1e-6)
        )
        share = self.profile.cpus * min(self.profile.working_seconds / 2, _TASK_SECONDS)
        draws = int(np.count_nonzero(seconds))
        if np.isnan(cost).all():
            needed = min(_UNMEASURED_TASKS, math.ceil(draws / (_PILOT_CELLS * self.profile.cpus)))
        else:
            needed = math.ceil(seconds.sum() / share)
        tasks = min(self.profile.array_size or needed, draws, queue.max_array_size())
        rank = np.argsort(np.argsort(-seconds.ravel(), kind="stable")).reshape(seconds.shape)
        task = (rank % tasks).astype(np.int32)
        return np.where(wanted, task[layout.cell_of_row], -1)

    def _executor(self, folder: Path) -> Any:
        profile, submitit = self.profile, needs_extra("submitit", "slurm")
        executor = submitit.SlurmExecutor(folder, python=shlex.quote(sys.executable))
        executor.update_parameters(
            job_name="simstudy",
            partition=profile.partition,
            account=profile.account,
            time=math.ceil(seconds_in(profile.time) / 60),
            mem=profile.memory,
            cpus_per_task=profile.cpus,
            array_parallelism=profile.throttle or 10**6,
            setup=list(profile.setup),
            additional_parameters={name: value or True for name, value in profile.sbatch.items()},
            wckey=None,
            stderr_to_stdout=True,
            use_srun=False,  # one process needs no job step, and so keeps all of the task's CPUs
        )
        return executor

    def _submit(self, folder: Path, tasks: int, versions: dict[str, str]) -> str:
        executor = self._executor(folder)
        arguments = [versions] * tasks, [folder / "assignment.pickle"] * tasks, range(tasks)
        try:
            job = executor.map_array(run_task, *arguments)[0].job_id.partition("_")[0]
        except RuntimeError as error:
            raise InputError(f"Slurm refused the job: {str(error).strip()}") from None
        write_text(folder / "job", job)
        return job

    def _wait(self, jobs: list[str], attempt: Attempt) -> None:
        _, tally, directory, bar = attempt
        start = monotonic()
        try:
            while True:
                waiting = queue.queued(jobs)
                left = np.count_nonzero(tally.unfinished)
                tally.read(directory.store)
                bar.advance(int(left - np.count_nonzero(tally.unfinished)))
                if not waiting:
                    return
                if all(task.hopeless for task in waiting):
                    raise InputError(
                        f"Slurm will never start job {waiting[0].job}: {waiting[0].reason}. Check "
                        "the time, memory and CPUs against the partition's limits."
                    )
                sleep(min(max((monotonic() - start) / 20, 0.5), 30))
        except BaseException:
            queue.cancel(jobs)
            raise


class _ByReference(cloudpickle.Pickler):
    """Scratch files hold no row of a user's table: a task reads the table's own file."""

    def reducer_override(self, value: Any) -> Any:
        if hasattr(type(value), "__reduce_by_reference__"):
            return value.__reduce_by_reference__()
        return super().reducer_override(value)


def _tag(tally: Tally) -> str:
    """Jobs with one tag were asked for the same records."""
    return digest(str([tally.layout.keys, tally.replicates]))[:8]


def _pilot(tally: Tally) -> NDArray:
    """The first wanted replicate of some evenly spaced cells."""
    first = tally.unfinished & (np.cumsum(tally.unfinished, axis=1) == 1)
    cells = np.linspace(0, len(tally.layout.rows) - 1, _PILOT_CELLS).round()
    return first & np.isin(tally.layout.cell_of_row, cells)[:, None]
