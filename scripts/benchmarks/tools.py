"""Timing, memory, the published design's data, and R."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import simstudy

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
COVARIATES = [f"x{number}" for number in range(1, 9)]


class Timed(NamedTuple):
    seconds: float
    value: Any


class Usage(NamedTuple):
    seconds: float
    core_seconds: float
    megabytes: float  # the peak of the largest process
    output: str


def timed(work: Callable[[], Any], repeats: int = 1) -> Timed:
    """The median time, and the last value."""
    times = []
    for _ in range(repeats):
        start, value = time.perf_counter(), work()
        times.append(time.perf_counter() - start)
    return Timed(float(np.median(times)), value)


def python(*arguments: Any, **environment: str) -> Usage:
    """Run a new interpreter. A small launcher stands between, as a child inherits peak memory."""
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    *output, last = done.stdout.splitlines()
    seconds, core_seconds, megabytes = map(float, last.split())
    return Usage(seconds, core_seconds, megabytes, "\n".join(output))


def command(*arguments: Any, **environment: str) -> Usage:
    return python("-m", "simstudy", *arguments, **environment)


def published(**changes: Any) -> simstudy.Study:
    study = simstudy.load_study("calibration")
    return study.replace(scenario=study.source.replace(n_test=4000, **changes), published=None)


def data(rows: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    study = published(n_train=rows)
    return simstudy.draw(study), simstudy.draw(study, test=True)


def split(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return table[COVARIATES].to_numpy(), simstudy.survival_outcome(table["time"], table["event"])


def r(work: str, repeats: int, *tables: pd.DataFrame, script: str = "peers.R") -> Timed | None:
    """R's median time and mean C-index, without its start-up; None if it cannot run."""
    if not (rscript := shutil.which(os.environ.get("RSCRIPT", "Rscript"))):
        return None
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.csv") for number in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_csv(path, index=False)
        call = [rscript, Path(__file__).with_name(script), work, str(repeats), *paths]
        done = subprocess.run(call, env=os.environ | ONE_THREAD, capture_output=True, text=True)
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return None
    seconds, c_index = np.loadtxt(done.stdout.splitlines(), ndmin=2).T
    return Timed(float(np.median(seconds)), c_index.mean())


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
