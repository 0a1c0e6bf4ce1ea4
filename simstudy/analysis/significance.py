"""When a lead is clear (docs/methods.md, "Clear leads")."""

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import stdtr

ALPHA = 0.05  # the chance of any false verdict on one map, or along one curve


def p_values(summary: xr.Dataset) -> xr.DataArray:
    """Of the two-sided t test that a mean from `describe` is zero; 1 if there is no test."""
    with np.errstate(divide="ignore", invalid="ignore"):
        t = summary["mean"].values / summary["mcse"].values
    p_value = 2 * stdtr(summary["n"].values - 1.0, -np.abs(t))
    return summary["mean"].copy(data=np.nan_to_num(p_value, nan=1))


def holm(p_value: NDArray) -> NDArray:
    """Holm's adjusted p-values, for the family along the last axis.

    >>> holm(np.array([0.04, 0.01, 0.03])).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    order = np.argsort(p_value, axis=-1)
    remaining = np.arange(p_value.shape[-1], 0, -1)
    rising = np.maximum.accumulate(np.take_along_axis(p_value, order, -1) * remaining, axis=-1)
    return np.take_along_axis(rising.clip(max=1), np.argsort(order, axis=-1), -1)
