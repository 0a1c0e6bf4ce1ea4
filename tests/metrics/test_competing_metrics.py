"""The plain functions under competing risks."""

import numpy as np
import pytest
from helpers import reference
from numpy.testing import assert_allclose

from simstudy import InputError, metrics
from simstudy.core.errors import Note

HORIZON = 6.5
AT_A_HORIZON = [
    metrics.brier,
    metrics.ipa,
    metrics.observed_to_expected,
    metrics.calibration_slope,
    metrics.calibration_errors,
    metrics.net_benefit,
]


def tied():
    """As in scripts/references_competing.R."""
    table = reference("tied.csv")
    cause = table["event"] * (1 + (np.arange(1, len(table) + 1) % 3 == 0))
    incidence = 0.6 * -np.expm1(-0.08 * HORIZON * np.exp(table["risk"]))
    return table["time"], cause, incidence


@pytest.mark.parametrize("competing", [2, [3, 9]])
def test_they_agree_with_r(competing):
    time, cause, incidence = tied()
    event = np.where(cause == 2, np.resize(competing, len(cause)), cause)
    r = reference("competing_measures.json")
    intervals = metrics.competing_intervals(time, event, incidence, HORIZON, competing=competing)
    for name in ("auc", "brier", "ipa"):
        found = getattr(metrics, name)(time, event, incidence, HORIZON, competing=competing)
        assert (found, getattr(intervals, name)().value) == pytest.approx([r[name]] * 2, abs=1e-10)
    c_index = metrics.harrell_c(time, event, incidence, competing=competing)
    assert (c_index, intervals.c_index().value) == pytest.approx([r["c_index"]] * 2, abs=1e-10)
    alone = metrics.harrell_c_interval(time, event, incidence, competing=competing)
    assert alone.value == pytest.approx(r["c_index"], abs=1e-10)


def test_aalen_johansen_and_the_deciles_agree_with_survfit():
    time, cause, _ = tied()
    r = reference("competing_measures.json")
    curve = [metrics.aalen_johansen(time, cause, each).value for each in (1, 4.5, 10, 15)]
    assert curve == pytest.approx(r["incidence"][0], abs=1e-10)
    stage = np.unique(reference("tied.csv")["stage"], return_inverse=True)[1]
    for number, (share, error) in enumerate(zip(*r["by_stage"].values(), strict=True)):
        rows = stage == number
        found = metrics.aalen_johansen(time[rows], cause[rows], HORIZON)
        uncorrected = found.standard_error * np.sqrt(1 - 1 / rows.sum())
        assert (found.value, uncorrected) == pytest.approx((share, error), abs=1e-10)
    observed = metrics.decile_calibration(time, cause, stage / 4, HORIZON, competing=2).observed
    assert observed[~np.isnan(observed)] == pytest.approx(r["by_stage"]["share"], abs=1e-10)


def test_the_incidence_is_unknown_after_follow_up_unless_nobody_is_left():
    with pytest.warns(Note, match="unknown after time 3"):
        assert np.isnan(metrics.aalen_johansen([1, 2, 3], [1, 2, 0], 4).value)
    assert metrics.aalen_johansen([1, 2, 3], [1, 2, 2], 4).value == pytest.approx(1 / 3)


@pytest.mark.parametrize("measure", AT_A_HORIZON)
def test_without_censoring_the_departed_are_survivors(measure):
    time, cause, incidence = tied()
    cause = np.where(cause == 0, 2, cause)
    kept = np.where(cause == 2, 99, time)
    expected = measure(kept, cause == 1, 1 - incidence, HORIZON)
    assert_allclose(measure(time, cause, incidence, HORIZON, competing=2), expected, atol=1e-9)


def test_with_no_competing_event_curves_score_as_survival_does():
    time, cause, incidence = tied()
    event = (cause > 0).astype(int)
    times = [2, 4, HORIZON]
    curves = np.outer(incidence, [0.4, 0.7, 1])
    curves[:, 0] = curves[::-1, 0]
    for measure in (metrics.brier_curve, metrics.integrated_brier, metrics.antolini_c):
        expected = measure(time, event, 1 - curves, times)
        assert_allclose(measure(time, event, curves, times, competing=2), expected)
    expected = metrics.uno_c(time, event, incidence, HORIZON)
    assert metrics.uno_c(time, event, incidence, HORIZON, competing=2) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("event", "competing", "message"),
    [
        ([1, 2, 0], None, "unless `competing` names its value, but row 2 has 2"),
        ([1, 2, 3], 2, "0, 1 or a value of competing, but row 3 has 3"),
        ([1, np.nan, 2], 2, "row 2 has nan"),
        (["relapse", "died", "alive"], 2, "row 1 has relapse"),
        ([1, 2, 0], True, "such as 2"),
        ([1, 2, 0], [1, 2], "1 is the event of interest"),
        ([1, 2], 2, "differ in shape"),
    ],
)
def test_a_status_is_never_guessed(event, competing, message):
    with pytest.raises(InputError, match=message):
        metrics.harrell_c([1, 2, 3], event, [3, 2, 1], competing=competing)
