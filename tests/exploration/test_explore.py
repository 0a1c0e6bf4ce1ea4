import re
from pathlib import Path

import numpy as np
import pytest
from helpers import outcome, reference, simulate
from numpy.testing import assert_allclose

import simstudy
from simstudy import Scenario
from simstudy.cohort.resampling import Resampling
from simstudy.exploration.explore import explore
from simstudy.exploration.residuals import martingale_residuals, schoenfeld_test
from simstudy.models import Cox, GuidedCox

OUTCOME = {"time": "time", "event": "event"}
TIED = reference("tied.csv").drop(columns="risk")


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_residuals_agree_with_r(ties):
    X, y, r = TIED.iloc[:, :4], outcome(TIED), reference("tied.json")
    cox = Cox(ties).fit(X, y)
    assert_allclose(schoenfeld_test(cox, X, y)["chi_squared"], r["zph"][ties], rtol=1e-6)
    assert ties != "efron" or np.allclose(
        martingale_residuals(cox, X, y)[:10], r["martingale"], atol=1e-7
    )


def test_explore_names_the_published_structure():
    found = simstudy.explore(reference("train.csv"), "out", exclude="log_hazard", **OUTCOME)
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert all(
        text in page
        for text in (
            "interaction x1 by x2",
            "curvature of x3",
            "optimistic",
            "Schoenfeld",
            "Hazard ratio",
        )
    )
    assert set(found.importance.index[:3]) == {"x1", "x2", "x3"}
    (line,) = re.findall(r"guided = .*", Path("out/report.md").read_text(encoding="utf-8"))
    Path("pasted.toml").write_text(f"[scenario]\nn_train = 50\ncovariates = 8\n[models]\n{line}\n")
    assert simstudy.load_study("pasted.toml").models["guided"].splines == ("x3",)


def test_correlations_ignore_the_values_that_were_filled_in():
    table = reference("train.csv")[:120][["x1", "time", "event"]]
    table = table.assign(twin=table["x1"].where(table.index % 3 > 0))
    assert explore(Resampling(table=table, **OUTCOME).cohort).correlations.loc["x1", "twin"] == 1


def test_filled_values_suggest_no_curve_and_a_small_group_gets_its_own_leaf():
    design = Scenario(
        n_train=1000,
        covariates={"lactate": "normal", "mets": {"kind": "bernoulli", "p": 0.03}},
        linear="0.8*lactate + 3*mets",
        censoring={"follow_up": 10},
    )
    table = simulate(design)[1].train.table()
    table.loc[(table["lactate"] < -0.3) & (table.index % 4 > 0), "lactate"] = np.nan
    cohort = Resampling(table=table, **OUTCOME).cohort
    assert GuidedCox(random_state=1).fit(cohort.complete, cohort.y).suggestions_
    found = explore(cohort)
    assert found.suggestions == []
    assert "mets" in found.tree.describe()
