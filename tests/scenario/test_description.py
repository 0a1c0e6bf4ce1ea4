"""A scenario's words, which come from the fields that a run stores."""

import json
import subprocess
import sys

import pytest
from helpers import DATA

from simstudy import Scenario, Study
from simstudy.analysis import migration
from simstudy.core.spec import plain
from simstudy.sources.scenario.baselines import BASELINES
from simstudy.sources.scenario.dropout import DROPOUTS
from simstudy.sources.scenario.marginals import MARGINALS

REQUIRED = {
    "shape": 2,
    "median": 3,
    "high": 4,
    "rates": [1, 2],
    "breaks": [5],
    "levels": ["a", "b"],
    "cumulative": "t**2",
    "size": 5,
    "rate": 0.5,
    "value": "x1*t",
    "every": 1,
}
STORED = """
import sys
import xarray as xr
from simstudy.analysis.results import Results
from simstudy.report.study.methods import mechanism_sentences
print(*mechanism_sentences(Results(xr.load_dataset(sys.argv[1]))))
assert "sklearn" not in sys.modules
"""


def words(sweep=None, **fields):
    study = Study({"covariates": 2, "linear": "x1"} | fields, {"cox": "cox"}, sweep=sweep or {})
    return " ".join(Scenario.described(study.facts(), plain(study), None).description)


def tables_of(registry):
    return [
        {"kind": kind} | {name: REQUIRED[name] for name in REQUIRED if name in part.model_fields}
        for kind, part in registry.kinds.items()
    ]


@pytest.mark.parametrize(
    "fields",
    [
        *({"baseline": each} for each in tables_of(BASELINES)),
        *({"censoring": {"dropout": each}} for each in tables_of(DROPOUTS)),
        *(
            {"covariates": {"x1": "normal", "z": each}}
            | ({"censoring": {"follow_up": 5}} if "every" in each else {})
            for each in tables_of(MARGINALS)
        ),
    ],
    ids=str,
)
def test_every_kind_of_part_has_words_of_its_own(fields):
    text = words(**fields)
    assert text != words() or fields == {"baseline": {"kind": "exponential"}}
    assert not set(text) & set("={}")


def test_each_level_of_a_swept_part_is_put_into_words_with_its_defaults():
    text = words({"baseline": ["exponential", {"kind": "weibull", "shape": 2}]})
    assert "a constant baseline hazard of 0.1" in text
    assert "or a Weibull baseline hazard with rate 0.1 and shape 2" in text


def test_a_protocol_leaves_out_the_scale_that_a_stated_risk_replaces():
    text = words(baseline={"kind": "exponential", "rate": 0.7}, event_risk={"risk": 0.2, "by": 3})
    assert "20% by time 3" in text
    assert "0.7" not in text


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_stored_run_is_described_without_the_models(release):
    command = [sys.executable, "-c", STORED, DATA / f"stored-{release}/sweep/results.nc"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=400)
    assert done.returncode == 0, done.stderr
    assert "a share of 0 or 0.8 of its variance was nonlinear" in done.stdout
    assert "patients dropped out at a rate of 0.05" in done.stdout


@pytest.mark.parametrize("knows_truth", [False, True])
def test_each_capability_of_a_stored_source_follows_its_one_old_flag(knows_truth):
    flags = {"has_true_predictions", "has_true_estimands", "draws_at_any_size"}
    stored = json.loads(Study({"covariates": 1}).facts().model_dump_json(exclude=flags))
    facts = migration.source_facts(stored | {"knows_truth": knows_truth}, {})
    assert {getattr(facts, flag) for flag in flags} == {knows_truth}
