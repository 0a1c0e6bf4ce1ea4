"""Run on this machine's cores, through joblib."""

import gc
import os
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass

import joblib

from simstudy.core.errors import InputError
from simstudy.kernels.warm import warm_up
from simstudy.runner.backends.base import Streaming
from simstudy.runner.progress import Bar
from simstudy.runner.replicate import Batch
from simstudy.runner.sandbox import serve_parent
from simstudy.runner.store.records import Records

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

    def stream(self, batches: Iterator[Batch], bar: Bar) -> Generator[Records, None, None]:
        warm_up(bar.progress.compiling)
        settings = {
            "initializer": _start_worker,
            "initargs": (os.getpid(),),
            "inner_max_num_threads": 1,
        }
        with joblib.parallel_config("loky", **settings):
            parallel = joblib.Parallel(
                self.processes, return_as="generator_unordered", batch_size=1, max_nbytes=None
            )
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="joblib")  # about batches dropped by Ctrl-C
            try:
                yield from parallel(joblib.delayed(Batch.run)(batch) for batch in batches)
            except BrokenProcessPool:
                bar.progress.say("A worker process died.")


def _start_worker(driver: int) -> None:
    """Every worker gets ready at once, and the collector then passes over the libraries."""
    serve_parent(driver)
    warm_up(lambda: None)
    gc.freeze()
