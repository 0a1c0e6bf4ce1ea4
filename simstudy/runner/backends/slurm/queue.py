"""Slurm's own commands. They work without accounting, which many clusters lack."""

import getpass
import re
import shutil
import subprocess
from collections.abc import Collection
from time import monotonic, sleep
from typing import NamedTuple

from simstudy.core.errors import InputError

_PATIENCE = 300  # seconds for which the controller may fail to answer
_HOPELESS = re.compile(
    r"Partition(Time|Node)Limit|PartitionConfig|BadConstraints|held|Invalid|Max\w+PerJob", re.I
)


def require(program: str) -> None:
    if not shutil.which(program):
        raise InputError(f"Slurm's {program} is not on the PATH. Run this on a login node.")


def _ask(*command: str) -> str:
    require(command[0])
    deadline = monotonic() + _PATIENCE
    while True:
        try:
            return subprocess.run(
                command, capture_output=True, text=True, check=True, timeout=60
            ).stdout
        except subprocess.SubprocessError as error:
            if monotonic() > deadline:
                raise ConnectionError(f"Slurm does not answer: {error}") from None
            sleep(10)


def max_array_size() -> int:
    limits = re.findall(
        r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", _ask("scontrol", "show", "config")
    )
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


def queued(jobs: Collection[str]) -> list[Queued]:
    if not jobs:
        return []
    lines = _ask(
        "squeue", "--noheader", "--array", f"--user={getpass.getuser()}", "--format=%F|%i|%t|%C|%r"
    )
    rows = (line.split("|", 4) for line in lines.splitlines())
    return [
        Queued(job, name, state == "R", int(cpus), reason)
        for job, name, state, cpus, reason in rows
        if job in jobs
    ]


def cancel(jobs: Collection[str]) -> None:
    subprocess.run(["scancel", *jobs], check=False, capture_output=True, timeout=60)


def requeue(job: str) -> None:
    _ask("scontrol", "requeue", job)
