"""Breiman's weakest links: the price per leaf at which each node of a tree is pruned."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel, step
from simstudy.kernels.trees.nodes import LEAF


class Links(NamedTuple):
    """By node. It is a leaf of the best subtree at prices from its `worth` up to its `limit`."""

    worth: NDArray[np.float64]
    limit: NDArray[np.float64]  # the least worth among its ancestors
    end: NDArray[np.int64]  # the first node after its descendants


def weakest_links(nodes: NDArray, costs: NDArray) -> Links:
    """`costs` has each node's loss on the training rows, as a leaf."""
    links = Links(np.zeros(len(nodes)), np.full(len(nodes), np.inf), np.empty(len(nodes), np.int64))
    _weigh(nodes, costs, links)
    return links


@kernel
def _weigh(nodes: NDArray, costs: NDArray, links: Links) -> None:
    for number in range(len(nodes) - 1, -1, -1):
        if nodes[number].feature == LEAF:
            links.end[number] = number + 1
            continue
        links.end[number] = links.end[nodes[number].right]
        price, previous = 0.0, -1.0
        while price > previous:  # it rises to the greatest gain per split of any part of the branch
            previous = price
            price = max(price, _gain_per_split(nodes, costs, links, number, price))
        links.worth[number] = price
    for number in range(len(nodes)):
        if nodes[number].feature != LEAF:
            limit = min(links.limit[number], links.worth[number])
            links.limit[number + 1] = links.limit[nodes[number].right] = limit


@step
def _gain_per_split(nodes: NDArray, costs: NDArray, links: Links, top: int, price: float) -> float:
    """Of a branch, once all below its top that is not worth the price has been cut back."""
    gain, splits, number = costs[top], 1, top + 1
    while number < links.end[top]:
        if links.worth[number] > price:
            splits, number = splits + 1, number + 1
        else:
            gain, number = gain - costs[number], links.end[number]
    return gain / splits
