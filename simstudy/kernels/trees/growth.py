"""Grow log-rank survival trees.

Training rows come in order of falling time, and a stable partition keeps every node so.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, kernel, step
from simstudy.kernels.trees.cuts import SUBSETS, Urn, draw_candidates, empty_urn, restart
from simstudy.kernels.trees.draws import draw_rows
from simstudy.kernels.trees.every_cut import Scan, empty_scan, fill_quiet_rows
from simstudy.kernels.trees.grove import (
    JUMP,
    LEAF,
    NODE,
    Grove,
    Walk,
    descend,
    empty_walk,
    pending,
    push,
)
from simstudy.kernels.trees.lanes import WIDTH
from simstudy.kernels.trees.logrank import (
    Candidates,
    Scores,
    count_deaths,
    empty_candidates,
    empty_scores,
    rows_before_events,
    score_candidates,
    score_rows,
)


class Training(NamedTuple):
    """The training data, in order of falling time, with events last among ties."""

    codes: NDArray[np.int32]  # covariates by rows
    kinds: NDArray[np.int8]  # of each covariate
    time: NDArray[np.int32]  # the rank among the distinct times
    event: NDArray[np.int8]
    tied: bool  # whether two events can share a time
    order: NDArray[np.int64]  # each row's position in the data as given

    @classmethod
    def of(cls, codes: NDArray, kinds: NDArray, time: NDArray, event: NDArray) -> "Training":
        """From rows in any order."""
        order, rank = np.lexsort((event, -time)), np.unique(time, return_inverse=True)[1]
        tied = len(np.unique(rank[event])) < np.count_nonzero(event)
        sorted_codes = np.ascontiguousarray(codes[:, order], np.int32)
        return cls(
            sorted_codes,
            kinds,
            rank[order].astype(np.int32),
            event[order].astype(np.int8),
            bool(tied),
            order,
        )


class Rules(NamedTuple):
    """How a tree is grown."""

    sample_size: int
    min_samples_split: int
    min_samples_leaf: int
    features: int
    cuts: int  # 0 for every cut
    replace: bool = False


def out_of_bag(seed: int, rules: Rules, rows: int) -> NDArray:
    """The positions of the training rows that the tree of this seed did not see."""
    _draw_rows(
        np.array([seed], np.uint64),
        rows,
        rules.replace,
        bag := np.empty(rules.sample_size, np.int32),
    )
    return np.flatnonzero(np.bincount(bag, minlength=rows) == 0)


@kernel
def _draw_rows(generator: NDArray, rows: int, replace: bool, bag: NDArray) -> None:
    draw_rows(generator, rows, replace, bag)


def grow(training: Training, rules: Rules, seeds: NDArray[np.uint64]) -> Grove:
    """Grow one tree from each seed."""
    features, rows = training.codes.shape
    room = len(seeds) * rules.sample_size
    grove = Grove(
        np.empty(len(seeds) + 1, np.int32), np.empty(2 * room, NODE), np.empty(room, JUMP)
    )
    jumps = _grow_trees(
        training,
        rules,
        seeds,
        grove,
        empty_walk(rules.sample_size),
        empty_scores(rules.sample_size),
        empty_candidates(rules.features * -(-(rules.cuts or SUBSETS) // WIDTH)),
        empty_scan(0 if rules.cuts else rules.sample_size),
        empty_urn(features, rows),
    )
    grove.nodes.resize(grove.starts[-1], refcheck=False)  # hand the spare room back, with no copy
    grove.jumps.resize(jumps, refcheck=False)
    return grove


@kernel
def _grow_trees(
    training: Training,
    rules: Rules,
    seeds: NDArray,
    grove: Grove,
    walk: Walk,
    scores: Scores,
    candidates: Candidates,
    scan: Scan,
    urn: Urn,
) -> int:
    jumps = grove.starts[0] = 0
    for tree in range(len(seeds)):
        restart(urn, seeds[tree])
        draw_rows(urn.generator, len(training.time), rules.replace, walk.rows)
        nodes, count = grove.nodes[grove.starts[tree] :], 1
        depth = push(walk, 0, 0, 0, len(walk.rows))
        while depth:
            depth -= 1
            number, start, stop = pending(walk, depth)
            node, rows = nodes[number], walk.rows[start:stop]
            node.feature, node.mask, node.cut, node.left, node.first = LEAF, 0, 0, 0, jumps
            large = len(rows) >= rules.min_samples_split
            quiet = rows_before_events(training.event, rows) if large else len(rows)
            if quiet < len(rows):
                residual = score_rows(
                    training.time, training.event, training.tied, rows, quiet, scores
                )
                fill_quiet_rows(scores, 0 if rules.cuts else quiet, residual)
                blocks = draw_candidates(training, rows, rules, scores, scan, urn, candidates)
                score_candidates(training.codes, rows, quiet, residual, scores, candidates, blocks)
                _choose_split(candidates, blocks, len(rows), rules.min_samples_leaf, node)
            if node.feature == LEAF:
                jumps += _record_jumps(training, rows, scores, grove.jumps[jumps:])
            else:
                node.left, count = count, count + 2
                depth = descend(walk, depth, node, training.codes, start, stop)
            node.last = jumps
        grove.starts[tree + 1] = grove.starts[tree] + count
    return jumps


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
        features = candidates.features[lane // WIDTH]
        node.feature = features[0] if lane % WIDTH < features[2] else features[1]
        node.mask, node.cut = candidates.mask[lane], candidates.cut[lane]


@step
def _record_jumps(training: Training, rows: NDArray, scores: Scores, jumps: NDArray) -> int:
    if training.tied:
        count_deaths(training.time, training.event, rows, 0, scores)
    count = 0
    for position in range(len(rows)):
        jump, row = jumps[index(count)], index(rows[index(position)])
        jump.time = training.time[row]
        jump.deaths = scores.deaths[index(position)] if training.tied else training.event[row]
        jump.at_risk = position + 1
        count += jump.deaths > 0
    return count
