"""Record the numbers of many jobs, or check them against a record. See scripts/same-numbers.

The jobs are every bundled study, three plans, each scheme of `compare` for each outcome, and every
kind of model. They use only public names, so that this file runs with any recent commit.
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

import simstudy
from simstudy import analysis

Numbers = Iterator[tuple[str, Any]]

TOLERANCE = 1e-9
QUIETLY: dict[str, Any] = {"progress": False}
STUDIES = sorted(path.stem for path in (Path(__file__).parents[1] / "scenarios").glob("*.toml"))
OUTCOMES: dict[str, dict[str, Any]] = {
    "survival": {"time": "years", "event": "status", "event_value": 1, "censored": [0, 2]},
    "competing": {"time": "years", "event": "status", "competing": 2},
    "binary": {"outcome": "ill"},
}
TIMED = [
    *("cox", "weibull", "lognormal", "loglogistic", "ridge", "lasso", "elastic_net", "guided_cox"),
    *("tree", "instability_tree", "forest", "boosting", "neural"),
]
KINDS = {
    "survival": [*TIMED, "kaplan_meier"],
    "competing": ["fine_gray", *TIMED, "aalen_johansen"],
    "binary": ["logistic", "lda", "qda", "svm", "tree", "forest", "boosting", "neural"],
}
COVARIATES = ["age", "marker", "stage"]


def cohort(seed: int, rows: int = 300) -> pd.DataFrame:
    """It has a factor, missing values, tied times and dropout that depends on age."""
    generator = np.random.default_rng(seed)
    age, marker = generator.normal(size=(2, rows))
    stage = generator.choice(["I", "II", "III"], rows)
    risk = 0.5 * age + 0.4 * marker**2 + 0.6 * (stage == "III")
    rates = [0.1 * np.exp(0.5 * age), 0.1 * np.exp(risk), np.full(rows, 0.06)]
    waits = generator.exponential(1 / np.array(rates))
    return pd.DataFrame(
        {
            "years": np.ceil(20 * waits.min(axis=0)) / 20,
            "status": waits.argmin(axis=0),
            "ill": 1 * (waits[1] < 3),
            "age": 60 + 10 * age,
            "marker": np.where(generator.random(rows) < 0.1, np.nan, marker),
            "stage": stage,
            "site": generator.choice(list("ABCD"), rows),
        }
    )


def variables(label: str, data: xr.Dataset) -> Numbers:
    """The axes are put in order of their names, since their order is no result."""
    for name, values in data.drop_vars("seconds", errors="ignore").data_vars.items():
        if values.dtype.kind in "fiub" or name == "status":
            yield f"{label}: {name}", values.transpose(*sorted(map(str, values.dims))).values


def with_inference(label: str, results: xr.Dataset) -> Numbers:
    yield from variables(label, results)
    for name in ("c_index", "brier", "calibration_slope"):
        if name in results:
            yield from variables(f"{label}: summary of {name}", analysis.summarise(results, name))
            yield from variables(f"{label}: contrast of {name}", analysis.contrasts(results, name))
    if "estimate" in results:
        yield from variables(f"{label}: effects", analysis.effect_performance(results))


def bundled_studies() -> Numbers:
    for name in STUDIES:
        try:
            study = simstudy.load_study(name)
        except simstudy.InputError:  # an earlier commit may lack it
            continue
        if study.plan is None:
            replicates = 2 if study.data is None else None
            yield from with_inference(name, simstudy.run(study, replicates=replicates, **QUIETLY))


def plans() -> Numbers:
    trial = {"covariates": {"arm": "bernoulli"}, "linear": "-0.5*arm"}
    binary = {"outcome": "binary", "covariates": 2, "signal": 1, "prevalence": 0.3}
    power = {"targets": {"power": {"effect": "arm", "at_least": 0.8}}}
    width = {"size_of": "validation", "targets": {"auc": {"width": 0.15}}}
    studies = {
        "development": "plan-published",
        "trial": simstudy.Study(trial, {"cox": "cox"}, plan=power),
        "validation": simstudy.Study(binary, {"oracle": "oracle"}, plan=width),
    }
    for label, study in studies.items():
        plan = simstudy.plan(study, **QUIETLY)
        sizes = [[size.n, *(size.interval or (None, None))] for size in plan.models.values()]
        yield f"{label} plan: sizes", np.array(sizes, float)
        yield from variables(f"{label} plan", plan.fits.to_xarray())


def comparisons() -> Numbers:
    schemes: dict[str, dict[str, Any]] = {
        "kfold": {"repeats": 2},
        "holdout": {"resampling": "holdout", "repeats": 3},
        "bootstrap": {"resampling": "bootstrap", "repeats": 3},
        "optimism": {"resampling": "optimism", "repeats": 3},
        "loo": {"resampling": "loo"},
        "test": {"test": cohort(1)},
        "centre": {"centre": "site"},
    }
    for outcome, roles in OUTCOMES.items():
        options = roles | {"covariates": COVARIATES} | QUIETLY
        for scheme, fields in schemes.items():
            results = simstudy.compare(cohort(0), models=KINDS[outcome][:2], **fields, **options)
            yield from with_inference(f"{outcome} by {scheme}", results)
        results = simstudy.compare(cohort(0), models=KINDS[outcome], repeats=1, **options)
        yield from with_inference(f"{outcome}, every kind", results)


def differences(recorded: dict[str, NDArray], current: dict[str, NDArray]) -> Iterator[str]:
    for name, old in recorded.items():
        new = current.get(name)
        if new is None or new.shape != old.shape:
            yield f"{name}: is missing, or has another shape"
        elif old.dtype.kind == "U":
            if (old != new).any():
                yield f"{name}: {np.unique(old[old != new])} became {np.unique(new[old != new])}"
        elif not np.allclose(new, old, TOLERANCE, TOLERANCE, equal_nan=True):
            yield f"{name}: differs by up to {np.abs(np.nan_to_num(1.0 * new - old)).max():.2g}"


def main(action: str, path: str) -> None:
    warnings.simplefilter("ignore")
    numbers = {
        name: values.astype(str) if values.dtype == object else values
        for jobs in (bundled_studies, plans, comparisons)
        for name, values in jobs()
    }
    if action == "record":
        np.savez(path, **numbers)
        return
    recorded = dict(np.load(path))
    if found := list(differences(recorded, numbers)):
        sys.exit("\n".join(found))
    print(f"All {sum(each.size for each in recorded.values()):,} numbers are the same.")


if __name__ == "__main__":
    main(*sys.argv[1:])
