"""A user's table as a source of replicates, by splitting it or by validating on other rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from simstudy.core.errors import InputError, refuse, within
from simstudy.core.fingerprint import fingerprint
from simstudy.core.spec import Number, Whole
from simstudy.outcomes import Outcome, Recording
from simstudy.outcomes.censoring_weights import CensoringWeights
from simstudy.outcomes.replicate import Design, Replicate, Round, ValidationKind
from simstudy.outcomes.sample import Schema
from simstudy.sources.description import OF_CHANGING_ROWS
from simstudy.sources.facts import SourceFacts, Validation
from simstudy.sources.source import SOURCES, Source, SourceSpec, Streams
from simstudy.sources.table.cohort import Cohort, weighted_sample
from simstudy.sources.table.description import case_mix, discreet_summary
from simstudy.sources.table.reading.table import TableHandle
from simstudy.sources.table.splitting import Bootstrap, HoldOut, KFold, LeaveEachOut, Scheme
from simstudy.sources.table.tables import TableSpec
from simstudy.sources.table.validations import AsPublished, EachCentreOut, External, Optimism

FILLING = (
    "Unless a model states another way, the training rows' missing covariates were imputed by "
    "chained equations that agree with its terms and the outcome. An unpenalised regression was "
    "pooled over 20 imputations by Rubin's rules, and any other model was fitted to one, or to "
    "medians if it has over 100 covariates. A tested patient's predictions were averaged over 20 "
    "draws of their missing values, given their other covariates and not their outcome."
)
_FEWEST_EVENTS = 6
SCHEMES: tuple[type[Scheme], ...] = (
    *(KFold, HoldOut, LeaveEachOut, Bootstrap),
    *(Optimism, AsPublished, External, EachCentreOut),
)
_BY_NAME = {each.name: each for each in SCHEMES if each.chosen_by == "resampling"}


@dataclass(frozen=True)
class Splits(Source):
    """The replicates go through the folds of one repeat, and then of the next."""

    cohort: Cohort
    tested: Cohort
    scheme: Scheme
    rounds: list[range]
    design: Design | None

    @property
    def rows(self) -> int:
        return len(self.cohort.response)

    @property
    def overlap(self) -> float:
        return self.scheme.overlap

    def draw(
        self, replicate: int, streams: Streams, weights: CensoringWeights = "auto"
    ) -> Replicate:
        repeat, fold = divmod(replicate - 1, self.scheme.folds)
        table = self.scheme.tested(self.tested, weights)
        return self.scheme.draw(table, fold, streams(repeat + 1, "split"))

    def round_of(self, replicate: int) -> range:
        return next(each for each in self.rounds if replicate in each)

    def draw_round(self, replicates: range, streams: Streams, weights: CensoringWeights) -> Round:
        splits = [self.draw(replicate, streams, weights) for replicate in replicates]
        table = self.scheme.tested(self.tested, weights)
        return Round(splits, self.design, table, self.scheme.whole(self.cohort, weights))

    def shrunk(self, factor: float) -> Self:
        """Its first split alone."""
        return replace(self, rounds=[range(1, 2)], design=None)

    def implied(self) -> dict[str, float]:
        events = self.cohort.response.events
        return {"Rows": self.rows} | ({} if events is None else {"Events": events})

    def labels(self, replicates: range) -> dict[str, list[Any]]:
        rounds = [(number, each) for number, each in enumerate(self.rounds, 1) for _ in each]
        sizes = {"round": [x for x, _ in rounds], "round_size": [len(x) for _, x in rounds]}
        return self.scheme.labels(replicates) | sizes


@SOURCES.register
class Resampling(TableSpec, SourceSpec):
    """What a study file's [data] says: a table, and the scheme that splits it."""

    section = "data"
    fixed_by = "whose folds and repeats set the splits"

    resampling: Literal[tuple(_BY_NAME)] = KFold.name  # type: ignore[valid-type]
    folds: Annotated[Whole, Field(ge=2, le=100)] | None = None
    repeats: Annotated[Whole, Field(ge=1, le=10_000)] | None = None
    test_share: Annotated[Number, Field(ge=0.05, le=0.9)] | None = None
    test: Annotated[TableHandle, PlainValidator(TableHandle.locate_test)] | None = None

    exclusive_fields = (("resampling", "test", "centre"),)

    @model_validator(mode="after")
    def _check_scheme_fields(self) -> Self:
        kind = self._scheme_kind
        for field in ("folds", "test_share", "repeats"):
            if getattr(self, field) and field not in kind.fields:
                way = f"the resampling {kind.name}" if kind.name in _BY_NAME else kind.name
                raise refuse(field, f"does not apply to {way}")
        return self

    @property
    def _scheme_kind(self) -> type[Scheme]:
        asked = (x for x in SCHEMES if x.name not in _BY_NAME and getattr(self, x.chosen_by))
        return next(asked, _BY_NAME[self.resampling])

    def check_table(self) -> None:
        cohort, tested = self.cohort, self.tested
        if self.test:
            with within("test"):
                tested.response.require_describable()
                if tested.outcome != cohort.outcome:
                    raise InputError("has no competing events, and the development table has")
        scheme = self.scheme
        if cohort.effective_events < max(_FEWEST_EVENTS, self.folds or 0):
            who = "" if cohort.response.events is None else " with the rarer outcome"
            raise InputError(
                f"{cohort.effective_events} patients{who} are too few to compare models, or for so "
                "many folds"
            )
        scheme.check(cohort)

    @property
    def test_table(self) -> TableHandle | None:
        return self.test

    @property
    def tested(self) -> Cohort:
        """The patients on whom models are scored."""
        return self._tables.test or self.cohort

    @property
    def cohorts(self) -> dict[str, Cohort]:
        return super().cohorts | ({self.test.name: self.tested} if self.test else {})

    @cached_property
    def scheme(self) -> Scheme:
        kind = self._scheme_kind
        stated = {field: value for field in kind.fields if (value := getattr(self, field))}
        return kind.of(self.cohort, self.tested, stated)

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
    def continuous_covariates(self) -> Collection[str]:
        return self.cohort.continuous_covariates

    @property
    def max_horizon(self) -> float:
        return min(each.response.follow_up_limit for each in {self.cohort, self.tested})

    @property
    def validation(self) -> ValidationKind | None:
        return self.scheme.validation

    @property
    def trains_on_test(self) -> bool:
        return self.scheme.trains_on_test

    @property
    def replicates(self) -> int:
        return self.scheme.folds * self._repeats

    @property
    def _repeats(self) -> int:
        return self.repeats or self.scheme.default_repeats

    @property
    def design(self) -> Design:
        return self.scheme.design(self.tested.response.cluster_count, self._repeats)

    def weights_used(self, method: CensoringWeights) -> CensoringWeights | None:
        if not self.tested.response.is_censored.any():
            return None
        is_by_cox = weighted_sample(self.tested, method).observations is not None
        return "cox" if is_by_cox else "kaplan_meier"

    @property
    def has_one_fit(self) -> bool:
        return self.scheme.has_one_fit

    @property
    def recording(self) -> Recording:
        history = self.cohort.history
        return history.response.recording if history else Recording()

    def require_exact_times(self) -> None:
        if self.recording.has_intervals:
            raise refuse(
                "interval",
                "models cannot be compared on this table, since a prediction is scored against "
                "the time of the event, and that is not known. `simstudy.fit` takes the table, and "
                "a scenario with visits compares models on data like it.",
            )

    def for_every_cell(self) -> Self:
        """Each landmark has other patients, but must have the same number of folds."""
        is_open = self.landmark and "folds" in self.scheme.fields
        return self.replace(folds=self.scheme.folds) if is_open else self

    def prepare(self) -> Splits:
        self.require_exact_times()
        rounds = self.scheme.rounds(self._repeats)
        return Splits(self.cohort, self.tested, self.scheme, rounds, self.design)

    def facts(self, cells: Sequence[Self], replicates: int) -> SourceFacts:
        scheme = self.scheme
        stratified = "" if self.cohort.response.events is None else "stratified "
        description = scheme.description(replicates // scheme.folds, stratified)
        method = scheme.method.format(description)
        if self.cohort.summary.has_missing or self.tested.summary.has_missing:
            method = f"{method} {FILLING}"
            if (history := self.cohort.history) and history.response.recording.has_changes:
                method = f"{method} {OF_CHANGING_ROWS}"
        return self.declare(
            method=method,
            time_unit=self.cohort.summary.time_unit,
            resampling=None if scheme.validation else description,
            validation=self._validation(description),
            independent_rows=self.tested.response.cluster is None,
            df=self.design.df,
            caveats=scheme.caveats(),
            cohort=discreet_summary(self.cohort) if scheme.validation else self.cohort.summary,
        )

    def _validation(self, description: str) -> Validation | None:
        if self.validation is None:
            return None
        return Validation(
            kind=self.validation,
            description=description,
            test=discreet_summary(self.tested) if self.test else None,
            case_mix=case_mix([self.cohort, self.tested] if self.test else [self.cohort]),
        )

    def __fingerprint__(self) -> str:
        """More repeats of k-fold change no record that is there already."""
        repeats = self._repeats if self.scheme.repeats_in_round > 1 else None
        return fingerprint([self.cohort.digest, repr(self.scheme), repeats])
