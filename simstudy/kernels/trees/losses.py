"""What boosting minimises. Each loss fills in its terms from exp(score), the `ratio` of a row."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, method
from simstudy.kernels.trees.criteria.newton_step import RESIDUAL, WEIGHT


class LogLoss(NamedTuple):
    """Logistic regression's. A ratio is the odds."""

    event: NDArray[np.float64]

    @method
    def fill_terms(self, ratios: NDArray, terms: NDArray) -> None:
        for row in range(len(ratios)):
            against = 1 / (1 + ratios[row])
            probability = ratios[row] * against
            terms[row, RESIDUAL] = self.event[row] - probability
            terms[row, WEIGHT] = probability * against


class SquaredResiduals(NamedTuple):
    """Linear regression's. The log of a ratio is the predicted mean."""

    y: NDArray[np.float64]

    @method
    def fill_terms(self, ratios: NDArray, terms: NDArray) -> None:
        for row in range(len(ratios)):
            terms[row, RESIDUAL] = self.y[row] - np.log(ratios[row])
            terms[row, WEIGHT] = 1.0


class CoxLoss(NamedTuple):
    """The partial likelihood with Breslow's ties, for rows in order of falling time.

    A row's residual is its event less its expected events, and its weight is the latter.
    """

    event: NDArray[np.float64]
    deaths: NDArray  # events at this time on the last of its rows, otherwise 0
    late: NDArray  # the rows that enter after time 0
    absent_from: NDArray  # for each of those, the first row whose time is not after its entry
    work: NDArray

    @classmethod
    def of(cls, time: NDArray, event: NDArray, entry: NDArray | None = None) -> "CoxLoss":
        last = np.searchsorted(-time, -time, side="right") - 1
        entry = np.zeros(len(time)) if entry is None else entry
        late = np.flatnonzero(entry)
        absent_from = np.searchsorted(-time, -entry[late])
        deaths = np.bincount(last, event, len(time))
        return cls(event.astype(float), deaths, late, absent_from, np.zeros(len(time) + 1))

    @method
    def fill_terms(self, ratios: NDArray, terms: NDArray) -> None:
        absent = hazards = self.work
        for row in range(len(absent)):
            absent[row] = 0.0
        for number, row in enumerate(self.late):
            absent[index(self.absent_from[number])] += ratios[index(row)]
        at_risk = hazard = hazards[-1] = 0.0
        for row in range(len(ratios)):
            at_risk += ratios[row] - absent[row]
            terms[row, WEIGHT] = self.deaths[row] / max(at_risk, ratios[row])
        for earlier in range(len(ratios)):
            row = index(len(ratios) - 1 - earlier)
            hazard += terms[row, WEIGHT]
            hazards[row] = hazard
            expected = hazard * ratios[row]
            terms[row, RESIDUAL] = self.event[row] - expected
            terms[row, WEIGHT] = expected
        for number, row in enumerate(self.late):
            missed = hazards[index(self.absent_from[number])] * ratios[index(row)]
            terms[index(row), RESIDUAL] += missed
            terms[index(row), WEIGHT] -= missed
