"""The study that `compare` runs on a user's table, with its default models and measures."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from simstudy.core.errors import refuse, within
from simstudy.core.privacy import publishable
from simstudy.core.spec import as_tuple
from simstudy.models.catalogue import defaults_of, model_spec, suited_defaults
from simstudy.models.kind import Kind
from simstudy.outcomes.censoring_weights import CensoringWeights
from simstudy.outcomes.timed import TimedResponse
from simstudy.sources.table.cohort import Cohort, weighted_sample
from simstudy.sources.table.resampling import Resampling
from simstudy.study.cells import read_models
from simstudy.study.evaluate import Evaluate
from simstudy.study.landmarks import Landmarks
from simstudy.study.study import Study

_WAYS_OF_TESTING = ("resampling", "folds", "repeats", "test_share", "test", "centre")


def comparison(
    data: Resampling,
    models: str | Sequence[str] | dict[str, Any] | None = None,
    screen: dict[str, float] | None = None,
    seed: int = 1,
    equation: dict[str, Any] | None = None,
    **evaluate: Any,
) -> Study:
    """`models` lists default models or kinds by name, or is a study's table of models.

    `equation` holds the settings of a published model. If all the models are such, and no way of
    testing is stated, the whole table validates them.
    """
    is_unstated = not any(data.stated().get(name) for name in _WAYS_OF_TESTING)
    if models is None and equation and (is_unstated or data.trains_on_test):
        models = {}
    if not isinstance(models, dict):
        usual = _usual_models(data)
        suited = suited_defaults(data, usual)
        names = [] if models is None else _names(models)
        names = names or [name for name, each in suited.items() if _can_validate(data, each)]
        models = {name: usual.get(name, name) for name in names}
    if screen:
        models = {name: _as_table(each) | {"screen": screen} for name, each in models.items()}
    if equation:
        models = {"published": {"kind": "equation", **equation}, **models}
    with within("models"):
        specs = read_models(data.outcome_type, models)
    if is_unstated and not any(spec.learns for spec in specs.values()):
        data = data.replace(resampling="none")
    weights = Evaluate(
        censoring_weights=evaluate.get("censoring_weights", "auto")
    ).censoring_weights
    landmarks = Landmarks(landmarks=evaluate.get("landmarks", ())).landmarks
    by_landmark = [data, *(data.replace(landmark=time) for time in landmarks[:-1])]
    own = [_usual_evaluation(each, weights) for each in by_landmark]
    suiting_all = {name: min(each[name] for each in own) for name in own[0]}
    evaluate = suiting_all | _stated_horizons(specs.values()) | evaluate
    paired_test = None if data.validation else defaults_of(data.outcome_type).paired_test
    if paired_test and data.replicates == 1 and data.has_one_fit and len(models) > 1:
        evaluate.setdefault(paired_test, next(iter(models)))
    title = f"Which model predicts best in {data.cohort.summary.table}?"
    if data.validation:
        kind = "External" if data.validation == "external" else "Internal"
        title = f"{kind} validation in {data.tested.summary.table}"
    return Study(title=title[:200], seed=seed, data=data, models=models, evaluate=evaluate)


def _names(models: Any) -> list[str]:
    names = as_tuple(models)
    if not all(isinstance(name, str) for name in names):
        raise refuse("models", "should be names, or a dict that gives each model a name")
    return [part.strip() for name in names for part in name.split(",")]


def _stated_horizons(models: Iterable[Kind]) -> dict[str, Any]:
    """A published model is judged at the times for which it gives a baseline."""
    stated = [set(times) for model in models if (times := model.stated_times())]
    shared = set.intersection(*stated) if stated else None
    return {"horizons": sorted(shared)} if shared else {}


def _as_table(model: Any) -> dict[str, Any]:
    return model if isinstance(model, dict) else {"kind": model}


def _usual_models(data: Resampling) -> dict[str, Any]:
    """The outcome's models for this table, by name."""
    defaults, cohort = defaults_of(data.outcome_type), data.cohort
    if defaults.table_models is None:
        return defaults.models
    levels = {
        name: 2 if name in cohort.indicators else len(each or ())
        for name, each in cohort.schema.items()
    }
    return defaults.table_models(cohort.every_row, levels)


def _can_validate(data: Resampling, model: Any) -> bool:
    """Whether a model suits the way of testing. One that memorises has no optimism to show."""
    return data.validation != "optimism" or not model_spec(data.outcome_type, model).memorises


def _usual_evaluation(data: Resampling, weights: CensoringWeights) -> dict[str, Any]:
    """The fields of [evaluate]. A validation has its own measures."""
    is_timed = issubclass(data.outcome_type, TimedResponse)
    if data.validation:
        return {"horizons": _validation_horizon(data, weights)} if is_timed else {}
    evaluate: dict[str, Any] = {}
    if is_timed:
        evaluate["horizons"], evaluate["curve_until"] = _default_times(data.cohort, weights)
    if measures := defaults_of(data.outcome_type).table_measures:
        evaluate["measures"] = list(measures)
    return evaluate


def _validation_horizon(data: Resampling, weights: CensoringWeights) -> float:
    horizon, limit = _default_times(data.tested, weights)[0], data.max_horizon
    return _short_of(limit) if horizon > limit else horizon


def _short_of(limit: float) -> float:
    """A time just before a limit, since the last few to be followed carry the largest weights."""
    return float(f"{0.95 * limit:.3g}")


def _default_times(cohort: Cohort[Any], weights: CensoringWeights) -> list[float]:
    """The median and the 85th percentile of follow-up, neither of them one patient's own time.

    Neither lies beyond what the censoring weights support.
    """
    time = cohort.response.time
    quantiles = np.quantile(time[time > 0] if time.any() else [1], [0.5, 0.85], method="lower")
    limit = weighted_sample(cohort, weights).observed.max_horizon
    if limit > 0:
        quantiles = np.where(quantiles > limit, _short_of(limit), quantiles)
    by_patient = np.unique(np.column_stack([cohort.response.cluster_ids, time]), axis=0)[:, 1]
    return [publishable(each, by_patient) or each for each in quantiles.tolist()]
