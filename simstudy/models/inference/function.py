"""A user's own method: a function of the training data, in Python or in R."""

import inspect
import random
import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from simstudy.core.errors import InputError, Note, Suspect, abridge, suggest, undefined, within
from simstudy.core.rcode import RCode
from simstudy.core.spec import Positive
from simstudy.core.usercode import UserCode
from simstudy.core.wording import listed
from simstudy.metrics.estimands import Estimand, Inference
from simstudy.metrics.estimate import Effect
from simstudy.models.facts import ModelFacts, ModelLabel
from simstudy.models.inference.method import Applied, MethodKind
from simstudy.outcomes import Outcome, Recording
from simstudy.outcomes.sample import Sample, Schema

_OURS = ("kind", "function", "version", "label", "time_limit", "memory_limit")
_FIELDS = (*Inference._fields, "df")
_SHAPE = '{"log_hr": {"estimate": -0.4, "std_error": 0.1}}'


@dataclass(frozen=True)
class Returned(Applied):
    """What a function gave, by estimand and then by field."""

    fields: dict[str, dict[str, float]]

    @classmethod
    def read(cls, value: Any) -> Self:
        if not isinstance(value, Mapping) or not value:
            raise InputError(f"the function returned {abridge(value)}, not one like {_SHAPE}")
        if {"estimate", "p_value"} & value.keys():
            raise InputError(f"the function should name each estimand, as in {_SHAPE}")
        return cls({str(name): _read_fields(name, each) for name, each in value.items()})

    def inferences(self, estimands: Mapping[str, Estimand], sides: int) -> dict[str, Inference]:
        for name in sorted(self.fields.keys() - estimands.keys()):
            message = f"it returned {name}, which is not {listed(estimands, 'or')}"
            is_lost = self.fields.keys().isdisjoint(estimands)
            warnings.warn(message, Suspect if is_lost else Note, stacklevel=1)
        return {
            name: _completed(name, self.fields[name], estimand, sides)
            for name, estimand in estimands.items()
            if name in self.fields
        }


def _read_fields(name: str, stated: Any) -> dict[str, float]:
    is_table = isinstance(stated, Mapping | pd.Series)
    fields = {}
    for field, value in (stated if is_table else {"estimate": stated}).items():
        if field not in _FIELDS:
            raise InputError(f"{name} has the unknown field {field!r}. {suggest(field, _FIELDS)}")
        number = np.ravel(np.nan if value is None else value)
        if number.size != 1 or number.dtype.kind not in "iuf":
            raise InputError(f"the {field} of {name} should be one number, but is {abridge(value)}")
        fields[field] = float(number[0])
    given = Inference(**{field: each for field, each in fields.items() if field != "df"})
    if given.std_error < 0 or given.lower > given.upper or abs(given.p_value - 0.5) > 0.5:
        raise InputError(f"the numbers for {name} are impossible: {fields}")
    return fields


def _completed(name: str, fields: dict[str, float], estimand: Estimand, sides: int) -> Inference:
    """Wald's limits and p-value stand in for any that the function did not give."""
    effect = Effect(
        fields.get("estimate", np.nan), fields.get("std_error", np.nan), fields.get("df", np.inf)
    )
    if "estimate" in fields and not np.isfinite(effect.estimate):
        return Inference(undefined(f"the estimate of {name} is not finite"))
    if np.isinf(effect.std_error):
        effect = effect._replace(std_error=undefined(f"the SE of {name} is not finite"))
    own = {field: fields[field] for field in ("p_value", "lower", "upper") if field in fields}
    return estimand.inference(effect, sides)._replace(**own)


class FunctionKind(MethodKind):
    """Every key but those of `_OURS` is a setting of the function, whatever its name."""

    kind: Literal["function"] = "function"
    function: UserCode
    version: str | int | None = None
    arguments: dict[str, Any] = Field(default_factory=dict)
    time_limit: Annotated[Positive, Field(le=1e7)] = 3600

    def __init__(self, /, **fields: Any) -> None:
        ours = {name: fields.pop(name) for name in _OURS if name in fields}
        if "function" in ours:
            with within("function"):
                ours["function"] = _code(ours["function"], ours.get("version"))
        ours["arguments"] = fields
        super().__init__(**ours)

    def stated(self) -> dict[str, Any]:
        fields = super().stated()
        return {**fields.pop("arguments"), **fields}

    def __plain__(self, fields: dict[str, Any]) -> dict[str, Any]:
        return (
            {name: fields[name] for name in _OURS}
            | self.arguments
            | {"function": repr(self.function)}
        )

    @classmethod
    def takes(cls, outcome: Outcome) -> bool:
        return True

    @model_validator(mode="after")
    def _check_settings(self) -> Self:
        if not isinstance(self.function, RCode):
            try:
                inspect.signature(self.function.target).bind("data", **self._keywords(seed=0))
            except TypeError as error:
                raise InputError(f"cannot call {self.function}(data, ...): {error}") from None
        return self

    def given(self, term: str, schema: Schema) -> Collection[str]:
        """None are known, so it is judged by the conditional truth."""
        return ()

    def _keywords(self, seed: int) -> dict[str, Any]:
        takes_rng = "rng" in inspect.signature(self.function.target).parameters
        return ({"rng": np.random.default_rng(seed)} if takes_rng else {}) | self.arguments

    def suited_to(self, outcome: Outcome, recording: Recording) -> Self:
        return self

    def prepare(self, outcome: Outcome, schema: Schema | None = None) -> Any:
        """It gets the rows just as they were recorded."""
        return self.apply

    def apply(self, train: Sample, seed: int) -> Returned:
        data = train.table()
        if isinstance(self.function, RCode):
            return Returned.read(self.function.call(data, seed, self.arguments))
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002, for the libraries that still draw from it
        with warnings.catch_warnings(record=True, action="always") as caught:
            returned = self.function.call(data, **self._keywords(seed))
        for each in caught or ():
            if issubclass(each.category, UserWarning | RuntimeWarning):
                warnings.warn(str(each.message), Suspect, stacklevel=1)
        return Returned.read(returned)

    def facts(self, name: str) -> ModelFacts:
        label = ModelLabel.verbatim(self.label or name)
        noun = self.function.noun
        return ModelFacts(kind=self.kind, noun=noun, label=label, is_custom=True, predicts=False)


def _code(function: Any, version: Any) -> UserCode:
    if isinstance(function, UserCode):
        return function
    if RCode.is_named_by(function):
        return RCode(function, version)
    return UserCode.function({"function": function, "version": version})
