"""A measure that a study can ask for by name, and the registry of them all."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from importlib import import_module
from operator import attrgetter
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from simstudy.metrics.assessment import Assessment, MeasureSettings
from simstudy.metrics.blocks import BlockAssessment
from simstudy.metrics.estimate import Estimate
from simstudy.metrics.risks import PredictedRisks
from simstudy.metrics.variable import Topic, Variable
from simstudy.outcomes import Outcome, Predictions, Response
from simstudy.outcomes.replicate import ValidationKind

AT_HORIZON = ("horizon",)  # a variable's dims; an outcome without a time drops this one
COMPARATOR = "rival"  # for a table, the dimension along the study's models
WIDTH = "_width"  # ends the name of the measure that is the width of another's interval
EVERY_VALIDATION: tuple[ValidationKind, ...] = get_args(ValidationKind)

Compute = Callable[[Assessment], Any]
Influence = Callable[[Assessment], list[Estimate]]  # by horizon, or just one
Loss = Callable[[Any, Predictions], float | None]  # of a response; None without probabilities


@dataclass(frozen=True)
class Measure:
    """All that a study needs to know of a measure.

    Attributes
    ----------
    compute : callable
        From an `Assessment`, the values of the one variable, or a tuple with those of each.
    variables : tuple of Variable
        A label may hold a field of the outcome's `Words`, as in "Predicted {prediction}". So may a
        definition, where "{when}" is " by the horizon" if the outcome has a time.
    outcome : class
        It applies to every response of this class.
    influence : dict
        By variable, what gives its estimates with their influence values. From a table, any
        other variable that has an `ideal` gets them from a jackknife of the patients.
    jackknife : bool
        False if that jackknife would mislead, so that such variables have no interval.
    uses : {"probabilities", "order", "risk", "estimates"}
        What it needs of a prediction: the probabilities, only their order, or only the risk score.
        A measure of estimates needs none, and no test data.
    needs_truth : bool
        Whether it needs the true predictions, which only a simulation knows.
    times : callable, optional
        The times, besides the horizons, at which it will ask for predictions. One call serves all.
    cross_fits : callable, optional
        Whether it needs predictions for the training rows, from fits that left them out.
    setting : str, optional
        A field of [evaluate] that asks for this measure. With `needs_setting`, it has no default.
    includes : tuple of str
        Other measures that come with it.
    default_in : tuple
        The kinds of validation that compute it unasked; and None, for any other study.
    optimism : tuple or None
        None if the bootstrap cannot correct it for optimism. A variable with an interval is
        corrected. One that is named here keeps its apparent value, and any other is blank.
    sizes_a_validation : bool
        Whether a plan may aim at the width of its first variable's interval.
    in_block : callable, optional
        Its values in a whole block at once: replicates by its variables' values, end to end.
    """

    compute: Compute
    variables: tuple[Variable, ...]
    outcome: type = Response
    influence: Mapping[str, Influence] = field(default_factory=dict)
    jackknife: bool = True
    uses: Literal["probabilities", "order", "risk", "estimates"] = "probabilities"
    needs_truth: bool = False
    times: Callable[[MeasureSettings], ArrayLike] | None = None
    cross_fits: Callable[[MeasureSettings], bool] | None = None
    setting: str | None = None
    needs_setting: bool = False
    includes: tuple[str, ...] = ()
    default_in: tuple[ValidationKind | None, ...] = ()
    optimism: tuple[str, ...] | None = ()
    sizes_a_validation: bool = False
    in_block: Callable[[BlockAssessment], NDArray] | None = None

    @property
    def needs_predictions(self) -> bool:
        return self.uses != "estimates"

    def values(self, test: Assessment) -> dict[str, NDArray]:
        """Each variable's values, by its name."""
        values = self.compute(test)
        values = values if len(self.variables) > 1 else [values]
        pairs = zip(self.variables, values, strict=True)
        return {variable.name: np.asarray(each, float) for variable, each in pairs}

    def scores(self, test: Assessment, shapes: Mapping[str, tuple[int, ...]]) -> list[NDArray]:
        """The `values` in their shapes, and NaN at times of which the training data say nothing."""
        scores = []
        for variable, values in zip(self.variables, self.values(test).values(), strict=True):
            values = values.reshape(shapes[variable.name])
            if self.uses != "risk" and variable.dims and (times := _times_along(variable)):
                at = np.asarray(times(test.settings))
                if (is_beyond := test.is_extrapolated(at, self.uses == "order")) is not None:
                    values = values.copy()
                    values[is_beyond] = np.nan
            scores.append(values)
        return scores

    def estimates(self, name: str, test: Assessment) -> list[Estimate]:
        """A variable's estimates with their influence values. A curve's are too large to keep."""
        return self.influence[name](test)

    def of(self, outcome: Outcome) -> "Measure":
        """With the labels and dimensions that it has for this outcome."""
        words = vars(outcome.words) | {"when": " by the horizon" if outcome.prediction_dims else ""}
        absent = {*AT_HORIZON} - {*outcome.prediction_dims}
        variables = tuple(
            each._replace(
                label=each.label.format_map(words),
                definition=each.definition and each.definition.format_map(words),
                dims=tuple(dim for dim in each.dims if dim not in absent),
            )
            for each in self.variables
        )
        return replace(self, variables=variables)

    def width(self) -> "Measure":
        """The width of its 95% interval, were the test data the real cohort of a validation."""
        name, label, dims = self.variables[0][:3]
        variable = Variable(name + WIDTH, f"{label}: width of its 95% interval", dims)
        return Measure(_Width(self), (variable,), self.outcome, uses=self.uses)


def _times_along(variable: Variable) -> Callable[[MeasureSettings], ArrayLike] | None:
    axis = AXES.get(variable.dims[0])
    return axis.times if axis else None


@dataclass(frozen=True)
class _Width:
    measure: Measure

    def __call__(self, test: Assessment) -> list[Any]:
        if self.measure.uses == "probabilities":
            test.require_probability()
        estimates = self.measure.estimates(self.measure.variables[0].name, test.as_recorded)
        return [each.width for each in estimates]


class Measures(dict[str, Measure]):
    """The measures of one kind of outcome, by name."""

    def providing(self, name: str) -> str | None:
        """The measure that has this name, or a variable of this name."""
        found = (key for key, each in self.items() if name in (v.name for v in each.variables))
        return name if name in self else next(found, None)

    def have(self, dim: str) -> bool:
        """Whether any variable has this dimension."""
        return any(dim in variable.dims for each in self.values() for variable in each.variables)


class Axis(NamedTuple):
    """A dimension that a variable may have, beyond the cell, the model and the replicate."""

    labels: Callable[[MeasureSettings], Sequence[Any]]
    setting: str | None = None  # the field of [evaluate] without which it has no labels
    times: Callable[[MeasureSettings], ArrayLike] | None = None  # if it runs along follow-up


AXES = {"horizon": Axis(attrgetter("horizon_labels"), "horizons", times=attrgetter("horizons"))}
_DECLARED: list[tuple[str, Measure]] = []
_LOSSES: dict[str, Loss] = {}


def measure(
    *variables: Variable, name: str | None = None, **fields: Any
) -> Callable[[Compute], Compute]:
    """Declare a function of an `Assessment` as a measure, with the other fields of `Measure`.

    Its name is that of its first variable, unless one is given. Every module of this package is
    searched, so nothing else need list it.
    """

    def declare(compute: Compute) -> Compute:
        _DECLARED.append((name or variables[0].name, Measure(compute, variables, **fields)))
        return compute

    return declare


def by_horizon(estimate: Callable[[PredictedRisks], Estimate]) -> Influence:
    """The influence of a measure that is one number at each horizon."""
    return partial(Assessment.estimates, estimate=estimate)


def loss(*names: str) -> Callable[[Loss], Loss]:
    """Declare a function as a score that tuning minimises, under a response's `proper_scores`."""

    def declare(compute: Loss) -> Loss:
        _LOSSES.update(dict.fromkeys(names, compute))
        return compute

    return declare


def loss_named(name: str) -> Loss:
    _import_every_module()
    return _LOSSES[name]


@cache
def measures_of(outcome: Outcome) -> Measures:
    """Those that apply to an outcome: the primary measure first, and then by topic."""
    _import_every_module()

    def place(entry: tuple[str, Measure]) -> tuple[bool, int, str]:
        name, each = entry
        topic = get_args(Topic).index(each.variables[0].topic)
        return name != outcome.words.primary_measure, topic, each.compute.__module__

    applying = (entry for entry in _DECLARED if issubclass(outcome, entry[1].outcome))
    own = {name: each.of(outcome) for name, each in sorted(applying, key=place)}
    widths = {name + WIDTH: each.width() for name, each in own.items() if each.sizes_a_validation}
    return Measures(own | widths)


@cache
def _import_every_module() -> None:
    for module in pkgutil.iter_modules(import_module(__package__).__path__):
        import_module(f"{__package__}.{module.name}")
