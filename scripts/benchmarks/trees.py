"""One core: trees, the binary forest and boosting beside their peers, and on awkward shapes."""

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tools import Timed, data, r, show, show_peer, split, timed

from simstudy import models, survival_outcome
from simstudy.metrics import harrell_c, roc_auc

BINS = 32
MODELS = {
    "survival forest": models.RandomSurvivalForest,
    "binary forest": models.ClassificationForest,
    "survival boosting": models.BoostedCox,
    "binary boosting": models.BoostedLogistic,
    "survival tree": models.SurvivalTree,
    "binary tree": models.ClassificationTree,
}
Predict = Callable[[Any, NDArray, Any], NDArray]  # from X, y and new rows, to their risks


def _ours(name: str, seed: int, X: Any, y: NDArray, new: Any) -> NDArray:
    model = MODELS[name](random_state=seed)
    return model.fit(X, y if "survival" in name else y["event"]).predictions(new, [3]).risk


def _xgboost(survival: bool, X: Any, y: NDArray, new: Any) -> NDArray:
    import xgboost

    label = np.where(y["event"], y["time"], -y["time"]) if survival else y["event"]
    objective = "survival:cox" if survival else "binary:logistic"
    settings = {"objective": objective, "max_depth": 3, "eta": 0.1, "max_bin": BINS, "nthread": 1}
    rows = xgboost.QuantileDMatrix(X, label, max_bin=BINS, nthread=1, enable_categorical=True)
    return xgboost.train(settings, rows, 100).inplace_predict(new)


def _lightgbm(X: Any, y: NDArray, new: Any) -> NDArray:
    import lightgbm

    settings = {"objective": "binary", "max_depth": 3, "num_leaves": 8, "max_bin": BINS}
    quiet = {"num_threads": 1, "force_row_wise": True, "verbose": -1}
    rows = lightgbm.Dataset(X, y["event"].astype(float))
    return lightgbm.train(settings | quiet, rows, 100).predict(new, num_threads=1)


IN_PYTHON: dict[str, dict[str, Predict]] = {
    "survival boosting": {"xgboost": partial(_xgboost, True)},
    "binary boosting": {"xgboost": partial(_xgboost, False), "lightgbm": _lightgbm},
}
IN_R = {
    "binary forest": ("ranger", "ranger"),
    "survival tree": ("rpart", "survival_tree"),
    "binary tree": ("rpart", "binary_tree"),
}


def _score(name: str, seen: NDArray, risk: NDArray) -> float:
    if "survival" in name:
        return harrell_c(seen["time"], seen["event"], risk)
    return roc_auc(seen["event"], risk)


def tree_peers() -> None:
    """A fit, and predictions for 4,000 rows. C is the mean over seeds: the AUC, if binary."""
    for rows in (1_500, 15_000):
        train, test = data(rows)
        (X, y), (new, seen) = split(train), split(test)
        print(f"  {rows:,} rows")
        for name in [*IN_R, *IN_PYTHON]:
            repeats = 20 if rows < 10_000 else 5
            runs = [timed(partial(_ours, name, seed, X, y, new)) for seed in range(repeats)]
            seconds = float(np.median([run.seconds for run in runs]))
            score = np.mean([_score(name, seen, run.value) for run in runs])
            show_peer(f"  {name}", Timed(seconds, score), seconds)
            if name in IN_R:
                peer, work = IN_R[name]
                times = repeats // 5 if peer == "ranger" else repeats
                show_peer(f"    {peer}", r(work, times, train, test, script="trees.R"), seconds)
            for peer, predict in IN_PYTHON.get(name, {}).items():
                run = timed(partial(predict, X, y, new), repeats) if find_spec(peer) else None
                scored = run and Timed(run.seconds, _score(name, seen, run.value))
                show_peer(f"    {peer}", scored, seconds)


class Shape(NamedTuple):
    rows: int
    covariates: int = 8
    levels: int = 0  # of two of the covariates
    tied: bool = False  # whole-number times, and covariates of a few dozen values
    events: float = 0.5


SHAPES = {
    "100 rows": Shape(100),
    "1,000 rows": Shape(1_000),
    "10,000 rows": Shape(10_000),
    "100,000 rows": Shape(100_000),
    "200 covariates": Shape(10_000, covariates=200),
    "100 levels": Shape(10_000, levels=100),
    "heavy ties": Shape(10_000, tied=True),
    "5% events": Shape(10_000, events=0.05),
}


def _draw(shape: Shape) -> tuple[pd.DataFrame, NDArray]:
    """The training rows, and 4,000 more."""
    generator, rows = np.random.default_rng(0), shape.rows + 4_000
    values = generator.normal(size=(rows, shape.covariates))
    X = pd.DataFrame((5 * values).round() / 5 if shape.tied else values).add_prefix("x")
    risk = 0.6 * X["x0"] + 0.5 * X["x1"] * X["x2"] + 0.3 * X["x3"] ** 2
    for name in ("x4", "x5") if shape.levels else ():
        level = generator.integers(shape.levels, size=rows)
        X[name] = pd.Categorical(level)
        risk = risk + 0.3 * generator.normal(size=shape.levels)[level]
    death = generator.exponential(np.exp(-risk))
    end = np.quantile(death, shape.events)
    seen = 12 * np.minimum(death / end, 1)
    return X, survival_outcome(np.ceil(seen) if shape.tied else seen, death <= end)


def _time_and_score(name: str, predict: Predict, X: pd.DataFrame, y: NDArray) -> str:
    start = time.process_time()
    risk = predict(X[:-4_000], y[:-4_000], X[-4_000:])
    seconds = time.process_time() - start
    return f"{seconds * 1000:10,.1f} ms   C {_score(name, y[-4_000:], risk):.4f}"


def _memory(predict: Predict, X: pd.DataFrame, y: NDArray) -> str:
    tracemalloc.start()
    predict(X[:-4_000], y[:-4_000], X[-4_000:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 2**20:9.1f} MB"


def tree_shapes() -> None:
    """The same work on other shapes, of 10,000 rows unless stated, with the peak of its arrays."""
    tables = {label: _draw(shape) for label, shape in SHAPES.items()}
    for name in MODELS:
        print(f"  {name}")
        ours = partial(_ours, name, 0)
        _memory(ours, *tables["100 rows"])  # which compiles it
        for label, table in tables.items():
            show(f"  {label}", _time_and_score(name, ours, *table) + _memory(ours, *table))
            if name in IN_PYTHON and find_spec("xgboost"):
                show("    xgboost", _time_and_score(name, IN_PYTHON[name]["xgboost"], *table))
