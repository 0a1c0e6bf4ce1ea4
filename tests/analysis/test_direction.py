"""An analysis takes any variable, and never guesses which way it is better."""

import numpy as np
import pytest
import xarray as xr
from helpers import run, study

from simstudy import InputError, analysis
from simstudy.analysis.results import label_of, scalar_measures


def count_of_rows(test):
    return len(test.risk)


@pytest.fixture(scope="module")
def results():
    found = run(
        study(
            models={"cox": "cox", "null": "kaplan_meier"},
            sweep={"n_train": [200, 400, 800]},
            evaluate={
                "horizons": [3],
                "measures": ["brier"],
                "custom": {"rows": {"function": count_of_rows, "better": "lower"}},
            },
        )
    )
    with xr.set_options(keep_attrs=True):
        return found.assign(scaled=1 - found["brier"] / found["brier"].sel(model="null", drop=True))


@pytest.mark.parametrize(
    "analyse",
    [
        lambda results, name: analysis.winners(results, name),
        lambda results, name: analysis.contrasts(results, name),
        lambda results, name: analysis.crossover(results, "cox", "null", "n_train", name),
        lambda results, name: analysis.plateau(results, "n_train", measure=name),
    ],
)
def test_a_derived_variable_does_not_inherit_a_direction(results, analyse):
    assert results["scaled"].attrs["ideal"] == -np.inf
    for name in ("scaled", "seconds"):
        with pytest.raises(InputError, match=f"which values of {name} are better. Pass better="):
            analyse(results, name)
    with pytest.raises(InputError, match="better="):  # even under the name of another measure
        analyse(results.assign(auc=results["scaled"]), "auc")


def test_a_stated_direction_decides(results):
    assert (analysis.winners(results, "brier")["winner"] == "cox").all()
    for better, winner in (("higher", "cox"), ("lower", "null"), (0, "null"), (1, "cox")):
        assert (analysis.winners(results, "scaled", better=better)["winner"] == winner).all()
    with pytest.raises(InputError, match='better: should be "higher", "lower" or'):
        analysis.winners(results, "scaled", better="more")
    assert results["scaled"].attrs["ideal"] == -np.inf  # the user's Dataset is left alone


def test_only_the_studys_own_measures_keep_their_direction_and_label(results):
    assert set(scalar_measures(results)) == {"c_index", "brier", "rows"}
    assert [label_of(results, name) for name in ("brier", "scaled")] == ["Brier score", "scaled"]


def test_a_mean_needs_no_direction_and_a_variable_must_be_a_number(results):
    results = results.assign(good=results["c_index"] > 0.5)
    share = analysis.summarise(results, "good")["mean"]
    xr.testing.assert_allclose(share, results["good"].mean("replicate"))
    with pytest.raises(InputError, match="status is not a number"):
        analysis.summarise(results, "status")
    with pytest.raises(InputError, match="train_events has no dimension model"):
        analysis.contrasts(results, "train_events", better="higher")
