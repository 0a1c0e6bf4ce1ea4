from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import gbsg2, outcome, reference, tied_cohort
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from simstudy import InputError, survival_outcome
from simstudy.core.errors import Note
from simstudy.metrics import harrell_c
from simstudy.models import (
    BoostedCox,
    Cox,
    Logistic,
    LogLogisticRegression,
    LogNormalRegression,
    PenalisedCox,
    SurvivalTree,
    WeibullRegression,
)

COVARIATES = [f"x{number}" for number in range(1, 9)]


def all_events(x, time):
    return np.c_[x], survival_outcome(time, np.ones(len(time)))


@pytest.mark.parametrize(
    "name, settings", [("cox", {}), ("spline_cox", {"spline_df": 3, "interactions": True})]
)
def test_worked_example_agrees_with_r(name, settings):
    train, test, r = reference("train.csv"), reference("test.csv"), reference("example.json")
    cox = Cox(**settings).fit(train[COVARIATES], outcome(train))
    assert cox.log_likelihood_ == pytest.approx(r[f"{name}_log_likelihood"], abs=1e-6)
    assert cox.score(test, outcome(test)) == pytest.approx(r["c_index"][name], abs=1e-6)
    survival = cox.predict_survival(test[:5], [3])[:, 0]
    assert_allclose(survival, r["survival_at_3_of_first_test_rows"][name], atol=1e-6)
    if name == "cox":
        assert_allclose(cox.coef_, r["cox_coefficients"], atol=1e-6)
        assert_allclose(cox.standard_errors_, r["cox_standard_errors"], atol=1e-6)
    else:
        assert len(cox.coef_) == 52


@pytest.mark.parametrize(
    "name, settings",
    [("efron", {}), ("breslow", {"ties": "breslow"}), ("splines", {"spline_df": 3})],
)
def test_tied_times_factors_and_extrapolation_agree_with_r(name, settings):
    tied, r = reference("tied.csv"), reference("tied.json")[name]
    cox = Cox(**settings).fit(tied[["age", "nodes", "marker", "stage"]], outcome(tied))
    outside = pd.DataFrame(
        {"age": [20, 60, 99], "nodes": [0, 2, 15], "marker": [0, 1, 40], "stage": "II"}
    )
    assert cox.log_likelihood_ == pytest.approx(r["log_likelihood"], abs=1e-7)
    assert_allclose(cox.predict_survival(outside, [1, 4.5, 10]), r["survival"], atol=1e-7)
    if name != "splines":
        assert cox.terms_ == ["age", "nodes", "marker", "stage[II]", "stage[III]"]
        assert_allclose(cox.coef_, r["coefficients"], atol=1e-7)
        assert_allclose(cox.standard_errors_, r["standard_errors"], atol=1e-7)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_gbsg2_agrees_with_scikit_survival(ties):
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    X, y = gbsg2()
    ours, theirs = Cox(ties).fit(X, y), CoxPHSurvivalAnalysis(ties=ties).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-9)
    if ties == "breslow":
        assert_allclose(
            ours.baseline_cumulative_hazard([1000]), theirs.cum_baseline_hazard_(1000), rtol=1e-6
        )


def test_gbsg2_agrees_with_lifelines():
    from lifelines import CoxPHFitter

    X, y = gbsg2()
    theirs = CoxPHFitter().fit(
        X.assign(t=y["time"], e=y["cens"]),
        "t",
        "e",
        fit_options={"precision": 1e-12, "r_precision": 1e-15},
    )
    ours = Cox().fit(X, y)
    assert_allclose(ours.coef_, theirs.params_, atol=1e-6)
    assert_allclose(ours.standard_errors_, theirs.standard_errors_, atol=1e-6)
    assert harrell_c(y["time"], y["cens"], ours.predict(X)) == pytest.approx(
        theirs.concordance_index_, abs=1e-9
    )


def test_three_rows_in_closed_form():
    data = all_events([0, 1, 0], [2, 1, 1])
    assert Cox().fit(*data).coef_[0] == pytest.approx(np.log(6) / 2)
    assert Cox("breslow").fit(*data).coef_[0] == pytest.approx(np.log(2))


def test_large_covariates_do_not_overflow():
    X, y = all_events([2001, 2000, 2001, 2000], [1, 2, 3, 4])
    cox = Cox().fit(X, y)
    assert cox.coef_[0] == pytest.approx(0.940614, abs=1e-6)
    assert_allclose(
        cox.predict_survival(X, [0, 2]), Cox().fit(X - 2000, y).predict_survival(X - 2000, [0, 2])
    )


@pytest.mark.parametrize("x", [[1, 1, 0, 0], [4, 3, 2, 1], [400, 3, 2.99, 1]])
def test_an_infinite_coefficient_is_flagged(x):
    with pytest.warns(ConvergenceWarning):
        cox = Cox().fit(*all_events(x, [1, 2, 3, 4]))
    assert np.isfinite(cox.predict_survival(np.c_[x], [2])).all()


def test_redundant_terms_are_dropped_and_named():
    X, time, event = tied_cohort(0, 80)
    y = survival_outcome(time, event)
    frame = pd.DataFrame(
        {"a": X[:, 0], "constant": 0.1, "copy": X[:, 0], "one_level": "A", "b": X[:, 1]}
    )
    with pytest.warns(Note, match="constant, copy"):
        cox = Cox().fit(frame, y)
    assert cox.dropped_ == ["constant", "copy"]
    assert_allclose(cox.predict(frame), Cox().fit(X, y).predict(X))
    assert set(cox.effects()) == {"a", "b"}


def test_a_two_valued_column_gets_no_spline():
    X, time, event = tied_cohort(0, 80)
    X, y = 1.0 * (X > 0), survival_outcome(time, event)
    with pytest.warns(Note, match=r"ns\(x1\), ns\(x2\)"):
        assert_allclose(Cox(spline_df=3).fit(X, y).coef_, Cox().fit(X, y).coef_)


@given(st.integers(0, 10**6), st.sampled_from([1e-6, 1.0, 1e7]))
def test_row_order_and_units_do_not_matter(seed, unit):
    X, time, event = tied_cohort(seed, 120)
    order = np.random.default_rng(seed).permutation(len(X))
    one = Cox(spline_df=3, interactions=True).fit(X, survival_outcome(time, event))
    moved = (X + 50) * unit
    other = Cox(spline_df=3, interactions=True).fit(
        moved[order], survival_outcome(7 * time, event)[order]
    )
    assert_allclose(one.predict_survival(X, [2]), other.predict_survival(moved, [14]), atol=1e-7)


def test_equal_rows_get_exactly_equal_risks():
    X, time, event = tied_cohort(0, 200, columns=7)
    cox = Cox(spline_df=3, interactions=True).fit(X, survival_outcome(time, event))
    assert len(set(cox.predict(np.tile(X[3], (37, 1))))) == 1


def test_bad_data_are_refused_by_row():
    X, time, event = tied_cohort(0, 20)
    with pytest.raises(InputError, match="row 2 has -1"):
        survival_outcome([0, -1], [1, 1])
    with pytest.raises(InputError, match="0 or 1, but row 2 has 2"):
        survival_outcome([1, 1], [1, 2])
    with pytest.raises(InputError, match="no events"):
        Cox().fit(X, survival_outcome(time, 0 * event))
    X[4, 1] = np.nan
    with pytest.raises(InputError, match=r"x2 .* row 5"):
        Cox().fit(X, survival_outcome(time, event))


def test_a_declared_level_that_no_row_had_counts_as_the_commonest():
    tied = reference("tied.csv")
    stage = tied["stage"].astype("category").cat.add_categories("IV")
    cox = Cox().fit(stage.to_frame(), outcome(tied))
    with pytest.warns(Note, match="new level"):
        new, usual = cox.predict(pd.DataFrame({"stage": ["IV", tied["stage"].mode()[0]]}))
    assert new == usual


@given(st.integers(0, 10**6), st.sampled_from([Cox, Logistic]))
def test_secant_steps_reach_the_maximum_that_newton_steps_do(seed, kind):
    X, time, event = tied_cohort(seed, 300, columns=20)
    y = survival_outcome(time, event) if kind is Cox else time < 3
    quick = kind().fit(X, y)
    with patch("simstudy.kernels.regression.ascent._WIDE", 100):
        plain = kind().fit(X, y)
    assert_allclose(quick.coef_, plain.coef_, atol=1e-8)
    assert_allclose(quick.standard_errors_, plain.standard_errors_, atol=1e-7)


@pytest.mark.parametrize("kind", [Cox, Logistic, WeibullRegression, LogNormalRegression])
@pytest.mark.parametrize("columns", [2, 20])
def test_only_the_level_with_no_events_is_flagged(kind, columns):
    X, time, event = tied_cohort(3, 300, columns)
    group = np.where(np.arange(300) < 280, "common", "rare")
    event[280:] = False
    y = event if kind is Logistic else survival_outcome(time, event)
    with pytest.warns(ConvergenceWarning, match=r"separation: group\[rare\]$"):
        model = kind().fit(pd.DataFrame(X).assign(group=group), y)
    assert not model.sound_


@pytest.mark.parametrize(
    "model",
    [
        Cox(spline_df=3, interactions=True),
        WeibullRegression(),
        LogNormalRegression(),
        LogLogisticRegression(),
        *(PenalisedCox(l1_ratio, folds=3, random_state=0) for l1_ratio in (0, 0.5, 1)),
        BoostedCox(20),
        SurvivalTree(max_depth=3, random_state=0),
    ],
)
def test_threads_change_no_bit(model):
    X, time, event = tied_cohort(0, 12_000, columns=6)
    survival = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            survival.append(model.fit(X, survival_outcome(time, event)).predict_survival(X, [2]))
    assert np.array_equal(*survival)
