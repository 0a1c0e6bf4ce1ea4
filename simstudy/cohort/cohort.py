"""A user's patients, as they were understood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.data.sample import Schema


@dataclass(frozen=True, eq=False)
class Cohort:
    X: pd.DataFrame  # numbers and factors, with missing values still missing
    y: NDArray
    patients: NDArray | None  # whose each row is, if some have several
    account: dict[str, Any]  # of what was read, in counts and names only
    origin: Any = None  # the specification that reads it again, if it came from a file

    @cached_property
    def digest(self) -> str:
        columns = [
            (name, self.schema[name], np.asarray(getattr(column.values, "codes", column)))
            for name, column in self.X.items()
        ]
        return joblib.hash([columns, self.y, self.patients])

    @cached_property
    def schema(self) -> Schema:
        return {
            name: tuple(getattr(dtype, "categories", ())) or None
            for name, dtype in self.X.dtypes.items()
        }

    @cached_property
    def binary(self) -> set[str]:
        return {
            name
            for name, levels in self.schema.items()
            if not levels and self.X[name].dropna().isin([0, 1]).all()
        }

    @cached_property
    def owners(self) -> NDArray:
        """Each row's patient, whether or not any has several."""
        return np.arange(len(self.y)) if self.patients is None else self.patients

    @cached_property
    def complete(self) -> pd.DataFrame:
        return self.X.fillna(self.fill_values(self.X))

    @cached_property
    def first_rows(self) -> "Cohort":
        """One row for each patient, for methods that need independent rows."""
        if self.patients is None:
            return self
        first = np.unique(self.patients, return_index=True)[1]
        if len(first) < 10:
            raise InputError(
                f"{self.account['group'][0]} has only {len(first)} values. This takes the first "
                "row of each patient, so --group must name the patient, and not a site."
            )
        X, y = self.X.iloc[first].reset_index(drop=True), self.y[first]
        used = {"first_rows": [len(y), int(y["event"].sum())]}
        return replace(self, X=X, y=y, patients=None, account=self.account | used)

    def fill_values(self, X: pd.DataFrame) -> dict[str, Any]:
        """For each column with gaps, the median or the commonest value among some rows."""
        values = {}
        for name in self.X.columns[self.X.isna().any()]:
            known, levels = X[name].dropna(), self.schema[name]
            if known.empty:
                values[name] = next(iter(levels)) if levels else 0.0
            else:
                values[name] = (
                    known.mode().iloc[0] if levels or name in self.binary else known.median()
                )
        return values

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cohort) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce_by_reference__(self) -> tuple[Any, ...]:
        if self.origin is None:
            raise InputError(
                "rows are never written to job files, so save the DataFrame and name its file"
            )
        first_rows = "first_rows" in self.account
        return _read_again, (type(self.origin), self.origin.stated(), self.digest, first_rows)


def _read_again(kind: type, fields: dict[str, Any], digest: str, first_rows: bool) -> Cohort:
    whole = kind(**fields).cohort
    cohort = whole.first_rows if first_rows else whole
    if cohort.digest != digest:
        raise InputError(f"{fields['table'].name} has changed since the jobs were submitted.")
    return cohort
