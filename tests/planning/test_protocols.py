import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from scipy.stats import norm

import simstudy
from simstudy import InputError, Scenario, Study
from simstudy.planning import SampleSize, schoenfeld_events
from simstudy.planning.findings import result_of
from simstudy.planning.preparation import Preparation
from simstudy.report.plan.document import plan_report
from simstudy.report.plan.findings import PlanWords
from simstudy.report.plan.protocol import assumptions, protocol

GAP = {"c_index_gap": {"at_most": 0.03}}


def plan(design, targets=GAP, n=None, sweep=None, models=None, **settings):
    models = models or {"cox": "cox"}
    study = Study(design, models, sweep=sweep or {}, plan={"targets": targets, **settings})
    return simstudy.plan(study, n=n, jobs=1, progress=False)


def paragraph(result):
    return protocol(PlanWords(result))


def test_the_templates_paragraph_is_in_clinical_words():
    cli("new", "mine", "--plan")
    study = Path("mine.toml")
    quick = study.read_text().replace("precision = 0.045", "")
    study.write_text(quick.replace("0.9, at_most = 1.1", "0.8, at_most = 1.25"))
    answer = json.loads(cli("plan", study, "--json", "--jobs", 1).stdout)["models"]["cox"]
    report = next(Path().rglob("report.md")).read_text(encoding="utf-8")
    text = report.partition("## For the protocol")[2].partition("\n#")[0]
    weaker, stronger = answer["other_signals"]
    riley = answer["rules"]["riley"]
    for words in (
        "ten independent covariates: age, bmi,",
        "a C-index of 0.72",
        "risk of the event was 30% by five years",
        "entered evenly over two years",
        "loss to follow-up was 10% by five years",
        "in 80% of studies, the calibration slope at five years is between 0.8 and 1.25",
        f"A Cox model needs {answer['n']:,} patients ({answer['events']:,} events",
        f"15% weaker (a true C-index of {weaker['true_c_index']:.2f})",
        f"give {riley['n']:,} patients ({riley['events']:,} events), from a Cox-Snell R² of 0.19",
        "They aim at a calibration slope of 0.9 on average",
    ):
        assert words in text
    assert not re.search(r"time unit|oracle|_|\bcox\b", text)
    assert weaker["n"] > answer["n"] > stronger["n"]


def test_the_templates_nonlinear_lines_can_be_uncommented():
    cli("new", "mine", "--plan")
    study = Path("mine.toml")
    lines = re.sub(r"^# (?=nonlinear|\[sweep|stage|spline|rsf)", "", study.read_text(), flags=re.M)
    study.write_text(lines)
    assert len(simstudy.load_study(study).cells) == 3


def test_other_signals_agree_with_schoenfeld_and_leave_the_answer_alone():
    trial = Scenario(
        covariates={"treated": "bernoulli"}, linear="log(0.5)*treated", censoring={"follow_up": 8}
    )
    targets = {"power": {"effect": "treated", "at_least": 0.8}}
    result = plan(trial, targets, precision=0.2)
    size = result.models["cox"]
    for signal in size.other_signals:
        assert signal.ratios["treated"] == pytest.approx(0.5**signal.factor)
        assert signal.events == pytest.approx(schoenfeld_events(0.5**signal.factor), rel=0.25)
        replicates = result.fits.groupby("cell")["replicate"].agg(set)
        assert replicates[signal.cell_number] < replicates[1]
    assert "15% weaker (a true hazard ratio of 0.555 for treated)" in paragraph(result)
    assert len(result.summary.cells) == 1
    alone = plan(trial, targets, signal_factors=[], precision=0.2).models["cox"]
    assert dict(alone) == {name: size[name] for name in size if name != "other_signals"}


def test_a_one_sided_trial_has_whole_arms_and_a_paragraph_without_code():
    trial = Scenario(
        time_unit="months",
        covariates={"treated": {"kind": "allocation", "ratio": [1, 2]}},
        time_varying="log(0.4) * treated * (t > 0.001)",
        baseline={"kind": "exponential", "rate": np.log(2) / 12},
        censoring={"accrual": 6, "follow_up": 24},
    )
    aim = {"targets": {"power": {"effect": "treated", "at_least": 0.8}}, "precision": 0.1}
    study = Study(
        trial,
        {"test": "logrank"},
        evaluate={"alpha": 0.1, "sides": 1},
        plan=aim | {"signal_factors": []},
    )
    result = simstudy.plan(study, jobs=1, progress=False)
    size, text = result.models["test"], paragraph(result)
    assert size.arms == [size.n / 3, 2 * size.n / 3]
    events = (norm.ppf(0.9) + norm.ppf(0.8)) ** 2 / (np.log(0.4) ** 2 * 2 / 9)
    assert size.events == pytest.approx(events, rel=0.15)
    for words in (
        "randomised 1:2",
        "on control was 12 months",
        "one-sided level of 10%",
        "and then 0.4",
    ):
        assert words in text
    assert not re.search(r"C-index|predictor|[*>]", text)


def test_a_weaker_signal_that_puts_the_aim_out_of_reach_says_so():
    design = Scenario(covariates=2, oracle_c=0.72, censoring={"follow_up": 8})
    result = plan(design, {"c_index": {"at_least": 0.71}}, signal_factors=0.8)
    (weaker,) = result.models["cox"].other_signals
    assert (weaker.status, weaker.n) == ("unreachable", None)
    assert re.search(r"20% weaker \(.*\), it cannot reach the aim", paragraph(result))


def test_a_signal_factor_keeps_the_mean_risk_score():
    design = Scenario(
        n_train=10,
        covariates={"age": {"kind": "normal", "mean": 60, "sd": 10}},
        linear="0.05*age-3",
    )
    weaker = design.replace(signal_factor=0.5).prepare()
    assert weaker.true_effect("age") == pytest.approx(0.025)
    assert weaker.law.solved_risk({"age": np.array([60.0])}) == pytest.approx(0, abs=1e-4)


def test_the_share_that_is_lost_is_as_stated():
    design = Scenario(
        n_train=40_000,
        covariates=1,
        baseline={"kind": "exponential", "rate": 1e-9},
        censoring={"follow_up": 9, "lost": {"share": 0.2, "by": 5}},
    )
    train = simstudy.draw(Study(design))
    assert (train["time"] <= 5).mean() == pytest.approx(0.2, abs=0.006)
    for rival in ({"dropout_rate": 0.1}, {"fraction": 0.5}, {"dropout_risk": "x1"}):
        with pytest.raises(InputError, match="lost"):
            design.replace(censoring={"lost": {"share": 0.2, "by": 5}, **rival})


@pytest.mark.parametrize(
    "changes, said, unsaid",
    [
        ({"correlation": 0.3}, "with a correlation of 0.3", "independent"),
        ({"linear": "x1 + 2*x2"}, "1.43 for each unit of x1 and 2.05 for each unit of x2", "*"),
        ({"missing": {"x1": 0.2}}, "x1 were missing in 20% of patients, completely", "No values"),
        (
            {"time_varying": "x1*(t>1)"},
            "1.59 until one month and then 4.31 for each unit of x1",
            "proportional hazards",
        ),
        (
            {"baseline": {"kind": "lognormal", "median": 9, "sigma": 1}},
            "log-normal baseline with log-scale SD 1",
            "proportional hazards",
        ),
        ({"competing": {"linear": "x2"}}, "ratio for each unit of x2 was 2.72", "The field"),
        ({"competing": {"linear": "x2"}}, "incidence of the event was 30% by eight", "the risk of"),
        (
            {"competing": {"linear": "x2"}},
            "The cause-specific hazard ratio was 1.59",
            "observed event.",
        ),
        (
            {"test": {"event_risk": {"risk": 0.1}}},
            "in which the risk of the event was 10% by eight months",
            "event_risk",
        ),
        ({"noise": 2}, "2 standard normal covariates with no effect", "five independent"),
        ({}, "risk of the event was 30% by eight months", "entered"),
    ],
)
def test_the_paragraph_states_what_was_simulated(changes, said, unsaid):
    fields = {
        "time_unit": "months",
        "covariates": 3,
        "signal": 0.8,
        "event_risk": {"risk": 0.3, "by": 8},
        "censoring": {"follow_up": 12},
    }
    study = Study(fields | changes, {"cox": "cox"}, plan={"targets": GAP})
    text = " ".join(assumptions(PlanWords(without_studies(study))))
    assert said in text
    assert unsaid not in text


def without_studies(study):
    """A plan's result, with its assumptions and nothing simulated."""
    prepared = Preparation.of(study)
    sizes = [{"cox": SampleSize(parameters=None)}]
    return result_of(prepared, sizes, pd.DataFrame({"cell": []}))


def test_a_share_comes_with_its_horizon_and_a_rescaled_baseline_without_its_rate():
    design = Scenario(
        covariates=2,
        linear="x1",
        time_unit="years",
        baseline={"kind": "weibull", "shape": 1.5},
        event_risk={"risk": 0.3, "by": 5},
        censoring={"follow_up": 8, "lost": {"share": 0.1, "by": 4}},
        test={"event_risk": {"risk": 0.2}, "censoring": {"lost": {"by": 3}}},
    )
    targets = {"auc": {"width": 0.2}}
    result = plan(design, targets, n=100, models={"true": "oracle"}, size_of="validation")
    assert (
        "the risk of the event was 20% by five years and loss to follow-up was 10% by three years"
        in paragraph(result)
    )
    fields = dict(plan_report(result).sections[-1].blocks[-2].rows)
    assert fields["baseline"] == "a Weibull baseline hazard of shape 1.5, scaled to give event_risk"
