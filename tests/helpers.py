import json
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import simstudy
from simstudy.runner.backends.local import Local
from simstudy.runner.directory import RunDirectory
from simstudy.runner.progress import Progress
from simstudy.runner.runner import Runner
from simstudy.scenario.simulation import Simulation
from simstudy.study.seeds import Seeds

ROOT = Path(__file__).parents[1]
DATA = ROOT / "tests" / "data"
COMMAND = [sys.executable, "-m", "simstudy"]

DESIGN = {
    "n_train": 200,
    "n_test": 300,
    "covariates": 4,
    "linear": "0.6*x1 + 0.5*x2 + 0.4*x3 + 0.3*x4",
    "nonlinear": "x1*x2 + 0.65*(x3**2 - 1)",
    "nonlinearity": 0.7,
    "signal": 0.95,
    "censoring": {"dropout_rate": 0.05, "follow_up": 12},
}
STUDY_FILE = """\
title = "A small study"
seed = 3
replicates = 4

[scenario]
n_train = 200
n_test = 300
covariates = 4
linear = "0.6*x1 + 0.5*x2"
nonlinear = "x1*x2"
signal = 0.95
baseline = { kind = "exponential", rate = 0.10 }
censoring = { dropout_rate = 0.05, follow_up = 12 }

[sweep]
nonlinearity = [0.0, 0.8]

[models]
cox = { kind = "cox" }
rsf = { kind = "forest", n_estimators = 20 }
oracle = { kind = "oracle" }

[evaluate]
horizons = [3]
"""


def scenario(**changes):
    return simstudy.Scenario(**DESIGN).replace(**changes)


def study(**changes):
    models = {"cox": "cox", "rsf": {"kind": "forest", "n_estimators": 20}, "oracle": "oracle"}
    fields = {"scenario": scenario(), "models": models, "evaluate": {"horizons": [3]}}
    return simstudy.Study(**fields, replicates=4).replace(**changes)


def write_study(*edits, name="study.toml", text=STUDY_FILE):
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    Path(name).write_text(text, encoding="utf-8")
    return name


def run(study, out=None, jobs=1):
    """A run with no report, which would take longer than the study."""
    if out is None:
        return simstudy.run(study, jobs=jobs, progress=False)
    return Runner(RunDirectory(Path(out)), Local(jobs), Progress(visible=False)).run(study)


def simulate(scenario, replicate=1):
    source = Simulation.of(scenario)
    return source, source.draw(replicate, Seeds(1))


def assert_same(one, other):
    xr.testing.assert_identical(one.drop_vars("seconds"), other.drop_vars("seconds"))


def stored(folder):
    return sum(len(part.key) for part in RunDirectory(Path(folder)).store.read())


def cli(*arguments, expect=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=400, **options
    )
    assert done.returncode == expect, done.stderr
    assert "Traceback" not in done.stderr
    return done


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def outcome(frame):
    return simstudy.survival_outcome(frame["time"], frame["event"])


@cache
def reference(name):
    path = DATA / name
    return json.loads(path.read_text()) if path.suffix == ".json" else pd.read_csv(path)


@cache
def gbsg2():
    from sksurv.datasets import load_gbsg2
    from sksurv.preprocessing import OneHotEncoder

    X, y = load_gbsg2()
    return OneHotEncoder().fit_transform(X), y


def tied_cohort(seed, rows, columns=2):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, columns)).round(1)
    time = np.ceil(generator.exponential(4 * np.exp(-0.5 * X[:, 0])))
    event = generator.random(rows) < 0.7
    event[0] = True
    return X, time, event
