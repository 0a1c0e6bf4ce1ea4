"""A scenario's fields, fitted to a pilot cohort (docs/methods.md, "Pilots")."""

import warnings
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import chndtr, ndtr, ndtri

from simstudy.cohort.cohort import Cohort
from simstudy.cohort.tables import TableSpec
from simstudy.core.errors import InputError, abridge
from simstudy.core.expression import Expression, quote
from simstudy.core.privacy import blurred, require_events, singles_out
from simstudy.data.design import spline_knots
from simstudy.data.outcomes import has_times
from simstudy.kernels import cox, logistic, newton
from simstudy.metrics.follow_up import FollowUp
from simstudy.models.guided import GuidedCox
from simstudy.scenario.covariates import Covariates, Patients
from simstudy.scenario.formula import Formula, evaluate
from simstudy.scenario.marginals import Bernoulli, Categorical, Marginal, Normal
from simstudy.scenario.pilot_times import fit_baseline, fit_censoring, matching_baseline


@dataclass(frozen=True)
class PilotCovariates(Covariates):
    """Whole rows of the pilot, drawn with replacement. The marginals only say what kind each is."""

    cohort: Any = None
    has_real_rows = True

    def patients(self, normal: Callable[[str], NDArray]) -> Patients:
        X = self.cohort.complete
        rows = np.minimum((ndtr(normal(self.names[0])) * len(X)).astype(int), len(X) - 1)
        return {name: X[name].values[rows] for name in self.names}

    def fictitious(self, normal: Callable[[str], NDArray]) -> Patients:
        """From the pilot's marginals, blurred, and a Gaussian copula with its rank correlations."""
        X = self.cohort.complete
        numbers = pd.DataFrame({name: getattr(X[name].values, "codes", X[name]) for name in X})
        scores = ndtri(numbers.rank() / (len(X) + 1))
        correlation = scores.corr().fillna(0).to_numpy(copy=True)
        np.fill_diagonal(correlation, 1)
        root = np.linalg.cholesky(correlation + 1e-9 * np.eye(len(correlation)))
        latent = root @ [normal(name) for name in self.names]
        ranks = np.minimum((ndtr(latent) * len(X)).astype(int), len(X) - 1)
        patients = {}
        for name, rank in zip(self.names, ranks, strict=True):
            ordered = X[name].sort_values().values if self.cohort.schema[name] else blurred(X[name])
            patients[name] = ordered[rank]
        return patients

    def bearing_on(self, names: Collection[str]) -> Covariates:
        return self


class Pilot(TableSpec):
    """`signal` picks the fitted signal, or one of its 95% confidence limits."""

    signal: Literal["estimate", "lower", "upper"] = "estimate"

    @cached_property
    def cohort(self) -> Cohort:
        cohort = super().cohort.first_rows
        require_events(cohort.y["event"], binary=not has_times(cohort.y))
        return cohort

    def covariates_law(self) -> PilotCovariates:
        def kind(name: str, levels: Any) -> Marginal:
            if name in self.cohort.binary:
                return Bernoulli(
                    p=float(np.clip(self.cohort.complete[name].mean(), 1e-5, 1 - 1e-5))
                )
            return Categorical(levels=levels) if levels else Normal()

        schema = self.cohort.schema
        return PilotCovariates(
            tuple(schema), tuple(kind(*each) for each in schema.items()), cohort=self.cohort
        )

    def fill(self, stated: dict[str, Any], displaced: set[str]) -> dict[str, Any]:
        """The fields that a scenario leaves to its pilot.

        A stated linear part replaces the whole fitted risk. A nonlinear part alone takes the place
        of guided_cox's terms, and unless its share is stated too, gets a share and a sign.
        """
        linear, nonlinear = stated.get("linear"), stated.get("nonlinear")
        if not linear:
            fitted = _fitted(self.cohort, nonlinear, self.signal)
        elif all(stated.get(name) is None for name in ("signal", "oracle_c", "nonlinearity")):
            patients = {name: column.values for name, column in self.cohort.complete.items()}
            risk = evaluate(linear, patients, "linear") + evaluate(nonlinear, patients, "nonlinear")
            fitted = _outcomes(self.cohort, risk, matching_baseline)
        else:  # the risk will be centred, as the fitted one is
            fitted = _outcomes(
                self.cohort, _shrunk(_fit(self.cohort, None), self.signal), fit_baseline
            )
        fields = {
            name: each
            for name, each in fitted.items()
            if stated.get(name) is None and name not in displaced
        }
        if nonlinear and "nonlinearity" in fields and _fit(self.cohort, nonlinear).sign < 0:
            if not isinstance(nonlinear, Expression):
                raise InputError(
                    f"{nonlinear} has the opposite sign in the pilot. Reverse it, or state "
                    "nonlinearity."
                )
            fields["nonlinear"] = f"-({nonlinear.text})"
        return fields | {"pilot": UsedPilot(**self.stated())}

    def __fingerprint__(self) -> str:
        return f"{self.cohort.digest} {self.signal}"


class UsedPilot(Pilot):
    """The pilot of a scenario whose fields are filled. It now only supplies the covariates."""


class _Model(NamedTuple):
    linear: str
    nonlinear: str | None  # None if it was stated, or if there is none
    share: float
    sign: float  # of a stated nonlinear part's coefficient
    risk: NDArray  # of the pilot's rows, centred
    chi_squared: float
    df: int


@lru_cache(maxsize=64)
def _fitted(cohort: Cohort, nonlinear: Formula | None, which: str) -> dict[str, Any]:
    model = _fit(cohort, nonlinear)
    risk = _shrunk(model, which)
    fields: dict[str, Any] = {"linear": model.linear, "signal": float(risk.std())}
    if model.nonlinear or nonlinear:
        fields |= {"nonlinear": model.nonlinear or nonlinear, "nonlinearity": model.share}
    return fields | _outcomes(cohort, risk, fit_baseline)


def _shrunk(model: _Model, which: str) -> NDArray:
    strength = {
        "estimate": max(model.chi_squared - model.df, 0),
        "lower": _limit(model, 0.975),
        "upper": _limit(model, 0.025),
    }[which]
    return model.risk * np.sqrt(strength / model.chi_squared)


def _outcomes(cohort: Cohort, risk: NDArray, baseline: Callable[..., Any]) -> dict[str, Any]:
    """The fields that give the pilot's outcomes to rows with these risks."""
    if not has_times(cohort.y):
        return {"prevalence": float(cohort.y["event"].mean())}
    seen = FollowUp(cohort.y["time"], cohort.y["event"])
    return {"baseline": baseline(seen, risk), "censoring": fit_censoring(seen)}


@lru_cache(maxsize=16)
def _fit(cohort: Cohort, nonlinear: Formula | None) -> _Model:
    X, y, survival = cohort.complete, cohort.y, has_times(cohort.y)
    for name in X.columns[X.columns.str.contains("`")]:
        raise InputError(f"an expression cannot name the column {name!r}. Rename it without `.")
    main = _columns(X, [text for name in X for text in _plain_terms(cohort, name)])
    if not main:
        raise InputError("no covariate of the pilot varies among five or more patients")
    if nonlinear:
        extra = {"stated": evaluate(nonlinear, dict(X.items()), "nonlinear")}
    else:
        extra = _columns(X, _guided_terms(cohort)) if survival else {}
    outcomes: Any = (
        cox.RiskSets(y["time"], y["event"]) if survival else logistic.BinaryOutcomes(y["event"])
    )
    design = np.array([*main.values(), *extra.values()]).T
    fit = newton.fit(design, outcomes)
    if fit.infinite.any() or not fit.converged:
        terms = ", ".join(
            text for text, bad in zip([*main, *extra], fit.infinite, strict=True) if bad
        )
        raise InputError(
            f"the pilot's model has no finite estimate for {abridge(terms or 'some terms')}. The "
            "pilot is too small for it, or its covariates separate the outcomes. Merge rare "
            "levels, or use fewer covariates."
        )
    if fit.redundant.all():
        raise InputError("no covariate of the pilot varies")
    risk = design @ fit.coefficients
    risk, plain = risk - risk.mean(), design[:, : len(main)] - design[:, : len(main)].mean(axis=0)
    slopes = np.linalg.lstsq(plain / (scale := plain.std(axis=0).clip(1e-300)), risk)[0] / scale
    return _Model(
        linear=_sum(main, slopes),
        nonlinear=_sum(extra, fit.coefficients[len(main) :]) if extra and not nonlinear else None,
        share=round(float((risk - plain @ slopes).var() / risk.var()), 9) if extra else 0.0,
        sign=float(np.sign(fit.coefficients[-1])) if nonlinear else 1.0,
        risk=risk,
        chi_squared=max(2 * (fit.log_likelihood - outcomes.evaluate(0 * risk).value), 1e-9),
        df=int((~fit.redundant).sum()),
    )


def _columns(X: pd.DataFrame, terms: list[str]) -> dict[str, NDArray]:
    """Each term's values, but for those whose coefficient would describe a few patients."""
    columns = {text: Expression(text)(X) for text in terms}
    return {text: column for text, column in columns.items() if not singles_out(column)}


def _plain_terms(cohort: Cohort, name: str) -> list[str]:
    levels = list(cohort.schema[name] or ())
    return [f"({quote(name)} == {level!r})" for level in levels[1:]] if levels else [quote(name)]


def _guided_terms(cohort: Cohort) -> list[str]:
    with warnings.catch_warnings(action="ignore"):
        suggestions = GuidedCox(random_state=0).fit(cohort.complete, cohort.y).suggestions_
    terms = []
    for first, *second in (each.covariates for each in suggestions):
        if second:
            terms += [
                f"{one}*{other}"
                for one in _plain_terms(cohort, first)
                for other in _plain_terms(cohort, second[0])
            ]
        else:
            terms += _curves(quote(first), cohort.complete[first])
    return terms


def _curves(name: str, column: pd.Series) -> list[str]:
    """With the covariate itself, these span a natural spline. No knot is one patient's value."""
    ordered = blurred(column)
    if len(np.unique(ordered)) < 3:
        return []
    *knots, next_to_last, last = np.unique(spline_knots(ordered, 3))

    def cubic(knot: float) -> str:
        parts = (
            f"max(({name} - {each:.12g})/{last - knots[0]:.12g}, 0)**3" for each in (knot, last)
        )
        return f"({' - '.join(parts)})/{(last - knot) / (last - knots[0]):.12g}"

    return [f"({cubic(knot)} - {cubic(next_to_last)})" for knot in knots]


def _sum(terms: Collection[str], coefficients: NDArray) -> str:
    return " + ".join(
        f"{each:.9g}*{term}" for term, each in zip(terms, coefficients, strict=True)
    ).replace("+ -", "- ")


def _limit(model: _Model, probability: float) -> float:
    """A confidence limit of the likelihood ratio's noncentrality."""

    def excess(noncentrality: float) -> float:
        return chndtr(model.chi_squared, model.df, noncentrality) - probability

    return brentq(excess, 0, 4 * model.chi_squared + 100) if excess(0) > 0 else 0.0
