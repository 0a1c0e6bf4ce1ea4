"""The fifth step: choose among candidates by cross-validation within the training data."""

import warnings
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone

from simstudy.core.errors import InputError, abridge, is_machine_fault, suggest
from simstudy.metrics.measure import loss_named, measures_of
from simstudy.models.columns import with_declared_levels
from simstudy.models.pipeline.delegation import Delegating
from simstudy.outcomes import NO_TIMES, Outcome, Predictions
from simstudy.outcomes.conditional import Conditioning
from simstudy.outcomes.folds import Folds, cross_validate, stratified_folds
from simstudy.outcomes.history import row_by_row
from simstudy.outcomes.pooling import pool
from simstudy.outcomes.sample import ENTRY, Sample

T = TypeVar("T")
CONCORDANCE = "c_index"
Trials = dict[int, list[Predictions]]  # by the candidate's position, and then by fold


class Tuner(Delegating, BaseEstimator):
    """Fit the candidate that best predicts the held-out rows of inner folds.

    The first wins a tie, and one that cannot be fitted is passed over. See docs/methods.md,
    "Tuning".

    Parameters
    ----------
    candidates : list of ModelPipeline
        One for each point of a grid. Any of their steps may differ.
    outcome : Outcome
        It has the scores.
    folds : int, default 5
        The number of inner folds.
    scoring : str, optional
        One of the outcome's proper scores, or "c_index". By default its first proper score; or if
        a candidate only ranks patients, the C-index.
    stand_ins : list of ModelPipeline, optional
        A cheaper model to cross-validate in place of each candidate.
    random_state : int, optional
        Fixes the folds.
    within_fits : bool, default False
        Let candidates that validate themselves do so in place of the folds, as a forest does out
        of bag. That needs a proper score, and independent rows that are followed from time 0.

    Attributes
    ----------
    best_estimator_ : ModelPipeline
        The best candidate, fitted to all the rows.
    scoring_ : str
        The score that was used.
    scores_ : ndarray
        Each candidate's, or NaN.
    """

    def __init__(
        self,
        candidates: Sequence[Any],
        outcome: Outcome,
        folds: int = 5,
        scoring: str | None = None,
        stand_ins: Sequence[Any] | None = None,
        random_state: int | None = None,
        within_fits: bool = False,
    ) -> None:
        self.candidates = candidates
        self.outcome = outcome
        self.folds = folds
        self.scoring = scoring
        self.stand_ins = stand_ins
        self.random_state = random_state
        self.within_fits = within_fits

    def fit(self, X: pd.DataFrame, y: NDArray, groups: NDArray | None = None) -> Self:
        check_scoring(self.outcome, self.scoring)
        sample = Sample(with_declared_levels(X), self.outcome.read(y, groups))
        folds = stratified_folds(sample.response.fold_strata, self.folds, self.random_state, groups)
        self.scoring_ = self.scoring or self.outcome.proper_scores[0]
        with warnings.catch_warnings(action="ignore"):
            is_within = self._are_validated_within(sample)
            scores, fits = (
                self._own_scores(sample) if is_within else (self._scores(sample, folds), {})
            )
        self.scores_ = np.array([scores.get(at, np.nan) for at in range(len(self.candidates))])
        if np.isnan(self.scores_).all():
            raise InputError("no point of the tuning grid could be scored")
        losses = -self.scores_ if self.scoring_ == CONCORDANCE else self.scores_
        position = int(np.nanargmin(losses))
        best = self.candidates[position]
        if position in fits and best[-1].get_params() == fits[position][-1].get_params():
            self.best_estimator_ = fits[position]
        else:
            self.best_estimator_ = clone(best).fit(X, y, groups)
        return self

    def settled_steps(self) -> list[tuple[str, Any]]:
        """Those of the best candidate."""
        return self.best_estimator_.steps

    def _scores(self, sample: Sample[Any], folds: Folds) -> dict[int, float]:
        tested = row_by_row(sample)
        if self.scoring_ == CONCORDANCE:
            return _concordances(tested, folds, self._try_all(sample, tested.X, folds, NO_TIMES))
        trials = self._try_all(sample, tested.X, folds, tested.response.tuning_times)
        scores = {}
        for position, parts in trials.items():
            score = loss_named(self.scoring_)(tested.response, pool(folds, parts))
            if score is None:
                if self.scoring:
                    raise InputError(f"the model only ranks patients, so it has no {self.scoring}")
                self.scoring_ = CONCORDANCE
                return _concordances(tested, folds, trials)
            scores[position] = score
        return scores

    @property
    def _tried(self) -> Sequence[Any]:
        return self.stand_ins or self.candidates

    def _are_validated_within(self, sample: Sample[Any]) -> bool:
        response = sample.response
        has_plain_rows = response.is_independent and not response.further_columns()
        if not (self.within_fits and has_plain_rows) or self.scoring_ == CONCORDANCE:
            return False
        return all(len(each.steps) == 1 and each[-1].validates_itself for each in self._tried)

    def _own_scores(self, sample: Sample[Any]) -> tuple[dict[int, float], dict[int, Any]]:
        """By position: each candidate's score, and the best one's fit.

        A row with no inner prediction is the same for every candidate, and adds a constant.
        """
        response, loss = sample.response, loss_named(self.scoring_)
        scores: dict[int, Any] = {}
        best: dict[int, Any] = {}
        for position, candidate in enumerate(self._tried):
            model = clone(candidate).fit(sample.X, response)
            risk, probability = model[-1].inner_predictions(response.tuning_times)
            scores[position] = loss(
                response, Predictions(risk, np.nan_to_num(probability, nan=0.5))
            )
            if min(scores, key=scores.__getitem__) == position:
                best = {position: model}
        return scores, best

    def _try_all(
        self, sample: Sample[Any], X: pd.DataFrame, folds: Folds, times: NDArray
    ) -> Trials:
        """Each fold's rows are taken once, and a candidate that fails is not tried again."""
        running = dict(enumerate(self._tried))
        conditioning = Conditioning.of(sample.response) if ENTRY in X.columns else None

        def try_each(kept: NDArray, held_out: NDArray) -> dict[int, Predictions]:
            train = sample.among(kept)
            test_rows = X.iloc[held_out]
            predicted = {}
            for position, candidate in list(running.items()):
                try:
                    model = clone(candidate).fit(train.X, train.response, train.response.cluster)
                    model.conditioning = conditioning
                    predicted[position] = model.predictions(test_rows, times)
                except (ValueError, ArithmeticError) as error:
                    del running[position]
                    if not running or is_machine_fault(error):
                        raise
            return predicted

        by_fold = list(cross_validate(folds, try_each))
        return {position: [each[position] for each in by_fold] for position in running}

    def _delegate(self) -> Any:
        return getattr(self, "best_estimator_", self.candidates[0])


def _concordances(sample: Sample[Any], folds: Folds, trials: Trials) -> dict[int, float]:
    """The mean over the folds, since their fits' risks are not on one scale."""
    observed = [sample.response[fold.held_out] for fold in folds]

    def mean(parts: list[Predictions]) -> float:
        pairs = zip(observed, parts, strict=True)
        return float(np.nanmean([outcomes.concordance(part.risk) for outcomes, part in pairs]))

    return {position: mean(parts) for position, parts in trials.items()}


def check_scoring(outcome: Outcome, scoring: str | None) -> None:
    """Refuse a score that this outcome does not have."""
    if scoring is None:
        return
    choices = [*outcome.proper_scores, *({CONCORDANCE} & measures_of(outcome).keys())]
    if scoring not in choices:
        raise InputError(
            f"a {outcome.name} outcome has no score {abridge(scoring)}. {suggest(scoring, choices)}"
        )


def grid_points(grid: Mapping[str, Sequence[T]]) -> list[dict[str, T]]:
    """Every combination of the settings' values."""
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
