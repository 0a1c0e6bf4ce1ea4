"""Whether a cohort's censoring depends on its covariates. Most measures assume not."""

import numpy as np
from scipy.special import chdtrc

from simstudy.cohort.cohort import Cohort
from simstudy.data.design import design_matrix
from simstudy.data.facts import Caveat
from simstudy.kernels.regression import newton

DEPENDENT_CENSORING = Caveat(
    text="Censoring depends on the covariates. Kaplan-Meier curves and censoring weights assume "
    "that it does not, so calibration, Uno's C, the AUC and the Brier score may be biased.",
    about="horizon",
)


def censoring_p_value(cohort: Cohort) -> float:
    """The score test of a regression for being censored. A patient's like rows count once."""
    outcome_number = np.unique(cohort.y, return_inverse=True)[1]
    rows = np.unique([cohort.owners, outcome_number], axis=1, return_index=True)[1]
    likelihood = cohort.outcome.censoring_likelihood(cohort.y[rows])
    if likelihood is None:
        return 1.0
    statistic, df = newton.score_test(design_matrix(cohort.complete.iloc[rows]), likelihood)
    if df == 0 or np.count_nonzero(likelihood.event) < 10 * df:  # the test would alarm falsely
        return 1.0
    return float(chdtrc(df, statistic))
