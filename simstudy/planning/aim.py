"""A plan's targets, as conditions on the mean of something that each simulated study gives."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from simstudy.study.evaluate import Evaluate
from simstudy.study.plan import POWER, Plan, Target


class Bound(NamedTuple):
    """One target at one horizon or effect."""

    name: str
    variable: str
    at: dict[str, float | str]
    low: float
    high: float
    power: float | None = None  # then the bound is on the p-value, and this share must meet it

    def holds(self, values: NDArray) -> NDArray[np.bool_]:
        """A NaN, as from a failed fit, misses."""
        return (values >= self.low) & (values <= self.high)

    def shortfall(self, values: NDArray) -> float:
        """How far the scored values' mean lies outside the bound; NaN if there are none."""
        scored = values[np.isfinite(values)]
        return max(self.low - scored.mean(), scored.mean() - self.high) if len(scored) else np.nan

    def is_near(self, values: NDArray) -> bool:
        """Whether the values vary, and lie close enough to a bound for their noise to matter."""
        scored = values[np.isfinite(values)]
        if len(scored) < 5:
            return False
        return bool(
            np.abs(scored.mean() - np.array([self.low, self.high])).min() < 4 * scored.std()
        )


class Criterion(NamedTuple):
    """The mean of `values`, one for each study, should reach `goal`."""

    values: NDArray
    goal: float
    is_share: bool

    @property
    def excess(self) -> float:
        """By how many standard errors the mean exceeds the goal."""
        values, goal = self.values, self.goal
        spread = np.sqrt(goal * (1 - goal)) if self.is_share else values.std(ddof=1)
        return float((values.mean() - goal) * np.sqrt(len(values)) / max(spread, 1e-12))


@dataclass(frozen=True)
class Aim:
    bounds: tuple[Bound, ...]
    assurance: float | None  # None: the means should meet the targets

    @classmethod
    def of(cls, plan: Plan, stated: Evaluate, dims: dict[str, tuple[str, ...]]) -> "Aim":
        bounds = (
            each
            for name, target in plan.targets.items()
            for each in _bounds(name, target, stated, dims)
        )
        return cls(tuple(bounds), None if plan.assurance == "mean" else float(plan.assurance))

    def values(self, results: xr.Dataset) -> NDArray:
        """From one model's results in one cell: studies by bounds, and then the C-index."""
        columns = [results[bound.variable].sel(bound.at).values for bound in self.bounds]
        return np.column_stack([*columns, results["c_index"].values])

    def met(self, values: NDArray) -> NDArray[np.bool_]:
        """Whether each study meets all targets together. Power counts only if it stands alone."""
        together = [position for position, bound in enumerate(self.bounds) if bound.power is None]
        chosen = together or range(len(self.bounds))
        return np.all([self.bounds[each].holds(values[:, each]) for each in chosen], axis=0)

    def reached(self, values: NDArray) -> bool:
        """Whether these studies, taken together, reach the whole aim."""
        return all(each.values.mean() >= each.goal for each in self.criteria(values))

    def excess(self, values: NDArray) -> float:
        """By how many standard errors these studies exceed the hardest goal."""
        return min(each.excess for each in self.criteria(values))

    def criteria(self, values: NDArray) -> list[Criterion]:
        criteria = []
        for bound, column in zip(self.bounds, values.T, strict=False):
            if bound.power:
                criteria.append(Criterion(1.0 * bound.holds(column), bound.power, True))
            elif self.assurance is None:
                margins = [column - bound.low] if bound.low > -np.inf else []
                margins += [bound.high - column] if bound.high < np.inf else []
                criteria += [Criterion(_failures_miss(margin), 0.0, False) for margin in margins]
        if self.assurance and any(bound.power is None for bound in self.bounds):
            criteria.append(Criterion(1.0 * self.met(values), self.assurance, True))
        return criteria


def _failures_miss(margin: NDArray) -> NDArray:
    """A failed fit misses the bound by as much as any scored one strays from it."""
    scored = np.isfinite(margin)
    return np.where(scored, margin, -np.abs(margin[scored]).max() if scored.any() else -1)


def _bounds(
    name: str, target: Target, stated: Evaluate, dims: dict[str, tuple[str, ...]]
) -> Iterator[Bound]:
    variable = "p_value" if name == POWER else name
    places: list[dict] = [{}]
    for dim in dims[variable]:
        levels = [getattr(target, dim)] if getattr(target, dim) else getattr(stated, f"{dim}s")
        places = [{dim: level} for level in levels]
    for at in places:
        if name == POWER:
            yield Bound(name, variable, at, 0, target.alpha or 0.05, target.at_least)
        else:
            low = -np.inf if target.at_least is None else target.at_least
            yield Bound(
                name, variable, at, low, np.inf if target.at_most is None else target.at_most
            )
