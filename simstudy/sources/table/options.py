"""What a user states about a table: which it is, how it is written, and its columns' roles."""

import codecs
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, PlainValidator, model_validator

from simstudy.core.errors import InputError, refuse
from simstudy.core.spec import Label, Positive, Several, Spec, as_tuple
from simstudy.sources.table.reading.levels import as_text
from simstudy.sources.table.reading.table import EXAMPLES, TableHandle

Values = Several[str | float | bool]


def _known_encoding(name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except (LookupError, ValueError):
        raise InputError(f"unknown encoding {name!r}. Give one such as cp1251 or big5.") from None
    return name


def _conditions(stated: Any) -> Any:
    """A mapping of columns to values, or to lists of them, stands for COLUMN=VALUE of each."""
    if not isinstance(stated, Mapping):
        return stated
    if empty := [name for name, values in stated.items() if not as_tuple(values)]:
        raise InputError(f"gives no value of {empty[0]}")
    return [
        f"{name}={'' if value is None else as_text(value)}"
        for name, values in stated.items()
        for value in as_tuple(values)
    ]


class TableOptions(Spec):
    """docs/tables.md describes each field. Names match whatever their case and spacing."""

    table: Annotated[TableHandle, PlainValidator(TableHandle.locate)]
    where: Annotated[Several[str], BeforeValidator(_conditions)] = ()
    time: Several[str] = ()
    start: Several[str] = ()
    end: Several[str] = ()
    entry: str | None = None
    interval: Several[str] = ()
    landmark: Positive | None = None
    event: str | None = None
    event_value: Values = ()
    censored: Values = ()
    competing: Values = ()
    outcome: str | None = None
    positive: Values = ()
    continuous: bool = False
    group: str | None = None
    centre: str | None = None
    covariates: Several[str] | None = None
    keep: Several[str] = ()
    exclude: Several[str] = ()
    factors: Several[str] = ()
    at_limit: Several[str] = ()
    missing: Values = ()
    encoding: Annotated[str, AfterValidator(_known_encoding)] | None = None
    decimal: Literal[".", ","] | None = None
    dates: Literal["day_first", "month_first"] | None = None
    time_unit: Label | None = None

    @model_validator(mode="before")
    @classmethod
    def _complete(cls, fields: Any) -> Any:
        """None stands for an absent field, and a built-in data set knows its own outcome."""
        if not isinstance(fields, Mapping):
            return fields
        fields = {name: value for name, value in fields.items() if value is not None}
        if len(landmarks := as_tuple(fields.pop("landmarks", ()))) > 1:
            raise refuse("landmarks", "can be several only in a study or a comparison")
        if landmarks:
            fields["landmark"] = landmarks[0]
        name = fields.get("table")
        if isinstance(name, str) and name.lower() in EXAMPLES and not TableHandle.locate(name).path:
            return fields | EXAMPLES[name.lower()][1]
        return fields

    @model_validator(mode="after")
    def _check_outcome(self) -> Self:
        stated = {name for name in ("time", "start", "end", "event") if getattr(self, name)}
        if self.interval:
            others = ("event_value", "censored", "competing", "outcome", "positive", "landmark")
            if clash := stated | {name for name in others if getattr(self, name)}:
                raise refuse(min(clash), "does not go with interval, which is the whole outcome")
            return self
        if self.outcome and (self.entry or self.landmark):
            raise refuse("entry" if self.entry else "landmark", "needs a time to an event")
        ways = [set[str]()] if self.outcome else [{"time", "event"}, {"start", "end", "event"}]
        if stated not in ways:
            wanted = ("start", "end", "event") if stated & {"start", "end"} else ("time", "event")
            lacking = [] if self.outcome else [name for name in wanted if name not in stated]
            advice = (
                "name the outcome's columns: time and event; start, end and event; interval; or "
                "for a binary or a continuous one, outcome alone"
            )
            raise refuse(lacking[0], f"is required, so {advice}") if lacking else InputError(advice)
        of_a_status = self.event_value or self.censored or self.competing
        if of_a_status if self.outcome else self.positive:
            raise InputError(
                "event_value, censored and competing go with event, and positive with outcome"
            )
        if self.continuous and (self.positive or not self.outcome):
            raise refuse("continuous", "goes with outcome, and not with event or positive")
        return self

    @property
    def status(self) -> str:
        """The column of `event` or of `outcome`. A table of covariates alone has none."""
        return self.outcome or self.event or ""

    @property
    def outcome_columns(self) -> list[str]:
        if self.interval:
            return [part.strip() for each in self.interval for part in each.split(",")]
        return [*self.time, *self.start, *self.end, self.status] if self.status else []
