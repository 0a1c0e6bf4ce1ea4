"""Long work says what it is doing now. That is shown only once the user has waited a while."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from time import monotonic
from typing import TypeVar

T = TypeVar("T")
PATIENCE = 3.0  # seconds


@dataclass
class _Listener:
    say: Callable[[str], None]
    since: float = field(default_factory=monotonic)


_listener: ContextVar[_Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(say: Callable[[str], None]) -> Iterator[None]:
    outer = _listener.set(_Listener(say))
    try:
        yield
    finally:
        _listener.reset(outer)


def now(doing: str) -> None:
    """As in `now("Growing a forest")`."""
    if (listener := _listener.get()) and monotonic() - listener.since >= PATIENCE:
        listener.say(f"{doing} ...")
        listener.since = monotonic()


def counted(items: Collection[T], doing: str) -> Iterator[T]:
    """The items, while it says how far it has come."""
    for number, item in enumerate(items, 1):
        now(f"{doing}: {number:,} of {len(items):,}")
        yield item
