import sys
from pathlib import Path

import numpy as np
import pytest
import user_models
from helpers import assert_same, cli, run, scenario, simulate, study, write_study
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from simstudy import InputError, Scenario, Study, load_study
from simstudy.core.fingerprint import fingerprint
from simstudy.models import Cox
from simstudy.models.adapters.choice import adapt
from simstudy.models.catalogue import model_spec
from simstudy.outcomes import Survival


def test_cox_from_every_library_gives_one_answer_in_workers():
    from lifelines import CoxPHFitter
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    models = {
        "cox": "cox",
        "object": Cox(),
        "pipeline": make_pipeline(StandardScaler(), Cox()),
        "sksurv": make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis()),
        "by_path": {"kind": "sksurv.linear_model.CoxPHSurvivalAnalysis", "ties": "efron"},
        "lifelines": CoxPHFitter(),
    }
    results = run(study(models=models, replicates=2), jobs=2)
    assert (results["status"] == "ok").all()
    for name in ("c_index", "calibration_predicted"):
        assert float(abs(results[name] - results[name].sel(model="cox")).max()) < 1e-4


def test_a_model_that_predicts_times_is_turned_round():
    results = run(
        study(
            scenario=scenario(nonlinearity=0),
            models={"aft": "sksurv.linear_model:IPCRidge"},
            replicates=1,
        )
    )
    assert results["c_index"].item() > 0.6


def test_weibull_effects_are_log_hazard_ratios():
    design = scenario(nonlinearity=0, n_train=3000, baseline={"kind": "weibull", "shape": 2})
    results = run(
        study(
            scenario=design,
            models={"cox": "cox", "weibull": "weibull"},
            evaluate={"effects": ["x1"]},
            replicates=1,
        )
    )
    assert_allclose(*results["estimate"].values, atol=0.01)
    assert_allclose(*results["std_error"].values, rtol=0.05)


def test_a_model_without_survival_is_ranked_and_says_why_not_calibrated():
    results = run(study(models={"mine": user_models.FirstColumn}, sweep={"mine.sign": [1, -1]}))
    assert_allclose(results["c_index"].sum("mine.sign"), 1)
    assert results["calibration_error"].isnull().all()
    forwards, backwards = results["status"].values
    assert (forwards == "ok").all()
    assert "warning" in backwards
    assert "predicts no probability" in results["reason"].values[0, 0, 0]


@pytest.mark.parametrize(
    "path",
    [
        "user_models:NotAModel",
        "user_models:mean_risk",
        "os:system",
        "subprocess.Popen",
        "no_such:Model",
    ],
)
def test_a_path_that_names_no_model_is_refused_uncalled(path):
    with pytest.raises(
        InputError, match=r"models\.mine: .*(not a model|standard library|cannot import)"
    ):
        study(models={"mine": {"kind": path, "args": "touch ran"}})
    assert not Path("ran").exists()


def test_subsets_and_terms():
    models = {
        "subset": {"kind": "cox", "covariates": ["x1", "x4"]},
        "terms": {"kind": "cox", "terms": ["x4", "x1"]},
        "true_form": {"kind": "cox", "terms": ["x1", "x2", "x3", "x4", "x1*x2", "x3^2"]},
        "oracle": "oracle",
    }
    results = run(
        study(
            scenario=scenario(n_train=3000),
            models=models,
            evaluate={"effects": ["x1", "x4"]},
            replicates=1,
        )
    ).squeeze()
    subset, terms, true_form, oracle = results["c_index"].values
    assert subset == terms < true_form == pytest.approx(oracle, abs=0.005)
    assert np.isnan(results["estimate"].sel(model="true_form")).values.tolist() == [True, False]


def test_tuning_picks_the_better_setting_from_training_data_alone():
    _, data = simulate(scenario(n_train=600, nonlinearity=1))
    spec = model_spec(Survival, {"kind": "cox", "tune": {"interactions": [False, True]}})
    fitted = spec.fit_sample(data.train, seed=0)
    assert fitted["tune"].best_estimator_["fit"].interactions


def test_a_function_serves_as_a_measure():
    custom = {
        "mean_risk": {"function": "user_models:mean_risk", "per_horizon": True},
        "broken": lambda test: 1 / 0,
    }
    results = run(study(models={"cox": "cox"}, evaluate={"horizons": [3], "custom": custom}))
    assert_allclose(results["mean_risk"], 1 - results["calibration_predicted"].mean("decile"))
    assert results["broken"].isnull().all()
    assert "broken: ZeroDivisionError" in results["reason"].values[0, 0]


NOTEBOOK = """
class Last:
    def fit(self, X, y): return self
    def predict(self, X): return X.iloc[:, -1]
"""


def test_a_notebooks_class_needs_a_version_and_then_runs_in_workers(monkeypatch):
    monkeypatch.delattr(sys.modules["__main__"], "__file__", raising=False)
    cell = {"__name__": "__main__"}
    exec(NOTEBOOK, cell)
    with pytest.raises(InputError, match="version"):
        study(models={"last": cell["Last"]()})
    first, second = (
        study(models={"last": {"model": cell["Last"](), "version": each}}) for each in "12"
    )
    assert fingerprint(first) != fingerprint(second)
    assert_same(run(first, jobs=2), run(first))


def test_functions_that_differ_only_in_their_values_differ():
    def term(power):
        return lambda X: X["x1"] ** power

    def model(column):
        class Local:
            def predict(self, X, *, sign=column):
                return sign

        return Local

    for make in (term, model):
        assert fingerprint(make(2)) == fingerprint(make(2)) != fingerprint(make(3))
    one, other = (lambda X: X[["a", "b", "c"]]), (lambda X: X[["d", "e", "f"]])
    assert fingerprint(one) != fingerprint(other)


def test_code_in_memory_is_not_mistaken_for_its_edited_file(monkeypatch):
    Path("edited.py").write_text(NOTEBOOK)
    study(models={"last": "edited:Last"})
    Path("edited.py").write_text(NOTEBOOK.replace("return X", "return -X"))
    stale = fingerprint(study(models={"last": "edited:Last"}))
    monkeypatch.delitem(sys.modules, "edited")
    assert fingerprint(study(models={"last": "edited:Last"})) != stale


def test_a_model_that_works_in_place_harms_no_other_number():
    evaluate = {"horizons": [3], "measures": ["c_index_gap"]}
    results = run(study(models={"vandal": user_models.InPlace, "cox": "cox"}, evaluate=evaluate))
    clean = run(study(evaluate=evaluate))["c_index"]
    assert_allclose(results["c_index"].sel(model="cox"), clean.sel(model="cox"))
    assert_allclose(
        (results["c_index"] + results["c_index_gap"]).sel(model="vandal"), clean.sel(model="oracle")
    )


def test_an_edit_to_a_module_beside_the_study_is_seen():
    Path("project").mkdir()
    Path("project/beside.py").write_text(
        "from helper import COLUMN\n" + NOTEBOOK.replace("-1", "COLUMN")
    )
    name = write_study('{ kind = "cox" }', '"beside:Last"', "[3]", "[]", name="project/study.toml")
    Path("project/helper.py").write_text("COLUMN = 0\n")
    assert load_study(name).models["cox"].kind == "custom"
    first = cli("run", name, "--jobs", 2, "--out", "out")
    Path("project/helper.py").write_text("COLUMN = -1\n")
    second = cli("run", name, "--jobs", 1, "--out", "out")
    assert "8 fits to compute, 16 already stored" in second.stderr
    assert first.stdout != second.stdout


def test_a_weibull_model_ranks_as_cox_does_when_times_have_a_long_tail():
    design = Scenario(n_train=500, n_test=500, covariates=1, linear="3*x1")
    models = {"cox": "cox", "weibull": "weibull"}
    cox, weibull = run(Study(design, models, replicates=1))["c_index"].values.ravel()
    assert weibull == pytest.approx(cox, abs=1e-3)


def test_no_model_depends_on_a_covariates_unit_or_origin():
    def results(mean, sd):
        x = {"kind": "normal", "mean": mean, "sd": sd}
        design = Scenario(
            n_train=200,
            n_test=200,
            covariates={"x": x},
            linear=f"(x - {mean})/{sd}",
            censoring={"follow_up": 9},
        )
        models = {"loglogistic": "loglogistic", "weibull": "weibull"}
        models["boosting"] = {"kind": "boosting", "n_estimators": 10}
        evaluate = {"horizons": [3], "measures": ["brier"], "effects": "x"}
        found = run(Study(design, models, evaluate=evaluate, replicates=1))
        return [*found["brier"].values.ravel(), found["estimate"].sel(model="weibull").item() * sd]

    plain = results(0, 1)
    assert_allclose(results(2010, 3), plain, rtol=1e-3)
    assert_allclose(results(4e-8, 1e-8), plain, rtol=1e-3)


def test_awkward_models_of_other_libraries_are_read_as_they_mean():
    from lifelines import AalenAdditiveFitter
    from sksurv.ensemble import GradientBoostingSurvivalAnalysis
    from sksurv.linear_model import IPCRidge
    from sksurv.metrics import as_concordance_index_ipcw_scorer

    train = simulate(scenario(nonlinearity=0))[1].train
    X, y = train.X, train.y

    def predictions(model):
        return adapt(model).fit(X, y).predictions(X, np.array([3.0]))

    wrapped = as_concordance_index_ipcw_scorer(IPCRidge(), tau=5)
    assert_allclose(predictions(wrapped).risk, predictions(IPCRidge()).risk)
    assert (
        predictions(GradientBoostingSurvivalAnalysis(loss="squared", n_estimators=3)).probability
        is None
    )
    theirs = AalenAdditiveFitter().fit(X.assign(t=y["time"], d=y["event"]), "t", "d")
    expected = theirs.predict_survival_function(X).loc[:3].iloc[-1].clip(upper=1)
    assert_allclose(predictions(AalenAdditiveFitter()).probability[:, 0], expected, atol=1e-6)
