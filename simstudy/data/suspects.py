"""Columns that must not become covariates unnoticed: identifiers, and copies of the outcome."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.kernels.cuts import MAX_LEVELS

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|ids|identifier|mrn|uuid|patid|usubjid|subjid|ptid|pid)($|[\W_]))|[a-z]I[Dd]$"
)
_PERSON_NAME = re.compile(
    r"(patient|subject|participant|person|record|case|row|obs|index|nhs|hospital(?=.*(no|number))|name|nr|no|#)[\W_]*(id|no|nr|num|number|code|name)?\.?",
    re.I,
)
IDENTIFIER = "an identifier"


def is_named_as_identifier(name: str) -> bool:
    return bool(_ID_NAME.search(name) or _PERSON_NAME.fullmatch(name))


def suspicion(column: pd.Series, y: NDArray) -> str:
    """Why a column should be left out, or nothing."""
    present, name = column.dropna(), str(column.name)
    distinct, is_factor = present.nunique(), isinstance(column.dtype, pd.CategoricalDtype)
    if name.startswith("Unnamed: "):
        return "it has no name"
    if _copies_the_outcome(column, y, is_factor):
        return "it gives the outcome away"
    if distinct < 2:
        return "it is empty" if present.empty else "it has one value"
    if is_named_as_identifier(name) and distinct > min(MAX_LEVELS, len(present) / 4):
        return IDENTIFIER
    if is_factor and distinct > min(MAX_LEVELS, max(len(present) / 2, 3)):
        return (
            IDENTIFIER
            if distinct > len(present) / 4
            else f"it has {distinct} levels, and a factor may have {MAX_LEVELS}"
        )
    if not is_factor and distinct == len(present) > 9 and (present % 1 == 0).all():
        digits = np.floor(np.log10(present.clip(lower=1)))
        serial = (
            np.ptp(present) < 1.2 * distinct
            or present.is_monotonic_increasing
            or digits.min() == digits.max() >= 5
        )
        return IDENTIFIER if serial else ""
    return ""


def _copies_the_outcome(column: pd.Series, y: NDArray, is_factor: bool) -> bool:
    """The limits lie far beyond what any real predictor reaches."""
    event, known = pd.Series(y["event"], column.index), column.notna()
    if not known.all() and max(_agreement(known, event), _agreement(~known, event)) > 0.98:
        return True  # such as a cause of death
    if column.nunique() < 2 or known.sum() < 10:
        return False
    if column.nunique() <= known.sum() / 5:
        guess = event[known].groupby(column[known], observed=True).transform("mean") > 0.5
        if _agreement(guess, event[known]) > 0.98:
            return True
    if is_factor:
        return False
    values, seen = column[known], event[known]
    if seen.nunique() == 2 and (
        values[seen].min() > values[~seen].max() or values[seen].max() < values[~seen].min()
    ):
        return True
    if "time" not in (y.dtype.names or ()):
        return False
    time = pd.Series(y["time"], column.index)[known]
    return time.nunique() > 1 and abs(values.corr(time, method="spearman")) > 0.95


def _agreement(guess: pd.Series, event: pd.Series) -> float:
    """The mean of sensitivity and specificity."""
    return (guess[event].mean() + (~guess[~event]).mean()) / 2
