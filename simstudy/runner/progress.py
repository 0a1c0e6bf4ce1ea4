"""A progress bar with the time left, on standard error. A log file gets a line now and then."""

from time import monotonic
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn
from rich.progress import Progress as Bars

_DRAW_INTERVAL = 0.2  # seconds
_FIRST_LOG = 5
_LOG_INTERVAL = 30


def duration(seconds: float) -> str:
    """A rough length of time, in the unit that suits it."""
    for limit, size, unit in ((120, 1, "s"), (7200, 60, "min"), (172_800, 3600, "h")):
        if seconds < limit:
            return f"{max(seconds / size, 1):.0f} {unit}"
    return f"{seconds / 86_400:,.0f} days"


class Progress:
    def __init__(self, visible: bool = True, terse: bool = False) -> None:
        self.terse = terse
        self._said_compiling = False
        self.console = Console(
            stderr=True, quiet=not visible, markup=False, highlight=False, emoji=False
        )

    def say(self, message: str) -> None:
        self.console.print(message, soft_wrap=True)

    def note(self, message: str) -> None:
        """Say something routine, which a job of many rounds leaves out."""
        if not self.terse:
            self.say(message)

    def compiling(self) -> None:
        if not self._said_compiling:
            self.say("Compiling the kernels that this job uses. This takes seconds, once only.")
        self._said_compiling = True


class Bar:
    def __init__(self, progress: Progress, title: str, total: int) -> None:
        self.progress = progress
        self.title = title
        self.total = total
        self.drawn = progress.console.is_terminal or progress.console.is_jupyter
        self.bars = Bars(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("fits {task.fields[left]}"),
            console=progress.console,
            disable=not self.drawn,
            transient=True,
            auto_refresh=False,  # which takes a thread, beside which workers cannot be forked
        )
        self.task = self.bars.add_task(title[:40], total=total, left="")
        self.done = 0
        self.started = self.shown = monotonic()
        self.first: tuple[float, int] | None = None  # the pace is taken from here, after start-up

    def advance(self, count: int) -> None:
        self.done += count
        self.first = self.first or ((monotonic(), self.done) if count else None)
        left = ""
        if self.first and self.done > self.first[1]:
            pace = (monotonic() - self.first[0]) / (self.done - self.first[1])
            left = f"about {duration(pace * (self.total - self.done))} left"
        self.bars.update(self.task, completed=self.done, left=left)
        logged = min(max(self.shown - self.started, _FIRST_LOG), _LOG_INTERVAL)
        if monotonic() - self.shown < (_DRAW_INTERVAL if self.drawn else logged):
            return
        self.shown = monotonic()
        if self.drawn:
            self.bars.refresh()
        else:
            self.progress.say(f"{self.title}: {self.done:,}/{self.total:,} fits {left}")

    def __enter__(self) -> Self:
        self.bars.start()
        return self

    def __exit__(self, *error: Any) -> None:
        if self.drawn:
            self.bars.stop()
