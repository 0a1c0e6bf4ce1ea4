"""What a study's cells imply, and what running them will cost."""

from time import perf_counter
from typing import NamedTuple, Self

import numpy as np

from simstudy.runner.replicate import Batch, Block
from simstudy.runner.store.records import Status
from simstudy.runner.work import Work
from simstudy.study.study import Study

_MOST_CELLS = 60  # whose expected values are listed
_TRIALS = 6  # cells
_TRIAL_ROWS = 10_000
_BLOCK_SECONDS = 0.05  # for timing quick replicates together, as they then share some costs
_LARGEST_BLOCK = 100
_QUICK = 2.0  # seconds


class Forecast(NamedTuple):
    core_seconds: float  # for one replicate of every cell
    problems: list[str]  # that the trial fits met


class Check(NamedTuple):
    """What can be said of a valid study before it runs."""

    study: Study
    implied: list[dict[str, float]]  # by cell
    cost: Forecast | None

    @classmethod
    def of(cls, study: Study, timed: bool) -> Self:
        work = Work.of(study)
        implied = [source.implied() for source in work.sources[:_MOST_CELLS]]
        return cls(study, implied, forecast(work) if timed else None)


def forecast(work: Work) -> Forecast:
    """Time one replicate of a few cells, shrunk if they are large, and scale by size."""
    sizes = np.array([source.rows for source in work.sources])
    by_size = np.argsort(sizes, kind="stable")
    tried = np.unique(by_size[np.linspace(0, len(sizes) - 1, _TRIALS).round().astype(int)])
    pace: list[np.ndarray] = []
    problems = {}
    procedure = work.under(isolate=work.procedure.shares_user_code).procedure
    for cell in tried:
        source = work.sources[cell].shrunk(min(1, _TRIAL_ROWS / sizes[cell]))
        batch = Batch(procedure, [Block(source, [1], work.models[cell])])
        start = perf_counter()
        records = batch.run()
        if perf_counter() - start < _QUICK or not pace:  # the first run also pays for imports
            records = batch.run()
        keys = records.keys[records.key].tolist()  # isolated fits come out of turn
        order = [keys.index(model.key) for model in work.models[cell]]
        seconds = records.seconds[order]
        if (
            count := min(int(_BLOCK_SECONDS / seconds.sum()), _LARGEST_BLOCK)
        ) > 1 and source.draws_blocks:
            block = Block(source, range(1, count + 1), work.models[cell])
            many = Batch(procedure, [block]).run()
            spent = dict(zip(many.keys, np.bincount(many.key, many.seconds) / count, strict=True))
            seconds = np.array([spent[model.key] for model in work.models[cell]])
        pace.append(seconds / _effort(source.rows))
        for model, status, reason in zip(
            work.models[cell], records.status[order], records.reason[order], strict=True
        ):
            if status != Status.OK:
                problems[model.name] = f"{Status(status).name.lower()}: {records.reasons[reason]}"
    distance = np.abs(np.log(sizes[:, None] / sizes[tried]))
    nearest = distance <= distance.min(axis=1, keepdims=True)
    seconds = (nearest @ np.array(pace)) * (_effort(sizes) / nearest.sum(axis=1))[:, None]
    return Forecast(
        float(seconds[work.layout.owns].sum()),
        [f"{name} {text}" for name, text in problems.items()],
    )


def _effort(rows: np.ndarray | int) -> np.ndarray:
    return rows * np.log(rows)
