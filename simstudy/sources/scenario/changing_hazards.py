"""Hazards that follow covariates which change (docs/methods.md, "Covariates that change")."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product, repeat
from typing import Self

import numpy as np
from numpy.typing import NDArray

from simstudy.sources.scenario.baselines import TIME
from simstudy.sources.scenario.changing import Switch, Trajectory
from simstudy.sources.scenario.covariates import CovariateValues
from simstudy.sources.scenario.formula import count_of, evaluate
from simstudy.sources.scenario.hazards import ChangingHazard, Hazard, Period

MAX_SWITCHES = 4  # that a hazard depends on. The truth follows each combination of them
_SLIGHTEST, _GREATEST = 1e-8, 1e6  # hazards in a period, within which their ratio is accurate


@dataclass(frozen=True)
class TrajectoryHazard(ChangingHazard):
    """The risk, and any change, are those of the trajectories' true values in each period."""

    trajectories: Mapping[str, Trajectory]

    @property
    def steps(self) -> tuple[float, ...]:
        numbers = (number for each in self.trajectories.values() for number in each.value.numbers)
        return (*super().steps, *numbers)

    @property
    def is_stepwise(self) -> bool:
        return False

    def _over_time(self, patients: CovariateValues) -> Iterator[CovariateValues]:
        for time in self.middles:
            values = {name: each.at(patients, time) for name, each in self.trajectories.items()}
            yield patients | values | {TIME: np.full(count_of(patients), time)}

    def _as_stated(self, patients: CovariateValues) -> Iterator[NDArray]:
        return (evaluate(self.change, then, "time_varying") for then in self._over_time(patients))

    def _change_by_period(self, patients: CovariateValues) -> Iterator[NDArray]:
        risk = self.risk(patients)
        changes = super()._change_by_period(patients) if self.change else repeat(0.0)
        pairs = zip(self._over_time(patients), changes, strict=False)
        return (self.risk(then) - risk + change for then, change in pairs)


@dataclass(frozen=True)
class SwitchingHazard(TrajectoryHazard):
    """The hazard of a patient whose switches may yet turn, averaged over when they will."""

    switches: Mapping[str, Switch]
    since: float = field(default=0.0, kw_only=True)  # until when they keep their given values

    @cached_property
    def _held(self) -> Hazard:
        """The hazard if no switch turns."""
        if self.trajectories:
            fields = self.baseline, self.risk, self.change, self.end, self.trajectories
            return TrajectoryHazard(*fields)
        if self.change:
            return ChangingHazard(self.baseline, self.risk, self.change, self.end)
        return Hazard(self.baseline, self.risk)

    @property
    def steps(self) -> tuple[float, ...]:
        return (*super().steps, self.since)

    def given(self, switches: Mapping[str, NDArray]) -> Hazard:
        times = {name: switches[name] for name in self.switches}
        return _Switched(self.baseline, self.risk, self._held, times)

    def from_time(self, time: float) -> Self:
        return replace(self, since=time)

    def _periods(self, patients: CovariateValues, risk: NDArray) -> Iterator[Period]:
        """The chances of each combination of switches are carried forward, among the survivors.

        In each period, half its hazard acts before the switches turn, and half after.
        """
        rows, shape = len(risk), (2,) * len(self.switches)
        states = [
            patients | {x: np.full(rows, on) for x, on in zip(self.switches, state, strict=True)}
            for state in product((0.0, 1.0), repeat=len(shape))
        ]
        rates = [each.given(patients).rate for each in self.switches.values()]
        chances = np.zeros((*shape, rows))
        chances[(*(np.asarray(patients[x], int) for x in self.switches), np.arange(rows))] = 1
        hazard_by = self.baseline.hazard_of(risk)
        plain = before = np.zeros(rows)
        by_period = zip(self.edges, self.edges[1:], self._ratios(states, risk), strict=False)
        for start, stop, ratios in by_period:
            plain_after = hazard_by(stop)
            with np.errstate(invalid="ignore"):  # where the hazard is already infinite
                rise = np.nan_to_num(plain_after - plain).clip(_SLIGHTEST, _GREATEST)
            lowest = ratios.min(axis=0)
            half = np.exp((lowest - ratios) * (rise / 2)).reshape(chances.shape)
            chances *= half
            for axis, rate in enumerate(rates if start >= self.since else ()):
                off, on = np.moveaxis(chances, axis, 0)
                turned = off * -np.expm1(-rate * min(stop - start, 1e300))
                off -= turned
                on += turned
            chances *= half
            surviving = np.maximum(chances.reshape(-1, rows).sum(axis=0), 1e-300)
            chances /= surviving
            period = Period.of(
                start, stop, lowest - np.log(surviving) / rise, plain, plain_after, before
            )
            yield period
            plain, before = plain_after, period.after

    def _ratios(self, states: list[CovariateValues], risk: NDArray) -> Iterator[NDArray]:
        """For each period: states by patients, against the patients as they are."""
        shifts = np.array([self.risk(each) for each in states]) - risk
        if not (self.change or self.trajectories):
            return repeat(np.exp(shifts.clip(max=100)))
        changes = zip(*map(self._change_by_period, states), strict=True)
        return (np.exp((shifts + np.array(each)).clip(max=100)) for each in changes)


@dataclass(frozen=True)
class _Switched(Hazard):
    """The hazard of patients whose switches turn at known times. It serves to draw their events."""

    held: Hazard
    times: Mapping[str, NDArray]

    def _time_to(self, patients: CovariateValues, hazard: NDArray) -> NDArray:
        time = self.held.time_to(patients, hazard)
        for turn in np.sort(list(self.times.values()), axis=0):
            comes_first = turn < np.minimum(time, getattr(self.held, "end", np.inf))
            turn = np.where(comes_first, turn, 0)
            turned = patients | {name: 1.0 * (each <= turn) for name, each in self.times.items()}
            hazard = hazard - self.held.by_own(patients, turn) + self.held.by_own(turned, turn)
            time = np.where(comes_first, self.held.time_to(turned, hazard), time)
            patients = turned
        return time
