"""Fit everything that `explore` shows. The results hold summaries, and no patient's row."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc, ndtr

from simstudy.cohort.cohort import Cohort
from simstudy.core.errors import Note, refuse
from simstudy.core.privacy import (
    FEWEST_PATIENTS,
    joined_groups,
    publishable,
    publishable_quantiles,
    redacted,
    singles_out,
)
from simstudy.data.account import Account
from simstudy.data.folds import stratified_folds
from simstudy.exploration.description import describe
from simstudy.exploration.disclosure import dependence_grid, describable, node_curves, round_cuts
from simstudy.exploration.residuals import martingale_residuals, schoenfeld_test
from simstudy.kernels.ranks.calibration import quantile_groups
from simstudy.metrics.rates import Z_95
from simstudy.models import (
    ClassificationTree,
    Cox,
    GuidedCox,
    InstabilityTree,
    Logistic,
    RandomSurvivalForest,
    SurvivalTree,
    inspection,
)
from simstudy.models.linear.guided import Suggestion, with_terms
from simstudy.outcomes import Words

_TREES = 500
_SHOWN = 9  # covariates, by importance
_ROWS_PER_BIN = 20


@dataclass
class Exploration:
    account: Account
    words: Words
    seed: int
    description: pd.DataFrame
    regression: pd.DataFrame  # hazard or odds ratios
    residuals: dict[str, pd.DataFrame]  # by covariate, means over bins
    tree: Any
    importance: pd.Series
    dependence: dict[str, pd.DataFrame]
    correlations: pd.DataFrame
    forest: dict[str, float]  # its cross-validated score, and its out-of-bag errors
    notes: list[str] = field(default_factory=list)
    # For survival only:
    curves: list[pd.Series] | None = None  # of the tree's nodes, in the order of its rules
    proportionality: pd.DataFrame | None = None
    error_by_trees: pd.Series | None = None
    nested_errors: pd.Series | None = None
    interactions: pd.Series | None = None
    suggestions: list[Suggestion] | None = None
    guided: pd.DataFrame | None = None


def explore(cohort: Cohort, seed: int = 1, tree: str | None = None) -> Exploration:
    """`tree` is a split rule of `SurvivalTree`, by default "logrank", or is "instability"."""
    patients = cohort.first_rows
    patients.outcome.require_describable(patients.y)
    cohort = describable(patients)
    X, y = cohort.complete, cohort.y
    if tree and "time" not in (y.dtype.names or ()):
        raise refuse("tree", "applies only to survival")
    with warnings.catch_warnings(record=True, action="always") as caught:
        found = (
            _survival(cohort, seed, tree)
            if "time" in (y.dtype.names or ())
            else _binary(X, y["event"], seed)
        )
    round_cuts(found["tree"], X)
    notes = [
        f"{name} is left out, as it varies in under {FEWEST_PATIENTS} patients"
        for name in patients.X
        if name not in X
    ]
    notes += [
        str(each.message) if issubclass(each.category, Note) else redacted(str(each.message), X)
        for each in caught or ()
        if issubclass(each.category, UserWarning)
    ]
    return Exploration(
        cohort.account,
        cohort.outcome.words,
        seed,
        describe(cohort),
        correlations=cohort.X.select_dtypes("number").corr("spearman", 2 * FEWEST_PATIENTS),
        notes=list(dict.fromkeys(notes)),
        curves=node_curves(found["tree"], X, y),
        **found,
    )


def _survival(cohort: Cohort, seed: int, rule: str | None) -> dict[str, Any]:
    X, y = cohort.complete, cohort.y
    cox, guided = Cox().fit(X, y), GuidedCox(n_estimators=_TREES, random_state=seed).fit(X, y)
    forest, leading = guided.forest_, list(guided.importance_.index[:_SHOWN])
    terms = [each for each in guided.suggestions_ if _holds_where_known(each, guided, cohort)]
    times = np.unique(publishable_quantiles(y["time"], [0.25, 0.5, 0.75]))
    least = int(np.clip(len(y) // 8, 10, 40))
    tree = (
        InstabilityTree(0.05, 2 * least, least)
        if rule == "instability"
        else SurvivalTree(rule or "logrank", random_state=seed)
    )
    errors = {
        "held_out": _held_out_c(X, y, seed),
        "error": inspection.oob_error(forest),
        "time": times[len(times) // 2],
        "crps": inspection.oob_crps(forest, times[-1]),
        "until": times[-1],
    }
    return {
        "regression": _ratios(cox, X),
        "residuals": _binned(X, martingale_residuals(cox, X, y), leading),
        "proportionality": schoenfeld_test(cox, X, y),
        "tree": tree.fit(X, y),
        "importance": guided.importance_,
        "dependence": {
            name: inspection.partial_dependence(
                forest, name, times, values=dependence_grid(X[name])
            )
            for name in leading
        },
        "forest": errors | {"brier": inspection.oob_brier(forest, errors["time"])[0]},
        "error_by_trees": inspection.error_by_trees(forest),
        "nested_errors": inspection.nested_errors(
            RandomSurvivalForest(200, random_state=seed), X, y, leading
        ),
        "interactions": guided.strength_,
        "suggestions": terms,
        "guided": _ratios(Cox(**with_terms(terms)).fit(X, y), X) if terms else None,
    }


def _holds_where_known(term: Suggestion, guided: GuidedCox, cohort: Cohort) -> bool:
    """Filled values pile up at the median, which alone can bend a straight effect."""
    known = cohort.X[list(term.covariates)].notna().all(axis=1).to_numpy()
    if known.all() or not cohort.y["event"][known].any():
        return bool(known.all())
    others = [each for each in guided.suggestions_ if each != term]
    with warnings.catch_warnings(action="ignore"):
        smaller, larger = (
            Cox(**with_terms(terms)).fit(cohort.complete[known], cohort.y[known]).log_likelihood_
            for terms in (others, guided.suggestions_)
        )
    return chdtrc(term.df, max(2 * (larger - smaller), 0)) < 0.01


def _held_out_c(X: pd.DataFrame, y: NDArray, seed: int) -> float:
    """Not out of bag, since leaving a patient out moves the prediction against that patient."""
    scores = []
    for kept, held_out in stratified_folds(y["event"], 5, seed):
        forest = RandomSurvivalForest(200, random_state=seed).fit(X.iloc[kept], y[kept])
        scores.append(forest.score(X.iloc[held_out], y[held_out]))
    return float(np.nanmean(scores))


def _binary(X: pd.DataFrame, event: NDArray, seed: int) -> dict[str, Any]:
    from simstudy.exploration.classifier_forest import inspect_forest

    logistic, found = Logistic().fit(X, event), inspect_forest(X, event, seed, _SHOWN)
    residuals = _binned(
        X,
        event - logistic.predict_proba(X)[:, 1],
        list(found["dependence"]) if logistic.sound_ else [],
    )
    tree = ClassificationTree(random_state=seed).fit(X, event)
    return found | {"regression": _ratios(logistic, X), "residuals": residuals, "tree": tree}


def _ratios(model: Cox | Logistic, X: pd.DataFrame) -> pd.DataFrame:
    terms = model.design_.terms(model.columns_.values(X))
    rare = [name for name, column in terms.items() if singles_out(column)]
    blank = np.isin(model.terms_, [*model.dropped_, *model.infinite_, *rare])
    estimate, error = np.where(blank, np.nan, [model.coef_, model.standard_errors_])
    with np.errstate(over="ignore"):
        ratios = {
            name: np.exp(estimate + side * Z_95 * error)
            for name, side in (("ratio", 0), ("lower", -1), ("upper", 1))
        }
    columns = {"term": model.terms_, "coefficient": estimate, "std_error": error}
    return pd.DataFrame(columns | ratios | {"p_value": 2 * ndtr(-abs(estimate / error))})


def _binned(X: pd.DataFrame, residuals: NDArray, names: list[str]) -> dict[str, pd.DataFrame]:
    """The mean residual and its SE in up to ten bins of each continuous covariate."""
    binned, count = {}, int(np.clip(len(X) // _ROWS_PER_BIN, 2, 10))
    for name in (each for each in names if X[each].dtype.kind == "f" and X[each].nunique() > 2):
        x = X[name].to_numpy(copy=True)
        group = joined_groups(quantile_groups(x, count), np.arange(len(x)))
        table = pd.DataFrame({"x": x, "residual": residuals}).groupby(group)
        bins = table.agg(x=("x", "median"), mean=("residual", "mean"), se=("residual", "sem"))
        binned[name] = bins.assign(x=[publishable(each, x) for each in bins["x"]])
    return binned
