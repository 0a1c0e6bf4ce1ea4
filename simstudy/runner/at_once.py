"""Draw, fit and score many replicates in one set of arrays, where every part of a study can."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.waiting import working_time
from simstudy.metrics.assessment import Unavailable
from simstudy.metrics.blocks import BlockAssessment, BlockFitter
from simstudy.outcomes.samples import Replicates
from simstudy.runner.scoring import CellModel, Scorer
from simstudy.runner.store.records import Records
from simstudy.sources.source import Source

_VALUES_AT_ONCE = 2**18  # rows times columns: enough to spread Python's cost, and few for the cache
_OWN_COLUMNS = 4  # such as the time


class AtOnce:
    """It scores only routine fits. One with anything to remark is left to be done alone."""

    def __init__(self, scorer: Scorer, source: Source, models: Sequence[CellModel]) -> None:
        self._scorer, self._source = scorer, source
        self._fitters: dict[str, BlockFitter] = {}
        self._columns = _OWN_COLUMNS + max((len(each.schema) for each in models), default=0)
        if source.draws_blocks and all(each.in_block for each in scorer.measures.values()):
            plain = (each for each in models if not (each.spec.isolated or each.reference))
            fitters = {each.key: each.spec.block_fitter(each.schema) for each in plain}
            self._fitters = {key: fitter for key, fitter in fitters.items() if fitter}

    def parts(self, replicates: Sequence[int]) -> Iterator[Sequence[int]]:
        size = len(replicates)
        if self._fitters:
            most = max(_VALUES_AT_ONCE // (self._source.rows * self._columns), 1)
            size = -(-size // -(-size // most))
        return (replicates[start : start + size] for start in range(0, len(replicates), size))

    def records(self, replicates: Sequence[int]) -> list[Records]:
        if not self._fitters:
            return []
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            try:
                return list(self._of_each_model(replicates))
            except (InputError, MemoryError):  # which must not change how the others are done
                alone = replicates if len(replicates) > 1 else ()
                return [part for each in alone for part in self.records([each])]

    def _of_each_model(self, replicates: Sequence[int]) -> Iterator[Records]:
        start = working_time()
        data = self._source.draw_block(replicates, self._scorer.seeds.in_turn)
        drawing = (working_time() - start) / len(self._fitters)
        for key, fitter in list(self._fitters.items()):
            start = working_time()
            try:
                values, is_routine = self._values(fitter, data)
            except Unavailable:
                del self._fitters[key]
                continue
            seconds = (drawing + working_time() - start) / len(replicates)
            if is_routine.any():
                numbers = np.array(replicates)[is_routine]
                yield Records.alike(key, numbers, seconds, values[is_routine])

    def _values(self, fitter: BlockFitter, data: Replicates) -> tuple[NDArray, NDArray]:
        test = BlockAssessment(fitter(data), data, self._scorer.settings)
        values, is_scored = [data.train.sizes, data.train.events], np.True_
        for measure in self._scorer.measures.values():
            assert measure.in_block
            values.append(measure.in_block(test))
            if measure.needs_predictions:
                is_scored &= np.isfinite(values[-1]).all(axis=1)
        return np.column_stack(values), test.fits.is_routine & is_scored
