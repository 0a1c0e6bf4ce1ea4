"""scikit-survival's models, and a user's that are written like them."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.pipeline import Pipeline

from simstudy.kernels.ranks.steps import StepCurve
from simstudy.models.adapters.adapter import Adapter
from simstudy.models.interface import SurvivalModel, check_times
from simstudy.outcomes import Predictions

_CHUNK = 1_000  # rows whose whole survival curves are held at once
_NEEDED_FOR_CURVES = {"fit_baseline_model": True, "loss": "coxph", "low_memory": False}


def is_from_scikit_survival(kind: type) -> bool:
    return any(base.__module__.startswith("sksurv.") for base in kind.__mro__)


class SurvivalAdapter(SurvivalModel, Adapter):
    """Anything with `fit(X, y)` and `predict(X)`, alone or at the end of a pipeline or search."""

    def fit(self, X: Any, y: Any, groups: ArrayLike | None = None) -> Self:
        self._learn_outcome(y)
        rows = self._learn(X)
        self.model_.fit(rows, y.copy())
        return self

    def predictions(self, X: Any, times: ArrayLike = ()) -> Predictions:
        times = check_times(times)
        rows = self._rows(X)
        model, rows = _final_step(self.model_, rows)
        if hasattr(model, "predictions"):
            return model.predictions(rows, times)
        risk = np.asarray(model.predict(rows), dtype=float).reshape(-1)
        if not getattr(model, "_predict_risk_score", True):  # scikit-survival's mark of a time
            risk = -risk
        return Predictions(risk, _survival(model, rows, times) if len(times) else None)


def _final_step(model: Any, X: Any) -> tuple[Any, Any]:
    """The estimator inside any pipelines, searches and scorers, and `X` as it sees it."""
    if hasattr(model, "predictions"):
        return model, X
    if hasattr(model, "best_estimator_"):
        return _final_step(model.best_estimator_, X)
    if type(model).__module__ == "sksurv.metrics":
        return _final_step(model.estimator_, X)
    if isinstance(model, Pipeline):
        return _final_step(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    return model, X


def _survival(model: Any, X: Any, times: NDArray) -> NDArray | None:
    if hasattr(model, "predict_survival"):
        return np.asarray(model.predict_survival(X, times), dtype=float)
    if not _has_curves(model):
        return None
    chunks = (X[start : start + _CHUNK] for start in range(0, len(X), _CHUNK))
    curves = (curve for rows in chunks for curve in model.predict_survival_function(rows))
    return np.array([_read_curve(curve, times) for curve in curves])


def _has_curves(model: Any) -> bool:
    """Some of scikit-survival's models have the method, but not with every setting."""
    if not hasattr(model, "predict_survival_function"):
        return False
    if not is_from_scikit_survival(type(model)):
        return True
    return all(getattr(model, name, value) == value for name, value in _NEEDED_FOR_CURVES.items())


def _read_curve(curve: Any, times: NDArray) -> NDArray:
    """scikit-survival's step function, taken as 1 before its first time and flat after its last."""
    return StepCurve(curve.x, np.append(1, curve.a * curve.y + curve.b)).at(times)
