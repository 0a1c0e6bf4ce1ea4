"""Competing risks: R recovers the stated hazards, and the oracle meets each measure's ideal."""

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


def main() -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(STUDY, encoding="utf-8")
        against_r(Path(folder))
        oracle(Path(folder))
