"""Options, reading, checks and splits are steps that follow one another."""

import pickle
from dataclasses import fields

import pytest
from role_helpers import OUTCOME, tied_table

from simstudy import Scenario, Study
from simstudy.cli.tables import ComparisonOptions, TableArguments
from simstudy.core.errors import InputError
from simstudy.core.spec import plain
from simstudy.sources.table import tables
from simstudy.sources.table.checks import cells
from simstudy.sources.table.checks.findings import (
    AfterBaseline,
    DoubtError,
    DoubtfulColumn,
    Useless,
    WrongLayout,
)
from simstudy.sources.table.checks.review import Review, reviewing
from simstudy.sources.table.options import TableOptions
from simstudy.sources.table.outcomes import reader_of
from simstudy.sources.table.resampling import SCHEMES, Resampling
from simstudy.sources.table.roles.stated import read_table


def table_of(frame, **options):
    return read_table(TableOptions(table=frame, **OUTCOME, **options))


def finding(*found):
    return lambda table: iter(found)


def test_options_are_validated_without_their_table():
    spec = Resampling(table="absent.csv", **OUTCOME)
    with pytest.raises(InputError, match=r"^data: there is no table"):
        Study(data=spec)


@pytest.mark.parametrize("outcome", [{}, {"outcome": "survival"}])
def test_a_bad_pilot_is_refused_at_once_under_its_field(outcome):
    with pytest.raises(InputError, match=r"^pilot: there is no table"):
        Scenario(pilot={"table": "absent.csv", **OUTCOME}, n_train=100, **outcome)


def test_a_table_is_read_once(monkeypatch):
    calls, interpret = [], tables.interpret
    monkeypatch.setattr(tables, "interpret", lambda *x: calls.append(x) or interpret(*x))
    tied_table().to_csv("once.csv", index=False)
    study = Study(data={"table": "once.csv", **OUTCOME})
    assert Study(data=study.data.replace(folds=3)).facts().cohort.rows == 200
    assert len(calls) == 1


def test_a_rare_value_is_withheld_wherever_the_options_are_stored():
    frame = tied_table().astype({"stage": object})
    frame.to_csv("first.csv", index=False)
    frame.loc[3, "stage"] = "Zanzibar"
    frame.to_csv("second.csv", index=False)
    options = {"missing": "stage=Zanzibar", **OUTCOME}
    for spec in (
        Resampling(table="second.csv", **options),
        Resampling(table="first.csv", test="second.csv", **options),
        Scenario(pilot={"table": "second.csv", **options}, n_train=100).pilot,
    ):
        assert plain(spec)["missing"][0].startswith("stage=withheld-")
        assert b"Zanzibar" not in pickle.dumps([spec, spec.cohorts])
        assert plain(pickle.loads(pickle.dumps(spec))) == plain(spec)


def test_a_check_changes_nothing_and_the_review_takes_the_safe_reading():
    frame = tied_table()
    frame.loc[3, "age"] = 999
    table = table_of(frame)
    rows = reader_of(table.options).read(table)
    review = Review(table)
    assert review.run(cells.of_a_covariate, "age", table.contents.numbers("age").values, rows)
    assert review.doubts[0].safe == {"missing": ("age=999",)}
    assert review.table.contents.numbers("age").values.isna().sum() == frame["age"].isna().sum() + 1
    assert table.contents.numbers("age").values.max() == 999


def test_a_finding_refuses_or_leaves_out_or_suspects():
    review = Review(table_of(tied_table(), keep=["age"]))
    review.run(
        finding(
            AfterBaseline("age", "late", "Keep it."),
            AfterBaseline("nodes", "late", "Keep it."),
            Useless("stage", "constant"),
        )
    )
    assert review.suspect == {"age": "late"}
    assert [doubt[:3] for doubt in review.doubts] == [
        ("nodes", "late. Keep it.", {"exclude": ("nodes",)})
    ]
    assert review.left_out["stage"] == "constant"
    assert review.table.used_columns == ["age", "marker"]


def test_a_wrong_layout_comes_first_and_ends_the_checks():
    found = (
        DoubtfulColumn("age", "odd"),
        WrongLayout("stage", "stacked"),
        DoubtfulColumn("nodes", ""),
    )
    with pytest.raises(DoubtError) as caught, reviewing(table_of(tied_table())) as review:
        review.run(finding(*found))
    assert [doubt.column for doubt in caught.value.doubts] == ["stage", "age"]
    assert not caught.value.changes


def test_every_option_of_a_table_is_an_option_of_the_command_line():
    options = {each.name for group in (TableArguments, ComparisonOptions) for each in fields(group)}
    assert set(Resampling.model_fields) <= {
        name.replace("landmarks", "landmark") for name in options
    }


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.__name__)
def test_a_scheme_takes_the_fields_that_it_declares_and_no_other(scheme):
    values = {"resampling": scheme.name, "test": "other.csv", "centre": "stage"}
    options = {"table": "absent.csv", scheme.chosen_by: values[scheme.chosen_by], **OUTCOME}
    for field, value in {"folds": 3, "test_share": 0.5, "repeats": 2}.items():
        if field in scheme.fields:
            assert getattr(Resampling(**options, **{field: value}), field) == value
        else:
            with pytest.raises(InputError, match=f"^{field}: does not apply to .*{scheme.name}$"):
                Resampling(**options, **{field: value})
