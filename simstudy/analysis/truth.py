"""Performance against the known truth: of effect estimates, and of individual predictions."""

import numpy as np
import xarray as xr

from simstudy.analysis.results import measure
from simstudy.analysis.summaries import describe, describe_rate
from simstudy.metrics.rates import Z_95


def effect_performance(results: xr.Dataset) -> xr.Dataset:
    """The measures of Morris, White and Crowther (2019), each with its Monte Carlo SE.

    `bias`, `mse` and `coverage` are NaN where the true effect is not one constant. Intervals are
    95% Wald intervals, and `power` is the share of them that exclude zero.
    """
    estimate, se = measure(results, "estimate"), results["std_error"]
    error = estimate - results["true_effect"]
    spread, variance, bias, mse = map(describe, (estimate, se**2, error, error**2))
    coverage = describe_rate((abs(error) <= Z_95 * se).where((error + se).notnull()))
    power = describe_rate((abs(estimate) > Z_95 * se).where((estimate + se).notnull()))
    model_se = np.sqrt(variance["mean"])
    table = {
        "n": spread["n"],
        "true_effect": results["true_effect"],
        "estimate": spread["mean"],
        "estimate_mcse": spread["mcse"],
        "empirical_se": spread["sd"],
        "empirical_se_mcse": spread["sd"] / np.sqrt(2 * (spread["n"] - 1).where(spread["n"] > 1)),
        "model_se": model_se,
        "model_se_mcse": variance["mcse"] / (2 * model_se),
    }
    for name, summary in {"bias": bias, "mse": mse, "coverage": coverage, "power": power}.items():
        table |= {name: summary["mean"], f"{name}_mcse": summary["mcse"]}
    for name, rate in {"coverage": coverage, "power": power}.items():
        table |= {f"{name}_lower": rate["lower"], f"{name}_upper": rate["upper"]}
    return xr.Dataset(table)


def instability(results: xr.Dataset) -> xr.Dataset:
    """How much the predicted survival of one fixed patient varies with the training data.

    `instability` is the mean over the panel of each patient's SD, with a jackknife `mcse` over
    replicates. `patient_sd`, `patient_bias` and `patient_error` (mean absolute) are by patient.
    """
    predicted = measure(results, "panel_predicted")
    each, error = describe(predicted), predicted - results["panel_true"]
    count = each["n"].max("patient")
    enough = count.where(count > 2)
    squares = each["sd"] ** 2 * (enough - 1) - (predicted - each["mean"]) ** 2 * enough / (
        enough - 1
    )
    left_out = ((squares.clip(0) / (enough - 2)) ** 0.5).mean("patient", skipna=False)
    return xr.Dataset(
        {
            "n": count,
            "instability": each["sd"].mean("patient", skipna=False),
            "mcse": describe(left_out)["sd"] * (enough - 1) / np.sqrt(enough),
            "patient_sd": each["sd"],
            "patient_bias": each["mean"] - results["panel_true"],
            "patient_error": describe(abs(error))["mean"],
        }
    )
