"""Multiple imputation of training rows, by chained equations that know the outcome's model."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from simstudy.core.stages import now
from simstudy.core.threads import one_thread
from simstudy.models.columns import Columns
from simstudy.models.design import Design
from simstudy.models.imputation.coding import ColumnScale, GapFiller, Predictors
from simstudy.models.imputation.compatible import OutcomeModel, SubstantiveModel
from simstudy.models.imputation.conditional import choose, conditional
from simstudy.models.imputation.luck import Luck, intraclass_correlation
from simstudy.outcomes import Response

IMPUTATIONS = 20
_LEFT_OF_START = 0.02  # how much of the random start may remain in the first table
_LEFT_OF_LAST = 0.3  # and how much of one table in the next
_SLOWEST = 0.87  # the most that a round is taken to leave of the one before
_BLOCK = 2**17  # recipients times covariates, whose candidates are weighed at a time


def impute_multiply(
    X: pd.DataFrame,
    response: Response,
    seed: int | None = 0,
    count: int = IMPUTATIONS,
    terms: Callable[[pd.DataFrame], ArrayLike] | None = None,
) -> list[pd.DataFrame]:
    """Complete a table several times, in agreement with the regression that will be fitted to it.

    The outcome helps to predict each missing value, as it must if a coefficient is to be unbiased.
    So these tables are for fitting, and never for testing. See docs/methods.md, "Missing values".

    Parameters
    ----------
    X : DataFrame
        Numbers and factors, with missing values.
    response : Response
        The rows' outcomes.
    seed : int or None, default 0
        Fixes the draws.
    count : int, default 20
        The number of completed tables.
    terms : callable, optional
        From completed rows to the regression's design matrix, as rows by terms. It is called on
        any rows, with factors as categorical columns, so it must not learn knots from them. By
        default, the main effects.

    Returns
    -------
    list of DataFrame
        Each imputed value is one that its column has. If none is missing, the list is `[X]`.

    Examples
    --------
    >>> from simstudy.outcomes import Binary
    >>> X = pd.DataFrame({"age": [50, 60, None, 70]})
    >>> tables = impute_multiply(X, Binary([0, 1, 0, 1]))
    >>> len(tables), sorted({float(table["age"][2]) for table in tables})
    (20, [50.0, 60.0, 70.0])
    """
    if not X.isna().to_numpy().any():
        return [X]
    chain = Chain(X, seed, response)
    columns = chain.columns
    main_effects = Design.learn(columns, chain.values)

    def design(values: NDArray) -> NDArray:
        if terms is None:
            return main_effects.matrix(values)[1]
        return np.asarray(terms(columns.frame(values)), float)

    tables = islice(chain.tables(response, SubstantiveModel(design)), count)
    return list(map(GapFiller(X, columns).filled, tables))


class Chain:
    """A Gibbs sampler of a table's missing values. It starts from random known ones.

    Attributes
    ----------
    columns : Columns
    values : ndarray
        The present table, as covariates by rows.
    missing : ndarray
        Which of those are imputed.
    """

    def __init__(self, X: pd.DataFrame, seed: int | None, response: Any = None) -> None:
        self.generator = np.random.default_rng(seed)
        self.columns = Columns.learn(X)
        self.values = self.columns.values(X, allow_missing=True).copy()
        self.missing = np.isnan(self.values)
        scales = []
        for name, column, gaps in zip(self.columns.names, self.values, self.missing, strict=True):
            known = column[~gaps]
            scales.append(ColumnScale.learn(known, name in self.columns.factors))
            column[gaps] = self.generator.choice(known, gaps.sum()) if len(known) else 0
        self.predictors = Predictors(scales, self.values, _hazard_outlasted(response))
        self.conditionals = {
            column: conditional(column, self.predictors, ~gaps, int(np.sum(~gaps)))
            for column, gaps in enumerate(self.missing)
            if gaps.any() and len(scales[column].values) > 1
        }

    def tables(self, response: Response, model: SubstantiveModel) -> Iterator[NDArray]:
        """Completed tables without end, with enough rounds between them to be nearly independent.

        A round leaves about the share of the information that is missing, for which the largest
        share of gaps in a column stands. The start is given over twice the rounds that this asks.
        """
        share = self.missing[list(self.conditionals)].mean(axis=1).max(initial=0.05)
        per_round = np.log(min(share, _SLOWEST))
        with one_thread():
            outcome = OutcomeModel(model, response, self.values)
        cluster = np.unique(response.cluster_ids, return_inverse=True)[1]
        correlations = {column: self._correlation(column, cluster) for column in self.conditionals}
        rounds = int(np.ceil(2 * np.log(_LEFT_OF_START) / per_round)) + 1
        while True:
            now("Imputing missing values")
            with one_thread():
                for _ in range(rounds):
                    outcome.draw(self.values, self.generator)
                    for column, correlation in correlations.items():
                        luck = Luck.shared(self.generator, cluster, correlation)
                        self._redraw(column, outcome, luck)
            yield self.values.copy()
            rounds = int(np.ceil(np.log(_LEFT_OF_LAST) / per_round))

    def _correlation(self, column: int, cluster: NDArray) -> float:
        known = ~self.missing[column]
        terms = self.predictors.matrix[self.predictors.positions[column]]
        return intraclass_correlation(terms[:, known], cluster[known])

    def _redraw(self, column: int, outcome: OutcomeModel, luck: Luck) -> None:
        """Give each gap one of its candidates, in proportion to the likelihood of its outcome."""
        propose = self.conditionals[column].proposal(self.predictors.matrix, luck)
        recipients = np.flatnonzero(self.missing[column])
        size = max(_BLOCK // len(self.values), 1)
        for start in range(0, len(recipients), size):
            rows = recipients[start : start + size]
            candidates, log_weights = propose(rows, self.values[column, rows])
            trials = self.values[:, rows].repeat(candidates.shape[1], axis=1)
            trials[column] = candidates.ravel()
            log_weights = log_weights + outcome.log_likelihood(trials, rows)
            chosen = choose(log_weights, luck.uniform(rows))
            self.values[column, rows] = candidates[np.arange(len(rows)), chosen]
        self.predictors.update(column, recipients, self.values[column, recipients])


def _hazard_outlasted(response: Any) -> NDArray | None:
    """Before each row's entry. Those who outlasted more of it tend to have safer covariates."""
    if response is None or not response.recording.has_entry:
        return None
    hazard = response.any_event.nelson_aalen.at(response.entry)
    return (hazard - hazard.mean()) / (hazard.std() or 1)
