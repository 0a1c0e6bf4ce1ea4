"""A regression's table of ratios, and its residuals in bins."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtr

from simstudy.core.privacy import joined_groups, publishable, singles_out
from simstudy.kernels.ranks.calibration import quantile_groups
from simstudy.metrics.rates import Z_95
from simstudy.models import Cox, Logistic

_ROWS_PER_BIN = 20


def ratios(model: Cox | Logistic, X: pd.DataFrame) -> pd.DataFrame:
    """A row for each term. One with no finite estimate, or that rests on a few rows, is blank."""
    terms = model.design_.terms(model.columns_.values(X))
    rare = [name for name, column in terms.items() if singles_out(column)]
    blank = np.isin(model.terms_, [*model.dropped_, *model.infinite_, *rare])
    estimate = np.where(blank, np.nan, model.coef_)
    error = np.where(blank, np.nan, model.standard_errors_)
    with np.errstate(over="ignore"):
        return pd.DataFrame(
            {
                "term": model.terms_,
                "coefficient": estimate,
                "std_error": error,
                "ratio": np.exp(estimate),
                "lower": np.exp(estimate - Z_95 * error),
                "upper": np.exp(estimate + Z_95 * error),
                "p_value": 2 * ndtr(-abs(estimate / error)),
            }
        )


def binned_residuals(
    X: pd.DataFrame, residuals: NDArray, names: Iterable[str]
) -> dict[str, pd.DataFrame]:
    """The mean residual and its SE in up to ten bins of each covariate that is continuous."""
    continuous = (name for name in names if X[name].dtype.kind == "f" and X[name].nunique() > 2)
    return {name: _bins(X[name].to_numpy(copy=True), residuals) for name in continuous}


def _bins(x: NDArray, residuals: NDArray) -> pd.DataFrame:
    count = int(np.clip(len(x) // _ROWS_PER_BIN, 2, 10))
    group = joined_groups(quantile_groups(x, count), np.arange(len(x)))
    table = pd.DataFrame({"x": x, "residual": residuals}).groupby(group)
    bins = table.agg(x=("x", "median"), mean=("residual", "mean"), se=("residual", "sem"))
    return bins.assign(x=[publishable(each, x) for each in bins["x"]])
