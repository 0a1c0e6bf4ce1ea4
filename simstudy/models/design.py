"""The one builder of design matrices: indicators of levels, natural splines and products."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, zip_longest
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError, suggest
from simstudy.kernels.regression.splines import Splines
from simstudy.models.columns import Coded, Columns

MAX_TERMS = 200_000
MAX_FREE_TERMS = 5_000  # without a penalty, where the work grows with their cube
Interactions = bool | Sequence[Sequence[str]]  # every pair of covariates, none, or these pairs


class MainEffect(NamedTuple):
    """The term of a numeric covariate, or the indicator of one level of a factor."""

    covariate: str
    level: Any = None

    @property
    def name(self) -> str:
        """As a coefficient is named: `age`, or `stage[III]`."""
        return self.covariate if self.level is None else f"{self.covariate}[{self.level}]"

    def values(self, patients: Any) -> NDArray:
        """Its column, from a mapping of each covariate to its numbers or levels."""
        column = patients[self.covariate]
        return np.asarray(column if self.level is None else column == self.level, dtype=float)


def main_effects(levels: Mapping[str, Iterable[Any] | None]) -> list[MainEffect]:
    """From each covariate's levels, or None for a number. A first level is the reference."""
    effects = []
    for covariate, own_levels in levels.items():
        if own_levels is None:
            effects.append(MainEffect(covariate))
        else:
            effects.extend(MainEffect(covariate, level) for level in list(own_levels)[1:])
    return effects


class Block(NamedTuple):
    """The terms of one covariate, or of its product with a partner."""

    covariate: str
    partner: str | None
    names: list[str]
    positions: slice


@dataclass(frozen=True)
class Design:
    """How covariates become the terms of a design matrix. Knots come from training data alone.

    Its methods take `values` as `Columns.values` gives them: covariates by rows.
    """

    columns: Columns
    splines: dict[str, Splines]  # the basis of each covariate that has one
    pairs: tuple[tuple[str, str], ...]
    too_coarse: tuple[str, ...]  # covariates with two values or one, which get no spline

    @classmethod
    def learn(
        cls,
        columns: Columns,
        values: NDArray,
        spline_df: int | None = None,
        interactions: Interactions = False,
        splines: Sequence[str] | None = None,
    ) -> Self:
        """Splines are of every numeric covariate, unless `splines` names some."""
        if spline_df or interactions or splines or columns.factors or len(values) > MAX_TERMS:
            level_counts = dict.fromkeys(columns.names, 0)
            level_counts |= {name: len(each.levels) for name, each in columns.factors.items()}
            count_terms(level_counts, spline_df, interactions, splines)

        curved = set(columns.names if splines is None else splines) if (spline_df or 1) > 1 else ()
        bases = {}
        too_coarse = []
        for name, column in zip(columns.names, values, strict=True) if curved else ():
            if not spline_df or name in columns.factors or name not in curved:
                continue
            ordered = np.sort(column)
            if np.count_nonzero(ordered[1:] > ordered[:-1]) > 1:
                bases[name] = Splines.basis(spline_knots(ordered, spline_df))
            else:
                too_coarse.append(name)
        return cls(columns, bases, _pairs(columns.names, interactions), tuple(too_coarse))

    @cached_property
    def names(self) -> list[str]:
        """Of the terms: the main effects in the covariates' order, and then the products."""
        if self._has_only_numbers:
            return list(self.columns.names)
        return [name for block in self.blocks for name in block.names]

    @property
    def _has_only_numbers(self) -> bool:
        return not (self.columns.factors or self.splines or self.pairs)

    def positions(self, covariate: str) -> slice:
        """Where a covariate's own terms are."""
        return self.blocks[self.columns.position[covariate]].positions

    def involving(self, covariates: Collection[str]) -> NDArray[np.bool_]:
        """Which terms are of these covariates, or of a product with one of them."""
        chosen = np.zeros(len(self.names), bool)
        for block in self.blocks:
            chosen[block.positions] = block.covariate in covariates or block.partner in covariates
        return chosen

    def matrix(self, values: NDArray) -> tuple[list[str], NDArray]:
        """The terms' names, and rows by terms."""
        if self._has_only_numbers:
            return self.names, np.array(values, float, order="C").T
        terms = np.empty((len(self.names), values.shape[1]))
        covariates, places, others = self._parts
        terms[places] = values[covariates]
        for block in others:
            own, name = terms[block.positions], block.covariate
            if block.partner is not None:
                left, right = self._plain(name, values), self._plain(block.partner, values)
                np.multiply(left[:, None], right, own.reshape(len(left), *right.shape))
            elif name in self.splines:
                own[:] = self.splines[name].at(values[self.columns.position[name]])
            else:
                own[:] = self._plain(name, values)
        return self.names, terms.T

    def terms(self, values: NDArray) -> dict[str, NDArray]:
        """Each term's name and column."""
        names, matrix = self.matrix(values)
        return dict(zip(names, matrix.T, strict=True))

    def linear_predictor(self, values: NDArray, coefficients: NDArray) -> NDArray:
        """The matrix times the coefficients, without building it. Equal rows get equal bits."""
        covariates, places, others = self._parts
        slopes = coefficients[places]
        total = (slopes[slopes != 0, None] * values[covariates[slopes != 0]]).sum(axis=0)
        for block in others:
            own, name = coefficients[block.positions], block.covariate
            if not len(own):
                continue
            if block.partner is not None:
                left = self._plain(name, values)
                for term, slopes in zip(left, own.reshape(len(left), -1), strict=True):
                    total += term * self._effect(block.partner, values, slopes)
            elif name in self.splines:
                total += self.splines[name].combined(own).at(values[self.columns.position[name]])[0]
            else:
                total += self._effect(name, values, own)
        return total

    @cached_property
    def _parts(self) -> tuple[NDArray, NDArray, list[Block]]:
        """The numbers that are terms themselves, their places among those, and the other blocks."""
        if self._has_only_numbers:
            return np.arange(len(self.names)), np.arange(len(self.names)), []
        is_term = self.columns.is_number.copy()
        is_term[[self.columns.position[name] for name in self.splines]] = False
        starts = np.array([block.positions.start for block in self.blocks[: len(is_term)]], np.intp)
        others = [self.blocks[place] for place in np.flatnonzero(~is_term)]
        return np.flatnonzero(is_term), starts[is_term], others + self.blocks[len(is_term) :]

    @cached_property
    def blocks(self) -> list[Block]:
        """The main effects in the covariates' order, and then the products."""
        plain = {name: [name] for name in self.columns.names}
        for name, factor in self.columns.factors.items():
            plain[name] = [effect.name for effect in main_effects({name: factor.levels})]

        blocks = []
        start = 0
        for name, partner in [*zip_longest(plain, ()), *self.pairs]:
            if partner is not None:
                names = [f"{one}:{other}" for one in plain[name] for other in plain[partner]]
            elif name in self.splines:
                names = [f"ns({name}){each}" for each in range(1, len(self.splines[name].knots))]
            else:
                names = plain[name]
            blocks.append(Block(name, partner, names, slice(start, start + len(names))))
            start += len(names)
        return blocks

    def _plain(self, name: str, values: NDArray) -> NDArray:
        """Terms by rows: a number itself, or the indicators of a factor's levels."""
        column = values[self.columns.position[name]]
        if name not in self.columns.factors:
            return column[None]
        return column == np.arange(1.0, len(self.columns.factors[name].levels))[:, None]

    def _effect(self, name: str, values: NDArray, coefficients: NDArray) -> NDArray:
        """The plain terms times their coefficients."""
        column = values[self.columns.position[name]]
        if name not in self.columns.factors:
            return coefficients[0] * column
        return np.append(0.0, coefficients)[column.astype(np.intp)]


def main_effect_matrix(X: Any) -> NDArray:
    """Rows by terms: each number itself, and the indicators of each factor's later levels."""
    columns, values = Coded.of(X)
    return Design.learn(columns, values).matrix(values)[1]


def _is_every_pair(interactions: Any) -> bool:
    return isinstance(interactions, bool | np.bool_) and bool(interactions)


def _pairs(names: Iterable[str], interactions: Any) -> tuple[tuple[str, str], ...]:
    if _is_every_pair(interactions):
        return tuple(combinations(names, 2))
    return tuple((first, second) for first, second in interactions or ())


def count_terms(
    levels: Mapping[str, int],
    spline_df: int | None = None,
    interactions: Interactions = False,
    splines: Sequence[str] | None = None,
) -> int:
    """From each covariate's number of levels, or 0 if it is continuous. Refuses what cannot be."""
    every_pair = _is_every_pair(interactions)
    named_pairs = () if every_pair else _pairs(levels, interactions)
    for name in (*(splines or ()), *(name for pair in named_pairs for name in pair)):
        if name not in levels:
            raise InputError(f"unknown covariate {name!r}. {suggest(name, levels)}")
    if splines and not spline_df:
        raise InputError("splines needs spline_df too")

    widths = {name: count - 1 if count else 1 for name, count in levels.items()}
    main = sum(widths.values())
    curved = [name for name in (levels if splines is None else splines) if not levels[name]]
    curves = len(curved) * ((spline_df or 1) - 1)
    if every_pair:
        products = (main**2 - sum(width**2 for width in widths.values())) // 2
    else:
        products = sum(widths[first] * widths[second] for first, second in named_pairs)

    return require_few_terms(main + curves + products, MAX_TERMS)


def require_few_terms(count: int, limit: int = MAX_FREE_TERMS) -> int:
    """The count, unless it is too many."""
    if count > limit:
        penalty = " or a penalty," if limit < count <= MAX_TERMS else ""
        raise InputError(
            f"the model would have {count:,} terms, and the limit is {limit:,}. "
            f"Give it fewer covariates,{penalty} or no interactions."
        )
    return count


def spline_knots(ordered: NDArray, df: int) -> NDArray:
    """R's knots for `ns(x, df)`: the range of sorted values, and equal quantiles between."""
    knots = _quantiles(ordered, df)
    low, high = knots[0], knots[-1]
    inner = knots[1:-1]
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
