"""The unit of work: a block of one cell's replicates. Each is drawn once, for all its models."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from simstudy.core.threads import one_thread
from simstudy.kernels.waiting import working_time
from simstudy.metrics.assessment import MeasureSettings
from simstudy.metrics.measure import Measure
from simstudy.outcomes.replicate import Cache, Round
from simstudy.runner import sandbox
from simstudy.runner.at_once import AtOnce
from simstudy.runner.provenance import require_same
from simstudy.runner.scoring import CellModel, Scored, Scorer, failure
from simstudy.runner.store.records import Record, Records, Status
from simstudy.sources.source import Source
from simstudy.study.seeds import Seeds


class Block(NamedTuple):
    """Some of one cell's replicates and models. No number depends on how they are blocked."""

    source: Source
    replicates: Sequence[int]  # each stands for its whole round, which no other is of
    models: tuple[CellModel, ...]


@dataclass(frozen=True)
class Procedure:
    """What is done in every replicate of a study."""

    seeds: Seeds
    settings: MeasureSettings
    measures: dict[str, Measure]
    shapes: dict[str, tuple[int, ...]]  # of each variable of a record
    versions: dict[str, str]  # which a worker on another machine must share
    libraries: tuple[str, ...] = ()  # the top-level packages that the study adds to those versions
    has_user_code: bool = False  # in a model, a measure or the source
    shares_user_code: bool = False  # in a measure or the source, so that any fit may crash
    isolate: bool = False  # give every fit a child process, as a user's model always has
    longest_fit: float = np.inf  # seconds: it caps the models' time limits

    def scorer(self, model: CellModel) -> Scorer:
        """For the cell of this model."""
        settings = self.settings._replace(horizons=np.array(model.horizons))
        return Scorer(self.seeds, settings, self.measures, self.shapes)

    def run(self, block: Block) -> Iterator[Record | Records]:
        """Each record, as soon as its model's round is finished; or those of many at once."""
        if not all(map(self._is_apart, block.models)):  # one may be upgraded before a worker starts
            require_same(self.versions, self.libraries)
        scorer = self.scorer(block.models[0])
        at_once = self._at_once(scorer, block._replace(models=() if self.isolate else block.models))
        for replicates in at_once.parts(block.replicates):
            left = {model.key: set(replicates) for model in block.models}
            for records in at_once.records(replicates):
                left[records.keys[0]].difference_update(records.replicate.tolist())
                yield records
            for replicate in sorted(set().union(*left.values())):
                models = tuple(each for each in block.models if replicate in left[each.key])
                round = block.source.round_of(replicate)
                yield from self._run_round(scorer, Block(block.source, round, models))

    def _at_once(self, scorer: Scorer, block: Block) -> AtOnce:
        """A user's function might let a patient's value depend on who is drawn with them."""
        return AtOnce(scorer, block.source, () if self.shares_user_code else block.models)

    def _is_apart(self, model: CellModel) -> bool:
        return self.isolate or model.spec.isolated

    def _run_round(self, scorer: Scorer, block: Block) -> Iterator[Record]:
        """A model is scored once, whether its records are wanted or only another's pairing."""
        data = Cache()

        def scored(model: CellModel) -> Scored:
            if self._is_apart(model):
                return data(model.fit_key, partial(self._apart, block._replace(models=(model,))))
            return data(model.fit_key, partial(self._here, scorer, model, block, data))

        for model in sorted(block.models, key=self._is_apart):
            records = scorer.paired(scored(model), [x and scored(x) for x in model.comparators])
            yield from (record._replace(key=model.key) for record in records)

    def _here(self, scorer: Scorer, model: CellModel, block: Block, data: Cache) -> Scored:
        """Each record's seconds include its share of drawing the data."""
        replicates = cast(range, block.replicates)

        def draw() -> tuple[Round, float]:
            start = working_time()
            drawn = block.source.draw_round(replicates, self.seeds, self.settings.censoring_weights)
            return drawn, (working_time() - start) / len(block.models) / len(replicates)

        try:
            drawn, seconds = data("round", draw)
        except Exception as error:
            return Scored(
                [scorer.unscored(model, x, None, *failure(error)) for x in replicates], {}
            )
        records, spreads = scorer.scored(model, replicates, drawn)
        return Scored([each._replace(seconds=each.seconds + seconds) for each in records], spreads)

    def _apart(self, block: Block) -> Scored:
        """One model's round, in a child process that can be stopped or crash alone."""
        (model,) = block.models
        stated = model.spec.time_limit
        seconds = stated and min(stated, self.longest_fit)
        limits = sandbox.Limits(seconds, model.spec.memory_limit)
        start = working_time()
        try:
            return sandbox.call(self._load, block, limits=limits)
        except sandbox.Lost as error:
            reason = str(error)
            if isinstance(error, sandbox.OutOfTime) and seconds != stated:
                reason += ", half of a task's time"
            lost = partial(self.scorer(model).unscored, model, data=None, status=Status.LOST)
            spent = (working_time() - start) / len(block.replicates)
            records = [lost(x, reason=reason)._replace(seconds=spent) for x in block.replicates]
            return Scored(records, {})

    def _load(self, block: Block) -> Callable[[], Scored]:
        """In the child process: do the imports now, and the fits once the clock has started."""
        (model,) = block.models
        for code in model.code:
            _ = code.target

        def compute() -> Scored:
            require_same(self.versions, self.libraries)
            scorer = self.scorer(model)
            with one_thread():
                if routine := self._at_once(scorer, block).records(block.replicates):
                    return Scored([routine[0].first()], {})
                return self._here(scorer, model, block, Cache())

        return compute


class Batch(NamedTuple):
    """The blocks that a back end sends to a worker at once."""

    procedure: Procedure
    blocks: list[Block]

    def run(self, on_record: Callable[[Record | Records], None] = lambda record: None) -> Records:
        """The records. Each is also handed to `on_record`, as soon as its fit is finished."""
        records = []
        # Isolated batches run side by side in threads, which must leave the process's BLAS alone.
        with nullcontext() if self.procedure.isolate else one_thread():
            for block in self.blocks:
                for record in self.procedure.run(block):
                    on_record(record)
                    records.append(record)
        return Records.of(records)
