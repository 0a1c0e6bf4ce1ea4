"""The baseline hazard and the censoring of a pilot cohort, as a scenario's fields."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from simstudy.core.privacy import blurred
from simstudy.outcomes.follow_up import FollowUp

_EVENTS_PER_PIECE, _MOST_PIECES = 25, 6


def fit_baseline(seen: FollowUp, risk: NDArray) -> dict[str, Any]:
    """Piecewise exponential, with about equally many events in each piece."""
    times = seen.time[seen.event]
    pieces = int(np.clip(len(times) // _EVENTS_PER_PIECE, 1, _MOST_PIECES))
    breaks = np.quantile(blurred(times), np.arange(1, pieces) / pieces, method="lower")
    passed = np.searchsorted(np.sort(times), breaks, side="right")
    breaks = breaks[np.diff(passed, prepend=0) > 0]  # ties can leave a piece with no event
    edges = np.concatenate([[0], breaks[(breaks > 0) & (breaks < times.max())], [np.inf]])
    exposure = np.exp(risk) @ np.clip(seen.time[:, None] - edges[:-1], 0, np.diff(edges))
    events = np.bincount(np.searchsorted(edges[1:], times), minlength=len(exposure))
    return {
        "kind": "piecewise",
        "rates": (events / exposure).tolist(),
        "breaks": edges[1:-1].tolist(),
    }


def matching_baseline(seen: FollowUp, risk: NDArray) -> dict[str, Any]:
    """It gives the overall survival at the end of each piece, even if the risks are wrong."""
    overall = fit_baseline(seen, 0 * risk)
    lengths = np.diff([0, *overall["breaks"], seen.time.max()])

    def log_hazard(survival: float) -> float:
        def excess(shift: float) -> float:
            return np.exp(-np.exp(np.minimum(risk + shift, 600))).mean() - survival

        return brentq(excess, -risk.max() - 40, -risk.min() + 10)

    survival = np.exp(-np.cumsum(lengths * overall["rates"]).clip(max=600))
    cumulative = np.exp([log_hazard(each) for each in survival])
    return overall | {"rates": (np.diff(cumulative, prepend=0) / lengths).tolist()}


def fit_censoring(seen: FollowUp) -> dict[str, float]:
    """The dropout and accrual that come closest to the reverse Kaplan-Meier curve."""
    longest = blurred(seen.time)[-1]  # the very longest is one patient's own time
    times = np.quantile(seen.time, np.linspace(0.005, 0.995, 100), method="lower")
    accruals, rates = (
        np.linspace(0, 0.99, 100)[:, None, None],
        np.append(0, np.geomspace(0.01, 30, 100))[:, None],
    )
    model = np.exp(-rates * times / longest) * np.clip(
        (1 + 1e-9 - times / longest) / (accruals + 1e-12), 0, 1
    )
    errors = ((model - seen.uncensored.just_before(times)) ** 2).sum(axis=-1)
    accrual, rate = np.unravel_index(errors.round(12).argmin(), errors.shape)
    share = float(accruals.ravel()[accrual])
    return {
        "accrual": share * longest,
        "follow_up": (1 - share) * longest,
        "dropout_rate": float(rates[rate, 0] / longest),
    }
