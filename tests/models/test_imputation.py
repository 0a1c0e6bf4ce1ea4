import numpy as np
import pandas as pd
import pytest
from helpers import outcome, reference
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import special, stats

from simstudy import InputError, survival_outcome
from simstudy.metrics import roc_auc
from simstudy.models import Cox, Logistic
from simstudy.models.catalogue import model_spec
from simstudy.models.imputation import impute_multiply, pool_effects, rubins_rules
from simstudy.models.pipeline.imputation import Imputer
from simstudy.outcomes import Binary, Competing, Survival
from simstudy.outcomes.sample import Sample


def confounded(seed, rows):
    """The exposure has no effect. Its confounder has a strong one, and is 30% missing."""
    generator = np.random.default_rng(seed)
    severity = generator.normal(size=rows)
    exposed = 1.0 * (severity + generator.normal(size=rows) > 0)
    time = generator.exponential(np.exp(-0.7 * severity))
    censored = generator.exponential(2, rows)
    severity[generator.random(rows) < 0.3] = np.nan
    X = pd.DataFrame({"exposed": exposed, "severity": severity})
    return X, survival_outcome(np.minimum(time, censored), time < censored)


def test_imputation_with_the_outcome_leaves_no_confounding():
    X, y = confounded(0, 10_000)
    tables = impute_multiply(X, Survival.read(y), count=5)
    effects = pool_effects([Cox().fit(table, y).effects() for table in tables])
    assert effects["exposed"][0] == pytest.approx(0, abs=0.07)
    assert effects["severity"][0] == pytest.approx(0.7, abs=0.05)
    assert Cox().fit(X.fillna(X.median()), y).effects()["exposed"][0] > 0.15


@pytest.mark.parametrize("kind", [Survival, Competing, Binary], ids=str)
def test_a_skewed_covariate_with_many_gaps_keeps_its_effect(kind):
    """The reference is the fit before any value was removed. More are missing among the cases."""
    generator = np.random.default_rng(5)
    age = generator.normal(size=6_000)
    X = pd.DataFrame({"age": age, "marker": generator.lognormal(0.4 * age, 0.7)})
    risk = X.to_numpy() @ [0.4, 0.3]
    time = generator.exponential(4 * np.exp(-risk))
    other = generator.exponential(3 * np.exp(0.2 * X["marker"].to_numpy()))
    first = np.minimum(time, other)
    event = (time < other) & (time < 3)
    if kind is Binary:
        event = generator.random(len(X)) < special.expit(risk - 1)
        y = fitted_to = event
    else:
        y = fitted_to = survival_outcome(np.minimum(first, 3), event)
    if kind is Competing:
        y = Competing(y["time"], np.where(event, 1, 2 * (first < 3)))
    model = Logistic() if kind is Binary else Cox()
    whole = model.fit(X, fitted_to).effects()

    X["marker"] = X["marker"].mask(generator.random(len(X)) < 0.3 + 0.2 * event)
    tables = impute_multiply(X, kind.read(y), count=3)
    pooled = pool_effects([model.fit(table, fitted_to).effects() for table in tables])
    for name in X:
        assert pooled[name][0] == pytest.approx(whole[name][0], abs=2 * pooled[name][1])


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(3, 40))
def test_gaps_get_values_that_their_column_has_and_nothing_else_changes(seed, rows):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "number": generator.normal(-3, 1e-3, rows),
            "constant": 7.0,
            "text": generator.choice(["a", "b", "c"], rows),
            "factor": pd.Categorical(generator.choice([10, 20], rows), [30, 20, 10]),
            "count": pd.array(generator.integers(0, 4, rows), "Int64"),
        },
        index=generator.integers(5, size=rows),
    )
    gaps = generator.random(X.shape) < 0.4
    gaps[0] = False
    X = X.mask(gaps)
    event = generator.random(rows) < 0.5
    tables = impute_multiply(X, Binary.read(event), seed, count=2)
    for table in tables:
        assert (table.to_numpy()[~gaps] == X.to_numpy()[~gaps]).all()
        assert all(set(table[name]) == set(X[name].dropna()) for name in X)
        assert table["factor"].dtype == X["factor"].dtype
    assert tables[0].equals(impute_multiply(X, Binary.read(event), seed, count=2)[0])


def test_a_whole_category_does_not_share_five_donors():
    generator = np.random.default_rng(1)
    X = pd.DataFrame({"sex": np.arange(2000) % 2, "weight": generator.normal(size=2000)})
    X.loc[:999, "weight"] = np.nan
    (table,) = impute_multiply(X, Binary.read(generator.random(2000) < 0.5), count=1)
    assert table["weight"][:1000].nunique() > 100


def test_a_category_lends_no_residual_to_another():
    """The two have one mean, and one is far more spread."""
    generator = np.random.default_rng(2)
    wide = np.arange(2000) % 2 == 1
    X = pd.DataFrame({"wide": wide, "x": generator.normal(0, np.where(wide, 5, 1))})
    X.loc[:599, "x"] = np.nan
    for table in impute_multiply(X, Binary.read(generator.random(2000) < 0.5), count=3):
        assert_allclose(table[:600].groupby("wide")["x"].std(), [1, 5], rtol=0.25)


def gappy_cohort():
    table = reference("gaps.csv")
    return table.drop(columns=["time", "event"]), outcome(table)


def fitted(X, y, **fields):
    train = Sample(X, Survival.read(y), may_have_missing=True)
    return model_spec(Survival, {"kind": "cox", **fields}).fit_sample(train, seed=1)


def test_rubins_rules_agree_with_mice():
    pooled = rubins_rules([0.31, 0.52, 0.44, 0.18], [0.11, 0.12, 0.10, 0.13])
    estimate, error, df = reference("gaps.json")["scalar"]
    assert_allclose(pooled, [estimate, error, df], rtol=1e-6)
    assert_allclose(
        [pooled.lower, pooled.upper], stats.t.interval(0.95, df, estimate, error), rtol=1e-6
    )
    assert pooled.p_value == pytest.approx(2 * stats.t.sf(estimate / error, df))


def test_one_table_keeps_its_own_normal_interval():
    alone = rubins_rules([1.0], [0.5])
    assert_allclose([alone.lower, alone.upper], [0.020018, 1.979982], atol=1e-6)


def test_standard_errors_are_those_of_mice():
    """mice matches on the outcome, which weakens the effect of this table's skewed marker."""
    X, y = gappy_cohort()
    mice = reference("gaps.json")
    tables = impute_multiply(X, Survival.read(y), count=40)
    effects = pool_effects([Cox().fit(table, y).effects() for table in tables])
    estimates, errors, _ = np.transpose(list(effects.values()))
    assert estimates[1] > mice["estimate"][1] > 0
    assert_allclose(errors, mice["standard_error"], rtol=0.15)


def test_a_models_effects_come_from_multiple_imputation_unless_it_says_otherwise():
    X, y = confounded(1, 1500)
    at_risk = y["time"] >= y["time"][y["event"]].min()  # the others inform no median
    X, y = X[at_risk], y[at_risk]
    complete = X["severity"].notna().to_numpy()
    by_median = Cox().fit(X.fillna(X.median()), y)
    default = fitted(X, y)
    assert default.effects() == fitted(X, y, impute="multiple").effects()
    assert default.effects()["exposed"][0] < by_median.effects()["exposed"][0] - 0.1
    assert_allclose(default["fit"].coef_, [each.estimate for each in default.effects().values()])
    assert fitted(X, y, impute="median").effects() == by_median.effects()
    assert (
        fitted(X, y, impute="complete_case").effects()
        == Cox().fit(X[complete], y[complete]).effects()
    )


def test_a_gap_in_an_unused_covariate_loses_no_complete_case():
    X, y = confounded(1, 200)
    assert len(fitted(X, y, impute="complete_case", terms=["exposed"])["impute"].rows_) == 200


@pytest.mark.parametrize("impute", ["multiple", "median", "complete_case"])
def test_a_new_rows_prediction_depends_on_that_row_alone(impute):
    X, y = gappy_cohort()
    model = fitted(X[:300], y[:300], impute=impute)
    survival = model.predict_survival(X[300:320], [3])
    assert_allclose(model.predict_survival(X[300:320][::-3], [3]), survival[::-3])
    nothing_known = pd.DataFrame([dict.fromkeys(X)])
    assert 0.3 < model.predict_survival(nothing_known, [3]).item() < 0.8
    with pytest.raises(InputError, match="stage has the level 'IIII'"):
        model.predict(nothing_known.assign(stage="IIII"))


def test_a_new_rows_gap_is_filled_from_its_other_covariates():
    X, y = confounded(2, 3000)
    model = fitted(X, y, impute="multiple")
    unexposed, exposed = model.predict(pd.DataFrame({"exposed": [0, 1], "severity": np.nan}))
    # The groups' mean severities differ by 2 / sqrt(pi).
    assert exposed - unexposed == pytest.approx(0.7 * 2 / np.sqrt(np.pi), abs=0.3)


def test_no_held_out_row_is_imputed_from_its_own_outcome():
    """A few values that follow the outcome would lend it to every row that is imputed with it."""
    generator = np.random.default_rng(3)
    event = generator.random(400) < 0.5
    is_gap = np.arange(400) >= 100
    X = pd.DataFrame({"marker": np.where(is_gap, np.nan, 2 * event + generator.normal(size=400))})
    train = Sample(X, Binary.read(event), may_have_missing=True)
    spec = model_spec(Binary, {"kind": "logistic", "impute": "multiple", "folds": 2})
    risk = spec.held_out_predictions(spec.fit_sample(train, 0), train, 0).risk
    assert roc_auc(event[~is_gap], risk[~is_gap]) > 0.8
    assert roc_auc(event[is_gap], risk[is_gap]) == pytest.approx(0.5, abs=0.1)


@given(st.lists(st.sampled_from([0, 1, 1, 2.5, -4, np.nan]), min_size=1, max_size=8))
def test_the_value_that_fills_a_gap_is_the_median(values):
    known = pd.Series(values).dropna()
    expected = known.mean() > 0.5 if known.isin([0, 1]).all() else known.median()
    assert Imputer().fit(pd.DataFrame({"x": values})).fill_values_["x"] == expected
