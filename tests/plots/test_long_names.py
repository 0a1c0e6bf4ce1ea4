"""The figures of `explore`, for a table whose columns are named as in a case report form."""

import pytest
from helpers import clinic
from test_plots import collisions

import simstudy
from simstudy import plots
from simstudy.plots.styles import house_style

NAMES = {
    "age": "Age at the first histologically confirmed diagnosis of invasive cancer (years)",
    "nodes": "Number of axillary lymph nodes that were involved at the primary operation",
    "receptor": "progesterone_receptor_concentration_in_the_primary_tumour_fmol_per_mg",
    "size": "Pathological size of the tumour by the eighth edition of the TNM classification",
    "treated": "Received adjuvant endocrine therapy within eight weeks of the operation",
}


@pytest.fixture(scope="module")
def found():
    table = clinic(600).assign(ward=["east", "west"] * 300).rename(columns=NAMES)
    return simstudy.explore(table, time="days", event="relapsed", progress=False)


@pytest.mark.parametrize("plot", ["forest_errors", "dependence", "interactions", "tree"])
def test_long_names_neither_overlap_nor_are_cut_off(found, plot):
    with house_style():
        assert collisions(getattr(plots, plot)(found)) == []
