import numpy as np
import pytest
from helpers import simulate
from numpy.testing import assert_allclose

from simstudy import Scenario
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival

FACTOR = {"kind": "categorical", "levels": ["low", "middle", "high"]}
SPLINE = {"baseline_estimation_method": "spline", "n_baseline_knots": 2}


@pytest.mark.parametrize(
    "stratum, effect, settings",
    [
        ("bernoulli", "2*g", {"strata": ["g"]}),
        ("bernoulli", "2*g", {"strata": "g", **SPLINE}),
        (FACTOR, "2*(g == 'high') + (g == 'middle')", {"strata": "g"}),
        (FACTOR, "2*(g == 'high')", {"strata": ["g", "h"]}),
    ],
)
def test_a_stratified_cox_ranks_across_strata(stratum, effect, settings):
    design = Scenario(
        n_train=600,
        n_test=1000,
        covariates={"x1": "normal", "g": stratum, "h": "bernoulli", "k": FACTOR},
        linear=f"0.3*x1 + {effect}",
        censoring={"follow_up": 5},
    )
    _, data = simulate(design)

    def c_index(model):
        risk = model_spec(Survival, model).fit_sample(data.train, seed=0).predict(data.test.X)
        return data.test.observed.concordance(risk)

    stratified = c_index({"kind": "lifelines:CoxPHFitter", **settings})
    assert stratified == pytest.approx(c_index("cox"), abs=0.015)


def test_a_stratified_coxs_curves_and_effects_are_lifelines_own():
    from lifelines import CoxPHFitter

    design = Scenario(n_train=200, covariates={"x1": "normal", "g": FACTOR}, linear="x1")
    train = simulate(design)[1].train
    fitter = CoxPHFitter(strata=["g"])
    ours = model_spec(Survival, fitter).fit_sample(train, seed=0)
    table = train.table().astype({"g": str})
    theirs = fitter.fit(table, "time", "event")
    times = np.sort(train.y["time"])[[20, 100]]
    expected = theirs.predict_survival_function(table)[table.index].loc[times].T
    assert_allclose(ours.predict_survival(train.X, times), expected, atol=1e-5)
    assert ours.effects()["x1"][0] == pytest.approx(theirs.params_["x1"], abs=1e-5)


@pytest.mark.parametrize(
    "path, settings",
    [
        ("linear_model:CoxPHSurvivalAnalysis", {}),
        ("linear_model:CoxnetSurvivalAnalysis", {"fit_baseline_model": True}),
        ("ensemble:GradientBoostingSurvivalAnalysis", {"n_estimators": 5}),
        ("ensemble:ComponentwiseGradientBoostingSurvivalAnalysis", {"n_estimators": 5}),
        ("tree:SurvivalTree", {}),
    ],
)
def test_scikit_survivals_curves_are_read_as_it_reads_them(path, settings):
    train = simulate(Scenario(n_train=80, covariates=2, linear="x1"))[1].train
    ours = model_spec(Survival, {"kind": f"sksurv.{path}", **settings}).fit_sample(train, seed=0)
    times = np.quantile(train.y["time"], [0, 0.3, 0.8, 1])
    theirs = [curve(times) for curve in ours["fit"].model_.predict_survival_function(train.X)]
    assert_allclose(ours.predict_survival(train.X, times), theirs, atol=1e-12)
    assert_allclose(ours.predict_survival(train.X, [0]), 1)
