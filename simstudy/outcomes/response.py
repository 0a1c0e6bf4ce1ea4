"""The outcomes of one sample, like R's `Surv`. Each kind of outcome is a subclass."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel
from typing_extensions import TypeVar

from simstudy.core.errors import InputError, abridge, suggest
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.kernels.regression.newton import Likelihood

NO_TIMES = np.empty(0)


class Predictions(NamedTuple):
    """What a fitted model, or the truth, says about each patient."""

    risk: NDArray  # higher is worse
    # In the response's `prediction_shape`. A model that only ranks patients has none.
    probability: NDArray | None = None


class Predictor(Protocol):
    """A fitted model, or the truth."""

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions: ...


class Words(BaseModel, frozen=True):
    """How a report speaks of a kind of outcome. They are stored with the results."""

    concordance: str  # the usual name of the measure `c_index`
    ratio: str  # the exponential of a regression's coefficient
    prediction: str  # what a model gives the probability of
    event: str  # opens a sentence that says who has the event
    scarce: str  # what the precision of a fit depends on having enough of
    estimator: str = "Kaplan-Meier"  # of the predicted curve, without covariates
    risk: str = "risk"  # the chance of the event by some time
    hazard: str = "hazard"  # what a scenario states
    score: str = "risk score"  # what a scenario's formula gives each patient
    link: str = "log(-log(1 - risk))"  # the scale on which predicted risks are recalibrated
    counted: str | None = "event"  # what a number of events counts; None if there are none
    primary_measure: str = "c_index"  # which every study of this outcome computes, and leads with

    @property
    def coefficient(self) -> str:
        """What a regression's coefficient is, such as a log hazard ratio."""
        return f"log {self.ratio}" if self.counted else "coefficient"


class Recording(NamedTuple):
    """How follow-up was recorded, if not as one row from time 0 with an exact time."""

    has_entry: bool = False  # some patients come under observation late
    has_changes: bool = False  # a patient has several rows, between which covariates change
    has_intervals: bool = False  # some events are known only to lie between two times


Outcome = type["Response"]
OUTCOMES: dict[str, Outcome] = {}


class Response(ABC):
    """One sample's outcomes, checked. Each estimate from them is computed once, and then shared.

    The class is the kind of outcome. A subclass with a `name` of its own joins `OUTCOMES`.

    Attributes
    ----------
    cluster : ndarray or None
        Each row's patient or centre, if rows may share one. Folds keep a cluster together.
    """

    name: ClassVar[str]
    words: ClassVar[Words]
    fields: ClassVar[tuple[str, ...]]  # its columns in a table, as the constructor takes them
    further_fields: ClassVar[tuple[str, ...]] = ()  # those that it may have too, by keyword
    prediction_dims: ClassVar[tuple[str, ...]] = ()  # of one patient's predicted probabilities
    risk_has_units: ClassVar[bool] = False  # whether the risks of different fits are on one scale
    proper_scores: ClassVar[tuple[str, ...]]  # by which to tune a model, with the default first

    rows: int
    cluster: NDArray | None

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            OUTCOMES[cls.name] = cls

    @abstractmethod
    def __init__(self, *columns: ArrayLike, cluster: NDArray | None = None) -> None:
        """Refuses the first bad row, by its number."""

    @abstractmethod
    def columns(self) -> dict[str, NDArray]:
        """The `fields`, as a table holds them."""

    def further_columns(self) -> dict[str, NDArray]:
        """Those that it has of the constructor's optional columns, such as `entry`."""
        return {}

    def written(self) -> dict[str, NDArray]:
        """All that a table of this sample holds of its outcomes."""
        return self.columns()

    @property
    def recording(self) -> "Recording":
        return Recording()

    @property
    @abstractmethod
    def array(self) -> NDArray:
        """A new `y`, as users' models and other libraries take it."""

    @classmethod
    @abstractmethod
    def _columns_in(cls, y: Any) -> tuple[ArrayLike, ...]:
        """The `fields` of an `array`."""

    @classmethod
    def read(cls, y: Any, cluster: ArrayLike | None = None) -> Self:
        """The response in whatever an estimator's `fit` was given. A response passes through."""
        if isinstance(y, cls):
            return y if cluster is None or cluster is y.cluster else y.clustered(cluster)
        y = y.array if isinstance(y, Response) else y
        names = getattr(getattr(y, "dtype", None), "names", None) or ()
        further = {name: y[name] for name in cls.further_fields if name in names[2:]}
        cluster = None if cluster is None else np.asarray(cluster)
        return cls(*cls._columns_in(y), cluster=cluster, **further)

    @property
    def outcome(self) -> Outcome:
        """Its kind."""
        return OUTCOMES[self.name]

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, rows: NDArray) -> Self:
        """These rows, as a sample by themselves."""
        cluster = None if self.cluster is None else self.cluster[rows]
        kind: Any = self.outcome
        further = {name: column[rows] for name, column in self.further_columns().items()}
        columns = (column[rows] for column in self.columns().values())
        return kind(*columns, cluster=cluster, **further)

    def part(self, rows: NDArray) -> Self:
        """These rows, such as a fold, with any censoring weights that all the rows give them."""
        return self[rows]

    def clustered(self, cluster: ArrayLike | None) -> Self:
        """The same outcomes, in other clusters or in none."""
        return self.replace(cluster=None if cluster is None else np.asarray(cluster))

    def replace(self, **changes: NDArray | None) -> Self:
        """With other values of some of its `fields`, its `further_fields` or its `cluster`."""
        given = self.columns() | self.further_columns() | {"cluster": self.cluster} | changes
        kind: Any = self.outcome
        columns = [given.pop(name) for name in self.fields]
        return kind(*columns, **given)

    # Its size

    @property
    def cluster_ids(self) -> NDArray:
        """Each row's cluster, where a row that has none is its own."""
        return np.arange(self.rows) if self.cluster is None else self.cluster

    @cached_property
    def cluster_count(self) -> int:
        return self.rows if self.cluster is None else len(np.unique(self.cluster))

    @property
    def patients(self) -> int:
        """The number of rows, where a patient's start-stop rows count as one."""
        return self.rows

    @property
    def is_independent(self) -> bool:
        """Whether no two rows share a cluster."""
        return self.cluster_count == self.rows

    @property
    def events(self) -> int | None:
        """The number of rows with the event of interest; None for an outcome that has no event."""
        return None

    @property
    def fold_strata(self) -> NDArray[np.bool_]:
        """The rows that folds must share evenly, and of which each needs some."""
        return np.ones(self.rows, bool)

    @property
    def effective_groups(self) -> tuple[NDArray, ...]:
        """The sets of rows on the smallest of which a fit's precision rests."""
        return (self.fold_strata,)

    @property
    def effective_events(self) -> int:
        """The size of the smallest, such as the number of rows with the event."""
        return int(min(map(np.count_nonzero, self.effective_groups)))

    def effective_patients(self, patient_ids: NDArray) -> int:
        """The same count, of the patients who have such a row."""
        return min(len(np.unique(patient_ids[rows])) for rows in self.effective_groups)

    def require_describable(self) -> None:
        """Refuse to describe so few events that the fitted models would point at their patients."""
        if self.effective_events < FEWEST_PATIENTS:
            raise InputError(
                f"under {FEWEST_PATIENTS} patients have the {self.words.scarce}. That is too few "
                "to fit or score a model on, and the results would disclose their rows."
            )

    # Regression and imputation

    @abstractmethod
    def likelihood(self) -> Likelihood:
        """The likelihood of the outcome's usual regression."""

    def imputation_likelihoods(self) -> list[Likelihood]:
        """Likelihoods for substantive-model-compatible imputation. With none, it ignores `y`."""
        return []

    @staticmethod
    def log_likelihood_change(event: NDArray, expected: NDArray, change: NDArray) -> NDArray:
        """The rise in a row's term of an imputation likelihood, if its linear predictor changes.

        `expected` is the row's expected number of events before the change.
        """
        raise NotImplementedError

    @staticmethod
    def draw_dispersion(residuals: NDArray, generator: np.random.Generator) -> float:
        """What divides an imputation likelihood's log, drawn from its posterior if unknown."""
        return 1.0

    @classmethod
    def prediction_shape(cls, rows: int, times: int) -> tuple[int, ...]:
        return (rows, times) if cls.prediction_dims else (rows,)

    # Follow-up, which an outcome without a time has in full

    @property
    def is_censored(self) -> NDArray[np.bool_]:
        """Whose follow-up ended with no event of any kind."""
        return np.zeros(self.rows, bool)

    @property
    def is_early_leaver(self) -> NDArray[np.bool_]:
        """Who was censored before the first event of any kind, and so joins no risk set."""
        return np.zeros(self.rows, bool)

    def censoring_likelihood(self) -> Likelihood | None:
        """The likelihood of a regression for being censored; None if this outcome never is."""
        return None

    def censored_by(self, terms: NDArray) -> Self:
        """The same outcomes, with censoring weights from a Cox model of these columns."""
        return self

    @property
    def follow_up_limit(self) -> float:
        """The latest time at which a model can be scored on these rows."""
        return np.inf

    @property
    def extrapolation_limit(self) -> float:
        """The latest time for which the last value of a curve fitted to these rows may stand."""
        return np.inf

    @property
    def tuning_times(self) -> NDArray:
        """The times at which tuning asks for predictions."""
        return NO_TIMES


R = TypeVar("R", bound=Response, default=Response, covariant=True)


def outcome_named(name: object) -> Outcome:
    if not isinstance(name, str) or name not in OUTCOMES:
        raise InputError(f"unknown outcome {abridge(name)}. {suggest(name, OUTCOMES)}")
    return OUTCOMES[name]
