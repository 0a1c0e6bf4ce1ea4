"""A model fitted to all but one fold of a cohort, for each fold, as `compare` would fit it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.data.folds import Folds, cross_validate, stratified_folds
from simstudy.data.sample import Sample
from simstudy.outcomes import NO_TIMES
from simstudy.study.kinds.spec import ModelSpec

_FOLDS = 5


class HeldOut(NamedTuple):
    """A fitted model, and the patients whom it did not see."""

    model: Any
    test: Sample

    def concordance(self) -> float:
        return self.test.observed.concordance(self.model.predictions(self.test.X, NO_TIMES).risk)


def folds_of(sample: Sample, seed: int) -> Folds:
    """Five, or as many as can each have a patient with the rarer outcome."""
    event = sample.y["event"]
    return stratified_folds(event, min(_FOLDS, sample.outcome.count_scarce(event)), seed)


def fit_by_fold(spec: ModelSpec, sample: Sample, seed: int) -> list[HeldOut]:
    """Every model that is given the same seed gets the same folds."""

    def fit(kept: NDArray, held_out: NDArray) -> HeldOut:
        return HeldOut(spec.fit_sample(sample.among(kept), seed), sample.among(held_out))

    return list(cross_validate(folds_of(sample, seed), fit))


def mean_concordance(fits: list[HeldOut]) -> float:
    return float(np.nanmean([each.concordance() for each in fits]))
