"""Explore a time to an event, with or without competing risks: Cox, a tree and a forest."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.analysis.significance import ALPHA
from simstudy.core import wording
from simstudy.core.errors import Note
from simstudy.core.privacy import FEWEST_PATIENTS, WITHHELD, publishable_quantiles
from simstudy.core.stages import now
from simstudy.exploration.disclosure import dependence_grid, node_curves, round_cuts
from simstudy.exploration.explorer import (
    SHOWN,
    TREES_OF_A_FOLD,
    Explorer,
    concordance_scores,
    concordances,
    forest_for,
    held_out_error,
)
from simstudy.exploration.proportionality import proportionality
from simstudy.exploration.regression import Imputations, binned_residuals, ratios, shortfall
from simstudy.exploration.result import Fits, ForestScores, Labels, Shortfall
from simstudy.kernels.regression.grouped import GroupedLikelihood
from simstudy.models import (
    CompetingRisksForest,
    Cox,
    InstabilityTree,
    SurvivalTree,
    inspection,
)
from simstudy.models.linear.guided import Guide, Selection
from simstudy.models.trees.survival_forest import TimedForest
from simstudy.outcomes import Survival
from simstudy.outcomes.sample import Sample
from simstudy.outcomes.timed import TimedResponse
from simstudy.sources.table.cohort import Cohort
from simstudy.sources.table.description import Row, duration_row, overall_row

_TREES = 500
_FEWER_TREES = (1, 3, 10, 30, 100)
_TREES_OF_A_NESTED_FOREST = 50
_FOLLOW_UP = "Follow-up time (reverse Kaplan-Meier)"
_NAMES = {1: "the event of interest", 2: "the competing event"}


class Inspected(NamedTuple):
    forest: TimedForest
    importance: pd.Series
    interactions: pd.Series


class Hazard(NamedTuple):
    """The outcome of one cause: as Cox's model takes it, and as the tests do."""

    y: Survival
    likelihood: GroupedLikelihood

    @classmethod
    def of(cls, y: Survival, competed: NDArray | None = None) -> "Hazard":
        return cls(y, GroupedLikelihood(y.time, y.event, halfway=competed))


class SurvivalExplorer(Explorer):
    has_split_rules = True
    labels = Labels(
        regression="Cox regression",
        residual="Martingale residual",
        importance="Rise in out-of-bag error when shuffled",
        risk="Risk score",
    )

    def hazards(self, cohort: Cohort[Any]) -> list[Hazard]:
        """That of the event, which the regression and the tree are fitted to, and any other."""
        return [Hazard.of(cohort.response)]

    def inspect(self, cohort: Cohort[Any], guide: Guide, seed: int) -> Inspected:
        """The forest to report on."""
        return Inspected(guide.forest, guide.importance, guide.strength)

    def regressed(self, cohort: Cohort[Any]) -> Survival:
        return self.hazards(cohort)[0].y

    def regressions(self, imputations: Imputations, lacking: Shortfall | None) -> dict[str, Any]:
        hazard, *competing = self.hazards(imputations.cohort)
        return {
            "regression": ratios(Cox(), imputations, *hazard, lacking=lacking),
            "competing": _of_competing(imputations, *competing) if competing else None,
        }

    def likelihoods(self, cohort: Cohort[Any]) -> list[Any]:
        return [each.likelihood for each in self.hazards(cohort)]

    def fit(
        self, imputations: Imputations, lacking: Shortfall | None, split_rule: str | None
    ) -> Fits:
        cohort, seed = imputations.cohort, imputations.seed
        X = cohort.complete
        hazard = self.hazards(cohort)[0]
        y = hazard.y
        guide = Guide.grow(X, y, _TREES, seed)
        forest, importance, interactions = self.inspect(cohort, guide, seed)
        leading = list(importance.index[:SHOWN])
        times = np.unique(publishable_quantiles(y.time, [0.25, 0.5, 0.75]))
        tree = _tree(split_rule, len(y), seed).fit(X, y)
        round_cuts(tree, X)
        filled = Sample(X, cohort.response)
        scores = _scores(forest, filled, times, seed)
        fits = Fits(
            labels=self.labels,
            **self.regressions(imputations, lacking),
            shortfall=lacking,
            residuals={},
            tree=tree,
            curves=node_curves(tree, X, cohort.response),
            forest=scores,
            importance=importance,
            dependence={name: _dependence(forest, X[name], times) for name in leading},
            error_by_trees=_error_by_trees(filled, scores, seed),
            nested_errors=_nested_errors(filled, leading, seed),
            interactions=interactions,
        )
        return fits if lacking else _with_checks(fits, imputations, hazard, guide)

    def describe_outcome(self, cohort: Cohort[Any]) -> list[Row]:
        return [
            duration_row(_FOLLOW_UP, _time_to_censoring(cohort.response)),
            duration_row("Time to the event (Kaplan-Meier)", cohort.response),
        ]


def _time_to_censoring(response: TimedResponse) -> Survival:
    """Its Kaplan-Meier curve is the reverse one, which describes follow-up."""
    return Survival(response.time, response.is_censored)


def _tree(split_rule: str | None, rows: int, seed: int) -> SurvivalTree | InstabilityTree:
    if split_rule != "instability":
        return SurvivalTree(split_rule or "logrank", random_state=seed)
    leaf = int(np.clip(rows // 8, 10, 40))
    return InstabilityTree(alpha=0.05, min_samples_split=2 * leaf, min_samples_leaf=leaf)


def _scores(forest: TimedForest, sample: Sample, times: NDArray, seed: int) -> ForestScores:
    middle = times[len(times) // 2]
    by_fold = concordances(forest_for(sample.outcome, TREES_OF_A_FOLD), sample, seed)
    return ForestScores(
        **concordance_scores(by_fold).model_dump(exclude_none=True),
        brier=inspection.oob_brier(forest, middle)[0],
        time=middle,
        crps=inspection.oob_crps(forest, times[-1]),
        until=times[-1],
    )


def _error_by_trees(sample: Sample, scores: ForestScores, seed: int) -> pd.Series:
    errors = {
        each: held_out_error(forest_for(sample.outcome, each), sample, seed)
        for each in _FEWER_TREES
    }
    return pd.Series(errors | {TREES_OF_A_FOLD: 1 - scores.held_out}, name="error").rename_axis(
        "trees"
    )


def _nested_errors(sample: Sample, order: list[str], seed: int) -> pd.Series:
    """By the last covariate that was added."""
    spec = forest_for(sample.outcome, _TREES_OF_A_NESTED_FOREST)
    errors = {
        name: held_out_error(spec, replace(sample, X=sample.X[order[:count]]), seed)
        for count, name in enumerate(order, 1)
    }
    return pd.Series(errors, name="error")


def _dependence(forest: TimedForest, column: pd.Series, times: NDArray) -> pd.DataFrame:
    grid = dependence_grid(column)
    return inspection.partial_dependence(forest, str(column.name), times, values=grid)


def _with_checks(fits: Fits, imputations: Imputations, hazard: Hazard, guide: Guide) -> Fits:
    """Add the regression's residuals, the terms that it lacks, and the test of proportionality."""
    now("Checking the regression")
    suggestions = Selection(guide, imputations, hazard.likelihood, ALPHA).suggestions()
    added = [each.covariates for each in suggestions]
    by_importance = [(name,) for name in guide.importance.index if (name,) in guide.nominated]
    guided = None
    if lacking := shortfall(imputations, hazard.y, added):
        _note_no_ratios("the regression with the suggested terms", lacking)
    elif added:
        guided = ratios(Cox(), imputations, *hazard, added)
    return replace(
        fits,
        residuals=binned_residuals(imputations, hazard.likelihood, fits.importance.index[:SHOWN]),
        suggestions=suggestions,
        guided=guided,
        proportionality=proportionality(imputations, *hazard, added, by_importance),
    )


def _of_competing(imputations: Imputations, hazard: Hazard) -> pd.DataFrame | None:
    if lacking := shortfall(imputations, hazard.y):
        _note_no_ratios("the regression of the competing event", lacking)
        return None
    return ratios(Cox(), imputations, *hazard)


def _note_no_ratios(regression: str, lacking: Shortfall) -> None:
    message = (
        f"{regression} is not given, as it has {lacking.events:,} events and its "
        f"{lacking.terms:,} terms need {lacking.needed:,}"
    )
    warnings.warn(message, Note, stacklevel=2)


class CompetingExplorer(SurvivalExplorer):
    labels = SurvivalExplorer.labels._replace(
        regression="Cause-specific Cox regression",
        scope="The regression, its checks and added terms, and the tree's splits are of the "
        "cause-specific hazard: the rate of the event among those who have had neither event. The "
        "forest and every curve are of its cumulative incidence, which the competing event lowers.",
    )

    def hazards(self, cohort: Cohort[Any]) -> list[Hazard]:
        response = cohort.response
        return [
            Hazard.of(response.cause_specific(cause), competed=response.cause == other)
            for cause, other in ((1, 2), (2, 1))
            if cause == 1 or np.count_nonzero(response.cause == cause) >= FEWEST_PATIENTS
        ]

    def inspect(self, cohort: Cohort[Any], guide: Guide, seed: int) -> Inspected:
        forest = CompetingRisksForest(_TREES, random_state=seed)
        forest.fit(cohort.complete, cohort.response)
        importance = inspection.permutation_importance(forest)
        leading = list(importance.index[:SHOWN])
        return Inspected(forest, importance, inspection.interaction_strength(forest, leading))

    def describe_outcome(self, cohort: Cohort[Any]) -> list[Row]:
        response = cohort.response
        rows = [duration_row(_FOLLOW_UP, _time_to_censoring(response))]
        (time,) = publishable_quantiles(response.time, [0.75])
        for cause, name in _NAMES.items():
            events = np.count_nonzero((response.cause == cause) & (response.time <= time))
            incidence = f"{response.incidence_of(cause).at(time):.1%}"
            heading = f"Incidence of {name} by time {wording.level(time)} (Aalen-Johansen)"
            rows.append(overall_row(heading, incidence if events >= FEWEST_PATIENTS else WITHHELD))
        return rows
