"""A fitted regression, as a paper prints it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtr, ndtri

from simstudy.core.errors import InputError
from simstudy.core.wording import level

DIGITS = 7  # significant; and more where large terms cancel
LinkName = Literal["hazard", "odds", "probit"]


class SurvivalLink(NamedTuple):
    formula: str  # of the risk by time t
    survival: Callable[[NDArray, NDArray], NDArray]  # from S0 and the linear predictor
    baseline: str  # S0 of a parametric model, in terms of z


LINKS: dict[LinkName, SurvivalLink] = {
    "hazard": SurvivalLink(
        "1 - S0(t)^exp(LP)", lambda base, linear: base ** np.exp(linear), "exp(-exp({}))"
    ),
    "odds": SurvivalLink(
        "1 - 1 / (1 + exp(LP) * (1 - S0(t)) / S0(t))",
        lambda base, linear: expit(logit(base) - linear),
        "1 / (1 + exp({}))",
    ),
    "probit": SurvivalLink(
        "1 - Φ(Φ⁻¹(S0(t)) - LP), where Φ is the standard normal distribution function",
        lambda base, linear: ndtr(ndtri(base) - linear),
        "1 - Φ({})",
    ),
}


class RiskWording(NamedTuple):
    """What an equation's risk is a risk of."""

    risk: str = "Risk of the event"
    baseline: str = "Baseline survival"
    caution: str = ""


OF_SURVIVAL = RiskWording()
OF_INCIDENCE = RiskWording(
    "Cumulative incidence of the event", "One less the baseline cumulative incidence"
)
OF_CENSORED_COMPETITOR = RiskWording(
    caution="The competing event was taken for censoring, so this overstates the absolute risk."
)


class Term(NamedTuple):
    text: str  # an expression in the covariates
    coefficient: float
    digits: int = DIGITS

    @property
    def printed(self) -> float:
        return float(number(self.coefficient, self.digits))


def number(value: float, digits: int = DIGITS) -> str:
    return f"{value:z.{digits}g}"


def signed(value: float, digits: int = DIGITS) -> str:
    """As it follows another term."""
    return f"{'-' if value < 0 else '+'} {number(abs(value), digits)}"


@dataclass(frozen=True, repr=False)
class Equation:
    """All that is needed to recompute a regression's predictions. Print it to read it.

    Attributes
    ----------
    linear : str
        The linear predictor, as an expression that a study file can hold.
    coefficients : Series
        By term. The first is the constant.
    baseline_survival : DataFrame or None
        S0, the survival at a linear predictor of zero: times by strata. None without a time.
        For Fine-Gray regression, it is one less the cumulative incidence there. It is NaN after a
        stratum's follow-up.
    fill_values : dict
        What stands in for each covariate, if it is missing. It is empty if the model averages over
        draws, as it does by default.

    Examples
    --------
    >>> import simstudy
    >>> print(simstudy.fit("gbsg2", "cox", covariates=["horTh", "pnodes"]).equation([1825]))
    Risk of the event by time t = 1 - S0(t)^exp(LP)
    <BLANKLINE>
    LP = -0.1730408
         - 0.3570111 * (horTh == 'yes')
         + 0.05768026 * pnodes
    <BLANKLINE>
    Baseline survival, with t in days:
    S0(1825) = 0.4826884
    <BLANKLINE>
    A comparison counts as 1 if it holds, and otherwise as 0.
    The equation needs every covariate. If one is missing, the fitted model averages
    its predictions over 20 draws of that one, given the others.
    """

    constant: float
    terms: tuple[Term, ...]
    link: LinkName | None = None  # None for an outcome without a time
    baseline_survival: pd.DataFrame | None = None
    baseline_formula: str | None = None  # of a parametric model
    fill_values: dict[str, Any] = field(default_factory=dict)
    time_unit: str | None = None
    clock: str = ""  # what its times mean, if they do not simply count from the start
    imputations: int = 0  # the completed tables that it was fitted to
    draws: int = 0  # of a new row's missing values, over which the fitted model averages
    wording: RiskWording = OF_SURVIVAL
    prediction: str = ""  # for an outcome without a time, its formula in terms of LP

    @property
    def linear(self) -> str:
        return " ".join(self._summands())

    @property
    def coefficients(self) -> pd.Series:
        printed = {term.text: term.printed for term in self.terms}
        return pd.Series({"(constant)": self._printed_constant, **printed})

    def as_model(self) -> dict[str, Any]:
        """Its settings as a model of the kind `equation`, for a study's `models`."""
        settings: dict[str, Any] = {"kind": "equation", "linear": self.linear}
        if self.baseline_survival is None:
            return settings
        if self.baseline_survival.shape[1] > 1:
            raise InputError("a model of the kind equation has one baseline, and this has strata")
        survival = self.baseline_survival.iloc[:, 0].to_dict()
        return settings | {"baseline_survival": survival, "link": self.link}

    @property
    def _printed_constant(self) -> float:
        """A large one cancels against the terms, so it keeps its decimals."""
        is_small = abs(self.constant) < 1
        return float(number(self.constant)) if is_small else round(self.constant, DIGITS)

    def _summands(self) -> list[str]:
        terms = (f"{signed(each.coefficient, each.digits)} * {each.text}" for each in self.terms)
        return [number(self._printed_constant, 15), *terms]

    def __repr__(self) -> str:
        risk = self.prediction
        if self.link:
            risk = f"{self.wording.risk} by time t = {LINKS[self.link].formula}"
        parts = [risk, "LP = " + "\n     ".join(self._summands()), self._baseline(), self._notes()]
        return "\n\n".join(filter(None, parts))

    def _baseline(self) -> str:
        if self.baseline_survival is None:
            return ""
        unit = f", with t in {self.time_unit}" if self.time_unit else ""
        lines = [f"{self.wording.baseline}{unit}:"]
        if self.baseline_formula:
            lines.append(f"S0(t) = {self.baseline_formula}")
        for stratum, curve in self.baseline_survival.items():
            where = f" where {stratum}" if self.baseline_survival.shape[1] > 1 else ""
            for time, value in curve.items():
                stated = f"is unknown{where}, as follow-up ends before then"
                if pd.notna(value):
                    stated = f"= {number(value)}{where}"
                lines.append(f"S0({number(time, 15)}) {stated}")
        return "\n".join(lines)

    def _notes(self) -> str:
        notes = [each for each in (self.wording.caution, self.clock) if each]
        if "==" in self.linear:
            notes.append("A comparison counts as 1 if it holds, and otherwise as 0.")
        if self.fill_values:
            values = ", ".join(f"{name} = {level(each)}" for name, each in self.fill_values.items())
            notes.append(f"A missing value is replaced: {values}.")
        if self.imputations > 1:
            notes.append(
                f"The equation is pooled over {self.imputations} imputations of its table."
            )
        elif self.imputations:
            notes.append("The equation was fitted to one imputation of its table.")
        if self.draws:
            notes.append(
                "The equation needs every covariate. If one is missing, the fitted model averages\n"
                f"its predictions over {self.draws} draws of that one, given the others."
            )
        return "\n".join(notes)
