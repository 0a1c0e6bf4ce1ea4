"""The terms of a regression: indicators of levels, natural splines and pairwise products."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError, suggest
from simstudy.data.columns import Columns
from simstudy.kernels.regression.splines import natural_basis

MAX_TERMS = 5_000
Pairs = bool | Sequence[Sequence[str]]  # every pair of covariates, none, or these


@dataclass(frozen=True)
class Design:
    """How covariates become terms. Knots come from the training data alone."""

    columns: Columns
    knots: dict[str, NDArray]
    pairs: tuple[tuple[str, str], ...]
    too_coarse: tuple[str, ...]  # covariates with two values or one, which get no spline

    @classmethod
    def learn(
        cls,
        columns: Columns,
        values: NDArray,
        spline_df: int | None = None,
        interactions: Pairs = False,
        splines: Sequence[str] | None = None,
    ) -> "Design":
        """Splines are of every numeric covariate, unless `splines` names some."""
        levels = {
            name: len(columns.factors[name].levels) if name in columns.factors else 0
            for name in columns.names
        }
        count_terms(levels, spline_df, interactions, splines)
        knots, too_coarse = {}, []
        for name, column in zip(columns.names, values, strict=True):
            if (
                spline_df
                and spline_df > 1
                and not levels[name]
                and (splines is None or name in splines)
            ):
                ordered = np.sort(column)
                if np.count_nonzero(ordered[1:] > ordered[:-1]) > 1:
                    knots[name] = spline_knots(ordered, spline_df)
                else:
                    too_coarse.append(name)
        return cls(columns, knots, tuple(_pairs(columns.names, interactions)), tuple(too_coarse))

    def terms(self, values: NDArray) -> dict[str, NDArray]:
        """Each term's name and column: the main effects in the covariates' order, then products."""
        terms: dict[str, NDArray] = {}
        plain = {}
        for name, column in zip(self.columns.names, values, strict=True):
            plain[name] = self.plain(name, column)
            if name in self.knots:
                basis = natural_basis(column, self.knots[name])
                terms |= {f"ns({name}){number}": each for number, each in enumerate(basis, 1)}
            else:
                terms |= plain[name]
        for left, right in ((plain[first], plain[second]) for first, second in self.pairs):
            terms |= {f"{one}:{other}": left[one] * right[other] for one in left for other in right}
        return terms

    def matrix(self, values: NDArray) -> tuple[list[str], NDArray]:
        """The terms' names, and rows by terms."""
        terms = self.terms(values)
        return list(terms), np.array(list(terms.values())).reshape(len(terms), values.shape[1]).T

    def plain(self, name: str, column: NDArray) -> dict[str, NDArray]:
        if name not in self.columns.factors:
            return {name: column}
        levels = enumerate(self.columns.factors[name].levels)
        return {f"{name}[{level}]": 1.0 * (column == number) for number, level in levels if number}


def _is_all(interactions: Pairs) -> bool:
    return isinstance(interactions, bool | np.bool_) and bool(interactions)


def _pairs(names: Iterable[str], interactions: Any) -> Iterable[Any]:
    return combinations(names, 2) if _is_all(interactions) else map(tuple, interactions or ())


def count_terms(
    levels: Mapping[str, int],
    spline_df: int | None = None,
    interactions: Pairs = False,
    splines: Sequence[str] | None = None,
) -> int:
    """From each covariate's number of levels, or 0 if it is continuous. Refuses what cannot be."""
    chosen = [] if _is_all(interactions) else list(_pairs((), interactions))
    for name in (*(splines or ()), *(name for pair in chosen for name in pair)):
        if name not in levels:
            raise InputError(f"unknown covariate {name!r}. {suggest(name, levels)}")
    if splines and not spline_df:
        raise InputError("splines needs spline_df too")
    widths = {name: count - 1 if count else 1 for name, count in levels.items()}
    curved = sum(not levels[name] for name in (levels if splines is None else splines))
    count = sum(widths.values()) + curved * ((spline_df or 1) - 1)
    count += sum(widths[one] * widths[other] for one, other in chosen)
    if _is_all(interactions):
        count += (sum(widths.values()) ** 2 - sum(width**2 for width in widths.values())) // 2
    if count > MAX_TERMS:
        raise InputError(
            f"the model would have {count:,} terms, and the limit is {MAX_TERMS:,}. "
            "Give it fewer covariates, or no interactions."
        )
    return count


def spline_knots(ordered: NDArray, df: int) -> NDArray:
    """R's knots for `ns(x, df)`: the range of sorted values, and equal quantiles between."""
    knots = _quantiles(ordered, df)
    low, inner, high = knots[0], knots[1:-1], knots[-1]
    free = inner[(inner > low) & (inner < high)]
    if not len(free):  # R gives up here
        return _quantiles(np.unique(ordered), df)
    inner[inner == low] = low + (free[0] - low) / 8
    inner[inner == high] = high - (high - free[-1]) / 8
    return knots


def _quantiles(ordered: NDArray, parts: int) -> NDArray:
    below, remainder = np.divmod(np.arange(parts + 1) * (len(ordered) - 1), parts)
    above = np.minimum(below + 1, len(ordered) - 1)
    return ordered[below] + remainder / parts * (ordered[above] - ordered[below])


def linear_predictor(terms: dict[str, NDArray], coefficients: NDArray, rows: int) -> NDArray:
    """The sum of coefficients times terms. Unlike BLAS, it gives equal rows equal bits."""
    total = np.zeros(rows)
    for column, coefficient in zip(terms.values(), coefficients, strict=True):
        total += coefficient * column
    return total
