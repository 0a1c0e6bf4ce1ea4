"""A folder whose runs are in subfolders, under one report of them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from simstudy.core.errors import InputError
from simstudy.runner.store import names
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.outputs import Files, Outputs, Owner


@dataclass(frozen=True)
class Overview:
    path: Path
    subfolders: Sequence[str]

    @property
    def runs(self) -> list[RunDirectory]:
        inner = (RunDirectory(self.path / name) for name in self.subfolders)
        return [each for each in inner if each.exists]

    @property
    def _owner(self) -> Owner:
        return Owner(names.OVERVIEW, tuple(self.subfolders))

    def check(self) -> None:
        """Refuse a folder in which the overview would replace anything that is not its own."""
        if RunDirectory(self.path).exists:
            raise InputError(f"{self.path} holds another study's run. Choose another folder.")
        outputs = Outputs(self.path)
        if not self.runs and names.OVERVIEW not in outputs.identities():
            RunDirectory(self.path).require_unused()
        outputs.require_own(outputs.reserved(self.subfolders), self._owner)

    def publish(self, report: Files) -> None:
        Outputs(self.path).write(self._owner, report)
