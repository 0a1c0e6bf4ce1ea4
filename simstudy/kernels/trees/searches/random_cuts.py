"""A forest's search: a few covariates, and a few random cuts of each."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, integer, method, step
from simstudy.kernels.trees import lanes
from simstudy.kernels.trees.candidates import LOWER_SLOT, SLOT_WIDTH, SLOTS, WIDTH, Candidates
from simstudy.kernels.trees.draws import FeatureDraws, below, next_bits, next_feature, restart
from simstudy.kernels.trees.growth import Visit
from simstudy.kernels.trees.nodes import SUBSET, Covariates, put_level

_ABSENT = -1
_NEARLY_ALL = 0.9  # a covariate with so many values for each row is treated as having no ties


class Slots(NamedTuple):
    """Candidates that wait for a sweep. A factor's masks pick bits out of a column of its own."""

    features: NDArray[np.int32]
    masks: NDArray[np.int32]  # by lane
    cuts: NDArray[np.int32]
    level_bits: NDArray[np.int32]  # by slot and level: a bit for each lane that sends it right
    row_bits: NDArray[np.int32]  # the same by slot and row
    lower_slot: tuple[int, int] = LOWER_SLOT


class RandomCuts(NamedTuple):
    draws: FeatureDraws
    n_cuts: int
    slots: Slots
    drawn: NDArray[np.int32]  # one covariate's cuts
    distinct: NDArray[np.int32]  # one of the node's rows for each value of one covariate
    example: NDArray[np.int32]  # by code: a row that has it while they are listed, else _ABSENT

    @classmethod
    def of(cls, covariates: Covariates, max_features: int, n_cuts: int) -> "RandomCuts":
        features, rows = covariates.codes.shape
        levels = covariates.most_levels
        slots = Slots(
            np.zeros(SLOTS, np.int32),
            np.zeros(WIDTH, np.int32),
            np.zeros(WIDTH, np.int32),
            np.zeros((SLOTS, levels), np.int32),
            np.zeros((SLOTS, rows if levels else 0), np.int32),
        )
        return cls(
            FeatureDraws.of(features, max_features),
            n_cuts,
            slots,
            np.zeros(n_cuts + SLOT_WIDTH, np.int32),
            np.empty(rows + 1, np.int32),
            np.full(covariates.sizes.max(), _ABSENT, np.int32),
        )

    @method
    def start_tree(self, criterion: Any, covariates: Covariates, rows: NDArray, seed: int) -> None:
        restart(self.draws, seed)

    @method
    def find_split(self, criterion: Any, covariates: Covariates, visit: Visit) -> None:
        if criterion.score_node(visit.rows):
            try_cuts(self, criterion, covariates, visit)

    @method
    def follow_split(
        self, criterion: Any, covariates: Covariates, visit: Visit, middle: int
    ) -> None:
        pass


@step
def try_cuts(search: RandomCuts, criterion: Any, covariates: Covariates, visit: Visit) -> None:
    """Give a node that has been scored the best of its candidates, if any gains."""
    best = np.float32(0)
    slot = in_use = 0
    for done in range(search.draws.per_node):
        feature = next_feature(search.draws, done)
        count, levels = _draw(search, covariates, feature, visit.rows)
        for first in range(0, max(count, 1), SLOT_WIDTH):
            taken = (1 << min(count - first, SLOT_WIDTH)) - 1
            if covariates.is_factor[index(feature)]:
                _fill_with_subsets(search, slot, covariates, feature, visit.rows, levels, first)
            else:
                _fill_with_cuts(search, slot, first)
            search.slots.features[index(slot)] = feature
            in_use |= taken << (slot * SLOT_WIDTH)
            slot += 1
            is_last = done + 1 == search.draws.per_node and first + SLOT_WIDTH >= count
            if slot == SLOTS or is_last:
                best = _sweep(search.slots, in_use, criterion, covariates, visit, best)
                slot = in_use = 0


@step
def _draw(
    search: RandomCuts, covariates: Covariates, feature: int, rows: NDArray
) -> tuple[int, int]:
    """Draw a number's cuts, or list a factor's levels. Returns how many candidates and values."""
    column, size = covariates.codes[index(feature)], integer(covariates.sizes[index(feature)])
    is_factor = covariates.is_factor[index(feature)]
    if not is_factor and size - 1 <= search.n_cuts:
        for cut in range(size - 1):
            search.drawn[cut] = cut + 1
        return size - 1, size
    if is_factor or size < _NEARLY_ALL * len(column):
        if size <= 2 * len(rows):
            values = _list_few_values(search, column, rows, size)
        else:
            values = _list_values(search, column, rows)
        if is_factor:
            return min(search.n_cuts, _divisions(values)), values
        rows = search.distinct[: values - 1]
    count = min(search.n_cuts, len(rows))
    # A systematic sample: each row has the same chance, and none comes twice.
    stride = integer(2.0**32 * len(rows) / max(count, 1))
    place = integer(stride * 2.0**-32 * next_bits(search.draws.generator))
    for cut in range(count):
        search.drawn[cut] = column[index(rows[index(place >> 32)])] + 1
        place += stride
    return count, len(rows)


@step
def _list_few_values(search: RandomCuts, column: NDArray, rows: NDArray, size: int) -> int:
    """As `_list_values`, but quicker where values repeat, since no row waits for another."""
    example = search.example
    for position in range(len(rows)):
        example[index(column[index(rows[position])])] = rows[position]
    count = 0
    for code in range(size):
        search.distinct[index(count)] = example[code]
        count += example[code] != _ABSENT
        example[code] = _ABSENT
    return count


@step
def _list_values(search: RandomCuts, column: NDArray, rows: NDArray) -> int:
    """Fill `distinct`, with the highest value last, and return how many there are."""
    distinct, example = search.distinct, search.example
    count = 0
    for position in range(len(rows)):
        row = distinct[index(count)] = rows[position]
        code = column[index(row)]
        count += example[index(code)] == _ABSENT
        example[index(code)] = row
    highest = 0
    for place in range(count):  # the code in the high half of a number, and its place in the low
        code = column[index(distinct[place])]
        highest = max(highest, (integer(code) << 32) + place)
        example[index(code)] = _ABSENT
    place, last = index(highest & 0xFFFFFFFF), index(count - 1)
    distinct[place], distinct[last] = distinct[last], distinct[place]
    return count


@step
def _divisions(levels: int) -> int:
    """The number of ways to divide levels in two, as far as it could matter."""
    return (1 << min(levels - 1, 40)) - 1


@step
def _fill_with_cuts(search: RandomCuts, slot: int, first: int) -> None:
    for lane in range(SLOT_WIDTH):
        at = index(slot * SLOT_WIDTH + lane)
        search.slots.masks[at], search.slots.cuts[at] = -1, search.drawn[index(first + lane)]


@step
def _fill_with_subsets(
    search: RandomCuts,
    slot: int,
    covariates: Covariates,
    feature: int,
    rows: NDArray,
    levels: int,
    first: int,
) -> None:
    """Divide the listed levels in every way if there are few enough, and otherwise at random."""
    slots, generator, column = search.slots, search.draws.generator, covariates.codes[feature]
    bits, row_bits = slots.level_bits[slot], slots.row_bits[slot]
    for level in range(covariates.sizes[feature]):  # even a level that the node lacks gets a side
        bits[level] = next_bits(generator)
    if _divisions(levels) <= search.n_cuts:
        for place in range(levels):
            word = 0
            for lane in range(SLOT_WIDTH):
                word |= (((first + lane + 1) >> place) & 1) << lane
            bits[column[search.distinct[place]]] = word
    else:
        divided = 0
        for place in range(levels):
            divided |= bits[column[search.distinct[place]]] ^ bits[column[search.distinct[0]]]
        bits[column[search.distinct[below(generator, levels)]]] ^= ~divided
    for position in range(len(rows)):
        row = index(rows[position])
        row_bits[row] = bits[index(column[row])]
    for lane in range(SLOT_WIDTH):
        at = index(slot * SLOT_WIDTH + lane)
        slots.masks[at], slots.cuts[at] = 1 << lane, 1


@step
def _candidates(slots: Slots, covariates: Covariates) -> Candidates:
    codes, _, is_factor = covariates
    first, second, third = slots.features[0], slots.features[1], slots.features[2]
    columns = (
        slots.row_bits[0] if is_factor[index(first)] else codes[index(first)],
        slots.row_bits[1] if is_factor[index(second)] else codes[index(second)],
        slots.row_bits[2] if is_factor[index(third)] else codes[index(third)],
    )
    masks, cuts = lanes.load(slots.masks, 0, WIDTH), lanes.load(slots.cuts, 0, WIDTH)
    return Candidates(columns, masks, cuts, slots.lower_slot)


@step
def _sweep(
    slots: Slots, in_use: int, criterion: Any, covariates: Covariates, visit: Visit, best: float
) -> float:
    """Give the node the best candidate in use if it gains more than `best`. Returns the gain."""
    if not in_use:
        return best
    columns, masks, cuts, lower_slot = candidates = _candidates(slots, covariates)
    if in_use & (masks > 0):
        left, gains = criterion.sweep_candidates(visit.rows, candidates)
    else:  # there is no factor, and the compiler drops masks that it knows to be full
        unmasked = Candidates(columns, lanes.repeat(np.int32(-1), WIDTH), cuts, lower_slot)
        left, gains = criterion.sweep_candidates(visit.rows, unmasked)
    least = visit.limits.min_samples_leaf
    allowed = in_use & (left >= least) & (left <= len(visit.rows) - least) & (gains < np.inf)
    gains = lanes.where(allowed, gains, 0)
    gain = lanes.largest(gains)
    if gain <= best:
        return best
    lane = index(lanes.first_lane(gains >= gain))
    slot = lane // index(SLOT_WIDTH)
    feature = slots.features[slot]
    visit.node.feature, visit.node.cut = feature, slots.cuts[lane]
    if covariates.is_factor[index(feature)]:
        visit.node.cut = SUBSET
        for level in range(covariates.sizes[feature]):
            put_level(visit.subset, level, slots.level_bits[slot, level] & slots.masks[lane] == 0)
    return gain
