"""Cox regression with the curves and products that a forest suggests."""

import warnings
from collections.abc import Iterable, Sequence
from math import comb
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from simstudy.core.spec import Probability, Whole
from simstudy.core.stages import now
from simstudy.core.threads import one_thread
from simstudy.kernels.regression import newton
from simstudy.kernels.regression.grouped import GroupedLikelihood
from simstudy.models import inspection
from simstudy.models.base import TabularEstimator, with_parameters
from simstudy.models.columns import Coded
from simstudy.models.design import Design
from simstudy.models.interface import Effects, SurvivalModel
from simstudy.models.kind import Kind
from simstudy.models.linear.cox import Cox
from simstudy.models.linear.score_tests import NullFit, pooled_test
from simstudy.models.trees.survival_forest import RandomSurvivalForest
from simstudy.outcomes import Predictions, Response, Survival

_LEADING = 8  # covariates, by importance, whose curves and products are looked at
_PAIRS = 6  # the strongest, that are tested
_SPLINE_DF = 3
_MOST_TERMS = 6
Term = tuple[str, ...]  # the covariate of a curve, or the two of a product


class Suggestion(NamedTuple):
    """A curve in one covariate, or the product of two."""

    covariates: Term
    chi_squared: float  # the score statistic when it was added
    df: int
    p_value: float  # adjusted for every term that could have been suggested


def with_terms(suggestions: Sequence[Suggestion]) -> dict[str, Any]:
    """The settings of `Cox` that add them."""
    return _settings([each.covariates for each in suggestions])


def _settings(terms: Sequence[Term]) -> dict[str, Any]:
    curves = [term[0] for term in terms if len(term) == 1]
    pairs = [term for term in terms if len(term) == 2]
    settings: dict[str, Any] = {}
    if curves:
        settings |= {"spline_df": _SPLINE_DF, "splines": curves}
    if pairs:
        settings |= {"interactions": pairs}
    return settings


class Completions:
    """A table's values, and its design matrix once some curves and products are added.

    This table is whole. A subclass whose table has missing values completes it several times.
    """

    def __init__(self, X: Any) -> None:
        self.columns, self.values = Coded.of(X)

    def tables(self, terms: Sequence[Term] = ()) -> list[NDArray]:
        """Each completion's covariates by rows, to suit the regression with these added terms."""
        return [self.values]

    def design(self, terms: Sequence[Term] = ()) -> Design:
        """The main effects and these terms. Every completion shares its knots."""
        return Design.learn(self.columns, self.values, **_settings(terms))

    def matrices(self, terms: Sequence[Term] = ()) -> list[NDArray]:
        """Each completion's rows by terms."""
        design = self.design(terms)
        return [design.matrix(values)[1] for values in self.tables(terms)]


class Guide(NamedTuple):
    """A forest, and the curves and products that it nominates."""

    forest: RandomSurvivalForest
    importance: pd.Series
    strength: pd.Series
    nominated: list[Term]
    possible: int  # terms that it could have nominated

    @classmethod
    def grow(cls, X: pd.DataFrame, y: Survival, trees: int, seed: int | None) -> "Guide":
        now("Growing a forest")
        forest = RandomSurvivalForest(trees, random_state=seed).fit(X, y)
        columns = forest.columns_
        with warnings.catch_warnings(action="ignore"):
            importance = inspection.permutation_importance(forest)
            leading = [name for name in columns.names if name in importance.index[:_LEADING]]
            strength = inspection.interaction_strength(forest, leading)
        curvable = [
            name
            for name, column in zip(columns.names, columns.values(X), strict=True)
            if name not in columns.factors and len(np.unique(column)) > _SPLINE_DF + 1
        ]
        nominated: list[Term] = [(name,) for name in leading if name in curvable]
        nominated.extend(strength.index[:_PAIRS])
        possible = len(curvable) + comb(len(columns.names), 2)
        return cls(forest, importance, strength, nominated, possible)


class Selection:
    """Choose among a guide's terms, by tests that are adjusted for all that it could nominate."""

    def __init__(
        self, guide: Guide, completions: Completions, likelihood: newton.Likelihood, alpha: float
    ) -> None:
        self.guide = guide
        self.completions = completions
        self.likelihood = likelihood
        self.alpha = alpha
        self._fits: dict[tuple[tuple[Term, ...], tuple[Term, ...]], list[NullFit]] = {}

    def suggestions(self, most: int = _MOST_TERMS) -> list[Suggestion]:
        """Add the best term for as long as it passes. Then drop any that only stood for another."""
        chosen: dict[Term, Suggestion] = {}
        while len(chosen) < most and (best := self._next(list(chosen))):
            chosen[best.covariates] = best
        for term in list(chosen)[:-1]:
            others = [each for each in chosen if each != term]
            if self._test(term, others, list(chosen)).p_value >= self.alpha:
                del chosen[term]
        return list(chosen.values())

    def _next(self, added: list[Term]) -> Suggestion | None:
        """Terms are ranked on the model's own completions, and the best is tested on its own.

        A term that spoils a sound fit is passed over.
        """
        waiting = [term for term in self.guide.nominated if term not in added]
        ranked = [self._test(term, added, added) for term in waiting]
        for best in sorted(ranked, key=lambda each: (each.p_value, -each.chi_squared)):
            if best.p_value >= self.alpha * self.guide.possible:  # not even before adjustment
                break
            larger = [*added, best.covariates]
            tested = self._test(best.covariates, added, larger)
            if tested.p_value >= self.alpha:
                break
            if self._is_sound(larger) or not self._is_sound(added):
                return tested
        return None

    def _test(self, term: Term, others: list[Term], imputed_for: list[Term]) -> Suggestion:
        """Of one term, given the others. The adjusted p-value is not cut off at 1."""
        design = self.completions.design([*others, term])
        own = design.positions(term[0]) if len(term) == 1 else design.blocks[-1].positions
        tables = self.completions.tables(imputed_for)
        scores = [
            fit.score(design.matrix(values)[1][:, own])
            for fit, values in zip(self._fitted(others, imputed_for), tables, strict=True)
        ]
        statistic, df, p_value = pooled_test(scores, imputed_without=term not in imputed_for)
        return Suggestion(term, statistic, df, self.guide.possible * p_value)

    def _is_sound(self, terms: list[Term]) -> bool:
        return all(fit.sound for fit in self._fitted(terms, terms))

    def _fitted(self, terms: list[Term], imputed_for: list[Term]) -> list[NullFit]:
        key = (tuple(terms), tuple(imputed_for))
        if key not in self._fits:
            design = self.completions.design(terms)
            self._fits[key] = [
                NullFit(design.matrix(values)[1], self.likelihood)
                for values in self.completions.tables(imputed_for)
            ]
        return self._fits[key]


@with_parameters
class GuidedCox(SurvivalModel, TabularEstimator):
    """Cox regression with the curves and products that a forest nominates and a test confirms.

    The forest has seen the data, so each score test is adjusted by Bonferroni's rule for
    all curves and pairs, and not only the nominated ones. Intervals of the final model ignore this
    selection, and so are optimistic. See docs/methods.md, "The forest".

    Parameters
    ----------
    alpha : float, default 0.05
        About the chance of adding any term to a truly linear model.
    max_terms : int, default 6
        The most curves and products that are added.
    n_estimators : int, default 200
        The forest's trees.
    random_state : int, optional
        The forest's seed.

    Attributes
    ----------
    suggestions_ : list of Suggestion
        In the order in which they were added.
    forest_ : RandomSurvivalForest
    cox_ : Cox
        The final model.
    importance_, strength_ : Series
        The forest's permutation importances and interaction strengths.

    Examples
    --------
    >>> from simstudy import survival_outcome
    >>> generator = np.random.default_rng(0)
    >>> X = generator.normal(size=(400, 3))
    >>> y = survival_outcome(generator.exponential(np.exp(X[:, 0] * X[:, 1])), np.ones(400))
    >>> GuidedCox(random_state=0).fit(X, y).suggestions_[0].covariates
    ('x1', 'x2')
    """

    alpha: float = 0.05
    max_terms: int = _MOST_TERMS
    n_estimators: int = 200
    random_state: int | None = None

    def effects(self) -> Effects:
        """Those of the final model."""
        return self.cox_.effects()

    @property
    def has_standard_errors(self) -> bool:
        """It has."""
        return True

    def pool_over(self, tables: Iterable[Any], response: Response) -> bool:
        """Pool the final model, with the terms that the first table suggested."""
        return self.cox_.pool_over(tables, response)

    def forget_rows(self) -> None:
        """Those of the final model. The forest keeps its own."""
        self.cox_.forget_rows()

    def _fit(self, values: NDArray, response: Survival) -> None:
        X = self.columns_.frame(values)
        guide = Guide.grow(X, response, self.n_estimators, self.random_state)
        self.forest_ = guide.forest
        self.importance_ = guide.importance
        self.strength_ = guide.strength
        likelihood = GroupedLikelihood(response.time, response.event)
        with one_thread():
            selection = Selection(guide, Completions(X), likelihood, self.alpha)
            self.suggestions_ = selection.suggestions(self.max_terms)
        self.cox_ = Cox(**with_terms(self.suggestions_)).fit(X, response)

    def _predict(self, values: NDArray, times: NDArray) -> Predictions:
        return self.cox_.predictions(self.columns_.frame(values), times)


class GuidedCoxKind(Kind):
    kind: Literal["guided_cox"] = "guided_cox"
    alpha: Probability = 0.05
    max_terms: Annotated[Whole, Field(ge=1, le=20)] = 6
    n_estimators: Annotated[Whole, Field(ge=10, le=100_000)] = 200

    estimators: ClassVar = {Survival: GuidedCox}
    noun = "forest-guided Cox"
