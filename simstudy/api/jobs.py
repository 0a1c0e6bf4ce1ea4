"""What the jobs that compute share: their folder, their back end, and who is told of them."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from os import PathLike
from os.path import commonpath
from pathlib import Path
from tempfile import TemporaryDirectory

from simstudy.api.publishing import Published
from simstudy.core.errors import InputError, abridge
from simstudy.core.stages import listening
from simstudy.runner.progress import Progress
from simstudy.runner.runner import Backend, Runner
from simstudy.runner.shards import Shard
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.reading import StoredRun
from simstudy.study.files import load_study
from simstudy.study.study import Study

Place = str | PathLike[str]


class ProgressReporter:
    """Tells the user how a job goes. This one shows progress; the command line's adds findings."""

    def __init__(self, shows_progress: bool = True) -> None:
        self.shows_progress = shows_progress

    @staticmethod
    def of(progress: "bool | ProgressReporter") -> "ProgressReporter":
        return progress if isinstance(progress, ProgressReporter) else ProgressReporter(progress)

    def progress(self, terse: bool = False) -> Progress:
        return Progress(self.shows_progress, terse)

    def listening(self) -> AbstractContextManager[None]:
        """A context for work that has no bar, which then says what it is doing if it is slow."""
        return listening(self.progress().say)

    def finished(self, published: Published, runs: Iterable[StoredRun] = ()) -> None:
        """The report is written, of these runs."""

    def left_unfinished(self, folder: Path) -> None:
        """A shard is computed, or jobs are left to run."""


def prepared(study: Study | Place, replicates: int | None = None) -> Study:
    """A study from itself or from its file, with any other number of replicates."""
    if isinstance(study, str | PathLike):
        study = load_study(study)
    elif not isinstance(study, Study):
        raise InputError(
            f"study: should be a Study or the path of its file, but is {abridge(study)}. "
            "From a table of fields, make one with Study(**fields)."
        )
    return study if replicates is None else study.replace(replicates=replicates)


@contextmanager
def folder_for(out: Place | None, backend: Backend) -> Iterator[Path]:
    """`out`, or else a folder that is removed afterwards."""
    if out is not None:
        yield Path(out)
        return
    if backend.needs_shared_folder:
        raise InputError("a run on Slurm needs `out`, a folder that the compute nodes can see")
    with TemporaryDirectory() as scratch:
        yield Path(scratch)


def finishes(backend: Backend, shard: Shard | None) -> bool:
    """Whether `compute` returns with all of the work done, and so a report can follow."""
    return backend.waits and not shard


def compute(
    studies: dict[Path, Study],
    backend: Backend,
    shard: Shard | None = None,
    reporter: ProgressReporter | None = None,
) -> dict[Path, StoredRun]:
    """Fill the studies' stores: in whole, or with a shard, or by jobs that are left to run."""
    reporter = reporter or ProgressReporter()
    progress = reporter.progress()
    for folder, study in studies.items():
        RunDirectory(folder).check(variable.name for variable in study.variables)
    runs = {}
    with closing(backend):
        for folder, study in studies.items():
            runner = Runner(RunDirectory(folder), backend, progress)
            if finishes(backend, shard):
                runner.finish(study)
            else:
                runner.start(study, shard)
            runs[folder] = runner.stored()
    for folder, stored in runs.items():
        if (place := RunDirectory(folder).place_of(stored.manifest).path) != folder:
            progress.say(f"Another study has taken {folder}, so this one is kept in {place}.")
    if not finishes(backend, shard):
        reporter.left_unfinished(Path(commonpath(list(studies))))
    return runs
