"""The true log hazard, mixed from a linear and a nonlinear part (docs/methods.md, "Nonlinearity").

    risk = signal * (sqrt(1 - nonlinearity) * L + sqrt(nonlinearity) * N)

L is the linear part. N is what is left of the nonlinear part once its projection on the constant
and the covariates is removed. Both have mean 0 and variance 1 in one fixed reference sample.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simstudy.core.errors import refuse
from simstudy.models.design import MainEffect, main_effects
from simstudy.sources.scenario.covariates import Covariates, reference_sample
from simstudy.sources.scenario.formula import Formula, evaluate, names_in
from simstudy.sources.source import TrueValue

_NEGLIGIBLE = 1e-12  # as a share of variance


class Rescaling(NamedTuple):
    """What multiplies every effect, and the population whose mean log hazard it keeps."""

    factor: float
    population: Covariates


@dataclass(frozen=True)
class Risk:
    """intercept + linear_weight * linear + nonlinear_weight * (nonlinear - projection)"""

    linear: Formula | None
    nonlinear: Formula | None
    linear_weight: float = 1.0
    nonlinear_weight: float = 1.0
    intercept: float = 0.0
    projection: dict[MainEffect, float] = field(default_factory=dict)
    rescaled: Rescaling | None = None  # which effects that change with time must follow too

    def __call__(self, patients: Any) -> NDArray:
        risk = self.intercept + self.linear_weight * evaluate(self.linear, patients, "linear")
        if self.nonlinear is None:
            return risk
        nonlinear = evaluate(self.nonlinear, patients, "nonlinear")
        for column, slope in self.projection.items():
            nonlinear = nonlinear - slope * column.values(patients)
        return risk + self.nonlinear_weight * nonlinear

    def names(self, everything: Iterable[str]) -> set[str]:
        """The covariates that it depends on."""
        used = names_in([self.linear, self.nonlinear], everything)
        return used | {column[0] for column in self.projection}

    def true_values(self, noun: str) -> dict[str, TrueValue]:
        """The constants that were solved for, from which a reader can write the risk down."""
        values = {"true_intercept": TrueValue(f"Intercept of the {noun}", self.intercept)}
        if self.linear:
            label = "Weight of the linear part"
            values["true_linear_weight"] = TrueValue(label, self.linear_weight)
        if self.nonlinear:
            label = "Weight of the nonlinear part"
            values["true_nonlinear_weight"] = TrueValue(label, self.nonlinear_weight)
        return values

    def shifted(self, shift: float) -> "Risk":
        return replace(self, intercept=self.intercept + shift)

    def scaled(self, factor: float) -> "Risk":
        return replace(
            self,
            linear_weight=factor * self.linear_weight,
            nonlinear_weight=factor * self.nonlinear_weight,
            intercept=factor * self.intercept,
        )

    def scaled_about(self, centre: float, factor: float) -> "Risk":
        """Every effect is multiplied, and a patient whose risk is `centre` keeps it."""
        return self.scaled(factor).shifted((1 - factor) * centre)


class Moments(NamedTuple):
    mean: float
    sd: float  # exactly 0 if the rest is rounding


class Parts(NamedTuple):
    """The constants of a pair of formulas."""

    linear: Formula | None
    nonlinear: Formula | None
    of_linear: Moments
    of_residual: Moments  # of the nonlinear part, less its projection
    of_sum: Moments
    projection: dict[MainEffect, float]
    linear_is_linear: bool
    unexplained: float  # the share of the sum's variance that no linear term explains

    def standardised(self, nonlinearity: float | None) -> Risk:
        """A risk of mean 0 and variance 1: the stated mix, or else the sum as written."""
        if nonlinearity is None:
            if not self.of_sum.sd:
                raise refuse("linear", "the log hazard is constant, so it cannot be given a signal")
            centred = Risk(self.linear, self.nonlinear, intercept=-self.of_sum.mean)
            return centred.scaled(1 / self.of_sum.sd)
        self._check_mix(nonlinearity)
        linear = np.sqrt(1 - nonlinearity) / (self.of_linear.sd or 1)
        nonlinear = np.sqrt(nonlinearity) / (self.of_residual.sd or 1)
        intercept = -linear * self.of_linear.mean - nonlinear * self.of_residual.mean
        return Risk(self.linear, self.nonlinear, linear, nonlinear, intercept, self.projection)

    def _check_mix(self, nonlinearity: float) -> None:
        if nonlinearity < 1 and not self.of_linear.sd:
            raise refuse("linear", "must vary between patients, unless nonlinearity is 1")
        if nonlinearity < 1 and not self.linear_is_linear:
            raise refuse(
                "linear",
                "is not linear in the covariates, which would make the nonlinearity fraction "
                "untrue. Move its curved terms and products to nonlinear.",
            )
        if nonlinearity > 0 and not self.of_residual.sd:
            raise refuse(
                "nonlinear",
                'needs a term that is not linear in the covariates, such as "x1*x2", '
                "unless nonlinearity is 0",
            )


@lru_cache(maxsize=256)
def measure_parts(
    covariates: Covariates, linear: Formula | None, nonlinear: Formula | None
) -> Parts:
    covariates = covariates.bearing_on(names_in([linear, nonlinear], covariates.names))
    patients, _ = reference_sample(covariates, 18)
    parts = np.array(
        [evaluate(linear, patients, "linear"), evaluate(nonlinear, patients, "nonlinear")]
    )
    columns, design = _design(covariates, patients)
    slopes = _regress(parts, design)
    unexplained = parts - slopes @ design
    total = _moments(parts.sum(axis=0), parts.sum(axis=0))
    return Parts(
        linear,
        nonlinear,
        of_linear=_moments(parts[0], parts[0]),
        of_residual=_moments(unexplained[1], parts[1]),
        of_sum=total,
        projection=dict(zip(columns, slopes[1].tolist(), strict=True)),
        linear_is_linear=not _moments(unexplained[0], parts[0]).sd,
        unexplained=float(unexplained.sum(axis=0).var() / total.sd**2) if total.sd else 0.0,
    )


def mean_of(risk: Risk, covariates: Covariates) -> float:
    patients, _ = reference_sample(covariates.bearing_on(risk.names(covariates.names)), 16)
    return float(risk(patients).mean())


def signal_and_nonlinearity(risk: Risk, covariates: Covariates) -> tuple[float, float]:
    """A risk's SD in a population, and the share of its variance that no linear term explains."""
    covariates = covariates.bearing_on(risk.names(covariates.names))
    patients, _ = reference_sample(covariates, 16)
    values = risk(patients)[None]
    design = _design(covariates, patients)[1]
    unexplained = values - _regress(values, design) @ design
    signal = _moments(values, values).sd
    return signal, float(unexplained.var() / signal**2) if signal else 0.0


def true_effect(
    risk: Callable[[Any], NDArray], covariates: Covariates, column: MainEffect
) -> float:
    """The change in risk for one unit of a covariate, or for a level; NaN if it is not constant.

    `risk` gives a value for each patient, or periods by patients.
    """
    name, level = column
    patients, _ = reference_sample(covariates, 12)
    marginal = covariates.marginals[covariates.names.index(name)]
    now = patients[name]
    if levels := marginal.categories():
        before = np.full(len(now), levels[0])
        after = np.full(len(now), level)
        units = 1.0
    else:  # between values that patients really have, where the formulas are sure to be finite
        before = np.full(len(now), now.min())
        after = np.where(now > now.min(), now, now.max())
        units = after - before
    change = (risk(patients | {name: after}) - risk(patients | {name: before})) / units
    middle = float(np.median(change))
    return middle if np.allclose(change * units, middle * units, rtol=0, atol=1e-8) else np.nan


def _design(covariates: Covariates, patients: Any) -> tuple[list[MainEffect], NDArray]:
    """The main effects, and one row of values for each."""
    levels = [marginal.categories() for marginal in covariates.marginals]
    columns = main_effects(dict(zip(covariates.names, levels, strict=True)))
    return columns, np.array([column.values(patients) for column in columns])


def _regress(responses: NDArray, design: NDArray) -> NDArray:
    """Least-squares slopes, with an intercept. Both arguments have one row for each variable."""
    centred = design - design.mean(axis=1, keepdims=True)
    scale = np.where(centred.any(axis=1), centred.std(axis=1), 1)
    centred /= scale[:, None]
    targets = responses - responses.mean(axis=1, keepdims=True)
    return np.linalg.lstsq(centred @ centred.T, centred @ targets.T)[0].T / scale


def _moments(values: NDArray, original: NDArray) -> Moments:
    noise = _NEGLIGIBLE * original.var() + (_NEGLIGIBLE * original.mean()) ** 2
    return Moments(float(values.mean()), float(values.std()) if values.var() > noise else 0.0)
