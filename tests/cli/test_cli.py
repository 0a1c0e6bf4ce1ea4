import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, cli, outcome, run, write_study
from typer.main import get_command
from typer.testing import CliRunner

from simstudy import load_study
from simstudy.cli import app
from simstudy.models import Cox


def test_a_new_users_first_steps():
    cli("new", "mine")
    assert "exists already" in cli("new", "mine", expect=2).stderr
    checked = cli("check", "mine.toml").stdout
    assert "6 cells" in checked
    assert "Estimated time" in checked
    done = cli("run", "mine.toml", "--replicates", 2)
    assert "Mean C-index" in done.stdout
    assert "48 fits to compute" in done.stderr
    assert xr.load_dataset("results/mine/results.nc")["c_index"].shape == (6, 4, 2)
    assert "Finished" in cli("status", "results/mine").stdout

    shutil.rmtree("results/mine/parts")
    assert "Unfinished: 48 of 48" in cli("status", "results/mine").stdout
    assert cli("report", "results/mine").stdout == done.stdout


def test_data_are_those_that_the_run_trains_on():
    cli("data", write_study(), "--out", "train.csv", "--cell", 2, "--replicate", 3)
    cli("data", "study.toml", "--out", "test.csv", "--cell", 2, "--replicate", 3, "--test")
    train, test = pd.read_csv("train.csv"), pd.read_csv("test.csv")
    assert list(train) == ["x1", "x2", "x3", "x4", "time", "event"]
    expected = run(load_study("study.toml"))["c_index"].sel(
        nonlinearity=0.8, model="cox", replicate=3
    )
    assert Cox().fit(train.iloc[:, :4], outcome(train)).score(test, outcome(test)) == expected


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["run", "study.toml"], "scenario.n_trian"),
        (["run", "nonlinarity"], "Did you mean 'nonlinearity'"),
        (["run", "events", "--jobs", "0"], "jobs: should be"),
        (["status", "nowhere"], "not a run directory"),
        (["data", "events", "--out", "study.toml"], ".csv"),
        (["compare", "study.toml"], "is a study file"),
        (["explore", "cohort.csv", "--time", "days"], "--event: is required"),
        (["riley", "--parameters", 5, "--r2", 0.1, "--prevalence", 2], "--prevalence: should be"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(arguments, message):
    write_study("n_train", "n_trian")
    done = cli(*arguments, expect=2)
    assert message in done.stderr
    assert not done.stdout
    assert list(Path().iterdir()) == [Path("study.toml")]


def test_every_command_has_help():
    for name in get_command(app).commands:
        done = CliRunner().invoke(app, [name, "--help"])
        assert done.exit_code == 0, done.exception
        assert "Usage:" in done.output


def test_the_list_of_commands_cuts_no_summary_short():
    assert "..." not in CliRunner().invoke(app, ["--help"]).output.partition("Commands:")[2]


def test_help_imports_no_heavy_library():
    code = "import sys, simstudy.cli; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pandas", "numba", "pydantic"} & set(loaded)


def test_the_wheel_reproduces_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall("site")
    assert Path("site/simstudy/scenarios/events.toml").exists()
    done = cli(
        "reproduce",
        "--replicates",
        3,
        "--out",
        "out",
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
    )
    assert "Compiling" in done.stderr
    assert done.stdout.count("Published figures") == 3
    assert Path("out/report.html").read_text(encoding="utf-8").count("<img") == 3
    assert len(list(Path("out").glob("*/results.nc"))) == 3


@pytest.mark.parametrize(
    ("command", "option", "value"),
    [
        ("compare", "--dates", "iso"),
        ("explore", "--dates", "iso"),
        ("explore", "--tree", "logrank"),
    ],
)
def test_a_refusal_names_the_option_as_it_was_typed(command, option, value):
    assert f"{option}: " in cli(command, "wisconsin", option, value, expect=2).stderr


def test_a_misspelt_tree_is_refused_with_the_right_name():
    message = cli("explore", "veteran", "--tree", "instabilty", expect=2).stderr
    assert "--tree: cannot be 'instabilty'. Did you mean 'instability'" in message
