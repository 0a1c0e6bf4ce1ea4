"""Columns that copy the outcome. The limits lie far beyond what a real predictor reaches."""

import pandas as pd

from simstudy.cohort.roles.patients import Rows

_ENOUGH_ROWS = 10_000  # for a correlation


def copies_the_outcome(column: pd.Series, rows: Rows, owners: pd.Series) -> str | None:
    """The evidence, if a covariate gives the outcome away."""
    return next(filter(None, (_copies(column, each, owners) for each in rows.by_cause)), None)


def _copies(column: pd.Series, rows: Rows, owners: pd.Series) -> str | None:
    event = rows.event
    known = column.notna()
    if not known.all() and max(_agreement(known, event), _agreement(~known, event)) > 0.98:
        return "it is filled or empty just as the event happens or not"
    if rows.time is not None and _marks_only_events(column, event):
        return "most events have values that no censored row has"
    if column.nunique() < 2 or known.sum() < 10 or event[known].nunique() < 2:
        return _copies_the_time(column[known], rows) if known.sum() >= 10 else None
    column, event = column[known], event[known]
    if _has_common_values(column, owners[known]) and _tells_the_event(column, event):
        return "its value tells whether the event happened"
    if column.dtype.kind == "f" and _separates(column, event):
        return "one cut of it separates the events from the rest"
    return _copies_the_time(column, rows)


def _agreement(guess: pd.Series, event: pd.Series) -> float:
    """The mean of sensitivity and specificity."""
    return (guess[event].mean() + (~guess[~event]).mean()) / 2


def _marks_only_events(column: pd.Series, event: pd.Series) -> bool:
    """As a cause of death does, even if some deaths have none. The living share one value."""
    if column.nunique() > 12 or event.mean() > 0.9:
        return False
    certain = event.groupby(column, observed=True, dropna=False).transform("all")
    alike = column[~event].value_counts(normalize=True, dropna=False).max() > 0.95
    return alike and certain.sum() > max(20, 0.75 * event.sum())


def _has_common_values(column: pd.Series, owners: pd.Series) -> bool:
    """A value of one patient alone tells their outcome, however many rows they have."""
    held = len(column)
    if column.nunique() > 5 and not owners.is_unique:
        held = column.groupby(owners).nunique().sum()
    return column.nunique() <= held / 3


def _tells_the_event(column: pd.Series, event: pd.Series) -> bool:
    share = event.groupby(column, observed=True).transform("mean")
    if _agreement(share > 0.5, event) > 0.98:
        return True
    if column.nunique() > 5:
        return False
    return share.isin([0, 1]).groupby(event).mean().min() > 0.75  # as of alive, dead or unknown


def _separates(values: pd.Series, event: pd.Series) -> bool:
    if min(event.sum(), (~event).sum()) < 3:  # so few may lie at one end by chance
        return False
    return values[event].min() > values[~event].max() or values[event].max() < values[~event].min()


def _copies_the_time(values: pd.Series, rows: Rows) -> str | None:
    if rows.time is None or values.dtype.kind != "f":
        return None
    time = rows.time[values.index]
    event = rows.event[values.index]
    some = slice(None, None, max(1, len(values) // _ENOUGH_ROWS))
    if not _ranks_agree(values.iloc[some], time.iloc[some], 0.95):
        return None
    # Among the events too, since a year of entry can set nearly all the censored times.
    if time[event].nunique() < 2 or _ranks_agree(values[event], time[event], 0.8):
        return "its rank correlation with the time is above 0.95"
    return None


def _ranks_agree(one: pd.Series, other: pd.Series, limit: float) -> bool:
    varying = min(one.nunique(), other.nunique()) > 1
    return varying and abs(one.corr(other, method="spearman")) > limit
