"""Whether a cohort's censoring depends on its covariates, and so how its outcomes are weighted."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from simstudy.cohort.cohort import Cohort
from simstudy.data.columns import Columns
from simstudy.data.design import Design
from simstudy.data.sample import Sample
from simstudy.kernels.regression import newton

WEIGHTED_BY_COVARIATES = (
    "Censoring depends on the covariates, so the censoring weights come from a Cox model of it, "
    "fitted to the whole cohort."
)
_ALPHA = 0.01
_CENSORED_PER_TERM = 10  # with fewer, a test would alarm falsely and a model would overfit


@lru_cache(maxsize=2)
def weighted_sample(cohort: Cohort) -> Sample:
    """All the rows, with censoring weights that are estimated once for every split."""
    return replace(cohort.sample(), observations=observe(cohort))


def observe(cohort: Cohort) -> Any:
    """The cohort's outcomes, weighted by the covariates if censoring depends on them."""
    terms = censoring_terms(cohort)
    if terms is None:
        return cohort.outcome.observe(cohort.y)
    return cohort.outcome.observe_censored_by(cohort.y, terms)


@lru_cache(maxsize=2)
def censoring_terms(cohort: Cohort) -> NDArray | None:
    """Rows by the terms on which censoring depends; or None, if there is no sign that it does.

    The sign is the score test of a regression for being censored. If there are too many terms for
    that, each is tested alone, and those are taken that pass Bonferroni's bound. A patient's like
    rows count once.
    """
    outcome_number = np.unique(cohort.y, return_inverse=True)[1]
    rows = np.unique([cohort.owners, outcome_number], axis=1, return_index=True)[1]
    likelihood = cohort.outcome.censoring_likelihood(cohort.y[rows])
    if likelihood is None:
        return None
    columns = Columns.learn(cohort.complete)
    values = columns.values(cohort.complete)
    _, terms = Design.learn(columns, values).matrix(values)

    most = np.count_nonzero(likelihood.event) // _CENSORED_PER_TERM
    if most == 0:
        return None
    if terms.shape[1] <= most:
        return terms if p_value(terms[rows], likelihood) < _ALPHA else None
    alone = np.array([p_value(term[rows, None], likelihood) for term in terms.T])
    strongest = np.argsort(alone)[:most]
    chosen = strongest[alone[strongest] < _ALPHA / len(alone)]
    return terms[:, chosen] if len(chosen) else None


def p_value(terms: NDArray, likelihood: newton.Likelihood) -> float:
    """Of the score test that none of the terms has an effect."""
    statistic, df = newton.score_test(terms, likelihood)
    return float(chdtrc(df, statistic)) if df else 1.0
