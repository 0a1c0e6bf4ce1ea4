"""A single tree: its nodes and its rules, in the covariates' own units."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.trees.coding import Coding
from simstudy.kernels.trees.nodes import NUMBER, UNIT
from simstudy.models.columns import Columns


class Term(NamedTuple):
    """A weight times a number, or times the indicator of a level."""

    feature: int
    level: int
    weight: float

    def values(self, values: NDArray, rows: NDArray) -> NDArray:
        column = values[self.feature, rows]
        return self.weight * (column if self.level == NUMBER else column == self.level)

    def describe(self, columns: Columns) -> str:
        name = columns.names[self.feature]
        if self.level != NUMBER:
            name = f"({name} is {columns.factors[name].levels[self.level]})"
        size = "" if abs(self.weight) == 1 else f"{abs(self.weight):.4g}*"
        return f"{'-' if self.weight < 0 else '+'} {size}{name}"


class Split(NamedTuple):
    """Rows go left if their value, or the sum of any `terms`, is below the cut; or by `levels`."""

    feature: int
    cut: float = np.nan
    levels: tuple[int, ...] = ()
    p_value: float = np.nan
    terms: tuple[Term, ...] = ()

    def goes_left(self, values: NDArray, rows: NDArray) -> NDArray[np.bool_]:
        if self.terms:
            return np.sum([term.values(values, rows) for term in self.terms], axis=0) < self.cut
        column = values[self.feature, rows]
        return np.isin(column, self.levels) if self.levels else column < self.cut

    def describe(self, columns: Columns) -> str:
        name = columns.names[self.feature]
        if self.terms:
            name = " ".join(term.describe(columns) for term in self.terms).removeprefix("+ ")
        if not self.levels:
            return f"{name} < {self.cut:.6g}"
        levels = columns.factors[name].levels
        return f"{name} is " + " or ".join(str(levels[each]) for each in self.levels)


def combined_split(coded: NDArray, cut: float, coding: Coding) -> Split:
    """From a cut of some terms of standardised covariates. The strongest comes first."""
    terms = []
    for feature, level, weight in coded[np.argsort(-abs(coded["weight"]), kind="stable")].tolist():
        slope, at_zero = (UNIT, 0) if level != NUMBER else coding.line(feature)
        terms.append(Term(feature, level, weight * slope))
        cut -= weight * at_zero
    first = terms[0]
    if first.level != NUMBER and all(term.feature == first.feature for term in terms):
        scores = np.zeros(len(coding.edges_of(first.feature)))
        scores[[term.level for term in terms]] = [term.weight for term in terms]
        return Split(first.feature, levels=tuple(np.flatnonzero(scores < cut).tolist()))
    unit = abs(first.weight)
    if len(terms) == 1 and first.weight > 0:
        return Split(first.feature, cut / unit)
    scaled = tuple(term._replace(weight=term.weight / unit) for term in terms)
    return Split(first.feature, cut / unit, terms=scaled)


@dataclass
class Node:
    rows: int
    events: int  # for a number, its sum, rounded
    value: float  # what it would predict as a leaf
    split: Split | None = None
    children: tuple["Node", ...] = ()  # "yes" first
    model: Any = None  # of a leaf

    def walk(self, depth: int = 0) -> Iterator[tuple["Node", int]]:
        yield self, depth
        for child in self.children:
            yield from child.walk(depth + 1)

    def leaves(self) -> list["Node"]:
        return [node for node, _ in self.walk() if not node.children]

    def divide(self, values: NDArray, rows: NDArray) -> Iterator[tuple["Node", NDArray]]:
        """Each child, with its share of the rows."""
        if self.split:
            left = self.split.goes_left(values, rows)
            yield from zip(self.children, (rows[left], rows[~left]), strict=True)

    def visit(
        self, values: NDArray, rows: NDArray | None = None
    ) -> Iterator[tuple["Node", NDArray]]:
        """Each node, in the order of `walk`, with the rows that fall in it."""
        rows = np.arange(values.shape[1]) if rows is None else rows
        yield self, rows
        for child, share in self.divide(values, rows):
            yield from child.visit(values, share)

    def rows_by_leaf(self, values: NDArray) -> Iterator[tuple["Node", NDArray]]:
        """Each leaf, from the left, with the rows that fall in it."""
        return ((node, rows) for node, rows in self.visit(values) if not node.children)

    def apply(self, values: NDArray) -> NDArray[np.int64]:
        leaf = np.empty(values.shape[1], np.int64)
        for number, (_, rows) in enumerate(self.rows_by_leaf(values)):
            leaf[rows] = number
        return leaf
