"""The one way in which a kernel is compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
_DIGEST = hashlib.sha256(_SOURCES).hexdigest()[:10]

# Kernels are serial, release the GIL, and never allocate: their callers hand them work space.
# Without numba's runtime, passing an array to a helper costs no reference count.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that Python calls, and cache the machine code if a folder is writable."""
    # numba names its cache after the function, and overlooks a change to a callee in another file.
    function.__qualname__ += f"_{_DIGEST}"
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
