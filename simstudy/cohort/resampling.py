"""A user's table as a source of replicates: folds, hold-out, leave-one-out or the bootstrap."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from simstudy.cohort.censoring import censoring_p_value
from simstudy.cohort.cohort import Cohort
from simstudy.cohort.tables import TableSpec
from simstudy.core.errors import InputError, refuse
from simstudy.core.fingerprint import fingerprint
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.core.spec import Number, Whole
from simstudy.data.folds import assign_folds, shuffled_patients
from simstudy.data.sample import PATIENT, Fact, Replicate, Sample, Schema, Streams
from simstudy.data.ties import ROUNDING

MAX_LEFT_OUT = 2_000
_FEWEST_EVENTS = 6
_REPEATS = {"kfold": 5, "holdout": 25, "bootstrap": 50, "loo": 1}


class Resampling(TableSpec):
    """What a study file's [data] says. By default there are ten folds, or fewer for few events."""

    resampling: Literal["kfold", "holdout", "loo", "bootstrap"] = "kfold"
    folds: Annotated[Whole, Field(ge=2, le=100)] | None = None
    repeats: Annotated[Whole, Field(ge=1, le=10_000)] | None = None
    test_share: Annotated[Number, Field(ge=0.05, le=0.9)] | None = None

    @model_validator(mode="after")
    def _check_scheme(self) -> Self:
        for name, schemes in (
            ("folds", ["kfold"]),
            ("test_share", ["holdout"]),
            ("repeats", ["kfold", "holdout", "bootstrap"]),
        ):
            if getattr(self, name) and self.resampling not in schemes:
                raise refuse(name, f"does not apply to the resampling {self.resampling}")
        if self.rarer < max(_FEWEST_EVENTS, self.folds or 0):
            raise InputError(
                f"{self.rarer} patients with the rarer outcome are too few to compare models, or "
                "for so many folds"
            )
        if self.resampling == "loo" and self.cohort.owners.max() >= MAX_LEFT_OUT:
            raise refuse("resampling", f"loo takes at most {MAX_LEFT_OUT:,} patients. Use kfold.")
        self._check_test_size()
        return self

    def _check_test_size(self) -> None:
        """The scores of a few patients would disclose their rows."""
        field = {"kfold": "folds", "holdout": "test_share"}.get(self.resampling)
        if field and round(self.patients * self.source.share, 9) < FEWEST_PATIENTS:
            raise refuse(
                field,
                f"would test under {FEWEST_PATIENTS} of the {self.patients:,} patients at a time. "
                "Make the test sets larger, or use the resampling loo, which pools them.",
            )

    @property
    def patients(self) -> int:
        return len(np.unique(self.cohort.owners))

    @cached_property
    def rarer(self) -> int:
        """Patients with an event; or for a binary outcome, in the smaller class."""
        had_event = shuffled_patients(
            self.cohort.y["event"], np.random.default_rng(0), self.cohort.patients
        )[1]
        return int(
            min(had_event.sum(), (~self.cohort.y["event"]).sum() if self.outcome else np.inf)
        )

    @cached_property
    def source(self) -> "Resampled":
        most = max(2, self.patients // FEWEST_PATIENTS)
        folds = self.folds or (10 if self.rarer >= 100 else min(5, self.rarer // 3, most))
        return Resampled(
            self.cohort,
            self.resampling,
            folds if self.resampling == "kfold" else 1,
            self.test_share or 0.3,
        )

    @property
    def splits(self) -> int:
        return self.source.folds * (self.repeats or _REPEATS[self.resampling])

    @property
    def columns(self) -> Schema:
        return self.cohort.schema

    @property
    def binary(self) -> set[str]:
        return self.cohort.binary

    @property
    def reach(self) -> float:
        return np.inf if self.outcome else float(self.cohort.y["time"].max()) * (1 + ROUNDING)

    def account(self) -> dict[str, Any]:
        return {
            "cohort": self.cohort.account.model_dump(),
            "resampling": self.source.description(self.splits),
            "censoring_p": 1.0 if self.outcome else censoring_p_value(self.cohort),
        }

    def __fingerprint__(self) -> str:
        """More repeats change no split that is there already."""
        return fingerprint(
            [self.cohort.digest, self.resampling, self.source.folds, self.source.test_share]
        )


@dataclass(frozen=True)
class Resampled:
    cohort: Cohort
    scheme: str
    folds: int
    test_share: float

    def draw(self, replicate: int, streams: Streams) -> Replicate:
        if self.scheme == "loo":
            everyone = self._split(*[np.arange(len(self.cohort.owners))] * 2)[0]
            return Replicate(everyone, everyone, parts=self._leave_each_out)
        repeat, fold = divmod(replicate - 1, self.folds)
        return Replicate(*self._split(*self._rows(fold, streams(repeat + 1, "split"))))

    def _rows(self, fold: int, generator: np.random.Generator) -> tuple[NDArray, NDArray]:
        event = self.cohort.y["event"]
        if self.scheme == "kfold":
            copies = assign_folds(event, self.folds, generator, self.cohort.patients) != fold
        else:
            place, had_event = shuffled_patients(event, generator, self.cohort.patients)
            by_place: list[NDArray]
            strata = [size for size in (had_event.sum(), (~had_event).sum()) if size]
            if self.scheme == "holdout":
                by_place = [
                    np.arange(size) >= max(round(self.test_share * size), 1) for size in strata
                ]
            else:
                by_place = [generator.multinomial(size, np.full(size, 1 / size)) for size in strata]
            copies = np.concatenate(by_place)[place]
        return np.repeat(np.arange(len(event)), copies.astype(int)), np.flatnonzero(copies == 0)

    def _split(self, train: NDArray, test: NDArray) -> tuple[Sample, Sample]:
        """Gaps in both parts are filled from the training rows alone."""
        X = self.cohort.X.set_axis(pd.Index(self.cohort.owners, name=PATIENT))
        if values := self.cohort.fill_values(X.iloc[train]):
            X = X.fillna(values)
        everyone = Sample.of(X, self.cohort.y)
        return everyone.among(train), everyone.among(test)

    def _leave_each_out(self) -> Iterator[tuple[Sample, NDArray, pd.DataFrame]]:
        for patient in np.unique(self.cohort.owners):
            own = np.flatnonzero(self.cohort.owners == patient)
            train, test = self._split(np.flatnonzero(self.cohort.owners != patient), own)
            yield train, own, test.X

    def description(self, splits: int) -> str:
        if self.scheme == "kfold":
            return f"{splits // self.folds} × {self.folds}-fold stratified cross-validation"
        if self.scheme == "holdout":
            return f"{splits} × stratified hold-out of {self.test_share:.0%} of the patients"
        if self.scheme == "bootstrap":
            return f"{splits} stratified bootstrap samples, tested on the patients left out"
        return "leave-one-out, with the predictions pooled"

    @property
    def share(self) -> float:
        """Of the patients, that one split tests."""
        return {"kfold": 1 / self.folds, "holdout": self.test_share}.get(self.scheme, math.exp(-1))

    def coordinates(self, replicates: range) -> dict[str, Any]:
        """`overlap` is Nadeau and Bengio's (2003) share of test to training rows."""
        repeat, fold = np.divmod(np.array(replicates) - 1, self.folds)
        return {
            "repeat": ["replicate", (repeat + 1).tolist()],
            "fold": ["replicate", (fold + 1).tolist()],
            "overlap": [[], float(self.share / (1 - self.share))],
        }

    @property
    def rows(self) -> int:
        return len(self.cohort.y)

    def shrunk(self, factor: float) -> "Resampled":
        return self

    def implied(self) -> dict[str, float]:
        return {"Rows": self.rows, "Events": self.cohort.account.events}

    def facts(self, horizons: NDArray, effects: tuple[str, ...], panel: bool) -> dict[str, Fact]:
        return {}
