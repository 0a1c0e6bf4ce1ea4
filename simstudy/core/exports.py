"""A package's public names, each imported when it is first used.

A package that gathers the names of many modules would otherwise make the user of one name wait
for the libraries of all. It states its imports once, under `if TYPE_CHECKING:`, where editors and
type checkers read them too.
"""

import ast
import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any


def on_first_use(package: str) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`.

    None of its modules may share a public name, since Python would let the module hide it.
    """
    module = sys.modules[package]
    homes = {
        alias.name: statement.module
        for block in ast.parse(inspect.getsource(module)).body
        if isinstance(block, ast.If)
        for statement in block.body
        if isinstance(statement, ast.ImportFrom)
        for alias in statement.names
    }

    def attribute(name: str) -> Any:
        if home := homes.get(name):
            return getattr(import_module(home), name)
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return attribute, lambda: sorted(homes)
