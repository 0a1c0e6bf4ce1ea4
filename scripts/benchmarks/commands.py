"""Whole commands on two cores, in turns with release 0.1.0."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tools import SIMSTUDY, figure, run, show_header, show_row

import simstudy

RELEASE = "34e503f"  # the commit of 0.1.0
RELEASE_VARIABLE = "SIMSTUDY_RELEASE"  # names its command, if it is installed already
TEMPLATE = "template"  # stands for the file that each version's own `new --plan` writes
TWO_CORES = ("--jobs", "2")


class Command(NamedTuple):
    words: tuple[str, ...]
    target: float  # times as fast as the release
    turns: int = 3  # the quickest counts, so that the first can fill the caches
    options: tuple[str, ...] = TWO_CORES


REPRODUCE = Command(("reproduce",), 1.6)
COMMANDS = [
    REPRODUCE,
    Command(("compare", "gbsg2"), 2),
    Command(("explore", "gbsg2"), 2, options=()),
    Command(("compare", "wisconsin"), 3),
    Command(("plan", TEMPLATE), 3),
    Command(("plan", "plan-published"), 4, turns=1),  # the others have compiled all that it uses
]
MOST_COMPILING = 30  # seconds
MOST_VALIDATING = 10


def commands() -> None:
    """Seconds on the clock for each command with its report, from a new folder, on two cores."""
    with TemporaryDirectory() as scratch:
        release = Path(os.environ.get(RELEASE_VARIABLE) or _install_release(Path(scratch)))
        show_header("Command", "0.1.0, s", "Now, s", "Times as fast", "Target", "Missed")
        warm = {command: _show(command, release) for command in COMMANDS}
        cold = _seconds(SIMSTUDY, REPRODUCE, NUMBA_CACHE_DIR=f"{scratch}/compiled")
    compiling = cold - warm[REPRODUCE]
    missed = "time" if compiling > MOST_COMPILING else ""
    label = "Compiling adds to the first `reproduce`"
    show_row(label, "", figure(compiling), "", f"{MOST_COMPILING} s", missed)


def validation() -> None:
    """`compare --test` with three models and its report, on 3,000 rows in each table."""
    scenario = {"n_train": 3000, "covariates": 8, "signal": 0.8, "censoring": {"fraction": 0.5}}
    with TemporaryDirectory() as folder:
        first, second = (f"{folder}/{name}.csv" for name in ("first", "second"))
        for seed, path in enumerate((first, second), 1):
            simstudy.draw(simstudy.Study(scenario, seed=seed)).to_csv(path, index=False)
        words = ("compare", first, "--test", second, "--time", "time", "--event", "event")
        seconds = min(_seconds(SIMSTUDY, Command(words, 1)) for _ in range(2))
    show_header("Command", "Now, s", "Target", "Missed")
    missed = "time" if seconds > MOST_VALIDATING else ""
    show_row("`compare --test`", figure(seconds), f"{MOST_VALIDATING} s", missed)


def _show(command: Command, release: Path) -> float:
    """Returns our seconds."""
    turns = [
        (_seconds(release, command), _seconds(SIMSTUDY, command)) for _ in range(command.turns)
    ]
    then, now = map(min, zip(*turns, strict=True))
    label = f"`{' '.join(command.words)}`".replace(f" {TEMPLATE}`", "` of the template")
    missed = "speed" if then < command.target * now else ""
    show_row(label, figure(then), figure(now), figure(then / now), str(command.target), missed)
    return now


def _seconds(program: Path, command: Command, **environment: str) -> float:
    with TemporaryDirectory() as folder:
        template, out = Path(folder, "plan.toml"), Path(folder, "out")
        if TEMPLATE in command.words:
            run(program, "new", template, "--plan")
        words = [template if word == TEMPLATE else word for word in command.words]
        return run(program, *words, *command.options, "--out", out, **environment).seconds


def _install_release(folder: Path) -> Path:
    """From this repository's history, into an environment of its own. Returns its command."""
    print(
        f"Installing 0.1.0. To skip this, set {RELEASE_VARIABLE} to its command.", file=sys.stderr
    )
    source, environment = folder / "release.tar.gz", folder / "release"
    archive = ["git", "archive", "--prefix=simstudy/", "--output", source, RELEASE]
    subprocess.run(archive, cwd=Path(__file__).parents[2], check=True)
    run(sys.executable, "-m", "venv", environment)
    run(environment / "bin/python", "-m", "pip", "install", "--quiet", source)
    return environment / "bin/simstudy"
