"""Steps that thin the training data before a model is fitted. They look at numeric columns only."""

from typing import Annotated

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from simstudy.core.spec import Number, Probability, Spec


class Screen(Spec):
    """Applied in this order, and learnt from the training rows alone."""

    correlation: Probability | None = None  # the largest that may remain between two covariates
    vif: Annotated[Number, Field(gt=1)] | None = None  # the largest variance inflation factor
    outliers: Annotated[Number, Field(gt=0, le=0.25)] | None = None  # the share of rows to remove

    def learn(self, X: pd.DataFrame) -> tuple[list[str], NDArray]:
        """The columns and the rows to keep."""
        varying = X.select_dtypes("number").loc[:, lambda each: each.std() > 0]
        kept = (
            varying[correlation_filter(varying, self.correlation)] if self.correlation else varying
        )
        kept = kept[vif_filter(kept, self.vif)] if self.vif else kept
        measured = kept.loc[:, kept.nunique() > 2]  # else a rare exposure would go whole
        removed = mahalanobis_outliers(measured, self.outliers or 0)
        return [name for name in X if name in kept or name not in varying], np.delete(
            np.arange(len(X)), removed
        )


def correlation_filter(X: pd.DataFrame, cutoff: float) -> list[str]:
    """The columns that caret's exact rule keeps.

    Going through the pairs from the most correlated columns down, it drops the first of a pair if
    its mean correlation exceeds that of all that remain but the second, and else the second.
    """
    strength = X.corr().abs().to_numpy(copy=True)
    np.fill_diagonal(strength, np.nan)
    order = np.argsort(-np.nansum(strength, axis=0), kind="stable")
    strength, dropped = strength[np.ix_(order, order)], set()
    for first, second in zip(*np.nonzero(np.triu(strength > cutoff)), strict=True):
        if strength[first, second] > cutoff:
            worse = np.nanmean(strength[first]) > np.nanmean(np.delete(strength, second, axis=0))
            loser = first if worse else second
            strength[loser] = strength[:, loser] = np.nan
            dropped.add(order[loser])
    return [name for position, name in enumerate(X) if position not in dropped]


def vif_filter(X: pd.DataFrame, cutoff: float) -> list[str]:
    """The columns left once the one with the largest factor is dropped, again and again."""
    correlation = X.corr()
    while len(correlation) > 1:
        factors = np.diag(np.linalg.inv(correlation + 1e-10 * np.eye(len(correlation))))
        if factors.max() <= cutoff:
            break
        worst = correlation.index[factors.argmax()]
        correlation = correlation.drop(index=worst, columns=worst)
    return list(correlation)


def mahalanobis_outliers(X: pd.DataFrame, share: float) -> NDArray:
    """The positions of the rows that lie farthest from the mean."""
    if X.empty or not share:
        return np.empty(0, int)
    standard = ((X - X.mean()) / X.std()).to_numpy()
    distance = ((standard @ np.linalg.pinv(X.corr().to_numpy())) * standard).sum(axis=1)
    return np.sort(np.argsort(-distance, kind="stable")[: int(share * len(X) + 1e-9)])
