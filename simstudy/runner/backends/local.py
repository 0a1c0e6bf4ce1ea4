"""Run on this machine's cores, through joblib."""

import gc
import os
import warnings
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice

import joblib

from simstudy.core.errors import InputError
from simstudy.kernels.warm import warm_up
from simstudy.runner.backends.base import Keep, Streaming
from simstudy.runner.backends.journal import Journal, journals
from simstudy.runner.progress import Bar
from simstudy.runner.replicate import Batch, Procedure
from simstudy.runner.sandbox import Sandbox, serve_parent
from simstudy.runner.store.records import Records

MAX_JOBS = 1_024

Finished = tuple[Journal, Records]
Calls = Iterator[Callable[[], Finished]]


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

    def stream(self, procedure: Procedure, batches: Iterator[Batch], keep: Keep, bar: Bar) -> None:
        warm_up(bar.progress.compiling)
        spread = _in_threads if self.uses_threads(procedure) else _in_processes
        with journals(keep) as blank:
            calls = (partial(_run, batch, next(blank)) for batch in batches)
            try:
                with closing(spread(calls, self.processes)) as finished:
                    for journal, records in finished:
                        keep(records)
                        journal.discard()
            except BrokenProcessPool:
                bar.progress.say("A worker process died.")

    def uses_threads(self, procedure: Procedure) -> bool:
        """If every fit runs in a sandbox, a worker process would only wait, and take up memory."""
        return procedure.isolate


def _run(batch: Batch, journal: Journal) -> Finished:
    with journal.writing() as note:
        return journal, batch.run(note)


def _in_processes(calls: Calls, count: int) -> Generator[Finished, None, None]:
    with joblib.parallel_config(
        "loky", initializer=_start_worker, initargs=(os.getpid(),), inner_max_num_threads=1
    ):
        parallel = joblib.Parallel(
            count, return_as="generator_unordered", batch_size=1, max_nbytes=None
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="joblib")  # about batches dropped by Ctrl-C
        yield from parallel(joblib.delayed(call)() for call in calls)


def _in_threads(calls: Calls, count: int) -> Generator[Finished, None, None]:
    """Each thread has a sandbox, which ends with the calls, or as soon as they are given up."""
    sandboxes = [Sandbox() for _ in range(count)]
    unused = iter(sandboxes)
    pool = ThreadPoolExecutor(count, initializer=lambda: next(unused).serve_this_thread())
    running: set[Future[Finished]] = set()
    try:
        while True:
            running.update(pool.submit(call) for call in islice(calls, count - len(running)))
            if not running:
                return
            done, running = wait(running, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for sandbox in sandboxes:
            sandbox.close()


def _start_worker(driver: int) -> None:
    """Every worker gets ready at once, and the collector then passes over the libraries."""
    serve_parent(driver)
    warm_up(lambda: None)
    gc.freeze()
