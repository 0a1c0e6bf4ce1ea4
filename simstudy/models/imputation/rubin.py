"""Rubin's rules: one estimate and its uncertainty, from those of several completed tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit

from simstudy.models.interface import Effects


class Pooled(NamedTuple):
    """One value of each for every coefficient."""

    estimate: NDArray
    standard_error: NDArray
    df: NDArray  # of Student's t; infinite where the tables agree

    def interval(self, level: float = 0.95) -> tuple[NDArray, NDArray]:
        """The lower and upper confidence limits."""
        margin = stdtrit(self.df, (1 + level) / 2) * self.standard_error
        return self.estimate - margin, self.estimate + margin

    @property
    def p_value(self) -> NDArray:
        """Two-sided, against a coefficient of zero."""
        return 2 * stdtr(self.df, -np.abs(self.estimate) / self.standard_error)


def rubins_rules(estimates: ArrayLike, standard_errors: ArrayLike) -> Pooled:
    """Pool the estimates from m completed tables (Rubin, 1987).

    The variance is T = W + (1 + 1/m) B, for the mean squared standard error W and the variance B
    between the estimates. The degrees of freedom are (m - 1) (T / (T - W))^2.

    Parameters
    ----------
    estimates, standard_errors : array of shape (m,) or (m, coefficients)
        A single table's are returned as they are.

    Returns
    -------
    Pooled

    Examples
    --------
    >>> [float(each) for each in rubins_rules([1, 3], [1, 1])]
    [2.0, 2.0, 1.7777777777777777]
    """
    estimates = np.asarray(estimates, dtype=float)
    count = len(estimates)
    within = np.square(standard_errors).mean(axis=0)
    between = estimates.var(axis=0, ddof=min(count - 1, 1))
    added = (1 + 1 / count) * between
    total = within + added
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        df = np.where(added > 0, (count - 1) * (total / added) ** 2, np.inf)
    return Pooled(estimates.mean(axis=0), np.sqrt(total), df)


def pool_effects(by_table: Sequence[Effects]) -> Effects:
    """Rubin's estimate and standard error of each effect that every table's fit has."""
    effects = {}
    for name in by_table[0]:
        if all(name in each for each in by_table):
            estimates, errors = np.transpose([each[name] for each in by_table])
            pooled = rubins_rules(estimates, errors)
            effects[name] = (float(pooled.estimate), float(pooled.standard_error))
    return effects
