"""On times in whole years, every kind of model, and a pilot, must give the right risk."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from helpers import gbsg2, simulate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import simstudy
from simstudy import Scenario, survival_outcome
from simstudy.models import ByCause, WeibullRegression
from simstudy.models.catalogue import kinds_of, model_spec
from simstudy.outcomes import Competing, Survival
from simstudy.outcomes.coarse_times import event_intervals, expected_times
from simstudy.outcomes.sample import Sample

pytestmark = pytest.mark.filterwarnings("ignore")

YEARS = np.array([1.0, 2.0, 4.0])
XGBOOST = {"kind": "xgboost:XGBRegressor", "max_depth": 2, "n_estimators": 30}
PLUG_INS = {
    "xgboost_cox": XGBOOST | {"objective": "survival:cox"},
    "xgboost_aft": XGBOOST | {"objective": "survival:aft", "aft_loss_distribution": "extreme"},
    "lifelines_weibull": "lifelines:WeibullAFTFitter",
    "lifelines_spline": {
        "kind": "lifelines:CoxPHFitter",
        "baseline_estimation_method": "spline",
        "n_baseline_knots": 3,
    },
}
OF_ANOTHER_SHAPE = {"lognormal", "loglogistic"}


@cache
def registry(outcome, rows=6000):
    """A sample whose times are rounded up, and each patient's true risk in some years."""
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(rows, 2)), columns=["a", "b"])
    own = 0.15 * np.exp(X.to_numpy() @ [0.7, 0.3])
    other = 0.1 * np.exp(0.5 * X["b"].to_numpy()) if outcome == Competing else np.full(rows, 1e-12)
    waits = np.array([np.full(rows, 6), *generator.exponential([1 / own, 1 / other])])
    y = outcome(np.ceil(waits.min(axis=0)), waits.argmin(axis=0))
    truth = (own / (own + other))[:, None] * -np.expm1(-np.outer(own + other, YEARS))
    return Sample(X, y), truth


def predicted_risk(outcome, settings):
    sample, _ = registry(outcome)
    model = model_spec(outcome, settings).fit_sample(sample, seed=1)
    return outcome.as_risk(model.predictions(sample.X, YEARS).probability)


def every_model():
    for outcome in (Survival, Competing):
        kinds = kinds_of(outcome)
        fitted = [
            kind for kind, spec in kinds.items() if spec.predicts and spec.is_fitted and spec.learns
        ]
        absent = {"custom", "kaplan_meier" if outcome == Competing else ""}
        models = {kind: kind for kind in fitted if kind not in absent} | PLUG_INS
        for name, settings in models.items():
            yield pytest.param(outcome, name, settings, id=f"{outcome.name}-{name}")


@pytest.mark.parametrize(("outcome", "name", "settings"), list(every_model()))
def test_the_mean_risk_is_the_nonparametric_one(outcome, name, settings):
    observed = outcome.as_risk(registry(outcome)[0].observed.curve.at(YEARS))
    mean = predicted_risk(outcome, settings).mean(axis=0)
    assert_allclose(mean, observed, atol=0.02 if name in OF_ANOTHER_SHAPE else 0.01)


@pytest.mark.parametrize("kind", ["cox", "ridge", "weibull"])
@pytest.mark.parametrize("outcome", [Survival, Competing], ids=lambda each: each.name)
def test_a_correct_model_gives_each_patient_their_true_risk(outcome, kind):
    error = predicted_risk(outcome, kind) - registry(outcome)[1]
    assert np.abs(error).mean() < 0.01


@pytest.mark.parametrize("outcome", [Survival, Competing], ids=lambda each: each.name)
def test_a_pilot_keeps_the_tables_risks(outcome):
    sample, _ = registry(outcome)
    pilot = {"table": sample.table(), "time": "time", "event": "event"}
    pilot |= {"competing": 2} if outcome == Competing else {}
    _, data = simulate(Scenario(pilot=pilot, n_train=50, n_test=20_000))
    simulated = data.truth.predictions(data.test.X, YEARS).probability.mean(axis=0)
    assert_allclose(simulated, sample.observed.curve.at(YEARS), atol=0.01)


@pytest.mark.parametrize("outcome", [Survival, Competing], ids=lambda each: each.name)
def test_a_pilot_with_heavy_dropout_keeps_its_share_of_events(outcome):
    table = registry(outcome)[0].table()
    last_visit = np.ceil(np.random.default_rng(0).exponential(4, len(table)))
    table["event"] *= table["time"] <= last_visit
    table["time"] = np.minimum(table["time"], last_visit)
    pilot = {"table": table, "time": "time", "event": "event"}
    pilot |= {"competing": 2} if outcome == Competing else {}
    share = Scenario(pilot=pilot, n_train=50).prepare().law.event_share
    assert share == pytest.approx((table["event"] == 1).mean(), rel=0.03)


def test_a_pilot_with_early_events_keeps_its_later_censoring():
    generator = np.random.default_rng(0)
    relapse = np.where(generator.random(1500) < 0.4, generator.weibull(1.5, 1500), np.inf)
    end = generator.uniform(3, 12, 1500)
    table = {"time": np.ceil(np.minimum(relapse, end)), "event": 1 * (relapse < end)}
    table = pd.DataFrame(table).assign(x=generator.normal(size=1500))
    scenario = Scenario(pilot={"table": table, "time": "time", "event": "event"}, n_train=5000)
    drawn = simstudy.draw(simstudy.Study(scenario=scenario))
    assert (drawn["time"] > 9).mean() == pytest.approx((table["time"] > 9).mean(), abs=0.05)


@pytest.mark.parametrize(("months", "window"), [(1, 0), (3, 0), (12, 14)])
def test_calendar_months_and_visits_that_are_counted_in_days_are_a_grid(months, window):
    generator = np.random.default_rng(0)
    steps = np.ceil(generator.exponential(3, 3000)).astype(int)
    entry = np.datetime64("2015-01") + generator.integers(0, 48, 3000)
    end = entry + months * steps.clip(max=8)
    days = (end.astype("datetime64[D]") - entry).astype(float)
    days += generator.integers(-window, window + 1, 3000)
    X = generator.normal(size=(3000, 1))
    model = WeibullRegression().fit(X, survival_outcome(days, steps <= 8))
    survival = model.predict_survival([[0]], [days[steps == 1].max()]).item()
    assert survival == pytest.approx(np.exp(-1 / 3), abs=0.025)


@given(st.integers(0, 10_000), st.integers(5, 300), st.floats(0.01, 2))
def test_exact_times_are_no_grid_however_narrow_their_range(seed, rows, spread):
    time = np.random.default_rng(seed).lognormal(0, spread, rows)
    assert event_intervals(time, np.ones(rows, bool)) is None


@pytest.mark.parametrize("blemish", ["one stray", "some exact", "anniversaries", "extreme"])
def test_a_blemish_on_the_grid_leaves_the_intervals(blemish):
    sample, truth = registry(Survival)
    X, time, event = sample.X.copy(), sample.y["time"].copy(), sample.y["event"]
    generator = np.random.default_rng(1)
    first = np.flatnonzero(event & (time == 1))[0]
    if blemish == "one stray":
        time[first] = 0.9
    elif blemish == "some exact":
        time[:300] -= event[:300] * generator.random(300)
    elif blemish == "anniversaries":
        time += generator.integers(-2, 3, len(time)) / 365
    else:
        X.loc[first, "a"] = 5000
    survival = WeibullRegression().fit(X, survival_outcome(time, event)).predict_survival
    assert np.abs(1 - survival(sample.X, YEARS) - truth).mean() < 0.01


def test_exact_times_are_exact_by_cause_too():
    sample, _ = registry(Competing)
    exact = WeibullRegression(exact_times=True)
    by_cause = ByCause(exact).fit(sample.X, sample.y)
    alone = exact.fit(sample.X, survival_outcome(sample.y["time"], sample.y["event"]))
    assert_allclose(by_cause.model_.coef_, alone.coef_)


def test_xgboost_finds_no_effect_in_the_order_of_tied_rows():
    sample, _ = registry(Survival)
    sample = Sample(sample.X.assign(arm=np.arange(6000) // 3000.0), Survival.read(sample.y))
    spec = model_spec(Survival, PLUG_INS["xgboost_cox"] | {"n_estimators": 60, "max_depth": 6})
    for rows in (np.arange(6000), np.arange(6000)[::-1]):
        model = spec.fit_sample(sample.among(rows), seed=1)
        effect = model.predict(sample.X.assign(arm=1.0)) - model.predict(sample.X.assign(arm=0.0))
        assert np.exp(effect.mean()) == pytest.approx(1, abs=0.07)


def test_times_in_days_are_taken_as_exact():
    y = gbsg2()[1]
    assert event_intervals(y["time"], y["cens"]) is None


def test_an_event_is_expected_where_a_constant_hazard_would_put_it():
    exact = np.random.default_rng(0).exponential(1, 40_000)
    event = exact < 3
    expected = expected_times(np.ceil(exact.clip(max=3)), event)
    assert expected[exact < 1].mean() == pytest.approx(exact[exact < 1].mean(), abs=0.005)
    assert event.sum() / expected.sum() == pytest.approx(1, abs=0.02)


def test_whole_years_that_are_rounded_down_follow_kaplan_meier_too():
    sample, _ = registry(Survival)
    y = survival_outcome(sample.y["time"] - 1, sample.y["event"])
    survival = WeibullRegression().fit(sample.X, y).predict_survival(sample.X, YEARS)
    assert_allclose(survival.mean(axis=0), Survival.read(y).kaplan_meier.at(YEARS), atol=0.02)
