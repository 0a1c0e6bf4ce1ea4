"""Delayed entry, start-stop rows, landmarks and intervals: against R, and in every kind."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import DATA

import simstudy
from simstudy import InputError, competing_outcome, interval_outcome, survival_outcome
from simstudy.core.errors import Note
from simstudy.kernels.regression.cox import RiskSets
from simstudy.kernels.trees.losses import CoxLoss
from simstudy.models import (
    AalenJohansen,
    Cox,
    KaplanMeier,
    LogLogisticRegression,
    LogNormalRegression,
    PenalisedCox,
    RandomSurvivalForest,
    RoystonParmar,
    WeibullRegression,
)
from simstudy.models.catalogue import kinds_of, model_spec
from simstudy.models.linear.exponential import ExponentialRegression
from simstudy.outcomes import Competing, Survival
from simstudy.outcomes.history import from_entry
from simstudy.outcomes.sample import Sample

R = json.loads((DATA / "entry.json").read_text())
TABLE = pd.read_csv(DATA / "entry.csv")
X = TABLE[["age", "marker"]]
LATE = survival_outcome(TABLE["time"], TABLE["event"], TABLE["entry"])
ENDS = interval_outcome(TABLE["left"], TABLE["right"])
PATIENT, TIMES = pd.DataFrame({"age": [60], "marker": [0.5]}), [2, 5, 8]
PARAMETRIC = {
    "weibull": WeibullRegression,
    "lognormal": LogNormalRegression,
    "loglogistic": LogLogisticRegression,
    "exponential": ExponentialRegression,
    "royston_parmar": RoystonParmar,
}
ROLES = {"entry": "entry", "time": "time", "event": "event"}


def close(found, expected, tolerance=1e-6):
    np.testing.assert_allclose(np.ravel(found), expected, rtol=0, atol=tolerance)


def agrees(effects, reference):
    close([each.estimate for each in effects.values()], reference["coef"])
    close([each.std_error for each in effects.values()], reference["se"])


def start_stop():
    """A row before each patient's graft, and one after it."""
    graft = TABLE["graft_at"].clip(TABLE["entry"], TABLE["time"])
    before = TABLE.assign(time=graft, event=TABLE["event"] * (graft == TABLE["time"]), graft=0)
    rows = pd.concat([before, TABLE.assign(entry=graft, graft=1)]).query("entry < time")
    return rows[["id", "entry", "time", "event", "age", "graft"]].sample(frac=1, random_state=0)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_cox_with_entry_equals_r(ties):
    agrees(Cox(ties=ties).fit(X, LATE).effects(), R[ties])


def test_cox_with_entry_and_strata_or_clusters_equals_r():
    stratified = Cox(strata=["stage"]).fit(TABLE[["age", "marker", "stage"]], LATE)
    agrees(stratified.effects(), R["strata"])
    robust = Cox().fit(X, LATE, TABLE["id"] % 40).effects()
    close([x.std_error * np.sqrt(39 / 40) for x in robust.values()], R["clusters"]["se"])


def test_curves_with_entry_equal_r():
    close(Cox().fit(X, LATE).predict_survival(PATIENT, TIMES), R["cox_survival"])
    model = KaplanMeier().fit(X, LATE)
    close(model.predict_survival(PATIENT, TIMES), R["kaplan_meier"])
    variance = model.variance_of_sum(PATIENT, np.array([5.0]), np.ones((1, 1)))
    close(np.sqrt(variance), R["greenwood"][1])
    causes = AalenJohansen().fit(X, competing_outcome(*TABLE[["time", "cause", "entry"]].T.values))
    close(causes.predict_cumulative_incidence(PATIENT, TIMES), R["aalen_johansen"])


def test_a_kept_model_counts_from_the_entry_of_a_row_that_has_one():
    model = simstudy.fit(TABLE, "cox", covariates=["age", "marker"], **ROLES)
    close(model.predict_survival(PATIENT, TIMES), R["cox_survival"])
    close(model.predict_survival(PATIENT.assign(entry=3.5), [1.5, 4.5]), R["cox_from_three"])


def test_the_log_rank_test_with_entry_is_coxs_score_test():
    response = Survival(TABLE["time"] + TABLE["id"] / 1000, TABLE["event"], entry=TABLE["entry"])
    score, variance = (
        model_spec(Survival, "logrank").apply(Sample(TABLE, response), 0).scores("old")
    )
    close(score**2 / variance, R["score_test"])


def test_start_stop_rows_and_a_landmark_equal_r():
    agrees(simstudy.fit(start_stop(), "cox", group="id", **ROLES).effects(), R["start_stop"])
    at_four = simstudy.fit(start_stop(), "cox", group="id", landmarks=[4], **ROLES)
    agrees(at_four.effects(), R["landmark"])


@pytest.mark.parametrize("name", PARAMETRIC)
def test_parametric_models_with_entry_equal_flexsurv(name):
    model = PARAMETRIC[name](exact_times=True).fit(X, LATE)
    close(model.log_likelihood_, R["truncated"][name]["loglik"])
    close(model.predict_survival(PATIENT, TIMES), R["truncated"][name]["survival"])


@pytest.mark.parametrize("name", PARAMETRIC)
def test_parametric_models_of_intervals_and_exact_times_equal_r(name):
    model, reference = PARAMETRIC[name]().fit(X, ENDS), R["intervals"][name]
    close(model.log_likelihood_, reference["loglik"])
    if name == "royston_parmar":
        close(model.predict_survival(PATIENT, TIMES), reference["survival"])
    else:
        close(
            [model.intercept_, *model.coef_, model.scale_], [*reference["coef"], reference["scale"]]
        )
        close(model.standard_errors_, reference["se"])


def test_turnbulls_estimate_equals_r():
    survival = KaplanMeier().fit(X, ENDS).predict_survival(PATIENT, TIMES)
    close(survival, R["turnbull_converged"])
    close(survival, R["turnbull"], 1e-3)


@pytest.mark.parametrize("seed", range(5))
def test_turnbulls_estimate_of_one_look_is_the_isotonic_regression(seed):
    from scipy.optimize import isotonic_regression

    generator = np.random.default_rng(seed)
    seen = np.sort(generator.uniform(0, 3, 300))
    has_event = generator.exponential(size=300) < seen
    y = Survival.between(np.where(has_event, 0, seen), np.where(has_event, seen, np.inf))
    close(1 - y.curve.at(seen), isotonic_regression(has_event).x)


@pytest.mark.parametrize("seed", range(10))
def test_sums_over_risk_sets_equal_those_of_each_set_alone(seed):
    """With strata, weights, ties, and in half the cases one late entrant of an extreme risk."""
    generator = np.random.default_rng(seed)
    time = generator.integers(1, 9, 60).astype(float)
    entry, event = np.floor(generator.random(60) * time), generator.random(60) < 0.6
    strata, weights = generator.integers(3, size=60), generator.integers(3, size=60)
    risk = generator.normal(size=60)
    risk[entry.argmax()] += 80 * (seed % 2)
    sets = RiskSets(time, event, False, strata, weights, entry=entry)
    at_risk = (entry < time[:, None]) & (time >= time[:, None]) & (strata == strata[:, None])
    hazards = (at_risk * weights * np.exp(risk))[event & (weights > 0)]
    observed = (weights * event)[event & (weights > 0)]
    found = sets.evaluate(risk[sets.order])
    close(found.value, (weights * event) @ risk - observed @ np.log(hazards.sum(axis=1)))
    close(found.variance, (observed / hazards.sum(axis=1) @ hazards)[sets.order])


def test_boostings_residuals_and_a_slight_penalty_are_coxs():
    sets = Survival.read(LATE).likelihood(efron=False)
    risk, terms = np.linspace(-1, 1, len(X)), np.zeros((len(X), 4))
    CoxLoss.of(sets.time, sets.event, sets.entry).fill_terms(np.exp(risk), terms)
    assert any(np.allclose(each, sets.evaluate(risk).residuals) for each in terms.T)
    close(PenalisedCox(0, 1e-10).fit(X, LATE).coef_, R["efron"]["coef"])


def test_a_forest_that_cannot_split_is_its_samples_kaplan_meier():
    forest = RandomSurvivalForest(1, min_samples_split=10**6, random_state=0).fit(X, LATE)
    rows = forest.order_[forest.batches_[0].rows[0]]
    close(forest.predict_survival(PATIENT, TIMES), Survival.read(LATE[rows]).curve.at(TIMES))


def truncated(rows, seed=0):
    """x1 acts on both causes, and those with x2 enter later. The last two are the true hazards."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"x1": generator.normal(size=4 * rows), "x2": generator.integers(2, size=4 * rows) * 1.0}
    )
    rates = np.array([0.2 * np.exp(0.7 * X["x1"]), 0.1 * np.exp(-0.3 * X["x1"])])
    entry = generator.uniform(0, 3, 4 * rows) * (generator.random(4 * rows) < 0.6 + 0.3 * X["x2"])
    return X, entry, generator.exponential(1 / rates), rates


def sample_of(outcome, rows, seed=0):
    X, entry, waits, _ = truncated(rows, seed)
    waits = waits if outcome is Competing else waits[:1]
    time, kept = waits.min(axis=0), np.flatnonzero(waits.min(axis=0) > entry)[:rows]
    cause = (waits.argmin(axis=0) + 1) * (time < entry + 5)
    response = outcome(
        np.minimum(time, entry + 5),
        cause,
        np.arange(4 * rows),
        entry=np.minimum(entry, time - 1e-6),
    )
    return Sample(X, response).among(kept)


QUICK = {
    "n_estimators": 60,
    "n_networks": 1,
    "of": ["ridge", {"kind": "forest", "n_estimators": 20}],
}
REFUSING = {"guided_cox", "fine_gray"}
FURTHER = {
    "periods": {"kind": "cox", "periods": 3},
    "tuned": {"kind": "cox", "tune": {"spline_df": [1, 3]}},
    "cox_leaves": {"kind": "tree", "leaf_model": "cox"},
    "classifier": {"kind": "sklearn.linear_model:LogisticRegression"},
    "lifelines_cox": {"kind": "lifelines:CoxPHFitter"},
}


def fitted_kinds(outcome):
    for name, kind in kinds_of(outcome).items():
        is_plain = name != "custom" and (name, outcome) != ("kaplan_meier", Competing)
        if is_plain and kind.predicts and kind.is_fitted and kind.learns:
            yield name, {"kind": name} | {x: QUICK[x] for x in QUICK.keys() & kind.model_fields}
    yield from FURTHER.items()


CASES = [
    pytest.param(outcome, settings, id=f"{outcome.name}-{name}")
    for outcome in (Survival, Competing)
    for name, settings in fitted_kinds(outcome)
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("outcome", "settings"), CASES)
def test_every_kind_allows_for_entry_or_refuses_by_name(outcome, settings):
    spec, train = model_spec(outcome, settings), sample_of(outcome, 2000)
    if settings["kind"] in REFUSING:
        with pytest.raises(InputError, match=f"{spec.noun} takes no delayed entry"):
            spec.fit_sample(train, 0)
        return

    def true_risk(X, time):
        own, other = 0.2 * np.exp(0.7 * X["x1"]), 0.1 * np.exp(-0.3 * X["x1"])
        either = own + other * (outcome is Competing)
        return np.mean(own / either * -np.expm1(-either * time))

    def mean_risk(model, X):
        return outcome.as_risk(model.predictions(X, np.array([3.0])).probability).mean()

    model, new = spec.fit_sample(train, 0), truncated(250, seed=1)[0]
    slack = 0.06 if settings["kind"].startswith("log") else 0.035  # those two are misspecified
    assert mean_risk(model, new) == pytest.approx(true_risk(new, 3), abs=slack)
    entering = from_entry(sample_of(outcome, 500, seed=2)).X
    assert mean_risk(model, entering) == pytest.approx(true_risk(entering, 3), abs=slack)
    if settings["kind"] in ("cox", "forest"):
        naive = spec.replace(entry="ignore").fit_sample(train, 0)
        assert mean_risk(naive, new) < true_risk(new, 3) - slack


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("outcome", "settings"), [x for x in CASES if x.values[0] is Survival])
def test_splitting_a_row_in_two_changes_nothing(outcome, settings):
    spec, whole = model_spec(outcome, settings), sample_of(outcome, 150)
    if settings["kind"] in REFUSING:
        whole = replace(whole, response=whole.response.replace(entry=np.zeros(150)))
    twice = whole.among(np.arange(150).repeat(2))
    y, is_first = twice.response, np.resize([True, False], 300)
    middle = (y.entry + y.time) / 2
    halves = y.replace(
        entry=np.where(is_first, y.entry, middle),
        time=np.where(is_first, middle, y.time),
        event=y.event & ~is_first,
    )
    fits = [spec.prepare(outcome)(x, 0) for x in (whole, replace(twice, response=halves))]
    before, after = (each.predictions(whole.X, np.array([1.0, 4.0])) for each in fits)
    close(after.probability, before.probability.ravel(), 1e-9)
    effects = [[each[:2] for each in fit.effects().values()] for fit in fits]
    close(effects[1], np.ravel(effects[0]), 1e-9)


class TakesEntry:
    def fit(self, X, y, entry=None):
        self.rate = y["event"].sum() / (y["time"] - entry).sum()

    def predict(self, X):
        return np.zeros(len(X))

    def predict_survival(self, X, times):
        return np.tile(np.exp(-self.rate * times), (len(X), 1))


def test_a_plug_in_gets_entry_only_if_its_fit_takes_that():
    train = Sample(X, Survival.read(LATE))
    own = model_spec(Survival, {"model": TakesEntry}).fit_sample(train, 0)
    rate = TABLE["event"].sum() / (TABLE["time"] - TABLE["entry"]).sum()
    close(own.predict_survival(PATIENT, [2]), np.exp(-2 * rate))
    with pytest.raises(InputError, match="CoxPHSurvivalAnalysis takes no delayed entry"):
        model_spec(Survival, "sksurv.linear_model:CoxPHSurvivalAnalysis").fit_sample(train, 0)


def test_a_model_of_exact_times_refuses_intervals_unless_told_how_to_read_them():
    train = Sample(X, Survival.read(ENDS))
    with pytest.raises(InputError, match=r'Cox needs exact times.*interval = "midpoint"'):
        model_spec(Survival, "cox").fit_sample(train, 0)
    middle = TABLE[["left", "time"]].mean(axis=1)
    for way, time in {"midpoint": middle, "right": TABLE["time"]}.items():
        model = model_spec(Survival, {"kind": "weibull", "interval": way}).fit_sample(train, 0)
        exact = WeibullRegression(exact_times=True).fit(X, survival_outcome(time, TABLE["event"]))
        close(model["fit"].coef_, exact.coef_)


def test_a_risk_set_that_empties_is_named():
    y = Survival([1, 5, 6, 7], [1, 1, 0, 1], entry=[0, 3, 3, 4])
    train = Sample(pd.DataFrame({"x": [0.0, 1, 0, 0]}), y)
    with pytest.warns(Note, match="risk set empties at about time 1,"):
        model_spec(Survival, "exponential").fit_sample(train, 0)
    with pytest.raises(InputError, match="risk set empties at about time 1, where all"):
        KaplanMeier().fit(train.X, y)


def test_bad_outcomes_are_refused_and_none_with_entry_is_scored_as_it_stands():
    with pytest.raises(InputError, match="exit must come after its entry, but row 2"):
        survival_outcome([3, 2], [1, 1], [1, 2])
    with pytest.raises(InputError, match="cannot start after its end, but row 1"):
        interval_outcome([3], [2])
    with pytest.raises(InputError, match="a measure needs exact times"):
        Cox().fit(X, LATE).score(X, LATE)
    with pytest.raises(InputError, match="both intervals and delayed entry"):
        KaplanMeier().fit([[0], [1]], interval_outcome([2, 3], [4, 5], [1, 0]))
