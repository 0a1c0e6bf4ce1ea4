"""The step before all others: from follow-up as it was recorded, to the rows that a model gets."""

import warnings
from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import numpy as np

from simstudy.core.errors import Note
from simstudy.outcomes import Recording
from simstudy.outcomes.history import at_landmark, joined, with_fixed_values
from simstudy.outcomes.sample import Sample


class Reading(NamedTuple):
    """How a model reads follow-up. By default it takes that as it was recorded."""

    entry: Literal["ignore"] | None = None
    interval: Literal["midpoint", "right"] | None = None
    changes: Literal["ignore", "backdate"] | None = None
    landmark: float | None = None

    def leaves(self, recording: Recording) -> Recording:
        """What is left for the model to deal with."""
        return Recording(
            has_entry=recording.has_entry and not (self.entry or self.landmark),
            has_changes=recording.has_changes and not (self.changes or self.landmark),
            has_intervals=recording.has_intervals and not self.interval,
        )

    def rows_of(self, train: Sample[Any], columns: Collection[str] | None = None) -> Sample:
        """For a model that reads these columns, or all."""
        if train.history:
            train = replace(train.history.rows, may_have_missing=train.may_have_missing)
        if not (train.response.further_columns() or self.landmark):
            return train
        train = train if self.landmark else joined(train, columns)
        if self.changes:
            train = with_fixed_values(train, of_last_row=self.changes == "backdate")
        response: Any = train.response
        if self.interval and response.left is not None:
            is_right = self.interval == "right"
            response = response.replace(left=response.time) if is_right else response.at_midpoints()
        if self.entry and response.entry is not None:
            response = response.replace(entry=response.entry * response.continues)
        train = replace(train, response=response)
        if self.landmark:
            return at_landmark(train, self.landmark)
        _note_empty_risk_sets(response.any_event)
        return train

    def in_words(self) -> str:
        """What follows a model's name."""
        words = [
            {"ignore": "ignoring entry"}.get(self.entry or ""),
            {"midpoint": "on midpoints", "right": "on right ends"}.get(self.interval or ""),
            {"ignore": "on first values", "backdate": "on last values"}.get(self.changes or ""),
            self.landmark and f"from a landmark of {self.landmark:g}",
        ]
        return "".join(f" {each}" for each in words if each)


def _note_empty_risk_sets(follow_up: Any) -> None:
    starts, ends = follow_up.unobserved
    if (starts > 0).any():
        longest = np.argmax((ends - starts) * (starts > 0))
        message = (
            f"the risk set empties at about time {starts[longest]:.2g}, and fills again as others "
            "enter. The data say nothing of the hazard in between"
        )
        warnings.warn(message, Note, stacklevel=3)
