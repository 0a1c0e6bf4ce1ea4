"""Checks of a fitted Cox model."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc

from simstudy.kernels.regression.cox import RiskSets
from simstudy.models import Cox
from simstudy.outcomes.arrays import time_and_event
from simstudy.outcomes.follow_up import FollowUp


def martingale_residuals(cox: Cox, X: pd.DataFrame, y: NDArray) -> NDArray:
    """Observed less expected events, for the training rows."""
    risk_sets = RiskSets(*time_and_event(y), efron=cox.ties == "efron")
    expected = risk_sets.evaluate(cox.predict(X)[risk_sets.order]).expected
    return (risk_sets.event - expected)[np.argsort(risk_sets.order)]


def schoenfeld_test(cox: Cox, X: pd.DataFrame, y: NDArray) -> pd.DataFrame:
    """The score test that each effect is constant in Kaplan-Meier time, as R's `cox.zph`."""
    time, event = time_and_event(y)
    risk_sets, kept = (
        RiskSets(time, event, efron=cox.ties == "efron"),
        np.isfinite(cox.standard_errors_),
    )
    design = cox.design_.matrix(cox.columns_.values(X))[1][risk_sets.order][:, kept]
    design = np.ascontiguousarray((design - design.mean(axis=0)) / design.std(axis=0))
    at = risk_sets.hazards(cox.predict(X)[risk_sets.order], design)
    clock = 1 - FollowUp(time, event).kaplan_meier.just_before(risk_sets.time)
    clock -= clock[risk_sets.event].mean()

    def information(factor: NDArray) -> NDArray:
        return (design.T * at.expected(factor)) @ design - (
            at.means.T * factor[risk_sets.event]
        ) @ at.means

    score, crossed = (
        clock[risk_sets.event] @ (design[risk_sets.event] - at.means),
        information(clock),
    )
    variance = information(clock**2) - crossed @ np.linalg.pinv(information(clock**0)) @ crossed
    owners = np.array(
        [term if term in cox.columns_.names else term.rpartition("[")[0] for term in cox.terms_]
    )[kept]
    groups = {name: owners == name for name in dict.fromkeys(owners.tolist())} | {
        "All together": owners == owners
    }
    rows = [
        (name, score[own] @ np.linalg.pinv(variance[np.ix_(own, own)]) @ score[own], own.sum())
        for name, own in groups.items()
    ]
    table = pd.DataFrame(rows, columns=["covariate", "chi_squared", "df"])
    return table.assign(p_value=chdtrc(table["df"], table["chi_squared"]))
