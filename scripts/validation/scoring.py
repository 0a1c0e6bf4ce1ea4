"""Over scenarios drawn at random: does the truth pass each measure, and is expected scoring right?

Each scenario has a baseline, perhaps an effect that changes with time, dropout that may depend on
the covariates, accrual, and an end of follow-up that may differ by arm; or a binary outcome.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

import simstudy
from simstudy import Scenario, Study

SCENARIOS = 30
REPLICATES = 2
DRAWN_ROWS = 2**17
EXPECTED_ROWS = 2**12
COMPARED = (
    *("c_index", "c_index_gap", "uno_c", "auc", "brier"),
    *("observed_expected", "calibration_slope", "ici"),
)
IDEALS = {"c_index_gap": 0, "calibration_slope": 1, "observed_expected": 1, "ici": 0}
COVARIATES = {
    "x1": "normal",
    "x2": "normal",
    "x3": {"kind": "uniform", "low": -2, "high": 2},
    "arm": "bernoulli",
}


class Design(NamedTuple):
    scenario: Scenario
    model: str  # a regression on the main effects, which is often wrong
    horizons: list[float]


def random_design(seed: int) -> Design:
    """Every fifth has a binary outcome. The others go through the baselines in turn."""
    generator = np.random.default_rng(seed)

    def between(low: float, high: float) -> float:
        return round(generator.uniform(low, high), 2)

    def one_of(*choices: Any) -> Any:
        return choices[generator.integers(len(choices))]

    shared = {
        "n_train": 1000,
        "covariates": COVARIATES,
        "correlation": one_of(0, 0.3),
        "linear": f"x1 + {between(-1, 1)}*x2 + {between(0, 0.6)}*x3 + {between(-1, 1)}*arm",
        "nonlinear": "x1*x2",
        "nonlinearity": one_of(0, 0.3),
        "signal": between(0.6, 1.6),
    }
    if seed % 5 == 0:
        binary = Scenario(**shared, outcome="binary", prevalence=between(0.05, 0.5))
        return Design(binary, "logistic", [])

    baselines = [
        {"kind": "exponential", "rate": between(0.05, 0.3)},
        {"kind": "weibull", "rate": between(0.05, 0.15), "shape": between(0.5, 2)},
        {"kind": "gompertz", "rate": between(0.05, 0.2), "shape": between(-0.3, 0.3)},
        {"kind": "piecewise", "rates": [between(0.1, 0.4), 0.05], "breaks": [between(0.5, 2)]},
        {"kind": "lognormal", "median": between(3, 8), "sigma": between(0.6, 1.5)},
        {"kind": "loglogistic", "median": between(3, 8), "shape": between(0.8, 2)},
    ]
    censoring = {
        "accrual": one_of(0, between(1, 4)),
        "follow_up": one_of(5, 8, {"by": "arm", "ends": {"0": 8, "1": 4}}),
        "dropout_rate": between(0.02, 0.25),
        "dropout_risk": one_of(None, f"{between(-1, 1)}*x1", "arm - 0.5*x2**2"),
    }
    change = one_of(None, "-2*arm*(t > 1)", "-0.2*x1*t", "0.3*x2*log(t)")
    survival = Scenario(
        **shared, baseline=baselines[seed % 6], time_varying=change, censoring=censoring
    )
    return Design(survival, "cox", [between(1.5, 4)])


def score(design: Design, replicates: int = REPLICATES, **changes: Any) -> xr.Dataset:
    """The model's and the oracle's measures. The fits are the same however they are tested."""
    timed = ("uno_c", "auc")
    names = [name for name in COMPARED if design.horizons or name not in timed]
    study = Study(
        design.scenario.replace(**changes),
        {"model": design.model, "oracle": "oracle"},
        evaluate={"horizons": design.horizons, "measures": names},
        replicates=replicates,
    )
    return simstudy.run(study, jobs=1, progress=False)[names].squeeze(drop=True)


def _differences(seed: int) -> pd.DataFrame:
    design = random_design(seed)
    expected = score(design, test_sampling="expected", n_test=EXPECTED_ROWS)
    drawn = score(design, test_sampling="quasi", n_test=DRAWN_ROWS)
    oracle = {"model": "oracle", "drop": True}
    ideal = xr.Dataset(IDEALS)
    columns = {
        "Oracle less its ideal, expected": expected.sel(**oracle) - ideal,
        "Oracle less its ideal, drawn": drawn.sel(**oracle) - ideal,
        "Expected less drawn, oracle": (expected - drawn).sel(**oracle),
        "Expected less drawn, model": (expected - drawn).sel(model="model", drop=True),
    }
    if design.horizons:
        complete = {"follow_up": design.scenario.censoring.longest}
        without = score(design, test_sampling="expected", n_test=EXPECTED_ROWS, censoring=complete)
        change = (drawn - without)[["auc", "brier"]]
        columns["Oracle drawn, less without dropout"] = change.sel(**oracle)
    return pd.DataFrame(
        {name: each.mean(skipna=False).to_pandas() for name, each in columns.items()}
    )


def main() -> None:
    differences = pd.concat({seed: _differences(seed) for seed in range(SCENARIOS)}).astype(float)
    print(f"The largest absolute difference in {SCENARIOS} scenarios:\n")
    print(differences.abs().groupby(level=1).max().round(4).to_string(na_rep=""))
