"""What is said of a file that is not a whole study."""

from pathlib import Path

import pytest

from simstudy import InputError, Study, load_study


def test_a_table_is_sent_to_compare():
    Path("cohort.CSV").write_text("time,event\n1,0\n")
    with pytest.raises(InputError, match=r"is a table.*simstudy compare"):
        load_study("cohort.CSV")


def test_an_untitled_plan_is_called_one():
    plan = {"targets": {"c_index_gap": {"at_most": 0.02}}}
    assert Study({"covariates": 2, "linear": "x1"}, plan=plan).title == "Sample-size plan"
