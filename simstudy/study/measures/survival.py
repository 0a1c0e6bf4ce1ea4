"""The measures that a study of survival can ask for."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy import metrics
from simstudy.metrics.accuracy import brier_curve
from simstudy.metrics.calibration import Deciles, deciles, deciles_of_values
from simstudy.outcomes import SURVIVAL
from simstudy.study.measures import common
from simstudy.study.measures.assessment import Assessment
from simstudy.study.measures.measure import Variable

MEASURES = common.concordance_measures(SURVIVAL)
HORIZON = ("horizon",)
_INTEGRATION_TIMES = 101
_FEW_FOLLOWED = 100  # test rows that censoring would spare until the horizon


@MEASURES.single("uno_c", "Uno's C", HORIZON, np.inf)
def uno_c(test: Assessment) -> list[float]:
    return [metrics.uno_c(test.time, test.event, test.risk, tau) for tau in test.horizons]


@MEASURES.single("auc", "Time-dependent AUC", HORIZON, np.inf)
def auc(test: Assessment) -> list[float]:
    """Rank by the predicted risk at each horizon, where there is one, since rankings can change."""
    if test.predicted.probability is None:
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
        metrics.integrated_brier(test.time, test.event, test.probability_at(times), times)
        for times in grids
    ]


@MEASURES.register("calibration", *common.calibration_variables(SURVIVAL))
def calibration(test: Assessment) -> tuple[Any, ...]:
    found = [
        common.by_decile(test, -test.ranking(-survival), partial(_deciles, test, survival, horizon))
        for survival, horizon in test.by_horizon
    ]
    return tuple(zip(*found, strict=True))


def _deciles(test: Assessment, survival: NDArray, horizon: float, group: NDArray) -> Deciles:
    """Kaplan-Meier is too high in a decile of a few patients, which takes pseudo-values."""
    everyone = test.replicate.whole_cohort
    if everyone and len(survival) * everyone.uncensored.just_before(horizon) < _FEW_FOLLOWED:
        observed = everyone.pseudo_values(horizon)[: len(survival)]
        return deciles_of_values(observed, survival, group)
    return deciles(test.observed, survival, horizon, group)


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
    times = np.array(test.settings.times)
    null = test.replicate.train.observed.kaplan_meier.at(times)
    predictions = test.probability_at(times), null + np.zeros((len(test.risk), 1))
    return tuple(brier_curve(test.time, test.event, each, times) for each in predictions)


common.add_truth_measures(MEASURES, SURVIVAL)
