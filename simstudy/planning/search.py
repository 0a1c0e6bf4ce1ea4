"""The search for one model's size. It asks for simulated studies and is sent their values.

It brackets the size by doubling, spends its replicates on either side of the crossing, and then
verifies the answer on fresh ones. It knows nothing of how or where studies are simulated.
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from simstudy.metrics.rates import Z_95
from simstudy.planning.aim import Aim, Bound
from simstudy.planning.crossing import Crossing, crossing
from simstudy.planning.summary import Status

SMALLEST = 10
VERIFICATION = 300
_ROUNDS = (30, 50, 70, *[100] * 9)  # replicates at each of three sizes
_ENOUGH, _PLENTY = 700, 1800  # replicates near the crossing
_SHARE_ERROR = 0.0165  # so that an assurance 0.05 from the goal is three SEs away
_LARGEST_TEST = 2**19
_NOISE_SHARE = 0.1  # of a target's variance, at most, from the test data
_TIGHT = math.log(1.1)


class Request(NamedTuple):
    size: int
    replicates: range
    test_ratio: int = 4

    @property
    def test_rows(self) -> int:
        """A power of two, as quasi-random test data need to be at their most even."""
        return min(2 ** math.ceil(math.log2(self.test_ratio * max(self.size, 1024))), _LARGEST_TEST)


class SearchResult(NamedTuple):
    status: Status
    n: int | None = None
    interval: tuple[int | None, int | None] | None = None  # None: beyond the sizes searched
    verification: NDArray | None = None  # the values of fresh studies of that size
    ceiling: tuple[tuple[Bound, float], ...] = ()  # the targets that a very large fit misses
    noisy: bool = False  # even the largest test data add noise, so `n` may be too large


T = TypeVar("T")
Steps = Generator[list[Request], list[np.ndarray], T]


@dataclass
class Search:
    aim: Aim
    start: int
    limit: int
    very_large: int | None = None  # for a model with a fixed number of parameters
    used: int = field(default=0, init=False)
    test_ratio: int = field(default=4, init=False)

    def run(self) -> Steps[SearchResult]:
        if self.very_large and (finding := (yield from self._ceiling(self.very_large))):
            return finding
        guess = yield from self._bracket()
        if isinstance(guess, SearchResult):
            return guess
        quiet = yield from self.enlarge_test_data(round(math.exp(guess)))
        return (yield from self._refine(guess))._replace(noisy=not quiet)

    def simulate(self, sizes: list[int], count: int) -> Steps[list[NDArray]]:
        """Every request has replicates of its own, so that all the studies are independent."""
        starts = range(self.used + 1, self.used + 1 + count * len(sizes), count)
        self.used += count * len(sizes)
        return (
            yield [
                Request(size, range(first, first + count), self.test_ratio)
                for size, first in zip(sizes, starts, strict=True)
            ]
        )

    def _ceiling(self, size: int) -> Steps[SearchResult | None]:
        """A miss must recur in three very large fits, lest it be chance.

        It is no ceiling if it is under half of the miss at a quarter of the size. Power has none,
        and a fit with no value shows none, as it may be too large to compute.
        """
        bounds = self.aim.bounds
        values, missed = np.empty((0, len(bounds) + 1)), []
        for count in (1, 2):
            values = np.vstack([values, *(yield from self.simulate([size], count))])
            missed = [
                at
                for at, (bound, column) in enumerate(zip(bounds, values.T, strict=False))
                if not (bound.power or bound.holds(column).any() or np.isnan(column).all())
            ]
            if not missed:
                return None
        (smaller,) = yield from self.simulate([size // 4], 3)
        ceiling = tuple(
            (bounds[at], float(np.nanmean(values[:, at])))
            for at in missed
            if not bounds[at].shortfall(smaller[:, at]) > 2 * bounds[at].shortfall(values[:, at])
        )
        return SearchResult("unreachable", ceiling=ceiling) if ceiling else None

    def _bracket(self) -> Steps[float | SearchResult]:
        """A first guess at the log size: double until the aim are met, or halve until not."""
        size, verdicts, undefined = min(max(self.start, SMALLEST), self.limit), {}, 0
        while True:
            (values,) = yield from self.simulate([size], 6)
            if not self._short(values):
                values = np.vstack([values, *(yield from self.simulate([size], 24))])
            undefined = undefined + 1 if np.isnan(values[:, :-1]).all(axis=0).any() else 0
            if undefined == 5 or (undefined and size == self.limit):
                return SearchResult("undefined")
            if size == self.limit and self._short(values):
                return SearchResult("beyond_limit")
            met = verdicts[size] = self.aim.reached(values)
            following = max(size // 2, SMALLEST) if met else min(2 * size, self.limit)
            if following == size or len(set(verdicts.values())) == 2:
                return float(
                    np.log(list(verdicts)[-2:]).mean() if following != size else np.log(size)
                )
            size = following

    def enlarge_test_data(self, size: int) -> Steps[bool]:
        """Score the same fits on larger test data, until that changes next to nothing."""
        replicates, self.used = range(self.used + 1, self.used + 25), self.used + 24
        noise = 0.0
        while True:
            requests = [Request(size, replicates, self.test_ratio * each) for each in (1, 4)]
            if requests[0].test_rows == requests[1].test_rows:
                return noise < 4 * _NOISE_SHARE
            smaller, larger = yield requests
            pairs = zip(self.aim.bounds, smaller.T, larger.T, strict=False)
            shares = [
                _noise(one, other, spread_matters=self.aim.assurance is not None)
                for bound, one, other in pairs
                if bound.is_near(other) and np.isfinite(one - other).any()
            ]
            if (noise := max(shares, default=0)) <= _NOISE_SHARE:
                return True
            self.test_ratio *= 4

    def _refine(self, guess: float) -> Steps[SearchResult]:
        lowest, highest, step = math.log(SMALLEST), math.log(self.limit), 0.35
        sizes, values = np.empty(0), np.empty((0, len(self.aim.bounds) + 1))
        for count in _ROUNDS:
            centre = min(max(guess, lowest + step), highest - step)
            trio = [min(round(math.exp(centre + side * step)), self.limit) for side in (-1, 0, 1)]
            simulated = yield from self.simulate(trio, count)
            sizes, values = (
                np.append(sizes, np.repeat(np.log(trio), count)),
                np.vstack([values, *simulated]),
            )
            near = np.abs(sizes - centre) <= 2 * step + 0.06
            fit = crossing(sizes[near], self.aim.criteria(values[near]))
            if fit.at > highest and self._short(values[sizes >= highest - 0.01]):
                return SearchResult("beyond_limit")
            at_floor = bool(fit.at <= lowest and sizes.min() <= lowest + 0.01)
            inside = sizes[near].min() <= fit.at <= sizes[near].max()
            if (at_floor and near.sum() >= _ENOUGH / 3) or (
                inside and _precise(fit, int(near.sum()))
            ):
                n = SMALLEST if at_floor else min(math.ceil(math.exp(fit.at)), self.limit)
                (fresh,) = yield from self.simulate([n], VERIFICATION)
                if self._confirms(fresh, one_sided=at_floor):
                    ends = (
                        (None, n)
                        if at_floor
                        else (self._size(fit.lower, math.floor), self._size(fit.upper, math.ceil))
                    )
                    return SearchResult("ok", n, ends, fresh)
                sizes, values = (
                    np.append(sizes, [math.log(n)] * VERIFICATION),
                    np.vstack([values, fresh]),
                )
            guess = float(np.clip(fit.at, centre - 2 * step, centre + 2 * step))
            step = float(
                np.clip(0.7 / max(fit.steepness, 1e-9), step / 2, min(2 * step, 0.45)).clip(0.03)
            )
        return SearchResult("beyond_limit" if guess > highest - step else "unverified")

    def _short(self, values: NDArray) -> bool:
        """Whether these studies clearly miss a goal."""
        return len(values) > 0 and self.aim.excess(values) < -2.5

    def _confirms(self, fresh: NDArray, one_sided: bool) -> bool:
        """Whether the hardest goal lies in the fresh studies' 95% interval, or just below."""
        excess = self.aim.excess(fresh)
        return excess > -Z_95 and (one_sided or excess < 3)

    def _size(self, log_size: float, whole: Callable[[float], int]) -> int | None:
        return (
            whole(math.exp(log_size))
            if math.log(SMALLEST) <= log_size <= math.log(self.limit)
            else None
        )


def _precise(fit: Crossing, replicates: int) -> bool:
    tight = fit.upper - fit.lower <= 2 * _TIGHT and replicates >= _ENOUGH
    return fit.error <= _SHARE_ERROR and (tight or replicates >= _PLENTY)


def _noise(smaller: NDArray, larger: NDArray, spread_matters: bool) -> float:
    """What the smaller test data add to a target, as a share of its variance.

    An absolute error is also shifted by noise. A shift of a tenth of an SD counts as a tenth.
    """
    change = (smaller - larger)[np.isfinite(smaller - larger)]
    clear = change.mean() ** 2 > 9 * change.var() / len(change)
    return max(change.var() * spread_matters, 10 * change.mean() ** 2 * clear) / np.nanvar(larger)
