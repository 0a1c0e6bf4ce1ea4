"""Run on this machine's cores."""

import pickle
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import chain, count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import joblib

from simstudy.core.errors import InputError
from simstudy.kernels.waiting import around_compiling
from simstudy.runner import sandbox
from simstudy.runner.backends.streaming import Keep, Streaming
from simstudy.runner.backends.workers import Answers, Child, Forks, Interpreters, Sandboxes, Workers
from simstudy.runner.progress import Bar
from simstudy.runner.replicate import Batch, Procedure
from simstudy.runner.store.records import Record, Records

MAX_JOBS = 1_024
_FEW_ROWS = 20_000  # on which a built-in model is quick, and needs little memory


class Local(Streaming):
    """`jobs` processes; by default, or with -1, one for each core."""

    def __init__(self, jobs: int | None = None) -> None:
        if jobs not in (None, -1) and not 1 <= (jobs or 0) <= MAX_JOBS:
            raise InputError(f"jobs: should be from 1 to {MAX_JOBS:,}, but is {jobs}")
        self._processes = joblib.effective_n_jobs(jobs or -1)
        self._forks: Forks | None = None  # kept for all the studies and rounds of a job
        self._child: Child | None = None  # likewise
        self._seconds_alone = 0.0

    @property
    def processes(self) -> int:
        return self._processes

    def stream(self, procedure: Procedure, batches: Iterator[Batch], keep: Keep, bar: Bar) -> None:
        with around_compiling(bar.progress.compiling), _journals(keep) as blank:
            try:
                with closing(self._finish(batches, blank, self._workers(procedure))) as finished:
                    for journal, records in finished:
                        keep(records)
                        journal.unlink(missing_ok=True)
            except (BrokenProcessPool, sandbox.Lost):
                bar.progress.say("A worker process died.")

    def close(self) -> None:
        if self._forks:
            self._forks.close()
        if self._child:
            self._child.close()
        self._forks = self._child = None

    def uses_threads(self, procedure: Procedure) -> bool:
        """If every fit runs in a sandbox, a worker process would only wait, and take up memory."""
        return procedure.isolate

    def may_compute_here(self, batch: Batch) -> bool:
        """Only what is sure to be brief, and cannot take this process down."""
        is_small = all(block.source.rows <= _FEW_ROWS for block in batch.blocks)
        models = (model.spec for block in batch.blocks for model in block.models)
        is_plain = not any(spec.isolated or spec.tune for spec in models)
        return is_small and is_plain and not batch.procedure.has_user_code

    def _workers(self, procedure: Procedure) -> Workers:
        """A user's code may have started threads that Python cannot see, so it is never forked."""
        if self.uses_threads(procedure):
            self.close()
            return Sandboxes(self.processes)
        if self.processes == 1 and procedure.shares_user_code:
            self._child = self._child or Child()
            return self._child
        if self.processes == 1 or procedure.has_user_code or not (self._forks or Forks.are_safe()):
            return Interpreters(self.processes)
        self._forks = self._forks or Forks(self.processes)
        return self._forks

    def _finish(self, batches: Iterator[Batch], blank: Iterator[Path], workers: Workers) -> Answers:
        """Work alone for as long as the workers would take to start, since that may be enough."""
        for batch in batches:
            if self._seconds_alone >= workers.start_seconds or not self.may_compute_here(batch):
                rest = chain([batch], batches)
                yield from workers.answers(partial(_run, each, next(blank)) for each in rest)
                return
            start = perf_counter()
            yield _run(batch, next(blank))
            self._seconds_alone += perf_counter() - start


def _run(batch: Batch, journal: Path) -> tuple[Path, Records]:
    """Each finished fit is noted in the journal, so that it outlives an unfinished batch."""
    with journal.open("wb") as file:

        def note(record: Record | Records) -> None:
            pickle.dump(record, file)
            file.flush()

        return journal, batch.run(note)


@contextmanager
def _journals(keep: Keep) -> Iterator[Iterator[Path]]:
    """Names for private files. However the block ends, `keep` gets what is in those that remain."""
    with TemporaryDirectory(prefix="simstudy-", ignore_cleanup_errors=True) as folder:
        try:
            yield (Path(folder, str(number)) for number in count())
        finally:
            if records := [each for path in Path(folder).iterdir() for each in _noted_in(path)]:
                keep(Records.of(records))


def _noted_in(journal: Path) -> Iterator[Record | Records]:
    """A journal's records, but for a last one that was cut short."""
    with journal.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(file)
