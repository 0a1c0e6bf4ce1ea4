"""Measures that are the same for every kind of outcome."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from simstudy.core.privacy import joined_groups
from simstudy.metrics.assessment import Assessment, Unavailable, chances
from simstudy.metrics.calibration import Deciles, decile_of
from simstudy.metrics.follow_up import undefined
from simstudy.metrics.measure import Measures, Variable


def register(measures: Measures, dims: tuple[str, ...], what: str) -> None:
    """`dims` are those of one patient's predicted probabilities, and `what` is their name."""
    errors = {
        "risk_error": "Absolute error in individual risk",
        "risk_rmse": "RMS error in individual risk",
    }
    variables = (Variable(name, label, dims, -np.inf) for name, label in errors.items())
    measures.register("risk_error", *variables, needs_truth=True)(risk_error)
    panel = Variable("panel_predicted", f"Predicted {what} of a fixed panel", (*dims, "patient"))
    measures.register("instability", panel, needs_truth=True)(instability)
    labels = {
        "estimate": "Estimated effect",
        "std_error": "Standard error of the effect",
        "p_value": "Two-sided p-value of the effect",
    }
    measures.register(
        "effects",
        *(Variable(name, label, ("effect",)) for name, label in labels.items()),
        needs_truth=True,
    )(effects)


def calibration_variables(what: str, dims: tuple[str, ...]) -> list[Variable]:
    labels = {
        "predicted": f"Predicted {what}",
        "observed": f"Observed {what}",
        "lower": f"Observed {what}, lower 95% limit",
        "upper": f"Observed {what}, upper 95% limit",
    }
    each_decile = [
        Variable(f"calibration_{part}", label, (*dims, "decile")) for part, label in labels.items()
    ]
    return [*each_decile, Variable("calibration_error", "Decile calibration error", dims, -np.inf)]


def by_decile(test: Assessment, ranking: NDArray, compare: Callable[[NDArray], Deciles]) -> Deciles:
    """`compare` takes each row's group. Real patients are never in groups of only a few."""
    decile = decile_of(ranking)
    group = decile if test.replicate.truth else joined_groups(decile, test.X.index)
    found = compare(group).shared_out(decile, group)
    return found if test.independent else found.bare()


def risk_error(test: Assessment) -> tuple[Any, ...]:
    error = chances(test.predicted) - chances(test.oracle)
    return np.abs(error).mean(axis=0), np.sqrt((error**2).mean(axis=0))


def instability(test: Assessment) -> np.ndarray:
    return chances(test.predict(test.truth.panel(), test.horizons)).T


def effects(test: Assessment) -> tuple[Any, ...]:
    if not (estimated := test.model.effects()):
        raise Unavailable("the model estimates no effect")
    X = test.replicate.train.X
    for name in (each for each in test.asked.effects if each not in X):  # a level of a factor
        if (X[name.partition("[")[0]].cat.codes > 0).all():
            undefined(f"no training patient has the reference level for {name}")
            estimated[name] = (np.nan, np.nan)
    pairs = [
        estimated.get(name)
        or [undefined(f"the model has no single, finite coefficient for {name}")] * 2
        for name in test.asked.effects
    ]
    estimate, error = np.array(pairs).T
    return estimate, error, 2 * ndtr(-np.abs(estimate / error))
