"""What a back end is given, and the part that joblib and Dask share."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from typing import NamedTuple

from simstudy.runner.backends.batches import Batcher
from simstudy.runner.progress import Bar
from simstudy.runner.replicate import Batch
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.parts import Writer
from simstudy.runner.store.records import Records
from simstudy.runner.store.tally import Tally
from simstudy.runner.work import Work


class Attempt(NamedTuple):
    """One try at every unfinished record. Each outcome goes to the store and to the tally."""

    work: Work
    tally: Tally
    directory: RunDirectory
    bar: Bar


class Backend(ABC):
    @property
    def attempts(self) -> int:
        """How often one run tries a record that is lost or does not come back."""
        return 3

    @property
    def waits(self) -> bool:
        """False if `execute` returns before the work is done."""
        return True

    @abstractmethod
    def execute(self, attempt: Attempt) -> None: ...


class Streaming(Backend):
    """A back end whose workers send their records back, and so need no shared file system."""

    @abstractmethod
    def stream(self, batches: Iterator[Batch], bar: Bar) -> Generator[Records, None, None]:
        """The batches' records in any order. A batch whose worker dies is left out."""

    def execute(self, attempt: Attempt) -> None:
        work, tally, directory, bar = attempt
        batcher = Batcher()
        batches = batcher.batches(work.procedure, work.tasks(tally.unfinished, tally.replicates))
        with Writer(directory.store) as writer, closing(self.stream(batches, bar)) as stream:
            for records in stream:
                writer.add(records)
                batcher.learn(records)
                tally.add(records)
                bar.advance(len(records.key))
