"""Grow trees in turn, each on what the earlier ones left (docs/methods.md, "Boosting")."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import generic_kernel, index, step
from simstudy.kernels.trees.criteria.newton_step import COUNT, TERMS, NewtonStep, leaf_step
from simstudy.kernels.trees.draws import lot_of
from simstudy.kernels.trees.growth import Limits, grow_tree
from simstudy.kernels.trees.nodes import LEAF, Covariates, Trees
from simstudy.kernels.trees.partition import Partition
from simstudy.kernels.trees.searches.histograms import Histograms

_LARGEST_RATIO = 1e140  # so that no sum or product of ratios overflows


class Schedule(NamedTuple):
    seeds: NDArray[np.uint64]  # one for each tree
    learning_rate: float
    sample_size: int


def boost(
    loss: Any,
    search: Histograms,
    criterion: NewtonStep,
    covariates: Covariates,
    limits: Limits,
    schedule: Schedule,
    ratios: NDArray,
) -> Trees:
    """Grow a tree from each seed. `ratios` holds exp(score) by row, and is updated."""
    count, nodes = len(schedule.seeds), limits.most_nodes(len(ratios))
    trees = Trees.empty(count, nodes, covariates, np.empty((count, 0), np.int32))
    values, partition = np.empty(count * nodes), Partition.empty(len(ratios))
    _boost(loss, search, criterion, covariates, limits, schedule, ratios, partition, trees, values)
    return trees.trimmed()._replace(steps=values[: trees.n_leaves].copy())


@generic_kernel
def _boost(
    loss: Any,
    search: Histograms,
    criterion: NewtonStep,
    covariates: Covariates,
    limits: Limits,
    schedule: Schedule,
    ratios: NDArray,
    partition: Partition,
    trees: Trees,
    values: NDArray,
) -> None:
    rows = partition.rows[: len(ratios)]
    for tree, seed in enumerate(schedule.seeds):
        loss.fill_terms(ratios, criterion.terms)
        if not tree or schedule.sample_size < len(rows):
            _draw_sample(seed, schedule.sample_size, criterion.terms)
        for row in range(len(rows)):
            rows[row] = row
        search.start_tree(criterion, covariates, rows, seed)
        grow_tree(search, criterion, covariates, limits, partition, len(rows), trees, tree)
        for node in trees.nodes[trees.first_node[tree] : trees.first_node[tree + 1]]:
            if node.feature == LEAF:
                in_leaf = rows[node.start : node.stop]
                value = schedule.learning_rate * leaf_step(criterion, in_leaf)
                values[trees.first_leaf[tree] + node.leaf] = value
                _multiply(ratios, in_leaf, math.exp(value))


@step
def _draw_sample(seed: int, size: int, terms: NDArray) -> None:
    """A row that is left out still goes down the tree, but adds nothing to any sum."""
    wanted = size
    for row in range(len(terms)):
        drawn = lot_of(seed, row, len(terms)) < wanted
        wanted -= drawn
        terms[row, COUNT] = 1
        for term in range(TERMS):
            terms[row, term] *= drawn


@step
def _multiply(ratios: NDArray, rows: NDArray, factor: float) -> None:
    for position in range(len(rows)):
        row = index(rows[position])
        ratios[row] = min(max(ratios[row] * factor, 1 / _LARGEST_RATIO), _LARGEST_RATIO)
