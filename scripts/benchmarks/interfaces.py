"""One core: every kind of model and every measure on odd shapes, through a study and `compare`."""

import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import shapes
import xarray as xr
from shapes import Shape
from tools import TEST_ROWS, figure, show_header, show_row

import simstudy
from simstudy import Study, api
from simstudy.metrics.measure import measures_of
from simstudy.models.catalogue import defaults_of, kinds_of
from simstudy.outcomes import OUTCOMES, Binary, Competing, Continuous, Outcome

SHAPES = {
    "100 rows": Shape(100),
    "1,500": Shape(),
    "100,000": Shape(100_000),
    "200 covariates": Shape(covariates=200),
    "Two factors of 30 levels": Shape(levels=30),  # a table may have 31
    "Heavy ties": Shape(tied=True),
    "5% events": Shape(event_share=0.05),
}
HORIZON = 6
OUTSIDE = "All else"
_NEED_SETTINGS = ("custom", "equation")
_MOST_ROWS = {"svm": 20_000}  # whose time grows with their square
_ASKS_FOR: dict[str, dict[str, Any]] = {
    "effects": {"effects": ["x1"]},
    "delong": {"delong": "model"},
    "predictive_values": {"prevalence": 0.1},
}
Interface = Callable[[Outcome, Shape], Study]


def study(outcome: Outcome, shape: Shape) -> Study:
    """A scenario has no tied times, so its heavy ties are those of the covariates."""
    number: dict[str, Any] = {"kind": "normal", "count": shape.covariates}
    covariates = {"x": number | ({"decimals": 1} if shape.tied else {})}
    if shape.levels:
        levels = [f"level {each}" for each in range(shape.levels)]
        for name in ("centre", "region"):
            covariates[name] = {"kind": "categorical", "levels": levels}
    fields: dict[str, Any] = {"outcome": "binary", "prevalence": shape.event_share}
    if outcome == Continuous:
        fields = {"outcome": "continuous"}
    elif outcome != Binary:
        fields = {
            "event_risk": {"risk": shape.event_share, "by": 12},
            "censoring": {"follow_up": 12},
        }
    if outcome == Competing:
        fields["competing"] = {
            "linear": "0.5*x5",
            "baseline": {"kind": "exponential", "rate": 0.02},
        }
    scenario = simstudy.Scenario(
        n_train=shape.rows,
        n_test=max(shape.rows, TEST_ROWS),
        covariates=covariates,
        linear="0.6*x1",
        nonlinear="0.5*x2*x3 + 0.3*x4**2",
        **fields,
    )
    return Study(scenario, {"oracle": "oracle"}, replicates=1)


def compare(outcome: Outcome, shape: Shape) -> Study:
    """One split, which holds out 30% of the rows."""
    case = shapes.draw(shape)
    if outcome == Competing:
        case = shapes.with_causes(case)
    table = case.X.assign(**case.outcome.read(case.y).columns())
    roles: dict[str, Any] = {"time": "time", "event": "event"}
    if outcome == Binary:
        table, roles = table.drop(columns="time"), {"outcome": "event"}
    elif outcome == Continuous:
        table, roles = table.drop(columns="event"), {"outcome": "time", "continuous": True}
    elif outcome == Competing:
        roles["competing"] = [2]
    return api.comparison_of(table, resampling="holdout", repeats=1, **roles)


def _run(design: Study, models: dict[str, str], **evaluate: Any) -> xr.Dataset:
    if design.outcome.prediction_dims:
        evaluate["horizons"] = [HORIZON]
    design = design.replace(models=models, evaluate=evaluate)
    return simstudy.run(design, jobs=1, progress=False).squeeze("replicate")


def _times(interface: Interface, outcome: Outcome, shape: Shape) -> Iterator[tuple[str, float]]:
    """The seconds of each record; NaN if it failed. A measure is of the plain regression."""
    start = time.perf_counter()
    design = interface(outcome, shape)
    has_true_predictions = design.source.has_true_predictions
    kinds = [
        kind
        for kind, spec in kinds_of(outcome).items()
        if spec.predicts
        and kind not in _NEED_SETTINGS
        and shape.rows <= _MOST_ROWS.get(kind, np.inf)
        if (has_true_predictions or kind != "oracle")
        and (outcome, kind) != (Competing, "kaplan_meier")
    ]
    results = _run(design, {kind: kind for kind in kinds}, measures=[])
    elapsed = time.perf_counter() - start
    seconds = results["seconds"].where(results["status"] != "failed")
    yield from zip(kinds, seconds.values, strict=True)
    yield OUTSIDE, elapsed - results["seconds"].sum().item()

    regression = {"model": next(iter(defaults_of(outcome).models))}
    for name, measure in measures_of(outcome).items():
        needs_truth = measure.needs_truth or not measure.needs_predictions
        if (has_true_predictions or not needs_truth) and not name.endswith("_width"):
            results = _run(design, regression, measures=[name], **_ASKS_FOR.get(name, {}))
            yield f"`{name}`", results["seconds"].item()


def interfaces() -> None:
    """Milliseconds for one record: the draw or the split, the fit, its predictions and a score."""
    for interface in (study, compare):
        for outcome in OUTCOMES.values():
            dict(_times(interface, outcome, SHAPES["100 rows"]))  # which loads everything
            times = {name: dict(_times(interface, outcome, each)) for name, each in SHAPES.items()}
            show_header(f"{interface.__name__}: {outcome.name}", *SHAPES)
            for name, row in pd.DataFrame(times, dtype=float).iterrows():
                show_row(str(name), *("" if np.isnan(s) else figure(1000 * s) for s in row))
