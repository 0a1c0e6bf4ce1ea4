"""Rules for ties that take time to be continuous misjudge the incidence where it is coarse."""

import warnings

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import Note
from simstudy.outcomes.competing_follow_up import CompetingFollowUp

_MOST_ERROR = 0.01  # in the overall incidence


def note_coarse_times(time: NDArray, cause: NDArray, consequence: str) -> None:
    if are_coarse(time, cause):
        warnings.warn(f"so many events share a time that {consequence}", Note, stacklevel=4)


def are_coarse(time: NDArray, cause: NDArray) -> bool:
    """Where d events tie among n at risk, such a rule is off by about (d - 1) / 2n of that step."""
    seen = CompetingFollowUp.of(time, cause)
    times, at_risk, _, _ = seen.either.life_table
    tied = np.bincount(np.searchsorted(times, time[seen.event]), minlength=len(times))
    error = np.diff(seen.aalen_johansen.values) @ ((tied - 1) / (2 * at_risk))
    return bool(error > _MOST_ERROR)
