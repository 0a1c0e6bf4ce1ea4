"""A quantity that varies between patients: an expression, or a user's function of a DataFrame."""

from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import PlainValidator

from simstudy.core.errors import refuse, within
from simstudy.core.expression import Expression
from simstudy.core.usercode import UserCode


def _read(value: Any) -> Expression | UserCode:
    if isinstance(value, Expression):
        return value
    if isinstance(value, str) or type(value) in (int, float):
        return Expression(str(value))
    return UserCode.function(value)


Formula = Annotated[Expression | UserCode, PlainValidator(_read)]


def names_in(formulas: Iterable[Formula | None], everything: Iterable[str]) -> set[str]:
    """The covariates that formulas use. A function may use any."""
    used = [each.names if isinstance(each, Expression) else everything for each in formulas if each]
    return set().union(*used)


def evaluate(formula: Formula | None, patients: Any, field: str) -> NDArray:
    """One finite value for each patient. No formula is zero."""
    rows = len(patients[next(iter(patients))])
    if formula is None:
        return np.zeros(rows)
    if isinstance(formula, Expression):
        values = formula(patients)
    else:
        try:
            values = np.asarray(formula.call(pd.DataFrame(patients, copy=True)), dtype=float)
        except Exception as error:
            raise refuse(field, f"{formula} raised {type(error).__name__}: {error}") from error
    if values.shape != (rows,):
        raise refuse(field, f"{formula} should return one number for each row")
    if not (np.abs(values) < 1e100).all():
        raise refuse(
            field,
            f"{formula} is not finite for some patients. "
            "Look for a log or root of a negative number, or a division by zero.",
        )
    return values


def check(formula: Formula | None, schema: Any, field: str) -> None:
    if isinstance(formula, Expression):
        with within(field):
            formula.check(schema)
