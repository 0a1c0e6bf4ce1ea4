"""Which rows and columns of a table are used, and what is stored of the options that choose."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from helpers import cli, clinic
from role_helpers import doubts_of, read, safely

import simstudy
from simstudy import InputError, Scenario, Study, tables
from simstudy.core.spec import plain
from simstudy.sources.table.reading import contents

OUTCOME = {"time": "time", "event": "event"}
OPTIONS = ("--time", "time", "--event", "event", "--models", "cox", "--jobs", 1, "--out", "out")


def cohort_table(rows=120, seed=0):
    table = clinic(rows, seed).rename(columns={"days": "time", "relapsed": "event"})
    return table[["time", "event", "age", "receptor", "size", "treated"]]


@pytest.fixture
def frame():
    return cohort_table()


def stacked(frame):
    first = frame.assign(USUBJID=[f"S-{number}" for number in frame.index], PARAMCD="OS")
    second = first.assign(time=np.ceil(first["time"] * first["age"] / 100), PARAMCD="PFS")
    return pd.concat([second, first], ignore_index=True)


def stored_text(folder="out"):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return "".join(path.read_bytes().decode(errors="replace") for path in files)


def test_a_row_for_each_endpoint_offers_every_endpoint_and_chooses_none(frame):
    error = doubts_of(stacked(frame), covariates=["age"])
    assert "--where PARAMCD=OS or --where PARAMCD=PFS" in str(error)
    assert not error.changes


@pytest.mark.parametrize("where", ["PARAMCD=OS", "paramcd = os", {"PARAMCD": "OS"}])
def test_where_picks_the_rows_before_anything_is_judged(frame, where):
    table = stacked(frame).astype({"age": object})
    table.loc[0, ["age", "time"]] = ["sixty-2", -1]
    assert read(table, where=where) == read(frame)


@pytest.mark.parametrize(
    "where",
    [
        ["size=small", "dose=1", "size=LARGE"],
        "size=small,large,dose=1.0",
        {"size": ["small", "large"], "dose": 1.0},
        {"size": ["small", "large"], "note": None},
        ["size=small,large", "site=Leeds, UK"],
    ],
)
def test_values_of_one_column_are_alternatives_and_all_columns_must_hold(frame, where):
    odd = frame.index % 2
    table = frame.assign(
        dose=odd, note=np.where(odd, "", "x"), site=np.where(odd, "Leeds, UK", "Leeds")
    )
    chosen = table[(table["size"] != "medium") & (odd == 1)]
    assert read(table, where=where) == read(chosen)


@pytest.mark.parametrize("value", ["Y", "yes", True, 1])
def test_where_finds_a_flag_in_any_spelling(frame, value):
    assert read(frame, where={"treated": value}) == read(frame[frame["treated"] == "Y"])


def test_where_takes_a_label_or_its_code(frame):
    table = frame.assign(arm=pd.Categorical(np.resize(["control", "drug"], 120)))
    table.to_stata("t.dta", write_index=False)
    assert read("t.dta", where="arm=Drug") == read("t.dta", where="arm=1") == read(frame[1::2])


@pytest.mark.parametrize(
    "options, message",
    [
        ({"where": "siez=small"}, "where: the table has no column 'siez'. Did you mean 'size'"),
        ({"where": "size=smal"}, "no row has 'smal' in size. Did you mean 'small'"),
        ({"where": "small"}, "should be COLUMN=VALUE"),
        ({"where": {"size": []}}, "no value of size"),
        ({"where": ["size=small", "copy=large"]}, "no row meets all"),
        ({"missing": "agee=999"}, "missing: the table has no column 'agee'. Did you mean 'age'"),
    ],
)
def test_a_condition_that_fits_nothing_is_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        read(frame.assign(copy=frame["size"]), **options)


def test_where_holds_for_a_test_table_and_is_reported(frame):
    stacked(frame).to_csv("first.csv", index=False)
    stacked(cohort_table(90, 1)).to_csv("second.csv", index=False)
    done = cli("compare", "first.csv", "--test", "second.csv", "--where", "PARAMCD=OS", *OPTIONS)
    for text in (done.stdout, Path("out/report.md").read_text()):
        assert "second.csv: 90 rows" in text
        assert text.count("Only the rows where PARAMCD is OS") == 2


def test_where_holds_for_pilots_and_covariates_and_changes_their_keys(frame):
    def source(field, size, **roles):
        stated = {"table": frame, "where": {"size": size}, "covariates": "age", **roles}
        return getattr(Scenario(**{field: stated}), field)

    for field, roles in {"pilot": OUTCOME, "covariates_from": {}}.items():
        small, medium = (source(field, size, **roles) for size in ("small", "medium"))
        assert len(small.cohort.X) == (frame["size"] == "small").sum()
        assert small.__fingerprint__() != medium.__fingerprint__()


def test_no_stated_value_of_a_few_patients_is_stored(frame):
    table = frame.assign(site=np.resize([1, 2], 120))
    table.loc[3, "age"], table.loc[4, "site"], table.loc[6, "age"] = 104.123456, 271828, 103.98765
    table.loc[6, "site"] = 3
    table.to_csv("t.csv", index=False)
    stated = ("--missing", "age=104.123456,age=103.98765", "--where", "site=1,2,271828")
    done = cli("compare", "t.csv", *stated, "--exclude", "site", "--repeats", 1, *OPTIONS)
    assert "site is 1 or 2 or a rarer value" in done.stdout
    assert not re.search(r"104\.123456|103\.98765|271828", stored_text())
    cli("replay", "out", "--model", "cox")  # the digests still find those cells


def test_a_rare_code_of_the_status_is_not_stored_and_still_finds_its_rows(frame):
    table = frame.assign(event=frame["event"].mask(frame.index == 0, 31415))
    data = Study(data={"table": table, "censored": [0, 31415], **OUTCOME}).data
    assert "31415" not in str(plain(data))
    assert data.replace(folds=3).cohort == data.cohort


def test_a_count_that_the_case_mix_withholds_is_in_no_other_table(frame):
    first, second = frame.copy(), cohort_table(150, 1)
    for table in (first, second):
        table.loc[[1, 2], ["age", "size"]] = np.nan
    results = simstudy.compare(first, "out", test=second, models=["cox"], jobs=1, **OUTCOME)
    cells = tables.case_mix(results).set_index("Characteristic")
    assert list(cells.loc["age: missing"][:2]) == ["*", "*"]
    for level in ("small", "medium", "large"):
        assert all(re.fullmatch(r"\* \(\d+%\)", x) for x in cells.loc[f"size: {level}"][:2])
    assert re.search(r"\| age +\| number +\| +under 5", Path("out/report.md").read_text())
    assert not re.search(r'"number", ?2\]', str(results.attrs))


def wide(frame, columns=1_200):
    values = np.random.default_rng(0).normal(size=(len(frame), columns)).round(3)
    return frame.join(pd.DataFrame(values).add_prefix("gene"))


def test_the_limit_on_columns_counts_those_in_use(frame, monkeypatch):
    monkeypatch.setattr("simstudy.sources.table.roles.stated.MAX_COLUMNS", 1_000)
    wide(frame).to_csv("wide.csv", index=False)
    assert read("wide.csv", covariates=["age", "size"]) == read(frame, covariates=["age", "size"])
    with pytest.raises(InputError, match=r"1,204 columns would be covariates.*--covariates"):
        read("wide.csv")


def test_an_unused_column_is_never_cleaned(frame, monkeypatch):
    cleaned = set()
    monkeypatch.setattr(contents, "tidy", lambda column: cleaned.add(column.name) or column)
    read(wide(frame, 100), covariates="age")
    assert cleaned == {"time", "event", "age"}


def test_an_unused_label_of_any_name_is_noticed_at_the_end_of_a_wide_table(frame):
    table = wide(frame, 100).assign(v7=[f"k{number}" for number in frame.index])
    doubts = doubts_of(pd.concat([table, table]), covariates="age").doubts
    assert [doubt.safe for doubt in doubts] == [{"group": "v7"}]


def with_namesakes(frame, name, first, second):
    return pd.concat([frame.assign(**{name: first}), pd.DataFrame({name: second})], axis=1)


def test_a_repeated_name_matters_only_if_its_column_would_be_used(frame):
    table = with_namesakes(frame, "score", frame.index % 7, frame.index % 5)
    assert read(table, exclude="score") == read(table, covariates=list(frame)[2:]) == read(frame)
    assert safely(table) == (["score"], read(frame))
    assert safely(table.assign(copy=frame["event"])) == (["copy", "score"], read(frame))
    with pytest.raises(InputError, match="two columns are named 'score'"):
        read(table, covariates="score")
    assert read(with_namesakes(frame, "form", "a", ["b"] * 120)) == read(frame)


def test_redcaps_labels_with_a_status_for_each_form(frame):
    statuses = ["Complete", "Incomplete", "Unverified"]
    forms = np.random.default_rng(0).choice(statuses, (2, 120))
    with_namesakes(frame, "Complete?", *forms).to_csv("t.csv", index=False, encoding="utf-8-sig")
    assert read("t.csv") == read(frame)


@pytest.mark.parametrize("at_close_out", [[], ["receptor"]])
def test_redcaps_longitudinal_layout_is_named(frame, at_close_out):
    later = ["time", "event", *at_close_out]
    events = {"baseline_arm_1": frame.drop(columns=later), "close_out_arm_1": frame[later]}
    table = pd.concat(events, names=["redcap_event_name", "record_id"]).swaplevel().sort_index()
    assert re.search("longitudinal.*REDCap.*by record_id", str(doubts_of(table)))


def test_one_model_by_its_name_and_covariates_from_a_frames_columns(frame):
    options = {"covariates": frame.columns[2:4], "folds": 2, "repeats": 1, "jobs": 1, **OUTCOME}
    assert list(simstudy.compare(frame, models="cox", **options)["model"]) == ["cox"]


class Streamed:
    """A frame of another library, as polars's is: all that it shares is Arrow's stream."""

    def __init__(self, frame):
        self.table = pa.table(frame)
        self.schema = dict(frame.dtypes)

    def __arrow_c_stream__(self, requested_schema=None):
        return self.table.__arrow_c_stream__(requested_schema)


@pytest.mark.parametrize("convert", [pa.table, Streamed, lambda f: f.set_index("age", drop=False)])
def test_other_frames(frame, convert):
    assert read(convert(frame)) == read(frame)


@pytest.mark.parametrize("name", ["~$a.xlsx", "~nobody_of_that_name.xlsx"])
def test_a_name_that_starts_with_a_tilde(frame, name):
    with pytest.raises(InputError, match="there is no table"):
        read(name)
    frame.to_excel(f"./{name}", index=False)
    assert read(name) == read(frame)
