"""A super learner: a weighted mean of models' predictions (docs/methods.md, "Stacking")."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, field_validator
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from simstudy.core.errors import InputError, Note, is_machine_fault, refuse, within
from simstudy.core.spec import Several
from simstudy.metrics.measure import loss_named
from simstudy.models.base import Estimator, inner_folds, with_parameters
from simstudy.models.catalogue import model_spec
from simstudy.models.columns import as_frame, with_declared_levels
from simstudy.models.continuous import ContinuousModel
from simstudy.models.interface import BinaryModel, CompetingModel, SurvivalModel, require_fitted
from simstudy.models.kind import Kind
from simstudy.models.pipeline.pipeline import ModelPipeline
from simstudy.outcomes import (
    Binary,
    Competing,
    Continuous,
    Outcome,
    Predictions,
    Recording,
    Response,
    Survival,
)
from simstudy.outcomes.folds import Folds, cross_validate
from simstudy.outcomes.history import row_by_row
from simstudy.outcomes.pooling import pool
from simstudy.outcomes.sample import Sample, Schema

_MOST_MEMBERS = 20
Members = Annotated[
    Several[Any], Field(min_length=1, max_length=_MOST_MEMBERS, validate_default=True)
]


@with_parameters
class Stack(Estimator):
    """The members' mean prediction, with the weights that best predict held-out rows.

    Attributes
    ----------
    members_ : list of ModelPipeline
        Each fitted to all the rows.
    weights_ : Series
        By the member's kind. They add up to 1.
    """

    of: Sequence[Kind]
    folds: int = 5
    random_state: int | None = None

    takes_entry = True

    def _training_rows(self, X: Any, response: Response) -> tuple[pd.DataFrame, Response]:
        return with_declared_levels(as_frame(X)), response

    def _fit(self, X: pd.DataFrame, response: Response) -> None:
        sample = Sample(X, response)
        tested = row_by_row(sample)
        self.times_ = tested.response.tuning_times
        folds = inner_folds(response, self.folds, self.random_state)
        held_out: list[Predictions] = []
        self.members_, kinds = [], []
        for member in self.of:
            try:
                predicted = self._held_out(member, sample, tested.X, folds)
                self.members_.append(self._fitted(member, sample))
            except (ValueError, ArithmeticError) as error:
                if is_machine_fault(error) or (member is self.of[-1] and not held_out):
                    raise
                warnings.warn(f"the stack leaves out {member.noun}: {error}", Note, stacklevel=2)
                continue
            held_out.append(predicted)
            kinds.append(member.kind)
        self.weights_ = pd.Series(_best_weights(held_out, tested.response), kinds)

    def _fitted(self, member: Kind, train: Sample) -> ModelPipeline:
        model = member.fit_sample(train, self.random_state or 0)
        model.rows_of = None  # which could not be pickled
        return model

    def _held_out(self, member: Kind, sample: Sample, X: pd.DataFrame, folds: Folds) -> Predictions:
        """From a cheaper model that predicts much as the member does."""
        cheaper = member.stand_in()

        def predict(kept: NDArray, held_out: NDArray) -> Predictions:
            model = self._fitted(cheaper, sample.among(kept))
            return model.predictions(X.iloc[held_out], self.times_)

        with warnings.catch_warnings(action="ignore"):
            predicted = pool(folds, list(cross_validate(folds, predict)))
        if predicted.probability is None and not sample.response.risk_has_units:
            raise InputError("it only ranks patients")
        return predicted

    def _values(self, X: Any) -> Any:
        require_fitted(self, "weights_")
        return X

    def _predict(self, X: Any, times: NDArray) -> Predictions:
        return self._mean_of(lambda member: member.predictions(X, times))

    def _mean_of(self, predict: Callable[[Any], Predictions]) -> Predictions:
        return _weighted(list(map(predict, self.members_)), self.weights_.to_numpy())

    def follow_up_ends(self, X: Any) -> NDArray | float:
        """The earliest of the members'."""
        return reduce(np.minimum, (member.follow_up_ends(X) for member in self.members_))

    def covariates_used(self) -> set[str] | None:
        """Those of any member."""
        used = [member.covariates_used() for member in self.members_]
        return None if None in used else set().union(*filter(None, used))

    def forget_rows(self) -> None:
        for member in self.members_:
            member.forget_rows()


def _weighted(predictions: list[Predictions], weights: NDArray) -> Predictions:
    """Without probabilities, the risks are in the outcome's own units."""
    risks, probabilities = zip(*predictions, strict=True)
    if probabilities[0] is None:
        return Predictions(weights @ np.array(risks))
    probability = np.tensordot(weights, probabilities, 1).clip(0, 1)
    return Predictions(probability, probability)


def _best_weights(held_out: list[Predictions], response: Response) -> NDArray:
    """They minimise the squared error, under a prior that is worth one patient for each member."""
    loss: Any = partial(loss_named(response.proper_scores[0]), response)
    power = 2 if held_out[0].probability is None else 1  # of an RMSE, or of a Brier score
    halves = np.full(2, 0.5)
    of_pairs = np.array([[loss(_weighted([a, b], halves)) for a in held_out] for b in held_out])
    of_pairs **= power
    own = of_pairs.diagonal()
    products = (2 * of_pairs - (own + own[:, None]) / 2) / (own.mean() or 1)  # of their errors

    def objective(log_weights: NDArray) -> float:
        weights = softmax(log_weights)
        error = max(weights @ products @ weights, 1e-100)
        return response.cluster_count / 2 * np.log(error) - log_softmax(log_weights).sum()

    return softmax(minimize(objective, np.zeros(len(held_out)), method="L-BFGS-B").x)


class _TimedStack(Stack):
    outcome: ClassVar[Any]

    @property
    def extrapolates(self) -> bool:
        return all(member.extrapolates for member in self.members_)

    def _predict(self, X: Any, times: NDArray) -> Predictions:
        """Members' risk scores have no common scale, so its own is the mean risk over time."""
        curves: Any = super()._predict(X, np.append(self.times_, times)).probability
        ranked, wanted = np.split(curves, [len(self.times_)], axis=1)
        risk = self.outcome.as_risk(ranked).mean(axis=1)
        return Predictions(risk, np.ascontiguousarray(wanted))


class SurvivalStack(_TimedStack, SurvivalModel):
    """A stack of survival models."""

    outcome = Survival


class CompetingStack(_TimedStack, CompetingModel):
    """A stack of models of the cumulative incidence."""

    outcome = Competing

    def event_free(self, X: Any, times: NDArray) -> Predictions:
        return self._mean_of(lambda member: member.event_free(X, times))


class BinaryStack(BinaryModel, Stack):
    """A stack of classifiers."""


class ContinuousStack(ContinuousModel, Stack):
    """A stack of models of a mean."""


class StackKind(Kind):
    """By default, its members suit effects that are linear, that are smooth, and that are not."""

    kind: Literal["stack"] = "stack"
    of: Members

    noun = "the stack"
    memorises = True

    @field_validator("of")
    @classmethod
    def _read_members(cls, stated: tuple[Any, ...]) -> tuple[Kind, ...]:
        (outcome,) = cls.estimators
        members = []
        for number, each in enumerate(stated, 1):
            with within(str(number)):
                members.append(member := model_spec(outcome, each))
                if not (member.predicts and member.learns and member.is_fitted) or member.isolated:
                    raise InputError("should be one of our fitted models, with no limit of its own")
                if isinstance(member, StackKind):
                    raise InputError("a stack cannot hold another")
                if member.cluster_column():
                    raise refuse("cluster", "changes only standard errors, which a stack has not")
                if member.impute or any(member.reading):
                    raise InputError("gets the stack's rows, so state impute or its reading there")
        return tuple(members)

    def check(self, schema: Schema) -> None:
        super().check(schema)
        for number, member in enumerate(self.of, 1):
            with within(f"of.{number}"):
                member.check(self.sees(schema))

    def strata_columns(self) -> list[str]:
        return list(dict.fromkeys(name for member in self.of for name in member.strata_columns()))

    def suited_to(self, outcome: Outcome, recording: Recording) -> Kind:
        for member in self.of if not self.reading.leaves(recording).has_intervals else ():
            member.suited_to(outcome, self.reading.leaves(recording))
        return super().suited_to(outcome, recording)


class SurvivalStackKind(StackKind):
    of: Members = ("ridge", "neural", "oblique_forest")

    estimators: ClassVar = {Survival: SurvivalStack}


class CompetingStackKind(StackKind):
    of: Members = ("ridge", "neural", "oblique_forest")

    estimators: ClassVar = {Competing: CompetingStack}


class BinaryStackKind(StackKind):
    of: Members = ("ridge", "neural", "oblique_forest")

    estimators: ClassVar = {Binary: BinaryStack}


class ContinuousStackKind(StackKind):
    of: Members = ("ridge", "boosting", "oblique_forest")

    estimators: ClassVar = {Continuous: ContinuousStack}
