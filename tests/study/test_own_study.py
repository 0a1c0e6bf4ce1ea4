"""A generator of the user's own, stated truths, and methods as functions of Python or R."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, cli, run, stored
from numpy.testing import assert_allclose
from own_study import needs_r, write_own_study
from scipy.special import expit

import simstudy
from simstudy import InputError, Scenario, Study, analysis, load_study
from simstudy.report.run import run_report

LOG_HR = {"log_hr": {"truth": "b"}}


@pytest.fixture
def own():
    """The scenario of the generator in own_study.py."""
    write_own_study()
    return {"generator": "own_code:draw", "parameters": {"b": -0.4}, "n_train": 150}


def plain(n, rng):
    return pd.DataFrame({"x": rng.normal(size=n), "time": rng.exponential(size=n), "event": 1})


def one_method(method, replicates=1, **fields):
    fields.setdefault("estimands", {"e": {"truth": 0}})
    study = Study({"n_train": 20, "covariates": 1}, {"m": method}, replicates=replicates, **fields)
    return run(study).squeeze(["model", "effect"])


def test_a_method_that_only_estimates_has_no_test_data_and_resumes(own):
    study = Study(own, {"m": {"function": "own_code:rates"}}, estimands=LOG_HR, replicates=3)
    study = study.replace(sweep={"m.added": [0, 1], "parameters.b": [0, -0.4]})
    results = run(study, "out")
    assert "c_index" not in results
    assert_allclose(results["estimate"].diff("m.added"), 1)
    assert results["true_effect"].values[0].ravel().tolist() == [0, -0.4]
    assert list(simstudy.draw(study)) == ["arm", "site", "time", "event"]
    relabelled = study.replace(estimands={"log_hr": {"truth": "2*b"}}, replicates=4)
    assert run(relabelled, "out", jobs=2)["true_effect"].min() == -0.8
    assert stored("out") == 16  # a new truth refits nothing
    again = simstudy.replay("out", "m", replicate=2).scores()
    assert again["estimate"] == results["estimate"].values[0, 0, 0, 1, 0]


def test_a_generator_with_its_survival_has_the_oracle_and_the_truths_of_a_scenario(own):
    estimands = {"gain": {"kind": "rmst_difference", "of": "arm", "at": 5}}
    evaluate = {"effects": ["arm", "site[south]"], "horizons": [3]}
    evaluate["measures"] = ["observed_expected", "calibration_slope", "risk_error", "instability"]
    covariates = {"arm": "bernoulli", "u": {"kind": "normal", "sd": 0.5, "hidden": True}}
    covariates["site"] = {"kind": "categorical", "levels": ["north", "south"]}
    stated = Scenario(covariates=covariates, linear="-0.4*arm + u", censoring={"follow_up": 6})
    generated, known = (
        run(
            Study(
                each,
                {"cox": "cox", "oracle": "oracle"},
                estimands=estimands,
                evaluate=evaluate,
                replicates=2,
            )
        )
        for each in (
            own | {"true_survival": "own_code:survival", "n_test": 20_000},
            stated.replace(n_train=150, baseline={"kind": "exponential", "rate": 0.2}),
        )
    )
    assert_allclose(generated["true_effect"], known["true_effect"], atol=1e-3)
    oracle = generated.sel(model="oracle").mean("replicate")
    assert oracle["c_index"] == pytest.approx(known["true_c_index"].item(), abs=0.006)
    assert_allclose(oracle[["observed_expected", "calibration_slope"]].to_dataarray(), 1, atol=0.05)
    assert oracle["risk_error"] == 0


def slope(rng):
    return {"b": rng.normal()}


def logistic(n, rng, b):
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "event": rng.random(n) < expit(b * x)})


def chance(X, b):
    return expit(b * X["x"])


def test_training_and_test_data_share_what_each_replicate_draws():
    scenario = Scenario(
        generator=logistic, per_replicate=slope, true_prediction=chance, n_train=500
    )
    evaluate = {"effects": ["x"], "measures": ["c_index_gap"]}
    estimands = {"b": {"truth": "b"}}
    results = run(Study(scenario, {"m": "logistic"}, estimands=estimands, evaluate=evaluate))
    truth = results["true_effect"]
    assert truth.std() > 0.5
    assert_allclose(truth.sel(effect="x"), truth.sel(effect="b"), atol=1e-6)
    assert results["c_index_gap"].median() == pytest.approx(0, abs=1e-9)
    found = analysis.effect_performance(results).sel(effect="x")
    assert found["coverage"] >= 0.8
    assert found["mse"] < 0.05
    assert [each.draw() for each in run_report(results).figures()]


def test_a_generator_is_planned(own):
    plan = {"targets": {"power": {"effect": "arm", "at_least": 0.8}}, "precision": 0.2}
    study = Study(own | {"parameters": {"b": -0.8}}, {"logrank": "logrank"}, plan=plan)
    size = simstudy.plan(study, "out", jobs=1, progress=False).models["logrank"]
    assert 55 < size.events < 75  # Schoenfeld's 49, and more for the frailty
    assert "Half of the patients were treated." in Path("out/report.md").read_text()


def with_hazard(n, rng, b):
    arm = rng.binomial(1, 0.5, n)
    return plain(n, rng).assign(arm=arm, _hazard=np.exp(b * arm))


def global_state(n, rng):
    return plain(n, rng).assign(x=np.random.normal(size=n))  # noqa: NPY002


@pytest.mark.parametrize(
    "generator, message",
    [
        (global_state, "draws random numbers from somewhere else"),
        (lambda n, rng: plain(n, np.random.default_rng(1)), "every replicate would be alike"),
        (lambda n, rng: plain(n, rng).to_dict(), "should return a DataFrame"),
        (lambda n, rng: plain(n, rng)[1:], "should return n rows"),
        (lambda n, rng: plain(n, rng).rename(columns={"event": "status"}), "the column event"),
        (lambda n, rng: plain(n, rng)[["x"]], "columns time and event"),
        (lambda n, rng: plain(n, rng).assign(time=-1), "time"),
        (lambda n, rng: plain(n, rng).assign(x=np.inf), "infinite value of x"),
        (lambda n, rng: plain(n, rng).assign(x=pd.Timestamp(0)), "x is datetime"),
        (lambda n, rng, b: None, "raised TypeError.*'b'"),
    ],
)
def test_a_bad_generator_is_refused(generator, message):
    with pytest.raises(InputError, match=f"scenario.generator: .*{message}"):
        Study({"generator": generator, "n_train": 50})


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"linear": "x"}, "does not go with a generator"),
        ({"parameters": {"b": 0, "c": 1}}, "parameters.c: no function takes it"),
        ({"true_survival": lambda X, times: np.ones(len(X))}, "should return rows by times"),
        ({"true_survival": lambda X, t: 1 - np.exp(-np.outer(X["arm"] + 1, t))}, "the other way"),
        (
            {
                "generator": with_hazard,
                "true_survival": lambda X, t: np.exp(-np.outer(X["_hazard"], t)),
            },
            "does not read arm",
        ),
        ({"per_replicate": lambda rng: {"b": 1}}, "a stated parameter too"),
    ],
)
def test_a_bad_companion_of_a_generator_is_refused(own, fields, message):
    with pytest.raises(InputError, match=message):
        run(Study(own | fields, {"cox": "cox"}, evaluate={"effects": ["arm"]}))


def test_what_a_function_leaves_out_is_walds_and_what_it_gives_is_kept():
    wald = one_method(
        lambda data: {"e": {"estimate": -1.0, "std_error": 0.5}}, evaluate={"sides": 1}
    )
    assert_allclose([wald["p_value"], wald["effect_upper"]], [[0.02275], [-0.02002]], atol=1e-5)
    own = {"estimate": 1, "lower": 0.5, "upper": 4, "p_value": 0.2}
    found = one_method(lambda data: {"e": own})
    assert found[
        ["effect_lower", "effect_upper", "p_value"]
    ].to_dataarray().values.ravel().tolist() == [0.5, 4, 0.2]
    assert analysis.effect_performance(found)["power"] == 0


def randomised(data, rng, folds, covariates):
    assert (folds, covariates) == (1, "any")  # though a model has settings of these names
    return {"e": rng.normal() + np.random.normal()}  # noqa: NPY002


def test_a_functions_random_numbers_are_seeded():
    method = {"function": randomised, "folds": 1, "covariates": "any"}
    first, again = (one_method(method, 3) for _ in range(2))
    assert_same(first, again)
    assert len(set(first["estimate"].values)) == 3


@pytest.mark.parametrize(
    "method, status, reason",
    [
        (lambda data: 1 / 0, "failed", "ZeroDivisionError"),
        (lambda data: 0.3, "failed", "returned 0.3"),
        (lambda data: {"estimate": 0.3}, "failed", "should name each estimand"),
        (lambda data: {"e": {"estimate": 1, "se": 1}}, "failed", "unknown field 'se'"),
        (lambda data: {"e": {"p_value": 2}}, "failed", "impossible"),
        (lambda data: {"e": {"estimate": [1, 2]}}, "failed", "should be one number"),
        (lambda data: {"ee": 1}, "warning", "ee, which is not e"),
        (lambda data: warnings.warn("odd", stacklevel=1) or {"e": 1}, "warning", "odd"),
        (lambda data: {"e": np.inf}, "ok", "not finite"),
    ],
)
def test_what_goes_wrong_in_a_function_is_a_status(method, status, reason):
    found = one_method(method)
    assert found["status"].item() == status
    assert reason in found["reason"].item()


# R


def in_r(body, replicates=1, before="", **settings):
    Path("m.R").write_text(f"{before}\nm <- function(data, ...) {{ {body} }}\n")
    return one_method({"function": "m.R:m", **settings}, replicates)


@needs_r
def test_r_gets_the_data_and_agrees_with_our_cox():
    Path("m.R").write_text(
        """m <- function(data, options) {
          stopifnot(is.factor(data$g), anyNA(data$g), !any(is.nan(data$x)))
          stopifnot(options$on, options$k == 1:2)
          fit <- survival::coxph(survival::Surv(time, event) ~ x + g, data)
          list(x = c(estimate = coef(fit)[["x"]], std_error = sqrt(vcov(fit)[1, 1])))
        }"""
    )
    covariates = {"x": "normal", "g": {"kind": "categorical", "levels": ["é", "b"]}}
    scenario = Scenario(
        n_train=100, covariates=covariates, linear="x", missing={"x": 0.2, "g": 0.2}
    )
    models = {
        "r": {"function": "m.R:m", "options": {"on": True, "k": [1, 2]}},
        "ours": {"kind": "cox", "impute": "complete_case"},
    }
    results = run(Study(scenario, models, evaluate={"effects": ["x"]}, replicates=2))
    for name in ("estimate", "std_error", "p_value"):
        assert_allclose(*results[name], rtol=1e-4)
    assert results["c_index"].notnull().any("replicate").values.tolist() == [False, True]


@needs_r
def test_r_starts_once_is_seeded_and_sees_an_edit():
    counted = in_r("calls <<- calls + 1; list(e = calls)", 3, before="calls <- 0")
    assert counted["estimate"].values.tolist() == [1, 2, 3]
    Path("helper.R").write_text("shift <- 0")
    first = in_r("list(e = runif(1) + shift)", 2, before='source("helper.R")')["estimate"]
    Path("helper.R").write_text("shift <- 5")
    second = in_r("list(e = runif(1) + shift)", 2, before='source("helper.R")')["estimate"]
    assert_allclose(second - first, 5)
    assert first[0] != first[1]


@needs_r
@pytest.mark.parametrize(
    "body, status, reason",
    [
        ("stop('no luck')", "failed", "RError: no luck"),
        ("warning('odd'); list(e = list(p_value = 0.5))", "warning", "odd"),
        ("list(e = list(estimate = NA))", "ok", "not finite"),
        ("list(e = list(estimate = 1:2))", "failed", "should be one number"),
        ("NULL", "failed", "a NULL of length 0"),
        ("repeat {}", "lost", "time limit"),
    ],
)
def test_what_goes_wrong_in_r_is_a_status(body, status, reason):
    found = in_r(body, **({"time_limit": 1} if status == "lost" else {}))
    assert found["status"].item() == status
    assert reason in found["reason"].item()


@needs_r
@pytest.mark.parametrize(
    "before, message",
    [("x <- (", "R cannot read m.R"), ("library(nosuchpackage)", "no package called")],
)
def test_a_file_that_r_cannot_run_is_refused(before, message):
    with pytest.raises(InputError, match=message):
        in_r("1", before=before)


@needs_r
def test_a_study_in_two_languages_has_its_report_and_any_number_of_jobs(own):
    done = cli("run", "own.toml", "--out", "out", "--jobs", 2, cwd=".")
    assert "Warning" not in done.stderr
    assert "the R function own.R:resampled (under R " in Path("out/report.md").read_text()
    assert_same(run(load_study("own.toml")), run(load_study("own.toml"), "out"))


# The published designs
