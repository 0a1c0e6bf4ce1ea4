import json
import tomllib
from pathlib import Path

import numpy as np
import pytest
from helpers import DESIGN, STUDY_FILE, run, scenario, study, write_study
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import InputError, Scenario, Study, load_study
from simstudy.core.spec import plain
from simstudy.runner.work import Work
from simstudy.study.files import bundled_studies


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("n_train", "n_trian", "scenario.n_trian: unknown key. Did you mean 'n_train'"),
        ("replicates", "Replicates", "Replicates: unknown key. Did you mean 'replicates'"),
        ("follow_up", "followup", "scenario.censoring.followup: .* 'follow_up'"),
        ("n_estimators", "n_estimator", "models.rsf.n_estimator: .* 'n_estimators'"),
        ('"forest"', '"forrest"', "models.rsf.kind: .* 'forest'"),
        ("nonlinearity =", "nonlinarity =", "sweep.nonlinarity: .* 'nonlinearity'"),
        ("[0.0, 0.8]", "[0.0, 1.8]", "nonlinearity: should be less than or equal to 1, but is 1.8"),
        ("[0.0, 0.8]", "[0.8, 0.8]", "sweep.nonlinearity: 0.8 is listed twice"),
        ("[0.0, 0.8]", "0.8", "sweep.nonlinearity: should be a list"),
        ("signal = 0.95", "nonlinearity = 7", "scenario.nonlinearity: should be less"),
        ("signal = 0.95", "signal = nan", "scenario.signal: should be a finite number"),
        ("signal = 0.95", "signal = 0,95", "not valid TOML.*line 11"),
        ("signal = 0.95", "events = 50", "either n_train or events"),
        ("n_train = 200", "n_train = true", "n_train: should be a number"),
        ("n_train = 200", "", "scenario.n_train: give the size"),
        ("n_train = 200", "n_train = 10_000_000_000", "scenario.n_train: should be less"),
        ("covariates = 4", "covariates = 1000000", "scenario.covariates: .* 1,000"),
        ("replicates = 4", "replicates = 0", "replicates: should be greater"),
        ("n_estimators = 20", "n_estimators = 20000000", "n_estimators: should be less"),
        ("n_estimators = 20", "max_features = 5", "models.rsf.max_features: should be at most 4"),
        ("0.5*x2", "0.5*x9", "scenario.linear: unknown covariate 'x9'. Choose from: x1"),
        ("0.5*x2", "0.5*X2", "Did you mean 'x2'"),
        ("[3]", "[13]", "evaluate.horizons: 13 lies past the end of follow-up. .* 12"),
        (
            "horizons = [3]",
            'measures = ["brier"]',
            "evaluate.horizons: is required by the measure brier",
        ),
        ("horizons = [3]", 'measures = ["breir"]', "evaluate.measures: .* 'brier'"),
        ("horizons = [3]", 'effects = ["age"]', "evaluate.effects: unknown covariate"),
        (
            '{ kind = "cox" }',
            '{ kind = "cox", terms = ["x1*z"] }',
            "models.cox.terms: unknown covariate 'z'",
        ),
        (
            '{ kind = "cox" }',
            '{ kind = "cox", tune = { df = [2] } }',
            "models.cox.tune.df: unknown key",
        ),
        ('{ kind = "cox" }', '{ kind = "boosting", rate = 2 }', "models.cox.rate: unknown key"),
        ('{ kind = "cox" }', '{ kind = "weibull", penaliser = 2 }', "'penalizer'"),
        ("dropout_rate = 0.05", 'dropout_risk = "x1"', "dropout_risk: needs a dropout_rate"),
        ("[0.0, 0.8]", "[0.0]\nscenario.nonlinearity = [1]", "one field twice"),
        ("seed = 3", "seed = " + "[" * 5000 + "]" * 5000, "nests"),
        (
            "nonlinearity = [0.0, 0.8]",
            f"noise = {list(range(400))}\nsignal = {list(range(400))}",
            "160,000 cells",
        ),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_refused_with_its_field(old, new, message):
    with pytest.raises(InputError, match=message):
        Work.of(load_study(write_study(old, new)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_notepad_is_the_same_study(encoding):
    text = STUDY_FILE.replace("A small study", "Étude de survie à cinq ans")
    Path("notepad.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert plain(load_study("notepad.toml")) == plain(load_study(write_study(text=text)))


@pytest.mark.parametrize("name", bundled_studies())
def test_a_bundled_study_survives_its_plain_form(name):
    stated = plain(load_study(name))
    assert plain(Study(**json.loads(json.dumps(stated)))) == stated


def test_python_and_toml_describe_the_same_study():
    fields = tomllib.loads(STUDY_FILE)
    built = Study(Scenario(**fields.pop("scenario")), **fields)
    assert Work.of(built).layout.keys == Work.of(load_study(write_study())).layout.keys


def test_specifications_are_frozen():
    with pytest.raises(ValueError, match="frozen"):
        scenario().n_train = 5


def test_a_swept_field_displaces_its_rival():
    swept = (
        study(sweep={"events": [50], "oracle_c": [0.7], "censoring.fraction": [0.6]})
        .cells[0]
        .source
    )
    assert (swept.n_train, swept.signal, swept.censoring.dropout_rate) == (None, None, None)
    assert (swept.events, swept.oracle_c, swept.censoring.follow_up) == (50, 0.7, 12)


def test_dotted_paths_and_tables_name_their_dimensions():
    baselines = [{"kind": "weibull", "shape": 2}, {"kind": "exponential", "label": "flat"}]
    sweep = {
        "baseline": baselines,
        "censoring": {"follow_up": [5, 10]},
        "models.rsf.n_estimators": [5, 10],
    }
    results = run(study(sweep=sweep, replicates=1))
    assert results["c_index"].dims == (
        "baseline",
        "censoring.follow_up",
        "models.rsf.n_estimators",
        "model",
        "replicate",
    )
    assert list(results["baseline"]) == ["weibull(shape=2)", "flat"]
    alone = run(
        study(scenario=scenario(censoring={"dropout_rate": 0.05, "follow_up": 5}), replicates=1)
    )
    assert (
        results["c_index"].sel(model="cox").values[1, 0, 1]
        == alone["c_index"].sel(model="cox").values
    )


def test_a_list_of_cells_has_one_dimension():
    cells = [{"n_train": 100, "label": "small"}, {"n_train": 150, "censoring": {"follow_up": 5}}]
    results = run(study(sweep=cells, replicates=1))
    assert list(results["cell"]) == ["small", "n_train=150, censoring.follow_up=5"]
    assert list(results["n_train"]) == list(results["train_rows"].squeeze()) == [100, 150]
    assert list(results["true_dropout_rate"]) == [0.05, 0.05]


def test_a_required_field_may_stand_in_the_sweep_alone():
    loaded = Study(
        DESIGN | {"baseline": {"kind": "weibull"}}, sweep={"baseline.shape": np.array([1, 2])}
    )
    assert [cell.source.baseline.shape for cell in loaded.cells] == [1, 2]


def paths(table, prefix=()):
    for key, value in table.items():
        yield (*prefix, key)
        if isinstance(value, dict):
            yield from paths(value, (*prefix, key))


VALUES = st.recursive(
    st.sampled_from([0, -1, 2, 0.5, 1e308, float("inf"), 10**30, True, "", "x1", "cox", "a.b"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["kind", "x1", "rate", "function", "model", "label"]), inner, max_size=2
        )
    ),
    max_leaves=4,
)


@settings(max_examples=400)
@given(st.sampled_from(list(paths(tomllib.loads(STUDY_FILE)))), VALUES)
def test_any_value_anywhere_gives_a_study_or_a_refusal(path, value):
    table = fields = tomllib.loads(STUDY_FILE)
    for key in path[:-1]:
        table = table[key]
    table[path[-1]] = value
    try:
        assert Work.of(Study(**fields)).sources
    except InputError as error:
        assert str(error)


@pytest.mark.filterwarnings("error")
def test_a_dump_holds_the_whole_study_and_reads_back():
    original = study(sweep={"n_train": [100, 200]})
    dumped = original.model_dump()
    assert dumped["scenario"]["n_test"] == original.scenario.n_test
    assert Study(**dumped).model_dump() == dumped
