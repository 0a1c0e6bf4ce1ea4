"""Checks of outcomes and predictions. Each error names the first bad row."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.ranks.ties import merge_near_ties


def check_survival(time: ArrayLike, event: ArrayLike) -> tuple[NDArray, NDArray[np.bool_]]:
    """Times as floats and events as booleans, or an error that names the first bad row.

    Every model and measure gets its times from here, so this is where near ties are merged.
    """
    time, event = _as_written(time, event)
    return merge_near_ties(time), event


def _as_written(time: ArrayLike, event: ArrayLike) -> tuple[NDArray, NDArray[np.bool_]]:
    time, event = np.ascontiguousarray(time, dtype=float), np.asarray(event)
    if time.ndim != 1 or time.shape != event.shape:
        raise InputError(f"time and event differ in shape: {time.shape} and {event.shape}")
    require_times(time)
    return time, check_events(event)


def require_times(time: NDArray) -> None:
    if len(time) and not 0 <= time.min() <= time.max() < np.inf:
        require_rows((time >= 0) & (time < np.inf), time, "a time must be finite and not negative")


def check_starts(
    time: ArrayLike, event: ArrayLike, entry: ArrayLike | None, left: ArrayLike | None
) -> tuple[NDArray, NDArray[np.bool_], NDArray | None, NDArray | None]:
    """`check_survival`, with any times of entry, and any left ends of the events' intervals."""
    if entry is None and left is None:
        return *check_survival(time, event), None, None
    written, event = _as_written(time, event)
    entered, after = (
        np.broadcast_to(default, event.shape) if each is None else np.asarray(each, dtype=float)
        for each, default in ((entry, 0.0), (left, written))
    )
    if not entered.shape == after.shape == event.shape:
        raise InputError(
            f"there are {len(event)} times, and another number of entries or left ends"
        )
    require_rows(entered >= 0, entered, "an entry must be a time that is not negative")
    is_after = (entered < written) | ((entered == written) & ~(event & (entered > 0)))
    require_rows(is_after, written, "an exit must come after its entry")
    require_rows(after <= written, after, "an interval cannot start after its end")
    columns = [written, entered]
    if left is not None:
        columns.append(np.where(event, np.maximum(after, entered), written))  # it came after entry
    time, start, *end = merge_near_ties(np.concatenate(columns)).reshape(len(columns), -1)
    # An event that follows its entry only by rounding is still at risk of it.
    start[event] = np.minimum(start, np.nextafter(time, 0))[event]
    return time, event, None if entry is None else start, end[0] if end else None


def check_events(event: Any) -> NDArray[np.bool_]:
    """From 0 and 1, from booleans, or from an outcome's field."""
    event = np.asarray(event)
    event = event["event"] if event.dtype.names else event
    if event.dtype != bool:
        require_rows((event == 0) | (event == 1), event, "an event must be 0 or 1")
    return np.ascontiguousarray(event, dtype=bool)


def check_risks(risk: ArrayLike, rows: int) -> NDArray:
    """One prediction for each row."""
    risk = np.ascontiguousarray(risk, dtype=float)
    if risk.shape != (rows,):
        raise InputError(f"there are {rows} rows, but predictions of shape {risk.shape}")
    require_rows(~np.isnan(risk), risk, "a prediction must be a number")
    return risk


def check_probabilities(probability: ArrayLike, rows: int) -> NDArray:
    """One probability for each row. A single column or number will do."""
    probability = np.asarray(probability, dtype=float)
    if probability.shape in ((), (rows, 1)):
        probability = np.broadcast_to(probability.ravel(), rows).copy()
    probability = check_risks(probability, rows)
    in_range = (probability >= 0) & (probability <= 1)
    require_rows(in_range, probability, "a probability lies in [0, 1]")
    return probability


def check_curves(survival: ArrayLike, rows: int, times: int) -> NDArray:
    """One probability for each row and time."""
    survival = np.asarray(survival, dtype=float)
    if survival.shape != (rows, times):
        raise InputError(
            f"there are {rows} rows and {times} times, but predictions of shape {survival.shape}"
        )
    if survival.size and not 0 <= survival.min() <= survival.max() <= 1:
        for column in survival.T:
            check_probabilities(column, rows)
    return survival


def require_rows(valid: NDArray[np.bool_], values: NDArray, rule: str) -> None:
    """Refuse the first row, counted from 1, that breaks a rule."""
    if not valid.all():
        row = int(np.argmin(valid))
        raise InputError(f"{rule}, but row {row + 1} has {values[row]}")
