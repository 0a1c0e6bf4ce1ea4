from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import assert_same, cli, outcome, reference, run, scenario, simulate, stored
from lifelines import KaplanMeierFitter
from numpy.testing import assert_allclose

import simstudy
from simstudy import InputError, Scenario, Study, analysis, api
from simstudy.models import Cox
from simstudy.models.linear.cox import CoxKind
from simstudy.outcomes import Binary
from simstudy.outcomes.sample import Sample
from simstudy.sources.table.resampling import Resampling
from simstudy.sources.table.splitting import Bootstrap, HoldOut, KFold
from simstudy.study.seeds import Seeds

OUTCOME = {"time": "time", "event": "event"}
TIED = reference("tied.csv").drop(columns="risk")


def splits(table, **options):
    data = Resampling(table=table, **OUTCOME, **options)
    return [data.prepare().draw(each + 1, Seeds(1)) for each in range(data.replicates)]


def test_folds_cover_everyone_once_with_events_spread_evenly():
    drawn = splits(TIED, repeats=2)
    tested = [
        np.concatenate([each.test.X.index for each in half]) for half in (drawn[:10], drawn[10:])
    ]
    assert sorted(tested[0]) == sorted(tested[1]) == list(range(400))
    assert not np.array_equal(*tested)
    assert np.ptp([each.test.response.events for each in drawn]) <= 1


@pytest.mark.parametrize("scheme, share", [("kfold", 0.1), ("holdout", 0.3), ("bootstrap", 0.368)])
def test_no_patient_is_on_both_sides(scheme, share):
    twice = pd.concat([TIED.assign(who=range(400))] * 2)
    drawn = splits(twice, resampling=scheme, group="who")
    assert all(
        set(each.train.response.cluster).isdisjoint(each.test.response.cluster) for each in drawn
    )
    assert np.mean([len(each.test.y) for each in drawn]) / 800 == pytest.approx(share, abs=0.01)


def test_gaps_are_filled_from_the_training_rows_alone():
    gappy = TIED.assign(marker=TIED["marker"].mask(TIED.index % 7 == 0))
    for data in splits(gappy, repeats=1):
        filled = (
            CoxKind()
            .fit_sample(data.train, 0)["impute"]
            .transform(data.test.X)["marker"][data.test.X.index % 7 == 0]
        )
        assert (filled == gappy["marker"][data.train.X.index].median()).all()


def test_repeats_add_on_and_a_derived_variable_allows_for_their_overlap():
    options = {"models": ["cox"], "measures": [], "curve_until": None, **OUTCOME}
    run(api.comparison_of(TIED, repeats=1, **options), "out")
    results = run(api.comparison_of(TIED, repeats=3, **options), "out")
    assert stored("out") == 30
    assert (results["repeat"][10], results["fold"][10]) == (2, 1)
    expected = results["c_index"].std(ddof=1) * np.sqrt(1 / 30 + 0.18 / 0.82)
    derived = results.assign(error=1 - results["c_index"])
    assert analysis.summarise(derived, "error")["mcse"].item() == pytest.approx(expected.item())


def test_leave_one_out_pools_each_patients_own_prediction():
    few = TIED[:50].drop(columns="stage")
    results = simstudy.compare(
        few, "out", resampling="loo", models=["cox"], horizons=5, jobs=1, **OUTCOME
    )
    X, y = few.iloc[:, :3], outcome(few)
    survival = [
        Cox().fit(X.drop(row), np.delete(y, row)).predict_survival(X[row : row + 1], [5]).item()
        for row in range(50)
    ]
    assert results["brier"].item() == pytest.approx(
        simstudy.metrics.brier(y["time"], y["event"], survival, 5)
    )


def test_noise_covariates_give_a_c_index_of_a_half():
    models = {
        "cox": "cox",
        "lasso": {"kind": "lasso", "spline_df": 3, "interactions": True, "folds": 3},
        "tuned": {
            "kind": "forest",
            "n_estimators": 20,
            "tune": {"min_samples_split": [5, 40]},
            "folds": 2,
        },
        "guided": {"kind": "guided_cox", "n_estimators": 20, "alpha": 0.9},
        "tree": {"kind": "tree", "prune": "none", "max_depth": 3},
    }
    cohorts = (
        simulate(Scenario(n_train=240, covariates=3), replicate)[1].train.table()
        for replicate in range(30)
    )
    means = [
        run(Study(data={"table": each, "folds": 2, "repeats": 1, **OUTCOME}, models=models))[
            "c_index"
        ].mean("replicate")
        for each in cohorts
    ]
    assert_allclose(np.mean(means, axis=0), 0.5, atol=0.02)


def test_gbsg2_gives_the_published_auc():
    results = run(api.comparison_of("gbsg2", models=["cox"]))
    assert results["auc"].mean().item() == pytest.approx(0.725, abs=0.025)


def test_the_default_spline_model_is_sound_on_a_small_cohort_with_factors():
    results = run(api.comparison_of("veteran", repeats=2))
    cox, spline_cox, *_ = results["c_index"].mean("replicate").values
    assert (results["status"] == "ok").all()
    assert spline_cox > cox - 0.03


def everything_in(folder):
    return b"".join(path.read_bytes() for path in Path(folder).rglob("*") if path.is_file())


def test_awkward_names_stay_text_and_no_row_is_written():
    names = ["<b>x</b>", "=1+1", "cost $ per $", "年齢"]
    table = (
        reference("train.csv")[:300]
        .drop(columns=["x5", "x6", "x7", "x8", "log_hazard"])
        .set_axis([*names, "time", "event"], axis=1)
    )
    table.assign(name=[f"Surname{each}" for each in range(300)]).to_csv("cohort.csv", index=False)
    compared = cli(
        "compare",
        "cohort.csv",
        "--time",
        "TIME",
        "--event",
        "event",
        "--repeats",
        1,
        "--out",
        "compared",
        "--jobs",
        1,
    )
    explored = cli(
        "explore", "cohort.csv", "--time", "time", "--event", "event", "--out", "explored"
    )
    assert all(name in done.stdout for name in names for done in (compared, explored))
    assert xr.load_dataset("compared/results.nc")["model"].values.tolist() == [
        "cox",
        "spline_cox",
        "rsf",
        "oblique",
    ]
    assert "Kaplan-Meier" in Path("compared/figures/prediction_error.svg").read_text(
        encoding="utf-8"
    )
    for folder in ("compared", "explored"):
        assert "<b>" not in Path(folder, "report.html").read_text(encoding="utf-8")
        assert b"Surname" not in everything_in(folder)
        assert (
            sum(
                np.float64(value).tobytes() in everything_in(folder) for value in table["年齢"][:20]
            )
            == 0
        )
    assert all(
        name in Path("explored/figures/importance.svg").read_text(encoding="utf-8")
        for name in ("&lt;b&gt;x", "cost $ per $", "年齢")
    )
    assert "'=1+1" in pd.read_csv("explored/tables/importance.csv")["covariate"].tolist()


def test_an_edited_table_is_computed_again():
    TIED.to_csv("cohort.csv", index=False)
    options = {"models": ["cox"], "repeats": 1, **OUTCOME}
    run(api.comparison_of("cohort.csv", **options), "out")
    TIED.assign(age=TIED["age"][::-1].values).to_csv("cohort.csv", index=False)
    edited = api.comparison_of("cohort.csv", **options)
    assert_same(results := run(edited, "out"), run(edited))
    assert (
        simstudy.replay("out", "cox", replicate=3).scores()["c_index"] == results["c_index"][0, 2]
    )


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"models": {"oracle": "oracle"}}, "no oracle"),
        ({"evaluate": {"measures": ["c_index_gap"]}}, "needs the truth"),
        ({"replicates": 5}, "folds and repeats"),
        ({"sweep": {"n_train": [5]}}, "only the settings of models"),
    ],
)
def test_what_needs_a_truth_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Study(data={"table": TIED, **OUTCOME}, **fields)


def test_leaving_one_out_does_not_rank_patients_by_their_own_outcome():
    table = TIED[["time", "event"]].assign(many=1 * (TIED["nodes"] > TIED["nodes"].median()))[:80]
    models = ["cox", "kaplan_meier"]
    results = simstudy.compare(
        table, resampling="loo", models=models, horizons=5, jobs=1, **OUTCOME
    )
    by_group = simstudy.metrics.auc(table["time"], table["event"], table["many"], 5)
    assert_allclose(results["auc"].squeeze(), [max(by_group, 1 - by_group), 0.5])
    assert results["calibration_observed"].count("decile").squeeze().values.tolist() == [2, 1]


def test_the_deciles_of_small_folds_average_to_the_cohorts_kaplan_meier():
    late, table = TIED["time"].quantile(0.9), TIED[:200]
    results = simstudy.compare(
        table, models=["cox"], folds=10, repeats=1, horizons=late, jobs=1, **OUTCOME
    )
    whole = KaplanMeierFitter().fit(table["time"], table["event"]).predict(late)
    assert results["calibration_observed"].mean() == pytest.approx(whole, abs=0.01)


def test_a_patients_repeated_rows_do_not_make_a_covariate_look_like_a_leak():
    table = simulate(scenario())[1].train.table().rename_axis("patient_id").reset_index()
    repeated = pd.concat([table.assign(status=table["event"])] * 6, ignore_index=True)
    roles = {"group": "patient_id", "exclude": "status", **OUTCOME}
    assert list(Resampling(table=repeated, **roles).columns) == ["x1", "x2", "x3", "x4"]


def test_refits_of_one_table_give_no_power():
    with pytest.raises(InputError, match="effects needs the truth"):
        Study(data={"table": "gbsg2"}, evaluate={"effects": "tsize"})


def test_large_folds_stay_calibrated_when_follow_up_depends_on_a_covariate_and_the_report_says_so():
    arms = {"by": "new", "ends": {"0": 8, "1": 0.01}}
    design = Scenario(
        n_train=8000,
        covariates={"new": "bernoulli", "age": "normal"},
        linear="1.1 - 1.2*new + 0.3*age",
        censoring={"accrual": 4, "follow_up": arms},
    )
    options = {"models": ["cox"], "horizons": 3, "repeats": 1, "jobs": 1, **OUTCOME}
    results = simstudy.compare(simulate(design)[1].train.table(), "out", **options)
    gap = results["calibration_observed"] - results["calibration_predicted"]
    assert abs(gap.mean()) < 0.02
    assert "Censoring depends on" in Path("out/report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("scheme", [KFold(5), KFold(10), HoldOut(0.3), Bootstrap()], ids=repr)
def test_the_overlap_is_exact_for_a_pattern_that_is_pure_chance(scheme):
    """The score is the product of the training and the test means, over 20 columns of noise."""
    rows = 60
    sample = Sample(pd.DataFrame({"row": range(rows)}), Binary(np.ones(rows)))
    drawn = [scheme.draw(sample, 0, np.random.default_rng(each)) for each in range(150)]
    train, test = (
        np.array([np.bincount(each.X["row"], minlength=rows) / len(each.y) for each in samples])
        for samples in ([each.train for each in drawn], [each.test for each in drawn])
    )
    noise = np.random.default_rng(0).normal(size=(1500, rows, 20))
    scores = ((train @ noise) * (test @ noise)).sum(axis=2)
    shared = scores.mean(axis=1).var() / scores.var(axis=1, ddof=1).mean() - 1 / len(drawn)
    assert shared == pytest.approx(scheme.overlap, rel=0.15)


def test_a_large_table_gets_the_svm_only_on_request():
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"age": generator.normal(size=20_001), "ill": np.arange(20_001) % 2})
    assert "svm" in api.comparison_of(table[:20_000], outcome="ill").models
    assert list(api.comparison_of(table, outcome="ill").models) == [
        *("logistic", "lda", "tree", "forest", "oblique")
    ]
    assert list(api.comparison_of(table, outcome="ill", models=["svm"]).models) == ["svm"]


@pytest.mark.parametrize(
    ("roles", "models"),
    [
        ({"time": "time", "event": "event"}, ["ridge", "lasso", "oblique", "rsf"]),
        ({"outcome": "event", "exclude": "time"}, ["ridge", "lasso", "oblique", "forest"]),
    ],
)
def test_a_wide_table_gets_models_that_can_fit_it(roles, models):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(100, 130))).add_prefix("gene")
    table["time"], table["event"] = generator.exponential(size=100), np.arange(100) % 2
    results = run(api.comparison_of(table, repeats=1, folds=2, measures=[], **roles))
    assert results["model"].values.tolist() == models
    assert results["c_index"].notnull().all()


def test_only_a_penalised_regression_takes_many_thousand_terms():
    scenario = {"n_train": 60, "n_test": 50, "covariates": 1, "noise": 6_000, "linear": "2*x1"}
    models = {"lasso": {"kind": "lasso", "folds": 3}}
    study = simstudy.Study(scenario, models, evaluate={"measures": ["selection"]}, replicates=1)
    assert run(study)["true_positive_rate"].item() == 1
    with pytest.raises(InputError, match="6,001 terms, and the limit is 5,000"):
        study.replace(models={"cox": "cox"})
