"""Work with runs that are stored: report on them, merge them, or look into them."""

from collections.abc import Sequence
from pathlib import Path

from simstudy.api.jobs import Place
from simstudy.api.publishing import REPRODUCTION, Published, report_on
from simstudy.core.errors import InputError
from simstudy.runner import replays, shards
from simstudy.runner.status import RunStatus
from simstudy.runner.store.directory import RunDirectory
from simstudy.runner.store.overview import Overview


def report(folder: Path) -> Published:
    """Assemble results.nc and the report from what is stored."""
    directories = _runs_in(folder)
    runs = {directory.path: directory.stored() for directory in directories}
    if folder not in runs:
        Overview(folder, REPRODUCTION).check()
    for directory in directories:
        directory.check_outputs()
    return report_on(runs, folder)


def status(folder: Path) -> list[RunStatus]:
    """How far each of the folder's runs has come."""
    return [RunStatus.of(directory) for directory in _runs_in(folder)]


def merge(folders: Sequence[Path], out: Path) -> Published:
    """Join shards that were written to several folders, and report on them."""
    groups: dict[Path, list[RunDirectory]] = {}
    for folder in folders:
        for source in _runs_in(folder):
            groups.setdefault(out / source.path.relative_to(folder), []).append(source)
    if out not in groups:
        Overview(out, REPRODUCTION).check()
    elif len(groups) > 1:
        raise InputError("a reproduction cannot be merged with a single study.")
    for target, sources in groups.items():
        shards.shared_manifest(sources, RunDirectory(target))
    for target, sources in groups.items():
        shards.merge(sources, RunDirectory(target))
    return report(out)


def replay(folder: Place, model: str, *, replicate: int = 1, cell: int = 1) -> replays.Replay:
    """Make one fit of a stored run ready to run again, in this process.

    Parameters
    ----------
    folder : str or path
        The run's folder.
    model : str
        The model's name in the study.
    replicate, cell : int, default 1
        Which fit. Both count from 1.

    Returns
    -------
    Replay
        Its `data` are what the model saw. `fit()` fits it again, and raises whatever it raised.
        The `model` of what that returns is the fitted pipeline.

    Examples
    --------
    >>> import simstudy
    >>> study = simstudy.Study(simstudy.Scenario(n_train=200, covariates=2), {"cox": "cox"})
    >>> _ = simstudy.run(study, "results/small", replicates=2, jobs=1, progress=False)
    >>> simstudy.replay("results/small", "cox", replicate=2).fit().model["fit"].terms_
    ['x1', 'x2']
    """
    return replays.replay(RunDirectory(Path(folder)), model, replicate, cell)


def _runs_in(folder: Path) -> list[RunDirectory]:
    """The folder's own run, or else those of the reproduction in it."""
    own = RunDirectory(folder)
    return [own] if own.exists else Overview(folder, REPRODUCTION).runs or [own]
