"""The logistic likelihood, with its intercept profiled out, so that it is fitted as Cox's is."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import expit, log_expit, logit

from simstudy.kernels.regression.newton import Evaluation


class LogisticLikelihood:
    def __init__(self, event: NDArray) -> None:
        self.event, self.order = event.astype(bool), np.arange(len(event))

    def intercept(self, risk: NDArray) -> float:
        """The one at which as many events are expected as were seen."""
        share = self.event.mean()
        low, high = logit(share) - risk.max() - 1, logit(share) - risk.min() + 1
        return brentq(
            lambda shift: expit(risk + shift).mean() - share, low, high, xtol=1e-13, maxiter=500
        )

    def evaluate(self, risk: NDArray, design: NDArray | None = None) -> Evaluation:
        design = np.empty((len(risk), 0)) if design is None else design
        log_odds = risk + self.intercept(risk)
        expected = expit(log_odds)
        variance = expected * expit(-log_odds)
        value = log_expit(np.where(self.event, log_odds, -log_odds)).sum()
        means = (variance @ design)[None] / np.sqrt(max(variance.sum(), 1e-300))
        return Evaluation(value, expected, variance, means)
