import numpy as np
import pytest
from helpers import gbsg2, outcome, reference, tied_cohort
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from simstudy import InputError, survival_outcome
from simstudy.kernels.regression.cox import RiskSets
from simstudy.kernels.regression.elastic_net import Path
from simstudy.kernels.regression.subsets import CoxSubsets
from simstudy.models import Cox, PenalisedCox
from simstudy.models.linear.penalised import PenalisedRegression
from simstudy.outcomes import Survival
from simstudy.outcomes.folds import stratified_folds

COVARIATES = [f"x{number}" for number in range(1, 9)]


def test_ridge_solves_the_stated_objective():
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    X, y = gbsg2()
    ours = PenalisedCox(l1_ratio=0, penalty=0.1).fit(X, y)
    ever_at_risk = y["time"] >= y["time"][y["cens"]].min()
    X, y = X[ever_at_risk], y[ever_at_risk]
    newton = CoxPHSurvivalAnalysis(alpha=0.1 * len(X), ties="efron").fit(X / X.std(ddof=0), y)
    assert_allclose(ours.coef_ * X.std(ddof=0), newton.coef_, atol=1e-6)


@pytest.mark.parametrize("l1_ratio, rows", [(1, 1500), (0.5, 1500), (1e-9, 7)])
def test_the_elastic_net_agrees_with_scikit_survival(l1_ratio, rows):
    from sksurv.linear_model import CoxnetSurvivalAnalysis

    train = reference("train.csv")[:rows]  # untied, since its solver stops early on tied times
    X, y = train[COVARIATES], outcome(train)
    ours = PenalisedCox(round(l1_ratio, 1), penalty=0.03).fit(X, y)
    theirs = CoxnetSurvivalAnalysis(alphas=[0.03], l1_ratio=l1_ratio, tol=1e-14).fit(
        X / X.std(ddof=0), y
    )
    assert_allclose(ours.coef_ * X.std(ddof=0), theirs.coef_[:, 0], atol=1e-4)


@pytest.mark.parametrize(
    "l1_ratio, penalty, coefficients",
    [
        (0, 0.1813473, [0.21465, 0.1884, 0.02231, 0.22274, -0.01463, -0.10295, 0.04217, 0.03675]),
        (0.5, 0.05718326, [0.21809, 0.19612, 0, 0.22876, 0, -0.07879, 0, 0]),
        (1, 0.03340543, [0.22061, 0.19855, 0, 0.23156, 0, -0.07415, 0, 0]),
    ],
)
def test_cross_validation_chooses_as_glmnet_does(l1_ratio, penalty, coefficients):
    """`cv.glmnet` 5.0 at `lambda.min`, given our folds and our 50 penalties."""
    train = reference("train.csv")[:300]
    ours = PenalisedCox(l1_ratio, random_state=0).fit(train[COVARIATES], outcome(train))
    assert ours.penalty_ == pytest.approx(penalty, rel=1e-6)
    assert_allclose(ours.coef_, coefficients, atol=1e-5)


@pytest.mark.parametrize("settings", [{}, {"spline_df": 3, "interactions": True}])
def test_a_vanishing_penalty_gives_cox(settings):
    X, time, event = tied_cohort(1, 400)
    y = survival_outcome(time, event)
    ours = PenalisedCox(penalty=1e-7, **settings).fit(X, y).predict_survival(X, [3])
    assert_allclose(ours, Cox(**settings).fit(X, y).predict_survival(X, [3]), atol=1e-4)


def test_the_lasso_keeps_the_signal_and_drops_most_noise():
    X, time, event = tied_cohort(2, 400, columns=30)
    kept = PenalisedCox(random_state=0).fit(X, survival_outcome(time, event)).coef_ != 0
    assert kept[0]
    assert kept.sum() < 15


def log_likelihood(X, time, event, beta):
    risk_sets = RiskSets(time, event)
    return risk_sets.evaluate((X @ beta)[risk_sets.order]).value


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.5, 1]), st.sampled_from([3, 40]))
def test_folds_that_share_their_work_reach_their_own_maxima(seed, l1_ratio, columns):
    X, time, event = tied_cohort(seed, 90, columns)
    kept = [fold.kept for fold in stratified_folds(event, 4, seed)]
    everyone = RiskSets(time, event)
    members = np.array([np.isin(everyone.order, rows) for rows in kept], float)
    path = Path(X[everyone.order].T.copy(), CoxSubsets(everyone, members), l1_ratio)
    assert path.solve(0.2, 1e-3)
    assert path.solve(0.08, 1e-9)

    held_out = 0
    for rows, beta in zip(kept, path.coefficients, strict=True):
        own = RiskSets(time[rows], event[rows])
        ordered = X[rows][own.order]
        score = own.evaluate(ordered @ beta).residuals @ ordered / len(rows)
        pull = score - 0.08 * (1 - l1_ratio) * beta
        assert_allclose(pull[beta != 0], 0.08 * l1_ratio * np.sign(beta[beta != 0]), atol=1e-5)
        assert (np.abs(pull) <= 0.08 * l1_ratio + 1e-5).all()
        held_out += log_likelihood(X, time, event, beta)
        held_out -= log_likelihood(X[rows], time[rows], event[rows], beta)
    assert path.held_out_likelihood() == pytest.approx(held_out, abs=1e-3)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_chosen_penalty_is_the_best_in_separate_fits(l1_ratio):
    X, time, event = tied_cohort(4, 300, columns=12)
    y = survival_outcome(time, event)
    chosen = PenalisedCox(l1_ratio, random_state=1).fit(X, y).penalty_

    def held_out(penalty):
        total = 0
        for kept, _ in stratified_folds(event, 10, 1):
            beta = PenalisedCox(l1_ratio, penalty).fit(X[kept], y[kept]).coef_
            total += log_likelihood(X, time, event, beta)
            total -= log_likelihood(X[kept], time[kept], event[kept], beta)
        return total

    assert held_out(chosen) > max(held_out(chosen * 1.5), held_out(chosen / 1.5))


@pytest.mark.parametrize("wrong", [{"penalty": -1}, {"penalty": np.nan}, {"folds": 1}])
def test_a_bad_setting_is_named(wrong):
    X, time, event = tied_cohort(0, 30)
    with pytest.raises(InputError, match=next(iter(wrong))):
        PenalisedCox(**wrong).fit(X, survival_outcome(time, event))


def test_folds_that_are_evaluated_one_by_one_choose_the_same_cox_model():
    class OneByOne(PenalisedCox):
        _subsets = PenalisedRegression._subsets

    X, time, event = tied_cohort(1, 90, 5)
    ours, theirs = (
        kind(0.5, random_state=0).fit(X, Survival(time, event)) for kind in (OneByOne, PenalisedCox)
    )
    assert ours.coef_.any()
    assert ours.penalty_ == theirs.penalty_
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
