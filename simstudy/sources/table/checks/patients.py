"""Whose each row is. Rows of one patient on both sides of a split would flatter every model."""

from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy.core.stages import counted
from simstudy.sources.table.checks.findings import Doubt, Findings
from simstudy.sources.table.reading.dates import looks_like_dates
from simstudy.sources.table.roles import names
from simstudy.sources.table.roles.column_types import is_label
from simstudy.sources.table.roles.rows import Rows, codes_of, missing_apart
from simstudy.sources.table.roles.stated import Table

_MOST_ROWS_EACH = 20  # on average, for a label to be taken for a patient's by its name alone
_SAMPLED_PAIRS = 100
_SAMPLED_ROWS = 10_000  # of the first groups


def cell_codes(table: Table, rows: Rows, name: str) -> NDArray:
    """A number for each of a column's values, and -1 if missing. An unused one is not cleaned."""
    contents = table.contents
    codes = contents.rough_codes(name) if table.is_left_out(name) else contents.codes(name)
    return codes[rows.known.to_numpy()]


def unstated_label(table: Table, rows: Rows) -> Findings:
    """The likeliest of the columns that may be a patient's label, if --group names none."""
    if table.group:
        return
    twins = _Twins(table, rows)
    candidates = {}
    for name in counted(table.other_columns, "Looking for a patient's label"):
        if table.is_vouched_for(name):
            continue
        codes = cell_codes(table, rows, name)
        is_worth_reading = (
            not table.is_left_out(name)
            or is_label(table, name)
            or _is_constant_within(missing_apart(codes), rows.outcome)
        )
        evidence = _evidence(table, rows, name) if is_worth_reading else None
        if evidence := evidence or twins.evidence(name, codes):
            candidates[name] = evidence
    if not candidates:
        return

    def plausibility(name: str) -> tuple[bool, bool, bool, int]:
        is_whole = not (table.contents.numbers(name).values % 1 > 0).any()
        distinct = table.contents[name].nunique()
        is_person = names.is_person(name)
        return is_person, is_label(table, name), is_whole, -distinct if is_person else distinct

    name = max(candidates, key=plausibility)
    otherwise = f"name {name} in --keep or --exclude"
    if name in table.excluded:
        otherwise = "delete the column"
    yield Doubt(
        name,
        f"{candidates[name]}, so some patients may have several rows. --group keeps those "
        f"together. If each row is a patient of its own, {otherwise}.",
        {"group": name},
    )


def missing_centres(table: Table, rows: Rows) -> Findings:
    if table.centre and (missing := table.contents.levels(table.centre)[rows.known].isna().sum()):
        yield Doubt(table.centre, f"it is empty in {missing:,} rows. Give each row its centre.")


def _evidence(table: Table, rows: Rows, name: str) -> str | None:
    """Why a column may be the patient."""
    own = table.contents.codes(name)[rows.known.to_numpy()]
    sizes = np.bincount(own + 1)[1:]
    distinct, filled = np.count_nonzero(sizes), sizes.sum()
    if distinct == filled or distinct < 5 or names.is_place(name):
        return None
    counts = f"its {filled:,} rows have {distinct:,} values"
    labelled = is_label(table, name)
    is_person = labelled and names.is_person(name)
    stated = name in table.excluded or name in table.factors
    if is_person and not stated and distinct >= max(10, filled / _MOST_ROWS_EACH):
        return f"it is named like a patient's label, and {counts}"
    if not (labelled or sizes[sizes > 1].sum() >= len(own) / 5):
        return None
    is_numeric = table.contents.is_numeric(name)
    codes = missing_apart(own) if is_numeric else codes_of(table.contents[name][rows.known])
    if _repeats_with_the_outcome(table, rows, name, codes):
        return f"{counts}, and rows with one value have the same outcome"
    if (is_person or (labelled and not stated)) and (shared := _shared_by(table, rows, name)):
        return f"{counts}, and rows with one value have the same {shared}"
    return None


class _Twins:
    """Rows that share several covariates, as a patient's do, under a label of any name."""

    def __init__(self, table: Table, rows: Rows) -> None:
        self.table = table
        self.rows = rows
        self.names = np.array(table.witnesses)

    @cached_property
    def codes(self) -> NDArray:
        """Rows by witnesses."""
        by_witness = [cell_codes(self.table, self.rows, name) for name in self.table.witnesses]
        return np.array(by_witness, np.int32).T.copy()

    def evidence(self, name: str, own: NDArray) -> str | None:
        """Why a column, whose codes are `own`, may be the label of such rows."""
        distinct = np.count_nonzero(np.bincount(own + 1))
        if own.min() < 0 or not len(own) / 6 <= distinct <= len(own) - 10 or names.is_place(name):
            return None
        is_unused = self.table.is_left_out(name)
        if is_unused and not self._shared(name, own, np.argsort(own, kind="stable")):
            return None  # before the column is cleaned, which costs more
        contents = self.table.contents
        values = contents.numbers(name).values.to_numpy()[self.rows.known.to_numpy()]
        if (values > np.floor(values)).any() or looks_like_dates(contents[name]):
            return None
        # In order of size, so that a band of this column is also the same in adjacent groups.
        shared = self._shared(name, own, np.lexsort([own, values]))
        if distinct < 20 or not shared:
            return None
        counts = f"its {len(own):,} rows have {distinct:,} values"
        return f"{counts}, and rows with one value have the same {' and '.join(shared[:2])}"

    def _shared(self, name: str, own: NDArray, order: NDArray) -> list[str]:
        """The columns that are the same within a label's groups, if they are enough to matter."""
        within = own[order][1:] == own[order][:-1]

        def differing(pairs: NDArray) -> NDArray:
            first = np.flatnonzero(pairs)[:: max(1, pairs.sum() // _SAMPLED_PAIRS)]
            return (self.codes[order[first]] != self.codes[order[first + 1]]).mean(axis=0)

        between = differing(~within)
        is_shared = (between > 0.3) & (differing(within) <= between / 20) & (self.names != name)
        is_enough = is_shared.sum() >= max(2, (between > 0.3).sum() / 3)
        return self.names[is_shared].tolist() if is_enough else []


def _repeats_with_the_outcome(table: Table, rows: Rows, name: str, codes: NDArray) -> bool:
    """Whether rows with one value share their outcome, as those of a patient's label do."""
    if looks_like_dates(table.contents[name]) or not _is_constant_within(codes, rows.outcome):
        return False
    values = table.contents.numbers(name).values[rows.known]
    if values.nunique() > 1 and abs(values.corr(rows.outcome, method="spearman")) > 0.5:
        return False  # a strong predictor, or a copy of the time
    if rows.time is not None and not names.is_after_baseline(name):
        return True
    # A diagnosis decides a binary outcome too. A patient's rows have more than that in common.
    few_rows_each = len(codes) <= 4 * (codes.max() + 1) and name not in table.excluded
    return not names.is_after_baseline(name) and (
        few_rows_each or _shared_by(table, rows, name) is not None
    )


def _shared_by(table: Table, rows: Rows, name: str) -> str | None:
    """A covariate that rows with one value of a column have in common, beyond chance."""
    codes = codes_of(table.contents[name][rows.known])
    for other in table.witnesses:
        column = table.contents[other][rows.known]
        if other == name or names.is_after_baseline(other):
            continue
        decided_by_outcome = column.groupby(rows.event).nunique().sum() == column.nunique()
        has_few_values = column.nunique() <= len(column) / _MOST_ROWS_EACH
        if rows.has_event and decided_by_outcome and has_few_values:
            continue
        if _is_constant_within(codes, column):
            return other
    return None


def _is_constant_within(groups: NDArray, column: pd.Series) -> bool:
    """Whether rows of one group share their value, far more often than chance would have it."""
    sample = np.flatnonzero(groups < _SAMPLED_ROWS // 2)[:_SAMPLED_ROWS]
    groups, values = groups[sample], pd.factorize(column.values[sample])[0]
    filled = values >= 0
    order = np.argsort(groups[filled], kind="stable")
    groups, values = groups[filled][order], values[filled][order]
    neighbours = groups[1:] == groups[:-1]
    shares = np.bincount(values) / max(len(values), 1)
    by_chance = neighbours.sum() * (1 - shares @ shares)
    differing = np.count_nonzero(neighbours & (values[1:] != values[:-1]))
    return bool(by_chance >= 10 and differing <= by_chance / 20)


def is_a_centre(table: Table, rows: Rows, name: str) -> bool:
    """Whether a stated group holds different patients, and not the rows of one."""
    codes = codes_of(table.contents[name][rows.known])
    rows_each = len(codes) / (codes.max() + 1)
    if names.is_place(name) or codes.max() < 9:
        return True
    if names.is_person(name) and rows_each <= _MOST_ROWS_EACH:
        return False
    if rows_each < 1.2 or _is_constant_within(codes, rows.outcome):
        return rows.time is None and rows_each > 4 and not _shared_by(table, rows, name)
    return _shared_by(table, rows, name) is None or (rows_each > 4 and not names.is_person(name))
