import json
from pathlib import Path

import numpy as np
import pytest
from helpers import DATA, cli, reference, run, scenario, stored
from scipy import optimize, stats

import simstudy
from simstudy import InputError, Scenario, Study
from simstudy.models import Cox
from simstudy.planning import (
    probability_of_success,
    riley_binary,
    riley_survival,
    schoenfeld_events,
)
from simstudy.planning.aim import Aim, Bound
from simstudy.planning.result import PlanResult
from simstudy.planning.search import Search
from simstudy.runner.store.directory import RunDirectory

PMSIMS = Scenario(
    covariates=1,
    linear="0.83*x1",
    baseline={"kind": "exponential", "rate": 1},
    censoring={"follow_up": 1.315},
)


def plan(design, targets, models="cox", out=None, n=None, **fields):
    settings = {key: fields.pop(key) for key in ("assurance", "max_n", "prior") if key in fields}
    models = {"cox": models} if isinstance(models, str) else models
    return simstudy.plan(
        Study(design, models, plan={"targets": targets, **settings}, **fields),
        out,
        n=n,
        jobs=1,
        progress=False,
    )


def test_riley_gives_the_worked_examples():
    assert riley_survival(
        r2=0.051, parameters=30, rate=0.065, horizon=2, mean_follow_up=2.07
    ).criteria == (5143, 1039)
    assert riley_survival(
        r2=0.3, parameters=80, rate=0.03, horizon=1, mean_follow_up=5
    ).criteria == (1974, 2272)
    assert riley_binary(r2=0.288, parameters=24, prevalence=0.174).criteria == (623, 662, 221)


@pytest.mark.parametrize("unit", [1, 365.25])
def test_riley_equals_pmsampsize_in_any_unit_of_time(unit):
    for row in reference("riley.csv").itertuples():
        model = {row.kind: row.r2, "parameters": row.parameters}
        if np.isnan(row.rate):
            ours = riley_binary(**model, prevalence=row.prevalence)
        else:
            ours = riley_survival(
                **model, rate=row.rate / unit, horizon=2 * unit, mean_follow_up=row.follow_up * unit
            )
        assert (*ours.criteria[:2], ours.n) == (row.shrinkage, row.optimism, row.n), row


def test_r2_from_a_c_index_is_near_that_of_simulated_data():
    generator = np.random.default_rng(0)
    ill = generator.random(400_000) < 0.2
    distance = 2**0.5 * stats.norm.ppf(0.8)
    odds = 0.25 * np.exp(
        distance * (generator.normal(size=len(ill)) + distance * ill) - distance**2 / 2
    )
    gain = np.mean(np.log(np.where(ill, odds / 0.2, 1 / 0.8) / (1 + odds)))
    assert riley_binary(c_index=0.8, parameters=5, prevalence=0.2).r2 == pytest.approx(
        1 - np.exp(-2 * gain), abs=0.003
    )

    data = simstudy.draw(Study(PMSIMS.replace(n_train=100_000)))
    y = simstudy.survival_outcome(data["time"], data["event"])
    ratio = 2 * (
        Cox().fit(data[["x1"]], y).log_likelihood_
        + np.log(len(y) - np.flatnonzero(np.sort(y, order="time")["event"])).sum()
    )
    ours = riley_survival(
        c_index=0.7, parameters=1, rate=y["event"].mean(), horizon=1, mean_follow_up=1
    )
    assert ours.r2 == pytest.approx(
        1 - np.exp(-ratio / len(y)), rel=0.2
    )  # the conversion is approximate


@pytest.mark.parametrize(
    "inputs, message",
    [
        ({"r2": 0.7}, "r2: should be below"),
        ({}, "expected strength"),
        ({"r2": 0.1, "c_index": 0.7}, "either"),
        ({"r2": 0.1, "rate": 30}, "one unit of time"),
    ],
)
def test_riley_refuses_the_impossible(inputs, message):
    with pytest.raises(InputError, match=message):
        riley_survival(
            **{"parameters": 10, "rate": 0.05, "horizon": 2, "mean_follow_up": 3} | inputs
        )


def test_trial_formulas():
    assert round(probability_of_success(0.8, 0.75, 133, 299, 246 / 440), 2) == 0.62
    assert schoenfeld_events(0.5, power=0.9) == 88


def search(goals, measure, seed, noise=0, floor=0.0, **options):
    """Drive a search with a known law: `measure(n, z)`, plus the test data's noise."""
    steps, reply = Search(goals, 100, 100_000, **options).run(), None

    def values(trial):
        z = (
            [np.random.default_rng([seed, each]).normal() for each in trial.replicates]
            if noise
            else generator.normal(size=len(trial.replicates))
        )
        return (
            measure(trial.size, np.array(z))
            + noise * generator.normal(size=len(z)) / trial.test_rows**0.5
            + floor / trial.test_rows
        )

    generator = np.random.default_rng(seed)
    try:
        while True:
            reply = [np.c_[(column := values(trial)), column] for trial in steps.send(reply)]
    except StopIteration as end:
        return end.value


def goals(low, high, assurance=0.8):
    return Aim((Bound("m", "m", {}, low, high),), assurance)


LAWS = {
    "flat": (goals(0.9, np.inf), lambda n, z: 1 + 1.6 * z / n**0.5),
    "range": (goals(0.9, 1.1), lambda n, z: 1 - 30 / n + 2.5 * z / n**0.5),
    "steep": (goals(-np.inf, 0.02), lambda n, z: 0.018 * (n / 2400) ** -0.4 * np.exp(0.11 * z)),
    "mean": (goals(0.9, 1.1, None), lambda n, z: n / (n + 50) + 2.5 * z / n**0.5),
}


@pytest.mark.parametrize("law", LAWS)
def test_the_interval_holds_the_exact_size_as_often_as_it_claims(law):
    aim, measure = LAWS[law]
    z = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)

    def excess(n):
        return min(each.values.mean() - each.goal for each in aim.criteria(np.c_[measure(n, z), z]))

    exact, found = (
        optimize.brentq(excess, 10, 1e5),
        [search(aim, measure, seed) for seed in range(200)],
    )
    assert (
        0.91 <= np.mean([each.interval[0] <= exact <= each.interval[1] for each in found]) <= 0.99
    )
    assert np.mean([abs(excess(each.n)) <= 0.05 for each in found]) >= 0.99


def test_noisy_test_data_do_not_inflate_the_answer():
    aim, measure = LAWS["range"]  # the exact size is 1,158, and would be thousands with this noise
    assert np.median([search(aim, measure, seed, noise=6).n for seed in range(5)]) == pytest.approx(
        1158, rel=0.12
    )


def test_misses_are_told_apart_and_never_extrapolated():
    aim = goals(-np.inf, 0.02)
    plateau = search(aim, lambda n, z: 0.05 + 1 / n + 0 * z, 0, very_large=10**6)
    assert (plateau.status, plateau.n) == ("unreachable", None)
    assert plateau.ceiling[0][1] == pytest.approx(0.05, abs=1e-5)
    assert search(aim, lambda n, z: 0.05 + 1 / n + 0 * z, 0).status == "beyond_limit"
    assert search(aim, lambda n, z: 4000 / n * np.exp(0.2 * z), 0, very_large=10**7)[:2] == (
        "beyond_limit",
        None,
    )
    assert search(aim, lambda n, z: np.nan * z, 0).status == "undefined"
    assert (
        search(aim, lambda n, z: np.where(z > 0.5, np.nan, 0), 0).status == "beyond_limit"
    )  # 31% fail
    assert search(aim, lambda n, z: 0 * z, 0)[:3] == ("ok", 10, (None, 10))


def test_the_pmsims_example_against_an_independent_simulation():
    answer = plan(PMSIMS, {"calibration_slope": {"at_least": 0.9}}, out="out").models["cox"]
    lower, upper = answer["interval"]
    assert lower < 178 < upper
    assert upper / lower > 1.2
    assert answer["events"] == pytest.approx(0.7 * answer["n"], abs=2)

    generator, slopes = np.random.default_rng(0), []
    for _ in range(
        3000
    ):  # with one covariate, the slope in the population is exactly 0.83 / estimate
        x = generator.normal(size=answer["n"])
        time = generator.exponential(np.exp(-0.83 * x))
        slopes.append(
            0.83
            / Cox()
            .fit(x[:, None], simstudy.survival_outcome(np.minimum(time, 1.315), time <= 1.315))
            .coef_[0]
        )
    assert np.mean(np.array(slopes) >= 0.9) == pytest.approx(0.8, abs=0.05)

    count, page = stored("out"), Path("out/report.html").read_text(encoding="utf-8")
    assert all(
        text in page
        for text in (
            "simulation error only",
            "For the protocol",
            "Riley",
            "Ten events per parameter",
        )
    )
    assert plan(PMSIMS, {"calibration_slope": {"at_least": 0.9}}, out="out").models["cox"] == answer
    assert stored("out") == count
    assert f"{answer['n']} patients" in cli("report", "out").stdout


def test_varied_assumptions_and_an_unreachable_model():
    design = scenario(n_train=None)
    models = {
        "cox": "cox",
        "right": {"kind": "cox", "terms": ["x1", "x2", "x3", "x4", "x1*x2", "x3**2"]},
        "oracle": "oracle",
    }
    result = plan(
        design,
        {"c_index_gap": {"at_most": 0.02}},
        models,
        out="out",
        sweep={"nonlinearity": [0, 0.7]},
    )
    linear, curved = (cell["models"] for cell in result.summary["cells"])
    assert linear["cox"]["n"] < linear["right"]["n"]
    assert result.models["cox"]["status"] == "unreachable"
    assert curved["cox"]["ceiling"][0]["value"] == pytest.approx(0.089, abs=0.005)
    fresh = run(
        Study(
            design.replace(n_train=curved["right"]["n"], n_test=20_000),
            {"right": models["right"]},
            seed=9,
            replicates=600,
            evaluate={"measures": ["c_index_gap"]},
        )
    )
    assert (fresh["c_index_gap"] <= 0.02).mean() == pytest.approx(0.8, abs=0.05)


def test_a_trial_sets_schoenfeld_beside_the_simulation():
    trial = Scenario(
        covariates={"treated": "bernoulli"}, linear="log(0.5)*treated", censoring={"follow_up": 8}
    )
    prior = {"hazard_ratio": 0.6, "events": 50, "threshold": 0.7}
    answer = plan(trial, {"power": {"at_least": 0.8, "effect": "treated"}}, prior=prior).models[
        "cox"
    ]
    assert answer["rules"]["schoenfeld"]["events"] == 66
    assert answer["events"] == pytest.approx(66, rel=0.12)
    assert answer["probability_of_success"] == pytest.approx(
        probability_of_success(0.7, 0.6, 50, answer["events"]), abs=0.002
    )


@pytest.mark.parametrize("n, choice", [(60, "cox"), (1000, "spline_cox")])
def test_the_reverse_question(n, choice):
    models = {"cox": "cox", "spline_cox": {"kind": "cox", "spline_df": 3, "interactions": True}}
    (cell,) = plan(scenario(nonlinearity=0.3), {"c_index": {"at_least": 0.7}}, models, n=n).summary[
        "cells"
    ]
    assert cell["choice"] == choice
    assert cell["models"][choice]["given"]["n"] == n
    assert "status" not in cell["models"][choice]


@pytest.mark.parametrize(
    "targets, fields, message",
    [
        ({"calibration_slop": {"at_least": 0.9}}, {}, "Did you mean 'calibration_slope'"),
        ({"c_index": {}}, {}, "at_least, at_most or both"),
        ({"power": {"at_least": 0.8}}, {}, "effect: is required"),
        ({"c_index": {"at_least": 0.7}}, {"assurance": 80}, "assurance: should be a share"),
        ({"c_index": {"at_least": 0.7}}, {"sweep": {"n_train": [50]}}, "chooses the sizes itself"),
        ({"brier": {"at_most": 0.2, "horizon": 50}}, {}, "past the end of follow-up"),
    ],
)
def test_a_bad_plan_is_refused(targets, fields, message):
    with pytest.raises(InputError, match=message):
        plan(scenario(), targets, **fields)


def test_the_template_plans_from_the_command_line():
    cli("new", "mine", "--plan")
    Path("mine.toml").write_text(
        Path("mine.toml").read_text().replace("0.9, at_most = 1.1", "0.7, at_most = 1.4")
    )
    answer = json.loads(cli("plan", "mine.toml", "--json", "--jobs", 1).stdout)["models"]["cox"]
    assert answer["status"] == "ok"
    assert answer["interval"][0] <= answer["n"] <= answer["interval"][1]
    assert (
        "cannot be cut into shards" in cli("plan", "mine.toml", "--shard", "1/2", expect=2).stderr
    )
    assert (
        "662 patients"
        in cli("riley", "--r2", 0.288, "--parameters", 24, "--prevalence", 0.174).stdout
    )


def test_the_chance_of_success_follows_the_direction_of_the_effect():
    def success(ratio, prior, threshold):
        arms = {"treated": "bernoulli"}
        trial = Scenario(covariates=arms, linear=f"log({ratio})*treated")
        answer = plan(
            trial,
            {"power": {"at_least": 0.8, "effect": "treated"}},
            prior={"hazard_ratio": prior, "events": 50, "threshold": threshold},
            n=100,
        )
        return answer.models["cox"]["given"]["probability_of_success"]

    assert success(2, 1 / 0.6, 1 / 0.7) == pytest.approx(success(0.5, 0.6, 0.7), abs=0.002)


@pytest.mark.parametrize("aim, reached", [(0.6, True), (0.9, False)])
def test_a_given_size_is_judged_by_the_aim_for_the_mean(aim, reached):
    result = plan(scenario(nonlinearity=0), {"c_index": {"at_least": aim}}, n=100, assurance="mean")
    assert result.models["cox"]["given"]["reaches_aim"] is reached


def test_the_protocol_quotes_every_value_of_a_varied_assumption():
    design = Scenario(
        covariates=3, oracle_c=0.8, event_risk={"risk": 0.5, "by": 5}, censoring={"follow_up": 5}
    )
    plan(
        design, {"c_index_gap": {"at_most": 0.04}}, out="out", sweep={"event_risk.risk": [0.5, 0.2]}
    )
    protocol = Path("out/report.md").read_text(encoding="utf-8").partition("For the protocol")[2]
    paragraph = protocol.partition("\n#")[0]
    assert "50.0% by time 5 or 20.0% by time 5" in paragraph
    assert "With event_risk.risk=0.2, cox needs" in paragraph


TRIAL = Scenario(
    covariates={"treated": "bernoulli"}, linear="log(0.7) * treated", censoring={"follow_up": 3}
)


@pytest.mark.parametrize(
    "changes, words",
    [
        ({}, "hazard ratio of 0.7 for treated, 50% of patients with treated = 1"),
        ({"signal": 0.5}, f"The true hazard ratio for treated is {np.exp(-1):.3f}."),
        ({"time_varying": "treated*t"}, "The true effect of treated is not one constant"),
    ],
)
def test_a_trials_report_states_the_effect_that_was_simulated(changes, words):
    targets = {"power": {"effect": "treated", "at_least": 0.9}}
    plan(TRIAL.replace(**changes), targets, out="out", n=100)
    assert words in Path("out/report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "censoring, message",
    [
        ({"dropout_rate": 3}, "too few patients are followed to time 5"),
        ({"accrual": 2, "follow_up": 3}, "Choose a time before 5"),
    ],
)
def test_a_target_that_the_censoring_hides_is_refused(censoring, message):
    with pytest.raises(InputError, match=message):
        plan(TRIAL.replace(censoring=censoring), {"brier": {"at_most": 0.2, "horizon": 5}})


@pytest.mark.parametrize(
    "n, words", [(None, "gives no value"), (100, "gives no calibration slope")]
)
def test_a_target_with_no_value_is_not_called_a_shortfall(n, words):
    plan(TRIAL, {"calibration_slope": {"at_least": 0.9}}, "kaplan_meier", "out", n, max_n=300)
    assert words in Path("out/report.md").read_text(encoding="utf-8")


def test_a_miss_that_is_still_shrinking_is_no_ceiling():
    found = search(goals(0.9, 1.1), lambda n, z: n / (n + 55_000) + 0 * z, 0, very_large=200_000)
    assert found.status == "beyond_limit"


def test_test_data_do_not_add_to_an_absolute_error():
    aim, measure = goals(-np.inf, 0.015, None), lambda n, z: (0.45 + 0.15 * z) / n**0.5
    sizes = [search(aim, measure, seed, noise=1e-9, floor=10).n for seed in range(5)]
    assert np.median(sizes) == pytest.approx((0.45 / 0.015) ** 2, rel=0.1)


def test_a_stored_plan_of_release_0_1_0_opens_as_named_types_with_the_same_keys():
    folder = DATA / "stored-0.1.0" / "plan"
    result = PlanResult.from_dataset(RunDirectory(folder).results())
    as_stored = json.loads((folder / "plan.json").read_text())
    assert json.loads(result.summary.to_json()) == as_stored
    assert dict(result.models["cox"]) == as_stored["models"]["cox"]
    assert (
        result.models["cox"].rules["riley"].n == result.models["cox"]["rules"]["riley"]["n"] == 65
    )
