"""The cells of a sweep: the source and the models, as each point of it changes them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from simstudy.core.errors import InputError, refuse, suggest, within
from simstudy.core.spec import as_tuple, changed
from simstudy.models.catalogue import model_spec
from simstudy.models.kind import Kind
from simstudy.outcomes import Outcome
from simstudy.sources.source import SOURCES
from simstudy.study.sweep import Settings, Sweep, describe

Models = dict[str, Kind]
_Path = tuple[str, ...]


class Cell(NamedTuple):
    """One point of the sweep."""

    settings: Settings
    source: Any  # a SourceSpec of the study's own class
    models: Models

    @property
    def context(self) -> str:
        return f" (in the cell {describe(self.settings)})" if self.settings else ""


def cells_of(sweep: Sweep, stated: Cell) -> list[Cell]:
    """`stated` holds the source and the models before any sweep."""
    with within("sweep"):
        paths = _full_paths(sweep, stated)
    section = stated.source.section
    outcome = stated.source.outcome_type
    cells = []
    for settings in sweep.cells():
        with within("", stated._replace(settings=settings).context):
            changes = {paths[path]: value for path, value in settings.items()}
            parts = changed({section: stated.source, "models": stated.models}, changes)
            if parts[section].outcome_type != outcome:
                raise refuse("sweep", "cannot change the kind of outcome")
            with within("models"):
                source, models = parts[section], read_models(outcome, parts["models"])
                for name, model in models.items():
                    with within(name):
                        model = model.ignoring(source.identifiers, source.columns)
                        models[name] = model.suited_to(outcome, source.recording)
                cells.append(Cell(settings, source, models))
    return cells


def read_models(outcome: Outcome, models: Mapping[str, Any]) -> Models:
    specs = {}
    for name, model in models.items():
        with within(name):
            specs[name] = model_spec(outcome, _with_members(model, models))
    return specs


def _with_members(model: Any, models: Mapping[str, Any]) -> Any:
    """A stack may name the study's other models."""
    if not (isinstance(model, Mapping) and model.get("kind") == "stack" and "of" in model):
        return model
    members = as_tuple(model["of"])
    return {**model, "of": [models.get(x, x) if isinstance(x, str) else x for x in members]}


def _full_paths(sweep: Sweep, stated: Cell) -> dict[str, _Path]:
    paths = {path: _full_path(path, stated) for path in sweep.paths}
    if len(set(paths.values())) < len(paths):
        raise InputError("names one field twice, under different paths")
    for path, (part, name, *setting) in paths.items():
        if part == "models" and setting and setting[0] in stated.models[name].stated_grid():
            raise refuse(path, "is also tuned, which would override it. Do one or the other.")
    return paths


def _full_path(path: str, stated: Cell) -> _Path:
    """A swept field may leave out its section, such as "scenario." or "models."."""
    section = stated.source.section
    fields = stated.source.known_keys() if stated.source.draws_at_any_size else ["landmark"]
    parts = tuple(path.split("."))
    if parts[0] not in (*SOURCES, "models"):
        is_model = parts[0] in stated.models and parts[0] not in fields
        parts = ("models" if is_model else section, *parts)
    if parts[0] != "models" and not stated.source.draws_at_any_size and parts[1:] != ("landmark",):
        raise refuse(path, f"with {section}, only the settings of models can be swept")
    known = {"models": stated.models, section: fields}.get(parts[0], ())
    if len(parts) < 2 or parts[1] not in known:
        hint = suggest(parts[:2][-1], [*fields, *stated.models])
        raise refuse(path, f"is not a field of the {section} or a model's setting. {hint}")
    return parts
