"""From the frame that a generator returns to a sample, with an error for whatever is amiss."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError, abridge, suggest
from simstudy.core.wording import listed
from simstudy.outcomes import Binary, Competing, Continuous, Outcome, Response, Survival
from simstudy.outcomes.sample import PATIENT, Sample, Schema

HIDDEN = "_"  # starts the name of a column that only the truth sees


def checked_frame(frame: Any, rows: int) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"should return a DataFrame, but returned {abridge(frame)}")
    is_start_stop = {PATIENT, "entry"} <= set(frame.columns)
    if (count := len(frame[[PATIENT]].drop_duplicates() if is_start_stop else frame)) != rows:
        unit = f"patients in {PATIENT}" if is_start_stop else "rows"
        raise InputError(f"should return n {unit}, but returned {count:,} for n = {rows:,}")
    if frame.columns.has_duplicates or not all(isinstance(name, str) for name in frame.columns):
        raise InputError(f"should give each column a name of its own: {abridge(list(frame))}")
    if is_start_stop:
        frame = frame.iloc[np.lexsort([frame["entry"], frame[PATIENT].factorize()[0]])]
    return frame.reset_index(drop=True)


def outcome_in(frame: pd.DataFrame) -> Outcome:
    """The kind of outcome whose columns the frame has."""
    if "time" in frame:
        return Competing if "event" in frame and (frame["event"] == 2).any() else Survival
    if _has_intervals(frame):
        return Survival
    if "event" in frame or "y" in frame:
        return Binary if "event" in frame else Continuous
    raise InputError(
        "should return the columns time and event; or event alone, for a binary outcome; or y, "
        f"for a continuous one. It returned {listed(list(frame) or ['none'])}."
    )


def _has_intervals(frame: pd.DataFrame) -> bool:
    return "left" in frame and "right" in frame and "time" not in frame


def outcome_columns(frame: pd.DataFrame, outcome: Outcome) -> list[str]:
    """Those that are no covariates."""
    if not outcome.prediction_dims:
        return list(outcome.fields)
    own = ["left", "right"] if _has_intervals(frame) and outcome is Survival else outcome.fields
    return [*own, *(x for x in ("entry", PATIENT) if x in frame and "entry" in frame)]


def _response(frame: pd.DataFrame, outcome: Any, names: list[str]) -> Response:
    columns = {name: frame[name].to_numpy() for name in names}
    further = {"entry": columns.pop("entry")} if "entry" in columns else {}
    if PATIENT in columns:
        further["cluster"] = pd.factorize(columns.pop(PATIENT))[0]
    response = (Survival.between if "left" in columns else outcome)(*columns.values(), **further)
    if response.patients != response.cluster_count:
        raise InputError("returned rows of one patient that overlap, or that follow an event")
    if response.recording.has_changes and response.recording.has_intervals:
        raise InputError("returned both start-stop rows and intervals, which do not go together")
    return response


def schema_of(frame: pd.DataFrame, outcome: Outcome) -> Schema:
    """Of every covariate, hidden or not. Text is a factor, with its levels in sorted order."""
    covariates = frame.drop(columns=outcome_columns(frame, outcome), errors="ignore")
    return {name: _levels(column) for name, column in covariates.items()}


def as_drawn(X: pd.DataFrame, dtypes: Mapping[str, Any]) -> pd.DataFrame:
    """A copy with the generator's own categories, booleans and integers, for its own functions."""
    restored = {}
    for name in X.columns.intersection(list(dtypes)):
        column, dtype = X[name], dtypes[name]
        if isinstance(dtype, pd.CategoricalDtype):
            column = column.cat.rename_categories({str(each): each for each in dtype.categories})
            restored[name] = column.cat.as_ordered() if dtype.ordered else column
        elif dtype.kind in "biu" and (column % 1 == 0).all():
            restored[name] = column.astype(dtype)
    return X.assign(**restored)


def _levels(column: pd.Series) -> tuple[str, ...] | None:
    kind = pd.api.types.infer_dtype(column)
    if kind in ("string", "categorical"):
        return tuple(map(str, pd.Categorical(column).categories))
    if column.dtype.kind in "biuf" or kind in ("floating", "integer", "mixed-integer-float"):
        return None
    raise InputError(f"should give numbers, text or categories, but {column.name} is {kind}")


def sample_of(frame: pd.DataFrame, outcome: Outcome, schema: Schema) -> Sample:
    """A level that the schema lacks comes after its own, so the reference is always the same."""
    names = outcome_columns(frame, outcome)
    for field in names:
        if field not in frame:
            raise InputError(f"should return the column {field}. {suggest(field, frame.columns)}")
    if differing := {*frame.columns} ^ {*schema, *names}:
        raise InputError(f"returned the column {min(differing)} only in some of its calls")
    response = _response(frame, outcome, names)
    complete = pd.DataFrame(
        {name: _column(frame[name], levels) for name, levels in schema.items()}, frame.index
    )
    seen = [name for name in schema if not name.startswith(HIDDEN)]
    X = complete if len(seen) == len(schema) else complete[seen]
    has_gaps = bool(X.isna().to_numpy().any())
    return Sample(X, response, may_have_missing=has_gaps, complete_X=complete)


def _column(column: pd.Series, levels: Any) -> Any:
    if levels is None:
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if np.isinf(values).any():
            raise InputError(f"returned an infinite value of {column.name}")
        return values
    coded = pd.Categorical(column).rename_categories(str)
    return coded.set_categories(list(dict.fromkeys([*levels, *coded.categories])))
