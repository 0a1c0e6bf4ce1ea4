"""Doubts about a table, and the one message that asks about all of them."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from simstudy.cohort.options import TableOptions
from simstudy.cohort.reading.levels import as_text
from simstudy.core.errors import InputError

Changes = dict[str, str | tuple[Any, ...]]  # the new value of some options

_REPLACED = ("time", "start", "end")  # the other lists are added to


class Doubt(NamedTuple):
    """Something that only the user can decide."""

    column: str
    evidence: str  # what was seen, and what else the user may state
    safe: Changes | None  # what takes the safe reading; None if no option does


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
        changes: Changes = {}
        for doubt in self.doubts:
            for name, value in (doubt.safe or {}).items():
                if isinstance(value, str) or name in _REPLACED:
                    changes[name] = value
                else:
                    before = changes.get(name, getattr(self.options, name))
                    changes[name] = tuple(dict.fromkeys([*map(as_text, before), *value]))
        return changes

    def message(self, verb: str, remedy: str) -> str:
        """Every doubt, and then the remedy, which is a command or the lines of a study file."""
        count = "a doubt" if len(self.doubts) == 1 else f"{len(self.doubts)} doubts"
        lines = [f"{self.options.table.name} raises {count}, so nothing was computed.", ""]
        lines += [f"- {doubt.column}: {doubt.evidence}" for doubt in self.doubts]
        if self.note:
            lines += ["", self.note]
        if all(doubt.safe for doubt in self.doubts):
            lines += ["", f"To take the safe reading, {verb}:", remedy]
        elif self.changes:
            unanswered = dict.fromkeys(doubt.column for doubt in self.doubts if not doubt.safe)
            first = f"No safe reading exists for {', '.join(unanswered)}, so settle that first."
            lines += ["", f"{first} For the rest, {verb}:", remedy]
        return "\n".join(lines)

    def __str__(self) -> str:
        fields = (
            f"{name} = {json.dumps(value, ensure_ascii=False)}"
            for name, value in self.changes.items()
        )
        return self.message("state these fields or keywords", "\n".join(fields))
