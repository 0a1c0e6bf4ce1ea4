"""A survival forest's other split rules, each against its textbook statistic."""

import numpy as np
import pytest
from helpers import scenario, simulate, study, tied_cohort
from hypothesis import given
from hypothesis import strategies as st

from simstudy import InputError, survival_outcome
from simstudy.models import RandomSurvivalForest


def martingale_residuals(y):
    at_risk = (y["time"] >= y["time"][:, None]).sum(axis=1)
    return y["event"] - (y["time"] <= y["time"][:, None]) @ (y["event"] / at_risk)


def standardised_sum(scores, left):
    """Hothorn and Lausen's statistic, squared."""
    spread = left.sum() * (1 - left.mean()) * scores.var(ddof=1)
    return (scores[left].sum() - left.sum() * scores.mean()) ** 2 / spread


@pytest.mark.parametrize(
    ("split", "n_cuts"), [("logrank_score", 10), ("logrank_score", "all"), ("residual", 10)]
)
@given(seed=st.integers(0, 10**6))
def test_a_stump_takes_the_cut_with_the_largest_score(split, n_cuts, seed):
    X, time, event = tied_cohort(seed, 80, columns=1)
    X = np.round(2 * X).clip(-4, 4)
    y = survival_outcome(time, event)
    forest = RandomSurvivalForest(1, n_cuts=n_cuts, max_depth=1, split=split, random_state=seed)
    (trees,) = forest.fit(X, y).batches_
    rows = forest.order_[trees.rows[0]]
    # The score takes its residuals from the node, and the other rule from the whole cohort.
    scores = martingale_residuals(y)[rows] if split == "residual" else martingale_residuals(y[rows])
    x = X[rows, 0]
    best = max(standardised_sum(scores, x < cut) for cut in np.unique(x)[1:])
    chosen = np.arange(len(rows)) < trees.nodes[1]["stop"]
    assert standardised_sum(scores, chosen) == pytest.approx(best, rel=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"split": "logrank_score", "bootstrap": True},
        {"split": "residual"},
        {"split": "impurity", "n_cuts": "all"},
        {"n_cuts": 1},
    ],
)
def test_each_rule_grows_another_forest_that_ranks_about_as_well(settings):
    data = simulate(scenario(n_train=600, n_test=2000))[1]
    usual, other = (
        RandomSurvivalForest(100, random_state=0, **each).fit(data.train.X, data.train.y)
        for each in ({}, settings)
    )
    assert not np.allclose(usual.predict(data.test.X), other.predict(data.test.X))
    expected = usual.score(data.test.X, data.test.y)
    assert other.score(data.test.X, data.test.y) == pytest.approx(expected, abs=0.02)


def test_impurity_needs_every_cut():
    with pytest.raises(InputError, match='needs n_cuts = "all"'):
        study(models={"rsf": {"kind": "forest", "split": "impurity"}})
