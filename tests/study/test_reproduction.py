"""The bundled studies against the published figures, and against the same experiments in R."""

from functools import cache

import numpy as np
import pytest
from helpers import reference, run
from scipy import stats

from simstudy import load_study
from simstudy.analysis import crossover
from simstudy.analysis.published import compare_published

pytestmark = pytest.mark.xdist_group("reproduction")


@cache
def results_of(name):
    return run(load_study(name))


def assert_same_means(pairs):
    """Welch's test of each pair of samples, at 1% for all of them together."""
    p_values = [stats.ttest_ind(ours, theirs, equal_var=False).pvalue for ours, theirs in pairs]
    assert min(p_values) > 0.01 / len(p_values)


@pytest.mark.parametrize("name", ["nonlinearity", "events", "calibration", "treatment-effect"])
def test_every_published_figure_agrees(name):
    table = compare_published(results_of(name))
    assert len(table) >= 8
    assert table["agrees"].tolist() == [True] * len(table)


def test_c_indices_and_their_gaps_agree_with_r():
    pairs = []
    for (name, share, rows), r in reference("c_index.csv").groupby(
        ["experiment", "nonlinearity", "n_train"]
    ):
        place = {"nonlinearity": {"nonlinearity": share}, "events": {"n_train": rows}}.get(name, {})
        ours = results_of(name)["c_index"].sel(place).to_pandas().T
        pairs += [(ours[model], r[model]) for model in ours]
        pairs += [
            (ours["oracle"] - ours[model], r["oracle"] - r[model]) for model in ours.columns[:3]
        ]
    assert len(pairs) == 84
    assert_same_means(pairs)


def test_deciles_agree_with_r():
    assert_same_means(
        (
            results_of("calibration")[f"calibration_{part}"].sel(
                model=model, decile=decile, horizon=3
            ),
            r[part],
        )
        for (model, decile), r in reference("calibration.csv").groupby(["model", "decile"])
        for part in ("predicted", "observed")
    )


def test_the_forest_passes_cox_between_a_tenth_and_a_quarter():
    flip = crossover(results_of("nonlinearity"), "rsf", "cox", "nonlinearity")
    assert flip["verdict"] == "flips"
    assert (np.diff([0.1, flip["lower"], flip["value"], flip["upper"], 0.25]) > 0).all()
