"""One core: the models on shapes of data that are far from the published design."""

import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from tools import (
    BOOSTING,
    TEST_ROWS,
    Case,
    figure,
    has_causes,
    peak_bytes,
    show_header,
    show_row,
    timed,
)

from simstudy import competing_outcome, models, survival_outcome


class Shape(NamedTuple):
    rows: int = 1_500
    covariates: int = 8
    levels: int = 0  # of each of two factors among the covariates
    tied: bool = False  # twelve distinct times, and covariates of a few dozen values
    event_share: float = 0.5


SHAPES = {
    "100 rows": Shape(100),
    "1,500": Shape(),
    "10,000": Shape(10_000),
    "100,000": Shape(100_000),
    "200 covariates": Shape(covariates=200),
    "Two factors of 50 levels": Shape(levels=50),
    "Heavy ties": Shape(tied=True),
    "5% events": Shape(event_share=0.05),
}
MODELS = {
    "Cox": models.Cox(),
    "Cox with splines": models.Cox(spline_df=3),
    "Logistic": models.Logistic(),
    "Weibull": models.WeibullRegression(),
    "Log-normal": models.LogNormalRegression(),
    "Log-logistic": models.LogLogisticRegression(),
    "Lasso": models.PenalisedCox(random_state=0),
    "Ridge": models.PenalisedCox(0, random_state=0),
    "Guided Cox": models.GuidedCox(random_state=0),
    "Survival forest": models.RandomSurvivalForest(random_state=0),
    "Binary forest": models.ClassificationForest(random_state=0),
    "Survival boosting": models.BoostedCox(**BOOSTING),
    "Binary boosting": models.BoostedLogistic(**BOOSTING),
    "Survival tree": models.SurvivalTree(random_state=0),
    "Binary tree": models.ClassificationTree(random_state=0),
    "Cox by periods": models.Cox(periods=3),
    "Forest, log-rank score": models.RandomSurvivalForest(random_state=0, split="logrank_score"),
    "Cause-specific Cox": models.ByCause(models.Cox()),
    "Fine-Gray": models.FineGray(),
    "Competing-risks forest": models.CompetingRisksForest(random_state=0),
    "Weibull by cause": models.ByCause(models.WeibullRegression()),
    "Boosting by cause": models.ByCause(models.BoostedCox(**BOOSTING)),
}


def draw(shape: Shape) -> Case:
    """A line, a product and a curve, with follow-up that ends at a share of events."""
    generator = np.random.default_rng(0)
    rows = shape.rows + TEST_ROWS
    values = generator.normal(size=(rows, shape.covariates))
    X = pd.DataFrame((5 * values).round() / 5 if shape.tied else values).add_prefix("x")
    risk = 0.6 * X["x0"] + 0.5 * X["x1"] * X["x2"] + 0.3 * X["x3"] ** 2
    for name in ("x4", "x5") if shape.levels else ():
        level = generator.integers(shape.levels, size=rows)
        X[name] = pd.Categorical(level)
        risk = risk + 0.3 * generator.normal(size=shape.levels)[level]
    death = generator.exponential(np.exp(-risk))
    end = np.quantile(death, shape.event_share)
    seen = 12 * np.minimum(death / end, 1)
    y = survival_outcome(np.ceil(seen) if shape.tied else seen, death <= end)
    return Case(X[: shape.rows], y[: shape.rows], X[shape.rows :], y[shape.rows :])


def with_causes(case: Case) -> Case:
    """Every third event becomes a competing one."""
    y, new_y = (
        competing_outcome(each["time"], np.where(each["event"].cumsum() % 3, 1, 2) * each["event"])
        for each in (case.y, case.new_y)
    )
    return case._replace(y=y, new_y=new_y)


def shapes() -> None:
    """CPU ms to fit, and to predict 4,000 rows; and the growth from 10,000 rows to 100,000."""
    cases = {name: draw(shape) for name, shape in SHAPES.items()}
    competing = {name: with_causes(case) for name, case in cases.items()}
    show_header("Model", *SHAPES, "Time, ×", "Memory, ×")
    for label, model in MODELS.items():
        own = competing if has_causes(model) else cases
        works = {name: partial(case.risks, clone(model)) for name, case in own.items()}
        with warnings.catch_warnings(action="ignore"):
            works["1,500"]()  # which compiles it
            small, large = peak_bytes(works["10,000"]), peak_bytes(works["100,000"])
            times = {name: 1000 * timed(work).seconds for name, work in works.items()}
        growth = times["100,000"] / times["10,000"], large / small
        show_row(label, *map(figure, [*times.values(), *growth]))
