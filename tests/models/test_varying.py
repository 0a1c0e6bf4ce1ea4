import numpy as np
import pandas as pd
import pytest
from helpers import outcome, reference, scenario, study, tied_cohort
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from simstudy import InputError, survival_outcome
from simstudy.models import Cox
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival

NEW = pd.DataFrame(
    {"age": [45, 60, 70], "nodes": [0, 2, 3], "marker": [0.5, 1, 3], "stage": ["I", "II", "III"]}
)
TIMES = [1, 4.5, 10]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("efron", {}), ("breslow", {"ties": "breslow"}), ("strata", {"strata": ["stage"]})],
)
def test_periods_agree_with_coxph_on_split_rows(name, settings):
    tied = reference("tied.csv")
    r = reference("causes.json")[f"varying_{name}"]
    cox = Cox(periods=[3, 7], varying=["nodes"], **settings).fit(tied[NEW.columns], outcome(tied))
    assert cox.terms_[-3:] == [f"nodes in period {number}" for number in (1, 2, 3)]
    assert_allclose(cox.coef_, r["coefficients"], atol=1e-7)
    assert_allclose(cox.standard_errors_, r["standard_errors"], atol=1e-7)
    assert cox.log_likelihood_ == pytest.approx(r["log_likelihood"], abs=1e-7)
    assert_allclose(cox.predict_survival(NEW, TIMES), r["survival"], atol=1e-7)
    assert list(cox.effects()) == cox.terms_[:-3]


def test_an_effect_that_reverses_is_recovered_and_ranked_by_risk():
    generator = np.random.default_rng(0)
    x = generator.normal(size=20_000)
    early = generator.exponential(np.exp(-x))
    time = np.where(early < 1, early, 1 + generator.exponential(np.exp(x)))
    cox = Cox(periods=[1]).fit(x[:, None], survival_outcome(time, np.ones(len(x))))
    assert_allclose(cox.coef_, [1, -1], atol=0.05)
    assert_allclose(cox.baseline_cumulative_hazard([0.5, 2]), [0.5, 2], rtol=0.05)
    rows = [[-1], [0], [1]]
    expected = 1 - cox.predict_survival(rows, cox.ranking_times_).mean(axis=1)
    assert_allclose(cox.predict(rows), expected)


@given(st.integers(0, 10**6), st.sampled_from([1, [1e6]]))
def test_one_period_is_the_usual_model(seed, periods):
    X, time, event = tied_cohort(seed, 40)
    y = survival_outcome(time, event)
    usual, one = Cox().fit(X, y), Cox(periods=periods).fit(X, y)
    assert_allclose(one.predict_survival(X, [1, 2]), usual.predict_survival(X, [1, 2]), atol=1e-9)
    assert one.effects().keys() == usual.effects().keys()


def test_a_stratum_may_end_before_the_last_period():
    X, time, event = tied_cohort(0, 200)
    X[:, 1] = (time <= 2) & (np.arange(200) % 2 == 0)
    cox = Cox(periods=[3], strata=["x2"]).fit(X, survival_outcome(time, event))
    with pytest.warns(UserWarning, match="unknown after time 2"):
        early, late = cox.predict_survival([[0, 1]], [2, 6])[0]
    assert 0 < early < 1
    assert np.isnan(late)


@pytest.mark.parametrize(
    "settings",
    [
        {"periods": 3},
        {"periods": [2, 5], "varying": ["age"], "interactions": True, "spline_df": 2},
        {"periods": 2, "varying": ["stage"], "interactions": [["age", "stage"], ["age", "nodes"]]},
        {"periods": 2, "varying": ["age"], "splines": ["age"], "spline_df": 3},
    ],
)
def test_a_kind_counts_the_coefficients_that_it_fits(settings):
    tied = reference("tied.csv")
    spec = model_spec(Survival, {"kind": "cox", **settings})
    schema = dict.fromkeys(NEW.columns) | {"stage": ("I", "II", "III")}
    fitted = spec.builder(Survival)(0).fit(tied[NEW.columns], outcome(tied))
    assert spec.parameters(schema) == len(fitted.coef_)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"periods": 0}, "periods must be"),
        ({"periods": 2.5}, "periods must be"),
        ({"periods": [5, 2]}, "rising times"),
        ({"periods": ["2"]}, "rising times"),
        ({"varying": ["x1"]}, "needs periods too"),
        ({"periods": 2, "varying": ["x9"]}, "'x9', which has no coefficient"),
        ({"periods": 2, "varying": ["x1"], "strata": ["x1"]}, "'x1', which has no coefficient"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        study(scenario=scenario(), models={"cox": {"kind": "cox", **settings}})
    X, time, event = tied_cohort(0, 200)
    with pytest.raises(InputError, match=message):
        Cox(**settings).fit(X.round(), survival_outcome(time, event))
