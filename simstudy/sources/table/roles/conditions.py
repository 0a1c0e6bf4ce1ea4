"""The options that name a column and a value of it: --where and --missing."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from simstudy.core.errors import FieldError, abridge, refuse, suggest
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.sources.table.options import TableOptions
from simstudy.sources.table.reading.contents import Contents, withheld
from simstudy.sources.table.reading.levels import are_flags, as_text, flag_value, value_key
from simstudy.sources.table.reading.sheet import split_names
from simstudy.sources.table.reading.spelling import convert_each, is_missing

_FLAGS = ("0", "1", "no", "yes", "n", "y", "false", "true", "f", "t")  # to be known by digest


class Condition(NamedTuple):
    """A value that the user states, and the cells that have it."""

    column: str  # as the user wrote it; empty if the value is of any column
    value: str
    cells: dict[str, pd.Series]  # by column

    @property
    def rows(self) -> pd.Series:
        return pd.concat(self.cells, axis="columns").any(axis="columns")


def read_contents(
    options: TableOptions, header: Sequence[str] = ()
) -> tuple[Contents, list[Condition]]:
    """A table's columns without the cells that --missing names, and the conditions that it states.

    `header` names some columns by which to find the header, if there is no outcome.
    """
    sheet = options.table.read(options.outcome_columns or header, options.encoding)
    contents = Contents(sheet, options.decimal)
    missing = _missing_conditions(contents, options.missing)
    for condition in missing:
        for name, cells in condition.cells.items():
            contents = contents.with_missing(name, cells)
    return contents, missing


def _missing_conditions(contents: Contents, stated: tuple[Any, ...]) -> list[Condition]:
    """A spelling of a missing value applies to every column, or as COLUMN=TEXT to one."""

    def condition(text: str) -> Condition:
        column, value = _column_and_value(contents, text)
        names = contents.named([column]) if column else contents.columns
        return Condition(column, value, {name: contents.holds(name, value) for name in names})

    def exists(text: str) -> bool:
        return "," not in text or condition(text).rows.any()

    return [condition(text) for each in stated for text in split_names(as_text(each), exists)]


def require_columns(contents: Contents, missing: list[Condition]) -> None:
    """Refuse a --missing that looks like COLUMN=TEXT, but is of no column and in no cell."""
    for condition in missing:
        name, equals, _ = condition.value.rpartition("=")
        is_named = equals and any(letter.isalnum() for letter in name)
        if is_named and not condition.column and not condition.rows.any():
            raise _no_column("missing", contents, name)


def where_conditions(
    contents: Contents, stated: tuple[str, ...], labels: Sequence[str]
) -> list[Condition]:
    """Each is COLUMN=VALUE. After a comma, a bare value is another of the same column.

    In the columns of `labels`, 1.1 and 1.10 are two values.
    """

    def condition(text: str, previous: str = "") -> Condition:
        column, value = _column_and_value(contents, text)
        if not (column or previous) and set("<>!") & set(text.partition("=")[0]):
            raise refuse("where", f"takes only COLUMN=VALUE, and no comparison such as {text!r}")
        if not column and "=" in text:
            raise _no_column("where", contents, text.partition("=")[0].strip())
        if not (column := column or previous):
            raise refuse("where", f"should be COLUMN=VALUE, but is {abridge(text)}")
        (name, *_) = contents.find([column])
        rows = _rows_with(contents, name, value)
        if name in labels and (exactly := contents.written(name) == value).any():
            rows &= exactly | isinstance(value_key(value), str)
        return Condition(column, value, {name: rows})

    def exists(text: str) -> bool:
        if "," not in text or not _column_and_value(contents, text)[0]:
            return "," not in text
        whole = condition(text)
        ((name, rows),) = whole.cells.items()  # 1,0 are two values, unless a cell is written so
        return bool(contents.written(name)[rows].astype(str).str.contains(",").any()) or any(
            "," in label for label in contents.labels(name).values() if rows.any()
        )

    conditions: list[Condition] = []
    for each in stated:
        previous = ""
        for text in split_names(each, exists):
            conditions.append(condition(text, previous))
            previous = conditions[-1].column
    return conditions


def chosen_rows(contents: Contents, where: list[Condition], needs_each_value: bool) -> pd.Series:
    """The rows that have, in each of the conditions' columns, one of its stated values."""
    by_column: dict[str, pd.Series] = {}
    for condition in where:
        ((name, rows),) = condition.cells.items()
        if needs_each_value and not rows.any():
            counts = contents.levels(name).value_counts(sort=False)
            common = counts.index[counts >= FEWEST_PATIENTS]  # and so no patient's own name
            hint = suggest(condition.value, common) if len(common) else ""
            raise refuse(
                "where", f"no row has {abridge(condition.value)} in {name}. {hint}".strip()
            )
        by_column[name] = by_column.get(name, False) | rows
    chosen = pd.concat(by_column, axis="columns").all(axis="columns")
    if not chosen.any():
        raise refuse("where", f"no row meets all the conditions on {' and '.join(by_column)}")
    return chosen


def _rows_with(contents: Contents, name: str, value: str) -> pd.Series:
    """An empty value finds the missing cells, and in a column of flags, 1 finds "yes" too."""
    column = contents[name]
    if is_missing(value):
        return column.isna()
    flag = next((flag_value(x) for x in _FLAGS if withheld(x) == value), flag_value(value))
    if flag is not None and not contents.labels(name) and are_flags(list(column.dropna().unique())):
        return convert_each(column, flag_value).eq(flag)
    return contents.holds(name, value)


def _column_and_value(contents: Contents, text: str) -> tuple[str, str]:
    """Part COLUMN=VALUE, though either may hold an equals sign. The column is "" if none fits."""
    for position in (index for index, letter in enumerate(text) if letter == "="):
        if contents.has(text[:position]):
            return text[:position].strip(), text[position + 1 :].strip()
    return "", text


def _no_column(option: str, contents: Contents, name: str) -> FieldError:
    hint = suggest(name, contents.sheet.headings.values())
    return refuse(option, f"the table has no column {name!r}. {hint}")
