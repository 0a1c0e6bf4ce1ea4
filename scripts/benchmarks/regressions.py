"""One core: the penalised and parametric regressions beside their peers, and on other shapes."""

import time
import tracemalloc
import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier
from tools import Timed, data, r, show, show_peer, split, timed

from simstudy import models, survival_outcome
from simstudy.data.folds import stratified_folds
from simstudy.metrics import harrell_c

SIZES = (1_500, 15_000)
MIXES = {"Lasso": 1, "Elastic net": 0.5, "Ridge": 0}
PARAMETRIC = {
    "weibull": models.WeibullRegression,
    "lognormal": models.LogNormalRegression,
    "loglogistic": models.LogLogisticRegression,
}


def _scored(work: Any, seen: NDArray, repeats: int) -> Timed:
    work()
    seconds, risk = timed(work, repeats)
    return Timed(seconds, harrell_c(seen["time"], seen["event"], risk))


def _ours(model: Any, X: NDArray, y: NDArray, new: NDArray) -> NDArray:
    return model.fit(X, y).predictions(new, [3]).risk


def _coxnet(l1_ratio: float, X: NDArray, y: NDArray, new: NDArray, penalty: float) -> NDArray:
    """Eleven paths. It is spared the scoring of the folds, and takes the penalty that we chose."""
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    mix = max(l1_ratio, 0.01)  # it has no pure ridge
    whole = CoxnetSurvivalAnalysis(n_alphas=50, l1_ratio=mix).fit(X, y)
    for kept, _ in stratified_folds(y["event"], 10, 0):
        CoxnetSurvivalAnalysis(alphas=whole.alphas_, l1_ratio=mix).fit(X[kept], y[kept])
    return whole.predict(new, alpha=penalty)


def penalised() -> None:
    """Penalised Cox over 10 folds and up to 50 penalties, and predictions for 4,000 rows."""
    for rows in SIZES:
        train, test = data(rows)
        X, y = split(train)
        new, seen = split(test)
        repeats = 5 if rows < 10_000 else 1
        for name, l1_ratio in MIXES.items():
            print(f"  {name}, {rows:,} rows")
            model = models.PenalisedCox(l1_ratio, random_state=0)
            ours = _scored(partial(_ours, model, X, y, new), seen, 3 * repeats)
            coxnet = _scored(partial(_coxnet, l1_ratio, X, y, new, model.penalty_), seen, repeats)
            glmnet = r(f"glmnet:{l1_ratio}", repeats, train, test, script="regressions.R")
            show_peer("  simstudy", ours, ours.seconds)
            show_peer("  scikit-survival's Coxnet", coxnet, ours.seconds)
            show_peer("  cv.glmnet", glmnet, ours.seconds)


def parametric() -> None:
    """Accelerated failure time models: the fit, and predictions for 4,000 rows."""
    for rows in SIZES:
        train, test = data(rows)
        X, y = split(train)
        new, seen = split(test)
        for kind, regression in PARAMETRIC.items():
            print(f"  {kind}, {rows:,} rows")
            ours = _scored(partial(_ours, regression(), X, y, new), seen, 20)
            survreg = r(f"survreg:{kind}", 7, train, test, script="regressions.R")
            show_peer("  simstudy", ours, ours.seconds)
            show_peer("  survreg", survreg, ours.seconds)


class Shape(NamedTuple):
    rows: int
    covariates: int = 8
    levels: int = 0  # of each of two factors among the covariates
    event_share: float = 0.5
    tied: bool = False  # ten distinct times


SHAPES = {
    "1,500": Shape(1_500),
    "100": Shape(100),
    "10,000": Shape(10_000),
    "100,000": Shape(100_000),
    "200 cov.": Shape(1_500, covariates=200),
    "50 levels": Shape(1_500, levels=50),
    "ties": Shape(1_500, tied=True),
    "5% events": Shape(1_500, event_share=0.05),
}
SHAPED = {
    "cox": models.Cox(),
    "cox, splines": models.Cox(spline_df=3),
    "logistic": models.Logistic(),
    "weibull": models.WeibullRegression(),
    "lognormal": models.LogNormalRegression(),
    "loglogistic": models.LogLogisticRegression(),
    "lasso": models.PenalisedCox(random_state=0),
    "ridge": models.PenalisedCox(0, random_state=0),
    "guided_cox": models.GuidedCox(random_state=0),
}


def cohort(shape: Shape) -> tuple[pd.DataFrame, NDArray]:
    """Normal covariates, of which four matter, and follow-up that ends at a share of events."""
    generator = np.random.default_rng(0)
    values = generator.normal(size=(shape.rows, shape.covariates))
    X = pd.DataFrame(values).add_prefix("x")
    if shape.levels:
        for name in X.columns[-2:]:
            X[name] = pd.Categorical(generator.integers(shape.levels, size=shape.rows))
    death = generator.exponential(np.exp(-values[:, :4] @ [0.6, 0.5, 0.4, 0.3]))
    end = np.quantile(death, shape.event_share)
    seen = np.minimum(death / end, 1)
    return X, survival_outcome(np.ceil(10 * seen) / 10 if shape.tied else seen, death <= end)


def _fit_and_predict(model: Any, X: pd.DataFrame, y: NDArray) -> None:
    model.fit(X, y["event"] if is_classifier(model) else y).predictions(X, [0.5])


def _milliseconds(model: Any, X: pd.DataFrame, y: NDArray) -> float:
    """The least processor time of up to five turns, which stop after half a second."""
    turns: list[float] = []
    while len(turns) < 5 and sum(turns) < 0.5:
        start = time.process_time()
        _fit_and_predict(model, X, y)
        turns.append(time.process_time() - start)
    return 1000 * min(turns)


def _peak_bytes(model: Any, X: pd.DataFrame, y: NDArray) -> int:
    tracemalloc.start()
    _fit_and_predict(model, X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def regression_shapes() -> None:
    """Milliseconds to fit and predict, and the growth from 10,000 rows to 100,000."""
    cohorts = {name: cohort(shape) for name, shape in SHAPES.items()}
    show("", "".join(f"{name:>10}" for name in [*SHAPES, "time", "memory"]))
    for label, model in SHAPED.items():
        with warnings.catch_warnings(action="ignore"):
            times = {name: _milliseconds(model, *each) for name, each in cohorts.items()}
            small, large = (_peak_bytes(model, *cohorts[name]) for name in ("10,000", "100,000"))
        figures = [*times.values(), times["100,000"] / times["10,000"], large / small]
        show(label, "".join(f"{each:10,.1f}" for each in figures))
