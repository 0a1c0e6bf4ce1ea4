"""A regression on main effects, fitted to every sample of a block at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.regression import many
from simstudy.metrics.assessment import Unavailable
from simstudy.metrics.estimands import Coefficient, Estimand, Inference
from simstudy.metrics.estimate import Effect
from simstudy.models.design import MainEffect
from simstudy.outcomes.samples import Replicates

Solver = Callable[[list[NDArray], Replicates], many.Fits]  # of the training terms' columns


@dataclass(frozen=True)
class Regressions:
    terms: list[MainEffect]
    fits: many.Fits
    has_effects: bool  # whether its coefficients are log hazard ratios

    @classmethod
    def fit(
        cls, terms: list[MainEffect], solve: Solver, has_effects: bool, data: Replicates
    ) -> "Regressions":
        columns = [term.values(data.train.patients) for term in terms]
        return cls(terms, solve(columns, data), has_effects)

    @property
    def is_routine(self) -> NDArray:
        return np.isfinite(self.fits.coefficients).all(axis=1)

    def risks(self, data: Replicates) -> NDArray:
        columns = np.array([term.values(data.test.patients) for term in self.terms])
        terms = columns.reshape(len(columns), *data.test.order.shape)
        return data.test.sorted(many.linear_predictors(terms, self.fits.coefficients))

    def inferences(self, estimands: Mapping[str, Estimand], sides: int) -> list[Inference]:
        position = {term.name: place for place, term in enumerate(self.terms) if self.has_effects}
        found = []
        for each in estimands.values():
            if not isinstance(each, Coefficient) or each.of not in position:
                raise Unavailable
            effect = Effect(*(values[:, position[each.of]] for values in self.fits))
            found.append(each.inference(effect, sides))
        return found
