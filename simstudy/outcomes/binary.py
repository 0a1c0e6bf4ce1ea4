"""An outcome that a patient has or has not, such as a diagnosis."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.core.errors import undefined
from simstudy.kernels.regression.logistic import LogisticLikelihood
from simstudy.outcomes.arrays import binary_outcome, check_events
from simstudy.outcomes.follow_up import FollowUp
from simstudy.outcomes.outcome import OUTCOMES, Outcome, Words


class Classes:
    """Who is in the positive class."""

    def __init__(self, event: ArrayLike) -> None:
        self.event = check_events(event)
        # With every positive at time 0 and every negative censored at 1, Harrell's C is the AUC.
        self._as_follow_up = FollowUp(~self.event, self.event)

    def concordance(self, risk: ArrayLike) -> float:
        """The area under the ROC curve."""
        if self.event.all():
            return undefined("there are no negatives")
        return self._as_follow_up.concordance(self._as_follow_up.risks(risk))


class Binary(Outcome):
    """A model predicts the probability of the positive class."""

    name = "binary"
    fields = ("event",)
    prediction_dims = ()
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

    def observe(self, y: NDArray) -> Classes:
        return Classes(y)

    def likelihood(self, y: NDArray) -> LogisticLikelihood:
        return LogisticLikelihood(y["event"])

    def count_scarce(self, event: NDArray) -> int:
        positives = int(np.count_nonzero(event))
        return min(positives, len(event) - positives)


BINARY = OUTCOMES.register(Binary())
