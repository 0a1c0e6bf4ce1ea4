"""What a study measures of each fitted model."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field

from simstudy.core.errors import refuse, suggest
from simstudy.core.spec import Positive, Several, Spec, require_distinct
from simstudy.core.usercode import UserCode
from simstudy.data.sample import Schema
from simstudy.metrics.measure import Measure, Measures, Variable


class _Copies:
    """An assessment whose arrays a user's function may change, without harm to other measures."""

    def __init__(self, test: Any) -> None:
        self._test = test

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._test, name)
        return value.copy() if isinstance(value, np.ndarray | pd.DataFrame) else value


class CustomMeasure(Spec):
    """A user's function of an `Assessment`. It returns a number, or one for each horizon."""

    function: UserCode
    per_horizon: bool = False
    better: Literal["higher", "lower"] = "higher"

    @classmethod
    def read(cls, value: Any) -> Any:
        if isinstance(value, cls):
            return value
        fields = dict(value) if isinstance(value, Mapping) else {"function": value}
        code = {key: fields.pop(key) for key in ("function", "version") if key in fields}
        named = isinstance(code.get("function"), Mapping | UserCode)
        return fields | {"function": UserCode.function(code["function"] if named else code)}

    def __call__(self, test: Any) -> Any:
        return self.function.target(_Copies(test))

    def measure(self, name: str) -> Measure:
        dims, ideal = (
            ("horizon",) * self.per_horizon,
            np.inf if self.better == "higher" else -np.inf,
        )
        return Measure(self, (Variable(name, name, dims, ideal),))


class Evaluate(Spec):
    """The C-index is always measured. With horizons and no list, so is decile calibration."""

    horizons: Annotated[
        Several[Positive],
        Field(max_length=200),
        AfterValidator(lambda times: tuple(sorted(set(times)))),
    ] = ()
    measures: Several[str] | None = None
    effects: Annotated[Several[str], AfterValidator(require_distinct)] = ()
    custom: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z]\w{0,59}$")],
        Annotated[CustomMeasure, BeforeValidator(CustomMeasure.read)],
    ] = Field(default_factory=dict)

    def chosen(self, known: Measures) -> dict[str, Measure]:
        """The measures to compute, in the registry's order."""
        listed = ("calibration",) * bool(self.horizons) if self.measures is None else self.measures
        names = {"c_index", *("effects",) * bool(self.effects)}
        for name in listed:
            if name not in self.custom and not known.providing(name):
                raise refuse("measures", f"unknown measure {name!r}. {suggest(name, known)}")
            names.add(known.providing(name) or name)
        chosen = {name: measure for name, measure in known.items() if name in names}
        for name, custom in sorted(self.custom.items()):
            if known.providing(name):
                raise refuse(f"custom.{name}", "is the name of a built-in measure. Choose another.")
            chosen[name] = custom.measure(name)
        for name, measure in chosen.items():
            for dim, given in (("horizon", self.horizons), ("effect", self.effects)):
                if not given and any(dim in variable.dims for variable in measure.variables):
                    raise refuse(f"{dim}s", f"is required by the measure {name}")
        return chosen

    def check(self, schema: Schema) -> None:
        terms = [
            f"{name}[{level}]" if levels else name
            for name, levels in schema.items()
            for level in (list(levels)[1:] if levels else [None])
        ]
        for effect in self.effects:
            if effect not in terms:
                raise refuse(
                    "effects", f"unknown covariate or level {effect!r}. {suggest(effect, terms)}"
                )
