"""How well predictions rank patients. A higher risk should mean an earlier event."""

import numpy as np
from numpy.typing import ArrayLike

from simstudy.outcomes.follow_up import FollowUp, weighted_concordance


def harrell_c(time: ArrayLike, event: ArrayLike, risk: ArrayLike) -> float:
    """The share of comparable pairs that the risks put in the right order.

    A pair is comparable if one has the event while the other is still followed, or is censored at
    that very time. Exactly equal risks count half.

    >>> harrell_c([1, 1, 1, 2], [1, 1, 0, 0], [3, 1, 2, 1])
    0.625
    """
    seen = FollowUp(time, event)
    return seen.concordance(seen.risks(risk))


def uno_c(time: ArrayLike, event: ArrayLike, risk: ArrayLike, tau: float | None = None) -> float:
    """Concordance over the events up to and including `tau`, each weighted by 1 / G(t-)².

    >>> round(uno_c([1, 1, 2, 3], [1, 0, 1, 0], [4, 3, 1, 2]), 6)
    0.571429
    """
    seen = FollowUp(time, event)
    weights = seen.event_weights**2 * (seen.time <= (np.inf if tau is None else seen.aligned(tau)))
    return weighted_concordance(seen.time, seen.risks(risk), weights, np.ones(len(seen.time)))


def auc(time: ArrayLike, event: ArrayLike, risk: ArrayLike, horizon: float) -> float:
    """The chance that a patient with an event by the horizon outranks one who outlasts it."""
    seen = FollowUp(time, event)
    cases, controls = seen.at_horizon(horizon)
    return weighted_concordance(controls > 0, seen.risks(risk), cases, controls)
