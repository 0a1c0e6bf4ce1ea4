"""The measures that a study of survival can ask for."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.regression.binomial import LOG_CUMULATIVE_HAZARD
from simstudy.metrics import weighted
from simstudy.metrics.accuracy import brier_over_time, mean_over_time
from simstudy.metrics.deciles import survival_deciles
from simstudy.outcomes import SURVIVAL
from simstudy.outcomes.status import Status
from simstudy.study.measures import common
from simstudy.study.measures.assessment import Assessment, MeasureSettings, Unavailable
from simstudy.study.measures.hazard_gap import c_index_gap
from simstudy.study.measures.measure import Variable

MEASURES = common.concordance_measures(SURVIVAL, c_index_gap)
HORIZON = ("horizon",)
_INTEGRATION_TIMES = 101


def _at_each_horizon(
    test: Assessment, measure: Callable[[Status, NDArray], Any], unsupported: Any = np.nan
) -> list[Any]:
    """A measure of the predicted risks by each horizon."""
    seen = test.observed
    return [
        measure(seen.at_horizon(horizon), 1 - survival) if seen.supports(horizon) else unsupported
        for survival, horizon in test.by_horizon
    ]


@MEASURES.single("uno_c", "Uno's C", HORIZON, np.inf)
def uno_c(test: Assessment) -> list[float]:
    seen = test.observed
    return [
        seen.concordance_until(test.risk_until(tau), tau) if seen.supports(tau) else np.nan
        for tau in test.horizons
    ]


@MEASURES.single("antolini_c", "Antolini's C", (), np.inf)
def antolini_c(test: Assessment) -> float:
    """A model with no survival curves has one ranking for all times, and so Harrell's C."""
    ends, middles = test.observed.periods
    try:
        rankings = [test.ranking(-survival) for survival in test.probability_at(middles).T]
    except Unavailable:
        return common.c_index(test)
    return test.observed.concordance_by_period(np.array(rankings), ends[:-1])


@MEASURES.single("auc", "Time-dependent AUC", HORIZON, np.inf)
def auc(test: Assessment) -> list[float]:
    """Rank by the predicted risk at each horizon, where there is one, since rankings can change."""
    seen = test.observed
    if test.predicted.probability is None:
        rankings = [(test.risk, horizon) for horizon in test.horizons]
    else:
        rankings = [(test.ranking(-survival), horizon) for survival, horizon in test.by_horizon]
    return [
        seen.at_horizon(horizon).concordance(seen.rank(risk)) if seen.supports(horizon) else np.nan
        for risk, horizon in rankings
    ]


@MEASURES.single("brier", "Brier score", HORIZON, -np.inf)
def brier(test: Assessment) -> list[float]:
    return _at_each_horizon(test, weighted.brier)


@MEASURES.single("ipa", "Scaled Brier score (IPA)", HORIZON, np.inf)
def ipa(test: Assessment) -> list[float]:
    def at(survival: NDArray, horizon: float) -> float:
        null_risk = test.replicate.null_sample.observed.at_horizon(horizon).overall_risk
        return weighted.ipa(test.observed.at_horizon(horizon), 1 - survival, null_risk)

    return [
        at(survival, horizon) if test.observed.supports(horizon) else np.nan
        for survival, horizon in test.by_horizon
    ]


@MEASURES.register("net_benefit", *common.net_benefit_variables(SURVIVAL))
def net_benefit(test: Assessment) -> tuple[Any, ...]:
    unsupported = np.full((2, len(test.settings.risk_thresholds)), np.nan)
    curves = _at_each_horizon(test, partial(common.net_benefit, test), unsupported)
    return tuple(zip(*curves, strict=True))


def _integration_times(horizon: float) -> NDArray:
    return np.linspace(0, horizon, _INTEGRATION_TIMES)


def _all_integration_times(settings: MeasureSettings) -> list[NDArray]:
    return [_integration_times(horizon) for horizon in settings.horizons]


@MEASURES.register(
    "integrated_brier",
    Variable("integrated_brier", "Integrated Brier score", HORIZON, -np.inf),
    times=_all_integration_times,
)
def integrated_brier(test: Assessment) -> list[float]:
    def up_to(horizon: float) -> float:
        times = _integration_times(horizon)
        curve = brier_over_time(test.observed, test.probability_at(times), times)
        return mean_over_time(curve, times)

    return [up_to(each) if test.observed.supports(each) else np.nan for each in test.horizons]


@MEASURES.register("calibration", *common.calibration_variables(SURVIVAL))
def calibration(test: Assessment) -> tuple[Any, ...]:
    found = []
    for survival, horizon in test.by_horizon:
        compare = partial(survival_deciles, test.observed, survival, horizon)
        found.append(common.by_decile(test, -test.ranking(-survival), compare))
    return tuple(zip(*found, strict=True))


@MEASURES.single("calibration_slope", "Calibration slope", HORIZON, 1)
def calibration_slope(test: Assessment) -> list[float]:
    return _at_each_horizon(test, partial(weighted.calibration_slope, link=LOG_CUMULATIVE_HAZARD))


@MEASURES.single("observed_expected", "Observed over expected events", HORIZON, 1)
def observed_expected(test: Assessment) -> list[float]:
    return _at_each_horizon(test, weighted.observed_to_expected)


@MEASURES.register("ici", *common.calibration_error_variables(SURVIVAL))
def ici(test: Assessment) -> tuple[Any, ...]:
    measure = partial(weighted.calibration_errors, link=LOG_CUMULATIVE_HAZARD)
    return tuple(zip(*_at_each_horizon(test, measure, (np.nan,) * 3), strict=True))


@MEASURES.register(
    "prediction_error",
    Variable("prediction_error", "Brier score", ("time",)),
    Variable(
        "null_prediction_error", "Brier score of the training data's Kaplan-Meier curve", ("time",)
    ),
    times=attrgetter("times"),
)
def prediction_error(test: Assessment) -> tuple[Any, ...]:
    times = np.array(test.settings.times)

    def of_null_model() -> NDArray:
        survival = test.replicate.train.observed.kaplan_meier.at(times)
        return brier_over_time(test.observed, np.tile(survival, (len(test.risk), 1)), times)

    of_model = brier_over_time(test.observed, test.probability_at(times), times)
    return of_model, test.replicate.once("null prediction error", of_null_model)


common.add_truth_measures(MEASURES, SURVIVAL)
