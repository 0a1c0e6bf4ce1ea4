"""Have R estimate a scenario's stated values from the data that `simstudy data` writes."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

STUDY = """
[scenario]
n_train = 50_000
n_test = 50_000
parameters = { b = 0.5 }
covariates = { x = { kind = "uniform", low = -1, high = 1, count = 3 }, z = "normal" }
linear = "b*x1 - 0.3*z + 0.4*sign(x2)"
baseline = { kind = "weibull", rate = 0.1, shape = 1.2 }
missing = { x1 = { share = 0.3, risk = "0.8*z" }, x3 = 0.1 }

[scenario.censoring]
dropout = { kind = "weibull", rate = 0.02, shape = 1.5 }
dropout_risk = "0.6*z"
follow_up = 8

[scenario.test]
parameters.b = 0.2
covariates.z.mean = 1
baseline = { kind = "exponential", rate = 0.2 }
censoring.dropout = { kind = "uniform", high = 10, share = 0.3 }
censoring.dropout_risk = "0"
"""


def main() -> None:
    if not (rscript := shutil.which(os.environ.get("RSCRIPT", "Rscript"))):
        print("This part needs Rscript, with the package survival.")
        return
    with TemporaryDirectory() as folder:
        Path(folder, "study.toml").write_text(STUDY, encoding="utf-8")
        command = [sys.executable, "-m", "simstudy", "data", "study.toml"]
        for options in (["--out", "train.csv"], ["--out", "test.csv", "--test"]):
            subprocess.run([*command, *options], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        script = Path(__file__).with_suffix(".R").resolve()
        subprocess.run([rscript, script], cwd=folder, check=True)
