"""Cut a stream of tasks into batches that each take about the same time."""

from collections.abc import Iterable, Iterator

import numpy as np

from simstudy.runner.replicate import Batch, CellModel, Procedure, Task
from simstudy.runner.store.records import Records

CellModels = tuple[CellModel, ...]

_BATCH_SECONDS = 0.2
_SHORTEST_SECONDS = 0.02  # below which sending a batch takes much of its time
_SLOW_FIT_SECONDS = 5  # beside such a fit, drawing its data once more costs little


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

    def batches(self, procedure: Procedure, tasks: Iterable[Task]) -> Iterator[Batch]:
        batch: list[Task] = []
        seconds = 0.0
        for task in tasks:
            self._fits_left -= len(task.models)
            quick, slow = self._by_speed(task.models)
            if quick:
                batch.append(task._replace(models=quick))
                seconds += sum(self._cost_of_key.get(model.key, np.inf) for model in quick)
            if batch and (slow or self._is_full(batch, seconds)):
                yield Batch(procedure, batch)
                batch = []
                seconds = 0.0
            for model in slow:
                yield Batch(procedure, [task._replace(models=(model,))])
        if batch:
            yield Batch(procedure, batch)

    def _is_full(self, batch: list[Task], seconds: float) -> bool:
        fits = len(batch) * len(batch[-1].models)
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
