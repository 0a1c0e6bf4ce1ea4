"""Turn an array or DataFrame into numbers, the same way at prediction as at training."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError, Note, abridge, suggest
from simstudy.outcomes.arrays import require_rows


class Factor(NamedTuple):
    """A categorical covariate, as the training data showed it. The first level is the reference."""

    levels: pd.Index
    commonest: int
    declared: pd.Index  # the categories of its column, whether or not a training row had them


@dataclass(frozen=True)
class Columns:
    """The names of the training data's covariates, and the levels of its factors."""

    names: tuple[str, ...]
    factors: dict[str, Factor]
    named: bool

    @cached_property
    def position(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @cached_property
    def is_number(self) -> NDArray[np.bool_]:
        is_number = np.ones(len(self.names), bool)
        is_number[[self.position[name] for name in self.factors]] = False
        return is_number

    @classmethod
    def learn(cls, X: Any) -> "Columns":
        if not isinstance(X, pd.DataFrame):
            return cls(_numbered(_matrix(X).shape[1]), {}, named=False)
        names = tuple(map(str, X.columns))
        if len(set(names)) < len(names):
            raise InputError("two columns of X have the same name")
        factors = {
            name: _learn_factor(X.iloc[:, position], name)
            for position, (name, dtype) in enumerate(zip(names, X.dtypes, strict=True))
            if dtype.kind not in "biuf"
        }
        return cls(names, factors, named=True)

    def values(self, X: Any, allow_missing: bool = False) -> NDArray:
        """Covariates by rows, with a factor as its level's number.

        A level that no training row had counts as the commonest if it was among the training
        column's categories, as a rare one is in a fold. Any other is refused.
        """
        if isinstance(X, pd.DataFrame) and self.named and tuple(X.columns.tolist()) != self.names:
            X = take_columns(X.rename(columns=str), self.names)
        if self.factors:
            values = self._with_levels_numbered(
                X if isinstance(X, pd.DataFrame) else pd.DataFrame(X, columns=self.names)
            )
        else:
            values = np.ascontiguousarray(_matrix(X).T)
        self._require_width(len(values))
        if not np.isfinite(values).all():
            for name, column in zip(self.names, values, strict=True):
                valid = ~np.isinf(column) if allow_missing else np.isfinite(column)
                require_rows(valid, column, f"{name} must be present and finite")
        return values

    def _require_width(self, width: int) -> None:
        if width != len(self.names):
            raise InputError(f"X has {width} columns, but training had {len(self.names)}")

    def _with_levels_numbered(self, X: pd.DataFrame) -> NDArray:
        self._require_width(X.shape[1])
        values = np.empty(X.shape[::-1])
        values[self.is_number] = _matrix(X.take(np.flatnonzero(self.is_number), axis=1)).T
        for name, factor in self.factors.items():
            values[self.position[name]] = _level_numbers(X.iloc[:, self.position[name]], factor)
        return values

    def frame(self, values: NDArray) -> pd.DataFrame:
        """The reverse of `values`."""
        columns: dict[str, Any] = dict(zip(self.names, values, strict=True))
        for name, factor in self.factors.items():
            columns[name] = pd.Categorical.from_codes(columns[name].astype(int), factor.levels)
        return pd.DataFrame(columns)


class Coded(NamedTuple):
    """Training covariates as numbers, with the columns that they came from."""

    columns: Columns
    values: NDArray  # covariates by rows

    @classmethod
    def of(cls, X: Any) -> "Coded":
        columns = Columns.learn(X)
        return cls(columns, columns.values(X))


def as_frame(X: Any, names: Sequence[str] | None = None) -> pd.DataFrame:
    """A DataFrame as it is. An array's columns get these names, or else x1, x2 and so on."""
    if isinstance(X, pd.DataFrame):
        return X
    matrix = _matrix(X)
    width = matrix.shape[1]
    if names is None:
        names = _numbered(width)
    if width != len(names):
        raise InputError(f"X has {width} columns, but training had {len(names)}")
    return pd.DataFrame(matrix, columns=names)


@lru_cache(maxsize=4)
def _numbered(width: int) -> tuple[str, ...]:
    return tuple(f"x{number + 1}" for number in range(width))


def with_declared_levels(X: pd.DataFrame) -> pd.DataFrame:
    """Text as categorical columns, so that any subset of the rows knows of every level."""
    text = [name for name, dtype in X.dtypes.items() if dtype.kind == "O" and dtype != "category"]
    return X.astype(dict.fromkeys(text, "category")) if text else X


def by_covariates(X: pd.DataFrame) -> NDArray:
    """An order of the rows that owes nothing to their places, or to those of the columns."""
    return X.reset_index(drop=True).sort_values(sorted(X.columns, key=str)).index.to_numpy()


def take_columns(X: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """These columns in this order, or an error that names the first that is absent."""
    if X.columns.tolist() == list(names):
        return X
    for name in names:
        if name not in X:
            raise InputError(f"X lacks the column {name!r}, which the model needs")
    return X[list(names)]


def _matrix(X: Any) -> NDArray:
    if isinstance(X, pd.DataFrame):
        matrix = X.to_numpy(dtype=float, na_value=np.nan)
    else:
        matrix = np.asarray(X, dtype=float)
    if matrix.ndim != 2 or not len(matrix):
        raise InputError(f"X must hold rows and columns, but its shape is {matrix.shape}")
    return matrix


def _learn_factor(column: pd.Series, name: str) -> Factor:
    if column.dtype.kind in "mM":
        raise InputError(f"{name} holds dates or durations. Turn it into a number first.")
    declared = pd.Categorical(column)
    counts = np.bincount(declared.codes.astype(int) + 1, minlength=len(declared.categories) + 1)[1:]
    present = counts > 0
    commonest = int(counts[present].argmax()) if present.any() else 0
    return Factor(declared.categories[present], commonest, declared.categories)


def _level_numbers(column: pd.Series, factor: Factor) -> NDArray:
    coded = column.array if column.dtype == "category" else pd.Categorical(column)
    numbers = np.append(factor.levels.get_indexer(coded.categories), np.nan)[coded.codes]
    unseen = numbers < 0
    if not unseen.any():
        return numbers
    for level in column[unseen].unique():
        if level not in factor.declared:
            hint = suggest(level, map(str, factor.declared))
            raise InputError(
                f"{column.name} has the level {abridge(level)}, which training did not. {hint}"
            )
    if len(factor.levels):
        commonest = factor.levels[factor.commonest]
        warnings.warn(f"a new level of {column.name} counts as {commonest}", Note, stacklevel=2)
    numbers[unseen] = factor.commonest
    return numbers
