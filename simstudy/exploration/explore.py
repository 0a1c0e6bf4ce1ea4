"""Describe a cohort, and hand it to the explorer of its outcome."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from simstudy.core.errors import InputError, Note, refuse, suggest
from simstudy.core.privacy import FEWEST_PATIENTS, redacted
from simstudy.core.wording import listed
from simstudy.exploration.associations import Associations, p_values_alone
from simstudy.exploration.binary import BinaryExplorer
from simstudy.exploration.disclosure import describable
from simstudy.exploration.explorer import (
    TREES_OF_A_FOLD,
    Explorer,
    concordance_scores,
    concordances,
    forest_for,
)
from simstudy.exploration.regression import Imputations, shortfall
from simstudy.exploration.result import Contrast, Exploration, Fits, first_split
from simstudy.exploration.survival import CompetingExplorer, SurvivalExplorer
from simstudy.models.design import MainEffect
from simstudy.models.trees.rules import SPLIT_RULES
from simstudy.outcomes import Binary, Competing, Outcome, Survival
from simstudy.outcomes.sample import Sample
from simstudy.sources.table.cohort import Cohort, pool_rare_levels
from simstudy.sources.table.description import describe, discreet_summary

EXPLORERS: dict[Outcome, Explorer] = {
    Survival: SurvivalExplorer(),
    Competing: CompetingExplorer(),
    Binary: BinaryExplorer(),
}
_TREES = (*SPLIT_RULES, "instability")
_MOST_UNSCREENED = 200  # covariates
_SCREENED = 30
_SAMPLED_ROWS = 15_000  # of a large table, at the least
_SAMPLED_EVENTS = 2_500
_MOST_NAMED = 10


def explore(cohort: Cohort, seed: int = 1, tree: str | None = None) -> Exploration:
    """`tree` is a split rule of `SurvivalTree`, by default "logrank", or is "instability"."""
    outcome = cohort.outcome
    if outcome not in EXPLORERS:
        raise InputError(f"a {outcome.name} outcome cannot be explored")
    explorer = EXPLORERS[outcome]
    if tree and not explorer.has_split_rules:
        having = [other.name for other, each in EXPLORERS.items() if each.has_split_rules]
        raise refuse("tree", f"applies only to {' or '.join(having)}")
    if tree and tree not in _TREES:
        raise refuse("tree", f"cannot be {tree!r}. {suggest(tree, _TREES)}")
    patients = cohort.first_rows
    patients.response.require_describable()
    whole = describable(patients)
    shown = inspected = whole
    with warnings.catch_warnings(record=True, action="always") as caught:
        imputations = Imputations(whole, seed)
        lacking = shortfall(imputations, explorer.regressed(whole))
        likelihoods = explorer.likelihoods(whole)
        related = Associations([p_values_alone(imputations, x, not lacking) for x in likelihoods])
        if lacking and whole.X.shape[1] > _MOST_UNSCREENED:
            shown = replace(whole, X=whole.X[related.strongest(_SCREENED)])
            with warnings.catch_warnings(action="ignore"):  # which would count only these terms
                fits = explorer.fit(Imputations(shown, seed), lacking, tree)
            fits = _without_optimism(fits, whole, seed)
        elif (inspected := _sample_of(whole, len(imputations.design(()).names), seed)) is whole:
            fits = explorer.fit(imputations, lacking, tree)
        else:
            fits = explorer.fit(Imputations(inspected, seed), lacking, tree)
            fits = replace(fits, **explorer.regressions(imputations, lacking))
    return Exploration(
        **vars(fits),
        associations=related.with_any_cause,
        first_split_p=related.with_the_event.get(first_split(fits.tree), np.nan),
        screened_from=None if shown is whole else whole.X.shape[1],
        sampled=None if inspected is whole else len(inspected.X),
        data=discreet_summary(whole),
        words=outcome.words,
        contrasts=_contrasts(shown),
        seed=seed,
        description=describe(shown, explorer.describe_outcome(shown)),
        correlations=shown.X.select_dtypes("number").corr("spearman", 2 * FEWEST_PATIENTS),
        notes=list(dict.fromkeys(_notes(patients, whole, caught or []))),
    )


def _sample_of(cohort: Cohort, terms: int, seed: int) -> Cohort:
    """Of a large cohort, a random sample with events enough to show what a report could."""
    rows, events = len(cohort.X), max(_SAMPLED_EVENTS, 10 * terms)
    size = max(_SAMPLED_ROWS, events * rows // cohort.response.effective_events)
    if rows < 1.5 * size:
        return cohort
    chosen = np.sort(np.random.default_rng(seed).choice(rows, size, replace=False))
    X = cohort.X.iloc[chosen].reset_index(drop=True)
    for name in X.select_dtypes("category"):
        X[name] = pool_rare_levels(X[name], chosen)
    sample = describable(replace(cohort, X=X, response=cohort.response[chosen]))
    if lost := [name for name in X if name not in sample.X]:
        message = f"the sample has too few patients to show {listed(lost[:_MOST_NAMED])}"
        warnings.warn(message + " and others" * (len(lost) > _MOST_NAMED), Note, stacklevel=2)
    return sample


def _without_optimism(fits: Fits, whole: Cohort, seed: int) -> Fits:
    """The outcome chose the covariates of these fits, so only a forest of all can be scored."""
    forest = forest_for(whole.outcome, TREES_OF_A_FOLD)
    scores = concordance_scores(concordances(forest, Sample(whole.complete, whole.response), seed))
    return replace(fits, forest=scores, error_by_trees=None, nested_errors=None, competing=None)


def _contrasts(cohort: Cohort) -> dict[str, Contrast]:
    contrasts = {name: Contrast(name, "1", "0") for name in cohort.X if name in cohort.indicators}
    for name, factor in cohort.X.select_dtypes("category").items():
        reference, *others = factor.cat.categories
        for level in others:
            contrasts[MainEffect(name, level).name] = Contrast(name, level, reference)
    return contrasts


def _notes(patients: Cohort, shown: Cohort, caught: list[warnings.WarningMessage]) -> Iterator[str]:
    if rare := [name for name in patients.X if name not in shown.X]:
        names = listed(rare) if len(rare) <= _MOST_NAMED else f"{len(rare):,} covariates"
        verbs = "is left out, as it varies" if len(rare) == 1 else "are left out, as each varies"
        yield f"{names} {verbs} in under {FEWEST_PATIENTS} patients"
    for each in caught:
        if issubclass(each.category, Note):
            yield str(each.message)
        elif issubclass(each.category, UserWarning):  # a library's, which may quote a row
            yield redacted(str(each.message), shown.X)
