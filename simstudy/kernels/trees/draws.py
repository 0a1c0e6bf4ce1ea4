"""Random draws inside kernels. A generator is one 64-bit word, held in an array of length one."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy.kernels.compile import step


@step
def next_below(state: Any, limit: int) -> tuple[Any, Any]:
    """The next state, and a uniform integer in [0, limit): SplitMix64 (Steele and others 2014)."""
    word = state = state + np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, np.int64(((word >> np.uint64(32)) * np.uint64(limit)) >> np.uint64(32))


@step
def below(generator: NDArray[np.uint64], limit: int) -> int:
    generator[0], value = next_below(generator[0], limit)
    return value


@step
def draw_rows(
    generator: NDArray[np.uint64], population: int, replace: bool, chosen: NDArray
) -> None:
    """Fill `chosen` with rows of the population, in rising order."""
    if replace:  # the order statistics of uniform numbers, from the largest down
        share = 1.0
        for count in range(len(chosen), 0, -1):
            share *= ((below(generator, 2**31) + 0.5) / 2**31) ** (1 / count)
            chosen[count - 1] = min(int(share * population), population - 1)
        return
    count = row = 0
    while count < len(chosen):  # Knuth's Algorithm S
        chosen[count] = row
        count += below(generator, population - row) < len(chosen) - count
        row += 1
