"""Put a factor's levels in order of their outcome, so that they can be cut like a number."""

from numpy.typing import NDArray

from simstudy.kernels.compile import step


@step
def rank_level(
    ranked: NDArray, ratios: NDArray, count: int, level: int, observed: float, expected: float
) -> None:
    """Insert a level among `count` others, which are in order of observed over expected."""
    ratio, place = observed / max(expected, 1e-300), count
    while place and ratios[place - 1] > ratio:
        ranked[place], ratios[place] = ranked[place - 1], ratios[place - 1]
        place -= 1
    ranked[place], ratios[place] = level, ratio
