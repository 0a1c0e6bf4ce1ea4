"""Replicates that are drawn, fitted and scored at once get the numbers that each would alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from simstudy import Study
from simstudy.outcomes import Survival
from simstudy.outcomes.samples import Samples
from simstudy.runner.at_once import AtOnce
from simstudy.runner.replicate import Batch, Block
from simstudy.runner.store.records import Status
from simstudy.runner.work import Work
from simstudy.study.seeds import Seeds

ARM = {"arm": {"kind": "allocation"}, "x": {"kind": "normal"}}
BASE = {"n_train": 60, "n_test": 40, "covariates": ARM, "linear": "0.5*x - 0.4*arm"}
STAGE = {"kind": "categorical", "levels": ["I", "II", "III"], "p": [0.5, 0.47, 0.03]}
SCENARIOS = {
    "plain": {"correlation": 0.0, "noise": 2, "censoring": {"dropout_rate": 0.05}},
    "early analysis": {"censoring": {"accrual": 30, "stop_at_events": 20}},
    "few events": {"n_train": 12, "censoring": {"follow_up": 2}},
    "cure": {"cure": "x", "censoring": {"accrual": 1, "stop_at_events": 30}},
    "changing effect": {"time_varying": "arm * (t > 3)", "censoring": {"follow_up": 9}},
    "times in clusters": {
        "baseline": {"kind": "expression", "cumulative": "0.4*floor(t)"},
        "censoring": {"follow_up": 8.5},
    },
    "a rare level": {"covariates": ARM | {"stage": STAGE}},
    "clusters": {
        "covariates": ARM
        | {"site": {"kind": "cluster", "size": 7}, "arm": {"kind": "allocation", "per": "site"}}
    },
}
REGRESSIONS = {"cox": "cox", "few": {"kind": "cox", "covariates": ["arm"], "ties": "breslow"}}
STUDIES = {
    "predictions": (REGRESSIONS | {"w": "weibull", "l": "lognormal", "o": "oracle"}, ["c_index"]),
    "effects": (REGRESSIONS | {"w": "weibull", "lr": "logrank", "m": "maxcombo"}, ["effects"]),
}
NUMBERS = list(range(1, 13))


def run(work, blocks):
    records = Batch(
        work.procedure, [Block(work.sources[0], x, work.models[0]) for x in blocks]
    ).run()
    order = np.lexsort([records.replicate, records.keys[records.key]])
    return records.values[order], records.status[order], records.reasons[records.reason][order]


def work_of(scenario, question):
    models, measures = STUDIES[question]
    evaluate = {"measures": measures} | ({"effects": ["arm"]} if question == "effects" else {})
    return Work.of(Study(BASE | scenario, models, evaluate=evaluate), with_estimands=False)


@pytest.mark.parametrize("question", STUDIES)
@pytest.mark.parametrize("name", SCENARIOS)
def test_a_block_gives_what_each_replicate_gives_alone(name, question, monkeypatch):
    work = work_of(SCENARIOS[name], question)
    at_once = AtOnce(work.procedure.scorer(work.models[0][0]), work.sources[0], work.models[0])
    assert at_once.records(NUMBERS)
    together = run(work, [NUMBERS])
    for whole, in_parts in zip(together, run(work, [[5], NUMBERS[5:], NUMBERS[:4]]), strict=True):
        assert_array_equal(whole, in_parts)

    monkeypatch.setattr(AtOnce, "records", lambda self, replicates: [])
    values, status, reasons = run(work, [NUMBERS])
    assert_allclose(together[0], values, rtol=1e-5, atol=1e-7)
    assert_array_equal(together[1], status)
    assert_array_equal(together[2], reasons)
    assert name != "few events" or (status != Status.OK).any()


def test_a_fit_in_a_child_process_has_the_same_last_digits():
    work = work_of(SCENARIOS["plain"], "effects")
    assert_array_equal(run(work.under(isolate=True), [[1]])[0], run(work, [[1]])[0])


def test_streams_in_turn_are_each_replicates_own():
    seeds = Seeds(2**70)
    in_turn = [each.random(3).tolist() for each in seeds.in_turn([7, 1, 10**6], "train/event")]
    assert in_turn == [seeds(each, "train/event").random(3).tolist() for each in (7, 1, 10**6)]


def test_near_ties_are_merged_within_each_sample():
    time = np.array([[0.1 + 0.2, 0.3, 0.3 + 1e-12, 2, 5], [0.3, 0.3 + 1e-12, 1, 1, 0]])
    event = np.array([[1, 0, 1, 1, 1], [0, 1, 1, 0, 1]]) > 0
    samples = Samples.of({}, time, event, enrolled=time < 5)
    for own, sample in enumerate((slice(4), slice(5))):
        alone = Survival(time[own, sample], event[own, sample]).likelihood()
        assert_array_equal(samples.time[own, sample], alone.time)
        assert_array_equal(samples.event[own, sample], alone.event)
