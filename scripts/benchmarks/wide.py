"""One core: penalised Cox regression of wide tables, beside its fastest peers."""

import warnings
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tools import Timed, installed, r_on, show_duel, show_duel_header, timed

from simstudy.kernels.regression.elastic_net import Path
from simstudy.models import PenalisedCox
from simstudy.outcomes import Survival
from simstudy.outcomes.folds import stratified_folds

SHAPES = ((300, 5_000), (300, 20_000), (1_000, 1_000))
MIXES = {"Lasso": 1.0, "Elastic net": 0.5, "Ridge": 0.0}
_LEAST_MIX = 0.01  # Coxnet has no pure ridge, and adelie's does not converge


class Table(NamedTuple):
    """Standardised covariates, of which ten have an effect."""

    X: NDArray
    y: Survival

    @classmethod
    def draw(cls, rows: int, columns: int) -> "Table":
        generator = np.random.default_rng([rows, columns])
        X = generator.normal(size=(rows, columns))
        death = generator.exponential(np.exp(-0.4 * X[:, :10].sum(axis=1)))
        leaving = generator.exponential(3, rows)
        y = Survival(np.minimum(death, leaving), death < leaving)
        return cls((X - X.mean(axis=0)) / X.std(axis=0), y)


def wide() -> None:
    """Ten folds. Each peer is given only the penalties that our search tries before it stops."""
    show_duel_header()
    for rows, columns in SHAPES:
        table = Table.draw(rows, columns)
        for name, mix in MIXES.items():
            model = PenalisedCox(mix, random_state=0)
            tried = _penalties_tried(model, table)
            own = timed(lambda model=model, table=table: model.fit(*table).penalty_)
            label = f"{name}, {rows:,} by {columns:,}"
            peers = {"adelie": _adelie(table, mix, tried), "Coxnet": _coxnet(table, mix, tried)}
            show_duel(label, "Penalty", own, peers, 2)
            frame = pd.DataFrame(table.X.round(6)).assign(**table.y.columns())
            glmnet = r_on("glmnet", frame, mix, tried[0], tried[-1], len(tried))
            show_duel(label, "Penalty", own, {"glmnet": glmnet}, 3)
    table = Table.draw(*SHAPES[0])
    penalty = PenalisedCox(random_state=0).fit(*table).penalty_
    own = timed(lambda: np.count_nonzero(PenalisedCox(penalty=penalty).fit(*table).coef_))
    show_duel(
        "Lasso at one penalty, 300 by 5,000", "Terms", own, {"skglm": _skglm(table, penalty)}, 2
    )


def _penalties_tried(model: PenalisedCox, table: Table) -> NDArray:
    tried, solve = [], Path.solve

    def noting(path: Path, penalty: float, tolerance: float) -> bool:
        tried.extend([penalty] * (len(path.coefficients) > 1))
        return solve(path, penalty, tolerance)

    Path.solve = noting
    try:
        model.fit(*table)
    finally:
        Path.solve = solve
    return np.array(tried)


def _paths(table: Table, fit: Any) -> Timed:
    """The folds' paths and that of all rows. The peer is spared the scoring."""
    folds = [fold.kept for fold in stratified_folds(table.y.event, 10, 0)]
    with warnings.catch_warnings(action="ignore"):
        seconds = timed(lambda: [fit(rows) for rows in (*folds, slice(None))]).seconds
    return Timed(seconds, np.nan)


def _adelie(table: Table, mix: float, penalties: NDArray) -> Timed | None:
    if not (adelie := installed("adelie")):
        return None

    def fit(rows: Any) -> Any:
        time, event = table.y.time[rows], 1.0 * table.y.event[rows]
        glm = adelie.glm.cox(start=np.zeros(len(time)), stop=time, status=event)
        settings = {"lmda_path": penalties, "intercept": False, "early_exit": False}
        X = np.asfortranarray(table.X[rows])
        return adelie.grpnet(X, glm, alpha=max(mix, _LEAST_MIX), progress_bar=False, **settings)

    return _paths(table, fit)


def _coxnet(table: Table, mix: float, penalties: NDArray) -> Timed | None:
    if not (library := installed("sksurv.linear_model")) or (not mix and table.X.shape[1] > 1_000):
        return None  # its ridge keeps a matrix of all pairs of terms
    model = partial(library.CoxnetSurvivalAnalysis, alphas=penalties, l1_ratio=max(mix, _LEAST_MIX))
    return _paths(table, lambda rows: model().fit(table.X[rows], table.y.array[rows]))


def _skglm(table: Table, penalty: float) -> Timed | None:
    if not (skglm := installed("skglm")):
        return None
    X, y = np.asfortranarray(table.X), np.column_stack([table.y.time, table.y.event])

    def fit() -> int:
        return np.count_nonzero(skglm.CoxEstimator(penalty, 1.0, tol=1e-6).fit(X, y).coef_)

    fit()
    return timed(fit)
