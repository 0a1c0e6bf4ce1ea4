import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import reference

from simstudy import InputError
from simstudy.cohort.tables import TableSpec

OUTCOME = {"time": "time", "event": "event"}


@pytest.fixture
def frame():
    frame = reference("tied.csv")[:60].drop(columns="risk").copy()
    frame.loc[3, "marker"] = np.nan
    return frame


def read(table, **options):
    return TableSpec(
        table=table, **(OUTCOME if not options.keys() & {"start", "outcome"} else {}) | options
    ).cohort


def from_text(text, encoding="utf-8", **options):
    path = Path(f"{len(list(Path().iterdir()))}.csv")
    path.write_bytes(text.encode(encoding))
    return read(path, **options)


def assert_same_patients(one, other):
    assert np.array_equal(one.y, other.y)
    np.testing.assert_allclose(
        *(each.X.apply(lambda x: getattr(x.values, "codes", x)) for each in (one, other)), rtol=1e-6
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda f: f.to_csv(index=False, sep=";", decimal=","),
        lambda f: f.to_csv(index=False, sep="\t", na_rep="NA"),
        lambda f: f.to_csv(index=False, decimal=",", quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
        lambda f: (
            "Cohort of 2024, exported\n\nsep=;\n"
            + f.to_csv(index=False, sep=";").replace("\n", "\n;;;;;\n", 3)
            + "\n\nSource: a registry\n"
        ),
        lambda f: f.to_csv(index=False, na_rep="n/a").upper().replace(",", " , "),
        lambda f: f.to_csv(index=False, na_rep=".").replace("III", "iii", 3),
        lambda f: f.to_csv(),
        lambda f: f.to_csv(index=False).replace("III", "\uff29II.", 1) + "Total,90,70,,400,1\n",
        lambda f: f.to_csv(sep=" ", index_label=False, na_rep="NA"),
        lambda f: f[:30].to_csv(index=False) + f[30:].to_csv(index=False),
        lambda f: f.assign(event=f["event"].map({0: "No", 1: " YES"})).to_csv(index=False),
        lambda f: f.assign(event=f["event"] == 1).to_csv(index=False),
    ],
)
def test_a_messy_file_is_the_clean_one(frame, save):
    assert_same_patients(from_text(save(frame)), read(frame))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8-sig"])
def test_encodings(frame, encoding):
    assert (
        "âge du patient"
        in from_text(
            frame.rename(columns={"age": "âge du patient"}).to_csv(index=False), encoding
        ).X
    )


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "dta", "sav"])
def test_other_formats(frame, suffix):
    import pyreadstat

    writers = {
        "xlsx": lambda name: frame.to_excel(name, startrow=2, startcol=1, index=False),
        "parquet": frame.to_parquet,
        "dta": lambda name: frame.astype({"stage": "category"}).to_stata(name, write_index=False),
        "sav": lambda name: pyreadstat.write_sav(frame, name),
    }
    writers[suffix](f"cohort.{suffix}")
    assert_same_patients(read(f"cohort.{suffix}"), read(frame))


@pytest.mark.parametrize(
    "spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]
)
def test_follow_up_from_two_dates(frame, spelling):
    start = pd.Timestamp("2020-01-01") + pd.to_timedelta(7 * frame.index, "D")
    dated = frame.assign(
        entry=start.strftime(spelling),
        time=(start + pd.to_timedelta(frame["time"], "D")).dt.strftime(spelling),
    )
    assert_same_patients(
        from_text(dated.to_csv(index=False), start="entry", end="time", event="event"), read(frame)
    )


def test_ambiguous_dates_and_numbers_are_refused():
    text = "a;b;event;x\n01/02/2020;03/02/2020;1;1,234\n01/01/2020;01/03/2020;0;2,500\n"
    options = {"start": "a", "end": "b", "event": "event"}
    with pytest.raises(InputError, match="--dates day_first"):
        from_text(text, **options)
    with pytest.raises(InputError, match=r"x: row 1 \(line 2.* --decimal"):
        from_text(text, **options, dates="day_first")
    cohort = from_text(text, **options, dates="day_first", decimal=",")
    assert (cohort.y["time"].tolist(), cohort.X["x"].tolist()) == ([2, 60], [1.234, 2.5])


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda f: f.assign(event=f["event"] + 1), "holds 1, 2.*--event-value"),
        (
            lambda f: f.assign(event=f["event"].mask(f.index == 0, 2)),
            "holds 0, 1, 2.*--event-value",
        ),
        (
            lambda f: f.assign(time=f["time"].mask(f.index == 4, -1)),
            r"time: row 5 \(line 6 of the file\) has -1",
        ),
        (
            lambda f: f.assign(age=f["age"].astype(object).mask(f.index == 1, ">90")),
            "age: row 2 .*'>90' among numbers",
        ),
        (lambda f: f.rename(columns={"time": "tiem"}), "no column 'time'. Did you mean 'tiem'"),
        (lambda f: f.rename(columns={"nodes": "AGE"}), "two columns are named"),
        (lambda f: f.assign(event=0), "no events"),
    ],
)
def test_a_fault_is_refused_with_its_place_and_remedy(frame, change, message):
    with pytest.raises(InputError, match=message):
        from_text(change(frame).to_csv(index=False))


def test_other_codings_need_their_value(frame):
    assert_same_patients(read(frame.assign(event=frame["event"] + 1), event_value="2"), read(frame))
    with pytest.raises(InputError, match="may mark those without the event"):
        read(frame.rename(columns={"event": "censored"}), event="censored")
    biopsies = frame.assign(event=frame["event"].map({0: "B", 1: "M"}))
    with pytest.raises(InputError, match="--positive"):
        read(biopsies, outcome="event")
    cohort = read(biopsies, outcome="event", positive="m")
    assert (cohort.account["event"], cohort.account["events"]) == (
        "event is M, and not B",
        frame["event"].sum(),
    )


def test_no_row_vanishes_silently(frame):
    frame.loc[0, "time"], frame.loc[7, "time"] = 0, np.nan
    cohort = read(frame)
    assert (len(cohort.y), cohort.y["time"][0], cohort.account["without_outcome"]) == (59, 0, [8])
    assert ["marker", "number", 1] in cohort.account["covariates"]


def test_identifiers_and_copies_of_the_outcome_are_left_out_and_listed(frame):
    generator = np.random.default_rng(0)
    extra = {
        "PatientID": generator.permutation(1000)[:60],
        "code": [f"P{each}" for each in range(60)],
        "serial": np.arange(60),
        "died": frame["event"].map({0: "alive", 1: "dead"}),
        "years": (frame["time"] / 12).round(2),
        "cause": pd.Series(generator.choice(["heart", "cancer"], 60)).where(frame["event"] == 1),
        "seen": "2020-01-31",
        "site": "A",
    }
    cohort = from_text(frame.assign(**extra).to_csv())
    assert list(cohort.X) == ["age", "nodes", "marker", "stage"]
    assert [name for name, _ in cohort.account["left_out"]] == ["Unnamed: 0", *extra]
    assert list(read(frame.assign(**extra), covariates=["age", "serial"]).X) == ["age", "serial"]


def test_a_repeated_identifier_groups_the_rows(frame):
    cohort = read(pd.concat([frame.assign(id=range(60))] * 2))
    assert cohort.account["group"] == ["id", 60]
    assert np.array_equal(*cohort.patients.reshape(2, 60))


def test_a_file_that_is_no_table_is_refused():
    Path("picture.xlsx").write_bytes(b"\x89PNG" + bytes(range(256)))
    with pytest.raises(InputError, match="cannot read"):
        read("picture.xlsx")
    with pytest.raises(InputError, match="line 3 has 4 cells"):
        from_text("time,event,x\n1,1,2\n2,0,3,5\n")


@pytest.mark.parametrize("name", ["PatientID", "PATNO", "subject no.", "Patient Name", "USUBJID"])
@pytest.mark.parametrize("options", [{}, {"covariates": ["age"]}, {"exclude": ["visit_id"]}])
def test_the_patient_is_found_among_other_identifiers(frame, name, options):
    twice = pd.concat([frame.assign(**{name: 12_345_600.0 + np.arange(60)})] * 2)
    twice.insert(0, "visit_id", range(120))
    twice.insert(0, "site_id", np.arange(120) % 20)
    assert read(twice, **options).account["group"] == [name, 60]
    assert read(twice, exclude=[name]).account["group"] == [name, 60]


def test_a_doubtful_identifier_must_be_explained(frame):
    twice = frame.assign(study_id=frame.index // 2)
    with pytest.raises(InputError, match=r"study_id looks like an identifier.*--group"):
        read(twice)
    assert read(twice, group="study_id").account["group"] == ["study_id", 30]
    assert read(twice, exclude=["study_id"]).patients is None


def test_measurements_are_not_taken_for_identifiers(frame):
    generator = np.random.default_rng(0)
    extra = {
        "NO": generator.random(60),
        "platelets": 1000 * (150 + generator.permutation(300)[:60]),
    }
    assert set(extra) < set(read(frame.assign(**extra)).X)


def test_a_minus_beside_a_plus_is_a_result(frame):
    signs = {"er": np.resize(["+", "-"], 60), "her2": np.resize(["++", "–", "+"], 60)}
    described = from_text(frame.assign(**signs).to_csv(index=False)).account["covariates"]
    assert described[-2:] == [["er", "factor: -, +", 0], ["her2", "factor: -, +, ++", 0]]


def test_event_columns_that_would_mislead_are_refused(frame):
    with pytest.raises(InputError, match="may mark those without the event"):
        read(frame.rename(columns={"event": "CNSR"}), event="CNSR")
    with pytest.raises(InputError, match=r"only events, and .* empty cells"):
        read(frame.assign(event=frame["event"].map({1: "yes"})))


@pytest.mark.parametrize("options", [OUTCOME, {"outcome": "event"}])
def test_a_patient_of_any_name_is_noticed_by_repeating_with_the_outcome(frame, options):
    labels = np.random.default_rng(0).permutation(60)
    thrice = pd.concat([frame[["time", "event", "stage"]].assign(pt=labels)] * 3)
    with pytest.raises(InputError, match=r"pt has values that repeat.*--group"):
        read(thrice, **options)
    with pytest.raises(InputError, match="pt has values that repeat"):
        read(thrice.assign(id=range(180)), **options)
    assert read(thrice, **options, group="pt").account["group"] == ["pt", 60]
    assert read(thrice, **options, exclude="pt").account["group"] == ["pt", 60]


def test_a_copy_of_the_outcome_with_gaps_is_left_out_or_if_forced_is_named(frame):
    frame["seen"] = (
        frame["event"].map({0: "alive", 1: "dead"}).mask(frame.index % 8 == 0, "unknown")
    )
    assert "seen" not in read(frame).X
    forced = read(frame, covariates=["age", "seen"])
    assert forced.account["suspect"] == [["seen", "it gives the outcome away"]]


def test_first_rows_are_counted_and_never_those_of_sites(frame):
    twice = pd.concat([frame.assign(id=range(60))] * 2)
    assert read(twice).first_rows.account["first_rows"] == [60, frame["event"].sum()]
    with pytest.raises(InputError, match="stage has only 3 values"):
        _ = read(twice, group="stage").first_rows


def test_a_job_reads_the_same_rows_again(frame):
    frame.assign(pair=frame.index // 2).to_csv("cohort.csv", index=False)
    by_site, by_patient = (read("cohort.csv", group=name) for name in ("stage", "pair"))
    for cohort in (by_site, by_patient, by_patient.first_rows):
        again, arguments = cohort.__reduce_by_reference__()
        assert again(*arguments) == cohort


def test_a_cause_of_death_with_gaps_is_left_out_but_a_year_of_entry_is_not():
    generator = np.random.default_rng(0)
    year, failure = generator.integers(2005, 2020, 900), generator.exponential(300, 900)
    event = failure < 2022 - year
    cause = np.where(event & (np.arange(900) % 10 > 0), "cancer", "none")
    table = pd.DataFrame({"year": year, "cause": cause, "event": event})
    cohort = read(table.assign(time=np.minimum(failure, 2022 - year)))
    assert cohort.account["left_out"] == [("cause", "it gives the outcome away")]


def test_a_stage_that_all_die_of_is_kept():
    stage = np.repeat(["I", "II", "III", "IV"], [120, 70, 50, 60])
    event = (stage == "IV") | (np.arange(300) % 20 == 0)
    table = pd.DataFrame({"stage": stage, "event": event, "time": 1 + np.arange(300) % 7})
    assert list(read(table).X) == ["stage"]
