"""Shapes at which a kernel, which checks no bounds, would most likely go wrong."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from simstudy import survival_outcome
from simstudy.kernels.trees.routing import find_out_of_bag_leaves, leaves_after_shuffling
from simstudy.models import BoostedCox, RandomSurvivalForest, SurvivalTree

DEEPEST = [
    RandomSurvivalForest(5, min_samples_split=2, random_state=0),
    BoostedCox(10, learning_rate=1, max_depth=10**6, min_samples_leaf=1, l2_regularization=0),
    SurvivalTree(min_samples_split=2, min_samples_leaf=1, prune="none"),
]


@pytest.mark.parametrize("model", DEEPEST, ids=lambda model: type(model).__name__)
@pytest.mark.parametrize("rows", [1, 2, 3, 16, 17, 600])
def test_predictions_are_curves_that_no_unit_changes(model, rows):
    generator = np.random.default_rng(rows)
    X = pd.DataFrame({"x": generator.normal(size=rows), "constant": 3.0})
    levels = pd.Categorical(np.arange(rows) % 300)
    time, event = np.ceil(generator.exponential(3, rows)), np.arange(rows) % 3 != 1
    curves = []
    for unit in (1, 2.0**-60, 2.0**60):
        table = (unit * X).assign(factor=levels)
        fitted = clone(model).fit(table, survival_outcome(unit * time, event))
        curves.append(fitted.predict_survival(table, unit * np.linspace(0, time.max(), 4)))
    assert (curves[0][:, 0] == 1).all()
    assert (np.diff(curves[0], append=0) <= 0).all()
    assert_allclose(curves[1:], [curves[0]] * 2)


def test_a_step_is_found_among_more_values_and_event_times_than_16_bits_count():
    generator = np.random.default_rng(0)
    X = generator.random((70_000, 1))
    y = survival_outcome(generator.exponential(1 + 2 * (X[:, 0] > 0.97)), np.ones(len(X)))
    tree = SurvivalTree(max_depth=1, prune="none").fit(X, y)
    assert tree.root_.split.cut == pytest.approx(0.97, abs=0.001)
    forest = RandomSurvivalForest(10, min_samples_leaf=300, random_state=0).fit(X, y)
    survival = forest.predict_survival(X, [1])[:, 0]
    assert survival[X[:, 0] > 0.98].mean() == pytest.approx(np.exp(-1 / 3), abs=0.03)
    assert survival[X[:, 0] < 0.96].mean() == pytest.approx(np.exp(-1), abs=0.01)


def test_a_shuffle_moves_only_unseen_rows_of_trees_that_split_on_the_covariate():
    generator = np.random.default_rng(0)
    y = survival_outcome(generator.exponential(size=200), np.ones(200))
    forest = RandomSurvivalForest(40, random_state=0).fit(generator.normal(size=(200, 20)), y)
    (trees,), codes = forest.batches_, forest.covariates_.codes.copy()
    leaves = find_out_of_bag_leaves(trees, codes)
    moved = leaves_after_shuffling(trees, codes, leaves, feature=3, seed=1) != leaves
    splits_on_it = np.logical_or.reduceat(trees.nodes["feature"] == 3, trees.first_node[:-1])
    assert 0 < splits_on_it.sum() < trees.n_trees
    assert not moved[~splits_on_it].any()
    assert moved[splits_on_it].any(axis=1).mean() > 0.5  # a cut near an end may move no row
    assert not moved[leaves == trees.n_leaves].any()
    assert_array_equal(codes, forest.covariates_.codes)
