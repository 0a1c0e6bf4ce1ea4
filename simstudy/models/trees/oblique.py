"""Forests that split on linear combinations (docs/methods.md, "Oblique splits")."""

from collections.abc import Iterable
from typing import ClassVar, Literal

from numpy.typing import NDArray

from simstudy.core.spec import Spec
from simstudy.kernels.trees.coding import Coding
from simstudy.kernels.trees.combinations import all_terms
from simstudy.kernels.trees.nodes import Covariates
from simstudy.kernels.trees.searches.oblique_cuts import ObliqueCuts
from simstudy.models.base import with_parameters
from simstudy.models.competing.by_cause import CENSORING_PHRASE
from simstudy.models.competing.forest import CompetingForestKind, CompetingRisksForest
from simstudy.models.settings import Size
from simstudy.models.trees.forest import (
    ClassificationForest,
    ClassificationForestKind,
    Cuts,
    Forest,
)
from simstudy.models.trees.survival_forest import RandomSurvivalForest, SurvivalForestKind
from simstudy.outcomes import Binary, Competing, Survival

# A combination has already been fitted to the node's outcomes. So it needs few cuts, and a cut that
# took off only its most extreme rows would follow their noise.
CUTS = 3
_LEAF = 5


class Oblique(Forest):
    """What makes any forest oblique. It comes after that forest among a class's bases."""

    def _scored(self, coding: Coding, values: NDArray) -> Coding:
        """By rank, so that like any forest it is free of outliers and of a covariate's scale."""
        return coding.scored(values, by_rank=True)

    def _search(self, covariates: Covariates) -> ObliqueCuts:
        terms, rows = all_terms(covariates), covariates.codes.shape[1]
        return ObliqueCuts.of(terms, rows, self._per_node(len(terms)), self._cuts_among(rows))

    @property
    def _scans_cuts(self) -> bool:
        return False


@with_parameters
class ObliqueSurvivalForest(RandomSurvivalForest, Oblique):
    """A survival forest whose splits are on linear combinations of the covariates.

    Each node weights the covariates that it draws by one Newton step of Cox's model, as Jaeger and
    others' aorsf does. See docs/methods.md, "Oblique splits".

    Parameters
    ----------
    min_samples_leaf : int, default 5
        The rows that each side of a split needs.
    max_features : int, float, "sqrt" or "log2", optional
        The terms of a combination, where each level of a factor is one. By default, the root of
        their number, rounded up.
    n_cuts : int or "all", default 3
        The cuts drawn for a node's combination.
    split : {"logrank", "logrank_score", "residual"}, default "logrank"
        The rule that chooses among those cuts.
    n_estimators, min_samples_split, bootstrap, n_jobs, random_state, max_depth
        As for `RandomSurvivalForest`.

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy import survival_outcome
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = survival_outcome(np.exp(-X.sum(axis=1)), np.ones(300))
    >>> forest = ObliqueSurvivalForest(50, random_state=0).fit(X, y)
    >>> forest.predict_survival([[2, -3], [-2, 3]], times=[1]).round().tolist()
    [[1.0], [0.0]]
    """

    min_samples_leaf: int = _LEAF
    n_cuts: int | str = CUTS


@with_parameters
class ObliqueCompetingRisksForest(CompetingRisksForest, Oblique):
    """A competing-risks forest whose splits are on linear combinations of the covariates.

    Parameters
    ----------
    min_samples_leaf, max_features, n_cuts
        As for `ObliqueSurvivalForest`.
    n_estimators, min_samples_split, bootstrap, n_jobs, random_state, max_depth, split
        As for `CompetingRisksForest`.

    Examples
    --------
    >>> import numpy as np
    >>> from simstudy import competing_outcome
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = competing_outcome(np.arange(300) % 5 + 1, np.where(X.sum(axis=1) > 0, 1, 2))
    >>> forest = ObliqueCompetingRisksForest(50, random_state=0).fit(X, y)
    >>> forest.predict_cumulative_incidence([[1, -2], [-1, 2]], times=[5]).round().tolist()
    [[0.0], [1.0]]
    """

    min_samples_leaf: int = _LEAF
    n_cuts: int | str = CUTS


@with_parameters
class ObliqueClassificationForest(ClassificationForest, Oblique):
    """A probability forest whose splits are on linear discriminants of the covariates.

    Parameters
    ----------
    max_features, n_cuts
        As for `ObliqueSurvivalForest`.
    n_estimators, min_samples_split, min_samples_leaf, bootstrap, n_jobs, random_state, max_depth
        As for `ClassificationForest`.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> forest = ObliqueClassificationForest(50, random_state=0).fit(X, X.sum(axis=1) > 0)
    >>> forest.predict([[1, -2], [-1, 2]]).tolist()
    [False, True]
    """

    n_cuts: int | str = CUTS


class ObliqueKind(Spec):
    """What comes before a kind of forest among the bases of its oblique kind."""

    kind: Literal["oblique_forest"] = "oblique_forest"
    n_cuts: Cuts = CUTS

    noun: ClassVar[str] = "the oblique forest"
    nicknames: ClassVar[tuple[str, ...]] = ("orsf",)

    def phrase(self, words: list[str]) -> str:
        return self.noun + CENSORING_PHRASE * (getattr(self, "competing", None) == "censor")

    @classmethod
    def _settings_of_counterpart(cls) -> Iterable[str]:
        """No library that a study can name has this forest."""
        return ()


class ObliqueSurvivalKind(ObliqueKind, SurvivalForestKind):  # type: ignore[misc]
    min_samples_leaf: Size = _LEAF

    estimators: ClassVar = {Survival: ObliqueSurvivalForest}


class ObliqueCompetingKind(ObliqueKind, CompetingForestKind):  # type: ignore[misc]
    min_samples_leaf: Size = _LEAF

    estimators: ClassVar = {Competing: ObliqueCompetingRisksForest}
    of_one_cause = ObliqueSurvivalKind


class ObliqueClassificationKind(ObliqueKind, ClassificationForestKind):  # type: ignore[misc]
    estimators: ClassVar = {Binary: ObliqueClassificationForest}
