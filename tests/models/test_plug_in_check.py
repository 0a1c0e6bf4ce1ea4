"""A plug-in that misjudges its own training rows never has the status ok, and a sound one does."""

from pathlib import Path

import numpy as np
import pytest
from helpers import clinic, run, scenario, simulate
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sksurv.linear_model import CoxPHSurvivalAnalysis, IPCRidge
from sksurv.meta import Stacking

import simstudy
from simstudy import Scenario, Study
from simstudy.core.errors import Suspect
from simstudy.models import AalenJohansen, KaplanMeier
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Competing

SURVIVAL = scenario(n_train=400, nonlinearity=0.1)
BY_CAUSE = SURVIVAL.replace(competing={"baseline": {"kind": "exponential", "rate": 0.15}})
BINARY = Scenario(outcome="binary", prevalence=0.15, n_train=400, covariates=2, linear="x1")
DROPOUT = SURVIVAL.replace(
    n_train=3000, linear="x1", censoring={"dropout_rate": 0.3, "dropout_risk": "1.5*x1"}
)
LOGISTIC = "sklearn.linear_model:LogisticRegression"


class Undersampling(LogisticRegression):
    """It learns from as many rows of one class as of the other, as some libraries' models do."""

    def fit(self, X, y):
        rows = np.append(np.flatnonzero(y), np.flatnonzero(y == 0)[: np.count_nonzero(y)])
        return super().fit(X.iloc[rows], y[rows])


class CensorsTheOtherCause:
    def fit(self, X, y):
        self.model = KaplanMeier().fit(X, y[["event", "time"]])

    def predict_cumulative_incidence(self, X, times):
        return 1 - self.model.predict_survival(X, times)


class ReversedCurves:
    """Its scores are right, and so is its mean survival."""

    def fit(self, X, y):
        self.cox = simstudy.models.Cox().fit(X, y)

    def predict(self, X):
        return self.cox.predict(X)

    def predict_survival(self, X, times):
        return self.cox.predict_survival(-X, times)


def statuses(design, model):
    results = run(Study(design, {"m": model}, replicates=2))
    return set(results["status"].values.ravel()), " ".join(results["reason"].values.ravel())


@pytest.mark.parametrize(
    ("design", "model", "reason"),
    [
        (SURVIVAL, Undersampling(), "mean predicted risk is much higher"),
        (BINARY, Undersampling(), "mean predicted risk is much higher"),
        (BY_CAUSE, CensorsTheOtherCause(), "mean predicted risk is much higher"),
        (SURVIVAL, {"kind": "xgboost:XGBClassifier", "objective": "binary:logitraw"}, "much lower"),
        (SURVIVAL, RFE(IPCRidge(), n_features_to_select=3), "it ranks patients backwards"),
        (SURVIVAL, Stacking(IPCRidge(), [("cox", CoxPHSurvivalAnalysis())]), "backwards"),
        (SURVIVAL, ReversedCurves(), "its probabilities rank patients backwards"),
    ],
)
def test_an_unsound_plug_in_has_the_status_warning(design, model, reason):
    found, reasons = statuses(design, model)
    assert found == {"warning"}
    assert reason in reasons


@pytest.mark.parametrize(
    ("design", "model"),
    [
        (BINARY, LOGISTIC),
        (SURVIVAL, LOGISTIC),
        (BY_CAUSE, LOGISTIC),
        (BY_CAUSE, {"kind": CoxPHSurvivalAnalysis, "competing": "censor"}),
        (DROPOUT, CoxPHSurvivalAnalysis()),
        (SURVIVAL, "sksurv.svm:FastSurvivalSVM"),
        (
            SURVIVAL.replace(missing={"x2": {"share": 0.5, "risk": "3*x1"}}),
            {"kind": CoxPHSurvivalAnalysis, "impute": "complete_case"},
        ),
    ],
)
def test_a_sound_one_is_ok(design, model):
    assert statuses(design, model)[0] == {"ok"}


def test_the_findings_name_it():
    simstudy.run(Study(BINARY, {"mine": Undersampling()}, replicates=2), out="out", progress=False)
    findings = Path("out/report.md").read_text().partition("\n## ")[2].partition("\n## ")[0]
    assert "is suspect in 100% of its fits (on its own training rows" in findings


def test_a_kept_model_warns_too():
    with pytest.warns(Suspect, match="on its own training rows"):
        simstudy.fit(clinic(), Undersampling(), time="days", event="relapsed")


@pytest.mark.parametrize("seed", range(4))
def test_the_manuals_spline_fitter_of_lifelines_is_sound_on_times_in_days(seed):
    spline = {"baseline_estimation_method": "spline", "n_baseline_knots": 3}
    table = clinic(seed=seed)
    outcome = {"time": "days", "event": "relapsed"}
    theirs = simstudy.fit(table, {"kind": "lifelines:CoxPHFitter", **spline}, **outcome)
    ours = simstudy.fit(table, "cox", **outcome)
    error = theirs.predict_survival(table, [1825]) - ours.predict_survival(table, [1825])
    assert np.abs(error).mean() < 0.03


def test_times_that_a_fitter_of_lifelines_states_keep_their_unit():
    pieces = {"kind": "lifelines:PiecewiseExponentialRegressionFitter", "breakpoints": [1000]}
    table = clinic()
    model = simstudy.fit(table, pieces, time="days", event="relapsed")
    hazard = -np.log(model.predict_survival(table[:1], [0, 500, 1000, 1500, 2000])[0])
    first, second, third, fourth = np.diff(hazard)
    assert (first, third) == pytest.approx((second, fourth))
    assert second != pytest.approx(third)


class ReadsTheCauseFromEvent:
    def fit(self, X, y):
        self.model = AalenJohansen().fit(X, simstudy.competing_outcome(y["time"], y["event"]))

    version = "1"
    fit.__module__ = "comprisk.fine_gray"

    def predict_cumulative_incidence(self, X, times):
        return self.model.predict_cumulative_incidence(X, times)


def test_a_model_of_comprisk_is_given_the_cause_as_that_library_reads_it():
    train = simulate(BY_CAUSE)[1].train
    model = model_spec(Competing, ReadsTheCauseFromEvent()).fit_sample(train, seed=1)
    incidence = model.predict_cumulative_incidence(train.X[:1], [5]).item()
    assert incidence == pytest.approx(train.observed.aalen_johansen.at(5))
