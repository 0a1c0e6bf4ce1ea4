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
        magnitude = np.maximum(terms.max(axis=1), -terms.min(axis=1))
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

        self._by_level: list[NDArray] = []
        if design.columns.factors:
            terms, magnitude = self._without_reference_levels(terms, magnitude, means, values)
        scale = np.sqrt(np.vecdot(terms, terms) / terms.shape[1])
        self._varies = scale > 1e-9 * magnitude
        self._scale = scale[self._varies]
        self._rotation: NDArray | None = None
        self.terms = terms if self._varies.all() else terms[self._varies]
        self.terms /= self._scale[:, None]

    def reduce_to_rank(self) -> None:
        """Rotate the terms into no more than there are rows. Ridge is blind to a rotation."""
        if len(self.terms) > self.terms.shape[1]:
            self._rotation = np.linalg.svd(self.terms, full_matrices=False).U
            self.terms = self._rotation.T @ self.terms

    def original(self, beta: NDArray) -> NDArray:
        """The coefficients of the design's own terms."""
        if self._rotation is not None:
            beta = self._rotation @ beta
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
        self._main = {
            name: _main_effect(design, name, terms, means, column)
            for name, column in zip(design.columns.names, values, strict=True)
        }
        parts, magnitudes = [], []
        for block in design.blocks:
            own = terms[block.positions]
            if block.partner is not None:
                left, right = self._factors_of(block)
                products = own.reshape(len(left.means), len(right.means), terms.shape[1])
                products -= left.means[:, None, None] * (right.size * terms[right.positions])
                products -= right.means[:, None] * (left.size * terms[left.positions])[:, None]
                combinations = np.kron(left.levels, right.levels)
            elif block.covariate in design.splines:
                combinations = np.eye(len(own))
            else:
                combinations = self._main[block.covariate].levels
            self._by_level.append(combinations)
            parts.append(combinations.T @ own)
            magnitudes.append(magnitude[block.positions] @ np.abs(combinations))
        return np.vstack(parts), np.concatenate(magnitudes)

    def _against_reference_levels(self, by_level: NDArray) -> NDArray:
        """The reverse of `_without_reference_levels`, for coefficients."""
        coefficients = np.zeros(len(self._design.names))
        stop = 0
        for block, combinations in zip(self._design.blocks, self._by_level, strict=True):
            start, stop = stop, stop + combinations.shape[1]
            own = coefficients[block.positions] = combinations @ by_level[start:stop]
            if block.partner is not None:
                left, right = self._factors_of(block)
                slopes = own.reshape(len(left.means), len(right.means))
                coefficients[right.positions] -= right.size * (left.means @ slopes)
                coefficients[left.positions] -= left.size * (slopes @ right.means)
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
