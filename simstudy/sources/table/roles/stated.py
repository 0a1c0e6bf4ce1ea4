"""A table as it was read: its contents, and the roles that the options give its columns."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from simstudy.core.errors import InputError, refuse
from simstudy.sources.table.options import TableOptions
from simstudy.sources.table.reading.contents import Contents
from simstudy.sources.table.reading.sheet import split_names
from simstudy.sources.table.roles.conditions import (
    Condition,
    chosen_rows,
    read_contents,
    require_columns,
    where_conditions,
)

MAX_COLUMNS = 100_000  # that may become covariates
_USED_WITNESSES = 300
_UNUSED_WITNESSES = 50


@dataclass(frozen=True, eq=False)
class Table:
    """Each role holds columns under the table's own names."""

    options: TableOptions
    contents: Contents
    where: list[Condition]
    missing: list[Condition]
    is_second: bool  # a test table, which need not have all that the options name
    time: Sequence[str]
    start: Sequence[str]
    end: Sequence[str]
    entry: str | None
    interval: Sequence[str]
    status: str  # of --event or --outcome, or an interval's right end; empty with no outcome
    group: str | None  # whose each row is
    chosen: Sequence[str]
    kept: Sequence[str]
    excluded: frozenset[str]
    factors: Sequence[str]
    centre: str | None
    likely_group: str | None = None  # the patient's label, by the safe reading of a doubt

    @property
    def patient(self) -> str | None:
        return self.group or self.likely_group

    @property
    def outcome_columns(self) -> list[str]:
        starts = [*self.interval[:1], *filter(None, [self.entry])]
        return [*self.time, *self.start, *self.end, *starts, self.status]

    @cached_property
    def other_columns(self) -> list[str]:
        taken = [*self.outcome_columns, self.centre]
        return [name for name in self.contents.columns if name not in taken]

    @cached_property
    def used_columns(self) -> list[str]:
        """The columns that may become covariates."""
        return [name for name in self.other_columns if not self.is_left_out(name)]

    @cached_property
    def witnesses(self) -> list[str]:
        """The columns by which rows are compared: so many of those in use, and of the others."""
        unused = [name for name in self.other_columns if self.is_left_out(name)]
        skipped = {*unused[_UNUSED_WITNESSES:], *self.used_columns[_USED_WITNESSES:]}
        return [name for name in self.other_columns if name not in skipped]

    def is_vouched_for(self, name: str) -> bool:
        """Whether the user says that a column is a covariate."""
        return name not in self.excluded and (name in self.kept or name in self.chosen)

    def is_left_out(self, name: str) -> bool:
        """Whether the user says that a column is no covariate, or a finding has left it out."""
        unchosen = bool(self.chosen) and not self.is_vouched_for(name)
        return name in self.excluded or unchosen


def read_table(options: TableOptions, first_covariates: Sequence[str] | None = None) -> Table:
    """Find the columns that the options name. A second table takes the covariates of the first."""
    is_second = first_covariates is not None
    contents, missing = read_contents(options)
    stated = [*options.factors, *filter(None, [options.group, options.centre])]
    labels = (name for each in stated for name in split_names(each, contents.has))
    where = where_conditions(contents, options.where, contents.named(filter(contents.has, labels)))
    if where:
        contents = contents.among(chosen_rows(contents, where, needs_each_value=not is_second))

    def expected(stated: Iterable[str]) -> Iterable[str]:
        names = (name for each in stated for name in split_names(each, contents.has))
        return filter(contents.has, names) if is_second else stated

    def one(option: str, may_lack: bool = is_second) -> str | None:
        stated = getattr(options, option)
        if not stated or (may_lack and not contents.has(stated)):
            return None
        found = contents.find([stated])
        if len(found) > 1:
            raise refuse(option, "should name one column")
        return found[0]

    interval = contents.find(options.interval)
    if len(interval) not in (0, 2):
        raise refuse("interval", "should name two columns: the left end, and then the right")
    status = one("outcome" if options.outcome else "event", may_lack=False) or ""
    table = Table(
        options,
        contents,
        where,
        missing,
        is_second,
        time=contents.find(options.time),
        start=contents.find(options.start),
        end=contents.find(options.end),
        entry=one("entry", may_lack=False),
        interval=interval,
        status=interval[1] if interval else status,
        group=one("group"),
        chosen=contents.find(expected(options.covariates or ())),
        kept=contents.find(expected(options.keep)),
        excluded=frozenset(contents.named(expected(options.exclude))),
        factors=contents.named(expected(options.factors)),
        centre=one("centre"),
    )
    _require_one_role_each(table)
    unused = filter(table.is_left_out, table.other_columns)
    table = replace(table, contents=contents.with_unused(unused))
    for name in contents.named(expected(options.at_limit)):
        if name in table.outcome_columns:
            raise refuse("at_limit", f"{name} is part of the outcome, which must be exact")
        table = replace(table, contents=table.contents.with_limits(name))
    if first_covariates is not None:
        return replace(table, chosen=contents.find(expected(first_covariates)))
    require_columns(contents, missing)
    _require_covariates(table)
    return table


def _require_one_role_each(table: Table) -> None:
    outcome = table.outcome_columns
    if len(set(outcome)) < len(outcome):
        raise InputError("the outcome's columns must differ from each other")
    if clash := set(table.chosen) & set(outcome):
        raise refuse("covariates", f"{min(clash)} is part of the outcome")
    if clash := set(table.kept) & table.excluded:
        raise refuse("keep", f"{min(clash)} is excluded too")
    if table.group in outcome:
        raise refuse("group", f"{table.group} is part of the outcome")
    if table.centre in [*outcome, *table.chosen, *table.kept]:
        raise refuse("centre", f"{table.centre} cannot be the centre, and have another role too")


def _require_covariates(table: Table) -> None:
    if not table.other_columns:
        raise InputError("the table has no column besides the outcome")
    if len(table.used_columns) > MAX_COLUMNS:
        raise InputError(
            f"{len(table.used_columns):,} columns would be covariates, and the limit is "
            f"{MAX_COLUMNS:,}. Name those that you need in --covariates."
        )
    for name in table.used_columns:
        table.contents.require_computed(name)
