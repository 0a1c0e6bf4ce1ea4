"""Cox's partial likelihood, in one compiled pass over the risk sets."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import kernel
from simstudy.kernels.regression.newton import Evaluation


class Hazards(NamedTuple):
    """For sorted rows. Hazards are those of a patient with the `reference` risk."""

    reference: float
    weight: NDArray  # each row's hazard ratio to that patient
    increments: NDArray  # of the baseline hazard, on the last row of each time
    unexposed: NDArray  # the part of its own time's increment that a tied event misses
    totals: NDArray  # for each event, the weight of its risk set
    means: NDArray  # for each event, the weighted mean of the columns over its risk set

    def baseline(self, factor: NDArray | float = 1.0) -> NDArray:
        """The cumulative hazard at each row's time, with each increment times a factor."""
        return np.cumsum((self.increments * factor)[::-1])[::-1]

    def expected(self, factor: NDArray | float = 1.0) -> NDArray:
        return self.weight * (self.baseline(factor) - self.unexposed * factor)


class RiskSets:
    """The outcomes in order of falling time, and the rule for tied events."""

    def __init__(self, time: NDArray, event: NDArray, efron: bool = True) -> None:
        self.order = np.argsort(-time)
        self.time, self.event = time[self.order].astype(float), event[self.order].astype(bool)
        self.efron = efron

    def hazards(self, risk: NDArray, design: NDArray | None = None) -> Hazards:
        """At sorted rows' linear predictors."""
        design = np.empty((len(risk), 0)) if design is None else design
        reference, events = risk.max(), np.count_nonzero(self.event)
        by_row = np.exp(risk - reference), np.zeros(len(risk)), np.zeros(len(risk))
        found = Hazards(reference, *by_row, np.empty(events), np.empty((events, design.shape[1])))
        _sweep(self.time, self.event, self.efron, design, np.zeros((2, design.shape[1])), found)
        return found

    def evaluate(self, risk: NDArray, design: NDArray | None = None) -> Evaluation:
        at = self.hazards(risk, design)
        with np.errstate(all="ignore"):
            value, expected = (
                np.sum(risk[self.event] - at.reference - np.log(at.totals)),
                at.expected(),
            )
        return Evaluation(value, expected, expected, at.means)


@kernel
def _sweep(
    time: NDArray, event: NDArray, efron: bool, design: NDArray, sums: NDArray, found: Hazards
) -> None:
    """By Efron's rule, the k-th of d tied events finds k/d of them gone from the risk set."""
    _, weight, hazard, unexposed, totals, means = found
    surviving, dying = sums[0], sums[1]
    surviving_weight = dying_weight = 0.0
    start = deaths = done = 0
    for row in range(len(time)):
        group, values, size = (dying if event[row] else surviving), design[row], weight[row]
        for column in range(len(group)):
            group[column] += size * values[column]
        dying_weight += size if event[row] else 0.0
        surviving_weight += 0.0 if event[row] else size
        deaths += event[row]
        if row + 1 < len(time) and time[row + 1] == time[row]:
            continue
        if deaths:
            missed = 0.0
            for gone in range(deaths):
                remaining = 1 - gone / deaths if efron else 1.0
                totals[done] = surviving_weight + remaining * dying_weight
                increment, mean = 1 / totals[done], means[done]
                for column in range(len(mean)):
                    mean[column] = (surviving[column] + remaining * dying[column]) * increment
                hazard[row] += increment
                missed += (1 - remaining) * increment
                done += 1
            for tied in range(start, row + 1):
                unexposed[tied] = missed if event[tied] else 0.0
            for column in range(len(dying)):
                surviving[column] += dying[column]
                dying[column] = 0
            surviving_weight, dying_weight = surviving_weight + dying_weight, 0.0
        start, deaths = row + 1, 0
