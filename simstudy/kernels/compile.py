"""The one way in which a kernel is compiled."""

import ast
import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba

_ROOT = Path(__file__).parents[2]  # the folder that holds the package

# Kernels are serial, release the GIL, and never allocate: their callers hand them work space.
# Without numba's runtime, passing an array to a helper costs no reference count.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def _imported_kernels(source: Path) -> list[Path]:
    """The files of kernels that a file imports."""
    names = []
    for statement in ast.parse(source.read_bytes()).body:
        if isinstance(statement, ast.ImportFrom):
            names.append(str(statement.module))
            names.extend(f"{statement.module}.{alias.name}" for alias in statement.names)
    kernels = [name for name in names if name.startswith("simstudy.kernels.")]
    files = [_ROOT.joinpath(*name.split(".")).with_suffix(".py") for name in kernels]
    return [file for file in files if file.is_file()]


@cache
def source_digest(source: Path) -> str:
    """A digest of a file, and of every file of kernels that it imports, however indirectly."""
    digest = hashlib.sha256(source.read_bytes())
    for imported in _imported_kernels(source):
        digest.update(source_digest(imported).encode())
    return digest.hexdigest()[:10]


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and cache the machine code if a folder is writable."""
    # numba names its cache after the function, and overlooks a change to a callee in another file.
    function.__qualname__ += f"_{source_digest(Path(function.__code__.co_filename))}"
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        return numba.njit(**_OPTIONS)(function)


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a named step of a kernel, to be inlined there."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


@step
def index(value: int) -> Any:
    """Mark an index as non-negative, which spares numba's check for counting from the end."""
    return numba.uint64(value)
