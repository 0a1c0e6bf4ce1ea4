import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simstudy import survival_outcome
from simstudy.models import Cox
from simstudy.models.imputation import impute_multiply, pool_effects
from simstudy.outcomes import BINARY, SURVIVAL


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
    tables = impute_multiply(X, y, SURVIVAL, count=5)
    effects = pool_effects([Cox().fit(table, y).effects() for table in tables])
    assert effects["exposed"][0] == pytest.approx(0, abs=0.07)
    assert effects["severity"][0] == pytest.approx(0.7, abs=0.05)
    assert Cox().fit(X.fillna(X.median()), y).effects()["exposed"][0] > 0.15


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
    tables = impute_multiply(X, event, BINARY, seed, count=2)
    for table in tables:
        assert (table.to_numpy()[~gaps] == X.to_numpy()[~gaps]).all()
        assert all(set(table[name]) == set(X[name].dropna()) for name in X)
        assert table["factor"].dtype == X["factor"].dtype
    assert tables[0].equals(impute_multiply(X, event, BINARY, seed, count=2)[0])


def test_a_whole_category_does_not_share_five_donors():
    generator = np.random.default_rng(1)
    X = pd.DataFrame({"sex": np.arange(2000) % 2, "weight": generator.normal(size=2000)})
    X.loc[:999, "weight"] = np.nan
    (table,) = impute_multiply(X, generator.random(2000) < 0.5, BINARY, count=1)
    assert table["weight"][:1000].nunique() > 100
