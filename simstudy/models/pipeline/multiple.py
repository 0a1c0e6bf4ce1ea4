"""The first step by default: multiple imputation (docs/methods.md, "Missing values")."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from simstudy.kernels.regression import newton
from simstudy.models.columns import Coded, Columns, take_columns
from simstudy.models.design import Design, main_effect_matrix
from simstudy.models.imputation.chained import IMPUTATIONS, Chain
from simstudy.models.imputation.coding import GapFiller
from simstudy.models.imputation.new_rows import DRAWS, NewRowImputer
from simstudy.models.pipeline.imputation import Imputer
from simstudy.models.pipeline.terms import substantive_model
from simstudy.outcomes import Outcome, Predictions, Response
from simstudy.outcomes.sample import ENTRY

Ask = Callable[[Any, pd.DataFrame, ArrayLike], Predictions]

MOST_COVARIATES = 100  # beyond which a model with no standard errors takes medians by default
_TABLES_FOR_NEW_ROWS = 3  # the fewest from which the equations of new rows are learnt
_ROWS_FOR_NEW_ROWS = 10_000  # over all tables, beyond which more would add nothing
_EVENTS_PER_AUXILIARY = 20  # for each term of a covariate that only helps the imputation
_MOST_AUXILIARY = 20
_MOST_CELLS = 2**22  # draws of rows, times their covariates and times, that are held at once


class MultipleImputer(Imputer):
    """Fit the later steps to completed tables, and average a new row's predictions over draws.

    Training rows are completed with the help of their outcome, and new rows without. A model with
    standard errors is pooled over 20 tables, and any other is fitted to one. `transform` gives
    medians, which a pipeline uses only for columns that its model ignores.

    Parameters
    ----------
    outcome : Outcome
    columns : list of str, optional
        Those that the model reads. By default, all.
    every_model : bool, default False
        Fit even a model with no standard errors to 20 tables.
    random_state : int, optional
        Fixes the imputations.

    Attributes
    ----------
    imputations_ : int
        The number of completed tables that the model rests on; 0 if nothing was imputed.
    further_fits_ : list of ModelPipeline
        The fits to all tables but the first, of a model that cannot be pooled into one.
    uses_medians_ : bool
        Whether the covariates are too many to be worth imputing.
    """

    def __init__(
        self,
        outcome: Outcome,
        columns: Sequence[str] | None = None,
        every_model: bool = False,
        random_state: int | None = None,
    ) -> None:
        self.outcome = outcome
        self.columns = columns
        self.every_model = every_model
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.names_ = list(X.columns if self.columns is None else self.columns)
        self.imputations_ = 0
        self.further_fits_: list[Any] = []
        self.uses_medians_ = False
        self._training: pd.DataFrame | None = X.copy()  # until new rows' equations are learnt
        self._new_rows: NewRowImputer | None = None
        self._completed: tuple[GapFiller, list[NDArray]] | None = None
        return super().fit(X)

    def fit_model(self, model: Any, X: pd.DataFrame, y: Any, groups: NDArray | None) -> None:
        """Fit this step, and the pipeline of those that follow it."""
        self.fit(X)
        needs_all = self.every_model or model.has_standard_errors
        self.uses_medians_ = len(self.names_) > MOST_COVARIATES and not needs_all
        if self.uses_medians_ or not self.is_incomplete(X).any():
            model.fit(self.transform(X), y, groups)
            return
        response = self.outcome.read(y, groups)
        imputed = take_columns(X, self._with_auxiliary(X, response))
        chain = Chain(imputed, self.random_state, response)
        self.imputations_ = IMPUTATIONS if needs_all else 1
        endless = chain.tables(response, substantive_model(model.steps, chain, response))
        completed = list(islice(endless, max(self.imputations_, _TABLES_FOR_NEW_ROWS)))
        X = X if imputed is X else self.transform(X).assign(**imputed)
        self._completed = GapFiller(X, chain.columns), completed[: self.imputations_]
        tables = self.completed_tables()
        model.fit(next(tables), y, groups)
        if needs_all and not model.pool_over(tables, response):
            others = islice(self.completed_tables(), 1, None)
            self.further_fits_ = [model.settled().fit(table, y, groups) for table in others]
        read = [chain.columns.names.index(str(name)) for name in self.names_]
        for_new_rows = completed[: max(_ROWS_FOR_NEW_ROWS // len(X), _TABLES_FOR_NEW_ROWS)]
        columns = Columns.learn(take_columns(X, self.names_))
        self._new_rows = NewRowImputer(columns, [values[read] for values in for_new_rows])
        self._training = None

    def completed_tables(self) -> Iterator[pd.DataFrame]:
        """Each table that the model rests on, until the rows are forgotten."""
        assert self._completed is not None
        filler, values = self._completed
        return map(filler.filled, values)

    def is_incomplete(self, X: pd.DataFrame) -> NDArray[np.bool_]:
        """Which rows lack a value that the model reads, and that a median will not fill."""
        if self.uses_medians_:
            return np.zeros(len(X), bool)
        return X.isna().to_numpy()[:, X.columns.isin(self.names_)].any(axis=1)

    def draws(self, X: pd.DataFrame) -> pd.DataFrame:
        """All these new rows with their first draw, then all with their second, and so on."""
        return self._imputer_of_new_rows().draws(take_columns(X, self.names_))

    def averaged(
        self, first_fit: Any, ask: Ask | None, X: pd.DataFrame, times: ArrayLike = ()
    ) -> Predictions:
        """The means of each row's risks and probabilities, over its draws and over any fits.

        If `ask` is given, it makes each fit's predictions, for rows that hold their entry.
        """
        fits = [partial(ask, x) if ask else x.predictions for x in [first_fit, *self.further_fits_]]
        is_incomplete = self.is_incomplete(X)
        complete, incomplete = np.flatnonzero(~is_incomplete), np.flatnonzero(is_incomplete)
        size = max(_MOST_CELLS // (DRAWS * (X.shape[1] + np.size(times))), 1)
        blocks = np.split(incomplete, range(size, len(incomplete), size))
        X = take_columns(X, [*self.names_, ENTRY] if ask else self.names_)
        parts = []
        if len(complete):
            parts.append(_mean([predict(X.iloc[complete], times) for predict in fits], 1))
        for rows in filter(len, blocks):
            draws, each = self.draws(X.iloc[rows]), DRAWS // len(fits)
            if ask:
                draws[ENTRY] = np.tile(X[ENTRY].to_numpy()[rows], DRAWS)
            shares = (draws.iloc[own] for own in np.split(np.arange(len(draws)), len(fits)))
            by_fit = [predict(own, times) for predict, own in zip(fits, shares, strict=True)]
            parts.append(_mean(by_fit, each))
        place = np.argsort(np.append(complete, incomplete))
        risk = np.concatenate([part.risk for part in parts])[place]
        probabilities = [part.probability for part in parts if part.probability is not None]
        return Predictions(risk, np.concatenate(probabilities)[place] if probabilities else None)

    def forget_rows(self) -> None:
        """Learn all that new rows could need, and let go of the training rows."""
        if not self.uses_medians_:
            self._imputer_of_new_rows().forget_rows()
        self._training = self._completed = None
        for fit in self.further_fits_:
            fit.forget_rows()

    def _imputer_of_new_rows(self) -> NewRowImputer:
        if self._new_rows is None:
            assert self._training is not None
            columns, values = Coded.of(take_columns(self._training, self.names_))
            self._new_rows, self._training = NewRowImputer(columns, [values]), None
        return self._new_rows

    def _with_auxiliary(self, X: pd.DataFrame, response: Response) -> list[str]:
        """The model's covariates, and the others that best tell of its missing values."""
        others = [name for name in X.columns if name not in self.names_]
        if not others:
            return list(X.columns)
        filled = self.transform(X)
        gaps = X[self.names_].isna()
        incomplete = gaps.columns[gaps.any()]
        targets = np.vstack([main_effect_matrix(filled[incomplete]).T, gaps[incomplete].T])
        columns, values = Coded.of(filled[others])
        design = Design.learn(columns, values)
        terms = design.matrix(values)[1].T
        for each in (targets, terms):
            newton.standardise(each)
        strength = np.abs(terms @ targets.T).max(axis=1)
        blocks = sorted(design.blocks, key=lambda each: -strength[each.positions].max(initial=0))
        room = min(response.effective_events // _EVENTS_PER_AUXILIARY, _MOST_AUXILIARY)
        kept = set(map(str, self.names_))
        for block in blocks:
            if 0 < len(block.names) <= room:
                kept.add(block.covariate)
                room -= len(block.names)
        return [name for name in X.columns if str(name) in kept]


def _mean(by_fit: list[Predictions], draws: int) -> Predictions:
    """Each fit has predicted all the rows so many times over."""

    def mean(arrays: list[NDArray]) -> NDArray:
        stacked = np.concatenate(arrays)
        copies = len(arrays) * draws
        return stacked.reshape(copies, len(stacked) // copies, *stacked.shape[1:]).mean(axis=0)

    probabilities = [each.probability for each in by_fit if each.probability is not None]
    risk = mean([each.risk for each in by_fit])
    return Predictions(risk, mean(probabilities) if probabilities else None)
