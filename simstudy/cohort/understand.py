"""From a table's cells to a cohort, with an account of every choice made on the way."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from simstudy.cohort import identifiers, suspects
from simstudy.cohort.cohort import Cohort
from simstudy.cohort.reading import values as cells
from simstudy.cohort.reading.sheets import spelling
from simstudy.core.errors import InputError, refuse, suggest
from simstudy.data.outcomes import binary_outcome, survival_outcome

if TYPE_CHECKING:
    from simstudy.cohort.tables import TableSpec


class Reading:
    def __init__(self, spec: "TableSpec") -> None:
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
        self.roles, self.chosen, self.excluded, self.factors = (
            [self.find(name) for name in names or ()]
            for names in (roles, spec.covariates, spec.exclude, spec.factors)
        )
        if clash := set(self.chosen) & set(self.roles):
            raise refuse("covariates", f"{min(clash)} is part of the outcome")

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
        if time is not None and y["event"].all() and (blank := event.isna() & time.notna()).any():
            raise InputError(
                f"{self.roles[-1]} holds only events, and {blank.sum():,} empty cells. If those "
                "mean no event, fill them with 0. If they are unknown, delete their rows."
            )
        if not y["event"].any() or (spec.outcome and y["event"].all()):
            raise InputError(
                f"{self.roles[-1]}: the table has "
                f"{'only one class' if spec.outcome else 'no events'}"
            )
        group = self._group(known, y)
        patients = identifiers.patient_codes(self.cells[group][known]) if group else None
        X, left_out = self._covariates(known, y, group, patients)
        account = {
            "table": Path(spec.table.name).name,
            "rows": len(y),
            "events": int(y["event"].sum()),
            "event": f"{self.roles[-1]} is {meaning}",
            "time": None if time is None else str(time.name) + ", in days" * (not spec.time),
            "without_outcome": (1 + np.flatnonzero(~known)).tolist(),
            "group": None if patients is None else [group, int(patients.max()) + 1],
            "covariates": [
                [name, _describe(column), int(column.isna().sum())] for name, column in X.items()
            ],
            "left_out": list(left_out.items()),
            "suspect": [
                [name, why]
                for name in (X if self.chosen else ())
                if (why := suspects.suspicion(X[name], y, patients, name in self.factors))
            ],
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

    def _group(self, known: pd.Series, y: np.ndarray) -> str | None:
        if self.spec.group:
            return self.find(self.spec.group)
        others = self.cells[known].drop(columns=self.roles)
        return identifiers.patient_column(others, y, self.excluded, self.chosen + self.factors)

    def _covariates(
        self, known: pd.Series, y: np.ndarray, group: str | None, patients: np.ndarray | None
    ) -> tuple[pd.DataFrame, dict[str, str]]:
        kept, left_out = {}, {}
        for name in self.chosen or [each for each in self.cells if each not in self.roles]:
            if name == group:
                left_out[name] = f"{suspects.IDENTIFIER}, whose rows stay together"
            elif name in self.excluded:
                left_out[name] = "as asked"
            elif name.startswith("Unnamed: ") and self.cells[name].isna().all():
                continue
            elif cells.looks_like_dates(self.cells[name]):
                left_out[name] = "it holds dates"
            else:
                column = self._typed(name, known)[known]
                if not self.chosen and (
                    why := suspects.suspicion(column, y, patients, name in self.factors)
                ):
                    left_out[name] = why
                else:
                    kept[name] = column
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

    def _typed(self, name: str, known: pd.Series) -> pd.Series:
        column, order = (
            self.cells[name].where(known),
            getattr(self.raw[name].dtype, "categories", ()),
        )
        if name in self.factors or identifiers.is_label(column):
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
