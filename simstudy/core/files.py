"""Write files so that nobody finds a part of one, and so that none of the user's is lost."""

import io
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partialmethod
from pathlib import Path
from typing import Any, BinaryIO

from simstudy.core.errors import InputError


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
            self.error = error
            self.file = io.BytesIO()  # HDF5 goes on to its end, in memory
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


def require_folder(path: Path) -> None:
    """Refuse a path at which there is no folder, and none can be made."""
    for each in (path, *path.parents):
        if os.path.lexists(each) and not each.is_dir():
            raise InputError(f"{each} is a file, where a folder is needed. Choose another place.")


def create(files: Mapping[Path, bytes]) -> None:
    """Write new files. If one exists already with another content, none is written."""
    for path, content in files.items():
        require_folder(path.parent)
        if os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                f"{path} exists already, with another content. Remove it, or choose another name."
            )
    for path, content in files.items():
        if not path.exists():
            _create(path, content)


def _create(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()
        raise
