"""XGBoost's objectives, Breslow's baseline, and the settings of other libraries' models."""

import sys

import numpy as np
import pandas as pd
import pytest
import xgboost
from helpers import run, scenario, simulate, study, tied_cohort
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from simstudy import InputError, survival_outcome
from simstudy.metrics import harrell_c
from simstudy.models import Cox
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Binary, Survival
from simstudy.outcomes.sample import Sample

BALANCED = LogisticRegression(class_weight="balanced")
COX = {"kind": "xgboost:XGBRegressor", "objective": "survival:cox", "max_depth": 3}
AFT = COX | {"objective": "survival:aft"}
LIGHTGBM = {"kind": "lightgbm:LGBMClassifier"}
ERRORS = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}


def fitted(spec, X, y, seed=0, kind=Survival):
    return model_spec(kind, spec).fit_sample(Sample(pd.DataFrame(X), kind.read(y)), seed)


def table(seed=0, rows=300):
    X, time, event = tied_cohort(seed, rows)
    return pd.DataFrame(X, columns=["a", "b"]), survival_outcome(time, event)


def test_with_its_rounds_stated_the_cox_objective_is_xgboosts_own_with_breslows_baseline():
    from sksurv.linear_model.coxph import BreslowEstimator

    X, y = table()
    y["time"] += np.arange(len(y)) / 1000  # with no ties, Efron's rule is Breslow's
    theirs = xgboost.XGBRegressor(objective="survival:cox", max_depth=3, n_estimators=20, n_jobs=1)
    theirs.fit(X, np.where(y["event"], y["time"], -y["time"]))
    risk = theirs.predict(X, output_margin=True).astype(float)
    curves = BreslowEstimator().fit(risk, y["event"], y["time"]).get_survival_function(risk)
    start = y["time"].min()
    y["time"] -= start  # one is now 0, which has no sign
    for spec in (COX | {"n_estimators": 20}, theirs):
        ours = fitted(spec, X, y).predictions(X, [0, 4])
        assert_allclose(ours.risk, risk, atol=1e-5)
        assert_allclose(
            ours.probability, [curve([start, start + 4]) for curve in curves], atol=1e-5
        )


def test_times_in_whole_years_leave_xgboosts_mean_risk_right():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"x": generator.normal(size=3000)})
    time = np.ceil(generator.exponential(np.exp(-X["x"] / 2)))
    model = fitted(COX | {"n_estimators": 20}, X, survival_outcome(time, np.ones(3000)))
    assert model.predict_survival(X, [1]).mean() == pytest.approx((time > 1).mean(), abs=0.03)


@pytest.mark.parametrize("name", ERRORS)
@pytest.mark.parametrize("stated", [{}, {"aft_loss_distribution_scale": 0.6}])
def test_the_aft_objective_recovers_the_true_curves_in_any_unit(name, stated):
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"arm": np.arange(4000) % 2})
    failure = np.exp(X["arm"] + 0.6 * ERRORS[name].rvs(size=4000, random_state=generator))
    exit_ = generator.exponential(8, 4000)
    times = np.array([0.5, 1, 3])
    truth = ERRORS[name].sf((np.log(times) - np.array([[0], [1]])) / 0.6)
    spec = AFT | {"aft_loss_distribution": name, "n_estimators": 30} | stated

    def curves(unit):
        y = survival_outcome(unit * np.minimum(failure, exit_), failure <= exit_)
        return fitted(spec, X, y).predict_survival(X[:2], unit * times)

    assert_allclose(curves(1), truth, atol=0.04)
    assert_allclose(curves(86_400), curves(1), atol=1e-4)


def test_unstated_rounds_come_close_to_the_truth_and_leave_numpys_generator_alone():
    covariates = dict.fromkeys(["x1", "x2", "x3", "x4"], "normal")
    covariates["stage"] = {"kind": "categorical", "levels": ["I", "II", "III"]}
    design = scenario(
        covariates=covariates, linear="x1 + x4 + (stage == 'II')", n_train=3000, n_test=3000
    )
    data = simulate(design)[1]
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    ours = (
        model_spec(Survival, COX)
        .fit_sample(data.train, 0)
        .predictions(data.test.X, np.array([3.0]))
    )
    assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002
    truth = data.truth.predictions(data.test.X, np.array([3.0]))
    outcomes = data.test.y["time"], data.test.y["event"]
    assert harrell_c(*outcomes, ours.risk) > harrell_c(*outcomes, truth.risk) - 0.03
    assert np.abs(ours.probability - truth.probability).mean() < 0.08


@pytest.mark.parametrize("spec", [COX, AFT, LIGHTGBM | {"subsample_freq": 1}])
def test_a_seed_reaches_the_library(spec):
    X, y = table()
    spec = spec | {"subsample": 0.5, "n_estimators": 5}
    first, again, other = (fitted(spec, X, y, seed).predict(X) for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()


@pytest.mark.parametrize("indicators", [True, False])
@pytest.mark.parametrize("spec", [COX, AFT, LIGHTGBM])
def test_factors_may_have_any_names(spec, indicators, capfd):
    X, y = table()
    X = pd.DataFrame({'size [mm], "max"': pd.cut(X["a"], [-9, 0, 9], labels=["<=20", ">20"])})
    model = fitted(spec | {"n_estimators": 10, "indicators": indicators}, X, y)
    assert model.score(X, y) > 0.55
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize("kind", ["lightgbm:LGBMClassifier", "xgboost:XGBClassifier"])
def test_a_booster_of_a_binary_outcome_takes_factors_on_one_thread(kind):
    X = pd.DataFrame({"stage": pd.Categorical(["I", "II"] * 50)})
    event = np.arange(100) % 2
    model = fitted({"kind": kind, "n_estimators": 10}, X, event, kind=Binary)
    assert_array_equal(model.predict(X), event)
    assert model["fit"].model_.n_jobs == 1


def test_xgboost_may_end_a_pipeline():
    X, y = table()
    booster = xgboost.XGBRegressor(objective="survival:cox", n_estimators=5)
    piped = fitted(make_pipeline(StandardScaler(), booster), X, y)
    assert_allclose(piped.predict_survival(X, [3]), fitted(booster, X, y).predict_survival(X, [3]))


class LinearPredictor:
    def __init__(self, offset=0.0):
        self.offset = offset

    def fit(self, X, y):
        self.cox = Cox().fit(X, y)

    def predict(self, X):
        return self.cox.predict(X) + self.offset


class HasPeriods(LinearPredictor):
    def __init__(self, periods=1):
        super().__init__(periods)


def test_any_log_hazard_ratio_can_have_a_baseline():
    X, y = table()
    assert fitted(LinearPredictor, X, y).predictions(X, [3]).probability is None
    model = fitted({"kind": LinearPredictor, "offset": 2000, "baseline": "breslow"}, X, y)
    expected = Cox().fit(X, y).predict_survival(X, [1, 3])
    assert_allclose(model.predict_survival(X, [1, 3]), expected)


def test_a_model_keeps_its_own_setting_of_our_name():
    assert model_spec(Survival, {"kind": HasPeriods, "periods": 500}).build().offset == 500


def test_they_run_and_tune_in_a_study():
    models = {
        "xgb": COX | {"n_estimators": 5, "tune": {"min_child_weight": [1, 5]}, "folds": 2},
        "lgbm": LIGHTGBM | {"n_estimators": 5, "tune": {"periods": [2, 4]}, "folds": 2},
    }
    evaluate = {"horizons": [3], "measures": ["brier", "calibration_slope", "risk_error"]}
    results = run(study(models=models, evaluate=evaluate, replicates=1))
    assert (results["status"] == "ok").all(), results["reason"].values
    assert np.isfinite(results["calibration_slope"]).all()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"kind": "xgboost:XGBRegressor"}, r'\.objective: should be "survival:cox" or'),
        (COX | {"objective": "survival:cx"}, r"\.objective: "),
        (COX | {"kind": "xgboost:XGBClassifier"}, r"\.objective: is for XGBRegressor"),
        (COX | {"max_dept": 3}, r"\.max_dept: unknown setting. Did you mean 'max_depth'"),
        (COX | {"max_depth": -2}, r"\.max_depth: "),
        (COX | {"n_estimators": 0}, r"\.n_estimators: should be a whole number above 0"),
        (COX | {"tune": {"subsample": [0.5, 2]}}, r"\.tune\.subsample: "),
        (COX | {"periods": 3}, r"\.periods: is for a classifier"),
        (AFT | {"aft_loss_distribution": "weibull"}, r"\.aft_loss_distribution: .*extreme"),
        (AFT | {"aft_loss_distribution_scale": 0}, r"\.aft_loss_distribution_scale: "),
        (AFT | {"baseline": "breslow"}, r"\.baseline: is for a model that gives only a log"),
        (LIGHTGBM | {"num_leafs": 3}, r"\.num_leafs: unknown setting. Did you mean 'num_leaves'"),
        (LIGHTGBM | {"num_leaves": 1}, r"\.num_leaves: "),
        (LIGHTGBM | {"class_weight": "balanced"}, r"\.class_weight: reweights the classes"),
        (LIGHTGBM | {"is_unbalance": True}, r"\.is_unbalance: reweights"),
        (LIGHTGBM | {"tune": {"scale_pos_weight": [1, 5]}}, r"\.tune\.scale_pos_weight: rew"),
        ({"kind": "xgboost:XGBClassifier", "scale_pos_weight": 9}, r"\.scale_pos_weight: rew"),
        (make_pipeline(BALANCED), r"\.logisticregression__class_weight: reweights"),
        (LIGHTGBM | {"periods": 0}, r"\.periods: should be greater"),
        (LIGHTGBM | {"baseline": "breslow"}, r"\.baseline: "),
        ({"kind": "sksurv.svm:FastSurvivalSVM", "baseline": "breslow"}, r"\.baseline: "),
        ({"kind": LinearPredictor, "baseline": "efron"}, r"\.baseline: should be 'breslow'"),
        ("lightgbm:LGBMRegressor", ": LGBMRegressor is not a model of survival"),
        ("sklearn.linear_model:Ridge", ": Ridge is not a model of survival"),
        ("sklearn.svm:LinearSVC", ": a classifier needs predict_proba"),
        (GridSearchCV(xgboost.XGBRegressor(objective="survival:cox"), {}), ": .* use tune"),
    ],
)
def test_bad_input_is_refused_by_field_before_any_work(spec, message):
    with pytest.raises(InputError, match=rf"models\.rival{message}"):
        study(models={"rival": spec})


def test_weights_that_change_nothing_or_are_calibrated_away_are_accepted():
    models = {
        "even": LIGHTGBM | {"scale_pos_weight": 1},
        "undone": CalibratedClassifierCV(BALANCED),
    }
    assert list(study(models=models).models) == ["even", "undone"]


def test_a_missing_library_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "xgboost", None)
    with pytest.raises(InputError, match=r"models\.xgb: .* Run: pip install xgboost"):
        study(models={"xgb": COX})
