"""An outcome that a patient has or has not, such as a diagnosis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.core.errors import undefined
from simstudy.kernels.ranks.ranking import Ranker
from simstudy.kernels.regression.logistic import LogisticLikelihood
from simstudy.kernels.regression.newton import Likelihood
from simstudy.outcomes.arrays import binary_outcome, check_events
from simstudy.outcomes.outcome import OUTCOMES, Outcome, Words
from simstudy.outcomes.predictions import NO_TIMES
from simstudy.outcomes.status import CaseControl


class Classes:
    """Who is in the positive class; or for expected outcomes, each row's chance of being so."""

    def __init__(self, positive: NDArray) -> None:
        self.status = CaseControl.of(positive)
        self.rank = Ranker()

    def among(self, rows: NDArray) -> "Classes":
        return Classes(self.status.case[rows])

    def concordance(self, risk: NDArray) -> float:
        """The area under the ROC curve."""
        if not self.status.control.any():
            return undefined("there are no negatives")
        return self.status.concordance(self.rank(risk))


class Binary(Outcome):
    """A model predicts the probability of the positive class."""

    name = "binary"
    fields = ("event",)
    prediction_dims = ()
    proper_scores = ("brier", "log_loss")
    words = Words(
        concordance="AUC",
        ratio="odds ratio",
        prediction="risk",
        event="the positive class is that",
        scarce="rarer outcome",
    )

    def of(self, **fields: ArrayLike) -> NDArray:
        return binary_outcome(**fields)

    def read(self, y: Any) -> NDArray:
        return binary_outcome(y)

    def tuning_target(self, y: NDArray) -> tuple[NDArray, CaseControl]:
        return NO_TIMES, CaseControl.of(y["event"])

    def observe(self, y: NDArray) -> Classes:
        return Classes(check_events(y))

    def imputation_likelihoods(self, y: NDArray) -> list[Likelihood]:
        return [self.likelihood(y)] if self.count_scarce(y["event"]) else []

    def evidence(self, event: NDArray, expected: NDArray, change: NDArray) -> NDArray:
        with np.errstate(divide="ignore"):
            return event * change - np.logaddexp(np.log1p(-expected), np.log(expected) + change)

    def likelihood(self, y: NDArray) -> LogisticLikelihood:
        return LogisticLikelihood(y["event"])

    def count_scarce(self, event: NDArray) -> int:
        positives = int(np.count_nonzero(event))
        return min(positives, len(event) - positives)


BINARY = OUTCOMES.register(Binary())
