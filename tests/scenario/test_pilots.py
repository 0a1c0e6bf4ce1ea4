from pathlib import Path

import numpy as np
import pytest
from helpers import reference, run, scenario, simulate
from numpy.testing import assert_allclose

import simstudy
from simstudy import Scenario, Study
from simstudy.cohort.reading.examples import EXAMPLES
from simstudy.models import Cox
from simstudy.outcomes.follow_up import FollowUp

OUTCOME = {"time": "time", "event": "event"}
TIED = reference("tied.csv").drop(columns="risk")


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


def test_a_hazard_ratio_stated_with_a_pilot_is_simulated_as_written():
    linear = "log(0.7) * (horTh == 'yes') + 0.15*age"
    source, data = simulate(Scenario(pilot={"table": "gbsg2"}, linear=linear, n_train=50_000))
    assert source.true_effect("horTh[yes]") == pytest.approx(np.log(0.7))
    fitted = Cox().fit(data.train.X[["horTh", "age"]], data.train.y)
    assert (abs(fitted.coef_ - np.log([0.7, np.exp(0.15)])) < 3 * fitted.standard_errors_).all()
    assert data.train.events / 50_000 == pytest.approx(299 / 686, abs=0.02)
    scaled = Scenario(pilot={"table": "gbsg2"}, linear=linear, signal=0.5, n_train=50)
    assert simulate(scaled)[0].signal == 0.5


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
