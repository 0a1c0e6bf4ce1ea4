"""The stack, boosting's own choice of its trees, and the measure of selection."""

import pickle

import numpy as np
import pytest
from helpers import run

import simstudy
from simstudy import InputError, Scenario, Study
from simstudy.models import BoostedLogistic

LINEAR = {"n_train": 1_500, "covariates": 3, "linear": "x1 - 0.5*x2", "censoring": {"follow_up": 8}}
CURVED = LINEAR | {"linear": None, "nonlinear": "1.5*x1*x2"}
FOREST = {"kind": "forest", "n_estimators": 40}


def stack_of(fields, *members):
    table = simstudy.draw(Study(Scenario(**fields), {"o": "oracle"}))
    model = simstudy.fit(table, {"kind": "stack", "of": members}, time="time", event="event")
    return model, table


@pytest.mark.parametrize(("fields", "best"), [(LINEAR, "cox"), (CURVED, "forest")])
def test_the_right_member_gets_most_of_the_weight(fields, best):
    model, table = stack_of(fields, "cox", FOREST, "kaplan_meier")
    stack = model["fit"]
    assert stack.weights_.sum() == pytest.approx(1)
    assert stack.weights_[best] > 0.7
    X = table[["x1", "x2", "x3"]][:5]
    curves = [member.predict_survival(X, [2, 5]) for member in stack.members_]
    kept = pickle.loads(pickle.dumps(model))
    np.testing.assert_allclose(
        kept.predict_survival(X, [2, 5]), np.tensordot(stack.weights_, curves, 1)
    )


def test_a_member_that_memorises_noise_gains_nothing_by_it():
    greedy = FOREST | {"min_samples_split": 2}
    model, _ = stack_of(LINEAR | {"linear": "0*x1", "n_train": 600}, greedy, "kaplan_meier")
    assert model["fit"].weights_["forest"] < 0.25


def test_it_may_name_the_studys_other_models():
    models = {"rsf": FOREST, "both": {"kind": "stack", "of": ["rsf", "cox"]}}
    members = Study(Scenario(**LINEAR), models).models["both"].of
    assert [each.kind for each in members] == ["forest", "cox"]
    assert members[0].n_estimators == 40


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ("oracle", "one of our fitted models"),
        ("stack", "cannot hold another"),
        ("logistic", "is for a binary outcome"),
        ({"kind": "cox", "covariates": ["x9"]}, "unknown covariate 'x9'"),
    ],
)
def test_a_member_that_cannot_serve_is_refused(member, message):
    with pytest.raises(InputError, match=message):
        Study(Scenario(**LINEAR), {"m": {"kind": "stack", "of": ["cox", member]}})


def test_boosting_grows_few_trees_on_noise_and_many_on_a_signal():
    generator = np.random.default_rng(0)
    X, noise = generator.normal(size=(800, 4)), generator.logistic(size=800)
    counts = [
        BoostedLogistic(random_state=0).fit(X, slope * X[:, 0] > noise).n_estimators_
        for slope in (0, 3)
    ]
    assert counts[0] < 20 < 50 < counts[1]


def test_selection_counts_covariates_through_terms_factors_and_products():
    covariates = {
        "x": {"kind": "normal", "count": 3},
        "stage": {"kind": "categorical", "levels": ["a", "b", "c"]},
    }
    scenario = Scenario(
        n_train=300, covariates=covariates, noise=2, linear="x1 + (stage == 'c')", nonlinear="x1*x2"
    )
    models = {
        "all": "cox",
        "some": {"kind": "cox", "terms": ["x1*noise1", "stage"]},
        "none": {"kind": "lasso", "penalty": 100},
        "stump": {"kind": "tree", "max_depth": 1},
        "oracle": "oracle",
    }
    custom = {"size": {"function": size_of}}
    results = run(
        Study(
            scenario, models, evaluate={"measures": ["selection"], "custom": custom}, replicates=1
        )
    )
    found = results[["true_positive_rate", "false_discovery_rate", "model_size"]].squeeze()
    expected = [[1, 1 / 2, 6], [2 / 3, 1 / 3, 3], [0, 0, 0], [1 / 3, 0, 1], [1, 0, 3]]
    np.testing.assert_allclose(found.to_array().T, expected)
    assert results["size"].sel(model="some").item() == 3


def size_of(test):
    return len(test.model.covariates_used()) if hasattr(test.model, "steps") else 0
