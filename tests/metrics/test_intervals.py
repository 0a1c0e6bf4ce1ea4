"""Intervals over patients, against the jackknife, closed forms and the plain measures."""

import numpy as np
import pytest

from simstudy import InputError, metrics
from simstudy.core.errors import Note

HORIZON = 1.0
PLAIN = {
    "c_index": lambda t, e, s: metrics.harrell_c(t, e, -s),
    "auc": lambda t, e, s: metrics.auc(t, e, -s, HORIZON),
    "brier": lambda t, e, s: metrics.brier(t, e, s, HORIZON),
    "ipa": lambda t, e, s: metrics.ipa(t, e, s, HORIZON),
    "observed_expected": lambda t, e, s: metrics.observed_to_expected(t, e, s, HORIZON),
    "calibration_slope": lambda t, e, s: metrics.calibration_slope(t, e, s, HORIZON),
    "net_benefit": lambda t, e, s: metrics.net_benefit(t, e, s, HORIZON).model,
}


def cohort(rows, seed=1, overstated=1.3):
    """With ties in the times, at the horizon and in the predictions."""
    generator = np.random.default_rng(seed)
    x = generator.normal(size=rows).round(1)
    failure = generator.exponential(2 * np.exp(-x))
    censoring = generator.exponential(1.5, rows)
    time = np.ceil(10 * np.minimum(failure, censoring)) / 10
    return time, failure <= censoring, np.exp(-0.5 * np.exp(overstated * x))


@pytest.mark.parametrize("name", [name for name in PLAIN if name != "calibration_slope"])
def test_influence_is_the_derivative_of_the_plain_measure(name):
    data = cohort(60)
    copies = 100
    many = [np.tile(each, copies) for each in data]
    found = getattr(metrics.survival_intervals(*data, HORIZON), name)()
    assert found.value == pytest.approx(PLAIN[name](*data), abs=1e-9)
    for row in range(0, 60, 4):
        more = PLAIN[name](*(np.append(each, each[row]) for each in many))
        fewer = PLAIN[name](*(np.delete(each, row) for each in many))
        assert found.influence[..., row] == pytest.approx(copies * (more - fewer) / 2, abs=2e-5)


def test_the_slopes_standard_error_is_the_jackknifes():
    data = cohort(200)
    found = metrics.survival_intervals(*data, HORIZON).calibration_slope()
    assert found.value == pytest.approx(PLAIN["calibration_slope"](*data))
    without = [PLAIN["calibration_slope"](*np.delete(data, row, axis=1)) for row in range(200)]
    assert found.standard_error == pytest.approx(np.std(without) * np.sqrt(199), rel=0.03)


def test_the_observed_risk_has_greenwoods_variance():
    time, event, _ = cohort(300)
    found = metrics.survival_intervals(time, event, np.full(300, 0.5), HORIZON).observed_expected()
    times = np.unique(time[time <= HORIZON])
    at_risk = (time >= times[:, None]).sum(axis=1)
    events = ((time == times[:, None]) & event).sum(axis=1)
    variance = np.prod(1 - events / at_risk) ** 2 * np.sum(events / at_risk / (at_risk - events))
    assert found.standard_error / 2 == pytest.approx(np.sqrt(variance * 300 / 299))


def test_a_paired_difference_of_aucs_is_delongs():
    _, event, survival = cohort(400)
    other = np.random.default_rng(2).random(400) / 2 + survival / 2
    first, second = (metrics.binary_intervals(event, 1 - x).auc() for x in (survival, other))
    delong = metrics.delong(event, -survival, -other)
    assert (first - second).value == pytest.approx(delong.difference)
    assert (first - second).standard_error == pytest.approx(delong.standard_error, rel=0.005)


@pytest.mark.parametrize("name", [*PLAIN, "ici"])
def test_copies_of_a_patients_row_add_no_precision(name):
    data = cohort(200)
    once = getattr(metrics.survival_intervals(*data, HORIZON), name)()
    twice = metrics.survival_intervals(*np.tile(data, 2), HORIZON, np.tile(np.arange(200), 2))
    leverage = 0.04 if name in ("calibration_slope", "ici") else 0  # which is that of a row
    assert getattr(twice, name)().width == pytest.approx(once.width, rel=1e-6 + leverage)


def test_the_interval_of_the_ici_holds_zero_for_a_calibrated_model():
    lowers = [
        metrics.survival_intervals(*cohort(500, seed, overstated=1), HORIZON).ici().lower
        for seed in range(40)
    ]
    assert np.count_nonzero(lowers) <= 6  # 2 are expected
    found = metrics.survival_intervals(*cohort(5000, overstated=2), HORIZON).ici()
    assert found.width == pytest.approx(2 * 1.96 * found.standard_error, rel=0.1)
    assert found.value == metrics.calibration_errors(*cohort(5000, overstated=2), HORIZON).ici


def test_a_difference_of_icis_allows_for_the_noise_that_inflates_a_small_one():
    """The first model is right, so the truth is minus the other's mean error."""
    risk = np.linspace(0.1, 0.6, 400)
    generator = np.random.default_rng(0)
    misses = misses_of_normal = 0
    for _ in range(600):
        event = generator.random(400) < risk
        right, wrong = (metrics.binary_intervals(event, risk + bias).ici() for bias in (0, 0.02))
        found = right - wrong
        misses += not found.lower <= -0.02 <= found.upper
        misses_of_normal += abs(found.value + 0.02) > 1.96 * np.linalg.norm(found.influence)
    assert misses <= 42 < misses_of_normal  # 7%


@pytest.mark.parametrize("quantile", [None, 0.9])
def test_a_difference_of_distances_is_paired_and_has_no_order(quantile):
    first, near, far = (
        metrics.survival_intervals(*cohort(500, overstated=each), HORIZON).ici(quantile)
        for each in (1.3, 1.31, 2)
    )
    assert (first - first).width == pytest.approx(0, abs=1e-9)
    assert (first - near).width < first.width / 10
    assert (first - far).lower == pytest.approx(-(far - first).upper)


def test_a_difference_of_clear_icis_has_the_normal_interval():
    time, event, survival = cohort(20_000)
    first, second = (
        metrics.survival_intervals(time, event, survival**power, HORIZON).ici()
        for power in (0.4, 2.5)
    )
    found = first - second
    assert found.standard_error == pytest.approx(np.linalg.norm(found.influence), rel=0.1)


def test_what_cannot_be_estimated_has_no_interval():
    perfect = metrics.binary_intervals([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9])
    assert perfect.auc().value == 1
    assert np.isnan(perfect.auc().width)
    with pytest.warns(Note, match="no finite calibration slope"):
        assert np.isnan(perfect.calibration_slope().width)
    with pytest.raises(InputError, match="too few patients"), pytest.warns(Note):
        metrics.survival_intervals(range(1, 101), [0] * 100, [0.5] * 100, 200)
