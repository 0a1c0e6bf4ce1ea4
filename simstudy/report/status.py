"""Short accounts for the terminal: of a study before it runs, and of a run under way."""

from collections.abc import Iterator

import numpy as np

from simstudy.analysis.results import STATUSES
from simstudy.report import wording
from simstudy.report.document import Block, Table
from simstudy.runner.assemble import Tally
from simstudy.runner.directory import RunDirectory
from simstudy.runner.forecast import forecast
from simstudy.runner.progress import duration
from simstudy.runner.work import Work
from simstudy.study.study import Study

_MOST_CELLS = 60


def check_blocks(study: Study, work: Work, cores: int) -> Iterator[Block]:
    """What each cell implies, and what the run will cost."""
    swept, replicates = study.sweep.coordinates, study.checkpoints[-1]
    yield (
        f"{study.title}\nThe study is valid: {wording.count(len(study.cells), 'cell')}, "
        f"{wording.count(len(study.models), 'model')} ({', '.join(study.models)}) and "
        f"{'up to ' * bool(study.until)}{wording.count(replicates, 'replicate')}. "
        f"Measures: {', '.join(study.measures)}."
    )
    implied = [source.implied() for source in work.sources[:_MOST_CELLS]]
    places = zip(np.ndindex(*map(len, swept.values())), implied, strict=False)
    rows = [
        [wording.level(labels[index]) for labels, index in zip(swept.values(), place, strict=True)]
        + [wording.number(value, 0 if isinstance(value, int) else 3) for value in each.values()]
        for place, each in places
    ]
    yield Table(
        "Expected values", [*swept, *implied[0]], rows, omitted=len(work.sources) - len(rows)
    )
    cost = forecast(work)
    seconds = cost.core_seconds * replicates
    yield (
        f"\nEstimated time: {duration(seconds)} on one core, or {duration(seconds / cores)} on "
        f"{wording.count(cores, 'core')}, and some seconds to start and to write the report."
    )
    yield from (f"In a trial replicate, {problem}" for problem in cost.problems)


def status_blocks(directory: RunDirectory) -> Iterator[Block]:
    layout, replicates = directory.manifest()
    tally = Tally(layout, range(1, replicates + 1))
    for records in directory.store.read():
        tally.add(records)
    status = tally.status[layout.rows]
    rows = [
        [
            str(name),
            *(
                f"{count:,}"
                for count in np.bincount(status[:, position].ravel(), minlength=len(STATUSES))
            ),
        ]
        for position, name in enumerate(layout.frame["model"].values)
    ]
    yield Table(f"{layout.frame.attrs['title']} ({directory.path})", ["model", *STATUSES], rows)
    left = tally.unfinished.sum(axis=1)
    if not left.any():
        yield f"Finished: all {status.size:,} fits are stored."
        return
    yield (
        f"Unfinished: {tally.unfinished[layout.rows].sum():,} of {status.size:,} fits are still "
        "to do."
    )
    if (done := (~tally.unfinished).sum(axis=1)).any():
        spent = np.where(tally.unfinished, 0, tally.seconds).sum(axis=1)
        pace = np.where(done > 0, spent / np.maximum(done, 1), spent.sum() / done.sum())
        yield f"Time left: about {duration(float(pace @ left))} on one core."
