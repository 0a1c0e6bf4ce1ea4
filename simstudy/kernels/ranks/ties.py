"""Times that differ only by rounding are one time (docs/methods.md, "Times")."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.kernels.compile import kernel

ROUNDING = float(np.sqrt(np.finfo(float).eps))  # a relative gap: the tolerance of R's aeqSurv
_NEVER_ROUNDING = 1e-4  # a gap, as a share of the times on either side of it


def merge_near_ties(time: NDArray) -> NDArray:
    """Give each run of nearly equal times the lowest among them, as `aeqSurv` of R's survival.

    >>> merge_near_ties(np.array([0.1 + 0.2, 0.5, 0.3])).tolist()
    [0.3, 0.5, 0.3]
    """
    ordered = np.sort(time)
    if not may_have_near_ties(ordered[None])[0]:
        return time
    rises = ordered[1:] > ordered[:-1]
    distinct = ordered if rises.all() else ordered[np.append(True, rises)]
    tolerance = ROUNDING * distinct.mean()
    if distinct[0] > 0:  # a long tail raises the mean, but must not merge the short times
        tolerance = np.minimum(tolerance, _NEVER_ROUNDING * distinct[1:])
    apart = distinct[1:] - distinct[:-1] > tolerance
    if apart.all():
        return time
    lowest = distinct[np.append(True, apart)]
    moves = np.isin(time, distinct[1:][~apart])
    merged = time.copy()
    merged[moves] = lowest[np.searchsorted(lowest, time[moves], side="right") - 1]
    return merged


def may_have_near_ties(ordered: NDArray) -> NDArray[np.bool_]:
    """For samples by rows, each in order of time: false where nothing would be merged."""
    found = np.zeros(len(ordered), bool)
    _find_small_gaps(ordered, found)
    return found


@kernel
def _find_small_gaps(ordered: NDArray, found: NDArray) -> None:
    for sample, times in enumerate(ordered):
        total, distinct, least = 0.0, 0, np.inf
        for row in range(len(times)):
            gap = abs(times[row] - times[row - 1]) if row else np.inf
            if gap > 0 and times[row] >= 0:
                total, distinct, least = total + times[row], distinct + 1, min(least, gap)
        found[sample] = least * distinct <= 1.001 * ROUNDING * total and distinct > 1


def aligned(asked: ArrayLike, observed: NDArray) -> NDArray:
    """Each asked time, or the one among the sorted `observed` that it equals up to rounding.

    >>> aligned([0.3, 0.4], np.array([0.1 + 0.2, 0.5])).tolist()
    [0.30000000000000004, 0.4]
    """
    asked = np.asarray(asked, dtype=float)
    if not len(observed):
        return asked
    place = np.searchsorted(observed, asked)
    before = observed.take(place - 1, mode="clip")
    after = observed.take(place, mode="clip")
    nearest = np.where(asked - before < after - asked, before, after)
    return np.where(abs(nearest - asked) <= ROUNDING * nearest, nearest, asked)
