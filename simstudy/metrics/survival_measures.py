"""The measures that a study of survival can ask for."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy import metrics
from simstudy.data.outcomes import time_and_event
from simstudy.metrics import common_measures
from simstudy.metrics.accuracy import brier_curve
from simstudy.metrics.assessment import Assessment
from simstudy.metrics.calibration import Deciles, deciles, deciles_of_values
from simstudy.metrics.discrimination import harrell
from simstudy.metrics.follow_up import FollowUp
from simstudy.metrics.measure import Measures, Variable

MEASURES = Measures()
HORIZON = ("horizon",)
_INTEGRATION_TIMES = 101
_FEW_FOLLOWED = 100  # test rows that censoring would spare until the horizon


@MEASURES.single("c_index", "C-index", (), np.inf)
def c_index(test: Assessment) -> float:
    return test.once("C", lambda: harrell(test.follow_up, test.risk))


@MEASURES.single("c_index_gap", "Gap to the oracle's C-index", (), -np.inf, needs_truth=True)
def c_index_gap(test: Assessment) -> float:
    def oracle_c() -> float:
        return harrell(test.follow_up, test.oracle.risk)

    return test.replicate.once("oracle's C", oracle_c) - c_index(test)


@MEASURES.single("uno_c", "Uno's C", HORIZON, np.inf)
def uno_c(test: Assessment) -> list[float]:
    return [metrics.uno_c(test.time, test.event, test.risk, tau) for tau in test.horizons]


@MEASURES.single("auc", "Time-dependent AUC", HORIZON, np.inf)
def auc(test: Assessment) -> list[float]:
    """Rank by the predicted risk at each horizon, where there is one, since rankings can change."""
    if test.predicted.survival is None:
        return [metrics.auc(test.time, test.event, test.risk, time) for time in test.horizons]
    return [
        metrics.auc(test.time, test.event, test.ranking(-each), time)
        for each, time in test.by_horizon
    ]


@MEASURES.single("brier", "Brier score", HORIZON, -np.inf)
def brier(test: Assessment) -> list[float]:
    return [metrics.brier(test.time, test.event, *each) for each in test.by_horizon]


@MEASURES.single("integrated_brier", "Integrated Brier score", HORIZON, -np.inf)
def integrated_brier(test: Assessment) -> list[float]:
    grids = [np.linspace(0, horizon, _INTEGRATION_TIMES) for horizon in test.horizons]
    return [
        metrics.integrated_brier(test.time, test.event, test.survival_of(test.X, times), times)
        for times in grids
    ]


@MEASURES.register("calibration", *common_measures.calibration_variables("survival", HORIZON))
def calibration(test: Assessment) -> tuple[Any, ...]:
    found = [
        common_measures.by_decile(
            test, -test.ranking(-survival), partial(_deciles, test, survival, horizon)
        )
        for survival, horizon in test.by_horizon
    ]
    return tuple(zip(*found, strict=True))


def _deciles(test: Assessment, survival: NDArray, horizon: float, group: NDArray) -> Deciles:
    """Kaplan-Meier is too high in a decile of a few patients, which takes pseudo-values."""
    if test.replicate.is_split:
        parts = test.replicate.test.y, test.replicate.train.y
        everyone = test.replicate.once(
            "everyone", lambda: FollowUp(*time_and_event(np.append(*parts)))
        )
        if len(survival) * everyone.uncensored.just_before(horizon) < _FEW_FOLLOWED:
            observed = everyone.pseudo_values(horizon)[: len(survival)]
            return deciles_of_values(observed, survival, group)
    return deciles(test.follow_up, survival, horizon, group)


@MEASURES.single("calibration_slope", "Calibration slope", HORIZON, 1)
def calibration_slope(test: Assessment) -> list[float]:
    return [metrics.calibration_slope(test.time, test.event, each) for each in test.survival.T]


@MEASURES.single("observed_expected", "Observed over expected events", HORIZON, 1)
def observed_expected(test: Assessment) -> list[float]:
    return [metrics.observed_to_expected(test.time, test.event, *each) for each in test.by_horizon]


@MEASURES.register(
    "ici",
    Variable("ici", "Integrated calibration index", HORIZON, -np.inf),
    Variable("e50", "Median calibration error (E50)", HORIZON, -np.inf),
    Variable("e90", "90th percentile of calibration error (E90)", HORIZON, -np.inf),
)
def ici(test: Assessment) -> tuple[Any, ...]:
    errors = [metrics.calibration_errors(test.time, test.event, *each) for each in test.by_horizon]
    return tuple(zip(*errors, strict=True))


@MEASURES.register(
    "prediction_error",
    Variable("prediction_error", "Brier score", ("time",)),
    Variable(
        "null_prediction_error", "Brier score of the training data's Kaplan-Meier curve", ("time",)
    ),
)
def prediction_error(test: Assessment) -> tuple[Any, ...]:
    times = np.array(test.asked.times)
    null = FollowUp(*time_and_event(test.replicate.train.y)).kaplan_meier.at(times)
    predictions = test.survival_of(test.X, times), null + np.zeros((len(test.X), 1))
    return tuple(brier_curve(test.time, test.event, each, times) for each in predictions)


common_measures.register(MEASURES, HORIZON, "survival")
