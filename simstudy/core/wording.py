"""Numbers and names as a report prints them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

NONE = "–"
PLAN_STATUS = {
    "ok": "ok",
    "unreachable": "unreachable",
    "beyond_limit": "beyond the search limit",
    "unverified": "not verified",
    "undefined": "target undefined",
}
_FIELDS = {
    "n_train": "Training rows",
    "events": "Expected training events",
    "n_test": "Test rows",
    "time": "Time",
    "false_positive_rate": "False positive rate",
    "nonlinearity": "Nonlinear share of the true risk's variance",
    "signal": "SD of the true risk",
    "oracle_c": "The oracle's C-index",
    "noise": "Noise covariates",
    "censoring.fraction": "Censored fraction",
    "censoring.dropout_rate": "Dropout rate",
    "censoring.follow_up": "End of follow-up",
    "baseline.shape": "Shape of the baseline hazard",
}


def axis_label(field: str) -> str:
    return _FIELDS.get(field, field)


def number(value: float | None, decimals: int = 3) -> str:
    if value is None or not np.isfinite(value):
        return NONE
    return f"{value:.1e}" if abs(value) >= 1e9 else f"{value:z,.{decimals}f}"


def p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value)


def percent(value: float, decimals: int = 0) -> str:
    return f"{value:.{decimals}%}" if np.isfinite(value) else NONE


def with_error(value: float, error: float, decimals: int = 3) -> str:
    """An estimate, with its standard error in brackets to one more decimal."""
    if 1e-12 < error < 10 ** -(decimals + 1) / 2:
        decimals = int(-np.log10(error))
    return number(value, decimals) + f" ({number(error, decimals + 1)})" * bool(np.isfinite(error))


def interval(lower: float, upper: float, decimals: int = 3) -> str:
    if np.isnan(lower) or np.isnan(upper):
        return NONE
    return f"{number(lower, decimals)} to {number(upper, decimals)}"


def span(values: Any, decimals: int = 3) -> str:
    """The range of some values, or the one value that they round to."""
    finite = np.asarray(values)[np.isfinite(values)]
    ends = [number(each(finite), decimals) for each in (np.min, np.max)] if finite.size else [NONE]
    return " to ".join(dict.fromkeys(ends))


def level(value: Any) -> str:
    """A level of a swept field, as it was given."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def rounded(value: float) -> str:
    """To three significant digits."""
    return f"{float(f'{value:.3g}'):,.10g}" if np.isfinite(value) else NONE


def place(levels: Mapping[Any, Any]) -> str:
    """Such as "n_train 200, horizon 3"."""
    unnamed = ("cell", "model")
    return ", ".join(
        level(each) if dim in unnamed else f"{dim} {level(each)}" for dim, each in levels.items()
    )


def listed(words: Iterable[str], last_word: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {last_word} {last}" if first else last


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'s' * (amount != 1)}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def mid_sentence(label: str) -> str:
    proper = label.startswith(("C-", "Cohen", "DeLong", "Uno", "Brier", "AUC", "McNemar"))
    return label if proper or label[1:2].isupper() else label[:1].lower() + label[1:]


def flip_interval(row: dict[str, Any]) -> str:
    ends = {-np.inf: f"below {level(row['from'])}", np.inf: f"above {level(row['to'])}"}
    return " to ".join(
        dict.fromkeys(ends.get(row[end]) or rounded(row[end]) for end in ("lower", "upper"))
    )
