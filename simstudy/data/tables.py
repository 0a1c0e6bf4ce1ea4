"""Which table to read and what its columns mean; and the reading of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import joblib
import numpy as np
import pandas as pd
from pydantic import PlainValidator, model_validator

from simstudy.core.errors import InputError, refuse, suggest
from simstudy.core.spec import Several, Spec
from simstudy.core.usercode import home_folder
from simstudy.data import cells, suspects
from simstudy.data.cohort import Cohort
from simstudy.data.examples import EXAMPLES
from simstudy.data.outcomes import binary_outcome, survival_outcome
from simstudy.data.sheets import as_cells, read_cells, spelling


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
        if str(value).lower() in EXAMPLES and not path.is_file():
            return cls(str(value).lower())
        return cls(
            str(value), path, path.is_file() and (path.stat().st_mtime_ns, path.stat().st_size)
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
    return _Reading(TableSpec.model_construct(**dict(fields))).cohort()


class _Reading:
    def __init__(self, spec: TableSpec) -> None:
        self.spec = spec
        roles = [
            name for name in (spec.time, spec.start, spec.end, spec.event, spec.outcome) if name
        ]
        if len(set(map(spelling, roles))) < len(roles):
            raise InputError("the outcome's columns must differ from each other")
        self.raw = spec.table.cells(roles)
        self.cells = pd.DataFrame(
            {name: cells.tidy(column) for name, column in self.raw.items()}, self.raw.index
        )
        if self.cells.empty:
            raise InputError("the table has no rows below its header")
        if self.raw.index.name:
            self.cells.loc[_is_footnote(self.cells)] = np.nan
        self.marks = cells.decimal_marks(self.cells[name] for name in self.cells)
        self.roles = [self.find(name) for name in roles]

    def find(self, name: str) -> str:
        for column in self.cells:
            if spelling(column) == spelling(name):
                return column
        raise InputError(f"the table has no column {name!r}. {suggest(name, self.cells)}")

    def cohort(self) -> Cohort:
        spec = self.spec
        option, stated = (
            ("--positive", spec.positive) if spec.outcome else ("--event-value", spec.event_value)
        )
        event, meaning = cells.events(self.cells[self.roles[-1]], stated, option)
        time = None if spec.outcome else self._time()
        known = event.notna() & (time is None or time.notna())
        y = (
            binary_outcome(event[known])
            if time is None
            else survival_outcome(time[known], event[known])
        )
        if not y["event"].any() or (spec.outcome and y["event"].all()):
            raise InputError(
                f"{self.roles[-1]}: the table has "
                f"{'only one class' if spec.outcome else 'no events'}"
            )
        X, left_out = self._covariates(known, y)
        patients, group = self._patients(known, left_out)
        account = {
            "table": Path(spec.table.name).name,
            "rows": len(y),
            "events": int(y["event"].sum()),
            "event": f"{self.roles[-1]} is {meaning}",
            "time": None if time is None else str(time.name) + ", in days" * (not spec.time),
            "without_outcome": (1 + np.flatnonzero(~known)).tolist(),
            "group": group and [group, int(np.max(patients)) + 1],
            "covariates": [
                [name, _describe(column), int(column.isna().sum())] for name, column in X.items()
            ],
            "left_out": list(left_out.items()),
        }
        return Cohort(
            X.reset_index(drop=True),
            y,
            patients,
            account,
            spec if spec.table.frame is None else None,
        )

    def _time(self) -> pd.Series:
        if not self.spec.time:
            time = cells.days_between(
                self.cells[self.roles[0]], self.cells[self.roles[1]], self.spec.dates
            )
        elif (column := self.cells[self.roles[0]]).dtype.kind == "m":
            time = column / pd.Timedelta(days=1)
        else:
            time = cells.numbers(column, self.spec.decimal, self.marks)
            if (unread := time.isna() & column.notna()).any():
                raise cells.refuse_cell(
                    column,
                    unread,
                    ", which is not a number. For two date columns, use --start and --end.",
                )
        if (bad := (time < 0) | np.isinf(time)).any():
            raise cells.refuse_cell(
                time,
                bad,
                ", and a time must be finite and not negative. Mend it, or leave it empty.",
            )
        return time

    def _covariates(self, known: pd.Series, y: np.ndarray) -> tuple[pd.DataFrame, dict[str, str]]:
        chosen, excluded, factors = (
            [self.find(name) for name in names or ()]
            for names in (self.spec.covariates, self.spec.exclude, self.spec.factors)
        )
        if clash := set(chosen) & set(self.roles):
            raise refuse("covariates", f"{min(clash)} is part of the outcome")
        kept, left_out = {}, {}
        for name in chosen or [each for each in self.cells if each not in self.roles]:
            if name in excluded or spelling(name) == spelling(self.spec.group or ""):
                left_out[name] = "as asked" if name in excluded else suspects.IDENTIFIER
            elif name.startswith("Unnamed: ") and self.cells[name].isna().all():
                continue
            elif cells.looks_like_dates(self.cells[name]):
                left_out[name] = "it holds dates"
            elif (
                reason := ""
                if chosen
                else suspects.suspicion(
                    (column := self._typed(name, name in factors, known))[known], y
                )
            ):
                left_out[name] = reason
            else:
                kept[name] = (self._typed(name, name in factors, known) if chosen else column)[
                    known
                ]
        if not kept:
            raise InputError(
                "no covariate is left. Left out: "
                f"{'; '.join(f'{name}, as {why}' for name, why in left_out.items()) or 'none'}"
            )
        return pd.DataFrame(
            {
                name: each.cat.remove_unused_categories() if each.dtype.kind == "O" else each
                for name, each in kept.items()
            }
        ), left_out

    def _typed(self, name: str, as_factor: bool, known: pd.Series) -> pd.Series:
        column, order = (
            self.cells[name].where(known),
            getattr(self.raw[name].dtype, "categories", ()),
        )
        if as_factor or suspects.is_named_as_identifier(name):
            return cells.levels(column, order)
        if column.nunique() <= 8 and (flags := cells.flags(column)) is not None:
            return cells.levels(flags.map({0: "no", 1: "yes"})) if _in_words(column) else flags
        numbers = cells.numbers(column, self.spec.decimal, self.marks)
        unread = ~np.isfinite(numbers) & column.notna()
        labelled = len(order) and (column.nunique() <= 12 or unread.all())
        if labelled or (
            unread.any()
            and (numbers.nunique() <= 6 or column[unread].nunique() > numbers.nunique())
        ):
            return cells.levels(column, order)
        if unread.any():
            raise cells.refuse_cell(
                column,
                unread,
                " among numbers. Mend it or leave it empty, or name the column in --factors or "
                "--exclude.",
            )
        return numbers

    def _patients(self, known: pd.Series, left_out: dict[str, str]) -> tuple[Any, str | None]:
        """An identifier that repeats groups the rows unasked, since splitting them would leak."""
        named = [
            name
            for name, why in left_out.items()
            if why == suspects.IDENTIFIER and suspects.is_named_as_identifier(name)
        ]
        for name in [self.find(self.spec.group)] if self.spec.group else named[:1]:
            codes = pd.factorize(cells.levels(self.cells[name][known]))[0]
            codes = pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]
            if codes.max() + 1 < len(codes):
                left_out[name] = f"{suspects.IDENTIFIER}, whose rows stay together"
                return codes, name
        return None, None


def _is_footnote(table: pd.DataFrame) -> pd.Series:
    """A line of one cell, or one of the last few that starts with "Total" or the like."""
    lone = (table.notna().sum(axis=1) == 1) & (table.shape[1] > 2)
    labels = table.tail(3).apply(
        lambda row: spelling(next(iter(row.dropna()), "")).rstrip(":"), axis=1
    )
    return lone | labels.isin(["total", "totals", "grand total", "sum", "mean", "average"]).reindex(
        table.index, fill_value=False
    )


def _in_words(column: pd.Series) -> bool:
    return any(str(cell)[0].isalpha() for cell in column.dropna().unique())


def _describe(column: pd.Series) -> str:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return f"factor: {', '.join(column.cat.categories)}"
    return "0 or 1" if column.dropna().isin([0, 1]).all() else "number"
