"""Importance and partial dependence of a classification forest, from scikit-learn."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from simstudy.data.folds import stratified_folds
from simstudy.exploration.disclosure import dependence_grid
from simstudy.metrics import roc_auc

_REPEATS, _BACKGROUND = 3, 200


def inspect_forest(X: pd.DataFrame, event: NDArray, seed: int, shown: int) -> dict[str, Any]:
    """Importance is the fall in AUC on held-out folds when a covariate is shuffled."""
    generator, scores = np.random.default_rng(seed), []
    for kept, held_out in stratified_folds(event, min(5, int((~event).sum())), seed):
        forest, test = _forest(seed).fit(X.iloc[kept], event[kept]), X.iloc[held_out]
        shuffled = [
            _with(test, name, test[name].values[generator.permutation(len(test))])
            for name in X
            for _ in range(_REPEATS)
        ]
        risks = forest.predict_proba(pd.concat([test, *shuffled]))[:, 1].reshape(-1, len(test))
        scores.append([roc_auc(event[held_out], risk) for risk in risks])
    intact, *others = np.mean(scores, axis=0)
    importance = pd.Series(
        intact - np.reshape(others, (-1, _REPEATS)).mean(axis=1), X.columns, name="importance"
    ).sort_values(ascending=False)
    forest, background = (
        _forest(seed).fit(X, event),
        X.sample(min(len(X), _BACKGROUND), random_state=generator),
    )
    dependence = {
        name: _dependence(forest, background, X[name]) for name in importance.index[:shown]
    }
    return {"importance": importance, "dependence": dependence, "forest": {"held_out": intact}}


def _forest(seed: int) -> Any:
    factors = (
        OneHotEncoder(handle_unknown="ignore", sparse_output=False),
        make_column_selector(dtype_include="category"),
    )
    return make_pipeline(
        make_column_transformer(factors, remainder=StandardScaler()),
        RandomForestClassifier(200, random_state=seed % 2**32),
    )


def _with(X: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    changed = X.copy()
    changed[name] = pd.Series(values, X.index, X[name].dtype)
    return changed


def _dependence(forest: Any, background: pd.DataFrame, column: pd.Series) -> pd.DataFrame:
    grid = dependence_grid(column)
    risks = forest.predict_proba(
        pd.concat([_with(background, str(column.name), value) for value in grid])
    )[:, 1]
    return pd.DataFrame(
        {"risk": risks.reshape(len(grid), -1).mean(axis=1)}, pd.Index(grid, name=column.name)
    )
