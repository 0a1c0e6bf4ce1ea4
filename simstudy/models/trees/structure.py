"""A single tree: its nodes, and pruning by cost-complexity with cross-validation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.data.columns import Columns
from simstudy.data.folds import Folds


class Split(NamedTuple):
    """Rows go left if their value is below the cut, or if their level is among `levels`."""

    feature: int
    cut: float = np.nan
    levels: tuple[int, ...] = ()
    p_value: float = np.nan

    def goes_left(self, values: NDArray) -> NDArray[np.bool_]:
        column = values[self.feature]
        return np.isin(column, self.levels) if self.levels else column < self.cut

    def describe(self, columns: Columns) -> str:
        name = columns.names[self.feature]
        if not self.levels:
            return f"{name} < {self.cut:.6g}"
        return (
            f"{name} is "
            f"{' or '.join(str(columns.factors[name].levels[each]) for each in self.levels)}"
        )


@dataclass
class Node:
    rows: int
    events: int
    value: float  # what it would predict as a leaf
    cost: float  # its loss on the training rows, as a leaf
    split: Split | None = None
    children: tuple["Node", ...] = ()  # "yes" first
    worth: float = 0.0  # the cost per leaf at which it is pruned back to a leaf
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
            left = self.split.goes_left(values[:, rows])
            yield from zip(self.children, (rows[left], rows[~left]), strict=True)

    def visit(
        self, values: NDArray, rows: NDArray | None = None
    ) -> Iterator[tuple["Node", NDArray]]:
        """Each node, in the order of `walk`, with the rows that fall in it."""
        rows = np.arange(values.shape[1]) if rows is None else rows
        yield self, rows
        for child, share in self.divide(values, rows):
            yield from child.visit(values, share)

    def reach(self, values: NDArray) -> Iterator[tuple["Node", NDArray]]:
        """Each leaf, from the left, with the rows that fall in it."""
        return ((node, rows) for node, rows in self.visit(values) if not node.children)

    def apply(self, values: NDArray) -> NDArray[np.int64]:
        leaf = np.empty(values.shape[1], np.int64)
        for number, (_, rows) in enumerate(self.reach(values)):
            leaf[rows] = number
        return leaf

    def describe(self, columns: Columns) -> str:
        """One line for each node: rows/events and its split. The first child is "yes"."""
        lines = []
        for node, depth in self.walk():
            rule = f"  {node.split.describe(columns)}" if node.split else ""
            tested = node.split and np.isfinite(node.split.p_value)
            p_value = f" (p {node.split.p_value:.2g})" if node.split and tested else ""
            lines.append(f"{'  ' * depth}{node.rows}/{node.events}{rule}{p_value}")
        return "\n".join(lines)


def weigh(node: Node) -> list[tuple[float, float, int]]:
    """Set each node's worth: Breiman's weakest links, found from the leaves up.

    Returns the branches that would be pruned whole, as (worth, gain, splits), the weakest first.
    """
    if not node.children:
        return []
    branches = sorted(branch for child in node.children for branch in weigh(child))
    gain, splits = node.cost - sum(child.cost for child in node.children), 1
    while branches and branches[-1][0] >= gain / splits:
        _, more_gain, more_splits = branches.pop()
        gain, splits = gain + more_gain, splits + more_splits
    node.worth = gain / splits
    return [*branches, (node.worth, gain, splits)]


def prune(node: Node, price: float) -> Node:
    """Cut back, in place, every branch that is not worth its price per leaf."""
    if node.worth <= price:
        node.split, node.children = None, ()
    for child in node.children:
        prune(child, price)
    return node


def grow_and_prune(
    grow: Callable[[NDArray], Node],
    loss: Callable[[float, NDArray], NDArray],
    values: NDArray,
    folds: Folds,
    one_se: bool,
) -> Node:
    """Grow on all rows, and keep the subtree that cross-validation prefers.

    `grow` takes the rows to grow on. `loss` takes a node's value and rows, and gives each its loss.
    With `one_se`, that is the smallest subtree within one standard error of the best.
    """
    count = values.shape[1]
    root = grow(np.arange(count))
    steps = np.unique([0, *(max(worth, 0) for worth, _, _ in weigh(root))])
    prices = np.append(np.sqrt(steps[:-1] * steps[1:]), np.inf)
    totals = np.zeros((2, len(prices)))  # of the losses, and of their squares

    def score(node: Node, rows: NDArray, open_prices: NDArray, scale: float) -> None:
        stops = open_prices & (node.worth <= prices * scale)
        losses = loss(node.value, rows)
        totals[:, stops] += [[losses.sum()], [losses @ losses]]
        for child, share in node.divide(values, rows) if (open_prices & ~stops).any() else ():
            score(child, share, open_prices & ~stops, scale)

    for kept, held_out in folds:
        weigh(tree := grow(kept))
        score(tree, held_out, np.ones(len(prices), bool), len(kept) / count)
    best = totals[0].argmin()
    slack = one_se * np.sqrt(max(totals[1, best] - totals[0, best] ** 2 / count, 0))
    return prune(root, prices[np.flatnonzero(totals[0] <= totals[0, best] + slack)[-1]])
