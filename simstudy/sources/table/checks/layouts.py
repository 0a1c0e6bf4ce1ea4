"""Tables whose rows are not whole follow-ups of one endpoint."""

import shlex
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import comb

from simstudy.core.wording import listed
from simstudy.sources.table.checks.endpoints import BY_CHANCE
from simstudy.sources.table.checks.findings import Changes, Doubt, Findings, Reading, WrongLayout
from simstudy.sources.table.checks.patients import cell_codes
from simstudy.sources.table.reading.dates import looks_like_dates
from simstudy.sources.table.reading.levels import value_key
from simstudy.sources.table.reading.spelling import words
from simstudy.sources.table.roles import names
from simstudy.sources.table.roles.column_types import is_label
from simstudy.sources.table.roles.follow_up import days_since_start
from simstudy.sources.table.roles.periods import spans_follow_up
from simstudy.sources.table.roles.rows import Rows, codes_of
from simstudy.sources.table.roles.stated import Table

_REDCAP_EVENTS = ("redcap event name", "redcap repeat instrument", "event name")


def wrong_layout(table: Table, rows: Rows, patient_ids: pd.Series) -> Findings:
    """Start-stop rows, stacked endpoints, a row for each visit, and delayed entry."""
    yield from _outcome_in_another_row(table, rows)
    if table.entry:
        if not table.patient:
            yield from _unlabelled_periods(table, rows)
            yield from _unlabelled_visits(table, rows)
        return
    if patient_ids.is_unique:
        yield from _unlabelled_endpoints(table, rows)
        yield from _unlabelled_periods(table, rows)
    else:
        varying = varying_columns(table, rows, patient_ids)
        outcomes_differ = bool((rows.outcome.groupby(patient_ids).nunique() > 1).any())
        yield from _periods(table, rows, patient_ids, varying)
        yield from _endpoints(table, rows, patient_ids, varying if outcomes_differ else [])
        yield from _visits(table, rows, patient_ids, [] if outcomes_differ else varying)
    yield from _delayed_entry(table, rows)


def _outcome_in_another_row(table: Table, rows: Rows) -> Findings:
    """A patient's covariates are in one row and the outcome in another, as REDCap exports them."""
    contents = table.contents
    outcomes, others = rows.known.sum(), (~rows.known).sum()
    if others < max(outcomes / 2, 5):
        return
    elsewhere = [
        name
        for name in table.used_columns
        if contents[name][rows.known].count() < outcomes / 10
        and contents[name][~rows.known].count() > outcomes / 2
    ]
    events = [name for name in contents.columns if words(name) in _REDCAP_EVENTS]
    labels = [name for name in table.other_columns if is_label(table, name)]
    for label in filter(None, [table.group, *labels, contents.columns[0] if events else None]):
        patient_ids = pd.Series(codes_of(contents[label]), contents.index)
        is_split = patient_ids[rows.known].isin(patient_ids[~rows.known]).mean() > 0.5
        comes_later = patient_ids.duplicated()[rows.known].mean() > 0.5
        is_all = len(elsewhere) >= len(set(table.used_columns) - {label, *events})
        if elsewhere and is_split and (comes_later or is_all):
            yield WrongLayout(
                events[0] if events else label,
                f"the outcome is in one of a patient's rows, and {listed(elsewhere[:3])} in "
                "another. This is a longitudinal layout, in which REDCap exports a row for each "
                f"event or form. Join each patient's baseline row to the outcome by {label}, and "
                "save one row for each patient.",
            )


def varying_columns(table: Table, rows: Rows, patient_ids: pd.Series) -> list[str]:
    """The columns that differ between the rows of a patient, in a tenth of them or more."""
    patient = patient_ids.to_numpy()
    with_several = np.count_nonzero(np.bincount(patient) > 1)

    def varies(name: str) -> bool:
        codes = cell_codes(table, rows, name)
        pairs = np.unique((patient * len(rows.known) + codes)[codes >= 0])
        return bool(np.sum(np.bincount(pairs // len(rows.known)) > 1) > 0.1 * with_several)

    return [name for name in table.other_columns if varies(name)]


def _periods(table: Table, rows: Rows, patient_ids: pd.Series, varying: list[str]) -> Findings:
    """Each of a patient's periods starts where the one before it stopped."""
    contents = table.contents
    if rows.time is None:
        return
    if table.start:
        periods = [(table.start[0], contents[table.end[0]][rows.known], False)]
        starts = {table.start[0]: contents[table.start[0]][rows.known]}
    else:  # the time may be the end of a period, or its length
        starts = {name: contents.numbers(name).values[rows.known] for name in varying}
        starts = {name: start.round(6) for name, start in starts.items() if start.min() >= 0}
        periods = [
            (name, stop.round(6), stop is rows.time)
            for name, start in starts.items()
            for stop in (rows.time, start + rows.time)
            if (start > stop).mean() < 0.01
        ]
    for name, stop, is_time in periods:
        start = starts[name]
        stops = pd.MultiIndex.from_arrays([patient_ids, stop])
        follows = pd.MultiIndex.from_arrays([patient_ids, start]).isin(stops) & (start != stop)
        later_rows = patient_ids.duplicated().sum()
        if np.count_nonzero(follows & start.notna()) >= max(3, 0.8 * later_rows):
            yield _start_stop(table, name, is_time)


def _unlabelled_periods(table: Table, rows: Rows) -> Findings:
    """With no patient's label, each start is 0 or else the stop of a row without an event."""
    if rows.time is None or not table.time:
        return
    stops = rows.time[~rows.event].unique()
    by_chance = max(rows.time[rows.event].isin(stops).mean(), 0.1)
    candidates = [table.entry] if table.entry else table.other_columns
    for name in filter(partial(_may_be_a_start, table), candidates):
        start = table.contents.numbers(name).values.to_numpy()[rows.known.to_numpy()]
        if name in table.kept or start.min() != 0 or not (start < rows.time.to_numpy()).all():
            continue
        later = np.unique(start[start > 0])
        if np.isin(later, stops).all() and by_chance ** len(later) < BY_CHANCE:
            yield WrongLayout(
                name,
                "many rows start just where another stops. These are start-stop rows, and a "
                f"patient's must stay together. Add the patient's label, and give --entry {name} "
                f"with --group. If each row is a patient of its own, name {name} in --keep.",
            )


def _may_be_a_start(table: Table, name: str) -> bool:
    """Every patient's first period starts at 0, so that is among the commonest of many values."""
    contents = table.contents
    is_read = not table.is_left_out(name) and contents.is_numeric(name)
    if is_read and not (contents.numbers(name).values.to_numpy() == 0).any():
        return False
    codes = contents.rough_codes(name)
    counts = np.bincount(codes[codes >= 0])
    commonest = (np.argmax(codes == code) for code in np.argsort(-counts)[:3])
    cells = contents.sheet.entries[name]
    return len(counts) > 3 and any(value_key(cells.iloc[row]) == 0 for row in commonest)


def copied_rows(table: Table, rows: Rows, covariates: list[pd.Series]) -> Findings:
    """With no patient's label, rows that were pasted or merged twice show as equal events.

    The covariates must be of baseline, since a second time is equal wherever the first is.
    """
    clock = (table.time or table.end or [table.status])[0]
    if rows.time is None or clock in table.kept:
        return
    times = rows.time[rows.event]
    pattern = np.zeros(len(times), int)
    for codes in (pd.factorize(column[rows.event])[0] + 1 for column in covariates):
        pattern = pd.factorize(pattern * (codes.max() + 1) + codes)[0]
        if pattern.max() + 1 == len(pattern):
            return
    events = pd.DataFrame({"time": times, "pattern": pattern})

    def equal_pairs(*keys: str) -> float:
        return comb(events.value_counts(list(keys)), 2).sum()

    copies = int(events.duplicated().sum())
    if copies < max(10, len(events) / 10):
        return
    expected = equal_pairs("time") * equal_pairs("pattern") / comb(len(events), 2)
    if equal_pairs("time", "pattern") > 20 * expected:
        yield Doubt(
            clock,
            f"{copies:,} events repeat an earlier row in time and in every covariate, so some "
            "patients may have several rows. Remove the copies, or add the patient's label and "
            f"name it in --group. If each row is a patient of its own, name {clock} in --keep.",
        )


def _entering_at(table: Table, name: str) -> Changes:
    """The options that make a column the time from which each row is at risk."""
    changes: Changes = {"entry": name}
    if table.patient:
        changes["group"] = table.patient
    if name in table.chosen:
        changes["covariates"] = tuple(each for each in table.chosen if each != name)
    return changes


def _start_stop(table: Table, name: str, stops_at_time: bool) -> WrongLayout:
    evidence = "each of a patient's rows starts where the one before it stops."
    if stops_at_time:
        reading = Reading("these are start-stop rows", _entering_at(table, name))
        return WrongLayout(name, evidence, (reading,))
    advice = f"Add a column of the times at which they stop, and name that in --time and {name}"
    if table.start:
        advice = f"Add a column of each patient's first date, and name that in --start and {name}"
    return WrongLayout(name, f"{evidence} These are start-stop rows. {advice} in --entry.")


def _endpoints(table: Table, rows: Rows, patient_ids: pd.Series, varying: list[str]) -> Findings:
    """A column is named for the endpoint, or is all that tells a patient's rows apart."""
    markers = [name for name in table.other_columns if names.is_endpoint_label(name)]
    if rows.time is not None and len(varying) == 1 and not names.is_body_part(varying[0]):
        markers += varying
    for name in markers:
        column = table.contents[name][rows.known]
        once_each = not pd.MultiIndex.from_arrays([patient_ids, column]).has_duplicates
        if once_each and 2 <= column.nunique() <= 12 and name not in table.kept:
            yield _stacked(table, name)


def _unlabelled_endpoints(table: Table, rows: Rows) -> Findings:
    """With no patient's label, stacked endpoints show as equally many rows of each."""
    for name in table.other_columns:
        if names.is_endpoint_label(name) and name not in table.kept:
            counts = table.contents[name][rows.known].value_counts(dropna=False)
            if 2 <= len(counts) <= 12 and counts.min() > 0.98 * counts.max():
                yield _stacked(table, name)


def _stacked(table: Table, name: str) -> WrongLayout:
    endpoints = table.contents.levels(name).cat.categories
    options = (f"--where {shlex.quote(f'{name}={each}')}" for each in endpoints)
    return WrongLayout(
        name,
        "a patient has several rows, one for each of its values, so it seems to say which endpoint "
        "a row is of. Different endpoints cannot be analysed as one. Choose one, with "
        f"{listed(options, 'or')}. If {name} is a covariate, name it in --keep.",
    )


def _visits(table: Table, rows: Rows, patient_ids: pd.Series, varying: list[str]) -> Findings:
    """A patient's rows share one follow-up, during which the covariates were measured again."""
    if rows.time is None or not varying:
        return
    advice = (
        "a patient's several rows have one outcome, and seem to be visits during follow-up. What "
        "a later visit shows is not known at baseline, so name the time of the visit in --entry."
    )
    doubted = [name for name in varying if name not in table.kept]
    if table.options.landmark or len(varying) > 1:
        clocks = [name for name in doubted if _is_time_of_visit(table, rows, patient_ids, name)]
        for name in clocks or filter(names.is_visit, doubted):
            meaning = f"{name} is when each row was measured, on the clock of the follow-up"
            yield WrongLayout(
                name,
                f"{advice} If every row is of baseline, name {name} in --keep.",
                (Reading(meaning, _entering_at(table, name)),) if clocks else (),
            )
    if table.options.landmark:
        yield WrongLayout(varying[0], f"{advice} A landmark needs to know which values came first.")


def _on_the_clock(table: Table, rows: Rows, name: str) -> pd.Series:
    """A column as times of follow-up: numbers, or if that runs between dates, dates."""
    if not table.start:
        return table.contents.numbers(name).values[rows.known]
    if not looks_like_dates(table.contents[name]):
        return pd.Series(np.nan, rows.index)
    return days_since_start(table, [name])[name][rows.known]


def _is_time_of_visit(table: Table, rows: Rows, patient_ids: pd.Series, name: str) -> bool:
    """It differs in all of a patient's rows, lies within follow-up, and reaches far into it."""
    assert rows.time is not None
    visit = _on_the_clock(table, rows, name)
    is_repeated = pd.MultiIndex.from_arrays([patient_ids, visit]).duplicated()
    starts_at_zero = (visit.groupby(patient_ids).min() == 0).mean() > 0.5
    return bool(
        (starts_at_zero or names.is_visit(name))
        and is_repeated.mean() < 0.02
        and (visit <= rows.time).mean() > 0.95
        and spans_follow_up(visit[visit > 0], rows.time)
    )


def _unlabelled_visits(table: Table, rows: Rows) -> Findings:
    """With no patient's label, each late row repeats the exit of the row above it."""
    name = str(table.entry)
    if rows.time is None or name in table.kept:
        return
    entry = _on_the_clock(table, rows, name)
    repeats = ((rows.time.diff() == 0) & (entry.diff() > 0))[entry > 0]
    if len(repeats) >= 10 and repeats.mean() > 0.9:
        yield WrongLayout(
            name,
            "nearly every row that enters late has the same exit as the row above. These seem to "
            "be visits, and a patient's must stay together. Add the patient's label, and name it "
            f"in --group. If each row is a patient of its own, name {name} in --keep.",
        )


def _delayed_entry(table: Table, rows: Rows) -> Findings:
    """Some patients come under observation only after time 0."""
    if rows.time is None:
        return
    clock = (table.time or table.end)[0]
    for name in table.other_columns:
        stated = name in table.kept or name in table.excluded
        is_named = names.is_entry_date(name) if table.start else names.is_entry_time(name, clock)
        if stated or not (is_named or (table.time and names.is_age(name))):
            continue
        entry = _on_the_clock(table, rows, name)
        comes_first = (entry > 0).any() and (entry <= rows.time).mean() > 0.99
        is_an_age_too = comes_first and entry.nunique() > 5 and rows.time.between(1, 120).all()
        if comes_first and (is_named or (is_an_age_too and entry.corr(rows.time) > 0.5)):
            otherwise = Reading(f"{clock} counts from each patient's entry", {"keep": (name,)})
            if table.start:
                meaning = f"a patient who left before their {name} would be in the table too"
                otherwise = Reading(meaning, {"exclude": (name,)})
            evidence = (
                f"it never passes {clock}, and seems to be when observation starts. To ignore "
                "such a delayed entry would overstate survival."
            )
            delayed = Reading(
                f"patients are at risk only from {name} on", _entering_at(table, name)
            )
            yield WrongLayout(name, evidence, (delayed, otherwise))
