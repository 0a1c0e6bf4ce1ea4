"""Keep results independent of the number of cores."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

from threadpoolctl import ThreadpoolController

_limited_among = ContextVar("modules", default=0)  # those that were imported by then


@contextmanager
def one_thread() -> Iterator[None]:
    """A context in which BLAS uses one thread, so that its sums do not depend on the cores."""
    if _limited_among.get() == len(sys.modules):
        yield
        return
    outer = _limited_among.set(len(sys.modules))
    try:
        with _thread_pools(len(sys.modules)).limit(limits=1):
            yield
    finally:
        _limited_among.reset(outer)


@lru_cache(maxsize=1)
def _thread_pools(modules: int) -> ThreadpoolController:
    """Finding the libraries takes milliseconds, so it is done again only after an import."""
    return ThreadpoolController()
