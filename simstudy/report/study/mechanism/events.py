"""Sentences on the true risk score, and on the events that followed from it."""

from collections.abc import Iterator

import numpy as np

from simstudy.core import wording
from simstudy.report.statements import (
    share_text,
)
from simstudy.report.study.mechanism.design import Design, as_text, filled
from simstudy.tables.specification import settings

_NEGLIGIBLE = 1e-3  # an intercept that is only the error of integration
_PROPORTIONAL = ", which the exponential of the risk score multiplied"
_ACCELERATED = ", with time running faster by the exponential of the risk score"
_BASELINES = {
    "exponential": "had a constant baseline hazard of {rate}{per_unit}" + _PROPORTIONAL,
    "weibull": "had a Weibull baseline hazard with rate {rate} and shape {shape}" + _PROPORTIONAL,
    "gompertz": "had a Gompertz baseline hazard with rate {rate} and shape {shape}" + _PROPORTIONAL,
    "piecewise": "had baseline hazards of {rates}, changing at times {breaks}" + _PROPORTIONAL,
    "lognormal": "were log-normal with median {median} and log-scale SD {sigma}" + _ACCELERATED,
    "loglogistic": "were log-logistic with median {median} and shape {shape}" + _ACCELERATED,
}


def risk_sentences(design: Design) -> Iterator[str]:
    linear = design.take("linear")
    nonlinear = design.take("nonlinear")
    share = design.take("nonlinearity")
    targets = []
    if signal := design.take("signal"):
        targets.append(f"the score had an SD of {signal}")
    if concordance := design.take("oracle_c"):
        noun = wording.with_article(design.facts.words.concordance)
        targets.append(f"the true model had {noun} of {concordance}")
    if share and nonlinear:
        targets.append(f"a share of {share} of its variance was nonlinear")
    if not targets:
        formula = " + ".join(filter(None, [linear, nonlinear])) or "0"
        yield f"The true risk score was {formula}."
        return
    parts = {}
    if linear or not nonlinear or share:
        parts["linear"] = linear or "the sum of the standardised covariates"
    if nonlinear:
        projection = ", less its linear projection on the covariates" if share else ""
        parts["nonlinear"] = nonlinear + projection
    described = wording.listed(f"a {name} part ({text})" for name, text in parts.items())
    form = "a weighted sum of" if len(parts) > 1 else "a weight times"
    yield f"The true risk score was {form} {described}."
    weights = [
        f"{design.solved(f'true_{name}_weight')} for the {name} part"
        for name in parts
        if f"true_{name}_weight" in design.truths
    ]
    solution = f", which gave {wording.listed(weights)}" if weights else ""
    noun = wording.plural(len(parts), "weight")
    yield f"We solved for the {noun} so that {wording.listed(targets)}{solution}."


def event_sentences(design: Design) -> Iterator[str]:
    baseline = design.fields.pop("baseline", None)
    if isinstance(baseline, dict) and (text := filled(_BASELINES, baseline, design.per_unit)):
        yield f"Event times {text}."
    elif baseline:
        yield f"The baseline of the event times was {settings(baseline)}."
    else:
        yield f"A unit of the score was a unit of the log {design.facts.words.ratio}."
    if change := design.take("time_varying"):
        yield f"At time t, the log hazard also had the term {change}."
    target = ""
    if isinstance(risk := design.fields.get("event_risk"), dict):
        del design.fields["event_risk"]
        target = f"a risk of {share_text(risk['risk'])} by {design.names.time(risk['by'])}"
    if prevalence := design.fields.pop("prevalence", None):
        target = f"a prevalence of {share_text(prevalence)}"
    has_intercept = (np.abs(design.truths.get("true_intercept", 0)) > _NEGLIGIBLE).any()
    intercept = design.solved("true_intercept") if has_intercept else ""
    if target and intercept:
        yield f"The score's intercept was {intercept}, which we solved for to give {target}."
    elif target:
        yield f"We solved for the score's intercept to give {target}."
    elif intercept:
        yield f"The score was centred by an intercept of {intercept}."


def competing_sentences(design: Design) -> Iterator[str]:
    if not (other := design.fields.pop("competing", None)):
        return
    yield "That hazard was the cause-specific one of the event of interest."
    if not isinstance(other, dict):
        yield f"The competing event was {other}."
        return
    baseline = other.get("baseline")
    text = filled(_BASELINES, baseline, design.per_unit) if isinstance(baseline, dict) else None
    score = " + ".join(as_text(other[part]) for part in ("linear", "nonlinear") if other.get(part))
    yield f"A competing event had its own risk score, which was {score or 0}."
    yield f"Its times {text or f'had the baseline {settings(baseline)}'}."
    yield "Each patient had whichever event came first."
