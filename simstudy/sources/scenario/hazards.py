"""The law of each patient's event time: a baseline, a risk, and perhaps effects that change."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from simstudy.core.expression import Expression
from simstudy.sources.scenario.baselines import TIME, Baseline
from simstudy.sources.scenario.covariates import CovariateValues, reference_sample
from simstudy.sources.scenario.formula import Formula, evaluate, evaluate_along, names_in
from simstudy.sources.scenario.risk import Risk

_PERIODS = 200
_OPEN_ENDED = np.geomspace(1e-3, 1e6, 426)  # the ends of periods, each 5% after the last


@dataclass(frozen=True)
class Hazard:
    """The hazard of a baseline and a risk, which acts on all patients but any who are cured."""

    baseline: Baseline
    risk: Risk
    cure: Formula | None = field(default=None, kw_only=True)  # the log odds of never having it

    def cumulative(self, patients: CovariateValues, times: NDArray) -> NDArray:
        """Patients by times."""
        hazard = self._cumulative(patients, times)
        if self.cure is None:
            return hazard
        log_odds = self.cure_log_odds(patients)[:, None]
        return np.logaddexp(log_odds, 0) - np.logaddexp(log_odds, -hazard)

    def time_to(self, patients: CovariateValues, hazard: NDArray) -> NDArray:
        """When each patient's cumulative hazard reaches a value, which may be never."""
        if self.cure is None:
            return self._time_to(patients, hazard)
        share = -np.expm1(-hazard) / expit(-self.cure_log_odds(patients))  # of the uncured
        fails = share < 1
        time = self._time_to(patients, -np.log1p(-np.where(fails, share, 0)))
        return np.where(fails, time, np.inf)

    def cure_log_odds(self, patients: CovariateValues) -> NDArray:
        """A signal factor scales it about its mean, as it does the risk."""
        stated = evaluate(self.cure, patients, "cure").clip(-600, 600)
        if self.risk.rescaled is None:
            return stated
        return self._mean_cure + self.risk.rescaled.factor * (stated - self._mean_cure)

    @cached_property
    def _mean_cure(self) -> float:
        return float(evaluate(self.cure, self._reference(self.cure), "cure").mean())

    def _reference(self, formula: Formula | None) -> CovariateValues:
        """The patients whose mean a signal factor keeps."""
        assert self.risk.rescaled is not None
        population = self.risk.rescaled.population
        used = population.bearing_on(names_in([formula], population.names))
        return reference_sample(used, 12)[0]

    def _cumulative(self, patients: CovariateValues, times: NDArray) -> NDArray:
        """That of the uncured."""
        return self.baseline.hazard_by(times, self.risk(patients)[:, None])

    def _time_to(self, patients: CovariateValues, hazard: NDArray) -> NDArray:
        return self.baseline.time_to(hazard, self.risk(patients))

    def by_own(self, patients: CovariateValues, times: NDArray) -> NDArray:
        """The cumulative hazard of each uncured patient, by a time of their own."""
        return self.baseline.hazard_by(times, self.risk(patients))

    def given(self, switches: Mapping[str, NDArray]) -> "Hazard":
        """That of patients whose switches turn at these times."""
        return self

    def from_time(self, time: float) -> Self:
        """That of patients whose covariates are given as they are at this time."""
        return self

    @property
    def may_cross(self) -> bool:
        """Whether the order of two patients' hazards can change. An accelerated one's cannot."""
        return self.cure is not None

    @property
    def has_cure(self) -> bool:
        return self.cure is not None or self.baseline.has_cure

    @property
    def steps(self) -> tuple[float, ...]:
        """The times at which patients' hazard ratios may jump."""
        return ()


class Period(NamedTuple):
    start: float
    stop: float
    ratio: NDArray  # what multiplies each patient's hazard in this period
    plain: NDArray  # the cumulative hazard at its start, without any such ratio
    before: NDArray  # the cumulative hazard at its start
    after: NDArray

    @classmethod
    def of(
        cls,
        start: float,
        stop: float,
        ratio: NDArray,
        plain: NDArray,
        plain_after: NDArray,
        before: NDArray,
    ) -> "Period":
        with np.errstate(invalid="ignore"):  # where the hazard is already infinite
            after = np.fmax(before + ratio * (plain_after - plain), before)
        return cls(start, stop, ratio, plain, before, after)


@dataclass(frozen=True)
class ChangingHazard(Hazard):
    """The hazard times exp(change), where the change depends on the patient and on time.

    The change is held at its midpoint value in each of 200 short periods, so that simulated times
    and true survival follow exactly the same law. Every number in an expression also ends a
    period, which makes a step such as ``(t > 2)`` exact. If follow-up has no end, each period is
    5% longer than the last.
    """

    change: Formula | None
    end: float  # of follow-up, which may be infinite

    @property
    def may_cross(self) -> bool:
        return True

    def _cumulative(self, patients: CovariateValues, times: NDArray) -> NDArray:
        risk = self.risk(patients)
        total = np.full((len(times), len(risk)), np.nan)
        hazard_by = self.baseline.hazard_of(risk)
        waiting = np.argsort(times).tolist()[::-1]  # the earliest is last
        for period in self._periods(patients, risk):
            while waiting and times[waiting[-1]] <= period.stop:
                column = waiting.pop()
                since = hazard_by(times[column]) - period.plain
                total[column] = period.before + period.ratio * since
            if not waiting:
                break
        return np.ascontiguousarray(total.T)

    def _time_to(self, patients: CovariateValues, hazard: NDArray) -> NDArray:
        risk = self.risk(patients)
        time = np.where(hazard > 0, np.inf, 0)
        for period in self._periods(patients, risk):
            now = np.flatnonzero((hazard > period.before) & (hazard <= period.after))
            plain = period.plain[now] + (hazard - period.before)[now] / period.ratio[now]
            time[now] = self.baseline.time_to(plain, risk[now])
            if (hazard <= period.after).all():
                break
        return time

    def by_own(self, patients: CovariateValues, times: NDArray) -> NDArray:
        risk, total = self.risk(patients), np.zeros(len(times))
        plain, latest = self.baseline.hazard_by(times, risk), times.max()
        for period in self._periods(patients, risk):
            now = np.flatnonzero((times > period.start) & (times <= period.stop))
            total[now] = period.before[now] + period.ratio[now] * (plain - period.plain)[now]
            if period.stop >= latest:
                break
        return total

    @property
    def is_stepwise(self) -> bool:
        """Whether the change is constant between its `steps`."""
        return isinstance(self.change, Expression) and self.change.only_steps_in(TIME)

    @property
    def steps(self) -> tuple[float, ...]:
        return tuple(self.change.numbers) if isinstance(self.change, Expression) else ()

    def _periods(self, patients: CovariateValues, risk: NDArray) -> Iterator[Period]:
        hazard_by = self.baseline.hazard_of(risk)
        plain = before = np.zeros(len(risk))
        for start, stop, change in self._changes(patients):
            plain_after = hazard_by(stop)
            ratio = np.exp(np.minimum(change, 100))
            yield (period := Period.of(start, stop, ratio, plain, plain_after, before))
            plain, before = plain_after, period.after

    def log_ratios(self, patients: CovariateValues) -> NDArray:
        """The risk plus the change: periods by patients."""
        return self.risk(patients) + np.array(list(self._change_by_period(patients)))

    def _changes(self, patients: CovariateValues) -> Iterator[tuple[float, float, NDArray]]:
        """Each period's start, stop and change. Neighbours with the same change are one period."""
        since = 0.0
        held = None
        for start, change in zip(self.edges[:-1], self._change_by_period(patients), strict=True):
            if held is not None and not np.array_equal(change, held):
                yield since, start, held
                since = start
            held = change
        yield since, self.end, change

    @cached_property
    def edges(self) -> NDArray:
        """The starts of the periods, and the end of the last."""
        smooth = _OPEN_ENDED
        if self.is_stepwise:
            smooth = np.empty(0)
        elif self.end < np.inf:
            smooth = self.end * np.linspace(0, 1, _PERIODS + 1) ** 3  # dense early, for log(t)
        return np.union1d([0, *smooth, self.end], np.clip(self.steps, 0, self.end))

    def _change_by_period(self, patients: CovariateValues) -> Iterator[NDArray]:
        """A signal factor scales the change about its mean, so a trend that all share is kept."""
        stated = self._as_stated(patients)
        if self.risk.rescaled is None:
            return stated
        factor = self.risk.rescaled.factor
        pairs = zip(stated, self._means, strict=True)
        return (mean + factor * (change - mean) for change, mean in pairs)

    @cached_property
    def _means(self) -> list[float]:
        return [float(each.mean()) for each in self._as_stated(self._reference(self.change))]

    @cached_property
    def middles(self) -> NDArray:
        starts, stops = self.edges[:-1], self.edges[1:]
        return np.where(stops < np.inf, (starts + stops) / 2, 1.025 * starts + 1e-3)

    def _as_stated(self, patients: CovariateValues) -> Iterator[NDArray]:
        assert self.change
        return evaluate_along(self.change, patients, TIME, self.middles, "time_varying")
