"""The kinds of outcome. Each decides which models and measures apply, and nothing else knows."""

from typing import Any, NamedTuple

from simstudy.core.errors import FieldError, InputError
from simstudy.core.spec import Registry
from simstudy.metrics import binary_measures, survival_measures
from simstudy.metrics.measure import Measures
from simstudy.models import binary_kinds, survival_kinds
from simstudy.models.foreign import read_model
from simstudy.models.spec import ModelSpec

_FLEXIBLE = {"spline_df": 3, "interactions": True}


class Outcome(NamedTuple):
    name: str
    kinds: Registry[ModelSpec]
    measures: Measures
    default_models: dict[str, Any]

    def read_model(self, value: Any) -> ModelSpec:
        try:
            return read_model(self.kinds, value)
        except FieldError:
            kind = value.get("kind") if isinstance(value, dict) else value
            for other in OUTCOMES.values():
                if isinstance(kind, str) and kind in other.kinds.kinds.keys() - self.kinds.kinds:
                    raise InputError(
                        f"{kind} is for a {other.name} outcome, and this one is {self.name}"
                    ) from None
            raise


OUTCOMES = {
    "survival": Outcome(
        "survival",
        survival_kinds.MODELS,
        survival_measures.MEASURES,
        {"cox": "cox", "spline_cox": {"kind": "cox", **_FLEXIBLE}, "rsf": "forest"},
    ),
    "binary": Outcome(
        "binary",
        binary_kinds.MODELS,
        binary_measures.MEASURES,
        {
            "logistic": "logistic",
            "spline_logistic": {"kind": "logistic", **_FLEXIBLE},
            "forest": "forest",
        },
    ),
}
