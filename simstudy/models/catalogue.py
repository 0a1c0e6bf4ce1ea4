"""The models that a study can name, from the kinds that have registered themselves."""

import inspect
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from simstudy.core.errors import FieldError, InputError, within
from simstudy.core.rcode import RCode
from simstudy.core.spec import Registry
from simstudy.models.competing.by_cause import by_cause
from simstudy.models.defaults import DEFAULTS, Defaults
from simstudy.models.kind import Kind, registered_kinds
from simstudy.models.pipeline.tuning import check_scoring
from simstudy.outcomes import Competing, Outcome, Survival


def kinds_of(outcome: Outcome) -> dict[str, type[Kind]]:
    """By name, the kinds that take an outcome.

    Under competing risks, so does each kind of survival model, with one fit for each cause.
    """
    kinds: dict[str, type[Kind]] = {}
    for kind in registered_kinds():
        if kind.takes(outcome) and kinds.setdefault(kind.kind_name(), kind) is not kind:
            raise TypeError(f"two kinds of {outcome.name} model are named {kind.kind_name()}")
    if outcome is Competing:
        for name, kind in kinds_of(Survival).items():
            if kind.predicts and name not in kinds:
                kinds[name] = by_cause(kind)
    return dict(sorted(kinds.items()))


def defaults_of(outcome: Outcome) -> Defaults:
    registered_kinds()  # an outcome may state its defaults beside its kinds
    return DEFAULTS[outcome]


def suited_defaults(source: Any, models: Mapping[str, Any]) -> dict[str, Any]:
    """Those of some default models that can take a source's follow-up, if need be by midpoints."""
    recording, outcome = source.recording, source.outcome_type
    if not any(recording):
        return dict(models)
    suited = {}
    for name, model in models.items():
        if recording.has_intervals:
            model = _fields(model) | {"interval": "midpoint"}
        with suppress(InputError):
            model_spec(outcome, model).suited_to(outcome, recording)
            suited[name] = model
    return suited


def model_spec(outcome: Outcome, value: Any) -> Kind:
    """Read one of a study's models. If its kind belongs to another outcome, say so."""
    own: Registry[Kind] = Registry(defaults_of(outcome).noun)
    own.kinds = kinds_of(outcome)
    try:
        spec = own.parse(value if isinstance(value, Kind) else _fields(value))
    except FieldError:
        kind = value.get("kind") if isinstance(value, dict) else value
        for other in DEFAULTS:
            if isinstance(kind, str) and kind in kinds_of(other).keys() - own.kinds:
                raise InputError(
                    f"{kind} is for a {other.name} outcome, and this one is {outcome.name}"
                ) from None
        raise
    with within("tune_by"):
        check_scoring(outcome, spec.tune_by)
    return spec


def _fields(value: Any) -> dict[str, Any]:
    """From a kind, an import path or an object, alone or in a table with its settings."""
    fields = dict(value) if isinstance(value, Mapping) else {"kind": value}
    if inspect.isfunction(value) or RCode.is_named_by(value):
        fields = {"function": value}
    if "function" in fields:
        fields.setdefault("kind", "function")
    if "model" in fields:
        fields.setdefault("kind", "custom")
    kind = fields.get("kind", "")
    if isinstance(kind, str) and "." not in kind and ":" not in kind:
        return fields
    return fields | {"kind": "custom", "model": kind}
