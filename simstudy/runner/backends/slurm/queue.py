"""Ask the queue, and change it. None of this needs accounting, which many clusters lack."""

import logging
import os
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from simstudy.runner.backends.slurm import commands

_log = logging.getLogger(__name__)
_REQUEUE_PAUSES = (1, 2)  # seconds: the task's time is nearly up
_HOPELESS = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|held|Invalid|Max\w+PerJob", re.I
)


def max_array_size() -> int:
    configuration = commands.ask(["scontrol", "show", "config"])
    limits = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", configuration)
    return max(1, min(map(int, limits), default=1_000))


class Queued(NamedTuple):
    """A task that has not ended."""

    job: str
    name: str
    running: bool
    cpus: int
    reason: str

    @property
    def hopeless(self) -> bool:
        """Whether it would wait forever."""
        return bool(_HOPELESS.search(self.reason))


def queued(jobs: Collection[str], pauses: Sequence[float] = commands.PAUSES) -> list[Queued]:
    """The jobs' tasks, in hidden partitions too."""
    if not jobs:
        return []
    options = ["--noheader", "--all", "--array", f"--user={os.getuid()}", "--format=%F|%i|%t|%C|%r"]
    rows = [line.split("|", 4) for line in commands.ask(["squeue", *options], pauses).splitlines()]
    ours = [row for row in rows if row[0] in jobs]
    return [Queued(job, name, state == "R", int(cpus), why) for job, name, state, cpus, why in ours]


def cancel(jobs: Collection[str]) -> None:
    try:
        commands.run(["scancel", *jobs])
    except commands.Failure as failure:
        _log.warning("Job %s was not cancelled (%s). Use scancel.", ", ".join(jobs), failure)


def requeue(task: str) -> None:
    """Put one task back in the queue, or raise `Failure` or `ConnectionError`."""
    patience = commands.Patience(_REQUEUE_PAUSES)
    while True:
        try:
            commands.run(["scontrol", "requeue", task])
            return
        except commands.Failure as failure:
            if not failure.passing:
                raise
            patience.pause_after(failure)
