"""An incomplete table as arrays, and as the predictors in the model of each of its columns."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from simstudy.kernels.ranks.places import places_among
from simstudy.models.columns import Columns

_MOST_CATEGORIES = 5  # distinct values, up to which a number is imputed as a factor is


class ColumnScale(NamedTuple):
    """The values that a column can be given, and the normal score of each unless it is a factor."""

    values: NDArray  # rising
    scores: NDArray | None

    @classmethod
    def learn(cls, known: NDArray, is_factor: bool) -> Self:
        """From the column's known values. If there are none, it is all zero."""
        values, counts = np.unique(known if len(known) else np.zeros(1), return_counts=True)
        if is_factor or len(values) <= _MOST_CATEGORIES:
            return cls(values, None)
        return cls(values, ndtri((counts.cumsum() - counts / 2) / len(known)))

    def predictors(self, column: NDArray) -> NDArray:
        """Predictors by rows: the indicators of the later levels, or the score and its square."""
        if self.scores is None:
            return 1.0 * (nearest(self.values, column) == np.arange(1, len(self.values))[:, None])
        score = np.interp(column, self.values, self.scores)
        return np.array([score, score**2 - 1])


def nearest(rising: NDArray, wanted: NDArray) -> NDArray:
    """The position of the value that is nearest to each wanted one."""
    return places_among(np.append(rising[:-1] / 2 + rising[1:] / 2, np.inf), wanted)


class Predictors:
    """A completed table, as every column's predictors after a constant.

    Attributes
    ----------
    matrix : ndarray
        Predictors by rows.
    positions : list of slice
        Of each column's own.
    """

    def __init__(
        self, scales: list[ColumnScale], values: NDArray, given: NDArray | None = None
    ) -> None:
        """`given` is a further predictor of them all."""
        self.scales = scales
        blocks = [scale.predictors(column) for scale, column in zip(scales, values, strict=True)]
        self.matrix = np.vstack(
            [np.ones((1, values.shape[1])), *blocks, *([] if given is None else [given])]
        )
        stops = 1 + np.cumsum([len(block) for block in blocks])
        self.positions = [
            slice(stop - len(block), stop) for stop, block in zip(stops, blocks, strict=True)
        ]

    def update(self, column: int, rows: NDArray, values: NDArray) -> None:
        """Follow a change to some of a column's values."""
        self.matrix[self.positions[column], rows] = self.scales[column].predictors(values)


class GapFiller:
    """Makes copies of a table, with the gaps in some of its `columns` filled."""

    def __init__(self, X: pd.DataFrame, columns: Columns) -> None:
        self._X = X
        self._columns = columns
        self._own = [column for _, column in X.items()]
        self._missing = X.isna().to_numpy().T
        place = {name: number for number, name in enumerate(columns.names)}
        self._places = {
            position: place[name]
            for position, name in enumerate(map(str, X.columns))
            if name in place and self._missing[position].any()
        }

    def filled(self, values: NDArray) -> pd.DataFrame:
        """From the completed `values` of those columns, as covariates by rows."""
        arrays = dict(enumerate(column.values for column in self._own))
        for position, place in self._places.items():
            arrays[position] = values[place]
            if factor := self._columns.factors.get(self._columns.names[place]):
                rows = self._missing[position]
                levels = factor.levels if len(factor.levels) else factor.declared
                imputed = levels.to_numpy()[values[place, rows].astype(int)]
                arrays[position] = with_values(self._own[position], rows, imputed).array
        filled = pd.DataFrame(arrays, self._X.index)
        filled.columns = self._X.columns
        return filled


def with_values(column: pd.Series, rows: NDArray[np.bool_], values: NDArray) -> pd.Series:
    """A copy with these values in some rows. It stays categorical if it has their levels."""
    if isinstance(column.dtype, pd.CategoricalDtype) and set(values) <= set(column.cat.categories):
        filled = column.array.copy()
    elif values.dtype.kind in "biuf":
        filled = column.to_numpy(dtype=float, na_value=np.nan, copy=True)
    else:
        filled = column.to_numpy(dtype=object, copy=True)
    filled[rows] = values
    return pd.Series(filled, column.index)
