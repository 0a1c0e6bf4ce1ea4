"""Which of many covariates censoring depends on."""

import numpy as np

from simstudy.outcomes import Survival
from simstudy.outcomes.censoring_weights import predictors_of_censoring


def test_a_rare_count_in_an_early_leaver_is_no_sign_but_a_real_effect_is():
    generator = np.random.default_rng(0)
    counts = generator.poisson(0.01, (200, 500)).astype(float)
    counts[:, 7] = generator.normal(size=200)
    death = generator.exponential(size=200)
    for slope, expected in ((0, []), (1, [7])):
        leaving = generator.exponential(np.exp(-slope * counts[:, 7]))
        y = Survival(np.minimum(death, leaving), death < leaving)
        assert predictors_of_censoring(counts, y.censoring_likelihood()).tolist() == expected
