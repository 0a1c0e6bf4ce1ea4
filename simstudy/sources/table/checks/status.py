"""Doubts about what the values of a status mean."""

import pandas as pd

from simstudy.core.wording import count, listed
from simstudy.sources.table.checks.findings import Changes, Doubt, Findings, Reading
from simstudy.sources.table.reading.levels import as_text
from simstudy.sources.table.roles.stated import Table
from simstudy.sources.table.roles.status import Roles, Status, event_option, without
from simstudy.sources.table.roles.values import Value, codes_in, counts_of


def unclear_values(table: Table, status: Status, time: pd.Series | None = None) -> Findings:
    """Values that have no role, with each way to give them one. A binary outcome has no `time`."""
    as_missing = _as_missing(table, status.maybe_unknown)
    if status.unclear is None:
        if as_missing:
            yield Doubt(
                table.status,
                f"{counts_of(status.maybe_unknown)} may mean that the outcome is unknown. If it is "
                f"negative, name {table.status} in --keep.",
                {"missing": as_missing},
            )
        return
    values, stated, readings = status.unclear

    def changes(roles: Roles) -> Changes:
        options = {
            event_option(table): codes_in(without(roles.events, stated.events)),
            "censored": () if time is None else codes_in(without(roles.censored, stated.censored)),
            "competing": codes_in(roles.competing),
            "missing": as_missing,
        }
        return {option: codes for option, codes in options.items() if codes}

    it = "besides the competing events, it" if table.options.competing else "it"
    evidence = f"{it} holds {counts_of(values)}."
    advice = _roles_to_state(table, len(values))
    if len(readings) == 1 and readings[0].censored:
        yield Doubt(table.status, f"{evidence} {advice}", changes(readings[0]))
    else:
        evidence += f"{_longest_times(values, time)} The table does not say what each means."
        offered = tuple(Reading(_in_words(each, time), changes(each)) for each in readings)
        yield Doubt(table.status, f"{evidence} {advice}", None, offered)


def empty_cells(table: Table, status: Status, time: pd.Series) -> Findings:
    """A status that is filled only for the events, where an empty cell may mean censored."""
    entries = table.contents.sheet.entries[table.status]
    blank = table.contents[table.status].isna() & time.notna()
    blank[blank] = (
        entries[blank].isna() | (entries[blank].astype(str).str.strip() == "")
    ).to_numpy(bool)
    if blank.any() and not status.others and table.status not in table.kept:
        yield Doubt(
            table.status,
            f"it holds only events, and {blank.sum():,} empty cells. If those mean no event, fill "
            f"them with 0. If they are unknown, name {table.status} in --keep.",
        )


def _in_words(roles: Roles, time: pd.Series | None) -> str:
    kinds = ("positive", "negative") if time is None else ("the event", "censored")
    events, *others = (
        f"{listed((value.label for value in values), 'or')} is {kind}"
        for values, kind in zip(roles, (*kinds, "a competing event"), strict=True)
        if values
    )
    rows = count(sum(value.rows.sum() for value in roles.events), "row")
    return listed([f"{events} ({rows})", *others])


def _longest_times(values: list[Value], time: pd.Series | None) -> str:
    if time is None or time.isna().all():
        return ""
    longest = time >= time.quantile(0.9)
    counts = {value.code: (value.rows & longest).sum() for value in values[:8]}
    shares = listed(f"{code} in {rows:,}" for code, rows in counts.items())
    return f" Of the {longest.sum():,} rows with the longest times, it is {shares}."


def _as_missing(table: Table, values: list[Value]) -> tuple[str, ...]:
    column = table.contents[table.status]
    return tuple(f"{table.status}={as_text(column[value.rows].iloc[0])}" for value in values)


def _roles_to_state(table: Table, values: int) -> str:
    if table.options.outcome:
        advice = "State which is the positive class with --positive."
        return advice if values <= 2 else f"{advice} If it is a measurement, add --continuous."
    if values <= 2 and not table.options.competing:
        return "State which is the event with --event-value."
    return (
        "Each value needs a role: --event-value, --competing, --censored or --missing. Several "
        "events together are a composite endpoint. Name in --competing an event that rules out the "
        "one of interest, as death from other causes does. If it is censored instead, the results "
        "are of the cause-specific hazard, and not of a patient's risk."
    )
