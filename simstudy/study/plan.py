"""What a study file's [plan] says: the targets that a study of unknown size should meet."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, model_validator

from simstudy.core.errors import InputError, refuse, suggest, within
from simstudy.core.spec import Number, Positive, Probability, Several, Spec, Whole
from simstudy.metrics.measure import WIDTH, Measures
from simstudy.sources.simulator import SignalFactor
from simstudy.study.evaluate import Evaluate
from simstudy.study.quantities import SizeOf

POWER = "power"
VALIDATION = "validation"
PLACES = ("horizon", "effect", "risk_threshold")  # the dimensions along which a target is placed
_REQUIRED = {"effect": "name the covariate", "risk_threshold": "give the risk from which to treat"}


class Target(Spec):
    """Bounds on a measure, or the `width` of its 95% interval in a validation.

    Without a `horizon`, `effect` or `risk_threshold`, it holds for all that are evaluated.
    """

    at_least: Number | None = None
    at_most: Number | None = None
    width: Positive | None = None
    horizon: Positive | None = None
    effect: str | None = None
    risk_threshold: Probability | None = None
    alpha: Probability | None = None  # for power: the level, by default that of [evaluate]

    exclusive_fields = (("width", "at_least"), ("width", "at_most"))

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.at_least is self.at_most is self.width is None:
            raise InputError("give at_least, at_most or both; or for a validation, a width")
        if self.at_least is not None and self.at_most is not None and self.at_least >= self.at_most:
            raise refuse("at_most", "should be greater than at_least")
        return self

    def variable(self, name: str, known: Measures) -> str:
        """The variable of the results that it bounds, if the target has this name."""
        if name == POWER:
            return "p_value"
        if not self.width:
            return name
        is_concordance = name == "auc" and name not in known  # as for a binary outcome
        return ("c_index" if is_concordance else name) + WIDTH

    def levels(self, dim: str, stated: Evaluate) -> tuple[Any, ...]:
        """Its own place along one of `PLACES`, or else all of those that the study evaluates."""
        evaluated = {
            "horizon": stated.horizon_labels,
            "effect": stated.effects,
            "risk_threshold": stated.risk_thresholds,
        }
        return (getattr(self, dim),) if getattr(self, dim) else tuple(evaluated[dim])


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
    size_of: SizeOf = "development"
    targets: Annotated[dict[str, Target], Field(min_length=1)]
    assurance: Annotated[float | Literal["mean"], PlainValidator(_assurance)] = 0.8
    signal_factors: Annotated[
        Several[SignalFactor],
        Field(max_length=10),
        AfterValidator(lambda factors: tuple(sorted(set(factors) - {1}))),
    ] = (0.85, 1.15)
    max_n: Annotated[Whole, Field(ge=50, le=2_000_000)] = 100_000
    prior: Prior | None = None
    # The most that simulation error may move the size, as a share.
    precision: Annotated[Number, Field(ge=0.01, le=0.5)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _widths_are_means(cls, fields: Any) -> Any:
        return {"assurance": "mean", **fields} if cls.is_of_validation(fields) else fields

    @staticmethod
    def is_of_validation(plan: Any) -> bool:
        """Whether a plan, or whatever was given as its table, is for the size of a validation."""
        return isinstance(plan, Plan | Mapping) and dict(plan).get("size_of") == VALIDATION

    def variables(self, known: Measures) -> dict[str, str]:
        """By target, the variable of the results that it bounds."""
        return {name: target.variable(name, known) for name, target in self.targets.items()}

    def evaluation(self, stated: Evaluate, known: Measures) -> Evaluate:
        """What the targets name, and no more, since a plan computes it thousands of times."""
        targets = self.targets.values()
        horizons = [each.horizon for each in targets if each.horizon]
        effects = [each.effect for each in targets if each.effect]
        dims = self._dimensions(stated, known)
        thresholds = [
            threshold
            for name, target in self.targets.items()
            if "risk_threshold" in dims[name]
            for threshold in target.levels("risk_threshold", stated)
        ]
        return stated.replace(
            curve_until=None,
            near_best=None,
            risk_thresholds=thresholds,
            horizons=[*stated.horizons, *horizons],
            measures=list(self.variables(known).values()),
            effects=list(dict.fromkeys([*stated.effects, *effects])),
            custom={name: each for name, each in stated.custom.items() if name in self.targets},
        )

    def lacking_horizon(self, stated: Evaluate, known: Measures) -> list[str]:
        """The targets that need a horizon, and get none from themselves or from [evaluate]."""
        dims = self._dimensions(stated, known)
        return [
            name
            for name, target in self.targets.items()
            if "horizon" in dims[name] and not target.levels("horizon", stated)
        ]

    def check(self, stated: Evaluate, known: Measures) -> None:
        dims = self._dimensions(stated, known)
        for name, target in self.targets.items():
            with within(f"targets.{name}"):
                _check_target(name, target, dims[name], stated)
        if self.precision and self.size_of == VALIDATION:
            raise refuse("precision", "is not for a validation, whose size is within about 4%")
        if self.prior and POWER not in self.targets:
            raise refuse("prior", "needs a target for power, which names the treatment")

    def _dimensions(self, stated: Evaluate, known: Measures) -> dict[str, tuple[str, ...]]:
        """The dimensions of each target's variable. Refuse one that this plan cannot have."""
        variables = (each for measure in known.values() for each in measure.variables)
        dims = {each.name: each.dims for each in variables if set(each.dims) <= set(PLACES)}
        for name, custom in stated.custom.items():
            dims[name] = ("horizon",) if custom.per_horizon else ()
        found = {}
        for name, target in self.targets.items():
            with within(f"targets.{name}"):
                self._check_kind(name, target)
                variable = target.variable(name, known)
                if variable not in dims:
                    raise _unknown(name, target, list(dims))
                found[name] = dims[variable]
        return found

    def _check_kind(self, name: str, target: Target) -> None:
        if self.size_of == VALIDATION and (not target.width or name == POWER):
            raise InputError(
                "a validation is sized by the width of a measure's 95% interval, as in "
                "c_index = { width = 0.1 }"
            )
        if self.size_of != VALIDATION and target.width:
            raise refuse("width", 'needs size_of = "validation" in [plan]')


def _unknown(name: str, target: Target, variables: list[str]) -> InputError:
    if not target.width:
        return InputError(f"unknown measure. {suggest(name, [*variables, POWER])}")
    with_widths = [each.removesuffix(WIDTH) for each in variables if each.endswith(WIDTH)]
    if not with_widths:
        return InputError("a validation cannot be planned for this outcome")
    return InputError(
        f"is not a measure whose interval can be planned. {suggest(name, with_widths)}"
    )


def _check_target(name: str, target: Target, dims: tuple[str, ...], stated: Evaluate) -> None:
    for dim in PLACES:
        if getattr(target, dim) and dim not in dims:
            raise refuse(dim, f"{name} does not depend on it")
        if dim in dims and dim in _REQUIRED and not target.levels(dim, stated):
            raise refuse(dim, f"is required: {_REQUIRED[dim]}")
    if target.horizon and stated.horizon_quantiles:
        raise refuse("horizon", "give either this or evaluate.horizon_quantiles, not both")
    if name == POWER and (target.at_most is not None or not 0.05 <= (target.at_least or 0) <= 0.99):
        raise refuse("at_least", "should be the only bound on power, from 0.05 to 0.99")
    if name != POWER and target.alpha:
        raise refuse("alpha", "applies to power only")
