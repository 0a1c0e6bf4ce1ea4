"""What every kind of model of competing risks, and every plug-in, must do."""

import pickle
from functools import cache

import numpy as np
import pytest
from helpers import assert_same, run, scenario, simulate, study
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from simstudy import InputError, models
from simstudy.models.catalogue import kinds_of, model_spec
from simstudy.outcomes import Competing

SCENARIO = scenario(
    covariates={
        "x1": "normal",
        "x2": "bernoulli",
        "x3": {"kind": "categorical", "levels": ["a", "b", "c"]},
    },
    linear="x1 + x2 + (x3 == 'b')",
    nonlinear="x1*x2",
    nonlinearity=0.1,
    n_train=400,
    competing={"linear": "0.8*x2", "baseline": {"kind": "exponential", "rate": 0.1}},
)
TIMES = np.array([5.0, 0.0, 1.0, 500.0])


class OwnIncidence:
    """It wants rising times, and has no `predict`."""

    def fit(self, X, y):
        self.model = models.FineGray().fit(X, y)
        return self

    def predict_cumulative_incidence(self, X, times):
        assert (np.diff(times) > 0).all()
        return self.model.predictions(X, times).probability


SETTINGS = {
    "custom": {"model": "sksurv.linear_model:CoxPHSurvivalAnalysis"},
    "boosting": {"n_estimators": 30},
    "equation": {"linear": "x1", "baseline_survival": {1: 0.9, 5: 0.7, 500: 0.5}},
    "forest": {"n_estimators": 50},
    "guided_cox": {"n_estimators": 30},
    "neural": {"n_networks": 2},
    "oblique_forest": {"n_estimators": 50},
    "stack": {"of": ["cox", "fine_gray"]},
    "tree": {"prune": "best"},
    "instability_tree": {"min_samples_split": 40, "min_samples_leaf": 20},
}
MODELLING = {
    kind: {"kind": kind, **SETTINGS.get(kind, {})}
    for kind, spec in kinds_of(Competing).items()
    if spec.predicts and kind != "kaplan_meier"
} | {
    "strata": {"kind": "cox", "strata": ["x3"], "periods": 2},
    "tuned": {"kind": "cox", "tune": {"spline_df": [1, 2]}, "folds": 2},
    "tuned_forest": {"kind": "forest", "n_estimators": 20, "tune": "auto", "folds": 2},
    "lifelines": {"kind": "lifelines:CoxPHFitter"},
    "xgboost_cox": {"kind": "xgboost:XGBRegressor", "objective": "survival:cox", "max_depth": 2},
    "multinomial": {"kind": "sklearn.linear_model:LogisticRegression"},
    "lightgbm": {"kind": "lightgbm:LGBMClassifier", "num_leaves": 4, "n_estimators": 30},
    "our_classifier": {"kind": "simstudy.models:Logistic"},
    "our_estimator": {"kind": "simstudy.models:FineGray"},
    "our_composition": {"model": models.ByCause(models.Cox(strata=["x3"]))},
    "own": {"model": OwnIncidence},
}


@cache
def replicate():
    return simulate(SCENARIO)[1]


def excess_risk(model):
    """Its mean for the training rows, over Aalen-Johansen's estimate."""
    train = replicate().train
    observed = Competing.read(train.y).aalen_johansen.at(5)
    return model.predict_cumulative_incidence(train.X, [5]).mean() - observed


def fitted(spec, data):
    return spec.fit_sample(data.train, seed=1) if spec.is_fitted else data.truth


@pytest.mark.parametrize("name", MODELLING)
def test_a_kind_predicts_the_cumulative_incidence(name):
    spec = model_spec(Competing, MODELLING[name])
    data = replicate()
    X = data.test.X
    before = data.train.X.copy()
    model = fitted(spec, data)
    risk, incidence = model.predictions(X, TIMES)
    assert data.train.X.equals(before)
    assert_allclose(incidence[:, 1], 0, atol=1e-12)
    assert (np.diff(incidence[:, np.argsort(TIMES)]) >= 0).all()
    assert (incidence <= 1).all()
    if spec.is_fitted and spec.learns:
        assert excess_risk(model) == pytest.approx(0, abs=0.025)
    c_index = Competing.read(data.test.y).concordance(risk)
    assert c_index == 0.5 if name == "aalen_johansen" else c_index > 0.62

    again = fitted(pickle.loads(pickle.dumps(spec)), data).predictions(X[::-1][:7], TIMES[:1])
    assert_allclose(again.risk, risk[::-1][:7], atol=1e-10)
    assert_allclose(again.probability, incidence[::-1][:7, :1], atol=1e-10)


@pytest.mark.parametrize(
    "name", ["cox", "forest", "weibull", "custom", "multinomial", "kaplan_meier"]
)
def test_a_kind_that_censors_the_competing_event_overstates_the_risk(name):
    spec = model_spec(Competing, MODELLING.get(name, {"kind": name}) | {"competing": "censor"})
    assert excess_risk(spec.fit_sample(replicate().train, seed=1)) > 0.06


@pytest.mark.parametrize(
    "model",
    [
        models.AalenJohansen(),
        models.ByCause(models.Cox()),
        models.CompetingAsCensored(models.Cox()),
        models.CompetingRisksForest(20, random_state=0),
        models.FineGray(),
    ],
)
def test_an_estimator_can_be_cloned_searched_pickled_and_called_on_new_rows(model):
    X, y = replicate().train.X, replicate().train.y
    with pytest.raises(NotFittedError):
        model.predict(X)
    with pytest.raises(InputError, match="competing_outcome"):
        clone(model).fit(X, y["time"])
    fitted = GridSearchCV(model, {}, cv=2).fit(X, y).best_estimator_
    kept = pickle.loads(pickle.dumps(fitted))
    new_rows = X.iloc[[7, 3], ::-1].assign(note="not a covariate")
    expected = fitted.predict_cumulative_incidence(X, [2, 4])[[7, 3]]
    assert_allclose(kept.predict_cumulative_incidence(new_rows, [2, 4]), expected)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"kind": "kaplan_meier"}, 'aalen_johansen.*competing = "censor"'),
        ({"kind": "cox", "competing": "ignore"}, "competing"),
        ({"kind": "fine_gray", "competing": "censor"}, "competing"),
        ({"kind": "forest", "competing": "censor", "split": "gray"}, "does not censor"),
        ({"model": OwnIncidence, "competing": "censor"}, "cannot censor"),
        ({"model": OwnIncidence, "baseline": "breslow"}, "predicts the incidence itself"),
        ({"kind": "sklearn.linear_model:Ridge"}, "knows nothing of censoring"),
        ({"kind": "sklearn.preprocessing:StandardScaler"}, "predict_cumulative_incidence"),
    ],
)
def test_a_model_that_cannot_work_is_refused_before_any_work(model, message):
    with pytest.raises(InputError, match=message):
        study(scenario=SCENARIO, models={"mine": model})


def test_a_study_shows_the_bias_of_censoring():
    contenders = {"cox": "cox", "naive": {"kind": "cox", "competing": "censor"}}
    evaluate = {"horizons": [8], "measures": ["brier"], "effects": ["x2"]}
    results = run(study(scenario=SCENARIO, models=contenders, evaluate=evaluate))
    assert (results["status"] == "ok").all()
    right, wrong = results["brier"].mean(["replicate", "horizon"]).values
    assert right < wrong - 0.01


def test_two_jobs_give_the_numbers_of_one():
    """A study with a tuned model goes to the workers at once, however small it is."""
    contenders = {name: MODELLING[name] for name in ("tuned", "fine_gray", "forest", "oracle")}
    evaluate = {"horizons": [3], "measures": ["calibration", "c_index_gap", "risk_error"]}
    competing = study(scenario=SCENARIO, models=contenders, evaluate=evaluate)
    serial = run(competing)
    assert serial["c_index_gap"].notnull().all()
    assert_same(run(competing, jobs=2), serial)


def test_a_correct_model_approaches_the_truth():
    data = simulate(SCENARIO.replace(n_train=20_000, nonlinearity=0))[1]
    model = model_spec(Competing, "cox").fit_sample(data.train, seed=1)
    truth = data.truth.predictions(data.test.X, TIMES[:3]).probability
    errors = model.predict_cumulative_incidence(data.test.X, TIMES[:3]) - truth
    assert (np.abs(errors).mean(axis=0) < 0.01).all()
