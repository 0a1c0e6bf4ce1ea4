"""Whether a cohort's censoring depends on its covariates. Most measures assume not."""

import numpy as np
from scipy.special import chdtrc

from simstudy.cohort.cohort import Cohort
from simstudy.data.columns import Columns
from simstudy.data.design import Design
from simstudy.kernels import cox, newton


def censoring_p_value(cohort: Cohort) -> float:
    """The score test of a Cox model for being censored. A patient's like rows count once."""
    rows = np.unique([cohort.owners, cohort.y["time"]], axis=1, return_index=True)[1]
    X, y = cohort.complete.iloc[rows], cohort.y[rows]
    values = (columns := Columns.learn(X)).values(X)
    design = Design.learn(columns, values).matrix(values)[1]
    statistic, df = newton.score_test(design, cox.RiskSets(y["time"], ~y["event"]))
    enough = np.count_nonzero(~y["event"]) >= 10 * df > 0  # else the test alarms falsely
    return float(chdtrc(df, statistic)) if enough else 1.0
