"""The distribution of one covariate, as a rising function of a standard normal variable."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import (
    AfterValidator,
    Field,
    WrapValidator,
    field_validator,
    model_validator,
)
from scipy.special import gammaincinv, ndtr, ndtri

from simstudy.core.errors import InputError, refuse
from simstudy.core.expression import Expression
from simstudy.core.spec import (
    Number,
    Positive,
    Probability,
    Registry,
    Several,
    Spec,
    Whole,
    require_distinct,
)
from simstudy.sources.description import as_text, filled
from simstudy.sources.scenario.formula import evaluate

MAX_COVARIATES = 1_000


def _number_or_expression(value: Any, as_number: Callable[[Any], float]) -> float | Expression:
    """An expression that names nothing, as when its parameters are filled in, is a number."""
    if isinstance(value, str):
        value = Expression(value)
    if isinstance(value, Expression):
        return value if value.names else as_number(value({"": [0]}).item())
    return as_number(value)


T = TypeVar("T")
# A field that may be an expression of other covariates, and is then an array in `from_normal`.
Varying = Annotated[T, WrapValidator(_number_or_expression)]


class Marginal(Spec):
    words: ClassVar[str]  # what a covariate "was", as a template of its fields
    is_arranged: ClassVar[bool] = False  # whether a sample's values are not drawn one by one
    changes: ClassVar[bool] = False  # with time

    count: Annotated[Whole, Field(ge=1, le=MAX_COVARIATES)] | None = None  # of a block
    per: str | None = None  # the cluster whose patients share one value
    hidden: bool = False  # from the models, but not from the truth

    def describe(self) -> str:
        return filled(self.words, self)

    def describe_whole(self) -> str:
        shared = f", shared by the patients of each {self.per}" if self.per else ""
        return self.describe() + shared + (", and hidden from the models" if self.hidden else "")

    def __plain__(self, fields: dict[str, Any]) -> dict[str, Any]:
        return {name: each for name, each in fields.items() if name != "hidden" or each}

    @cached_property
    def expressions(self) -> dict[str, Expression]:
        """Its fields that depend on other covariates."""
        return {name: each for name, each in self if isinstance(each, Expression)}

    @property
    def parents(self) -> set[str]:
        return {name for each in self.expressions.values() for name in each.names}

    def given(self, patients: Mapping[str, Any]) -> Self:
        """With each patient's own value of every field that is an expression."""
        if not self.expressions:
            return self
        values = {name: evaluate(each, patients, name) for name, each in self.expressions.items()}
        conditional = self.model_copy(update=values)
        if problem := conditional.problem():
            raise InputError(f"{problem}, and is not for some patients")
        return conditional

    def midway(self) -> "Marginal":
        """Its distribution at some time during follow-up, if that is not the one at the start."""
        return self

    def problem(self) -> str | None:
        """What must hold of the fields and does not, where they are arrays."""
        return None

    def arranged(self, z: NDArray) -> NDArray:
        """Samples' latent values, from independent ones: samples by patients."""
        return z

    @property
    def indicator_share(self) -> float | None:
        """The share of patients in whom it is 1, if that is stated and it is 0 in the others."""
        return None

    @property
    def is_indicator(self) -> bool:
        return self.indicator_share is not None

    def members(self, name: str) -> list[str]:
        """The covariates that it stands for: a block x holds x1, x2 and so on."""
        if self.count is None:
            return [name]
        return [f"{name}{number}" for number in range(1, self.count + 1)]

    def from_normal(self, z: NDArray) -> Any:
        raise NotImplementedError

    def categories(self) -> tuple[str, ...] | None:
        return None

    @property
    def is_continuous(self) -> bool:
        """Whether most patients have a value that no other has."""
        return False

    def standard_term(self, name: str, values: Any = None) -> str:
        """An expression of variance 1: the covariate over its SD, or a trend over its levels.

        One that depends on other covariates needs many patients' `values`.
        """
        if values is None:
            values = self.from_normal(ndtri((np.arange(10_000) + 0.5) / 10_000))
        steps = [
            f"{step}*({name} == {level!r})" for step, level in enumerate(self.categories() or ())
        ]
        spread = np.std(getattr(values, "codes", values)) or 1
        return f"({'+'.join(steps[1:])})/{spread:.4g}" if steps else f"{name}/{spread:.4g}"


class Continuous(Marginal):
    decimals: Annotated[Whole, Field(ge=0, le=15)] | None = None  # to which values are rounded

    @property
    def is_continuous(self) -> bool:
        return self.decimals is None and self.per is None

    def describe(self) -> str:
        is_standard = isinstance(self, Normal) and (self.mean, self.sd) == (0, 1)
        text = "standard normal" if is_standard else super().describe()
        if self.decimals is None:
            return text
        places = {0: "whole numbers", 1: "one decimal place"}.get(self.decimals)
        return f"{text}, rounded to {places or f'{self.decimals} decimal places'}"

    def unrounded(self, z: NDArray) -> NDArray:
        raise NotImplementedError

    def from_normal(self, z: NDArray) -> NDArray:
        values = self.unrounded(z)
        return values if self.decimals is None else values.round(self.decimals)


MARGINALS: Registry[Marginal] = Registry("distribution")


@MARGINALS.register
class Normal(Continuous):
    kind: Literal["normal"] = "normal"
    mean: Varying[Number] = 0.0
    sd: Varying[Positive] = 1.0
    words = "normal with mean {mean} and SD {sd}"

    def problem(self) -> str | None:
        return None if np.min(self.sd) >= 0 else "sd should be positive"

    def unrounded(self, z: NDArray) -> NDArray:
        return self.mean + self.sd * z


@MARGINALS.register
class LogNormal(Continuous):
    kind: Literal["lognormal"] = "lognormal"
    meanlog: Varying[Annotated[Number, Field(ge=-100, le=100)]] = 0.0
    sdlog: Varying[Annotated[Positive, Field(le=10)]] = 1.0
    words = "log-normal with mean {meanlog} and SD {sdlog} on the log scale"

    def problem(self) -> str | None:
        return None if np.min(self.sdlog) >= 0 else "sdlog should be positive"

    def unrounded(self, z: NDArray) -> NDArray:
        return np.exp(self.meanlog + self.sdlog * z)


@MARGINALS.register
class Gamma(Continuous):
    kind: Literal["gamma"] = "gamma"
    shape: Varying[Annotated[Number, Field(ge=0.05, le=1e6)]]
    scale: Varying[Positive] = 1.0
    words = "gamma with shape {shape} and scale {scale}"

    def problem(self) -> str | None:
        is_valid = min(np.min(self.shape), np.min(self.scale)) > 0
        return None if is_valid else "each of shape and scale should be positive"

    def unrounded(self, z: NDArray) -> NDArray:
        return self.scale * gammaincinv(self.shape, ndtr(np.minimum(z, 8)))


@MARGINALS.register
class Uniform(Continuous):
    kind: Literal["uniform"] = "uniform"
    low: Varying[Number] = 0.0
    high: Varying[Number] = 1.0
    words = "uniform from {low} to {high}"

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if not self.expressions and self.high <= self.low:
            raise refuse("high", f"should be greater than low, which is {self.low:g}")
        return self

    def problem(self) -> str | None:
        return None if np.min(self.high - self.low) >= 0 else "high should be greater than low"

    def unrounded(self, z: NDArray) -> NDArray:
        return self.low + (self.high - self.low) * ndtr(z)


@MARGINALS.register
class Bernoulli(Marginal):
    kind: Literal["bernoulli"] = "bernoulli"
    p: Varying[Probability] = 0.5
    words = "binary with probability {p}"

    def problem(self) -> str | None:
        return None if np.abs(self.p - 0.5).max() <= 0.5 else "p should be from 0 to 1"

    def from_normal(self, z: NDArray) -> NDArray:
        return 1.0 * (z > ndtri(1 - self.p))

    @property
    def indicator_share(self) -> float | None:
        return None if self.expressions else self.p

    @property
    def is_indicator(self) -> bool:
        return True


@MARGINALS.register
class Allocation(Marginal):
    """Arms in an exact ratio, in random order. Two are 0 and 1, unless `levels` names them."""

    kind: Literal["allocation"] = "allocation"
    ratio: Annotated[
        Several[Annotated[Whole, Field(ge=1, le=1000)]], Field(min_length=2, max_length=100)
    ] = (1, 1)
    levels: Annotated[Several[str], AfterValidator(require_distinct)] | None = None
    is_arranged = True

    def describe(self) -> str:
        ratio = self.ratio if isinstance(self.ratio, str) else ":".join(map(str, self.ratio))
        arms = as_text(list(self.levels or "01"))
        return f"allocated at random to {arms}, in the exact ratio {ratio}"

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if len(self.levels or "01") != len(self.ratio):
            raise refuse(
                "levels", f"should name the {len(self.ratio)} arms, with the control first"
            )
        return self

    def arranged(self, z: NDArray) -> NDArray:
        arranged, patients = np.empty(z.shape), z.shape[1]
        np.put_along_axis(arranged, z.argsort(), ndtri((np.arange(patients) + 0.5) / patients), 1)
        return arranged

    def from_normal(self, z: NDArray) -> Any:
        arm = sum(z > cut for cut in ndtri(np.cumsum(self.ratio[:-1]) / sum(self.ratio)))
        return pd.Categorical.from_codes(arm, self.levels) if self.levels else 1.0 * arm

    def categories(self) -> tuple[str, ...] | None:
        return self.levels

    @property
    def indicator_share(self) -> float | None:
        return None if self.levels else self.ratio[1] / sum(self.ratio)


class Assigned(Marginal):
    """One value for everyone. For a factor, it is one of the `levels`."""

    kind: Literal["assigned"] = "assigned"
    value: float | str
    levels: tuple[str, ...] | None = None

    def from_normal(self, z: NDArray) -> Any:
        values = np.full(len(z), self.value)
        return pd.Categorical(values, self.levels) if self.levels else values


@MARGINALS.register
class Cluster(Marginal):
    """The number of each patient's cluster, from 1. The last may be smaller than the others."""

    kind: Literal["cluster"] = "cluster"
    size: Annotated[Whole, Field(ge=1, le=10**7)]
    words = "a cluster of {size} patients"
    is_arranged = True

    def of_rows(self, rows: int) -> NDArray:
        """Each row's cluster, from 0."""
        return np.arange(rows) // self.size

    def from_normal(self, z: NDArray) -> NDArray:
        """Independent patients are each a cluster."""
        return np.arange(1.0, len(z) + 1)


@MARGINALS.register
class Categorical(Marginal):
    """The first level is the reference. Without `p`, the levels are equally likely."""

    kind: Literal["categorical"] = "categorical"
    levels: Annotated[
        Several[str], Field(min_length=2, max_length=100), AfterValidator(require_distinct)
    ]
    p: Several[Probability] | None = None

    def describe(self) -> str:
        chances = f"with probabilities {as_text(self.p)}" if self.p else "all equally likely"
        return f"categorical with the levels {as_text(self.levels)}, {chances}"

    @field_validator("levels", mode="before")
    @classmethod
    def _as_text(cls, levels: Any) -> Any:
        return [str(level) for level in levels] if isinstance(levels, list | tuple) else levels

    @model_validator(mode="after")
    def _check_probabilities(self) -> Self:
        if self.p and (len(self.p) != len(self.levels) or abs(sum(self.p) - 1) > 1e-6):
            raise refuse("p", f"should be {len(self.levels)} probabilities that add up to 1")
        return self

    def from_normal(self, z: NDArray) -> pd.Categorical:
        p = self.p or [1 / len(self.levels)] * len(self.levels)
        return pd.Categorical.from_codes(np.searchsorted(ndtri(np.cumsum(p[:-1])), z), self.levels)

    def categories(self) -> tuple[str, ...]:
        return self.levels
