"""What `explore` finds. These types hold summaries, and no patient's row."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from pydantic import BaseModel

from simstudy.models.linear.guided import Suggestion
from simstudy.outcomes import Words
from simstudy.sources.facts import DataSummary


class Labels(NamedTuple):
    """How a report speaks of one outcome's exploration."""

    regression: str
    residual: str
    importance: str
    risk: str  # the column `risk` of a partial dependence
    scope: str = ""  # what its models are of, if that needs saying


class Contrast(NamedTuple):
    """What the ratio of a term compares."""

    covariate: str
    level: str
    reference: str


class Shortfall(NamedTuple):
    """A regression has too few events, or patients with the rarer outcome, for its terms."""

    terms: int
    events: int
    needed: int


class ForestScores(BaseModel, frozen=True):
    """How well a forest predicts. An outcome leaves out the scores that it does not have."""

    held_out: float  # the cross-validated concordance
    beats_chance: bool  # whether that is above a half, in a one-sided test at 5%
    brier: float | None = None  # out of bag
    time: float | None = None  # of that Brier score
    crps: float | None = None  # the mean Brier score from time 0, out of bag
    until: float | None = None  # the end of that mean


@dataclass(kw_only=True)
class Fits:
    """What an outcome's explorer fits. A part that the outcome does not have is None."""

    labels: Labels
    regression: pd.DataFrame
    residuals: dict[str, pd.DataFrame]
    tree: Any
    forest: ForestScores
    importance: pd.Series
    dependence: dict[str, pd.DataFrame]
    shortfall: Shortfall | None = None
    curves: list[pd.Series] | None = None
    proportionality: pd.DataFrame | None = None
    error_by_trees: pd.Series | None = None
    nested_errors: pd.Series | None = None
    interactions: pd.Series | None = None
    suggestions: list[Suggestion] | None = None
    guided: pd.DataFrame | None = None
    competing: pd.DataFrame | None = None


@dataclass(kw_only=True)
class Exploration(Fits):
    """A cohort's description, with a regression, a tree and a forest fitted to all of it.

    Attributes
    ----------
    description : DataFrame
        Quartiles and counts, for everyone and by outcome.
    correlations : DataFrame
        Spearman's, of the numeric covariates.
    regression : DataFrame
        By term, the coefficient and the hazard or odds ratio, with its 95% interval and p-value.
        They are for one unit; `unit_ratio`, `unit_lower` and `unit_upper` are for a step of `unit`,
        which suits the covariate's spread. Missing values are multiply imputed. `adjusted_p` allows
        for a small sample, and for the number of terms.
    shortfall : Shortfall or None
        The counts, if the regression has under five events for each term. Its ratios are then NaN,
        and it has no `residuals`, `proportionality` or `suggestions`.
    contrasts : dict of Contrast
        For each term of a factor, or of a covariate that is 0 or 1, its level and the reference.
    competing : DataFrame or None
        The same for a competing event.
    residuals : dict of DataFrame
        By covariate, the regression's mean residual in bins.
    proportionality : DataFrame or None
        The Schoenfeld test of each covariate, and then of all together. `adjusted_p` is from a test
        that also allows for curves, tied times, a small sample and the number of covariates.
    tree : estimator
        The fitted tree. `curves` has the survival, or the cumulative incidence, in each of its
        nodes, in the order of its rules.
    forest : ForestScores
        How well the forest predicts.
    importance : Series
        Permutation importance, with the most important covariate first.
    associations : Series
        By covariate, the p-value of a test that it is unrelated to the outcome when taken alone,
        adjusted for their number.
    first_split_p : float
        That p-value for the covariate of the tree's first split, or NaN if there is no split. Under
        competing risks it is for the event of interest's hazard, and `associations` is for either.
    dependence : dict of DataFrame
        By covariate, the forest's partial dependence.
    error_by_trees, nested_errors : Series or None
        The forest's cross-validated error, 1 - C, as trees, and as covariates, are added.
    interactions : Series or None
        The strength of each pair in the forest.
    suggestions : list of Suggestion or None
        The curves and products to add to the regression. `guided` is the regression with them.
    screened_from : int or None
        The number of covariates, if they are over 200 and too many for a regression. Then
        `associations` and `forest` are of all, and the rest is of the 30 with the least p-values.
    sampled : int or None
        The size of a random sample of a large table. Only `description`, `correlations`,
        `associations`, `regression` and `competing` are then of all the patients.
    notes : list of str
        What was left out, and what the fits warned of.
    """

    associations: pd.Series
    first_split_p: float
    screened_from: int | None
    sampled: int | None
    data: DataSummary
    words: Words
    contrasts: dict[str, Contrast]
    seed: int
    description: pd.DataFrame
    correlations: pd.DataFrame
    notes: list[str]

    @property
    def selection_note(self) -> str:
        """What a table or a figure must say if the outcome chose its covariates; or nothing."""
        if not self.screened_from:
            return ""
        return (
            f"The outcome chose these covariates from {self.screened_from:,}, so even noise would "
            "look related to it."
        )


def first_split(tree: Any) -> str | None:
    """The covariate that a single tree asks about first, if it has a split."""
    split = tree.root_.split
    return tree.columns_.names[split.feature] if split else None
