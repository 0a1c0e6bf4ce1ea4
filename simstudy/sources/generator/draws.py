"""Calls of a generator, and the trial calls that find its columns and check its randomness."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError, abridge, refuse, within
from simstudy.core.fingerprint import fingerprint
from simstudy.core.usercode import UserCode
from simstudy.outcomes import Outcome
from simstudy.outcomes.sample import Sample, Schema
from simstudy.sources.generator.frames import (
    checked_frame,
    outcome_columns,
    outcome_in,
    sample_of,
    schema_of,
)

_TRIAL_ROWS = 1000  # at least, so that a rare level or cause is seen
_NOT_FROM_RNG = (
    "so it draws random numbers from somewhere else, and no seed could repeat the study. Take "
    "them all from rng, as in rng.normal(size=n), or with random_state=rng."
)


@dataclass(frozen=True, eq=False)
class Draws:
    generator: UserCode
    per_replicate: UserCode | None
    parameters: Mapping[str, Any]

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Draws) and self._digest == other._digest

    @property
    def _digest(self) -> str:
        return fingerprint([self.generator, self.per_replicate, self.parameters])

    def drawn(self, rng: np.random.Generator) -> dict[str, Any]:
        """The further parameters of one replicate."""
        if not (function := self.per_replicate):
            return {}
        drawn = function.call_for("per_replicate", rng, **function.taken_from(self.parameters))
        if not isinstance(drawn, Mapping):
            raise refuse("per_replicate", f"should return a dict, but returned {abridge(drawn)}")
        if both := drawn.keys() & self.parameters.keys():
            raise refuse("per_replicate", f"returns {min(both)}, which is a stated parameter too")
        return dict(drawn)

    def given(self, drawn: Mapping[str, Any]) -> "Draws":
        """The draws of the replicate that has these further parameters."""
        return Draws(self.generator, None, {**self.parameters, **drawn})

    @cached_property
    def tells_test_from_training(self) -> bool:
        """Whether the generator has the argument `test`."""
        return "test" in inspect.signature(self.generator.target).parameters

    def frame(self, rows: int, rng: np.random.Generator, test: bool = False) -> pd.DataFrame:
        keywords = self.generator.taken_from(self.parameters)
        if self.tells_test_from_training:
            keywords["test"] = test
        frame = self.generator.call_for("generator", rows, rng, **keywords)
        with within("generator"):
            return checked_frame(frame, rows)

    def sample(
        self, rows: int, rng: np.random.Generator, outcome: Outcome, schema: Schema, test: bool
    ) -> Sample:
        frame = self.frame(rows, rng, test)
        with within("generator"):
            return sample_of(frame, outcome, schema)


class Trial(NamedTuple):
    """What a generator gave when it was tried."""

    sample: Sample
    tested: Sample  # the same, unless it draws test patients in another way
    schema: Schema  # with the hidden columns
    drawn: dict[str, Any]  # the further parameters behind it
    dtypes: dict[str, Any]  # of the columns, as it gave them


def at_least(rows: int, n_train: int | None) -> int:
    """A multiple of the stated size, which a generator of clusters or arms may need."""
    return -(-rows // n_train) * n_train if n_train else rows


@lru_cache(maxsize=16)
def trial_of(draws: Draws, n_train: int | None, outcome: Outcome | None) -> Trial:
    rng = np.random.default_rng
    drawn = draws.drawn(rng(0))
    if fingerprint(drawn) != fingerprint(draws.drawn(rng(0))):
        raise refuse("per_replicate", f"gives two answers for one state of rng, {_NOT_FROM_RNG}")
    rows = at_least(_TRIAL_ROWS, n_train)
    frame, again, other = (draws.given(drawn).frame(rows, rng(seed)) for seed in (1, 1, 2))
    with within("generator"):
        outcome = outcome or outcome_in(frame)
        schema = schema_of(frame, outcome)
        sample = sample_of(frame, outcome, schema)
        if not frame.equals(again):
            raise InputError(f"gives two data sets for one state of rng, {_NOT_FROM_RNG}")
        if frame[(written := outcome_columns(frame, outcome))].equals(other[written]):
            raise InputError(
                "gives the same outcomes whatever the state of rng, so every replicate would be "
                "alike. Draw from rng, and set no seed."
            )
    tested = sample
    if draws.tells_test_from_training:
        tested = draws.given(drawn).sample(rows, rng(1), outcome, schema, test=True)
    return Trial(sample, tested, schema, drawn, frame.dtypes.to_dict())
