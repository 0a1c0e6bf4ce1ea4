"""A Fenwick tree: running sums that take O(log n) to change or to read. It has n + 1 elements."""

from numpy.typing import NDArray

from simstudy.kernels.compile import index, step


@step
def add(tree: NDArray, position: int, amount: float) -> None:
    position += 1
    while position < len(tree):
        tree[index(position)] += amount
        position += position & -position


@step
def sum_below(tree: NDArray, position: int) -> float:
    total = 0.0
    while position:
        total += tree[index(position)]
        position &= position - 1
    return total
