"""Run on this machine's cores, through joblib."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import joblib

from simstudy.core.errors import InputError
from simstudy.runner.backend import Streaming
from simstudy.runner.progress import Progress
from simstudy.runner.records import Records
from simstudy.runner.replicate import Batch

MAX_JOBS = 1_024


@dataclass(frozen=True)
class Local(Streaming):
    """`jobs` processes; by default, or with -1, one for each core."""

    jobs: int | None = None

    def __post_init__(self) -> None:
        if self.jobs not in (None, -1) and not 1 <= (self.jobs or 0) <= MAX_JOBS:
            raise InputError(f"jobs: should be from 1 to {MAX_JOBS:,}, but is {self.jobs}")

    @property
    def processes(self) -> int:
        return joblib.effective_n_jobs(self.jobs or -1)

    def stream(self, batches: Iterator[Batch], progress: Progress) -> Iterator[Records]:
        settings = {"initializer": _serve, "initargs": (os.getpid(),), "inner_max_num_threads": 1}
        with joblib.parallel_config("loky", **settings):
            parallel = joblib.Parallel(
                self.processes, return_as="generator_unordered", batch_size=1, max_nbytes=None
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblib")  # about batches dropped by Ctrl-C
            yield from parallel(joblib.delayed(Batch.run)(batch) for batch in batches)


def _serve(driver: int) -> None:
    """Leave Ctrl-C to the driver, and do not outlive a driver that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.name == "nt" or os.getppid() == driver:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
