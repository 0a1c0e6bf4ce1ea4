"""What one task of a job array does, on a compute node."""

import os
import pickle
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from simstudy.runner.backends.local import Local
from simstudy.runner.backends.slurm import queue
from simstudy.runner.backends.slurm.profile import Profile
from simstudy.runner.progress import Progress
from simstudy.runner.provenance import require_same
from simstudy.runner.runner import Runner
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.records import Status
from simstudy.runner.store.tally import Tally
from simstudy.runner.work import Work


class Assignment(NamedTuple):
    """Written once for the whole array, to a scratch file."""

    work: Work
    replicates: Sequence[int]
    owner: NDArray  # keys by replicates: the task that computes each record, or -1
    status: NDArray  # of each record, when the array was submitted
    directory: Path
    profile: Profile
    detached: bool


class _Stop(BaseException):
    """The time is nearly up, or Slurm is taking the node back."""


def _stop(number: int, _: object) -> NoReturn:
    for each in (signal.SIGTERM, signal.SIGALRM):
        signal.signal(each, signal.SIG_IGN)
    raise _Stop(number)


def _turns(work: Work, tally: Tally) -> tuple[NDArray, ...]:
    """What may hang comes after what cannot, and what was lost before comes last."""
    isolated = np.array([[each.spec.isolated for each in cell] for cell in work.entrants])
    risky, lost = isolated[work.layout.owns][:, None], tally.status == Status.LOST
    return ~lost & ~risky, ~lost & risky, lost


def run_task(driver: dict[str, str], path: Path, task: int) -> None:
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)  # submitit's warning comes up to a minute early
    require_same(driver)
    work, replicates, owner, status, folder, profile, detached = pickle.loads(path.read_bytes())
    work = work.under(longest_fit=profile.working_seconds / 2)
    directory, tally = RunDirectory(folder), Tally(work.layout, replicates)
    tally.status[:] = status
    if restarts := int(os.environ.get("SLURM_RESTART_COUNT", 0)):
        tally.read(directory.store)
    runner = Runner(directory, Local(profile.cpus), Progress())
    try:
        signal.signal(signal.SIGTERM, _stop)
        signal.signal(signal.SIGALRM, _stop)
        signal.setitimer(signal.ITIMER_REAL, profile.working_seconds)
        for turn in _turns(work, tally):
            tally.wanted = turn & (owner == task)
            runner.complete(work, tally, None if detached else 1)  # a driver retries elsewhere
        signal.setitimer(signal.ITIMER_REAL, 0)
    except _Stop as stop:
        tally.wanted = owner == task
        print(f"Stopped with {np.count_nonzero(tally.unfinished):,} fits to go.", flush=True)
        if detached and stop.args == (signal.SIGALRM,) and restarts < profile.retries:
            queue.requeue(os.environ["SLURM_JOB_ID"])
