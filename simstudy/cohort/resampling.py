"""A user's table as a source of replicates, by splitting it again and again."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from simstudy.cohort.censoring import WEIGHTED_BY_COVARIATES, censoring_terms, weighted_sample
from simstudy.cohort.cohort import Cohort
from simstudy.cohort.splitting import Bootstrap, HoldOut, KFold, LeaveEachOut, Scheme
from simstudy.cohort.tables import TableSpec
from simstudy.core.errors import InputError, refuse
from simstudy.core.fingerprint import fingerprint
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.core.spec import Number, Whole
from simstudy.data.facts import SourceFacts
from simstudy.data.replicate import Replicate
from simstudy.data.sample import Schema
from simstudy.data.source import SOURCES, Source, SourceSpec, Streams
from simstudy.outcomes import Outcome

MAX_LEFT_OUT = 2_000
METHOD = (
    "The data were split by {}. Imputation, coding, knots, screening and tuning were learnt from "
    "each split's training rows alone. Splits overlap, so standard errors have Nadeau and Bengio's "
    "correction, enlarged for chance patterns that training and test rows share. More repeats do "
    "not shrink them to zero."
)
FILLING = (
    "A missing covariate was filled with the training rows' median or commonest level, except in a "
    "model that states another way to impute."
)
_FEWEST_EVENTS = 6
_SCHEMES_OF_FIELD = {
    "folds": ["kfold"],
    "test_share": ["holdout"],
    "repeats": ["kfold", "holdout", "bootstrap"],
}


@dataclass(frozen=True)
class Splits(Source):
    """The replicates go through the folds of one repeat, and then of the next."""

    cohort: Cohort
    scheme: Scheme

    @property
    def rows(self) -> int:
        return len(self.cohort.y)

    @property
    def overlap(self) -> float:
        return self.scheme.overlap

    def draw(self, replicate: int, streams: Streams) -> Replicate:
        repeat, fold = divmod(replicate - 1, self.scheme.folds)
        return self.scheme.draw(weighted_sample(self.cohort), fold, streams(repeat + 1, "split"))

    def implied(self) -> dict[str, float]:
        return {"Rows": self.rows, "Events": self.cohort.account.events}

    def labels(self, replicates: range) -> dict[str, list[int]]:
        repeat, fold = np.divmod(np.array(replicates) - 1, self.scheme.folds)
        return {"repeat": (repeat + 1).tolist(), "fold": (fold + 1).tolist()}


@SOURCES.register
class Resampling(TableSpec, SourceSpec):
    """What a study file's [data] says. By default there are ten folds, or fewer for few events."""

    section = "data"
    fixed_by = "whose folds and repeats set the splits"

    resampling: Literal["kfold", "holdout", "loo", "bootstrap"] = "kfold"
    folds: Annotated[Whole, Field(ge=2, le=100)] | None = None
    repeats: Annotated[Whole, Field(ge=1, le=10_000)] | None = None
    test_share: Annotated[Number, Field(ge=0.05, le=0.9)] | None = None

    @model_validator(mode="after")
    def _check_scheme(self) -> Self:
        for name, schemes in _SCHEMES_OF_FIELD.items():
            if getattr(self, name) and self.resampling not in schemes:
                raise refuse(name, f"does not apply to the resampling {self.resampling}")
        if self.cohort.scarce < max(_FEWEST_EVENTS, self.folds or 0):
            raise InputError(
                f"{self.cohort.scarce} patients with the rarer outcome are too few to compare "
                "models, or for so many folds"
            )
        if self.resampling == "loo" and self.cohort.patient_count > MAX_LEFT_OUT:
            raise refuse("resampling", f"loo takes at most {MAX_LEFT_OUT:,} patients. Use kfold.")
        self._check_test_size()
        return self

    def _check_test_size(self) -> None:
        """The scores of a few patients would disclose their rows."""
        field = {"kfold": "folds", "holdout": "test_share"}.get(self.resampling)
        patients = self.cohort.patient_count
        if field and round(patients * self.scheme.test_share, 9) < FEWEST_PATIENTS:
            raise refuse(
                field,
                f"would test under {FEWEST_PATIENTS} of the {patients:,} patients at a time. "
                "Make the test sets larger, or use the resampling loo, which pools them.",
            )

    @cached_property
    def scheme(self) -> Scheme:
        schemes = {
            "kfold": KFold(self.folds or self._default_folds()),
            "holdout": HoldOut(self.test_share or 0.3),
            "bootstrap": Bootstrap(),
            "loo": LeaveEachOut(),
        }
        return schemes[self.resampling]

    def _default_folds(self) -> int:
        if self.cohort.scarce >= 100:
            return 10
        most = max(2, self.cohort.patient_count // FEWEST_PATIENTS)
        return min(5, self.cohort.scarce // 3, most)

    @property
    def outcome_type(self) -> Outcome:
        return self.cohort.outcome

    @property
    def columns(self) -> Schema:
        return self.cohort.schema

    @property
    def indicators(self) -> Collection[str]:
        return self.cohort.indicators

    @property
    def reach(self) -> float:
        return self.cohort.outcome.reach(self.cohort.y)

    @property
    def replicates(self) -> int:
        return self.scheme.folds * (self.repeats or self.scheme.default_repeats)

    @property
    def has_one_fit(self) -> bool:
        return self.scheme.has_one_fit

    def prepare(self) -> Splits:
        return Splits(self.cohort, self.scheme)

    def facts(self, cells: Sequence[Self], replicates: int) -> SourceFacts:
        scheme = self.scheme
        description = scheme.description(replicates // scheme.folds)
        method = METHOD.format(description)
        if self.cohort.account.has_missing:
            method = f"{method} {FILLING}"
        if censoring_terms(self.cohort) is not None:
            method = f"{method} {WEIGHTED_BY_COVARIATES}"
        return self.declare(
            method=method,
            time_unit=self.cohort.account.time_unit,
            resampling=description,
            independent_rows=self.cohort.patients is None,
            caveats=list(scheme.caveats),
            cohort=self.cohort.account,
        )

    def __fingerprint__(self) -> str:
        """More repeats change no split that is there already."""
        return fingerprint([self.cohort.digest, repr(self.scheme)])
