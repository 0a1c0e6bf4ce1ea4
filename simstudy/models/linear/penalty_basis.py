"""The terms that a penalty shrinks, which do not depend on an origin, a unit or a reference level.

A spline is a straight line plus curves orthogonal to it. A factor of three levels or more has an
indicator for every level, the first too. Products are of centred covariates and indicators.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.models.design import Block, Design


class _MainEffect(NamedTuple):
    """How a covariate enters a product."""

    positions: slice  # of its indicators, or of its straight line
    size: float  # what multiplies those terms to give the centred covariate
    means: NDArray  # of the values that the design's products are made of
    levels: NDArray  # the combinations of its terms that are penalised


class PenaltyBasis:
    """The combinations of a design's terms that are penalised, centred and of unit variance.

    The numbers among `values` are centred.
    """

    def __init__(self, design: Design, values: NDArray) -> None:
        self._design = design
        terms = design.matrix(values)[1].T
        magnitude = np.sqrt(np.vecdot(terms, terms) / terms.shape[1])
        means = terms.mean(axis=1)
        terms -= means[:, None]
        self._splines = []
        for name in design.splines:
            own = design.positions(name)
            x = values[design.columns.position[name]]
            combinations = _line_then_curves(terms[own].T, x - x.mean())
            terms[own] = combinations.T @ terms[own]
            magnitude[own] = magnitude[own] @ np.abs(combinations)
            self._splines.append((own, combinations))

        self._by_level: list[tuple[Block, NDArray]] = []  # the blocks that are combined anew
        if design.columns.factors:
            terms, magnitude = self._without_reference_levels(terms, magnitude, means, values)
        scale = np.sqrt(np.vecdot(terms, terms) / terms.shape[1])
        self._varies = scale > 1e-9 * magnitude
        self._scale = scale[self._varies]
        self._rotation: tuple[NDArray, NDArray] | None = None  # as a product of two
        self.terms = terms if self._varies.all() else terms[self._varies]
        self.terms *= 1 / self._scale[:, None]

    def reduce_to_rank(self) -> None:
        """Rotate the terms into no more than there are rows. Ridge is blind to a rotation."""
        if len(self.terms) > 1.5 * self.terms.shape[1]:  # from which it repays its cost
            squares, directions = np.linalg.eigh(self.terms.T @ self.terms)
            kept = squares > 1e-10 * squares[-1]
            lengths = np.sqrt(squares[kept])
            self._rotation = self.terms, directions[:, kept] / lengths
            self.terms = np.ascontiguousarray((directions[:, kept] * lengths).T)

    def original(self, beta: NDArray) -> NDArray:
        """The coefficients of the design's own terms."""
        if self._rotation is not None:
            beta = self._rotation[0] @ (self._rotation[1] @ beta)
        coefficients = np.zeros(len(self._varies))
        coefficients[self._varies] = beta / self._scale
        if self._by_level:
            coefficients = self._against_reference_levels(coefficients)
        for own, combinations in self._splines:
            coefficients[own] = combinations @ coefficients[own]
        return coefficients

    def _without_reference_levels(
        self, terms: NDArray, magnitude: NDArray, means: NDArray, values: NDArray
    ) -> tuple[NDArray, NDArray]:
        """The centred terms, with indicators centred in products, and one for every level."""
        design = self._design
        factors = design.columns.factors
        changed = [x for x in design.blocks if x.partner is not None or x.covariate in factors]
        self._main = {
            name: _main_effect(design, name, terms, means, values[design.columns.position[name]])
            for name in {*factors, *(name for pair in design.pairs for name in pair)}
        }
        parts, magnitudes, done = [], [], 0
        for block in changed:
            own = terms[block.positions]
            if block.partner is not None:
                left, right = self._factors_of(block)
                products = own.reshape(len(left.means), len(right.means), terms.shape[1])
                products -= left.means[:, None, None] * (right.size * terms[right.positions])
                products -= right.means[:, None] * (left.size * terms[left.positions])[:, None]
                combinations = np.kron(left.levels, right.levels)
            else:
                combinations = self._main[block.covariate].levels
            self._by_level.append((block, combinations))
            unchanged, done = slice(done, block.positions.start), block.positions.stop
            parts += [terms[unchanged], combinations.T @ own]
            magnitudes += [magnitude[unchanged], magnitude[block.positions] @ np.abs(combinations)]
        return np.vstack([*parts, terms[done:]]), np.concatenate([*magnitudes, magnitude[done:]])

    def _against_reference_levels(self, by_level: NDArray) -> NDArray:
        """The reverse of `_without_reference_levels`, for coefficients."""
        coefficients = np.zeros(len(self._design.names))
        done = 0
        for block, combinations in self._by_level:
            unchanged = block.positions.start - done
            coefficients[done : done + unchanged] = by_level[:unchanged]
            own, by_level = np.split(by_level[unchanged:], [combinations.shape[1]])
            own = coefficients[block.positions] = combinations @ own
            done = block.positions.stop
            if block.partner is not None:
                left, right = self._factors_of(block)
                slopes = own.reshape(len(left.means), len(right.means))
                coefficients[right.positions] -= right.size * (left.means @ slopes)
                coefficients[left.positions] -= left.size * (slopes @ right.means)
        coefficients[done:] = by_level
        return coefficients

    def _factors_of(self, product: Block) -> tuple[_MainEffect, _MainEffect]:
        return self._main[product.covariate], self._main[str(product.partner)]


def _main_effect(
    design: Design, name: str, terms: NDArray, means: NDArray, column: NDArray
) -> _MainEffect:
    """Once centred, the first level's indicator is minus the sum of the others."""
    own = design.positions(name)
    if name not in design.columns.factors:
        line = terms[own.start]
        size = line @ column / (line @ line) if name in design.splines else 1.0
        return _MainEffect(slice(own.start, own.start + 1), size, np.zeros(1), np.ones((1, 1)))
    count = own.stop - own.start
    present = np.unique(column).astype(int)
    every_level = np.column_stack([-np.ones(count), np.eye(count)])
    penalised = present if len(present) > 2 else present[1:]
    return _MainEffect(own, 1.0, means[own], every_level[:, penalised])


def _line_then_curves(spline: NDArray, x: NDArray) -> NDArray:
    """Combinations of a centred spline basis: x itself, then the rest from smooth to wiggly."""
    powers = np.vander(x / np.abs(x).max(), spline.shape[1] + 1, increasing=True)[:, 1:]
    combinations = np.linalg.lstsq(spline, powers - powers.mean(axis=0), rcond=1e-10)[0]
    triangle = np.linalg.qr(spline @ combinations, mode="r")
    return combinations @ np.linalg.pinv(triangle, rcond=1e-8)
