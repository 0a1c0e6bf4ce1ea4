"""scikit-survival's models, and a user's that are written like them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from simstudy.kernels.ranks.steps import StepCurve
from simstudy.models.adapters.adapter import Adapter, fit_with_any_entry, has_entry_argument
from simstudy.models.interface import Model, SurvivalModel
from simstudy.outcomes import Predictions, Survival

_CHUNK = 1_000  # rows whose whole survival curves are held at once
_LARGEST_LOG_RATIO = 500  # lest an infinite ratio meet a hazard of zero
_NEEDED_FOR_CURVES = {"fit_baseline_model": True, "loss": "coxph", "low_memory": False}
_PROPORTIONAL = {  # scikit-survival's models whose risk is the log of a hazard ratio
    "CoxPHSurvivalAnalysis",
    "CoxnetSurvivalAnalysis",
    "GradientBoostingSurvivalAnalysis",
    "ComponentwiseGradientBoostingSurvivalAnalysis",
}


def is_from_scikit_survival(kind: type) -> bool:
    return any(base.__module__.startswith("sksurv.") for base in kind.__mro__)


class SurvivalAdapter(SurvivalModel, Adapter):
    """Anything with `fit(X, y)` and `predict(X)`, alone or at the end of a pipeline or search."""

    @property
    def takes_entry(self) -> bool:  # type: ignore[override]
        return has_entry_argument(self.model)

    @property
    def extrapolates(self) -> bool:
        """A user's own `predict_survival` is taken at its word."""
        model = final_step(self.model_)[0]
        return getattr(model, "extrapolates", hasattr(model, "predict_survival"))

    def follow_up_ends(self, X: Any) -> NDArray | float:
        """A model of ours that ends a pipeline may have strata."""
        if not isinstance(final_step(self.model_)[0], Model):
            return super().follow_up_ends(X)
        model, rows = final_step(self.model_, self._values(X))
        return model.follow_up_ends(rows)

    def _fit(self, rows: pd.DataFrame, response: Survival) -> None:
        fit_with_any_entry(self.model_, rows, response)

    def _predict(self, rows: pd.DataFrame, times: NDArray) -> Predictions:
        model, rows = final_step(self.model_, rows)
        if hasattr(model, "predictions"):
            return model.predictions(rows, times)
        risk = np.asarray(model.predict(rows), dtype=float).reshape(-1)
        if not getattr(model, "_predict_risk_score", True):  # scikit-survival's mark of a time
            risk = -risk
        return Predictions(risk, _survival(model, rows, risk, times) if len(times) else None)


def final_step(model: Any, X: Any = None) -> tuple[Any, Any]:
    """The estimator inside any pipelines, searches and scorers, and `X` as it sees it."""
    if hasattr(model, "predictions"):
        return model, X
    if hasattr(model, "best_estimator_"):
        return final_step(model.best_estimator_, X)
    if type(model).__module__ == "sksurv.metrics":
        return final_step(model.estimator_, X)
    if isinstance(model, Pipeline):
        if X is not None and len(model) > 1:
            X = model[:-1].transform(X)
        return final_step(model[-1], X)
    return model, X


def _survival(model: Any, X: Any, risk: NDArray, times: NDArray) -> NDArray | None:
    if hasattr(model, "predict_survival"):
        return np.asarray(model.predict_survival(X, times), dtype=float)
    if not _has_curves(model):
        return None
    if type(model).__name__ in _PROPORTIONAL and type(model).__module__.startswith("sksurv."):
        return _proportional_survival(model, X, risk, times)
    chunks = (X[start : start + _CHUNK] for start in range(0, len(X), _CHUNK))
    return np.vstack([_read(model.predict_survival_function(rows), times, 1) for rows in chunks])


def _proportional_survival(model: Any, X: Any, risk: NDArray, times: NDArray) -> NDArray:
    """One row's whole curve gives those of all the others."""
    typical = np.argsort(risk)[len(risk) // 2]
    curve = model.predict_cumulative_hazard_function(X[typical : typical + 1])
    ratio = np.exp(np.minimum(risk - risk[typical], _LARGEST_LOG_RATIO))
    return np.exp(-ratio[:, None] * _read(curve, times, 0))


def _has_curves(model: Any) -> bool:
    """Some of scikit-survival's models have the method, but not with every setting."""
    if not hasattr(model, "predict_survival_function"):
        return False
    if not is_from_scikit_survival(type(model)):
        return True
    return all(getattr(model, name, value) == value for name, value in _NEEDED_FOR_CURVES.items())


def _read(curves: Sequence[Any], times: NDArray, at_first: float) -> NDArray:
    """Step functions at some times: `at_first` before their first step, and flat after the last."""
    values = np.empty((len(curves), len(times)))
    steps = None
    for row, curve in enumerate(curves):
        if curve.x is not steps:  # usually all share theirs
            steps = curve.x
            last_step = StepCurve(steps, np.arange(-1, len(steps))).at(times)
        values[row] = np.where(last_step < 0, at_first, curve.a * curve.y[last_step] + curve.b)
    return values
