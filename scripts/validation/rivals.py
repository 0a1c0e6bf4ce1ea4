"""How near the network and other libraries' models come to the truth, on smooth designs."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simstudy import Scenario
from simstudy.kernels.regression.baseline import CoxBaseline
from simstudy.kernels.regression.cox import RiskSets
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival
from simstudy.outcomes.folds import stratified_folds
from simstudy.outcomes.replicate import Replicate
from simstudy.study.seeds import Seeds

REPLICATES = 4
HORIZONS = np.array([3.0, 8.0])
UNIFORM = {"kind": "uniform", "low": -1, "high": 1}
FACTOR = {"g": {"kind": "categorical", "levels": ["a", "b", "c"]}}


def _covariates(count: int, law: Any = "normal") -> dict[str, Any]:
    return {f"x{number}": law for number in range(1, count + 1)} | FACTOR


DESIGNS: dict[str, dict[str, Any]] = {
    "Product": {
        "covariates": _covariates(4),
        "nonlinear": "0.5*x1 + 0.6*x1*x2 + 0.4*(x3**2 - 1) + 0.5*(g == 'b') - 0.4*(g == 'c')",
    },
    "Waves": {
        "covariates": _covariates(5),
        "nonlinear": "sin(2*x1) + 0.8*tanh(2*x2)*(g == 'b') + 0.5*cos(2*x3) + 0.7*(g == 'c')",
    },
    "Bump": {
        "covariates": _covariates(10, UNIFORM),
        "nonlinear": "log(10)*exp(-(x1**2 + x2**2) / 0.5) - 1 + 0.4*(g == 'c')",
    },
    "Skewed": {
        "covariates": _covariates(4, "lognormal"),
        "nonlinear": "0.7*log(x1) - 0.5*sqrt(x2) + 0.3*log(x3)**2 + 0.6*(g == 'b') - 0.5",
        "baseline": {"kind": "weibull", "rate": 0.03, "shape": 1.5},
    },
    "Saddle": {
        "covariates": _covariates(6, UNIFORM),
        "correlation": 0.3,
        "nonlinear": "1.5*(x1**2 - x2**2) + sin(3*x3) + x4*(g == 'c') + 0.5*(g == 'b') - 0.5",
    },
    "Fading": {
        "covariates": _covariates(4),
        "nonlinear": "tanh(x1 + x2) + 0.3*x3**2 + (g == 'b') - 1",
        "time_varying": "-0.2*t*(g == 'b')",
    },
}
XGBOOST = {"kind": "xgboost:XGBRegressor", "objective": "survival:cox"}
OVERFITTED = XGBOOST | {"n_estimators": 100}
MODELS: dict[str, Any] = {
    "Cox": "cox",
    "`neural`": "neural",
    "XGBoost, Cox, depth 3": XGBOOST | {"max_depth": 3},
    "The same, with `n_estimators = 100`": OVERFITTED | {"max_depth": 3},
    "XGBoost, Cox, depth 6": XGBOOST,
    "XGBoost, AFT, depth 3": XGBOOST | {"objective": "survival:aft", "max_depth": 3},
    "LightGBM over periods, 8 leaves": {"kind": "lightgbm:LGBMClassifier", "num_leaves": 8},
}


def _draws(design: dict[str, Any]) -> list[Replicate]:
    censoring = {"dropout_rate": 0.05, "follow_up": 12}
    source = Scenario(n_train=3000, n_test=4000, censoring=censoring, **design).prepare()
    return [source.draw(number, Seeds(2)) for number in range(1, REPLICATES + 1)]


def _shortfall(model: Any, data: Replicate) -> tuple[float, float]:
    """The oracle's C-index less the model's, and the mean absolute error in risk."""
    ours = model_spec(Survival, model).fit_sample(data.train, 0).predictions(data.test.X, HORIZONS)
    truth = data.truth.predictions(data.test.X, HORIZONS)
    concordance = data.test.observed.concordance
    error = np.abs(ours.probability - truth.probability).mean()
    return concordance(truth.risk) - concordance(ours.risk), error


def _biases(data: Replicate) -> NDArray:
    """Of the mean risk by time 3, with a baseline from training risks and from held-out ones."""
    train = data.train
    model = model_spec(Survival, OVERFITTED).fit_sample(train, 0)
    own = model.predict(train.X)
    held_out = np.empty(len(own))
    for fold in stratified_folds(train.y["event"], 5, 0):
        risk = (
            model_spec(Survival, OVERFITTED).fit_sample(train.among(fold.kept), 0).predict(train.X)
        )
        held_out[fold.held_out] = risk[fold.held_out] - risk.mean() + own.mean()

    risk_sets = RiskSets(train.y["time"], train.y["event"], efron=False)
    new = model.predict(data.test.X)
    truth = data.truth.predictions(data.test.X, HORIZONS[:1]).probability
    curves = [CoxBaseline(risk_sets, each).survival(new, HORIZONS[:1]) for each in (own, held_out)]
    return np.array([(truth - curve).mean() for curve in curves])


def main() -> None:
    warnings.simplefilter("ignore")
    draws = [_draws(design) for design in DESIGNS.values()]
    print("| Model |", " | ".join(DESIGNS), "|")
    print("|---|" + "--:|" * len(DESIGNS))
    for label, model in MODELS.items():
        means = [np.mean([_shortfall(model, data) for data in each], axis=0) for each in draws]
        print(f"| {label} |", " | ".join(f"{gap:.3f}, {error:.3f}" for gap, error in means), "|")

    biases = np.array([_biases(each[0]) for each in draws])
    for label, column in zip(("training", "held-out"), biases.T, strict=True):
        print(f"\nBias in mean risk, from {label} risks: {column.min():.3f} to {column.max():.3f}")
