"""The command line: parsing and printing only. A command imports what it needs when it runs."""

import signal
import sys
from time import monotonic
from typing import NoReturn

import typer

from simstudy.cli import cohorts, runs, sizes, studies
from simstudy.cli.start_up import spare_imports, start_no_blas_threads
from simstudy.cli.terminal import tolerate_any_encoding
from simstudy.core.errors import InputError

app = typer.Typer(
    help="Simulation studies that compare survival models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _command in (
    runs.reproduce,
    runs.run,
    studies.new,
    studies.check,
    studies.data,
    runs.status,
    runs.report,
    runs.merge,
    runs.replay,
    sizes.plan,
    sizes.riley,
    cohorts.compare,
    cohorts.explore,
):
    app.command(short_help=_command.__doc__)(_command)  # or the list of commands cuts it short


def _print_version(asked: bool) -> None:
    if asked:
        import simstudy

        print(f"simstudy {simstudy.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass


class _Interrupted(BaseException):
    """Ctrl-C, or a scheduler's request to stop."""


_interruptions: list[float] = []


def _interrupt(*_: object) -> None:
    """A signal often comes twice at once, and the second must not stop jobs being cancelled."""
    if not _interruptions or monotonic() - _interruptions[-1] > 1:
        _interruptions.append(monotonic())
        raise _Interrupted


def main() -> None:
    """Exit with 2 for bad input, 1 for a fault of the machine, and 130 when interrupted."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    tolerate_any_encoding()
    start_no_blas_threads()
    spare_imports()
    try:
        app(prog_name="simstudy")
    except InputError as error:
        _stop(2, f"Error: {error}")
    except OSError as error:
        _stop(1, f"Error: {error}. Stored work is safe.")
    except _Interrupted:
        _stop(130, "Interrupted. Stored work is safe, and the same command resumes.")


def _stop(code: int, message: str) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(code)
