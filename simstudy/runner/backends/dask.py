"""Run on a Dask cluster. Workers need no shared file system, and may come and go."""

import pickle
from collections.abc import Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from queue import Empty, SimpleQueue
from time import monotonic, sleep
from typing import Any

import cloudpickle

from simstudy.core.errors import InputError, needs_extra
from simstudy.runner import sandbox
from simstudy.runner.backends.base import Streaming
from simstudy.runner.progress import Bar
from simstudy.runner.provenance import require_same
from simstudy.runner.replicate import Batch
from simstudy.runner.store.records import Records


@dataclass(frozen=True)
class Dask(Streaming):
    """`scheduler` is an address or a `distributed.Client`; by default, Dask's configured address.

    A run gives up once it has had no worker for `patience` seconds.
    """

    scheduler: Any = None
    patience: float = 1800

    def stream(self, batches: Iterator[Batch], bar: Bar) -> Generator[Records, None, None]:
        distributed = needs_extra("distributed", "dask")
        with ExitStack() as stack:
            client, running = self._connect(distributed, stack), set[Any]()
            finished: SimpleQueue = SimpleQueue()
            stack.callback(lambda: client.status == "running" and client.cancel(list(running)))
            try:
                for threads in self._threads(client, bar):
                    for batch in islice(batches, max(2 * threads - len(running), 0)):
                        payload = cloudpickle.dumps(batch)
                        running.add(
                            future := client.submit(
                                _compute, batch.procedure.versions, payload, pure=False
                            )
                        )
                        future.add_done_callback(finished.put)
                    if not running:
                        return
                    with suppress(Empty, distributed.KilledWorker, sandbox.Lost):
                        running.remove(future := finished.get(timeout=1))
                        yield future.result()
            except (CancelledError, RuntimeError) as error:
                raise ConnectionError(f"the Dask scheduler dropped the run: {error}") from None

    def _connect(self, distributed: Any, stack: ExitStack) -> Any:
        if isinstance(self.scheduler, distributed.Client):
            return self.scheduler
        address = self.scheduler or distributed.config.get("scheduler-address", None)
        if not address:
            raise InputError("give the Dask scheduler's address, as in --scheduler tcp://HOST:8786")
        try:
            return stack.enter_context(
                distributed.Client(address, timeout=15, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def _threads(self, client: Any, bar: Bar) -> Iterator[int]:
        """The cluster's threads, counted anew every second or so. It waits while there are none."""
        while True:
            start, told = monotonic(), False
            while not (threads := sum(client.nthreads().values())):
                if monotonic() - start > self.patience:
                    raise ConnectionError(
                        f"the Dask cluster has had no worker for {self.patience:g} s"
                    )
                if not told:
                    bar.progress.say("Waiting for Dask workers.")
                told = True
                sleep(0.2)
            counted = monotonic()
            while monotonic() - counted < 1:
                yield threads


def _compute(driver: dict[str, str], payload: bytes) -> Records:
    """On a worker. Each of its threads gets a process, since a fit's warnings are process-wide."""
    require_same(driver)
    return sandbox.call(_unpack, payload)


def _unpack(payload: bytes) -> Any:
    return pickle.loads(payload).run
