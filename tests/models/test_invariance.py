"""Predictions must not depend on how a table happens to be written, for any kind and outcome.

The kinds come from the registry, so a new one is tested as soon as it is registered.
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from simstudy import InputError
from simstudy.models.catalogue import kinds_of, model_spec
from simstudy.models.kind import Change
from simstudy.outcomes import OUTCOMES, Survival
from simstudy.outcomes.sample import Sample

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = 300
SEEDS = (4, 16)  # a few settle most cases, but a lasso may take the same penalty with all of them
ROUNDING = np.array([1e-5, 1e-3])  # in a probability, as the penalised fits converge; and in a rank


@dataclass(frozen=True)
class Table:
    """Training rows, and the new patients and times for which a model is asked."""

    X: pd.DataFrame
    time: np.ndarray
    cause: np.ndarray
    new: pd.DataFrame
    horizons: np.ndarray
    starts: str | None = None  # "entry" or "left": each row has one, at a share of its time
    shares: np.ndarray = None

    def with_covariates(self, change):
        return replace(self, X=change(self.X), new=change(self.new))

    def sample(self, outcome):
        cause = self.cause if outcome.name == "competing" else self.cause == 1
        fields = {"time": self.time, "event": cause, "y": np.log(self.time)}
        further = {self.starts: self.time * self.shares} if self.starts else {}
        return Sample(self.X, outcome(*(fields[x] for x in outcome.fields), **further))


def patients(generator, rows):
    return pd.DataFrame(
        {
            "age": generator.normal(60, 10, rows).round(),
            "marker": generator.lognormal(0, 0.5, rows),
            "year": generator.integers(0, 4, rows).astype(float),
            "stage": pd.Categorical(generator.choice(["a", "b", "c"], rows, p=[0.5, 0.3, 0.2])),
            "arm": pd.Categorical(np.resize(["control", "treated"], rows)),
        }
    )


@cache
def cohort(step, starts=None):
    """Times are rounded up to a step. Dropout depends on the arm."""
    generator = np.random.default_rng(0)
    X = patients(generator, ROWS)
    treated = X["arm"] == "treated"
    risk = 0.05 * (X["age"] - 60) + np.log(X["marker"]) + 0.8 * (X["stage"] == "b") - 0.5 * treated
    rates = [0.03 + 0.12 * treated, 0.15 * np.exp(risk), 0.08 * np.exp(0.2 * X["year"])]
    waits = generator.exponential(1 / np.array(rates))
    time = np.minimum(np.ceil(waits.min(axis=0) / step) * step, 8)
    cause = np.where(waits.min(axis=0) < 8, waits.argmin(axis=0), 0)
    new, shares = patients(generator, 100), generator.choice([0, 0.31, 0.73], ROWS)
    return Table(X, time, cause, new, np.array([1.0, 3.0, 5.0]), starts, shares)


def with_rows_sorted(table):
    """By arm and status, as a real export may be, which a rule for ties must not notice."""
    order = np.lexsort([-table.X["age"], table.cause, table.X["arm"].cat.codes])
    X = table.X.iloc[order].reset_index(drop=True)
    columns = {name: getattr(table, name)[order] for name in ("time", "cause", "shares")}
    return replace(table, X=X, **columns)


def with_levels_renamed(X):
    """The new names sort in another order, so another level is the reference."""
    names = {"a": "y", "b": "x", "c": "z", "control": "without", "treated": "with"}
    return X.assign(**{x: pd.Categorical(X[x].astype(str).map(names)) for x in ("stage", "arm")})


def with_early_leaver(table):
    """Censored before any event, and with a value that was mistyped."""
    X = pd.concat([table.X, table.X[:1].assign(marker=65_000.0)], ignore_index=True)
    time = np.append(table.time, table.time.min() / 2)
    cause, shares = np.append(table.cause, 0), np.append(table.shares, 0)
    return replace(table, X=X, time=time, cause=cause, shares=shares)


CHANGES = {
    Change.ROW_ORDER: with_rows_sorted,
    Change.COLUMN_ORDER: lambda table: table.with_covariates(lambda X: X[X.columns[::-1]]),
    Change.COVARIATE_ORIGIN: lambda table: table.with_covariates(
        lambda X: X.assign(year=X["year"] + 2016, age=X["age"] - 60, marker=X["marker"] + 1e4)
    ),
    Change.COVARIATE_UNIT: lambda table: table.with_covariates(
        lambda X: X.assign(age=X["age"] * 365.25, marker=X["marker"] * 1e-6)
    ),
    Change.TIME_UNIT: lambda table: replace(
        table, time=table.time * 365.25, horizons=table.horizons * 365.25
    ),
    Change.LEVEL_NAMES: lambda table: table.with_covariates(with_levels_renamed),
    Change.EARLY_LEAVER: with_early_leaver,
}
OF_TIMES = {Change.TIME_UNIT, Change.EARLY_LEAVER}

# Each kind is tried with its defaults, and then with each of these whose fields it has.
VARIANTS = {
    "flexible": {"spline_df": 3, "interactions": True},
    "stated_penalty": {"penalty": 0.02, "spline_df": 3, "interactions": True},
    "strata": {"strata": ["stage"]},
    "periods": {"periods": 3},
    "unpruned": {"prune": "none"},
    "cox_leaves": {"leaf_model": "cox"},
    "screened": {"ties": "efron", "screen": {"correlation": 0.05, "outliers": 0.05}},
}
QUICK = {
    "n_estimators": 50,
    "n_networks": 2,
    "of": [{"kind": "boosting", "n_estimators": 20}, {"kind": "forest", "n_estimators": 20}],
}

# The kind `custom` has no defaults. Each of these goes through another adapter.
XGBOOST = {"kind": "xgboost:XGBRegressor", "max_depth": 2, "n_estimators": 20}
TIMED_PLUG_INS = {
    "xgboost_cox": XGBOOST | {"objective": "survival:cox"},
    "xgboost_aft": XGBOOST | {"objective": "survival:aft"},
    "lifelines_cox": {"kind": "lifelines:CoxPHFitter"},
    "classifier": {"kind": "sklearn.linear_model:LogisticRegression", "C": 1e9, "tol": 1e-9},
}
PLUG_INS = {
    "binary": {"classifier": {"kind": "sklearn.discriminant_analysis:LinearDiscriminantAnalysis"}},
    "continuous": {"regressor": {"kind": make_pipeline(StandardScaler(), LinearRegression())}},
}


def models_of(outcome):
    for kind, spec in kinds_of(outcome).items():
        if kind == "custom":
            yield from PLUG_INS.get(outcome.name, TIMED_PLUG_INS).items()
        elif spec.predicts and spec.is_fitted and spec.learns:
            fields = spec.model_fields.keys()
            usual = {"kind": kind} | {name: QUICK[name] for name in QUICK.keys() & fields}
            if kind == "kaplan_meier" and "competing" in fields:
                usual["competing"] = "censor"
            yield kind, usual
            for name, settings in VARIANTS.items():
                if settings.keys() <= fields:
                    yield f"{kind}-{name}", usual | settings


def cases():
    for outcome in OUTCOMES.values():
        steps = {"days": 1 / 365, "years": 1} if "time" in outcome.fields else {"": 1 / 365}
        for (name, settings), (unit, step) in product(models_of(outcome), steps.items()):
            yield pytest.param(
                outcome, settings, (step,), id=f"{outcome.name}-{name}-{unit}".strip("-")
            )
    for (name, settings), starts in product(models_of(Survival), ("entry", "left")):
        recording = cohort(1 / 365, starts).sample(Survival).response.recording
        with suppress(InputError):
            model_spec(Survival, settings).suited_to(Survival, recording)
            if name.partition("-")[2] in ("", "strata", "periods", "cox_leaves"):
                yield pytest.param(Survival, settings, (1 / 365, starts), id=f"{name}-{starts}")


def predictions(spec, table, outcome, seed):
    """The probabilities, and the patients' ranks as shares."""
    model = spec.fit_sample(table.sample(outcome), seed)
    risk, probability = model.predictions(table.new, table.horizons)
    spread = np.ptp(risk) or 1
    probability = risk if probability is None else probability  # which is a continuous mean
    return probability, rankdata(np.round((risk - risk.min()) / spread, 9)) / len(risk)


def mean_distance(pairs):
    """Between the probabilities, and between the ranks."""
    distances = [[np.abs(a - b).mean() for a, b in zip(*pair, strict=True)] for pair in pairs]
    return np.mean(distances, axis=0)


def is_within_seeds(before, after):
    """Whether fits to two tables differ little more than fits to one table with other seeds."""
    by_seed = mean_distance([*combinations(before, 2), *combinations(after, 2)])
    return (mean_distance(product(before, after)) <= 1.5 * by_seed + ROUNDING).all()


@pytest.mark.parametrize(("outcome", "settings", "times"), list(cases()))
def test_predictions_do_not_depend_on_how_the_table_is_written(outcome, settings, times):
    spec = model_spec(outcome, settings)
    excused = set() if str(settings["kind"]).startswith("lifelines") else set(spec.sensitive_to)
    if "time" not in outcome.fields:
        excused |= OF_TIMES

    @cache
    def fit(change, seed):
        table = CHANGES[change](cohort(*times)) if change else cohort(*times)
        return predictions(spec, table, outcome, seed)

    def is_harmless(change):
        if (mean_distance([(fit(None, 0), fit(change, 0))]) <= ROUNDING).all():
            return True
        return any(
            is_within_seeds(
                *([fit(each, seed) for seed in range(seeds)] for each in (None, change))
            )
            for seeds in SEEDS
        )

    assert [
        change.value for change in Change if not (change in excused or is_harmless(change))
    ] == []


@pytest.mark.parametrize("outcome", OUTCOMES.values(), ids=str)
def test_a_kind_that_lacks_a_property_says_why(outcome):
    for spec in kinds_of(outcome).values():
        assert all(len(reason.split()) > 5 for reason in spec.sensitive_to.values())
