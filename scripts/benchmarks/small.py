"""One core: trials, small regressions, imputation and reading, beside their fastest peers."""

import json
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from tools import Timed, installed, published, python, r_on, run, show_duel, show_duel_header, timed

import simstudy
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival
from simstudy.outcomes.sample import Sample
from simstudy.outcomes.samples import Replicates, Samples
from simstudy.study.seeds import Seeds

TRIAL = {
    "covariates": {"arm": {"kind": "allocation"}},
    "linear": "log(0.75) * arm",
    "baseline": {"kind": "exponential", "rate": 0.058},
    "n_train": 600,
    "censoring": {"accrual": 12, "stop_at_events": 380},
}
COHORT = {
    "covariates": 5,
    "linear": "0.5*x1 + 0.3*x2 - 0.4*x3",
    "baseline": {"kind": "exponential", "rate": 0.1},
    "censoring": {"dropout_rate": 0.05},
}
_ROWS_OF_A_BLOCK = 20_000  # about as many as a study takes at once
_READ = """
import resource, sys, time, pandas
from simstudy.sources.table.tables import TableSpec
read = lambda path: TableSpec.read(dict(table=path, time="time", event="event"))
read = pandas.read_csv if sys.argv[1] == "pandas" else read
read(sys.argv[2])
memory, start = resource.getrusage(0).ru_maxrss, time.process_time()
read(sys.argv[3])
print(time.process_time() - start, (resource.getrusage(0).ru_maxrss - memory) / 1024)
"""


def small() -> None:
    """CPU time of one trial, replicate or fit. A study's includes all that `simstudy.run` does."""
    show_duel_header()
    evaluate = {"effects": ["arm"], "measures": ["effects"], "sides": 1, "alpha": 0.025}
    trials = simstudy.Study(TRIAL, {"test": "logrank"}, evaluate=evaluate, replicates=50_000)
    own = _in_a_study(trials, lambda results: results["p_value"] < 0.025)
    show_duel("A trial of 600", "Power", own, {"rpact": r_on("trial")}, 2)
    for rows in (200, 500):
        scenario = COHORT | {"n_train": rows, "n_test": rows}
        study = simstudy.Study(scenario, {"cox": "cox"}, evaluate={"measures": []})
        own = _in_a_study(study.replace(replicates=20_000), lambda results: results["c_index"])
        peers = {"A loop in R": r_on("replicate", rows)}
        show_duel(f"Draw, fit Cox and score {rows}", "C", own, peers, 5)
    for kind, peer in (("cox", "coxph.fit"), ("weibull", "survreg.fit")):
        for rows in (100, 1_500, 15_000):
            train = published(n_train=rows).source.prepare().draw(1, Seeds(1)).train
            peers = {peer: r_on(kind, train.table()), "Rust survival": _in_rust(kind, train)}
            label = f"{kind.title()}, {rows:,} by 8"
            show_duel(label, "Log HR", _fit_in_a_block(kind, train), peers, 2)


def _in_a_study(study: simstudy.Study, result: Callable[[Any], Any]) -> Timed:
    simstudy.run(study, replicates=2, jobs=1, progress=False)
    start = time.process_time()
    results = simstudy.run(study, jobs=1, progress=False)
    return Timed((time.process_time() - start) / study.replicates, float(result(results).mean()))


def _fit_in_a_block(kind: str, train: Sample[Survival]) -> Timed:
    """Of copies of one sample, with their sorting."""
    copies = max(_ROWS_OF_A_BLOCK // len(train), 1)
    patients = {name: np.tile(column, copies) for name, column in train.X.items()}
    outcomes = [np.tile(each, (copies, 1)) for each in (train.response.time, train.response.event)]
    fitter: Any = model_spec(Survival, kind).block_fitter(dict.fromkeys(patients))

    def fit() -> float:
        samples = Samples.of(patients, *outcomes)
        return fitter(Replicates(samples, samples, None)).fits.coefficients[0, 0]

    fit()
    seconds, coefficient = timed(fit)
    return Timed(seconds / copies, coefficient)


def _in_rust(kind: str, train: Sample[Survival]) -> Timed | None:
    if not (survival := installed("survival._survival")):
        return None
    X, time, status = train.X.to_numpy(), train.response.time, train.response.event.astype(np.int32)
    if kind == "cox":
        fit = partial(survival.coxph_fit_raw, time, status, np.ascontiguousarray(X), resid=False)
        return timed(lambda: fit().coefficients[0])
    design = np.column_stack([np.ones(len(X)), X])
    extreme = survival.SurvregDistribution("extreme")

    def weibull() -> float:
        data = survival.SurvregData(np.log(time), status, design)
        coefficients = survival.survreg_fit_raw(data, extreme).coefficients
        return -coefficients[1] / np.exp(coefficients[-1])

    return timed(weibull)


def imputation() -> None:
    """Twenty imputations of 1,500 rows by 8, with a Cox fit to each."""
    show_duel_header()
    train = published().source.prepare().draw(1, Seeds(1)).train
    for columns in (3, 8):
        gaps = np.random.default_rng(0).random(train.X.shape) < 0.2
        gaps[:, columns:] = False
        sample = Sample(train.X.mask(gaps), train.response, may_have_missing=True)
        fit = partial(model_spec(Survival, "cox").fit_sample, sample, 0)
        fit()
        own = timed(lambda fit=fit: fit().effects()["x1"].estimate)
        label = f"Twenty imputations of {columns} columns"
        show_duel(label, "Log HR", own, {"mice": r_on("mice", sample.table())}, 10)


def reading() -> None:
    """Read and check a CSV of 200,000 by 50: with a label, factors, counts and missing values."""
    generator, rows = np.random.default_rng(0), 200_000
    table = pd.DataFrame(generator.normal(size=(rows, 47)).round(4)).add_prefix("x")
    for place, name in enumerate(table.columns[5:26]):
        table[name] = [
            generator.integers(2, size=rows),
            generator.poisson(60, rows),
            table[name].mask(generator.random(rows) < 0.1),
            generator.choice(["low", "middle", "high"], rows),
        ][place % 4 if place < 16 else 0]
    death, leaving = generator.exponential(np.exp(-table["x0"] / 2)), generator.exponential(2, rows)
    table["time"], table["event"] = np.minimum(death, leaving).round(4), 1 * (death < leaving)
    table.insert(0, "id", [f"P{number}" for number in range(rows)])
    with TemporaryDirectory() as folder:
        paths = Path(folder, "first.csv"), Path(folder, "table.csv")
        for path, part in zip(paths, (table[:500], table), strict=True):
            part.to_csv(path, index=False)
        ours, theirs = (
            min(Timed(*map(float, python("-c", _READ, who, *paths).output.split())) for _ in "123")
            for who in ("simstudy", "pandas")
        )
    show_duel_header()
    show_duel("A CSV of 200,000 by 50", "MB", ours, {"pandas.read_csv": theirs}, 0.25)


_TUNED = """
import json, sys, simstudy
study = simstudy.load_study("calibration")
study = study.replace(models={"m": json.loads(sys.argv[1])}, published=None)
results = simstudy.run(study, replicates=20, jobs=1, progress=False)
print(float(results["seconds"].median()), float(results["c_index"].mean()))
"""


def tuning() -> None:
    """One replicate of the published design, beside release 0.2.0."""
    boosting = {"n_estimators": [30, 100, 300], "max_depth": [1, 2, 3, 5]}
    grids = [("forest", "auto"), ("forest", {"min_samples_split": [10, 30, 90]})]
    show_duel_header()
    with TemporaryDirectory() as release:
        archive = Path(release, "release.tar")
        run("git", "-C", Path(__file__).parents[2], "archive", "--output", archive, "92b56d4")
        shutil.unpack_archive(archive, release)
        for kind, grid in (*grids, ("boosting", "auto"), ("boosting", boosting)):
            call = sys.executable, "-P", "-c", _TUNED, json.dumps({"kind": kind, "tune": grid})
            own, then = (
                Timed(*map(float, run(*call, **place).output.split()))
                for place in ({}, {"PYTHONPATH": release})
            )
            label = f"{kind.title()}, tuned by {'its own' if grid == 'auto' else 'a stated'} grid"
            show_duel(label, "C", own, {"0.2.0": then}, 2)
