"""A time to an event, which may be censored on the right."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.kernels.ranks.ties import ROUNDING
from simstudy.kernels.regression.cox import RiskSets
from simstudy.outcomes.arrays import survival_fields, survival_outcome, time_and_event
from simstudy.outcomes.follow_up import FollowUp
from simstudy.outcomes.outcome import OUTCOMES, Outcome, Words
from simstudy.outcomes.status import Status


class Survival(Outcome):
    """A model predicts the probability of being event-free at each horizon."""

    name = "survival"
    fields = ("time", "event")
    prediction_dims = ("horizon",)
    proper_scores = ("integrated_brier", "log_loss")
    words = Words(
        concordance="C-index",
        ratio="hazard ratio",
        prediction="survival",
        event="an event means that",
        scarce="event",
    )

    def of(self, **fields: ArrayLike) -> NDArray:
        return survival_outcome(**fields)

    def read(self, y: Any) -> NDArray:
        return survival_outcome(*time_and_event(y))

    def tuning_target(self, y: NDArray) -> tuple[NDArray, Status]:
        """Survival to each decile of the event times, with Kaplan-Meier's censoring weights."""
        follow_up = FollowUp(*time_and_event(y))
        times = np.quantile(follow_up.time[follow_up.event], np.arange(1, 10) / 10)
        return times, follow_up.at_times(times).swapped()

    def imputation_predictors(self, y: NDArray) -> NDArray:
        """The event, and the Nelson-Aalen hazard at each row's time (White and Royston, 2009)."""
        follow_up = FollowUp(*survival_fields(y))
        return np.column_stack([follow_up.event, follow_up.nelson_aalen.at(follow_up.time)])

    def observe(self, y: NDArray) -> FollowUp:
        return FollowUp(*survival_fields(y))

    def observe_censored_by(self, y: NDArray, terms: NDArray) -> FollowUp:
        return FollowUp(*survival_fields(y), censored_by=terms)

    def likelihood(self, y: NDArray) -> RiskSets:
        return RiskSets(y["time"], y["event"])

    def censoring_likelihood(self, y: NDArray) -> RiskSets:
        """Whoever is still followed at the last time is censored then, whatever they are like."""
        return RiskSets(y["time"], ~y["event"] & (y["time"] < y["time"].max()))

    def reach(self, y: NDArray) -> float:
        return float(min(y["time"].max(), self.observe(y).reach)) * (1 + ROUNDING)


SURVIVAL = OUTCOMES.register(Survival())
