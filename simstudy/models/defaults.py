"""For each outcome: the models of a study that names none, and what `compare` does unasked."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from simstudy.models.design import count_terms
from simstudy.outcomes import Binary, Competing, Outcome, Survival

Models = dict[str, Any]  # by name, as a study file states them
Levels = Mapping[str, int]  # of each covariate; 0 for a continuous one

FLEXIBLE = {"spline_df": 3, "interactions": True}
_MOST_TERMS = 120  # beyond which the default spline model leaves out interactions
_MOST_UNPENALISED = 500  # terms, however many the rows
_MOST_ROWS_FOR_SVM = 20_000  # its time grows with their square: with 100,000 it would take hours


class Defaults(NamedTuple):
    """One outcome's defaults. A new outcome adds its own to `DEFAULTS`, beside its kinds."""

    noun: str  # what a message calls any of its models
    models: Models  # of a study. The first is the usual regression
    table_models: Callable[[pd.DataFrame, Levels], Models] | None = None  # of `compare`, if others
    table_measures: tuple[str, ...] = ()  # of `compare`
    paired_test: str | None = None  # the field of [evaluate] that names a reference model


def penalised_splines(X: pd.DataFrame, levels: Levels) -> dict[str, Any]:
    """A spline model for a table. The penalty keeps it sound in a small cohort."""
    levels = {name: min(count, 20) for name, count in levels.items()}
    crossed = len(levels) <= 15 and count_terms(levels, 3, True) <= _MOST_TERMS
    model = {"kind": "elastic_net", "interactions": crossed, "folds": 5}
    if curves := [name for name in levels if not levels[name] and X[name].nunique() > 5]:
        model |= {"spline_df": 3, "splines": curves}
    return model


def is_wide(X: pd.DataFrame, levels: Levels) -> bool:
    """Whether a table has too many terms for a regression without a penalty, or for splines."""
    return count_terms(levels) > min(max(len(X) // 2, _MOST_TERMS), _MOST_UNPENALISED)


FOR_WIDE: Models = {
    "ridge": {"kind": "ridge", "folds": 5},
    "lasso": {"kind": "lasso", "folds": 5},
    "oblique": "oblique_forest",
}


def _survival_models(X: pd.DataFrame, levels: Levels) -> Models:
    if is_wide(X, levels):
        return FOR_WIDE | {"rsf": "forest"}
    splines = penalised_splines(X, levels)
    return {"cox": "cox", "spline_cox": splines, "rsf": "forest", "oblique": "oblique_forest"}


def _competing_models(X: pd.DataFrame, levels: Levels) -> Models:
    regressions = {} if is_wide(X, levels) else {"cox": "cox", "fine_gray": "fine_gray"}
    return regressions | _survival_models(X, levels)


def _classifiers(X: pd.DataFrame, levels: Levels) -> Models:
    if is_wide(X, levels):
        return FOR_WIDE | {"forest": "forest"}
    kinds = ("logistic", "lda", "svm", "tree", "forest")
    models = {kind: kind for kind in kinds if kind != "svm" or len(X) <= _MOST_ROWS_FOR_SVM}
    return models | {"oblique": "oblique_forest"}


_SPLINE_COX = {"kind": "cox", **FLEXIBLE}
_TIMED_MEASURES = (
    *("auc", "brier", "integrated_brier"),
    *("observed_expected", "calibration", "prediction_error"),
)

DEFAULTS: dict[Outcome, Defaults] = {
    Survival: Defaults(
        "model of survival",
        {"cox": "cox", "spline_cox": _SPLINE_COX, "rsf": "forest"},
        _survival_models,
        _TIMED_MEASURES,
    ),
    Binary: Defaults(
        "model of a binary outcome",
        {
            "logistic": "logistic",
            "spline_logistic": {"kind": "logistic", **FLEXIBLE},
            "forest": "forest",
        },
        _classifiers,
        ("roc", "brier", "calibration", "classification"),
        paired_test="delong",
    ),
    Competing: Defaults(
        "model of competing risks",
        {"cox": "cox", "spline_cox": _SPLINE_COX, "fine_gray": "fine_gray", "rsf": "forest"},
        _competing_models,
        _TIMED_MEASURES,
    ),
}
