"""Visits, at which alone a study can see whether the event has happened."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from simstudy.core.errors import refuse
from simstudy.core.spec import NonNegative, Positive, Spec
from simstudy.outcomes import Survival

_MOST_VISITS = 20_000  # of one patient, if their gaps vary
_ROUNDING = 1e-9  # of a gap, so that a visit falls at the very end of follow-up


class Visits(Spec):
    """They count from entry. Each gap is uniform, within `jitter` of `every`."""

    every: Positive
    jitter: NonNegative = 0.0

    @model_validator(mode="after")
    def _check_jitter(self) -> Self:
        if self.jitter >= self.every:
            raise refuse("jitter", f"should be less than every, which is {self.every:g}")
        return self

    def around(self, wait: NDArray, generator: np.random.Generator) -> tuple[NDArray, NDArray]:
        """The last visit by some time since each patient's entry, and the next."""
        if not self.jitter:
            passed = np.floor(wait / self.every + _ROUNDING)
            return passed * self.every, (passed + 1) * self.every
        if wait.max(initial=0) > _MOST_VISITS * self.every:
            raise refuse(
                "censoring.visits",
                f"some patients would have over {_MOST_VISITS:,} visits. Give a follow_up.",
            )
        last, following = np.zeros((2, len(wait)))
        waiting = np.arange(len(wait))
        while len(waiting):
            last[waiting] = following[waiting]
            following[waiting] += self.every + self.jitter * generator.uniform(-1, 1, len(waiting))
            waiting = waiting[following[waiting] <= wait[waiting]]
        return last, following

    def seen(
        self, exact: Survival, censored_at: NDArray, generator: np.random.Generator
    ) -> Survival:
        """An event is seen only if the patient is still followed at the next visit."""
        entry = 0 if exact.entry is None else exact.entry
        last, following = (entry + each for each in self.around(exact.time - entry, generator))
        is_seen = exact.event & (following <= censored_at + _ROUNDING * self.every)
        return Survival.between(last, np.where(is_seen, following, np.inf), entry=exact.entry)
