"""A digest of everything in an object that could change a number, its code included.

A library counts by its version and file. A user's own code counts twice: as its files, with the
local files that they import, and as it stands in memory, which is older if a file was edited since.
"""

import ast
import dis
import hashlib
import importlib.util
import json
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
from pydantic import BaseModel

from simstudy.core.errors import InputError

_PLAIN = (str, int, float, bool, type(None))
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).hexdigest()


def fingerprint(value: Any) -> str:
    return examine(value)[0]


def examine(value: Any, version: str | None = None) -> tuple[str, list[ModuleType]]:
    """The digest, and the user's loaded modules that went into it.

    Code without a source file needs a `version`, given here or as its attribute.
    """
    reader = _Reader(versioned=version is not None)
    return digest(json.dumps([version, reader.read(value)])), reader.local


class _Reader:
    def __init__(self, versioned: bool) -> None:
        self.versioned = versioned
        self.seen: set[Any] = set()
        self.local: list[ModuleType] = []

    def read(self, value: Any) -> Any:
        if isinstance(value, _PLAIN):
            return value
        if isinstance(value, np.generic):
            return repr(value.item())
        if isinstance(value, Mapping):
            return [[str(key), self.read(item)] for key, item in value.items()]
        if isinstance(value, list | tuple):
            return [self.read(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(json.dumps(self.read(item)) for item in value)
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if isinstance(value, CodeType):
            return self.read([value.co_code.hex(), value.co_names, value.co_consts])
        if isinstance(value, ModuleType):
            return self._module(value.__name__)
        if isinstance(value, partial):
            return self.read([value.func, value.args, value.keywords])
        if hasattr(type(value), "__fingerprint__"):
            return value.__fingerprint__()
        if isinstance(value, BaseModel):
            return self.read([type(value), dict(value)])
        if hasattr(type(value), "get_params"):
            return self.read([type(value), value.get_params(deep=False)])
        if _is_local(type(value).__module__) and hasattr(value, "__dict__"):
            return self._first_time(id(value)) and self.read([type(value), vars(value)])
        try:
            return [self.read(type(value)), joblib.hash(value)]
        except Exception:  # an open file or a lock, which holds no number
            return self.read(type(value))

    def _first_time(self, key: Any) -> bool:
        first = key not in self.seen
        self.seen.add(key)
        return first

    def _definition(self, code: type | FunctionType) -> Any:
        name, module = f"{code.__module__}:{code.__qualname__}", code.__module__
        if name.startswith("simstudy.") or not self._first_time(id(code)):
            return name
        if not _is_local(module):
            return [name, self._module(module)]
        version = getattr(code, "version", None)
        self.versioned |= bool(version)
        if not self.versioned and _file(module) is None:
            raise InputError(
                f"{code.__qualname__} has no source file, so an edit to it would go unseen. State "
                f'a version, as in {code.__qualname__}.version = "1", and raise it after each edit'
            )
        return [name, str(version), self._module(module), self.read(_contents(code))]

    def _module(self, name: str) -> Any:
        file, package = _file(name), name.partition(".")[0]
        if file is None or package == "simstudy" or not self._first_time(name):
            return None
        text = hashlib.sha256(file.read_bytes()).hexdigest()
        if not _is_local(name):
            return [text, str(getattr(sys.modules.get(package), "__version__", ""))]
        self.local += [sys.modules[name]] if name in sys.modules else []
        return [text, [self._module(each) for each in _imports(file, name) if _is_local(each)]]


def _contents(code: type | FunctionType) -> Any:
    """A class's members; or a function's body, defaults, closure and the globals that it names."""
    if isinstance(code, type):
        members = {
            name: getattr(each, "__func__", getattr(each, "fget", each))
            for name, each in vars(code).items()
        }
        kept = {
            name: each
            for name, each in members.items()
            if isinstance(each, FunctionType) or name[:2] != "__"
        }
        return [code.__bases__, kept]
    named = {
        name: code.__globals__[name] for name in _names(code.__code__) if name in code.__globals__
    }
    closure = [cell.cell_contents for cell in code.__closure__ or ()]
    return [code.__code__, code.__defaults__, code.__kwdefaults__, closure, named]


def _names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        yield from _names(inner) if isinstance(inner, CodeType) else ()


def _imports(file: Path, module: str) -> Iterator[str]:
    """The modules that a file may import, at its top or inside a function."""
    package = module if file.stem == "__init__" else module.rpartition(".")[0]
    with suppress(SyntaxError, ValueError, ImportError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield (
                    parent := importlib.util.resolve_name(
                        "." * node.level + (node.module or ""), package
                    )
                )
                yield from (f"{parent}.{alias.name}" for alias in node.names if _is_local(parent))


def _file(module: str) -> Path | None:
    origin = getattr(sys.modules.get(module), "__file__", None)
    if module not in sys.modules:
        with suppress(ImportError, ValueError):
            origin = getattr(importlib.util.find_spec(module), "origin", None)
    return Path(origin) if origin and Path(origin).is_file() else None


def _is_local(module: str) -> bool:
    """Whether a module is the user's own, and not installed."""
    package = str(module).partition(".")[0]
    if package == "simstudy" or (package in sys.stdlib_module_names and package != "__main__"):
        return False
    file = str(_file(package) or "")
    return package == "__main__" or not (file.startswith(_LIBRARIES) or "site-packages" in file)
