"""Loh and Shih's search (QUEST), for two classes (docs/methods.md, "Discriminant splits").

Tests choose a covariate, or else Fisher's discriminant combines them all. Quadratic discriminant
analysis then places the cut. No cuts are compared, so many values give a covariate no advantage.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, method, step
from simstudy.kernels.trees.combinations import Regression, add_term, all_terms, solve, start_node
from simstudy.kernels.trees.growth import Visit
from simstudy.kernels.trees.nodes import COMBINATION, NUMBER, Covariates, combine
from simstudy.kernels.trees.searches.tested_cut import log_chi_squared_tail

_ALPHA = 0.05  # below which a difference of means spares the test of spreads
_UNTESTED = 1.0  # in place of a log p-value
_RIDGE = 1e-4  # which only settles the weights of terms that repeat one another


class Discriminant(NamedTuple):
    event: NDArray[np.int32]  # by row
    combines: bool  # all the covariates, in place of choosing one
    terms: NDArray
    regression: Regression
    combined: NDArray[np.int32]  # by row
    counts: NDArray[np.float64]  # by level and class
    moments: NDArray[np.float64]  # by class: the rows, the mean and the variance
    log_p: NDArray[np.float64]  # by covariate

    @classmethod
    def of(cls, covariates: Covariates, event: NDArray, combines: bool) -> "Discriminant":
        (features, rows), terms = covariates.codes.shape, all_terms(covariates)
        regression = Regression.of(len(terms) if combines else 1, rows)
        counts, moments = np.empty((covariates.most_levels, 2)), np.empty((2, 3))
        work = regression, np.zeros(rows, np.int32), counts, moments, np.empty(features)
        return cls(event.astype(np.int32), combines, terms, *work)

    @property
    def most_terms(self) -> int:
        return len(self.terms) if self.combines else max(len(self.counts), 1)

    @method
    def start_tree(self, criterion: Any, covariates: Covariates, rows: NDArray, seed: int) -> None:
        pass

    @method
    def find_split(self, criterion: Any, covariates: Covariates, visit: Visit) -> None:
        if not criterion.score_node(visit.rows):
            return
        if self.combines:
            if _combine_all(self, criterion, covariates, visit):
                _cut(self, covariates, visit)
            return
        _test_all(self, covariates, visit.rows)
        while True:  # if a covariate's cut would leave too few rows, the next has its turn
            chosen = _lowest(self.log_p)
            if self.log_p[chosen] == _UNTESTED:
                return
            _take_alone(self, covariates, chosen, visit)
            if _cut(self, covariates, visit):
                return
            self.log_p[chosen] = _UNTESTED

    @method
    def follow_split(
        self, criterion: Any, covariates: Covariates, visit: Visit, middle: int
    ) -> None:
        pass


@step
def _combine_all(
    search: Discriminant, criterion: Any, covariates: Covariates, visit: Visit
) -> bool:
    start_node(search.regression, criterion, visit.rows)
    count = 0
    for place in range(len(search.terms)):
        visit.terms[place].weight = 0
        term = visit.terms[count] = search.terms[place]
        count += add_term(search.regression, count, term, covariates.codes, visit.rows)
    rounds = 2 * min(count, len(visit.rows))
    return solve(search.regression, visit.terms[:count], len(visit.rows), _RIDGE, rounds)


@step
def _lowest(values: NDArray) -> int:
    lowest = 0
    for place in range(len(values)):
        if values[place] < values[lowest]:
            lowest = place
    return lowest


@step
def _test_all(search: Discriminant, covariates: Covariates, rows: NDArray) -> None:
    """Fill in `log_p`. If no means differ, a clear difference in a number's spread comes first."""
    tested = numbers = 0
    for feature in range(len(search.log_p)):
        column = covariates.codes[feature]
        if covariates.is_factor[feature]:
            search.log_p[feature] = _test_levels(search, column, rows)
        else:
            search.log_p[feature] = _test_means(search, column, rows)
            numbers += search.log_p[feature] != _UNTESTED
        tested += search.log_p[feature] != _UNTESTED
    if not numbers or search.log_p[_lowest(search.log_p)] < math.log(_ALPHA / tested):
        return
    best, chosen = math.log(_ALPHA / (tested + numbers)), -1
    for feature in range(len(search.log_p)):
        if not covariates.is_factor[feature]:
            log_p = _test_spreads(search, covariates.codes[feature], rows)
            if log_p < best:
                best, chosen = log_p, feature
    if chosen >= 0:
        search.log_p[chosen] = -np.inf


@step
def _test_levels(search: Discriminant, column: NDArray, rows: NDArray) -> float:
    """By Pearson's statistic."""
    events, levels, between = _count_levels(search, column, rows), 0, 0.0
    share = events / len(rows)
    for level in range(len(search.counts)):
        size = search.counts[level, 0] + search.counts[level, 1]
        if size:
            levels += 1
            between += (search.counts[level, 1] - size * share) ** 2 / size
    if levels < 2:
        return _UNTESTED
    return log_chi_squared_tail((len(rows) - 1) * between / (events * (1 - share)), levels - 1)


@step
def _count_levels(search: Discriminant, column: NDArray, rows: NDArray) -> int:
    """Fill in the counts, and return the events."""
    events = 0
    for level in range(len(search.counts)):
        search.counts[level, 0] = search.counts[level, 1] = 0
    for row in rows:
        search.counts[index(column[index(row)]), index(search.event[index(row)])] += 1
        events += search.event[index(row)]
    return events


@step
def _test_means(search: Discriminant, column: NDArray, rows: NDArray) -> float:
    """By the analysis of variance, in the form that equals Pearson's for two values."""
    _measure(search, column, rows)
    first, second = search.moments[0], search.moments[1]
    between = (first[1] - second[1]) ** 2 * first[0] * second[0] / len(rows)
    total = between + first[0] * first[2] + second[0] * second[2]
    return log_chi_squared_tail((len(rows) - 1) * between / total, 1) if total else _UNTESTED


@step
def _test_spreads(search: Discriminant, column: NDArray, rows: NDArray) -> float:
    """Levene's test: that of the distances from each class's mean."""
    _measure(search, column, rows)
    for row in rows:
        mean = search.moments[index(search.event[index(row)]), 1]
        search.combined[index(row)] = abs(column[index(row)] - mean)
    return _test_means(search, search.combined, rows)


@step
def _measure(search: Discriminant, column: NDArray, rows: NDArray) -> None:
    """Fill in the moments."""
    first = np.float64(column[index(rows[0])])
    for own in range(2):
        size = total = squares = 0.0
        for row in rows:
            is_own = search.event[index(row)] == own
            value = (column[index(row)] - first) * is_own
            size, total, squares = size + is_own, total + value, squares + value * value
        moments = search.moments[own]
        moments[0], moments[1] = size, first + total / size
        moments[2] = max(squares / size - (total / size) ** 2, 0)


@step
def _take_alone(search: Discriminant, covariates: Covariates, feature: int, visit: Visit) -> None:
    """A factor's levels score as their shares of events, and one that is absent as the node."""
    for term in visit.terms:
        term.feature, term.level, term.weight = feature, NUMBER, 0
    if not covariates.is_factor[feature]:
        visit.terms[0].weight = 1
        return
    share = _count_levels(search, covariates.codes[feature], visit.rows) / len(visit.rows)
    for level in range(covariates.sizes[feature]):
        size = search.counts[level, 0] + search.counts[level, 1]
        visit.terms[level].level = level
        visit.terms[level].weight = search.counts[level, 1] / size - share if size else 0


@step
def _cut(search: Discriminant, covariates: Covariates, visit: Visit) -> bool:
    """Where the classes are equally likely; or if that leaves too few rows, between their means."""
    combine(visit.terms, covariates.codes, visit.rows, search.combined)
    _measure(search, search.combined, visit.rows)
    middle = (search.moments[0, 1] + search.moments[1, 1]) / 2
    for cut in (middle + _boundary(search.moments), middle):
        left = 0
        for row in visit.rows:
            left += search.combined[index(row)] < cut
        if min(left, len(visit.rows) - left) >= visit.limits.min_samples_leaf:
            visit.node.feature, visit.node.cut = COMBINATION, math.ceil(cut)
            return True
    return False


@step
def _boundary(moments: NDArray) -> float:
    """Of two normal classes: that nearest to the middle of their means, from there. Or NaN."""
    first, second = moments[0], moments[1]
    half = (second[1] - first[1]) / 2
    square = 1 / second[2] - 1 / first[2]
    slope = half * (1 / second[2] + 1 / first[2])
    constant = half * half * square + np.log(second[2] / first[2] * (first[0] / second[0]) ** 2)
    # The smaller root of square·x² − 2·slope·x + constant, in a form that allows a square of 0.
    return constant / (slope + math.copysign(np.sqrt(slope * slope - square * constant), slope))
