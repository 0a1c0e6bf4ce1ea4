"""Timing, memory, the published design's data, R, and tables."""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_classifier

import simstudy
from simstudy.metrics import roc_auc
from simstudy.models.interface import CompetingModel
from simstudy.outcomes import Competing, Outcome, Survival

SIMSTUDY = Path(sys.executable).with_name("simstudy")
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
COVARIATES = [f"x{number}" for number in range(1, 9)]
TEST_ROWS = 4_000
OTHER_EVENT = {"linear": "0.5*x1 + 0.6*x5", "baseline": {"kind": "exponential", "rate": 0.05}}
LEAST_SECONDS = 0.2  # of CPU, that quick work is repeated for


class Timed(NamedTuple):
    seconds: float
    value: Any


class Usage(NamedTuple):
    seconds: float
    core_seconds: float
    megabytes: float  # the peak of the largest process
    output: str


class Case(NamedTuple):
    """Rows to fit, and new rows to predict."""

    X: Any
    y: NDArray
    new: Any
    new_y: NDArray

    @property
    def outcome(self) -> Outcome:
        return Competing if "cause" in (self.y.dtype.names or ()) else Survival

    def risks(self, model: Any) -> NDArray:
        """Fit one of our models, and predict risk and survival. A classifier takes the status."""
        model.fit(self.X, self.y["event"] if is_classifier(model) else self.y)
        return model.predictions(self.new, [3]).risk

    def concordance(self, risks: NDArray, binary: bool) -> float:
        if binary:
            return roc_auc(self.new_y["event"], risks)
        return self.outcome.read(self.new_y).concordance(np.asarray(risks, float))

    def first(self, rows: int) -> "Case":
        return self._replace(X=self.X[:rows], y=self.y[:rows])


def timed(work: Callable[[], Any]) -> Timed:
    """The mean CPU time, and the last value. The caller sees to it that the work is compiled."""
    start, turns = time.process_time(), 0
    while not turns or time.process_time() - start < LEAST_SECONDS:
        value = work()
        turns += 1
    return Timed((time.process_time() - start) / turns, value)


def pooled(runs: Sequence[Timed]) -> Timed:
    """The median time, and the mean value."""
    seconds, values = zip(*runs, strict=True)
    return Timed(float(np.median(seconds)), float(np.mean(values)))


def peak_bytes(work: Callable[[], Any]) -> int:
    """Of the arrays and objects that it makes."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run(*arguments: Any, **environment: str) -> Usage:
    """Run a program. A small launcher stands between, as a child inherits peak memory."""
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", launcher, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    *output, last = done.stdout.splitlines()
    seconds, core_seconds, megabytes = map(float, last.split())
    return Usage(seconds, core_seconds, megabytes, "\n".join(output))


def python(*arguments: Any) -> Usage:
    return run(sys.executable, *arguments)


def command(*arguments: Any) -> Usage:
    return run(SIMSTUDY, *arguments)


def published(**changes: Any) -> simstudy.Study:
    study = simstudy.load_study("calibration")
    return study.replace(scenario=study.source.replace(n_test=TEST_ROWS, **changes), published=None)


def published_case(rows: int, replicate: int = 1, competing: bool = False) -> Case:
    study = published(n_train=rows)
    outcome = Survival
    if competing:
        outcome = Competing
        scenario = simstudy.Scenario(**study.source.stated(), competing=OTHER_EVENT)
        study = simstudy.Study(scenario, seed=study.seed)
    train, test = (simstudy.draw(study, replicate=replicate, test=each) for each in (False, True))
    return Case(*_split(train, outcome), *_split(test, outcome))


def has_causes(model: Any) -> bool:
    """Whether a model is of competing risks."""
    return isinstance(model, CompetingModel)


def _split(table: pd.DataFrame, outcome: Outcome) -> tuple[NDArray, NDArray]:
    return table[COVARIATES].to_numpy(), outcome(table["time"], table["event"]).array


def r(work: str, cases: Sequence[Case]) -> Timed | None:
    """A work of peers.R, pooled over the cases and without R's start-up; None if it cannot run."""
    if not (rscript := shutil.which(os.environ.get("RSCRIPT", "Rscript"))):
        return None
    tables = [table for case in cases for table in ((case.X, case.y), (case.new, case.new_y))]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.csv") for number in range(len(tables))]
        for (X, y), path in zip(tables, paths, strict=True):
            table = pd.DataFrame(X, columns=COVARIATES)
            table.assign(**cases[0].outcome.read(y).columns()).to_csv(path, index=False)
        call = [rscript, Path(__file__).with_name("peers.R"), work, str(LEAST_SECONDS), *paths]
        done = subprocess.run(call, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return None
    return pooled(np.loadtxt(done.stdout.splitlines(), ndmin=2).tolist())


def r_on(work: str, *arguments: Any) -> Timed | None:
    """A work of small.R, whose arguments may hold one table; None if it cannot run."""
    if not (rscript := shutil.which(os.environ.get("RSCRIPT", "Rscript"))):
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for table in (each for each in arguments if isinstance(each, pd.DataFrame)):
            table.to_csv(path, index=False)
        words = [path if isinstance(each, pd.DataFrame) else str(each) for each in arguments]
        call = [rscript, Path(__file__).with_name("small.R"), work, "1", *words]
        done = subprocess.run(call, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return None
    return Timed(*map(float, done.stdout.split()[-2:]))


def installed(module: str) -> Any:
    """The module, or None."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError:
        return None


def show_duel_header() -> None:
    times = "Ours, ms", "Peer, ms", "Times as fast", "Target"
    show_header("Work", "Fastest peer", "Result", "Ours", "Peer's", *times, left=3)


def show_duel(
    work: str, result: str, own: Timed, peers: dict[str, Timed | None], target: float
) -> None:
    """Our time and result beside those of the fastest peer that is installed."""
    found = {name: peer for name, peer in peers.items() if peer}
    name = min(found, key=found.__getitem__, default="none is installed")
    peer = found.get(name, Timed(np.nan, np.nan))
    results = (f"{each.value:.4g}" for each in (own, peer))
    times = (
        f"{1000 * x.seconds:,.{0 if x.seconds > 0.1 else 1 if x.seconds > 0.002 else 3}f}"
        for x in (own, peer)
    )
    cells = [*results, *times, figure(peer.seconds / own.seconds), str(target)]
    show_row(work, name, result, *("" if each == "nan" else each for each in cells))


def figure(value: float) -> str:
    """With at least two significant digits, from 0.1 up."""
    return f"{value:,.{0 if value >= 100 else 1 if value >= 1 else 2}f}"


def show_header(*names: str, left: int = 1) -> None:
    """Start a Markdown table, whose first so many columns hold words."""
    print()
    show_row(*names)
    print("|" + "---|" * left + "--:|" * (len(names) - left))


def show_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def show(label: str, text: str) -> None:
    print(f"  {label:<52}{text}", flush=True)


def show_peer(label: str, peer: Timed | None, ours: float) -> None:
    if peer is None:
        show(label, "not installed")
    else:
        show(
            label,
            f"{peer.seconds * 1000:10,.1f} ms   C {peer.value:.4f}   {peer.seconds / ours:,.1f} "
            "times ours",
        )


# As the peers are given it: a fixed number of trees, each from all the rows and covariates.
BOOSTING: dict[str, Any] = {
    "n_estimators": 100,
    "learning_rate": 0.1,
    "min_samples_leaf": 10,
    "subsample": 1.0,
    "max_features": 1.0,
    "l2_regularization": 1.0,
}
