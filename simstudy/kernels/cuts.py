"""Draw a node's candidate splits as randomForestSRC does: a few covariates, a few cuts of each."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, step
from simstudy.kernels.draws import below
from simstudy.kernels.lanes import WIDTH
from simstudy.kernels.logrank import Candidates

UNTIED, TIED, FACTOR = 0, 1, 2  # the kinds of covariate
MAX_LEVELS = 31  # one bit of a positive int32 for each level


class Urn(NamedTuple):
    """Work space for drawing."""

    generator: NDArray[np.uint64]
    features: NDArray[np.int32]  # a permutation of the covariates
    values: NDArray[np.int32]  # the distinct codes of one covariate in one node
    seen: NDArray[np.int64]  # by code: the last visit that met it
    visit: NDArray[np.int64]  # one counter


def empty_urn(features: int, rows: int) -> Urn:
    return Urn(
        np.zeros(1, np.uint64),
        np.arange(features, dtype=np.int32),
        np.empty(rows + MAX_LEVELS, np.int32),
        np.zeros(rows, np.int64),
        np.zeros(1, np.int64),
    )


@step
def draw_candidates(
    codes: NDArray,
    kinds: NDArray,
    rows: NDArray,
    features: int,
    cuts: int,
    urn: Urn,
    candidates: Candidates,
) -> int:
    """Fill `candidates` with up to `cuts` splits of each of `features` covariates; count blocks."""
    blocks = 0
    for drawn in range(features):
        feature = _take(urn.generator, urn.features, drawn, len(urn.features))
        masks, thresholds = candidates.mask[blocks * WIDTH :], candidates.cut[blocks * WIDTH :]
        for lane in range(_blocks(cuts) * WIDTH):
            masks[lane] = thresholds[lane] = -1
        if kinds[feature] == FACTOR:
            count = _draw_subsets(codes[feature], rows, cuts, urn, masks, thresholds)
        else:
            count = _draw_cuts(codes[feature], rows, kinds[feature] == TIED, cuts, urn, thresholds)
        for _ in range(_blocks(min(cuts, count))):
            candidates.feature[blocks] = feature
            blocks += 1
    return blocks


@step
def _blocks(cuts: int) -> int:
    return (cuts + WIDTH - 1) // WIDTH


@step
def _take(generator: NDArray, values: NDArray, taken: int, count: int) -> int:
    """The next step of a Fisher-Yates shuffle of `values[:count]`."""
    here, chosen = index(taken), index(taken + below(generator, count - taken))
    values[here], values[chosen] = values[chosen], values[here]
    return values[here]


@step
def _draw_cuts(
    column: NDArray, rows: NDArray, tied: bool, cuts: int, urn: Urn, thresholds: NDArray
) -> int:
    """Draw from the node's distinct values but the largest, and return how many there are."""
    values, count, largest = urn.values, 0, np.int32(0)
    if tied:
        urn.visit[0] += 1
        visit = urn.visit[0]
        for position in range(len(rows)):
            code = column[index(rows[position])]
            values[index(count)], largest = code, max(largest, code)
            count += urn.seen[index(code)] != visit
            urn.seen[index(code)] = visit
    else:
        count = len(rows)
        for position in range(count):
            code = column[index(rows[position])]
            values[position], largest = code, max(largest, code)
    count -= 1  # the last value stays out of the draw, and stands in for the largest
    for lane in range(min(cuts, count)):
        code = _take(urn.generator, values, lane, count)
        thresholds[lane] = values[count] if code == largest else code
    return count


@step
def _draw_subsets(
    column: NDArray, rows: NDArray, cuts: int, urn: Urn, masks: NDArray, thresholds: NDArray
) -> int:
    """Divide the levels in two: in every way if there are at most `cuts`, otherwise at random."""
    present = levels = 0
    for position in range(len(rows)):
        present |= column[index(rows[position])]
    for level in range(MAX_LEVELS):
        urn.values[levels] = 1 << level
        levels += (present >> level) & 1
    divisions = (1 << (levels - 1)) - 1  # the last level always goes left
    for lane in range(min(cuts, divisions)):
        division = 1 + (lane if divisions <= cuts else below(urn.generator, divisions))
        masks[lane] = thresholds[lane] = 0
        for level in range(levels - 1):
            masks[lane] |= urn.values[level] * ((division >> level) & 1)
    return divisions
