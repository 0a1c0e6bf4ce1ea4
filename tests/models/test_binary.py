from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import DESIGN, cli, reference, run, simulate, study, write_study
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

import simstudy
from simstudy import InputError, Scenario, Study, analysis, load_study, metrics, outcomes
from simstudy.models import Logistic
from simstudy.models.catalogue import model_spec
from simstudy.models.pipeline import screening
from simstudy.planning import riley_binary
from simstudy.sources.table.reading.table import EXAMPLES

BINARY = Scenario(
    **{key: each for key, each in DESIGN.items() if key != "censoring"},
    outcome="binary",
    prevalence=0.2,
)
NINE = list(load_study("wisconsin").data.covariates)


def wisconsin():
    return EXAMPLES["wisconsin"][0]()


@pytest.mark.parametrize("prevalence, auc", [(0.2, 0.8), (0.02, 0.9), (0.7, 0.6)])
def test_prevalence_events_and_auc_are_solved(prevalence, auc):
    source, data = simulate(
        BINARY.replace(prevalence=prevalence, oracle_c=auc, events=600_000 * prevalence)
    )
    assert len(data.train.y) == pytest.approx(600_000, rel=1e-3)
    assert data.train.y["event"].mean() == pytest.approx(prevalence, abs=0.005)
    assert metrics.roc_auc(
        data.train.y, source.predictions(data.train.X, ()).risk
    ) == pytest.approx(auc, abs=0.003)


def test_logistic_regression_and_delong_agree_with_r():
    tied, r = reference("tied.csv"), reference("tied.json")
    fit = Logistic().fit(tied[["age", "nodes", "marker", "stage"]], tied["event"])
    estimates, errors = np.transpose(r["logistic"])
    assert_allclose([fit.intercept_, *fit.coef_], estimates, atol=1e-7)
    assert_allclose(fit.standard_errors_, errors[1:], atol=1e-7)
    assert_allclose(
        metrics.delong(tied["event"], tied["age"], tied["risk"]),
        list(r["delong"].values()),
        rtol=1e-6,
    )


@pytest.mark.parametrize("x", [[1, 2, 3, 4, 5, 6], [0, 0, 1, 1, 1, 1]])
def test_separation_is_flagged(x):
    with pytest.warns(ConvergenceWarning, match="separation"):
        assert np.isfinite(
            Logistic().fit(np.c_[x], [0, 0, 0, 1, 1, 1]).predict_proba(np.c_[x])
        ).all()


def test_the_published_screening():
    X = wisconsin().drop(columns="diagnosis")
    kept = screening.correlation_filter(X, 0.7)
    assert kept == [*NINE, "worst fractal dimension"]
    assert_allclose(
        [np.linalg.det(X[each].corr()) for each in (list(X), kept)], [2.08e-31, 0.00675], rtol=2e-3
    )
    assert (screening.mahalanobis_outliers(X[NINE], 0.02) + 1).tolist() == [
        4,
        13,
        72,
        79,
        123,
        153,
        193,
        213,
        214,
        291,
        562,
    ]
    assert np.diag(np.linalg.inv(X[screening.vif_filter(X, 5)].corr())).max() <= 5


def test_screening_thins_the_training_data_only():
    _, data = simulate(BINARY.replace(covariates=6, correlation={"x5": {"x6": 0.95}}))
    fitted = model_spec(
        outcomes.Binary, {"kind": "tree", "screen": {"correlation": 0.7, "outliers": 0.05}}
    ).fit_sample(data.train, 0)
    assert (len(fitted["screen"].columns_), fitted["fit"].root_.rows) == (5, 190)
    assert len(fitted.predictions(data.test.X, ()).risk) == 300


def test_the_published_wisconsin_aucs():
    bundled = load_study("wisconsin")
    three = bundled.replace(
        models={name: bundled.models[name] for name in ("lda", "linear_svm", "logistic")}
    )
    assert_allclose(run(three)["c_index"].mean("replicate"), [0.987, 0.989, 0.990], atol=0.007)


def test_a_threshold_chosen_in_training_holds_for_a_model_that_overfits():
    forest = {"forest": {"kind": "forest", "n_estimators": 30}}
    results = run(
        Study(
            BINARY.replace(n_train=500, n_test=1000),
            forest,
            evaluate={"threshold": {"sensitivity": 0.8}},
            replicates=6,
        )
    )
    assert results["sensitivity"].mean() == pytest.approx(0.8, abs=0.07)


def test_log_odds_ratios_are_recovered():
    design = Scenario(
        outcome="binary",
        n_train=500,
        n_test=10,
        covariates={"treated": "bernoulli"},
        linear="-1 + 0.7*treated",
    )
    effect = analysis.effect_performance(
        run(
            Study(
                design,
                {"logistic": "logistic"},
                evaluate={"effects": "treated", "measures": []},
                replicates=500,
            )
        )
    ).squeeze()
    assert effect["true_effect"] == pytest.approx(0.7)
    assert abs(effect["bias"]) < 3 * effect["bias_mcse"]
    assert abs(effect["coverage"] - 0.95) < 3 * effect["coverage_mcse"]


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: Study(BINARY, {"m": "cox"}), "cox is for a survival outcome"),
        (lambda: study(models={"m": "svm"}), "svm is for a binary outcome"),
        (
            lambda: Study(BINARY, {"m": "sksurv.linear_model:CoxPHSurvivalAnalysis"}),
            "not a classifier",
        ),
        (
            lambda: study(models={"m": "sklearn.linear_model:LinearRegression"}),
            "not a model of survival",
        ),
        (lambda: Study(BINARY, evaluate={"measures": ["uno_c"]}), "not a measure of this outcome"),
        (lambda: study(evaluate={"measures": ["roc"]}), "not a measure of this outcome"),
        (lambda: Study(BINARY, evaluate={"horizons": [3]}), "horizons: does not apply"),
        (
            lambda: BINARY.replace(censoring={"follow_up": 3}),
            'censoring: is for outcome = "survival"',
        ),
    ],
)
def test_what_belongs_to_the_other_outcome_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_a_plan_sets_riley_beside_its_answer():
    design, plan = (
        BINARY.replace(nonlinearity=0, oracle_c=0.8, n_train=None),
        {"targets": {"c_index_gap": {"at_most": 0.04}}},
    )
    answer = simstudy.plan(
        Study(design, {"logistic": "logistic"}, plan=plan), "out", jobs=1, progress=False
    ).models["logistic"]
    assert (
        answer["rules"]["riley"]["n"] == riley_binary(c_index=0.8, parameters=4, prevalence=0.2).n
    )
    assert answer["assurance"] == pytest.approx(0.8, abs=0.07)


def test_a_models_plateau():
    sweep = {"events": [10, 40, 160, 640]}
    design = BINARY.replace(nonlinearity=0, n_test=2048, test_sampling="quasi")
    results = simstudy.run(
        Study(design, {"logistic": "logistic"}, sweep=sweep, evaluate={"near_best": 0.01}),
        "out",
        jobs=1,
    )
    found, means = (
        analysis.plateau(results, "events").squeeze(),
        results["c_index"].mean("replicate").squeeze(),
    )
    assert np.interp(np.log(found["value"]), np.log(sweep["events"]), means) == pytest.approx(
        means[-1] - 0.01
    )
    assert found["lower"] < found["value"] < found["upper"]
    assert "for each variable" in Path("out/report.html").read_text(encoding="utf-8")


def test_compare_and_explore_on_a_table_of_biopsies():
    table = wisconsin()[[*NINE[:4], "diagnosis"]][::2]
    table.assign(diagnosis=table["diagnosis"].str[0].str.upper()).to_csv(
        "biopsies.csv", index=False
    )
    command = ["biopsies.csv", "--outcome", "diagnosis"]
    assert "--positive" in cli("compare", *command, expect=2).stderr
    done = cli(
        "compare",
        *command,
        "--positive",
        "M",
        "--resampling",
        "holdout",
        "--repeats",
        1,
        "--threshold",
        "sensitivity=0.9",
        "--jobs",
        1,
        "--out",
        "out",
    )
    assert "positive class is that diagnosis is M" in done.stdout
    assert xr.load_dataset("out/results.nc")["model"].values.tolist() == [
        "logistic",
        "lda",
        "svm",
        "tree",
        "forest",
        "oblique",
    ]
    assert all(
        text in Path("out/report.html").read_text(encoding="utf-8")
        for text in ("DeLong", "Exact 95% interval", "ROC curves")
    )
    assert "Odds ratio" in cli("explore", *command, "--positive", "M", "--out", "seen").stdout
    assert Path("seen/figures/tree.svg").exists()
    assert_allclose(
        pd.read_csv("seen/tables/correlations.csv", index_col=0), table[NINE[:4]].corr("spearman")
    )


def test_a_tables_predictive_values_come_from_each_rounds_pooled_counts():
    name = write_study(
        text='[data]\ntable = "wisconsin"\n[models]\nlda = "lda"\n[evaluate]\nprevalence = 0.02\n'
    )
    results = simstudy.run(name, "out", jobs=1, progress=False).squeeze("model")
    cells = ("true_positives", "false_negatives", "true_negatives", "false_positives")
    tp, fn, tn, fp = (results[each].values.reshape(5, -1).sum(axis=1) for each in cells)
    se, sp = tp / (tp + fn), tn / (tn + fp)
    summary = pd.read_csv("out/tables/summary.csv", index_col="measure")
    by_round = {
        "ppv": tp / (tp + fp),
        "ppv_at_prevalence": 0.02 * se / (0.02 * se + 0.98 * (1 - sp)),
        "npv_at_prevalence": 0.98 * sp / (0.98 * sp + 0.02 * (1 - se)),
    }
    for measure, values in by_round.items():
        assert summary.loc[measure, "mean"] == pytest.approx(values.mean())
    assert results["ppv_at_prevalence"].mean() > summary.loc["ppv_at_prevalence", "mean"] + 0.05


def test_a_rare_exposure_is_no_outlier():
    X = pd.DataFrame({"age": np.linspace(-1, 1, 100), "rare": 1.0 * (abs(np.arange(100) - 50) < 2)})
    assert X["rare"][screening.Screener(outliers=0.05).fit(X).rows_].sum() == 3


def test_pooled_or_repeated_rows_get_no_test_that_assumes_independence():
    table = pd.concat([wisconsin()[[*NINE[:2], "diagnosis"]][::12].assign(id=range(48))] * 2)
    options = {"outcome": "diagnosis", "positive": "malignant", "models": ["logistic", "lda"]}
    options |= {"group": "id", "keep": ["mean area"]}
    results = simstudy.compare(table, resampling="loo", jobs=1, **options)
    assert "delong_p" not in results
    assert (
        results[["calibration_lower", "accuracy_lower", "mcnemar_p"]].count().to_dataarray().sum()
        == 0
    )


def test_delongs_reference_follows_a_sweep_of_its_settings():
    models, sweep = {"logistic": "logistic", "lda": "lda"}, {"logistic.interactions": [False, True]}
    results = run(Study(BINARY, models, sweep=sweep, evaluate={"delong": "logistic"}, replicates=2))
    auc = results["c_index"]
    assert_allclose(
        results["delong_difference"].sel(model="lda"),
        auc.sel(model="lda") - auc.sel(model="logistic"),
    )


def test_an_svm_that_learns_nothing_predicts_the_overall_risk():
    rare = BINARY.replace(prevalence=0.05, signal=0.1)
    results = run(
        Study(rare, {"svm": "svm"}, evaluate={"measures": ["observed_expected"]}, replicates=12)
    )
    assert results["observed_expected"].max() < 4
