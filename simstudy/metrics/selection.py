"""How well a model finds the covariates that matter (docs/methods.md, "Selection")."""

import math
from typing import Any

from simstudy.core.errors import undefined
from simstudy.metrics.assessment import Assessment
from simstudy.metrics.estimands import split_term, terms_in
from simstudy.metrics.measure import measure
from simstudy.metrics.variable import HIGHER, LOWER, SHARE, Variable
from simstudy.outcomes.sample import ENTRY


@measure(
    Variable(
        "true_positive_rate",
        "True positive rate",
        ideal=HIGHER,
        bounds=SHARE,
        definition="the share of the covariates with an effect that the model uses.",
    ),
    Variable(
        "false_discovery_rate",
        "False discovery rate",
        ideal=LOWER,
        bounds=SHARE,
        definition="the share of the model's covariates that have no effect, or 0 if it has none.",
    ),
    Variable(
        "model_size",
        "Model size",
        phrase="the model size",
        bounds=(0.0, float("inf")),
        definition="the number of covariates that the model uses.",
    ),
    name="selection",
    uses="risk",
    needs_truth=True,
)
def _selection(test: Assessment) -> tuple[float, float, float]:
    causes = test.replicate.cache("causes", lambda: _causes(test))
    if causes is None:
        return (undefined("the source does not know which covariates have an effect"),) * 3
    used = causes if test.is_oracle else test.model.covariates_used()
    if used is None:
        return (undefined("the model does not say which covariates it uses"),) * 3
    found = len(causes & used) / len(causes) if causes else undefined("no covariate has an effect")
    return found, len(used - causes) / max(len(used), 1), len(used)


def _causes(test: Assessment) -> set[str] | None:
    """Those of the models' covariates whose true effect is not zero throughout."""
    truth: Any = test.replicate.truth
    X = test.replicate.train.X
    schema = {
        name: tuple(dtype.categories) if dtype == "category" else None
        for name, dtype in X.dtypes.items()
        if name != ENTRY
    }
    effects = {term: truth.true_effect(term) for term in terms_in(schema)}
    if not truth.knows_every_effect and any(map(math.isnan, effects.values())):
        return None
    return {split_term(term, schema)[0] for term, effect in effects.items() if effect != 0}
