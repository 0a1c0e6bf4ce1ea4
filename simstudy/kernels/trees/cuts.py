"""Draw a node's candidate splits as randomForestSRC does: a few covariates, a few cuts of each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.draws import below, next_below
from simstudy.kernels.trees.every_cut import Scan, best_cut
from simstudy.kernels.trees.lanes import WIDTH
from simstudy.kernels.trees.logrank import Candidates, Scores

UNTIED, TIED, FACTOR = 0, 1, 2  # the kinds of covariate
SUBSETS = 255  # of a factor's levels, when every cut is asked for: all, up to nine levels
MAX_LEVELS = 31  # one bit of a positive int32 for each level


class Urn(NamedTuple):
    """Work space for drawing."""

    generator: NDArray[np.uint64]
    features: NDArray[np.int32]  # a permutation of the covariates
    distinct: NDArray[np.int32]  # one of a node's rows for each value, or else its levels
    seen: NDArray[np.int64]  # by code or position: the last visit that met it
    visit: NDArray[np.int64]  # one counter


def empty_urn(features: int, rows: int) -> Urn:
    return Urn(
        np.zeros(1, np.uint64),
        np.empty(features, np.int32),
        np.empty(rows + MAX_LEVELS, np.int32),
        np.zeros(rows, np.int64),
        np.zeros(1, np.int64),
    )


@step
def restart(urn: Urn, seed: int) -> None:
    """Make what follows depend on the seed alone."""
    urn.generator[0] = seed
    for feature in range(len(urn.features)):
        urn.features[feature] = feature


@step
def draw_candidates(
    training: Any,
    rows: NDArray,
    rules: Any,
    scores: Scores,
    scan: Scan,
    urn: Urn,
    candidates: Candidates,
) -> int:
    """Fill `candidates` with splits of some covariates, and return how many blocks they take."""
    codes, kinds, cuts = training.codes, training.kinds, rules.cuts
    for block in range(len(candidates.features)):
        lanes.store(candidates.mask, block, lanes.repeat_integer(-1))
        lanes.store(candidates.cut, block, lanes.repeat_integer(0))
    filled = 0
    for drawn in range(rules.features):
        feature = _next_feature(urn, drawn)
        masks, thresholds = candidates.mask[filled:], candidates.cut[filled:]
        if kinds[feature] == FACTOR:
            count = _draw_subsets(codes[feature], rows, cuts or SUBSETS, urn, masks, thresholds)
        elif not cuts:  # the best of all its cuts stands for the covariate
            thresholds[0] = best_cut(codes[feature], rows, scores, rules.min_samples_leaf, scan)
            count = 1
        elif kinds[feature] == TIED:
            distinct = urn.distinct[: _one_row_per_value(codes[feature], rows, urn)]
            count = _draw_cuts(codes[feature], distinct, cuts, urn, thresholds)
        else:
            count = _draw_cuts(codes[feature], rows, cuts, urn, thresholds)
        filled = _claim_lanes(candidates.features, feature, filled, count)
    return (filled + WIDTH - 1) // WIDTH


@step
def _claim_lanes(features: NDArray, feature: int, start: int, count: int) -> int:
    """Note whose cuts the next `count` lanes hold, and return where the next may start."""
    block, offset = divmod(start, WIDTH)
    if count and offset:  # the block is shared, and a third covariate cannot join it
        features[block, 1], features[block, 2] = feature, offset
        block += 1
    first_free = block * WIDTH
    while block * WIDTH < start + count and count:
        features[block, 0], features[block, 1], features[block, 2] = feature, feature, WIDTH
        block += 1
    return max(start + count, first_free)


@step
def _next_feature(urn: Urn, drawn: int) -> int:
    """The next step of a Fisher-Yates shuffle."""
    features, chosen = urn.features, drawn + below(urn.generator, len(urn.features) - drawn)
    features[drawn], features[chosen] = features[chosen], features[drawn]
    return features[drawn]


@step
def _one_row_per_value(column: NDArray, rows: NDArray, urn: Urn) -> int:
    visit = urn.visit[0] = urn.visit[0] + 1
    count = 0
    for position in range(len(rows)):
        row = urn.distinct[index(count)] = rows[position]
        code = index(column[index(row)])
        count += urn.seen[code] != visit
        urn.seen[code] = visit
    return count


@step
def _draw_cuts(column: NDArray, rows: NDArray, cuts: int, urn: Urn, thresholds: NDArray) -> int:
    """Cut just above the values of some of `rows`, which are distinct, but never the largest."""
    visit = urn.visit[0] = urn.visit[0] + 1
    count = min(cuts, len(rows) - 1)
    _draw_unseen(column, rows, urn, visit, thresholds[:count])
    highest = 0
    for cut in thresholds[:count]:
        highest = max(highest, cut)
    for row in rows:
        if column[index(row)] >= highest:
            return count
    for lane in range(count):  # the largest value was drawn, so another takes its place
        if thresholds[lane] == highest:
            _draw_unseen(column, rows, urn, visit, thresholds[lane : lane + 1])
    return count


@step
def _draw_unseen(column: NDArray, rows: NDArray, urn: Urn, visit: int, thresholds: NDArray) -> None:
    """Fill `thresholds` from rows that this visit has not drawn yet. A repeat is overwritten."""
    word, lane = urn.generator[0], 0
    while lane < len(thresholds):
        word, position = next_below(word, len(rows))
        thresholds[index(lane)] = column[index(rows[index(position)])] + 1
        lane += urn.seen[index(position)] != visit
        urn.seen[index(position)] = visit
    urn.generator[0] = word


@step
def _draw_subsets(
    column: NDArray, rows: NDArray, cuts: int, urn: Urn, masks: NDArray, thresholds: NDArray
) -> int:
    """Divide the levels in two: in every way if there are at most `cuts`, otherwise at random."""
    present = levels = 0
    for position in range(len(rows)):
        present |= column[index(rows[position])]
    for level in range(MAX_LEVELS):
        urn.distinct[levels] = 1 << level
        levels += (present >> level) & 1
    divisions = (1 << (levels - 1)) - 1  # the last level always goes left
    for lane in range(min(cuts, divisions)):
        division = 1 + (lane if divisions <= cuts else below(urn.generator, divisions))
        masks[lane], thresholds[lane] = 0, 1
        for level in range(levels - 1):
            masks[lane] |= urn.distinct[level] * ((division >> level) & 1)
    return min(cuts, divisions)
