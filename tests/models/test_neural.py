"""The neural networks: their arithmetic, what they learn, and what must not matter to them."""

import numpy as np
import pytest
from helpers import gbsg2, scenario, simulate, tied_cohort
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from threadpoolctl import threadpool_limits

from simstudy import InputError, Study, survival_outcome
from simstudy.core.errors import Note
from simstudy.kernels.compile import kernel
from simstudy.kernels.network.layers import backward, forward, initial_weights, lay_out
from simstudy.kernels.network.likelihood import Targets, batch_loss
from simstudy.metrics import harrell_c
from simstudy.models import ClassificationNetwork, SurvivalNetwork
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival

pytestmark = pytest.mark.xdist_group("neural")


@kernel
def loss_and_gradient(layers, weights, X, targets, rows, gradient):
    forward(layers, weights, X, rows)
    loss = batch_loss(layers, targets, rows, weights[-1], gradient[-1])
    backward(layers, weights, gradient)
    return loss


def loss_by_numpy(weights, starts, sizes, X, targets):
    values = X.astype(float)
    for layer in range(len(sizes) - 1):
        own = weights[starts[layer] : starts[layer] + sizes[layer], : sizes[layer + 1]]
        sums = values @ own + weights[starts[-1] + layer, : sizes[layer + 1]]
        values = sums * np.clip(sums / 3 + 0.5, 0, 1)
    predictor = sums @ targets.basis + weights[-1, : targets.basis.shape[1]]
    expected = np.logaddexp(0, predictor) if targets.logistic else np.exp(predictor)
    return np.sum(targets.exposure * expected - targets.events * predictor)


@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize(
    ("sizes", "cells"), [([3, 5, 1], 1), ([9, 33, 7, 2], 8), ([5, 4, 20, 3, 4], 24)]
)
def test_the_gradient_is_that_of_the_likelihood(sizes, cells, logistic):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(41, sizes[0])).astype(np.float32)
    exposure = generator.random((41, cells)) * (generator.random((41, cells)) < 0.8)
    basis = generator.normal(0, 0.3, (sizes[-1], cells))
    targets = Targets(exposure > 0.6, exposure, basis, logistic)
    layers = lay_out(sizes, cells)
    weights = initial_weights(layers, sizes, generator.normal(size=cells), generator)
    output_weights = weights[layers.starts[-2] :][: sizes[-2], : sizes[-1]]
    output_weights[:] = generator.normal(0, 0.5, output_weights.shape)
    gradient = np.zeros_like(weights)

    loss = loss_and_gradient(layers, weights, X, targets, np.arange(41), gradient)

    def expected(change):
        return loss_by_numpy(weights + change, layers.starts, sizes, X, targets)

    assert loss == pytest.approx(expected(np.zeros(weights.shape)), rel=1e-5)
    for direction in generator.normal(0, 1e-7, (5, *weights.shape)):
        slope = (expected(direction) - expected(-direction)) / 2
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-3, abs=0)


def test_it_comes_close_to_the_truth_on_a_smooth_design_with_a_factor():
    covariates = dict.fromkeys(["x1", "x2", "x3", "x4"], "normal")
    covariates["stage"] = {"kind": "categorical", "levels": ["I", "II", "III"]}
    design = scenario(
        covariates=covariates, linear="x1 + x4 + (stage == 'II')", n_train=3000, n_test=3000
    )
    data = simulate(design)[1]
    ours = SurvivalNetwork(random_state=0).fit(data.train.X, data.train.y)
    predicted = ours.predictions(data.test.X, [3, 8])
    truth = data.truth.predictions(data.test.X, np.array([3.0, 8.0]))
    outcomes = data.test.y["time"], data.test.y["event"]
    assert harrell_c(*outcomes, predicted.risk) > harrell_c(*outcomes, truth.risk) - 0.015
    assert np.abs(predicted.probability - truth.probability).mean() < 0.05


def test_curves_can_cross_unless_hazards_are_proportional():
    generator = np.random.default_rng(0)
    arm = np.arange(3000) % 2
    time = generator.weibull(np.where(arm, 2, 0.8))
    y = survival_outcome(np.minimum(time, 2), time < 2)
    times = np.array([0.3, 1.6])

    def curves(**settings):
        network = SurvivalNetwork(**settings, random_state=0).fit(arm[:, None], y)
        return network.predict_survival([[0], [1]], times)

    assert_allclose(curves(), np.exp(-(times ** np.array([[0.8], [2]]))), atol=0.05)
    hazards = -np.log(curves(proportional=True))
    assert_allclose(*(hazards[1] / hazards[0]))


def test_without_ties_the_baseline_is_breslows():
    from sksurv.linear_model.coxph import BreslowEstimator

    X, time, event = tied_cohort(0, 200)
    time = time + np.arange(200) / 1000
    network = SurvivalNetwork(proportional=True, random_state=0)
    risk = network.fit(X, survival_outcome(time, event)).predict(X)
    curves = BreslowEstimator().fit(risk, event, time).get_survival_function(risk[:5])
    times = np.unique(time)
    assert_allclose(network.predict_survival(X[:5], times), [each(times) for each in curves])


def test_times_in_whole_years_leave_the_networks_mean_risk_right():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(3000, 1))
    time = np.ceil(generator.exponential(np.exp(-X[:, 0] / 2)))
    network = SurvivalNetwork(random_state=0).fit(X, survival_outcome(time, np.ones(3000)))
    assert network.predict_survival(X, [1]).mean() == pytest.approx((time > 1).mean(), abs=0.03)


@pytest.mark.parametrize(("unit", "origin"), [(1e-9, 0), (365.25, 0), (1e6, 1e9)])
def test_units_do_not_matter(unit, origin):
    X, y = gbsg2()
    network = SurvivalNetwork(random_state=0)
    expected = network.fit(X, y).predict_survival(X, [1000])
    X = X.assign(pnodes=origin + unit * X["pnodes"], **{"horTh=yes": unit * X["horTh=yes"]})
    y = survival_outcome(unit * y["time"], y["cens"])
    assert_allclose(network.fit(X, y).predict_survival(X, [unit * 1000]), expected, atol=1e-4)


def test_a_seed_fixes_every_bit_and_equal_patients_tie():
    X, time, event = tied_cohort(1, 150)
    y = survival_outcome(time, event)
    network = SurvivalNetwork(random_state=3)
    with threadpool_limits(1):
        risk = network.fit(X, y).predict(X)
    with threadpool_limits(2):
        assert_array_equal(network.fit(X, y).predict(np.tile(X, (2, 1))), np.tile(risk, 2))
    assert (network.set_params(random_state=4).fit(X, y).predict(X) != risk).any()


def test_awkward_tables_give_proper_curves():
    X = np.column_stack([np.ones(6), [0, 1, 2, 3, 4, 1e12]])
    for time in ([0, 0, 1, 1, 2, 2], [1] * 6):
        y = survival_outcome(time, [1, 0, 1, 0, 0, 0])
        survival = SurvivalNetwork(random_state=0).fit(X, y).predict_survival(-5 * X, [0, 1])
        assert ((survival >= 0) & (survival <= 1)).all()
        assert (survival[:, 1] <= survival[:, 0]).all()


@pytest.mark.parametrize("intercept", [-2.0, 2.0])
def test_the_classifier_finds_the_true_probabilities(intercept):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(4000, 4))
    truth = expit(intercept + X[:, 0] * X[:, 1] + np.sin(X[:, 2]))
    event = generator.random(4000) < truth
    network = ClassificationNetwork(random_state=0).fit(X[:3000], event[:3000])
    assert np.abs(network.predict_proba(X[3000:])[:, 1] - truth[3000:]).mean() < 0.035


def test_training_that_was_cut_short_says_so():
    with pytest.warns(Note, match="still improving at max_epochs"):
        SurvivalNetwork(max_epochs=1, random_state=0).fit(*gbsg2())


def test_automatic_tuning_keeps_what_is_stated():
    spec = model_spec(Survival, {"kind": "neural", "tune": "auto", "input_penalty": 3, "folds": 2})
    tuner = spec.fit_sample(simulate(scenario())[1].train, seed=0)["tune"]
    assert [each["fit"].input_penalty for each in tuner.candidates] == [3, 3]
    assert np.isfinite(tuner.scores_).all()
    assert len(tuner.best_estimator_["fit"].epochs_) == 5


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("hidden_layer_sizes", [8, 0]),
        ("hidden_layer_sizes", []),
        ("n_networks", 0),
        ("learning_rate", 0),
        ("weight_decay", -1),
        ("input_penalty", float("nan")),
        ("max_epochs", 2.5),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=rf"models\.net\.{name}"):
        Study(scenario(), {"net": {"kind": "neural", name: value}})
    with pytest.raises(InputError, match=name):
        SurvivalNetwork(**{name: value}).fit(*gbsg2())
