"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from simstudy.core.errors import FieldError
from simstudy.core.errors import Path as FieldPath

StudyName = Annotated[
    str, Argument(metavar="STUDY", help="A study file, or a bundled study's name.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="The folder of a run.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Where results go. [default: results/NAME]")
]
Replicates = Annotated[int | None, Option(metavar="N", help="In place of the study's own number.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="Fixes the random choices.")]
TaskTime = Annotated[
    str | None, Option(metavar="H:MM:SS", help="Slurm: a task's time limit. [default: 1:00:00]")
]
ReplicateNumber = Annotated[int, Option(metavar="N", min=1, help="Which replicate, from 1.")]
CellNumber = Annotated[int, Option(metavar="N", min=1, help="In the order that `check` lists.")]


def out_folder(out: Path | None, name: str | Path) -> Path:
    return out or Path("results") / Path(name).stem


@contextmanager
def naming_options(
    options: Collection[str], of_field: Mapping[str, str] | None = None
) -> Iterator[None]:
    """Let a refusal name the option that the user typed, in place of its field."""

    def as_option(path: FieldPath) -> FieldPath:
        for field in map(str, path):
            if (name := (of_field or {}).get(field, field)) in options:
                return (f"--{name.replace('_', '-')}",)
        return path

    try:
        yield
    except FieldError as error:
        raise FieldError(*((as_option(path), text) for path, text in error.problems)) from None


def grouped(**groups: type) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command every field of some dataclasses as options, in place of those parameters."""

    def expand(command: Callable[..., None]) -> Callable[..., None]:
        parameters: list[inspect.Parameter] = []
        for each in inspect.signature(command).parameters.values():
            parameters += (
                inspect.signature(groups[each.name]).parameters.values()
                if each.name in groups
                else [each]
            )
        if any(each.name == "time" for each in parameters):  # there --time names a table's column
            parameters = [
                each.replace(annotation=TaskTime) if each.name == "task_time" else each
                for each in parameters
            ]

        @wraps(command)
        def expanded(**given: Any) -> None:
            made = {
                name: group(**{each.name: given.pop(each.name) for each in fields(group)})
                for name, group in groups.items()
            }
            command(**made, **given)

        expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        expanded.__annotations__ = {each.name: each.annotation for each in parameters}
        return expanded

    return expand
