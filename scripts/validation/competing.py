"""Competing risks: the stated hazards, the oracle's ideals and gap, and the forest's splits."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import simstudy
from simstudy.models import AalenJohansen, KaplanMeier

STUDY = """
replicates = 100

[scenario]
n_train = 50_000
covariates = 2
linear = "0.7*x1 + 0.3*x2"
baseline = { kind = "weibull", rate = 0.1, shape = 0.8 }
competing = { linear = "0.8*x2", baseline = { kind = "weibull", rate = 0.02, shape = 2 } }
censoring = { accrual = 2, follow_up = 6, dropout_rate = 0.08 }

[models]
oracle = "oracle"

[evaluate]
horizons = [5]
measures = ["uno_c", "auc", "brier", "ipa", "calibration_slope", "observed_expected", "ici"]
"""


def other(linear: str | None, rate: float, **more: str) -> dict:
    return {"linear": linear, "baseline": {"kind": "exponential", "rate": rate}, **more}


BASE = {
    "n_train": 800,
    "n_test": 1024,
    "test_sampling": "expected",
    "covariates": 8,
    "linear": "0.7*x1 + 0.5*x2 - 0.4*x3",
    "censoring": {"dropout_rate": 0.05, "follow_up": 10},
}
RARE = {"n_train": 1500, "baseline": {"kind": "exponential", "rate": 0.015}}
AGEING = {"kind": "weibull", "rate": 0.02, "shape": 1.8}
DESIGNS = {
    "The same effects on both": {"competing": other(BASE["linear"], 0.1)},
    "Opposite effects": {"competing": other("-0.7*x1 - 0.5*x2", 0.1)},
    "Other covariates": {"competing": other("0.7*x4 + 0.5*x5", 0.1)},
    "No effects on the other": {"competing": other(None, 0.15)},
    "A rare competing event": {"competing": other("0.8*x1 + 0.5*x4", 0.02)},
    "A rare event, and ageing": RARE | {"competing": {"linear": "x1 + 0.3*x4", "baseline": AGEING}},
    "A rare event, like effects": RARE | {"competing": other("0.4*x1 + 0.3*x2 - 0.2*x3", 0.05)},
    "Steps and an interaction": {
        "linear": "0.3*x1",
        "nonlinear": "1.2*(x2 > 0)*(x3 > 0) + 0.5*abs(x4)",
        "competing": other("0.6*x1", 0.15, nonlinear="0.8*(x5 > 0.5)"),
    },
    "300 patients, 30 covariates": {
        "n_train": 300,
        "covariates": 30,
        "competing": other("0.5*x1 + 0.5*x4", 0.1),
    },
    "Heavy dropout": {
        "censoring": {"dropout_rate": 0.25, "follow_up": 10},
        "competing": other("0.5*x1 + 0.7*x4", 0.15),
    },
}


def against_r(folder: Path) -> None:
    if not (rscript := shutil.which(os.environ.get("RSCRIPT", "Rscript"))):
        print("Part of this needs Rscript, with the package survival.")
        return
    command = [sys.executable, "-m", "simstudy", "data", "study.toml", "--out", "train.csv"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    subprocess.run([rscript, Path(__file__).with_suffix(".R").resolve()], cwd=folder, check=True)
    mgus = pd.read_csv(folder / "mgus2.csv")
    X = mgus[["age"]]
    allowing = AalenJohansen().fit(X, simstudy.competing_outcome(mgus["time"], mgus["status"]))
    censoring = KaplanMeier().fit(X, simstudy.survival_outcome(mgus["time"], mgus["status"] == 1))
    print(f"By ours: {allowing.predict_cumulative_incidence(X[:1], [240]).item():.8f}")
    print(f"With death censored: {1 - censoring.predict_survival(X[:1], [240]).item():.3f}")


def oracle(folder: Path) -> None:
    study = simstudy.load_study(folder / "study.toml")
    drawn, expected = (
        simstudy.run(study.replace(scenario=study.scenario.replace(**changes)), progress=False)
        for changes in (
            {"n_train": 1000, "n_test": 4000},
            {"n_train": 1000, "n_test": 2048, "test_sampling": "expected"},
        )
    )
    print("\n| The oracle's | Drawn outcomes (MCSE) | Expected outcomes |\n|---|--:|--:|")
    for name in ("c_index", *study.evaluate.measures):
        error = drawn[name].std(ddof=1) / study.replicates**0.5
        cells = f"{drawn[name].mean():.4f} ({error:.4f}) | {expected[name].mean():.4f}"
        print(f"| `{name}` | {cells} |")


def gaps() -> None:
    """Cause-specific Cox is the correct model wherever the risks are linear."""
    print("\n| `c_index_gap` at 100,000 patients | Cox | Fine-Gray |\n|---|--:|--:|")
    models = {"cox": "cox", "fine_gray": "fine_gray"}
    for name, changes in DESIGNS.items():
        if "nonlinear" not in changes:
            scenario = BASE | changes | {"n_train": 100_000}
            evaluate = {"measures": ["c_index_gap"]}
            study = simstudy.Study(scenario, models, evaluate=evaluate, replicates=1)
            cox, fine_gray = simstudy.run(study, progress=False)["c_index_gap"].values.ravel()
            print(f"| {name} | {cox:z.4f} | {fine_gray:z.4f} |")


def split_rules() -> None:
    print("\n| `gray` less `composite` (MCSE) | C-index | Brier score | Error in risk |")
    print("|---|--:|--:|--:|")
    models = {split: {"kind": "forest", "split": split} for split in ("composite", "gray")}
    evaluate = {"horizons": [5], "measures": ["brier", "risk_error"]}
    for name, changes in DESIGNS.items():
        study = simstudy.Study(BASE | changes, models, evaluate=evaluate, replicates=50)
        scores = simstudy.run(study, progress=False)[["c_index", "brier", "risk_error"]]
        gain = scores.sel(model="gray") - scores.sel(model="composite")
        cells = (
            f"{each.mean():+.4f} ({each.std(ddof=1) / study.replicates**0.5:.4f})"
            for each in gain.values()
        )
        print(f"| {name} | {' | '.join(cells)} |")


def main() -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(STUDY, encoding="utf-8")
        against_r(Path(folder))
        oracle(Path(folder))
    gaps()
    split_rules()
