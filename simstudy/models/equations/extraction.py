"""From a fitted pipeline to the equation of the regression inside it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError
from simstudy.core.expression import Expression
from simstudy.kernels.ranks.ties import ROUNDING
from simstudy.models.competing.by_cause import ByCause, CompetingAsCensored
from simstudy.models.competing.fine_gray import FineGray
from simstudy.models.equations.equation import (
    LINKS,
    OF_CENSORED_COMPETITOR,
    OF_INCIDENCE,
    OF_SURVIVAL,
    Equation,
    RiskWording,
    number,
    signed,
)
from simstudy.models.equations.terms import terms_of
from simstudy.models.imputation.new_rows import DRAWS
from simstudy.models.linear.guided import GuidedCox
from simstudy.models.linear.parametric import (
    ParametricRegression,
)
from simstudy.models.linear.penalised import PenalisedRegression
from simstudy.models.linear.regression import Regression
from simstudy.models.pipeline.multiple import MultipleImputer
from simstudy.models.pipeline.pipeline import ModelPipeline
from simstudy.models.pipeline.tuning import Tuner

_ALL = "all"  # the one stratum of most models


def equation_of(
    pipeline: ModelPipeline, times: NDArray, time_unit: str | None, clock: str = ""
) -> Equation:
    """For survival, the linear predictor is zero for a patient with the imputer's typical values.

    So the baseline is that of a real kind of patient, and is near neither 0 nor 1.
    """
    imputer = pipeline.steps[0][1]
    typical = imputer.fill_values_
    equation = _equation(_regression_in(pipeline), typical, times)
    equation = replace(
        equation, time_unit=time_unit, clock=clock, wording=_wording(_unwrapped(pipeline))
    )
    if isinstance(imputer, MultipleImputer) and not imputer.uses_medians_:
        return replace(equation, imputations=imputer.imputations_, draws=DRAWS)
    used = {name for term in equation.terms for name in Expression(term.text).names}
    fill_values = {name: typical[name] for name in pipeline._names if name in used}
    return replace(equation, fill_values=fill_values)


def _unwrapped(model: Any) -> Any:
    while isinstance(model, ModelPipeline | Tuner):
        model = model._delegate()
    return model


def _wording(model: Any) -> RiskWording:
    if isinstance(model, CompetingAsCensored):
        return OF_CENSORED_COMPETITOR
    return OF_INCIDENCE if isinstance(model, FineGray) else OF_SURVIVAL


def _regression_in(model: Any) -> Any:
    model = _unwrapped(model)
    if isinstance(model, ByCause):
        raise InputError(
            "a model for each cause has no short equation, since its cumulative incidence is a sum "
            "over both causes' hazards at every event time. For an equation, fit fine_gray. To "
            "share this model, pickle it."
        )
    if isinstance(model, CompetingAsCensored):
        return _regression_in(model.model_)
    if isinstance(model, GuidedCox):
        return model.cox_
    if not isinstance(model, Regression | PenalisedRegression):
        raise InputError(
            f"{type(model).__name__} is not one of the regressions that have an equation. To share "
            "this model, pickle it."
        )
    if getattr(model, "varying_", None):
        raise InputError("effects that vary over time have no single linear predictor")
    return model


def _equation(model: Any, typical: dict[str, Any], times: NDArray) -> Equation:
    design = model.design_
    link = model.link if isinstance(model, ParametricRegression) else None
    coefficients = -model.coef_ / model.scale_ if link else model.coef_
    origin = getattr(model, "origin_", np.zeros((len(design.columns.names), 1)))
    by_name = dict(zip(design.columns.names, origin.ravel().tolist(), strict=True))
    terms = tuple(
        term for term in terms_of(design, coefficients, typical, by_name) if term.coefficient
    )

    patient = pd.DataFrame([typical])
    at_typical = sum(term.printed * Expression(term.text)(patient).item() for term in terms)
    columns = {
        name: patient[name] if name in patient else Expression(name)(patient)
        for name in design.columns.names
    }
    values = design.columns.values(pd.DataFrame(columns)) if columns else np.empty((0, 1))
    own = design.linear_predictor(values - origin, coefficients).item()
    if not model.outcome.prediction_dims:
        return Equation(model.intercept_ + own - at_typical, terms, prediction=model.formula)

    formula = None
    if link:
        shift = own - model.intercept_ / model.scale_
        formula = LINKS[link].baseline.format(
            f"{number(shift)} {signed(1 / model.scale_)} * log(t)"
        )
    if model.is_parametric:
        baseline = {_ALL: model.predict_survival(pd.DataFrame(columns), times)[0]}
    else:
        baseline = {
            name: model.baseline_.survival(np.array([own]), times, stratum)[0]
            for stratum, name in enumerate(_strata(model))
        }
    table = pd.DataFrame(baseline, pd.Index(times, name="time"))
    if stratification := getattr(model, "stratification_", None):
        table = table.mask(times[:, None] > stratification.ends * (1 + ROUNDING))
    return Equation(-at_typical, terms, link or "hazard", table, formula)


def _strata(model: Any) -> Iterator[str]:
    stratification = getattr(model, "stratification_", None)
    yield from stratification.descriptions(model.columns_) if stratification else [_ALL]
