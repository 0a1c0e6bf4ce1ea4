"""The first step: fill the gaps in the covariates."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin


class Imputer(TransformerMixin, BaseEstimator):
    """Fill a number with its training median, and a factor or indicator with its commonest value.

    Attributes
    ----------
    fill_values_ : dict
        By column.
    """

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.fill_values_ = {name: _typical(column) for name, column in X.items()}
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        has_gaps = X.isna().to_numpy().any(axis=0)
        gappy = [name for name in X.columns[has_gaps] if name in self.fill_values_]
        return X.fillna({name: self.fill_values_[name] for name in gappy}) if gappy else X


def _typical(column: pd.Series) -> Any:
    """On a tie, or if nothing is known, the first level or zero."""
    if column.dtype.kind not in "biuf":
        factor = pd.Categorical(column)
        counts = np.bincount(factor.codes[factor.codes >= 0], minlength=1)
        return factor.categories[counts.argmax()]
    values = column.to_numpy(dtype=float, na_value=np.nan)
    known = values[~np.isnan(values)]
    if ((known == 0) | (known == 1)).all():
        return float(2 * known.sum() > len(known))
    return float(np.median(known))
