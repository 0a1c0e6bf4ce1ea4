"""The instability tree's search: a test picks the covariate, and the log-rank statistic its cut.

The tests are in docs/methods.md, "Single trees".
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, method, step
from simstudy.kernels.trees.growth import Visit
from simstudy.kernels.trees.nodes import Covariates
from simstudy.kernels.trees.searches.every_cut import NO_GAIN, EveryCut, try_covariate

_UNTESTED = 1.0  # in place of a log p-value
_LEAST_VARIANCE = 2.0  # of a group, so that a single event in a rare level proves nothing
_FAR_TAIL = 600.0  # beyond an exponent of this size, it alone stands for the log p-value


class TestedCut(NamedTuple):
    cuts: EveryCut
    alpha: float
    exponential: bool  # whether the test assumes a constant hazard
    time: NDArray[np.float64]  # at risk, by row
    scores: NDArray[np.float64]  # by position in a node
    variances: NDArray[np.float64]
    log_p: NDArray[np.float64]  # by covariate
    p_values: NDArray[np.float64]  # by node, after adjustment

    @classmethod
    def of(
        cls, covariates: Covariates, time: NDArray, alpha: float, exponential: bool
    ) -> "TestedCut":
        features, rows = covariates.codes.shape
        cuts = EveryCut.of(covariates, features, halfway=False)
        work = np.empty(rows), np.empty(rows), np.empty(features), np.full(2 * rows, np.nan)
        return cls(cuts, alpha, exponential, time, *work)

    @method
    def start_tree(self, criterion: Any, covariates: Covariates, rows: NDArray, seed: int) -> None:
        self.cuts.start_tree(criterion, covariates, rows, seed)

    @method
    def find_split(self, criterion: Any, covariates: Covariates, visit: Visit) -> None:
        if not criterion.score_node(visit.rows):
            return
        if self.exponential:
            _score_by_constant_hazard(self, criterion, visit.rows)
        else:
            criterion.fill_residuals(visit.rows, self.scores, self.variances)
        chosen = 0
        for feature in range(len(self.log_p)):
            self.log_p[feature] = _test(self, covariates, feature, visit)
            if self.log_p[feature] < self.log_p[chosen]:
                chosen = feature
        p_value = self.p_values[visit.number] = _hochberg(self.log_p)
        if p_value < self.alpha:
            try_covariate(self.cuts, criterion, covariates, chosen, visit, NO_GAIN)

    @method
    def follow_split(
        self, criterion: Any, covariates: Covariates, visit: Visit, middle: int
    ) -> None:
        self.cuts.follow_split(criterion, covariates, visit, middle)


@step
def _score_by_constant_hazard(search: TestedCut, criterion: Any, rows: NDArray) -> None:
    events = exposure = 0.0
    for position in range(len(rows)):
        search.scores[position] = criterion.observed_and_expected(rows, position)[0]
        events += search.scores[position]
        exposure += search.time[rows[position]]
    for position, row in enumerate(rows):
        search.scores[position] -= search.time[row] * events / exposure
        search.variances[position] = events / len(rows) if exposure else 0.0


@step
def _test(search: TestedCut, covariates: Covariates, feature: int, visit: Visit) -> float:
    """The log p-value of one covariate."""
    column = covariates.codes[feature]
    rows = search.cuts.sorted_rows[feature][visit.node.start : visit.node.stop]
    groups, least_variance = 0, 0.0 if search.exponential else _LEAST_VARIANCE
    score = variance = all_scores = all_variance = chi_squared = furthest = 0.0
    for at in range(len(rows)):
        position = index(search.cuts.place[rows[at]] - visit.node.start)
        score += search.scores[position]
        variance += search.variances[position]
        if at + 1 == len(rows) or column[rows[at + 1]] != column[rows[at]]:
            if variance > 0:
                groups += 1
                chi_squared += score * score / max(variance, least_variance)
            all_scores += score
            all_variance += variance
            furthest = max(furthest, abs(all_scores))
            score = variance = 0.0
    if groups < 2:
        return _UNTESTED
    if covariates.is_factor[feature] or groups == 2:
        return log_chi_squared_tail(chi_squared, groups - 1)
    return log_kolmogorov_tail(furthest / math.sqrt(all_variance))


@step
def _hochberg(log_p: NDArray) -> float:
    """The smallest adjusted p-value: each is multiplied by the number that are no smaller."""
    smallest = 1.0
    for own in log_p:
        no_smaller = 0
        for other in log_p:
            no_smaller += own <= other < _UNTESTED
        if no_smaller:
            smallest = min(smallest, no_smaller * math.exp(own))
    return smallest


@step
def log_chi_squared_tail(statistic: float, df: int) -> float:
    """By the finite series that whole degrees of freedom have."""
    half, shape = max(statistic / 2, 1e-300), df / 2
    tail = math.erfc(math.sqrt(half)) if df % 2 else 0.0
    for term in range(1, df // 2 + 1):
        tail += math.exp((shape - term) * math.log(half) - half - math.lgamma(shape - term + 1))
    if tail > math.exp(-_FAR_TAIL):
        return min(math.log(tail), 0.0)
    return (shape - 1) * math.log(half) - half - math.lgamma(shape)


@step
def log_kolmogorov_tail(statistic: float) -> float:
    """Of the largest distance of a Brownian bridge from zero."""
    if statistic < 0.2:
        return 0.0
    exponent, series, sign = -2 * statistic * statistic, 0.0, 1.0
    for term in range(1, 25):
        series += sign * math.exp(exponent * (term * term - 1))
        sign = -sign
    return min(exponent + math.log(2 * series), 0.0)
