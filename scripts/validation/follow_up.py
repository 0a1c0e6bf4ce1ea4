"""Delayed entry, covariates that change, and visits: the oracle, convergence, and what R finds."""

import os
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import simstudy
from simstudy import analysis

_WEIBULL = {"kind": "weibull", "rate": 0.08, "shape": 1.3}
_BASE = {"covariates": 2, "linear": "0.6*x1", "baseline": _WEIBULL, "censoring": {"follow_up": 8}}
_ENTRY = {"entry": {"kind": "uniform", "low": -1, "high": "3 + (x2 > 0)"}}
_GRAFT = {"kind": "switch", "rate": "0.25*exp(0.4*x1)"}
_MARKER = {"kind": "trajectory", "value": "x1 + 0.2*x2*t", "every": 0.1}
_SWITCH = {"covariates": {"x1": "normal", "graft": _GRAFT}, "linear": "0.6*x1 - 0.5*graft"}
_COURSE = {"covariates": {"x1": "normal", "x2": "normal", "m": _MARKER}, "linear": "0.6*m"}
_VISITS = {"follow_up": 8, "dropout_rate": 0.05, "visits": {"every": 2, "jitter": 0.5}}
_COMPETING = {"competing": {"linear": "-0.3*x1"}}

# By name: the scenario's own fields, the right model, its term, and the landmarks of predictions.
DESIGNS: dict[str, tuple[dict[str, Any], dict[str, Any], str, list[float]]] = {
    "Entry": (_ENTRY, {"kind": "cox"}, "x1", []),
    "Entry, competing risks": (_ENTRY | _COMPETING, {"kind": "cox"}, "x1", []),
    "Entry, gaps": (_ENTRY | {"missing": {"x1": 0.3}}, {"kind": "cox"}, "x1", []),
    "Switch": (_SWITCH, {"kind": "cox"}, "graft", [2]),
    "Switch, entry, competing risks": (
        _SWITCH | {"entry": "1 + x1"} | _COMPETING,
        {"kind": "cox"},
        "graft",
        [2],
    ),
    "Switch, gaps": (_SWITCH | {"missing": {"x1": 0.3}}, {"kind": "cox"}, "x1", [2]),
    "Trajectory": (_COURSE, {"kind": "cox", "covariates": ["m"]}, "m", [2]),
    "Visits": ({"censoring": _VISITS}, {"kind": "weibull"}, "x1", []),
    "Visits, entry": (_ENTRY | {"censoring": _VISITS}, {"kind": "royston_parmar"}, "x1", []),
}


def _run(fields: dict[str, Any], models: dict[str, Any], replicates: int, **evaluate: Any) -> Any:
    study = simstudy.Study(simstudy.Scenario(**_BASE | fields), models, evaluate=evaluate)
    return simstudy.run(study.replace(replicates=replicates), progress=False)


def _mean(results: Any, name: str) -> str:
    values = results[name].values.ravel()
    return f"{values.mean():.3f} ({values.std(ddof=1) / len(values) ** 0.5:.3f})"


def truth_and_models() -> None:
    print("| Design | Oracle's O/E | Its slope | Bias | Coverage | Error at 500; 8,000 |")
    print("|---|--:|--:|--:|--:|--:|")
    for name, (fields, model, term, landmarks) in DESIGNS.items():
        scored = {"horizons": [4], "landmarks": landmarks}
        measures = ["observed_expected", "calibration_slope"]
        oracle = _run(fields | {"n_train": 500}, {"o": "oracle"}, 100, measures=measures, **scored)
        fits = _run(fields | {"n_train": 500}, {"m": model}, 1000, effects=term, measures="effects")
        found = analysis.effect_performance(fits).squeeze()
        model = model | {"covariates": ["x2", "m"]} if term == "m" else model
        errors = [
            _run(fields | {"n_train": n}, {"m": model}, 10, measures="risk_error", **scored)
            for n in (500, 8_000)
        ]
        cells = [
            *(_mean(oracle, each) for each in measures),
            f"{found['bias']:.3f} ({found['bias_mcse']:.3f})",
            f"{100 * found['coverage']:.1f}",
            "; ".join(f"{each['risk_error'].mean():.3f}" for each in errors),
        ]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def estimates_of_r() -> None:
    """From the tables that `simstudy data` writes."""
    if not (rscript := shutil.which(os.environ.get("RSCRIPT", "Rscript"))):
        print("The rest needs Rscript, with the package survival.")
        return
    noisy = _COURSE["covariates"] | {"m": _MARKER | {"every": 1, "error_sd": 0.3}}
    tables = {
        "entry": _ENTRY | _COMPETING,
        "switch": _SWITCH,
        "trajectory": _COURSE | {"n_train": 10_000},
        "noisy": _COURSE | {"covariates": noisy},
        "visits": {"censoring": _VISITS},
    }
    print("\n| Quantity | Stated | R's estimate (SE) |\n|---|--:|--:|", flush=True)
    with TemporaryDirectory() as folder:
        for name, fields in tables.items():
            scenario = simstudy.Scenario(**_BASE | {"n_train": 50_000} | fields)
            table = simstudy.draw(simstudy.Study(scenario, {"o": "oracle"}))
            table.to_csv(Path(folder, f"{name}.csv"), index=False)
        script = Path(__file__).with_suffix(".R").resolve()
        subprocess.run([rscript, script], cwd=folder, check=True)


def main() -> None:
    truth_and_models()
    estimates_of_r()
