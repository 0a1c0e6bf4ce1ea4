"""Explore a binary outcome: logistic regression, a classification tree and a forest."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.cohort.cohort import Cohort
from simstudy.data.folds import cross_validate
from simstudy.data.sample import Sample
from simstudy.exploration.disclosure import dependence_grid, round_cuts
from simstudy.exploration.explorer import EXPLORERS, SHOWN, Explorer
from simstudy.exploration.regression import binned_residuals, ratios
from simstudy.exploration.result import Fits, Labels
from simstudy.exploration.validation import concordance_scores, folds_of
from simstudy.metrics import roc_auc
from simstudy.models import ClassificationForest, ClassificationTree, Logistic
from simstudy.outcomes import BINARY

_TREES = 200
_SHUFFLES = 3
_BACKGROUND = 200  # rows over which partial dependence is averaged
_LABELS = Labels(
    regression="Logistic regression",
    residual="Observed less predicted",
    importance="Fall in held-out AUC when shuffled",
    risk="Predicted probability",
)


class BinaryExplorer(Explorer):
    def fit(self, cohort: Cohort, seed: int, split_rule: str | None) -> Fits:
        X = cohort.complete
        event = cohort.y["event"]
        generator = np.random.default_rng(seed)
        logistic = Logistic().fit(X, event)
        held_out, importance = _importance(Sample(X, cohort.y, BINARY), seed, generator)
        leading = list(importance.index[:SHOWN])
        forest = ClassificationForest(_TREES, random_state=seed).fit(X, event)
        background = X.sample(min(len(X), _BACKGROUND), random_state=generator)
        residuals = event - logistic.predict_proba(X)[:, 1]
        tree = ClassificationTree(random_state=seed).fit(X, event)
        round_cuts(tree, X)
        return Fits(
            labels=_LABELS,
            regression=ratios(Logistic(), cohort.sample(), seed),
            residuals=binned_residuals(cohort.X, residuals, leading) if logistic.sound_ else {},
            tree=tree,
            forest=concordance_scores(held_out),
            importance=importance,
            dependence={name: _dependence(forest, background, X[name]) for name in leading},
        )


EXPLORERS[BINARY] = BinaryExplorer()


def _importance(
    sample: Sample, seed: int, generator: np.random.Generator
) -> tuple[NDArray, pd.Series]:
    """The AUC on held-out folds, and its fall when each covariate is shuffled."""
    X = sample.X
    event = sample.y["event"]

    def score(kept: NDArray, held_out: NDArray) -> list[float]:
        forest = ClassificationForest(_TREES, random_state=seed).fit(X.iloc[kept], event[kept])
        test = X.iloc[held_out]
        shuffled = [
            _with(test, name, test[name].values[generator.permutation(len(test))])
            for name in X
            for _ in range(_SHUFFLES)
        ]
        risks = forest.predict_proba(pd.concat([test, *shuffled]))[:, 1].reshape(-1, len(test))
        return [roc_auc(event[held_out], risk) for risk in risks]

    by_fold = np.array(list(cross_validate(folds_of(sample, seed), score)))
    intact, *others = by_fold.mean(axis=0)
    fall = intact - np.reshape(others, (-1, _SHUFFLES)).mean(axis=1)
    return by_fold[:, 0], pd.Series(fall, X.columns, name="importance").sort_values(ascending=False)


def _with(X: pd.DataFrame, name: str, values: Any) -> pd.DataFrame:
    changed = X.copy()
    changed[name] = pd.Series(values, X.index, X[name].dtype)
    return changed


def _dependence(forest: Any, background: pd.DataFrame, column: pd.Series) -> pd.DataFrame:
    grid = dependence_grid(column)
    rows = pd.concat([_with(background, str(column.name), value) for value in grid])
    risk = forest.predict_proba(rows)[:, 1].reshape(len(grid), -1).mean(axis=1)
    return pd.DataFrame({"risk": risk}, pd.Index(grid, name=column.name))
