"""Say in words why two runs are different ones."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from simstudy.core.errors import abridge
from simstudy.runner.store.manifest import Manifest

_MOST = 8
_OF_THE_MACHINE = ("python", "processor")  # which are recorded, but are no part of a key


def what_changed(before: Manifest, after: Manifest) -> str:
    """Such as "numpy from 2.3.1 to 2.4.0; seed from 3 to 4; helper.py"."""
    found = [*_versions(before, after), *_inputs(before, after)]
    if before.kind.name != after.kind.name:
        found.append(f"a {after.kind.name} in place of a {before.kind.name}")
    elif _stated(before):
        found += _fields(_stated(before), _stated(after))
    if len(found) > _MOST:
        found[_MOST:] = [f"and {len(found) - _MOST} more"]
    return "; ".join(found) or "the order of the study's entries, or code or a table that it names"


def _attribute(manifest: Manifest, name: str) -> dict[str, Any]:
    return json.loads(manifest.layout.frame.attrs.get(name, "{}"))


def _stated(manifest: Manifest) -> dict[str, Any]:
    """The study as the user gave it."""
    return _attribute(manifest, manifest.kind.stated_in)


def _versions(before: Manifest, after: Manifest) -> Iterator[str]:
    old = _attribute(before, "versions")
    new = _attribute(after, "versions")
    for name in _differing(old, new):
        if name == "code":
            yield "simstudy's own code"
        elif name not in _OF_THE_MACHINE:
            yield f"{name} from {old[name]} to {new[name]}"


def _inputs(before: Manifest, after: Manifest) -> list[str]:
    return _differing(_attribute(before, "inputs"), _attribute(after, "inputs"))


def _differing(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    return [name for name in new if name in old and old[name] != new[name]]


def _fields(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name in {**old, **new}:
        if name not in old:
            yield f"{prefix}{name} is new"
        elif name not in new:
            yield f"{prefix}{name} is gone"
        elif isinstance(old[name], dict) and isinstance(new[name], dict):
            yield from _fields(old[name], new[name], f"{prefix}{name}.")
        elif old[name] != new[name]:
            yield f"{prefix}{name} from {abridge(old[name], 40)} to {abridge(new[name], 40)}"
