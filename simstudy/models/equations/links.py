"""How a linear predictor moves a baseline survival."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr, ndtri

LinkName = Literal["hazard", "odds", "probit"]


class SurvivalLink(NamedTuple):
    formula: str  # of the risk by time t
    survival: Callable[[NDArray, NDArray], NDArray]  # from S0 and the linear predictor
    baseline: str  # S0 of a parametric model, in terms of z


LINKS: dict[LinkName, SurvivalLink] = {
    "hazard": SurvivalLink(
        "1 - S0(t)^exp(LP)", lambda base, linear: base ** np.exp(linear), "exp(-exp({}))"
    ),
    "odds": SurvivalLink(
        "1 - 1 / (1 + exp(LP) * (1 - S0(t)) / S0(t))",
        lambda base, linear: expit(logit(base) - linear),
        "1 / (1 + exp({}))",
    ),
    "probit": SurvivalLink(
        "1 - Φ(Φ⁻¹(S0(t)) - LP), where Φ is the standard normal distribution function",
        lambda base, linear: ndtr(ndtri(base) - linear),
        "1 - Φ({})",
    ),
}
