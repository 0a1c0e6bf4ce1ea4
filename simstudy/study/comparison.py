"""The study that `compare` runs on a user's table."""

from collections.abc import Iterable, Sequence
from typing import Any

from simstudy.cohort.resampling import Resampling
from simstudy.core.errors import within
from simstudy.study.catalogue import CATALOGUES
from simstudy.study.cells import read_models
from simstudy.study.cohort_defaults import CohortDefaults
from simstudy.study.kinds.spec import ModelSpec
from simstudy.study.study import Study


def comparison(
    data: Resampling,
    models: Sequence[str] | dict[str, Any] | None = None,
    screen: dict[str, float] | None = None,
    seed: int = 1,
    **evaluate: Any,
) -> Study:
    """`models` lists default models or kinds by name, or is a study's table of models."""
    defaults = _defaults(data)
    if not isinstance(models, dict):
        models = {name: defaults.models.get(name, name) for name in models or defaults.models}
    if screen:
        models = {name: _as_table(each) | {"screen": screen} for name, each in models.items()}
    with within("models"):
        specs = read_models(data.outcome_type, models)
    evaluate = defaults.evaluate | _stated_horizons(specs.values()) | evaluate
    if defaults.paired_test and data.replicates == 1 and data.has_one_fit and len(models) > 1:
        evaluate.setdefault(defaults.paired_test, next(iter(models)))
    title = f"Which model predicts best in {data.cohort.account.table}?"
    return Study(title=title[:200], seed=seed, data=data, models=models, evaluate=evaluate)


def _defaults(data: Resampling) -> CohortDefaults:
    catalogue = CATALOGUES[data.outcome_type]
    if catalogue.for_cohort:
        return catalogue.for_cohort(data)
    return CohortDefaults(catalogue.default_models, {})


def _stated_horizons(models: Iterable[ModelSpec]) -> dict[str, Any]:
    """A published model is judged at the times for which it gives a baseline."""
    stated = [set(times) for model in models if (times := model.stated_times())]
    shared = set.intersection(*stated) if stated else None
    return {"horizons": sorted(shared)} if shared else {}


def _as_table(model: Any) -> dict[str, Any]:
    return model if isinstance(model, dict) else {"kind": model}
