"""The oracle: the truth itself, which no estimator can beat on average."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.data.sample import Predictions, Replicate, Sample, Schema, Truth
from simstudy.models.base import NO_TIMES, Effects
from simstudy.models.spec import ModelSpec


@dataclass(frozen=True)
class Oracle:
    truth: Truth

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        return self.truth.predictions(X, times)

    def cross_predictions(self, train: Sample) -> Predictions:
        return self.predictions(train.X, NO_TIMES)

    def effects(self) -> Effects:
        return {}


class OracleSpec(ModelSpec):
    kind: Literal["oracle"] = "oracle"

    def check(self, schema: Schema) -> None:
        if self.covariates or self.terms or self.tune or self.screen:
            raise InputError(
                "the oracle is not fitted, so it takes no covariates, terms, screening or tuning"
            )

    def fit(self, replicate: Replicate, seed: int) -> Oracle:
        if replicate.truth is None:
            raise InputError("real data have no oracle")
        return Oracle(replicate.truth)
