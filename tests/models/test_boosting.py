import numpy as np
import pandas as pd
import pytest
from helpers import outcome, reference, tied_cohort
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from simstudy import InputError, survival_outcome
from simstudy.metrics import roc_auc
from simstudy.models import BoostedCox, BoostedLogistic
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Binary, Survival

COVARIATES = [f"x{number}" for number in range(1, 9)]

WHOLE = {"subsample": 1, "max_features": 1.0}


def coarse_cohort(rows=1500):
    """Few enough values that each has a bin of its own."""
    generator = np.random.default_rng(0)
    X = generator.integers(20, size=(rows, 4)).astype(float)
    return X, (X[:, 0] - 10) * (X[:, 1] - 8) / 40 + X[:, 2] / 10 - 1, generator


@pytest.mark.parametrize("depth", [1, 3, 6])
def test_the_binary_model_is_scikit_learns(depth):
    from sklearn.ensemble import HistGradientBoostingClassifier

    X, log_odds, generator = coarse_cohort()
    event = generator.random(len(X)) < expit(log_odds)
    shared = {"max_depth": depth, "min_samples_leaf": 15, "l2_regularization": 2.0}
    theirs = HistGradientBoostingClassifier(max_iter=20, max_leaf_nodes=None, **shared)
    ours = BoostedLogistic(20, 0.1, **shared, **WHOLE).fit(X, event)
    assert_allclose(ours.predict_proba(X), theirs.fit(X, event).predict_proba(X), atol=1e-6)


def test_each_cox_tree_is_a_newton_step_on_breslows_likelihood():
    from sklearn.tree import DecisionTreeRegressor
    from sksurv.linear_model.coxph import BreslowEstimator

    X, log_hazard, generator = coarse_cohort(400)
    time = np.ceil(8 * generator.exponential(np.exp(-log_hazard)))
    event = generator.random(400) < 0.7
    risk = np.zeros(400)
    for _ in range(10):
        breslow = BreslowEstimator().fit(risk, event, time)
        expected = breslow.cum_baseline_hazard_(time) * np.exp(risk)
        tree = DecisionTreeRegressor(max_depth=2, min_samples_leaf=10)
        risk += 0.3 * tree.fit(X, event / expected - 1, expected).predict(X)
    ours = BoostedCox(10, 0.3, 2, min_samples_leaf=10, l2_regularization=0, **WHOLE)
    ours.fit(X, survival_outcome(time, event))
    assert_allclose(ours.predict(X), risk, atol=1e-8)
    increments = [  # Efron's
        1 / (np.exp(risk[time >= at]).sum() - gone * np.exp(risk[dying]).mean())
        for at in (1, 2)
        for dying in [event & (time == at)]
        for gone in range(dying.sum())
    ]
    assert_allclose(ours.predict_survival(X, [2])[:, 0], np.exp(-sum(increments) * np.exp(risk)))


def test_times_in_whole_years_leave_the_mean_risk_right():
    X, log_hazard, generator = coarse_cohort(3000)
    time = np.ceil(generator.exponential(np.exp(-log_hazard / 2)))
    model = BoostedCox().fit(X, survival_outcome(time, np.ones(3000)))
    assert model.predict_survival(X, [1]).mean() == pytest.approx((time > 1).mean(), abs=0.03)


def test_the_worked_example_ranks_as_xgboost_does():
    """XGBoost with 100 trees of depth 3, eta = 0.1 and 32 bins."""
    train, test = reference("train.csv"), reference("test.csv")
    cox = BoostedCox().fit(train[COVARIATES], outcome(train))
    assert cox.score(test, outcome(test)) > 0.6989 - 0.003
    logistic = BoostedLogistic().fit(train[COVARIATES], train["event"])
    assert roc_auc(test["event"], logistic.predict_proba(test)[:, 1]) > 0.7100 - 0.003


def test_one_split_sorts_many_levels():
    generator = np.random.default_rng(0)
    centre, high = generator.integers(80, size=8000), generator.random(80) < 0.5
    event = generator.random(8000) < np.where(high[centre], 0.8, 0.2)
    X = pd.DataFrame({"centre": centre.astype(str)})
    probability = BoostedLogistic(1, max_depth=1).fit(X, event).predict_proba(X)[:, 1]
    assert_array_equal(probability > event.mean(), high[centre])


def test_rare_levels_of_noise_cost_no_more_than_in_scikit_learn():
    from sklearn.ensemble import HistGradientBoostingClassifier

    generator = np.random.default_rng(0)
    shares = 1 / np.arange(1, 101)
    codes = np.append(np.arange(100), generator.choice(100, 5400, p=shares / shares.sum()))
    X = pd.DataFrame({"x": generator.normal(size=5500), "site": pd.Categorical(codes.astype(str))})
    event = generator.random(5500) < expit(X["x"])
    peer = HistGradientBoostingClassifier(max_depth=3, min_samples_leaf=10, l2_regularization=1)
    ours, theirs = (
        roc_auc(event[500:], model.fit(X[:500], event[:500]).predict_proba(X[500:])[:, 1])
        for model in (BoostedLogistic(), peer)
    )
    assert ours > theirs - 0.01


def test_a_subsample_is_seeded_and_every_row_follows_its_trees():
    X, time, event = tied_cohort(0, 300)
    time = time + np.arange(300) / 1000  # with no ties, Efron's baseline is Breslow's
    y = survival_outcome(time, event)
    first, again, other = (
        BoostedCox(130, subsample=0.5, max_features="sqrt", random_state=seed).fit(X, y)
        for seed in (0, 0, 1)
    )
    assert_array_equal(first.predict(X), again.predict(X))
    assert not np.allclose(first.predict(X), other.predict(X))
    # Breslow's baseline expects as many events as there were, if it saw the rows' true scores.
    expected = -np.log(np.diag(first.predict_survival(X, time)))
    assert expected.sum() == pytest.approx(event.sum())


def test_a_tree_counts_only_the_rows_of_its_subsample():
    x = np.arange(100.0)[:, None]
    leaves = [
        BoostedLogistic(20, min_samples_leaf=26, subsample=share, random_state=0)
        .fit(x, x[:, 0] > 49)
        .batches_[0]
        .n_leaves
        for share in (0.5, 1)
    ]
    assert leaves[0] == 20 < leaves[1]


def test_perfect_prediction_with_no_restraint_stays_finite():
    x = np.arange(200.0)[:, None]
    reckless = {"learning_rate": 1, "l2_regularization": 0, "min_samples_leaf": 1, "max_bins": 200}
    cox = BoostedCox(1500, **reckless).fit(x, survival_outcome(201 - x[:, 0], np.ones(200)))
    risk, curves = cox.predictions(x, [50, 150])
    assert np.isfinite(risk).all()
    assert ((curves >= 0) & (curves <= 1)).all()
    logistic = BoostedLogistic(1500, **reckless).fit(x, x[:, 0] > 99)
    assert_allclose(logistic.predict_proba(x)[:, 1], x[:, 0] > 99, atol=1e-6)


@pytest.mark.parametrize(
    "outcome, settings, path",
    [
        (Survival, {"kind": "boosting", "dropout_rate": 0.1}, "sksurv.ensemble:GradientBoosting"),
        (Binary, {"kind": "boosting", "ccp_alpha": 0.1}, "sklearn.ensemble:GradientBoosting"),
        (Binary, {"kind": "forest", "class_weight": "balanced"}, "sklearn.ensemble:RandomForest"),
    ],
)
def test_a_rare_setting_points_to_the_class_that_has_it(outcome, settings, path):
    with pytest.raises(InputError, match=f'{list(settings)[1]}: .*kind = "{path}'):
        model_spec(outcome, settings)
    with pytest.raises(InputError, match="Did you mean 'max_depth'"):
        model_spec(outcome, {"kind": settings["kind"], "max_dept": 2})


@pytest.mark.parametrize(
    "settings", [{"learning_rate": 0}, {"subsample": 2}, {"max_bins": 1}, {"l2_regularization": -1}]
)
def test_a_bad_setting_is_named(settings):
    X, _, event = tied_cohort(0, 30)
    with pytest.raises(InputError, match=f"{next(iter(settings))} must be"):
        BoostedLogistic(**settings).fit(X, event)
