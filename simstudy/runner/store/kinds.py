"""The kinds of run. Each declares which records it asks for, and what can be done with them."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, Field, StrictInt

Count = Annotated[StrictInt, Field(ge=0, le=2**31)]


class Span(NamedTuple):
    """Consecutive replicates of one key."""

    row: Count
    start: Count
    stop: Count


class StudyRun(BaseModel, frozen=True):
    """Every replicate of every model in every cell."""

    name: Literal["run"]

    stated_in: ClassVar[str] = "study"  # the attribute that holds the study as the user gave it
    is_whole: ClassVar[bool] = True  # these records are all there is: results are made of them

    def wanted(self, keys: int, replicates: Sequence[int]) -> NDArray[np.bool_]:
        """The records that it asks for, as keys by replicates."""
        return np.ones((keys, len(replicates)), bool)

    def asked(self, keys: int, replicates: range) -> NDArray:
        """How many records it asks of each key."""
        return np.full(keys, len(replicates))

    def check(self, keys: int) -> None:
        """Raise if it cannot belong to a layout of so many keys."""


class PlanRound(BaseModel, frozen=True):
    """The latest round of a plan: some replicates of each key. Only the planner can sum them up."""

    name: Literal["plan"]
    spans: Annotated[list[Span], Field(min_length=1)]

    stated_in: ClassVar[str] = "planned"
    is_whole: ClassVar[bool] = False

    def wanted(self, keys: int, replicates: Sequence[int]) -> NDArray[np.bool_]:
        numbers = np.asarray(replicates)
        wanted = np.zeros((keys, len(numbers)), bool)
        for row, start, stop in self.spans:
            wanted[row] |= (start <= numbers) & (numbers < stop)
        return wanted

    def asked(self, keys: int, replicates: range) -> NDArray:
        return self.wanted(keys, replicates).sum(axis=1)

    def check(self, keys: int) -> None:
        if any(span.row >= keys for span in self.spans):
            raise ValueError("its spans do not match its keys")


RunKind = Annotated[StudyRun | PlanRound, Field(discriminator="name")]
STUDY_RUN = StudyRun(name="run")
