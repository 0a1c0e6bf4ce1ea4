"""What an outcome's explorer provides, and the cross-validation that all explorers share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from simstudy.analysis.significance import ALPHA
from simstudy.core.stages import now
from simstudy.exploration.regression import Imputations
from simstudy.exploration.result import Fits, ForestScores, Shortfall
from simstudy.kernels.regression.newton import Likelihood
from simstudy.models.catalogue import model_spec
from simstudy.models.kind import Kind
from simstudy.outcomes import NO_TIMES, Outcome, Response
from simstudy.outcomes.folds import cross_validate, stratified_folds
from simstudy.outcomes.sample import Sample
from simstudy.sources.table.cohort import Cohort
from simstudy.sources.table.description import Row
from simstudy.sources.table.splitting import KFold

SHOWN = 9  # covariates, by importance, that get a figure of their own
TREES_OF_A_FOLD = 200  # for the cross-validated concordance
_FOLDS = 5  # a cohort with fewer patients of the rarer outcome is not explored


class Explorer(ABC):
    """Each `cohort` has one row for each patient, and only covariates that may be described."""

    has_split_rules: ClassVar[bool] = False  # whether its tree can be grown in several ways

    def regressed(self, cohort: Cohort) -> Response:
        """The outcome of its regression."""
        return cohort.response

    def likelihoods(self, cohort: Cohort) -> list[Likelihood]:
        """By which covariates are tested: that of the event, and of any competing one."""
        return [cohort.response.likelihood()]

    @abstractmethod
    def regressions(self, imputations: Imputations, lacking: Shortfall | None) -> dict[str, Any]:
        """The fields of `Fits` that hold the ratios of the main effects."""

    @abstractmethod
    def fit(
        self, imputations: Imputations, lacking: Shortfall | None, split_rule: str | None
    ) -> Fits:
        """A regression, unless events are `lacking`, a tree and a forest, with their checks."""

    def describe_outcome(self, cohort: Cohort) -> list[Row]:
        """The rows of the description that follow those of the covariates."""
        return []


def forest_for(outcome: Outcome, trees: int) -> Kind:
    """The outcome's kind of forest, as `compare` would fit it."""
    return model_spec(outcome, {"kind": "forest", "n_estimators": trees})


class HeldOut(NamedTuple):
    """A fitted model, and the patients whom it did not see."""

    model: Any
    test: Sample

    def concordance(self) -> float:
        return self.test.observed.concordance(self.model.predictions(self.test.X, NO_TIMES).risk)


def fit_by_fold(spec: Kind, sample: Sample, seed: int) -> list[HeldOut]:
    """Every model that is given the same seed gets the same folds."""

    def fit(kept: NDArray, held_out: NDArray) -> HeldOut:
        now("Cross-validating forests")
        return HeldOut(spec.fit_sample(sample.among(kept), seed), sample.among(held_out))

    return list(cross_validate(stratified_folds(sample.response.fold_strata, _FOLDS, seed), fit))


def concordance_scores(by_fold: list[float]) -> ForestScores:
    """Not out of bag, since leaving one patient out moves the prediction against that patient."""
    by_fold = [each for each in by_fold if not np.isnan(each)]
    if len(by_fold) < 2:
        return ForestScores(held_out=by_fold[0] if by_fold else np.nan, beats_chance=False)
    count = len(by_fold)
    mean = float(np.mean(by_fold))
    error = np.std(by_fold, ddof=1) * np.sqrt(1 / count + KFold(count).overlap)
    lower = mean - stdtrit(count - 1, 1 - ALPHA) * error
    return ForestScores(held_out=mean, beats_chance=bool(lower > 0.5))


def concordances(spec: Kind, sample: Sample, seed: int) -> list[float]:
    """On each held-out fold."""
    return [each.concordance() for each in fit_by_fold(spec, sample, seed)]


def held_out_error(spec: Kind, sample: Sample, seed: int) -> float:
    """One minus the cross-validated concordance."""
    return 1 - float(np.nanmean(concordances(spec, sample, seed)))
