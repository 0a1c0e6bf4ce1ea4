"""Read a user's text file, however it was encoded."""

from pathlib import Path

import charset_normalizer

from simstudy.core.errors import InputError


def read_text(path: Path, max_bytes: int) -> str:
    """The file's text, with plain newlines."""
    if not path.is_file():
        raise InputError(f"{path}: no such file")
    if path.stat().st_size > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes // 10**6:,} MB")
    decoded = charset_normalizer.from_path(path).best()
    if decoded is None:
        raise InputError(f"{path} is not a text file. Save it as UTF-8.")
    return str(decoded).replace("\r\n", "\n").replace("\r", "\n")
