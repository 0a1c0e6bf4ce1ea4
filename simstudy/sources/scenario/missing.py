"""Values of covariates that go unrecorded, completely at random or as the patient's data decide."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

import pandas as pd
from numpy.typing import NDArray
from pydantic import Field
from scipy.special import expit, logit

from simstudy.core.spec import Number, Spec
from simstudy.sources.description import OF_CHANGING_ROWS, Design, settings, share_text
from simstudy.sources.scenario.covariates import CovariateValues
from simstudy.sources.scenario.formula import Formula, evaluate
from simstudy.sources.scenario.law import Stream, intercept_for

Reference = Callable[[Formula], CovariateValues]  # many patients, with all that a formula names


class Missing(Spec):
    """`risk` is the log odds of being missing, up to the constant that gives the `share`."""

    share: Annotated[Number, Field(ge=0, lt=1)]
    risk: Formula | None = None

    @classmethod
    def parse(cls, value: Any) -> Self:
        """From its fields, or from the share alone."""
        return cls.read(value if isinstance(value, cls | Mapping) else {"share": value})


@dataclass(frozen=True)
class Missingness:
    """How one covariate goes missing. Given the patient, it does so independently of others."""

    name: str
    risk: Formula | None
    intercept: float

    @classmethod
    def solve(cls, name: str, stated: Missing, reference: Reference) -> Self:
        if stated.risk is None:
            return cls(name, None, float(logit(stated.share)))
        risks = evaluate(stated.risk, reference(stated.risk), f"missing.{name}.risk")
        return cls(name, stated.risk, intercept_for(f"missing.{name}.share", stated.share, risks))

    @property
    def role(self) -> str:
        """The name of its random stream."""
        return f"missing/{self.name}"

    def chance(self, patients: CovariateValues) -> NDArray:
        return expit(self.intercept + evaluate(self.risk, patients, f"missing.{self.name}.risk"))


def draw_missing(
    missing: tuple[Missingness, ...], patients: CovariateValues, stream: Stream
) -> dict[str, NDArray]:
    """For each covariate that can be missing, in which patients it is."""
    chances = ((each, each.chance(patients)) for each in missing)
    return {each.name: stream(each.role).random(len(chance)) < chance for each, chance in chances}


def with_missing(X: pd.DataFrame, is_missing: Mapping[str, NDArray]) -> pd.DataFrame:
    hidden = X.copy()
    for name, rows in is_missing.items():
        hidden[name] = X[name].mask(rows)
    return hidden


def describe_missing(design: Design) -> Iterator[str]:
    """Sentences on the values that went unrecorded."""
    if not (missing := design.fields.pop("missing", None)):
        yield "No values were missing."
        return
    if not isinstance(missing, dict):
        yield f"The missing values were {missing}."
        return
    for name, rule in missing.items():
        stated = rule if isinstance(rule, dict) else {"share": rule}
        how = "completely at random"
        if "risk" in stated:
            how = f"with log odds of {settings(stated['risk'])} plus a constant"
        yield f"Values of {name} were missing in {share_text(stated['share'])} of patients, {how}."
    yield (
        "Unless a model had its own way to impute, it was fitted after multiple imputation that "
        "agreed with its terms."
    )
    covariates = design.all_fields.get("covariates")
    marginals = covariates.values() if isinstance(covariates, dict) else ()
    if any(isinstance(x, dict) and x.get("kind") in ("switch", "trajectory") for x in marginals):
        yield OF_CHANGING_ROWS
    if not design.facts.has_test_data:
        return
    yield (
        "The true model knew the missing values, and the others' predictions for a test patient "
        "were averaged over draws of them."
    )
