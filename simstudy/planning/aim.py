"""A plan's aim: its targets, as criteria that the simulated studies of one size meet or miss."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from scipy.special import ndtri

from simstudy.metrics.variable import Variable
from simstudy.study.evaluate import Evaluate
from simstudy.study.plan import POWER, Plan, Target
from simstudy.study.study import Study

_TINY = 1e-12
_FAR = 2.5  # SDs
# The power of the size in which a mean is straightest.
_FOR_A_MEASURE = -0.75
_FOR_A_WIDTH = -0.5
# And in which a share's probit is.
_FOR_AN_ASSURANCE = 0.2
_FOR_A_POWER = 0.5


class Bound(NamedTuple):
    """One target at one horizon, effect or threshold."""

    name: str
    variable: str
    at: dict[str, float | str]
    low: float
    high: float
    power: float | None = None  # then the bound is on the p-value, and this share must meet it
    is_width: bool = False  # whether it is on the width of an interval
    sides: int = 2  # of the test whose power it is

    def holds(self, values: NDArray) -> NDArray[np.bool_]:
        """A NaN, as from a failed fit, misses."""
        return (values >= self.low) & (values <= self.high)

    def margins(self, values: NDArray) -> list[NDArray]:
        """How far each value lies inside each finite end. A p-value's margin is in z."""
        if self.power:
            p_values = np.clip(values, 1e-300, 1 - 1e-16)
            return [ndtri(self.high / self.sides) - ndtri(p_values / self.sides)]
        ends = ((self.low, 1), (self.high, -1))
        return [inwards * (values - end) for end, inwards in ends if np.isfinite(end)]

    def shortfall(self, values: NDArray) -> float:
        """How far the scored values' mean lies outside the bound; NaN if there are none."""
        scored = values[np.isfinite(values)]
        if not len(scored):
            return np.nan
        return max(self.low - scored.mean(), scored.mean() - self.high)


class Share(NamedTuple):
    """A criterion: this share of the studies should have a margin of zero or more."""

    margins: NDArray  # each study's, in about SDs; minus infinity for a failed fit
    goal: float
    straight_in: float = _FOR_AN_ASSURANCE  # this power of the size

    @property
    def excess(self) -> float:
        """By how many standard errors the studies exceed the criterion."""
        error = np.sqrt(self.goal * (1 - self.goal) / len(self.margins))
        return float(((self.margins >= 0).mean() - self.goal) / error)


class Mean(NamedTuple):
    """A criterion: the studies' mean margin should be zero or more."""

    margins: NDArray
    straight_in: float = _FOR_A_MEASURE  # this power of the size

    @property
    def excess(self) -> float:
        error = max(self.margins.std(ddof=1), _TINY) / np.sqrt(len(self.margins))
        return float(self.margins.mean() / error)


Criterion = Share | Mean


@dataclass(frozen=True)
class Aim:
    """Its methods take `values`: a row for each study, and a column for each bound."""

    bounds: tuple[Bound, ...]
    assurance: float | None  # None: the means should meet the targets
    precision: float | None = None  # of the size, if it is stated

    @classmethod
    def of(cls, plan: Plan, stated: Evaluate, study: Study) -> "Aim":
        """`study` evaluates the targets, and `stated` is what the user asked to evaluate."""
        variables = {variable.name: variable for variable in study.variables}
        bounds: list[Bound] = []
        for name, variable in plan.variables(study.known_measures).items():
            bounds += _bounds(name, plan.targets[name], stated, variables[variable])
        assurance = None if plan.assurance == "mean" else float(plan.assurance)
        return cls(tuple(bounds), assurance, plan.precision)

    def values(self, results: xr.Dataset, primary_measure: str) -> NDArray:
        """The values in one model's results in one cell. A last column is the primary measure."""
        columns = [results[bound.variable].sel(bound.at).values for bound in self.bounds]
        primary = results[primary_measure] if primary_measure in results else np.nan * columns[0]
        return np.column_stack([*columns, primary])

    @property
    def is_of_power(self) -> bool:
        """Whether it is of nothing else, as for a trial."""
        return all(bound.power for bound in self.bounds)

    def by_bound(self, values: NDArray) -> list[tuple[Bound, NDArray]]:
        return list(zip(self.bounds, values.T[:-1], strict=True))

    def met(self, values: NDArray) -> NDArray[np.bool_]:
        """Whether each study meets all targets together. Power counts only if it stands alone."""
        pairs = self.by_bound(values)
        together = [(bound, column) for bound, column in pairs if bound.power is None]
        return np.all([bound.holds(column) for bound, column in together or pairs], axis=0)

    def reached(self, values: NDArray) -> bool:
        """Whether these studies, taken together, reach the whole aim."""
        return self.excess(values) >= 0

    def excess(self, values: NDArray) -> float:
        """By how many standard errors these studies exceed the hardest criterion."""
        return min(criterion.excess for criterion in self.criteria(values))

    def is_beyond_doubt(self, values: NDArray) -> bool:
        """Whether every study misses, or every one passes, by far more than they differ."""
        return all(_lie_far_from_zero(criterion.margins) for criterion in self.criteria(values))

    def criteria(self, values: NDArray) -> list[Criterion]:
        criteria: list[Criterion] = []
        together = []
        for bound, column in self.by_bound(values):
            if bound.power:
                criteria.append(Share(_narrowest(bound.margins(column)), bound.power, _FOR_A_POWER))
            else:
                together += bound.margins(column)
        if self.assurance is None:
            power = _FOR_A_WIDTH if self.bounds[0].is_width else _FOR_A_MEASURE
            return criteria + [Mean(_failures_miss(margins), power) for margins in together]
        if together:
            criteria.append(Share(_narrowest(together), self.assurance))
        return criteria


def _lie_far_from_zero(margins: NDArray) -> bool:
    finite = margins.clip(-1 / _TINY, 1 / _TINY)
    is_one_sided = (finite < 0).all() or (finite >= 0).all()
    return bool(is_one_sided and abs(finite.mean()) > _FAR * finite.std())


def _narrowest(margins: list[NDArray]) -> NDArray:
    """Each study's smallest margin, once all are on one scale."""
    narrowest = np.min([each / _spread(each) for each in margins], axis=0)
    return np.where(np.isnan(narrowest), -np.inf, narrowest)


def _spread(margins: NDArray) -> float:
    """The SD of a normal distribution with the same quartiles."""
    scored = margins[np.isfinite(margins)]
    if not len(scored):
        return 1.0
    lower, upper = np.quantile(scored, [0.25, 0.75])
    return max((upper - lower) / 1.349, _TINY)


def _failures_miss(margins: NDArray) -> NDArray:
    """A failed fit misses the bound by as much as any scored one strays from it."""
    is_scored = np.isfinite(margins)
    worst = np.abs(margins[is_scored]).max() if is_scored.any() else 1.0
    return np.where(is_scored, margins, -worst)


def _bounds(name: str, target: Target, stated: Evaluate, variable: Variable) -> Iterator[Bound]:
    for place in product(*(target.levels(dim, stated) for dim in variable.dims)):
        at = dict(zip(variable.dims, place, strict=True))
        if name == POWER:
            alpha = target.alpha or stated.alpha
            yield Bound(name, variable.name, at, 0, alpha, target.at_least, sides=stated.sides)
        elif target.width:
            yield Bound(name, variable.name, at, -np.inf, target.width, is_width=True)
        else:
            low = -np.inf if target.at_least is None else target.at_least
            high = np.inf if target.at_most is None else target.at_most
            yield Bound(name, variable.name, at, low, high)
