"""Does a forest behave in a pilot's simulated patients as it does in the pilot's population?

Each pilot is a sample of the population. The risk, the baseline and the censoring are stated, so
only the covariates come from the pilot. The population's figure is from many more replicates.
"""

from typing import Any, NamedTuple

import numpy as np

import simstudy
from simstudy import Scenario, Study

PILOTS = 16
REPLICATES = 10  # for each pilot
COMMON = {
    "n_train": 500,
    "n_test": 1024,
    "test_sampling": "expected",
    "baseline": {"kind": "exponential", "rate": 0.1},
    "censoring": {"dropout_rate": 0.05, "follow_up": 12},
}
CLINICAL = {
    "age": {"kind": "normal", "mean": 60, "sd": 10},
    "marker": {"kind": "lognormal", "sdlog": 0.6},
    "dose": {"kind": "uniform", "low": 0, "high": 4},
    "male": "bernoulli",
    "smoker": {"kind": "bernoulli", "p": 0.25},
    "stage": {"kind": "categorical", "levels": ["I", "II", "III"], "p": [0.5, 0.3, 0.2]},
}


class Population(NamedTuple):
    covariates: Any
    correlation: float
    linear: str


POPULATIONS = {
    "8 independent normal covariates": Population(8, 0.0, "0.6*x1 + 0.5*x2 + 0.4*x3 + 0.3*x4"),
    "8 normal, correlated at 0.4": Population(8, 0.4, "0.5*x1 + 0.4*x2 - 0.3*x3 + 0.3*x4"),
    "6 of mixed kinds, correlated at 0.3": Population(
        CLINICAL, 0.3, "0.04*(age - 60) + 0.6*log(marker) + 0.4*smoker + 0.6*(stage == 'III')"
    ),
}


def slopes(scenario: Scenario, replicates: int, seed: int) -> np.ndarray:
    evaluate = {"horizons": [5], "measures": ["calibration_slope"]}
    forest = {"rsf": {"kind": "forest", "n_estimators": 100}}
    study = Study(scenario, forest, evaluate=evaluate, replicates=replicates, seed=seed)
    return simstudy.run(study, jobs=1, progress=False)["calibration_slope"].values.ravel()


def with_error(values: Any) -> str:
    return f"{np.mean(values):.3f} ({np.std(values, ddof=1) / np.sqrt(len(values)):.3f})"


def main() -> None:
    sizes = (100, 300)
    print("| Population | Its slope (SE) | " + " | ".join(f"Pilots of {n}" for n in sizes) + " |")
    print("|---|--:|--:|--:|")
    for name, population in POPULATIONS.items():
        truth = Scenario(**population._asdict(), **COMMON)
        row = [name, with_error(slopes(truth, PILOTS * REPLICATES, seed=1))]
        for rows in sizes:
            means = []
            for number in range(PILOTS):
                seed = rows + number
                table = simstudy.draw(Study(truth.replace(n_train=rows), seed=seed))
                pilot = {"table": table, "time": "time", "event": "event"}
                fitted = Scenario(pilot=pilot, linear=population.linear, **COMMON)
                means.append(slopes(fitted, REPLICATES, seed=1000 + seed).mean())
            row.append(with_error(means))
        print(f"| {' | '.join(row)} |", flush=True)
