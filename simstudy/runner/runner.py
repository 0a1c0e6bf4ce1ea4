"""Compute whatever a study asks for that the store does not hold."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from simstudy.analysis.precision import largest_mcse
from simstudy.kernels.warm import warm_up
from simstudy.runner.assemble import Tally, assemble
from simstudy.runner.backend import Backend
from simstudy.runner.directory import RunDirectory
from simstudy.runner.progress import Progress
from simstudy.runner.work import Work
from simstudy.study.study import Study

ATTEMPTS = 3  # at a lost record, in one run


@dataclass(frozen=True)
class Runner:
    directory: RunDirectory
    backend: Backend
    progress: Progress

    def run(self, study: Study) -> xr.Dataset:
        """Make this the directory's latest study, and finish it."""
        work = prepare(study, self.progress)
        for replicates in study.checkpoints:
            self.directory.adopt(work.layout, replicates)
            results = self.results(work, range(1, replicates + 1))
            if not (study.until and largest_mcse(results, study.until) > study.until.mcse):
                break
        return results

    def results(self, work: Work, replicates: range) -> xr.Dataset:
        """The results of some replicates, computing those that are not stored."""
        store, title = self.directory.store, work.layout.frame.attrs["title"]
        tally = Tally(work.layout, replicates)
        for records in store.read():
            tally.add(records)
        for _ in range(ATTEMPTS):
            if count := int(np.count_nonzero(tally.unfinished)):
                stored = tally.status.size - count
                self.progress.say(f"{title}: {count:,} fits to compute, {stored:,} already stored.")
                with self.progress.bar(title, count) as bar:
                    self.backend.execute(work, tally, store, self.progress, bar.advance)
                store.compact()
        return assemble(work.layout, replicates, store.read())


def prepare(study: Study, progress: Progress) -> Work:
    warm_up(lambda: progress.say("Compiling the kernels. This takes some seconds, once only."))
    return Work.of(study)
