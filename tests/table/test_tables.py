import csv
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import DATA, cli, reference

import simstudy
from simstudy import InputError
from simstudy.sources.table.tables import TableSpec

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
    assert np.array_equal(one.response.array, other.response.array)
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
    assert (cohort.response.array["time"].tolist(), cohort.X["x"].tolist()) == (
        [2, 60],
        [1.234, 2.5],
    )


@pytest.mark.parametrize(
    "change, message",
    [
        (lambda f: f.assign(event=f["event"] + 1), r"holds 1 \(.*, 2 \(.*--event-value"),
        (
            lambda f: f.assign(event=f["event"].mask(f.index == 0, 2)),
            r"holds 0 .*, 1 .*, 2 \(1 row\).*--event-value",
        ),
        (
            lambda f: f.assign(time=f["time"].mask(f.index == 4, -1)),
            r"time: row 5 \(line 6 of the file\) has '-1'",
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


def test_no_row_vanishes_silently(frame):
    frame.loc[0, "time"], frame.loc[7, "time"] = 0, np.nan
    cohort = read(frame)
    assert (
        len(cohort.response.array),
        cohort.response.array["time"][0],
        cohort.summary.without_outcome,
    ) == (59, 0, 1)
    assert ("marker", "number", 1) in cohort.summary.covariates


def test_a_file_that_is_no_table_is_refused():
    Path("picture.xlsx").write_bytes(b"\x89PNG" + bytes(range(256)))
    with pytest.raises(InputError, match="cannot read"):
        read("picture.xlsx")
    with pytest.raises(InputError, match="line 3 has 4 cells"):
        from_text("time,event,x\n1,1,2\n2,0,3,5\n")


def test_a_minus_beside_a_plus_is_a_result(frame):
    signs = {"er": np.resize(["+", "-"], 60), "her2": np.resize(["++", "–", "+"], 60)}
    described = from_text(frame.assign(**signs).to_csv(index=False)).summary.covariates
    assert described[-2:] == [("er", "factor: -, +", 0), ("her2", "factor: -, +, ++", 0)]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16", "utf-8-sig"])
@pytest.mark.parametrize("word", ["Décédé", "Müller", "año", "≥", "Œdème", "5 µg"])
def test_one_accented_word_is_not_garbled(frame, encoding, word):
    word = word.replace("≥", "±") if encoding == "cp1252" else word
    table = frame.assign(kind=np.resize([word, "other"], 60))
    assert word in from_text(table.to_csv(index=False), encoding).schema["kind"]


def test_levels_keep_their_own_characters(frame):
    stages = ["Stage Ⅱ", "Stage Ⅲ"]
    table = frame.assign(stage=np.resize(stages, 60))
    assert list(from_text(table.to_csv(index=False)).schema["stage"]) == stages


def test_an_accent_deep_in_a_long_file_decides_the_encoding(frame):
    table = pd.concat([frame[["time", "event"]]] * 200, ignore_index=True).assign(
        x=np.random.default_rng(0).random(12_000)
    )
    table["kind"] = np.where(table.index < 11_990, "plain", "Décédé")
    assert "Décédé" in from_text(table.to_csv(index=False), "cp1252").schema["kind"]


def test_another_encoding_is_stated_and_the_message_names_the_one_used(frame):
    text = frame.rename(columns={"time": "время", "age": "возраст"}).to_csv(index=False)
    with pytest.raises(InputError, match=r"(?s)was read as .*--encoding"):
        from_text(text, "cp1251", time="время")
    Path("russian.csv").write_bytes(text.encode("cp1251"))
    assert "возраст" in read("russian.csv", time="время", encoding="cp1251").X
    with pytest.raises(InputError, match="unknown encoding 'klingon'"):
        read("russian.csv", encoding="klingon")


@pytest.mark.parametrize("mark", ["[Not Available]", "[Unknown]", "'--", "unknown", "#DIV/0!"])
def test_a_registrys_missing_values(frame, mark):
    gappy = frame.assign(age=frame["age"].mask(frame.index == 2))
    assert_same_patients(from_text(gappy.to_csv(index=False, na_rep=mark)), read(gappy))


def test_stated_missing_values_apply_everywhere_or_to_one_column(frame):
    frame = frame.astype({"age": float, "nodes": float})
    frame.loc[[1, 2], ["age", "nodes"]] = 77.5
    assert read(frame, missing="77.5,other").X[["age", "nodes"]].isna().sum().tolist() == [2, 2]
    assert read(frame, missing="AGE=77.5").X[["age", "nodes"]].isna().sum().tolist() == [2, 0]


@pytest.mark.parametrize(
    "rows",
    [
        ["age_at_diagnosis,n_pos,biomarker,ajcc,days,vital", "CDE:1,CDE:2,CDE:3,CDE:4,CDE:5,CDE:6"],
        ["years,,ng/ml,,months,"],
        ["#NUMBER,NUMBER,NUMBER,STRING,NUMBER,NUMBER", "#1,1,1,1,1,1"],
    ],
)
def test_extra_header_rows_are_no_patients(frame, rows):
    header, *body = frame.to_csv(index=False).splitlines()
    cohort = from_text("\n".join([header, *rows, *body]))
    assert_same_patients(cohort, read(frame))
    assert cohort.summary.extra_headers == len(rows)


def test_extra_header_rows_above_words_alone():
    body = ["Alive\tA\tNeg", "Dead\tB\tPos", "Dead\tA\tPos", "Alive\tB\tPos", "Dead\tA\tNeg"] * 6
    header = ["vital_status\trace\ter", "vital_status\trace_list\ter_status", "ID:5\tID:7\tID:9"]
    cohort = from_text("\n".join(header + body), outcome="vital_status", positive="Dead")
    assert (cohort.summary.rows, cohort.summary.events) == (30, 18)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.bz2", "csv.xz", "zip"])
def test_compressed_tables(frame, suffix):
    frame.to_csv(f"cohort.{suffix}", index=False)
    assert_same_patients(read(f"cohort.{suffix}"), read(frame))


def test_a_table_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("simstudy.sources.table.reading.formats.MAX_BYTES", 10**6)
    with zipfile.ZipFile("large.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("large.csv", "time,event,x\n" + "1,1,1\n" * 10**6)
    with pytest.raises(InputError, match="more than the limit of 1 MB"):
        read("large.zip")


def test_sas_files(frame):
    import pyreadstat

    pyreadstat.write_xport(frame, "cohort.xpt")
    assert_same_patients(read("cohort.xpt"), read(frame))
    assert_same_patients(read(DATA / "cohort.sas7bdat"), read(frame))


@pytest.fixture(params=["dta", "sav"])
def labelled(request, frame):
    import pyreadstat

    def save(columns, **labels):
        write = getattr(pyreadstat, f"write_{request.param}")
        write(frame.assign(**columns), f"labelled.{request.param}", variable_value_labels=labels)
        return f"labelled.{request.param}"

    return save


@pytest.mark.parametrize("options", [{}, {"event_value": 1}, {"event_value": "dead"}])
def test_a_status_goes_by_its_code_or_its_label(frame, labelled, options):
    path = labelled({}, event={0: "Alive", 1: "Dead"})
    assert_same_patients(read(path, **options), read(frame))


def test_labels_outweigh_codes_that_run_the_other_way(frame, labelled):
    path = labelled({"event": 1 - frame["event"]}, event={0: "Dead", 1: "Alive"})
    assert_same_patients(read(path), read(frame))


def test_labelled_covariates(labelled):
    columns = {
        "site": np.resize([3, 1, 2], 60),
        "pain": np.resize(np.arange(11), 60),
        "income": np.resize([*range(10, 29), 98], 60),
    }
    labels = {
        "site": {1: "West", 2: "Other", 3: "Other"},
        "pain": {0: "none", 10: "worst"},
        "income": {98: "Refused"},
    }
    X = read(labelled(columns, **labels)).X
    assert list(X["site"].cat.categories) == ["West", "Other (2)", "Other (3)"]
    assert X["pain"].tolist() == columns["pain"].tolist()
    assert (X["income"].max(), X["income"].isna().sum()) == (28, 3)


def test_single_precision_keeps_its_decimals(frame):
    frame.assign(time=np.float32(5.1)).to_stata("single.dta", write_index=False)
    assert set(read("single.dta").response.array["time"]) == {5.1}


def test_a_name_with_a_comma_is_one_column(frame):
    frame.rename(columns={"age": "age, years"}).to_csv("cohort.csv", index=False)
    options = ["--time", "time", "--event", "event", "--exclude", "nodes,stage"]
    done = cli("explore", "cohort.csv", *options, "--exclude", "age, years")
    assert done.stdout.count("as asked") == 3


@pytest.mark.parametrize("column", ["time", "size"])
def test_a_number_too_large_to_compute_with_is_refused(column):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"time": rng.exponential(size=60), "event": [0, 1] * 30, "size": rng.normal(size=60)}
    )
    frame.loc[3, column] = 1e308
    with pytest.raises(InputError, match=f"{column}: .*row 4"):
        TableSpec.read({"table": frame, "time": "time", "event": "event"})


@pytest.mark.parametrize("decimal", [".", ","])
def test_a_clean_text_is_read_at_once_as_it_would_be_row_by_row(frame, decimal):
    frame["note"] = np.resize(['say "a"; b', "two\nlines", "c"], len(frame))
    text = frame.to_csv(index=False, sep=";", decimal=decimal, na_rep="NA")
    assert from_text(text) == from_text(f"{text};;\nTotal;1\n") == read(frame)
    header = text.partition("\n")[0]
    assert from_text(f'"A title\nof two lines"\n{text}{header}\n') == read(frame)


def test_labels_that_are_equal_as_numbers_stay_apart(frame):
    frame["patient"] = [f"{1 + row // 12}.{1 + row % 12}" for row in range(len(frame))]
    frame["dose"] = np.resize(["1.1", "1.10", "01"], len(frame))
    cohort = from_text(frame.to_csv(index=False), group="patient", factors="dose")
    assert cohort.response.cluster is None
    assert set(cohort.schema["dose"]) == {"1.1", "1.10", "01"}


def test_a_line_may_be_longer_than_the_usual_limit_of_a_cell(frame):
    frame["notes"] = ["x" * 200_000, *[""] * (len(frame) - 1)]
    assert len(from_text(frame.to_csv(index=False), exclude="notes").X) == len(frame)


def test_a_condition_with_a_decimal_comma_is_one_value(frame):
    text = frame.assign(dose=np.resize(["1", "1,5", "5"], len(frame))).to_csv(sep=";", index=False)
    assert len(from_text(text, where="dose=1,5").X) == len(frame) / 3


def test_a_decimal_comma_anywhere_makes_a_point_part_the_thousands():
    rows = 30_000
    cells = np.random.default_rng(0).integers(1_000, 9_999, (rows, 2))
    table = pd.DataFrame({"time": cells[:, 0], "event": cells[:, 1] % 2, "crp": ""})
    table["wbc"] = [f"{each // 1000}.{each % 1000:03}" for each in cells[::-1, 1]]
    table.loc[rows - 20 :, "crp"] = [f"{each},5" for each in range(20)]
    assert from_text(table.to_csv(sep=";", index=False)).X["wbc"].min() >= 1_000


def test_levels_that_are_equal_as_numbers_stay_apart_in_conditions_and_new_rows(frame):
    frame["code"] = np.resize(["1.1", "1.10", "1.2"], len(frame))
    frame[["time", "event", "code"]].to_csv("codes.csv", index=False)
    assert len(read(frame, factors="code", where="code=1.10").X) == len(frame) / 3
    model = simstudy.fit("codes.csv", "cox", factors="code", **OUTCOME)
    assert len(set(model.predict(frame[:3]))) == 3
    with pytest.raises(InputError, match=r"1\.100"):
        model.predict(pd.DataFrame({"code": ["1.100"]}))
    with pytest.raises(InputError, match="a level that"):
        model.predict(pd.DataFrame({"code": [1.1]}))
