"""Where a study's data come from: what a study states of a source, and the source itself."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import refuse
from simstudy.core.spec import Spec
from simstudy.metrics.estimands import Coefficient, Estimand, Standardised
from simstudy.outcomes import NO_TIMES, Outcome, Predictions, Recording
from simstudy.outcomes.censoring_weights import CensoringWeights
from simstudy.outcomes.replicate import Design, Replicate, Round, ValidationKind
from simstudy.outcomes.sample import Schema
from simstudy.outcomes.samples import Replicates
from simstudy.sources.censoring import weighted
from simstudy.sources.facts import SourceFacts

if TYPE_CHECKING:
    import xarray as xr

Streams = Callable[[int, str], np.random.Generator]  # by replicate and role, such as "train/event"
StreamsInTurn = Callable[[Sequence[int], str], Iterator[np.random.Generator]]


class TrueValue(NamedTuple):
    """Something true of a whole cell, which the results keep beside the replicates' numbers."""

    label: str
    value: Any
    dims: tuple[str, ...] = ()


class Source(ABC):
    """One cell's source, ready to draw from. It is sent to the workers."""

    @property
    @abstractmethod
    def rows(self) -> int:
        """Of the training and test data together."""

    @property
    def overlap(self) -> float:
        """If replicates share rows: the variance that they share, over that between them.

        Such replicates are worth fewer independent ones.
        """
        return 0.0

    @abstractmethod
    def draw(self, replicate: int, streams: Streams) -> Replicate:
        """The data of a replicate, counted from 1. All randomness must come from `streams`."""

    def round_of(self, replicate: int) -> range:
        """The replicates that are scored together with this one."""
        return range(replicate, replicate + 1)

    def draw_round(self, replicates: range, streams: Streams, weights: CensoringWeights) -> Round:
        """The data of one round. Stated weights take the place of what a simulation knows."""
        recorded = partial(weighted, method=weights)
        data = replace(self.draw(replicates[0], streams), recorded=recorded)
        return Round([data if weights == "auto" else replace(data, test=recorded(data.test))])

    @property
    def draws_blocks(self) -> bool:
        """Whether it has `draw_block`."""
        return False

    def draw_block(self, replicates: Sequence[int], streams: StreamsInTurn) -> Replicates:
        """The same data as `draw` gives for each of these replicates, all at once."""
        raise NotImplementedError

    def shrunk(self, factor: float) -> Self:
        """The same with fewer rows, to time a trial on."""
        return self

    def implied(self) -> dict[str, float]:
        """What the user may want to know before a run, by its heading."""
        return {"Rows": self.rows}

    def labels(self, replicates: range) -> dict[str, list[Any]]:
        """Further coordinates along the replicates, such as their folds."""
        return {}

    def event_quantiles(self, shares: NDArray) -> NDArray:
        """The times by which these shares of the observed events have happened."""
        raise refuse("evaluate.horizon_quantiles", "needs a scenario. For a table, give horizons.")

    def without_test_data(self) -> Self:
        """The same, for a study that scores no prediction."""
        return self

    def check_horizon(self, horizon: float, extrapolates: bool) -> None:  # noqa: B027
        """Refuse one that the data cannot reach. If a model `extrapolates`, only the test data."""

    def true_values(self, horizons: NDArray, panel: bool) -> dict[str, TrueValue]:
        """By the name of their variable."""
        return {}


class TruePredictions(ABC):
    """A source that knows what each patient should be predicted, and so gives an oracle.

    It is the `truth` of the replicates that it draws.
    """

    @abstractmethod
    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        """The true risks and probabilities."""

    @abstractmethod
    def panel(self) -> pd.DataFrame:
        """The covariates of `PANEL_SIZE` patients, who are the same in every replicate."""

    @property
    def ranking_periods(self) -> NDArray:
        """If patients' hazards cross, the ends of periods within which they hardly do."""
        return NO_TIMES

    def ranking_until(self, X: pd.DataFrame, horizon: float) -> NDArray:
        """The true risks, if all that matters is what happens by a horizon."""
        return self.predictions(X, NO_TIMES).risk

    def from_time(self, time: float) -> "Unranked":
        """The true curves from time 0, of patients whose covariates are those of a later time."""
        raise NotImplementedError


class Unranked(NamedTuple):
    """True curves without the cost of a ranking. Each function takes rows and times."""

    probabilities: Callable[[pd.DataFrame, NDArray], Any]
    without_event: Callable[[pd.DataFrame, NDArray], Any] | None = None

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        return Predictions(np.zeros(len(X)), self.probabilities(X, times))

    def event_free(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        assert self.without_event
        return Predictions(np.zeros(len(X)), self.without_event(X, times))


class TrueEstimands(ABC):
    """A source that knows the true value of what models estimate."""

    @abstractmethod
    def true_effect(self, effect: str) -> float:
        """The coefficient of "name" or "name[level]", or NaN if it is not one constant."""

    def true_mean(self, estimand: Standardised) -> float:
        """In the training population; or NaN, if its patients' true risks are unknown."""
        return np.nan

    def true_parameters(self) -> Mapping[str, Any]:
        """The numbers of which a stated truth may be a function."""
        return {}

    def true_estimand(self, estimand: Estimand) -> float:
        if estimand.truth is not None:
            return estimand.stated_truth(self.true_parameters())
        if isinstance(estimand, Coefficient):
            return self.true_effect(estimand.of)
        return self.true_mean(estimand) if isinstance(estimand, Standardised) else np.nan

    def mediators(self, effect: str) -> set[str]:
        """The covariates through which a term is known to act, besides by its coefficient."""
        return set()

    @property
    def knows_every_effect(self) -> bool:
        """Whether a true effect of NaN is one that varies, and never one that is unknown."""
        return False

    def changing(self) -> set[str]:
        """The covariates that are known to change with time."""
        return set()

    def is_mediated(self, estimand: Estimand, covariates: Collection[str] = ()) -> bool:
        """Whether a test of a coefficient, given only these covariates, sees a further effect."""
        if not (isinstance(estimand, Coefficient) and estimand.truth is None):
            return False
        return not self.mediators(estimand.of).issubset(covariates)

    def is_marginal(self, effect: str, covariates: Collection[str]) -> bool:
        """Whether a ratio given only these covariates differs from the true one, unconfounded.

        It does if they lack a cause of the outcome that is independent of the effect's covariate,
        or through which that acts.
        """
        return False


class SourceSpec(Spec):
    """A section of a study file that says where the data come from."""

    section: ClassVar[str]
    draws_at_any_size: ClassVar[bool] = False  # as a `Simulator`, which can be swept and planned
    lack_of_oracle: ClassVar[str] = "real data have no oracle"
    fixed_by: ClassVar[str] = "which sets its own replicates"  # if it has `replicates`

    @classmethod
    def with_swept(cls, fields: Mapping[str, Any], swept: Mapping[str, Any]) -> Mapping[str, Any]:
        """The section's table, with whatever it needs of the fields that every cell sets."""
        return fields

    def for_every_cell(self) -> Self:
        """The same, with whatever no cell of a sweep may choose for itself."""
        return self

    @property
    def outcome_type(self) -> Outcome:
        raise NotImplementedError

    @property
    def has_true_predictions(self) -> bool:
        """Whether it prepares `TruePredictions`: an oracle, and errors against the truth."""
        return False

    @property
    def has_true_estimands(self) -> bool:
        """Whether it prepares `TrueEstimands`: the bias and coverage of estimates."""
        return False

    @property
    @abstractmethod
    def columns(self) -> Schema:
        """The covariates that models see."""

    @property
    def recording(self) -> Recording:
        """How the follow-up of its training patients is recorded."""
        return Recording()

    @property
    def can_be_scored(self) -> bool:
        """Whether it has test patients with exact times."""
        return True

    def truth_varies(self, estimand: Estimand) -> bool:
        """Whether each replicate has a true value of its own, as `Replicate.true_estimand`."""
        return False

    @property
    def identifiers(self) -> Collection[str]:
        """Those of the columns that only name a cluster, and which no model takes unasked."""
        return ()

    @property
    def indicators(self) -> Collection[str]:
        """Those of the covariates that are 0 or 1."""
        return ()

    @property
    def continuous_covariates(self) -> Collection[str]:
        """Those of the covariates in which most patients are known to have a value of their own."""
        return ()

    @property
    def max_horizon(self) -> float:
        """The latest time at which models can be scored."""
        return np.inf

    @property
    def max_test_horizon(self) -> float:
        """The same, for a model that predicts past its training data's follow-up."""
        return self.max_horizon

    @property
    def replicates(self) -> int | None:
        """Their number, if the source sets it and the study cannot."""
        return None

    @property
    def validation(self) -> ValidationKind | None:
        """How it validates fitted models, if each measure has an interval over patients."""
        return None

    @property
    def trains_on_test(self) -> bool:
        """Whether the training rows are the test rows, which suits only a published model."""
        return False

    @property
    def design(self) -> Design | None:
        """How it splits a table, if its scores have intervals over patients."""
        return None

    def weights_used(self, method: CensoringWeights) -> CensoringWeights | None:
        """The censoring weights of its measures: those stated, or for a table those chosen."""
        return None if method == "auto" else method

    @property
    def has_one_fit(self) -> bool:
        """Whether one fit of each model predicts all of a replicate's test rows."""
        return True

    def check_cells(self, cells: Sequence[Self], estimands: Mapping[str, Estimand]) -> None:
        """Refuse what only the whole sweep shows to be a mistake."""

    @abstractmethod
    def prepare(self) -> Source:
        """Do the work that all replicates share. Refuse what only this shows to be impossible."""

    @abstractmethod
    def facts(self, cells: Sequence[Self], replicates: int) -> SourceFacts:
        """`cells` are this source as each cell of the sweep changes it."""

    @classmethod
    def described(
        cls, facts: SourceFacts, study: Mapping[str, Any], results: "xr.Dataset | None"
    ) -> SourceFacts:
        """The facts with a description, if that needs the sweep or the values that were solved for.

        `study` is as a run stores it. `results` hold the true values, and are None for a plan.
        """
        return facts

    def declare(self, **facts: Any) -> SourceFacts:
        """Some facts, with those that follow from the class and the outcome."""
        outcome = self.outcome_type
        return SourceFacts(
            section=self.section,
            outcome=outcome.name,
            words=outcome.words,
            has_true_predictions=self.has_true_predictions,
            has_true_estimands=self.has_true_estimands,
            draws_at_any_size=self.draws_at_any_size,
            predictors=len(self.columns),
            **facts,
        )


def check_horizons(horizons: Iterable[float], max_horizon: float) -> None:
    if (latest := max(horizons, default=0)) > max_horizon:
        raise refuse(
            "evaluate.horizons",
            f"{latest:g} lies past the end of follow-up, or too near it. "
            f"Choose a time before {max_horizon:.4g}.",
        )


S = TypeVar("S", bound=type[SourceSpec])


class Sources(dict[str, type[SourceSpec]]):
    """The kinds of source, by their section of the study file."""

    def register(self, spec: S) -> S:
        """A class decorator."""
        self[spec.section] = spec
        return spec


SOURCES = Sources()
