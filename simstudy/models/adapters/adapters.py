"""Give models from scikit-survival, lifelines or a user the interface of our own."""

import copy
import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from simstudy.core.errors import InputError, Note
from simstudy.kernels.ranks.steps import StepCurve
from simstudy.models.base import Effects, TabularEstimator
from simstudy.outcomes import Predictions
from simstudy.outcomes.arrays import time_and_event

_CHUNK = 1_000  # rows whose whole survival curves are held at once


def is_model(candidate: Any) -> bool:
    """Whether a class or object has the methods of a model. This calls none of them."""
    kind = candidate if isinstance(candidate, type) else type(candidate)
    predicts = hasattr(kind, "fit") and hasattr(kind, "predict")
    survival = _from_sksurv(kind) or not is_classifier(candidate)
    return _from_lifelines(kind) or (predicts and survival)


def is_native(candidate: Any) -> bool:
    """Whether a class or object is one of our own estimators, which need no adapter."""
    kind = candidate if isinstance(candidate, type) else type(candidate)
    return issubclass(kind, TabularEstimator)


def is_classifier(candidate: Any) -> bool:
    return hasattr(candidate, "fit") and any(
        hasattr(candidate, name) for name in ("predict_proba", "decision_function")
    )


def fresh(model: Any, seed: int | None) -> Any:
    """An unfitted copy, with `seed` in each `random_state` that the user left open."""
    if not hasattr(model, "get_params"):
        model = copy.deepcopy(model)
        if getattr(model, "random_state", 0) is None:
            model.random_state = seed
        return model
    model = clone(model)
    unset = [name for name, value in model.get_params().items() if value is None]
    return model.set_params(**{name: seed for name in unset if name.endswith("random_state")})


def adapt(model: Any) -> Any:
    """The model, with `predictions` and `effects`."""
    if is_native(model):
        return model
    return Lifelines(model) if _from_lifelines(type(model)) else Estimator(model)


def _from_sksurv(kind: type) -> bool:
    return any(base.__module__.startswith("sksurv.") for base in kind.__mro__)


def _has_curves(model: Any) -> bool:
    """Some of scikit-survival's models have the method, but not with every setting."""
    needed = {"fit_baseline_model": True, "loss": "coxph", "low_memory": False}
    unfit = any(getattr(model, name, value) != value for name, value in needed.items())
    return hasattr(model, "predict_survival_function") and not (unfit and _from_sksurv(type(model)))


def _from_lifelines(kind: type) -> bool:
    return any(
        f"{base.__module__}.{base.__name__}" == "lifelines.fitters.RegressionFitter"
        for base in kind.__mro__
    )


class Estimator(BaseEstimator):
    """Anything with `fit(X, y)` and `predict(X)`, alone or at the end of a pipeline or search."""

    def __init__(self, model: Any) -> None:
        self.model = model

    def fit(self, X: pd.DataFrame, y: NDArray, groups: NDArray | None = None) -> Self:
        self.model.fit(X.copy(), y.copy())  # a model may work in place
        return self

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        model, X = final_step(self.model, X.copy())
        if hasattr(model, "predictions"):
            return model.predictions(X, times)
        risk = np.asarray(model.predict(X), dtype=float).reshape(-1)
        if not getattr(model, "_predict_risk_score", True):  # scikit-survival's mark of a time
            risk = -risk
        if len(times) and hasattr(model, "predict_survival"):
            return Predictions(risk, np.asarray(model.predict_survival(X, times), dtype=float))
        if len(times) and _has_curves(model):
            chunks = (X[start : start + _CHUNK] for start in range(0, len(X), _CHUNK))
            curves = (curve for rows in chunks for curve in model.predict_survival_function(rows))
            return Predictions(risk, np.array([_read_curve(curve, times) for curve in curves]))
        return Predictions(risk, None)

    def effects(self) -> Effects:
        return self.model.effects() if hasattr(self.model, "effects") else {}


def adapt_classifier(model: Any) -> Any:
    return model if is_native(model) else ScikitClassifier(model)


class ScikitClassifier(Estimator):
    """Its risk is its probability, or its decision function where it has one, which ties less."""

    def fit(self, X: pd.DataFrame, y: NDArray, groups: NDArray | None = None) -> Self:
        if y["event"].all() or not y["event"].any():
            raise ValueError("the training data have only one class")
        return super().fit(X, y["event"].astype(int))

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        model, probability = self.model, None
        if hasattr(model, "predict_proba"):
            probability = np.asarray(model.predict_proba(X.copy()), dtype=float)[:, -1]
        risk = (
            model.decision_function(X.copy())
            if hasattr(model, "decision_function")
            else probability
        )
        return Predictions(np.asarray(risk, dtype=float), probability=probability)


def final_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator inside any pipelines, searches and scorers, and `X` as it sees it."""
    if hasattr(model, "best_estimator_"):
        return final_step(model.best_estimator_, X)
    if type(model).__module__ == "sksurv.metrics":
        return final_step(model.estimator_, X)
    if isinstance(model, Pipeline):
        return final_step(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return model, X


def _read_curve(curve: Any, times: NDArray) -> NDArray:
    """scikit-survival's step function, taken as 1 before its first time and flat after its last."""
    return StepCurve(curve.x, np.append(1, curve.a * curve.y + curve.b)).at(times)


def _above_zero(time: NDArray) -> NDArray:
    """A model of log time has no likelihood at zero (docs/methods.md, "Times")."""
    if time.all():
        return time
    if not time.any():
        raise InputError("every training time is zero")
    warnings.warn("a time of zero counts as half the shortest other time", Note, stacklevel=3)
    return np.where(time > 0, time, time[time > 0].min() / 2)


class Lifelines(BaseEstimator):
    """A lifelines regression fitter. Its risk is the log hazard ratio where it has one.

    It is given standardised columns, as its optimiser stops short on one such as a calendar year.
    """

    _TIME, _EVENT = "_time_", "_event_"

    def __init__(self, fitter: Any) -> None:
        self.fitter = fitter

    def fit(self, X: pd.DataFrame, y: NDArray, groups: NDArray | None = None) -> Self:
        time, event = time_and_event(y)
        time = _above_zero(time)
        self.grid_ = np.quantile(time, np.linspace(0, 1, 51))
        numbers, is_cox = X.select_dtypes("number"), type(self.fitter).__name__ == "CoxPHFitter"
        self.centre_ = numbers.mean() * (is_cox or getattr(self.fitter, "fit_intercept", False))
        self.scale_ = numbers.std().where(numbers.nunique() > 1, 1)
        self.fitter.fit(
            self._standardised(X).assign(**{self._TIME: time, self._EVENT: event}),
            self._TIME,
            self._EVENT,
        )
        return self

    def _standardised(self, X: pd.DataFrame) -> pd.DataFrame:
        X = X.reset_index(drop=True)
        X[self.scale_.index] = (X[self.scale_.index] - self.centre_) / self.scale_
        return X

    def predictions(self, X: pd.DataFrame, times: NDArray) -> Predictions:
        X = self._standardised(X)
        if self._is_cox():
            risk = self.fitter.predict_log_partial_hazard(X).loc[X.index].to_numpy()
        else:  # minus the mean survival at the training times, as later it may underflow
            risk = -self._survival(X, self.grid_).mean(axis=1)
        return Predictions(risk, self._survival(X, times) if len(times) else None)

    def _is_cox(self) -> bool:
        return getattr(self.fitter, "baseline_estimation_method", None) == "breslow"

    def _survival(self, X: pd.DataFrame, times: NDArray) -> NDArray:
        if self._is_cox():  # lifelines would interpolate between the steps of the baseline hazard
            steps = self.fitter.baseline_cumulative_hazard_.index.to_numpy()
            times = StepCurve(steps, np.append(0, steps)).at(times)
        later = np.unique(times[times > 0])
        survival = np.ones((len(X), len(times)))
        if len(later):
            curves = self.fitter.predict_survival_function(X, times=later)[X.index]
            values = np.vstack([np.ones(len(X)), np.minimum(curves.to_numpy(), 1)])
            survival = StepCurve(curves.index.to_numpy(), values).at(times).T  # Aalen's has its own
        return survival

    def effects(self) -> Effects:
        found = self._standard_effects().items()
        return {name: tuple(np.divide(each, self.scale_.get(name, 1))) for name, each in found}

    def _standard_effects(self) -> Effects:
        estimates, variance = self.fitter.params_, getattr(self.fitter, "variance_matrix_", None)
        if self._is_cox():
            errors = self.fitter.standard_errors_
            return {name: (estimates[name], errors[name]) for name in estimates.index}
        if type(self.fitter).__name__ != "WeibullAFTFitter" or len(estimates["rho_"]) > 1:
            return {}
        # A Weibull log hazard ratio is -shape times the log time ratio. Its SE: the delta method.
        log_shape = ("rho_", "Intercept")
        shape, effects = np.exp(estimates[log_shape]), {}
        for name, log_time_ratio in estimates["lambda_"].items():
            pair, effect = [("lambda_", name), log_shape], -shape * log_time_ratio
            gradient = np.array([-shape, effect])
            covariance = variance.loc[pair, pair].to_numpy()  # type: ignore[union-attr]
            effects[name] = (effect, np.sqrt(gradient @ covariance @ gradient))
        return effects
