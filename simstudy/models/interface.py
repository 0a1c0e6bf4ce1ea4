"""The public methods of each outcome's models, all derived from `predictions`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError

from simstudy.core.errors import InputError, undefined
from simstudy.kernels.ranks.ties import ROUNDING
from simstudy.metrics.estimate import Effect
from simstudy.outcomes import NO_TIMES, Binary, Competing, Outcome, Predictions, Response, Survival
from simstudy.outcomes.arrays import check_risks
from simstudy.outcomes.sample import Sample
from simstudy.outcomes.timed import TimedResponse

Effects = dict[str, Effect]  # by term
Analysis = Callable[[Any, Sample], Effect | None]  # of a fitted model and its training rows


class Model(ABC):
    """What a study needs of a fitted model."""

    is_parametric = False  # whether its curves are a formula in continuous time
    takes_entry = False  # whether it allows for delayed entry, and so for start-stop rows
    takes_intervals = False  # whether it takes events that are known only to lie in an interval

    @abstractmethod
    def predictions(self, X: Any, times: ArrayLike = ()) -> Predictions:
        """Each row's risk, and its probabilities if the model gives any, in one pass."""

    def effects(self) -> Effects:
        """The log hazard or odds ratio of each covariate that has a single one, and its SE."""
        return {}

    def covariates_used(self) -> set[str] | None:
        """Those on which its predictions depend; None if it cannot say."""
        return None

    def follow_up_ends(self, X: Any) -> NDArray | float:
        """The time after which the training data say nothing of a curve: one for all, or by row."""
        return np.inf

    def variance_of_sum(self, X: Any, times: NDArray, weights: NDArray) -> float:
        """That of a sum of its predictions, with weights by row and time; NaN if it is unknown."""
        return np.nan

    def analysed(self, analysis: Analysis, train: Sample) -> Effect | None:
        """What an analysis finds from this fit, and from the rows that it was fitted to."""
        return analysis(self, train)

    @property
    def has_standard_errors(self) -> bool:
        """Whether it gives any once fitted, in which case one imputation is not enough for it."""
        return False

    @property
    def risk_is_log_hazard_ratio(self) -> bool:
        """Whether its risk score is known to be one, even where it predicts no probability."""
        return False

    @property
    def validates_itself(self) -> bool:
        """Whether one fit has `inner_predictions`, so that tuning needs no folds around it."""
        return False

    def inner_predictions(self, times: NDArray) -> Predictions:
        """For each training row, from parts of the fit that did not see it; or NaN."""
        raise NotImplementedError

    def pool_over(self, tables: Iterable[Any], response: Response) -> bool:
        """Having been fitted to one completed table, become the pooled model of these others too.

        A model with no coefficients cannot. It stays as it is, and returns false.
        """
        return False

    def forget_rows(self) -> None:  # noqa: B027
        """Do now whatever was put off until needed, and let go of the rows that it needed."""

    def _learn_outcome(self, response: Any, y: Any) -> None:  # noqa: B027
        """Keep what the public methods need of the training response, which was given as `y`."""

    def _probability(self, X: Any, times: ArrayLike = ()) -> NDArray:
        probability = self.predictions(X, times).probability
        if probability is None:
            raise InputError("the model ranks patients but predicts no probability")
        return probability


class TimedModel(Model):
    """A model of a time to an event, whose curves end with the training data's follow-up.

    Attributes
    ----------
    unique_times_ : ndarray
        Zero and the distinct training times, at which whole curves are given.
    """

    outcome: ClassVar[Outcome]

    @property
    def extrapolates(self) -> bool:
        """Whether the model says anything of times after the training data's last."""
        return self.is_parametric

    def follow_up_ends(self, X: Any) -> NDArray | float:
        """The last training time, which with strata is that of each row's stratum."""
        return np.inf if self.extrapolates else self.unique_times_[-1]

    def _learn_outcome(self, response: Any, y: Any) -> None:
        self.unique_times_ = np.unique(np.append(0.0, response.time))

    def predict(self, X: Any) -> NDArray:
        """Each row's risk score for the event of interest: higher is worse."""
        return self.predictions(X, NO_TIMES).risk

    def score(self, X: Any, y: Any) -> float:
        """Harrell's C. Whoever has a competing event is kept at risk, as in Wolbers's."""
        response = cast(TimedResponse, self.outcome.read(y))
        return response.concordance(check_risks(self.predict(X), response.rows))


class SurvivalModel(TimedModel):
    """scikit-survival's contract."""

    outcome: ClassVar[Outcome] = Survival

    def predict_survival(self, X: Any, times: ArrayLike) -> NDArray:
        """The probability of no event by each time.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, covariates)
        times : list of float
            In any order.

        Returns
        -------
        ndarray of shape (rows, times)
            After the last training time, or the last in a row's stratum, it is NaN, unless the
            curve has reached zero or the model is parametric.
        """
        times = check_times(times)
        survival = self._probability(X, times)
        return within_follow_up(survival, times, self.follow_up_ends(X), "survival", survival == 0)

    def predict_survival_function(self, X: Any, return_array: bool = False) -> NDArray:
        """Each row's survival curve, S(t), up to the last training time.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, covariates)
        return_array : bool, default False
            Give the values at `unique_times_` in place of functions.

        Returns
        -------
        ndarray
            A `sksurv.functions.StepFunction` for each row; or rows by times.
        """
        survival = self._curves(X)
        return survival if return_array else _step_functions(self.unique_times_, survival)

    def predict_cumulative_hazard_function(self, X: Any, return_array: bool = False) -> NDArray:
        """Each row's cumulative hazard, -log S(t), in the form of `predict_survival_function`."""
        with np.errstate(divide="ignore"):
            hazard = 0.0 - np.log(self._curves(X))
        return hazard if return_array else _step_functions(self.unique_times_, hazard)

    def _curves(self, X: Any) -> NDArray:
        require_fitted(self, "unique_times_")
        return self.predict_survival(X, self.unique_times_)


class CompetingModel(TimedModel):
    """A model that predicts cause 1's cumulative incidence, and a score that ranks by it."""

    outcome: ClassVar[Outcome] = Competing
    _all_have_ended = False  # whether nobody was left at the last training time

    def _learn_outcome(self, response: Competing, y: Any) -> None:
        if not response.events:
            raise InputError("the training data have no events of interest")
        super()._learn_outcome(response, y)
        self._all_have_ended = not response.is_censored[response.time == response.time.max()].any()

    def predict_cumulative_incidence(self, X: Any, times: ArrayLike) -> NDArray:
        """The absolute risk of the event of interest by each time.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, covariates)
        times : list of float
            In any order.

        Returns
        -------
        ndarray of shape (rows, times)
            After the last training time, or the last in a row's stratum, it is NaN, unless no
            training patient was left by then or the model is parametric.
        """
        times = check_times(times)
        incidence = self._probability(X, times)
        ends = np.reshape(self.follow_up_ends(X), (-1, 1))
        is_final = self._all_have_ended & (ends == self.unique_times_[-1])
        return within_follow_up(incidence, times, ends.ravel(), "the incidence", is_final)


class BinaryModel(ClassifierMixin, Model):
    """scikit-learn's contract for a classifier. `y` is 0 or 1, or false or true.

    Attributes
    ----------
    classes_ : ndarray
        The negative class, and then the positive.
    """

    outcome: ClassVar[Outcome] = Binary
    formula = "Probability of the positive class = 1 / (1 + exp(-LP))"  # of a regression

    def _learn_outcome(self, response: Binary, y: Any) -> None:
        if not response.effective_events:
            raise InputError("the training data have only one class")
        labels = y.array if isinstance(y, Binary) else np.asarray(y)
        self.classes_ = np.array([0, 1], bool if labels.dtype.names else labels.dtype)

    def predict_proba(self, X: Any) -> NDArray:
        """The probability of each class: rows by two."""
        probability = self._probability(X)
        return np.column_stack([1 - probability, probability])

    def predict(self, X: Any) -> NDArray:
        """The likelier class; or if the model gives no probability, the sign of its score."""
        risk, probability = self.predictions(X)
        positive = risk > 0 if probability is None else probability > 0.5
        return self.classes_[positive.astype(int)]

    def score(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy."""
        return super().score(X, Binary.read(y).event, sample_weight)


def check_times(times: ArrayLike) -> NDArray:
    """The times at which a prediction is asked for, as a vector."""
    times = np.atleast_1d(np.asarray(times, dtype=float))
    if times.ndim != 1 or not (times >= 0).all():
        raise InputError("times must be a list of numbers that are not negative")
    return times


def within_follow_up(
    curves: NDArray, times: NDArray, ends: NDArray | float, name: str, is_final: NDArray | bool
) -> NDArray:
    """The curves, with NaN after each row's end of follow-up, but where their value `is_final`."""
    ends = np.broadcast_to(ends, len(curves))
    unknown = (times > ends[:, None] * (1 + ROUNDING)) & ~np.asarray(is_final)
    if not unknown.any():
        return curves
    last = ends[unknown.any(axis=1)].min()
    reason = f"{name} is unknown after time {last:g}, where the training data end"
    return np.where(unknown, undefined(reason), curves)


def require_fitted(model: object, attribute: str) -> None:
    """Like scikit-learn's `check_is_fitted`, without the cost of its tags."""
    if not hasattr(model, attribute):
        raise NotFittedError(f"call fit before using this {type(model).__name__}")


def _step_functions(times: NDArray, values: NDArray) -> NDArray:
    from sksurv.functions import StepFunction

    return np.array([StepFunction(times, row) for row in values], dtype=object)
