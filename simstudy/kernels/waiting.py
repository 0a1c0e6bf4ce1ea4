"""A kernel is compiled when it is first called. That wait is announced, and charged to no fit."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter

from numba.core import event

Action = Callable[[], object]


class _Outermost(event.Listener):
    """Acts around each of our kernels, but not around the steps that are compiled within it."""

    def __init__(self, before: Action, after: Action) -> None:
        self.before = before
        self.after = after
        self.process = os.getpid()  # a fork inherits the listener, but not its duty
        self.depth = 0

    def on_start(self, happened: event.Event) -> None:
        if self._concerns(happened):
            self.depth += 1
            if self.depth == 1:
                self.before()

    def on_end(self, happened: event.Event) -> None:
        if self._concerns(happened):
            self.depth -= 1
            if self.depth == 0:
                self.after()

    def _concerns(self, happened: event.Event) -> bool:
        module = happened.data["dispatcher"].py_func.__module__
        return os.getpid() == self.process and str(module).startswith("simstudy.kernels.")


@contextmanager
def around_compiling(before: Action, after: Action = lambda: None) -> Iterator[None]:
    """Within this context, call `before` and `after` whenever a kernel has to be compiled."""
    with event.install_listener("numba:compile", _Outermost(before, after)):
        yield


_waits = event.TimingListener()
event.register("numba:compiler_lock", _waits)


def working_time() -> float:
    """A clock in seconds, which leaves out the time taken to compile kernels or to load them."""
    return perf_counter() - (_waits.duration if _waits.done else 0.0)
