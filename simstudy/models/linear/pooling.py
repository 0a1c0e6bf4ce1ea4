"""One set of coefficients, from fits to several completed tables."""

from collections.abc import Iterable, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.models.base import TabularEstimator
from simstudy.models.columns import Coded
from simstudy.models.design import Design
from simstudy.outcomes import Response


class LinearModel(TabularEstimator):
    """A linear predictor with an intercept or a baseline hazard, which can be pooled."""

    coef_: NDArray
    design_: Design
    _keeps_terms = False  # true in a fit to a further table, which must learn no knots or strata

    def covariates_used(self) -> set[str]:
        """Those with a coefficient other than zero, alone or in a product, and any strata."""
        in_design = self.design_.columns.names
        blocks = (each for each in self.design_.blocks if self.coef_[each.positions].any())
        used = {name for each in blocks for name in (each.covariate, each.partner) if name}
        return used | set(self.columns_.names).difference(in_design)

    def pool_over(self, tables: Iterable[Any], response: Response) -> bool:
        self._pool([copy(self), *(self._refitted(X, response) for X in tables)])
        return True

    def _refitted(self, X: Any, response: Response) -> Self:
        other = copy(self)
        other._keeps_terms = True
        return other.fit(Coded(self.columns_, self.columns_.values(X)), response)

    def _pool(self, fits: Sequence[Any]) -> None:
        """Take the mean of the fits' parameters, as Rubin's rules do."""
        self.coef_ = np.mean([fit.coef_ for fit in fits], axis=0)
        if hasattr(self, "intercept_"):
            self.intercept_ = float(np.mean([fit.intercept_ for fit in fits]))
        if hasattr(self, "baseline_"):
            self.baseline_ = CoxBaseline.mean([fit.baseline_ for fit in fits])
