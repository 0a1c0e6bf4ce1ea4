"""Read a user's text file, however it was encoded."""

import tomllib
from pathlib import Path
from typing import Any

import charset_normalizer

from simstudy.core.errors import InputError

MAX_TOML_BYTES = 10**6
MAX_NESTING = 12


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


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path, MAX_TOML_BYTES).replace("\N{NO-BREAK SPACE}", " ")
    try:
        fields = tomllib.loads(text)
        _check_nesting(fields, MAX_NESTING)
    except RecursionError:
        raise InputError(f"{path} nests more than {MAX_NESTING} levels deep") from None
    except ValueError as error:
        raise InputError(
            f'{path} is not valid TOML: {error}. Text needs straight "quotes", decimals need a '
            "point and a leading digit, and true and false are in lower case."
        ) from None
    return fields


def _check_nesting(value: Any, levels: int) -> None:
    if levels < 0:
        raise RecursionError
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _check_nesting(item, levels - 1)
