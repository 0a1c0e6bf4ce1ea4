"""How each row sways a statistic through the censoring weights, which were estimated from it."""

import numpy as np
from numpy.typing import NDArray

from simstudy.outcomes.follow_up import FollowUp


def through_censoring(seen: FollowUp, horizon: float, direct: NDArray) -> NDArray:
    """What to add to `direct`, each row's influence through its own weight. Rows are the last axis.

    A censored patient raises the weights of all who stay longer, and everyone at risk lowers them.
    For Kaplan-Meier's weights this is the exact derivative. For a Cox model's it takes the
    coefficients as known, which errs towards a larger variance.
    """
    sorted_time = seen.time[seen.order]
    correction = np.zeros(direct.shape)
    for times, ratio in seen.censoring.periods():
        times = times[times < seen.aligned(horizon)]
        if not len(times):
            continue
        ratios = np.broadcast_to(ratio, seen.rows)
        gone = np.searchsorted(sorted_time, times, "right")
        staying = _sums_from(ratios[seen.order], gone)
        passed = np.searchsorted(times, seen.last_free, "right")
        leaves = ~seen.event & (times[passed - 1] == seen.time)
        at_risk = staying + np.bincount(passed[leaves] - 1, ratios[leaves], len(times))
        hazard = np.bincount(passed[leaves] - 1, minlength=len(times)) / at_risk

        jump = _sums_from((direct * ratios)[..., seen.order], gone) / np.maximum(staying, 1e-300)
        expected = np.insert(np.cumsum(jump * hazard, axis=-1), 0, 0, axis=-1)
        correction += leaves * jump[..., passed - 1] - ratios * expected[..., passed]
    return correction


def _sums_from(values: NDArray, starts: NDArray) -> NDArray:
    """Along the last axis, the sum from each start to the end."""
    from_the_end = np.insert(np.cumsum(values[..., ::-1], axis=-1), 0, 0, axis=-1)
    return from_the_end[..., values.shape[-1] - starts]
