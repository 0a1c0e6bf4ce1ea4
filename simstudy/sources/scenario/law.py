"""The law of an outcome given the covariates, and the solving of its constants for a target."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit

from simstudy.core.errors import FieldError, refuse
from simstudy.models.design import MainEffect
from simstudy.outcomes import NO_TIMES, Predictions, Response
from simstudy.sources.scenario.covariates import Covariates, CovariateValues
from simstudy.sources.scenario.risk import Risk, true_effect
from simstudy.sources.simulator import Population
from simstudy.sources.source import TrueValue

Stream = Callable[[str], Any]  # a random generator for each role, such as "event"


class Drawn(NamedTuple):
    response: Response
    enrolled: NDArray | None = None  # which patients, if some never entered
    observations: Any = None  # for the measures, if the response alone would mislead them
    censored_at: NDArray | None = None  # when each patient would have been, had they no event

    def first(self, rows: int) -> "Drawn":
        """Only so many of the training patients who entered."""
        assert self.enrolled is not None
        assert self.censored_at is not None
        enrolled = self.enrolled & (self.enrolled.cumsum() <= rows)
        return Drawn(self.response[np.arange(rows)], enrolled, None, self.censored_at[:rows])


class Law(Population, ABC):
    """A scenario's outcome with all its targets solved: draws of it, and its expected values."""

    measure_label: ClassVar[str]  # of the outcome's primary measure, such as "C-index"
    score_noun: ClassVar[str] = "risk score"
    has_expected_outcomes: ClassVar[bool] = False  # whether it has `expect`

    covariates: Covariates  # those that bear on the outcome

    @property
    @abstractmethod
    def solved_risk(self) -> Risk:
        """The risk score with every constant that was solved for, which a test population keeps."""

    @property
    @abstractmethod
    def true_performance(self) -> float:
        """The true model's value of the outcome's primary measure."""

    @abstractmethod
    def predictions(self, patients: CovariateValues, times: NDArray) -> Predictions:
        """The true risks and probabilities."""

    def probabilities(self, patients: CovariateValues, times: NDArray) -> NDArray | None:
        """Those of `predictions`, without the cost of its risks."""
        return self.predictions(patients, times).probability

    @abstractmethod
    def draw(self, patients: CovariateValues, stream: Stream, training: bool) -> Drawn:
        """These patients' outcomes. The role "event" is the one that quasi-random tests favour."""

    def given(self, switches: Mapping[str, NDArray]) -> "Law":
        """The law by which to draw patients whose switches turn at these times."""
        return self

    @property
    def entering_share(self) -> float:
        """That of the patients who are still free of any event at their entry."""
        return 1.0

    def as_seen(self, drawn: Drawn, stream: Stream) -> Response:
        """The outcomes of training patients, as a study records them."""
        return drawn.response

    def prepare(self, expected: bool) -> None:
        """Do the work that a cell's replicates share, before the law is sent to the workers."""

    def expect(self, patients: CovariateValues) -> Any:
        """These patients' expected outcomes, for measures to use in place of drawn ones."""
        raise NotImplementedError

    def true_effect(self, column: MainEffect) -> float:
        """The coefficient of a unit or a level of a covariate, or NaN if it is not one constant."""
        return true_effect(self.solved_risk, self.covariates, column)

    def implied(self) -> dict[str, float]:
        """What the user may want to know before a run, by its heading. The oracle is first."""
        return {f"Oracle {self.measure_label}": self.true_performance}

    def true_values(self) -> dict[str, TrueValue]:
        """What the results keep of the law, by the name of their variable."""
        return self.solved_risk.true_values(self.score_noun)

    def effect_values(self) -> dict[str, TrueValue]:
        """The true effects that a report shows unasked, by the name of their variable."""
        return {}

    # Follow-up, which an outcome without a time has in full

    @property
    def max_horizon(self) -> float:
        """The latest time at which models can be scored."""
        return np.inf

    @property
    def steps(self) -> tuple[float, ...]:
        """The times at which a hazard may jump."""
        return ()

    def event_quantiles(self, shares: NDArray) -> NDArray:
        """The times by which these shares of the observed events have happened."""
        return np.full(len(shares), np.nan)

    def uncensored_share(self, time: float) -> float:
        """The share of patients who would be still followed at a time, were there no events."""
        return 1.0

    @property
    def ranking_periods(self) -> NDArray:
        """If patients' hazards cross, the ends of periods within which they hardly do."""
        return NO_TIMES

    def ranking_until(self, patients: CovariateValues, horizon: float) -> NDArray:
        """The true risks, if all that matters is what happens by a horizon."""
        return self.predictions(patients, NO_TIMES).risk


class OutOfReach(FieldError):
    """A target that no value of its free constant meets."""


def meet(
    field: str,
    rising: Callable[[float], float],
    target: float,
    between: tuple[float, float],
    tolerance: float,
) -> float:
    """Where a rising function equals the target that a field states."""
    value = cache(rising)
    low, high = between
    if not value(low) <= target <= value(high):
        allowed = f"{round(value(low), 3):g} to {round(value(high), 3):g}"
        problem = f"{target:g} is out of reach. This scenario allows {allowed}."
        raise OutOfReach(*refuse(field, problem).problems)
    return float(brentq(lambda x: value(x) - target, low, high, xtol=tolerance))


def intercept_for(field: str, share: float, log_odds: NDArray) -> float:
    """What to add to these log odds, for their mean probability to be the share."""

    def mean_probability(shift: float) -> float:
        return expit(log_odds + shift).mean()

    return meet(field, mean_probability, share, (-log_odds.max() - 20, -log_odds.min() + 20), 1e-8)
