"""A regression on completed tables: its ratios, and its residuals in bins."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from simstudy.analysis.significance import ALPHA, holm
from simstudy.core.privacy import FEWEST_PATIENTS, joined_groups, publishable, singles_out
from simstudy.core.stages import now
from simstudy.exploration.result import Shortfall
from simstudy.kernels.ranks.calibration import quantile_groups
from simstudy.kernels.regression import newton
from simstudy.models import Cox, Logistic
from simstudy.models.imputation import impute_multiply, rubins_rules
from simstudy.models.linear.guided import Completions, Term
from simstudy.models.linear.score_tests import NullFit, pooled_test
from simstudy.outcomes import Response
from simstudy.sources.table.cohort import Cohort

_EVENTS_PER_TERM = 5  # below which ratios are too extreme, and their intervals too narrow
_MANY_EVENTS = 5_000
_BEYOND_DOUBT = 1e-12  # a p-value from so many, which needs no second test
_ROWS_PER_BIN = 20
_SD_FOR_A_UNIT_OF_ONE = (0.2, 20)


class Imputations(Completions):
    """A cohort's table, which is completed afresh for each regression that is fitted to it."""

    def __init__(self, cohort: Cohort, seed: int) -> None:
        super().__init__(cohort.complete)
        self.incomplete = self.columns.values(cohort.X, allow_missing=True)
        self.cohort: Cohort[Any] = cohort
        self.seed = seed
        self._tables: dict[frozenset[Term], list[NDArray]] = {}
        self.values = np.array([_evenly_filled(column) for column in self.incomplete])

    def tables(self, terms: Sequence[Term] = ()) -> list[NDArray]:
        if not np.isnan(self.incomplete).any():
            return super().tables()
        key = frozenset(terms)
        if key not in self._tables:
            design = self.design(terms)

            def matrix_of(table: pd.DataFrame) -> NDArray:
                return design.matrix(self.columns.values(table))[1]

            X, response = self.cohort.X, self.cohort.response
            completed = impute_multiply(X, response, self.seed, terms=matrix_of)
            self._tables[key] = [self.columns.values(table) for table in completed]
        return self._tables[key]


def _evenly_filled(column: NDArray) -> NDArray:
    """With quantiles of its known values, since a spline's knots would pile up at a median."""
    is_missing = np.isnan(column)
    if not (count := int(is_missing.sum())):
        return column
    filled = column.copy()
    shares = (np.arange(count) + 0.5) / count
    filled[is_missing] = np.quantile(column[~is_missing], shares, method="nearest")
    return filled


def shortfall(
    completions: Completions, y: Response, terms: Sequence[Term] = ()
) -> Shortfall | None:
    """None, if there are events enough for the regression with these added terms."""
    count = len(completions.design(terms).names)
    needed = _EVENTS_PER_TERM * count
    return Shortfall(count, y.effective_events, needed) if y.effective_events < needed else None


def ratios(
    model: Cox | Logistic,
    completions: Completions,
    y: Response,
    likelihood: newton.Likelihood,
    terms: Sequence[Term] = (),
    lacking: Shortfall | None = None,
) -> pd.DataFrame:
    """A row for each term of a regression, given unfitted, with the main effects and these terms.

    The completed tables' fits are pooled by Rubin's rules. A term that has no finite estimate in
    some table, or that rests on a few rows, is blank. So are all, if there are too few events.
    """
    now("Fitting the regression")
    design = completions.design(terms)
    columns = design.terms(completions.values)
    by_table = np.full((1, len(columns), 2), np.nan)
    matrices = [] if lacking or shortfall(completions, y, terms) else completions.matrices(terms)
    if matrices:
        is_rare = map(singles_out, matrices[0].T)
        rare = list(compress(design.names, is_rare))
        fits = (clone(model).fit(pd.DataFrame(each, columns=design.names), y) for each in matrices)
        by_table = np.array([_estimates(fit, rare).reindex(design.names) for fit in fits])
    pooled = rubins_rules(by_table[..., 0], by_table[..., 1])
    logs = {"ratio": pooled.estimate, "lower": pooled.lower, "upper": pooled.upper}
    unit = np.array([useful_unit(column) for column in columns.values()])
    with np.errstate(over="ignore"):
        return pd.DataFrame(
            {
                "term": design.names,
                "coefficient": pooled.estimate,
                "std_error": pooled.std_error,
                **{name: np.exp(each) for name, each in logs.items()},
                "p_value": pooled.p_value,
                "adjusted_p": _adjusted(np.array(pooled.p_value), matrices, likelihood),
                "unit": unit,
                **{f"unit_{name}": np.exp(unit * each) for name, each in logs.items()},
            }
        )


def _adjusted(p_values: NDArray, matrices: list[NDArray], likelihood: newton.Likelihood) -> NDArray:
    """Holm's adjustment. Wald's test errs in its tail, so a small p must stand the score test."""
    is_plain = (p_values < _BEYOND_DOUBT) & (np.count_nonzero(likelihood.event) >= _MANY_EVENTS)
    for term in np.flatnonzero((p_values < ALPHA) & ~is_plain):
        scores = [
            NullFit(np.delete(matrix, term, axis=1), likelihood).score(matrix[:, [term]])
            for matrix in matrices
        ]
        p_values[term] = max(p_values[term], pooled_test(scores).p_value)
    estimated = ~np.isnan(p_values)
    p_values[estimated] = holm(p_values[estimated])
    return p_values


def _estimates(fit: Cox | Logistic, rare: list[str]) -> pd.DataFrame:
    table = pd.DataFrame({"estimate": fit.coef_, "error": fit.standard_errors_}, fit.terms_)
    return table[~table.index.isin([*fit.dropped_, *fit.infinite_, *rare])]


def useful_unit(values: NDArray) -> float:
    """The step to quote a ratio for: 1, unless that is far from the SD, and then a power of ten.

    The outer percentiles are drawn in first, so that one mistyped value does not set the step.

    >>> useful_unit(np.array([50, 60, 70])), useful_unit(np.array([600, 1000, 1400]))
    (1.0, 100.0)
    """
    sd = np.std(np.clip(values, *np.quantile(values, [0.01, 0.99], method="nearest")))
    low, high = _SD_FOR_A_UNIT_OF_ONE
    is_count = (values == np.round(values)).all()
    if sd == 0 or (sd < high and (sd >= low or is_count)):
        return 1.0
    return float(10 ** np.floor(np.log10(sd)))


def residuals_of(matrix: NDArray, likelihood: newton.Likelihood) -> NDArray | None:
    """Each row's observed less expected events; or None, if the fit is not sound."""
    fit = newton.fit(matrix, likelihood)
    if not fit.sound:
        return None
    risk = (matrix - matrix.mean(axis=0)) @ fit.coefficients
    residuals = np.zeros(len(matrix))
    residuals[likelihood.order] = likelihood.evaluate(risk[likelihood.order]).residuals
    return residuals


def binned_residuals(
    imputations: Imputations, likelihood: newton.Likelihood, names: Iterable[str]
) -> dict[str, pd.DataFrame]:
    """The mean residual and its SE in up to ten bins of each continuous covariate.

    The completed tables are pooled, since the rows that have a value may differ in outcome.
    """
    by_table = [residuals_of(matrix, likelihood) for matrix in imputations.matrices()]
    if any(each is None for each in by_table):
        return {}
    binned = {}
    for name in names:
        position = imputations.columns.names.index(name)
        x = imputations.incomplete[position]
        known = x[~np.isnan(x)]
        is_continuous = name not in imputations.columns.factors and len(np.unique(known)) > 2
        if is_continuous and len(known) >= 2 * FEWEST_PATIENTS:
            completed = np.array([values[position] for values in imputations.tables()])
            binned[name] = _bins(known, completed, np.array(by_table))
    return binned


def _bins(known: NDArray, completed: NDArray, residuals: NDArray) -> pd.DataFrame:
    """The known values set the bins. The other two are tables by rows."""
    count = int(np.clip(len(known) // _ROWS_PER_BIN, 2, 10))
    group = joined_groups(quantile_groups(known, count), np.arange(len(known)))
    bins = pd.Series(known).groupby(group).agg(["median", "max"])
    places = np.searchsorted(bins["max"].to_numpy()[:-1], completed)
    by_table = np.array(
        [
            pd.Series(each).groupby(place).agg(["mean", "sem"])
            for each, place in zip(residuals, places, strict=True)
        ]
    )
    pooled = rubins_rules(by_table[..., 0], by_table[..., 1])
    x = [publishable(each, known) for each in bins["median"]]
    return pd.DataFrame({"x": x, "mean": pooled.estimate, "se": pooled.std_error})
