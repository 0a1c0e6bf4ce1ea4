"""Under competing risks: any classifier, and a user's own model of the cumulative incidence."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError, refuse
from simstudy.models.adapters.adapter import Adapter
from simstudy.models.adapters.boosters import library_of
from simstudy.models.adapters.choice import is_native, is_survival_model, last_step
from simstudy.models.adapters.custom_survival import Curves, CustomSurvivalKind
from simstudy.models.adapters.discrete_time import PeriodAdapter
from simstudy.models.adapters.scikit_survival import final_step
from simstudy.models.adapters.soundness import warn_if_unsound
from simstudy.models.competing.by_cause import COMPOSITIONS, ByCause, CompetingAsCensored, Treatment
from simstudy.models.competing.curves import IncidenceRanking, share_of_fall
from simstudy.models.interface import CompetingModel
from simstudy.models.periods import period_of
from simstudy.models.pipeline.pipeline import ModelPipeline
from simstudy.outcomes import Competing, Predictions, Predictor
from simstudy.outcomes.arrays import check_curves
from simstudy.outcomes.sample import Sample


def predicts_incidence(candidate: Any) -> bool:
    """Whether a class or object is a model of the cumulative incidence. This calls no method."""
    has_method = hasattr(last_step(candidate), "predict_cumulative_incidence")
    return has_method and hasattr(candidate, "fit")


class IncidenceAdapter(CompetingModel, Adapter):
    """Anything with `fit(X, y)` and `predict_cumulative_incidence(X, times)`.

    It is ranked by its `predict(X)`, or without one by its curves' `IncidenceRanking`.
    """

    @property
    def extrapolates(self) -> bool:
        """A user's model is taken at its word."""
        return getattr(self.model_, "extrapolates", True)

    def _fit(self, rows: pd.DataFrame, response: Competing) -> None:
        self.ranking_ = IncidenceRanking(response)
        y = response.replace(entry=None).array
        if library_of(last_step(self.model_)) == "comprisk":  # which reads the cause from `event`
            y = np.rec.fromarrays(
                [response.cause, response.time], dtype=[("event", int), ("time", float)]
            )
        self.model_.fit(rows, y)

    def _predict(self, rows: pd.DataFrame, times: NDArray) -> Predictions:
        model, rows = final_step(self.model_, rows)
        if hasattr(model, "predictions"):
            return model.predictions(rows, times)

        def incidence(asked: NDArray) -> NDArray:
            rising, place = np.unique(asked, return_inverse=True)
            curves = model.predict_cumulative_incidence(rows.copy(), rising)
            return check_curves(curves, len(rows), len(rising))[:, place]

        if hasattr(model, "predict"):
            risk = np.asarray(model.predict(rows.copy()), dtype=float).reshape(-1)
        else:
            risk = self.ranking_.risk(incidence(self.ranking_.times))
        return Predictions(risk, incidence(times) if len(times) else None)


class DiscreteCausesAdapter(CompetingModel, PeriodAdapter):
    """Its classifier has a class for each way to end a period: 0 for neither event, 1 or 2."""

    def _fit(self, rows: pd.DataFrame, response: Competing) -> None:
        self.ranking_ = IncidenceRanking(response)
        long, patient, ended = self._learn_periods(rows, response.either)
        classes = np.where(ended, response.cause[patient], 0).astype(int)
        if not (classes == 1).any():
            raise InputError("too few training patients outlast an event of interest")
        self.model_.fit(long, classes)

    def event_free(self, X: Any, times: NDArray) -> Predictions:
        """The probability of having had neither event."""
        ratios = self._ratios(self._chances(self._values(X)).sum(axis=2))
        return self.baseline_.predictions(ratios, times)

    def _predict(self, rows: pd.DataFrame, times: NDArray) -> Predictions:
        chances = self._chances(rows)
        either = chances.sum(axis=2)
        shares = np.divide(chances[:, :, 0], either, out=np.zeros_like(either), where=either > 0)
        ratios = self._ratios(either)
        ends = self.baseline_.ends
        at_edges = self.baseline_.survival(ratios, ends[:-1])

        def incidence(asked: NDArray) -> NDArray:
            event_free = self.baseline_.survival(ratios, asked)
            return share_of_fall(at_edges, event_free, shares, period_of(ends, asked))

        risk = self.ranking_.risk(incidence(self.ranking_.times))
        return Predictions(risk, incidence(times))


class _AsSurvival(NamedTuple):
    """A model of the incidence, with one less that as its survival."""

    model: Predictor

    def predictions(self, X: Any, times: NDArray) -> Predictions:
        risk, incidence = self.model.predictions(X, times)
        return Predictions(risk, None if incidence is None else 1 - incidence)


class CustomCompetingKind(CustomSurvivalKind):
    competing: Treatment = "model"

    estimators: ClassVar = {Competing: IncidenceAdapter}

    @staticmethod
    def complaint(candidate: Any) -> str:
        if predicts_incidence(candidate) or not CustomSurvivalKind.complaint(candidate):
            return ""
        return "needs fit, with predict_cumulative_incidence, predict or predict_proba"

    def reads_factors(self) -> bool:
        template = self.template()
        wraps_ours = isinstance(template, ByCause | CompetingAsCensored) and is_native(
            template.model
        )
        return wraps_ours or super().reads_factors()

    def adapt(self, model: Any) -> Any:
        if isinstance(model, CompetingModel):
            return model
        if predicts_incidence(model):
            return IncidenceAdapter(model)
        # Our own classifiers have two classes, and so go by cause.
        if self.competing == "model" and not (is_survival_model(model) or is_native(model)):
            return DiscreteCausesAdapter(model, Curves(**self.adapter_settings()).periods)
        return COMPOSITIONS[self.competing](super().adapt(model))

    def _warn_if_unsound(self, model: ModelPipeline, train: Sample[Any]) -> None:
        """One that censors the competing event is meant to overstate the risk, and no more."""
        if self.competing == "censor" or isinstance(self.template(), CompetingAsCensored):
            train = replace(train, response=train.response.cause_specific(1))
            warn_if_unsound(_AsSurvival(model), train)
        else:
            warn_if_unsound(model, train)

    def _check_model(self, model: Any) -> None:
        if not predicts_incidence(model):
            super()._check_model(model)
            return
        for name in self.adapter_settings():
            raise refuse(name, "is not for a model that predicts the incidence itself")
        if self.competing == "censor":
            raise refuse("competing", "a model of the incidence cannot censor the competing event")
