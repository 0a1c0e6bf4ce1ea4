"""The weighted and stratified log-rank tests, and MaxCombo (docs/methods.md, "Tests")."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator

from simstudy.core import wording
from simstudy.core.errors import InputError, refuse, undefined
from simstudy.core.spec import NonNegative, Several
from simstudy.kernels.ranks.logrank import Groups, Scores, logrank_scores, tail_of_maximum
from simstudy.kernels.ranks.steps import yet_to_enter
from simstudy.metrics.assessment import Unavailable
from simstudy.metrics.blocks import BlockFitter
from simstudy.metrics.estimands import Coefficient, Estimand, Inference, split_term
from simstudy.models.facts import ModelFacts
from simstudy.models.inference.method import Applied, MethodKind
from simstudy.models.settings import Names
from simstudy.outcomes import Competing, Outcome, Survival
from simstudy.outcomes.sample import Sample, Schema
from simstudy.outcomes.samples import Replicates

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
        (p_value,) = _p_values(Scores(score[None], covariance[None]), estimand, sides)
        if np.isnan(p_value):
            return undefined(f"too few events have both groups of {estimand.of} at risk")
        return p_value

    def scores(self, term: str) -> Scores:
        """Summed over the strata, each of which has weights from its own curve."""
        response, group = self.train.response, _groups(self.train.X, term)
        stratum = np.zeros(len(group))
        if self.strata:
            stratum = self.train.X.groupby(self.strata, observed=True).ngroup().to_numpy(float)
        order = np.lexsort([-response.time, stratum])
        order = order[np.isfinite(group + stratum)[order]]
        time, group = response.time[order], group[order]
        first_row = np.append(np.flatnonzero(np.diff(stratum[order], prepend=-1)), len(order))
        waiting = np.empty((2, 0 if response.entry is None else len(order)))
        for own in starmap(slice, pairwise(first_row)) if waiting.size else ():
            entry = response.entry[order[own]]
            waiting[:, own] = [yet_to_enter(entry[group[own] == x], time[own]) for x in (0, 1)]
        groups = Groups(time, response.event[order], group, first_row, waiting)
        return Scores(*(each.sum(axis=0) for each in logrank_scores(groups, self.rho, self.gamma)))


@dataclass(frozen=True)
class _TestsInBlock:
    """Each sample is as a stratum, whose statistics stay apart."""

    rho: NDArray
    gamma: NDArray
    data: Replicates
    is_routine: NDArray

    def risks(self, data: Replicates) -> NDArray:
        raise Unavailable

    def inferences(self, estimands: Mapping[str, Estimand], sides: int) -> list[Inference]:
        train, found = self.data.train, []
        for each in estimands.values():
            p_values: Any = np.nan
            if isinstance(each, Coefficient):
                group = train.sorted(_groups(train.patients, each.of)).ravel()
                time, event = train.time.ravel(), train.event.ravel()
                groups = Groups(time, event, group, train.first_row, np.empty((2, 0)))
                p_values = _p_values(logrank_scores(groups, self.rho, self.gamma), each, sides)
                self.is_routine[np.isnan(p_values)] = False
            found.append(Inference(p_value=p_values))
        return found


def _p_values(scores: Scores, estimand: Coefficient, sides: int) -> NDArray:
    """For each sample; NaN where some statistic has no variance."""
    sd = np.sqrt(scores.covariance.diagonal(axis1=1, axis2=2))
    z = scores.score / np.where(sd, sd, np.nan)
    if z.shape[1] == 1:
        return estimand.p_value(z[:, 0], sides)
    evidence = (np.abs(z) if sides == 2 else -z if estimand.benefit == "lower" else z).max(axis=1)
    p_values = np.full(len(z), np.nan)
    for sample in np.flatnonzero(np.isfinite(evidence)):
        correlation = scores.covariance[sample] / np.outer(sd[sample], sd[sample])
        p_values[sample] = tail_of_maximum(evidence[sample], correlation, sides == 2)
    return p_values


def _groups(X: Any, term: str) -> NDArray:
    """1 for the treated and 0 for the controls. Any other level of a factor is NaN."""
    name, level = split_term(term, X)
    if level is not None:
        factor = pd.Categorical(X[name])
        return np.select([factor == level, factor.codes == 0], [1, 0], np.nan)
    group = np.asarray(X[name], float)
    if (np.abs(group * (1 - group)) > 0).any():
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

    @property
    def _weights(self) -> tuple[NDArray, NDArray]:
        rho, gamma = (np.array(self.settings()[x], float, ndmin=1) for x in ("rho", "gamma"))
        return rho, gamma

    def apply(self, train: Sample, seed: int) -> LogRankTests:
        return LogRankTests(train, *self._weights, self.strata_columns())

    def block_fitter(self, schema: Schema) -> BlockFitter | None:
        if self.strata or not self.takes_rows_as_drawn:
            return None
        return lambda data: _TestsInBlock(*self._weights, data, np.ones(len(data.train), bool))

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
