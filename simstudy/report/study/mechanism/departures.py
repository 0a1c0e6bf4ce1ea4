"""Sentences on a scenario's named parameters, its missing values and its test population."""

from collections.abc import Iterator
from typing import Any

from simstudy.core import wording
from simstudy.core.spec import leaves
from simstudy.report.statements import share_text
from simstudy.tables.specification import settings

_SOLVED_ANEW = {"signal", "oracle_c", "nonlinearity"}


def parameter_sentences(parameters: dict[str, Any] | None) -> Iterator[str]:
    if parameters:
        values = (f"{name} was {settings(value)}" for name, value in parameters.items())
        yield f"In the formulas, {wording.listed(values)}."


def missing_sentences(missing: dict[str, Any] | str | None) -> Iterator[str]:
    if not isinstance(missing, dict):
        yield from [f"The missing values were {missing}."] if missing else []
        return
    for name, rule in missing.items():
        stated = rule if isinstance(rule, dict) else {"share": rule}
        how = "completely at random"
        if "risk" in stated:
            how = f"with log odds of {settings(stated['risk'])} plus a constant"
        yield f"Values of {name} were missing in {share_text(stated['share'])} of patients, {how}."
    if missing:
        yield (
            "The true model knew the missing values. Unless another model had its own way to "
            "impute, it predicted from the training rows' median or commonest level, and estimated "
            "effects by multiple imputation."
        )


def transport_sentences(test: dict[str, Any] | str | None) -> Iterator[str]:
    if not test:
        return
    if not isinstance(test, dict):
        yield f"The test population differed by {test}."
    else:
        changes = (f"{'.'.join(path)} was {settings(to) or 'none'}" for path, to in leaves(test))
        yield f"The test patients came from another population, in which {wording.listed(changes)}."
        if not test.keys() & _SOLVED_ANEW:
            yield "Unless it was stated anew, their risk score kept the same weights and intercept."
    yield "The true model, and every true effect, were those of the test population."
