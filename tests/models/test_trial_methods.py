"""Rank tests, restricted means and Royston-Parmar, against R and against their own definitions."""

import numpy as np
import pandas as pd
import pytest
from helpers import gbsg2, reference, run, tied_cohort
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import chdtrc, ndtr
from scipy.stats import multivariate_normal

from simstudy import InputError, Scenario, Study, analysis
from simstudy.kernels.ranks.logrank import tail_of_maximum
from simstudy.metrics.estimands import read_estimand
from simstudy.models import RoystonParmar, WeibullRegression
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival
from simstudy.outcomes.sample import Sample

R = reference("trials.json")
ARM = {"arm": read_estimand({"kind": "log_hazard_ratio", "of": "arm"})}
TRIAL = Scenario(
    n_train=200,
    covariates={"arm": "allocation", "x": "bernoulli"},
    parameters={"b": 0},
    linear="b*arm + x",
    censoring={"accrual": 2, "follow_up": 6, "dropout_rate": 0.03},
)


def tied(*columns):
    table = reference("tied.csv")
    X = table.assign(arm=1.0 * (table["age"] > 60), stage=table["stage"].astype("category"))
    return Sample(X[["arm", *columns]], Survival(table["time"], table["event"]))


def gbsg():
    X, y = gbsg2()
    return Sample(pd.DataFrame({"arm": X["horTh=yes"]}), Survival.read(y))


def p_value(sample, sides=2, **settings):
    applied = model_spec(Survival, {"kind": "logrank", **settings}).apply(sample, 0)
    return applied.inferences(ARM, sides)["arm"].p_value


def estimate(sample, model, **estimand):
    fitted = model_spec(Survival, model).fit_sample(sample, 0)
    return read_estimand(estimand).estimated_by(fitted, sample)[:2]


def test_log_rank_tests_equal_survdiff_on_tied_times():
    settings = [{"rho": rho, "strata": by} for by in (None, ["stage"]) for rho in (0, 1)]
    assert_allclose([p_value(tied("stage"), **each) for each in settings], chdtrc(1, R["chisq"]))


def test_weighted_tests_give_the_known_values_of_gbsg():
    assert p_value(gbsg(), rho=1) == pytest.approx(chdtrc(1, 8.71379), rel=1e-5)
    assert p_value(gbsg(), sides=1, gamma=1) == pytest.approx(ndtr(-2.26068), rel=1e-4)


@pytest.mark.parametrize("sides", [1, 2])
@pytest.mark.parametrize("weights", [([0, 0, 1], [0, 1, 1]), ([0, 0, 1, 2], [0, 1, 1, 3])])
def test_maxcombo_is_the_tail_of_the_multivariate_normal(sides, weights):
    kind = model_spec(Survival, {"kind": "maxcombo", "rho": weights[0], "gamma": weights[1]})
    score, covariance = kind.apply(gbsg(), 0).scores("arm")
    sd = np.sqrt(covariance.diagonal())
    bound = np.full(len(sd), np.max(-score / sd))
    normal = multivariate_normal(cov=covariance / np.outer(sd, sd), allow_singular=True, seed=0)
    tail = 1 - normal.cdf(bound, lower_limit=-bound if sides == 2 else None)
    found = kind.apply(gbsg(), 0).inferences(ARM, sides)["arm"].p_value
    assert found == pytest.approx(tail, rel=0.02)


@given(st.floats(-4, 6))
def test_the_maximum_of_independent_or_identical_normals(z):
    assert tail_of_maximum(z, np.ones((4, 4)), False) == pytest.approx(ndtr(-z), rel=2e-3)
    independent = -np.expm1(3 * np.log1p(-ndtr(-z)))
    assert tail_of_maximum(z, np.eye(3), False) == pytest.approx(independent, rel=5e-3)


@given(st.integers(0, 1000), st.sampled_from(["logrank", "maxcombo"]))
def test_a_two_sided_test_ignores_the_order_of_rows_and_which_arm_is_which(seed, kind):
    X, time, event = tied_cohort(seed, 40)
    arm, order = 1.0 * (X[:, 0] > 0), np.random.default_rng(seed).permutation(40)
    one = Sample(pd.DataFrame({"arm": arm}), Survival(time, event))
    other = Sample(pd.DataFrame({"arm": 1 - arm[order]}), Survival(3 * time[order], event[order]))
    assert p_value(one, kind=kind) == pytest.approx(p_value(other, kind=kind), rel=1e-2)


def test_restricted_means_and_risks_by_arm_equal_survfit():
    by_arm = {"kind": "kaplan_meier", "strata": ["arm"]}
    for value in (0, 1):
        mean = estimate(tied(), by_arm, kind="rmst", of="arm", value=value, at=7.5)
        assert_allclose(mean, [R["rmst"][value], R["rmst_se"][value]])
        risk = estimate(tied(), by_arm, kind="risk", of="arm", value=value, at=5)
        assert_allclose(risk, [1 - R["survival"][value], R["survival_se"][value]])
    gain = estimate(gbsg(), by_arm, kind="rmst_difference", of="arm", at=1825)
    assert_allclose(gain, [1413.42 - 1264.12, np.hypot(30.674, 37.907)], rtol=1e-4)


def test_royston_parmar_equals_flexsurv():
    sample, known = tied("marker"), R["spline"]
    model = RoystonParmar(exact_times=True).fit(sample.X, sample.y)
    assert_allclose(model.knots_, known["knots"])
    assert_allclose(model.coef_, known["coefficients"], atol=1e-5)
    assert_allclose(model.standard_errors_, known["errors"], rtol=1e-3)
    assert model.log_likelihood_ == pytest.approx(known["log_likelihood"])
    patient = pd.DataFrame({"arm": [1], "marker": [0.5]})
    assert_allclose(model.predict_survival(patient, [0.5, 4, 40])[0], known["survival"], rtol=1e-4)
    kind = {"kind": "royston_parmar", "exact_times": True}
    gain = estimate(sample, kind, kind="rmst_difference", of="arm", at=7.5)
    assert_allclose(gain, known["rmst_difference"], rtol=2e-3)
    assert RoystonParmar().fit(gbsg().X, gbsg().y).coef_ == pytest.approx(-0.361439, abs=2e-4)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("exact", [False, True])
def test_royston_parmar_with_no_knot_is_weibull(exact):
    sample, times = tied("marker"), np.array([0, 1, 30, np.inf])
    spline, weibull = (
        each.fit(sample.X, sample.y)
        for each in (RoystonParmar(df=1, exact_times=exact), WeibullRegression(exact_times=exact))
    )
    assert_allclose(spline.effects()["arm"], weibull.effects()["arm"], rtol=1e-5)
    assert_allclose(*(x.predict_survival(sample.X, times) for x in (spline, weibull)), atol=1e-6)
    weights = sample.X, times[1:3], np.ones((len(sample), 2))
    assert spline.variance_of_sum(*weights) == pytest.approx(
        weibull.variance_of_sum(*weights), 1e-4
    )


@pytest.mark.parametrize("sides", [1, 2])
def test_every_test_holds_its_level(sides):
    models = {
        "plain": "logrank",
        "late": {"kind": "logrank", "gamma": 1, "strata": ["x"]},
        "max": "maxcombo",
    }
    evaluate = {"effects": ["arm"], "alpha": 0.1, "sides": sides}
    results = run(Study(TRIAL, models, evaluate=evaluate, replicates=1000))
    found = analysis.effect_performance(results)
    assert found["is_null"].all()
    assert_allclose(found["power"], 0.1, atol=3 * np.sqrt(0.09 / 1000))
    assert "c_index" not in results


def test_averaged_curves_are_unbiased_and_their_intervals_cover():
    estimands = {
        "gain": {"kind": "rmst_difference", "of": "arm", "at": 5},
        "risk": {"kind": "risk", "at": 5},
    }
    models = {
        "km": {"kind": "kaplan_meier", "strata": ["arm", "x"]},
        "exponential": "exponential",
        "spline": "royston_parmar",
    }
    trial, only = TRIAL.replace(parameters={"b": -0.5}), {"measures": ["effects"]}
    results = run(Study(trial, models, estimands=estimands, evaluate=only, replicates=300))
    found = analysis.effect_performance(results)
    assert (abs(found["bias"]) < 3 * found["bias_mcse"]).all()
    assert_allclose(found["coverage"], 0.95, atol=3 * np.sqrt(0.95 * 0.05 / 300))
    assert found["power"].sel(effect="risk").isnull().all()


def test_a_curve_that_ignores_the_arm_or_ends_early_estimates_nothing():
    estimands = {
        "gain": {"kind": "rmst_difference", "of": "arm", "at": 5},
        "late": {"kind": "rmst", "at": 20},
    }
    results = run(Study(TRIAL, {"km": "kaplan_meier"}, estimands=estimands, replicates=1))
    assert results["estimate"].isnull().all()
    assert "end well before time 20" in results["reason"].item()


def test_robust_errors_cover_where_clusters_are_randomised():
    covariates = {
        "centre": {"kind": "cluster", "size": 10},
        "arm": {"kind": "allocation", "per": "centre"},
        "u": {"kind": "normal", "sd": 0.7, "per": "centre", "hidden": True},
    }
    models = {"naive": "cox", "robust": {"kind": "cox", "cluster": "centre"}}
    evaluate = {"effects": ["arm"], "measures": ["effects"]}
    scenario = Scenario(n_train=400, covariates=covariates, linear="u")
    results = run(Study(scenario, models, evaluate=evaluate, replicates=400))
    assert_allclose(*results["estimate"])  # neither takes the centre's number for a covariate
    naive, robust = analysis.effect_performance(results)["coverage"].values.ravel()
    assert naive < 0.85
    assert robust == pytest.approx(0.95, abs=0.033)


def test_a_parametric_model_is_scored_past_its_training_follow_up():
    scenario = Scenario(
        n_train=2000,
        covariates=1,
        linear="x1",
        censoring={"follow_up": 4},
        test={"censoring": {"follow_up": 12}},
    )
    evaluate = {"horizons": [10], "measures": ["risk_error"]}
    results = run(Study(scenario, {"w": "weibull", "c": "cox"}, evaluate=evaluate, replicates=2))
    assert results["risk_error"].sel(model="w").max() < 0.04
    assert results["risk_error"].sel(model="c").isnull().all()
    with pytest.raises(InputError, match="lies past the end of follow-up"):
        Study(scenario, {"c": "cox"}, evaluate=evaluate)


@pytest.mark.parametrize(
    "model, fields, message",
    [
        ("logrank", {}, "only estimates or tests"),
        ("logrank", {"estimands": {"b": {"truth": 0}}}, "needs the treatment to test"),
        ("logrank", {"evaluate": {"effects": ["x2"]}}, "x2 is not 0 or 1"),
        ("logrank", {"evaluate": {"effects": ["arm"], "horizons": [1]}}, "a model that predicts"),
        ({"kind": "logrank", "strata": ["arm"]}, {"evaluate": {"effects": ["arm"]}}, "cannot hold"),
        ({"kind": "logrank", "covariates": ["arm"]}, {}, "is for a model that predicts"),
        ({"kind": "maxcombo", "rho": [0]}, {}, "one value for each rho"),
        ({"kind": "cox", "cluster": "centre"}, {}, "unknown column 'centre'"),
        ("cox", {"estimands": {"e": {"kind": "rmst"}}}, "estimands.e.at: is required"),
        ("cox", {"estimands": {"e": {"truth": True}}}, "should be a number, an expression"),
    ],
)
def test_a_method_with_nothing_to_do_is_refused(model, fields, message):
    with pytest.raises(InputError, match=message):
        Study(
            {"n_train": 50, "covariates": {"arm": "bernoulli", "x2": "normal"}},
            {"m": model},
            **fields,
        )
