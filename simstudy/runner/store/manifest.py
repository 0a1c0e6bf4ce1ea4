"""study.json: what a folder was last asked for, and all that is needed to read its records."""

import json
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, Json, StrictBool, StrictInt, ValidationError

from simstudy.core.errors import InputError
from simstudy.runner.store.layout import Layout, StoredLayout
from simstudy.runner.store.outputs import Owner
from simstudy.runner.store.parts import FORMAT, check_format
from simstudy.runner.store.tally import Tally


class Span(NamedTuple):
    """The replicates that a round of a plan asks of one key."""

    row: int
    start: int
    stop: int


class Manifest(NamedTuple):
    identity: str  # of the study and of all that decides its numbers
    layout: Layout
    replicates: range
    home: Path | None = None  # where the study's import paths start
    sharded: bool = False
    spans: list[Span] | None = None  # only in a plan

    @property
    def is_plan(self) -> bool:
        return self.spans is not None

    @property
    def owner(self) -> Owner:
        measures = tuple(variable.name for variable in self.layout.variables)
        study = None if self.is_plan else self.layout.frame.attrs["study"]
        return Owner(self.identity, measures, study)

    def tally(self) -> Tally:
        """An empty tally of the records asked for."""
        if self.spans is None:
            return Tally(self.layout, self.replicates)
        wanted = np.zeros((len(self.layout.row_of), self.replicates.stop), bool)
        for row, start, stop in self.spans:
            wanted[row, start:stop] = True
        return Tally(self.layout, self.replicates, wanted[:, self.replicates.start :])

    def asked(self) -> NDArray:
        """How many records are asked of each key."""
        if self.is_plan:
            return self.tally().wanted.sum(axis=1)
        return np.full(len(self.layout.row_of), len(self.replicates))

    def to_json(self) -> str:
        stored = self._asdict() | {
            "format": FORMAT,
            "layout": self.layout.to_json(),
            "replicates": [self.replicates.start, self.replicates.stop],
            "home": self.home and str(self.home),
        }
        return json.dumps(stored)

    @classmethod
    def from_json(cls, content: bytes, path: Path) -> "Manifest":
        try:
            fields = json.loads(content)
            check_format(_Versioned.model_validate(fields).format, path)
            return _StoredManifest.model_validate(fields).manifest()
        except InputError:
            raise
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{path} is damaged or is not from simstudy ({_first_fault(error)}). Move it away "
                "and run the study again, which reuses every stored record; or choose another "
                "folder."
            ) from None


_Count = Annotated[StrictInt, Field(ge=0, le=2**31)]


class _Versioned(BaseModel):
    format: Annotated[StrictInt, Field(ge=1)]


class _Study(BaseModel):
    title: str
    models: dict[str, dict[str, Any]]
    evaluate: dict[str, Any]


class _Attributes(BaseModel):
    title: str
    seed: StrictInt | Annotated[str, Field(pattern=r"^\d+$")]
    study: Json[_Study]
    source: Json[dict[str, Any]]
    versions: Json[dict[str, str]]
    inputs: Json[dict[str, str]] = Field(default_factory=dict)
    planned: Json[dict[str, Any]] = Field(default_factory=dict)


class _StoredManifest(BaseModel):
    identity: Annotated[str, Field(pattern=r"^\w+$")]
    layout: StoredLayout
    replicates: tuple[_Count, _Count]
    home: str | None
    sharded: StrictBool
    spans: Annotated[list[tuple[_Count, _Count, _Count]], Field(min_length=1)] | None

    def manifest(self) -> Manifest:
        replicates = range(*self.replicates)
        if not replicates:
            raise ValueError("it asks for no replicate")
        _Attributes.model_validate(self.layout.frame.attrs)
        layout = self.layout.layout(replicates)
        spans = [Span(*each) for each in self.spans] if self.spans else None
        if any(span.row >= len(layout.row_of) for span in spans or ()):
            raise ValueError("its spans do not match its keys")
        home = Path(self.home) if self.home else None
        return Manifest(self.identity, layout, replicates, home, self.sharded, spans)


def _first_fault(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    if not first["loc"]:
        return "it holds no JSON object"
    return f"{'.'.join(map(str, first['loc']))}: {first['msg'].lower()}"
