"""Explore a binary outcome: logistic regression, a classification tree and a forest."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.exploration.disclosure import dependence_grid, round_cuts
from simstudy.exploration.explorer import (
    SHOWN,
    TREES_OF_A_FOLD,
    Explorer,
    HeldOut,
    concordance_scores,
    fit_by_fold,
    forest_for,
)
from simstudy.exploration.regression import Imputations, binned_residuals, ratios
from simstudy.exploration.result import Fits, Labels, Shortfall
from simstudy.models import ClassificationTree, Logistic
from simstudy.outcomes import Binary
from simstudy.outcomes.sample import Sample

_SHUFFLES = 3
_BACKGROUND = 200  # rows over which partial dependence is averaged
_LABELS = Labels(
    regression="Logistic regression",
    residual="Observed less predicted",
    importance="Fall in held-out AUC when shuffled",
    risk="Predicted probability",
)


class BinaryExplorer(Explorer):
    def regressions(self, imputations: Imputations, lacking: Shortfall | None) -> dict[str, Any]:
        y = imputations.cohort.response
        return {"regression": ratios(Logistic(), imputations, y, y.likelihood(), lacking=lacking)}

    def fit(
        self, imputations: Imputations, lacking: Shortfall | None, split_rule: str | None
    ) -> Fits:
        cohort, seed = imputations.cohort, imputations.seed
        X = cohort.complete
        filled = Sample(X, cohort.response)
        generator = np.random.default_rng(seed)
        spec = forest_for(Binary, TREES_OF_A_FOLD)
        by_fold = fit_by_fold(spec, filled, seed)
        falls = pd.DataFrame([_fall_when_shuffled(each, generator) for each in by_fold])
        importance = falls.mean().rename("importance").sort_values(ascending=False)
        leading = list(importance.index[:SHOWN])
        forest = spec.fit_sample(filled, seed)
        background = X.sample(min(len(X), _BACKGROUND), random_state=generator)
        likelihood = cohort.response.likelihood()
        tree = ClassificationTree(random_state=seed).fit(X, cohort.response)
        round_cuts(tree, X)
        return Fits(
            labels=_LABELS,
            **self.regressions(imputations, lacking),
            shortfall=lacking,
            residuals={} if lacking else binned_residuals(imputations, likelihood, leading),
            tree=tree,
            forest=concordance_scores([each.concordance() for each in by_fold]),
            importance=importance,
            dependence={name: _dependence(forest, background, X[name]) for name in leading},
        )


def _fall_when_shuffled(fold: HeldOut, generator: np.random.Generator) -> dict[str, float]:
    """By covariate, the mean fall in the held-out AUC."""
    intact = fold.concordance()
    falls = {}
    for name, column in fold.test.X.items():
        shuffles = [generator.permutation(column.to_numpy()) for _ in range(_SHUFFLES)]
        risks = _risks_with(fold.model, fold.test.X, name, np.concatenate(shuffles))
        falls[name] = intact - np.mean([fold.test.observed.concordance(each) for each in risks])
    return falls


def _dependence(forest: Any, background: pd.DataFrame, column: pd.Series) -> pd.DataFrame:
    grid = dependence_grid(column)
    risks = _risks_with(forest, background, str(column.name), np.repeat(grid, len(background)))
    return pd.DataFrame({"risk": risks.mean(axis=1)}, pd.Index(grid, name=column.name))


def _risks_with(forest: Any, X: pd.DataFrame, name: str, values: NDArray) -> NDArray:
    """Predictions for copies of the rows, in which a covariate takes these values: by copy."""
    copies = X.iloc[np.arange(len(values)) % len(X)].reset_index(drop=True)
    copies[name] = pd.Series(values, dtype=X[name].dtype)
    return forest.predict_proba(copies)[:, 1].reshape(-1, len(X))
