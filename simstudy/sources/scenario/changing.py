"""Covariates that change with time, and the start-stop rows in which a study records them."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainValidator, model_validator

from simstudy.core.errors import refuse
from simstudy.core.expression import Expression
from simstudy.core.spec import NonNegative, Positive
from simstudy.outcomes.sample import Sample
from simstudy.sources.description import filled
from simstudy.sources.scenario.baselines import TIME
from simstudy.sources.scenario.formula import count_of, evaluate
from simstudy.sources.scenario.marginals import MARGINALS, Bernoulli, Marginal, Varying

_SHORTEST_ROW = 1e-6  # of the mean follow-up. Any shorter, and its two ends could count as tied
Written = Annotated[Expression, PlainValidator(lambda x: Expression(str(getattr(x, "text", x))))]


class Derived(Marginal):
    """An expression of other covariates, with no chance of its own."""

    kind: str = "derived"
    value: Written

    is_arranged = True

    def from_normal(self, z: NDArray) -> NDArray:
        return np.array(self.value, dtype=float)


class Changing(Marginal):
    """As a marginal, it gives the value at time 0."""

    is_arranged = True
    changes = True

    @model_validator(mode="after")
    def _check_own(self) -> Self:
        if self.per is not None:
            raise refuse("per", "is not for a covariate that changes with time")
        return self


@MARGINALS.register
class Switch(Changing):
    """0 until an exponential time, and 1 from then on."""

    kind: Literal["switch"] = "switch"
    rate: Varying[Positive]
    hidden: Literal[False] = False
    words = "0 at first, and became 1 at a rate of {rate}"

    def problem(self) -> str | None:
        return None if np.min(self.rate) >= 0 else "rate should be positive"

    def from_normal(self, z: NDArray) -> NDArray:
        return np.zeros(len(z))

    @property
    def is_indicator(self) -> bool:
        return True

    def midway(self) -> Marginal:
        return Bernoulli()


@MARGINALS.register
class Trajectory(Changing, Derived):
    """The hazard follows its true `value`, which is measured with error `every` so often."""

    kind: Literal["trajectory"] = "trajectory"
    every: Positive
    error_sd: NonNegative = 0.0

    def describe(self) -> str:
        error = ", with normal errors of SD {error_sd}" if self.error_sd else ""
        return filled("{value} at time t, and measured every {every}" + error, self)

    @cached_property
    def parents(self) -> set[str]:
        return set(self.value.names) - {TIME}

    def given(self, patients: Mapping[str, Any]) -> Self:
        return self.model_copy(update={"value": self.at(patients, 0.0)})

    def at(self, patients: Mapping[str, Any], time: NDArray | float) -> NDArray:
        """Each patient's true value, at one time or at their own."""
        then = {name: patients[name] for name in self.parents}
        return evaluate(self.value, then | {TIME: np.full(count_of(patients), time)}, "value")

    @property
    def is_continuous(self) -> bool:
        return True

    def midway(self) -> Marginal:
        return Derived(value=self.value)


def draw_switches(
    marginals: Mapping[str, Marginal], patients: Mapping[str, Any], stream: Callable[[str], Any]
) -> dict[str, NDArray]:
    """When each patient's switches would turn, were they followed for ever."""
    switches = {name: each for name, each in marginals.items() if isinstance(each, Switch)}
    with np.errstate(divide="ignore"):
        return {
            name: stream(f"switch/{name}").standard_exponential(count_of(patients))
            / each.given(patients).rate
            for name, each in switches.items()
        }


def with_changes(
    sample: Sample[Any],
    patients: Mapping[str, Any],
    switches: Mapping[str, NDArray],
    trajectories: Mapping[str, Trajectory],
    stream: Callable[[str], Any],
    until: float,
) -> Sample:
    """Start-stop rows, from one for each patient. Changes after `until` are left out.

    A trajectory is measured at entry, and from then on at its own interval.
    """
    response = sample.response
    entry = np.zeros(response.rows) if response.entry is None else response.entry
    slack = _SHORTEST_ROW * response.time.mean()
    end = np.minimum(response.time - slack, until + slack)
    patient, start = _starts(entry, end, switches, trajectories, slack)

    values = {name: 1.0 * (time[patient] <= start + slack) for name, time in switches.items()}
    for name, each in trajectories.items():
        visit = ((start + slack - entry[patient]) // each.every).astype(int)
        own = {x: patients[x][patient] for x in each.parents} | {"": patient}
        errors = stream(f"error/{name}").standard_normal((visit.max() + 1, response.rows))
        true = each.at(own, entry[patient] + visit * each.every)
        values[name] = true + each.error_sd * errors[visit, patient]

    rows = sample.among(patient) if until else sample
    seen = {name: np.where(rows.X[name].isna(), np.nan, each) for name, each in values.items()}
    rows = replace(rows, X=rows.X.assign(**seen), complete_X=rows.true_X.assign(**values))
    if not until:
        return rows
    is_last = np.append(patient[1:] != patient[:-1], True)
    time = np.where(is_last, rows.response.time, np.roll(start, -1))
    event = rows.response.columns()["event"] * is_last
    return replace(rows, response=response.outcome(time, event, patient, entry=start))


def _starts(
    entry: NDArray,
    end: NDArray,
    switches: Mapping[str, NDArray],
    trajectories: Mapping[str, Trajectory],
    slack: float,
) -> tuple[NDArray, NDArray]:
    """Each row's patient and start, in order. A row starts at entry, and at each change."""
    everyone = np.arange(len(entry))
    cuts = [(everyone, time) for time in switches.values()]
    for each in trajectories.values():
        counts = ((end - entry).clip(min=0) // each.every).astype(int)
        patient = everyone.repeat(counts)
        visit = np.arange(1, len(patient) + 1) - np.repeat(counts.cumsum() - counts, counts)
        cuts.append((patient, entry[patient] + visit * each.every))
    patient, time = map(np.concatenate, zip(*cuts, strict=True))
    within = (time > entry[patient]) & (time < end[patient])
    patient, time = np.append(everyone, patient[within]), np.append(entry, time[within])
    order = np.lexsort([time, patient])
    patient, time = patient[order], time[order]
    is_apart = np.append(True, (np.diff(patient) > 0) | (np.diff(time) > slack))
    return patient[is_apart], time[is_apart]
