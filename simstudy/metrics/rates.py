"""The interval of a rate."""

from typing import Any

Z_95 = 1.959963984540054


def wilson(rate: Any, trials: Any) -> tuple[Any, Any]:
    """Wilson's 95% interval, which has a width at 0 and at 1 too."""
    pull = Z_95**2 / trials
    centre = (rate + pull / 2) / (1 + pull)
    margin = Z_95 * ((rate * (1 - rate) + pull / 4) / trials) ** 0.5 / (1 + pull)
    return (centre - margin).clip(0, rate), (centre + margin).clip(rate, 1)
