import numpy as np
import pandas as pd
import pytest
from helpers import outcome, reference, run, tied_cohort
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from simstudy import InputError, Scenario, Study, survival_outcome
from simstudy.core.errors import Note
from simstudy.kernels.regression import newton
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.cox import RiskSets
from simstudy.models import Cox

NEW = pd.DataFrame(
    {"age": [45, 60, 75], "nodes": [0, 2, 6], "marker": [0.5, 1, 3], "stage": ["I", "II", "III"]}
)
TIMES = [1, 4.5, 10]


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_strata_agree_with_r(ties):
    tied = reference("tied.csv")
    r = reference("regressions.json")[f"strata_{ties}"]
    cox = Cox(ties, strata=["stage"]).fit(tied[NEW.columns], outcome(tied))
    assert cox.terms_ == ["age", "nodes", "marker"]
    assert_allclose(cox.coef_, r["coefficients"], atol=1e-7)
    assert_allclose(cox.standard_errors_, r["standard_errors"], atol=1e-7)
    assert cox.log_likelihood_ == pytest.approx(r["log_likelihood"], abs=1e-7)
    assert_allclose(cox.predict_survival(NEW, TIMES), r["survival"], atol=1e-7)
    ratios = np.exp(NEW[cox.terms_].to_numpy() @ cox.coef_)[:, None]
    hazards = ratios * cox.baseline_cumulative_hazard(TIMES)
    assert_allclose(np.exp(-hazards), r["survival"], atol=1e-7)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_case_weights_agree_with_r(ties):
    tied = reference("tied.csv")
    r = reference("regressions.json")[f"weights_{ties}"]
    weights = (np.arange(1, len(tied) + 1) % 4 + 1) / 2
    strata = pd.Categorical(tied["stage"]).codes
    risk_sets = RiskSets(tied["time"], tied["event"], ties == "efron", strata, weights)
    design = tied[["age", "nodes", "marker"]].to_numpy()
    fit = newton.fit(design, risk_sets)
    assert_allclose(fit.coefficients, r["coefficients"], atol=1e-7)
    assert_allclose(fit.standard_errors, r["standard_errors"], atol=1e-7)
    assert fit.log_likelihood == pytest.approx(r["log_likelihood"], abs=1e-7)
    baseline = CoxBaseline(risk_sets, design @ fit.coefficients)
    risk = NEW.iloc[:, :3].to_numpy() @ fit.coefficients
    assert_allclose(baseline.survival(risk, TIMES, np.arange(3)), r["survival"], atol=1e-7)


@given(st.integers(0, 10**6))
def test_a_stratified_likelihood_is_the_sum_of_its_strata(seed):
    X, time, event = tied_cohort(seed, 40)
    strata = np.random.default_rng(seed).integers(0, 12, 40)

    def value(rows, strata=None):
        risk_sets = RiskSets(time[rows], event[rows], strata=strata)
        return risk_sets.evaluate(X[rows, 0][risk_sets.order]).value

    separately = sum(value(strata == each) for each in np.unique(strata))
    assert value(slice(None), strata) == pytest.approx(separately)


def test_patients_are_ranked_across_strata():
    scenario = Scenario(
        n_train=1000,
        n_test=2000,
        covariates={"x1": "normal", "g": "bernoulli"},
        linear="0.3*x1 + 2*g",
        censoring={"follow_up": 5},
    )
    models = {
        "cox": "cox",
        "stratified": {"kind": "cox", "strata": ["g"]},
        "chosen": {"kind": "cox", "covariates": ["x1"], "strata": "g"},
    }
    cox, *stratified = run(Study(scenario, models, replicates=1))["c_index"].values.ravel()
    assert cox > 0.72
    assert_allclose(stratified, cox, atol=0.002)


def test_a_centre_with_short_follow_up_does_not_seem_safer():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"x": generator.normal(size=4000), "centre": np.tile(["A", "B"], 2000)})
    time = generator.exponential(np.exp(-0.5 * X["x"]))
    end = np.where(X["centre"] == "A", 3, 0.4)
    cox = Cox(strata=["centre"]).fit(X, survival_outcome(np.minimum(time, end), time < end))
    long, short = cox.predict(pd.DataFrame({"x": 0, "centre": ["A", "B"]}))
    assert short == pytest.approx(long, rel=0.15)


def test_several_columns_cross_and_a_new_combination_counts_as_the_commonest():
    X, time, event = tied_cohort(0, 90)
    y = survival_outcome(time, event)
    sex = np.repeat([0, 0, 1], [20, 50, 20])
    site = np.repeat(["a", "b", "a"], [20, 50, 20])
    frame = pd.DataFrame({"x": X[:, 0], "sex": sex, "site": site})
    crossed = Cox(strata=["sex", "site"]).fit(frame, y)
    joined = pd.DataFrame({"x": X[:, 0], "both": np.repeat([1, 2, 3], [20, 50, 20])})
    assert_allclose(crossed.predict(frame), Cox(strata=["both"]).fit(joined, y).predict(joined))
    with pytest.warns(Note, match="new stratum"):
        new, usual = crossed.predict(pd.DataFrame({"x": 0, "sex": [1, 0], "site": "b"}))
    assert new == usual


def test_strata_alone_give_each_its_nelson_aalen_estimate():
    X = pd.DataFrame({"g": ["a", "a", "b", "b"]})
    cox = Cox(strata=["g"]).fit(X, survival_outcome([1, 2, 1, 2], [1, 1, 0, 0]))
    assert_allclose(cox.predict_survival(X[1:3], [1, 2]), np.exp([[-0.5, -1.5], [0, 0]]))


def test_bad_strata_are_refused():
    X, time, event = tied_cohort(0, 50)
    frame = pd.DataFrame({"x": X[:, 0], "age": np.arange(50.0)})
    with pytest.raises(InputError, match="alone in their stratum of age"):
        Cox(strata=["age"]).fit(frame, survival_outcome(time, event))
    with pytest.raises(InputError, match="unknown covariate 'aeg'"):
        Cox(strata=["aeg"]).fit(frame, survival_outcome(time, event))
    with pytest.raises(InputError, match="strata: unknown covariate 'x9'"):
        Study(
            Scenario(n_train=50, covariates=2, linear="x1"),
            {"cox": {"kind": "cox", "strata": ["x9"]}},
        )
