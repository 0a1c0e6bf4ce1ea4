import numpy as np
import pandas as pd
import pytest
from helpers import gbsg2, run, scenario, simulate, study
from sklearn.model_selection import cross_val_predict

from simstudy import InputError
from simstudy.metrics import brier
from simstudy.models import Cox, Logistic
from simstudy.models.catalogue import kinds_of, model_spec
from simstudy.outcomes import Binary, Survival
from simstudy.outcomes.folds import stratified_folds
from simstudy.outcomes.sample import Sample


class Exaggerated:
    """Cox's ranking, with its log hazard ratios multiplied."""

    def __init__(self, factor=1):
        self.factor = factor

    def fit(self, X, y):
        self.cox = Cox().fit(X, y)

    def predict(self, X):
        return self.cox.predict(X)

    def predict_survival(self, X, times):
        baseline = self.cox.baseline_cumulative_hazard(times)
        return np.exp(-np.outer(np.exp(self.factor * self.predict(X)), baseline))


def tuned(train, **fields):
    return model_spec(train.outcome, fields).fit_sample(train, seed=0)["tune"]


def training_data(**changes):
    return simulate(scenario(**{"nonlinearity": 0, "n_train": 400} | changes))[1].train


@pytest.mark.parametrize(
    "score, chosen", [(None, 1), ("integrated_brier", 1), ("log_loss", 1), ("c_index", 3)]
)
def test_a_proper_score_tells_apart_models_that_rank_alike(score, chosen):
    tuner = tuned(training_data(), model=Exaggerated, tune={"factor": [3, 0.2, 1]}, tune_by=score)
    assert tuner.best_estimator_["fit"].model.factor == chosen


def test_a_model_that_only_ranks_is_tuned_by_concordance():
    ranker = {"kind": "user_models:FirstColumn", "tune": {"sign": [-1, 1]}}
    tuner = tuned(training_data(), **ranker)
    assert (tuner.scoring_, tuner.best_estimator_["fit"].model.sign) == ("c_index", 1)
    with pytest.raises(InputError, match="only ranks patients"):
        tuned(training_data(), **ranker, tune_by="integrated_brier")


def test_the_binary_scores_are_scikit_learns():
    from sklearn.metrics import brier_score_loss, log_loss

    X, y = gbsg2()
    event = y["cens"]
    folds = stratified_folds(event, 5, 0)
    held_out = cross_val_predict(Logistic(), X, event, cv=folds, method="predict_proba")[:, 1]
    for score, theirs in [("brier", brier_score_loss), ("log_loss", log_loss)]:
        fields = {"kind": "logistic", "tune": {"interactions": [False]}, "tune_by": score}
        tuner = tuned(Sample(X, Binary.read(event)), **fields)
        assert tuner.scores_[0] == pytest.approx(theirs(event, held_out))


def test_the_survival_score_is_the_mean_of_the_brier_scores():
    train = training_data()
    time, event = train.y["time"], train.y["event"]
    deciles = np.quantile(time[event], np.linspace(0.1, 0.9, 9))
    survival = np.empty((len(time), 9))
    for kept, held_out in stratified_folds(event, 5, 0):
        cox = Cox().fit(train.X.iloc[kept], train.y[kept])
        survival[held_out] = cox.predict_survival(train.X.iloc[held_out], deciles)
    by_time = [brier(time, event, *each) for each in zip(survival.T, deciles, strict=True)]
    tuner = tuned(train, kind="cox", tune={"ties": ["efron"]})
    assert tuner.scores_[0] == pytest.approx(np.mean(by_time))


def test_a_grid_may_vary_the_covariates():
    tuner = tuned(training_data(), kind="cox", tune={"covariates": [["x4"], ["x1", "x2"]]})
    assert set(tuner.effects()) == {"x1", "x2"}


def test_a_level_of_one_row_fails_no_inner_fold():
    train = training_data()
    X = train.X.assign(centre=["rare", *["a", "b", "a"] * 133])
    tuner = tuned(
        Sample(X, Survival.read(train.y)), kind="forest", n_estimators=5, tune={"n_cuts": [1]}
    )
    assert np.isfinite(tuner.scores_).all()


def test_an_automatic_grid_spares_a_stated_setting_and_fits_the_whole_forest():
    tuner = tuned(training_data(), kind="forest", tune="auto", max_features=2, n_estimators=101)
    forests = [candidate["fit"] for candidate in tuner.candidates]
    assert {(each.max_features, each.n_estimators) for each in forests} == {(2, 101)}
    assert len({each.min_samples_split for each in forests}) == len(forests) > 1


@pytest.mark.parametrize("outcome", [Survival, Binary])
@pytest.mark.parametrize("rows, covariates", [(12, 1), (500, 8), (10**5, 200)])
def test_every_automatic_grid_is_small_and_valid(outcome, rows, covariates):
    schema = {f"x{number}": None for number in range(covariates)}
    for kind in kinds_of(outcome).keys() - {
        "custom",
        "equation",
        "function",
        "logrank",
        "maxcombo",
    }:
        grid = model_spec(outcome, kind).auto_grid(rows, covariates)
        assert np.prod([len(values) for values in grid.values()]) <= 12
        model_spec(outcome, {"kind": kind, "tune": grid or None}).check(schema)


def test_a_model_with_nothing_to_tune_is_left_as_it_is():
    models = {"plain": "cox", "auto": {"kind": "cox", "tune": "auto"}}
    plain, auto = run(study(models=models, replicates=1))["c_index"].values
    assert plain == auto


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"tune": "yes"}, 'm.tune: should be "auto", or a table'),
        ({"tune": {"ties": []}}, "m.tune.ties: "),
        ({"tune": {"impute": ["median"]}}, "m.tune.impute: is not a setting that can be tuned"),
        ({"tune": "auto", "tune_by": "auc"}, "m.tune_by: a survival outcome has no score 'auc'"),
        ({"tune_by": "log_loss"}, "m.tune_by: .* needs tune too"),
        ({"spline_df": 2, "tune": {"spline_df": [1, 3]}}, "m.spline_df: is both stated and tuned"),
        ({"impute": "mean"}, "m.impute: should be 'multiple', 'median' or 'complete_case'"),
        ({"kind": "user_models:FirstColumn", "tune": "auto"}, "no automatic grid"),
        ({"kind": "lifelines:CoxPHFitter", "strata": ["x11"]}, "m.strata: unknown covariate"),
    ],
)
def test_a_bad_field_is_refused_before_any_work(fields, message):
    with pytest.raises(InputError, match=message):
        study(models={"m": {"kind": "cox"} | fields})


@pytest.mark.parametrize(
    ("model", "setting", "values", "chosen"),
    [("forest", "min_samples_split", [400, 30], 30), ("boosting", "max_depth", [1, 3], 3)],
)
def test_a_model_that_validates_itself_finds_an_interaction(model, setting, values, chosen):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(500, 2)), columns=["a", "b"])
    y = Survival(generator.exponential(np.exp(-X["a"] * X["b"])), generator.random(500) < 0.8)

    def tuner(response, **settings):
        spec = model_spec(Survival, {"kind": model, "tune": {setting: values}, **settings})
        return spec.fit_sample(Sample(X, response), 0)[-1]

    within, in_folds = tuner(y), tuner(y.clustered(np.arange(500) // 2))
    assert getattr(within.best_estimator_[-1], setting) == chosen
    assert 0 < abs(within.scores_ - in_folds.scores_).max() < 0.01
