import numpy as np
import pandas as pd
import pytest
from helpers import outcome, reference, tied_cohort
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from simstudy import InputError, survival_outcome
from simstudy.kernels.compile import kernel
from simstudy.kernels.trees import growth, logrank, routing
from simstudy.kernels.trees.grove import LEAF
from simstudy.models import RandomSurvivalForest
from simstudy.outcomes.follow_up import FollowUp

COVARIATES = [f"x{number}" for number in range(1, 9)]


@kernel
def sweep(data, rows, scores, candidates):
    quiet = logrank.rows_before_events(data.event, rows)
    residual = logrank.score_rows(data.time, data.event, data.tied, rows, quiet, scores)
    logrank.score_candidates(data.codes, rows, quiet, residual, scores, candidates, 1)


def training_data(x, time, event):
    codes = np.atleast_2d(x)
    return growth.Training.of(
        codes, np.ones(len(codes), np.int8), np.array(time, float), np.array(event, bool)
    )


def kernel_statistics(x, time, event, cuts):
    candidates = logrank.empty_candidates(1)
    candidates.mask[:], candidates.cut[: len(cuts)] = -1, np.add(cuts, 1)
    sweep(
        training_data(x, time, event),
        np.arange(len(x), dtype=np.int32),
        logrank.empty_scores(len(x)),
        candidates,
    )
    return candidates.chi_squared[: len(cuts)]


def textbook_statistic(left, time, event):
    _, rank = np.unique(time, return_inverse=True)
    at_risk, on_left = (np.cumsum(np.bincount(rank, each)[::-1])[::-1] for each in (None, left))
    deaths, share = np.bincount(rank, event), on_left / at_risk
    variance = deaths * share * (1 - share) * (at_risk - deaths) / np.maximum(at_risk - 1, 1)
    return (event[left].sum() - deaths @ share) ** 2 / variance.sum()


def test_log_rank_in_closed_form():
    assert kernel_statistics([0, 1, 0, 1, 0], [1, 2, 3, 4, 1], [1] * 5, [0]) == pytest.approx(
        1.12283, abs=1e-5
    )
    assert kernel_statistics([0, 0, 1, 1], [1, 2, 3, 4], [1, 0, 1, 1], [0]) == pytest.approx(1)


def test_log_rank_agrees_with_lifelines():
    from lifelines.statistics import logrank_test

    X, time, event = tied_cohort(0, 300)
    left = X[:, 0] <= 0
    theirs = logrank_test(time[left], time[~left], event[left], event[~left]).test_statistic
    assert kernel_statistics(~left, time, event, [0])[0] == pytest.approx(theirs, rel=1e-5)


@given(st.integers(0, 10**6), st.sampled_from([40, 500, 3000]))
def test_every_lane_is_the_textbook_statistic(seed, rows):
    X, time, event = tied_cohort(seed, rows)
    x = np.argsort(np.argsort(X[:, 0])) * 17 // rows
    expected = [textbook_statistic(x <= cut, time, event) for cut in range(16)]
    assert_allclose(kernel_statistics(x, time, event, range(16)), expected, rtol=1e-4, atol=1e-5)


def test_single_precision_holds_at_a_million_rows():
    generator = np.random.default_rng(0)
    x = generator.integers(0, 17, 10**6)
    time, event = generator.exponential(np.exp(-0.01 * x)), generator.random(10**6) < 0.6
    expected = [textbook_statistic(x <= cut, time, event) for cut in (0, 8, 15)]
    assert_allclose(kernel_statistics(x, time, event, [0, 8, 15]), expected, rtol=1e-4)


def test_worked_example_agrees_with_random_forest_src():
    train, test = reference("train.csv"), reference("test.csv")
    forest = RandomSurvivalForest(300, 30, max_features=3, random_state=0).fit(
        train[COVARIATES], outcome(train)
    )
    assert forest.score(test, outcome(test)) == pytest.approx(0.700, abs=0.003)
    assert forest.n_leaves_ == pytest.approx(76, abs=1)
    r = reference("example.json")["survival_at_3_of_first_test_rows"]["rsf"]
    assert_allclose(forest.predict_survival(test[:5], [3])[:, 0], r, atol=0.05)  # both are random


def grow_on_everything(x, time, event, split, cuts=10, seeds=1):
    data = training_data(x, time, event)
    rules = growth.Rules(len(time), split, 1, len(data.codes), cuts)
    return np.unique(time), growth.grow(data, rules, np.arange(seeds, dtype=np.uint64))


@given(st.integers(0, 10**6))
def test_a_stump_takes_the_best_cut_and_holds_its_leaves_curves(seed):
    X, time, event = tied_cohort(seed, 90)
    x = np.argsort(np.argsort(X[:, 0])) // 3
    times, grove = grow_on_everything(x, time, event, split=90, cuts=40)
    cut, statistics = (
        grove.nodes[0]["cut"] - 1,
        [textbook_statistic(x <= c, time, event) for c in range(29)],
    )
    assert statistics[cut] == pytest.approx(max(statistics), rel=1e-5)
    asked = np.array([0.5, 1, 3, 3.5, 1000])
    sums = routing.sum_predictions(
        grove,
        np.array([[cut, cut + 1]], np.int32),
        np.ones(len(times)),
        np.searchsorted(times, asked, "right"),
    )
    for predicted, side in zip(sums.T, (x <= cut, x > cut), strict=True):
        leaf = FollowUp(time[side], event[side])
        assert_allclose(
            predicted, [leaf.nelson_aalen.at(np.inf), *leaf.kaplan_meier.at(asked)], atol=1e-12
        )


def test_cuts_are_uniform_over_distinct_values_but_the_largest():
    _, time, event = tied_cohort(0, 100)
    x = np.repeat([0, 1, 4, 2, 3], [60, 10, 10, 10, 10])
    _, grove = grow_on_everything(x, time, event, split=100, cuts=1, seeds=4000)
    shares = np.bincount(grove.nodes["cut"][grove.starts[:-1]] - 1, minlength=5) / 4000
    assert_allclose(shares, [0.25, 0.25, 0.25, 0.25, 0], atol=0.025)


def test_one_split_separates_the_middle_level_of_a_factor():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"only": "A", "group": generator.choice(list("ABC"), 600)})
    y = survival_outcome(generator.exponential(np.where(X["group"] == "B", 0.1, 1)), np.ones(600))
    stumps = RandomSurvivalForest(20, min_samples_split=379, max_features=2, random_state=0).fit(
        X, y
    )
    a, b, c = stumps.predict(pd.DataFrame({"only": "A", "group": list("ABC")}))
    assert stumps.n_leaves_ == 2
    assert a == c < b


def test_too_many_levels_are_refused():
    X = pd.DataFrame({"centre": np.arange(64).astype(str)})
    with pytest.raises(InputError, match="centre has 64 levels"):
        RandomSurvivalForest().fit(X, survival_outcome(np.arange(64), np.ones(64)))


def test_only_ranks_matter_so_dates_are_exact():
    X, time, event = tied_cohort(0, 200)
    y, dates = survival_outcome(time, event), 1.7e9 + 10 * X
    forest = RandomSurvivalForest(30, random_state=1)
    assert_array_equal(forest.fit(X, y).predict(X), forest.fit(dates, y).predict(dates))


def test_leaves_respect_their_least_size():
    X, time, _ = tied_cohort(0, 300)
    forest = RandomSurvivalForest(5, 2, min_samples_leaf=20, random_state=0).fit(
        X, survival_outcome(time, np.ones(300))
    )
    (grove,) = forest.groves_
    leaves = grove.nodes[grove.nodes["feature"] == LEAF]
    assert 20 <= grove.jumps["at_risk"][leaves["last"] - 1].min() < 30


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 5))
def test_tiny_cohorts_give_falling_curves(seed, rows, columns):
    X, time, event = tied_cohort(seed, rows, columns)
    forest = RandomSurvivalForest(5, 2, random_state=seed).fit(X, survival_outcome(time, event))
    survival = forest.predictions(X, [0, 1, 2, 50]).probability
    assert (survival[:, 0] == 1).all()
    assert (np.diff(survival) <= 0).all()


@pytest.mark.parametrize("split", [2, 40])
def test_large_and_small_trees_send_each_row_along_its_path(split):
    X, time, event = tied_cohort(0, 500)
    x = np.argsort(np.argsort(X[:, 0]))
    times, grove = grow_on_everything(x, time + X[:, 1] / 100, event, split)
    assert (len(grove.nodes) > 500) == (split == 2)
    (ours,) = routing.sum_predictions(grove, x[None], np.ones(len(times)), np.arange(0))
    for row, code in enumerate(x):
        node = grove.nodes[0]
        while node["feature"] != LEAF:
            node = grove.nodes[node["left"] + (code >= node["cut"])]
        jumps = grove.jumps[node["first"] : node["last"]]
        assert ours[row] == pytest.approx((jumps["deaths"] / jumps["at_risk"]).sum())


@given(st.integers(0, 10**6), st.lists(st.integers(1, 25), min_size=2, max_size=7), st.booleans())
def test_the_best_of_several_covariates_wins_however_their_lanes_are_packed(seed, sizes, tied):
    _, time, event = tied_cohort(seed, 150)
    generator = np.random.default_rng(seed)
    codes = np.array([generator.permutation(150) % size for size in [*sizes, 2]])
    time = time if tied else time + generator.random(150)
    root = grow_on_everything(codes, time, event, split=150, cuts=30)[1].nodes[0]
    best = max(textbook_statistic(x <= cut, time, event) for x in codes for cut in range(x.max()))
    assert textbook_statistic(codes[root["feature"]] < root["cut"], time, event) == pytest.approx(
        best, rel=1e-4
    )
