"""What a check may find in a table, and the one message that asks about all the doubts."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from simstudy.core.errors import InputError
from simstudy.sources.table.options import TableOptions
from simstudy.sources.table.reading.levels import as_text

Changes = dict[str, str | tuple[Any, ...]]  # the new value of some options

_REPLACED = ("time", "start", "end", "covariates")  # the other lists are added to


class Reading(NamedTuple):
    """One of the things that a status or a layout may mean."""

    meaning: str
    changes: Changes
    doubts: tuple["Doubt", ...] = ()  # that remain under it


class Doubt(NamedTuple):
    """Something that only the user can decide."""

    column: str
    evidence: str  # what was seen, and what else the user may state
    safe: Changes | None = None  # the options that take the safe reading, if any do
    readings: tuple[Reading, ...] = ()  # to choose from, where the table does not say


class DoubtfulCells(NamedTuple):
    """Cells that may stand for a missing value."""

    column: str
    cells: pd.Series
    evidence: str


class DoubtfulColumn(NamedTuple):
    """A column that may not serve as a covariate."""

    column: str
    evidence: str


class AfterBaseline(NamedTuple):
    """A column that seems to be known only during follow-up."""

    column: str
    evidence: str
    advice: str


class Useless(NamedTuple):
    """A column that is no covariate, beyond doubt."""

    column: str
    reason: str


class WrongLayout(NamedTuple):
    """A sign that the table must be read in another way, or saved in another shape."""

    column: str
    evidence: str
    readings: tuple[Reading, ...] = ()


Finding = Doubt | DoubtfulCells | DoubtfulColumn | AfterBaseline | Useless | WrongLayout
Findings = Iterator[Finding]


class DoubtError(InputError):
    """A table was not read, because of some doubts."""

    def __init__(self, doubts: Sequence[Doubt], options: TableOptions, note: str = "") -> None:
        super().__init__(doubts, options, note)
        self.doubts = doubts
        self.options = options
        self.note = note

    @property
    def changes(self) -> Changes:
        """The options that take the safe reading of every doubt that has one."""
        return self._merged(doubt.safe for doubt in self.doubts)

    @property
    def readings(self) -> list[Reading]:
        """Each meaning that the status may have, with all the options that it needs."""
        return [
            each._replace(changes=self._merged([each.changes, *(x.safe for x in each.doubts)]))
            for doubt in self.doubts
            for each in doubt.readings
        ]

    def _merged(self, parts: Iterable[Changes | None]) -> Changes:
        changes: Changes = {}
        for part in filter(None, parts):
            for name, value in part.items():
                if isinstance(value, str) or name in _REPLACED:
                    changes[name] = value
                else:
                    before = changes.get(name, getattr(self.options, name))
                    changes[name] = tuple(dict.fromkeys([*map(as_text, before), *value]))
        return changes

    def under_each_reading(self, read: Callable[[TableOptions], object]) -> "DoubtError":
        """Find the other doubts afresh for each reading, on which they depend."""
        status = next((doubt for doubt in self.doubts if doubt.readings), None)
        if status is None:
            return self

        def followed(reading: Reading) -> Reading:
            try:
                read(self.options.model_copy(update=self._merged([reading.changes])))
            except DoubtError as error:
                return reading._replace(doubts=tuple(error.doubts))
            except InputError as error:
                return reading._replace(doubts=(Doubt(status.column, str(error), None),))
            return reading

        readings = tuple(map(followed, status.readings))
        shared = [x for x in readings[0].doubts if all(x in each.doubts for each in readings)]
        return DoubtError([status._replace(readings=readings), *shared], self.options, self.note)

    def message(self, verb: str, remedy: Callable[[Changes], str]) -> str:
        """Every doubt, and then each remedy, which is a command or the lines of a study file."""

        def listing(doubts: Iterable[Doubt]) -> list[str]:
            return [f"- {doubt.column}: {doubt.evidence}" for doubt in doubts]

        def offer(opening: str, doubts: Sequence[Doubt], changes: Changes) -> list[str]:
            if unanswered := dict.fromkeys(doubt.column for doubt in doubts if not doubt.safe):
                first = f"No safe reading exists for {', '.join(unanswered)}, so settle that first."
                opening = f"{first} For the rest"
            check = " check that each of the covariates is known at baseline, and"
            return [
                f"{opening},{check if 'covariates' in changes else ''} {verb}:",
                remedy(changes),
            ]

        count = "a doubt" if len(self.doubts) == 1 else f"{len(self.doubts)} doubts"
        parts = [[f"{self.options.table.name} raises {count}, so nothing was computed."]]
        parts += [listing(self.doubts), [self.note] if self.note else []]
        for meaning, changes, doubts in self.readings:
            if not doubts or all(doubt in self.doubts and doubt.safe for doubt in doubts):
                parts.append(offer(f"If {meaning}", doubts, changes))
            else:
                further = listing(doubt for doubt in doubts if doubt not in self.doubts)
                parts.append([f"If {meaning}:", *further, *offer("Then", doubts, changes)])
        if self.changes and not self.readings:
            parts.append(offer("To take the safe reading", self.doubts, self.changes))
        return "\n\n".join("\n".join(lines) for lines in parts if lines)

    def __str__(self) -> str:
        def fields(changes: Changes) -> str:
            values = (json.dumps(value, ensure_ascii=False) for value in changes.values())
            return "\n".join(map("{} = {}".format, changes, values))

        return self.message("state these fields or keywords", fields)
