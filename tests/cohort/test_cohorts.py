import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import assert_same, cli, outcome, reference, run, scenario, simulate, stored
from lifelines import KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test
from numpy.testing import assert_allclose

import simstudy
from simstudy import InputError, Scenario, Study, analysis, api
from simstudy.cohort.censoring import censoring_p_value
from simstudy.cohort.reading.examples import EXAMPLES
from simstudy.cohort.resampling import Resampling
from simstudy.exploration.explore import explore
from simstudy.exploration.residuals import martingale_residuals, schoenfeld_test
from simstudy.models import Cox, GuidedCox
from simstudy.outcomes.follow_up import FollowUp
from simstudy.study.kinds.survival import CoxSpec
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
    assert np.ptp([each.test.events for each in drawn]) <= 1


@pytest.mark.parametrize("scheme, share", [("kfold", 0.1), ("holdout", 0.3), ("bootstrap", 0.368)])
def test_no_patient_is_on_both_sides(scheme, share):
    twice = pd.concat([TIED.assign(who=range(400))] * 2)
    drawn = splits(twice, resampling=scheme, group="who")
    assert all(set(each.train.patients).isdisjoint(each.test.patients) for each in drawn)
    assert np.mean([len(each.test.y) for each in drawn]) / 800 == pytest.approx(share, abs=0.01)


def test_gaps_are_filled_from_the_training_rows_alone():
    gappy = TIED.assign(marker=TIED["marker"].mask(TIED.index % 7 == 0))
    for data in splits(gappy, repeats=1):
        filled = (
            CoxSpec()
            .fit(data, 0)["impute"]
            .transform(data.test.X)["marker"][data.test.X.index % 7 == 0]
        )
        assert (filled == gappy["marker"][data.train.X.index].median()).all()


def test_intervals_allow_for_overlap_and_repeats_add_on():
    options = {"models": ["cox"], "measures": [], "curve_until": None, **OUTCOME}
    run(api.comparison_of(TIED, repeats=1, **options), "out")
    results = run(api.comparison_of(TIED, repeats=3, **options), "out")
    assert stored("out") == 30
    assert (results["repeat"][10], results["fold"][10]) == (2, 1)
    expected = results["c_index"].std(ddof=1) * np.sqrt(1 / 30 + 1 / 9)
    assert analysis.summarise(results)["mcse"].item() == pytest.approx(expected.item())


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
    cox, spline_cox, _ = results["c_index"].mean("replicate").values
    assert (results["status"] == "ok").all()
    assert spline_cox > cox - 0.03


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_residuals_agree_with_r(ties):
    X, y, r = TIED.iloc[:, :4], outcome(TIED), reference("tied.json")
    cox = Cox(ties).fit(X, y)
    assert_allclose(schoenfeld_test(cox, X, y)["chi_squared"], r["zph"][ties], rtol=1e-6)
    assert ties != "efron" or np.allclose(
        martingale_residuals(cox, X, y)[:10], r["martingale"], atol=1e-7
    )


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


def test_explore_names_the_published_structure():
    found = simstudy.explore(reference("train.csv"), "out", exclude="log_hazard", **OUTCOME)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert all(
        text in page
        for text in (
            "interaction x1 by x2",
            "curvature of x3",
            "optimistic",
            "Schoenfeld",
            "Hazard ratio",
        )
    )
    assert set(found.importance.index[:3]) == {"x1", "x2", "x3"}
    (line,) = re.findall(r"guided = .*", Path("out/report.md").read_text(encoding="utf-8"))
    Path("pasted.toml").write_text(f"[scenario]\nn_train = 50\ncovariates = 8\n[models]\n{line}\n")
    assert simstudy.load_study("pasted.toml").models["guided"].splines == ("x3",)


def test_a_pilot_gives_patients_like_its_own():
    pilot = EXAMPLES["gbsg2"][0]()
    source, data = simulate(Scenario(pilot={"table": "gbsg2"}, n_train=50_000))
    real, simulated = (FollowUp(each["time"], each["event"]) for each in (pilot, data.train.y))
    times = [365, 730, 1460, 2000]
    assert_allclose(simulated.kaplan_meier.at(times), real.kaplan_meier.at(times), atol=0.04)
    assert_allclose(simulated.uncensored.at(times), real.uncensored.at(times), atol=0.08)
    assert data.train.events / 50_000 == pytest.approx(299 / 686, abs=0.02)
    assert data.train.X["pnodes"].mean() == pytest.approx(pilot["pnodes"].mean(), rel=0.02)
    assert "pnodes" in source.law.hazard.risk.nonlinear.names  # its effect is known to level off


def test_a_pilot_recovers_the_published_truth_and_stated_fields_override_it():
    pilot = {"table": reference("train.csv"), "exclude": "log_hazard", **OUTCOME}
    fitted = Scenario(pilot=pilot, n_train=50).filled
    assert (fitted.signal, fitted.nonlinearity) == pytest.approx((0.95, 0.7), abs=0.07)
    assert (fitted.censoring.longest, fitted.censoring.dropout_rate) == pytest.approx(
        (12, 0.05), rel=0.1
    )
    own = Scenario(
        pilot=pilot, n_train=50, nonlinear="-x1*x2", oracle_c=0.8, censoring={"follow_up": 3}
    ).filled
    assert (own.signal, own.censoring.dropout_rate, own.nonlinear.text) == (None, None, "-(-x1*x2)")
    swept = run(
        Study(
            {"pilot": pilot, "n_train": 200, "n_test": 200},
            {"cox": "cox"},
            sweep={"nonlinearity": [0, 1]},
            replicates=2,
        )
    )
    assert swept["true_nonlinearity"].values.tolist() == [0, 1]


def test_a_pilots_signal_is_shrunk_to_the_truth_and_its_limits_cover():
    design = scenario(nonlinearity=0, covariates=12, signal=0.5, n_train=250)
    pilots = [{"table": simulate(design, each)[1].train.table(), **OUTCOME} for each in range(60)]
    signals = np.array(
        [
            [
                Scenario(pilot=pilot | {"signal": which}, nonlinear="x1*x2").filled.signal
                for which in ("lower", "estimate", "upper")
            ]
            for pilot in pilots
        ]
    )
    assert signals[:, 1].mean() == pytest.approx(0.5, abs=0.04)  # unshrunk, it is about 0.6
    assert np.mean((signals[:, 0] <= 0.5) & (signals[:, 2] >= 0.5)) >= 0.85


def test_a_plan_from_a_pilot_gives_the_limits_and_ignores_the_unit_of_time():
    def answer(unit, n=None, **targets):
        table = TIED.assign(time=TIED["time"] * unit)[:150]
        pilot = {"table": table, "covariates": ["age", "nodes"], **OUTCOME}
        plan = {"targets": {"c_index_gap": {"at_most": 0.03}, **targets}}
        study = Study({"pilot": pilot}, {"cox": "cox"}, plan=plan)
        return simstudy.plan(study, "out", n=n, jobs=1, progress=False).models["cox"]

    found = answer(365.25)
    limits = found["signal_limits"]
    assert (limits["lower"]["n"] or np.inf) > found["n"] > limits["upper"]["n"]
    assert "lower 95% limit" in Path("out/report.html").read_text(encoding="utf-8")
    one, other = (answer(unit, 30, brier={"at_most": 0.25})["given"] for unit in (1, 365.25))
    assert one["assurance"] == other["assurance"]
    assert one["means"] == pytest.approx(other["means"])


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


def test_a_hazard_ratio_stated_with_a_pilot_is_simulated_as_written():
    linear = "log(0.7) * (horTh == 'yes') + 0.15*age"
    source, data = simulate(Scenario(pilot={"table": "gbsg2"}, linear=linear, n_train=50_000))
    assert source.true_effect("horTh[yes]") == pytest.approx(np.log(0.7))
    fitted = Cox().fit(data.train.X[["horTh", "age"]], data.train.y)
    assert (abs(fitted.coef_ - np.log([0.7, np.exp(0.15)])) < 3 * fitted.standard_errors_).all()
    assert data.train.events / 50_000 == pytest.approx(299 / 686, abs=0.02)
    scaled = Scenario(pilot={"table": "gbsg2"}, linear=linear, signal=0.5, n_train=50)
    assert simulate(scaled)[0].signal == 0.5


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


def test_correlations_ignore_the_values_that_were_filled_in():
    table = reference("train.csv")[:120][["x1", "time", "event"]]
    table = table.assign(twin=table["x1"].where(table.index % 3 > 0))
    assert explore(Resampling(table=table, **OUTCOME).cohort).correlations.loc["x1", "twin"] == 1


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


def test_the_test_of_censoring_is_the_log_rank_test_for_two_groups():
    table = reference("train.csv")[:300].query("time < 12")
    table = table[["time", "event"]].assign(high=1 * (table["x1"] > 0))
    theirs = multivariate_logrank_test(table["time"], table["high"], 1 - table["event"])
    ours = censoring_p_value(Resampling(table=table, **OUTCOME).cohort)
    assert ours == pytest.approx(theirs.p_value)


def test_filled_values_suggest_no_curve_and_a_small_group_gets_its_own_leaf():
    design = Scenario(
        n_train=1000,
        covariates={"lactate": "normal", "mets": {"kind": "bernoulli", "p": 0.03}},
        linear="0.8*lactate + 3*mets",
        censoring={"follow_up": 10},
    )
    table = simulate(design)[1].train.table()
    table.loc[(table["lactate"] < -0.3) & (table.index % 4 > 0), "lactate"] = np.nan
    cohort = Resampling(table=table, **OUTCOME).cohort
    assert GuidedCox(random_state=1).fit(cohort.complete, cohort.y).suggestions_
    found = explore(cohort)
    assert found.suggestions == []
    assert "mets" in found.tree.describe()


def test_a_default_that_is_stated_beside_a_pilot_is_computed_again():
    design = Scenario(
        pilot={"table": "veteran"}, linear="0.01*Age_in_years", n_train=300, n_test=50
    )
    for each, censored in ((design, True), (design.replace(censoring={}), False)):
        results = run(Study(each, {"cox": "cox"}, replicates=1), "out")
        assert (results["train_events"].item() < 300) == censored


def test_the_design_lists_no_fitted_field_that_a_sweep_replaces():
    sweep = {"linear": ["0.01*Age_in_years", "0.02*Age_in_years"]}
    design = Study({"pilot": {"table": "veteran"}, "n_train": 50}, sweep=sweep)
    fitted = design.facts().fitted
    assert "signal" not in fitted
    assert fitted["baseline"] == "varies by cell"


def test_a_pilots_trial_keeps_its_allocation():
    table = TIED[["time", "event"]].assign(treated=1 * (np.arange(len(TIED)) % 5 == 0))
    targets = {"power": {"effect": "treated", "at_least": 0.9}}
    plan = {"targets": targets, "prior": {"hazard_ratio": 0.75, "events": 133}}
    design = {"pilot": {"table": table, **OUTCOME}, "linear": "log(0.6)*treated"}
    found = simstudy.plan(Study(design, {"cox": "cox"}, plan=plan), n=100, jobs=1, progress=False)
    assert found.summary["cells"][0]["effects"]["treated"] == pytest.approx(
        {"ratio": 0.6, "share": 0.2}
    )
    assert 0 < found.models["cox"]["given"]["probability_of_success"] < 1


def test_many_covariates_do_not_make_censoring_seem_to_depend_on_them():
    table = simulate(scenario(noise=96))[1].train.table()
    assert censoring_p_value(Resampling(table=table, **OUTCOME).cohort) > 0.01
