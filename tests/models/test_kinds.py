"""The registry of kinds, their labels and capabilities, and the fitter that each prepares."""

import pickle
import subprocess
import sys
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import ClassVar, Literal

import pytest
from helpers import scenario, simulate
from numpy.testing import assert_array_equal

import simstudy
from simstudy.analysis import migration
from simstudy.core.spec import plain
from simstudy.models import ByCause, Cox, Logistic
from simstudy.models.catalogue import kinds_of, model_spec
from simstudy.models.facts import ModelFacts, facts_of_models
from simstudy.models.kind import Kind, registered_kinds
from simstudy.outcomes import Binary, Competing, Survival

STUDIES = sorted(path.stem for path in (Path(__file__).parents[2] / "scenarios").glob("*.toml"))
OPTIONS = {"spline_df": 3, "interactions": True, "periods": 2, "competing": "censor"}
NAMES = ["spline_cox", "penalised_cox", "rsf", "rf", "km", "linear_svm", "published", "mine"]
REQUIRED = {
    "equation": {"linear": "x1"},
    "custom": {"model": "sklearn.linear_model:LogisticRegression"},
}


@pytest.fixture
def registry(monkeypatch):
    """Kinds that a test declares are forgotten after it."""
    monkeypatch.setattr("simstudy.models.kind._KINDS", list(registered_kinds()))


def assert_labels_are_those_of_stored_runs(models, outcome):
    source = SimpleNamespace(outcome=outcome.name)
    stored = migration.model_facts(plain(models), source)
    for name, facts in facts_of_models(models).items():
        unknown = {"auto_tuned", "tunes_out_of_bag"}  # which were otherwise, or are not stored
        assert stored[name].model_dump(exclude=unknown) == facts.model_dump(exclude=unknown)


def test_stock_names_give_way_to_what_a_model_is():
    models = {
        "spline_cox": {"kind": "elastic_net", "spline_df": 3},
        "cox": {"kind": "cox", "competing": "censor"},
        "rsf": "forest",
        "mine": "forest",
    }
    facts = facts_of_models({name: model_spec(Competing, each) for name, each in models.items()})
    assert [each.label.title for each in facts.values()] == [
        "Penalised spline Cox",
        "Cox with the competing event censored",
        "Competing-risks forest",
        "mine",
    ]


@pytest.mark.parametrize("name", STUDIES)
def test_a_bundled_study_keeps_its_labels(name):
    study = simstudy.load_study(name)
    assert_labels_are_those_of_stored_runs(study.models, study.outcome)


@pytest.mark.parametrize("outcome", [Survival, Competing, Binary])
def test_every_kind_keeps_its_labels(outcome):
    for name, kind in kinds_of(outcome).items():
        if not kind.predicts:  # no stored run has one without its facts
            continue
        options = [[{}, {key: OPTIONS[key]}] for key in OPTIONS if key in kind.model_fields]
        if (outcome, name) == (Competing, "kaplan_meier"):
            options = [[{"competing": "censor"}]]
        for chosen in product(*options, [{}, {"label": "Ours"}]):
            settings = {key: value for each in chosen for key, value in each.items()}
            spec = model_spec(outcome, {"kind": name, **REQUIRED.get(name, {}), **settings})
            for called in (name, *NAMES):
                assert_labels_are_those_of_stored_runs({called: spec}, outcome)
            assert_labels_are_those_of_stored_runs(dict.fromkeys((name, *NAMES), spec), outcome)


def test_facts_state_the_capabilities_and_survive_storage():
    names = ["oracle", "aalen_johansen", "fine_gray", "cox", "forest", "tree", "custom"]
    models = {
        name: model_spec(Competing, {"kind": name, **REQUIRED.get(name, {})}) for name in names
    }
    facts = facts_of_models(models)
    assert all(each.predicts for each in facts.values())
    true = {
        name: [key for key, value in each if value is True and key != "predicts"]
        for name, each in facts.items()
    }
    assert true == {
        "oracle": ["is_oracle"],
        "aalen_johansen": ["is_null"],
        "fine_gray": ["is_subdistribution"],
        "cox": [],
        "forest": ["memorises"],
        "tree": ["memorises"],
        "custom": ["is_custom"],
    }
    assert all(ModelFacts.model_validate_json(x.model_dump_json()) == x for x in facts.values())


def test_a_new_kind_registers_itself_and_serves_competing_risks(registry):
    class BreslowKind(Kind):
        kind: Literal["breslow_cox"] = "breslow_cox"
        ties: str = "breslow"
        estimators: ClassVar = {Survival: Cox}
        noun = "Breslow's Cox"

    assert kinds_of(Survival)["breslow_cox"] is BreslowKind
    assert "breslow_cox" not in kinds_of(Binary)
    model = model_spec(Competing, "breslow_cox").builder(Competing)(1)
    assert (type(model), model.model.ties) == (ByCause, "breslow")
    censoring = model_spec(Competing, {"kind": "breslow_cox", "competing": "censor"})
    title = censoring.facts("breslow_cox").label.title
    assert title == "Breslow's Cox with the competing event censored"


def test_a_name_serves_one_kind_for_each_outcome(registry):
    class BinaryWeibull(Kind):
        kind: Literal["weibull"] = "weibull"
        estimators: ClassVar = {Binary: Logistic}

    assert kinds_of(Binary)["weibull"] is BinaryWeibull is not kinds_of(Survival)["weibull"]
    BinaryWeibull.estimators[Survival] = Cox
    with pytest.raises(TypeError, match="two kinds of survival model are named weibull"):
        kinds_of(Survival)


def test_a_kind_by_cause_reaches_a_new_process():
    spec = model_spec(Competing, {"kind": "cox", "spline_df": 2, "competing": "censor"})
    code = "import pickle, sys; print(repr(pickle.load(sys.stdin.buffer)))"
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps(spec), capture_output=True
    )
    assert done.stdout.decode().strip() == repr(spec), done.stderr
    assert pickle.loads(pickle.dumps(spec)) == spec


def test_facts_need_no_estimator():
    code = "import sys, simstudy.models.facts; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "cox"},
        {"kind": "cox", "covariates": ["x2"], "impute": "complete_case"},
        {"kind": "cox", "tune": {"spline_df": [1, 2]}, "screen": {"outliers": 0.05}, "folds": 2},
        {"kind": "elastic_net", "tune": "auto", "folds": 2},
    ],
)
def test_a_prepared_fitter_gives_each_sample_its_own_fit(settings):
    spec = model_spec(Survival, settings)
    design = scenario()
    samples = [simulate(design.replace(n_train=rows))[1].train for rows in (80, 120)]
    fit = spec.prepare(Survival, design.columns)
    models = [fit(train, seed) for seed, train in enumerate(samples)]
    X = samples[0].X
    for seed, train in enumerate(samples):
        alone = spec.fit_sample(train, seed).predict_survival(X, [1, 2])
        assert_array_equal(models[seed].predict_survival(X[X.columns[::-1]], [1, 2]), alone)
