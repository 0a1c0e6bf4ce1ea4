"""Scenarios and generators with delayed entry, covariates that change, landmarks and visits."""

import numpy as np
import pandas as pd
import pytest
from helpers import run
from scipy.integrate import quad

import simstudy
from simstudy import InputError, Scenario, Study, analysis
from simstudy.study.seeds import Seeds

BASE = {"n_train": 400, "covariates": 2, "linear": "0.7*x1", "censoring": {"follow_up": 6}}
ENTRY = {"entry": {"kind": "uniform", "low": 0, "high": 4}}
VISITS = {"censoring": {"follow_up": 9, "dropout_rate": 0.05, "visits": {"every": 3}}}
GRAFT = {"kind": "switch", "rate": "0.4*exp(0.5*x1)"}
MARKER = {"kind": "trajectory", "value": "x1 + 0.2*x2*t", "every": 0.5}
SWITCH = {"covariates": {"x1": "normal", "graft": GRAFT}, "linear": "0.7*x1 - graft"}
COURSE = {"covariates": {"x1": "normal", "x2": "normal", "m": MARKER}, "linear": "0.7*m"}
COMPETING = {"competing": {"linear": "-0.3*x1"}}


def draw(fields, test=False, **evaluate):
    study = Study(Scenario(**BASE | fields), {"w": "oracle"}, evaluate=evaluate)
    return simstudy.draw(study, test=test)


def test_n_train_counts_those_who_enter_and_follow_up_counts_from_entry():
    train, test = draw(ENTRY), draw(ENTRY, test=True)
    assert list(train) == ["x1", "x2", "entry", "time", "event"]
    assert len(train) == 400
    followed = train["time"] - train["entry"]
    assert followed.min() > 0
    np.testing.assert_allclose(followed[train["event"] == 0], 6)
    assert "entry" not in test
    smaller = draw(ENTRY | {"n_train": 50})
    pd.testing.assert_frame_equal(smaller, train.head(50))


def test_the_share_who_enter_and_their_events_equal_a_closed_form():
    fields = BASE | ENTRY | {"linear": None, "n_train": None, "events": 300}
    law = (simulation := Scenario(**fields).prepare()).law
    assert law.entering_share == pytest.approx(-np.expm1(-0.4) / 0.4, abs=1e-3)
    assert simulation.n_train == pytest.approx(300 / -np.expm1(-0.6), abs=2)


@pytest.mark.parametrize(
    "fields",
    [
        ENTRY | COMPETING | {"censoring": {"follow_up": 6, "fraction": 0.5}},
        {"entry": "2 + x1"} | VISITS,
        {"censoring": {"dropout_rate": 0.1, "visits": {"every": 2, "jitter": 1}}},
        SWITCH | ENTRY | {"time_varying": "0.3*graft*t"},
    ],
)
def test_the_expected_share_of_events_is_that_of_the_data(fields):
    simulation = Scenario(**BASE | fields | {"n_train": 40_000}).prepare()
    train = simulation.draw(1, Seeds(1)).train.response
    assert train.events / train.patients == pytest.approx(simulation.law.event_share, abs=0.008)


def test_visits_hide_the_time_and_whoever_drops_out_is_censored_at_the_last():
    train, exact = draw(VISITS), draw({"censoring": {"follow_up": 9, "dropout_rate": 0.05}})
    assert list(train) == ["x1", "x2", "left", "right"]
    assert set(train["left"]) == {0, 3, 6, 9}
    seen = train["right"].notna()
    assert (train["left"] <= exact["time"]).all()
    assert (exact["time"] <= train["right"])[seen].all()
    assert 0 < (exact["event"] == 1).sum() - seen.sum() < 40


def test_start_stop_rows_join_up_and_hold_the_measured_values():
    fields = {"covariates": {**COURSE["covariates"], "graft": GRAFT}, "linear": "m - graft"}
    rows = draw(fields | ENTRY)
    by_patient = rows.groupby("id")
    assert rows["id"].nunique() == 400
    assert (by_patient["time"].shift().dropna() == rows["entry"][rows["id"].duplicated()]).all()
    assert by_patient["graft"].is_monotonic_increasing.all()
    first = by_patient["entry"].transform("first")
    measured = first + np.floor((rows["entry"] - first) / 0.5 + 1e-6) * 0.5
    np.testing.assert_allclose(rows["m"], rows["x1"] + 0.2 * rows["x2"] * measured)
    noisy = draw(
        {"covariates": fields["covariates"] | {"m": MARKER | {"error_sd": 0.3}}}
        | ENTRY
        | {"linear": "m - graft"}
    )
    assert (noisy["m"] - rows["m"]).std() == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("landmark", [None, 2])
def test_the_oracle_averages_over_a_switch_that_is_yet_to_turn(landmark):
    fields = BASE | SWITCH | {"baseline": {"kind": "weibull", "rate": 0.1, "shape": 1.5}}
    truth, start = Scenario(**fields, landmark=landmark).prepare(), landmark or 0
    ratio, rate, end = np.exp(0.7), 0.4 * np.exp(0.5), start + 3

    def hazard(since, until):
        return 0.1 * ratio * (until**1.5 - since**1.5)

    def turning_at(time):
        waited = rate * (time - start) + hazard(start, time)
        return rate * np.exp(-waited - hazard(time, end) / np.e)

    waiting = quad(turning_at, start, end)[0] + np.exp(-3 * rate - hazard(start, end))
    X = pd.DataFrame({"x1": [1.0, 1.0], "graft": [0.0, 1.0]})
    survival = truth.predictions(X, np.array([3.0])).probability.ravel()
    np.testing.assert_allclose(survival, [waiting, np.exp(-hazard(start, end) / np.e)], atol=1e-4)


TWO_SWITCHES = {
    "covariates": {"x1": "normal", "graft": GRAFT, "relapse": {"kind": "switch", "rate": 0.3}},
    "linear": "0.7*x1 - graft + relapse*(1 + graft)",
}


@pytest.mark.parametrize(
    ("fields", "landmarks"),
    [
        ({"entry": "2 + x1"}, []),
        (TWO_SWITCHES, []),
        (TWO_SWITCHES | COMPETING, [2]),
        (COURSE | ENTRY, [2]),
        (ENTRY | {"baseline": {"kind": "weibull", "rate": 0.02, "shape": 2}}, [1]),
    ],
)
def test_the_oracle_is_calibrated(fields, landmarks):
    evaluate = {"horizons": [3], "measures": ["observed_expected", "calibration_slope"]}
    scenario = Scenario(**BASE | fields, n_test=30_000)
    study = Study(scenario, {"o": "oracle"}, evaluate=evaluate | {"landmarks": landmarks})
    results = run(study.replace(replicates=1))
    assert results["observed_expected"].item() == pytest.approx(1, abs=0.04)
    assert results["calibration_slope"].item() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize(
    ("fields", "model", "biased", "term", "truth"),
    [
        ({"entry": "2 + x1"}, "cox", {"entry": "ignore"}, "x1", 0.7),
        (SWITCH | COMPETING, "cox", {"changes": "backdate"}, "graft", -1),
        (SWITCH | {"missing": {"x1": 0.2}}, "exponential", {"changes": "backdate"}, "graft", -1),
        (VISITS | ENTRY, "weibull", {"entry": "ignore", "interval": "midpoint"}, "x1", 0.7),
    ],
)
def test_a_right_model_finds_the_true_effect(fields, model, biased, term, truth):
    models = {"right": model, "wrong": {"kind": model, **biased}}
    evaluate = {"effects": [term], "measures": ["effects"]}
    scenario = Scenario(**BASE | fields | {"n_train": 2_000})
    results = run(Study(scenario, models, evaluate=evaluate, replicates=6))
    right, wrong = results["estimate"].mean("replicate").values.ravel()
    error = results["std_error"].sel(model="right").mean().item() / np.sqrt(6)
    assert results["true_effect"].item() == pytest.approx(truth)
    assert (results["train_rows"] == 2_000).all()
    assert abs(right - truth) < 3 * error
    assert abs(wrong - right) > 0.02


def test_a_risk_is_that_of_the_population_and_not_of_those_who_enter():
    scenario = Scenario(**BASE | ENTRY | {"n_train": 20_000, "linear": "x1"})
    estimands = {"risk": {"kind": "risk", "at": 4}}
    study = Study(scenario, {"e": "exponential"}, estimands=estimands, replicates=1)
    results = run(study.replace(evaluate={"measures": ["effects"]}))
    assert results["estimate"].item() == pytest.approx(results["true_effect"].item(), abs=0.01)


def test_landmarks_are_a_dimension_and_each_has_only_those_at_risk():
    study = Study(Scenario(**BASE | SWITCH), {"cox": "cox"}, evaluate={"landmarks": [1, 3]})
    results, rows = run(study.replace(replicates=1)), draw(SWITCH)
    for cell, time in enumerate((1, 3), 1):
        known = rows.query("entry <= @time < time")
        data = simstudy.draw(study, cell=cell)
        np.testing.assert_array_equal(data[["x1", "graft"]], known[["x1", "graft"]])
        np.testing.assert_allclose(
            data["time"] + time, rows.groupby("id")["time"].max()[known["id"]]
        )
        assert results["train_rows"].sel(landmark=time).item() == len(known)


def test_the_bundled_study_shows_immortal_time_and_both_cures():
    results = run(simstudy.load_study("immortal-time").replace(replicates=40))
    bias = analysis.effect_performance(results)["bias"].sel({"parameters.log_hr": 0}).squeeze()
    assert bias.sel(model="ever") < -1
    assert abs(bias.sel(model=["landmark", "current"])).max() < 0.08


@pytest.mark.parametrize("fields", [ENTRY, VISITS, SWITCH | {"landmark": 1}])
def test_a_plan_takes_them(fields):
    scenario = Scenario(**BASE | fields | {"n_train": None})
    plan = {"targets": {"c_index": {"at_least": 0.6}}}
    result = simstudy.plan(
        Study(scenario, {"w": "weibull"}, plan=plan), n=500, jobs=1, progress=False
    )
    assert result.models["w"]["given"]["reaches_aim"]


def late(n, rng):
    x = rng.normal(size=n)
    entry = rng.uniform(0, 4, n)
    time = np.sqrt(entry**2 + 20 * rng.exponential(size=n) / np.exp(x))
    return pd.DataFrame({"x": x, "entry": entry, "time": np.minimum(time, 8), "event": time < 8})


def cut_in_two(n, rng):
    rows = late(n, rng).assign(id=np.arange(n), dose=0.0)
    middle = (rows["entry"] + 8) / 2
    is_cut = middle < rows["time"]
    first = rows.assign(time=np.minimum(middle, rows["time"]), event=rows["event"] & ~is_cut)
    return pd.concat([rows.assign(entry=middle, dose=rng.normal(size=n))[is_cut], first])


def at_visits(n, rng):
    rows = late(n, rng)
    right = np.ceil(rows["time"]).where(rows["event"])
    return rows[["x", "entry"]].assign(left=(right - 1).fillna(8), right=right)


def survival(X, times):
    return np.exp(-np.outer(np.exp(X["x"]), times**2 / 20))


@pytest.mark.parametrize(("generator", "landmarks"), [(late, []), (cut_in_two, []), (late, [3])])
def test_a_generators_test_patients_are_scored_from_their_entry(generator, landmarks):
    scenario = Scenario(generator=generator, true_survival=survival, n_train=3_000, n_test=6_000)
    evaluate = {"horizons": [2], "measures": ["observed_expected", "risk_error"], "effects": ["x"]}
    models = {"cox": "cox", "oracle": "oracle"}
    results = run(
        Study(scenario, models, evaluate=evaluate | {"landmarks": landmarks}, replicates=1)
    )
    assert results["observed_expected"].values.ravel() == pytest.approx([1, 1], abs=0.08)
    assert results["risk_error"].sel(model="cox").item() < 0.025
    assert results["true_effect"].item() == pytest.approx(1)


def test_a_generator_of_intervals_serves_estimands_alone():
    scenario = Scenario(generator=at_visits, n_train=5_000)
    results = run(Study(scenario, {"w": "weibull"}, estimands={"x": {"truth": 1}}, replicates=1))
    assert results["estimate"].item() == pytest.approx(1, abs=0.06)
    with pytest.raises(InputError, match="gives intervals, against which no prediction"):
        Study(scenario, {"w": "weibull"})


@pytest.mark.parametrize(
    ("fields", "study", "message"),
    [
        (VISITS, {"models": {"m": "forest"}}, "models.m: the random forest needs exact times"),
        (ENTRY | COMPETING, {"models": {"m": "fine_gray"}}, "Fine-Gray regression takes no delay"),
        (SWITCH, {"models": {"m": "guided_cox"}}, "takes no start-stop rows"),
        (SWITCH, {"models": {"m": {"kind": "cox", "landmark": 1}}}, "only for estimating"),
        (VISITS, {"evaluate": {"landmarks": [3]}}, "needs exact times"),
        ({}, {"evaluate": {"landmarks": [4], "horizons": [3]}}, "Choose a time before 2"),
        (VISITS | COMPETING, {}, "visits: does not go with competing risks"),
        (SWITCH | {"cure": "x1"}, {}, "cure: does not go with graft"),
        (SWITCH | {"competing": {"linear": "graft"}}, {}, "cannot depend on graft"),
        (COURSE | {"censoring": {}}, {}, "follow_up: is required with the trajectory m"),
        ({"entry": "x3"}, {}, "entry: unknown"),
        ({"entry": "1000"}, {}, "after the event for over 99 patients in 100"),
    ],
)
def test_what_cannot_work_is_refused_by_name(fields, study, message):
    with pytest.raises(InputError, match=message):
        Study(scenario=BASE | fields, **study).source.prepare()


def performance(fields, models, replicates, **study):
    study = {"evaluate": {"measures": ["effects"]}} | study
    results = run(Study(Scenario(**BASE | fields), models, replicates=replicates, **study))
    return results, analysis.effect_performance(results).squeeze()


@pytest.mark.parametrize(
    "mediator",
    [MARKER | {"value": "-0.3*a*t"}, {"kind": "switch", "rate": "0.1 + 0.5*a"}],
    ids=["trajectory", "switch"],
)
def test_an_effect_through_a_covariate_that_changes_is_no_null(mediator):
    fields = {"covariates": {"a": "bernoulli", "m": mediator}, "linear": "0.7*m"}
    models = {"test": "logrank", "first": {"kind": "cox", "changes": "ignore"}, "all": "cox"}
    results, _ = performance(fields, models, 1, evaluate={"effects": "a", "measures": "effects"})
    assert results["is_mediated"].values.ravel().tolist() == [1, 1, 0]


def test_an_effect_that_changes_late_has_no_one_truth():
    covariates = {"a": "bernoulli", "late": MARKER | {"value": "t > 2"}}
    scenario = Scenario(**BASE | {"covariates": covariates, "linear": "-0.5*a + 0.8*a*late"})
    assert np.isnan(scenario.prepare().true_effect("a"))


CONFOUNDED = {"covariates": {"x1": "normal", "graft": GRAFT | {"rate": "0.3*exp(1.2*x1)"}}}


@pytest.mark.parametrize(
    ("fields", "model", "term", "truth"),
    [
        (VISITS | {"linear": "x1", "correlation": 0.5}, "weibull", "x1", 1),
        (SWITCH | CONFOUNDED, "cox", "graft", -1),
    ],
    ids=["visits", "switch"],
)
def test_gaps_bias_no_effect(fields, model, term, truth):
    gaps = {
        "n_train": 2500,
        "baseline": {"kind": "exponential", "rate": 0.3},
        "missing": {"x1": 0.5},
    }
    evaluate = {"effects": term, "measures": "effects"}
    results, _ = performance(fields | gaps, {"m": model}, 4, evaluate=evaluate)
    assert results["estimate"].mean().item() == pytest.approx(truth, abs=0.12)


RISK = {"r": {"kind": "risk", "at": 3}}


def test_the_error_of_a_risk_allows_for_the_weights_of_those_who_enter():
    fields = ENTRY | {"linear": "x1", "baseline": {"kind": "exponential", "rate": 0.25}}
    results, _ = performance(fields, {"m": "exponential"}, 200, estimands=RISK)
    model_error = np.sqrt((results["std_error"] ** 2).mean().item())
    assert model_error == pytest.approx(results["estimate"].std().item(), rel=0.15)


def test_a_risk_is_not_averaged_over_values_that_go_on_to_change():
    models = {
        "all": "weibull",
        "first": {"kind": "weibull", "changes": "ignore"},
        "km": "kaplan_meier",
    }
    results, _ = performance(SWITCH, models, 1, estimands=RISK)
    assert results["estimate"].isnull().values.ravel().tolist() == [True, False, False]


def test_frequent_measurements_of_noise_leave_a_forest_calibrated():
    noise = {"kind": "trajectory", "value": "0", "error_sd": 1, "every": 0.25}
    scenario = Scenario(**BASE | {"covariates": {"x1": "normal", "noise": noise}, "n_train": 800})
    forest = {"kind": "forest", "n_estimators": 30}
    models = {"both": forest, "alone": forest | {"covariates": ["x1"]}}
    evaluate = {"horizons": [3], "measures": ["observed_expected"]}
    results = run(Study(scenario, models, evaluate=evaluate, replicates=2))
    assert results["observed_expected"].mean("replicate").values == pytest.approx(1, abs=0.12)


def test_truths_and_allocations_that_would_not_hold_are_refused():
    with pytest.raises(InputError, match="true_survival: gives survival from the first values"):
        Scenario(generator=cut_in_two, true_survival=survival, n_train=100, landmark=2)
    with pytest.raises(InputError, match="an exact allocation would not hold"):
        Scenario(**BASE | ENTRY | {"covariates": {"x1": "allocation"}})


def test_the_default_models_take_competing_risks_with_entry():
    models = Study(Scenario(**BASE | ENTRY | COMPETING)).models
    assert list(models) == ["cox", "spline_cox", "rsf", "oracle"]
