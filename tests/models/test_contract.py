"""What every registered kind of model, and every measure, must do."""

import pickle

import numpy as np
import pytest
from helpers import run, scenario, simulate, study
from numpy.testing import assert_allclose

from simstudy import Scenario, Study, outcomes
from simstudy.metrics import harrell_c, roc_auc
from simstudy.metrics.measure import measures_of
from simstudy.models.catalogue import kinds_of, model_spec
from simstudy.outcomes import Binary, Survival

COVARIATES = {
    "x1": "normal",
    "x2": "bernoulli",
    "x3": {"kind": "categorical", "levels": ["a", "b", "c"]},
}
SCENARIO = scenario(
    covariates=COVARIATES,
    linear="x1 + x2 + (x3 == 'b')",
    nonlinear="x1*x2",
    nonlinearity=0.1,
    n_train=300,
)
SETTINGS = {
    "custom": {"model": "sksurv.linear_model:CoxPHSurvivalAnalysis"},
    "boosting": {"n_estimators": 30},
    "tree": {"prune": "best"},
    "instability_tree": {"min_samples_split": 40, "min_samples_leaf": 20},
}


XGBOOST = {"kind": "xgboost:XGBRegressor", "max_depth": 2}
LEARNING = [kind for kind, spec in kinds_of(Survival).items() if spec.predicts and spec.learns]
SURVIVAL_MODELS = {kind: {"kind": kind, **SETTINGS.get(kind, {})} for kind in LEARNING} | {
    "xgboost_cox": XGBOOST | {"objective": "survival:cox"},
    "xgboost_aft": XGBOOST | {"objective": "survival:aft"},
    "xgboost_classifier": {"kind": "xgboost:XGBClassifier", "max_depth": 2, "n_estimators": 20},
    "lightgbm": {"kind": "lightgbm:LGBMClassifier", "num_leaves": 4, "n_estimators": 30},
    "mlp": {"kind": "sklearn.neural_network:MLPClassifier", "hidden_layer_sizes": [8]},
    "our_classifier": {"kind": "simstudy.models:Logistic"},
    "breslow": {"kind": "sksurv.linear_model:CoxnetSurvivalAnalysis", "baseline": "breslow"},
}


def fitted(spec, data):
    return spec.fit_sample(data.train, seed=1) if spec.is_fitted else data.truth


def _within_range(values):
    """A calibration curve has no value beyond the predictions."""
    return values.max("predicted_risk") if "predicted_risk" in values.dims else values


@pytest.mark.parametrize("kind", SURVIVAL_MODELS)
def test_a_model_kind(kind):
    spec = model_spec(Survival, SURVIVAL_MODELS[kind])
    data = simulate(SCENARIO)[1]
    before, X, times = data.train.X.copy(), data.test.X, np.array([5.0, 0.0, 1.0, 500.0])
    risk, survival = fitted(spec, data).predictions(X, times)
    assert data.train.X.equals(before)
    assert risk.shape == (len(X),)
    assert_allclose(survival[:, 1], 1)
    assert (np.diff(survival[:, np.argsort(times)]) <= 0).all()
    assert (survival >= 0).all()
    assert survival[:, 0].mean() == pytest.approx(
        data.truth.predictions(X, times).probability[:, 0].mean(), abs=0.08
    )
    c_index = harrell_c(data.test.y["time"], data.test.y["event"], risk)
    assert c_index == 0.5 if kind == "kaplan_meier" else c_index > 0.62

    again = fitted(pickle.loads(pickle.dumps(spec)), data).predictions(X[::-1][:7], times)
    assert_allclose(again.risk, risk[::-1][:7], atol=1e-10)
    assert_allclose(again.probability, survival[::-1][:7], atol=1e-10)


@pytest.mark.parametrize("name", measures_of(Survival))
def test_a_measure(name):
    evaluate = {"horizons": [2, 12], "measures": [name], "effects": ["x2"] * (name == "effects")}
    contenders = {"good": "cox", "poor": {"kind": "cox", "covariates": ["x2"]}}
    results = run(
        study(
            scenario=SCENARIO.replace(n_train=2000, n_test=2000),
            models=contenders,
            evaluate=evaluate,
            replicates=2,
        )
    )
    assert (results["status"] == "ok").all()
    assert (results["reason"] == "").all()
    asked = {"c_index", *(variable.name for variable in measures_of(Survival)[name].variables)}
    of_fits = {key for key, values in results.items() if {"model", "replicate"} <= {*values.dims}}
    assert of_fits == asked | {"status", "reason", "seconds"}
    for variable in measures_of(Survival)[name].variables:
        values = results[variable.name]
        assert values.dims == ("model", "replicate", *variable.dims)
        assert np.isfinite(_within_range(values.sel(model="good"))).all()
        good, poor = values.mean(values.dims[1:]).values
        if variable.name == "false_discovery_rate":  # neither uses a covariate with no effect
            assert good == poor == 0
        elif variable.ideal == np.inf:
            assert good > poor
        elif variable.ideal is not None and np.isfinite(variable.ideal):
            assert good == pytest.approx(variable.ideal, abs=0.1)
        elif variable.ideal == -np.inf and variable.topic != "calibration":  # both are calibrated
            assert good < poor


BINARY = Scenario(
    outcome="binary",
    prevalence=0.3,
    n_train=400,
    n_test=2000,
    covariates=COVARIATES,
    linear="x1 + x2 + (x3 == 'b')",
    oracle_c=0.8,
)


@pytest.mark.parametrize("kind", sorted(kinds_of(outcomes.Binary).keys() - {"function"}))
def test_a_kind_of_classifier(kind):
    settings = {"model": "sklearn.naive_bayes:GaussianNB"} if kind == "custom" else {}
    if kind == "equation":
        settings = {"linear": "-1.4 + 0.8 * (x1 + x2 + (x3 == 'b'))"}
    spec, (_, data) = model_spec(outcomes.Binary, {"kind": kind, **settings}), simulate(BINARY)
    risk, probability = fitted(spec, data).predictions(data.test.X, np.empty(0))
    assert roc_auc(data.test.y, risk) > 0.65
    assert roc_auc(data.test.y, probability) == pytest.approx(roc_auc(data.test.y, risk))
    assert probability.mean() == pytest.approx(0.3, abs=0.07)
    again = fitted(pickle.loads(pickle.dumps(spec)), data).predictions(
        data.test.X[::-1][:7], np.empty(0)
    )
    assert_allclose(again.probability, probability[::-1][:7], atol=1e-10)


@pytest.mark.parametrize("name", measures_of(Binary))
def test_a_measure_of_a_binary_outcome(name):
    needs = {
        "effects": {"effects": ["x2"]},
        "predictive_values": {"prevalence": 0.1},
        "delong": {"delong": "poor"},
    }
    evaluate = {"measures": [name], "threshold": "youden"} | needs.get(name, {})
    contenders = {"good": "logistic", "poor": {"kind": "logistic", "covariates": ["x2"]}}
    results = run(Study(BINARY.replace(n_train=2000), contenders, evaluate=evaluate, replicates=2))
    assert (results["reason"] == "").all()
    for variable in measures_of(Binary)[name].variables:
        values = results[variable.name]
        assert values.dims == ("model", "replicate", *variable.dims)
        assert np.isfinite(_within_range(values.sel(model="good"))).all()
        good, poor = values.mean(values.dims[1:]).values
        if variable.ideal == 1:
            assert good == pytest.approx(1, abs=0.15)
        elif variable.ideal is not None and variable.name not in (
            "calibration_error",
            "false_discovery_rate",
            "sensitivity",
            "specificity",
        ):
            assert (good - poor) * variable.ideal > 0
