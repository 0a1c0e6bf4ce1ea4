"""Some patients' covariates and outcomes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, Generic, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from simstudy.core.errors import InputError
from simstudy.outcomes.response import Outcome, R

Schema = Mapping[str, Collection[str] | None]  # each covariate's levels, or None for a number
PATIENT = "id"  # in a table of start-stop rows, the column that says whose each is
# If a sample's times count from each patient's entry, its covariates hold that under this name.
ENTRY = "(time of entry)"


class Clusters(NamedTuple):
    """The units over which a variance is taken: the patients, or the groups that a table states.

    They count from 0 in the whole cohort, so that the influence values of its parts can be added.
    """

    of_row: NDArray
    total: int
    of_cohort: NDArray  # that of each row of the cohort

    @classmethod
    def of(cls, labels: ArrayLike) -> "Clusters":
        numbers, distinct = pd.factorize(np.asarray(labels))
        if (numbers < 0).any():
            raise InputError("every row needs its patient")
        return cls(numbers, len(distinct), numbers)

    def among(self, rows: NDArray) -> "Clusters":
        return self._replace(of_row=self.of_row[rows])


class History(NamedTuple):
    """Patients' rows as they were recorded, with entry times, start-stop rows or intervals."""

    rows: "Sample"
    first: NDArray  # each patient's first row, and then the number of rows

    def among(self, patients: NDArray) -> "History":
        counts = np.diff(self.first)[patients]
        first = np.append(0, counts.cumsum())
        rows = np.arange(first[-1]) + np.repeat(self.first[:-1][patients] - first[:-1], counts)
        return History(self.rows.among(rows), first)


@dataclass(frozen=True, eq=False)
class Sample(Generic[R]):
    """The training or the test data of one replicate."""

    X: pd.DataFrame
    response: R
    is_real: bool = False  # whether the outcomes are patients' own, which no result may disclose
    may_have_missing: bool = False  # whether a model of such rows must be ready for missing values
    # For measures, from a source that knows more than these rows show, such as their law.
    observations: Any = None
    complete_X: pd.DataFrame | None = None  # the covariates, if a simulation hid some values
    clusters: Clusters | None = None  # of a table's rows
    history: History | None = None  # what models are fitted to, if these rows serve only to score

    def __len__(self) -> int:
        return self.response.rows

    @property
    def y(self) -> NDArray:
        """The outcomes, as a user's model is given them."""
        return self.response.array

    @property
    def outcome(self) -> Outcome:
        return self.response.outcome

    @property
    def true_X(self) -> pd.DataFrame:
        """The covariates as the truth knows them."""
        return self.X if self.complete_X is None else self.complete_X

    @property
    def observed(self) -> Any:
        """The outcomes as measures weigh them."""
        return self.response if self.observations is None else self.observations

    @property
    def patient_ids(self) -> NDArray:
        return self.clusters.of_row if self.clusters else self.response.cluster_ids

    @property
    def effective_patients(self) -> int:
        """Such as the number of patients, and not of rows, with the event."""
        return self.response.effective_patients(self.patient_ids)

    def among(self, rows: NDArray) -> Self:
        """These rows, as a sample by themselves."""
        return replace(
            self,
            X=self.X.iloc[rows],
            response=self.response[rows],
            observations=None,
            clusters=self.clusters and self.clusters.among(rows),
            complete_X=None if self.complete_X is None else self.complete_X.iloc[rows],
            history=self.history and self.history.among(rows),
        )

    def part(self, rows: NDArray) -> Self:
        """These rows, to be scored with any censoring weights that all the rows give them."""
        return replace(self.among(rows), observations=self.observed.part(rows))

    def table(self) -> pd.DataFrame:
        """The covariates, and then the outcome. Start-stop rows open with their patient."""
        if self.history:
            return self.history.rows.table()
        table = self.X.reset_index(drop=True).assign(**self.response.written())
        if "entry" in self.response.further_columns() and self.response.cluster is not None:
            patient = pd.factorize(self.response.cluster)[0] + 1
            table.insert(0, PATIENT, patient, allow_duplicates=True)
        return table
