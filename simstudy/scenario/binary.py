"""The law of a binary outcome: the risk is its log odds."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from simstudy.data.outcomes import binary_outcome
from simstudy.data.sample import Fact, Predictions
from simstudy.kernels.concordance import concordance
from simstudy.scenario.covariates import Covariates, Patients, reference_sample
from simstudy.scenario.risk import Column, Risk, true_effect


@dataclass(frozen=True)
class BinaryLaw:
    covariates: Covariates  # those that bear on it
    risk: Risk
    reach = np.inf

    def predictions(self, patients: Patients, times: NDArray) -> Predictions:
        return Predictions(risk := self.risk(patients), probability=expit(risk))

    def draw(self, patients: Patients, stream: Any, training: bool) -> tuple[NDArray, None]:
        probability = expit(self.risk(patients))
        return binary_outcome(stream("event").random(len(probability)) < probability), None

    def true_effect(self, column: Column) -> float:
        return true_effect(self.risk, self.covariates, column)

    def reference_risks(self) -> NDArray:
        return self.risk(reference_sample(self.covariates, 16)[0])

    @cached_property
    def event_share(self) -> float:
        return float(expit(self.reference_risks()).mean())

    @cached_property
    def oracle_c(self) -> float:
        """Each reference patient is both a positive and a negative, weighted by their chance."""
        risk = self.reference_risks()
        none = np.zeros(len(risk))
        return concordance(
            np.append(none, none + 1),
            np.tile(risk, 2),
            np.append(expit(risk), none),
            np.append(none, expit(-risk)),
        )

    def implied(self) -> dict[str, float]:
        return {"Prevalence": self.event_share}

    def facts(self) -> dict[str, Fact]:
        return {"true_prevalence": Fact("Prevalence", self.event_share)}
