"""How a stored study names a Python object, which a study file could not hold."""

import io
import pickle
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np

from simstudy.core.fingerprint import digest

_LONGEST_SETTING = 10  # numbers in an array that is a model's setting, and not a column of data


def object_name(value: Any) -> str:
    """Its repr on one line; or its type, if the repr could quote rows of a table that it holds.

    >>> object_name(range(3)), object_name([np.eye(2)])[:4]
    ('range(0, 3)', 'list')
    """
    text = " ".join(repr(value).split())
    finder = _DataFinder(io.BytesIO())
    with suppress(TypeError, pickle.PicklingError):  # such as a lock, which holds no rows
        finder.dump(value)
    return f"{type(value).__name__} {digest(text)[:8]}" if finder.found else text


class _DataFinder(cloudpickle.Pickler):
    """Pickling visits everything that an object holds."""

    found = False

    def persistent_id(self, value: Any) -> str | None:
        if isinstance(value, np.ndarray):
            is_data = value.ndim > 1 or value.size > _LONGEST_SETTING
        else:
            is_data = hasattr(type(value), "iloc")  # a DataFrame or a Series
        self.found |= is_data
        return "data" if is_data else None
