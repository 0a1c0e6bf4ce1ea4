"""What every method that only estimates or tests has in common."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import model_validator

from simstudy.core.errors import refuse
from simstudy.metrics.estimands import Estimand, Inference
from simstudy.models.kind import Kind
from simstudy.outcomes import Outcome
from simstudy.outcomes.sample import Sample, Schema

_OF_PREDICTORS = ("covariates", "terms", "screen", "impute", "tune")


class Applied(ABC):
    """A method that has been applied to one sample."""

    @abstractmethod
    def inferences(self, estimands: Mapping[str, Estimand], sides: int) -> dict[str, Inference]:
        """By name, for those of the estimands on which it says anything."""


class MethodKind(Kind):
    """A subclass writes `apply`."""

    predicts = False
    needs_covariates = False
    takes_entry: ClassVar[bool] = True
    takes_intervals: ClassVar[bool] = False

    def apply(self, train: Sample, seed: int) -> Applied:
        raise NotImplementedError

    def prepare(self, outcome: Outcome, schema: Schema | None = None) -> Any:
        return lambda train, seed: self.apply(self.reading.rows_of(train), seed)

    def _reader_of_follow_up(self, outcome: Outcome) -> Any:
        return self

    @model_validator(mode="after")
    def _check_no_pipeline(self) -> Self:
        for field in _OF_PREDICTORS:
            if getattr(self, field):
                raise refuse(field, f"is for a model that predicts, and {self.kind} does not")
        return self

    def __plain__(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: each for name, each in fields.items() if name != "folds"}
