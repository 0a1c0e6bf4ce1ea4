"""The quantity that a study names, and how precisely its results give it."""

import numpy as np
import xarray as xr

from simstudy.analysis.summaries import describe, difference
from simstudy.analysis.variables import measure
from simstudy.study.quantities import Quantity


def values_of(results: xr.Dataset, quantity: Quantity) -> xr.DataArray:
    """By replicate, and by whichever dimensions the quantity leaves open."""
    values = measure(results, quantity.measure).sel(quantity.at)
    if quantity.model and quantity.minus:
        return difference(values, quantity.model, quantity.minus)
    return values.sel(model=quantity.model, drop=True) if quantity.model else values


def largest_mcse(results: xr.Dataset, quantity: Quantity) -> float:
    """Over the cells. One in which the quantity was never scored cannot hold a run up."""
    summary = describe(values_of(results, quantity))
    errors = summary["mcse"].fillna(np.inf).values[summary["n"].values > 0]
    return float(errors.max()) if errors.size else np.nan
