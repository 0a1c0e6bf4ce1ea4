"""Exponential regression, against its closed forms and R's `survreg`."""

import numpy as np
import pandas as pd
import pytest
from helpers import outcome, reference
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

import simstudy
from simstudy import competing_outcome, survival_outcome
from simstudy.core.errors import Note
from simstudy.models.catalogue import model_spec
from simstudy.models.linear.exponential import ExponentialRegression
from simstudy.outcomes import Competing
from simstudy.outcomes.sample import Sample

ARM = pd.DataFrame({"arm": [1, 0, 0, 1, 0, 1, 0, 1]})
TIME = np.array([7.0, 1.5, 4.0, 2.5, 0.5, 9.0, 2.0, 5.5])  # 8 in all for arm 0, and 24 for arm 1
CAUSE = np.array([1, 1, 2, 2, 1, 2, 1, 1])  # of cause 1, three in arm 0 and two in arm 1


def test_each_groups_hazard_is_its_events_over_its_time_at_risk():
    model = ExponentialRegression().fit(ARM, survival_outcome(TIME, CAUSE == 1))
    rates = np.array([3 / 8, 2 / 24])
    assert_allclose(model.predict_survival([[0], [1]], [1, 30]), np.exp(-np.outer(rates, [1, 30])))
    assert_allclose(
        model.effects()["arm"][:2], [np.log(rates[1] / rates[0]), np.sqrt(1 / 3 + 1 / 2)]
    )
    assert model.log_likelihood_ == pytest.approx(np.log(rates) @ [3, 2] - 5)


def test_under_competing_risks_each_cause_has_its_own_rate():
    train = Sample(ARM, Competing.read(competing_outcome(TIME, CAUSE)))
    model = model_spec(Competing, "exponential").fit_sample(train, seed=1)
    own, either = np.array([3 / 8, 2 / 24]), np.array([4 / 8, 4 / 24])
    expected = own / either * -np.expm1(-3 * either)
    assert_allclose(model.predict_cumulative_incidence([[0], [1]], [3])[:, 0], expected, atol=1e-3)


def assert_agrees(model, coefficients, standard_errors, log_likelihood):
    assert_allclose([model.intercept_, *model.coef_], coefficients, atol=1e-7)
    assert_allclose(model.standard_errors_, standard_errors, atol=1e-7)
    assert model.log_likelihood_ == pytest.approx(log_likelihood, abs=1e-7)


def test_it_agrees_with_survreg():
    tied = reference("tied.csv")
    # survreg(Surv(time, event) ~ age + stage, tied, dist = "exponential")
    assert_agrees(
        ExponentialRegression(exact_times=True).fit(tied[["age", "stage"]], outcome(tied)),
        [4.395575573194, -0.035631693962, 0.132715736143, -0.572546732070],
        [0.006440144724, 0.154002473040, 0.148024964923],
        -810.51028245,
    )


def test_on_coarse_times_it_agrees_with_survreg_of_intervals():
    tied = reference("tied.csv")
    with pytest.warns(Note, match="each event counts as an interval"):
        model = ExponentialRegression().fit(tied[["age", "stage"]], outcome(tied))
    # left <- ifelse(event == 1, ifelse(time > 1, time - 1, NA), time)
    # right <- ifelse(event == 1, time, NA)
    # survreg(Surv(left, right, type = "interval2") ~ age + stage, tied, dist = "exponential")
    assert_agrees(
        model,
        [4.529270607074, -0.038786486522, 0.142512584700, -0.628567395368],
        [0.0064943955787, 0.1541192259825, 0.1484867556309],
        -789.74291539,
    )


def test_the_penalty_is_on_the_mean_likelihood_and_standardised_terms():
    x, event = ARM["arm"].to_numpy(), CAUSE == 1

    def loss(parameters):
        log_hazard = parameters[0] + parameters[1] * x
        mean = np.mean(event * log_hazard - np.exp(log_hazard) * TIME)
        return 0.3 * (parameters[1] * x.std(ddof=1)) ** 2 / 2 - mean

    model = ExponentialRegression(penalizer=0.3).fit(ARM, survival_outcome(TIME, event))
    expected = minimize(loss, [0, 0], tol=1e-9).x
    assert_allclose([-model.intercept_, *-model.coef_], expected, atol=1e-5)


def test_redundant_and_infinite_terms_are_flagged():
    with pytest.warns(Note, match="dropped as redundant: copy"):
        ExponentialRegression().fit(ARM.assign(copy=ARM["arm"]), survival_outcome(TIME, CAUSE == 1))
    with pytest.warns(ConvergenceWarning, match="may be infinite"):
        model = ExponentialRegression().fit(ARM, survival_outcome(TIME, ARM["arm"] == 0))
    assert model.effects() == {}


def test_it_has_a_label_and_an_equation():
    model = simstudy.fit("gbsg2", "exponential", covariates=["horTh", "pnodes"])
    assert "+ 1 * log(t)" in str(model.equation([1000]))
    spec = model_spec(Competing, "exponential")
    assert spec.facts("exponential").label.title == "Exponential regression"
