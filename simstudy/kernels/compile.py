"""The one way in which a kernel is compiled."""

import ast
import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar

import numba
import numpy as np
from numba.extending import overload_method, register_jitable

from simstudy.kernels.caching import KernelCache

Method = TypeVar("Method", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]  # the folder that holds the package

# Kernels are serial, release the GIL, and never allocate: their callers hand them work space.
# Without numba's runtime, passing an array to a helper costs no reference count.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
_INLINED = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
_METHODS: set[str] = set()

# In a kernel, int() leaves a narrow or unsigned integer as it is. This widens it.
integer: Callable[[Any], int] = np.int64  # type: ignore[assignment]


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
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        compiled._cache = KernelCache(function)
    return compiled


def generic_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that calls `method`s. It is compiled and cached apart for each mix of classes."""

    @cache
    def compiled(*classes: type) -> Callable[..., Any]:
        copy = FunctionType(function.__code__, function.__globals__)
        sources = [each.__name__ + source_digest(Path(inspect.getfile(each))) for each in classes]
        copy.__qualname__ += "_" + hashlib.sha256(str(sources).encode()).hexdigest()[:10]
        return kernel(copy)

    @wraps(function)
    def call(*arguments: Any) -> Any:
        return compiled(*(type(each) for each in arguments if isinstance(each, tuple)))(*arguments)

    return call


def method(function: Method) -> Method:
    """Let kernels call this method of a NamedTuple, and inline it there."""
    name = function.__name__

    @wraps(function)
    def find(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)

    if name not in _METHODS:  # numba knows a method by its name alone
        _METHODS.add(name)
        overload_method(numba.types.BaseNamedTuple, name, jit_options=_INLINED, strict=False)(find)
    return function


def step(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a named step of a kernel, to be inlined there."""
    # Unlike njit, this does not compile the step again for each constant that is passed to it.
    return register_jitable(**_INLINED)(function)


@register_jitable(**_INLINED, fastmath={"reassoc", "contract"})
def dot(left: Any, right: Any) -> float:
    """A step that sums products in vector registers, in an order that only their number sets."""
    total = 0.0
    for position in range(len(left)):
        total += left[position] * right[position]
    return total


@step
def index(value: int) -> Any:
    """Mark an index as non-negative, which spares numba's check for counting from the end."""
    return numba.uint64(value)
