"""Fits where censoring depends on the covariates or times are coarse, and the check of plug-ins."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rates import Hits, print_rates

from simstudy import Scenario, competing_outcome, survival_outcome
from simstudy.core.errors import Suspect
from simstudy.models import FineGray, WeibullRegression
from simstudy.models.catalogue import model_spec
from simstudy.study.seeds import Seeds

STUDIES = 1000
PLUG_IN_STUDIES = 50
Z = 1.959964
Generator = np.random.Generator

# When each patient would be censored, from an indicator and a normal covariate.
CENSORING: dict[str, Callable[[Generator, NDArray], NDArray]] = {
    "Independent": lambda generator, X: generator.exponential(3, len(X)),
    "An arm closes early": lambda generator, X: np.where(X[:, 0] == 1, 0.7, 4),
    "Dropout by the number": lambda generator, X: generator.exponential(2 * np.exp(-X[:, 1])),
    "Both": lambda generator, X: np.minimum(
        np.where(X[:, 0] == 1, 4, 1), generator.exponential(3 * np.exp(0.7 * X[:, 1]))
    ),
}
SUBDISTRIBUTION_EFFECTS = np.array([0.5, -0.4])


def _fine_gray_data(generator: Generator, design: str, rows: int) -> tuple[NDArray, NDArray]:
    """Fine and Gray's own mixture, under which their model is true."""
    X = np.column_stack([generator.integers(0, 2, rows), generator.normal(size=rows)])
    ratio = np.exp(X @ SUBDISTRIBUTION_EFFECTS)
    baseline_incidence = 1 - generator.random(rows) ** (1 / ratio)
    has_event = baseline_incidence < 0.3
    own = -np.log1p(-baseline_incidence.clip(max=0.3 - 1e-12) / 0.3)
    time = np.where(has_event, own, generator.exponential(0.5, rows))
    censored = CENSORING[design](generator, X)
    cause = np.where(time > censored, 0, np.where(has_event, 1, 2))
    return X, competing_outcome(np.minimum(time, censored), cause)


def _fine_gray(design: str) -> Hits:
    hits: dict[str, list[Any]] = {}
    for seed in range(STUDIES):
        X, y = _fine_gray_data(np.random.default_rng(seed), design, 2000)
        for weights in ("auto", "kaplan_meier"):
            model = FineGray(censoring_weights=weights).fit(X, y)
            errors = np.abs(model.coef_ - SUBDISTRIBUTION_EFFECTS) / model.standard_errors_
            for term, error in zip(("indicator", "number"), errors, strict=True):
                hits.setdefault(f"`{weights}`: the {term}", []).append(error < Z)
    return dict(hits)


def _weibull(step: float, rows: int) -> Hits:
    """The shape is 1.3, and the median for a patient at zero is 3 years."""
    hits: dict[str, list[Any]] = {}
    for seed in range(STUDIES):
        generator = np.random.default_rng(seed)
        X = generator.normal(size=(rows, 1))
        exact = 4 * (generator.exponential(size=rows) / np.exp(0.7 * X[:, 0])) ** (1 / 1.3)
        y = survival_outcome(np.ceil(exact.clip(max=6) / step) * step, exact < 6)
        for label, exact_times in (("By default", False), ("With `exact_times`", True)):
            model = WeibullRegression(exact_times=exact_times).fit(X, y)
            estimate, error, _ = model.effects()["x1"]
            hits.setdefault(f"{label}: coverage", []).append(abs(estimate - 0.7) < Z * error)
            risk = 1 - model.predict_survival([[0]], [1]).item()
            hits.setdefault(f"{label}: risk at one year", []).append(risk)
    return dict(hits)


BASE: dict[str, Any] = {
    "n_test": 50,
    "covariates": 5,
    "linear": "0.7*x1 + 0.4*x2",
    "nonlinear": "0.4*x1*x3",
    "baseline": {"kind": "weibull", "rate": 0.05, "shape": 1.4},
    "censoring": {"dropout_rate": 0.05, "follow_up": 8},
}
PLUG_IN_DESIGNS = {
    "100 rows": BASE | {"n_train": 100},
    "1,000 rows": BASE | {"n_train": 1000},
    "Rare events": BASE | {"n_train": 1000, "event_risk": {"risk": 0.04, "by": 8}},
    "Dependent dropout": BASE
    | {"n_train": 1000, "censoring": {"dropout_rate": 0.15, "dropout_risk": "x1", "follow_up": 8}},
    "Competing risks": BASE | {"n_train": 500, "competing": {"linear": "0.5*x2"}},
}
XGBOOST = {"kind": "xgboost:XGBRegressor", "max_depth": 2, "n_estimators": 30}
PLUG_INS: dict[str, Any] = {
    "scikit-survival's Cox": "sksurv.linear_model:CoxPHSurvivalAnalysis",
    "Its forest": {"kind": "sksurv.ensemble:RandomSurvivalForest", "n_estimators": 10},
    "lifelines' Weibull": "lifelines:WeibullAFTFitter",
    "XGBoost's Cox": XGBOOST | {"objective": "survival:cox"},
    "Logistic regression over periods": "sklearn.linear_model:LogisticRegression",
    "LightGBM over periods": {"kind": "lightgbm:LGBMClassifier", "n_estimators": 30},
}


def _plug_ins(fields: dict[str, Any]) -> Hits:
    simulation = Scenario(**fields).prepare()
    specs = {name: model_spec(simulation.outcome, each) for name, each in PLUG_INS.items()}
    hits: dict[str, list[Any]] = {name: [] for name in specs}
    for replicate in range(1, PLUG_IN_STUDIES + 1):
        train = simulation.draw(replicate, Seeds(1)).train
        for name, spec in specs.items():
            with warnings.catch_warnings(record=True, action="always") as caught:
                spec.fit_sample(train, replicate)
            hits[name].append(any(each.category is Suspect for each in caught))
    return dict(hits)


def main() -> None:
    warnings.simplefilter("ignore")
    print("Coverage of Fine-Gray regression's 95% intervals\n")
    print_rates({design: _fine_gray(design) for design in CENSORING})
    print(f"\nWeibull regression, where the true risk is {-100 * np.expm1(-(4**-1.3)):.1f}%\n")
    steps = {"Years": 1, "Quarters": 1 / 4, "Months": 1 / 12}
    sizes = [(name, step, rows) for name, step in steps.items() for rows in (100, 2000)]
    print_rates({f"{name}, {rows:,} rows": _weibull(step, rows) for name, step, rows in sizes})
    print("\nSound plug-ins that get a warning\n")
    print_rates({name: _plug_ins(fields) for name, fields in PLUG_IN_DESIGNS.items()})
