"""The role of each value of a status: the event, censored, or a missing outcome."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.cohort.reading.levels import are_flags, as_text, flag_value, value_key
from simstudy.cohort.reading.missing import is_unknown
from simstudy.cohort.reading.sheet import split_names
from simstudy.cohort.reading.spelling import convert_each, words
from simstudy.cohort.roles import names
from simstudy.cohort.roles.doubts import Changes
from simstudy.cohort.roles.inquiry import Inquiry
from simstudy.core.errors import InputError, abridge
from simstudy.core.privacy import FEWEST_PATIENTS

_MOST_VALUES = 50
_EVENT = re.compile(
    r"dead|died|death|deceased|event|failed|failure|malignant|positive"
    r"|decedee?|morte?|verstorben|tot|fallecido|muerto|死亡"
)
_NO_EVENT = re.compile(
    r"alive|living|survived|censor(ed)?|no event|event free|none|benign|negative|withdrawn?"
    r"|lost( to (follow ?up|fu))?|ltfu|vivante?|lebend|lebt|vivo|生存|打ち切り"
)
_CODES_FOR_UNKNOWN = (-1, -9, -99, -999, 9, 99, 999)


class Value(NamedTuple):
    """One value of the status."""

    code: str
    label: str  # the same as the code, unless the file labels it
    rows: pd.Series

    @property
    def meaning(self) -> bool | None:
        """Whether its words say that it is the event; None if they do not say."""
        text = words(self.label)
        if _EVENT.fullmatch(text):
            return True
        return False if _NO_EVENT.fullmatch(text) else None

    @property
    def is_plainly_censored(self) -> bool:
        return self.meaning is False or (self.meaning is None and flag_value(self.code) == 0)


class Status(NamedTuple):
    event: pd.Series  # 1, 0, or NaN if the outcome is unknown
    events: list[Value]
    others: list[Value]

    def description(self, owners: pd.Series) -> str:
        return f"{_listing(self.events, owners)}, and not {_listing(self.others, owners)}"

    def other_events(self, owners: pd.Series) -> str | None:
        """The censored values that may be events of another kind."""
        unclear = [value for value in self.others if not value.is_plainly_censored]
        if len(self.others) < 2 or not unclear:
            return None
        return _listing(unclear, owners)


def _listing(values: Sequence[Value], owners: pd.Series) -> str:
    """For a report, which names no text that few patients have."""

    def name(value: Value) -> str:
        is_usual = value.meaning is not None or not isinstance(value_key(value.label), str)
        is_common = owners[value.rows].nunique() >= FEWEST_PATIENTS
        return value.label if is_usual or is_common or are_flags([value.label]) else "a rarer value"

    return " or ".join(dict.fromkeys(map(name, values))) or "missing"


def read_status(inquiry: Inquiry, time: pd.Series | None) -> Status:
    """`time` is None for a binary outcome."""
    options = inquiry.options
    values = _values(inquiry)
    events = _stated(inquiry, _event_option(inquiry), values)
    censored = _stated(inquiry, "censored", values)
    if both := [value for value in events if _among(value, censored)]:
        raise InputError(f"{both[0].label!r} cannot be both the event and censored")
    stated = events + censored
    values = [value for value in values if _among(value, stated) or not is_unknown(value.label)]
    rest = [value for value in values if not _among(value, stated)]

    if not stated:
        events, censored = _unstated_roles(inquiry, values, time)
    elif not events and _is_one_value(rest):
        events = rest
    elif events and not censored and (options.outcome or _is_one_value(rest)):
        censored = rest
    elif rest:
        events, censored = _ask_about(inquiry, rest, events, censored)

    event = pd.Series(np.nan, inquiry.contents.index)
    for role, group in ((1, events), (0, censored)):
        for value in group:
            event[value.rows] = role
    return Status(event, events, censored)


def _event_option(inquiry: Inquiry) -> str:
    return "positive" if inquiry.options.outcome else "event_value"


def _among(value: Value, values: Sequence[Value]) -> bool:
    return any(value is other for other in values)


def _is_one_value(values: Sequence[Value]) -> bool:
    """Allowing for spellings such as 0 and "no"."""
    codes = [value.code for value in values]
    return len(codes) <= 1 or (are_flags(codes) and len(set(map(flag_value, codes))) == 1)


def _values(inquiry: Inquiry) -> list[Value]:
    column = inquiry.contents[inquiry.status]
    labels = inquiry.contents.labels(inquiry.status)
    keys = convert_each(column, value_key)
    if keys.nunique() > _MOST_VALUES:
        raise InputError(f"{inquiry.status} has {keys.nunique():,} values, so it is not a status")
    values = []
    for key in sorted(keys.dropna().unique(), key=lambda key: (isinstance(key, str), key)):
        rows = keys == key
        cell = column[rows].iloc[0]
        code = as_text(cell)
        label = labels.get(cell, code)
        if match := re.fullmatch(r"(\d+) ?[:=] ?(\D.*)", code):  # as in 1:DECEASED
            code, label = match.groups()
        values.append(Value(code, label, rows))
    return values


def _stated(inquiry: Inquiry, option: str, values: list[Value]) -> list[Value]:
    """The values that an option names, by code or by label."""
    only_flags = are_flags([value.code for value in values if not is_unknown(value.label)])

    def named_by(text: Any) -> list[Value]:
        holds = inquiry.contents.holds(inquiry.status, text)
        flag = flag_value(text) if only_flags else None
        return [
            value
            for value in values
            if holds[value.rows].any()
            or value_key(text) in (value_key(value.code), value_key(value.label))
            or (flag is not None and flag == flag_value(value.code))
        ]

    def exists(text: str) -> bool:
        return bool(named_by(text))

    found: list[Value] = []
    for stated in getattr(inquiry.options, option):
        for text in split_names(as_text(stated), exists):
            if not (named := named_by(text)):
                raise InputError(
                    f"{inquiry.status} never holds {abridge(text)}. It holds {_counts(values)}."
                )
            inquiry.note_value(option, text, named[0].rows)
            found += [value for value in named if not _among(value, found)]
    return found


def _counts(values: Sequence[Value]) -> str:
    def count(value: Value) -> str:
        name = value.code if value.code == value.label else f"{value.code} = {value.label}"
        return f"{name} ({value.rows.sum():,} rows)".replace("(1 rows)", "(1 row)")

    listed = ", ".join(map(count, values[:8])) or "nothing"
    return listed + (", ..." if len(values) > 8 else "")


def _codes(values: Sequence[Value]) -> tuple[str, ...]:
    return tuple(value.code for value in values)


def _unstated_roles(
    inquiry: Inquiry, values: list[Value], time: pd.Series | None
) -> tuple[list[Value], list[Value]]:
    """The events and the censored values, where the user has named neither."""
    by_words = [[value for value in values if value.meaning is role] for role in (True, False)]
    if len(values) <= 2 and all(len(group) == 1 for group in by_words):
        return by_words[0], by_words[1]
    if not are_flags(_codes(values)):
        return _ask_about(inquiry, values, [], [])

    ones = [value for value in values if flag_value(value.code)]
    zeros = [value for value in values if not flag_value(value.code)]
    name = inquiry.status
    labelled_in_reverse = any(value.meaning is False for value in ones)
    if labelled_in_reverse or names.may_mark_censoring(name):
        events, censored = zeros, ones
    elif names.may_mark_survival(name):
        events, censored = _shorter_first(ones, zeros, time)
    else:
        return ones, zeros
    option = "--" + _event_option(inquiry).replace("_", "-")
    inquiry.doubt(
        name,
        f"it holds {_counts(values)}, and by its name or labels a 1 may mark those without the "
        f"event.{_follow_up_by_value(values, time)} State which is the event with {option}.",
        {_event_option(inquiry): _codes(events)} if events else None,
    )
    return events or censored, censored if events else []


def _shorter_first(
    ones: list[Value], zeros: list[Value], time: pd.Series | None
) -> tuple[list[Value], list[Value]]:
    """Those who have the event are usually followed for less long."""
    if time is None or not (ones and zeros):
        return zeros, ones
    if time[ones[0].rows].median() < time[zeros[0].rows].median():
        return ones, zeros
    return zeros, ones


def _follow_up_by_value(values: Sequence[Value], time: pd.Series | None) -> str:
    if time is None:
        return ""
    medians = (f"{time[value.rows].median():g} for {value.code}" for value in values)
    return f" The median time is {' and '.join(medians)}."


def _ask_about(
    inquiry: Inquiry, rest: list[Value], events: list[Value], censored: list[Value]
) -> tuple[list[Value], list[Value]]:
    """Raise a doubt about the values without a role, and give them their safest."""
    everything = events + censored + rest
    unknown = [value for value in rest if len(everything) > 2 and _is_code_for_unknown(value, rest)]
    rest = [value for value in rest if not _among(value, unknown)]
    if events:
        new_events, new_censored = [], rest
    else:
        new_censored = [] if censored else _likely_censored(rest)
        if inquiry.options.outcome and not new_censored and len(rest) == 2:
            new_censored = [max(rest, key=lambda value: value.rows.sum())]
        new_events = [value for value in rest if not _among(value, new_censored)]

    safe: Changes = {
        _event_option(inquiry): _codes(new_events),
        "censored": () if inquiry.options.outcome else _codes(new_censored),
        "missing": tuple(f"{inquiry.status}={_cell(inquiry, value)}" for value in unknown),
    }
    decided = bool((events or new_events) and (censored or new_censored))
    inquiry.doubt(
        inquiry.status,
        f"it holds {_counts(everything)}. {_roles_to_state(inquiry, len(everything))}",
        {option: stated for option, stated in safe.items() if stated} if decided else None,
    )
    if not decided:  # any reading will do, to look for other doubts
        return everything[-1:], everything[:-1]
    return events + new_events, censored + new_censored


def _cell(inquiry: Inquiry, value: Value) -> str:
    return as_text(inquiry.contents[inquiry.status][value.rows].iloc[0])


def _is_code_for_unknown(value: Value, rest: Sequence[Value]) -> bool:
    key = value_key(value.code)
    if value.label != value.code or key not in _CODES_FOR_UNKNOWN:
        return False
    return not any(value_key(other.code) == float(key) - 1 for other in rest)


def _likely_censored(values: list[Value]) -> list[Value]:
    """Those that say so; or the lowest of some codes; or the one beside a word for the event."""
    if plain := [value for value in values if value.meaning is False]:
        return plain
    unclear = [value for value in values if value.meaning is None]
    if unclear and value_key(unclear[0].code) in (0, 1):
        return unclear[:1]
    return unclear if len(values) == 2 and len(unclear) == 1 else []


def _roles_to_state(inquiry: Inquiry, count: int) -> str:
    if inquiry.options.outcome:
        return "State which is the positive class with --positive."
    if count <= 2:
        return "State which is the event with --event-value."
    return (
        "Each value needs a role: --event-value, --censored or --missing. Several events together "
        "are a composite endpoint. If another event is censored, as death from other causes may "
        "be, the results are of the cause-specific hazard, and not of a patient's risk."
    )
