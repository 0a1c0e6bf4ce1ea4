"""Options that several commands share, and messages that speak in terms of a command's options."""

import inspect
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option
from typer.models import OptionInfo

from simstudy.core.errors import FieldError, FieldPath, InputError

Command = Callable[..., None]


def option(metavar: str, text: str, *flags: str, **limits: Any) -> Any:
    """An option that takes a value. Without `flags`, it is named after its parameter."""
    return Option(*flags, metavar=metavar, help=text, **limits)


_JOINED = "A,B"
Listed = Annotated[list[str] | None, _JOINED]  # an offered command joins its values with commas
StudyName = Annotated[
    str, Argument(metavar="STUDY", help="A study file, or a bundled study's name.")
]
Folder = Annotated[Path, Argument(metavar="DIR", help="The folder of a run.")]
Out = Annotated[Path | None, option("DIR", "Where results go. [default: results/NAME]")]
Replicates = Annotated[int | None, option("N", "In place of the study's own number.")]
Seed = Annotated[int, option("N", "Fixes the random choices.", min=0)]
TaskTime = Annotated[
    str | None, option("H:MM:SS", "Slurm: a task's time limit. [default: 1:00:00]")
]
ReplicateNumber = Annotated[int, option("N", "Which replicate, from 1.", min=1)]
CellNumber = Annotated[int, option("N", "In the order that `check` lists.", min=1)]


def out_folder(out: Path | None, name: str | Path) -> Path:
    return out or Path("results") / Path(name).stem


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """Those of some options that the user gave."""
    return {name: value for name, value in options.items() if value is not None and value != []}


def grouped(**groups: type) -> Callable[[Command], Command]:
    """Give a command every field of some dataclasses as options, in place of those parameters."""

    def expand(command: Command) -> Command:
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
        def expanded(**values: Any) -> None:
            made = {
                name: group(**{each.name: values.pop(each.name) for each in fields(group)})
                for name, group in groups.items()
            }
            command(**made, **values)

        by_keyword = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
        expanded.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
        expanded.__annotations__ = {each.name: each.annotation for each in parameters}
        return expanded

    return expand


def _flags(command: Command) -> dict[str, str]:
    """What the user types for each option. A parameter is named after the field that it sets."""
    return {
        name: each.default if isinstance(each.default, str) else f"--{name.replace('_', '-')}"
        for name, parameter in inspect.signature(command).parameters.items()
        for each in parameter.annotation.__metadata__
        if isinstance(each, OptionInfo)
    }


@contextmanager
def naming_options(command: Command) -> Iterator[None]:
    """Let a refusal name the option that the user typed, in place of its field."""
    flags = _flags(command)
    flags.pop("models", None)  # a model's own path says more
    flags |= {"landmark": flags["landmarks"]} if "landmarks" in flags else {}

    def as_option(path: FieldPath) -> FieldPath:
        return next(((flags[str(field)],) for field in path if field in flags), path)

    try:
        yield
    except FieldError as error:
        raise FieldError(*((as_option(path), text) for path, text in error.problems)) from None


def offering_safe_reading(command: Command) -> Command:
    """End a message about a table's doubts with the commands that answer them."""
    parameters = inspect.signature(command).parameters
    flags = _flags(command)

    def words_of(name: str, value: Any) -> list[str]:
        if value is True:
            return [flags[name]]
        texts = [str(each) for each in (value if isinstance(value, list | tuple) else [value])]
        is_listed = _JOINED in parameters[name].annotation.__metadata__
        if is_listed and texts and not any("," in each for each in texts):
            texts = [",".join(texts)]
        return [word for each in texts for word in (flags[name], each)]

    @wraps(command)
    def run(**values: Any) -> None:
        from simstudy.sources.table.checks.findings import DoubtError

        def command_line(changes: dict[str, Any]) -> str:
            words = ["simstudy", command.__name__, values["table"]]
            for name, value in (values | changes).items():
                if name in flags and value != parameters[name].default:
                    words += words_of(name, value)
            return shlex.join(words)

        try:
            command(**values)
        except DoubtError as error:
            raise InputError(error.message("run", command_line)) from None

    return run
