import numpy as np
import pandas as pd
import pytest
from helpers import outcome, reference, scenario, simulate, tied_cohort
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from test_forest import grow_on_everything, textbook_statistic

from simstudy import survival_outcome
from simstudy.cohort.reading.examples import EXAMPLES
from simstudy.kernels.trees.every_cut import log_rank_by_cut
from simstudy.models import (
    ClassificationTree,
    Cox,
    GuidedCox,
    InstabilityTree,
    RandomSurvivalForest,
    SurvivalTree,
    inspection,
)
from simstudy.models.trees import rules as tree_rules
from simstudy.models.trees.structure import prune, weigh
from simstudy.outcomes.follow_up import FollowUp


def example(name):
    frame = EXAMPLES[name][0]()
    return frame.drop(columns=["time", "event"]), outcome(frame)


def test_the_published_gbsg2_tree_node_for_node():
    X, y = example("gbsg2")
    tree = InstabilityTree(alpha=0.05, min_samples_split=80, min_samples_leaf=40).fit(X, y)
    assert [line.partition(" (")[0] for line in tree.describe().splitlines()] == [
        "686/299  pnodes < 10",
        "  583/226  pnodes < 4",
        "    376/119  progrec < 90",
        "      239/91",
        "      137/28  horTh is no",
        "        86/24",
        "        51/4",
        "    207/107  progrec < 56",
        "      117/72",
        "      90/35",
        "  103/73  progrec < 25",
        "    60/51",
        "    43/22",
    ]
    assert [round(node.split.p_value, 3) for node, _ in tree.root_.walk() if node.split][2:] == [
        0.033,
        0.023,
        0.008,
        0.003,
    ]
    assert np.bincount(tree.apply(X)).tolist() == [239, 86, 51, 117, 90, 60, 43]
    patients = tree_rules.Patients(y["time"], y["event"], None)
    p_values = [
        tree_rules.instability_p_value(X[name].to_numpy(), False, patients)
        for name in ("horTh", "progrec", "pnodes")
    ]
    assert_allclose(p_values, [0.003431809, 2.688536e-09, 2.172e-13], rtol=1e-3)


@pytest.mark.parametrize(
    "as_number, published", [(True, (0.293, 0.126, 0.051)), (False, (0.300, 0.112, 0.062))]
)
def test_the_published_veteran_forest(as_number, published):
    X, y = example("veteran")
    if as_number:
        X["Celltype"] = (
            X["Celltype"].map({"squamous": 1, "smallcell": 2, "adeno": 3, "large": 4}).astype(float)
        )
    forests = [
        RandomSurvivalForest(1000, 30, max_features=3, random_state=seed).fit(X, y)
        for seed in range(3)
    ]
    importance = sum(map(inspection.permutation_importance, forests)) / 3
    error = np.mean([inspection.oob_error(each) for each in forests])
    assert_allclose(
        [error, *importance[["Karnofsky_score", "Celltype"]]], published, atol=2 * 0.003
    )  # R's SD over seeds
    assert importance.drop(["Karnofsky_score", "Celltype"]).max() < 0.002
    assert not as_number or forests[0].n_leaves_ == pytest.approx(6.1, abs=0.1)


@given(st.integers(0, 10**6))
def test_every_cut_is_the_textbook_statistic(seed):
    X, time, event = tied_cohort(seed, 120)
    x, ours = np.sort(X[:, 0]), log_rank_by_cut(X[:, 0], time, event)
    cuts = np.flatnonzero(ours >= 0)
    assert set(cuts) <= set(np.flatnonzero(np.diff(x)))
    assert_allclose(
        ours[cuts],
        [textbook_statistic(X[:, 0] <= x[each], time, event) for each in cuts],
        rtol=1e-4,
        atol=1e-6,
    )
    codes = np.unique(X[:, 0], return_inverse=True)[1]
    root = grow_on_everything(codes, time, event, split=120, cuts=0)[1].nodes[0]
    assert textbook_statistic(codes < root["cut"], time, event) == pytest.approx(
        ours.max(), rel=1e-4
    )


@pytest.mark.parametrize(
    "settings, left_out",
    [({}, 0.368), ({"bootstrap": True}, np.exp(-1)), ({"n_cuts": "all"}, 0.368)],
)
def test_out_of_bag_error_is_that_of_new_patients(settings, left_out):
    train, test = reference("train.csv"), reference("test.csv")
    forest = RandomSurvivalForest(100, random_state=0, **settings).fit(
        train.iloc[:, :8], outcome(train)
    )
    assert np.mean([len(rows) for _, rows in forest.trees()]) / 1500 == pytest.approx(
        left_out, abs=0.004
    )
    assert inspection.oob_error(forest) == pytest.approx(
        1 - forest.score(test, outcome(test)), abs=0.025
    )
    assert inspection.error_by_trees(forest).iloc[-1] == pytest.approx(inspection.oob_error(forest))
    assert 0.1 < inspection.oob_crps(forest) < inspection.oob_brier(forest, 6)[0] < 0.25


def test_threads_change_no_number():
    X, time, event = tied_cohort(0, 400)
    one, two = (
        RandomSurvivalForest(500, n_jobs=each, random_state=0).fit(X, survival_outcome(time, event))
        for each in (1, 2)
    )
    assert_array_equal(one.predict_survival(X, [3, 1]), two.predict_survival(X, [3, 1]))


def test_partial_dependence_is_the_mean_prediction():
    X, y = example("veteran")
    forest = RandomSurvivalForest(50, random_state=0).fit(X, y)
    for name in ("Celltype", "Age_in_years"):
        for value, row in inspection.partial_dependence(forest, name, [90], points=4).iterrows():
            everyone = X.assign(**{name: value})
            assert_allclose(
                row,
                [forest.predict(everyone).mean(), forest.predict_survival(everyone, [90]).mean()],
            )
    assert inspection.nested_errors(forest, X, y).index[0] == "Karnofsky_score"


@pytest.mark.parametrize("split", tree_rules.RULES)
def test_a_pruned_tree_finds_a_step_and_ignores_noise(split):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(
        {"group": generator.choice(list("ABC"), 600), "noise": generator.random(600), "only": "A"}
    )
    time = generator.exponential(np.where(X["group"] == "B", 0.2, 1))
    y = survival_outcome(np.minimum(time, 1), time < 1)
    tree = SurvivalTree(split, random_state=0).fit(X, y)
    assert tree.describe().splitlines()[0].endswith("group is A or C")
    assert len(tree.root_.leaves()) == 2
    b = FollowUp(y["time"][X["group"] == "B"], y["event"][X["group"] == "B"])
    row = X[X["group"] == "B"][:1]
    assert_allclose(
        [
            tree.predict_survival(row, [0.3]).item(),
            tree.predict_cumulative_hazard(row, [0.3]).item(),
        ],
        [b.kaplan_meier.at(0.3), b.nelson_aalen.at(0.3)],
    )
    assert len(SurvivalTree(split, random_state=0).fit(X[["noise"]], y).root_.leaves()) == 1


def test_the_residual_rule_is_a_regression_stump():
    from sklearn.tree import DecisionTreeRegressor

    X, time, event = tied_cohort(0, 300)
    residuals = event - FollowUp(time, event).nelson_aalen.at(time)
    ours = SurvivalTree("residual", max_depth=1, prune="none").fit(X, survival_outcome(time, event))
    assert_array_equal(
        ours.apply(X),
        DecisionTreeRegressor(max_depth=1, min_samples_leaf=20).fit(X, residuals).apply(X) - 1,
    )


def test_weakest_links_agree_with_scikit_learn():
    from sklearn.tree import DecisionTreeClassifier

    X, _, event = tied_cohort(0, 300, columns=3)
    X += np.random.default_rng(0).random(X.shape) / 100
    settings = {"min_samples_split": 20, "min_samples_leaf": 7, "random_state": 0}
    root = ClassificationTree(prune="none", **settings).fit(X, event).root_
    worths = [2 * worth / 300 for worth, _, _ in weigh(root)]
    assert_allclose(
        worths,
        DecisionTreeClassifier(**settings).cost_complexity_pruning_path(X, event).ccp_alphas[1:],
        atol=1e-12,
    )
    price = np.mean(worths[4:6])
    assert (
        len(prune(root, 150 * price).leaves())
        == DecisionTreeClassifier(ccp_alpha=price, **settings).fit(X, event).get_n_leaves()
    )


def test_a_leaf_can_hold_a_cox_model():
    X, time, event = tied_cohort(0, 300)
    y = survival_outcome(time, event)
    stump = SurvivalTree(max_depth=1, prune="none", min_samples_leaf=100, leaf_model="cox").fit(
        X, y
    )
    left = stump.apply(X) == 0
    assert_allclose(
        stump.predict_survival(X[left], [2]),
        Cox().fit(X[left], y[left]).predict_survival(X[left], [2]),
    )


def test_guided_cox_names_the_published_structure_and_matches_the_forest():
    train, test = reference("train.csv"), reference("test.csv")
    guided = GuidedCox(random_state=0).fit(train.iloc[:, :8], outcome(train))
    assert {each.covariates for each in guided.suggestions_} == {("x1", "x2"), ("x3",)}
    assert guided.strength_.index[0] == ("x1", "x2")
    assert guided.score(test, outcome(test)) > reference("example.json")["c_index"]["rsf"]


def test_guided_cox_seldom_adds_to_a_linear_truth():
    samples = (
        simulate(scenario(nonlinearity=0, n_train=400), replicate)[1].train
        for replicate in range(60)
    )
    added = [
        bool(GuidedCox(n_estimators=50, random_state=0).fit(each.X, each.y).suggestions_)
        for each in samples
    ]
    assert sum(added) <= 7  # the 99th percentile of 60 draws at 5%
