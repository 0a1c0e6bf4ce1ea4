"""Grow trees in turn, each on what the earlier ones left (docs/methods.md, "Boosting")."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import generic_kernel, index, step
from simstudy.kernels.trees.criteria.newton_step import (
    COUNT,
    RESIDUAL,
    TERMS,
    WEIGHT,
    NewtonStep,
    leaf_step,
)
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


class Progress(NamedTuple):
    """One fit so far. Any rows that it holds out go down each tree, and judge it."""

    ratios: NDArray  # exp(score), by row
    held_out: NDArray[np.intp]
    judges: NDArray  # by row: the RESIDUAL and WEIGHT of one that is held out, and else zeros

    @classmethod
    def of(cls, rows: int, start: float, held_out: NDArray | None = None) -> "Progress":
        held_out = np.empty(0, np.intp) if held_out is None else held_out
        return cls(np.full(rows, math.exp(start)), held_out, np.zeros((rows, 2)))


def boost(
    loss: Any,
    search: Histograms,
    criterion: NewtonStep,
    covariates: Covariates,
    limits: Limits,
    schedule: Schedule,
    progress: Progress,
) -> tuple[Trees, NDArray]:
    """A tree from each seed, with the fall in the held-out loss that it brings, to second order."""
    count, rows = len(schedule.seeds), len(progress.ratios)
    nodes = limits.most_nodes(rows)
    trees = Trees.empty(count, nodes, covariates, np.empty((count, 0), np.int32))
    trees, gains = trees._replace(steps=np.empty(count * nodes)), np.zeros(count)
    partition = Partition.empty(rows)
    _boost(loss, search, criterion, covariates, limits, schedule, progress, partition, trees, gains)
    return trees.trimmed()._replace(steps=trees.steps[: trees.n_leaves].copy()), gains


@generic_kernel
def _boost(
    loss: Any,
    search: Histograms,
    criterion: NewtonStep,
    covariates: Covariates,
    limits: Limits,
    schedule: Schedule,
    progress: Progress,
    partition: Partition,
    trees: Trees,
    gains: NDArray,
) -> None:
    ratios = progress.ratios
    rows = partition.rows[: len(ratios)]
    for tree, seed in enumerate(schedule.seeds):
        loss.fill_terms(ratios, criterion.terms)
        for row in progress.held_out:
            for term in (RESIDUAL, WEIGHT):
                progress.judges[row, term] = criterion.terms[row, term]
        if not tree or schedule.sample_size < len(rows):
            _draw_sample(seed, schedule.sample_size, criterion.terms)
        for row in progress.held_out:
            for term in range(TERMS):
                criterion.terms[row, term] = 0
        for row in range(len(rows)):
            rows[row] = row
        search.start_tree(criterion, covariates, rows, seed)
        grow_tree(search, criterion, covariates, limits, partition, len(rows), trees, tree)
        for node in trees.nodes[trees.first_node[tree] : trees.first_node[tree + 1]]:
            if node.feature == LEAF:
                in_leaf = rows[node.start : node.stop]
                value = schedule.learning_rate * leaf_step(criterion, in_leaf)
                trees.steps[trees.first_leaf[tree] + node.leaf] = value
                if len(progress.held_out):
                    gains[tree] += _gain(progress.judges, in_leaf, value)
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
def _gain(judges: NDArray, rows: NDArray, value: float) -> float:
    residual = weight = 0.0
    for position in range(len(rows)):
        residual += judges[index(rows[position]), RESIDUAL]
        weight += judges[index(rows[position]), WEIGHT]
    return value * (residual - value * weight / 2)


@step
def _multiply(ratios: NDArray, rows: NDArray, factor: float) -> None:
    for position in range(len(rows)):
        row = index(rows[position])
        ratios[row] = min(max(ratios[row] * factor, 1 / _LARGEST_RATIO), _LARGEST_RATIO)
