"""Test whether each covariate, taken alone, is related to the outcome."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from simstudy.analysis.significance import holm
from simstudy.core.stages import counted
from simstudy.exploration.regression import Imputations
from simstudy.kernels.regression.newton import Likelihood
from simstudy.models.columns import Factor
from simstudy.models.linear.score_tests import NullFit, pooled_test


class Associations(NamedTuple):
    """Each covariate's p-value, before any adjustment: first for the event, then for any other."""

    by_cause: list[pd.Series]

    @property
    def with_the_event(self) -> pd.Series:
        """With Holm's adjustment."""
        return _adjusted(self.by_cause[0])

    @property
    def with_any_cause(self) -> pd.Series:
        """With Holm's adjustment, and then Bonferroni's for the causes."""
        least = pd.concat(map(_adjusted, self.by_cause), axis=1).min(axis=1)
        return (len(self.by_cause) * least).clip(upper=1).rename("adjusted_p")

    def strongest(self, count: int) -> list[str]:
        return list(pd.concat(self.by_cause, axis=1).min(axis=1).nsmallest(count).index)


def _adjusted(p_values: pd.Series) -> pd.Series:
    return pd.Series(holm(p_values.to_numpy()), p_values.index)


def p_values_alone(imputations: Imputations, likelihood: Likelihood, imputed: bool) -> pd.Series:
    """By covariate, the p-value.

    A factor is tested by its levels, and a number by a quadratic in the normal scores of its ranks,
    which finds a trend, a step or a U. Unless missing values are to be `imputed`, which needs a
    regression on all covariates, each is tested on the rows that have it.
    """
    columns = imputations.columns
    tables = imputations.tables() if imputed else [imputations.incomplete]
    has_gaps = np.isnan(imputations.incomplete).any(axis=1)
    no_effects = NullFit(np.empty((tables[0].shape[1], 0)), likelihood)
    p_values = [
        pooled_test(
            [
                no_effects.score(_shape(values[position], columns.factors.get(name)))
                for values in (tables if has_gaps[position] else tables[:1])
            ]
        ).p_value
        for position, name in enumerate(counted(columns.names, "Testing each covariate"))
    ]
    return pd.Series(p_values, columns.names)


def _shape(column: NDArray, factor: Factor | None) -> NDArray:
    """Rows by terms, which are centred. A missing value's are 0, and so add nothing to a score."""
    is_known = ~np.isnan(column)
    known = column[is_known]
    if factor:
        terms = 1.0 * (known[:, None] == np.arange(1, len(factor.levels)))
    else:
        _, places, counts = np.unique(known, return_inverse=True, return_counts=True)
        scores = ndtri((counts.cumsum() - counts / 2) / len(known))
        terms = scores[places, None] ** [1, 2]
    shape = np.zeros((len(column), terms.shape[1]))
    shape[is_known] = terms - terms.mean(axis=0)
    return shape
