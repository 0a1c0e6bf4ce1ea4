"""A scenario's fields, fitted to a pilot cohort (docs/methods.md, "Pilots")."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import chndtr, ndtr, ndtri

from simstudy.cohort.cohort import Cohort
from simstudy.cohort.tables import TableSpec
from simstudy.core.errors import InputError, abridge
from simstudy.core.expression import Expression
from simstudy.core.privacy import blurred, singles_out
from simstudy.kernels.regression import newton
from simstudy.scenario.covariates import Covariates, CovariateValues
from simstudy.scenario.formula import Formula, evaluate
from simstudy.scenario.marginals import Bernoulli, Categorical, Marginal, Normal
from simstudy.scenario.pilot.terms import plain_terms


@dataclass(frozen=True)
class PilotCovariates(Covariates):
    """Whole rows of the pilot, drawn with replacement. The marginals only say what kind each is."""

    cohort: Any = None
    has_real_rows = True

    def patients(self, normal: Callable[[str], NDArray]) -> CovariateValues:
        X = self.cohort.complete
        rows = np.minimum((ndtr(normal(self.names[0])) * len(X)).astype(int), len(X) - 1)
        return {name: X[name].values[rows] for name in self.names}

    def fictitious(self, normal: Callable[[str], NDArray]) -> CovariateValues:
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


class OutcomeFitter(Protocol):
    """What a pilot needs of the scenario that it fills."""

    @staticmethod
    def fields_like(cohort: Cohort, risk: NDArray, risk_is_fitted: bool) -> dict[str, Any]: ...

    @staticmethod
    def nonlinear_terms(cohort: Cohort) -> list[str]: ...


class Pilot(TableSpec):
    """`signal` picks the fitted signal, or one of its 95% confidence limits."""

    signal: Literal["estimate", "lower", "upper"] = "estimate"

    @cached_property
    def cohort(self) -> Cohort:
        cohort = super().cohort.first_rows
        cohort.outcome.require_describable(cohort.y)
        return cohort

    def covariates_law(self) -> PilotCovariates:
        def kind(name: str, levels: Any) -> Marginal:
            if name in self.cohort.indicators:
                return Bernoulli(
                    p=float(np.clip(self.cohort.complete[name].mean(), 1e-5, 1 - 1e-5))
                )
            return Categorical(levels=levels) if levels else Normal()

        schema = self.cohort.schema
        return PilotCovariates(
            tuple(schema), tuple(kind(*each) for each in schema.items()), cohort=self.cohort
        )

    def fill(
        self, fitter: type[OutcomeFitter], stated: dict[str, Any], displaced: set[str]
    ) -> dict[str, Any]:
        """The fields that a scenario leaves to its pilot.

        A stated linear part replaces the whole fitted risk. A nonlinear part alone takes the place
        of guided_cox's terms, and unless its share is stated too, gets a share and a sign.
        """
        linear, nonlinear = stated.get("linear"), stated.get("nonlinear")
        if not linear:
            fitted = _fitted(fitter, self.cohort, nonlinear, self.signal)
        elif all(stated.get(name) is None for name in ("signal", "oracle_c", "nonlinearity")):
            patients = {name: column.values for name, column in self.cohort.complete.items()}
            risk = evaluate(linear, patients, "linear") + evaluate(nonlinear, patients, "nonlinear")
            fitted = fitter.fields_like(self.cohort, risk, risk_is_fitted=False)
        else:  # the risk will be centred, as the fitted one is
            risk = _shrunk(_fit(fitter, self.cohort, None), self.signal)
            fitted = fitter.fields_like(self.cohort, risk, risk_is_fitted=True)
        fields = {
            name: each
            for name, each in fitted.items()
            if stated.get(name) is None and name not in displaced
        }
        if nonlinear and "nonlinearity" in fields and _fit(fitter, self.cohort, nonlinear).sign < 0:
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
def _fitted(
    fitter: type[OutcomeFitter], cohort: Cohort, nonlinear: Formula | None, which: str
) -> dict[str, Any]:
    model = _fit(fitter, cohort, nonlinear)
    risk = _shrunk(model, which)
    fields: dict[str, Any] = {"linear": model.linear, "signal": float(risk.std())}
    if model.nonlinear or nonlinear:
        fields |= {"nonlinear": model.nonlinear or nonlinear, "nonlinearity": model.share}
    return fields | fitter.fields_like(cohort, risk, risk_is_fitted=True)


def _shrunk(model: _Model, which: str) -> NDArray:
    strength = {
        "estimate": max(model.chi_squared - model.df, 0),
        "lower": _limit(model, 0.975),
        "upper": _limit(model, 0.025),
    }[which]
    return model.risk * np.sqrt(strength / model.chi_squared)


@lru_cache(maxsize=16)
def _fit(fitter: type[OutcomeFitter], cohort: Cohort, nonlinear: Formula | None) -> _Model:
    X = cohort.complete
    for name in X.columns[X.columns.str.contains("`")]:
        raise InputError(f"an expression cannot name the column {name!r}. Rename it without `.")
    main = _columns(X, [text for name in X for text in plain_terms(cohort, name)])
    if not main:
        raise InputError("no covariate of the pilot varies among five or more patients")
    if nonlinear:
        extra = {"stated": evaluate(nonlinear, dict(X.items()), "nonlinear")}
    else:
        extra = _columns(X, fitter.nonlinear_terms(cohort))
    outcomes = cohort.outcome.likelihood(cohort.y)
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


def _sum(terms: Collection[str], coefficients: NDArray) -> str:
    return " + ".join(
        f"{each:.9g}*{term}" for term, each in zip(terms, coefficients, strict=True)
    ).replace("+ -", "- ")


def _limit(model: _Model, probability: float) -> float:
    """A confidence limit of the likelihood ratio's noncentrality."""

    def excess(noncentrality: float) -> float:
        return chndtr(model.chi_squared, model.df, noncentrality) - probability

    return brentq(excess, 0, 4 * model.chi_squared + 100) if excess(0) > 0 else 0.0
