"""Write a file so that a reader finds the old one or the new one, and never a part of either."""

import io
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partialmethod
from pathlib import Path
from typing import Any, BinaryIO


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A private file, which is synced and renamed to `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    private = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with private.open("w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        private.replace(path)
    finally:
        private.unlink(missing_ok=True)


class DeferredErrors(io.RawIOBase):
    """A file that keeps a failed write for `check`. HDF5 crashes the process if it meets one."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.error: OSError | None = None

    def _attempt(self, operation: str, *arguments: Any) -> Any:
        try:
            return getattr(self.file, operation)(*arguments)
        except OSError as error:
            self.error, self.file = error, io.BytesIO()  # HDF5 goes on to its end, in memory
            return getattr(self.file, operation)(*arguments)

    write = partialmethod(_attempt, "write")
    readinto = partialmethod(_attempt, "readinto")
    seek = partialmethod(_attempt, "seek")
    truncate = partialmethod(_attempt, "truncate")

    def check(self) -> None:
        if self.error:
            raise self.error


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())
