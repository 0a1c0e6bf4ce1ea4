"""Results whose answers are known, because the test states every model's true mean."""

import numpy as np
import xarray as xr
from scipy.special import ndtri

from simstudy import Study
from simstudy.runner.work import Work

SCENARIO = {"n_train": 200, "covariates": 2, "linear": "x1", "censoring": {"follow_up": 5}}
KINDS = {
    "cox": "cox",
    "spline_cox": {"kind": "cox", "spline_df": 3},
    "rsf": "forest",
    "oracle": "oracle",
}


def invented(means, sweep=None, sd=0.01, replicates=20, scenario=SCENARIO, kinds=KINDS, **fields):
    """`means` are each model's C-index: a number, or an array over the cells.

    Each model's noise has a mean of exactly 0 and an SD of exactly `sd`, and is uncorrelated with
    any other's. So the standard error of a mean is sd / √B, and of a difference √2 times that.
    """
    models = {name: kinds.get(name, "cox") for name in means}
    study = Study(scenario, models, sweep=sweep or {}, replicates=replicates, **fields)
    results = Work.of(study).layout.frame.assign_coords(replicate=np.arange(1, replicates + 1))
    swept = list(study.sweep.coordinates)
    cells = [results.sizes[dim] for dim in swept]
    centres = np.stack([np.broadcast_to(mean, cells) for mean in means.values()], axis=-1)
    values = centres[..., None] + sd * orthogonal_noise(len(means), replicates)
    dims = (*swept, "model", "replicate")
    results["c_index"] = (dims, values, {"long_name": "C-index", "ideal": np.inf})
    for name, count in {"train_rows": 200.0, "train_events": 80.0}.items():
        results[name] = ((*swept, "replicate"), np.full((*cells, replicates), count))
    results["status"] = (dims, np.full(values.shape, "ok", dtype=object))
    results["reason"] = (dims, np.full(values.shape, "", dtype=object))
    return results


def orthogonal_noise(rows, replicates):
    if replicates == 1:
        return np.zeros((rows, 1))
    frequencies = np.arange(1, rows + 1)[:, None]
    waves = np.cos(np.pi * frequencies * (np.arange(replicates) + 0.5) / replicates)
    return waves / waves.std(axis=1, ddof=1, keepdims=True)


def with_failures(results, model, replicates, reason="it raised"):
    failed = (results["model"] == model) & results["replicate"].isin(replicates)
    return results.assign(
        c_index=results["c_index"].where(~failed),
        status=results["status"].where(~failed, "failed"),
        reason=results["reason"].where(~failed, reason),
    )


def with_effects(results, bias=0.0, truth=-0.5, error=0.2):
    """Estimates that are the quantiles of a normal, so that the coverage is known."""
    count = results.sizes["replicate"]
    normal = xr.DataArray(ndtri((np.arange(count) + 0.5) / count), dims="replicate")
    zeros = xr.zeros_like(results["c_index"]).expand_dims(effect=["x1"], axis=-1).drop_attrs()
    return results.assign(
        estimate=zeros + truth + bias + error * normal,
        std_error=zeros + error,
        true_effect=zeros.isel(model=0, replicate=0, drop=True) + truth,
    )


def with_curves(results, slope=1.0):
    """Deciles of calibration, a panel of predictions, and ROC and Brier curves."""
    score = results["c_index"].drop_attrs() - 0.7
    decile = xr.DataArray(np.linspace(0.1, 0.9, 10), {"decile": np.arange(1, 11)})
    observed = 0.5 + slope * (decile - 0.5) * (1 + 3 * score)
    observed = observed.transpose(*score.dims, "decile")
    patient = xr.DataArray(np.linspace(0.1, 0.9, 50), {"patient": np.arange(1, 51)})
    rate = xr.DataArray(np.linspace(0, 1, 51), {"false_positive_rate": np.linspace(0, 1, 51)})
    time = xr.DataArray(np.linspace(0, 1, 41), {"time": np.linspace(0, 5, 41)})
    return results.assign(
        calibration_predicted=(0 * score + decile).assign_attrs(long_name="Predicted survival"),
        calibration_observed=observed.assign_attrs(long_name="Observed survival"),
        calibration_lower=observed - 0.03,
        calibration_upper=observed + 0.03,
        panel_predicted=score + patient,
        panel_true=patient,
        roc=np.exp((0.4 - 3 * score) * np.log(rate + 1e-9)),
        prediction_error=(0.2 - score) * time**0.5,
        null_prediction_error=(0.3 + 0 * score) * time**0.5,
    )
