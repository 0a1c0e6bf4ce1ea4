"""The models of a continuous outcome, beside R's and beside the truth."""

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, reference
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression

from simstudy import InputError
from simstudy.core.errors import Suspect
from simstudy.models import BoostedLinear, Linear, PenalisedLinear, RegressionForest, RegressionTree
from simstudy.models.catalogue import kinds_of, model_spec
from simstudy.outcomes import Continuous
from simstudy.outcomes.sample import Sample

TABLE = pd.read_csv(DATA / "continuous.csv", dtype={"stage": "category"})
X, Y = TABLE.drop(columns="y"), TABLE["y"].to_numpy()
R = reference("continuous.json")
FITTED = [
    name
    for name in kinds_of(Continuous)
    if name not in ("oracle", "equation", "custom", "function")
]


def test_the_linear_model_equals_lm_in_twenty_patients():
    model = Linear().fit(X[:20], Y[:20])
    ours = [
        [x.estimate, x.std_error, x.p_value, x.lower, x.upper] for x in model.effects().values()
    ]
    assert_allclose(ours, R["small"][1:], rtol=1e-8)
    assert_allclose(
        [model.intercept_, model.residual_sd_, model.log_likelihood_],
        [R["small"][0][0], R["sigma"], R["log_likelihood"]],
        rtol=1e-9,
    )


def test_splines_equal_lms():
    assert_allclose(Linear(spline_df=3).fit(X, Y).predict(X), R["curved"], rtol=1e-9)


def test_a_saturated_model_estimates_no_effect():
    assert Linear().fit(X[["age", "noise"]][:3], Y[:3]).effects() == {}


def test_the_regression_tree_equals_rparts():
    tree = RegressionTree(prune="none").fit(X, Y)
    assert_allclose(tree.predict(X), R["tree"], rtol=1e-9)
    for seed in range(5):
        pruned = RegressionTree(random_state=seed).fit(X, Y)
        assert 1 < len(pruned.root_.leaves()) < len(tree.root_.leaves())
        assert len(pruned.root_.leaves()) in R["leaves_by_price"]


@pytest.mark.parametrize("name, share", [("ridge", 0), ("elastic_net", 0.5), ("lasso", 1)])
def test_a_stated_penalty_equals_glmnets(name, share):
    model = PenalisedLinear(share, penalty=0.8).fit(X.drop(columns="stage"), Y)
    assert_allclose(model.coef_, R["penalised"][name][1:], atol=1e-6)
    assert model.penalty_ == pytest.approx(0.8)


@pytest.mark.parametrize(
    "ours, theirs",
    [
        (RegressionForest(100), RandomForestRegressor(100, min_samples_leaf=5, max_features=3)),
        (BoostedLinear(), GradientBoostingRegressor(min_samples_leaf=10)),
    ],
)
def test_an_ensemble_is_as_near_the_truth_as_scikit_learns(ours, theirs):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(3000, 6))
    mean = 50 + 3 * x[:, 0] + 2 * x[:, 1] ** 2 + 2 * x[:, 2] * (x[:, 0] > 0)
    y = generator.normal(mean, 3)
    own, other = (
        np.std(each.set_params(random_state=0).fit(x[:1000], y[:1000]).predict(x) - mean)
        for each in (ours, theirs)
    )
    assert own < 1.1 * other


@pytest.mark.parametrize("kind", FITTED)
@pytest.mark.parametrize("origin, unit", [(1e9, 1), (0, 1e-9), (0, -1e9)])
def test_predictions_follow_the_outcomes_origin_and_unit(kind, origin, unit):
    before, after = (
        model_spec(Continuous, kind).fit_sample(Sample(X, Continuous(y)), 1).predict(X)
        for y in (Y, origin + unit * Y)
    )
    slack = 0.01
    if unit < 0 and kind in ("oblique_forest", "stack"):  # cuts are then drawn from the other end
        other = model_spec(Continuous, kind).fit_sample(Sample(X, Continuous(Y)), 2).predict(X)
        slack = 1.5 * np.abs(other - before).mean()
    assert np.abs((after - origin) / unit - before).mean() < slack


@pytest.mark.parametrize("kind", ["lasso", "ridge", "tree"])
def test_cross_validation_finds_little_in_noise(kind):
    samples = (Sample(X, Continuous(np.random.default_rng(x).permutation(Y))) for x in range(10))
    spreads = [model_spec(Continuous, kind).fit_sample(x, 1).predict(X).std() for x in samples]
    assert np.mean(spreads) < 0.06 * Y.std()


class Backwards(LinearRegression):
    def predict(self, X):
        return -super().predict(X)


def test_a_regressor_is_plugged_in_and_checked():
    sample = Sample(X, Continuous(Y))
    theirs = model_spec(Continuous, "sklearn.linear_model:LinearRegression").fit_sample(sample, 1)
    assert_allclose(theirs.predict(X), Linear().fit(X, Y).predict(X))
    with pytest.warns(Suspect, match="predicts backwards"):
        model_spec(Continuous, Backwards).fit_sample(sample, 1)
    with pytest.raises(InputError, match="is a classifier"):
        model_spec(Continuous, "sklearn.linear_model:LogisticRegression")


@pytest.mark.parametrize(
    "y, message",
    [([1, 1, 1], "the same in every"), ([1, np.nan, 2], "row 2"), (["a", "b", "c"], "numbers")],
)
def test_bad_outcomes_are_refused(y, message):
    with pytest.raises(InputError, match=message):
        Linear().fit([[1], [2], [3]], y)
