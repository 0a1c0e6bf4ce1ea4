"""A back end decides only where batches of replicates run."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from simstudy.runner.assemble import Tally
from simstudy.runner.batches import Batcher
from simstudy.runner.progress import Progress
from simstudy.runner.records import Records
from simstudy.runner.replicate import Batch
from simstudy.runner.store import Store, Writer
from simstudy.runner.work import Work


class Backend(ABC):
    @abstractmethod
    def execute(
        self,
        work: Work,
        tally: Tally,
        store: Store,
        progress: Progress,
        advance: Callable[[int], None],
    ) -> None:
        """Try each unfinished record once, adding the outcome to the store and to the tally."""


class Streaming(Backend):
    """A back end whose workers send their records back, and so need no shared file system."""

    @abstractmethod
    def stream(self, batches: Iterator[Batch], progress: Progress) -> Any:
        """A generator of the batches' records in any order, which takes batches as it has room."""

    def execute(
        self,
        work: Work,
        tally: Tally,
        store: Store,
        progress: Progress,
        advance: Callable[[int], None],
    ) -> None:
        batcher = Batcher()
        batches = batcher.batches(work.procedure, work.tasks(tally.unfinished, tally.replicates))
        records: Records
        with Writer(store) as writer, closing(self.stream(batches, progress)) as stream:
            for records in stream:
                writer.add(records)
                batcher.learn(records)
                tally.add(records)
                advance(len(records.key))
