"""From stored records to an xarray Dataset. This needs no study object, and so no user's code."""

from collections.abc import Iterable
from math import prod

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simstudy.runner.store.layout import Layout, Tally
from simstudy.runner.store.records import Records, Status
from simstudy.study.study import OF_THE_DATA

_STATUS_NAMES = np.array([status.name.lower() for status in Status], dtype=object)


def assemble(layout: Layout, replicates: range, parts: Iterable[Records]) -> xr.Dataset:
    frame, tally = layout.frame, Tally(layout, replicates)
    shapes = {
        each: [frame.sizes[dim] for dim in each.dims] for each in (*OF_THE_DATA, *layout.variables)
    }
    tables = {
        each: np.full((*tally.status.shape, prod(shape)), np.nan) for each, shape in shapes.items()
    }
    reasons = np.full(tally.status.shape, "", dtype=object)
    for records in parts:
        chosen, places = tally.add(records)
        if len(chosen):
            reasons[places] = records.reasons.astype(object)[records.reason[chosen]]
            values, start = records.values[chosen], 0
            for table in tables.values():
                table[places] = values[:, start : (start := start + table.shape[-1])]

    dims = (*layout.swept, "model", "replicate")
    outer = [frame.sizes[dim] for dim in dims[:-1]] + [len(replicates)]

    def spread(table: NDArray, inner: Iterable[int] = ()) -> NDArray:
        """From distinct keys to cells and models, without a copy where those are the same."""
        return (table if layout.owns.all() else table[layout.rows]).reshape(*outer, *inner)

    results = frame.assign_coords(
        {"replicate": np.array(replicates)}
        | {name: tuple(each) for name, each in layout.labels.items()}
    )
    for variable, shape in shapes.items():
        values = spread(tables.pop(variable), shape)
        about = {"long_name": variable.label} | (
            {} if variable.ideal is None else {"ideal": variable.ideal}
        )
        if variable in OF_THE_DATA:
            results[variable.name] = (
                (*layout.swept, "replicate"),
                np.fmax.reduce(values, axis=-2),
                about,
            )
        else:
            results[variable.name] = ((*dims, *variable.dims), values, about)
    results["status"] = (dims, _STATUS_NAMES[spread(tally.status)])
    results["reason"] = (dims, spread(reasons))
    results["seconds"] = (dims, spread(tally.seconds), {"long_name": "Time to fit and score"})
    return results
