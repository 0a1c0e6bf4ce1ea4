import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from invented import invented, with_effects, with_failures

from simstudy import tables
from simstudy.tables.table import supported_decimals

SIZES = {"n_train": [100, 1600]}


@pytest.mark.parametrize("sd, mean", [(0.1, 0.71), (0.01, 0.712), (0.001, 0.7123)])
def test_a_mean_is_rounded_at_the_first_digit_of_its_error(sd, mean):
    table = tables.summary(invented({"cox": 0.712345}, sd=sd, replicates=25))
    assert isinstance(table, pd.DataFrame)
    assert table[["Mean", "Monte Carlo SE", "Replicates"]].values.tolist() == [[mean, sd / 5, 25]]


@given(st.lists(st.floats(1e-8, 0.9), min_size=1))
def test_rounding_hides_less_than_the_typical_error_and_adds_no_two_digits(errors):
    step = 10.0 ** -supported_decimals(errors)
    assert np.median(errors) / 100.01 < step <= np.median(errors) * 1.0001


def test_latex_keeps_text_as_text_and_zeros_in_place():
    results = invented({"a_b & 50%": 0.7, "[x]~<\\": 0.65})
    lines = tables.summary(results)[["Model", "Mean", "Lower 95%"]].to_latex().splitlines()
    assert lines[0] == r"\begin{tabular}{lrr}"
    assert lines[2] == r"Model & Mean & Lower 95\% \\"
    assert lines[4] == r"a\_b \& 50\% & 0.700 & 0.695 \\"
    assert lines[5].startswith(r"{[}x]\textasciitilde{}\textless{}\textbackslash{} & 0.650")
    assert tables.summary(results).to_latex(escape=True) == tables.summary(results).to_latex()
    assert "a_b & 50%" in tables.summary(results).to_latex(escape=False)
    assert r"a\_b \& 50\% & 0.7 " in tables.summary(results).to_latex(float_format="%.1f")
    assert r"a\_b \& 50\% & 0.700" in tables.summary(results).set_index("Model").to_latex()


def test_a_spreadsheet_gets_numbers_and_no_formula():
    table = tables.summary(invented({"=1+1": 0.7, "a_b & 50%": 0.6}))
    assert table["Model"].tolist() == ["=1+1", "a_b & 50%"]
    table.to_excel("table.xlsx")
    for read in (pd.read_excel("table.xlsx"), pd.read_csv(io.StringIO(table.to_csv()))):
        assert read[["Model", "Mean"]].values.tolist() == [["'=1+1", 0.7], ["a_b & 50%", 0.6]]


def test_a_mean_says_how_many_replicates_it_rests_on():
    results = with_failures(invented({"cox": [0.6, 0.7], "rsf": 0.5}, SIZES), "rsf", range(20))
    results["c_index"].loc[{"model": "rsf", "replicate": 20}] = 0.5
    assert tables.by_model(results).values.tolist() == [
        [100, "0.600 (0.0022)", "0.500, n = 1"],
        [1600, "0.700 (0.0022)", "0.500, n = 1"],
    ]
    assert tables.summary(results)["Replicates"].tolist() == [20, 1, 20, 1]
    assert tables.statuses(results)["Failed"].tolist() == [0, 38]
    assert tables.reasons(results)["First at"].tolist() == ["100 patients, replicate 1"]


def test_differences_and_winners():
    results = invented({"cox": 0.7, "rsf": [0.6, 0.702], "oracle": 0.9}, SIZES)
    columns = ["Model", "Compared with", "Difference", "Lower 95%", "Upper 95%"]
    assert tables.differences(results)[columns].values.tolist() == [
        ["Random survival forest", "Cox", -0.1, -0.107, -0.093],
        ["Random survival forest", "Cox", 0.002, -0.005, 0.009],
    ]
    assert tables.winners(results)[["Best model", "Mean", "Lead", "Clear"]].values.tolist() == [
        ["Cox", 0.7, 0.1, "yes"],
        ["Random survival forest", 0.702, 0.002, "no"],
    ]
    derived = results.assign(error=1 - results["c_index"])
    assert "Win rate" not in tables.differences(derived, "error")
    assert tables.differences(derived, "error", better="lower")["Win rate"][0] == 0


def test_an_interval_stays_within_what_the_measure_can_be():
    assert tables.summary(invented({"cox": 0.999}))["Upper 95%"].tolist() == [1]


def test_effects_and_their_statistics():
    results = with_effects(invented({"cox": 0.7}, replicates=1000), bias=0.1)
    (row,) = tables.effects(results).to_dict("records")
    assert (row["Bias"], row["Coverage"]) == ("0.100 (0.0063)", "0.921 (0.0085)")
    assert tables.summary(results, "coverage")["Mean"].tolist() == [0.921]


def test_edited_results_make_tables():
    results = invented({"cox": [0.6, 0.7], "oracle": 0.8}, SIZES)
    assert tables.summary(results.sel(model="cox", n_train=100))["Mean"].tolist() == [0.6]
    renamed = results.assign_coords(model=["Training patients", "Truth"])
    assert tables.by_model(renamed).shape == (2, 3)
    assert tables.by_model(renamed, "c_index_gap").iloc[:, 1].tolist()[0] == "0.200 (0.0032)"
    assert tables.summary(results, "train_events")["Mean"].tolist() == [80, 80]
