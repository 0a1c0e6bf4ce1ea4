"""Our models beside aorsf, on twelve tables of SurvSet, by two repeats of five folds.

It needs `pip install --no-deps SurvSet`. Without R's aorsf and jsonlite, that row is left out.
"""

import json
import os
import shutil
import subprocess
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival
from simstudy.outcomes.folds import Folds, stratified_folds
from simstudy.outcomes.sample import Sample

TABLES = (
    *("GBSG2", "Melanoma", "actg", "cost", "nki70", "ova"),
    *("pbc", "prostate", "rott2", "veteran", "whas500", "wpbc"),
)
MODELS = ("stack", "oblique_forest", "neural", "ridge", "forest", "boosting", "cox")
_IN_R = """
library(aorsf)
set.seed(1)
rows <- read.csv("rows.csv", stringsAsFactors = TRUE)
asked <- jsonlite::fromJSON("asked.json", simplifyMatrix = FALSE)
jsonlite::write_json(lapply(asked$folds, function(held_out) {
  train <- rows[-held_out, ]
  train <- train[sapply(train, function(column) length(unique(column)) > 1)]
  fit <- orsf(train, time + event ~ ., n_tree = 300, n_thread = 1, importance = "none",
              oobag_pred_type = "none")
  ask <- function(...) predict(fit, rows[held_out, ], n_thread = 1, ...)
  list(as.vector(ask(pred_type = "mort")),
       ask(pred_type = "surv", pred_horizon = asked$times, boundary_checks = FALSE))
}), "found.json", digits = 8)
"""


class Table(NamedTuple):
    sample: Sample[Survival]
    folds: Folds
    times: NDArray  # from the 5th to the 75th percentile

    @classmethod
    def of(cls, rows: pd.DataFrame) -> "Table":
        """Gaps take the median, as aorsf imputes nothing."""
        rows = rows[rows["time"] > 0].reset_index(drop=True)
        numbers = rows.filter(regex="^num_")
        factors = rows.filter(regex="^fac_").astype(str).astype("category")
        X = pd.concat([numbers.fillna(numbers.median()), factors], axis=1)
        response = Survival(rows["time"], rows["event"])
        folds = [x for seed in (0, 1) for x in stratified_folds(response.event, 5, seed)]
        times = np.linspace(*np.quantile(response.time, [0.05, 0.75]), 20)
        return cls(Sample(X, response), folds, times)

    def scores(self, predictions: list[Any]) -> NDArray:
        """Harrell's C and the integrated Brier score, as means over the folds."""
        response = self.sample.response
        case, control = response.at_times(self.times)
        by_fold = [
            (
                response[rows].concordance(np.array(risk)),
                np.mean(
                    case[rows] * np.square(curves) + control[rows] * (1 - np.array(curves)) ** 2
                ),
            )
            for (_, rows), (risk, curves) in zip(self.folds, predictions, strict=True)
        ]
        return np.mean(by_fold, axis=0)


def _ours(kind: str) -> Callable[[Table], list[Any]]:
    fit = model_spec(Survival, kind).prepare(Survival)
    return lambda table: [
        fit(table.sample.among(kept), seed).predictions(table.sample.X.iloc[held_out], table.times)
        for seed, (kept, held_out) in enumerate(table.folds)
    ]


def _aorsf(table: Table) -> list[Any]:
    X = table.sample.X.copy()
    for name, column in X.select_dtypes("category").items():
        X[name] = "level" + column.cat.codes.astype(str)
    X.columns = [f"x{number}" for number in range(X.shape[1])]
    asked = {"times": table.times.tolist(), "folds": [(x + 1).tolist() for _, x in table.folds]}
    with TemporaryDirectory() as folder:
        X.assign(**table.sample.response.columns()).to_csv(Path(folder, "rows.csv"), index=False)
        Path(folder, "asked.json").write_text(json.dumps(asked))
        subprocess.run([_rscript(), "-e", _IN_R], cwd=folder, check=True)
        return json.loads(Path(folder, "found.json").read_text())


def _rscript() -> str:
    return shutil.which(os.environ.get("RSCRIPT", "Rscript")) or "false"


def main() -> None:
    try:
        from SurvSet.data import SurvLoader
    except ImportError:
        print("This needs: pip install --no-deps SurvSet")
        return
    tables = [Table.of(SurvLoader().load_dataset(ds_name=name)["df"]) for name in TABLES]
    methods = {f"`{kind}`": _ours(kind) for kind in MODELS}
    has_aorsf = subprocess.run(
        [_rscript(), "-e", "library(aorsf)"], capture_output=True, check=False
    )
    if not has_aorsf.returncode:
        methods["aorsf"] = _aorsf
    print("| Model | C | Integrated Brier score | Seconds |\n|---|--:|--:|--:|")
    for name, predict in methods.items():
        with warnings.catch_warnings(action="ignore"):
            predict(tables[1])  # which compiles it
            start = time.perf_counter()
            concordance, brier = np.mean([each.scores(predict(each)) for each in tables], axis=0)
        seconds = time.perf_counter() - start
        print(f"| {name} | {concordance:.4f} | {brier:.4f} | {seconds:.1f} |", flush=True)
