"""XGBoost's two survival objectives (docs/methods.md, "XGBoost")."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.kernels.regression import parametric
from simstudy.kernels.regression.cox import RiskSets, Scale
from simstudy.models.adapters.adapter import Adapter
from simstudy.models.adapters.boosters import library_of
from simstudy.models.base import inner_folds
from simstudy.models.interface import SurvivalModel
from simstudy.models.linear.parametric import positive_times
from simstudy.outcomes import Predictions, Survival
from simstudy.outcomes.folds import Folds

# How the rounds are chosen. XGBoost's own 100, at a learning rate of 0.3, overfit.
_FOLDS = 3
_LEARNING_RATE = 0.1
_PATIENCE = 10
_MOST_ROUNDS = 1_000
_DISTRIBUTIONS = {
    "normal": parametric.NORMAL,
    "logistic": parametric.LOGISTIC,
    "extreme": parametric.EXTREME_VALUE,
}


class _XGBoostAdapter(SurvivalModel, Adapter):
    """It trains through `xgboost.train`, as the regressor's own `fit` takes no bounds of a time.

    Inner folds choose the number of rounds if `n_estimators` is not stated, or if
    `early_stopping_rounds` is.

    Attributes
    ----------
    booster_ : xgboost.Booster
    """

    def _train(self, table: pd.DataFrame, response: Survival, **labels: NDArray) -> None:
        import xgboost

        rows = self._matrix(table, **labels)
        model = self.model_
        settings = model.get_xgb_params()
        rounds = model.get_num_boosting_rounds()
        is_open = model.n_estimators is None and rounds > 1  # its random forest has one round
        if is_open:
            rounds = _MOST_ROUNDS
            if settings["learning_rate"] is None and "eta" not in settings:
                settings["learning_rate"] = _LEARNING_RATE
        if is_open or model.early_stopping_rounds:
            folds = inner_folds(response, _FOLDS, model.random_state)
            patience = model.early_stopping_rounds or _PATIENCE
            rounds = _best_rounds(settings, rows, rounds, folds, patience, self._loss())
        objective = self._loss().get("obj")
        self.booster_ = xgboost.train(
            settings, rows, rounds, obj=objective, callbacks=model.callbacks
        )

    def _loss(self) -> dict[str, Any]:
        """The keywords of `xgboost.cv` that replace its own objective and metric, if any."""
        return {}

    def _learn_outcome(self, response: Survival, y: Any) -> None:
        if not response.events:
            raise InputError("the training data have no events")
        super()._learn_outcome(response, y)

    def _matrix(self, rows: Any, **labels: NDArray) -> Any:
        import xgboost

        shared = ("missing", "feature_types", "feature_weights")
        settings: dict[str, Any] = {name: getattr(self.model_, name, None) for name in shared}
        return xgboost.DMatrix(rows, **labels | settings, enable_categorical=True, nthread=1)

    def _margin(self, rows: pd.DataFrame) -> NDArray:
        """The sum of the trees."""
        return self.booster_.predict(self._matrix(rows), output_margin=True).astype(float)


class XGBoostCox(_XGBoostAdapter):
    """`survival:cox`. Its risk is the log hazard ratio, and it has no baseline of its own.

    XGBoost's own likelihood depends on the order of tied rows, so Efron's replaces it if any tie.
    """

    def _fit(self, rows: pd.DataFrame, response: Survival) -> None:
        # A censored label is negative. Ranks keep a time of 0, and stay distinct in 32 bits.
        rank = np.unique(response.time, return_inverse=True)[1] + 1
        self._has_ties = rank.max() < len(rank)
        self._train(rows, response, label=np.where(response.event, rank, -rank))

    def _predict(self, rows: pd.DataFrame, times: NDArray) -> Predictions:
        return Predictions(self._margin(rows))

    def _loss(self) -> dict[str, Any]:
        if not self._has_ties:
            return {}
        likelihood = _EfronLoss()
        return {"obj": likelihood.derivatives, "custom_metric": likelihood.metric}


class _EfronLoss:
    """Minus Cox's log partial likelihood, from labels that are negative for the censored."""

    def __init__(self) -> None:
        self._risk_sets_of = cache(self._sorted)

    @staticmethod
    def _sorted(rows: Any) -> RiskSets:
        label = rows.get_label()
        return RiskSets(np.abs(label), label > 0)

    def derivatives(self, risk: NDArray, rows: Any) -> tuple[NDArray, NDArray]:
        """The first and the second, by each row's risk."""
        risk_sets = self._risk_sets_of(rows)
        hazards = risk_sets.hazards(risk.astype(float)[risk_sets.order])
        expected = risk_sets.expected(hazards)
        squares = [Scale(ratios**2, inverses**2) for ratios, inverses in hazards.scales]
        variance = expected - risk_sets.expected(hazards._replace(scales=squares))
        first, second = np.empty((2, len(risk)))
        first[risk_sets.order] = expected - risk_sets.observed
        second[risk_sets.order] = variance.clip(min=0)
        return first, second

    def metric(self, risk: NDArray, rows: Any) -> tuple[str, float]:
        """The loss for each event."""
        risk_sets = self._risk_sets_of(rows)
        value = risk_sets.evaluate(risk.astype(float)[risk_sets.order]).value
        return "efron", -value / max(risk_sets.observed.sum(), 1)


class XGBoostAFT(_XGBoostAdapter):
    """`survival:aft`: log T = intercept + m(x) + scale * Z, for the trees' m. Its risk is -m(x).

    Attributes
    ----------
    intercept_, scale_ : float
        Unless the scale is stated, they are the likeliest for the training rows' residuals.
    """

    is_parametric = True

    def _fit(self, rows: pd.DataFrame, response: Survival) -> None:
        event = response.event
        time, _, after, _ = positive_times(response)
        # XGBoost starts from a time of 0.5 in any unit. In this one, that is the mean time.
        unit = 2 * time.sum() / event.sum() if self.model.base_score is None else 1.0
        lower = (time if after is None else after) / unit
        upper = np.where(event, time / unit, np.inf)
        self._train(rows, response, label_lower_bound=lower, label_upper_bound=upper)

        self.intercept_ = np.log(unit)
        self.scale_ = self.model.get_params().get("aft_loss_distribution_scale")
        if self.scale_ is None:
            ratios = np.exp(self._margin(rows))
            after = None if after is None else after / ratios
            no_terms = np.empty((len(time), 0))
            follow_up = parametric.FollowUp(time / ratios, event, after)
            fit = parametric.fit(no_terms, follow_up, self._distribution())
            self.intercept_ = fit.intercept
            self.scale_ = fit.scale

    def _predict(self, rows: pd.DataFrame, times: NDArray) -> Predictions:
        risk = -self._margin(rows)
        with np.errstate(divide="ignore", over="ignore"):
            z = (np.log(times) - self.intercept_ + risk[:, None]) / float(self.scale_)
            return Predictions(risk, self._distribution().survival(z))

    def _distribution(self) -> parametric.Distribution:
        return _DISTRIBUTIONS[self.model.get_params().get("aft_loss_distribution") or "normal"]


def _best_rounds(
    settings: dict[str, Any],
    rows: Any,
    most: int,
    folds: Folds,
    patience: int,
    loss: dict[str, Any],
) -> int:
    import xgboost

    state = np.random.get_state()  # noqa: NPY002
    try:
        stopping = {"folds": folds, "early_stopping_rounds": patience}
        return len(xgboost.cv(settings, rows, most, **stopping, **loss))
    finally:  # it seeds numpy's global generator, which is the user's
        np.random.set_state(state)  # noqa: NPY002


OBJECTIVES = {"survival:cox": XGBoostCox, "survival:aft": XGBoostAFT}


def survival_objective(model: Any) -> str | None:
    """Of one of XGBoost's regressors, if it has one."""
    objective = getattr(model, "objective", None)
    return objective if library_of(model) == "xgboost" and objective in OBJECTIVES else None
