"""The role of each value of a status: the event, a competing one, censored, or missing."""

import shlex
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.cohort.reading.levels import are_flags, as_text, flag_value, value_key
from simstudy.cohort.reading.missing import is_unknown
from simstudy.cohort.reading.sheet import split_names
from simstudy.cohort.roles import names
from simstudy.cohort.roles.doubts import Changes
from simstudy.cohort.roles.inquiry import Inquiry
from simstudy.cohort.roles.values import Value, codes_in, counts_of, likely_unknown, read_values
from simstudy.core.errors import InputError, abridge
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.core.wording import listed

_EACH_NEEDS_A_ROLE = "Each value needs a role: --event-value, --competing, --censored or --missing."


class StatusColumn(NamedTuple):
    cause: pd.Series  # 1 for the event, 2 for a competing one, 0, or NaN if it is unknown
    events: list[Value]
    others: list[Value]  # censored, or negative
    competing: list[Value]

    @property
    def event(self) -> pd.Series:
        """1 for an event of either kind, 0, or NaN."""
        return self.cause.clip(upper=1)

    @property
    def values(self) -> list[Value]:
        """All that have a role."""
        return [*self.events, *self.others, *self.competing]

    @property
    def roles(self) -> dict[str, bool]:
        """Whether each value is the event, by the digests of its spellings."""
        return {
            each: value.is_among(self.events) for value in self.values for each in value.spellings
        }

    def description(self, owners: pd.Series) -> str:
        rest = self.others + self.competing
        return f"{_listing(self.events, owners)}, and not {_listing(rest, owners)}"

    def competing_events(self, owners: pd.Series) -> str:
        return _listing(self.competing, owners)

    def other_events(self, owners: pd.Series) -> str | None:
        """The censored values that may be events of another kind."""
        unclear = [value for value in self.others if not value.is_plainly_censored]
        if len(self.others) < 2:
            unclear = [value for value in unclear if value.mentions_death]
        return _listing(unclear, owners) if unclear else None


def _listing(values: Sequence[Value], owners: pd.Series) -> str:
    """For a report, which names no text that few patients have."""

    def name(value: Value) -> str:
        is_usual = value.meaning is not None or not isinstance(value_key(value.label), str)
        is_common = owners[value.rows].nunique() >= FEWEST_PATIENTS
        return value.label if is_usual or is_common or are_flags([value.label]) else "a rarer value"

    return " or ".join(dict.fromkeys(map(name, values))) or "missing"


def read_status(inquiry: Inquiry, time: pd.Series | None) -> StatusColumn:
    """`time` is None for a binary outcome."""
    options = inquiry.options
    values = read_values(inquiry)
    events = _stated(inquiry, _event_option(inquiry), values)
    censored = _stated(inquiry, "censored", values)
    competing = _stated(inquiry, "competing", values)
    _require_one_role({"the event": events, "censored": censored, "a competing event": competing})
    values = [value for value in values if not value.is_among(competing)]
    if not values:
        raise InputError(f"{inquiry.status}: every value is a competing event")
    stated = events + censored
    values = [value for value in values if value.is_among(stated) or not is_unknown(value.label)]
    rest = [value for value in values if not value.is_among(stated)]

    if not stated:
        events, censored = _unstated_roles(inquiry, values, time)
    elif not events and _is_one_value(rest):
        events = rest
    elif options.outcome:
        censored = _negatives(inquiry, values, rest)
    elif events and not censored and _is_one_value(rest):
        censored = rest
    elif rest:
        events, censored = _ask_about(inquiry, rest, events, censored)

    cause = pd.Series(np.nan, inquiry.contents.index)
    for role, group in ((1, events), (0, censored), (2, competing)):
        for value in group:
            cause[value.rows] = role
    return StatusColumn(cause, events, censored, competing)


def _require_one_role(roles: dict[str, list[Value]]) -> None:
    for one, other in combinations(roles, 2):
        if both := [value for value in roles[one] if value.is_among(roles[other])]:
            raise InputError(f"{both[0].label!r} cannot be both {one} and {other}")


def _event_option(inquiry: Inquiry) -> str:
    return "positive" if inquiry.options.outcome else "event_value"


def _negatives(inquiry: Inquiry, values: list[Value], rest: list[Value]) -> list[Value]:
    """All but the positive class of a binary outcome, unless a value may mean unknown."""
    unknown = [value for value in likely_unknown(values) if value.is_among(rest)]
    if not unknown or inquiry.status in inquiry.kept:
        return rest
    inquiry.doubt(
        inquiry.status,
        f"{counts_of(unknown)} may mean that the outcome is unknown. If it is negative, name "
        f"{inquiry.status} in --keep.",
        {"missing": _as_missing(inquiry, unknown)},
    )
    return [value for value in rest if not value.is_among(unknown)]


def _is_one_value(values: Sequence[Value]) -> bool:
    """Allowing for spellings such as 0 and "no"."""
    codes = [value.code for value in values]
    return len(codes) <= 1 or (are_flags(codes) and len(set(map(flag_value, codes))) == 1)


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
        """Codes such as 1,0 are two values, unless the table writes one number so."""
        parts = text.split(",")
        is_list = len(parts) > 1 and all(map(named_by, parts))
        return any(value.code == text for value in values) if is_list else bool(named_by(text))

    found: list[Value] = []
    for stated in getattr(inquiry.options, option):
        for text in split_names(as_text(stated), exists):
            named = named_by(text)
            if not (named or inquiry.holds_every_status):
                continue
            if not named:
                raise InputError(
                    f"{inquiry.status} never holds {abridge(text)}. It holds {counts_of(values)}."
                )
            inquiry.note_value(option, text, named[0].rows)
            found += [value for value in named if not value.is_among(found)]
    return found


def _unstated_roles(
    inquiry: Inquiry, values: list[Value], time: pd.Series | None
) -> tuple[list[Value], list[Value]]:
    """The events and the censored values, where the user has named neither."""
    by_words = [[value for value in values if value.meaning is role] for role in (True, False)]
    if len(values) <= 2 and all(len(group) == 1 for group in by_words):
        return by_words[0], by_words[1]
    if not are_flags(codes_in(values)):
        return _ask_about(inquiry, values, [], [])

    ones = [value for value in values if flag_value(value.code)]
    zeros = [value for value in values if not flag_value(value.code)]
    name = inquiry.status
    labelled_in_reverse = any(value.likely_meaning is False for value in ones)
    if labelled_in_reverse or names.may_mark_censoring(name):
        events, censored = zeros, ones
    elif names.may_mark_survival(name):
        events, censored = _shorter_first(ones, zeros, time)
    else:
        return ones, zeros
    option = "--" + _event_option(inquiry).replace("_", "-")
    inquiry.doubt(
        name,
        f"it holds {counts_of(values)}, and by its name or labels a 1 may mark those without the "
        f"event.{_follow_up_by_value(values, time)} State which is the event with {option}.",
        {_event_option(inquiry): codes_in(events)} if events else None,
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
    unknown = [value for value in likely_unknown(everything) if value.is_among(rest)]
    rest = [value for value in rest if not value.is_among(unknown)]
    new_events = [] if events else _likely_events(inquiry, rest, any_censored=bool(censored))
    new_censored = [value for value in rest if not value.is_among(new_events)]
    competing = _likely_competing(new_censored, censored) if events else []
    truly_censored = [value for value in new_censored if not value.is_among(competing)]

    safe: Changes = {
        _event_option(inquiry): codes_in(new_events),
        "censored": () if inquiry.options.outcome else codes_in(truly_censored),
        "competing": codes_in(competing),
        "missing": _as_missing(inquiry, unknown),
    }
    decided = bool((events or new_events) and (censored or new_censored))
    is_composite = decided and len(new_events) > 1 and not inquiry.options.outcome
    advice = _roles_to_state(inquiry, len(everything))
    if is_composite and not inquiry.options.competing:
        advice = _composite_or_competing(new_events, truly_censored)
    it = "besides the competing events, it" if inquiry.options.competing else "it"
    inquiry.doubt(
        inquiry.status,
        f"{it} holds {counts_of(everything)}. {advice}",
        {option: stated for option, stated in safe.items() if stated} if decided else None,
    )
    if not decided:  # any reading will do, to look for other doubts
        return everything[-1:], everything[:-1]
    return events + new_events, censored + new_censored


def _likely_competing(rest: list[Value], censored: list[Value]) -> list[Value]:
    """Beside a stated event: the words for other events, or the bare codes above a censored 0."""
    has_zero = any(value.number == 0 for value in rest + censored)

    def is_another_event(value: Value) -> bool:
        is_bare_code = value.label == value.code and (value.number or 0) > 0
        return bool(value.likely_meaning or (has_zero and is_bare_code))

    return list(filter(is_another_event, rest))


def _as_missing(inquiry: Inquiry, values: list[Value]) -> tuple[str, ...]:
    column = inquiry.contents[inquiry.status]
    return tuple(f"{inquiry.status}={as_text(column[value.rows].iloc[0])}" for value in values)


def _likely_events(inquiry: Inquiry, values: list[Value], any_censored: bool) -> list[Value]:
    """The values that a doubt offers as the event.

    A word that we do not know joins no composite, since it may mean that the patient moved away.
    """
    if by_words := [value for value in values if value.likely_meaning]:
        return by_words
    unclear = [value for value in values if value.likely_meaning is None]
    are_codes = all(value.number is not None for value in unclear)
    if any_censored or len(unclear) < len(values):
        return unclear if are_codes or len(unclear) == 1 else []
    if unclear and are_codes and unclear[0].number in (0, 1):
        # In a flag of censoring, as CDISC's CNSR, each higher code is a reason for it.
        return unclear[:1] if names.may_mark_censoring(inquiry.status) else unclear[1:]
    if inquiry.options.outcome and len(values) == 2:
        return [min(reversed(values), key=lambda value: value.rows.sum())]
    return []


def _composite_or_competing(events: list[Value], censored: list[Value]) -> str:
    """The composite is the safe reading, as it needs no guess at which event is of interest."""
    of_interest = min(events, key=lambda value: value.mentions_death)
    others = [value for value in events if value is not of_interest]
    roles = {"--event-value": [of_interest], "--competing": others, "--censored": censored}
    words = [
        word
        for option, values in roles.items()
        if values
        for word in (option, ",".join(codes_in(values)))
    ]
    return (
        f"{_EACH_NEEDS_A_ROLE} There are two usual readings.\n"
        f"  - Competing risks, if {of_interest.label} is the event of interest and "
        f"{listed((value.label for value in others), 'or')} rules it out, as death from other "
        f"causes does: {shlex.join(words)}\n"
        f"  - A composite endpoint, in which {listed(value.label for value in events)} count "
        "alike. That is the safe reading, since the table does not say which is of interest."
    )


def _roles_to_state(inquiry: Inquiry, count: int) -> str:
    if inquiry.options.outcome:
        return "State which is the positive class with --positive."
    if count <= 2 and not inquiry.options.competing:
        return "State which is the event with --event-value."
    return (
        f"{_EACH_NEEDS_A_ROLE} Several events together are a composite endpoint. Name in "
        "--competing an event that rules out the one of interest, as death from other causes "
        "does. If it is censored instead, the results are of the cause-specific hazard, and not "
        "of a patient's risk."
    )
