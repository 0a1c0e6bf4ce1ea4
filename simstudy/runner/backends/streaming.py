"""What the local and Dask back ends share: batches that each take about the same time."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing

import numpy as np

from simstudy.runner.progress import Bar
from simstudy.runner.replicate import Batch, Block, Procedure
from simstudy.runner.runner import Attempt, Backend, Ending
from simstudy.runner.scoring import CellModel
from simstudy.runner.store.parts import Writer
from simstudy.runner.store.records import Records

Keep = Callable[[Records], None]
CellModels = tuple[CellModel, ...]

_BATCH_SECONDS = 0.2
_SHORTEST_SECONDS = 0.02  # below which sending a batch takes much of its time
_STRIDE_SECONDS = 0.002  # of work, that is placed at a time
_SLOW_FIT_SECONDS = 5  # beside such a fit, drawing its data once more costs little


class Streaming(Backend):
    """A back end whose workers send their records back, and so need no shared file system."""

    needs_shared_folder = False

    @abstractmethod
    def stream(self, procedure: Procedure, batches: Iterator[Batch], keep: Keep, bar: Bar) -> None:
        """Hand the batches' records to `keep`, in any order. Those of a dead worker may lack."""

    def execute(self, attempt: Attempt) -> Ending:
        work, tally, directory, bar = attempt
        awaited = int(np.count_nonzero(tally.unfinished))
        batcher = Batcher(awaited, self.processes)
        batches = batcher.batches(work.procedure, work.blocks(tally.unfinished, tally.replicates))

        def keep(records: Records) -> None:
            nonlocal awaited
            writer.add(records)
            batcher.learn(records)
            tally.add(records)
            bar.advance(len(records.key))
            awaited -= len(records.key)

        with closing(Writer(directory.store)) as writer:
            self.stream(work.procedure, batches, keep, bar)
        return Ending.CRASHED if awaited > 0 else Ending.ORDERLY


class Batcher:
    """Learns each key's cost from the records that come back. An unknown cost ends a batch.

    A worker sends back nothing until its batch is done. So a fit that is slow, or may be, is a
    batch by itself: no finished fit waits for it, and a worker that leaves takes no other along.

    Batches shrink as the last of the `fits` are handed out, so that the workers end together.
    """

    def __init__(self, fits: int, workers: int) -> None:
        self._fits_left = fits
        self._workers = workers
        self._cost_of_key: dict[str, float] = {}
        self._model_of_key: dict[str, str] = {}
        self._dearest_of_model: dict[str, float] = {}

    def learn(self, records: Records) -> None:
        means = np.bincount(records.key, records.seconds) / np.bincount(records.key)
        for key, seconds in zip(records.keys.tolist(), means.tolist(), strict=True):
            self._cost_of_key[key] = seconds
            model = self._model_of_key[key]
            self._dearest_of_model[model] = max(seconds, self._dearest_of_model.get(model, 0))

    def batches(self, procedure: Procedure, blocks: Iterable[Block]) -> Iterator[Batch]:
        """The blocks, cut or joined. Each stride is placed with what is known by then."""
        batch: list[Block] = []
        seconds, fits = 0.0, 0
        for source, replicates, models in blocks:
            splits, done = len(source.round_of(replicates[0])), 0
            while done < len(replicates):
                quick, slow = self._by_speed(models)
                if models[0].comparators:  # apart, each would have to fit the others again
                    quick, slow = models, ()
                cost = splits * sum(self._cost_of_key.get(x.key, np.inf) for x in quick)
                room = 0 if slow else _STRIDE_SECONDS / (cost or 1e-9)
                taken = list(replicates[done : done + max(int(room), 1)])
                done += len(taken)
                self._fits_left -= splits * len(models) * len(taken)
                if quick:
                    _add(batch, Block(source, taken, quick))
                    seconds += cost * len(taken)
                    fits += splits * len(quick) * len(taken)
                if batch and (slow or self._is_full(fits, seconds)):
                    yield Batch(procedure, batch)
                    batch, seconds, fits = [], 0.0, 0
                for model in slow:
                    yield Batch(procedure, [Block(source, taken, (model,))])
        if batch:
            yield Batch(procedure, batch)

    def _is_full(self, fits: int, seconds: float) -> bool:
        is_large_share = 2 * self._workers * fits >= self._fits_left
        return seconds >= (_SHORTEST_SECONDS if is_large_share else _BATCH_SECONDS)

    def _by_speed(self, models: CellModels) -> tuple[CellModels, CellModels]:
        """The quick and the slow. A new key is taken to cost the most that its model ever has."""
        quick, slow = [], []
        for model in models:
            self._model_of_key[model.key] = model.name
            dearest = self._dearest_of_model.get(model.name, np.inf)
            if self._cost_of_key.get(model.key, dearest) < _SLOW_FIT_SECONDS:
                quick.append(model)
            else:
                slow.append(model)
        return tuple(quick), tuple(slow)


def _add(batch: list[Block], block: Block) -> None:
    """Lengthen the batch's last block, if that is of the same models in the same cell."""
    if batch and [each.key for each in batch[-1].models] == [each.key for each in block.models]:
        block = block._replace(replicates=[*batch.pop().replicates, *block.replicates])
    batch.append(block)
