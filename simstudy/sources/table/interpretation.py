"""From a table and its options to a cohort; or else to one error that lists every doubt."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from simstudy.core.errors import InputError
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.outcomes.history import from_entry
from simstudy.outcomes.sample import Sample
from simstudy.sources.facts import CompetingEvents, DataSummary, Grouping, Periods, Remark
from simstudy.sources.table.checks import layouts, patients, periods, second_table
from simstudy.sources.table.checks.covariates import form_statuses
from simstudy.sources.table.checks.review import Review, reviewing
from simstudy.sources.table.cohort import Cohort, describe_covariates
from simstudy.sources.table.covariates import Selection, match_covariates, select_covariates
from simstudy.sources.table.options import TableOptions
from simstudy.sources.table.outcomes import reader_of
from simstudy.sources.table.reading.contents import withheld
from simstudy.sources.table.reading.spelling import is_missing
from simstudy.sources.table.roles.follow_up import describe_follow_up, read_follow_up
from simstudy.sources.table.roles.periods import at_origin
from simstudy.sources.table.roles.rows import Rows, read_centres, read_patient_ids
from simstudy.sources.table.roles.stated import Table, read_table
from simstudy.sources.table.roles.status import read_status


class Interpretation(NamedTuple):
    cohort: Cohort
    discreet_options: dict[str, Any]  # those that named a rare value, with its digest instead


def interpret(options: TableOptions, first: Cohort | None = None) -> Interpretation:
    """Read the outcome, the patients and the covariates in turn, and check each.

    A test table takes its covariates, and their coding, from the `first`.
    """
    reader = reader_of(options)
    with reviewing(read_table(options, list(first.coding) if first else None)) as review:
        review.run(second_table.absent_group if first else form_statuses)
        reader.check(review)
        rows = reader.read(review.table)

        review.run(patients.unstated_label, rows)
        if options.entry and options.event:
            times = read_follow_up(review.table), read_status(review.table).cause
            review.run(periods.bad_periods, *times)
            review.stop_if_unanswered()
            rows = reader.read(review.table)
        table = review.table
        review.run(layouts.wrong_layout, rows, read_patient_ids(table, rows))
        recorded, rows = rows, at_origin(table, rows)
        used = rows if options.landmark else recorded  # the rows whose values reach a model
        patient_ids = read_patient_ids(table, rows)
        group = None if patient_ids.is_unique else table.patient
        groups_are_patients = not (group and patients.is_a_centre(table, rows, group))

        if first:
            if rows.status:
                review.run(second_table.strange_status, first, rows.status)
            selection = match_covariates(review, used, first)
        else:
            rows_each = np.bincount(patient_ids)[patient_ids]
            weight = 1 / rows_each if groups_are_patients else np.ones(len(patient_ids))
            selection = select_covariates(review, used, rows, read_patient_ids(table, used), weight)
        if not selection.covariates:
            reasons = "; ".join(f"{name}, as {reason}" for name, reason in selection.left_out)
            raise InputError(f"no covariate is left. Left out: {reasons or 'none'}")
        if not group:
            trusted = selection.covariates.keys() - review.suspect.keys()
            baseline = [
                x if rows is used else x[rows.index]
                for name, x in selection.covariates.items()
                if name in trusted
            ]
            review.run(layouts.copied_rows, rows, baseline)
        review.run(patients.missing_centres, rows)

        table = review.table
        X = pd.DataFrame(selection.covariates)
        X.index = pd.RangeIndex(len(X))
        response = rows.response.clustered(patient_ids.to_numpy()) if group else rows.response
        covariates, history = describe_covariates(X), None
        if used.response.further_columns():
            history = _history(X, used, rows, patient_ids)
            X = X.iloc[used.index.get_indexer(rows.index)].reset_index(drop=True)
            response = from_entry(history).response.clustered(response.cluster)
        everyone = read_patient_ids(table)
        grouping = Grouping(group, patient_ids.nunique()) if group else None
        cohort = Cohort(
            X,
            response,
            DataSummary(
                table=options.table.title(beside=first.summary.table if first else None),
                where=_describe_where(table, everyone),
                group=grouping,
                covariates=covariates,
                periods=_describe_periods(table, recorded),
                **_of_the_columns(review, rows, selection) | _of_the_outcome(table, rows, everyone),
            ),
            groups_are_patients,
            coding=selection.coding,
            is_event=rows.status.roles if rows.status else {},
            centres=read_centres(table, rows, patient_ids),
            group_is_centre=bool(table.centre) and table.centre == table.group,
            written_unit=table.contents.quantities(table.time[0]).unit if table.time else "",
            history=history,
        )
        if first:
            doubted = {doubt.column for doubt in review.doubts}
            review.run(second_table.other_outcome, first, cohort, doubted)
    return Interpretation(cohort, _discreet_options(table, rows, everyone))


def _history(X: pd.DataFrame, recorded: Rows, baseline: Rows, patient_ids: pd.Series) -> Sample:
    """All the rows, with each patient's together and in the order of the `baseline`."""
    sample = Sample(X, recorded.response, is_real=True, may_have_missing=True)
    if recorded.in_order is None:
        return replace(sample, response=sample.response.clustered(patient_ids.to_numpy()))
    patient = recorded.response.cluster_ids
    in_baseline = pd.Index(patient[recorded.index.get_indexer(baseline.index)])
    place = in_baseline.get_indexer(patient)
    order = recorded.in_order[np.argsort(place[recorded.in_order], kind="stable")]
    return replace(sample, response=sample.response.clustered(place)).among(order)


def _describe_periods(table: Table, recorded: Rows) -> Periods | None:
    if not (table.entry or table.options.landmark):
        return None
    response: Any = recorded.response
    patients, with_gaps = response.rows, 0
    if recorded.in_order is not None:
        response = response[recorded.in_order]
        after_gap = response.continues & (response.entry > np.roll(response.time, 1))
        patients, with_gaps = response.patients, len(np.unique(response.cluster[after_gap]))
    starts, _ = response.any_event.unobserved
    return Periods(
        entry=table.entry,
        landmark=table.options.landmark,
        rows=response.rows,
        patients=patients,
        has_gaps=with_gaps > 0,
        risk_set_empties=bool((starts > 0).any()) and not table.options.landmark,
    )


def _of_the_columns(review: Review, rows: Rows, selection: Selection) -> dict[str, Any]:
    """The fields of a `DataSummary` that say how the file and its covariates were read."""
    contents = review.table.contents
    at_limit = {
        name: int((contents.quantities(name).is_limit & rows.known).sum())
        for name in filter(contents.takes_limits, selection.covariates)
    }
    return {
        "left_out": selection.left_out,
        "suspect": [Remark(*x) for x in review.suspect.items() if x[0] in selection.covariates],
        "other_events": selection.competing,
        "at_limit": {
            name: n if n >= FEWEST_PATIENTS else None for name, n in at_limit.items() if n
        },
        "pooled": selection.pooled,
        "encoding": contents.sheet.encoding,
        "extra_headers": contents.sheet.extra_headers,
    }


def _of_the_outcome(table: Table, rows: Rows, everyone: pd.Series) -> dict[str, Any]:
    """The fields of a `DataSummary` that describe the outcome. `everyone` is each row's patient."""
    status = rows.status
    fields: dict[str, Any] = {
        "rows": len(rows.response),
        "events": rows.response.events,
        "without_outcome": int((~(rows.recorded or rows).known).sum()),
        "event": f"{table.status} is {status.description(everyone)}" if status else table.status,
        "time": describe_follow_up(table) if rows.time is not None or table.interval else None,
        "time_unit": "days" if table.start else table.options.time_unit,
    }
    if table.interval:
        fields["event"] += " is filled"
    if status and status.competing:
        values = f"{table.status} is {status.competing_events(everyone)}"
        fields["competing"] = CompetingEvents(values, int((rows.cause == 2).sum()))
    if status and rows.time is not None and (others := status.other_events(everyone)):
        fields["other_events"] = f"{table.status} {others}"
    return fields


def _describe_where(table: Table, everyone: pd.Series) -> str | None:
    """The conditions on the rows, for a report, which names no value that few patients have."""
    values: dict[str, list[str]] = {}
    for condition in table.where:
        ((name, rows),) = condition.cells.items()
        if is_missing(condition.value):
            values.setdefault(name, []).append("missing")
        elif rows.any():
            is_digest = condition.value == withheld(condition.value)
            is_rare = is_digest or _is_rare(condition.value, rows, everyone)
            values.setdefault(name, []).append("a rarer value" if is_rare else condition.value)
    parts = (f"{name} is {' or '.join(dict.fromkeys(own))}" for name, own in values.items())
    return ", and ".join(parts) or None


def _discreet_options(table: Table, rows: Rows, everyone: pd.Series) -> dict[str, Any]:
    """The options that name a value which few patients have, with a digest in its place."""
    spelt: dict[str, list[str]] = {}
    with_rare = set()

    def add(option: str, text: str, holders: pd.Series, prefix: str = "", cell: Any = None) -> None:
        if _is_rare(text, holders, everyone):
            with_rare.add(option)
            text = withheld(text if cell is None else cell)
        spelt.setdefault(option, []).append(prefix + text)

    for option, conditions in (("where", table.where), ("missing", table.missing)):
        for each in conditions:
            add(option, each.value, each.rows, each.column and f"{each.column}=")
    for option, text, (value, *_) in rows.status.stated if rows.status else ():
        is_written_so = table.contents.holds(table.status, text).any()
        cell = table.contents[table.status][value.rows].iloc[0]  # as "yes" for a stated 1
        add(option, text, value.rows, cell=None if is_written_so else cell)
    return {option: tuple(spelt[option]) for option in with_rare}


def _is_rare(value: str, rows: pd.Series, everyone: pd.Series) -> bool:
    """Whether the table has a value, and too few of the patients in use do."""
    holders = everyone[rows.loc[everyone.index]].nunique()
    return bool(rows.any()) and holders < FEWEST_PATIENTS and not is_missing(value)
