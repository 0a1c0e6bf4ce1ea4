"""Sentences on how follow-up ended."""

from collections.abc import Iterator
from typing import Any

from simstudy.core import wording
from simstudy.report.statements import (
    share_text,
)
from simstudy.report.study.mechanism.design import UNIFORM, Design, as_text, filled
from simstudy.tables.specification import settings

_DROPOUTS = {
    "uniform": UNIFORM,
    "exponential": "exponential with rate {rate}",
    "weibull": "Weibull with rate {rate} and shape {shape}",
    "gompertz": "Gompertz with rate {rate} and shape {shape}",
    "lognormal": "log-normal with median {median} and log-scale SD {sigma}",
    "loglogistic": "log-logistic with median {median} and shape {shape}",
}


def censoring_sentences(design: Design) -> Iterator[str]:
    if not isinstance(design.fields.get("censoring"), dict):
        return
    scheme = {name: each for name, each in design.fields.pop("censoring").items() if each}
    parts = [*_end_of_study(design, scheme), *_dropping_out(design, scheme)]
    parts += [f"{name} was {settings(value)}" for name, value in scheme.items()]
    yield f"{wording.capitalised(wording.clauses(parts or ['no patient was censored']))}."


def _end_of_study(design: Design, scheme: dict[str, Any]) -> list[str]:
    """It takes from `scheme` the fields that it describes."""
    duration = design.names.duration
    parts = []
    if accrual := scheme.pop("accrual", None):
        parts.append(f"patients entered evenly over {duration(accrual)}")
    if isinstance(follow_up := scheme.pop("follow_up", None), dict):
        parts.append(f"follow-up ended by stratum ({settings(follow_up)})")
    elif follow_up:
        after = " after the last entry" if accrual else " after entry"
        parts.append(f"follow-up ended {duration(follow_up)}{after}")
    if events := scheme.pop("stop_at_events", None):
        parts.append(f"the study stopped at {as_text(events)} events")
    return parts


def _dropping_out(design: Design, scheme: dict[str, Any]) -> list[str]:
    """It takes from `scheme` the fields that it describes."""
    parts = []
    if rate := scheme.pop("dropout_rate", None):
        parts.append(f"patients dropped out at a rate of {as_text(rate)}{design.per_unit}")
    if isinstance(lost := scheme.get("lost"), dict):
        del scheme["lost"]
        parts.append(
            f"patients dropped out at a rate of {design.solved('true_dropout_rate')}"
            f"{design.per_unit}, at which {share_text(lost['share'])} are lost by "
            f"{design.names.time(lost['by'])}"
        )
    if dropout := scheme.pop("dropout", None):
        parts.append(_dropout(dropout))
    if dropout and (fraction := scheme.pop("fraction", None)):
        parts.append(
            f"those times were multiplied by {design.solved('true_dropout_stretch')}, which we "
            f"solved for so that {share_text(fraction)} were censored"
        )
    if fraction := scheme.pop("fraction", None):
        parts.append(
            f"patients dropped out at a rate of {design.solved('true_dropout_rate')}"
            f"{design.per_unit}, which we solved for so that {share_text(fraction)} were censored"
        )
    if risk := scheme.pop("dropout_risk", None):
        parts.append(f"the log hazard ratio of dropping out was {as_text(risk)}")
    return parts


def _dropout(stated: Any) -> str:
    if not isinstance(stated, dict):
        return f"the times of dropping out were {stated}"
    law = {name: each for name, each in stated.items() if name != "share"}
    text = filled(_DROPOUTS, law) or settings(law)
    who = (
        "patients" if stated.get("share", 1) == 1 else f"{share_text(stated['share'])} of patients"
    )
    return f"{who} dropped out at times that were {text}"
