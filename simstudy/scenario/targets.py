"""Find the constant that meets a scenario's target, such as the oracle's C-index."""

from collections.abc import Callable
from functools import cache

from scipy.optimize import brentq

from simstudy.core.errors import FieldError, refuse


class OutOfReach(FieldError):
    """A target that no value of its free constant meets."""


def meet(
    field: str,
    rising: Callable[[float], float],
    target: float,
    between: tuple[float, float],
    tolerance: float,
) -> float:
    """Where a rising function equals the target that a field states."""
    value = cache(rising)
    low, high = between
    if not value(low) <= target <= value(high):
        reach = f"{round(value(low), 3):g} to {round(value(high), 3):g}"
        problem = f"{target:g} is out of reach. This scenario allows {reach}."
        raise OutOfReach(*refuse(field, problem).problems)
    return float(brentq(lambda x: value(x) - target, low, high, xtol=tolerance))
