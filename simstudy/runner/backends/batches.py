"""Cut a stream of tasks into batches that each take about the same time."""

from collections.abc import Iterable, Iterator

import numpy as np

from simstudy.runner.replicate import Batch, Procedure, Task
from simstudy.runner.store.records import Records


class Batcher:
    """Learns each key's cost from the records that come back. An unknown cost ends a batch."""

    def __init__(self, seconds: float = 0.2) -> None:
        self.seconds = seconds
        self.cost: dict[str, float] = {}

    def learn(self, records: Records) -> None:
        means = np.bincount(records.key, records.seconds) / np.bincount(records.key)
        self.cost.update(zip(records.keys.tolist(), means.tolist(), strict=True))

    def batches(self, procedure: Procedure, tasks: Iterable[Task]) -> Iterator[Batch]:
        batch, filled = [], 0.0
        for task in tasks:
            batch.append(task)
            filled += sum(self.cost.get(entrant.key, np.inf) for entrant in task.entrants)
            if filled >= self.seconds:
                yield Batch(procedure, batch)
                batch, filled = [], 0.0
        if batch:
            yield Batch(procedure, batch)
