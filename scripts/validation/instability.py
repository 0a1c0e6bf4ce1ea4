"""How often the instability tree splits noise, and how often it finds an effect."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from simstudy import survival_outcome
from simstudy.models import InstabilityTree

TABLES = 1_000
Generator = np.random.Generator


class Design(NamedTuple):
    times: Callable[[Generator, int], NDArray]  # with a median near 1
    rows: int = 400
    follow_up: float = 2.0
    uneven: bool = False  # whether follow-up depends on the covariates
    levels: int = 3
    rare_levels: bool = False  # each level is half as common as the last
    whole_times: bool = False
    hazard_ratio: float = 1.0  # of a yes/no covariate, under a constant hazard


def weibull(shape: float) -> Callable[[Generator, int], NDArray]:
    return lambda generator, rows: generator.weibull(shape, rows)


def lognormal(generator: Generator, rows: int) -> NDArray:
    return generator.lognormal(size=rows)


def cured(generator: Generator, rows: int) -> NDArray:
    return np.where(generator.random(rows) < 0.4, np.inf, generator.exponential(0.3, rows))


DESIGNS = {
    "A constant hazard": Design(weibull(1)),
    "A falling hazard": Design(weibull(0.5), follow_up=10),
    "A falling hazard, and uneven follow-up": Design(weibull(0.5), uneven=True),
    "A rising hazard, and uneven follow-up": Design(weibull(3), uneven=True),
    "Log-normal times, 3,000 rows": Design(lognormal, rows=3_000, uneven=True),
    "40% cured": Design(cured, follow_up=5),
    "100 rows": Design(weibull(0.7), rows=100),
    "5% events": Design(weibull(1.5), follow_up=0.2),
    "Times in whole units": Design(weibull(1.5), follow_up=4, whole_times=True),
    "A factor of 30 levels": Design(weibull(1.5), levels=30),
    "The same with 5% events": Design(weibull(1.5), follow_up=0.2, levels=30),
    "Rare levels": Design(weibull(1.5), follow_up=0.5, levels=10, rare_levels=True),
    "Power: a hazard ratio of 1.5": Design(weibull(1), hazard_ratio=1.5),
}


def draw(design: Design, generator: Generator) -> tuple[pd.DataFrame, NDArray]:
    rows = design.rows
    X = pd.DataFrame(generator.normal(size=(rows, 3)), columns=["x1", "x2", "x3"])
    X["treated"] = generator.integers(2, size=rows)
    shares = (0.5 if design.rare_levels else 1.0) ** np.arange(design.levels)
    X["centre"] = pd.Categorical(generator.choice(design.levels, rows, p=shares / shares.sum()))
    time = design.times(generator, rows) / design.hazard_ratio ** X["treated"]
    end = design.follow_up * generator.uniform(0.3, 1, rows)
    if design.uneven:
        end = end * np.exp(0.4 * X["x1"] - 0.7 * X["treated"])
    seen = np.minimum(time, end)
    return X, survival_outcome(np.ceil(seen) if design.whole_times else seen, time <= end)


def main() -> None:
    print("| Design | `logrank` (SE) | `exponential` (SE) |\n|---|--:|--:|")
    for seed, (name, design) in enumerate(DESIGNS.items()):
        generator = np.random.default_rng(seed)
        trees = [
            InstabilityTree(0.05, design.rows, 10, test=test) for test in ("logrank", "exponential")
        ]
        splits = []
        for _ in range(TABLES):
            X, y = draw(design, generator)
            splits.append([tree.fit(X, y).root_.split is not None for tree in trees])
        rates = np.mean(splits, axis=0)
        cells = [f"{rate:.1%} ({100 * np.sqrt(rate * (1 - rate) / TABLES):.1f})" for rate in rates]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
