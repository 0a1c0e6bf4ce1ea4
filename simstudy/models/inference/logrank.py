"""The weighted and stratified log-rank tests, and MaxCombo (docs/methods.md, "Tests")."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from simstudy.core import wording
from simstudy.core.errors import InputError, refuse, undefined
from simstudy.core.spec import NonNegative, Several
from simstudy.kernels.ranks.logrank import Scores, logrank_scores, tail_of_maximum
from simstudy.metrics.estimands import Coefficient, Estimand, Inference, split_term
from simstudy.models.facts import ModelFacts
from simstudy.models.inference.method import Applied, MethodKind
from simstudy.models.settings import Names
from simstudy.outcomes import Competing, Outcome, Survival
from simstudy.outcomes.sample import Sample, Schema

Exponent = Annotated[NonNegative, Field(le=20)]
Exponents = Annotated[Several[Exponent], Field(min_length=1, max_length=10)]


@dataclass(frozen=True)
class LogRankTests(Applied):
    """The largest of some weighted log-rank statistics, for each log hazard ratio of a study.

    A patient whose group or stratum is missing is left out. A competing event censors.
    """

    train: Sample[Any]
    rho: NDArray
    gamma: NDArray
    strata: list[str]

    def inferences(self, estimands: Mapping[str, Estimand], sides: int) -> dict[str, Inference]:
        return {
            name: Inference(p_value=self._p_value(each, sides))
            for name, each in estimands.items()
            if isinstance(each, Coefficient)
        }

    def _p_value(self, estimand: Coefficient, sides: int) -> float:
        score, covariance = self.scores(estimand.of)
        sd = np.sqrt(covariance.diagonal())
        if not sd.all():
            return undefined(f"too few events have both groups of {estimand.of} at risk")
        z = score / sd
        if len(z) == 1:
            return estimand.p_value(z[0], sides)
        evidence = np.abs(z) if sides == 2 else -z if estimand.benefit == "lower" else z
        return tail_of_maximum(evidence.max(), covariance / np.outer(sd, sd), sides == 2)

    def scores(self, term: str) -> Scores:
        """Summed over the strata, each of which has weights from its own curve."""
        response, group = self.train.response, _groups(self.train.X, term)
        stratum = np.zeros(len(group))
        if self.strata:
            stratum = self.train.X.groupby(self.strata, observed=True).ngroup().to_numpy(float)
        order = np.lexsort([response.time, stratum])
        order = order[np.isfinite(group + stratum)[order]]
        score, covariance = np.zeros(len(self.rho)), np.zeros((len(self.rho),) * 2)
        for rows in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1):
            if len(rows):
                outcomes = response.time[rows], response.event[rows]
                entry = None if response.entry is None else response.entry[rows]
                own = logrank_scores(*outcomes, group[rows] == 1, self.rho, self.gamma, entry)
                score += own.score
                covariance += own.covariance
        return Scores(score, covariance)


def _groups(X: pd.DataFrame, term: str) -> NDArray:
    """1 for the treated and 0 for the controls. Any other level of a factor is NaN."""
    name, level = split_term(term, X)
    if level is not None:
        return np.select([X[name] == level, X[name].cat.codes == 0], [1, 0], np.nan)
    group = X[name].to_numpy(float)
    if (group * (1 - group) != 0).any(where=np.isfinite(group)):
        raise InputError(f"a log-rank test compares two groups, and {name} is not 0 or 1")
    return group


class _RankTestKind(MethodKind):
    strata: Names | None = None

    @classmethod
    def takes(cls, outcome: Outcome) -> bool:
        return outcome in (Survival, Competing)

    def strata_columns(self) -> list[str]:
        return list(self.strata or ())

    def facts(self, name: str) -> ModelFacts:
        return super().facts(name).model_copy(update={"noun": self.phrase([])})

    def given(self, term: str, schema: Schema) -> Collection[str]:
        return [split_term(term, schema)[0], *self.strata_columns()]

    def apply(self, train: Sample, seed: int) -> LogRankTests:
        rho, gamma = (np.array(self.settings()[x], float, ndmin=1) for x in ("rho", "gamma"))
        return LogRankTests(train, rho, gamma, self.strata_columns())

    def check_estimands(
        self, estimands: Mapping[str, Estimand], schema: Schema, indicators: Collection[str]
    ) -> None:
        terms = [each.of for each in estimands.values() if isinstance(each, Coefficient)]
        if not terms:
            raise InputError(
                f'{self.kind} needs the treatment to test, as in effects = ["arm"] in [evaluate]'
            )
        for name, level in (split_term(term, schema) for term in terms):
            if level is None and name not in indicators:
                raise InputError(f"{self.kind} compares two groups, and {name} is not 0 or 1")
            if name in self.strata_columns():
                raise refuse("strata", f"cannot hold {name}, which is tested within each stratum")


class LogRankKind(_RankTestKind):
    kind: Literal["logrank"] = "logrank"
    rho: Exponent = 0.0
    gamma: Exponent = 0.0

    noun = "the log-rank test"

    def phrase(self, words: list[str]) -> str:
        weights = ", ".join(map(wording.level, (self.rho, self.gamma)))
        test = f"Fleming-Harrington ({weights})" if self.rho or self.gamma else "log-rank"
        return f"the {'stratified ' if self.strata else ''}{test} test"


class MaxComboKind(_RankTestKind):
    """By default, the four weights of Lin and others (2020)."""

    kind: Literal["maxcombo"] = "maxcombo"
    rho: Exponents = (0.0, 0.0, 1.0, 1.0)
    gamma: Exponents = (0.0, 1.0, 0.0, 1.0)

    noun = "the MaxCombo test"

    def phrase(self, words: list[str]) -> str:
        return "the stratified MaxCombo test" if self.strata else self.noun

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if len(self.rho) != len(self.gamma):
            raise refuse(
                "gamma", "should have one value for each rho, as in rho = [0, 0], gamma = [0, 1]"
            )
        return self
