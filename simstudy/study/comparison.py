"""The study that `compare` runs on a user's table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from simstudy.cohort.cohort import Cohort
from simstudy.cohort.resampling import Resampling
from simstudy.core.privacy import publishable
from simstudy.data.design import count_terms
from simstudy.study.study import Study

_MOST_TERMS = 120  # beyond which the default spline model leaves out interactions


def comparison(
    data: Resampling,
    models: Sequence[str] | dict[str, Any] | None = None,
    screen: dict[str, float] | None = None,
    seed: int = 1,
    **evaluate: Any,
) -> Study:
    """`models` lists default models or kinds by name, or is a study's table of models."""
    defaults, asked = _binary(data) if data.outcome else _survival(data)
    if not isinstance(models, dict):
        models = {name: defaults.get(name, name) for name in models or defaults}
    if screen:
        models = {
            name: (each if isinstance(each, dict) else {"kind": each}) | {"screen": screen}
            for name, each in models.items()
        }
    if data.outcome and data.splits == 1 and data.resampling != "loo" and len(models) > 1:
        asked["delong"] = next(iter(models))
    title = f"Which model predicts best in {data.cohort.account.table}?"
    return Study(title=title[:200], seed=seed, data=data, models=models, evaluate=asked | evaluate)


def _survival(data: Resampling) -> tuple[dict[str, Any], dict[str, Any]]:
    """The spline model is penalised, so that it stays sound in a small cohort."""
    levels = {
        name: 2 if name in data.binary else len(each or ()) for name, each in data.columns.items()
    }
    curves = [name for name in levels if not levels[name] and data.cohort.X[name].nunique() > 5]
    crossed = (
        len(levels) <= 15
        and count_terms({name: min(each, 20) for name, each in levels.items()}, 3, True)
        <= _MOST_TERMS
    )
    flexible = {"kind": "elastic_net", "interactions": crossed, "folds": 5} | (
        {"spline_df": 3, "splines": curves} if curves else {}
    )
    horizon, late = _default_times(data.cohort)
    measures = [
        "auc",
        "brier",
        "integrated_brier",
        "observed_expected",
        "calibration",
        "prediction_error",
    ]
    return {"cox": "cox", "spline_cox": flexible, "rsf": "forest"}, {
        "horizons": horizon,
        "curve_until": late,
        "measures": measures,
    }


def _default_times(cohort: Cohort) -> list[float]:
    """The median and the 85th percentile of follow-up, neither of them one patient's own time."""
    time = cohort.y["time"]
    quantiles = np.quantile(time[time > 0] if time.any() else [1], [0.5, 0.85], method="lower")
    by_patient = np.unique(np.column_stack([cohort.owners, time]), axis=0)[:, 1]
    return [publishable(each, by_patient) or each for each in quantiles.tolist()]


def _binary(data: Resampling) -> tuple[dict[str, Any], dict[str, Any]]:
    kinds = ("logistic", "lda", "svm", "tree", "forest")
    return dict(zip(kinds, kinds, strict=True)), {
        "measures": ["roc", "brier", "calibration", "classification"]
    }
