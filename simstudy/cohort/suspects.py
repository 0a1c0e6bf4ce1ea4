"""Columns that must not become covariates unnoticed: identifiers, and copies of the outcome."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.cohort.identifiers import is_identifier
from simstudy.data.outcomes import has_times
from simstudy.kernels.cuts import MAX_LEVELS

IDENTIFIER = "an identifier"
GIVES_AWAY = "it gives the outcome away"


def suspicion(column: pd.Series, y: NDArray, patients: NDArray | None, stated_factor: bool) -> str:
    """Why a column should be left out, or nothing."""
    present, name = column.dropna(), str(column.name)
    distinct, is_factor = present.nunique(), isinstance(column.dtype, pd.CategoricalDtype)
    if name.startswith("Unnamed: "):
        return "it has no name"
    if is_identifier(column) and not stated_factor:
        return IDENTIFIER
    if _copies_the_outcome(column, y, patients, is_factor):
        return GIVES_AWAY
    if distinct < 2:
        return "it is empty" if present.empty else "it has one value"
    if is_factor and distinct > min(MAX_LEVELS, max(len(present) / 2, 3)):
        return (
            IDENTIFIER
            if distinct > len(present) / 4
            else f"it has {distinct} levels, and a factor may have {MAX_LEVELS}"
        )
    if not is_factor and distinct == len(present) > 9 and _is_serial(present):
        return "its whole numbers all differ, and look like serial numbers"
    return ""


def _is_serial(values: pd.Series) -> bool:
    """Dense, in order, or all of one great length. Round numbers, like platelet counts, are not."""
    digits = np.floor(np.log10(values.clip(lower=1)))
    long = digits.min() == digits.max() >= 5 and (values % 10 != 0).any()
    whole = (values % 1 == 0).all()
    return whole and (np.ptp(values) < 1.2 * len(values) or values.is_monotonic_increasing or long)


def _copies_the_outcome(
    column: pd.Series, y: NDArray, patients: NDArray | None, is_factor: bool
) -> bool:
    """The limits lie far beyond what any real predictor reaches."""
    event, known = pd.Series(y["event"], column.index), column.notna()
    if not known.all() and max(_agreement(known, event), _agreement(~known, event)) > 0.98:
        return True  # such as a cause of death
    if has_times(y) and _marks_only_events(column, event):
        return True
    if column.nunique() < 2 or known.sum() < 10:
        return False
    if _has_common_values(column, patients):
        share = event[known].groupby(column[known], observed=True).transform("mean")
        if _agreement(share > 0.5, event[known]) > 0.98:
            return True
        certain = share.isin([0, 1]).groupby(event[known]).mean()
        if column.nunique() <= 5 and len(certain) == 2 and certain.min() > 0.75:
            return True  # such as alive, dead or unknown
    if is_factor:
        return False
    values, seen = column[known], event[known]
    if seen.nunique() == 2 and (
        values[seen].min() > values[~seen].max() or values[seen].max() < values[~seen].min()
    ):
        return True
    if not has_times(y):
        return False
    time = pd.Series(y["time"], column.index)[known]
    if not _ranks_agree(values, time, 0.95):
        return False
    # Among the events too, since a year of entry can set nearly all the censored times.
    return time[seen].nunique() < 2 or _ranks_agree(values[seen], time[seen], 0.8)


def _ranks_agree(one: pd.Series, other: pd.Series, limit: float) -> bool:
    varying = min(one.nunique(), other.nunique()) > 1
    return varying and abs(one.corr(other, method="spearman")) > limit


def _marks_only_events(column: pd.Series, event: pd.Series) -> bool:
    """As a cause of death does, even if some deaths have none. The living share one value."""
    if column.nunique() > 12 or event.mean() > 0.9:
        return False
    certain = event.groupby(column, observed=True, dropna=False).transform("all")
    alike = column[~event].value_counts(normalize=True, dropna=False).max() > 0.95
    return alike and certain.sum() > max(20, 0.75 * event.sum())


def _has_common_values(column: pd.Series, patients: NDArray | None) -> bool:
    """A value of one patient alone tells their outcome, however many rows they have."""
    held = column.count()
    if patients is not None and column.nunique() > 5:
        held = column.groupby(patients).nunique().sum()
    return column.nunique() <= held / 3


def _agreement(guess: pd.Series, event: pd.Series) -> float:
    """The mean of sensitivity and specificity."""
    return (guess[event].mean() + (~guess[~event]).mean()) / 2
