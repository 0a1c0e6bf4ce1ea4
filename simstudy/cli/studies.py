"""Commands that write and inspect study files."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from simstudy.cli.options import StudyName
from simstudy.core.errors import InputError


def new(
    name: Annotated[
        str, Argument(metavar="NAME", help="The file to write, with or without .toml.")
    ],
) -> None:
    """Write a commented study file to edit."""
    path = Path(name if name.lower().endswith(".toml") else f"{name}.toml")
    if path.exists():
        raise InputError(f"{path} exists already. Choose another name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((files("simstudy.study") / "templates" / "study.toml").read_bytes())
    print(f"Wrote {path}. Edit it, and then use `simstudy check` and `simstudy run` on it.")


def check(study: StudyName) -> None:
    """Validate a study, and show what it implies and what it will cost."""
    from simstudy import api
    from simstudy.cli.printing import show
    from simstudy.report.status import check_blocks
    from simstudy.runner.local import Local
    from simstudy.runner.progress import Progress
    from simstudy.runner.runner import prepare

    loaded = api.prepared(study)
    for block in check_blocks(loaded, prepare(loaded, Progress()), Local().processes):
        show(block)


def data(
    study: StudyName,
    out: Annotated[Path, Option(metavar="F.csv", help="The CSV file to write.")],
    replicate: Annotated[int, Option(metavar="N", min=1)] = 1,
    cell: Annotated[int, Option(metavar="N", min=1, help="In the order that `check` lists.")] = 1,
    test: Annotated[
        bool, Option("--test", help="The test data, in place of the training data.")
    ] = False,
) -> None:
    """Write one replicate's training data: covariates, time and event."""
    from simstudy import api
    from simstudy.data.export import write_csv

    if out.suffix.lower() != ".csv":
        raise InputError(f"--out should name a .csv file, but is {out}")
    loaded = api.prepared(study)
    table = api.draw(loaded, replicate=replicate, cell=cell, test=test)
    write_csv(table, out)
    print(f"Wrote {len(table):,} rows to {out}{loaded.cells[cell - 1].context}.")
