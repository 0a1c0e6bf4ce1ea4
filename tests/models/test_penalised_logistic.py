"""Penalised logistic regression, beside its definition and beside the truth."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from simstudy.metrics import roc_auc
from simstudy.models import PenalisedLogistic


def patients(rows, columns, slope, seed=0):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(rows, columns))
    return X, generator.random(rows) < expit(slope * (X[:, 0] - X[:, 1]) - 1)


@pytest.mark.parametrize("columns", [6, 150])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_stated_penalty_meets_the_conditions_of_a_minimum(share, columns):
    X, y = patients(80, columns, 1)
    model = PenalisedLogistic(share, penalty=0.05).fit(X, y)
    residuals = y - model.predict_proba(X)[:, 1]
    beta = model.coef_ * X.std(axis=0)
    pull = residuals @ (X / X.std(axis=0)) / 80 - 0.05 * (1 - share) * beta
    assert residuals.sum() == pytest.approx(0, abs=1e-8)
    assert_allclose(pull[beta != 0], 0.05 * share * np.sign(beta[beta != 0]), atol=1e-6)
    assert (abs(pull[beta == 0]) <= 0.05 * share).all()


def test_the_lasso_finds_two_genes_among_many_and_little_in_noise():
    new, outcome = patients(2_000, 1_000, 1.5, seed=1)
    found = PenalisedLogistic(random_state=0).fit(*patients(300, 1_000, 1.5))
    assert roc_auc(outcome, found.predict_proba(new)[:, 1]) > 0.8
    noise = PenalisedLogistic(random_state=0).fit(*patients(300, 1_000, 0))
    assert noise.predict_proba(new)[:, 1].std() < 0.05
