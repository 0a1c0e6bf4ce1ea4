"""Explore a time to an event: Cox regression, a survival tree and a random survival forest."""

import warnings

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from simstudy.cohort.cohort import Cohort
from simstudy.core.privacy import publishable_quantiles
from simstudy.data.sample import Sample
from simstudy.exploration.description import Row, number_row
from simstudy.exploration.disclosure import dependence_grid, node_curves, round_cuts
from simstudy.exploration.explorer import EXPLORERS, SHOWN, Explorer
from simstudy.exploration.regression import binned_residuals, ratios
from simstudy.exploration.residuals import martingale_residuals, schoenfeld_test
from simstudy.exploration.result import Fits, ForestScores, Labels
from simstudy.exploration.validation import fit_by_fold, mean_concordance
from simstudy.models import (
    Cox,
    GuidedCox,
    InstabilityTree,
    RandomSurvivalForest,
    SurvivalTree,
    inspection,
)
from simstudy.models.linear.guided import Suggestion, with_terms
from simstudy.outcomes import SURVIVAL
from simstudy.study.kinds.survival import ForestSpec

_TREES = 500
_TREES_OF_A_REFIT = 200
_LABELS = Labels(
    regression="Cox regression",
    residual="Martingale residual",
    importance="Rise in out-of-bag error when shuffled",
    risk="Risk score",
)


class SurvivalExplorer(Explorer):
    has_split_rules = True

    def fit(self, cohort: Cohort, seed: int, split_rule: str | None) -> Fits:
        X = cohort.complete
        y = cohort.y
        cox = Cox().fit(X, y)
        guided = GuidedCox(n_estimators=_TREES, random_state=seed).fit(X, y)
        forest = guided.forest_
        leading = list(guided.importance_.index[:SHOWN])
        terms = [each for each in guided.suggestions_ if _holds_where_known(each, guided, cohort)]
        times = np.unique(publishable_quantiles(y["time"], [0.25, 0.5, 0.75]))
        tree = _tree(split_rule, len(y), seed).fit(X, y)
        round_cuts(tree, X)
        refit = RandomSurvivalForest(_TREES_OF_A_REFIT, random_state=seed)
        return Fits(
            labels=_LABELS,
            regression=ratios(cox, X),
            residuals=binned_residuals(X, martingale_residuals(cox, X, y), leading),
            proportionality=schoenfeld_test(cox, X, y),
            tree=tree,
            curves=node_curves(tree, X, y),
            forest=_scores(forest, Sample(X, y, SURVIVAL), times, seed),
            importance=guided.importance_,
            dependence={name: _dependence(forest, X[name], times) for name in leading},
            error_by_trees=inspection.error_by_trees(forest),
            nested_errors=inspection.nested_errors(refit, X, y, leading),
            interactions=guided.strength_,
            suggestions=terms,
            guided=ratios(Cox(**with_terms(terms)).fit(X, y), X) if terms else None,
        )

    def describe_outcome(self, cohort: Cohort) -> list[Row]:
        return [number_row(pd.Series(cohort.y["time"], name="Follow-up time"), cohort.y["event"])]


EXPLORERS[SURVIVAL] = SurvivalExplorer()


def _tree(split_rule: str | None, rows: int, seed: int) -> SurvivalTree | InstabilityTree:
    if split_rule != "instability":
        return SurvivalTree(split_rule or "logrank", random_state=seed)
    leaf = int(np.clip(rows // 8, 10, 40))
    return InstabilityTree(alpha=0.05, min_samples_split=2 * leaf, min_samples_leaf=leaf)


def _scores(
    forest: RandomSurvivalForest, sample: Sample, times: NDArray, seed: int
) -> ForestScores:
    middle = times[len(times) // 2]
    fits = fit_by_fold(ForestSpec(n_estimators=_TREES_OF_A_REFIT), sample, seed)
    return ForestScores(
        held_out=mean_concordance(fits),
        error=inspection.oob_error(forest),
        brier=inspection.oob_brier(forest, middle)[0],
        time=middle,
        crps=inspection.oob_crps(forest, times[-1]),
        until=times[-1],
    )


def _dependence(forest: RandomSurvivalForest, column: pd.Series, times: NDArray) -> pd.DataFrame:
    grid = dependence_grid(column)
    return inspection.partial_dependence(forest, str(column.name), times, values=grid)


def _holds_where_known(term: Suggestion, guided: GuidedCox, cohort: Cohort) -> bool:
    """Filled values pile up at the median, which alone can bend a straight effect."""
    known = cohort.X[list(term.covariates)].notna().all(axis=1).to_numpy()
    if known.all():
        return True
    if not cohort.y["event"][known].any():
        return False

    def log_likelihood(terms: list[Suggestion]) -> float:
        cox = Cox(**with_terms(terms)).fit(cohort.complete[known], cohort.y[known])
        return cox.log_likelihood_

    others = [each for each in guided.suggestions_ if each != term]
    with warnings.catch_warnings(action="ignore"):
        gain = 2 * (log_likelihood(guided.suggestions_) - log_likelihood(others))
    return chdtrc(term.df, max(gain, 0)) < 0.01
