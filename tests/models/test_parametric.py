import numpy as np
import pandas as pd
import pytest
from helpers import outcome, reference, study, tied_cohort
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from simstudy import InputError, survival_outcome
from simstudy.core.errors import Note
from simstudy.models import LogLogisticRegression, LogNormalRegression, WeibullRegression
from simstudy.models.catalogue import kinds_of, model_spec
from simstudy.outcomes import Survival

KINDS = {
    "weibull": WeibullRegression,
    "lognormal": LogNormalRegression,
    "loglogistic": LogLogisticRegression,
}
NEW = pd.DataFrame(
    {"age": [45, 60, 75], "nodes": [0, 2, 6], "marker": [0.5, 1, 3], "stage": ["I", "II", "III"]}
)


@pytest.mark.parametrize("kind", KINDS)
def test_it_agrees_with_survreg(kind):
    tied = reference("tied.csv")
    r = reference("regressions.json")[kind]
    model = KINDS[kind](exact_times=True).fit(tied[NEW.columns], outcome(tied))
    assert_allclose([model.intercept_, *model.coef_], r["coefficients"], atol=1e-7)
    assert_allclose(model.standard_errors_, r["standard_errors"], atol=1e-7)
    assert model.scale_ == pytest.approx(r["scale"], abs=1e-7)
    assert model.log_likelihood_ == pytest.approx(r["log_likelihood"], abs=1e-7)
    assert_allclose(model.predict_survival(NEW, [1, 4.5, 10]), r["survival"], atol=1e-7)
    assert bool(model.effects()) == (kind == "weibull")


@pytest.mark.parametrize("kind", KINDS)
def test_on_coarse_times_it_agrees_with_survreg_of_intervals(kind):
    tied = reference("tied.csv")
    r = reference("causes.json")["intervals"][kind]
    with pytest.warns(Note, match="each event counts as an interval"):
        model = KINDS[kind]().fit(tied[NEW.columns], outcome(tied))
    assert_allclose([model.intercept_, *model.coef_], r["coefficients"], atol=1e-7)
    assert_allclose(model.standard_errors_, r["standard_errors"][1:6], atol=1e-7)
    assert model.scale_ == pytest.approx(r["scale"], abs=1e-7)
    assert model.log_likelihood_ == pytest.approx(r["log_likelihood"], abs=1e-7)


@pytest.mark.parametrize("penalizer", [0, 0.3])
@pytest.mark.parametrize("kind", KINDS)
def test_it_agrees_with_lifelines(kind, penalizer):
    tied = reference("tied.csv")
    X = tied[["age", "nodes", "marker"]]
    path = kinds_of(Survival)[kind].counterpart
    fields = {"kind": "custom", "model": path, "penalizer": penalizer}
    theirs = model_spec(Survival, fields).builder(Survival)(0)
    theirs.model._scipy_fit_options = {"ftol": 1e-14, "maxiter": 500}  # it would stop early
    theirs.fit(X, outcome(tied))
    ours = (
        model_spec(Survival, {"kind": kind, "penalizer": penalizer})
        .builder(Survival)(0)
        .fit(X, outcome(tied))
    )
    assert_allclose(ours.predict_survival(X, [4]), theirs.predict_survival(X, [4]), atol=1e-5)
    assert ours.effects().keys() == theirs.effects().keys() - {"Intercept"}
    for name, effect in ours.effects().items():
        assert_allclose(effect, theirs.effects()[name], atol=1e-5)


@given(st.integers(0, 10**6), st.sampled_from(list(KINDS.values())), st.sampled_from([1e-6, 1e7]))
def test_units_and_powers_of_time_do_not_matter(seed, kind, unit):
    X, time, event = tied_cohort(seed, 80)
    moved = (X + 2000) * unit
    one = kind(exact_times=True).fit(X, survival_outcome(time, event))
    other = kind(exact_times=True).fit(moved, survival_outcome(unit * time**0.1, event))
    survival = other.predict_survival(moved, [unit * 3**0.1])
    assert_allclose(one.predict_survival(X, [3]), survival, atol=1e-7)


@pytest.mark.parametrize("kind", KINDS.values())
def test_one_very_long_time_drops_no_term(kind):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(2000, 2))
    time = 80 * np.exp(0.01 * (X[:, 0] + generator.normal(size=2000)))
    time[0] = 9999
    model = kind().fit(X, survival_outcome(time, time < 82))
    assert model.sound_
    assert not model.dropped_


def test_a_redundant_term_is_dropped():
    X, time, event = tied_cohort(0, 80)
    y = survival_outcome(time, event)
    wider = np.c_[X, X.sum(axis=1), np.ones(80)]
    with pytest.warns(Note, match="x3, x4"):
        survival = WeibullRegression().fit(wider, y).predict_survival(wider, [2])
    assert_allclose(survival, WeibullRegression().fit(X, y).predict_survival(X, [2]))


@pytest.mark.parametrize("kind", KINDS.values())
@pytest.mark.parametrize("time", [[2, 2, 2, 2], [1, 2, 1, 2]])
def test_times_that_the_covariates_fix_exactly_are_flagged(kind, time):
    X = np.c_[[0, 1, 0, 1]]
    with pytest.warns(ConvergenceWarning):
        model = kind(exact_times=True).fit(X, survival_outcome(time, np.ones(4)))
    assert_allclose(model.predict_survival(X, [0, 0.5, 3]), [[1, 1, 0]] * 4, atol=1e-6)


@pytest.mark.parametrize("setting", [{"model_ancillary": True}, {"tune": {"l1_ratio": [0.5, 1]}}])
def test_a_setting_of_lifelines_alone_points_to_its_class(setting):
    with pytest.raises(InputError, match='kind = "lifelines:LogNormalAFTFitter"'):
        study(models={"aft": {"kind": "lognormal", **setting}})


@pytest.mark.parametrize("kind", KINDS.values())
@pytest.mark.parametrize(
    ("X", "time", "event"),
    [
        ([[4, 1], [0, 4], [3, 3], [4, 1]], [1, 3, 1, 1], [1, 1, 1, 0]),
        ([[0, 0], [1, 1], [0, 1], [0, 0]], [5, 1, 10, 5], [1, 1, 0, 1]),
    ],
)
def test_a_fit_whose_information_turns_singular_warns_and_still_predicts(kind, X, time, event):
    with pytest.warns(ConvergenceWarning):
        model = kind().fit(X, survival_outcome(time, event))
    assert not model.sound_
    assert_allclose(model.predict_survival(X[:1], [time[0] / 2, time[0] * 2]), [[1, 0]], atol=1e-6)
