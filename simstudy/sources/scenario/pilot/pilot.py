"""A scenario's fields, fitted to a pilot cohort (docs/methods.md, "Pilots")."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any, ClassVar, Literal, Protocol, Self

import pandas as pd
from numpy.typing import NDArray
from pydantic import model_validator

from simstudy.core.errors import InputError
from simstudy.core.expression import Expression
from simstudy.core.privacy import FEWEST_PATIENTS
from simstudy.sources.scenario.covariates import Covariates
from simstudy.sources.scenario.formula import Formula, evaluate
from simstudy.sources.scenario.pilot.risk import (
    completed,
    describable,
    fit_risk,
    population,
    typical_patients,
)
from simstudy.sources.table.cohort import Cohort
from simstudy.sources.table.tables import TableSpec

Fields = dict[str, Any]  # of a scenario, as a study file would hold them
_STANDARDISING = ("signal", "oracle_c", "nonlinearity")  # fields that centre and scale a risk
_OF_THE_RISK = ("linear", "signal")
_MOST_COVARIATES = 1_000  # as the copula has a parameter for every pair
_OF_AN_OUTCOME = (
    *("time", "start", "end", "entry", "interval", "landmark"),
    *("event", "event_value", "censored", "outcome", "positive"),
)


class OutcomeFitter(Protocol):
    """What a pilot needs of the scenario that it fills."""

    @staticmethod
    def fields_like(cohort: Cohort, risk: NDArray) -> Fields: ...

    @staticmethod
    def nonlinear_terms(cohort: Cohort, completed: pd.DataFrame) -> list[str]: ...


class Pilot(TableSpec):
    """A table to which a scenario is fitted.

    `signal` picks the fitted signal, or one of its 95% confidence limits. `terms = "selected"` adds
    the curves and interactions that the table suggests, as does a stated nonlinearity.
    """

    is_used: ClassVar[bool] = False

    signal: Literal["estimate", "lower", "upper"] = "estimate"
    terms: Literal["main", "selected"] | None = None

    @cached_property
    def cohort(self) -> Cohort:
        cohort = _first_rows(super().cohort)
        cohort.response.require_describable()
        return cohort

    def covariates_law(self) -> Covariates:
        return population(self.cohort)

    def suggests_terms(self, fitter: type[OutcomeFitter]) -> bool:
        """Whether any terms are selected, and can be estimated."""
        selected = _selected_terms(fitter, self.cohort)
        try:
            return bool(selected and fit_risk(self.cohort, selected, None))
        except InputError:
            return False

    def fill(
        self, fitter: type[OutcomeFitter], stated: Mapping[str, Any], displaced: set[str]
    ) -> Fields:
        """The fields that a scenario leaves to its pilot.

        A stated linear part replaces the whole fitted risk. A nonlinear part alone is fitted beside
        the main effects, and unless its share is stated too, gets a share and a sign.
        """
        linear = stated.get("linear")
        nonlinear = stated.get("nonlinear")
        if not linear:
            has_share = stated.get("nonlinearity") is not None
            selects = self.terms == "selected" if self.terms else has_share
            selected = _selected_terms(fitter, self.cohort) if selects and not nonlinear else ()
            fitted = _fitted_fields(fitter, self.cohort, selected, nonlinear, self.signal)
        elif all(stated.get(name) is None for name in _STANDARDISING):
            fitted = _fields_for_stated_risk(fitter, self.cohort, linear, nonlinear)
        else:  # the risk will be centred, as the fitted one is
            whole = _fitted_fields(fitter, self.cohort, (), None, self.signal)
            fitted = {name: each for name, each in whole.items() if name not in _OF_THE_RISK}
        fields = {
            name: value
            for name, value in fitted.items()
            if stated.get(name) is None and name not in displaced
        }
        if nonlinear and "nonlinearity" in fields:
            fields["nonlinear"] = self._signed(nonlinear)
        return fields | {"pilot": UsedPilot(**self.stated())}

    def _signed(self, nonlinear: Formula) -> Formula | str:
        if not fit_risk(self.cohort, (), nonlinear).is_reversed:
            return nonlinear
        if not isinstance(nonlinear, Expression):
            raise InputError(
                f"{nonlinear} has the opposite sign in the pilot. Reverse it, or state "
                "nonlinearity."
            )
        return f"-({nonlinear.text})"

    def __fingerprint__(self) -> str:
        return f"{self.cohort.digest} {self.signal} {self.terms}"


class UsedPilot(Pilot):
    """The pilot of a scenario whose fields are filled. It now only supplies the covariates."""

    is_used = True


@lru_cache(maxsize=16)
def _selected_terms(fitter: type[OutcomeFitter], cohort: Cohort) -> tuple[str, ...]:
    return describable(cohort, fitter.nonlinear_terms(cohort, completed(cohort)[0]))


@lru_cache(maxsize=64)
def _fitted_fields(
    fitter: type[OutcomeFitter],
    cohort: Cohort,
    selected: tuple[str, ...],
    nonlinear: Formula | None,
    signal: str,
) -> Fields:
    fitted = fit_risk(cohort, selected, nonlinear)
    risk = fitted.shrunk(signal)
    fields: Fields = {"linear": fitted.linear, "signal": float(risk.std())}
    if selected or nonlinear:
        fields |= {"nonlinear": nonlinear or fitted.nonlinear, "nonlinearity": fitted.nonlinearity}
    return fields | fitter.fields_like(cohort, risk)


@lru_cache(maxsize=64)
def _fields_for_stated_risk(
    fitter: type[OutcomeFitter], cohort: Cohort, linear: Formula, nonlinear: Formula | None
) -> Fields:
    patients = typical_patients(cohort)
    risk = evaluate(linear, patients, "linear") + evaluate(nonlinear, patients, "nonlinear")
    return fitter.fields_like(cohort, risk)


class CovariateTable(TableSpec):
    """A table with no outcome, whose covariates are fitted as a pilot's are. No row is drawn."""

    @classmethod
    def parse(cls, value: Any) -> Self:
        """From its fields, or from the table alone."""
        return cls.read(value if isinstance(value, cls | dict) else {"table": value})

    @model_validator(mode="after")
    def _check_outcome(self) -> Self:
        if any(getattr(self, field) for field in _OF_AN_OUTCOME):
            raise InputError("takes a table with no outcome. For one that has one, use pilot.")
        return self

    @cached_property
    def cohort(self) -> Cohort:
        cohort = _first_rows(super().cohort)
        if len(cohort.X) < 2 * FEWEST_PATIENTS:
            raise InputError(
                f"the table has under {2 * FEWEST_PATIENTS} patients, so covariates like theirs "
                "would disclose their rows"
            )
        return cohort

    def covariates_law(self) -> Covariates:
        return population(self.cohort)

    def __fingerprint__(self) -> str:
        return self.cohort.digest


def _first_rows(cohort: Cohort) -> Cohort:
    if cohort.X.shape[1] > _MOST_COVARIATES:
        raise InputError(
            f"{cohort.X.shape[1]:,} columns would be covariates, and a scenario can imitate "
            f"{_MOST_COVARIATES:,}. Name those that you need in --covariates."
        )
    return cohort.first_rows
