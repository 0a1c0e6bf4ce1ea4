"""How the time of each analysis, and of `explore`, grows with its input."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from tools import published, show, timed

import simstudy
from simstudy import analysis

_SIZES = [100, 200, 400, 800, 1600]
_SHAPES = {  # curves, models, replicates
    "50 cells, 2 models, 200 replicates": (10, 2, 200),
    "Ten times the cells": (100, 2, 200),
    "Ten times the models": (10, 20, 200),
    "Ten times the replicates": (10, 2, 2000),
}
_ANALYSES = {
    "summarise": analysis.summarise,
    "contrasts": analysis.contrasts,
    "winners": analysis.winners,
    "crossover": partial(analysis.crossover, model="0", versus="1", field="n_train"),
    "plateau": partial(analysis.plateau, field="n_train"),
}


def _cpu_seconds(work: Callable[[], Any]) -> float:
    work()  # so that imports and compilation do not count
    return timed(work).seconds


def _results(curves: int, models: int, replicates: int) -> xr.Dataset:
    """Learning curves that all cross at 500 rows."""
    noise = np.random.default_rng(0).normal(0, 0.01, (curves, len(_SIZES), models, replicates))
    means = 0.7 + np.outer(0.01 - 5 / np.array(_SIZES), 1 + np.arange(models))
    dims = ("signal", "n_train", "model", "replicate")
    return xr.Dataset(
        {"c_index": (dims, means[..., None] + noise, {"ideal": np.inf})},
        {"signal": range(curves), "n_train": _SIZES, "model": np.arange(models).astype(str)},
    )


def analyses() -> None:
    """CPU time in ms, as the results grow."""
    show("", "".join(f"{name:>11}" for name in _ANALYSES))
    for label, shape in _SHAPES.items():
        results = _results(*shape)
        seconds = (_cpu_seconds(partial(each, results)) for each in _ANALYSES.values())
        show(label, "".join(f"{1000 * each:11,.0f}" for each in seconds))


def exploration() -> None:
    """CPU time of `explore` with no report, on the published design."""
    for rows in (1_500, 15_000):
        table = simstudy.draw(published(n_train=rows))
        outcomes = {
            "survival": {"time": "time", "event": "event"},
            "binary": {"outcome": "event", "exclude": "time"},
        }
        for name, roles in outcomes.items():
            seconds = _cpu_seconds(partial(simstudy.explore, table, **roles))
            show(f"{rows:,} rows, {name}", f"{seconds:.2f} s")
