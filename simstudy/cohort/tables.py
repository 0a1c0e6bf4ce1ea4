"""A table and its options, read into a cohort as soon as they are stated."""

from functools import cached_property, lru_cache
from typing import Any, Self

from pydantic import model_validator

from simstudy.cohort.cohort import Cohort
from simstudy.cohort.options import TableOptions
from simstudy.cohort.roles.assignment import Interpretation, interpret


class TableSpec(TableOptions):
    """Options that leave no doubt about their table."""

    @model_validator(mode="after")
    def _read(self) -> Self:
        """The options are stored with a study, so a rare value among them becomes its digest."""
        vars(self).update(self._interpretation.discreet_options)
        return self

    @cached_property
    def _interpretation(self) -> Interpretation:
        return _interpret(tuple((name, getattr(self, name)) for name in TableOptions.model_fields))

    @cached_property
    def cohort(self) -> Cohort:
        return self._interpretation.cohort

    def __getstate__(self) -> dict[Any, Any]:
        state = super().__getstate__()
        return state | {"__dict__": dict(self) | {"cohort": self.cohort}}


@lru_cache(maxsize=4)
def _interpret(fields: tuple[tuple[str, Any], ...]) -> Interpretation:
    return interpret(TableOptions.model_construct(**dict(fields)))
