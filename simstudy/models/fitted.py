"""A study's model once it is fitted."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import percentileofscore

from simstudy.data.design import Design
from simstudy.data.sample import Predictions, Sample
from simstudy.models.base import NO_TIMES, Effects


@dataclass(frozen=True)
class Fitted:
    """An estimator, with the steps that lead from a study's covariates to its columns."""

    spec: Any  # with the settings that tuning chose
    screened: list[str] | None
    indicators: Design | None
    estimator: Any
    seed: int

    def indicate(self, X: pd.DataFrame) -> pd.DataFrame:
        if self.indicators is None:
            return X
        terms = self.indicators.terms(self.indicators.columns.values(X))
        return pd.DataFrame(terms, X.index, dtype=np.float64)

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        X = self.spec.select(X)
        return self.estimator.predictions(
            self.indicate(X[self.screened] if self.screened else X), times
        )

    def cross_predictions(self, train: Sample) -> Predictions:
        """For each training row, from a fit to the other inner folds."""
        folds = self.spec.inner_folds(train, self.seed)
        parts = [
            self.spec.fit_sample(train.among(kept), self.seed).predictions(
                train.X.iloc[held_out], NO_TIMES
            )
            for kept, held_out in folds
        ]
        return _gather(parts, [held_out for _, held_out in folds])

    def effects(self) -> Effects:
        """The estimator's effects, but for covariates that also enter through another term."""
        estimated, entangled = self.estimator.effects().items(), self.spec.entangled()
        return {name: each for name, each in estimated if name.partition("[")[0] not in entangled}


class Pooled:
    """Many fits, each predicting the test rows that it left out.

    Fits differ in the scale of their risks, so a row's risk is its percentile among those that its
    fit gives the training rows.
    """

    def __init__(self, fits: Iterable[tuple[Fitted, pd.DataFrame, NDArray, pd.DataFrame]]) -> None:
        self.fits, risks = [], []
        for fitted, training, rows, own in fits:
            scale, risk = (fitted.predictions(each, NO_TIMES).risk for each in (training, own))
            self.fits.append((fitted, rows, own))
            risks.append(percentileofscore(scale, risk, "mean"))
        self.risks = risks

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        pairs = zip(self.fits, self.risks, strict=True)
        parts = [
            fitted.predictions(own, times)._replace(risk=risk) for (fitted, _, own), risk in pairs
        ]
        return _gather(parts, [rows for _, rows, _ in self.fits])

    def effects(self) -> Effects:
        return {}


def _gather(parts: list[Predictions], rows: list[NDArray]) -> Predictions:
    order = np.argsort(np.concatenate(rows))
    fields = (
        None if each[0] is None else np.concatenate(each)[order]
        for each in zip(*parts, strict=True)
    )
    return Predictions(*fields)  # type: ignore[arg-type]
