"""Which table to read, and what its columns mean."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from os import PathLike
from os.path import isfile
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import joblib
import pandas as pd
from pydantic import PlainValidator, model_validator

from simstudy.cohort.cohort import Cohort
from simstudy.cohort.examples import EXAMPLES
from simstudy.cohort.reading.sheets import as_cells, read_cells
from simstudy.cohort.understand import Reading
from simstudy.core.errors import InputError
from simstudy.core.spec import Several, Spec
from simstudy.core.usercode import home_folder


@dataclass(frozen=True)
class Table:
    """A file, a built-in data set, or a DataFrame."""

    name: str
    path: Path | None = None
    stamp: Any = None  # changes when the content does
    frame: pd.DataFrame | None = field(default=None, compare=False, repr=False)

    @classmethod
    def read(cls, value: Any) -> "Table":
        if isinstance(value, Table):
            return value
        if isinstance(value, pd.DataFrame):
            return cls("<DataFrame>", None, joblib.hash(value), value.copy())
        if not isinstance(value, str | PathLike):
            raise InputError("should be a file's name, or a DataFrame")
        path = home_folder() / Path(value).expanduser()
        if str(value).lower() in EXAMPLES and not isfile(path):
            return cls(str(value).lower())
        return cls(
            str(value), path, isfile(path) and (path.stat().st_mtime_ns, path.stat().st_size)
        )

    @property
    def home(self) -> Path | None:
        """The folder from which its name leads to it."""
        return self.path and Path(*self.path.parts[: -len(Path(self.name).parts)] or "/")

    def cells(self, wanted: list[str]) -> pd.DataFrame:
        if self.path:
            return read_cells(self.path, wanted)
        return as_cells(EXAMPLES[self.name][0]() if self.frame is None else self.frame)

    def plain(self) -> str:
        return self.name


class TableSpec(Spec):
    """docs/cohorts.md describes each field. Names match whatever their case and spacing."""

    table: Annotated[Table, PlainValidator(Table.read)]
    time: str | None = None
    start: str | None = None
    end: str | None = None
    event: str | None = None
    event_value: Several[str | float | bool] = ()
    outcome: str | None = None
    positive: Several[str | float | bool] = ()
    group: str | None = None
    covariates: Several[str] | None = None
    exclude: Several[str] = ()
    factors: Several[str] = ()
    decimal: Literal[".", ","] | None = None
    dates: Literal["day_first", "month_first"] | None = None

    rivals = (("time", "start", "outcome"), ("event", "outcome"))

    @model_validator(mode="before")
    @classmethod
    def _know_examples(cls, fields: Any) -> Any:
        """A built-in data set knows its own outcome."""
        if not isinstance(fields, Mapping) or not isinstance(name := fields.get("table"), str):
            return fields
        return (
            {**fields, **EXAMPLES[name.lower()][1]}
            if name.lower() in EXAMPLES and not Table.read(name).path
            else fields
        )

    @model_validator(mode="after")
    def _check_outcome(self) -> Self:
        if not (self.outcome or (self.event and (self.time or (self.start and self.end)))):
            raise InputError(
                "name the outcome's columns: time and event; start, end and event; or a binary "
                "outcome"
            )
        if self.event_value if self.outcome else self.positive:
            raise InputError("event_value goes with event, and positive goes with outcome")
        _ = self.cohort
        return self

    @property
    def outcome_kind(self) -> str:
        return "binary" if self.outcome else "survival"

    @cached_property
    def cohort(self) -> Cohort:
        return _read(tuple((name, getattr(self, name)) for name in TableSpec.model_fields))


@lru_cache(maxsize=4)
def _read(fields: tuple[tuple[str, Any], ...]) -> Cohort:
    return Reading(TableSpec.model_construct(**dict(fields))).cohort()
