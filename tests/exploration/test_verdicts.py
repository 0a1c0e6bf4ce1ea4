"""The findings of `explore` are tests: seldom given if false, and given if plainly true."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import simstudy
from simstudy import plots, tables
from simstudy.exploration.associations import Associations, p_values_alone
from simstudy.exploration.proportionality import proportionality
from simstudy.exploration.regression import Imputations
from simstudy.exploration.survival import Hazard
from simstudy.exploration.verdicts import Verdicts
from simstudy.models.linear.guided import Guide, Selection
from simstudy.outcomes import Survival
from simstudy.report.exploration import opening
from simstudy.sources.table.cohort import Cohort

OUTCOME = {"time": "time", "event": "event"}
CURVES = [("age",), ("marker",), ("bmi",)]


def patients(rows, seed, risk=lambda age, marker: 0.4 * age + 0.8 * marker, rate=0.1):
    generator = np.random.default_rng(seed)
    age, own, bmi = generator.normal(size=(3, rows))
    marker = 0.6 * age + 0.8 * own
    failure = generator.exponential(np.exp(-risk(age, marker)) / rate)
    outcomes = {"time": failure.clip(max=8), "event": 1 * (failure < 8)}
    return pd.DataFrame({"age": age, "marker": marker, "bmi": bmi} | outcomes)


def with_gaps(table, seed):
    """The marker is missing more often in the old, and in those with the event."""
    chance = expit(table["age"] + 0.5 * table["event"] - 1.4)
    is_missing = np.random.default_rng([1, seed]).random(len(table)) < chance
    return table.assign(marker=table["marker"].mask(is_missing))


def in_years(table):
    return table.assign(time=np.ceil(table["time"]))


def read(table):
    """As `explore` would, without the time that checking a table takes."""
    X = table.drop(columns=["time", "event"])
    cohort = Cohort(X, Survival(table["time"], table["event"]), summary=None)
    return Imputations(cohort, 1), Hazard.of(cohort.response)


def checks(table):
    """The terms that are added, and the tests of proportionality. No forest need nominate."""
    imputations, hazard = read(table)
    guide = Guide(None, None, None, [*CURVES, ("age", "marker")], possible=6)
    suggestions = Selection(guide, imputations, hazard.likelihood, 0.05).suggestions()
    added = [each.covariates for each in suggestions]
    return added, proportionality(imputations, *hazard, added, CURVES).set_index("covariate")


def assert_rare(verdicts):
    """No more than the 99th percentile of as many draws at 5%."""
    assert sum(verdicts) <= stats.binom.isf(0.01, len(verdicts), 0.05)


def test_missing_values_make_no_curve_and_no_trend():
    results = [checks(with_gaps(patients(2000, seed), seed)) for seed in range(8)]
    assert_rare([bool(added) for added, _ in results])
    assert_rare([tests["adjusted_p"].iloc[:-1].min() < 0.05 for _, tests in results])


def test_a_curve_in_a_covariate_with_gaps_is_found():
    table = patients(600, 0, risk=lambda age, marker: 0.4 * age + 0.4 * marker**2)
    assert checks(with_gaps(table, 0))[0] == [("marker",)]


def test_whole_years_make_no_curve_and_no_trend():
    results = [checks(in_years(patients(3000, seed, rate=0.4))) for seed in range(20)]
    assert_rare([bool(added) for added, _ in results])
    assert_rare([tests["adjusted_p"].iloc[:-1].min() < 0.05 for _, tests in results])
    assert np.median([tests["p_value"].iloc[-1] for _, tests in results]) < 0.05  # R's is misled


def test_a_curve_is_not_taken_for_a_trend():
    tables = (patients(1000, seed, lambda age, marker: np.exp(0.7 * age)) for seed in range(20))
    tests = pd.DataFrame([checks(table)[1].loc["age"] for table in tables])
    assert_rare(tests["adjusted_p"] < 0.05)
    assert tests["p_value"].median() < 0.05


@pytest.mark.parametrize("recorded", [lambda table: table, in_years])
def test_an_effect_that_fades_is_not_proportional(recorded):
    early, late = patients(600, 0), patients(600, 1, risk=lambda age, marker: 0 * age)
    is_late = early["time"] > 2
    table = early.assign(
        time=early["time"].mask(is_late, 2 + late["time"]),
        event=early["event"].mask(is_late, late["event"]),
    )
    tests = checks(recorded(table))[1]["adjusted_p"]
    assert tests["marker"] < 0.001 < 0.05 < tests["bmi"]


def noise(rows, columns, seed):
    table = pd.DataFrame(np.random.default_rng([2, seed]).normal(size=(rows, columns)))
    return table.add_prefix("x").join(patients(rows, seed)[["time", "event"]])


def test_fifty_columns_of_noise_are_seldom_named():
    readings = (read(noise(300, 50, seed)) for seed in range(30))
    tests = [p_values_alone(each, hazard.likelihood, imputed=False) for each, hazard in readings]
    assert_rare([Associations([each]).with_the_event.min() < 0.05 for each in tests])


@pytest.mark.parametrize(
    ("columns", "roles"), [(225, OUTCOME), (40, {"outcome": "event", "exclude": "time"})]
)
def test_with_too_many_terms_there_are_no_ratios_and_noise_gives_no_finding(columns, roles):
    found = simstudy.explore(noise(300, columns, 0), progress=False, **roles)
    assert found.regression.drop(columns=["term", "unit"]).isna().all(axis=None)
    assert not (found.residuals or found.suggestions or found.proportionality)
    findings = " ".join(opening(found).findings)
    assert f"with {columns} terms needs {5 * columns:,}" in findings
    assert not any(name in findings for name in found.importance.index)
    with pytest.raises(simstudy.InputError, match="too few events"):
        tables.proportionality(found)


def test_a_trend_and_a_u_are_found_among_too_many_terms_with_gaps():
    table = patients(
        300, 0, risk=lambda age, marker: 0.8 * age + 1.2 * (np.abs(marker - 0.6 * age))
    )
    table["marker"] -= 0.6 * table["age"]
    table = with_gaps(table, 0).join(noise(300, 60, 0).filter(like="x"))
    found = simstudy.explore(table, "out", keep="marker", progress=False, **OUTCOME)
    report = Path("out/report.md").read_text(encoding="utf-8")
    assert "No hazard ratios are given" in report
    assert "95%" not in report
    assert set(Verdicts.of(found).related) == {"age", "marker"}
    bars = plots.importance(found).axes[0].patches
    is_like_the_first = [bar.get_facecolor() == bars[0].get_facecolor() for bar in bars]
    assert is_like_the_first == [name in ("age", "marker") for name in found.importance.index[:30]]


def test_a_competing_event_that_is_too_rare_gets_no_ratios():
    table = patients(300, 0)
    table.loc[table.index[table["event"] == 1][:10], "event"] = 2
    found = simstudy.explore(table, competing=2, progress=False, **OUTCOME)
    assert found.competing is None
    assert found.notes == [
        "the regression of the competing event is not given, as it has 10 events and its 3 terms "
        "need 15"
    ]
