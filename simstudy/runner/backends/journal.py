"""Workers on this machine note each finished fit, so that it outlives an unfinished batch."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from simstudy.runner.backends.base import Keep
from simstudy.runner.store.records import Record, Records


class Journal(NamedTuple):
    """A private, temporary file of one batch's records so far."""

    path: Path

    @contextmanager
    def writing(self) -> Iterator[Callable[[Record], None]]:
        """Gives the function that notes a record."""
        with self.path.open("wb") as file:

            def note(record: Record) -> None:
                pickle.dump(record, file)
                file.flush()

            yield note

    def read(self) -> list[Record]:
        """The records, but for a last one that was cut short."""
        records = []
        with self.path.open("rb") as file, suppress(EOFError, pickle.UnpicklingError):
            while True:
                records.append(pickle.load(file))
        return records

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)


@contextmanager
def journals(keep: Keep) -> Iterator[Iterator[Journal]]:
    """Blank journals. However the block ends, `keep` gets what is in those not discarded."""
    with TemporaryDirectory(prefix="simstudy-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        try:
            yield (Journal(folder / str(number)) for number in count())
        finally:
            if records := [each for path in folder.iterdir() for each in Journal(path).read()]:
                keep(Records.of(records))
