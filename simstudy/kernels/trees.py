"""Grow log-rank survival trees, and send rows down them.

Training rows come in order of falling time, and a stable partition keeps every node so. A leaf
keeps only its own event times, so that memory never grows with rows times event times.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, kernel, step
from simstudy.kernels.cuts import Urn, draw_candidates, empty_urn
from simstudy.kernels.draws import subsample
from simstudy.kernels.lanes import WIDTH
from simstudy.kernels.logrank import (
    Candidates,
    Scores,
    count_deaths,
    empty_candidates,
    empty_scores,
    score_candidates,
    score_rows,
)

LEAF = -1
# The right child follows the left. A leaf has LEAF as its feature, and jumps[first:last].
NODE = np.dtype([(name, np.int32) for name in ("feature", "mask", "cut", "left", "first", "last")])
JUMP = np.dtype([(name, np.int32) for name in ("time", "deaths", "at_risk")])


class Training(NamedTuple):
    """The training data, in order of falling time."""

    codes: NDArray[np.int32]  # covariates by rows
    kinds: NDArray[np.int8]  # of each covariate
    time: NDArray[np.int32]  # the rank among the distinct times
    event: NDArray[np.int8]


class Rules(NamedTuple):
    """How a tree is grown."""

    sample_size: int
    min_samples_split: int
    min_samples_leaf: int
    features: int
    cuts: int


class Grove(NamedTuple):
    """Some trees, stored end to end."""

    roots: NDArray[np.int32]
    nodes: NDArray
    jumps: NDArray


class _Walk(NamedTuple):
    """Work space for dividing rows among the nodes of a tree, depth first."""

    rows: NDArray[np.int32]
    spare: NDArray[np.int32]
    pending: NDArray[np.int32]  # a stack of (node, start, stop): the node holds rows[start:stop]


def _empty_walk(rows: int) -> _Walk:
    return _Walk(
        np.empty(rows, np.int32), np.empty(rows, np.int32), np.empty((rows + 2, 3), np.int32)
    )


def grow(training: Training, rules: Rules, seeds: NDArray[np.uint64]) -> Grove:
    """Grow one tree from each seed."""
    features, rows = training.codes.shape
    room = len(seeds) * rules.sample_size
    grove = Grove(np.empty(len(seeds), np.int32), np.empty(2 * room, NODE), np.empty(room, JUMP))
    nodes, jumps = _grow_trees(
        training,
        rules,
        seeds,
        grove,
        _empty_walk(rules.sample_size),
        empty_scores(rules.sample_size),
        empty_candidates(rules.features * -(-rules.cuts // WIDTH)),
        empty_urn(features, rows),
    )
    return Grove(grove.roots, grove.nodes[:nodes].copy(), grove.jumps[:jumps].copy())


def sum_predictions(
    grove: Grove, codes: NDArray, risk_weights: NDArray, passed: NDArray
) -> NDArray:
    """Sum over the trees each row's risk, in column 0, and its Kaplan-Meier survival, after it.

    Risk is the sum of a leaf's hazard increments, each times `risk_weights` at its time. `passed`
    rises, and holds for each asked time the number of distinct training times at or before it.
    """
    sums, leaf = np.zeros((codes.shape[1], 1 + len(passed))), np.empty(1 + len(passed))
    _sum_predictions(grove, codes, risk_weights, passed, _empty_walk(len(sums)), leaf, sums)
    return sums


@kernel
def _grow_trees(
    training: Training,
    rules: Rules,
    seeds: NDArray,
    grove: Grove,
    walk: _Walk,
    scores: Scores,
    candidates: Candidates,
    urn: Urn,
) -> tuple[int, int]:
    nodes = jumps = 0
    for tree in range(len(seeds)):
        urn.generator[0] = seeds[tree]
        for feature in range(len(urn.features)):
            urn.features[feature] = feature
        subsample(urn.generator, len(training.time), walk.rows)
        grove.roots[tree] = nodes
        depth = _push(walk, 0, nodes, 0, len(walk.rows))
        nodes += 1
        while depth:
            depth -= 1
            number, start, stop = _pending(walk, depth)
            node, rows = grove.nodes[number], walk.rows[start:stop]
            node.feature = LEAF
            node.mask = node.cut = node.left = 0
            node.first = jumps
            events = count_deaths(training.time, training.event, rows, scores)
            if events and len(rows) >= rules.min_samples_split:
                score_rows(training.event, rows, scores)
                blocks = draw_candidates(
                    training.codes,
                    training.kinds,
                    rows,
                    rules.features,
                    rules.cuts,
                    urn,
                    candidates,
                )
                score_candidates(training.codes, rows, scores, candidates, blocks)
                _choose_split(candidates, blocks, len(rows), rules.min_samples_leaf, node)
            if node.feature == LEAF:
                jumps += _record_jumps(training.time, rows, scores, grove.jumps[jumps:])
            else:
                node.left = nodes
                nodes += 2
                depth = _descend(walk, depth, node, training.codes, start, stop)
            node.last = jumps
    return nodes, jumps


@step
def _choose_split(candidates: Candidates, blocks: int, rows: int, least: int, node: Any) -> None:
    """Give the node its best candidate that leaves `least` rows on each side, if there is one."""
    fewest, most, best = np.float32(least), np.float32(rows - least), 0
    for lane in range(blocks * WIDTH):
        left, statistic = candidates.left_rows[lane], np.float32(candidates.chi_squared[lane])
        fits = (left >= fewest) & (left <= most) & (statistic < np.float32(np.inf))
        # Positive floats sort as their bits do, so one integer holds the statistic and its lane.
        best = max(best, fits * ((np.int64(statistic.view(np.int32)) << 32) + lane + 1))
    if best:
        lane = (best & 0xFFFFFFFF) - 1
        node.feature = candidates.feature[lane // WIDTH]
        node.mask, node.cut = candidates.mask[lane], candidates.cut[lane]


@step
def _record_jumps(time: NDArray, rows: NDArray, scores: Scores, jumps: NDArray) -> int:
    count = 0
    for position in range(len(rows)):
        jump = jumps[index(count)]
        jump.time = time[index(rows[position])]
        jump.deaths, jump.at_risk = scores.deaths[position], position + 1
        count += jump.deaths > 0
    return count


@step
def _push(walk: _Walk, depth: int, node: int, start: int, stop: int) -> int:
    """Put a node on the stack unless it is empty, and return the new depth."""
    walk.pending[depth, 0], walk.pending[depth, 1], walk.pending[depth, 2] = node, start, stop
    return depth + (stop > start)


@step
def _pending(walk: _Walk, depth: int) -> tuple[int, int, int]:
    return walk.pending[depth, 0], walk.pending[depth, 1], walk.pending[depth, 2]


@step
def _descend(walk: _Walk, depth: int, node: Any, codes: NDArray, start: int, stop: int) -> int:
    """Partition a node's rows, keeping their order, and put its children on the stack."""
    rows, column, mask, cut = walk.rows[start:stop], codes[node.feature], node.mask, node.cut
    left = 0
    for position in range(len(rows)):
        row = rows[position]
        rows[index(left)] = walk.spare[index(position - left)] = row
        left += (column[index(row)] & mask) <= cut
    right = rows[left:]
    for position in range(len(right)):
        right[position] = walk.spare[position]
    depth = _push(walk, depth, node.left + 1, start + left, stop)
    return _push(walk, depth, node.left, start, start + left)


@kernel
def _sum_predictions(
    grove: Grove,
    codes: NDArray,
    risk_weights: NDArray,
    passed: NDArray,
    walk: _Walk,
    leaf: NDArray,
    sums: NDArray,
) -> None:
    for root in grove.roots:
        for row in range(len(walk.rows)):
            walk.rows[row] = row
        depth = _push(walk, 0, root, 0, len(walk.rows))
        while depth:
            depth -= 1
            number, start, stop = _pending(walk, depth)
            node = grove.nodes[number]
            if node.feature == LEAF:
                _summarise_leaf(grove.jumps[node.first : node.last], risk_weights, passed, leaf)
                _add_leaf(leaf, walk.rows[start:stop], sums)
            else:
                depth = _descend(walk, depth, node, codes, start, stop)


@step
def _summarise_leaf(jumps: NDArray, risk_weights: NDArray, passed: NDArray, leaf: NDArray) -> None:
    risk, survival, asked = 0.0, 1.0, 0
    for later in range(len(jumps)):
        jump = jumps[index(len(jumps) - 1 - later)]
        while asked < len(passed) and passed[asked] <= jump.time:
            asked += 1
            leaf[asked] = survival
        hazard = jump.deaths / jump.at_risk
        risk += hazard * risk_weights[index(jump.time)]
        survival *= 1 - hazard
    leaf[0] = risk
    for column in range(asked + 1, len(leaf)):
        leaf[column] = survival


@step
def _add_leaf(leaf: NDArray, rows: NDArray, sums: NDArray) -> None:
    for column in range(len(leaf)):
        value = leaf[column]
        for position in range(len(rows)):
            sums[index(rows[position]), column] += value
