"""One reading of a table: its contents, the roles that the user states, and the doubts so far."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from simstudy.cohort.options import TableOptions
from simstudy.cohort.reading.contents import Contents, withheld
from simstudy.cohort.reading.levels import as_text, value_key
from simstudy.cohort.reading.sheet import split_names
from simstudy.cohort.roles.doubts import Changes, Doubt
from simstudy.core.errors import InputError, refuse
from simstudy.core.privacy import FEWEST_PATIENTS


class Inquiry:
    """Each step that meets a doubt records it, and goes on under the safe reading.

    So the later steps find the doubts that would remain, and the user is asked only once.
    """

    holds_every_status = True  # a second table may lack some of the values that the user states

    def __init__(self, options: TableOptions, header: Sequence[str] = ()) -> None:
        """`header` names some columns by which to find the header, if there is no outcome."""
        sheet = options.table.read(options.outcome_columns or header, options.encoding)
        self.options = options
        self.contents = contents = Contents(sheet, options.decimal)
        self.doubts: list[Doubt] = []
        self.time = contents.find(options.time)
        self.start = contents.find(options.start)
        self.end = contents.find(options.end)
        role = "outcome" if options.outcome else "event"
        self.status = self._one(role, options.status) if options.status else ""
        self.group = self._find_role("group", options.group)
        self.chosen = self._find_any(options.covariates or ())
        self.kept = self._find_any(options.keep)
        self.excluded = self._find_any(options.exclude)
        self.factors = self._find_any(options.factors)
        self.centre = self._find_role("centre", options.centre)
        self._check_roles()
        self._stated_values: dict[str, list[tuple[str, Any, pd.Series]]] = {}
        for stated in options.missing:
            self._blank_stated(stated)

    def _find_any(self, stated: tuple[str, ...]) -> list[str]:
        return self.contents.find(stated)

    def _find_role(self, option: str, stated: str | None) -> str | None:
        return self._one(option, stated) if stated else None

    def _one(self, option: str, stated: str) -> str:
        found = self.contents.find([stated])
        if len(found) > 1:
            raise refuse(option, "should name one column")
        return found[0]

    def _check_roles(self) -> None:
        outcome = self.outcome_columns
        if len(set(outcome)) < len(outcome):
            raise InputError("the outcome's columns must differ from each other")
        if clash := set(self.chosen) & set(outcome):
            raise refuse("covariates", f"{min(clash)} is part of the outcome")
        if clash := set(self.kept) & set(self.excluded):
            raise refuse("keep", f"{min(clash)} is excluded too")
        if self.group in outcome:
            raise refuse("group", f"{self.group} is part of the outcome")
        if self.centre in [*outcome, *self.chosen, *self.kept]:
            raise refuse("centre", f"{self.centre} cannot be the centre, and have another role too")

    @property
    def outcome_columns(self) -> list[str]:
        return [*self.time, *self.start, *self.end, self.status]

    @property
    def other_columns(self) -> list[str]:
        taken = [*self.outcome_columns, self.centre]
        return [name for name in self.contents.columns if name not in taken]

    def is_vouched_for(self, name: str) -> bool:
        """Whether the user says that a column is a covariate."""
        return name not in self.excluded and (name in self.kept or name in self.chosen)

    def is_left_out(self, name: str) -> bool:
        """Whether the user says that it is not, or a doubt's safe reading does."""
        unchosen = bool(self.chosen) and not self.is_vouched_for(name)
        return name in self.excluded or unchosen

    def doubt(self, column: str, evidence: str, safe: Changes | None = None) -> None:
        doubt = Doubt(column, evidence, safe)
        if doubt not in self.doubts:
            self.doubts.append(doubt)

    def doubt_covariate(self, name: str, evidence: str) -> None:
        """Raise a doubt whose safe reading leaves a column out."""
        self.doubt(name, evidence, None if name in self.kept else {"exclude": (name,)})
        self.excluded.append(name)

    def doubt_cells(self, name: str, where: pd.Series, evidence: str) -> None:
        """Raise a doubt whose safe reading makes some values of a column missing."""
        values = self.contents[name][where].unique()
        self.doubt(name, evidence, {"missing": tuple(f"{name}={as_text(x)}" for x in values)})
        self.contents.blank(name, where)

    def doubt_placeholders(self, name: str, where: pd.Series) -> None:
        self.doubt_cells(
            name,
            where,
            f"{self.contents.first_cell(name, where)}, which lies far from the rest, and may "
            f"stand for a missing value. If it is real, name {name} in --keep.",
        )

    def numbers(self, name: str) -> pd.Series:
        """A column's numbers, with a doubt if they depend on an unknown decimal mark."""
        values, ambiguous = self.contents.numbers(name)
        if ambiguous.any():
            self.doubt(
                name,
                f"{self.contents.first_cell(name, ambiguous)}, which can be read in two ways. "
                'State the decimal mark: --decimal "." or ",".',
            )
        return values

    def _blank_stated(self, stated: Any) -> None:
        """A spelling applies to every column, or as COLUMN=TEXT to one."""
        for prefix, names, value in self._missing_spellings(stated):
            anywhere = pd.Series(False, self.contents.index)
            for name in names:
                holds = self.contents.holds(name, value)
                self.contents.blank(name, holds)
                anywhere |= holds
            self.note_value("missing", value, anywhere, prefix)

    def _missing_spellings(self, stated: Any) -> list[tuple[str, list[str], Any]]:
        everywhere = list(self.contents.columns)

        def place(text: str) -> tuple[str, list[str], str]:
            for position in (index for index, letter in enumerate(text) if letter == "="):
                name, value = text[:position], text[position + 1 :]
                if self.contents.has(name):
                    return f"{name}=", self.contents.find([name]), value
            return "", everywhere, text

        def exists(text: str) -> bool:
            _, names, value = place(text)
            return "," not in text or any(self.contents.holds(x, value).any() for x in names)

        return [place(text) for text in split_names(as_text(stated), exists)]

    def note_value(self, option: str, value: Any, rows: pd.Series, prefix: str = "") -> None:
        """Remember which rows have a value that the user stated."""
        self._stated_values.setdefault(option, []).append((prefix, value, rows))

    def discreet_options(self, owners: pd.Series) -> dict[str, tuple[Any, ...]]:
        """The options that name a text which few patients have, with a digest in its place."""

        def is_rare(value: Any, rows: pd.Series) -> bool:
            is_text = isinstance(value_key(value), str)
            return is_text and 0 < owners[rows].nunique() < FEWEST_PATIENTS

        return {
            option: tuple(
                prefix + (withheld(value) if is_rare(value, rows) else as_text(value))
                for prefix, value, rows in stated
            )
            for option, stated in self._stated_values.items()
            if any(is_rare(value, rows) for _, value, rows in stated)
        }
