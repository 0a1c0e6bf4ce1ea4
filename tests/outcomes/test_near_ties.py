"""Times that differ only by rounding, and times of zero."""

import numpy as np
import pandas as pd
import pytest
from helpers import run, simulate
from lifelines import CoxPHFitter

import simstudy
from simstudy import Scenario, Study, metrics, survival_outcome
from simstudy.models import Cox
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival
from simstudy.outcomes.sample import Sample

OUTCOME = {"time": "time", "event": "event"}


def ages_apart(rows=300):
    """Follow-up as one age less another, and the same in exact tenths. It ends at 5."""
    generator = np.random.default_rng(0)
    x = generator.normal(size=rows)
    failure = np.ceil(generator.exponential(40 * np.exp(-0.8 * x)))
    tenths = np.minimum(failure, np.minimum(generator.integers(1, 150, rows), 50))
    entry = generator.integers(300, 900, rows)
    exact = pd.DataFrame({"time": tenths / 10, "event": failure == tenths, "x": x})
    rounded = exact.assign(time=(entry + tenths) / 10 - entry / 10)
    assert rounded["time"].nunique() > exact["time"].nunique()
    return rounded, exact


def merged(time):
    return survival_outcome(time, np.ones(len(time)))["time"].tolist()


@pytest.mark.parametrize("unit", [1, 1e-12, 1e12])
def test_cox_ties_times_as_r_does_in_any_unit(unit):
    time = np.array([0.3, 0.1 + 0.2, 0.5]) * unit
    y = np.array([(True, each) for each in time], [("died", bool), ("years", float)])
    assert Cox().fit([[1], [0], [0]], y).coef_[0] == pytest.approx(np.log(6) / 2)


def test_the_merged_times_are_those_of_r():
    # survival::aeqSurv(Surv(time, rep(1, 8)))[, 1]
    time = [2 + 4e-8, 0, 5e-17, 2, 2 + 2e-8, 7, 7 + 1e-7, 1e-16]
    assert merged(time) == [2, 0, 0, 2, 2, 7, 7 + 1e-7, 0]


def test_a_long_tail_does_not_merge_the_short_times():
    time = np.geomspace(1e-20, 1e20, 200).tolist()
    assert merged(time) == time


@pytest.mark.parametrize("horizon", [1.2, 0.1 * 23, 5])
@pytest.mark.parametrize(
    "measure",
    [
        metrics.auc,
        metrics.uno_c,
        metrics.brier,
        metrics.observed_to_expected,
        metrics.calibration_errors,
        lambda *given: metrics.decile_calibration(*given).observed,
    ],
)
def test_a_time_that_is_the_horizon_up_to_rounding_is_the_horizon(measure, horizon):
    rounded, exact = ages_apart()
    survival = np.exp(-0.5 * np.exp(0.8 * exact["x"]))
    expected = measure(exact["time"], exact["event"], survival, round(horizon, 1))
    assert np.isfinite(expected).all()
    for shift in (0, 1e-13):  # the merged times then lie below the horizon, and above it
        found = measure(rounded["time"] + shift, rounded["event"], survival, horizon)
        assert found == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    "model",
    [
        "cox",
        "kaplan_meier",
        "tree",
        {"kind": "forest", "n_estimators": 10},
        {"kind": "boosting", "n_estimators": 5},
        CoxPHFitter(),
    ],
    ids=str,
)
def test_a_prediction_at_a_horizon_counts_the_events_at_it(model):
    rounded, exact = ages_apart()
    spec = model_spec(Survival, model)

    def survival(time):
        train = Sample(exact[["x"]], Survival.read(survival_outcome(time, exact["event"])))
        return spec.fit_sample(train, 1).predictions(train.X, np.array([0.5, 1.2, 5])).probability

    assert survival(rounded["time"] + 1e-13) == pytest.approx(survival(exact["time"]), abs=1e-8)


def test_a_table_is_compared_up_to_a_horizon_that_its_times_miss_by_rounding():
    options = {"models": ["cox"], "horizons": 5, "curve_until": 5, "repeats": 1, "jobs": 1}
    rounded, exact = (simstudy.compare(each, **options, **OUTCOME) for each in ages_apart())
    for name in ("c_index", "auc", "brier", "integrated_brier", "calibration_observed"):
        assert exact[name].notnull().any()
        np.testing.assert_allclose(rounded[name], exact[name], atol=1e-10)


def with_zeros():
    table = ages_apart(150)[1]
    table.loc[:2, "time"] = 0
    table.loc[:2, "event"] = [True, True, False]
    return table


@pytest.mark.parametrize("kind", ["weibull", "lognormal", "loglogistic"])
def test_a_model_of_log_time_takes_zero_as_half_the_shortest_time(kind):
    table = with_zeros()
    spec = model_spec(Survival, {"kind": kind, "exact_times": True})

    def survival(time):
        train = Sample(table[["x"]], Survival.read(survival_outcome(time, table["event"])))
        return spec.fit_sample(train, 1).predictions(train.X, np.array([0, 2.0])).probability

    with pytest.warns(UserWarning, match="a time of zero counts as half"):
        assert survival(table["time"]) == pytest.approx(survival(table["time"].replace(0, 0.05)))


def test_a_table_and_a_pilot_may_have_times_of_zero():
    table = with_zeros()
    data = {"table": table, "folds": 3, "repeats": 1, **OUTCOME}
    results = run(Study(data=data, models={"weibull": {"kind": "weibull", "exact_times": True}}))
    assert (results["status"] == "ok").all()
    assert "a time of zero" in "".join(results["reason"].values.ravel())
    simulated = simulate(Scenario(pilot={"table": table, **OUTCOME}, n_train=20_000))[1].train.y
    assert simulated["time"].min() > 0
    assert simulated["event"].mean() == pytest.approx(table["event"].mean(), abs=0.03)
