import json

import numpy as np
import pytest
import xarray as xr
from helpers import run, scenario
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import simstudy
from simstudy import analysis
from simstudy.analysis.published import compare_published


def results_of(values, names="ab", **levels):
    """Results whose C-index is `values`: swept fields by models by replicates."""
    dims = (*levels, "model", "replicate")
    study = {"models": {name: {"kind": "oracle" if name == "o" else "cox"} for name in names}}
    return xr.Dataset(
        {
            "c_index": (dims, values, {"ideal": np.inf}),
            "status": (dims, np.where(np.isnan(values), "failed", "ok")),
        },
        {**levels, "model": list(names), "replicate": 1 + np.arange(values.shape[-1])},
        {"study": json.dumps(study)},
    )


def with_lead(lead, levels, seed=0, sd=0.1, replicates=20):
    """Model a leads b by `lead`, with noise that the cells of a replicate largely share."""
    generator = np.random.default_rng(seed)
    noise = sd * (
        generator.normal(size=replicates) + 0.5 * generator.normal(size=(len(lead), replicates))
    )
    return results_of(np.stack([np.c_[lead] + noise, 0 * noise], axis=1), x=levels)


def many_studies(lead, levels, count=400, sd=0.1):
    """Independent results, along a dimension `study`."""
    generator = np.random.default_rng(0)
    shape = (count, len(levels), 20)
    errors = generator.normal(size=(count, 1, shape[-1])) + 0.5 * generator.normal(size=shape)
    own = np.c_[lead] + sd * errors
    return results_of(np.stack([own, 0 * own], axis=2), study=range(count), x=levels)


def with_figures(results, *figures):
    stated = {"published": {"replicates": 1, "figures": list(figures)}}
    return results.assign_attrs(study=json.dumps(json.loads(results.attrs["study"]) | stated))


def test_summaries_agree_with_scipy():
    values = np.random.default_rng(0).normal(size=(2, 30))
    values[0, :4] = np.nan
    results = results_of(values, names="ao")
    summary, paired = (
        analysis.summarise(results).sel(model="a"),
        analysis.contrasts(results).sel(model="a", versus="o"),
    )
    assert summary["n"] == paired["n"] == 26
    assert summary["mcse"] == pytest.approx(stats.sem(values[0, 4:]))
    assert_allclose(
        [paired["lower"], paired["upper"]], stats.ttest_rel(*values[:, 4:]).confidence_interval()
    )
    wilson = stats.binomtest(int((values[0] > values[1]).sum()), 26).proportion_ci(method="wilson")
    assert_allclose([paired["win_lower"], paired["win_upper"]], wilson)
    assert analysis.oracle_gap(results)["mean"].sel(model="a") == pytest.approx(
        -paired["mean"].item()
    )


def test_no_wins_still_have_an_interval_and_the_ideal_decides_who_wins():
    values = np.array([[1.3] * 20, [0.9] * 20])
    for ideal, rate in ((np.inf, 1), (-np.inf, 0), (1, 0)):
        paired = analysis.contrasts(results_of(values), better=ideal).sel(model="a", versus="b")
        assert paired["win_rate"] == rate
        assert paired["win_upper"] - paired["win_lower"] == pytest.approx(0.1611, abs=1e-4)


def test_effect_performance_follows_morris():
    generator = np.random.default_rng(0)
    estimate, se = generator.normal(0.4, 0.2, 500), generator.uniform(0.15, 0.25, 500)
    results = xr.Dataset(
        {
            "estimate": ("replicate", estimate),
            "std_error": ("replicate", se),
            "true_effect": ("effect", [0.5, np.nan]),
        }
    )
    ours = analysis.effect_performance(results)
    coverage, model_se = (abs(estimate - 0.5) <= 1.959964 * se).mean(), np.sqrt((se**2).mean())
    expected = {
        "bias": (estimate.mean() - 0.5, stats.sem(estimate)),
        "empirical_se": (estimate.std(ddof=1), estimate.std(ddof=1) / np.sqrt(998)),
        "model_se": (model_se, np.sqrt((se**2).var(ddof=1) / (2000 * model_se**2))),
        "mse": (((estimate - 0.5) ** 2).mean(), stats.sem((estimate - 0.5) ** 2)),
        "coverage": (coverage, np.sqrt(coverage * (1 - coverage) / 500)),
    }
    for name, pair in expected.items():
        assert_allclose([ours.isel(effect=0)[each] for each in (name, f"{name}_mcse")], pair)
    assert all(ours[name][1].isnull() for name in ("bias", "mse", "coverage"))
    assert ours["power"] == (abs(estimate) > 1.959964 * se).mean()


def test_instability_and_its_jackknife():
    predicted = np.random.default_rng(0).random((12, 5))
    results = xr.Dataset(
        {
            "panel_predicted": (("replicate", "patient"), predicted),
            "panel_true": ("patient", np.full(5, 0.5)),
        }
    )
    left_out = [np.delete(predicted, row, 0).std(0, ddof=1).mean() for row in range(12)]
    ours = analysis.instability(results)
    assert_allclose(
        [ours["instability"], ours["mcse"]],
        [predicted.std(0, ddof=1).mean(), np.sqrt(11) * np.std(left_out)],
    )


def test_a_crossovers_interval_covers_as_often_as_it_claims():
    levels = np.linspace(0, 1, 6)
    flips = analysis.crossover(many_studies(levels - 0.37, levels), "a", "b", "x")
    assert (flips["verdict"] == "flips").all()
    assert (flips["ahead"] == "a").all()
    assert 0.94 <= ((flips["lower"] <= 0.37) & (flips["upper"] >= 0.37)).mean() <= 0.99


@pytest.mark.parametrize(
    "lead, levels, verdict, ahead, value, flips",
    [
        ([1, 2, 3], [0, 1, 2], "no flip", "a", np.nan, 0),
        ([-3, -1, 1], [2, 1, 0], "flips", "b", 0.5, 1),
        ([-1, 1, 2, 3], [100, 400, 1600, 6400], "flips", "a", 200, 1),
        ([-1, 1, -5, -5], [0, 1, 2, 3], "flips", "a", 0.5, 2),
        ([np.nan, -1, np.nan, 1], [0, 1, 2, 3], "flips", "a", np.nan, 1),
        ([-3, -1, np.nan, 1], [0, 1, 2, 3], "flips", "a", 2, 1),
        ([np.nan, np.nan, 1], [0, 1, 2], "no data", "", np.nan, 0),
    ],
)
def test_crossover_verdicts(lead, levels, verdict, ahead, value, flips):
    flip = analysis.crossover(with_lead(lead, levels, sd=1e-4), "a", "b", "x")
    assert (flip["verdict"], flip["ahead"], flip["flips"]) == (verdict, ahead, flips)
    assert_allclose(flip["value"], value, rtol=1e-3)


def test_a_crossovers_interval_allows_for_a_curve_between_coarse_levels():
    levels = np.linspace(0, 1, 4)
    flip = analysis.crossover(with_lead(levels**2 - 0.25, levels, sd=1e-3), "a", "b", "x")
    assert flip["value"] < 0.48
    assert flip["lower"] < 0.5 < flip["upper"]


def test_a_flip_within_the_noise_is_unclear_and_open_ended():
    results = with_lead([0, 1, 2], [0, 1, 2])
    results["c_index"][0, 0] -= results["c_index"][0, 0].mean() + 0.001
    flip = analysis.crossover(results, "a", "b", "x")
    assert (flip["verdict"], flip["ahead"], flip["lower"]) == ("unclear", "a", -np.inf)


def test_winners_mark_ties_and_pass_over_the_unscored():
    results = with_lead([-1, 0, 1, np.nan], [0, 1, 2, 3])
    results["c_index"][1, 0] -= results["c_index"][1, 0].mean() - 0.001
    best = analysis.winners(results)
    assert best["winner"].values.tolist() == ["b", "a", "a", "b"]
    assert best["tied"].values.tolist() == [False, True, False, False]


def test_a_published_figure_is_judged_by_the_error_of_both_sides():
    results = with_lead([0.5], [1], sd=0.01, replicates=100)
    figures = [{"model": "a", "value": 0.52, "replicates": count} for count in (1, 100)]
    table = compare_published(with_figures(results, *figures))
    assert table["agrees"].tolist() == [True, False]
    assert_allclose(
        table["se"], results["c_index"][0, 0].std(ddof=1).item() * np.sqrt([1.01, 0.02])
    )


@pytest.mark.parametrize("replicates, verdict", [(2, "inconclusive"), (20, "agrees")])
def test_a_wide_tolerance_is_shown_and_is_no_agreement(replicates, verdict):
    results = with_lead([0.7], [1], sd=0.01, replicates=replicates)
    figure = {"model": "a", "value": 0.7, "replicates": 20}
    (row,) = compare_published(with_figures(results, figure)).to_dict("records")
    assert row["verdict"] == verdict
    assert row["tolerance"] == pytest.approx(stats.t.ppf(0.995, replicates - 1) * row["se"] + 5e-4)
    far = figure | {"value": 0.7 + 2 * row["tolerance"]}
    assert compare_published(with_figures(results, far))["verdict"].item() == "differs"


def test_five_wins_do_not_confirm_a_published_win_rate():
    figure = {"model": "a", "minus": "b", "statistic": "win_rate", "value": 1, "replicates": 1000}
    verdicts = [
        compare_published(with_figures(with_lead([1], [1], replicates=count), figure))["verdict"]
        for count in (5, 100)
    ]
    assert [each.item() for each in verdicts] == ["inconclusive", "agrees"]


@pytest.mark.parametrize("levels", [[100, 1000, 5000], [100, 2500, 5000], [50, 100, 1000, 5000]])
def test_a_coarse_grids_interval_holds_the_flip_of_a_learning_curve(levels):
    lead = 0.01 * (1 - 347 / np.array(levels))
    flip = analysis.crossover(with_lead(lead, levels, sd=5e-4), "a", "b", "x")
    assert 100 <= flip["lower"] < 347 < flip["upper"] <= min(each for each in levels if each > 347)


def test_two_levels_give_only_the_bracket():
    flip = analysis.crossover(with_lead([-0.025, 0.009], [100, 5000], sd=5e-4), "a", "b", "x")
    assert flip["verdict"] == "flips"
    assert np.isnan(flip["value"])
    assert [flip[each] for each in ("lower", "upper", "left", "right")] == [100, 5000] * 2


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(1.05, 3.95), st.floats(-4, 4).filter(lambda bend: abs(bend) > 0.01))
def test_the_interval_holds_the_zero_of_any_curve_that_bends_one_way(zero, bend):
    levels = np.arange(5.0) + 0.5
    lead = np.expm1(bend * (levels - zero)) / bend
    flip = analysis.crossover(with_lead(lead, levels, sd=1e-9), "a", "b", "x")
    assert flip["lower"] <= zero <= flip["upper"]


def test_a_straight_lead_gets_fiellers_interval():
    noise = np.random.default_rng(0).normal(size=(3, 30))
    lead = np.c_[[-0.4, 0.6, 1.6]] + 0.3 * (noise - noise.mean(axis=1, keepdims=True))
    flip = analysis.crossover(results_of(np.stack([lead, 0 * lead], 1), x=[0, 1, 2]), "a", "b", "x")
    for limit in (flip["lower"].item(), flip["upper"].item()):
        between = (1 - limit) * lead[0] + limit * lead[1]
        assert stats.ttest_1samp(between, 0).pvalue == pytest.approx(0.05, abs=0.007)


def test_one_map_of_equal_models_in_twenty_has_a_clear_winner():
    maps = np.random.default_rng(0).normal(size=(200, 3, 3, 2, 20))
    clear = [
        not analysis.winners(results_of(each, x=range(3), z=range(3)))["tied"].all()
        for each in maps
    ]
    assert 0.01 <= np.mean(clear) <= 0.09  # cell by cell, it would be 37%


def test_levels_where_two_models_are_equal_make_no_flip():
    lead = [0] * 8 + [1, 2]
    flips = analysis.crossover(many_studies(lead, np.arange(10)), "a", "b", "x")
    assert (flips["verdict"] == "flips").mean() < 0.04


@pytest.mark.parametrize("gain, levelled, improving", [(0, 1, 0), (0.01, 0, 0), (0.02, 0, 1)])
def test_a_plateau_is_claimed_or_denied_only_when_it_is_clear(gain, levelled, improving):
    studies = many_studies([0.6, 0.7 - gain, 0.7], [100, 200, 400], sd=0.005).sel(model="a")
    found = analysis.plateau(studies, "x")
    assert_allclose(
        [found["levelled"].mean(), found["improving"].mean()], [levelled, improving], atol=0.05
    )


def test_an_effect_is_not_estimated_without_its_reference_level():
    stage = {"kind": "categorical", "levels": ["I", "II", "III"], "p": [0.02, 0.49, 0.49]}
    design = simstudy.Scenario(
        n_train=40, n_test=20, covariates={"stage": stage}, linear="stage == 'III'"
    )
    rare = simstudy.Study(design, {"cox": "cox"}, evaluate={"effects": "stage[III]"}, replicates=10)
    absent = np.array(
        [(simstudy.draw(rare, replicate=each)["stage"] != "I").all() for each in range(1, 11)]
    )
    assert 0 < absent.sum() < 10
    assert run(rare)["estimate"].squeeze()[absent].isnull().all()


def test_a_coarse_grid_holds_the_size_at_which_spline_cox_passes_cox():
    """A fine grid puts the flip near 347 rows. Interpolation alone gives about 660."""
    models = {"cox": "cox", "spline_cox": {"kind": "cox", "spline_df": 3, "interactions": True}}
    design = scenario(nonlinearity=0.1, n_test=2000)
    results = run(
        simstudy.Study(design, models, sweep={"n_train": [100, 1000, 5000]}, replicates=20)
    )
    for levels in ([100, 1000, 5000], [100, 5000]):
        flip = analysis.crossover(results.sel(n_train=levels), "spline_cox", "cox", "n_train")
        assert flip["lower"] <= 347 <= flip["upper"] <= levels[1]
