"""Commands that run studies and look at runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from simstudy.cli.options import (
    CellNumber,
    Folder,
    Out,
    ReplicateNumber,
    Replicates,
    StudyName,
    grouped,
    out_folder,
)
from simstudy.cli.where import Where

if TYPE_CHECKING:
    from simstudy.study.study import Study


@grouped(where=Where)
def reproduce(out: Out = None, replicates: Replicates = None, *, where: Where) -> None:
    """Run the published Cox-versus-forest experiments."""
    from simstudy import api

    folder = out_folder(out, "reproduction")
    compute(api.reproduction(folder, replicates), folder, where)


@grouped(where=Where)
def run(study: StudyName, out: Out = None, replicates: Replicates = None, *, where: Where) -> None:
    """Run a study, or resume it, and write its report."""
    from simstudy import api

    folder = out_folder(out, study)
    compute({folder: api.prepared(study, replicates)}, folder, where)


def compute(studies: dict[Path, "Study"], folder: Path, where: Where) -> None:
    from simstudy import api

    if where.previewed(folder):
        return
    if not api.compute(studies, where.backend(), where.part()):
        print(
            f"Follow the run with `simstudy status {folder}`, and finish with `simstudy report "
            f"{folder}`."
        )
        return
    report(folder)
    for directory in api.runs_in(folder):
        directory.require_complete()


def status(folder: Folder) -> None:
    """Show how far a run has come."""
    from simstudy import api
    from simstudy.cli.printing import show
    from simstudy.report.status import status_blocks

    for directory in api.runs_in(folder):
        for block in status_blocks(directory):
            show(block)


def report(folder: Folder) -> None:
    """Assemble results.nc and the report from what is stored."""
    from simstudy import api
    from simstudy.cli.printing import show_headlines

    show_headlines(api.report(folder), folder)


def merge(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="The shards' folders.")],
    out: Annotated[Path, Option(metavar="DIR", help="Where they are joined.")],
) -> None:
    """Join shards of one study that were written to several folders, and write the report."""
    from simstudy import api
    from simstudy.runner import shards
    from simstudy.runner.store.directory import RunDirectory

    groups: dict[Path, list[RunDirectory]] = {}
    for folder in folders:
        for source in api.runs_in(folder):
            groups.setdefault(out / source.path.relative_to(folder), []).append(source)
    for target, sources in groups.items():
        shards.merge(sources, RunDirectory(target))
    report(out)


def replay(
    folder: Folder,
    model: Annotated[str, Option(metavar="NAME")],
    replicate: ReplicateNumber = 1,
    cell: CellNumber = 1,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write train.csv and test.csv here.")
    ] = None,
) -> None:
    """Fit one model on one replicate again, and show its numbers or its traceback."""
    import traceback

    from simstudy import api
    from simstudy.data.export import write_csv

    again = api.replay(folder, model, replicate=replicate, cell=cell)
    for name in ("train", "test") if out else ():
        write_csv(getattr(again.data, name).table(), Path(out or "", f"{name}.csv"))
    print(f"Training data: {len(again.data.train.y):,} rows, {again.data.train.events:,} events.")
    try:
        scores = again.scores()
    except Exception:
        traceback.print_exc()
        raise SystemExit(1) from None
    for name, value in scores.items():
        print(f"{name}: {value}")
