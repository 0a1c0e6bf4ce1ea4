"""Predictions and outcomes in, numbers out. The formulas are in docs/methods.md, "Measures".

A measure that the data leave undefined is NaN, and a `Note` warning gives the reason.
"""

from simstudy.metrics.accuracy import brier, integrated_brier
from simstudy.metrics.calibration import (
    calibration_errors,
    calibration_slope,
    decile_calibration,
    observed_to_expected,
)
from simstudy.metrics.discrimination import auc, harrell_c, uno_c

__all__ = [
    "auc",
    "brier",
    "calibration_errors",
    "calibration_slope",
    "decile_calibration",
    "harrell_c",
    "integrated_brier",
    "observed_to_expected",
    "uno_c",
]
