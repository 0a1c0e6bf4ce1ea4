"""A user's patients, as they were understood, and how their outcomes are weighted for censoring."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Generic

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError, refuse
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.models.pipeline.imputation import Imputer
from simstudy.outcomes import Outcome
from simstudy.outcomes.censoring_weights import CensoringWeights
from simstudy.outcomes.history import from_entry
from simstudy.outcomes.response import R
from simstudy.outcomes.sample import Clusters, Sample, Schema
from simstudy.sources.censoring import weighted
from simstudy.sources.facts import POOL, Counts, Covariate, DataSummary
from simstudy.sources.table.coding import Coding
from simstudy.sources.table.reading.numbers import is_zero_or_one


@dataclass(frozen=True, eq=False)
class Cohort(Generic[R]):
    X: pd.DataFrame  # numbers and factors, with missing values still missing
    response: R  # with clusters, if some patients have several rows
    summary: DataSummary
    groups_are_patients: bool = True  # and not centres, which hold different patients
    origin: Callable[[], "Cohort"] | None = None  # reads it again, if it came from a file
    coding: dict[str, Coding] = field(default_factory=dict)  # of each covariate
    is_event: dict[str, bool] = field(default_factory=dict)  # by the digest of a status's value
    centres: pd.Categorical | None = None  # each row's, if the user names that column
    group_is_centre: bool = False  # whether --group and --centre name one column
    written_unit: str = ""  # of the times, if their cells have one, as "15 months" does
    # The rows as recorded, if they have an entry or an interval. `X` then has each patient's first.
    history: Sample[Any] | None = None

    @property
    def every_row(self) -> pd.DataFrame:
        """The covariates that models are fitted to."""
        return self.history.X if self.history else self.X

    @property
    def outcome(self) -> Outcome:
        return self.response.outcome

    @cached_property
    def digest(self) -> str:
        columns = [
            (name, self.schema[name], np.asarray(getattr(column.values, "codes", column)))
            for name, column in self.every_row.items()
        ]
        further = [] if self.centres is None else [self.centres.codes, [*self.centres.categories]]
        if self.history:
            further += [self.history.response.array, self.history.response.cluster]
        return joblib.hash([columns, self.response.array, self.response.cluster, *further])

    @cached_property
    def schema(self) -> Schema:
        return {
            name: tuple(getattr(dtype, "categories", ())) or None
            for name, dtype in self.X.dtypes.items()
        }

    @cached_property
    def indicators(self) -> set[str]:
        numbers = self.every_row.select_dtypes("number")
        return set(numbers.columns[is_zero_or_one(numbers)])

    @cached_property
    def continuous_covariates(self) -> set[str]:
        """The numbers in which most rows have a value of their own."""
        return {
            name
            for name, levels in self.schema.items()
            if not levels and self.X[name].duplicated(keep=False).mean() < 0.5
        }

    @cached_property
    def patients_rows(self) -> NDArray:
        """The position of each patient's first row. A centre's rows are different patients'."""
        if not self.groups_are_patients:
            return np.arange(len(self.X))
        return np.unique(self.response.cluster_ids, return_index=True)[1]

    @cached_property
    def effective_events(self) -> int:
        """The patients that a fit's precision rests on, such as those with the event."""
        return self.response.effective_patients(self.response.cluster_ids)

    @property
    def patient_ids(self) -> NDArray:
        """Each row's unit of a variance: its stated group, unless that is the centre left out."""
        return np.arange(len(self.X)) if self.group_is_centre else self.response.cluster_ids

    @cached_property
    def complete(self) -> pd.DataFrame:
        return Imputer().fit_transform(self.X)

    def baseline_times(self, horizons: Sequence[float]) -> Sequence[float]:
        """Those of an equation. With entry they are round times, since its clock is another."""
        if not (self.history and self.history.response.recording.has_entry):
            return horizons
        response: Any = self.history.response
        first, last = np.quantile(response.time[response.event], [0.02, 0.98])
        span = max(last - first, last / 100)
        step = 10 ** np.floor(np.log10(span / 3))
        step *= 5 if span > 15 * step else 1
        ticks = step * np.arange(first // step, last // step + 2)
        return ticks[(ticks > response.entry.min()) & (ticks < response.time.max())].tolist()

    @cached_property
    def first_rows(self) -> "Cohort":
        """One row for each patient, for methods that need independent rows."""
        if self.history:
            raise refuse(
                "interval" if self.history.response.recording.has_intervals else "entry",
                "is only for compare and fit. Here, give a time that counts from the start of each "
                "patient's follow-up, or a landmark.",
            )
        if self.response.cluster is None or self.summary.group is None:
            return self
        first = np.unique(self.response.cluster, return_index=True)[1]
        if not self.groups_are_patients:
            raise InputError(
                f"{self.summary.group.column} seems to be a centre, since its {len(first):,} "
                f"groups hold different patients. This takes one row of each group, and would drop "
                f"{len(self.X) - len(first):,} of {len(self.X):,}. Name the patient in --group, or "
                "leave it out if each has one row."
            )
        X = self.X.iloc[first].reset_index(drop=True)
        for name in X.select_dtypes("category"):
            X[name] = pool_rare_levels(X[name], first)
        response = self.response[first].clustered(None)
        used = Counts(len(response), response.events or 0)
        changes = {"first_rows": used, "covariates": describe_covariates(X)}
        return replace(
            self,
            X=X,
            response=response,
            centres=None,
            summary=self.summary.model_copy(update=changes),
        )

    def sample(self) -> Sample[R]:
        """All the rows. Each has a cluster, so that a bootstrap's copies of it stay together."""
        if self.history:
            return from_entry(self.history)
        response = self.response.clustered(self.response.cluster_ids)
        return Sample(self.X, response, is_real=True, may_have_missing=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Cohort) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __reduce_by_reference__(self) -> tuple[Any, ...]:
        if self.origin is None:
            raise InputError(
                "rows are never written to job files, so save the DataFrame and name its file"
            )
        first_rows = self.summary.first_rows is not None
        return _read_again, (self.origin, self.digest, first_rows)


def describe_covariates(X: pd.DataFrame) -> list[Covariate]:
    def kind(column: pd.Series) -> str:
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories
            separator = "; " if any("," in level for level in levels) else ", "
            return f"factor: {separator.join(levels)}"
        return "0 or 1" if is_zero_or_one(column) else "number"

    missing = X.isna().sum().tolist()
    return [Covariate(name, kind(x), n) for (name, x), n in zip(X.items(), missing, strict=True)]


def pool_rare_levels(factor: pd.Series, patients: NDArray) -> pd.Series:
    """The factor with its rare levels as one; or as missing, if even together they are rare.

    So nothing downstream can name a level that few patients have. `patients` says
    whose each row is.
    """
    factor = factor.cat.remove_unused_categories()
    patient_ids = pd.Series(patients, factor.index)
    holders = patient_ids.groupby(factor, observed=True).nunique()
    rare = holders.index[holders < FEWEST_PATIENTS]
    if rare.empty:
        return factor
    is_rare = factor.isin([*rare, POOL])
    common = [level for level in factor.cat.categories if level not in rare and level != POOL]
    if patient_ids[is_rare].nunique() < FEWEST_PATIENTS:
        return factor.cat.set_categories(common)
    return factor.cat.set_categories([*common, POOL]).mask(is_rare, POOL)


def _read_again(read: Callable[[], Cohort], digest: str, first_rows: bool) -> Cohort:
    whole = read()
    cohort = whole.first_rows if first_rows else whole
    if cohort.digest != digest:
        raise InputError(f"{whole.summary.table} has changed since the jobs were submitted.")
    return cohort


@lru_cache(maxsize=4)
def weighted_sample(cohort: Cohort, method: CensoringWeights = "auto") -> Sample:
    """All the rows, with their clusters and with censoring weights that serve every split."""
    sample = cohort.sample()
    centres = None if cohort.centres is None else cohort.centres.codes
    return weighted(replace(sample, clusters=Clusters.of(cohort.patient_ids)), method, centres)
