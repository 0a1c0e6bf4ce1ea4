"""Whole commands, on two cores."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr
from tools import Usage, command, python, show

from simstudy.study.files import bundled_studies

_SWEEP = f"""
replicates = 1000
[scenario]
n_train = 50
n_test = 100
covariates = 2
linear = "x1"
censoring = {{ follow_up = 12 }}
[sweep]
signal = {np.linspace(0.5, 1.5, 40).round(3).tolist()}
censoring.dropout_rate = {np.linspace(0.01, 0.1, 25).round(4).tolist()}
[models]
a = "kaplan_meier"
b = "kaplan_meier"
c = "kaplan_meier"
oracle = "oracle"
[evaluate]
horizons = [3]
"""
_ASSEMBLE = """
import pathlib, sys
from simstudy.runner.store.directory import RunDirectory
directory = RunDirectory(pathlib.Path(sys.argv[1]))
directory.publish(directory.manifest(), directory.results(), {})
"""


def _fresh(*arguments: object, **environment: str) -> float:
    with TemporaryDirectory() as out:
        return command(*arguments, "--out", out, "--jobs", 2, **environment).seconds


def commands() -> None:
    """Each from a new folder, with its report."""
    show("simstudy --help", f"{np.median([command('--help').seconds for _ in range(5)]):.2f} s")
    warm = _fresh("reproduce")
    show("simstudy reproduce", f"{warm:.1f} s")
    with TemporaryDirectory() as cache:
        show(
            "Compiling, on the first run, adds",
            f"{_fresh('reproduce', NUMBA_CACHE_DIR=cache) - warm:.1f} s",
        )
    show("simstudy compare gbsg2", f"{_fresh('compare', 'gbsg2'):.1f} s")


def plans() -> None:
    """The published design, and the template of `simstudy new --plan`."""
    show("Three models, gap of 0.02", f"{_fresh('plan', 'plan-published'):.1f} s")
    lines = bundled_studies()["plan-published"].read_text().splitlines(keepends=True)
    alone = "".join(line for line in lines if not line.startswith(("spline_cox", "rsf")))
    slope = "calibration_slope = { at_least = 0.9, at_most = 1.1 }"
    variants = {
        "Cox alone, the same plan: unreachable": alone,
        "Cox alone, with no nonlinearity": alone.replace("nonlinearity = 0.7", "nonlinearity = 0"),
        "Cox alone, for its calibration slope": alone.replace(
            "c_index_gap = { at_most = 0.02 }", slope
        ),
    }
    with TemporaryDirectory() as folder:
        for label, text in variants.items():
            (path := Path(folder, "plan.toml")).write_text(text)
            show(label, f"{_fresh('plan', path):.1f} s")
        command("new", Path(folder, "template"), "--plan")
        show(
            "Cox alone, the template's two targets",
            f"{_fresh('plan', Path(folder, 'template')):.1f} s",
        )


def workers() -> None:
    """A run that takes two workers about a minute, without its report."""

    def run(replicates: int, jobs: int) -> Usage:
        with TemporaryDirectory() as out:
            options = ("--replicates", replicates, "--shard", "1/1", "--jobs", jobs, "--out", out)
            return command("run", "nonlinearity", *options)

    one, two = run(500, 1), run(500, 2)
    start_one, start_two = run(1, 1).seconds, run(1, 2).seconds
    steady = (one.seconds - start_one) / (two.seconds - start_two)
    show("One worker, and two", f"{one.seconds:.0f} s, {two.seconds:.0f} s")
    show("Of which starting", f"{start_one:.1f} s, {start_two:.1f} s")
    show("Speed-up, with and without the start", f"{one.seconds / two.seconds:.2f}, {steady:.2f}")
    show("The largest process", f"{max(one.megabytes, two.megabytes):.0f} MB")


def sweep() -> None:
    """1,000 cells by 1,000 replicates, with four trivial models and decile calibration."""
    with TemporaryDirectory() as folder:
        (study := Path(folder, "sweep.toml")).write_text(_SWEEP)
        out = Path(folder, "out")
        run = command("run", study, "--shard", "1/1", "--jobs", 2, "--out", out)
        files = [path for path in out.rglob("*") if path.is_file()]
        assembly, report = python("-c", _ASSEMBLE, out), command("report", out)
        with xr.open_dataset(out / "results.nc") as results:
            inside = float(results["seconds"].sum())
    show("Core time for each replicate, in all", f"{2 * run.seconds / 1000:.2f} ms")
    show("Of which drawing, fitting and scoring", f"{inside / 1000:.2f} ms")
    show("The store", f"{len(files):,} files")
    show("Assembling results.nc", f"{assembly.seconds:.0f} s, {assembly.megabytes:,.0f} MB")
    show("The same with the report", f"{report.seconds:.0f} s, {report.megabytes:,.0f} MB")
