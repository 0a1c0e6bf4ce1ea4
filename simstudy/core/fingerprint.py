"""A digest of everything in an object that could change a number, its source code included."""

import hashlib
import inspect
import json
import sys
import sysconfig
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import joblib
import numpy as np
from pydantic import BaseModel

from simstudy.core.errors import InputError

_PLAIN = (str, int, float, bool, type(None))
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="backslashreplace"), digest_size=12).hexdigest()


def fingerprint(value: Any, version: str | None = None) -> str:
    """The digest. Code without a source file needs a `version`, given here or as its attribute."""
    return digest(json.dumps([version, _Reader(versioned=version is not None).read(value)]))


class _Reader:
    def __init__(self, versioned: bool) -> None:
        self.versioned = versioned
        self.seen: set[Any] = set()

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
            return self._code(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, partial):
            return self.read([value.func, value.args, value.keywords])
        if hasattr(value, "__fingerprint__"):
            return value.__fingerprint__()
        if isinstance(value, BaseModel):
            return self.read([type(value), dict(value)])
        if hasattr(value, "get_params"):
            return self.read([type(value), value.get_params(deep=False)])
        if _is_local(inspect.getmodule(type(value))) and hasattr(value, "__dict__"):
            return self._first_time(id(value)) and self.read([type(value), vars(value)])
        return [self.read(type(value)), joblib.hash(value)]

    def _first_time(self, key: Any) -> bool:
        first = key not in self.seen
        self.seen.add(key)
        return first

    def _code(self, code: type | FunctionType) -> Any:
        name, module = f"{code.__module__}:{code.__qualname__}", sys.modules.get(code.__module__)
        if name.startswith("simstudy.") or not self._first_time(id(code)):
            return name
        version = getattr(code, "version", None)
        if _source(module) is None and _is_local(module) and not self.versioned and not version:
            raise InputError(
                f"{code.__qualname__} has no source file, so an edit to it would go unseen. "
                f'State a version, as in {code.__qualname__}.version = "1", and raise it after '
                "each edit"
            )
        parts = [name, str(version), self._module(module)]
        if isinstance(code, FunctionType) and _is_local(module):
            # The file does not show which of its lambdas this is, nor the values it was built with.
            named = [code.__globals__.get(each) for each in code.__code__.co_names]
            values = [each for each in named if isinstance(each, (*_PLAIN, list, dict, np.ndarray))]
            closure = [cell.cell_contents for cell in code.__closure__ or ()]
            constants = [each for each in code.__code__.co_consts if isinstance(each, _PLAIN)]
            body = [code.__code__.co_code.hex(), code.__code__.co_names, constants]
            parts.append(self.read([body, values, closure, code.__defaults__]))
        return parts

    def _module(self, module: ModuleType | None) -> Any:
        """A library's version and file; or a local file, with the local files that it imports."""
        source = _source(module)
        if module is None or source is None or not self._first_time(module.__name__):
            return None
        package = module.__name__.partition(".")[0]
        if package == "simstudy":
            return None
        text = hashlib.sha256(source.read_bytes()).hexdigest()
        if not _is_local(module):
            return [text, str(getattr(sys.modules[package], "__version__", ""))]
        used = (inspect.getmodule(each) for each in list(vars(module).values()))
        return [text, [self._module(each) for each in used if each and _is_local(each)]]


def _source(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file) if file and Path(file).is_file() else None


def _is_local(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    file = getattr(module, "__file__", None)
    return bool(file) and not str(file).startswith(_LIBRARIES) and "site-packages" not in str(file)
