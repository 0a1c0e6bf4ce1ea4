"""What delayed entry costs, beside the same rows without it and beside R's `agreg.fit`."""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from tools import BOOSTING, COVARIATES, ONE_THREAD, figure, published, show_header, show_row, timed

import simstudy
from simstudy.models import BoostedCox, Cox, RandomSurvivalForest, WeibullRegression

_IN_R = """
rows <- read.csv(commandArgs(TRUE)[1])
x <- as.matrix(rows[grep("^x", names(rows))])
y <- with(rows, survival::Surv(entry, time, event))
control <- survival::coxph.control()
fit <- function() survival::agreg.fit(x, y, NULL, NULL, NULL, control, NULL, "efron", NULL, FALSE)
invisible(fit())
cat(system.time(for (turn in 1:40) fit())[["user.self"]] / 40)
"""


def entry() -> None:
    """Fit the published design, with entry uniform up to 4. All but Cox also predict 4,000 rows."""
    show_header("Model", "Rows", "Without entry, ms", "With it", "`agreg.fit`")
    for model in (Cox, WeibullRegression, RandomSurvivalForest, BoostedCox):
        for rows in (1_500, 15_000):
            study = published(n_train=rows, entry={"kind": "uniform", "high": 4})
            train, test = (simstudy.draw(study, test=each) for each in (False, True))
            seconds = []
            for entered in (None, train["entry"]):
                y = simstudy.survival_outcome(train["time"], train["event"], entered)
                work = partial(_fit, model, train[COVARIATES], y, test[COVARIATES])
                work()  # which compiles it
                seconds.append(timed(work).seconds)
            in_r = _agreg(train) if model is Cox else ""
            show_row(model.__name__, f"{rows:,}", *(figure(1000 * x) for x in seconds), in_r)


def _fit(model: Any, X: pd.DataFrame, y: Any, new: pd.DataFrame) -> None:
    fitted = model(**BOOSTING if model is BoostedCox else {}).fit(X, y)
    if model is not Cox:
        fitted.predictions(new, [3])


def _agreg(train: pd.DataFrame) -> str:
    """The fit alone, without residuals."""
    if not (rscript := shutil.which(os.environ.get("RSCRIPT", "Rscript"))):
        return "not installed"
    with tempfile.TemporaryDirectory() as folder:
        train.to_csv(path := Path(folder, "rows.csv"), index=False)
        call = [rscript, "-e", _IN_R, path]
        done = subprocess.run(call, env=os.environ | ONE_THREAD, capture_output=True, check=True)
    return figure(1000 * float(done.stdout))
