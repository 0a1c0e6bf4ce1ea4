"""The equations of the regressions that a study validates, with nothing that describes a patient.

Records hold only numbers whose places are known beforehand, and an equation's terms are not. So
each regression is fitted here as `simstudy.fit` would, and its equation joins the model's facts.
"""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.errors import InputError, is_machine_fault
from simstudy.core.expression import Expression
from simstudy.core.privacy import publishable, singles_out
from simstudy.core.threads import one_thread
from simstudy.models.design import main_effects
from simstudy.models.equations.equation import Equation
from simstudy.models.equations.extraction import equation_of
from simstudy.models.facts import FittedEquation, ModelFacts, facts_of_models
from simstudy.models.kind import Kind
from simstudy.models.pipeline.pipeline import ModelPipeline
from simstudy.sources.table.cohort import Cohort
from simstudy.study.seeds import Seeds
from simstudy.study.study import Study

_AT_A_KNOT = "max("  # opens such a term. One that the user wrote opens with a bracket


def facts_with_equations(study: Study) -> dict[str, ModelFacts]:
    """The facts of a study's models. In a validation, those of a regression have its equation."""
    facts = facts_of_models(study.models)
    if not (study.data and study.data.validation) or len(study.cells) > 1:
        return facts
    cohort = study.data.cohort
    horizons = np.array(cohort.baseline_times(study.evaluate.horizons))
    for name, spec in study.cells[0].models.items():
        has_coefficients = spec.learns and spec.parameters(cohort.schema, cohort.indicators)
        if has_coefficients and not spec.isolated:
            equation = _fitted(spec, cohort, Seeds(study.seed).for_model(1, name), horizons)
            facts[name] = facts[name].model_copy(update={"equation": equation})
    return facts


def _fitted(spec: Kind, cohort: Cohort, seed: int, horizons: NDArray) -> FittedEquation | None:
    """None if the fit fails. The study's own records say why, and hold any warnings."""
    patients = cohort.X.iloc[cohort.patients_rows]
    with one_thread(), warnings.catch_warnings(action="ignore"):
        try:
            model = spec.fit_sample(cohort.sample(), seed)
        except Exception as error:
            if is_machine_fault(error):
                raise
            return None
        try:
            equation = equation_of(model, horizons, cohort.summary.time_unit, cohort.summary.clock)
        except InputError:
            return _effects_alone(model, cohort, patients)
        return _publishable(equation, patients)


def _publishable(equation: Equation, patients: pd.DataFrame) -> FittedEquation:
    """The constant and the baseline go with any term that is withheld, as they would give it away.

    A baseline by strata is left out too, since a stratum may have only a few patients.
    """
    terms = {each.text: Expression(each.text) for each in equation.terms}
    curves = {frozenset(x.names) for text, x in terms.items() if text.startswith(_AT_A_KNOT)}
    curved = {text for text, term in terms.items() if frozenset(term.names) in curves}
    rare = {
        text
        for text, term in terms.items()
        if text not in curved and singles_out(term(patients.dropna(subset=list(term.names))))
    }
    baseline = equation.baseline_survival
    if curved or rare or (baseline is not None and baseline.shape[1] > 1):
        return FittedEquation(
            coefficients={x.text: x.printed for x in equation.terms if x.text not in curved | rare},
            curved=sorted({name for text in curved for name in terms[text].names}),
            rare=sorted({name for text in rare for name in terms[text].names}),
        )
    fill_values = {
        name: publishable(value, patients[name].dropna())
        if patients[name].dtype.kind == "f"
        else value
        for name, value in equation.fill_values.items()
    }
    return FittedEquation(
        coefficients=equation.coefficients.to_dict(),
        baseline={} if baseline is None else baseline.iloc[:, 0].to_dict(),
        text=repr(replace(equation, fill_values=fill_values)),
    )


def _effects_alone(
    model: ModelPipeline, cohort: Cohort, patients: pd.DataFrame
) -> FittedEquation | None:
    """Of a regression that has no short equation, such as one for each cause."""
    effects = model.effects()
    coefficients, rare = {}, set()
    for term in main_effects(cohort.schema):
        if term.name not in effects:
            continue
        if singles_out(term.values(patients.dropna(subset=term.covariate))):
            rare.add(term.covariate)
        else:
            coefficients[term.name] = effects[term.name].estimate
    return FittedEquation(coefficients=coefficients, rare=sorted(rare)) if coefficients else None
