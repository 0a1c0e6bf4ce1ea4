"""Each column's role is stated or beyond doubt, and one message asks about all the rest."""

import json
import shlex
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import ROOT, cli, reference
from hypothesis import given
from hypothesis import strategies as st

import simstudy
from simstudy import InputError
from simstudy.cohort.roles.doubts import DoubtError
from simstudy.cohort.tables import TableSpec

sys.path.append(str(ROOT / "scripts" / "validation"))
from doubts import binary_table, doubted, survival_table

OUTCOME = {"time": "time", "event": "event"}
COVARIATES = ["age", "nodes", "marker", "stage"]
ROWS = 200


@pytest.fixture
def frame():
    return reference("tied.csv")[:ROWS].drop(columns="risk").copy()


@pytest.fixture
def random():
    return np.random.default_rng(0)


def read(table, **options):
    defaults = {} if options.keys() & {"start", "outcome"} else OUTCOME
    return TableSpec(table=table, **defaults | options).cohort


def doubts_of(table, **options):
    with pytest.raises(DoubtError) as caught:
        read(table, **options)
    return caught.value


def safely(table, **options):
    """The doubted columns, and the cohort under the safe reading."""
    error = doubts_of(table, **options)
    return [doubt.column for doubt in error.doubts], read(table, **options | error.changes)


def with_relapse(frame, random, unit=1):
    """Relapse-free survival, beside the overall survival that is the outcome."""
    relapse = random.exponential(frame["time"].mean() * 2, len(frame)).round(1)
    first = np.minimum(relapse, frame["time"])
    return (first * unit).round(1), 1 * ((relapse < frame["time"]) | (frame["event"] == 1))


@pytest.mark.parametrize(
    "time, status, unit",
    [("PFS_MONTHS", "PFS_STATUS", 1), ("a", "b", 1), ("t_days", "t_flag", 30.4375)],
)
def test_a_second_endpoint_is_no_predictor(frame, random, time, status, unit):
    frame[time], frame[status] = with_relapse(frame, random, unit)
    columns, cohort = safely(frame)
    assert (columns, list(cohort.X)) == ([time, status], COVARIATES)
    assert safely(frame, exclude=time)[0] == [status]
    kept = read(frame, keep=[time, status])
    assert [each.column for each in kept.account.suspect] == [time, status]


def test_death_beside_progression_is_doubted_and_called_competing(frame, random):
    progression = random.exponential(frame["time"].mean() * 4, ROWS).round(1)
    table = frame.assign(p=np.minimum(progression, frame["time"]), q=progression < frame["time"])
    table = table.rename(columns={"time": "u", "event": "v"})
    columns, cohort = safely(table, time="p", event="q")
    assert (columns, cohort.account.other_events) == (["u", "v"], "v")


def test_what_happens_during_follow_up_is_doubted(frame, random):
    wait = pd.Series(random.uniform(0.5, 1.5, ROWS) * frame["time"].median()).round(2)
    had = wait < frame["time"]
    extra = {"w": wait.where(had), "graft": 1 * had, "donor": frame["age"][::-1].values}
    table = frame.assign(**extra)
    table["donor"] = table["donor"].where(had)
    assert safely(table)[0] == list(extra)
    assert safely(table.drop(columns=["w", "donor"]))[0] == ["graft"]


def test_a_table_sorted_by_a_covariate_with_tied_times_is_clean(random):
    table = pd.DataFrame({"arm": np.repeat([0, 1], 500), "time": random.integers(1, 4, 1000)})
    assert list(read(table.assign(event=random.random(1000) < 0.7)).X) == ["arm"]


def test_follow_up_is_no_predictor_of_a_binary_outcome(frame):
    assert safely(frame, outcome="event")[0] == ["time"]


@pytest.mark.parametrize("name", ["prior_relapse", "family history of death", "IDS score", "NO"])
def test_innocent_names_are_covariates(frame, random, name):
    values = random.random(ROWS) if name == "NO" else random.integers(0, 60, ROWS)
    assert name in read(frame.assign(**{name: values})).X


def test_copies_of_the_outcome_are_doubted_and_labels_are_left_out(frame, random):
    labels = {
        "PatientID": random.permutation(1000)[:ROWS],
        "code": [f"P{each}" for each in range(ROWS)],
        "serial": np.arange(ROWS),
        "seen": "2020-01-31",
        "site": "A",
    }
    copies = {
        "a": frame["event"].map({0: "well", 1: "gone"}).mask(frame.index % 8 == 0, "unclear"),
        "b": (frame["time"] / 12).round(2),
        "c": pd.Series(random.choice(["heart", "cancer"], ROWS)).where(frame["event"] == 1),
        "d": 10**6 + random.permutation(10**5)[:ROWS],
    }
    columns, cohort = safely(frame.assign(**labels, **copies))
    assert (columns, list(cohort.X)) == (list(copies), COVARIATES)
    assert [each.column for each in cohort.account.left_out] == [*labels, *copies]
    assert list(read(frame.assign(**labels), covariates="age,serial").X) == ["age", "serial"]


def test_strong_predictors_are_not_doubted(random):
    year = random.integers(2005, 2020, 900)
    failure = random.exponential(300, 900)
    event = failure < 2022 - year
    table = pd.DataFrame({"year": year, "event": event, "time": np.minimum(failure, 2022 - year)})
    table["why"] = np.where(event & (np.arange(900) % 10 > 0), "cancer", "none")
    assert safely(table)[0] == ["why"]

    stage = np.repeat(["I", "II", "III", "IV"], [120, 70, 50, 60])
    event = (stage == "IV") | (np.arange(300) % 20 == 0)
    table = pd.DataFrame({"stage": stage, "event": event, "time": 1 + np.arange(300) % 7})
    table["platelets"] = 1000 * (150 + random.permutation(900)[:300])
    assert list(read(table).X) == ["stage", "platelets"]


@pytest.mark.parametrize("name", ["cens", "censor_flag", "Censoring", "CNSR", "isAlive"])
def test_a_flag_that_may_mean_censored(frame, name):
    table = frame.drop(columns="event").assign(**{name: 1 - frame["event"]})
    columns, cohort = safely(table, event=name)
    assert (columns, cohort.y["event"].tolist()) == ([name], (frame["event"] == 1).tolist())
    assert read(table, event=name, censored=1) == cohort


@pytest.mark.parametrize(
    "values, changes",
    [
        ([1, 2], {"event_value": ("2",), "censored": ("1",)}),
        ([0, 1, 2], {"event_value": ("1", "2"), "censored": ("0",)}),
        ([0, 1, 9], {"event_value": ("1",), "censored": ("0",), "missing": ("event=9",)}),
        (["Alive", "Dead", "Lost"], {"event_value": ("Dead",), "censored": ("Alive", "Lost")}),
        (["P", "Q"], {}),
    ],
)
def test_each_value_of_a_status_needs_a_role(frame, values, changes):
    assert doubts_of(frame.assign(event=np.resize(values, ROWS))).changes == changes


@pytest.mark.parametrize("values", [("Alive", "Dead"), ("0:LIVING", "1:DECEASED"), ("no", "Yes")])
def test_a_status_in_plain_words_needs_no_option(frame, values):
    assert read(frame.assign(event=np.take(values, frame["event"]))) == read(frame)


def test_another_event_is_censored_only_if_asked_and_then_gives_no_risk(frame):
    frame["event"] = frame["event"].mask((frame.index % 3 == 0) & (frame["event"] == 1), 2)
    assert doubts_of(frame, event_value=1).changes == {"censored": ("0",), "competing": ("2",)}
    assert doubts_of(frame, event_value=1, censored=0).changes == {"competing": ("2",)}
    assert read(frame, event_value="1,2").account.other_events is None
    options = {"event_value": 1, "censored": [0, 2], "models": ["cox"], "repeats": 1}
    simstudy.compare(frame, "out", jobs=1, **options, **OUTCOME)
    report = Path("out/report.md").read_text(encoding="utf-8")
    assert "ends with event 2 counts as censored" in report
    assert "risk" not in report.lower()


@pytest.mark.parametrize("options", [{}, {"event_value": "Dead"}])
def test_an_unknown_status_is_a_missing_outcome(frame, options):
    status = np.take(["Alive", "Dead"], frame["event"]).astype(object)
    status[:6] = ["[Not Available]"] * 3 + ["Unknown"] * 3
    cohort = read(frame.assign(event=status), **options)
    assert (cohort, cohort.account.without_outcome) == (read(frame[6:]), 6)


def test_a_status_of_only_events_and_blanks_is_doubted(frame):
    with pytest.raises(InputError, match=r"only events, and .* empty cells"):
        read(frame.assign(event=frame["event"].map({1: "yes"})))


def test_a_binary_outcome_in_letters_needs_its_positive_class(frame):
    table = frame.drop(columns="time").assign(event=frame["event"].map({0: "B", 1: "M"}))
    assert "--positive" in str(doubts_of(table, outcome="event"))
    account = read(table, outcome="event", positive="m").account
    assert (account.event, account.events) == ("event is M, and not B", frame["event"].sum())


@pytest.mark.parametrize("stated", ["last_contact", "died_after"])
def test_a_time_in_two_columns(frame, stated):
    dead = frame["event"] == 1
    table = frame.drop(columns="time").assign(
        died_after=frame["time"].where(dead),
        last_contact=frame["time"].where(~dead, (frame["time"] - 1).where(frame.index % 5 == 0)),
    )
    assert doubts_of(table, time=stated).changes == {"time": ("died_after", "last_contact")}
    assert read(table, time="died_after,last_contact") == read(frame)


def test_an_end_date_in_two_columns(frame):
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.index, "D")
    end = start + pd.to_timedelta(frame["time"], "D")
    dead = frame["event"] == 1
    table = frame.drop(columns="time").assign(a=start, b=end.where(dead), c=end.where(~dead))
    assert safely(table, start="a", end="c", event="event")[1] == read(frame)


def test_times_missing_with_the_event_and_nowhere_else(frame):
    frame["time"] = frame["time"].mask((frame["event"] == 1) & (frame.index % 2 == 0))
    assert "would bias" in str(doubts_of(frame))
    assert len(read(frame, keep="time").y) == frame["time"].count()


@pytest.mark.parametrize(
    "column, date",
    [("a", "1900-01-01"), ("a", "1970-01-01"), ("b", "9999-12-31"), ("a", "1912-05-03")],
)
def test_a_placeholder_date(frame, column, date):
    start = pd.Timestamp("2012-01-01") + pd.to_timedelta(5 * frame.index, "D")
    end = start + pd.to_timedelta(frame["time"], "D")
    table = frame.drop(columns="time").assign(a=start.astype(str), b=end.astype(str))
    table.loc[0, column] = date
    assert safely(table, start="a", end="b", event="event") == ([column], read(frame[1:]))


@pytest.mark.parametrize("column, code", [("age", 999), ("nodes", -99), ("time", 9999)])
def test_a_placeholder_number(frame, column, code):
    coded, gappy = (
        frame.assign(**{column: frame[column].mask(frame.index < 3, each)}) for each in (code, None)
    )
    assert safely(coded) == ([column], read(gappy))
    assert len(read(coded, keep=column).y) == ROWS


def twice(frame, name):
    return pd.concat([frame.assign(**{name: 12_345_600.0 + frame.index})] * 2, ignore_index=True)


@pytest.mark.parametrize("name", ["PatientID", "PATNO", "subject no.", "USUBJID", "pt"])
@pytest.mark.parametrize("options", [{}, {"covariates": ["age"]}, {"exclude": ["visit_id"]}])
def test_several_rows_for_a_patient(frame, name, options):
    table = twice(frame, name)
    table.insert(0, "visit_id", range(2 * ROWS))
    table.insert(0, "site_id", np.arange(2 * ROWS) % 20)
    columns, cohort = safely(table, **options)
    assert (columns, cohort.account.group) == ([name], (name, ROWS))
    assert np.array_equal(*cohort.patients.reshape(2, ROWS))
    assert cohort.first_rows.account.first_rows == (ROWS, frame["event"].sum())


def test_leaving_out_the_label_does_not_make_a_patients_rows_independent(frame):
    assert doubts_of(twice(frame, "id"), exclude="id").changes == {"group": "id"}


def test_an_excluded_diagnosis_does_not_become_the_patient(random):
    code = random.integers(0, 30, 300)
    table = pd.DataFrame({"malignant": code < 15, "histology": [f"C{each}" for each in code]})
    table["size"] = (20 + 2 * table["malignant"] + random.normal(0, 3, 300)).round(1)
    assert safely(table, outcome="malignant")[0] == ["histology"]
    cohort = read(table, outcome="malignant", exclude="histology")
    assert (cohort.patients, len(cohort.first_rows.y)) == (None, 300)


def test_a_score_named_like_a_patient(frame, random):
    table = frame.assign(PID=random.integers(0, 9, ROWS))
    columns, cohort = safely(table)
    assert (columns, cohort.patients) == (["PID"], None)
    kept = read(table, keep="PID")
    assert (kept.patients, kept.X["PID"].tolist()) == (None, table["PID"].tolist())


@pytest.mark.parametrize("options", [{}, {"group": "id"}, {"group": "id", "exclude": "from"}])
def test_start_stop_rows_are_refused(frame, options):
    frame["id"] = frame.index
    before = frame.assign(**{"from": 0, "time": frame["time"] / 2, "event": 0})
    table = pd.concat([before[::2], frame.assign(**{"from": before["time"][::2]}).fillna(0)])
    error = doubts_of(table, **options)
    assert ("start-stop rows" in str(error), error.changes) == (True, {})
    with pytest.raises(InputError, match="Start-stop rows"):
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
    assert read(table.rename(columns={name: "eye"}), group="id").account.group == ("id", ROWS)


def test_visits_and_delayed_entry_are_refused(frame, random):
    visits = twice(frame, "id").assign(day=np.repeat([0, 1], ROWS), marker=random.random(2 * ROWS))
    assert "visits during follow-up" in str(doubts_of(visits, group="id"))
    assert "delayed entry" in str(
        doubts_of(frame.assign(entry=frame["time"] * random.random(ROWS)))
    )


@pytest.mark.parametrize("name", ["inst", "g"])
def test_a_centre_groups_a_comparison_but_is_no_patient(frame, random, name):
    cohort = read(frame.assign(**{name: random.integers(0, 19, ROWS)}), group=name)
    assert cohort.account.group == (name, 19)
    with pytest.raises(InputError, match=f"{name} seems to be a centre.*drop 181 of 200"):
        _ = cohort.first_rows


def test_a_job_reads_the_same_rows_again(frame):
    twice(frame, "id").to_csv("cohort.csv", index=False)
    by_patient = read("cohort.csv", group="id")
    for cohort in (by_patient, by_patient.first_rows):
        again, arguments = cohort.__reduce_by_reference__()
        assert again(*arguments) == cohort


@pytest.mark.parametrize("notes, levels", [(3, ("a", "b")), (5, ("a", "b", "(rarer levels)"))])
def test_levels_of_few_patients_are_pooled_or_missing(frame, notes, levels):
    frame["note"] = [f"secret {row}" if row < notes else "ab"[row % 2] for row in range(ROWS)]
    cohort = read(pd.concat([frame.assign(id=frame.index)] * 6), group="id")
    assert cohort.schema["note"] == levels
    assert "secret" not in cohort.account.model_dump_json()


def test_a_rare_value_in_the_options_is_stored_as_a_digest(frame):
    frame["event"] = np.take(["Alive", "Dead"], frame["event"]).astype(object)
    frame.loc[0, "event"] = "moved to Quito"
    frame.loc[1, "stage"] = "asked the nurse"
    frame.to_csv("cohort.csv", index=False)
    options = {"censored": "Alive,moved to Quito", "missing": "asked the nurse", **OUTCOME}
    results = simstudy.compare("cohort.csv", "out", models=["cox"], repeats=1, jobs=1, **options)
    written = b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    assert b"Quito" not in written
    assert b"nurse" not in written
    assert simstudy.replay("out", "cox").scores()["c_index"] == results["c_index"][0, 0]


@pytest.fixture
def doubtful(frame, random):
    frame["PFS, months"], frame["relapsed"] = with_relapse(frame, random)
    frame["age"] = frame["age"].mask(frame.index == 3, 999)
    table = twice(frame, "patient's id").assign(event=lambda table: table["event"] + 1)
    table.to_csv("my cohort.csv", index=False)
    return ["event", "patient's id", "age", "PFS, months", "relapsed"]


def test_one_message_lists_every_doubt_and_its_last_line_runs(doubtful):
    options = ["--time", "time", "--event", "event", "--models", "cox", "--repeats", 1, "--jobs", 1]
    message = cli("compare", "my cohort.csv", *options, "--out", "a b", expect=2).stderr
    assert [line[2:].split(":")[0] for line in message.splitlines() if line[:1] == "-"] == doubtful
    assert not Path("a b").exists()
    program, *words = shlex.split(message.splitlines()[-1])
    cli(*words)
    results = xr.load_dataset("a b/results.nc")
    covariates = json.loads(results.attrs["source"])["cohort"]["covariates"]
    assert (program, results.sizes["model"]) == ("simstudy", 1)
    assert [name for name, *_ in covariates] == COVARIATES


@pytest.mark.parametrize("part", ["data", "scenario"])
def test_a_study_file_is_given_the_fields_to_state(doubtful, part):
    def study(fields):
        table = {"table": "my cohort.csv", **OUTCOME, **fields}
        return simstudy.Study(
            **{part: table if part == "data" else {"pilot": table, "n_train": 50}}
        )

    with pytest.raises(InputError, match="raises 5 doubts") as caught:
        study({})
    assert study(tomllib.loads(str(caught.value).rpartition("keywords:\n")[2])).cells


@given(st.integers(0, 10**6), st.sets(st.sampled_from(["coded", "999", "twice", "text"])))
def test_the_safe_reading_leaves_no_doubt(seed, faults):
    table = survival_table(np.random.default_rng(seed), second_endpoint=True)[:300]
    table["bmi"] = np.resize([22.5, 25.0, 31.5, 27.0, 19.5, 24.0, 29.0], len(table))
    if "999" in faults:
        table.loc[0, "bmi"] = 999
    if "text" in faults:
        table["bmi"] = table["bmi"].astype(object).mask(table.index == 1, "declined")
    if "coded" in faults:
        table["event"] += 1
    if "twice" in faults:
        table = twice(table, "patient_id")
    if table["event"].value_counts().min() >= 10 and table["event"].nunique() == 2:
        assert not {"a", "b"} & set(safely(table)[1].X)


def test_clean_tables_seldom_raise_a_doubt(random):
    tables = [draw(random) for draw in (survival_table, binary_table) for _ in range(50)]
    assert sum(bool(doubted(each)) for each in tables if each["event"].sum() >= 5) <= 2
