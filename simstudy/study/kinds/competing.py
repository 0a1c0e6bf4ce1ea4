"""The kinds of model of competing risks that a study can name."""

from collections.abc import Collection
from typing import Any, Literal

from simstudy.core.spec import Registry
from simstudy.data.sample import Schema
from simstudy.models.competing.null import AalenJohansen
from simstudy.study.kinds.oracle import OracleSpec
from simstudy.study.kinds.spec import ModelSpec

MODELS: Registry[ModelSpec] = Registry("model of competing risks")
DEFAULT_MODELS: dict[str, Any] = {"aalen_johansen": "aalen_johansen"}  # if a study names none

MODELS.register(OracleSpec)


@MODELS.register
class AalenJohansenSpec(ModelSpec):
    kind: Literal["aalen_johansen"] = "aalen_johansen"

    def estimator(self, seed: int) -> AalenJohansen:
        return AalenJohansen()

    def parameters(self, schema: Schema, indicators: Collection[str] = ()) -> int:
        return 0
