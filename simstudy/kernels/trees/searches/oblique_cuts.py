"""An oblique forest's search: random cuts of a linear combination of a few covariates."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import index, method
from simstudy.kernels.trees.combinations import Regression, add_term, solve, start_node
from simstudy.kernels.trees.draws import FeatureDraws, next_feature, restart
from simstudy.kernels.trees.growth import Visit
from simstudy.kernels.trees.nodes import COMBINATION, LEAF, Covariates, combine
from simstudy.kernels.trees.searches.random_cuts import RandomCuts, try_cuts

_ROUNDS = 3  # of conjugate gradients. With more terms than that, stopping early shrinks the weights
_MOST_DRAWS = 20  # for each term that is wanted, where few of them vary


class ObliqueCuts(NamedTuple):
    terms: NDArray  # all that can be drawn
    draws: FeatureDraws
    regression: Regression
    combined: Covariates  # the node's combination, as a single covariate
    cuts: RandomCuts

    @classmethod
    def of(cls, terms: NDArray, rows: int, per_node: int, n_cuts: int) -> "ObliqueCuts":
        no_ties = np.array([rows + 2], np.int32)
        combined = Covariates(np.zeros((1, rows), np.int32), no_ties, np.zeros(1, bool))
        draws, regression = FeatureDraws.of(len(terms), per_node), Regression.of(per_node, rows)
        return cls(terms, draws, regression, combined, RandomCuts.of(combined, 1, n_cuts))

    @property
    def most_terms(self) -> int:
        return self.draws.per_node

    @method
    def start_tree(self, criterion: Any, covariates: Covariates, rows: NDArray, seed: int) -> None:
        restart(self.draws, seed)
        restart(self.cuts.draws, ~seed)

    @method
    def find_split(self, criterion: Any, covariates: Covariates, visit: Visit) -> None:
        rows, wanted = visit.rows, self.draws.per_node
        if not criterion.score_node(rows):
            return
        events, count = start_node(self.regression, criterion, rows), 0
        for done in range(min(len(self.terms), _MOST_DRAWS * wanted)):
            term = visit.terms[index(count)] = self.terms[index(next_feature(self.draws, done))]
            count += add_term(self.regression, count, term, covariates.codes, rows)
            if count == wanted:
                break
        for place in range(count, wanted):
            visit.terms[place].weight = 0
        terms, ridge = visit.terms[:count], count / events
        if solve(self.regression, terms, len(rows), ridge, min(count, _ROUNDS)):
            combine(terms, covariates.codes, rows, self.combined.codes[0])
            try_cuts(self.cuts, criterion, self.combined, visit)
            if visit.node.feature != LEAF:
                visit.node.feature = COMBINATION

    @method
    def follow_split(
        self, criterion: Any, covariates: Covariates, visit: Visit, middle: int
    ) -> None:
        pass
