"""The models that are our own give the same bits in any number of processes."""

import pytest
from helpers import assert_same, run

from simstudy import Scenario, Study
from simstudy.runner.backends.workers import Forks, Interpreters

DESIGN = {
    "covariates": {"x1": "normal", "x2": {"kind": "categorical", "levels": ["a", "b", "c"]}},
    "linear": "x1 + (x2 == 'b')",
    "n_train": 300,
    "n_test": 300,
}
TREES = {
    "forest": {"kind": "forest", "n_estimators": 20},
    "boosting": {"kind": "boosting", "n_estimators": 20, "subsample": 0.5, "max_features": 1},
    "tree": {"kind": "tree", "prune": "best"},
}
OF_TIMES = ("ridge", "lasso", "elastic_net", "weibull", "lognormal", "loglogistic")
STUDIES = {
    "survival": (DESIGN, TREES | {kind: kind for kind in (*OF_TIMES, "instability_tree")}),
    "binary": (DESIGN | {"outcome": "binary", "prevalence": 0.3}, TREES),
}


@pytest.mark.parametrize("outcome", STUDIES)
def test_two_workers_give_the_numbers_of_one(outcome, monkeypatch):
    for kind in (Forks, Interpreters):
        monkeypatch.setattr(kind, "start_seconds", 0)  # or the driver would do it all
    design, models = STUDIES[outcome]
    study = Study(Scenario(**design), models=models, replicates=4)
    alone = run(study, jobs=1)
    assert (alone["c_index"] > 0.55).all()
    assert_same(alone, run(study, jobs=2))
