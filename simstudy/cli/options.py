"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

StudyName = Annotated[
    str, Argument(metavar="STUDY", help="A study file, or a bundled study's name.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="The folder of a run.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Where results go. [default: results/NAME]")
]
Replicates = Annotated[int | None, Option(metavar="N", help="In place of the study's own number.")]
ReplicateNumber = Annotated[int, Option(metavar="N", min=1)]
CellNumber = Annotated[int, Option(metavar="N", min=1, help="In the order that `check` lists.")]


def out_folder(out: Path | None, name: str | Path) -> Path:
    return out or Path("results") / Path(name).stem
