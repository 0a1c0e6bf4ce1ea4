"""Splits on linear combinations: the oblique forest, and the binary tree's discriminants."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from simstudy import InputError, survival_outcome
from simstudy.kernels.trees.nodes import COMBINATION
from simstudy.models import (
    ClassificationTree,
    Cox,
    ObliqueSurvivalForest,
    RandomSurvivalForest,
    inspection,
)

SLOPES = np.array([0.3, -0.2, 0.1])


def cohort(rows, seed=0, slopes=SLOPES):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, len(slopes)))
    X[:, 1] = 0.6 * X[:, 0] + 0.8 * X[:, 1]
    time = generator.exponential(np.exp(-X @ slopes))
    return X, survival_outcome(np.minimum(time, 1.5), time < 1.5)


def test_a_nodes_weights_are_nearly_coxs_coefficients():
    X, y = cohort(20_000)
    (trees,) = (
        ObliqueSurvivalForest(10, max_features=3, max_depth=1, random_state=0).fit(X, y).batches_
    )
    weights = trees.terms[trees.nodes["feature"] == COMBINATION]["weight"].mean(axis=0)
    coefficients = Cox().fit(X, y).coef_
    np.testing.assert_allclose(weights, coefficients / abs(coefficients).sum(), atol=0.02)


def test_it_ranks_a_linear_truth_better_than_the_usual_forest():
    slopes = np.full(10, 0.3)
    train, test = cohort(400, 0, slopes), cohort(4_000, 1, slopes)
    oblique, usual = (
        each(random_state=0).fit(*train).score(*test)
        for each in (ObliqueSurvivalForest, RandomSurvivalForest)
    )
    assert oblique > usual + 0.005


def test_it_is_free_of_a_covariates_scale_and_of_threads():
    X, y = cohort(300)
    first = ObliqueSurvivalForest(200, random_state=0).fit(X, y).predict(X)
    second = ObliqueSurvivalForest(200, random_state=0, n_jobs=2).fit(np.exp(3 * X), y)
    np.testing.assert_array_equal(second.predict(np.exp(3 * X)), first)


def test_importance_finds_a_factor_and_passes_over_noise():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "stage": generator.choice(list("abcd"), 600),
            "noise": generator.normal(size=600),
            "same": 1,
        }
    )
    y = survival_outcome(generator.exponential(np.where(X["stage"] == "c", 0.2, 1)), np.ones(600))
    forest = ObliqueSurvivalForest(100, random_state=0).fit(X, y)
    importance = inspection.permutation_importance(forest)
    assert importance["stage"] > 0.05 > 0.02 > abs(importance["noise"])
    assert forest.covariates_used() == {"stage", "noise"}
    with pytest.raises(InputError, match="not oblique"):
        ObliqueSurvivalForest(split="impurity", n_cuts="all").fit(X, y)


def stump(X, y, split):
    return ClassificationTree(max_depth=1, prune="none", split=split).fit(X, y)


def test_a_discriminant_cuts_where_two_normal_classes_are_equally_likely():
    generator = np.random.default_rng(0)
    first, second = generator.normal(0, 1, 300), generator.normal(3, 2, 100)

    def excess(x):
        return 3 * norm.pdf(x, first.mean(), first.std()) - norm.pdf(x, second.mean(), second.std())

    tree = stump(np.append(first, second)[:, None], np.arange(400) >= 300, "discriminant")
    assert tree.root_.split.cut == pytest.approx(brentq(excess, 0, 3), abs=1e-3)


def test_a_linear_combination_is_fishers_discriminant_and_prints_as_it_routes():
    X = pd.DataFrame(cohort(500)[0] * [1, 10, 100] + 50, columns=["a", "b", "c"])
    y = X @ [1, -0.1, 0.003] + np.random.default_rng(1).normal(size=500) > 45
    tree = stump(X, y, "linear_combination")
    weights = [term.weight for term in sorted(tree.root_.split.terms)]
    expected = LinearDiscriminantAnalysis().fit(X, y).coef_[0]
    np.testing.assert_allclose(weights / expected, weights[0] / expected[0], rtol=2e-3)
    rule = tree.describe().splitlines()[0].split("  ")[1]
    assert np.mean(X.eval(rule) == (tree.apply(X) == 0)) > 0.99
    assert np.bincount(tree.apply(X)).tolist() == [each.rows for each in tree.root_.leaves()]


def test_a_discriminant_finds_a_factors_levels_and_a_difference_in_spread():
    generator = np.random.default_rng(0)
    y = generator.random(400) < 0.5
    stage = np.where(y, generator.choice(list("ac"), 400), generator.choice(list("bd"), 400))
    assert "stage is b or d" in stump(pd.DataFrame({"stage": stage}), y, "discriminant").describe()
    X = generator.normal(size=(400, 5))
    X[:, 3] *= 1 + 2 * y
    X[:, 3] -= np.where(y, X[y, 3].mean(), X[~y, 3].mean())
    assert stump(X, y, "discriminant").root_.split.feature == 3


def test_many_levels_give_a_useless_covariate_no_advantage():
    generator = np.random.default_rng(0)
    chosen = {"gini": [], "discriminant": []}
    for _ in range(300):
        codes = {"two": generator.integers(2, size=200), "many": generator.integers(15, size=200)}
        X, y = pd.DataFrame(codes).astype("category"), generator.random(200) < 0.4
        for split, features in chosen.items():
            features.append(stump(X, y, split).root_.split.feature)
    assert np.mean(chosen["gini"]) > 0.9
    assert np.mean(chosen["discriminant"]) == pytest.approx(0.5, abs=0.07)
