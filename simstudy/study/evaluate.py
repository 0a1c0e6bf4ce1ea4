"""What a study measures of each fitted model."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from simstudy.core.errors import InputError, refuse, suggest
from simstudy.core.spec import Number, Positive, Probability, Several, Spec, require_distinct
from simstudy.core.usercode import UserCode
from simstudy.data.sample import Schema
from simstudy.metrics.assessment import Asked
from simstudy.metrics.measure import Measure, Measures, Variable

_IMPLIED = {  # settings that ask for a measure
    "effects": "effects",
    "curve_until": "prediction_error",
    "threshold": "classification",
    "prevalence": "predictive_values",
    "delong": "delong",
}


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
        return self.function.call(_Copies(test))

    def measure(self, name: str) -> Measure:
        dims, ideal = (
            ("horizon",) * self.per_horizon,
            np.inf if self.better == "higher" else -np.inf,
        )
        return Measure(self, (Variable(name, name, dims, ideal),))


class TargetSensitivity(Spec):
    sensitivity: Annotated[Number, Field(gt=0, le=1)]


def _threshold(value: Any) -> float | str | TargetSensitivity:
    if isinstance(value, Mapping | TargetSensitivity):
        return TargetSensitivity(**dict(value))
    with suppress(ValueError, TypeError):
        if value == "youden" or 0 < float(value) < 1:
            return value if value == "youden" else float(value)
    raise InputError('should be a probability, "youden", or { sensitivity = 0.9 }')


class Evaluate(Spec):
    """The C-index is always measured. With no list, so is decile calibration if it can be."""

    horizons: Annotated[
        Several[Positive],
        Field(max_length=200),
        AfterValidator(lambda times: tuple(sorted(set(times)))),
    ] = ()
    measures: Several[str] | None = None
    effects: Annotated[Several[str], AfterValidator(require_distinct)] = ()
    curve_until: Positive | None = None
    threshold: Annotated[Any, PlainValidator(_threshold)] | None = None
    prevalence: Probability | None = None
    delong: str | None = None  # the model that the others are tested against
    near_best: Positive | None = None
    custom: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z]\w{0,59}$")],
        Annotated[CustomMeasure, BeforeValidator(CustomMeasure.read)],
    ] = Field(default_factory=dict)

    def asked(self) -> Asked:
        until = self.curve_until or max(self.horizons, default=0)
        times = tuple(np.linspace(0, until, 41).tolist())
        return Asked(
            np.array(self.horizons), self.effects, times, self.threshold or 0.5, self.prevalence
        )

    def chosen(self, known: Measures, has_truth: bool = True) -> dict[str, Measure]:
        """The measures to compute, in the registry's order."""
        timed = "horizon" in known["calibration"].variables[0].dims
        if self.horizons and not timed:
            raise refuse("horizons", "does not apply to this outcome")
        listed = (
            ["calibration"] * bool(self.horizons or not timed)
            if self.measures is None
            else self.measures
        )
        names = {"c_index"}
        for field, name in _IMPLIED.items():
            if getattr(self, field) and name not in known:
                raise refuse(field, "does not apply to this outcome")
            if name in listed and not getattr(self, field) and field in ("prevalence", "delong"):
                raise refuse(field, f"is required by the measure {name}")
            names |= {name} if getattr(self, field) else set()
        for name in listed:
            if name not in self.custom and not known.providing(name):
                raise refuse(
                    "measures", f"{name!r} is not a measure of this outcome. {suggest(name, known)}"
                )
            names.add(known.providing(name) or name)
        names |= {"classification"} if "predictive_values" in names else set()
        chosen = {name: measure for name, measure in known.items() if name in names}
        for name, custom in sorted(self.custom.items()):
            if known.providing(name):
                raise refuse(f"custom.{name}", "is the name of a built-in measure. Choose another.")
            chosen[name] = custom.measure(name)
        for name, measure in chosen.items():
            if measure.needs_truth and not has_truth:
                raise refuse("measures", f"{name} needs the truth, which only a scenario knows")
            for dim, given in (
                ("horizon", self.horizons),
                ("effect", self.effects),
                ("time", self.asked().times[-1]),
            ):
                if not given and any(dim in variable.dims for variable in measure.variables):
                    raise refuse(
                        "effects" if dim == "effect" else "horizons",
                        f"is required by the measure {name}",
                    )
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
