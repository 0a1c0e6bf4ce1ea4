"""The one place that decides what a finding does: refuse, leave a column out, or suspect it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Concatenate, ParamSpec

from simstudy.core.errors import InputError
from simstudy.sources.table.checks.findings import (
    AfterBaseline,
    Changes,
    Doubt,
    DoubtError,
    DoubtfulCells,
    DoubtfulColumn,
    Finding,
    Findings,
    Useless,
    WrongLayout,
)
from simstudy.sources.table.reading.formats import encoding_hint
from simstudy.sources.table.reading.levels import as_text
from simstudy.sources.table.roles.stated import Table

P = ParamSpec("P")

_OF_BOTH_TABLES = {"missing", "exclude", "at_limit"}  # any other option would misread the first
_MOST_LISTED = 100  # covariates that an offered command names. Nobody would read more


class Review:
    """The findings so far, and the table under the safe reading of each.

    Later checks are given that table. So they find the doubts that would remain, and the user is
    asked only once.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self.doubts: list[Doubt] = []
        self.left_out: dict[str, str] = {}  # why, for each column that is left out unasked
        self.suspect: dict[str, str] = {}  # why, for each that is kept as the user vouches for it

    def run(
        self, check: Callable[Concatenate[Table, P], Findings], *more: P.args, **named: P.kwargs
    ) -> bool:
        """Act on all that a check finds. Return whether the table is now read otherwise."""
        checked = self.table
        for finding in check(checked, *more, **named):
            self._act_on(finding)
        return self.table is not checked

    def _act_on(self, finding: Finding) -> None:
        table, contents = self.table, self.table.contents
        match finding:
            case Doubt():
                self._ask(finding)
                self._take_safe_reading(finding)
            case DoubtfulCells(name, cells, evidence):
                heading = contents.sheet.headings[name]
                values = (
                    f"{heading}={as_text(each)}" for each in contents.written(name)[cells].unique()
                )
                self._ask(Doubt(name, evidence, {"missing": tuple(values)}))
                self._amend(contents=contents.with_missing(name, cells))
            case Useless(name, why) | AfterBaseline(name, why) if table.is_vouched_for(name):
                self.suspect[name] = why
            case Useless(name, reason):
                self._leave_out(name, reason)
            case AfterBaseline(name, evidence, advice):
                self._act_on(DoubtfulColumn(name, f"{evidence}. {advice}"))
            case DoubtfulColumn(name) if contents.namesakes(name):  # which no option could keep
                self._leave_out(name, "another column has its name, and it is in doubt")
            case DoubtfulColumn(name, evidence):
                safe: Changes | None = None if name in table.kept else {"exclude": (name,)}
                self._ask(Doubt(name, evidence, safe))
                self._leave_out(name, "in doubt")
            case WrongLayout(name, evidence, readings):  # so no later check is sound
                earlier = (each._replace(safe=None) for each in self.doubts)
                doubt = Doubt(name, evidence, readings=() if table.is_second else readings)
                self.doubts = [doubt, *(() if doubt.readings else earlier)]
                raise InputError(evidence)

    def stop_if_unanswered(self) -> None:
        """For where the table cannot be read further until the user has mended it."""
        if unanswered := [each for each in self.doubts if not each.safe]:
            raise InputError(unanswered[0].evidence)

    def _ask(self, doubt: Doubt) -> None:
        if self.table.is_second:
            is_shared = doubt.safe is not None and doubt.safe.keys() <= _OF_BOTH_TABLES
            doubt = Doubt(doubt.column, doubt.evidence, doubt.safe if is_shared else None)
        if doubt not in self.doubts:
            self.doubts.append(doubt)

    def _take_safe_reading(self, doubt: Doubt) -> None:
        match doubt.safe:
            case {"time": columns}:
                self._amend(time=columns)
            case {"end": columns}:
                self._amend(end=columns)
            case {"group": column}:
                self._amend(likely_group=column)
            case {"at_limit": _}:
                self._amend(contents=self.table.contents.with_limits(doubt.column))

    def _leave_out(self, name: str, reason: str) -> None:
        self.left_out.setdefault(name, reason)
        self._amend(excluded=self.table.excluded | {name})

    def _amend(self, **changes: Any) -> None:
        self.table = replace(self.table, **changes)

    def offer_covariates(self, passed: Sequence[str], competing: tuple[str, ...]) -> None:
        """A table with some follow-up may hold more, so the safe reading names what goes in.

        A competing endpoint stays excluded by name, so that it is read and the report can warn of
        it.
        """
        if len(passed) > _MOST_LISTED:
            return
        usable = tuple(name for name in passed if not self.table.contents.namesakes(name))
        safe: Changes = {"covariates": usable}
        if competing:
            safe["exclude"] = competing
        self.doubts = [
            each._replace(safe=safe if passed else None) if "exclude" in (each.safe or {}) else each
            for each in self.doubts
        ]


@contextmanager
def reviewing(table: Table) -> Iterator[Review]:
    """Ends in one error that lists every doubt, if there is any.

    That replaces any other refusal, which may follow from a reading that the user will change.
    """
    review = Review(table)
    encoding = table.contents.sheet.encoding
    note = encoding_hint(encoding) if encoding else ""
    try:
        yield review
    except InputError as error:
        if not review.doubts:
            raise InputError(f"{error}\n{note}".strip()) from None
    if review.doubts:
        raise DoubtError(review.doubts, table.options, note)
