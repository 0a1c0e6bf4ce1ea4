"""A study made ready to run: its targets solved, and a key for each model in each cell."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from pydantic_core import to_json

from simstudy.core.errors import within
from simstudy.core.fingerprint import digest, examine, fingerprint
from simstudy.core.spec import Spec, find, plain
from simstudy.core.threads import one_thread
from simstudy.core.usercode import UserCode
from simstudy.models.kind import Kind
from simstudy.runner.equations import facts_with_equations
from simstudy.runner.provenance import provenance, versions
from simstudy.runner.replicate import Block, Procedure
from simstudy.runner.scoring import CellModel
from simstudy.runner.store.layout import Coordinate, Layout
from simstudy.runner.store.manifest import Manifest
from simstudy.runner.truths import true_estimands, true_values
from simstudy.sources.source import Source, TrueValue
from simstudy.sources.table.reading.table import TableHandle
from simstudy.sources.table.tables import TableSpec
from simstudy.study.cells import Cell
from simstudy.study.seeds import Seeds
from simstudy.study.study import Study

_USUAL_TURN = 32  # rounds. After many, a turn is an eighth of those done
_LONGEST_TURN = 4_096
T = TypeVar("T")


@dataclass(frozen=True)
class Work:
    procedure: Procedure
    sources: list[Source]
    models: list[tuple[CellModel, ...]]  # by cell
    layout: Layout

    @classmethod
    def of(cls, study: Study, with_estimands: bool = True) -> "Work":
        """Refuses what only solving can show to be impossible.

        The true values of the estimands may be slow to find, and change no record.
        """
        sources = [source_of(cell) for cell in study.cells]
        if not study.scores_predictions:
            sources = [source.without_test_data() for source in sources]
        horizons = [study.evaluate.horizons_in(source) for source in sources]
        truths = []
        for cell, source, times in zip(study.cells, sources, horizons, strict=True):
            with within("", cell.context), study.evaluate.naming_quantiles():
                truths.append(true_values(study, cell, source, times))
                if with_estimands:
                    truths[-1] |= true_estimands(study, cell, source)
        shapes = {
            variable.name: tuple(len(study.coordinates[dim]) for dim in variable.dims)
            for variable in (*study.of_the_data, *study.variables)
        }
        libraries_of = _once(_libraries_of)
        parts = (each for cell in study.cells for each in (cell.source, *cell.models.values()))
        libraries = _merged(map(libraries_of, [study.evaluate, *parts]))
        procedure = Procedure(
            Seeds(study.seed),
            study.settings,
            study.measures,
            shapes,
            versions(libraries),
            libraries,
            has_user_code=any(find([study, *study.cells], UserCode)),
            shares_user_code=any(
                find([study.evaluate, *(cell.source for cell in study.cells)], UserCode)
            ),
        )
        models = list(_cell_models(study, horizons, libraries_of))
        keys = [[cell_model.key for cell_model in cell] for cell in models]
        layout = Layout(
            _frame(study, truths, libraries),
            list(study.sweep.coordinates),
            study.variables,
            keys,
            _labels(sources[0], range(1, study.checkpoints[-1] + 1)),
            study.of_the_data,
        )
        return cls(procedure, sources, models, layout)

    def manifest(self, study: Study, replicates: int) -> Manifest:
        identity = digest(json.dumps([self.layout.keys, self.layout.frame.attrs["study"]]))
        home = next((Path(code.folder) for code in find(study, UserCode)), None)
        home = home or next((table.home for table in find(study, TableHandle)), None)
        return Manifest(identity, self.layout, range(1, replicates + 1), home)

    def under(self, **conditions: Any) -> "Work":
        """The same work, with some fields of its procedure changed."""
        return replace(self, procedure=replace(self.procedure, **conditions))

    def blocks(self, wanted: NDArray[np.bool_], replicates: Sequence[int]) -> Iterator[Block]:
        """The blocks that compute the wanted records, which are marked by key and replicate.

        Cells take turns, a few rounds at a time, so that an unfinished run is balanced. A key that
        several cells share is computed in the first of them.
        """
        firsts = np.flatnonzero(np.diff(self.layout.rounds(replicates), prepend=-1))
        if len(firsts) < len(replicates):  # a round is computed whole
            wanted = np.logical_or.reduceat(wanted, firsts, axis=1)
        start = 0
        while start < len(firsts):
            stop = start + max(min(max(start, 1), _USUAL_TURN), min(start // 8, _LONGEST_TURN))
            due = wanted[self.layout.rows, start:stop] & self.layout.owns[:, :, None]
            numbers = [replicates[first] for first in firsts[start:stop].tolist()]
            for cell in np.flatnonzero(due.any(axis=(1, 2))):
                by_round = zip(due[cell].T.tolist(), numbers, strict=True)
                for is_due, alike in groupby(by_round, itemgetter(0)):
                    if models := tuple(compress(self.models[cell], is_due)):
                        yield Block(self.sources[cell], [each for _, each in alike], models)
            start = stop


def source_of(cell: Cell) -> Source:
    with one_thread(), within(cell.source.section, cell.context):
        return cell.source.prepare()


def _labels(source: Source, replicates: range) -> dict[str, Coordinate]:
    """The overlap is stored as a coordinate, so that it stays with a variable that is taken out."""
    labels = {
        name: Coordinate("replicate", values) for name, values in source.labels(replicates).items()
    }
    if source.overlap:
        labels["overlap"] = Coordinate([], source.overlap)
    return labels


def _cell_models(
    study: Study, horizons: list[NDArray], libraries_of: Callable[[Spec], set[str]]
) -> Iterator[tuple[CellModel, ...]]:
    evaluate = study.evaluate
    measures = [[name, each.variables] for name, each in study.measures.items()], evaluate.custom
    times = tuple(study.coordinates.get("time", ()))
    settings = study.settings._replace(times=times)
    truths = [x.truth for x in settings.estimands.values() if "true_effect" in study.measures]
    common = fingerprint(
        [study.seed, evaluate.horizons, settings[1:], measures, evaluate.delong, truths]
    )
    digest_of = _once(fingerprint)

    def cell_model(cell: Cell, name: str, reference: CellModel | None, at: NDArray) -> CellModel:
        spec = cell.models[name]
        libraries = _merged(map(libraries_of, (evaluate, cell.source, spec)))
        parts = [common, digest_of(cell.source), name, digest_of(spec), versions(libraries)]
        fit_key = digest(json.dumps(parts))
        key = digest(json.dumps([fit_key, reference and reference.key]))
        code = (*(reference.code if reference else ()), *find(spec, UserCode))
        times = tuple(at.tolist())
        return CellModel(name, spec, cell.source.columns, key, fit_key, times, code, reference)

    for cell, at in zip(study.cells, horizons, strict=True):
        reference = cell_model(cell, evaluate.delong, None, at) if evaluate.delong else None
        models = [cell_model(cell, name, reference, at) for name in cell.models]
        yield tuple(_paired(each, models) if cell.source.design else each for each in models)


def _paired(model: CellModel, models: list[CellModel]) -> CellModel:
    """The later of a pair sets itself against the other; or the isolated one, if only one is.

    So a pair's standard error is lost only with the fit that was lost, and is tried again with it.
    """

    def turn(each: CellModel) -> tuple[bool, int]:
        return each.spec.isolated, [other.name for other in models].index(each.name)

    comparators = tuple(each if turn(each) < turn(model) else None for each in models)
    key = digest(json.dumps([model.key, [each and each.key for each in comparators]]))
    return model._replace(key=key, comparators=comparators)


def _libraries_of(spec: Spec) -> set[str]:
    """The installed packages behind the user's code in it, and behind a model's settings."""
    libraries = {name for code in find(spec, UserCode) for name in code.libraries}
    if isinstance(spec, Kind):  # whose settings and grid may hold estimators
        libraries |= examine([spec.model_extra, spec.tune]).libraries
    return libraries


def _merged(libraries: Iterable[set[str]]) -> tuple[str, ...]:
    return tuple(sorted(set().union(*libraries)))


def _once(compute: Callable[[Spec], T]) -> Callable[[Spec], T]:
    """`compute`, cached by identity, since cells share the specifications that are not swept."""
    known: dict[int, T] = {}

    def cached(spec: Spec) -> T:
        if id(spec) not in known:
            known[id(spec)] = compute(spec)
        return known[id(spec)]

    return cached


def _inputs(study: Study) -> dict[str, str]:
    """A digest of each of the user's modules and tables, so that a run can say which changed."""
    inputs = {}
    for code in find(study, UserCode):
        for file in code.files:
            inputs[f"the code of {file.module}"] = digest(file.content.hex())
    for spec in find(study, TableSpec):
        for name, cohort in spec.cohorts.items():
            inputs[f"the data read from {name}"] = cohort.digest
    return inputs


def _value_in(own: TrueValue | None, wanted: TrueValue) -> Any:
    """A cell's value; or NaN if the cell has no such quantity, as a sweep of formulas can cause."""
    return own.value if own and own.label == wanted.label else np.nan


def _frame(
    study: Study, truths: list[dict[str, TrueValue]], libraries: tuple[str, ...]
) -> xr.Dataset:
    """All that the results hold before any replicate is computed."""
    swept = study.sweep.coordinates
    shape = [len(labels) for labels in swept.values()]
    variables = {}
    for name, truth in {name: each for cell in truths for name, each in cell.items()}.items():
        by_cell = [_value_in(cell.get(name), truth) for cell in truths]
        values = np.reshape(by_cell, (*shape, *np.shape(truth.value)))
        variables[name] = ((*swept, *truth.dims), values, {"long_name": truth.label})
    is_oracle = [int(not spec.is_fitted) for spec in study.models.values()]
    variables["is_oracle"] = (("model",), np.array(is_oracle), {"long_name": "Is the true model"})
    flags = [int(spec.is_subdistribution) for spec in study.models.values()]
    if study.all_estimands and any(flags):
        about = {"long_name": "Estimates subdistribution hazard ratios"}
        variables["is_subdistribution"] = (("model",), np.array(flags), about)
    for flag in ("is_marginal", "is_mediated"):
        if flag in variables and not variables[flag][1].any():
            del variables[flag]
    along_cells = {path: ("cell", values) for path, values in study.sweep.along_cells().items()}
    stated = plain(study)
    attributes = {
        "title": study.title,
        "seed": study.seed if study.seed < 2**63 else str(study.seed),
        "study": json.dumps(stated, ensure_ascii=False),
        "models": to_json(facts_with_equations(study)).decode(),
        "versions": json.dumps(provenance(libraries)),
    }
    if inputs := _inputs(study):
        attributes["inputs"] = json.dumps(inputs, ensure_ascii=False)
    frame = xr.Dataset(variables, {**study.coordinates, **along_cells}, attributes)
    facts = study.source.described(study.facts(), stated, frame)
    return frame.assign_attrs(source=facts.model_dump_json())
