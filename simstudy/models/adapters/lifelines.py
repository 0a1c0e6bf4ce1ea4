"""lifelines' regression fitters."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.constants import golden

from simstudy.kernels.ranks.steps import StepCurve
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.cox import RiskSets, is_ever_at_risk
from simstudy.metrics.estimate import Effect
from simstudy.models.adapters.adapter import Adapter
from simstudy.models.columns import Columns, by_covariates, take_columns
from simstudy.models.interface import Effects, SurvivalModel
from simstudy.models.linear.parametric import positive_times
from simstudy.models.linear.strata import Stratification
from simstudy.outcomes import Predictions, Survival

_TIME = "_time_"
_UNTIL = "_until_"
_EVENT = "_event_"
_ENTRY = "_entry_"
_FAR = 1e12  # times the median. Some fitters have no gradient at zero or at infinity
_RANKING_SHARES = np.linspace(0, 1, 51)


def is_from_lifelines(kind: type) -> bool:
    names = (f"{base.__module__}.{base.__name__}" for base in kind.__mro__)
    return "lifelines.fitters.RegressionFitter" in names


def strata_of(model: Any) -> list[str]:
    """The columns by which a lifelines fitter is stratified. Any other model has none."""
    strata = getattr(model, "strata", None) if is_from_lifelines(type(model)) else None
    return [strata] if isinstance(strata, str) else list(strata or ())


class LifelinesAdapter(SurvivalModel, Adapter):
    """A lifelines regression fitter.

    Its risk is the log hazard ratio if all patients share one baseline hazard. Otherwise, as with
    strata, it is minus the mean survival at quantiles of the event times.

    It is given standardised columns, as its optimiser stops short on one such as a calendar year.
    A parametric one is given times in units of their median, since its start assumes times near 1.
    """

    @property
    def is_parametric(self) -> bool:  # type: ignore[override]
        return not self._is_semiparametric() and type(self.model).__name__ != "AalenAdditiveFitter"

    @property
    def takes_entry(self) -> bool:  # type: ignore[override]
        return self.is_parametric or (self._is_semiparametric() and not strata_of(self.model))

    def follow_up_ends(self, X: Any) -> NDArray | float:
        if self.strata_ is None or self.is_parametric:
            return super().follow_up_ends(X)
        strata, _ = self.stratification_.split(self.strata_.values(self._values(X)))
        return self.stratification_.ends[strata]

    def _fit(self, rows: pd.DataFrame, response: Survival) -> None:
        event = response.event
        time, _, after, entry = positive_times(response, exact=not self.is_parametric)
        if after is not None and self._is_cox():  # given intervals, its spline has a knot at 0
            time = _spread_evenly(after, time, by_covariates(rows))
            after = None
        strata = strata_of(self.model)
        if not (self.is_parametric or strata):  # a whole stratum may leave early
            kept = is_ever_at_risk(time, event, entry)
            rows, time, event = rows[kept], time[kept], event[kept]
            entry = None if entry is None else entry[kept]
        self.strata_ = None
        if strata:
            self.strata_ = columns = Columns.learn(take_columns(rows, strata))
            self.stratification_ = Stratification(strata, columns, columns.values(rows), time)
        self.grid_ = np.quantile(time[event], _RANKING_SHARES)
        self._learn_scales(rows.drop(columns=strata), time)
        table = self._standardised(rows)
        time = time / self.time_unit_
        delayed = {}
        if entry is not None:
            table[_ENTRY], delayed["entry_col"] = entry / self.time_unit_, _ENTRY
        if after is None:
            self.model_.fit(table.assign(**{_TIME: time, _EVENT: event}), _TIME, _EVENT, **delayed)
        else:
            start = np.maximum(after / self.time_unit_, 1 / _FAR)
            bounds = {_TIME: start, _UNTIL: np.where(event, time, _FAR)}
            self.model_.fit_interval_censoring(table.assign(**bounds), _TIME, _UNTIL, **delayed)
        self.baseline_ = None
        if delayed and self._is_semiparametric():  # lifelines' own baseline ignores entry
            risk = self.model_.predict_log_partial_hazard(table).to_numpy()
            self.baseline_ = CoxBaseline(RiskSets(time, event, entry=entry), risk)

    def _learn_scales(self, rows: pd.DataFrame, time: NDArray) -> None:
        """A user's own fitter may have times written into it, and so keeps the table's unit."""
        numbers = rows.select_dtypes("number")
        self.centre_ = numbers.mean() if self._absorbs_a_shift() else 0.0
        self.scale_ = numbers.std().where(numbers.nunique() > 1, 1)
        self.time_unit_ = 1.0
        if self.is_parametric and type(self.model).__module__.startswith("lifelines."):
            self.time_unit_ = float(np.median(time))
            for name in ("knots", "breakpoints"):
                if (stated := getattr(self.model_, name, None)) is not None:
                    setattr(self.model_, name, np.asarray(stated) / self.time_unit_)

    def _predict(self, rows: pd.DataFrame, times: NDArray) -> Predictions:
        rows = self._standardised(rows)
        if self._is_semiparametric() and self.strata_ is None:
            risk = self.model_.predict_log_partial_hazard(rows).loc[rows.index].to_numpy()
            if self.baseline_:
                return Predictions(risk, self.baseline_.survival(risk, times))
            return Predictions(risk, self._survival(rows, times) if len(times) else None)
        survival = self._survival(rows, np.append(times, self.grid_))
        risk = -survival[:, len(times) :].mean(axis=1)
        return Predictions(risk, survival[:, : len(times)] if len(times) else None)

    @property
    def has_standard_errors(self) -> bool:
        """Its regressions have."""
        return True

    def effects(self) -> Effects:
        """Log hazard ratios in the covariates' own units, of a Cox or a Weibull model."""
        effects = {}
        for name, (estimate, error) in self._standardised_effects().items():
            scale = self.scale_.get(name, 1)
            effects[name] = Effect(estimate / scale, error / scale)
        return effects

    def _absorbs_a_shift(self) -> bool:
        return self._is_cox() or getattr(self.model_, "fit_intercept", False)

    def _is_cox(self) -> bool:
        return type(self.model).__name__ == "CoxPHFitter"

    def _is_semiparametric(self) -> bool:
        return getattr(self.model, "baseline_estimation_method", None) == "breslow"

    def _standardised(self, X: pd.DataFrame) -> pd.DataFrame:
        X = X.reset_index(drop=True)
        if self.strata_ is not None:  # as numbers, since lifelines would visit unused categories
            X[list(self.strata_.names)] = self.strata_.values(X).T
        X[self.scale_.index] = (X[self.scale_.index] - self.centre_) / self.scale_
        return X

    def _survival(self, X: pd.DataFrame, times: NDArray) -> NDArray:
        times = times / self.time_unit_
        if self._is_semiparametric():  # lifelines would interpolate between the baseline's steps
            steps = self.model_.baseline_cumulative_hazard_.index.to_numpy()
            times = StepCurve(steps, np.append(0, steps)).at(times)
        later = np.unique(times[times > 0])
        if not len(later):
            return np.ones((len(X), len(times)))
        curves = self.model_.predict_survival_function(X, times=later)[X.index]
        values = np.vstack([np.ones(len(X)), np.minimum(curves.to_numpy(), 1)])
        return StepCurve(curves.index.to_numpy(), values).at(times).T  # Aalen's has its own times

    def _standardised_effects(self) -> dict[str, tuple[float, float]]:
        fitter = self.model_
        if self._is_semiparametric():
            errors = fitter.standard_errors_
            return {name: (estimate, errors[name]) for name, estimate in fitter.params_.items()}
        if type(fitter).__name__ == "WeibullAFTFitter" and len(fitter.params_["rho_"]) == 1:
            return _weibull_effects(fitter.params_, fitter.variance_matrix_)
        return {}


def _spread_evenly(start: NDArray, stop: NDArray, order: NDArray) -> NDArray:
    """Times within the intervals, by multiples of the golden ratio, which follow no covariate."""
    order = order[np.lexsort([start[order], stop[order]])]
    share = np.empty(len(order))
    share[order] = np.arange(1, len(order) + 1) * golden % 1
    return start + share * (stop - start)


def _weibull_effects(
    estimates: pd.Series, variance: pd.DataFrame
) -> dict[str, tuple[float, float]]:
    """A log hazard ratio is -shape times the log time ratio. Its SE is by the delta method."""
    log_shape = ("rho_", "Intercept")
    shape = np.exp(estimates[log_shape])
    effects = {}
    for name, log_time_ratio in estimates["lambda_"].items():
        effect = -shape * log_time_ratio
        gradient = np.array([-shape, effect])
        pair = [("lambda_", name), log_shape]
        covariance = variance.loc[pair, pair].to_numpy()
        effects[name] = (effect, np.sqrt(gradient @ covariance @ gradient))
    return effects
