"""The search for one size. It asks for simulated studies, and is sent their values.

It brackets the size by doubling, spends its replicates on either side of the crossing, and then
verifies the size on fresh ones. It knows nothing of what is sized, or of how studies are simulated.
"""

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from simstudy.metrics.estimate import Z_95
from simstudy.planning.aim import Aim, Bound
from simstudy.planning.crossing import Crossing, crossing
from simstudy.planning.summary import Status

SMALLEST = 10
VERIFICATION = 300  # fresh studies

_RUNG = 12  # studies at each size of the bracket
_LONG_CLIMB = 32  # a size so many times the first suggests that none is enough
_MOST_ROUNDS = 14
_ROUGHLY_WITHIN = 1.07
_FINEST_ROUGHLY = 1.04
_WIDEST_STEP = 0.45  # between the log sizes of a round
_STEP_RISE = 0.28  # SDs of a study's margin, from one of a round's sizes to the next


class Effort(NamedTuple):
    """How precise a search should be, and how many studies it may spend on that."""

    within: float  # the factor by which the interval should reach to either side of the size
    smallest_round: int  # studies, over three sizes
    fewest: int  # studies near the crossing, before any verification
    plenty: int  # the same with the verification, beyond which no narrower interval is sought
    verification: int = 0  # fresh studies
    share_error: float = math.inf  # the SE of the assurance at the size that goes to be verified
    largest_round: int = 450
    growth: int = 2  # the most that a round can have, over the studies near the crossing so far

    @property
    def rough(self) -> "Effort":
        """For a size that only shows how the answer moves. It stops at few studies."""
        within = min(max(self.within, _FINEST_ROUGHLY), _ROUGHLY_WITHIN)
        fewest, plenty = self.fewest // 3, self.plenty // 9
        return self._replace(
            within=within, fewest=fewest, plenty=plenty, verification=0, share_error=math.inf
        )

    def studies_wanted(self, fit: Crossing, used: int) -> float:
        """Near the crossing, for a precise size and, once it is verified, a narrow interval."""
        for_size = used * (fit.error / self.share_error) ** 2 if self.share_error < 1 else 0
        half_width = (fit.upper - fit.lower) / 2 if fit.lower < fit.upper else 0.0
        for_interval = min(used * (half_width / math.log(self.within)) ** 2, self.plenty)
        return max(self.fewest, for_size, for_interval - self.verification)


FULL = Effort(1.11, 60, fewest=240, plenty=1800, verification=VERIFICATION, share_error=0.019)
# The width of an interval varies little from study to study, so its mean takes few.
FOR_MEAN_WIDTHS = Effort(1.04, 30, fewest=60, plenty=900, verification=100)


def to_precision(precision: float) -> Effort:
    """For a size that errs by more than `precision` in one search of a thousand.

    That is at 3.3 standard errors, and the interval reaches 2.15.
    """
    if (within := 1 + precision * 2.15 / 3.3) >= FULL.within:
        return FULL
    scale = (math.log(FULL.within) / math.log(within)) ** 2
    return FULL._replace(
        within=within,
        plenty=round(FULL.plenty * scale),
        verification=100 * round(VERIFICATION * math.sqrt(scale) / 100),
        largest_round=round(FULL.largest_round * scale),
        growth=5,
    )


class Request(NamedTuple):
    size: int
    replicates: range


class SearchResult(NamedTuple):
    status: Status
    n: int | None = None
    interval: tuple[int | None, int | None] | None = None  # None: beyond the sizes searched
    verification: NDArray | None = None  # the values of fresh studies of that size
    ceiling: tuple[tuple[Bound, float], ...] = ()  # the targets that a very large fit misses


T = TypeVar("T")
Steps = Generator[list[Request], list[np.ndarray], T]


@dataclass
class Search:
    aim: Aim
    start: int
    limit: int
    very_large: int | None = None  # for a model with a fixed number of parameters
    effort: Effort = FULL
    multiple: int = 1  # of which the answer must be one, so that its arms are whole
    studies: dict[int, NDArray] = field(default_factory=dict, init=False)  # their values, by size
    basis: list[Request] = field(default_factory=list, init=False)  # whose studies set the size
    _requests: list[Request] = field(default_factory=list, init=False)
    _replicates: int = field(default=0, init=False)
    _sought_ceiling: bool = field(default=False, init=False)

    def run(self) -> Steps[SearchResult]:
        guess = yield from self._bracket()
        if isinstance(guess, SearchResult):
            result = guess
        else:
            result = yield from self._refine(guess)
        if result.status in ("beyond_limit", "unverified"):
            return (yield from self._ceiling()) or result
        return result

    def _simulate(self, sizes: list[int], count: int) -> Steps[list[NDArray]]:
        """Every request has replicates of its own, so that all the studies are independent."""
        requests = []
        for size in sizes:
            first = self._replicates + 1
            self._replicates += count
            requests.append(Request(size, range(first, first + count)))
        self._requests += requests
        replies = yield requests
        for size, values in zip(sizes, replies, strict=True):
            self.studies[size] = np.vstack([self.studies.get(size, values[:0]), values])
        return replies

    def _bracket(self) -> Steps[float | SearchResult]:
        """A first guess at the log size: double until the aim is reached, or halve until not."""
        first = self._allowed(self.start)
        rungs = [first, self._allowed(2 * first)]
        while True:
            yield from self._simulate(sorted(set(rungs)), _RUNG)
            sizes = sorted(size for size, values in self.studies.items() if len(values) >= _RUNG)
            smallest, largest = sizes[0], sizes[-1]
            enough = [size for size in sizes if self.aim.reached(self.studies[size])]
            if enough == sizes and smallest > SMALLEST:
                rungs = [self._allowed(smallest / 2), self._allowed(smallest / 4)]
            elif enough:
                return self._first_guess(enough[0])
            elif self._is_undefined(sizes):
                return SearchResult("undefined")
            elif largest == self.limit:
                is_short = self._is_short(self.studies[largest])
                return SearchResult("beyond_limit") if is_short else math.log(largest)
            else:
                if largest >= _LONG_CLIMB * first and (ceiling := (yield from self._ceiling())):
                    return ceiling
                rungs = [self._allowed(2 * largest), self._allowed(4 * largest)]

    def _first_guess(self, enough: int) -> float:
        around = math.log(enough / math.sqrt(2))
        fit, _ = self._fit(around, half_width=1.1)
        return float(np.clip(fit.at, around - 0.35, around + 1))

    def _is_undefined(self, sizes: list[int]) -> bool:
        """Whether some target has no value at five sizes in a row, or at the limit."""
        lacking = [np.isnan(self.studies[size][:, :-1]).all(axis=0).any() for size in sizes]
        return lacking[-1] if sizes[-1] == self.limit else sum(lacking[-5:]) == 5

    def _ceiling(self) -> Steps[SearchResult | None]:
        """The targets that three very large fits all miss, if there are any.

        A miss is no ceiling if it is under half of that at a quarter of the size. Power has none,
        and a fit with no value shows none, as it may be too large to compute.
        """
        if not self.very_large or self._sought_ceiling:
            return None
        self._sought_ceiling = True
        for count in (1, 2):
            yield from self._simulate([self.very_large], count)
            large = self.aim.by_bound(self.studies[self.very_large])
            is_missed = [_always_misses(bound, values) for bound, values in large]
            if not any(is_missed):
                return None
        (smaller,) = yield from self._simulate([self.very_large // 4], 3)
        ceiling = []
        for (bound, values), before, missed in zip(large, smaller.T[:-1], is_missed, strict=True):
            if missed and not bound.shortfall(before) > 2 * bound.shortfall(values):
                ceiling.append((bound, float(np.nanmean(values))))
        return SearchResult("unreachable", ceiling=tuple(ceiling)) if ceiling else None

    def _refine(self, guess: float) -> Steps[SearchResult]:
        lowest = math.log(SMALLEST)
        highest = math.log(self.limit)
        step = 0.35
        count = self.effort.smallest_round
        for _ in range(_MOST_ROUNDS):
            centre = min(max(guess, lowest + step), highest - step)
            sizes = [self._allowed(math.exp(centre + side * step)) for side in (-1, 0, 1)]
            yield from self._simulate(sizes, math.ceil(count / 3))
            half_width = 1.6 * step + 0.06
            fit, near = self._fit(centre, half_width)
            if fit.at > highest and self._is_short(self.studies.get(self.limit)):
                return SearchResult("beyond_limit")

            lacking = self.effort.studies_wanted(fit, len(near)) - len(near)
            result = None
            if fit.at <= lowest and sizes[0] == SMALLEST and len(near) >= self.effort.fewest:
                result = yield from self._verify_smallest()
            elif near.min() <= fit.at <= near.max() and lacking <= 0.03 * len(near):
                result = yield from self._verify(math.ceil(math.exp(fit.at)), centre, half_width)
            if result:
                return result

            guess = float(np.clip(fit.at, centre - 2 * step, centre + 2 * step))
            step = _next_step(step, fit.steepness, guess)
            most: float = min(self.effort.growth * len(near), self.effort.largest_round)
            most = most if guess == fit.at else len(near) / 2
            count = round(max(self.effort.smallest_round, min(1.1 * lacking, most)))
        return SearchResult("beyond_limit" if guess > highest - step else "unverified")

    def _verify(self, n: int, centre: float, half_width: float) -> Steps[SearchResult | None]:
        """The fresh studies must not be clearly off the aim. They then help to set the interval."""
        crossing_at, n = n, self._allowed(math.ceil(n / self.multiple) * self.multiple)
        basis = [each for each in self._requests if abs(math.log(each.size) - centre) <= half_width]
        fresh = yield from self._fresh_studies(n)
        fit, _ = self._fit(centre, half_width)
        lower, upper = fit.ends
        is_on_aim = fresh is None or -Z_95 < self.aim.excess(fresh) < 3
        if not (is_on_aim and lower <= crossing_at <= upper):
            return None
        self.basis = basis
        return SearchResult("ok", n, interval_within(fit, self.limit), fresh)

    def _verify_smallest(self) -> Steps[SearchResult | None]:
        fresh = yield from self._fresh_studies(SMALLEST)
        if fresh is not None and self.aim.excess(fresh) <= -Z_95:
            return None
        return SearchResult("ok", SMALLEST, (None, SMALLEST), fresh)

    def _fresh_studies(self, n: int) -> Steps[NDArray | None]:
        if not self.effort.verification:
            return None
        (fresh,) = yield from self._simulate([n], self.effort.verification)
        return fresh

    def _fit(self, centre: float, half_width: float) -> tuple[Crossing, NDArray]:
        """The crossing, from the studies around a log size; and those studies' log sizes."""
        sizes = [size for size in self.studies if abs(math.log(size) - centre) <= half_width]
        log_sizes = np.repeat(np.log(sizes), [len(self.studies[size]) for size in sizes])
        values = np.vstack([self.studies[size] for size in sizes])
        return crossing(log_sizes, self.aim.criteria(values)), log_sizes

    def _is_short(self, values: NDArray | None) -> bool:
        """Whether these studies clearly miss the aim."""
        return values is not None and self.aim.excess(values) < -2.5

    def _allowed(self, size: float) -> int:
        return min(max(round(size), SMALLEST), self.limit)


def interval_within(fit: Crossing, limit: int) -> tuple[int | None, int | None]:
    """An end that lies beyond the sizes searched is None."""
    lower, upper = fit.ends
    return int(lower) if lower >= SMALLEST else None, int(upper) if upper <= limit else None


def _always_misses(bound: Bound, values: NDArray) -> bool:
    return not (bound.power or bound.holds(values).any() or np.isnan(values).all())


def _next_step(step: float, steepness: float, log_size: float) -> float:
    """Narrow where the curve is surely steep: close sizes could not correct a wrong slope."""
    wanted = _STEP_RISE / max(steepness, 1e-9)
    narrowest = max(0.02, math.exp(-log_size))
    return max(float(np.clip(wanted, step / 3, min(2 * step, _WIDEST_STEP))), narrowest)
