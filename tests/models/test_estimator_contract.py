"""Every estimator, and every pipeline that a study scores, in the hands of other libraries."""

import inspect
import pickle
import pkgutil
import warnings
from importlib import import_module

import numpy as np
import pytest
from helpers import gbsg2
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv import metrics as theirs

from simstudy import InputError, models
from simstudy.core.errors import Note
from simstudy.models.base import TabularEstimator
from simstudy.models.catalogue import model_spec
from simstudy.models.continuous import ContinuousModel
from simstudy.models.interface import BinaryModel, CompetingModel, SurvivalModel
from simstudy.outcomes import Binary, Survival
from simstudy.outcomes.sample import Sample

TIMES = np.array([400.0, 800.0, 1200.0])
FOLD = [next(KFold(3, shuffle=True, random_state=0).split(np.arange(300)))]


def cohort():
    """Its outcome's fields are not named as ours are."""
    X, y = gbsg2()
    return X.iloc[:300][["age", "pnodes", "progrec", "horTh=yes"]], y[:300]


def estimators(base):
    """One of each public subclass in the package, made quick and repeatable."""
    found = {}
    for module in pkgutil.walk_packages(models.__path__, "simstudy.models."):
        for name, kind in inspect.getmembers(import_module(module.name), inspect.isclass):
            is_ours = issubclass(kind, base) and issubclass(kind, TabularEstimator)
            if is_ours and not inspect.isabstract(kind) and name[0] != "_":
                quick = {"n_estimators": 20, "random_state": 0}
                taken = quick.keys() & kind().get_params().keys()
                found[name] = kind(**{setting: quick[setting] for setting in taken})
    return found


def pipelines(outcome, y, **specs):
    """As a study builds them for a table that may have gaps."""
    train = Sample(cohort()[0], outcome.read(y), may_have_missing=True)
    return {
        f"{outcome.name} pipeline: {name}": model_spec(outcome, spec)
        .prepare(outcome)
        .pipeline(train, seed=0)
        for name, spec in specs.items()
    }


SURVIVAL_MODELS = estimators(SurvivalModel) | pipelines(
    Survival,
    cohort()[1],
    terms={
        "kind": "cox",
        "terms": ["age", "log(pnodes)", "`horTh=yes`"],
        "screen": {"outliers": 0.02},
    },
    tuned={"kind": "cox", "tune": {"spline_df": [1, 2]}, "folds": 2},
    imputed={"kind": "cox", "impute": "multiple", "tune": {"ties": ["efron"]}, "folds": 2},
    scikit_survival="sksurv.linear_model:CoxPHSurvivalAnalysis",
    lifelines="lifelines:CoxPHFitter",
    xgboost_cox={"kind": "xgboost:XGBRegressor", "objective": "survival:cox", "n_estimators": 5},
    xgboost_aft={"kind": "xgboost:XGBRegressor", "objective": "survival:aft", "n_estimators": 5},
    periods="sklearn.linear_model:LogisticRegression",
)
CLASSIFIERS = estimators(BinaryModel) | pipelines(
    Binary,
    cohort()[1]["cens"],
    tuned={"kind": "logistic", "tune": {"spline_df": [1, 2]}, "folds": 2},
    imputed={"kind": "logistic", "impute": "multiple"},
    scikit_learn="qda",
)


def test_every_public_estimator_is_found():
    public = {name: getattr(models, name) for name in models.__all__ if name != "inspection"}
    others = {
        name for name, kind in public.items() if issubclass(kind, CompetingModel | ContinuousModel)
    }
    assert public.keys() - others - {"ModelPipeline"} <= {*SURVIVAL_MODELS, *CLASSIFIERS}


@pytest.mark.parametrize("name", SURVIVAL_MODELS)
def test_a_survival_model_can_be_cloned_pickled_and_called_on_new_rows(name):
    X, y = cohort()
    model = clone(SURVIVAL_MODELS[name])
    for method in (model.predict, model.predict_survival_function):
        with pytest.raises(NotFittedError):
            method(X)
    assert model.fit(X, y) is model
    risk = model.predict(X)
    survival = model.predict_survival(X, TIMES)
    assert_array_equal(clone(model).fit(X, y).predict(X), risk)
    assert_allclose(model.predict(X.to_numpy()), risk)

    kept = pickle.loads(pickle.dumps(model))
    new_rows = X.iloc[[7, 3], ::-1].assign(note="not a covariate")
    assert_allclose(kept.predict_survival(new_rows, TIMES), survival[[7, 3]])
    with pytest.raises(InputError, match="lacks the column 'age'"):
        kept.predict(new_rows.drop(columns="age"))
    expected = theirs.concordance_index_censored(y["cens"], y["time"], risk, tied_tol=0)[0]
    assert kept.score(X, y) == pytest.approx(expected)


@pytest.mark.parametrize("name", SURVIVAL_MODELS)
def test_a_survival_model_gives_scikit_survivals_curves(name):
    X, y = cohort()
    model = clone(SURVIVAL_MODELS[name]).fit(X, y)
    rows = X[:4]
    times = np.append(0, model.unique_times_[[1, 50, -1]])
    survival = model.predict_survival(rows, times)
    assert_allclose([curve(times) for curve in model.predict_survival_function(rows)], survival)
    hazards = [curve(times) for curve in model.predict_cumulative_hazard_function(rows)]
    assert_allclose(np.exp(-np.array(hazards)), survival)
    assert_allclose(
        model.predict_survival_function(rows, return_array=True),
        model.predict_survival(rows, model.unique_times_),
    )


@pytest.mark.parametrize("name", SURVIVAL_MODELS)
def test_scikit_survivals_scorers_search_over_a_survival_model(name):
    X, y = cohort()
    y = y.copy()
    y["cens"] &= y["time"] < 1800  # its weights need training rows beyond every test event
    y["time"] = np.minimum(y["time"], 1800)
    ((train, test),) = FOLD
    model = SURVIVAL_MODELS[name]
    fitted = clone(model).fit(X.iloc[train], y[train])
    risk = fitted.predict(X.iloc[test])
    times = fitted.unique_times_[np.searchsorted(fitted.unique_times_, TIMES)]
    survival = fitted.predict_survival(X.iloc[test], times)
    outcomes = y[train], y[test]
    expected = [
        theirs.concordance_index_ipcw(*outcomes, risk, tau=1500)[0],
        theirs.cumulative_dynamic_auc(*outcomes, risk, times)[1],
        -theirs.integrated_brier_score(*outcomes, survival, times),
    ]
    scorers = [
        theirs.as_concordance_index_ipcw_scorer(model, tau=1500),
        theirs.as_cumulative_dynamic_auc_scorer(model, times),
        theirs.as_integrated_brier_score_scorer(model, times),
    ]
    grid = {f"estimator__{key}": [value] for key, value in model.get_params(deep=False).items()}
    searches = [GridSearchCV(scorer, grid, cv=FOLD, refit=False) for scorer in scorers]
    assert_allclose([search.fit(X, y).best_score_ for search in searches], expected)


@pytest.mark.parametrize("name", SURVIVAL_MODELS)
def test_only_a_parametric_model_speaks_of_times_beyond_follow_up(name):
    X, y = cohort()
    model = clone(SURVIVAL_MODELS[name]).fit(X, y)
    last = y["time"].max()
    with warnings.catch_warnings(action="ignore", category=Note):
        at_last, later = model.predict_survival(X, [last, 10 * last]).T
    assert np.isfinite(at_last).all()
    if getattr(model, "extrapolates", False):
        assert (later < at_last).all()
    else:
        assert_array_equal(later, np.where(at_last > 0, np.nan, 0))


@pytest.mark.parametrize("name", [*SURVIVAL_MODELS, *CLASSIFIERS])
def test_a_mistyped_level_is_refused(name):
    X, y = cohort()
    X = X.assign(**{"horTh=yes": X["horTh=yes"].map({0: "none", 1: "tamoxifen"})})
    model = clone((SURVIVAL_MODELS | CLASSIFIERS)[name])
    model.fit(X, y["cens"] if name in CLASSIFIERS else y)
    with pytest.raises(InputError, match=r"level 'Tamoxifen'.*Did you mean 'tamoxifen'"):
        model.predict(X[:1].assign(**{"horTh=yes": "Tamoxifen"}))


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_keeps_scikit_learns_contract(name):
    X, y = cohort()
    event = y["cens"].astype(int)
    ((train, test),) = FOLD
    model = clone(CLASSIFIERS[name])
    assert is_classifier(model)
    with pytest.raises(NotFittedError):
        model.predict(X)
    search = GridSearchCV(model, {}, cv=FOLD, scoring="roc_auc", refit=False).fit(X, event)

    kept = pickle.loads(pickle.dumps(model.fit(X.iloc[train], event[train])))
    new_rows = X.iloc[test, ::-1].assign(note="not a covariate")
    probability = kept.predict_proba(new_rows)
    assert_allclose(probability.sum(axis=1), 1)
    assert search.best_score_ == pytest.approx(roc_auc_score(event[test], probability[:, 1]))
    assert_array_equal(kept.predict(new_rows), kept.classes_[probability.argmax(axis=1)])
    assert kept.score(new_rows, event[test]) == np.mean(kept.predict(new_rows) == event[test])


def test_an_estimator_ends_scikit_learns_own_pipeline():
    X, y = cohort()
    scaled = make_pipeline(StandardScaler(), models.Cox()).fit(X, y)
    assert scaled.score(X, y) == pytest.approx(models.Cox().fit(X, y).score(X, y))
