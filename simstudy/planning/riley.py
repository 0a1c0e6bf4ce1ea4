"""Riley's minimum sample size for a regression model, as R's pmsampsize computes it.

The formulas are in docs/methods.md, "Sample size".
"""

import math
from collections.abc import Callable
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from simstudy.core.errors import InputError, refuse
from simstudy.core.spec import Number, Positive, Probability, Spec, Whole

_Z = 1.96  # as pmsampsize rounds it
_OPTIMISM = _MARGIN = 0.05


class Riley(NamedTuple):
    """`criteria` holds the sizes for shrinkage, optimism and, if binary, the overall risk."""

    n: int
    events: float
    events_per_parameter: float
    criteria: tuple[int, ...]
    r2: float  # Cox-Snell
    max_r2: float
    risk: float  # overall, by the horizon
    risk_interval: tuple[float, float]  # its 95% interval at this size


class _Inputs(Spec):
    parameters: Annotated[Whole, Field(ge=1, le=10**6)]
    shrinkage: Probability
    r2: Annotated[Number, Field(ge=1e-9, lt=1)] | None
    nagelkerke: Annotated[Number, Field(ge=1e-9, lt=1)] | None
    c_index: Annotated[Number, Field(ge=0.5001, lt=1)] | None
    prevalence: Probability | None = None
    rate: Positive | None = None
    horizon: Positive | None = None
    mean_follow_up: Positive | None = None

    rivals = (("r2", "nagelkerke", "c_index"),)

    def criteria(
        self, max_r2: float, unrounded: float, from_c: Callable[[float], float]
    ) -> tuple[float, int, int]:
        """Cox-Snell's R², and the sizes that the first two criteria ask for."""
        r2 = self.r2 or (self.c_index and from_c(self.c_index))
        if self.nagelkerke:  # pmsampsize keeps three decimals
            r2 = self.nagelkerke * unrounded
            r2 = round(r2, 3) or r2
        if not r2:
            raise InputError("give the model's expected strength, as r2, nagelkerke or c_index")
        if r2 >= (most := min(max_r2, self.shrinkage)):
            raise refuse(
                "r2", f"should be below {most:.3f} for this outcome and shrinkage, but is {r2:.3f}"
            )

        def size(shrinkage: float) -> int:
            return math.ceil(self.parameters / ((shrinkage - 1) * math.log(1 - r2 / shrinkage)))

        return r2, size(self.shrinkage), size(r2 / (r2 + _OPTIMISM * max_r2))


def riley_survival(
    r2: float | None = None,
    *,
    parameters: int,
    rate: float,
    horizon: float,
    mean_follow_up: float,
    nagelkerke: float | None = None,
    c_index: float | None = None,
    shrinkage: float = 0.9,
) -> Riley:
    """`rate` is in events per unit of time at risk. Give one of `r2`, `nagelkerke` and `c_index`.

    >>> riley_survival(r2=0.051, parameters=30, rate=0.065, horizon=2, mean_follow_up=2.07).criteria
    (5143, 1039)
    """
    inputs = _Inputs(**locals())
    share = rate * mean_follow_up
    if not 1e-9 < share <= 1 + 1e-9:
        raise refuse(
            "rate", f"times mean_follow_up is {share:.3g} events a patient. Use one unit of time."
        )
    # pmsampsize counts whole events in 10,000 patients.
    counted = math.ceil(round(share * 10_000, 6)) / 10_000
    max_r2, unrounded = (1 - math.exp(2 * each * (math.log(each) - 1)) for each in (counted, share))
    r2, *criteria = inputs.criteria(max_r2, unrounded, lambda c: _survival_r2(c, counted))
    n = max(criteria)
    margin = _Z * math.sqrt(rate / (mean_follow_up * n))
    low, risk, high = (1 - math.exp(-max(rate + side * margin, 0) * horizon) for side in (-1, 0, 1))
    return Riley(
        n, n * share, n * share / parameters, tuple(criteria), r2, max_r2, risk, (low, high)
    )


def riley_binary(
    r2: float | None = None,
    *,
    parameters: int,
    prevalence: float,
    nagelkerke: float | None = None,
    c_index: float | None = None,
    shrinkage: float = 0.9,
) -> Riley:
    """Give one of `r2`, `nagelkerke` and `c_index`.

    >>> riley_binary(r2=0.288, parameters=24, prevalence=0.174).criteria
    (623, 662, 221)
    """
    inputs, p = _Inputs(**locals()), prevalence
    max_r2 = 1 - math.exp(2 * (p * math.log(p) + (1 - p) * math.log(1 - p)))
    r2, *criteria = inputs.criteria(max_r2, max_r2, lambda c: _binary_r2(c, p))
    criteria.append(math.ceil((_Z / _MARGIN) ** 2 * p * (1 - p)))
    n = max(criteria)
    margin = _Z * math.sqrt(p * (1 - p) / n)
    return Riley(
        n,
        n * p,
        n * p / parameters,
        tuple(criteria),
        r2,
        max_r2,
        p,
        (max(p - margin, 0), min(p + margin, 1)),
    )


def _survival_r2(c_index: float, event_share: float) -> float:
    """By way of Royston's D, as Riley and others (2019) do."""
    d = 5.50 * (c_index - 0.5) + 10.26 * (c_index - 0.5) ** 3
    return 1 - (1 + math.pi / 8 * d**2) ** -event_share


def _binary_r2(c_index: float, prevalence: float) -> float:
    """For a normal score of equal variance in both classes. pmsampsize simulates this."""
    distance = math.sqrt(2) * NormalDist().inv_cdf(c_index)
    z, weights = np.polynomial.hermite_e.hermegauss(120)
    log_ratio = distance * z - distance**2 / 2  # of the other class's density to a patient's own
    information = -sum(
        share * weights @ np.log(share + (1 - share) * np.exp(log_ratio)) / weights.sum()
        for share in (prevalence, 1 - prevalence)
    )
    return 1 - math.exp(-2 * information)
