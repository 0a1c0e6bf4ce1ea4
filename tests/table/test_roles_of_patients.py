"""Whose each row is, and the layouts that are refused."""

import numpy as np
import pandas as pd
import pytest
from role_helpers import ROWS, doubts_of, read, safely, tied_table, twice, with_relapse

from simstudy import InputError


@pytest.fixture
def frame():
    return tied_table()


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("name", ["PatientID", "PATNO", "subject no.", "USUBJID", "pt"])
@pytest.mark.parametrize("options", [{}, {"covariates": ["age"]}, {"exclude": ["visit_id"]}])
def test_several_rows_for_a_patient(frame, name, options):
    table = twice(frame, name)
    table.insert(0, "visit_id", range(2 * ROWS))
    table.insert(0, "site_id", np.arange(2 * ROWS) % 20)
    columns, cohort = safely(table, **options)
    assert (columns, cohort.summary.group) == ([name], (name, ROWS))
    assert np.array_equal(*cohort.response.cluster.reshape(2, ROWS))
    assert cohort.first_rows.summary.first_rows == (ROWS, frame["event"].sum())


def test_leaving_out_the_label_does_not_make_a_patients_rows_independent(frame):
    assert doubts_of(twice(frame, "id"), exclude="id").changes == {"group": "id"}


def test_an_excluded_diagnosis_does_not_become_the_patient(random):
    code = random.integers(0, 30, 300)
    table = pd.DataFrame({"malignant": code < 15, "histology": [f"C{each}" for each in code]})
    table["size"] = (20 + 2 * table["malignant"] + random.normal(0, 3, 300)).round(1)
    assert safely(table, outcome="malignant")[0] == ["histology"]
    cohort = read(table, outcome="malignant", exclude="histology")
    assert (cohort.response.cluster, len(cohort.first_rows.response.array)) == (None, 300)


def test_a_score_named_like_a_patient(frame, random):
    table = frame.assign(PID=random.integers(0, 9, ROWS))
    columns, cohort = safely(table)
    assert (columns, cohort.response.cluster) == (["PID"], None)
    kept = read(table, keep="PID")
    assert (kept.response.cluster, kept.X["PID"].tolist()) == (None, table["PID"].tolist())


@pytest.mark.parametrize("options", [{}, {"group": "id"}, {"group": "id", "exclude": "from"}])
def test_start_stop_rows_raise_a_doubt(frame, options):
    frame["id"] = frame.index
    before = frame.assign(**{"from": 0, "time": frame["time"] / 2, "event": 0})
    table = pd.concat([before[::2], frame.assign(**{"from": before["time"][::2]}).fillna(0)])
    error = doubts_of(table, **options)
    assert ("start-stop rows" in str(error), error.changes) == (True, {})
    with pytest.raises(InputError, match="For start-stop rows"):
        read(table, start="from", end="time", event="event")


@pytest.mark.parametrize("name", ["etype", "k"])
def test_a_row_for_each_endpoint_is_refused_but_not_one_for_each_eye(frame, random, name):
    frame["id"] = frame.index
    time, event = with_relapse(frame, random)
    table = pd.concat(
        [
            frame.assign(**{name: 1}),
            frame.assign(time=np.ceil(time).clip(1), event=event, **{name: 2}),
        ]
    )
    for options in ({}, {"group": "id"}, {"group": "id", "exclude": name}):
        assert "which endpoint" in str(doubts_of(table, **options))
    assert read(table.rename(columns={name: "eye"}), group="id").summary.group == ("id", ROWS)


def test_visits_and_delayed_entry_are_refused(frame, random):
    visits = twice(frame, "id").assign(day=np.repeat([0, 1], ROWS), marker=random.random(2 * ROWS))
    assert "visits during follow-up" in str(doubts_of(visits, group="id"))
    assert "delayed entry" in str(
        doubts_of(frame.assign(entry=frame["time"] * random.random(ROWS)))
    )


@pytest.mark.parametrize("name", ["inst", "g"])
def test_a_centre_groups_a_comparison_but_is_no_patient(frame, random, name):
    cohort = read(frame.assign(**{name: random.integers(0, 19, ROWS)}), group=name)
    assert cohort.summary.group == (name, 19)
    with pytest.raises(InputError, match=f"{name} seems to be a centre.*drop 181 of 200"):
        _ = cohort.first_rows


def test_a_job_reads_the_same_rows_again(frame):
    twice(frame, "id").to_csv("cohort.csv", index=False)
    by_patient = read("cohort.csv", group="id")
    for cohort in (by_patient, by_patient.first_rows):
        again, arguments = cohort.__reduce_by_reference__()
        assert again(*arguments) == cohort
