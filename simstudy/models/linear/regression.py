"""What the regressions of every outcome share: their terms, their fit, and their settings."""

import warnings
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PlainValidator
from sklearn.exceptions import ConvergenceWarning

from simstudy.core.errors import InputError, Note
from simstudy.core.spec import Whole
from simstudy.core.threads import one_thread
from simstudy.kernels.regression import many, newton
from simstudy.metrics.blocks import BlockFitter
from simstudy.metrics.estimate import Effect, Estimate, by_cluster, cluster_numbers
from simstudy.models.columns import Columns
from simstudy.models.design import (
    MAX_FREE_TERMS,
    Design,
    Interactions,
    count_terms,
    main_effects,
    require_few_terms,
)
from simstudy.models.imputation import rubins_rules
from simstudy.models.interface import Effects
from simstudy.models.kind import Kind
from simstudy.models.linear.blocks import Regressions, Solver
from simstudy.models.linear.pooling import LinearModel
from simstudy.models.settings import (
    Names,
)
from simstudy.outcomes import Response
from simstudy.outcomes.sample import Schema

_MOST_NAMED = 6  # terms, in a warning
Influence = Callable[[], NDArray]  # gives each row's on the coefficients, as kept terms by rows


class Regression(LinearModel):
    """A linear predictor in indicators, splines and products, by maximum likelihood.

    A subclass's `_fit` passes `_learn_design`'s matrix and the response's likelihood to `_regress`.
    """

    spline_df: int | None
    interactions: Interactions
    splines: list[str] | None

    # Every term's effect in each completed table; or with clusters, what will compute those.
    _by_table: list[Effect | Callable[[], Effect]]

    @property
    def has_standard_errors(self) -> bool:
        """It has."""
        return True

    def effects(self) -> Effects:
        """Each finite coefficient and its SE, but for those of covariates that are in a product.

        If the training rows shared clusters, the SE is the sandwich over those.
        """
        in_products = {name for pair in self.design_.pairs for name in pair}
        estimates, errors, df = self._pooled_effects()
        df = np.broadcast_to(df, len(estimates))
        return {
            term: Effect(float(estimate), float(error), float(own_df))
            for term, estimate, error, own_df in zip(
                self.terms_, estimates, errors, df, strict=True
            )
            if np.isfinite(error)
            and term not in self.infinite_
            and in_products.isdisjoint({term, term.partition("[")[0]})
        }

    def forget_rows(self) -> None:
        """Compute any sandwich standard errors, and let go of the rows that they need."""
        self._pooled_effects()

    def _pooled_effects(self) -> Effect:
        by_table = [each if isinstance(each, Effect) else each() for each in self._by_table]
        pooled = by_table[0]
        if len(by_table) > 1:
            estimates, errors, df = zip(*by_table, strict=True)
            pooled = rubins_rules(estimates, errors, min(df))
        self._by_table = [pooled]
        return pooled

    def _learn_design(self, columns: Columns, values: NDArray) -> NDArray:
        """The training rows' design matrix."""
        self._require_whole("spline_df", 1, optional=True)
        if not self._keeps_terms:
            self.design_ = Design.learn(
                columns, values, self.spline_df, self.interactions, self.splines
            )
        require_few_terms(len(self.design_.names))
        self.terms_, matrix = self.design_.matrix(values)
        return matrix

    def _regress(
        self, matrix: NDArray, likelihood: newton.LikelihoodWithResiduals, response: Response
    ) -> NDArray:
        """Fit, and return the training rows' linear predictors."""
        with one_thread():
            fit = newton.fit(matrix, likelihood)
            risk = matrix @ fit.coefficients
        self._record(fit)
        influence = partial(_influence, matrix, ~fit.redundant, likelihood, risk)
        self._report(self._with_errors(influence, risk, response), influence, response)
        return risk

    def _with_errors(self, influence: Influence, risk: NDArray, response: Any) -> Effect:
        """The fit's effects if rows are independent, with errors from its information."""
        return Effect(self.coef_, self.standard_errors_)

    def _report(self, effect: Effect, influence: Influence, response: Response) -> None:
        """Keep the effects. Those of rows that share clusters wait until they are asked for."""
        self._by_table = [effect]
        if not response.is_independent:
            self._by_table = [partial(_with_sandwich, effect, influence, response.cluster_ids)]

    def _pool(self, fits: Sequence[Any]) -> None:
        super()._pool(fits)
        estimates, errors = zip(*((fit.coef_, fit.standard_errors_) for fit in fits), strict=True)
        self.standard_errors_ = rubins_rules(estimates, errors).std_error
        self.log_likelihood_ = float(np.mean([fit.log_likelihood_ for fit in fits]))
        self.dropped_ = list(dict.fromkeys(term for fit in fits for term in fit.dropped_))
        self.infinite_ = list(dict.fromkeys(term for fit in fits for term in fit.infinite_))
        self.sound_ = all(fit.sound_ for fit in fits)
        self._by_table = [each for fit in fits for each in fit._by_table]

    def _record(self, fit: newton.Fit) -> None:
        """Keep the estimates, and warn of what is amiss."""
        self.coef_ = fit.coefficients
        self.standard_errors_ = fit.standard_errors
        self.log_likelihood_ = fit.log_likelihood
        self.dropped_ = [f"ns({name})" for name in self.design_.too_coarse]
        self.dropped_ += compress(self.terms_, fit.redundant)
        self.infinite_ = list(compress(self.terms_, fit.infinite))
        self.sound_ = fit.sound

        if self.dropped_:
            warnings.warn(f"dropped as redundant: {_some(self.dropped_)}", Note, stacklevel=5)
        if self.infinite_:
            names = _some(self.infinite_)
            message = f"the coefficient may be infinite, as with separation: {names}"
            warnings.warn(message, ConvergenceWarning, stacklevel=5)
        elif not self.sound_:
            warnings.warn("the fit did not converge", ConvergenceWarning, stacklevel=5)


def _influence(
    matrix: NDArray,
    kept: NDArray[np.bool_],
    likelihood: newton.LikelihoodWithResiduals,
    risk: NDArray,
) -> NDArray:
    if not kept.any():
        return np.empty((0, len(matrix)))
    with one_thread():
        return newton.influence(matrix.T[kept].T, likelihood, risk)


def _with_sandwich(effect: Effect, influence: Influence, cluster: NDArray) -> Effect:
    """With standard errors from the rows' influence, summed within each of G clusters.

    The variance is R's robust one times G / (G - 1), and Student's t has G - 1 degrees of freedom.
    """
    numbers = cluster_numbers(cluster, len(cluster))
    errors = np.full(len(effect.estimate), np.nan)
    kept = ~np.isnan(effect.std_error)
    if not kept.any():
        return effect
    summed = Estimate(effect.estimate[kept], by_cluster(influence(), numbers))
    errors[kept] = summed.standard_error
    return Effect(effect.estimate, errors, summed.influence.shape[-1] - 1)


def _some(names: list[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        return f"{listed} and others"  # not their count, which a real table's run would hide
    return listed


def _interactions(value: Any) -> bool | tuple[tuple[str, ...], ...]:
    if isinstance(value, bool):
        return value
    if not isinstance(value, list | tuple) or any(
        not isinstance(pair, list | tuple) or len(set(map(str, pair))) != 2 or len(pair) != 2
        for pair in value
    ):
        raise InputError('should be true, false, or pairs such as [["x1", "x2"]]')
    return tuple(tuple(map(str, pair)) for pair in value)


class RegressionKind(Kind):
    """A kind of model whose terms may be splines and products."""

    spline_df: Annotated[Whole, Field(ge=1, le=20)] | None = None
    splines: Names | None = None
    interactions: Annotated[Any, PlainValidator(_interactions)] = False

    nicknames: ClassVar[tuple[str, ...]] = ("spline",)
    needs_covariates = False
    most_terms: ClassVar[int] = MAX_FREE_TERMS

    def check(self, schema: Schema) -> None:
        super().check(schema)
        require_few_terms(self.parameters(schema), self.most_terms)

    def parameters(self, schema: Schema, indicators: Collection[str] = ()) -> int:
        return count_terms(
            self.levels(schema, indicators), self.spline_df, self.interactions, self.splines
        )

    def terms_without(self, covariates: Collection[str], levels: Mapping[str, int]) -> int:
        """How many terms involve none of these covariates."""
        rest = {name: count for name, count in levels.items() if name not in covariates}
        interactions = self.interactions
        if not isinstance(interactions, bool):
            interactions = [pair for pair in interactions if set(pair) <= rest.keys()]
        splines = self.splines and [name for name in self.splines if name in rest]
        return count_terms(rest, self.spline_df, interactions, splines)

    def _in_blocks(self, schema: Schema, solve: Solver, has_effects: bool) -> BlockFitter | None:
        """A `block_fitter`, if it has only a few main effects."""
        terms = main_effects(self.sees(schema))
        is_plain = self.takes_rows_as_drawn and not (self.spline_df or self.interactions)
        if not (is_plain and 0 < len(terms) <= many.MOST_TERMS):
            return None
        return partial(Regressions.fit, terms, solve, has_effects)

    def with_splines(self, noun: str) -> str:
        """A model's noun, with what is added to its main effects: "spline Cox"."""
        if self.spline_df:
            return f"spline {noun}"
        return f"{noun} with interactions" if self.interactions else noun
