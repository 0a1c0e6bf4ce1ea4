"""How a size moves with the signal, which is the assumption that is least often known."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from simstudy.core.spec import changed
from simstudy.metrics.estimands import Estimand
from simstudy.planning.aim import Aim
from simstudy.planning.candidate import Candidate
from simstudy.planning.crossing import crossing
from simstudy.planning.findings import true_ratio
from simstudy.planning.preparation import Preparation, simulation_of, swept_fields
from simstudy.planning.search import (
    SMALLEST,
    Effort,
    Request,
    Search,
    SearchResult,
    Steps,
    interval_within,
)
from simstudy.planning.summary import OtherSignal, SampleSize
from simstudy.sources.simulator import Simulated

# A first guess at the size is this power of the factor: Schoenfeld's, and a typical one.
_FOR_POWER = -2
_FOR_A_MEASURE = -1.5
_FARTHEST = 8  # times the stated signal's size: how far the search goes
_MOST_REPLAYS = 3
_LONGEST_STEP = 0.7  # in log size, from one replay to the next. A search goes further for less
_NEAR = 0.6  # SDs of the studies' log sizes: further out, a crossing is too much extrapolated


@dataclass(frozen=True)
class Rescaled:
    """A candidate with every effect multiplied by a factor."""

    candidate: Candidate
    factor: float
    simulation: Simulated
    estimands: dict[str, Estimand]

    def find_size(self, stated: SampleSize, basis: list[Request]) -> Steps[OtherSignal]:
        """The size from the studies that set the stated size, or else by a rough search."""
        candidate = self.candidate
        stated_size = stated["n"]
        aim = candidate.aim if candidate.aim.is_of_power else replace(candidate.aim, precision=None)
        effort = candidate.purpose.effort(aim).rough
        is_power = any(bound.power for bound in candidate.aim.bounds)
        scale = self.factor ** (_FOR_POWER if is_power else _FOR_A_MEASURE)
        limit = min(candidate.limit, _FARTHEST * stated_size)
        found = None
        if not _few_will_do(stated, basis, effort):
            found = yield from replay(candidate.aim, basis, scale, limit)
        if found is None:
            start = round(stated_size * scale / math.sqrt(2))
            search = Search(candidate.aim, start, limit, candidate.very_large, effort)
            found = yield from search.run()
        found = in_order(found, stated_size, self.factor)
        performance = candidate.purpose.population(self.simulation).true_performance
        return OtherSignal(
            factor=self.factor,
            **{f"true_{candidate.primary_measure}": performance},
            ratios={x: true_ratio(self.simulation, each) for x, each in self.estimands.items()},
            status=found.status,
            n=found.n,
            events=candidate.events(found.n),
            interval=list(found.interval) if found.interval else None,
            limit=limit,
            cell_number=candidate.number,
        )


def _few_will_do(stated: SampleSize, basis: list[Request], rough: Effort) -> bool:
    """Whether the curve is so steep that a rough search is precise, and quicker than a replay."""
    lower, upper = stated.interval or (None, None)
    is_narrow = bool(lower and upper and upper / lower < rough.within)
    return is_narrow and sum(len(each.replicates) for each in basis) > rough.plenty


def rescaled(prepared: Preparation, candidate: Candidate) -> Iterator[Rescaled]:
    """The candidate at each other signal that its source offers. The cells are numbered on."""
    cell, swept = candidate.cell, swept_fields(prepared.study)
    if prepared.aim.is_of_power and cell.source.has_hidden_covariates:
        return  # a weaker signal would shrink the frailty too, and so seem to cost little
    for order, factor in enumerate(prepared.plan.signal_factors, 1):
        change = cell.source.scaled_signal(factor, swept, candidate.purpose.sizes_test_data)
        if not change:
            return
        source = changed(cell.source, {tuple(path.split(".")): to for path, to in change.items()})
        other = cell._replace(settings=cell.settings | change, source=source)
        simulation = simulation_of(other)
        variant = replace(
            candidate,
            number=candidate.number + order * len(prepared.study.cells),
            cell=other,
            event_share=candidate.purpose.population(simulation).event_share,
        )
        yield Rescaled(variant, factor, simulation, prepared.study.all_estimands)


def replay(aim: Aim, basis: list[Request], scale: float, limit: int) -> Steps[SearchResult | None]:
    """The size under a changed assumption, from the very studies that set the stated one.

    They keep their random numbers and only grow or shrink, so that the two sizes err alike.
    Separate searches would each err in their own way, which can hide a difference or reverse it.
    `scale` is a guess at the ratio of the sizes. It gives None if these studies do not find it.
    """
    if not basis:
        return None
    for _ in range(_MOST_REPLAYS):
        requests = [each._replace(size=round(each.size * scale)) for each in basis]
        sizes = [each.size for each in requests]
        if min(sizes) < SMALLEST or max(sizes) > limit:
            return None
        values = yield requests
        log_sizes = np.repeat(np.log(sizes), [len(each) for each in values])
        fit = crossing(log_sizes, aim.criteria(np.vstack(values)))
        step = fit.at - log_sizes.mean()
        if not abs(step) <= _LONGEST_STEP:
            return None
        if abs(step) <= _NEAR * log_sizes.std() and math.log(SMALLEST) <= fit.at <= math.log(limit):
            return SearchResult("ok", math.ceil(math.exp(fit.at)), interval_within(fit, limit))
        scale *= math.exp(step)
    return None


def in_order(found: SearchResult, stated: int, factor: float) -> SearchResult:
    """A weaker signal needs fewer patients, or a stronger one more, only if that is clear."""
    if not (found.n and found.interval):
        return found
    lower, upper = found.interval
    is_reversed = (found.n - stated) * (factor - 1) > 0
    could_be_equal = (lower or 0) <= stated <= (upper or math.inf)
    return found._replace(n=stated) if is_reversed and could_be_equal else found
