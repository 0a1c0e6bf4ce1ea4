"""Fit one model to one replicate, and score it. Whatever goes wrong becomes a status."""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from itertools import pairwise, starmap
from math import prod
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import Note, Suspect, is_machine_fault
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.core.usercode import UserCode
from simstudy.kernels.waiting import working_time
from simstudy.metrics.assessment import Assessment, MeasureSettings, Unavailable
from simstudy.metrics.measure import Measure
from simstudy.metrics.rounds import RoundOfFits
from simstudy.metrics.variance import Spread
from simstudy.models.kind import Kind
from simstudy.models.pipeline.fitter import Fitter
from simstudy.outcomes import NO_TIMES, Predictions, Predictor
from simstudy.outcomes.pooling import PooledFits
from simstudy.outcomes.replicate import Replicate, Round
from simstudy.outcomes.sample import Schema
from simstudy.runner import sandbox
from simstudy.runner.intervals import Intervals
from simstudy.runner.store.records import Record, Status
from simstudy.study.seeds import Seeds

_REASON_LENGTH = 300


class CellModel(NamedTuple):
    """A model in a cell."""

    name: str
    spec: Kind
    schema: Schema  # the covariates of its cell
    key: str  # of its records
    fit_key: str  # cache key of its fit, ignoring the models that it is compared with
    horizons: tuple[float, ...]  # the times at which its cell is scored
    code: tuple[UserCode, ...] = ()  # the user's, in it and in the models that it is compared with
    reference: "CellModel | None" = None  # the model that a paired test sets it against
    # For a table: for each of the cell's models, that one if this record is paired with it.
    comparators: tuple["CellModel | None", ...] = ()


class Scored(NamedTuple):
    """One model's records in a round, and what pairs them with another model's."""

    records: list[Record]
    spreads: dict[str, list[Spread]]


class Scorer:
    """What the fits of one cell share, in any number of its replicates."""

    def __init__(
        self,
        seeds: Seeds,
        settings: MeasureSettings,
        measures: dict[str, Measure],
        shapes: dict[str, tuple[int, ...]],
    ) -> None:
        self.seeds = seeds
        self.settings = settings
        self.measures = measures
        self.shapes = shapes
        ends = np.cumsum([0, *map(prod, shapes.values())]).tolist()
        self._places = dict(zip(shapes, starmap(slice, pairwise(ends)), strict=True))
        self._width = ends[-1]
        self._fitters: dict[str, Fitter] = {}
        asked = [each.times(settings) for each in measures.values() if each.times]
        self._further_times = np.concatenate([NO_TIMES, *asked], axis=None)
        self._predicts = any(each.needs_predictions for each in measures.values())
        self._cross_fits = any(m.cross_fits and m.cross_fits(settings) for m in measures.values())

    def scored(self, model: CellModel, replicates: range, round: Round) -> Scored:
        """The model's scores in each replicate of a round, or why it has none."""
        start = working_time()
        with ExitStack() as stack:
            for code in model.code:
                stack.enter_context(code.as_it_was())
            pairs = zip(replicates, round.splits, strict=True)
            records, tests = zip(*(self._in_split(model, *each) for each in pairs), strict=True)
            scored = Scored(list(records), {})
            if round.design and any(tests):
                scored = self._with_intervals(model, RoundOfFits(round, tests), records)
        seconds = (working_time() - start) / len(records)
        return scored._replace(records=[x._replace(seconds=seconds) for x in scored.records])

    def paired(self, own: Scored, comparators: list[Scored | None]) -> list[Record]:
        """The records, with the SE of each score's difference from each comparator's.

        Two models that failed in different splits were scored on different patients, and have none.
        """
        for name, spreads in own.spreads.items():
            errors = np.full((prod(self.shapes[name]), len(comparators)), np.nan)
            for position, other in enumerate(comparators):
                if other and name in other.spreads and _are_scored(other) == _are_scored(own):
                    pairs = zip(spreads, other.spreads[name], strict=True)
                    with np.errstate(invalid="ignore"):
                        errors[:, position] = np.ravel([(a - b).standard_error for a, b in pairs])
            for record in own.records:
                has_interval = np.isfinite(record.values[self._places[f"{name}_se"]])[:, None]
                known = np.where(has_interval, errors, np.nan)
                record.values[self._places[f"{name}_paired_se"]] = known.ravel()
        return own.records

    def unscored(
        self, model: CellModel, replicate: int, data: Replicate | None, status: Status, reason: str
    ) -> Record:
        return Record(model.key, replicate, status, reason, 0.0, self._values(data, []))

    def assess(self, model: CellModel, replicate: int, data: Replicate) -> Assessment:
        """Fit the model, and then any reference that this process has not fitted."""
        test = self._fit(model, replicate, data)
        if model.reference:
            data.cache[model.fit_key] = test
            test.reference = self._reference(model.reference, replicate, data)
        return test

    def _in_split(
        self, model: CellModel, replicate: int, data: Replicate
    ) -> tuple[Record, Assessment | None]:
        sandbox.restart_clock()
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                test = self.assess(model, replicate, data)
                scores = [each for name in self.measures for each in self._scores(name, test)]
            except Exception as error:
                return self.unscored(model, replicate, data, *failure(error, data)), None
        remarks = _remarks(caught or [], data)
        return Record(model.key, replicate, *remarks, 0.0, self._values(data, scores)), test

    def _values(self, data: Replicate | None, scores: list[NDArray]) -> NDArray:
        """The data's sizes and the scores, and then NaN for whatever else a record holds."""
        known = np.concatenate([_size(data) if data else [], *scores], axis=None)
        return np.concatenate([known, np.full(self._width - len(known), np.nan)])

    def _with_intervals(
        self, model: CellModel, fits: RoundOfFits, records: Sequence[Record]
    ) -> Scored:
        """A measure whose interval fails has none, with a note, and spares the others."""
        table = np.array([each.values for each in records])
        by_split = {name: table[:, place].copy() for name, place in self._places.items()}
        data, notes = fits.scored[0].replicate, []
        spreads: dict[str, list[Spread]] = {}
        if fits.design.kind == "centres":
            self._withhold_few(table, fits)
        with warnings.catch_warnings(action="ignore"):  # each split has said what is undefined
            try:
                intervals = self._intervals(model, fits)
            except Exception as error:
                lacking = (
                    self.unscored(model, x.replicate, None, *failure(error, data)) for x in records
                )
                return Scored(list(lacking), {})
            for name, measure in self.measures.items():
                sandbox.restart_clock()
                try:
                    parts = intervals.of(measure, by_split)
                except Exception as error:
                    if is_machine_fault(error):
                        raise
                    notes.append(f"{name} has no interval: {failure(error, data)[1]}")
                    continue
                spreads |= parts.spreads
                for variable in parts.values.keys() & self._places.keys():
                    table[:, self._places[variable]] = parts.values[variable]
        completed = (
            record._replace(
                values=row, reason=_one_line("; ".join(filter(None, [record.reason, *notes])))
            )
            if test
            else record
            for record, row, test in zip(records, table, fits.tests, strict=True)
        )
        return Scored(list(completed), spreads)

    def _intervals(self, model: CellModel, fits: RoundOfFits) -> Intervals:
        if (cohort := fits.round.whole) is None:
            return Intervals(fits, self.shapes)
        sandbox.restart_clock()
        whole = cohort.cache(model.fit_key, partial(self._fit, model, 1, cohort))
        facts = model.spec.facts(model.name)
        return Intervals(fits, self.shapes, whole, facts.memorises or facts.is_custom)

    def _withhold_few(self, table: NDArray, fits: RoundOfFits) -> None:
        """A centre with few events counts in the pooled scores, but its own would describe them."""
        first = self._places[next(iter(self.measures.values())).variables[0].name].start
        for row, test in zip(table, fits.tests, strict=True):
            if test and test.sample.effective_patients < FEWEST_PATIENTS:
                row[first:] = np.nan

    def _fit(self, model: CellModel, replicate: int, data: Replicate) -> Assessment:
        seed = self.seeds.for_model(replicate, model.name)
        predictor = self._predictor(model, data, seed)
        predicts = self._predicts and model.spec.predicts
        test = Assessment(predictor, data, self.settings, self._further_times, predicts=predicts)
        if self._cross_fits and predicts:
            test.cross_fitted = _cross_fitted(model, test, seed)
        return test

    def _predictor(self, model: CellModel, data: Replicate, seed: int) -> Predictor | None:
        """What predicts the test rows: the truth, one fit, or a fit without each patient."""
        if not model.spec.is_fitted:
            return data.truth
        if model.fit_key not in self._fitters:
            self._fitters[model.fit_key] = model.spec.prepare(data.train.outcome, model.schema)
        fit = partial(self._fitters[model.fit_key], seed=seed)
        return PooledFits(data.test, fit) if data.is_pooled else fit(data.train)

    def _reference(self, model: CellModel, replicate: int, data: Replicate) -> Assessment | None:
        """Another model's assessment, fitted unless it is cached. Its record says if it fails."""

        def fit() -> Assessment | None:
            with warnings.catch_warnings(action="ignore"):
                try:
                    return self._fit(model, replicate, data)
                except Exception as error:
                    if is_machine_fault(error):
                        raise
                    return None

        return data.cache(model.fit_key, fit)

    def _scores(self, name: str, test: Assessment) -> list[NDArray]:
        """A measure that fails is NaN, with a note, and spares the others."""
        measure = self.measures[name]
        try:
            if test.predicts or not measure.needs_predictions:
                return measure.scores(test, self.shapes)
        except Exception as error:
            _note(name, error, test.replicate)
        return [np.full(self.shapes[each.name], np.nan) for each in measure.variables]


def _cross_fitted(model: CellModel, test: Assessment, seed: int) -> Predictions | None:
    try:
        return model.spec.held_out_predictions(test.model, test.replicate.train, seed)
    except Exception as error:
        _note("inner folds", error, test.replicate)
        return None


def _note(subject: str, error: Exception, data: Replicate) -> None:
    """Say why some of a record's values are lacking. A fault of the machine loses the record."""
    if is_machine_fault(error):
        raise error
    cause = str(error) if isinstance(error, Unavailable) else failure(error, data)[1]
    warnings.warn(f"{subject}: {cause}", Note, stacklevel=1)


def _are_scored(scored: Scored) -> list[bool]:
    return [each.status in (Status.OK, Status.WARNING) for each in scored.records]


def _size(data: Replicate) -> list[int]:
    """The training data's patients, and their events if the outcome has any."""
    patients, events = data.train.response.patients, data.train.response.events
    return [patients] if events is None else [patients, events]


def failure(error: BaseException, data: Replicate | None = None) -> tuple[Status, str]:
    """The status and the reason of a record that ended in this error."""
    status = Status.LOST if is_machine_fault(error) else Status.FAILED
    message = data.storable(str(error)) if data else str(error)
    return status, _one_line(f"{type(error).__name__}: {message}")


def _remarks(caught: list[warnings.WarningMessage], data: Replicate) -> tuple[Status, str]:
    """A warning about convergence, from any library, makes a fit suspect. A note does not."""
    suspect = [
        data.storable(str(each.message))
        for each in caught
        if each.category is Suspect or "Converge" in each.category.__name__
    ]
    notes = [str(each.message) for each in caught if issubclass(each.category, Note)]
    reason = "; ".join(dict.fromkeys(suspect + notes))
    return Status.WARNING if suspect else Status.OK, _one_line(reason)


def _one_line(text: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in text[: 2 * _REASON_LENGTH])
    return " ".join(printable.split())[:_REASON_LENGTH]
