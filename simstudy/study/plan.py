"""What a study file's [plan] says: the targets that a study of unknown size should meet."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainValidator, model_validator

from simstudy.core.errors import InputError, refuse, suggest, within
from simstudy.core.spec import Number, Positive, Probability, Spec, Whole
from simstudy.study.evaluate import Evaluate
from simstudy.study.measures.measure import Measures

POWER = "power"


class Target(Spec):
    """Bounds on a measure. Without `horizon` or `effect`, they hold for all that are evaluated."""

    at_least: Number | None = None
    at_most: Number | None = None
    horizon: Positive | None = None
    effect: str | None = None
    alpha: Probability | None = None  # for power: the two-sided level, by default 0.05

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.at_least is self.at_most is None:
            raise InputError("give at_least, at_most or both")
        if self.at_least is not None and self.at_most is not None and self.at_least >= self.at_most:
            raise refuse("at_most", "should be greater than at_least")
        return self


class Prior(Spec):
    """A belief about the hazard ratio, worth so many events; and the estimate that is a success."""

    hazard_ratio: Positive
    events: Positive
    threshold: Positive | None = None  # by default, that of a significant result


def _assurance(value: Any) -> float | str:
    if value != "mean" and not (isinstance(value, float) and 0.05 <= value <= 0.99):
        raise InputError('should be a share from 0.05 to 0.99, such as 0.8, or "mean"')
    return value


class Plan(Spec):
    targets: Annotated[dict[str, Target], Field(min_length=1)]
    assurance: Annotated[float | Literal["mean"], PlainValidator(_assurance)] = 0.8
    max_n: Annotated[Whole, Field(ge=50, le=2_000_000)] = 100_000
    prior: Prior | None = None

    def evaluation(self, stated: Evaluate) -> Evaluate:
        """What the targets name, and no more, since a plan computes it thousands of times."""
        horizons = [each.horizon for each in self.targets.values() if each.horizon]
        effects = [each.effect for each in self.targets.values() if each.effect]
        return stated.replace(
            curve_until=None,
            risk_thresholds=(),
            near_best=None,
            horizons=[*stated.horizons, *horizons],
            measures=["effects" if name == POWER else name for name in self.targets],
            effects=list(dict.fromkeys([*stated.effects, *effects])),
            custom={name: each for name, each in stated.custom.items() if name in self.targets},
        )

    def lacking_horizon(self, stated: Evaluate, known: Measures) -> list[str]:
        """The targets that need a horizon, and get none from themselves or from [evaluate]."""
        dims = _dimensions(stated, known)
        return [
            name
            for name, target in self.targets.items()
            if "horizon" in dims[name] and not (target.horizon or stated.horizon_labels)
        ]

    def check(self, stated: Evaluate, known: Measures) -> None:
        dims = _dimensions(stated, known)
        for name, target in self.targets.items():
            with within(f"targets.{name}"):
                _check_target(name, target, dims, stated)
        if self.prior and POWER not in self.targets:
            raise refuse("prior", "needs a target for power, which names the treatment")


def _dimensions(stated: Evaluate, known: Measures) -> dict[str, tuple[str, ...]]:
    """Of everything that can be a target."""
    variables = (each for measure in known.values() for each in measure.variables)
    dims = {each.name: each.dims for each in variables if set(each.dims) <= {"horizon", "effect"}}
    dims[POWER] = ("effect",)
    return dims | {name: ("horizon",) * each.per_horizon for name, each in stated.custom.items()}


def _check_target(name: str, target: Target, dims: Mapping[str, Any], stated: Evaluate) -> None:
    if name not in dims:
        raise InputError(f"unknown measure. {suggest(name, dims)}")
    for dim in ("horizon", "effect"):
        if getattr(target, dim) and dim not in dims[name]:
            raise refuse(dim, f"{name} does not depend on it")
    if target.horizon and stated.horizon_quantiles:
        raise refuse("horizon", "give either this or evaluate.horizon_quantiles, not both")
    if "effect" in dims[name] and not (target.effect or stated.effects):
        raise refuse("effect", "is required: name the covariate")
    if name == POWER and (target.at_most is not None or not 0.05 <= (target.at_least or 0) <= 0.99):
        raise refuse("at_least", "should be the only bound on power, from 0.05 to 0.99")
    if name != POWER and target.alpha:
        raise refuse("alpha", "applies to power only")
