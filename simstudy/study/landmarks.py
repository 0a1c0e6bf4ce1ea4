"""A study's `landmarks`. One is a field of its source, and several are a dimension of its sweep."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from simstudy.core.errors import refuse, within
from simstudy.core.spec import Positive, Several, Spec
from simstudy.sources.source import SOURCES, SourceSpec
from simstudy.study.sweep import LABEL, Sweep, describe

LANDMARK = "landmark"


class Landmarks(Spec):
    landmarks: Annotated[
        Several[Positive], Field(max_length=100), AfterValidator(lambda x: tuple(sorted(set(x))))
    ] = ()


def with_landmarks(fields: dict[str, Any]) -> dict[str, Any]:
    """A study's fields, with the `landmarks` of [evaluate] or of [data] put where they act."""
    fields = dict(fields)
    times: tuple[float, ...] = ()
    for section in ("evaluate", "data"):
        if isinstance(table := fields.get(section), Mapping) and "landmarks" in table:
            if times:
                raise refuse(f"{section}.landmarks", "is stated in [evaluate] too")
            with within(section):
                times = Landmarks(landmarks=table["landmarks"] or ()).landmarks
            fields[section] = {name: each for name, each in table.items() if name != "landmarks"}
    if not times:
        return fields
    for section in (*SOURCES, "source"):
        if isinstance(source := fields.get(section), Mapping):
            fields[section] = {**source, LANDMARK: times[-1]}
        elif isinstance(source, SourceSpec) and getattr(source, LANDMARK) != times[-1]:
            with within(source.section):
                fields[section] = source.replace(landmark=times[-1])
    if len(times) > 1:
        with within("sweep"):
            fields["sweep"] = _crossed(Sweep.read(fields.get("sweep") or {}), times)
    return fields


def _crossed(sweep: Sweep, times: tuple[float, ...]) -> Any:
    if not sweep.listed:
        return sweep.grid | {LANDMARK: times}
    labelled = zip(sweep.listed, *sweep.coordinates.values(), strict=True)
    return [
        cell | {LANDMARK: time, LABEL: f"{label}, {describe({LANDMARK: time})}"}
        for cell, label in labelled
        for time in times
    ]
