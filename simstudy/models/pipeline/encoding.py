"""The fourth step: turn factors into numbers, for a model that cannot read them."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin

from simstudy.data.columns import Columns
from simstudy.data.design import Design


class IndicatorEncoder(TransformerMixin, BaseEstimator):
    """Replace each factor by a 0/1 column for each level but its first, named `factor[level]`."""

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        columns = Columns.learn(X)
        self.design_ = Design.learn(columns, columns.values(X)) if columns.factors else None
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        if self.design_ is None:
            return X
        terms = self.design_.terms(self.design_.columns.values(X))
        return pd.DataFrame(terms, X.index, dtype=np.float64)
