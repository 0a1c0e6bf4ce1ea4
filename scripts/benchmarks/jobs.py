"""Long runs, on two cores."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import xarray as xr
from tools import Usage, command, python, show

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
