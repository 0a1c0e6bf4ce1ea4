"""The interval of a distance from perfect calibration, such as the ICI.

Noise can only add to a distance that is truly zero, so the usual interval would hardly ever hold
a small one. This one inverts a test instead (docs/methods.md, "Intervals over patients").
"""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri
from scipy.stats import qmc

_DRAWS = 512
_CANDIDATES = 21


def summarise(distances: NDArray, quantile: float | None) -> NDArray:
    """Along the last axis, the mean or a quantile."""
    if quantile is None:
        return distances.mean(axis=-1)
    place = quantile * (distances.shape[-1] - 1)
    ordered = np.sort(distances, axis=-1)  # which for short rows is much faster than a selection
    below, above = ordered[..., math.floor(place)], ordered[..., math.ceil(place)]
    return below + place % 1 * (above - below)


def distance_limits(
    value: float, gap: NDArray, noise: NDArray, own_error: float, quantile: float | None
) -> tuple[float, float]:
    """The true distances under which the estimate would not be among the furthest 5% from them.

    `gap` is the fitted curve less the diagonal, at some typical patients. Each row of `noise` is
    an independent standard deviation of that. `own_error` is the SE that comes from which patients
    there are, if the curve were known.
    """
    draws = _normal_draws(len(noise) + 1)
    errors = draws[:, 1:] @ noise
    size = float(summarise(np.abs(gap), quantile))
    shape = gap / size if size else np.ones(len(gap))
    spread = draws[:, 0] * (own_error / value if value else 0)
    reach = 2 * (np.quantile(summarise(np.abs(errors), quantile), 0.95) + 2 * own_error)
    candidates = np.linspace(max(value - reach, 0), value + reach, _CANDIDATES)

    gaps = np.outer(candidates, shape).astype(np.float32)[:, None] + errors.astype(np.float32)
    estimates = summarise(np.abs(gaps, out=gaps), quantile)
    strays = np.abs(estimates * (1 + spread) - candidates[:, None])
    allowed = np.quantile(strays, 0.95, axis=1)
    lower = np.interp(value, np.maximum.accumulate(candidates + allowed), candidates)
    upper = np.interp(value, np.maximum.accumulate(candidates - allowed), candidates)
    return min(float(lower), value), min(max(float(upper), value), 1.0)


@cache
def _normal_draws(dimensions: int) -> NDArray:
    """Evenly spread, and the same in every call."""
    return ndtri(qmc.Sobol(dimensions, scramble=False).random(_DRAWS) + 0.5 / _DRAWS)
