"""A user's or another library's model in a survival study, and how it comes by its curves."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from simstudy.core.errors import InputError, refuse
from simstudy.core.spec import Spec, Whole
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.models.adapters.adapter import Adapter
from simstudy.models.adapters.boosters import library_of, parts_of
from simstudy.models.adapters.choice import (
    adapt,
    is_classifier,
    is_survival_model,
    last_step,
)
from simstudy.models.adapters.discrete_time import PERIODS, DiscreteTimeAdapter
from simstudy.models.adapters.library import CustomKind
from simstudy.models.adapters.scikit_learn import adapt_classifier
from simstudy.models.adapters.scikit_survival import SurvivalAdapter
from simstudy.models.adapters.xgboost import survival_objective
from simstudy.models.interface import SurvivalModel
from simstudy.outcomes import NO_TIMES, Predictions, Survival
from simstudy.outcomes.arrays import require_rows

_WITHOUT_SURVIVAL = {"sklearn", "xgboost", "lightgbm"}  # but for XGBoost's two objectives

# Settings that weight a classifier's classes, each with its values that leave them as they are.
_CLASS_WEIGHTS: dict[str, tuple[Any, ...]] = {
    "class_weight": (None,),
    "class_weights": (None,),
    "auto_class_weights": (None,),
    "class_prior": (None,),
    "priors": (None,),
    "fit_prior": (True,),
    "scale_pos_weight": (None, 1),
    "is_unbalance": (None, False),
    "unbalance": (None, False),
    "unbalanced_sets": (None, False),
    "pos_bagging_fraction": (None, 1),
    "neg_bagging_fraction": (None, 1),
}


class BreslowAdapter(SurvivalModel, Adapter):
    """S(t | x) = exp(-H0(t) exp(risk)), with Breslow's H0 from the training rows' own risks.

    Tied events follow Efron's rule. Held-out risks would serve worse: see docs/methods.md,
    "A Breslow baseline".

    Parameters
    ----------
    model : survival model
        With the interface of our own. Its risk must be a log hazard ratio.
    """

    @property
    def takes_entry(self) -> bool:  # type: ignore[override]
        return self.model.takes_entry

    def _fit(self, rows: pd.DataFrame, response: Survival) -> None:
        self.model_.fit(rows, response)
        self.baseline_ = CoxBaseline(response.likelihood(), self._risk(rows))

    def _predict(self, rows: pd.DataFrame, times: NDArray) -> Predictions:
        risk = self._risk(rows)
        return Predictions(risk, self.baseline_.survival(risk, times))

    def _risk(self, rows: pd.DataFrame) -> NDArray:
        risk = self.model_.predictions(rows, NO_TIMES).risk
        require_rows(np.isfinite(risk), risk, "a log hazard ratio must be finite")
        return risk


class Curves(Spec):
    """The settings that say how a model's output becomes survival curves."""

    baseline: Literal["breslow"] | None = None  # for a log hazard ratio
    periods: Annotated[Whole, Field(ge=1, le=100)] = PERIODS  # for a classifier


class CustomSurvivalKind(CustomKind):
    estimators: ClassVar = {Survival: SurvivalAdapter}
    adapter_keys = tuple(Curves.model_fields)

    @staticmethod
    def complaint(candidate: Any) -> str:
        if is_survival_model(candidate) or is_classifier(candidate):
            return ""
        return "is not a model of survival, with fit and predict"

    def adapt(self, model: Any) -> Any:
        curves = Curves(**self.adapter_settings())
        if not is_survival_model(model):
            return DiscreteTimeAdapter(adapt_classifier(model), curves.periods)
        if curves.baseline or survival_objective(last_step(model)) == "survival:cox":
            return BreslowAdapter(adapt(model))
        return adapt(model)

    @model_validator(mode="after")
    def _check_curves(self) -> Self:
        self._check_model(self.build())
        return self

    def _check_model(self, model: Any) -> None:
        stated = Curves(**self.adapter_settings()).stated()
        if is_survival_model(model):
            _require_censoring(model)
            if "periods" in stated:
                raise refuse("periods", "is for a classifier, and this is a model of survival")
        elif survival_objective(last_step(model)):
            raise refuse("objective", "is for XGBRegressor, and this is a classifier")
        elif not hasattr(model, "predict_proba"):
            raise InputError("a classifier needs predict_proba to be a model of survival")
        else:
            _require_unweighted_classes(model)
        if stated.get("baseline") and not _may_give_log_hazard_ratio(model):
            raise refuse("baseline", "is for a model that gives only a log hazard ratio")


def _require_censoring(model: Any) -> None:
    """Refuse a regressor, which would take a censored time for an event's."""
    predictors = [each for each in parts_of(model) if hasattr(each, "predict")]
    libraries = {library_of(each) for each in predictors}
    if not libraries or libraries - _WITHOUT_SURVIVAL or survival_objective(last_step(model)):
        return
    if any(survival_objective(each) for each in predictors):
        raise InputError("XGBoost must stand alone or end a pipeline. For a search, use tune.")
    if library_of(last_step(model)) == "xgboost":
        raise refuse("objective", 'should be "survival:cox" or "survival:aft", to allow censoring')
    raise InputError(
        f"{type(last_step(model)).__name__} is not a model of survival: it knows nothing of "
        "censoring. Name a classifier instead, which is fitted over periods of follow-up."
    )


def _require_unweighted_classes(classifier: Any) -> None:
    """Its probabilities are taken for hazards, so they must keep the events' real frequency."""
    from sklearn.calibration import CalibratedClassifierCV  # late, as it imports many models

    if any(isinstance(each, CalibratedClassifierCV) for each in parts_of(classifier)):
        return
    settings = classifier.get_params() if hasattr(classifier, "get_params") else {}
    for name, value in settings.items():
        neutral = _CLASS_WEIGHTS.get(name.rpartition("__")[2])
        if neutral and not any(np.array_equal(value, each) for each in neutral):
            raise refuse(
                name,
                "reweights the classes, so the classifier's probabilities would not be hazards "
                "and every predicted risk would be wrong. Leave it out.",
            )


def _may_give_log_hazard_ratio(model: Any) -> bool:
    """A user's own model is taken at their word."""
    last = last_step(model)
    library = library_of(last)
    if library == "xgboost":
        return survival_objective(last) == "survival:cox"
    if library == "sksurv":
        return type(last).__name__.startswith("Cox") or getattr(last, "loss", "") == "coxph"
    return is_survival_model(model) and library not in ("lifelines", "simstudy")
