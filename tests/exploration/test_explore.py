import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import clinic, outcome, reference, simulate
from lifelines import CoxPHFitter, KaplanMeierFitter
from numpy.testing import assert_allclose

import simstudy
from simstudy import Scenario, tables
from simstudy.core.stages import listening
from simstudy.exploration.explore import EXPLORERS, explore
from simstudy.exploration.explorer import concordance_scores, concordances
from simstudy.exploration.proportionality import schoenfeld_tests
from simstudy.exploration.regression import Imputations, ratios, residuals_of
from simstudy.exploration.survival import Hazard
from simstudy.kernels.regression.newton import score_test
from simstudy.models import Cox, GuidedCox
from simstudy.models.linear.guided import Completions
from simstudy.models.trees.survival_forest import SurvivalForestKind
from simstudy.outcomes import Survival
from simstudy.outcomes.sample import Sample
from simstudy.report.exploration import opening
from simstudy.sources.table.description import duration_row
from simstudy.sources.table.resampling import Resampling
from simstudy.sources.table.tables import TableSpec

OUTCOME = {"time": "time", "event": "event"}
TIED = reference("tied.csv").drop(columns="risk")


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_residuals_agree_with_r(ties):
    y, r = Survival.read(outcome(TIED)), reference("tied.json")
    table = Completions(TIED.iloc[:, :4])
    tests = schoenfeld_tests(table, y, efron=ties == "efron")
    assert_allclose(tests["chi_squared"], r["zph"][ties], rtol=1e-6)
    assert_allclose(
        residuals_of(*table.matrices(), y.likelihood())[:10], r["martingale"], atol=1e-7
    )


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


def test_correlations_ignore_the_values_that_were_filled_in():
    table = reference("train.csv")[:120][["x1", "time", "event"]]
    table = table.assign(twin=table["x1"].where(table.index % 3 > 0))
    assert explore(Resampling(table=table, **OUTCOME).cohort).correlations.loc["x1", "twin"] == 1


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
    assert GuidedCox(random_state=1).fit(cohort.complete, cohort.response).suggestions_
    found = explore(cohort)
    assert found.suggestions == []
    assert "mets" in found.tree.describe()


@pytest.fixture(scope="module")
def like_lung():
    """Heavy censoring, a 0/1 covariate, and one that is measured in hundreds."""
    generator = np.random.default_rng(0)
    sex = generator.integers(0, 2, 228)
    calories = generator.normal(900, 400, 228).round()
    failure = np.ceil(generator.exponential(350 * np.exp(0.55 * sex)))
    leaving = np.ceil(generator.uniform(100, 1100, 228))
    outcomes = {"time": np.minimum(failure, leaving), "event": 1 * (failure <= leaving)}
    return pd.DataFrame({"sex": sex, "calories": calories} | outcomes)


@pytest.mark.filterwarnings("ignore:Approximating using")
def test_follow_up_is_by_reverse_kaplan_meier(like_lung):
    rows = simstudy.explore(like_lung, **OUTCOME).description.set_index("covariate")["All"]
    for name, event in (("Follow-up", 1 - like_lung["event"]), ("Time to", like_lung["event"])):
        curve = KaplanMeierFitter().fit(like_lung["time"], event)
        median, lower, upper = (curve.percentile(each) for each in (0.5, 0.75, 0.25))
        assert rows.filter(like=name).item() == f"{median:g} ({lower:g} to {upper:g})"


def test_a_quartile_of_time_may_be_a_midpoint_withheld_or_not_reached():
    time = np.arange(1.0, 21)
    assert duration_row("", Survival(time, time > 0))[1] == "10.5 (5.5 to 15.5)"
    assert duration_row("", Survival(time, time < 12))[1] == "10.5 (5.5 to not reached)"
    assert duration_row("", Survival(time, time > 17))[1] == "*"


def test_the_error_of_one_binary_covariate_is_that_of_its_own_ranking(like_lung):
    found = simstudy.explore(like_lung, covariates=["sex"], **OUTCOME)
    own = 1 - simstudy.metrics.harrell_c(like_lung["time"], like_lung["event"], -like_lung["sex"])
    assert own < 0.45
    errors = [found.nested_errors["sex"], found.error_by_trees.iloc[-1], 1 - found.forest.held_out]
    assert_allclose(errors, own, atol=0.015)


def test_a_ratio_is_also_given_for_a_useful_unit(like_lung):
    cohort = Resampling(table=like_lung, **OUTCOME).cohort
    table = ratios(Cox(), Imputations(cohort, 1), *Hazard.of(cohort.response))
    hundreds = like_lung.assign(calories=like_lung["calories"] / 100)
    theirs = CoxPHFitter().fit(hundreds, "time", "event").summary.filter(like="exp(coef)")
    assert table["unit"].tolist() == [1, 100]
    assert_allclose(table[["unit_ratio", "unit_lower", "unit_upper"]], theirs, rtol=1e-4)


def test_a_confounder_with_gaps_leaves_no_false_effect():
    generator = np.random.default_rng(0)
    severity = generator.normal(size=3000)
    treated = 1 * (severity + generator.normal(size=3000) > 0)
    time = generator.exponential(np.exp(-0.8 * severity))
    severity[generator.random(3000) < 0.3] = np.nan
    outcomes = {"time": time.clip(max=2), "event": 1 * (time < 2)}
    table = pd.DataFrame({"treated": treated, "severity": severity} | outcomes)
    found = simstudy.explore(table, **OUTCOME).regression.set_index("term")
    assert found.loc["treated", "lower"] < 1 < found.loc["treated", "upper"] < 1.2
    assert found.loc["severity", "coefficient"] == pytest.approx(0.8, abs=0.08)


def test_a_forest_beats_chance_only_with_a_signal():
    def beats_chance(y, seed):
        sample = Sample(TIED.iloc[: len(y), :3], Survival.read(y))
        fits = concordances(SurvivalForestKind(n_estimators=10), sample, seed)
        return concordance_scores(fits).beats_chance

    assert beats_chance(outcome(TIED), 0)
    shuffled = (np.random.default_rng(seed).permutation(outcome(TIED))[:60] for seed in range(40))
    assert sum(beats_chance(y, 0) for y in shuffled) <= 4


def test_a_binary_outcomes_forest_finds_the_factor_and_the_step_that_matter():
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(900, 2)), columns=["dose", "noise"])
    table["site"] = generator.choice(["arm", "head", "leg"], 900)
    risk = 0.1 + 0.5 * (table["site"] == "head") + 0.25 * (table["dose"] > 0)
    found = simstudy.explore(table.assign(ill=1 * (generator.random(900) < risk)), outcome="ill")
    assert found.importance.index.tolist() == ["site", "dose", "noise"]
    assert_allclose(found.dependence["site"]["risk"], [0.225, 0.725, 0.225], atol=0.07)
    assert found.forest.beats_chance
    assert found.forest.held_out == pytest.approx(0.806, abs=0.04)  # the truth's AUC


def test_an_outcome_needs_an_explorer_of_its_own(monkeypatch):
    monkeypatch.delitem(EXPLORERS, Survival)
    with pytest.raises(simstudy.InputError, match="a survival outcome cannot be explored"):
        simstudy.explore(TIED, **OUTCOME)


def test_the_score_test_of_a_suggested_product_agrees_with_r():
    X, y = TIED[["age", "nodes"]], outcome(TIED)
    larger = X.assign(product=X["age"] * X["nodes"]).to_numpy(float)
    score, _ = score_test(larger, Survival.read(y).likelihood(), Cox().fit(X, y).predict(X))
    assert score == pytest.approx(2.1931304, rel=1e-5)  # coxph, started at the smaller fit


def test_a_ratio_names_its_reference_level():
    table = clinic().assign(
        size=lambda rows: pd.Categorical(rows["size"], ["small", "medium", "large"]),
        treated=lambda rows: 1 * (rows["treated"] == "Y"),
    )
    found = simstudy.explore(table, time="days", event="relapsed", progress=False)
    dummies = pd.get_dummies(table, drop_first=True, dtype=float)
    expected = CoxPHFitter().fit(dummies, "days", "relapsed").hazard_ratios_
    shown = tables.regression(found).set_index("Term")["Hazard ratio"]
    assert shown["size large against small"] == pytest.approx(expected["size_large"], abs=0.001)
    assert shown["treated 1 against 0"] == pytest.approx(expected["treated"], abs=0.001)
    ratios = opening(found).findings[1]
    assert "for each unit of nodes" in ratios
    assert "for treated 1 against 0" in ratios


@pytest.mark.parametrize("roles", [OUTCOME, {"outcome": "event", "exclude": "time"}])
def test_a_wide_table_is_shown_by_its_strongest_covariates_and_scored_on_all(roles):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(150, 400))).add_prefix("gene")
    table["time"], table["event"] = generator.exponential(size=150), np.arange(150) % 2
    noise = explore(TableSpec(table=table, **roles).cohort)
    assert (len(noise.associations), len(noise.importance), len(noise.correlations)) == (
        400,
        30,
        30,
    )
    assert noise.associations.min() > 0.05
    assert (noise.forest.beats_chance, noise.forest.brier, noise.nested_errors) == (
        False,
        None,
        None,
    )
    assert noise.regression["coefficient"].isna().all()
    assert "of all 400 covariates" in opening(noise).cautions[0]

    table["time"] += 3 * (1 - table["event"])
    table.iloc[:, :40] += 1.5 * table[["event"]].to_numpy()
    findings = opening(explore(TableSpec(table=table, **roles).cohort)).findings
    assert "40 covariates are clearly related" in findings[0]


def test_a_large_table_has_ratios_of_all_and_a_forest_of_a_sample(monkeypatch):
    monkeypatch.setattr("simstudy.exploration.explore._SAMPLED_ROWS", 200)
    monkeypatch.setattr("simstudy.exploration.explore._SAMPLED_EVENTS", 50)
    monkeypatch.setattr("simstudy.core.stages.PATIENCE", 0)
    table, said = reference("train.csv")[["time", "event", "x1", "x2"]], []
    with listening(said.append):
        found = explore(TableSpec(table=table, **OUTCOME).cohort)
    assert_allclose(
        found.regression["coefficient"], Cox().fit(table[["x1", "x2"]], outcome(table)).coef_
    )
    assert (found.sampled, found.tree.describe()[:4]) == (200, "200/")
    assert "of 200 of them" in opening(found).cautions[0]
    assert "Growing a forest ..." in said
