"""What a study adds around a model: the pipeline, tuning, imputation and the adapters."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tools import published, show, timed

from simstudy import Scenario
from simstudy.models import Cox
from simstudy.models.catalogue import model_spec
from simstudy.outcomes.replicate import Replicate
from simstudy.study.seeds import Seeds

HORIZONS = np.array([3.0])
SURVIVAL_MODELS = {
    "Cox, in a pipeline": "cox",
    "forest": "forest",
    "forest, tuned over three sizes": {
        "kind": "forest",
        "tune": {"min_samples_split": [10, 30, 90]},
    },
    'forest, tune = "auto"': {"kind": "forest", "tune": "auto"},
    "scikit-survival's Cox": "sksurv.linear_model:CoxPHSurvivalAnalysis",
    "lifelines' Cox": "lifelines:CoxPHFitter",
}


def pipelines() -> None:
    """Fit 1,500 rows, unless it says otherwise, and predict 4,000."""
    data = published().source.prepare().draw(1, Seeds(1))
    Cox().fit(data.train.X, data.train.y).predict(data.test.X)  # which compiles it
    bare = timed(lambda: Cox().fit(data.train.X, data.train.y).predictions(data.test.X, [3]))
    show("Cox, bare", f"{bare.seconds * 1000:10,.1f} ms")
    for label, model in SURVIVAL_MODELS.items():
        _show_model(label, model, data)
    for impute in ("median", "multiple"):
        _show_model(f"Cox, {impute} imputation", {"kind": "cox", "impute": impute}, _gappy(data))
    for rows in (100, 1_500, 15_000):
        design = Scenario(
            outcome="binary", covariates=8, linear="x1 + x2*x3", n_train=rows, n_test=4_000
        )
        _show_model(f"SVM, {rows:,} rows", "svm", design.prepare().draw(1, Seeds(1)))


def _gappy(data: Replicate) -> Replicate:
    """Three covariates, each a fifth missing."""
    generator = np.random.default_rng(0)
    samples = []
    for sample in (data.train, data.test):
        gaps = generator.random(sample.X.shape) < 0.2
        gaps[:, 3:] = False
        samples.append(replace(sample, X=sample.X.mask(gaps), may_have_missing=True))
    return Replicate(*samples)


def _show_model(label: str, model: Any, data: Replicate) -> None:
    fit = partial(model_spec(data.train.outcome, model).fit_sample, data.train, seed=0)
    fit().predictions(data.test.X[:1], HORIZONS)  # which imports and compiles it
    seconds = timed(lambda: fit().predictions(data.test.X, HORIZONS)).seconds
    show(label, f"{seconds * 1000:10,.1f} ms")
