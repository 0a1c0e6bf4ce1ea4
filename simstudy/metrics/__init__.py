"""Predictions and outcomes in, numbers out. The formulas are in docs/methods.md, "Measures".

A measure that the data leave undefined is NaN, and a `Note` warning gives the reason. These
functions see no covariates, so their censoring weights are Kaplan-Meier's.

Under competing risks, give a measure `competing=2`, or whichever values of `event` compete. Its
predictions are then the cumulative incidence of the event of interest, in place of survival.
"""

from simstudy.metrics.accuracy import binary_ipa, brier, brier_curve, integrated_brier, ipa
from simstudy.metrics.binary import choose_threshold, delong, roc_auc, roc_curve
from simstudy.metrics.calibration import (
    calibration_errors,
    calibration_slope,
    decile_calibration,
    observed_to_expected,
)
from simstudy.metrics.confusion import Confusion
from simstudy.metrics.discrimination import antolini_c, auc, harrell_c, uno_c
from simstudy.metrics.estimate import Estimate
from simstudy.metrics.incidence import aalen_johansen, competing_intervals
from simstudy.metrics.influence import Intervals
from simstudy.metrics.intervals import binary_intervals, harrell_c_interval, survival_intervals
from simstudy.metrics.utility import binary_net_benefit, net_benefit

__all__ = [
    "Confusion",
    "Estimate",
    "Intervals",
    "aalen_johansen",
    "antolini_c",
    "auc",
    "binary_intervals",
    "binary_ipa",
    "binary_net_benefit",
    "brier",
    "brier_curve",
    "calibration_errors",
    "calibration_slope",
    "choose_threshold",
    "competing_intervals",
    "decile_calibration",
    "delong",
    "harrell_c",
    "harrell_c_interval",
    "integrated_brier",
    "ipa",
    "net_benefit",
    "observed_to_expected",
    "roc_auc",
    "roc_curve",
    "survival_intervals",
    "uno_c",
]
